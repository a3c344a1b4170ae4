//! Plain function, tangent, adjoint and central differences side by side, on GradBench's objectives.
//!
//! `cargo bench --bench modes -- gmm ode` keeps only the rows whose names contain one of those words.

#[path = "support/samples.rs"]
mod samples;
#[path = "support/timing.rs"]
mod timing;

use differentiate::tape;
use samples::Sample;
use std::hint::black_box;
use timing::{fastest, scaled, time};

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
