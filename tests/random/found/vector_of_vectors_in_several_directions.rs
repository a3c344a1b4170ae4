// In several directions, each shadow is emptied by a loop over its own length.
#[differentiate(constant(c))]
pub fn f(
    x: &[f64],
    y: &mut [f64],
    k: f64,
    c: &[f64],
    order: &[usize],
    m: usize,
) -> f64 {
    let mut s: f64 = 0.0;
    let mut w10 = vec![x.to_vec(), vec![(m as f64); 2]];
    s += w10[0][0];
    s
}
