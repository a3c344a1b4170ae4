//! What the `forward` functions of rules have saved.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::any::Any;
use core::borrow::Borrow;

/// A state is shared, since a reverse sweep may run several times.
type State = Arc<dyn Any + Send + Sync>;

type Owner<T> = Box<dyn Borrow<T> + Send + Sync>;

pub struct Saved<T: ?Sized>(Arc<Owner<T>>);

impl<T: ?Sized> core::ops::Deref for Saved<T> {
    type Target = T;

    fn deref(&self) -> &T {
        (**self.0).borrow()
    }
}

/// A stack of values of any type.
#[derive(Clone, Default)]
pub struct States {
    stack: Vec<State>,
    /// Those that the log refers to.
    shelf: Vec<State>,
}

impl States {
    /// `_reader` only tells how `backward` takes the state: a vector as a slice, say.
    pub fn push<T: ?Sized + 'static>(
        &mut self,
        state: impl Borrow<T> + Any + Send + Sync,
        _reader: impl FnOnce(&T),
    ) {
        self.stack.push(Arc::new(Box::new(state) as Owner<T>));
    }

    pub fn pop<T: ?Sized + 'static>(&mut self) -> Saved<T> {
        Saved(
            self.stack
                .pop()
                .and_then(|state| state.downcast().ok())
                .expect("the forward sweep has saved one"),
        )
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
