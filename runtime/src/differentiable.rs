//! The types that can hold derivatives.

use crate::floats::Floats;
use crate::shape::Shadow;
use alloc::{boxed::Box, vec::Vec};

/// A type whose values can have shadows: floats, and arrays, `Vec`s, tuples, `Option`s and `Box`es of such types.
///
/// For a struct or an enum, [derive it](macro@crate::Differentiable).
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold a derivative",
    note = "put `#[derive(Differentiable)]` on the type, leave the parameter out with `constant(..)`, \
            or name the active ones with `wrt(..)`"
)]
pub trait Differentiable: Sized + Floats + Shadow<Self> {
    /// A value of the same shape with zero in every float. Everything else is carried along.
    ///
    /// ```
    /// use differentiate::Differentiable;
    ///
    /// assert_eq!(vec![(1.5, 7usize)].zero_like(), [(0.0, 7)]);
    /// ```
    #[inline]
    #[must_use]
    fn zero_like(&self) -> Self {
        self.rebuilt::<true>()
    }

    /// A clone, with its floats zeroed if `ZERO`. It asks no `Clone` of a derived type.
    #[doc(hidden)]
    #[must_use]
    fn rebuilt<const ZERO: bool>(&self) -> Self;
}

macro_rules! scalars {
    ($zero:expr; $($ty:ty)*) => {$(
        impl Differentiable for $ty {
            #[inline]
            fn rebuilt<const ZERO: bool>(&self) -> Self {
                if ZERO { $zero(self) } else { *self }
            }
        }
    )*};
}
scalars!(|_| 0.0; f32 f64);
scalars!(Clone::clone; () bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// The owned form of a slice, with its floats zeroed if `ZERO`.
#[inline]
pub fn rebuilt_all<const ZERO: bool, T: Differentiable>(values: &[T]) -> Vec<T> {
    values.iter().map(T::rebuilt::<ZERO>).collect()
}

/// A clone.
#[inline]
pub fn duplicate<T: Differentiable>(value: &T) -> T {
    value.rebuilt::<false>()
}

macro_rules! containers {
    ($([$($generics:tt)*] $ty:ty, |$value:ident, $each:ident| $rebuilt:expr;)*) => {$(
        impl<T: Differentiable, $($generics)*> Differentiable for $ty {
            #[inline]
            fn rebuilt<const ZERO: bool>(&self) -> Self {
                let ($value, $each) = (self, T::rebuilt::<ZERO>);
                $rebuilt
            }
        }
    )*};
}
containers! {
    [] Vec<T>, |value, each| value.iter().map(each).collect();
    [const N: usize] [T; N], |value, each| value.each_ref().map(each);
    [] Option<T>, |value, each| value.as_ref().map(each);
    [] Box<T>, |value, each| Box::new(each(value));
}

/// Invokes `$implement!(A A2 0, B B2 1, ..)` for tuples of one to twelve fields.
macro_rules! for_tuples {
    ($implement:ident) => {
        for_tuples!($implement [] A A2 0 B B2 1 C C2 2 D D2 3 E E2 4 F F2 5 G G2 6 H H2 7 I I2 8 J J2 9 K K2 10 L L2 11);
    };
    ($implement:ident [$($done:tt)*]) => {};
    ($implement:ident [$($done:tt)*] $name:ident $twin:ident $index:tt $($rest:tt)*) => {
        $implement!($($done)* $name $twin $index);
        for_tuples!($implement [$($done)* $name $twin $index,] $($rest)*);
    };
}
pub(crate) use for_tuples;

macro_rules! tuple {
    ($($name:ident $twin:ident $index:tt),+) => {
        impl<$($name: Differentiable),+> Differentiable for ($($name,)+) {
            #[inline]
            fn rebuilt<const ZERO: bool>(&self) -> Self {
                ($(self.$index.rebuilt::<ZERO>(),)+)
            }
        }
    };
}
for_tuples!(tuple);
