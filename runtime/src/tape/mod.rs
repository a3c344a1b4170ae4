//! The memory in which adjoints keep what their reverse sweep needs.
//!
//! Each thread keeps its tape between calls, so a warmed-up adjoint does not allocate. A derivative that is
//! called while another one runs gets a tape of its own, and a panic leaves nothing behind. A time-stepping loop
//! keeps the tape within a [`budget()`].
//!
//! ```
//! use differentiate::{differentiate, tape};
//!
//! #[differentiate(gradient)]
//! fn iterate(mut x: f64, steps: usize) -> f64 {
//!     for _ in 0..steps {
//!         x = x.sin();
//!     }
//!     x
//! }
//!
//! iterate_gradient(1.0, 1000);
//! assert_eq!(tape::peak_bytes(), 8000);
//! tape::release();
//! assert_eq!((tape::peak_bytes(), tape::held_bytes()), (0, 0));
//! ```

#[doc(hidden)]
pub(crate) mod budget;
mod log;
pub(crate) mod pool;
#[doc(hidden)]
pub(crate) mod record;
#[doc(hidden)]
pub(crate) mod stack;
#[doc(hidden)]
pub(crate) mod states;

pub use budget::{budget, set_budget};

use crate::fixed_point::Solvers;
use log::Log;
use pool::Pool;
use stack::Stack;
use states::States;
use std::cell::Cell;

thread_local! {
    /// The tapes that are not in use, as a linked list.
    static IDLE: Cell<Option<Box<Tape>>> = const { Cell::new(None) };
}

fn fold_idle(fold: impl Fn(usize, &Tape) -> usize) -> usize {
    let idle = IDLE.take();
    let total = std::iter::successors(idle.as_deref(), |tape| tape.next.as_deref()).fold(0, fold);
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

macro_rules! tape {
    ($($stack:ident: $ty:ty,)*) => {
        /// A stack for each kind of value, so that none is ever reinterpreted.
        #[doc(hidden)]
        #[derive(Default)]
        pub struct Tape {
            $(pub $stack: Stack<$ty>,)*
            pub states: States,
            pub pool: Pool,
            pub log: Log,
            pub solvers: Solvers,
            pub limit: crate::simd::Width,
            peak: usize,
            next: Option<Box<Tape>>,
        }

        /// What each stack of a tape holds.
        #[doc(hidden)]
        pub struct Mark {
            $($stack: Vec<$ty>,)*
            states: States,
        }

        impl Tape {
            #[must_use]
            pub fn mark(&self) -> Mark {
                Mark { $($stack: self.$stack.contents().to_vec(),)* states: self.states.clone() }
            }

            /// Goes back to `mark`, so that a reverse sweep can run again. One with checkpoints overwrites what it pops.
            pub fn rewind(&mut self, mark: &Mark) {
                $(self.$stack.clear();)*
                $(self.$stack.extend(mark.$stack.len()).copy_from_slice(&mark.$stack);)*
                self.states.clone_from(&mark.states);
            }

            /// Notes the tape's size, at a point where a forward sweep ends.
            #[inline]
            pub fn turn(&mut self) {
                self.peak = self.peak.max(self.used());
            }

            #[inline]
            #[must_use]
            pub fn used(&self) -> usize {
                self.log.used_bytes() $(+ self.$stack.used_bytes())*
            }

            #[inline]
            pub fn measure(&self, heights: &mut Heights) {
                *heights = [$(self.$stack.contents().len(),)* self.states.len()];
            }

            /// Drops all that has been recorded since the tape had these `heights`.
            #[inline]
            pub fn discard(&mut self, heights: &Heights) {
                self.turn();
                let [$($stack,)* states] = *heights;
                $(self.$stack.truncate($stack);)*
                self.states.truncate(states);
            }

            pub fn log_state(&mut self) {
                if self.log.is_logging() {
                    self.log.log(self.states.shelve());
                }
            }

            pub fn recall_state(&mut self) {
                self.states.unshelve(self.log.recall());
            }

            fn held_bytes(&self) -> usize {
                self.pool.held_bytes() + self.log.held_bytes() $(+ self.$stack.held_bytes())*
            }

            #[inline]
            fn clear(&mut self) {
                self.log.clear();
                self.solvers.clear();
                $(self.$stack.clear();)*
                self.states.clear();
            }
        }
    };
}

tape! {
    doubles: f64,
    singles: f32,
    words: u64,
    flags: bool,
    double_lanes: f64,
    single_lanes: f32,
}

/// How many slots each stack has.
type Heights = [usize; 7];

/// The use of a tape for one call.
#[doc(hidden)]
pub struct Lease(Option<Box<Tape>>);

impl Lease {
    #[inline]
    #[must_use]
    pub fn take() -> Self {
        // The thread's own tapes are out of reach while its destructors run.
        let idle = IDLE.try_with(|idle| {
            let mut tape = idle.take()?;
            idle.set(tape.next.take());
            Some(tape)
        });
        let mut tape = idle.ok().flatten().unwrap_or_default();
        tape.limit = crate::simd::current_limit();
        Self(Some(tape))
    }

    #[inline]
    pub fn tape(&mut self) -> &mut Tape {
        self.0.get_or_insert_default()
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        if let Some(mut tape) = self.0.take() {
            tape.clear();
            let _ = IDLE.try_with(|idle| {
                tape.next = idle.take();
                idle.set(Some(tape));
            });
        }
    }
}
