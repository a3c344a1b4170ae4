//! The log density of a regression in which each group has an intercept and a slope of its own.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(theta))]
    pub fn log_density(theta: &[f64], group: &[usize], x: &[f64], y: &[f64]) -> f64 {
        let (intercepts, slopes) = theta[5..].split_at((theta.len() - 5) / 2);
        let mut total =
            intercepts.iter().map(|&intercept| normal(intercept, theta[0], theta[1])).sum::<f64>();
        total += slopes.iter().map(|&slope| normal(slope, theta[2], theta[3])).sum::<f64>();
        for i in 0..y.len() {
            total += normal(y[i], intercepts[group[i]] + slopes[group[i]] * x[i], theta[4]);
        }
        total
    }

    fn normal(value: f64, mean: f64, log_scale: f64) -> f64 {
        let z = (value - mean) / log_scale.exp();
        -0.5 * z * z - log_scale
    }
}

pub fn case(size: Size) -> Case {
    let (groups, n) = size.pick((8, 100), (500, 50_000));
    let theta = Random(2).vector(5 + 2 * groups, -0.5..0.5);
    let group: Vec<_> = Random(3).vector(n, 0.0..groups as f64).iter().map(|&draw| draw as usize).collect();
    let [x, y] = [4, 5].map(|seed| Random(seed).vector(n, -1.0..1.0));
    case!(
        format!("{n} points, {groups} groups"),
        hierarchical::{log_density, log_density_tangent, log_density_adjoint}(theta, &group, &x, &y)
    )
}
