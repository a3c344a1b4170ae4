//! The tapes of a parallel loop's tasks.
//!
//! A task borrows a tape from whichever thread runs it, and brings its own recording along. Work stealing therefore
//! cannot mix two tasks' values.

use super::log::Log;
use super::{Lease, Recording, Tape};
use alloc::vec::Vec;
use core::mem::{replace, swap, take};

/// The recordings of one loop.
#[derive(Clone, Default)]
pub(super) struct Crew {
    pub recordings: Vec<Recording>,
    /// Whether the tasks use the log of the code around them, and so have to take turns.
    pub shares_log: bool,
}

#[derive(Clone, Default)]
pub struct Team {
    /// That of the loop that is running, or else an empty one.
    pub(super) crew: Crew,
    pub tasks: usize,
    pub is_backward: bool,
    /// Those that wait for their reverse sweep, each with the bytes of itself and all before it.
    parked: Vec<(Crew, usize)>,
    spares: Vec<Crew>,
    is_used: bool,
}

impl Team {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.parked.len()
    }

    #[inline]
    pub(super) fn used_bytes(&self) -> usize {
        self.parked.last().map_or(0, |&(_, bytes)| bytes)
    }

    pub(super) fn held_bytes(&self) -> usize {
        let crews = self.parked.iter().map(|(crew, _)| crew).chain(&self.spares).chain([&self.crew]);
        crews.flat_map(|crew| &crew.recordings).map(Recording::held_bytes).sum()
    }

    #[inline]
    pub(super) fn truncate(&mut self, len: usize) {
        while self.parked.len() > len {
            self.unpark();
            self.crew.recordings.iter_mut().for_each(Recording::clear);
        }
    }

    fn unpark(&mut self) {
        let (crew, _) = self.parked.pop().expect("the forward sweep has parked one");
        self.spares.push(replace(&mut self.crew, crew));
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        if take(&mut self.is_used) {
            self.crew.recordings.iter_mut().for_each(Recording::clear);
            self.truncate(0);
        }
    }
}

impl Tape {
    /// Readies the recordings for a loop. A backward one shares the log if its forward sweep did.
    pub fn muster(&mut self, tasks: usize, is_backward: bool, reads_log: bool) {
        let team = &mut self.team;
        (team.tasks, team.is_backward, team.is_used) = (tasks, is_backward, true);
        team.crew.recordings.resize_with(tasks.max(team.crew.recordings.len()), Recording::default);
        if !is_backward {
            team.crew.shares_log = reads_log || self.log.is_logging();
            team.crew.recordings.iter_mut().for_each(Recording::clear);
        }
    }

    /// Keeps what the last loop's tasks have recorded.
    pub fn park(&mut self) {
        let team = &mut self.team;
        let crew = replace(&mut team.crew, team.spares.pop().unwrap_or_default());
        let bytes = team.used_bytes() + crew.recordings.iter().map(Recording::used).sum::<usize>();
        team.parked.push((crew, bytes));
        team.is_used = true;
    }

    /// Brings that back for the next loop.
    pub fn unpark(&mut self) {
        self.team.unpark();
    }

    /// The tape of a task that runs in its turn.
    pub fn member(&mut self, task: usize) -> Member<'_> {
        let crew = &mut self.team.crew;
        Member::new(&mut crew.recordings[task], crew.shares_log.then_some(&mut self.log), self.limit)
    }
}

/// The use of a tape for one task.
pub struct Member<'t> {
    lease: Lease,
    recording: &'t mut Recording,
    log: Option<&'t mut Log>,
}

impl<'t> Member<'t> {
    pub(super) fn new(
        recording: &'t mut Recording,
        mut log: Option<&'t mut Log>,
        limit: crate::simd::Width,
    ) -> Self {
        let mut lease = Lease::take();
        let tape = lease.tape();
        tape.limit = limit;
        tape.exchange(recording);
        log.iter_mut().for_each(|log| swap(&mut tape.log, log));
        Self { lease, recording, log }
    }

    #[inline]
    pub fn tape(&mut self) -> &mut Tape {
        self.lease.tape()
    }
}

impl Drop for Member<'_> {
    fn drop(&mut self) {
        let tape = self.lease.tape();
        self.log.iter_mut().for_each(|log| swap(&mut tape.log, log));
        tape.exchange(self.recording);
    }
}
