//! How a derivative calls the sweeps of a separately annotated function.
//!
//! Each annotated function `f` has a companion macro, also named `f`, which follows it through every import
//! and hands its signature and a unique key to the caller's expansion. The key leads to a handle type, whose
//! methods are the sweeps.

use std::any::{Any, TypeId};

/// Names one annotated function.
pub struct Key<const KEY: u128>;

/// Implemented once for each key, so that rustc infers a handle that the caller has no path to.
pub trait Link<Handle> {
    const HANDLE: Handle;

    /// The type of the plain function, if it has no generic parameters.
    fn plain() -> Option<TypeId>;
}

/// The handle of `KEY`.
#[inline(always)]
#[must_use]
pub fn link<const KEY: u128, Handle>() -> Handle
where
    Key<KEY>: Link<Handle>,
{
    Key::<KEY>::HANDLE
}

/// The handle of `KEY`, after a check that `named` is its function: a plain function can hide a glob-imported
/// annotated one without hiding its companion. The check costs nothing in optimised builds.
#[inline(always)]
#[track_caller]
pub fn link_to<const KEY: u128, Handle>(named: &impl Any, name: &str) -> Handle
where
    Key<KEY>: Link<Handle>,
{
    assert!(
        Key::<KEY>::plain().is_none_or(|plain| plain == type_of(named)),
        "`{name}` has no `#[differentiate]`, and hides an imported function that has: annotate or rename it"
    );
    link()
}

/// The identity of a function item.
#[inline(always)]
pub fn type_of<T: Any>(_: &T) -> TypeId {
    TypeId::of::<T>()
}

/// Stands in for the companion of a function that has none.
#[doc(hidden)]
#[macro_export]
macro_rules! __unannotated {
    (($next:path, $($later:tt)*) $($state:tt)*) => {
        $next! { ($($later)*) $($state)* {} }
    };
}

/// Answers that a `cfg` predicate holds.
#[doc(hidden)]
#[macro_export]
macro_rules! __configured {
    (($next:path, $($later:tt)*) $($state:tt)*) => {
        $next! { ($($later)*) $($state)* { true } }
    };
}

/// Compiles only if both are the same function.
pub fn same_function<F>(_expected: F, _named: F) {}

/// The type of a variable that is only declared to show that its name is not a constant's.
pub struct Variable;

/// The shadow of a read-only argument, or nothing if the caller holds that argument constant. `ON` says
/// which, so the work for a missing shadow compiles away.
pub struct Optional<R, const ON: bool>(Option<R>);

/// The shadow of an active argument.
#[inline(always)]
pub fn on<R>(shadow: R) -> Optional<R, true> {
    Optional(Some(shadow))
}

/// The shadow of a constant argument.
#[inline(always)]
#[must_use]
pub fn off<R>() -> Optional<R, false> {
    Optional(None)
}

impl<T: ?Sized, const ON: bool> Optional<&T, ON> {
    #[inline(always)]
    #[must_use]
    pub fn get(&self) -> Option<&T> {
        ON.then(|| self.0.expect("`on` holds a shadow"))
    }
}

impl<T: ?Sized, const ON: bool> Optional<&mut T, ON> {
    #[inline(always)]
    pub fn get(&mut self) -> Option<&mut T> {
        ON.then(|| self.0.as_deref_mut().expect("`on` holds a shadow"))
    }
}

/// A part of an optional shadow, to pass on to a callee.
#[inline(always)]
pub fn part<R, const ON: bool>(part: Option<R>) -> Optional<R, ON> {
    Optional(part)
}

/// Stands for the result of a function that always panics.
#[must_use]
pub fn never<T>() -> T {
    unreachable!()
}

/// Tells rustc that two arrays have one length.
#[inline(always)]
pub fn same_length<A, B, const N: usize>(_: &[A; N], _: &[B; N]) {}
