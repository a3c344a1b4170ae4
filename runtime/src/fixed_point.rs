//! Tells when the derivative of a fixed point has converged.
//!
//! Each iteration shows the same floats in the same order, so they need no names, and it makes no difference how many
//! directions or orders there are.

use crate::real::{Real, cast};
use alloc::vec::Vec;
use core::panic::Location;

/// One iteration in this many is a half step. That damps what only changes places, as in buffers that are swapped.
const DAMPING_PERIOD: usize = 8;

/// The roundings by which a float that has converged may still change.
const ROUNDINGS: f64 = 4.0;

/// The iterations without progress after which a small change is taken for rounding noise.
const NOISE_PATIENCE: usize = 16;

/// Those after which there is no hope, besides the ones that a signal needs to cross the state.
const PATIENCE: usize = 1000;
const LONGEST_CROSSING: usize = 20_000;

#[derive(Clone, Copy, Default)]
struct Float {
    last: f64,
    peak: f64,
}

/// The largest change in one iteration, and the largest peak times the square root of its precision.
#[derive(Clone, Copy, Default)]
struct Change {
    size: f64,
    noise: f64,
}

/// The least that a measure has been, and the iteration in which it was.
#[derive(Clone, Copy)]
struct Best(f64, usize);

impl Best {
    /// Takes the measure of one more iteration, and returns for how many it has not improved.
    fn age(&mut self, measure: f64, iteration: usize) -> usize {
        if measure < self.0 * (1.0 - 1e-7) {
            *self = Self(measure, iteration);
        }
        iteration - self.1
    }
}

#[derive(Default)]
struct Round {
    seen: usize,
    /// Of the state, and of the adjoints that the iterations add to.
    changes: [Change; 2],
    /// The largest change of any float, in roundings of its own.
    roundings: f64,
    is_broken: bool,
}

/// One derivative that is being iterated.
struct Solver {
    is_adjoint: bool,
    iteration: usize,
    floats: Vec<Float>,
    round: Round,
    best_change: Best,
    best_roundings: Best,
    /// Whether a seed is not finite.
    has_wild_seed: bool,
    has_converged: bool,
}

/// The share of its step that an iteration takes.
fn share(iteration: usize) -> f64 {
    if iteration % DAMPING_PERIOD == DAMPING_PERIOD - 1 { 0.5 } else { 1.0 }
}

impl Solver {
    /// Notes the next float, which `update` makes from its last value.
    #[inline]
    fn note<T: Real>(&mut self, is_sum: bool, update: impl FnOnce(f64) -> f64) -> f64 {
        if self.round.seen == self.floats.len() {
            self.floats.push(Float::default());
        }
        let (float, round) = (&mut self.floats[self.round.seen], &mut self.round);
        let (value, epsilon) = (update(float.last), cast::<f64>(T::epsilon()));
        let last = core::mem::replace(&mut float.last, value);
        round.seen += 1;
        if !value.is_finite() {
            // What an adjoint brings along is no fault of the loop, and only has to spread.
            let is_brought = self.iteration == 0 && self.is_adjoint;
            self.has_wild_seed |= is_brought && !is_sum;
            if last.is_finite() && !is_brought {
                round.is_broken |= !self.has_wild_seed;
                round.roundings = f64::INFINITY;
            }
            return value;
        }
        float.peak = float.peak.max(value.abs());
        // Adjoints die away, but a tangent may end far below where it has been.
        let scale = if self.is_adjoint { float.peak } else { value.abs().max(epsilon * float.peak) };
        let (size, change) = ((value - last).abs(), &mut round.changes[usize::from(is_sum)]);
        *change = Change {
            size: change.size.max(size),
            noise: change.noise.max(num_traits::Float::sqrt(epsilon) * float.peak),
        };
        if size > round.roundings * epsilon * scale {
            round.roundings = size / (epsilon * scale);
        }
        value
    }

