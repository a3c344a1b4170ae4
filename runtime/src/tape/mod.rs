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

#![cfg_attr(not(feature = "std"), expect(dead_code, reason = "only idle tapes are linked and measured"))]

#[doc(hidden)]
pub(crate) mod budget;
#[cfg(feature = "std")]
mod idle;
mod log;
pub(crate) mod pool;
#[doc(hidden)]
pub(crate) mod record;
#[doc(hidden)]
pub(crate) mod stack;
#[doc(hidden)]
pub(crate) mod states;
#[cfg(feature = "rayon")]
#[doc(hidden)]
pub(crate) mod tasks;
mod team;

pub use budget::{budget, set_budget};
#[cfg(feature = "std")]
pub use idle::{held_bytes, peak_bytes, release};

use crate::fixed_point::Solvers;
use alloc::boxed::Box;
use core::mem::swap;
use log::Log;
use pool::Pool;
use stack::Stack;
use states::States;
use team::Team;

/// Without threads to keep them, a tape lasts for one call.
#[cfg(not(feature = "std"))]
mod idle {
    use super::{Box, Tape};

    pub fn take() -> Option<Box<Tape>> {
        None
    }

    pub fn keep(_: Box<Tape>) {}
}

macro_rules! tape {
    ($($stack:ident: $ty:ty,)*) => {
        /// A stack for each kind of value, so that none is ever reinterpreted.
        #[doc(hidden)]
        #[derive(Default)]
        pub struct Tape {
            $(pub $stack: Stack<$ty>,)*
            pub states: States,
            team: Team,
            pub pool: Pool,
            pub log: Log,
            pub solvers: Solvers,
            pub limit: crate::simd::Width,
            peak: usize,
            next: Option<Box<Tape>>,
        }

        /// What a tape has recorded, without what belongs to its thread.
        #[doc(hidden)]
        #[derive(Clone, Default)]
        pub struct Recording {
            $($stack: Stack<$ty>,)*
            states: States,
            team: Team,
            log: Log,
        }

        impl Recording {
            fn used(&self) -> usize {
                self.log.used_bytes() + self.team.used_bytes() $(+ self.$stack.used_bytes())*
            }

            fn held_bytes(&self) -> usize {
                self.log.held_bytes() + self.team.held_bytes() $(+ self.$stack.held_bytes())*
            }

            fn clear(&mut self) {
                $(self.$stack.clear();)*
                self.states.clear();
                self.team.clear();
                self.log.clear();
            }
        }

        impl Tape {
            #[must_use]
            pub fn mark(&self) -> Recording {
                let (states, team) = (self.states.clone(), self.team.clone());
                Recording { $($stack: self.$stack.clone(),)* states, team, log: Log::default() }
            }

            /// Goes back to `mark`, so that a reverse sweep can run again. One with checkpoints overwrites what it pops.
            pub fn rewind(&mut self, mark: &Recording) {
                $(self.$stack.clone_from(&mark.$stack);)*
                self.states.clone_from(&mark.states);
                self.team.clone_from(&mark.team);
            }

            fn exchange(&mut self, recording: &mut Recording) {
                $(swap(&mut self.$stack, &mut recording.$stack);)*
                swap(&mut self.states, &mut recording.states);
                swap(&mut self.team, &mut recording.team);
                swap(&mut self.log, &mut recording.log);
            }

            /// Notes the tape's size, at a point where a forward sweep ends.
            #[inline]
            pub fn turn(&mut self) {
                self.peak = self.peak.max(self.used());
            }

            #[inline]
            #[must_use]
            pub fn used(&self) -> usize {
                self.log.used_bytes() + self.team.used_bytes() $(+ self.$stack.used_bytes())*
            }

            #[inline]
            pub fn measure(&self, heights: &mut Heights) {
                *heights = [$(self.$stack.contents().len(),)* self.states.len(), self.team.len()];
            }

            /// Drops all that has been recorded since the tape had these `heights`.
            #[inline]
            pub fn discard(&mut self, heights: &Heights) {
                self.turn();
                let [$($stack,)* states, crews] = *heights;
                $(self.$stack.truncate($stack);)*
                self.states.truncate(states);
                self.team.truncate(crews);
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
                self.pool.held_bytes() + self.log.held_bytes() + self.team.held_bytes() $(+ self.$stack.held_bytes())*
            }

            #[inline]
            fn clear(&mut self) {
                self.log.clear();
                self.solvers.clear();
                $(self.$stack.clear();)*
                self.states.clear();
                self.team.clear();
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
type Heights = [usize; 8];

/// The use of a tape for one call.
#[doc(hidden)]
pub struct Lease(Option<Box<Tape>>);

impl Lease {
    #[inline]
    #[must_use]
    pub fn take() -> Self {
        let mut tape = idle::take().unwrap_or_default();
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
            idle::keep(tape);
        }
    }
}
