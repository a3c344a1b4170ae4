//! The evals with derivatives of derivatives. In a name such as `rf`, the outer mode comes first.

use super::{Outcome, matrix, rows};
use crate::objectives::descent::minimise;
use crate::objectives::{kmeans, particle, saddle};
use crate::protocol::{Timer, field};
use serde_json::{Value, json};

/// The points, the centroids and their dimension.
fn kmeans_input(input: &Value) -> Result<(Vec<f64>, Vec<f64>, usize), String> {
    let centroids: Vec<Vec<f64>> = field(input, "centroids")?;
    let d = centroids.first().map(Vec::len).filter(|&d| d > 0).ok_or("`centroids` is empty")?;
    let n = field::<Vec<Vec<f64>>>(input, "points")?.len();
    Ok((matrix(input, "points", n, d)?, matrix(input, "centroids", centroids.len(), d)?, d))
}

pub fn kmeans_cost(input: &Value, timer: &mut Timer) -> Outcome {
    Ok(json!(timer.run(&kmeans_input(input)?, 0.0, |(points, centroids, d), y| *y =
        kmeans::cost(points, centroids, *d))))
}

/// Newton's step. The Hessian is diagonal, so its product with ones is all of it.
pub fn kmeans_dir(input: &Value, timer: &mut Timer) -> Outcome {
    let input = kmeans_input(input)?;
    let ones = vec![1.0; input.1.len()];
    let step = timer.run(&input, Vec::new(), |(points, centroids, d), step| {
        let (_, gradient, diagonal) = kmeans::cost_hvp(points, centroids, &ones, *d);
        *step = gradient.iter().zip(diagonal).map(|(slope, curvature)| slope / curvature).collect();
    });
    Ok(json!(rows(&step, step.len() / input.2)))
}

pub const FORWARD: bool = false;
pub const REVERSE: bool = true;

pub fn particle<const OUTER: bool, const INNER: bool>(input: &Value, timer: &mut Timer) -> Outcome {
    let miss = |[w]: [f64; 1]| {
        if INNER == REVERSE { particle::miss_by_adjoint(w) } else { particle::miss_by_tangents(w) }
    };
    let slope = |[w]: [f64; 1]| match (OUTER, INNER) {
        (FORWARD, FORWARD) => [particle::miss_by_tangents_tangent(w, 1.0).1],
        (FORWARD, REVERSE) => [particle::miss_by_adjoint_tangent(w, 1.0).1],
        (REVERSE, FORWARD) => [particle::miss_by_tangents_gradient(w).1],
        (REVERSE, REVERSE) => [particle::miss_by_adjoint_gradient(w).1],
    };
    Ok(json!(timer.run(&field(input, "w")?, 0.0, |&w, best| [*best] = minimise([w], miss, slope))))
}

pub fn saddle<const OUTER: bool, const INNER: bool>(input: &Value, timer: &mut Timer) -> Outcome {
    const AXES: [[f64; 2]; 2] = [[1.0, 0.0], [0.0, 1.0]];
    let points = timer.run(&field(input, "start")?, [[0.0; 2]; 2], |&start, points| {
        let payoff = |x| {
            if INNER == REVERSE {
                saddle::payoff_by_adjoint(x, start)
            } else {
                saddle::payoff_by_tangents(x, start)
            }
        };
        let x = minimise(start, payoff, |x| match (OUTER, INNER) {
            (FORWARD, FORWARD) => saddle::payoff_by_tangents_tangents(x, AXES, start).1,
            (FORWARD, REVERSE) => saddle::payoff_by_adjoint_tangents(x, AXES, start).1,
            (REVERSE, FORWARD) => saddle::payoff_by_tangents_gradient(x, start).1,
            (REVERSE, REVERSE) => saddle::payoff_by_adjoint_gradient(x, start).1,
        });
        let y = if OUTER == REVERSE {
            saddle::reply_by_adjoint(x, start)
        } else {
            saddle::reply_by_tangents(x, start)
        };
        *points = [x, y];
    });
    Ok(json!(points.as_flattened()))
}
