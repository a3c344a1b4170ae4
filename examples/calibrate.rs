//! Runs heat backwards: finds how hot a rod was at first from its temperatures after the heat has spread.

use differentiate::differentiate;
use std::hint::black_box;
use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

const CELLS: usize = 216;
const STEPS: usize = 400;
const ITERATIONS: usize = 1000;

/// The final temperatures of an insulated rod that conducts better where it is hot.
#[differentiate]
fn simulate(initial: &[f64]) -> Vec<f64> {
    let n = initial.len();
    let mut u = initial.to_vec();
    let mut flux = vec![0.0; n + 1];
    for _ in 0..STEPS {
        for i in 1..n {
            let conductivity = 0.1 + 0.05 * (u[i - 1] * u[i - 1] + u[i] * u[i]);
            flux[i] = conductivity * (u[i - 1] - u[i]);
        }
        for i in 0..n {
            u[i] += flux[i] - flux[i + 1];
        }
    }
    u
}

#[differentiate(gradient, wrt(initial))]
fn misfit(initial: &[f64], measured: &[f64]) -> f64 {
    let simulated = simulate(initial);
    let mut total = 0.0;
    for i in 0..measured.len() {
        total += 0.5 * (simulated[i] - measured[i]).powi(2);
    }
    total
}

fn main() {
    let bump = |i: usize, centre: f64, width: f64| (-((i as f64 - centre) / width).powi(2)).exp();
    let profile = |i| bump(i, 55.0, 9.0) + 0.7 * bump(i, 80.0, 9.0) + 0.8 * bump(i, 155.0, 11.0);
    let truth: Vec<f64> = (0..CELLS).map(profile).collect();
    let measured = simulate(&truth);

    println!("Recovering {CELLS} initial temperatures from those measured {STEPS} time steps later.\n");
    let recovered = descend(&measured);
    plot(&truth, &measured, &recovered);

    let (simulation, _) = fastest(|| misfit(black_box(&truth), &measured));
    let (adjoint, (_, gradient)) = fastest(|| misfit_gradient(black_box(&measured), &measured));
    let (differences, estimate) = fastest(|| central_differences(black_box(&measured), &measured));
    let gap = gradient.iter().zip(estimate).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    let ratio = |time: Duration| time.div_duration_f64(simulation);
    println!("one simulation       {simulation:>8.1?}");
    println!("misfit_gradient      {adjoint:>8.1?} {:>6.1}x", ratio(adjoint));
    println!(
        "central differences  {differences:>8.1?} {:>6.1}x, equal to within {gap:.0e}",
        ratio(differences)
    );

    let error = truth.iter().zip(recovered).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    println!("\nThe recovered temperatures are within {error:.3} of the true ones.");
    // Diffusion has all but erased the finest detail, so that comes back slowly.
    assert!(gap < 1e-7 && error < 0.1);
}

/// Gradient descent with Nesterov's momentum, from a cold rod. Diffusion damps, so a fixed step is stable.
fn descend(measured: &[f64]) -> Vec<f64> {
    let (mut best, mut ahead) = (vec![0.0; CELLS], vec![0.0; CELLS]);
    for iteration in 1..=ITERATIONS {
        let (value, gradient) = misfit_gradient(&ahead, measured);
        if [1, 3, 10, 30, 100, 300, ITERATIONS].contains(&iteration) {
            println!("iteration {iteration:>4}   misfit {value:.2e}");
        }
        show_progress(iteration);
        let momentum = (iteration - 1) as f64 / (iteration + 2) as f64;
        for i in 0..CELLS {
            let next = (ahead[i] - 0.8 * gradient[i]).max(0.0);
            ahead[i] = next + momentum * (next - best[i]);
            best[i] = next;
        }
    }
    best
}

/// Draws a bar that the next line of output covers.
fn show_progress(iteration: usize) {
    const WIDTH: usize = 29;
    if iteration < ITERATIONS && stderr().is_terminal() {
        eprint!("[{:<WIDTH$}]\r", "#".repeat(iteration * WIDTH / ITERATIONS));
    }
}

fn central_differences(initial: &[f64], measured: &[f64]) -> Vec<f64> {
    let nudged = |i: usize, step: f64| {
        let mut moved = initial.to_vec();
        moved[i] += step;
        misfit(&moved, measured)
    };
    (0..CELLS).map(|i| (nudged(i, 1e-5) - nudged(i, -1e-5)) / 2e-5).collect()
}

fn plot(truth: &[f64], measured: &[f64], recovered: &[f64]) {
    const ROWS: i32 = 14;
    let height = |temperature: f64| (temperature * f64::from(ROWS)).round() as i32;
    println!();
    for row in (0..=ROWS).rev() {
        let symbol = |i: usize| match row {
            _ if row == height(recovered[i]) => 'o',
            _ if row == height(measured[i]) => '=',
            _ if row <= height(truth[i]) => ':',
            _ => ' ',
        };
        let line: String = (1..CELLS).step_by(3).map(symbol).collect();
        println!("{:.2} |{}", f64::from(row) / f64::from(ROWS), line.trim_end());
    }
    println!("      ::: true start    === measured at the end    ooo recovered start\n");
}

/// The shortest time that `job` takes in a few runs, and its result.
fn fastest<T>(job: impl Fn() -> T) -> (Duration, T) {
    let timed = |_| {
        let start = Instant::now();
        let result = black_box(job());
        (start.elapsed(), result)
    };
    (0..5).map(timed).min_by_key(|(time, _)| *time).expect("there are five runs")
}
