//! libm, and the derivatives of its gamma functions.

use crate::real::{Real, cast};
use core::f64::consts::PI;
pub use libm::*;
#[cfg(not(feature = "std"))]
use num_traits::Float;

/// The Bernoulli numbers B₂ to B₁₆.
const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];

/// From here on, the asymptotic series is exact to rounding.
const LARGE: f64 = 20.0;

/// The polygamma function. `order` is at most three.
pub fn derivative_of_digamma<T: Real>(order: i32, x: T) -> T {
    cast(polygamma(order, cast(x)))
}

fn polygamma(order: i32, mut x: f64) -> f64 {
    let sign = if order % 2 == 0 { 1.0 } else { -1.0 };
    if x < 0.0 {
        return sign * polygamma(order, 1.0 - x)
            - PI.powi(order + 1) * derivative_of_cotangent(order, 1.0 / tan(PI * (x - round(x))));
    }
    let factorial = |n: i32| (1..=n).map(f64::from).product::<f64>();
    let mut sum = 0.0;
    while x < LARGE {
        sum += factorial(order) / x.powi(order + 1);
        x += 1.0;
    }
    sum += if order == 0 { -log(x) } else { factorial(order - 1) / x.powi(order) }
        + 0.5 * factorial(order) / x.powi(order + 1);
    for (k, bernoulli) in (2..).step_by(2).zip(BERNOULLI) {
        sum += bernoulli * factorial(k + order - 1) / factorial(k) / x.powi(k + order);
    }
    -sign * sum
}

/// In terms of the cotangent `c` itself.
fn derivative_of_cotangent(order: i32, c: f64) -> f64 {
    let slope = -(1.0 + c * c);
    [c, slope, -2.0 * c * slope, slope * (2.0 + 6.0 * c * c)][order as usize]
}
