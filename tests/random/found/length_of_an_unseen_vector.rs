fn ramp(n: usize) -> Vec<f64> {
    vec![0.5; n + 1]
}

#[differentiate(constant(c))]
pub fn f(x: &[f64], y: &mut [f64], k: f64, c: &[f64], order: &[usize], m: usize) -> f64 {
    let v: Vec<f64> = ramp(m);
    for _ in 0..v.len() {
        y[0] *= k;
    }
    k
}
