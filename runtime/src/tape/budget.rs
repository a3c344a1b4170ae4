//! How large a tape may grow, when a time-stepping loop stops recording, and how it then shares out what is left.

use crate::checkpoint::UNKNOWN;
use core::panic::Location;
use setting::{CHOSEN, memory};

#[cfg(feature = "std")]
mod setting {
    use std::cell::Cell;
    use std::sync::LazyLock;

    thread_local!(pub static CHOSEN: Cell<Option<usize>> = const { Cell::new(None) });

    pub fn memory() -> Option<usize> {
        static MEMORY: LazyLock<Option<usize>> = LazyLock::new(least_limit);
        *MEMORY
    }

    fn least_limit() -> Option<usize> {
        let read = |path: &str, label: &str| {
            let text = std::fs::read_to_string(path).ok()?;
            text.lines()
                .find_map(|line| line.strip_prefix(label))?
                .split_whitespace()
                .next()?
                .parse::<usize>()
                .ok()
        };
        let limits = [
            read("/proc/meminfo", "MemTotal:").map(|kibibytes| kibibytes.saturating_mul(1024)),
            read("/proc/self/limits", "Max address space"),
            read("/sys/fs/cgroup/memory.max", ""),
            read("/sys/fs/cgroup/memory/memory.limit_in_bytes", ""),
        ];
        limits.into_iter().flatten().min()
    }
}

#[cfg(not(feature = "std"))]
mod setting {
    use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    pub static CHOSEN: Chosen = Chosen(AtomicUsize::new(0));

    /// One more than the budget, or zero for none.
    pub struct Chosen(AtomicUsize);

    impl Chosen {
        pub fn get(&self) -> Option<usize> {
            self.0.load(Relaxed).checked_sub(1)
        }

        pub fn replace(&self, bytes: Option<usize>) -> Option<usize> {
            self.0.swap(bytes.map_or(0, |bytes| bytes.saturating_add(1)), Relaxed).checked_sub(1)
        }
    }

    pub fn memory() -> Option<usize> {
        None
    }
}

/// What a loop may record before anything is asked. Most never get there, and so never look at the machine.
const UNQUESTIONED: usize = 16 << 20;

/// The most that one loop records. Fresh pages for more take longer than running the steps again.
const WORTHWHILE: usize = 1 << 30;

/// Sets the bytes that one call's tape may take on this thread, or with `None` the default. Returns the previous setting.
///
/// A time-stepping loop keeps within them by taking checkpoints, and panics if it cannot. Without `std`, the setting
/// holds for the whole program.
pub fn set_budget(bytes: Option<usize>) -> Option<usize> {
    CHOSEN.replace(bytes)
}

/// The bytes that one call's tape may take on this thread.
///
/// The default is half of the least among the machine's memory, the limit of its container and that of the process's
/// address space. Where Linux does not tell these, it is 4 GiB.
#[must_use]
pub fn budget() -> usize {
    CHOSEN.get().unwrap_or_else(|| memory().map_or(u32::MAX as usize, |bytes| bytes / 2))
}

/// The size of the tape up to which a loop that finds it at `before` simply records.
#[inline]
#[must_use]
pub fn unquestioned(before: usize) -> usize {
    before + CHOSEN.get().map_or(UNQUESTIONED, |budget| UNQUESTIONED.min(budget.saturating_sub(before) / 8))
}

/// Whether a loop goes on recording, if `done` of its `count` steps take the tape from `before` to `used`.
#[inline]
#[must_use]
pub fn keeps_recording(unquestioned: usize, before: usize, used: usize, done: usize, count: usize) -> bool {
    #[cold]
    fn will_fit(before: usize, used: usize, done: usize, count: usize) -> bool {
        let (allowed, own) = (WORTHWHILE.min(budget().saturating_sub(before) / 2), used - before);
        if count == UNKNOWN {
            own <= allowed / 4
        } else {
            own.div_ceil(done).saturating_mul(count) <= allowed
        }
    }
    used <= unquestioned || will_fit(before, used, done, count)
}

/// The steps in a segment, for a loop with `steps` to go. It has stopped recording with the tape at `base`.
#[must_use]
pub fn span(base: usize, step_bytes: usize, snapshot_bytes: usize, steps: usize) -> usize {
    let (most, step_bytes) = (WORTHWHILE.min(budget().saturating_sub(base)) / 4, step_bytes.max(1));
    // The least memory in all goes to one segment and a snapshot for each, if both take the same.
    let balanced = (steps.saturating_mul(snapshot_bytes) / step_bytes).isqrt();
    balanced.min(most / step_bytes).max(1)
}

/// How many more snapshots fit on a tape of `used` bytes, in that many `quarters` of the room above `base`.
#[must_use]
pub fn spare(
    base: usize,
    segment_bytes: usize,
    snapshot_bytes: usize,
    used: usize,
    quarters: usize,
) -> usize {
    let room = budget().saturating_sub(base);
    // A segment that is too large may still fit, if it has loops of its own that can give way.
    let reserved = if segment_bytes + snapshot_bytes <= room { segment_bytes } else { room / 2 };
    (base + (room / 4 * quarters).min(room - reserved)).saturating_sub(used) / snapshot_bytes.max(1)
}

/// Panics if the loop that calls it has taken the tape to more bytes than the budget.
#[inline]
#[track_caller]
pub fn require_room(function: &str, needed: usize) {
    assert!(
        needed <= budget(),
        "the loop at {} in `{function}` needs a tape of {needed} bytes even with checkpoints, and the budget is {}; \
         raise it with `differentiate::tape::set_budget`",
        Location::caller(),
        budget()
    );
}
