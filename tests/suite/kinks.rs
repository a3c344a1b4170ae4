//! Derivatives at kinks and singular points, exactly.

use crate::oracle::at_each_width;
use differentiate::differentiate;

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// Checks both partial derivatives at each point, in a loop long enough for vector and scalar code to run.
macro_rules! slopes {
    (|$a:ident, $b:ident| $value:expr, $($point:expr => $expected:expr),+ $(,)?) => {{
        #[differentiate]
        fn f(p: &[f64], q: &[f64], y: &mut [f64]) {
            for i in 0..y.len() {
                let ($a, $b) = (p[i], q[i]);
                y[i] = $value;
            }
        }
        const N: usize = 35;
        for ((a, b), (da, db)) in [$(($point, $expected)),+] {
            at_each_width(|| {
                let (p, q, mut dp, mut dq) = ([a; N], [b; N], [0.0; N], [0.0; N]);
                f_adjoint(&p, &mut dp, &q, &mut dq, &mut [0.0; N], &mut [1.0; N]);
                assert_eq!((dp, dq), ([da; N], [db; N]), "adjoint at ({a}, {b})");
                f_tangent(&p, &[1.0; N], &q, &[0.0; N], &mut [0.0; N], &mut dp);
                f_tangent(&p, &[0.0; N], &q, &[1.0; N], &mut [0.0; N], &mut dq);
                assert_eq!((dp, dq), ([da; N], [db; N]), "tangent at ({a}, {b})");
            });
        }
    }};
}

#[test]
fn abs_at_zero() {
    slopes!(|a, b| a.abs() + b.abs(), (0.0, -0.0) => (0.0, 0.0), (-1.0, 1.0) => (-1.0, 1.0));
}

#[test]
fn max_at_ties_and_nan() {
    slopes!(|a, b| a.max(b), (1.0, 1.0) => (0.5, 0.5), (NAN, 1.0) => (0.0, 1.0), (1.0, NAN) => (1.0, 0.0));
}

#[test]
fn min_at_ties_and_nan() {
    slopes!(|a, b| a.min(b), (1.0, 1.0) => (0.5, 0.5), (NAN, 1.0) => (0.0, 1.0), (1.0, NAN) => (1.0, 0.0));
}

#[test]
fn stable_softplus_at_zero() {
    slopes!(|a, _b| a.max(0.0) + (-a.abs()).exp().ln_1p(), (0.0, 0.0) => (0.5, 0.0));
}

#[test]
fn clamp_at_its_bounds() {
    slopes!(|a, b| a.clamp(0.0, b), (0.0, 1.0) => (1.0, 0.0), (1.0, 1.0) => (1.0, 0.0), (2.0, 1.0) => (0.0, 1.0));
}

#[test]
fn steps_are_flat() {
    slopes!(|a, b| a.floor() + a.round() + b.signum() + f64::from(a as i32), (1.0, 0.0) => (0.0, 0.0));
}

#[test]
fn sqrt_at_zero() {
    slopes!(|a, b| a.sqrt() + b, (0.0, 1.0) => (INF, 1.0));
}

#[test]
fn norms_at_zero() {
    slopes!(|a, b| a.hypot(b) + (a * a + b.powi(2)).sqrt(), (0.0, 0.0) => (0.0, 0.0));
}

#[test]
fn norm_of_a_loop_at_zero() {
    #[differentiate(tangent, gradient)]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            s += x[i] * x[i];
        }
        s.sqrt()
    }
    assert_eq!(f_gradient(&[0.0; 35]), (0.0, vec![0.0; 35]));
    assert_eq!(f_tangent(&[0.0; 35], &[1.0; 35]), (0.0, 0.0));
}

#[test]
fn powi_at_zero() {
    slopes!(|a, b| a.powi(b as i32), (0.0, 2.0) => (0.0, 0.0), (0.0, 1.0) => (1.0, 0.0), (0.0, 0.0) => (0.0, 0.0));
    slopes!(|a, b| a.powi(2) + a.powi(1) + b.powi(0), (0.0, 0.0) => (1.0, 0.0));
}

