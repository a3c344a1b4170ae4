#[derive(Clone)]
#[derive(Differentiable)]
struct Myt1 {
    v: Vec<f64>,
    w: f64,
    spare: Option<f64>,
}
#[differentiate(constant(c))]
pub fn f(x: &[f64], y: &mut [f64], k: f64, c: &[f64], order: &[usize], m: usize) -> f64 {
    let mut p15 = Myt1 {
        v: x.to_vec(),
        w: k,
        spare: None,
    };
    if k > 0.3 {
        return p15.w;
    }
    k
}
