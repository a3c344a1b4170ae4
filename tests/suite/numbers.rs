//! Float methods and operators in both precisions, integers, casts, constants and statics.

use crate::oracle::noise;
use approx::assert_relative_eq;
use differentiate::differentiate;

/// Checks each expression in `a` and `b` as `f64` against differences, and as `f32` against `f64`.
macro_rules! both_precisions {
    ($a:ident, $b:ident: $($value:expr),+ $(,)?) => {{
        const N: usize = [$(stringify!($value)),+].len();
        #[differentiate]
        fn double($a: f64, $b: f64) -> [f64; N] { [$($value),+] }
        #[differentiate]
        fn single($a: f32, $b: f32) -> [f32; N] { [$($value),+] }
        for (a, b) in [(0.3, 1.7), (0.8, 2.3)] {
            crate::oracle::check_map(
                &[a, b],
                &|x| double(x[0], x[1]).to_vec(),
                &|x, dx| {
                    let (value, slope) = double_tangent(x[0], dx[0], x[1], dx[1]);
                    (value.to_vec(), slope.to_vec())
                },
                &|x, dx, seed| {
                    let [da, db] = dx else { unreachable!() };
                    double_adjoint(x[0], da, x[1], db, seed.try_into().unwrap()).to_vec()
                },
            );
            let expected = double_tangent(a, 1.0, b, 2.0).1;
            let (a, b) = (a as f32, b as f32);
            let (value, slope) = single_tangent(a, 1.0, b, 2.0);
            assert_eq!(value, single(a, b));
            for k in 0..N {
                let (mut da, mut db, mut seed) = (0.0, 0.0, [0.0; N]);
                seed[k] = 1.0;
                assert_eq!(single_adjoint(a, &mut da, b, &mut db, seed), value);
                assert_relative_eq!(slope[k], expected[k] as f32, epsilon = 1e-5, max_relative = 1e-5);
                assert_relative_eq!(da + 2.0 * db, slope[k], epsilon = 1e-5, max_relative = 1e-5);
            }
        }
    }};
}

#[test]
fn operators() {
    both_precisions!(a, b: a + b, a - b, a * b, a / b, b % a, -a, a.mul_add(b, a), b.recip(), (-b).rem_euclid(a));
}

#[test]
fn powers_and_roots() {
    both_precisions!(a, b: a.sqrt(), (-b).cbrt(), a.powi(3), b.powi(-2), a.powf(b), a.powf(2.5), a.hypot(b));
}

#[test]
fn exponentials_and_logarithms() {
    both_precisions!(a, b: a.exp(), a.exp2(), a.exp_m1(), a.ln(), a.ln_1p(), a.log2(), a.log10(), a.log(b));
}

#[test]
fn trigonometry() {
    both_precisions!(a, b: a.sin(), a.cos(), a.tan(), a.asin(), a.acos(), b.atan(), a.atan2(-b), a.sin_cos().0, b.sin_cos().1);
}

#[test]
fn hyperbolic_functions_and_angles() {
    both_precisions!(a, b: a.sinh(), a.cosh(), a.tanh(), a.asinh(), b.acosh(), a.atanh(), a.to_degrees(), b.to_radians());
}

#[test]
fn piecewise_functions() {
    both_precisions!(a, b: (a - b).abs(), a.max(b), a.min(b), a.clamp(0.5, b), b.clamp(0.0, a), a.copysign(-b), b.fract(), a.midpoint(b));
}

#[test]
fn step_functions() {
    both_precisions!(a, b: a * b.floor(), a * b.ceil(), a * b.round(), a * b.round_ties_even(), a * b.trunc(), a * b.signum(), a * b.div_euclid(a));
}

#[test]
fn neighbouring_floats() {
    both_precisions!(a, b: a.next_up(), b.next_down());
}

#[test]
fn operators_on_references() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (a, b) = (&x[0], &x[1]);
        let mut s = a * b + a / 2.0 - (-b) * a.sin();
        s += a;
        s -= b;
        s *= a;
        s /= b;
        s %= 0.7;
        s
    }
    check!();
}

#[test]
fn classification() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            if x[i].is_finite()
                && !x[i].is_nan()
                && !x[i].is_infinite()
                && x[i].is_normal()
                && x[i].is_sign_negative()
            {
                s += x[i] * x[i];
            }
        }
        s
    }
    check!();
}

#[test]
fn exponent_chosen_at_run_time() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            s += x[i].powi(i as i32 - 2);
        }
        s
    }
    check!();
}