#[test]
fn powf_at_zero() {
    slopes!(|a, b| a.powf(b), (0.0, 2.0) => (0.0, 0.0), (0.0, 1.0) => (1.0, 0.0));
    slopes!(|a, b| a.powf(2.0) + a.powf(1.0) + b.powf(0.0), (0.0, 0.0) => (1.0, 0.0));
}

#[test]
fn powf_of_a_negative_base() {
    slopes!(|a, b| a.powf(3.0) + b.powf(2.0), (-2.0, -3.0) => (12.0, -6.0));
}

#[test]
fn zero_seed_into_roots_and_logarithms() {
    slopes!(|a, b| (a.sqrt() + a.ln() + a.powf(0.5) + a.cbrt() + a.log2()).max(b), (0.0, 1.0) => (0.0, 1.0), (-1.0, 1.0) => (0.0, 1.0));
}

#[test]
fn zero_seed_into_quotients_and_exponentials() {
    slopes!(|a, b| (1.0 / a + a.recip() + (a + 1000.0).exp()).min(b), (0.0, 1.0) => (0.0, 1.0));
}

#[test]
fn zero_seed_into_inverse_trigonometry() {
    slopes!(|a, b| (a.asin() + a.acos() + a.atanh() + a.acosh()).min(b), (1.0, -9.0) => (0.0, 1.0));
}

#[test]
fn unused_nan_in_a_branch() {
    slopes!(|a, b| { let unused = a.ln() * b / a; if a > 0.0 { unused } else { 2.0 * b } }, (0.0, 1.0) => (0.0, 2.0), (-1.0, INF) => (0.0, 2.0));
}

#[test]
fn unused_nan_in_memory() {
    #[differentiate(gradient)]
    fn f(x: &[f64], k: f64, at: usize) -> f64 {
        let mut v = vec![0.0; x.len()];
        for i in 0..x.len() {
            v[i] = k * x[i] * x[i];
        }
        v[at]
    }
    assert_eq!(f_gradient(&[NAN, 3.0, INF], 2.0, 1), (18.0, (vec![0.0, 12.0, 0.0], 9.0)));
}

#[test]
fn unused_nan_across_a_call() {
    #[differentiate]
    fn both(a: f64, b: f64) -> (f64, f64) {
        (a * b.sin() * b, 2.0 * a)
    }
    #[differentiate(tangent, gradient)]
    fn f(a: f64, b: f64) -> f64 {
        both(a, b).1
    }
    assert_eq!(f_gradient(1.0, INF), (2.0, (2.0, 0.0)));
    assert_eq!(f_tangent(1.0, 1.0, INF, 1.0), (2.0, 2.0));
}

#[test]
fn overwritten_nan() {
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        let mut last = 0.0;
        for i in 0..x.len() {
            last = x[i] * x[i];
        }
        last
    }
    assert_eq!(f_gradient(&[NAN, INF, 3.0]), (9.0, vec![0.0, 0.0, 6.0]));
}

#[test]
fn large_arguments() {
    #[differentiate(tangent)]
    fn f(x: [f64; 8]) -> [f64; 8] {
        [
            x[0].tanh(),
            x[1].asinh(),
            x[2].acosh(),
            x[3].hypot(4e200),
            x[4].atan2(1e200),
            x[5].exp_m1(),
            1e200 / x[6],
            x[7].atan2(1e-200),
        ]
    }
    let slopes = f_tangent([20.0, 1e200, 1e200, 3e200, 1e200, -40.0, 1e200, 1e-200], [1.0; 8]).1;
    let expected = [4.0 * (-40.0_f64).exp(), 1e-200, 1e-200, 0.6, 5e-201, (-40.0_f64).exp(), -1e-200, 5e199];
    approx::assert_relative_eq!(slopes[..], expected[..], epsilon = 0.0, max_relative = 1e-14);
}
