//! What several directions, second derivatives and sparse Jacobians cost, each as a multiple of the simpler thing.

#[path = "support/timing.rs"]
mod timing;

use differentiate::{SparseMatrix, differentiate};
use std::hint::black_box;
use std::time::Instant;
use timing::{fastest, time};

/// Little arithmetic for each float that is read.
#[differentiate(tangent, tangents, gradient, hvp)]
fn rosenbrock(x: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in 1..x.len() {
        total += 100.0 * (x[i] - x[i - 1] * x[i - 1]).powi(2) + (1.0 - x[i - 1]).powi(2);
    }
    total
}

/// A recurrence in registers, with a tape.
#[differentiate(tangent, tangents, gradient, hvp)]
fn pendulum(torques: &[f64]) -> f64 {
    let (mut angle, mut speed) = (0.3f64, 0.0);
    for torque in torques {
        speed += 0.01 * (torque - angle.sin() - 0.1 * speed);
        angle += 0.01 * speed;
    }
    angle.cos() + speed * speed
}

/// Few parameters and much data.
#[differentiate(tangent, tangents, gradient, hvp)]
fn decay_fit(p: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in 0..1000 {
        let t = i as f64 * 1e-3;
        total += (p[0] * (-p[1] * t).exp() + p[2] * (p[3] * t).cos() - t).powi(2);
    }
    total
}

/// The residual of Bratu's problem on an `n` by `n` grid.
#[differentiate(sparse_jacobian)]
fn bratu(u: &[f64], n: usize) -> Vec<f64> {
    let mut residual = u.to_vec();
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = i * n + j;
            residual[at] = u[at - 1] + u[at + 1] + u[at - n] + u[at + n] - 4.0 * u[at] + 1e-6 * u[at].exp();
        }
    }
    residual
}

fn point(len: usize, phase: f64) -> Vec<f64> {
    (0..len).map(|i| (i as f64 + phase).sin()).collect()
}

macro_rules! dense_rows {
    ($($name:literal, $len:literal: $tangent:ident $tangents:ident $gradient:ident $hvp:ident;)*) => {$(
        let (x, directions) = (point($len, 0.5), [1, 2, 3, 4, 5, 6, 7, 8].map(|k| point($len, k.into())));
        let (x, directions) = (&x[..], directions.each_ref().map(Vec::as_slice));
        let one = fastest(|| _ = black_box($tangent(black_box(x), directions[0])));
        let eight = fastest(|| _ = black_box($tangents(black_box(x), directions)));
        let gradient = fastest(|| _ = black_box($gradient(black_box(x))));
        let hvp = fastest(|| _ = black_box($hvp(black_box(x), directions[0])));
        println!("{:12}{:>10}{:>17.2}x{:>12}{:>9.2}x", $name, time(one), eight / one, time(gradient), hvp / gradient);
    )*};
}

fn main() {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if !std::env::args().any(|arg| arg == "--bench") {
        return;
    }
    println!("{:12}{:>10}{:>18}{:>12}{:>10}", "function", "tangent", "eight directions", "gradient", "hvp");
    dense_rows! {
        "rosenbrock", 1000: rosenbrock_tangent rosenbrock_tangents rosenbrock_gradient rosenbrock_hvp;
        "pendulum", 1000: pendulum_tangent pendulum_tangents pendulum_gradient pendulum_hvp;
        "decay fit", 4: decay_fit_tangent decay_fit_tangents decay_fit_gradient decay_fit_hvp;
    }

    println!("\n{:12}{:>10}{:>9}{:>14}{:>16}", "unknowns", "plain", "colours", "first call", "pattern kept");
    for n in [250, 500, 1000] {
        let (u, mut jacobian) = (point(n * n, 0.0), SparseMatrix::new());
        let (plain, start) = (fastest(|| _ = black_box(bratu(black_box(&u), n))), Instant::now());
        bratu_sparse_jacobian(&u, n, &mut jacobian);
        let first = start.elapsed().as_secs_f64();
        let kept = fastest(|| _ = black_box(bratu_sparse_jacobian(black_box(&u), n, &mut jacobian)));
        println!(
            "{:<12}{:>10}{:>9}{:>14}{:>15.1}x",
            n * n,
            time(plain),
            jacobian.colours(),
            time(first),
            kept / plain
        );
    }
}
