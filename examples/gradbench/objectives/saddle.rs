//! A saddle point, as the minimum over `x` of a maximum over `y`. The outer gradient goes through the inner descent.

use differentiate::differentiate;

#[differentiate]
mod game {
    use super::super::descent::minimise;

    #[differentiate(tangent, gradient, wrt(y))]
    fn loss(x: [f64; 2], y: [f64; 2]) -> f64 {
        (y[0] * y[0] + y[1] * y[1]) - (x[0] * x[0] + x[1] * x[1])
    }

    /// The `y` with the highest payoff, which is the lowest loss.
    pub fn reply_by_tangents(x: [f64; 2], start: [f64; 2]) -> [f64; 2] {
        minimise(
            start,
            |y| loss(x, y),
            |y| [loss_tangent(x, y, [1.0, 0.0]).1, loss_tangent(x, y, [0.0, 1.0]).1],
        )
    }

    pub fn reply_by_adjoint(x: [f64; 2], start: [f64; 2]) -> [f64; 2] {
        minimise(start, |y| loss(x, y), |y| loss_gradient(x, y).1)
    }

    #[differentiate(tangents, gradient, wrt(x))]
    pub fn payoff_by_tangents(x: [f64; 2], start: [f64; 2]) -> f64 {
        -loss(x, reply_by_tangents(x, start))
    }

    #[differentiate(tangents, gradient, wrt(x))]
    pub fn payoff_by_adjoint(x: [f64; 2], start: [f64; 2]) -> f64 {
        -loss(x, reply_by_adjoint(x, start))
    }
}

pub use game::*;
