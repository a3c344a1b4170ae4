//! A charged particle that is steered to the origin. Its force is a derivative, inside the function to minimise.

use differentiate::differentiate;

#[differentiate]
mod flight {
    /// That of two fixed charges, one of which is moved by `control`.
    #[differentiate(tangent, gradient, wrt(position))]
    fn potential(position: [f64; 2], control: f64) -> f64 {
        let distance = |x: f64, y: f64| ((position[0] - x).powi(2) + (position[1] - y).powi(2)).sqrt();
        1.0 / distance(10.0, 10.0 - control) + 1.0 / distance(10.0, 0.0)
    }

    /// The squared distance from the origin at which Euler's method crosses the x axis.
    fn miss(slope: impl Fn([f64; 2]) -> [f64; 2]) -> f64 {
        let (mut position, mut velocity, dt) = ([0.0, 8.0], [0.75, 0.0], 0.1);
        loop {
            let uphill = slope(position);
            position = [0, 1].map(|i| position[i] + dt * velocity[i]);
            if position[1] <= 0.0 {
                return (position[0] - position[1] / velocity[1] * velocity[0]).powi(2);
            }
            velocity = [0, 1].map(|i| velocity[i] - dt * uphill[i]);
        }
    }

    #[differentiate(tangent, gradient)]
    pub fn miss_by_tangents(control: f64) -> f64 {
        miss(|at| {
            [potential_tangent(at, [1.0, 0.0], control).1, potential_tangent(at, [0.0, 1.0], control).1]
        })
    }

    #[differentiate(tangent, gradient)]
    pub fn miss_by_adjoint(control: f64) -> f64 {
        miss(|at| potential_gradient(at, control).1)
    }
}

pub use flight::*;
