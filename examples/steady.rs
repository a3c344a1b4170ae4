//! The sensitivity of a steady state, without a record of the iterations that find it.
//!
//! `cargo run --release --example steady`

use differentiate::{differentiate, tape};

const CELLS: usize = 100;

/// The temperature in the middle of a heated rod that radiates, by Gauss–Seidel sweeps.
#[differentiate(gradient, wrt(heating))]
fn middle(heating: &[f64], tolerance: f64, sweeps: &mut usize) -> f64 {
    let mut heat = vec![0.0_f64; heating.len() + 2];
    #[differentiate(fixed_point)]
    loop {
        let mut change = 0.0_f64;
        for (cell, source) in heating.iter().enumerate() {
            let old = heat[cell + 1];
            let new = 0.5 * (heat[cell] + heat[cell + 2] + source - 1e-3 * old.powi(4));
            (heat[cell + 1], change) = (new, change.max((new - old).abs()));
        }
        *sweeps += 1;
        if change < tolerance {
            break heat[heat.len() / 2];
        }
    }
}

fn main() {
    let heating = vec![1e-3; CELLS];
    let scaled =
        |by: f64| middle(&heating.iter().map(|source| source * by).collect::<Vec<_>>(), 1e-15, &mut 0);
    let expected = (scaled(1.0001) - scaled(0.9999)) / 2e-4;
    for tolerance in [1e-6, 1e-13] {
        let mut sweeps = 0;
        tape::release();
        let (value, gradient) = middle_gradient(&heating, tolerance, &mut sweeps);
        let along: f64 = gradient.iter().zip(&heating).map(|(slope, source)| slope * source).sum();
        println!("{value:.6} after {sweeps} sweeps, with a tape of {} bytes", tape::peak_bytes());
        println!("along the heating: {along:.6} from the gradient, {expected:.6} from differences");
        assert!((along - expected).abs() < 1e-3, "the two should agree");
    }
}
