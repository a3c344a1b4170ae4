//! The gradient of a long simulation, in little memory.
//!
//! `cargo run --release --example wave -- 30` keeps 30 snapshots.

use differentiate::{differentiate, tape};
use std::time::Instant;

const CELLS: usize = 100_000;
const STEPS: usize = 20_000;

/// Half the sum of squares of a string's final shape. Its wave speed grows with its displacement.
#[differentiate(gradient, tangent)]
fn energy(start: &[f64], steps: usize, snapshots: usize) -> f64 {
    let (mut before, mut now) = (start.to_vec(), start.to_vec());
    #[differentiate(checkpoint(snapshots = snapshots))]
    for _ in 0..steps {
        for (old, near) in before[1..].iter_mut().zip(now.windows(3)) {
            let bend = near[0] - 2.0 * near[1] + near[2];
            *old = 2.0 * near[1] - *old + 0.2 * (1.0 + near[1] * near[1]) * bend;
        }
        std::mem::swap(&mut before, &mut now);
    }
    now.iter().map(|height| 0.5 * height * height).sum()
}

fn timed<T>(run: impl FnOnce() -> T) -> (T, f64) {
    let began = Instant::now();
    (run(), began.elapsed().as_secs_f64())
}

fn main() -> Result<(), std::num::ParseIntError> {
    let snapshots = std::env::args().nth(1).map_or(Ok(30), |count| count.parse())?;
    let start: Vec<_> = (0..CELLS).map(|cell| 0.3 * (cell as f64 * 1e-3).sin()).collect();

    let (value, plain) = timed(|| energy(&start, STEPS, snapshots));
    let ((_, gradient), adjoint) = timed(|| energy_gradient(&start, STEPS, snapshots));
    println!("energy {value:.6} in {plain:.2} s");
    println!(
        "gradient in {:.1}x that, with a tape of {} MB",
        adjoint / plain,
        tape::peak_bytes() / 1_000_000
    );

    let along: f64 = gradient.iter().zip(&start).map(|(slope, height)| slope * height).sum();
    let (_, expected) = energy_tangent(&start, &start, STEPS, snapshots);
    println!("along the start: {along:.6} from the gradient, {expected:.6} from the tangent");
    assert!((along - expected).abs() <= 1e-8 * expected.abs(), "the two should agree");
    Ok(())
}
