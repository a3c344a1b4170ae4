//! The clock of the benchmarks, and how they print it.

use std::time::{Duration, Instant};

/// Seconds per call in the fastest batch of calls. Batches grow until reading the clock no longer counts.
pub fn fastest(mut call: impl FnMut()) -> f64 {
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

pub fn time(seconds: f64) -> String {
    scaled(seconds * 1e9, &["ns", "µs", "ms", "s"])
}

/// About three digits of `value`, in the largest unit that it fills. Each unit is 1000 of the one before.
pub fn scaled(value: f64, units: &[&str]) -> String {
    if value >= 999.5 && units.len() > 1 {
        return scaled(value / 1000.0, &units[1..]);
    }
    let decimals =
        if value.fract() == 0.0 { 0 } else { usize::from(value < 100.0) + usize::from(value < 10.0) };
    format!("{value:.decimals$} {}", units[0])
}
