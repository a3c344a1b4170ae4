//! The gradient descent of the particle and saddle evals. The second differentiates through it.

use differentiate::differentiate;

/// A local minimum of `f`. The step doubles after ten successes in a row, and halves at a failure.
#[differentiate]
pub fn minimise<const N: usize>(
    start: [f64; N],
    f: impl Fn([f64; N]) -> f64,
    gradient: impl Fn([f64; N]) -> [f64; N],
) -> [f64; N] {
    let (mut x, mut value, mut slope) = (start, f(start), gradient(start));
    let (mut step, mut successes) = (1e-5, 0);
    while slope.iter().map(|part| part * part).sum::<f64>().sqrt() > 1e-5 {
        if successes == 10 {
            (step, successes) = (2.0 * step, 0);
        }
        let (mut next, mut moved) = (x, 0.0);
        for i in 0..N {
            next[i] -= step * slope[i];
            moved += (next[i] - x[i]) * (next[i] - x[i]);
        }
        if moved.sqrt() <= 1e-5 {
            break;
        }
        let next_value = f(next);
        if next_value < value {
            (x, value, slope, successes) = (next, next_value, gradient(next), successes + 1);
        } else {
            (step, successes) = (step / 2.0, 0);
        }
    }
    x
}
