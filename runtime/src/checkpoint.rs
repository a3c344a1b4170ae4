//! Where a checkpointed loop keeps its snapshots: the binomial schedule of Griewank and Walther (2000).

/// The most steps that `snapshots` can reverse if none is run more than `repeats` times beforehand.
fn reach(snapshots: usize, repeats: usize) -> usize {
    let (fewer, more) = (snapshots.min(repeats) as u128, snapshots.max(repeats) as u128);
    let binomial = (1..=fewer).try_fold(1_u128, |so_far, k| Some(so_far.checked_mul(more + k)? / k));
    binomial.and_then(|binomial| binomial.try_into().ok()).unwrap_or(usize::MAX)
}

/// How far ahead of a snapshot the next belongs, if `steps` are to be reversed from there. `snapshots` counts this one.
#[must_use]
pub fn stride(steps: usize, snapshots: usize) -> usize {
    let snapshots = snapshots.max(1);
    let fewest = (0..).find(|&repeats| reach(snapshots, repeats + 1) >= steps).unwrap_or_default();
    reach(snapshots, fewest).min(steps - reach(snapshots - 1, fewest)).max(1)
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
    use super::stride;

    /// How many steps run unrecorded under the schedule.
    fn advances(steps: usize, snapshots: usize) -> usize {
        match (steps, snapshots) {
            (1, _) => 0,
            (_, 0) => panic!("there is no snapshot to go back to"),
            _ => {
                let ahead = stride(steps, snapshots);
                ahead + advances(steps - ahead, snapshots - 1) + advances(ahead, snapshots)
            }
        }
    }

    #[test]
    fn the_schedule_is_the_best_of_all() {
        const STEPS: usize = 150;
        let mut fewer: Vec<_> = (0..=STEPS).map(|steps| if steps > 1 { usize::MAX / 2 } else { 0 }).collect();
        for snapshots in 1..=12 {
            let mut best = vec![0; STEPS + 1];
            for steps in 2..=STEPS {
                best[steps] =
                    (1..steps).map(|ahead| ahead + fewer[steps - ahead] + best[ahead]).min().unwrap();
                assert_eq!(advances(steps, snapshots), best[steps], "{steps} steps, {snapshots} snapshots");
            }
            fewer = best;
        }
    }

    #[test]
    fn with_snapshots_to_spare_each_step_has_one() {
        assert_eq!([stride(1_000_000, usize::MAX), stride(2, usize::MAX), stride(40, 39)], [1; 3]);
    }
}
