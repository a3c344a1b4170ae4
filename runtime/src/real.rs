//! The float types, as generic derivatives see them.

use crate::differentiable::Differentiable;
use crate::numbers::Number;
use crate::tape::pool::Blank;
use crate::tape::record::{Record, Slot};
use crate::tape::stack::Stack;
use core::ops::{AddAssign, Div, Neg};
use fearless_simd::{Simd, SimdBase, SimdFloat};
use num_traits::{Float, NumCast, ToPrimitive};

/// `f32` or `f64`.
///
/// The derivatives of a function that is generic over `T: Float` exist for these two, so generic code that calls one
/// adds this bound. The annotated function itself does not need it.
#[diagnostic::on_unimplemented(
    message = "derivatives can be taken in `f32` and `f64`, but `{Self}` may be neither",
    note = "in generic code, add the bound `{Self}: differentiate::Real`"
)]
pub trait Real:
    Float
    + AddAssign
    + Default
    + Differentiable
    + Blank
    + Record
    + Slot<Packed = Self>
    + Number<Self>
    + Send
    + Sync
    + 'static
{
    /// One vector register. A supertrait of `fearless_simd`'s would make users' `T::from(0.5)` ambiguous.
    #[doc(hidden)]
    type Native<S: Simd>: SimdBase<S, Element = Self>
        + Neg<Output = Self::Native<S>>
        + Div<Output = Self::Native<S>>;

    #[doc(hidden)]
    fn roots<S: Simd>(vector: Self::Native<S>) -> Self::Native<S>;

    #[doc(hidden)]
    fn fused<S: Simd>(a: Self::Native<S>, b: Self::Native<S>, c: Self::Native<S>) -> Self::Native<S>;

    /// Its bits.
    #[doc(hidden)]
    fn to_word(self) -> u64;

    /// The float with as many of the lowest bits as fit.
    #[doc(hidden)]
    fn from_word(word: u64) -> Self;

    /// The one of two stacks that holds this type.
    #[doc(hidden)]
    fn stack<'t>(singles: &'t mut Stack<f32>, doubles: &'t mut Stack<f64>) -> &'t mut Stack<Self>;
}

macro_rules! reals {
    ($($ty:ident $vector:ident $position:tt;)*) => {$(
        impl Real for $ty {
            type Native<S: Simd> = S::$vector;

            #[inline(always)]
            fn roots<S: Simd>(vector: S::$vector) -> S::$vector {
                vector.sqrt()
            }

            #[inline(always)]
            fn fused<S: Simd>(a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                a.mul_add(b, c)
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self::from_bits(word as _)
            }

            #[inline(always)]
            fn stack<'t>(singles: &'t mut Stack<f32>, doubles: &'t mut Stack<f64>) -> &'t mut Stack<Self> {
                (singles, doubles).$position
            }
        }
    )*};
}
reals!(f32 f32s 0; f64 f64s 1;);

/// `number as T`.
#[inline(always)]
pub fn cast<T: Real>(number: impl ToPrimitive) -> T {
    <T as NumCast>::from(number).expect("every primitive converts to a float")
}

/// A literal, given as each type reads it.
#[inline(always)]
pub fn literal<T: Real>(single: f32, double: f64) -> T {
    if size_of::<T>() == size_of::<f32>() { cast(single) } else { cast(double) }
}

macro_rules! limits {
    ($($name:ident)*) => {$(
        /// A constant of the argument's type.
        #[inline(always)]
        pub fn $name<T: Real>(_: T) -> T {
            T::$name()
        }
    )*};
}
limits!(epsilon max_value min_value min_positive_value);
