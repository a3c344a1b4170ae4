//! The Greeks of a call option: from the Black-Scholes formula, and from one adjoint of a Monte Carlo price.

use differentiate::{Differentiable, differentiate};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;
use std::f64::consts::SQRT_2;

#[derive(Differentiable)]
struct Market {
    spot: f64,
    volatility: f64,
    rate: f64,
    years: f64,
}

#[differentiate]
fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x / SQRT_2)
}

#[differentiate(hessian, wrt(market))]
fn formula(market: &Market, strike: f64) -> f64 {
    let (spread, owed) =
        (market.volatility * market.years.sqrt(), strike * (-market.rate * market.years).exp());
    let d = (market.spot / owed).ln() / spread + 0.5 * spread;
    market.spot * normal_cdf(d) - owed * normal_cdf(d - spread)
}

/// Each path takes a month at a time. The random numbers are drawn once, as in the plain function.
#[differentiate(gradient, wrt(market))]
fn simulated(market: &Market, strike: f64, paths: usize, rng: &mut StdRng) -> f64 {
    let step = market.years / 12.0;
    let drift = (market.rate - 0.5 * market.volatility.powi(2)) * step;
    let mut payoffs = 0.0;
    for _ in 0..paths {
        let mut price = market.spot;
        for _ in 0..12 {
            let shock: f64 = rng.sample(StandardNormal);
            price *= (drift + market.volatility * step.sqrt() * shock).exp();
        }
        payoffs += (price - strike).max(0.0);
    }
    (-market.rate * market.years).exp() * payoffs / paths as f64
}

fn main() {
    let (market, strike) = (Market { spot: 100.0, volatility: 0.2, rate: 0.05, years: 1.0 }, 100.0);
    let (price, slopes, curvatures) = formula_hessian(&market, strike);
    let (estimate, pathwise) = simulated_gradient(&market, strike, 200_000, &mut StdRng::seed_from_u64(1));

    println!("           formula  simulated      known");
    for (name, exact, sampled, known) in [
        ("price", price, Some(estimate), 10.450_584),
        ("delta", slopes[0], Some(pathwise.spot), 0.636_831),
        ("vega", slopes[1], Some(pathwise.volatility), 37.524_035),
        ("rho", slopes[2], Some(pathwise.rate), 53.232_482),
        ("theta", -slopes[3], Some(-pathwise.years), -6.414_028),
        // The payoff's slope jumps at the strike, so a path has no second derivative to give.
        ("gamma", curvatures[(0, 0)], None, 0.018_762),
        ("vanna", curvatures[(0, 1)], None, -0.281_430),
    ] {
        let shown = sampled.map_or(String::new(), |sampled| format!("{sampled:.6}"));
        println!("{name:<7} {exact:>10.6} {shown:>10} {known:>10.6}");
        assert!((exact - known).abs() < 1e-6);
        assert!(sampled.is_none_or(|sampled| (sampled / known - 1.0).abs() < 0.02));
    }
}
