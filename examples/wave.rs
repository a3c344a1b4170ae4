//! The gradient of a long simulation, in little memory.
//!
//! `cargo run --release --example wave` leaves the checkpoints to the adjoint, and `-- 30` allows it 30 snapshots.

use differentiate::{differentiate, tape};
use std::time::Instant;

const CELLS: usize = 100_000;
const STEPS: usize = 20_000;

/// One step of a string whose wave speed grows with its displacement.
#[differentiate]
fn step(before: &mut Vec<f64>, now: &mut Vec<f64>) {
    for (old, near) in before[1..].iter_mut().zip(now.windows(3)) {
        let bend = near[0] - 2.0 * near[1] + near[2];
        *old = 2.0 * near[1] - *old + 0.2 * (1.0 + near[1] * near[1]) * bend;
    }
    std::mem::swap(before, now);
}

/// Half the sum of squares of the string's final shape.
#[differentiate(gradient, tangent)]
fn energy(start: &[f64], steps: usize, snapshots: Option<usize>) -> f64 {
    let (mut before, mut now) = (start.to_vec(), start.to_vec());
    if let Some(snapshots) = snapshots {
        #[differentiate(checkpoint(snapshots = snapshots))]
        for _ in 0..steps {
            step(&mut before, &mut now);
        }
    } else {
        for _ in 0..steps {
            step(&mut before, &mut now);
        }
    }
    now.iter().map(|height| 0.5 * height * height).sum()
}

fn timed<T>(run: impl FnOnce() -> T) -> (T, f64) {
    let began = Instant::now();
    (run(), began.elapsed().as_secs_f64())
}

fn main() -> Result<(), std::num::ParseIntError> {
    let snapshots = std::env::args().nth(1).map(|count| count.parse()).transpose()?;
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
