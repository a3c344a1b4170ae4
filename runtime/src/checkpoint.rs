//! Where a checkpointed loop keeps its snapshots: the binomial schedule of Griewank and Walther (2000).
//!
//! The schedule counts in segments, which are the runs of `span` steps that are recorded at once. Snapshots are a
//! stack, and `held` is how many lie below the one that has just been laid.

/// The count of a loop that may end at any step.
pub(crate) const UNKNOWN: usize = usize::MAX;

/// The most steps that `snapshots` can reverse if none is run more than `repeats` times beforehand.
fn reach(snapshots: usize, repeats: usize) -> usize {
    let (fewer, more) = (snapshots.min(repeats) as u128, snapshots.max(repeats) as u128);
    let binomial = (1..=fewer).try_fold(1_u128, |so_far, k| Some(so_far.checked_mul(more + k)? / k));
    binomial.and_then(|binomial| binomial.try_into().ok()).unwrap_or(usize::MAX)
}

/// The most repeats with which `snapshots` fall short of `steps`.
fn too_few(steps: usize, snapshots: usize) -> usize {
    (0..).find(|&repeats| reach(snapshots, repeats + 1) >= steps).unwrap_or_default()
}

/// How far ahead of a snapshot the next belongs, if `steps` are to be reversed from there. `snapshots` counts this one.
fn stride(steps: usize, snapshots: usize) -> usize {
    if snapshots <= 1 {
        return steps - 1;
    }
    let repeats = too_few(steps, snapshots);
    reach(snapshots, repeats).min(steps - reach(snapshots - 1, repeats)).max(1)
}

/// In the reverse sweep: the step of the next snapshot, after one at `step` and on the way to `end`.
#[must_use]
pub fn next_in_reverse(step: usize, end: usize, span: usize, held: usize, limit: usize) -> usize {
    step + span * stride((end - step).div_ceil(span), limit.saturating_sub(held))
}

/// The same in the first pass, with the `held` of that snapshot, and whether all but the first give way to it.
///
/// A loop of unknown count follows the schedule of the most steps that one more repeat can reverse. That of the next
/// number of repeats has its second snapshot just where this one ends, so the loop can go on from one to the next.
#[must_use]
pub fn next_in_first_pass(
    step: usize,
    count: usize,
    span: usize,
    held: usize,
    limit: usize,
) -> (usize, usize, bool) {
    let (segment, free) = (step / span, limit.saturating_sub(held));
    let at = |segment: usize| segment.saturating_mul(span);
    if count != UNKNOWN {
        // The first pass runs the last segment too, as if one more were to follow.
        return (at(segment + stride((count - step).div_ceil(span) + 1, free)), held + 1, false);
    }
    if limit <= 1 {
        return (usize::MAX, held, false);
    }
    let repeats = too_few(segment + 1, limit);
    if free > 1 {
        (at(segment.saturating_add(reach(free, repeats))), held + 1, false)
    } else {
        (at(reach(limit, repeats + 1)), 1, true)
    }
}

/// Marks its loop for the macro. It only runs in code that no derivative passes through.
#[inline(always)]
pub fn checkpoint(_snapshots: usize) {}

/// The same for an expression.
#[inline(always)]
pub fn checkpointed<T>(value: T) -> T {
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often each step runs unrecorded, if the loop is told that it has `count` steps.
    fn runs(steps: usize, count: usize, limit: usize) -> Vec<usize> {
        let (mut runs, mut stack) = (vec![1; steps], Vec::new());
        let (mut due, mut held, mut restarts) = (0, 0, false);
        while due < steps {
            stack.truncate(if restarts { 1 } else { held });
            stack.push(due);
            assert!(stack.len() == held + 1 && stack.len() <= limit);
            (due, held, restarts) = next_in_first_pass(due, count, 1, held, limit);
        }
        for end in (1..=steps).rev() {
            let mut step = stack.pop().unwrap();
            while step + 1 < end {
                let next = next_in_reverse(step, end, 1, stack.len(), limit);
                stack.push(step);
                assert!(stack.len() <= limit);
                runs[step..next].iter_mut().for_each(|runs| *runs += 1);
                step = next;
            }
        }
        runs
    }

    /// Visits the fewest unrecorded steps that any schedule needs, by the snapshots and the steps.
    fn each_optimum(mut visit: impl FnMut(usize, usize, usize)) {
        const STEPS: usize = 150;
        let mut fewer: Vec<_> = (0..=STEPS).map(|steps| if steps > 1 { usize::MAX / 2 } else { 0 }).collect();
        for snapshots in 1..=12 {
            let mut best = vec![0; STEPS + 1];
            for steps in 2..=STEPS {
                best[steps] =
                    (1..steps).map(|ahead| ahead + fewer[steps - ahead] + best[ahead]).min().unwrap();
                // What follows the loop is one more step to reverse.
                visit(snapshots, steps - 1, best[steps]);
            }
            fewer = best;
        }
    }

    #[test]
    fn the_schedule_is_the_best_of_all() {
        each_optimum(|limit, steps, best| {
            assert_eq!(
                runs(steps, steps, limit).iter().sum::<usize>(),
                best,
                "{steps} steps, {limit} snapshots"
            );
        });
    }

    #[test]
    fn without_the_count_no_step_runs_more_often() {
        each_optimum(|limit, steps, best| {
            let (online, offline) = (runs(steps, UNKNOWN, limit), runs(steps, steps, limit));
            let (total, case) = (online.iter().sum::<usize>(), format!("{steps} steps, {limit} snapshots"));
            assert!(online.iter().max() <= offline.iter().max(), "{case}");
            assert!(total < best + steps, "{case}");
            if steps <= limit || reach(limit, too_few(steps + 1, limit) + 1) == steps + 1 {
                assert_eq!(total, best, "{case}");
            }
        });
    }

    #[test]
    fn with_snapshots_to_spare_each_step_has_one() {
        assert_eq!(runs(1000, 1000, usize::MAX), [1; 1000]);
        assert_eq!(runs(1000, UNKNOWN, usize::MAX), [1; 1000]);
    }
}
