#[differentiate(constant(c))]
pub fn f(x: &[f64], y: &mut [f64], k: f64, c: &[f64], order: &[usize], m: usize) -> f64 {
    let mut i: usize = 1;
    while (i as i32 - 3).is_negative() {
        y[i] *= k;
        i += 1;
    }
    k
}
