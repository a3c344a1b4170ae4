//! Calls through an annotated trait.
//!
//! The trait gets a hidden method that gives an [`Object`]. An annotated `impl` answers with a table of its sweeps, as
//! function pointers in which `Self` is `dyn Any`.

use crate::shape::Mismatch;
use core::any::Any;

/// What an `impl` has for one sweep of one method.
pub enum Found {
    Sweep(&'static dyn Any),
    /// It does not override the trait's method.
    Default,
    /// Why there is no such sweep.
    Refused(&'static str),
}

/// A value with the sweeps of its `impl`.
#[derive(Clone, Copy)]
pub struct Object<'a> {
    pub this: &'a dyn Any,
    /// By a hash of the method's name and the sweep's.
    pub table: fn(u64) -> Found,
    pub mismatch: fn(&dyn Any, &dyn Any) -> Option<Mismatch>,
}

impl Object<'_> {
    /// An object whose type cannot be erased, and which so has no sweeps of its own.
    #[must_use]
    pub fn without_sweeps(table: fn(u64) -> Found) -> Self {
        Self { this: &(), table, mismatch: |_, _| None }
    }

    /// The sweep `id` of the method `name`, or `None` for the trait's own.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn sweep<F: Copy + 'static>(self, id: u64, name: &str) -> Option<F> {
        match (self.table)(id) {
            Found::Sweep(sweep) => {
                Some(*sweep.downcast_ref().expect("a trait and its `impl` agree on their types"))
            }
            Found::Default => None,
            Found::Refused(reason) => panic!("cannot differentiate through `{name}`: {reason}"),
        }
    }

    /// Panics, naming `name`, unless `shadow` has this object's type and shape.
    #[track_caller]
    pub fn check_shape(self, name: &str, shadow: Self) {
        assert!(self.this.type_id() == shadow.this.type_id(), "`{name}` and its shadow have different types");
        if let Some(mismatch) = (self.mismatch)(shadow.this, self.this) {
            crate::shape::report(name, &mismatch);
        }
    }
}

/// An erased receiver, or its shadow, as its own type.
#[inline(always)]
#[must_use]
pub fn restored<T: Any>(erased: &dyn Any) -> &T {
    erased.downcast_ref().expect("a shadow has the type of its value")
}

#[inline(always)]
pub fn restored_mut<T: Any>(erased: &mut dyn Any) -> &mut T {
    erased.downcast_mut().expect("a shadow has the type of its value")
}

/// Panics if an active receiver has a type `T` that could hold floats but has no derive.
#[inline(always)]
#[track_caller]
pub fn check_inert<T>(is_active: bool) {
    assert!(
        !is_active || size_of::<T>() < size_of::<f32>(),
        "`{}` is active, but has no `#[derive(Differentiable)]`",
        core::any::type_name::<T>()
    );
}
