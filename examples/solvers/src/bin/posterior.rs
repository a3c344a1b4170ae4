//! Samples the posterior of a straight-line fit with nuts-rs, and holds it against the exact one.

use differentiate::differentiate;
use nuts_rs::{Chain, CpuLogpFunc, CpuMath, CpuMathError, DiagNutsSettings, HasDims, LogpError, Settings};
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};
use rand_distr::StandardNormal;
use std::{collections::HashMap, error::Error, fmt};

const DRAWS: usize = 2000;

/// The prior is flat in the intercept, the slope and the logarithm of the noise.
#[differentiate(adjoint, wrt(parameters))]
fn log_density(parameters: &[f64], data: &[(f64, f64)]) -> f64 {
    let (intercept, slope, log_noise) = (parameters[0], parameters[1], parameters[2]);
    let squares: f64 = data.iter().map(|(x, y)| (y - intercept - slope * x).powi(2)).sum();
    -0.5 * squares * (-2.0 * log_noise).exp() - data.len() as f64 * log_noise
}

#[derive(Debug)]
struct Posterior(Vec<(f64, f64)>);

impl CpuLogpFunc for Posterior {
    type LogpError = Never;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        3
    }

    fn logp(&mut self, parameters: &[f64], gradient: &mut [f64]) -> Result<f64, Never> {
        // An adjoint adds to its shadows.
        gradient.fill(0.0);
        Ok(log_density_adjoint(parameters, gradient, &self.0, 1.0))
    }

    fn expand_vector<R: Rng + ?Sized>(&mut self, _: &mut R, draw: &[f64]) -> Result<Vec<f64>, CpuMathError> {
        Ok(draw.to_vec())
    }
}

impl HasDims for Posterior {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        [("unconstrained_parameter".into(), self.dim() as u64)].into()
    }
}

/// The density is defined everywhere.
#[derive(Debug)]
enum Never {}

impl fmt::Display for Never {
    fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result {
        match *self {}
    }
}

impl Error for Never {}

impl LogpError for Never {
    fn is_recoverable(&self) -> bool {
        match *self {}
    }
}

/// The mean and the standard deviation of the intercept and of the slope, if the `x` sum to zero.
fn exact(data: &[(f64, f64)]) -> [(f64, f64); 2] {
    let sum = |term: &dyn Fn(f64, f64) -> f64| data.iter().map(|&(x, y)| term(x, y)).sum::<f64>();
    let (count, spread) = (data.len() as f64, sum(&|x, _| x * x));
    let (intercept, slope) = (sum(&|_, y| y) / count, sum(&|x, y| x * y) / spread);
    // Both follow Student's t, with two degrees of freedom fewer than there are points.
    let variance = sum(&|x, y| (y - intercept - slope * x).powi(2)) / (count - 4.0);
    [(intercept, (variance / count).sqrt()), (slope, (variance / spread).sqrt())]
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut rng = StdRng::seed_from_u64(1);
    let measure = |x: f64| (x, 1.0 + 0.5 * x + 0.8 * rng.sample::<f64, _>(StandardNormal));
    let data: Vec<_> = (-15..=15).map(f64::from).map(measure).collect();
    let exact = exact(&data);

    let settings = DiagNutsSettings::default();
    let mut chain = settings.new_chain(0, CpuMath::new(Posterior(data)), &mut rng)?;
    chain.set_position(&[0.0; 3])?;
    let (mut draws, mut steps) = (Vec::new(), 0);
    while draws.len() < DRAWS {
        let (draw, progress) = chain.draw()?;
        if !progress.tuning {
            assert!(!progress.diverging);
            steps += progress.num_steps;
            draws.push(draw);
        }
    }

    println!("{DRAWS} draws took {steps} gradients.");
    for (i, (name, (exact_mean, exact_deviation))) in ["intercept", "slope"].iter().zip(exact).enumerate() {
        let mean = draws.iter().map(|draw| draw[i]).sum::<f64>() / DRAWS as f64;
        let deviation =
            (draws.iter().map(|draw| (draw[i] - mean).powi(2)).sum::<f64>() / DRAWS as f64).sqrt();
        println!("{name:<9} {mean:.4} ± {deviation:.4}, and exactly {exact_mean:.4} ± {exact_deviation:.4}");
        assert!((mean - exact_mean).abs().max((deviation - exact_deviation).abs()) < 0.1 * exact_deviation);
    }
    // A sampler with a wrong gradient is still exact, but it crawls.
    assert!(steps < 10 * DRAWS as u64);
    Ok(())
}
