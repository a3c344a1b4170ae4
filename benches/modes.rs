//! Plain function, tangent, adjoint and central differences side by side, on GradBench's objectives.
//!
//! `cargo bench --bench modes -- gmm ode` keeps only the rows whose names contain one of those words.

#[path = "support/samples.rs"]
mod samples;

use differentiate::tape;
use samples::Sample;
use std::hint::black_box;
use std::time::{Duration, Instant};

/// Central differences are timed along this many inputs at most: all of them could take hours.
const SAMPLED_INPUTS: usize = 8;

fn main() {
    let (flags, filters): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    let mut rows =
        if flags.iter().any(|flag| flag == "--bench") { all_samples() } else { vec![samples::hello()] };
    rows.retain(|row| filters.is_empty() || filters.iter().any(|filter| row.name.contains(filter)));
    if rows.is_empty() {
        eprintln!("no benchmark's name contains {}", filters.join(" or "));
        return;
    }

    println!(
        "{:29}{:>8}{:>10}{:>18}{:>18}{:>10}{:>22}",
        "objective", "inputs", "plain", "tangent", "adjoint", "tape", "central differences"
    );
    rows.iter().for_each(measure);
    println!("\nTimes are the fastest of repeated runs, and ratios are to the plain function.");
    println!(
        "The tangent gives one directional derivative; the adjoint and the differences, a whole gradient."
    );
    println!("~ marks an estimate: timed along {SAMPLED_INPUTS} of the inputs and scaled up to all of them.");
}

fn all_samples() -> Vec<Sample> {
    let mut all = vec![samples::hello()];
    all.extend([samples::gmm(10, 25, 1000), samples::gmm(64, 25, 1000)]);
    all.extend([samples::lse(2500), samples::lse(1_280_000)]);
    all.extend([samples::llsq(64, 128), samples::llsq(16392, 128)]);
    all.extend(samples::ode(1000, 100));
    all.extend(samples::ode(100_000, 100));
    all.extend([samples::lstm(2, 1024, 14), samples::lstm(6, 4096, 14)]);
    all.extend([samples::det(6), samples::det(10)]);
    all
}

/// Prints one row of the table.
fn measure(sample: &Sample) {
    let Sample { name, objective, x, direction, seed } = sample;
    // With the objective opaque, no call can be hoisted out of its timing loop or dropped.
    let objective = black_box(objective);
    let inputs = x.len();
    let (mut dx, mut y, mut dy) = (vec![0.0; inputs], vec![0.0; seed.len()], vec![0.0; seed.len()]);

    let plain = fastest(|| objective.plain(x, &mut y));
    let tangent = fastest(|| objective.tangent(x, direction, &mut y, &mut dy));

    tape::release();
    let adjoint = fastest(|| {
        dx.fill(0.0);
        dy.copy_from_slice(seed);
        objective.adjoint(x, &mut dx, &mut y, &mut dy);
    });
    let tape = scaled(tape::peak_bytes() as f64, &["B", "kB", "MB", "GB"]);

    let sampled = inputs.min(SAMPLED_INPUTS);
    let mut moved = x.clone();
    let some_differences = fastest(|| {
        for i in 0..sampled {
            black_box(sample.difference(&mut moved, i * inputs / sampled, &mut y));
        }
    });
    let differences = some_differences * inputs as f64 / sampled as f64;
    let mark = if sampled < inputs { "~" } else { "" };

    println!(
        "{name:29}{inputs:>8}{:>10}{:>10}{:>7.2}x{:>10}{:>7.2}x{tape:>10}{:>12}{:>9.0}x",
        time(plain),
        time(tangent),
        tangent / plain,
        time(adjoint),
        adjoint / plain,
        format!("{mark}{}", time(differences)),
        differences / plain,
    );
}

/// Seconds per call in the fastest batch of calls. Batches grow until reading the clock no longer counts.
fn fastest(mut call: impl FnMut()) -> f64 {
    const SHORTEST_BATCH: Duration = Duration::from_micros(50);
    const BUDGET: Duration = Duration::from_millis(250);
    const LEAST_BATCHES: usize = 3;

    let began = Instant::now();
    let (mut best, mut calls, mut batches) = (f64::INFINITY, 1u32, 0);
    while batches < LEAST_BATCHES || began.elapsed() < BUDGET {
        let start = Instant::now();
        (0..calls).for_each(|_| call());
        let elapsed = start.elapsed();
        if elapsed < SHORTEST_BATCH {
            calls *= 2;
        } else {
            best = best.min(elapsed.as_secs_f64() / f64::from(calls));
            batches += 1;
        }
    }
    best
}

fn time(seconds: f64) -> String {
    scaled(seconds * 1e9, &["ns", "µs", "ms", "s"])
}

/// About three digits of `value`, in the largest unit that it fills. Each unit is 1000 of the one before.
fn scaled(value: f64, units: &[&str]) -> String {
    if value >= 999.5 && units.len() > 1 {
        return scaled(value / 1000.0, &units[1..]);
    }
    let decimals =
        if value.fract() == 0.0 { 0 } else { usize::from(value < 100.0) + usize::from(value < 10.0) };
    format!("{value:.decimals$} {}", units[0])
}
