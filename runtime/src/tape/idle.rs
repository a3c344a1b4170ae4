//! The tapes that a thread keeps between calls.

use super::Tape;
use core::cell::Cell;

thread_local! {
    /// The tapes that are not in use, as a linked list.
    static IDLE: Cell<Option<Box<Tape>>> = const { Cell::new(None) };
}

fn fold_idle(fold: impl Fn(usize, &Tape) -> usize) -> usize {
    let idle = IDLE.take();
    let total = core::iter::successors(idle.as_deref(), |tape| tape.next.as_deref()).fold(0, fold);
    IDLE.set(idle);
    total
}

/// The most bytes that one finished call on this thread has recorded, since the last [`release`].
#[must_use]
pub fn peak_bytes() -> usize {
    fold_idle(|peak, tape| peak.max(tape.peak))
}

/// The bytes that this thread keeps for later calls: its tape and its scratch vectors.
#[must_use]
pub fn held_bytes() -> usize {
    fold_idle(|total, tape| total + tape.held_bytes())
}

/// Frees what this thread keeps for later calls, and resets [`peak_bytes`]. A running derivative keeps its own.
pub fn release() {
    IDLE.take();
}

/// A thread's own tapes are out of reach while its destructors run.
#[inline]
pub(super) fn take() -> Option<Box<Tape>> {
    let idle = IDLE.try_with(|idle| {
        let mut tape = idle.take()?;
        idle.set(tape.next.take());
        Some(tape)
    });
    idle.ok().flatten()
}

#[inline]
pub(super) fn keep(mut tape: Box<Tape>) {
    let _ = IDLE.try_with(|idle| {
        tape.next = idle.take();
        idle.set(Some(tape));
    });
}
