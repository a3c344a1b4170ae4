//! What derivatives are held against: the plain call's bits, central differences and each other.
//!
//! The macros check the function named `f` that is in scope where they are used.

use approx::relative_eq;
use differentiate::simd::{self, Width};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Lengths on both sides of every vector width and block size.
pub const SIZES: [usize; 9] = [0, 1, 2, 7, 8, 9, 31, 33, 70];

const STEP: f64 = 1e-6;

/// Distinct values between -1 and 1, away from zero and from round numbers.
pub fn noise(len: usize, seed: u32) -> Vec<f64> {
    (0..len).map(|i| (1.0 + 2.4 * i as f64 + 0.73 * f64::from(seed)).sin()).collect()
}

pub fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}

pub fn at_each_width(mut test: impl FnMut()) {
    for width in [Width::Baseline, Width::Avx2, Width::Avx512] {
        simd::limit(width);
        test();
    }
}

/// The message of the panic that `call` must end in.
#[track_caller]
pub fn panic_of<R>(call: impl FnOnce() -> R) -> String {
    let payload = catch_unwind(AssertUnwindSafe(call)).err().expect("the call should panic");
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().expect("the payload should be text").to_string(),
    }
}

type Tangent<'a> = &'a dyn Fn(&[f64], &[f64]) -> (Vec<f64>, Vec<f64>);
type Adjoint<'a> = &'a dyn Fn(&[f64], &mut [f64], &[f64]) -> Vec<f64>;

/// Checks a map between flat vectors at `x`, one input at a time.
#[track_caller]
pub fn check_map(x: &[f64], plain: &dyn Fn(&[f64]) -> Vec<f64>, tangent: Tangent, adjoint: Adjoint) {
    let n = x.len();
    let value = plain(x);
    let seed = noise(value.len(), 5);
    let weigh = |outputs: &[f64]| outputs.iter().zip(&seed).map(|(a, b)| a * b).sum::<f64>();
    let before = noise(n, 9);
    let mut dx = before.clone();
    assert_eq!(bits(&adjoint(x, &mut dx, &seed)), bits(&value), "the adjoint's primal, {n} inputs");
    assert_eq!(bits(&tangent(x, &before).0), bits(&value), "the tangent's primal, {n} inputs");
    for i in 0..n {
        let moved = |step: f64| {
            let mut x = x.to_vec();
            x[i] += step;
            weigh(&plain(&x))
        };
        let difference = (moved(STEP) - moved(-STEP)) / (2.0 * STEP);
        let mut unit = vec![0.0; n];
        unit[i] = 1.0;
        let (forward, reverse) = (weigh(&tangent(x, &unit).1), dx[i] - before[i]);
        assert!(
            relative_eq!(forward, difference, epsilon = 1e-6, max_relative = 1e-6)
                && relative_eq!(reverse, forward, epsilon = 1e-11, max_relative = 1e-10),
            "input {i} of {n}: differences {difference}, tangent {forward}, adjoint {reverse}"
        );
    }
}

/// Checks `fn f(x: &[f64], ..) -> f64` at six inputs, or at the given ones. Further arguments are passive.
macro_rules! check {
    () => {
        check!($crate::oracle::noise(6, 0))
    };
    ($x:expr $(, $passive:expr)*) => {
        $crate::oracle::check_map(
            &$x,
            &|x| vec![f(x $(, $passive)*)],
            &|x, dx| {
                let (value, slope) = f_tangent(x, dx $(, $passive)*);
                (vec![value], vec![slope])
            },
            &|x, dx, seed| vec![f_adjoint(x, dx $(, $passive)*, seed[0])],
        )
    };
}

/// Checks `fn f(x: &[f64], y: &mut [f64])` with both of one length, in `x` and in what `y` holds on entry.
macro_rules! check_update {
    ($n:expr) => {{
        let n: usize = $n;
        $crate::oracle::check_map(
            &$crate::oracle::noise(2 * n, 0),
            &|x| {
                let mut y = x[n..].to_vec();
                f(&x[..n], &mut y);
                y
            },
            &|x, dx| {
                let (mut y, mut dy) = (x[n..].to_vec(), dx[n..].to_vec());
                f_tangent(&x[..n], &dx[..n], &mut y, &mut dy);
                (y, dy)
            },
            &|x, dx, seed| {
                let (mut y, mut dy) = (x[n..].to_vec(), seed.to_vec());
                f_adjoint(&x[..n], &mut dx[..n], &mut y, &mut dy);
                dx[n..].iter_mut().zip(dy).for_each(|(total, part)| *total += part);
                y
            },
        )
    }};
}

/// Evaluates `test` with `n` at every size, under every instruction set.
macro_rules! sweep {
    ($n:ident => $test:expr) => {
        $crate::oracle::at_each_width(|| {
            for $n in $crate::oracle::SIZES {
                $test;
            }
        })
    };
}
