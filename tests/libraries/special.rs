//! libm.

use crate::check_hvp;
use approx::assert_relative_eq;
use differentiate::differentiate;
use libm::*;

#[test]
fn every_function_in_both_precisions() {
    #[differentiate(check)]
    fn double(x: f64, y: f64) -> Vec<f64> {
        let mut all = vec![erf(x), erfc(x), lgamma(x), lgamma(-y), tgamma(x), tgamma(-y), lgamma(30.0 * y)];
        all.extend([j0(y), j1(y), jn(3, y), y0(y), y1(y), yn(2, y), exp(x), exp2(x), exp10(x), expm1(x)]);
        all.extend([
            log(x),
            log1p(x),
            log2(x),
            log10(x),
            cbrt(x),
            sin(x),
            cos(x),
            tan(x),
            asin(x),
            acos(x),
            atan(x),
        ]);
        all.extend([
            sinh(x),
            cosh(x),
            tanh(x),
            asinh(x),
            acosh(y),
            atanh(x),
            atan2(x, y),
            hypot(x, y),
            pow(x, y),
        ]);
        all.extend([
            sincos(x).0,
            sincos(x).1,
            sqrt(x),
            fabs(-x),
            floor(y),
            ceil(y),
            round(y),
            rint(y),
            trunc(y),
        ]);
        all.extend([fmax(x, y), fmin(x, y), fmod(y, x), copysign(x, -y), fma(x, y, x)]);
        all
    }
    #[differentiate(check)]
    fn single(x: f32) -> [f32; 5] {
        [erff(x), lgammaf(x), j1f(x), powf(x, 2.5), libm::sqrtf(x)]
    }
    double_check(0.37, 1.62).unwrap();
    single_check(0.7).unwrap();
}

#[test]
fn second_derivatives() {
    #[differentiate(hvp)]
    fn f(x: &[f64]) -> f64 {
        erf(x[0]) * lgamma(x[1]) + tgamma(x[2]) * j0(x[0]) + hypot(x[0], x[1])
    }
    check_hvp(&[0.4, 2.3, -1.4], f_hvp);
}

#[test]
fn the_slope_of_lgamma_is_accurate() {
    #[differentiate(hessian)]
    fn f(x: f64) -> f64 {
        lgamma(x)
    }
    let (_, gradient, hessian) = f_hessian(1.0);
    assert_relative_eq!(gradient[0], -0.577_215_664_901_532_9, max_relative = 1e-14);
    assert_relative_eq!(hessian[(0, 0)], std::f64::consts::PI.powi(2) / 6.0, max_relative = 1e-14);
}
