//! How a derivative calls the sweeps of a separately annotated function.
//!
//! Each annotated function `f` has a companion macro, also named `f`, which follows it through every import
//! and hands a unique key to the caller's expansion. The key leads to a handle type, whose
//! methods are the sweeps.

use core::any::{Any, TypeId};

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

/// Stands in for a macro that is not there, and says so to `$next`.
#[doc(hidden)]
#[macro_export]
macro_rules! __unannotated {
    ($next:path { $($question:tt)* }) => {
        $next! { $($question)* }
    };
}

/// Implemented once for the key of each derived type, so that rustc infers a type that the caller has no path to.
pub trait Names<T> {}

/// Tells rustc that a value has the type of `KEY`.
#[inline(always)]
pub fn is<const KEY: u128, T>(_: &T)
where
    Key<KEY>: Names<T>,
{
}

/// Compiles only if both have one type.
#[inline(always)]
pub fn same_type<T>(_: &T, _: &T) {}

/// Compiles only if both are the same function.
pub fn same_function<F>(_expected: F, _named: F) {}

/// The type of a variable that is only declared to show that its name is not a constant's.
pub struct Variable;

/// What is known at compile time of whether a shadow is there.
pub const OFF: u8 = 0;
pub const ON: u8 = 1;
pub const MAYBE: u8 = 2;

/// The shadow of a read-only argument, or nothing if the caller holds that argument constant. `STATE` says
/// which, so the work for a missing shadow compiles away.
pub struct Optional<R, const STATE: u8>(Option<R>);

/// The shadow of an active argument.
#[inline(always)]
pub fn on<R>(shadow: R) -> Optional<R, ON> {
    Optional(Some(shadow))
}

/// The shadow of a constant argument.
#[inline(always)]
#[must_use]
pub fn off<R>() -> Optional<R, OFF> {
    Optional(None)
}

impl<R, const STATE: u8> Optional<R, STATE> {
    #[inline(always)]
    fn known<S>(shadow: Option<S>) -> Option<S> {
        match STATE {
            OFF => None,
            ON => Some(shadow.expect("`on` holds a shadow")),
            _ => shadow,
        }
    }

    /// The same shadow, for a function pointer.
    #[inline(always)]
    pub fn erased<S>(self, convert: impl FnOnce(R) -> S) -> Optional<S, MAYBE> {
        Optional(self.0.map(convert))
    }
}

impl<T: ?Sized, const STATE: u8> Optional<&T, STATE> {
    #[inline(always)]
    #[must_use]
    pub fn get(&self) -> Option<&T> {
        Self::known(self.0)
    }
}

impl<T: ?Sized, const STATE: u8> Optional<&mut T, STATE> {
    #[inline(always)]
    pub fn get(&mut self) -> Option<&mut T> {
        Self::known(self.0.as_deref_mut())
    }
}

/// A part of an optional shadow, to pass on to a callee.
#[inline(always)]
pub fn part<R, const STATE: u8>(part: Option<R>) -> Optional<R, STATE> {
    Optional(part)
}

/// The body of a derivative that does not exist. It is only an error if something calls that, unless it is inlined.
#[inline(never)]
#[must_use]
pub fn only_callable<T>() -> T {
    const {
        panic!(
            "active values pass through a function-typed parameter, so only annotated code can call this function"
        )
    }
}

/// Stands for the result of a function that always panics.
#[must_use]
pub fn never<T>() -> T {
    unreachable!()
}

/// Tells rustc that two arrays have one length.
#[inline(always)]
pub fn same_length<A, B, const N: usize>(_: &[A; N], _: &[B; N]) {}

/// `function(argument)`, with the argument first, so that it tells a closure its type.
#[inline(always)]
pub fn apply<A, R>(argument: A, function: impl FnOnce(A) -> R) -> R {
    function(argument)
}
