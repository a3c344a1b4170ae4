//! num-complex.

use crate::check_hvp;
use differentiate::differentiate;
use num_complex::{Complex, Complex64};

#[test]
fn arithmetic() {
    #[differentiate(check)]
    fn f(z: Complex64, w: &Complex64, k: f64) -> (Vec<Complex64>, Vec<f64>) {
        let mut all =
            vec![z + w, z - w, z * w, z / w, -z, z + k, z - k, z * k, z / k, k + z, k - z, k * z, k / z];
        all.extend([
            z.conj(),
            z.inv(),
            z.finv(),
            z.fdiv(*w),
            z.scale(k),
            z.unscale(k),
            Complex64::i() * z,
            Complex::from(k),
        ]);
        all.extend([Complex::from_polar(k, z.re), Complex::cis(k), Complex::new(z.im, k)]);
        let mut running = z;
        running += w;
        running *= z;
        running -= k;
        running /= *w;
        running.im *= k;
        all.extend([running, all.iter().sum(), all[..3].iter().copied().product()]);
        (all, vec![z.norm(), z.norm_sqr(), z.arg(), z.l1_norm(), z.to_polar().1])
    }
    f_check(Complex::new(0.3, -0.8), &Complex::new(-1.1, 0.4), 0.7).unwrap();
}

#[test]
fn elementary_functions_on_and_off_the_axes() {
    #[differentiate(check)]
    fn f(z: Complex64, k: f64) -> Vec<Complex64> {
        let mut all =
            vec![z.exp(), z.ln(), z.log(k), z.expf(k), z.sqrt(), z.cbrt(), z.powf(k), z.powc(z + k)];
        all.extend([z.powi(-3), z.powu(6), z.sin(), z.cos(), z.tan(), z.sinh(), z.cosh(), z.tanh()]);
        all.extend([z.asin(), z.acos(), z.atan(), z.asinh(), (z + 2.0).acosh(), z.atanh()]);
        // Differences cannot judge a part that is exactly zero.
        all.iter().map(|value| value + Complex::new(1.0, 1.0)).collect()
    }
    for (re, im) in [(0.3, -0.8), (-0.6, 0.2), (0.5, 0.0), (0.0, 0.4)] {
        f_check(Complex::new(re, im), 1.7).unwrap();
    }
}

#[test]
fn a_gradient_holds_the_two_partial_derivatives() {
    #[differentiate(gradient)]
    fn power(z: Complex<f32>) -> f32 {
        z.norm_sqr()
    }
    assert_eq!(power_gradient(Complex::new(3.0, 4.0)), (25.0, Complex::new(6.0, 8.0)));
}

#[test]
fn second_derivatives() {
    #[differentiate(hvp)]
    fn f(x: &[f64]) -> f64 {
        let response: Complex64 =
            x.iter().enumerate().map(|(k, &tap)| tap * Complex::cis(0.3 * k as f64)).sum();
        response.sqrt().norm() + response.exp().re
    }
    check_hvp(&[0.4, 0.9, -0.3], f_hvp);
}
