//! What `#[derive(Differentiable)]` does with each field, whose type it cannot see.
//!
//! Method lookup chooses. The inherent methods apply to a type that has our traits, and those of [`Carried`] to any
//! other, which is carried along as it is.
//!
//! A method that only fails the build is never inlined. rustc then only reports it where a derivative is really used.

use crate::differentiable::Differentiable;
use crate::floats::{Part, Visitor};
use crate::shape::Mismatch;
use crate::tape::Tape;
use crate::tape::pool::{Blank, Pool};
use crate::tape::record::Record;
use core::marker::PhantomData;

/// Stands for a field of type `T`.
pub struct Field<T>(pub PhantomData<T>);

impl<T: Differentiable> Field<T> {
    pub const FIXED: bool = T::FIXED;

    #[inline(always)]
    pub fn rebuilt<const ZERO: bool, const IS_CONSTANT: bool>(self, value: &T) -> T {
        value.rebuilt::<ZERO>()
    }

    #[inline(always)]
    pub fn mismatch(self, name: &'static str, shadow: &T, primal: &T) -> Option<Mismatch> {
        Some(shadow.mismatch(primal)?.inside(Part::Field(name)))
    }

    #[inline(always)]
    pub fn walk(self, name: &'static str, value: &mut T, visitor: &mut impl Visitor) {
        visitor.part(Part::Field(name), value);
    }
}

impl<T: Blank> Field<T> {
    #[inline(always)]
    pub fn blank(self, pool: Option<&mut Pool>) -> T {
        pool.map_or_else(T::blank, T::borrowed)
    }

    #[inline(always)]
    pub fn recycle(self, value: &mut T, pool: &mut Pool) {
        if core::mem::needs_drop::<T>() {
            core::mem::replace(value, T::blank()).recycle(pool);
        }
    }
}

impl<T: Record> Field<T> {
    #[inline(always)]
    pub fn save(self, value: &T, tape: &mut Tape) {
        value.save(tape);
    }

    #[inline(always)]
    pub fn restore(self, value: &mut T, tape: &mut Tape) {
        value.restore(tape);
    }
}

impl<T: num_traits::Float> Field<T> {
    pub const IS_FLOAT: bool = true;
}

#[expect(drop_bounds)]
impl<T: Drop> Field<T> {
    /// Derivatives make and drop values of their own, which must have no effect.
    #[inline(never)]
    pub fn refuse_drop(self) {
        const {
            panic!(
                "a type that implements `Drop` cannot be a local variable or a result of differentiated code"
            )
        }
    }
}

/// The blank of a field that has a default.
pub trait Defaulted<T: Default>: Sized {
    #[inline(always)]
    fn blank(self, _: Option<&mut Pool>) -> T {
        T::default()
    }
}

impl<T: Default> Defaulted<T> for Field<T> {}

/// The last resort for each operation.
pub trait Carried<T> {
    const FIXED: bool = true;
    const IS_FLOAT: bool = false;

    #[inline(always)]
    fn rebuilt<const ZERO: bool, const IS_CONSTANT: bool>(&self, value: &T) -> T
    where
        T: Clone,
    {
        const {
            assert!(
                IS_CONSTANT || size_of::<T>() < size_of::<f32>(),
                "a field of this type may hold floats that a shadow cannot zero; mark it `#[differentiate(skip)]`"
            );
        }
        value.clone()
    }

    #[inline(always)]
    fn mismatch(&self, _: &'static str, _: &T, _: &T) -> Option<Mismatch> {
        None
    }

    #[inline(never)]
    fn blank(&self, _: Option<&mut Pool>) -> T {
        const {
            panic!(
                "differentiated code makes a value with a field of this type, so the type has to implement `Default` \
                 or derive `Differentiable`"
            )
        }
    }

    #[inline(always)]
    fn walk(&self, _: &'static str, _: &mut T, _: &mut impl Visitor) {}

    #[inline(always)]
    fn recycle(&self, _: &mut T, _: &mut Pool) {}

    #[inline(always)]
    fn save(&self, _: &T, _: &mut Tape) {}

    #[inline(always)]
    fn restore(&self, _: &mut T, _: &mut Tape) {}

    #[inline(always)]
    fn refuse_drop(&self) {}
}

impl<T> Carried<T> for Field<T> {}

/// Gives an `Option` one blank payload, or none.
#[inline(always)]
pub fn resize_option<T: Blank>(option: &mut Option<T>, len: usize) {
    if len == 0 {
        *option = None;
    } else {
        option.get_or_insert_with(T::blank);
    }
}
