//! Runs the tasks of a loop on rayon's current pool.
//!
//! Each task has a window of each sequence that the loop writes. Where neighbours' windows overlap, as those of a
//! stencil's adjoint do, the tasks run in phases: first the even ones, say, and then the odd ones.

use super::Tape;
use super::team::Member;
use core::cell::Cell;
use core::ops::Range;
use rayon::prelude::*;

/// The first and the last index that a task can reach. They may be outside the sequence.
type Bounds = [i64; 2];

fn clamped([first, last]: Bounds, len: usize) -> Range<usize> {
    let clamp = |index: i64| usize::try_from(index).unwrap_or(0).min(len);
    clamp(first)..clamp(last.saturating_add(1)).max(clamp(first))
}

std::thread_local! {
    /// Whether this thread's last loop had several threads, so that rayon's sums round differently each time.
    pub static IS_SHARED_OUT: Cell<bool> = const { Cell::new(false) };
}

/// How many tasks a loop has. On one thread, they are the two that rayon would add up.
#[must_use]
pub fn task_count(items: usize, least: usize) -> usize {
    let threads = rayon::current_num_threads();
    IS_SHARED_OUT.set(threads > 1);
    (items / least.max(1)).clamp(1, 2 * threads)
}

/// The tasks that run at once: every `step`th, from `first`.
#[derive(Clone, Copy)]
pub struct Phase {
    first: usize,
    step: usize,
    end: usize,
}

impl Phase {
    pub fn tasks(self) -> impl Iterator<Item = usize> {
        (self.first..self.end).step_by(self.step)
    }

    /// The tasks' windows from left to right, each with its position among them.
    fn ranges(self, table: &[Bounds], len: usize) -> Vec<(usize, Range<usize>)> {
        let mut ranges: Vec<_> = self.tasks().map(|task| clamped(table[task], len)).enumerate().collect();
        ranges.sort_unstable_by_key(|(_, range)| range.start);
        ranges
    }

    fn is_disjoint(self, table: &[Bounds]) -> bool {
        let ranges = self.ranges(table, usize::MAX).into_iter().map(|(_, range)| range);
        ranges.filter(|range| !range.is_empty()).flat_map(|range| [range.start, range.end]).is_sorted()
    }

    /// Each task's window, with the index at which it starts.
    pub fn windows<'s, T>(self, sequence: &'s mut [T], table: &[Bounds]) -> Vec<(usize, &'s mut [T])> {
        let (ranges, mut rest, mut passed) = (self.ranges(table, sequence.len()), sequence, 0);
        let mut windows: Vec<(usize, &mut [T])> = ranges.iter().map(|_| Default::default()).collect();
        for (position, range) in ranges {
            windows[position].0 = range.start;
            if !range.is_empty() {
                let head = rest.split_off_mut(..range.end - passed).expect("it is inside");
                (windows[position].1, passed) = (&mut head[range.start - passed..], range.end);
            }
        }
        windows
    }
}

impl Tape {
    /// The fewest phases in which no windows overlap. Each table says whether its tasks only add, in any order.
    pub fn phases(&self, tables: &[(&[Bounds], bool)]) -> impl Iterator<Item = Phase> + use<> {
        let (end, is_backward) = (self.team.tasks, self.team.is_backward);
        let fits = |step: usize| {
            tables.iter().all(|&(table, only_adds)| {
                let step = if only_adds { step } else { 1 };
                (0..step).all(|first| Phase { first, step, end }.is_disjoint(table))
            })
        };
        let takes_turns = self.team.crew.shares_log || rayon::current_num_threads() == 1;
        let step = (1..end).take_while(|_| !takes_turns).find(|&step| fits(step)).unwrap_or(end);
        (0..step).map(move |turn| Phase {
            first: if is_backward { step - 1 - turn } else { turn },
            step,
            end,
        })
    }

    /// Runs `task` on each of the `parts`, of which `phase` has one for each of its tasks.
    pub fn run_tasks<P: Send>(
        &mut self,
        phase: Phase,
        parts: impl Iterator<Item = P>,
        task: impl Fn(&mut Tape, P) + Sync,
    ) {
        if phase.first + phase.step >= phase.end {
            return parts.for_each(|part| task(self.member(phase.first).tape(), part));
        }
        let recordings = self.team.crew.recordings.iter_mut().skip(phase.first).step_by(phase.step);
        let (jobs, limit): (Vec<_>, _) = (parts.zip(recordings).collect(), self.limit);
        let run = |(part, recording)| task(Member::new(recording, None, limit).tape(), part);
        jobs.into_par_iter().with_max_len(1).for_each(run);
    }
}
