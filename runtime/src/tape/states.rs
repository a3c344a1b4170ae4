//! What the `forward` functions of rules have saved.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;

/// A state is shared, since a reverse sweep may run several times.
type State = Arc<dyn Any + Send + Sync>;

/// A stack of values of any type.
#[derive(Clone, Default)]
pub struct States {
    stack: Vec<State>,
    /// Those that the log refers to.
    shelf: Vec<State>,
}

impl States {
    pub fn push(&mut self, state: impl Any + Send + Sync) {
        self.stack.push(Arc::new(state));
    }

    pub fn pop<S: Any + Send + Sync>(&mut self) -> Arc<S> {
        self.stack.pop().and_then(|state| state.downcast().ok()).expect("the forward sweep has saved one")
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.stack.len()
    }

    #[inline]
    pub(super) fn truncate(&mut self, len: usize) {
        self.stack.truncate(len);
    }

    /// Keeps the newest state for good, and says where.
    pub(super) fn shelve(&mut self) -> usize {
        self.shelf.extend(self.stack.last().cloned());
        self.shelf.len() - 1
    }

    pub(super) fn unshelve(&mut self, position: usize) {
        self.stack.push(self.shelf[position].clone());
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        if !self.stack.is_empty() || !self.shelf.is_empty() {
            *self = Self::default();
        }
    }
}