    /// Ends an iteration, and returns whether the derivative has converged, once that is decided.
    fn verdict(&mut self) -> Option<bool> {
        let (Round { seen, changes, roundings, is_broken }, now) =
            (core::mem::take(&mut self.round), self.iteration);
        self.iteration += 1;
        if seen == 0 || is_broken {
            return Some(!is_broken);
        }
        if now == 0 || share(now) < 1.0 {
            return None;
        }
        let stalled = self.best_change.age(changes[0].size + changes[1].size, now);
        let idle = self.best_roundings.age(roundings, now).min(stalled);
        let is_noise = changes.iter().all(|change| change.size <= change.noise);
        if roundings <= ROUNDINGS || is_noise && idle > NOISE_PATIENCE.max(now / 8) {
            return Some(true);
        }
        (stalled > PATIENCE + LONGEST_CROSSING.min(2 * seen)).then_some(is_noise)
    }
}

/// The derivatives that are being iterated, one inside the other.
#[derive(Default)]
pub struct Solvers {
    running: Vec<Solver>,
    spare: Vec<Vec<Float>>,
}

impl Solvers {
    #[inline]
    fn innermost(&mut self) -> &mut Solver {
        self.running.last_mut().expect("an iteration has begun")
    }

    pub fn begin(&mut self, is_adjoint: bool) {
        self.running.push(Solver {
            is_adjoint,
            iteration: 0,
            floats: self.spare.pop().unwrap_or_default(),
            round: Round::default(),
            best_change: Best(f64::INFINITY, 0),
            best_roundings: Best(f64::INFINITY, 0),
            has_wild_seed: false,
            has_converged: false,
        });
    }

    /// Takes one float of the state as a step has left it, and returns it as the next step takes it.
    #[inline]
    pub fn relax<T: Real>(&mut self, stepped: T) -> T {
        let (solver, stepped) = (self.innermost(), cast::<f64>(stepped));
        let now = share(solver.iteration);
        // An adjoint step adds to other adjoints on its way, so it is scaled beforehand, and completed in the next.
        cast(if solver.is_adjoint {
            let rest = 1.0 - solver.iteration.checked_sub(1).map_or(1.0, share);
            now * solver.note::<T>(false, |last| stepped + rest * last)
        } else {
            solver.note::<T>(false, |last| now * stepped + (1.0 - now) * last)
        })
    }

    /// Takes an adjoint that the steps add to.
    #[inline]
    pub fn watch<T: Real>(&mut self, sum: T) {
        self.innermost().note::<T>(true, |_| cast(sum));
    }

    /// Ends an iteration, and returns whether another is needed.
    pub fn again(&mut self) -> bool {
        let solver = self.innermost();
        solver.verdict().map(|verdict| solver.has_converged = verdict).is_none()
    }

    /// Returns whether the derivative has converged.
    pub fn end(&mut self) -> bool {
        let Solver { mut floats, has_converged, .. } = self.running.pop().expect("an iteration has begun");
        floats.clear();
        self.spare.push(floats);
        has_converged
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.running.clear();
    }
}

/// Panics unless the derivative of the loop that calls it has converged.
#[inline]
#[track_caller]
pub fn require_convergence(function: &str, has_converged: bool) {
    assert!(
        has_converged,
        "the derivative of the `fixed_point` loop at {} in `{function}` does not converge: \
         where the loop ends, its step is no contraction or keeps changing the length of a vector",
        Location::caller()
    );
}

/// What unseen code last gave in a fixed point's step, if it `has_run`.
#[inline]
pub fn recalled<T>(value: T, has_run: bool) -> T {
    assert!(
        has_run,
        "the derivative of a `fixed_point` loop needs a result of code that the macro cannot see, \
         but the loop ended before it ran that; work the result out ahead of the loop"
    );
    value
}

/// Marks its loop for the macro. It only runs in code that no derivative passes through.
#[inline(always)]
pub fn fixed_point() {}
