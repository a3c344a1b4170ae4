//! Help with values that the macro cannot see into.

use alloc::vec::Vec;
use core::cmp::Ordering;

/// `Option` or `Result`.
pub trait Fallible {
    type Payload;
    type Error;

    fn is_ok(&self) -> bool;
    fn split(self) -> Result<Self::Payload, Self::Error>;

    #[inline]
    fn payload(self) -> Self::Payload
    where
        Self: Sized,
    {
        self.split().unwrap_or_else(|_| unreachable!("it was tested"))
    }

    #[inline]
    fn error(self) -> Self::Error
    where
        Self: Sized,
    {
        self.split().err().expect("it was tested")
    }
}

impl<T> Fallible for Option<T> {
    type Payload = T;
    type Error = ();

    fn is_ok(&self) -> bool {
        self.is_some()
    }

    fn split(self) -> Result<T, ()> {
        self.ok_or(())
    }
}

impl<T, E> Fallible for Result<T, E> {
    type Payload = T;
    type Error = E;

    fn is_ok(&self) -> bool {
        Result::is_ok(self)
    }

    fn split(self) -> Self {
        self
    }
}

/// What `?` returns for a failure.
pub trait Propagate<Returned> {
    fn propagate(self) -> Returned;
}

impl<T, U> Propagate<Option<U>> for Option<T> {
    fn propagate(self) -> Option<U> {
        None
    }
}

impl<T, U, E, F: From<E>> Propagate<Result<U, F>> for Result<T, E> {
    fn propagate(self) -> Result<U, F> {
        Err(self.error().into())
    }
}

/// Compiles only for an iterator.
pub fn iterator<I: Iterator>(iterator: I) -> I {
    iterator
}

/// The positions of `items` in the order that `sort_by` would give them.
pub fn order_by<T>(items: &[T], mut compare: impl FnMut(&T, &T) -> Ordering) -> Vec<usize> {
    let mut order: Vec<_> = (0..items.len()).collect();
    order.sort_by(|&a, &b| compare(&items[a], &items[b]));
    order
}

/// The same for `sort_by_key`.
pub fn order_by_key<T, K: Ord>(items: &[T], mut key: impl FnMut(&T) -> K) -> Vec<usize> {
    order_by(items, |a, b| key(a).cmp(&key(b)))
}

/// The value of a macro that we cannot see into.
pub struct Contained<T>(pub T);

/// Runs such a macro. A `return` or `break` hidden in it would skip the rest of a sweep; here it does not compile.
#[inline(always)]
pub fn contain<T>(run: impl FnOnce() -> Contained<T>) -> T {
    run().0
}
