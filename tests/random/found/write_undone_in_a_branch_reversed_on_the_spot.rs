#[differentiate(constant(c))]
pub fn f(x: &[f64], y: &mut [f64], k: f64, c: &[f64], order: &[usize], m: usize) -> f64 {
    if m == 3 {
        return k;
    }
    let (mut pair, mut s) = ([x[0], x[1]], k);
    for i in 0..x.len() {
        s = (s * pair[order[i] % 2]).sin();
    }
    pair[m % 2] += s;
    pair[order[1] % 2] * pair[0] * pair[1]
}
