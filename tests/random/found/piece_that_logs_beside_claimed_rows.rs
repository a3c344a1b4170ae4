#[differentiate]
fn g<const N: usize>(x: &[f64; N], k: f64) -> [f64; N] {
    let (mut r, mut p) = (*x, 0usize);
    for i in 0..N.min(6) {
        for _ in 0..=i {
            r.iter_mut().for_each(|a| *a *= 0.3);
            let half = r.len() / 2;
            let tail = &mut r[half..];
            let (at, len) = (p % tail.len(), tail.len());
            tail[at] += k;
            tail.rotate_left(1 % len);
            p += 1;
        }
    }
    r
}
#[differentiate(constant(c))]
pub fn f(x: &[f64], y: &mut [f64], k: f64, c: &[f64], order: &[usize], m: usize) -> f64 {
    g(&[x[0], y[0], k], k)[1]
}
