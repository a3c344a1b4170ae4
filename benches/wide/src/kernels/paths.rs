//! The Monte Carlo price of an Asian call, as a function of the spot, the rate and each step's volatility.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(market))]
    pub fn price(market: &[f64], normals: &[f64]) -> f64 {
        let (spot, rate, volatilities) = (market[0], market[1], &market[2..]);
        let steps = volatilities.len();
        let dt = 1.0 / steps as f64;
        let mut total = 0.0;
        for draws in normals.chunks_exact(steps) {
            let (mut s, mut sum) = (spot, 0.0);
            for (&sigma, &z) in volatilities.iter().zip(draws) {
                s *= ((rate - 0.5 * sigma * sigma) * dt + sigma * dt.sqrt() * z).exp();
                sum += s;
            }
            let payoff = sum * dt - 100.0;
            if payoff > 0.0 {
                total += payoff;
            }
        }
        (-rate).exp() * total / (normals.len() / steps) as f64
    }
}

pub fn case(size: Size) -> Case {
    let (count, steps) = size.pick((50, 4), (5000, 52));
    let x = [vec![100.0, 0.03], Random(2).vector(steps, 0.15..0.3)].concat();
    let normals: Vec<f64> =
        Random(3).vector(12 * count * steps, -0.5..0.5).chunks(12).map(|draws| draws.iter().sum()).collect();
    case!(format!("{count} paths, {steps} steps"), paths::{price, price_tangent, price_adjoint}(x, &normals))
}