#[test]
fn integer_arithmetic() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let mut h = 7u32;
        for i in 0..x.len() {
            h = h.wrapping_mul(2_654_435_761).rotate_left(5) ^ (h >> 3);
            let k = (h as usize & 7).min(5).saturating_sub(1);
            let d = (i as i64 - 3).abs().pow(2) + (i as i64 - 4).rem_euclid(3);
            s = s * x[k] + d as f64 * x[i.abs_diff(2) / 2] / (1 << i) as f64;
        }
        s
    }
    check!();
}

#[test]
fn casts() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let k = (x[0] * 4.0) as usize;
        let t = x[0] * 4.0 - k as f64;
        x[k] * (1.0 - t)
            + x[k + 1] * t
            + f64::from(u8::from(x[1] > 0.0) + 1) * x[2]
            + (x[2] < 0.0) as i32 as f64
            + x.iter().map(|&x| f64::from(x > 0.1) * x).sum::<f64>()
    }
    check!();
}

#[test]
fn narrowing_casts_wrap() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            s = s * x[i] + x[0] * f64::from((i * 100) as u8) / f64::from((i * 50 + 1) as i8);
        }
        s
    }
    check!();
}

#[test]
fn mixed_precision() {
    #[differentiate(tangent, gradient)]
    fn f(a: f32, b: f64) -> f64 {
        f64::from(a * b as f32) + a as f64 * b
    }
    assert_eq!(f_gradient(2.0, 3.0), (12.0, (6.0, 4.0)));
    assert_eq!(f_tangent(2.0, 1.0, 3.0, 1.0), (12.0, 10.0));
}

#[test]
fn standard_constants() {
    use std::f64::consts::{self, PI};
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut low = f64::INFINITY;
        for i in 0..x.len() {
            low = low.min(x[i]);
        }
        (PI * x[0]).sin() * consts::E + low * std::f64::consts::LN_2 + f64::EPSILON
    }
    check!();
}

#[test]
fn constants_outside() {
    const N: usize = 3;
    const SCALE: f64 = 1.5;
    static SHIFT: f64 = 0.25;
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = [SHIFT; N];
        for i in 0..N {
            a[i] += SCALE.sqrt() * x[i] * x[N + i];
        }
        a[0] * a[N - 1] / SCALE
    }
    check!();
}

#[test]
fn constants_inside() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        const N: usize = 2;
        const W: [f64; N] = [0.5, 2.0];
        static B: f64 = 3.0;
        let mut s = B;
        for i in 0..N {
            s *= W[i] * x[i];
        }
        s
    }
    check!();
}

#[test]
fn tables_outside() {
    const WEIGHTS: [f64; 3] = [0.2, 0.5, 0.3];
    static ORDER: [usize; 3] = [4, 0, 2];
    const TAIL: &[f64] = &[1.5, 2.5];
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..WEIGHTS.len() {
            s = s * x[ORDER[i]] + WEIGHTS[i] * x[i] * TAIL[i % 2];
        }
        s
    }
    check!();
}

#[test]
fn nested_tables_outside() {
    const A: [[f64; 2]; 2] = [[0.5, 1.5], [2.5, -1.0]];
    static EDGES: [(usize, usize, f64); 2] = [(0, 3, 2.0), (5, 1, 0.5)];
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..2 {
            let row = &A[i];
            for j in 0..2 {
                s += A[j][i] * x[i] * row[j] * x[j + 2];
            }
            let (p, q, w) = EDGES[i];
            s += w * x[p] * x[q];
        }
        s
    }
    check!();
}

#[test]
fn type_alias_inside() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        type Real = f64;
        let mut s: Real = 0.0;
        for i in 0..x.len() {
            s += x[i] * i as Real;
        }
        s
    }
    check!();
}

#[test]
fn single_precision_loop() {
    #[differentiate(gradient)]
    fn f(x: &[f32]) -> f32 {
        let mut s = 0.0;
        for i in 0..x.len() {
            s += 0.5 * x[i] * x[i];
        }
        s
    }
    sweep!(n => { let x: Vec<f32> = noise(n, 0).iter().map(|&v| v as f32).collect(); assert_eq!(f_gradient(&x), (f(&x), x)); });
}

#[test]
fn methods_as_paths() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        f64::sin(x[0]) * f64::max(x[1], x[2]) + f64::powi(x[3], 2) + <f64>::exp(x[4]) + 2.0_f64.powf(x[5])
    }
    check!();
}

#[test]
fn table_copied_and_changed() {
    const START: [f64; 2] = [1.0, 2.0];
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = START;
        a[0] *= x[0];
        a[1] += a[0] * x[1];
        a[1] * START[1]
    }
    check!();
}
