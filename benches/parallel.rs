//! A likelihood and a stencil on rayon, on one thread and on all, beside their serial forms.

#[path = "support/timing.rs"]
mod timing;

use differentiate::differentiate;
use rayon::prelude::*;
use std::hint::black_box;
use timing::{fastest, time};

macro_rules! objectives {
    ($name:ident: $chunks:ident, $iter:ident, $iter_mut:ident) => {
        mod $name {
            use super::*;

            /// Logistic regression.
            #[differentiate(wrt(weights))]
            pub fn likelihood(weights: &[f64], rows: &[f64], labels: &[f64]) -> f64 {
                let terms = rows.$chunks(weights.len()).zip(labels).map(|(row, label)| {
                    let score: f64 = row.iter().zip(weights).map(|(x, w)| x * w).sum();
                    score.exp().ln_1p() - label * score
                });
                terms.sum()
            }

            /// Diffusion at a rate that depends on the height.
            #[differentiate]
            pub fn stencil(start: &[f64], steps: usize) -> f64 {
                let (mut u, mut next, n) = (start.to_vec(), start.to_vec(), start.len());
                for _ in 0..steps {
                    next[1..n - 1].$iter_mut().enumerate().for_each(|(i, out)| {
                        let rate = 0.2 / (1.0 + u[i + 1] * u[i + 1]).sqrt();
                        *out = u[i + 1] + rate * (u[i] - 2.0 * u[i + 1] + u[i + 2]);
                    });
                    std::mem::swap(&mut u, &mut next);
                }
                u.$iter().map(|height| height * height).sum()
            }
        }
    };
}
objectives!(serial: chunks_exact, iter, iter_mut);
objectives!(parallel: par_chunks_exact, par_iter, par_iter_mut);

fn noise(len: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.f64() - 0.5).collect()
}

/// `run` is told whether to take the parallel form.
fn row(name: &str, mut run: impl FnMut(bool) -> f64 + Send) {
    let mut on = |threads: usize, is_parallel: bool| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fastest(|| _ = black_box(run(is_parallel))))
    };
    let (serial, one, all) = (on(1, false), on(1, true), on(0, true));
    println!("{name:36}{:>10}{:>11.2}x{:>11.2}x", time(serial), one / serial, one / all);
}

fn main() {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if std::env::args().all(|arg| arg != "--bench") {
        return;
    }
    println!(
        "{:36}{:>10}{:>12}{:>12}",
        format!("{} threads", rayon::current_num_threads()),
        "serial",
        "one thread",
        "speed-up"
    );
    for (count, width) in [(1009, 7), (200_003, 19)] {
        let (w, rows, labels, mut dw) = (noise(width), noise(count * width), noise(count), vec![0.0; width]);
        let name = |mode| format!("likelihood {count} x {width} {mode}");
        row(&name("plain"), |k| {
            [serial::likelihood, parallel::likelihood][usize::from(k)](&w, &rows, &labels)
        });
        row(&name("tangent"), |k| {
            [serial::likelihood_tangent, parallel::likelihood_tangent][usize::from(k)](&w, &w, &rows, &labels)
                .1
        });
        row(&name("adjoint"), |k| {
            [serial::likelihood_adjoint, parallel::likelihood_adjoint][usize::from(k)](
                &w, &mut dw, &rows, &labels, 1.0,
            )
        });
    }
    for (cells, steps) in [(5003, 20), (100_003, 20), (1_000_003, 10)] {
        let (u, mut du) = (noise(cells), vec![0.0; cells]);
        let name = |mode| format!("stencil {cells} x {steps} {mode}");
        row(&name("plain"), |k| [serial::stencil, parallel::stencil][usize::from(k)](&u, steps));
        row(&name("tangent"), |k| {
            [serial::stencil_tangent, parallel::stencil_tangent][usize::from(k)](&u, &u, steps).1
        });
        row(&name("adjoint"), |k| {
            [serial::stencil_adjoint, parallel::stencil_adjoint][usize::from(k)](&u, &mut du, steps, 1.0)
        });
    }
}
