//! The types that can hold derivatives.

/// A type whose values can have shadows.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold a derivative",
    note = "leave the parameter out with `constant(..)`, or name the active ones with `wrt(..)`"
)]
pub trait Differentiable {
    /// A value of the same shape with zero in every float. Everything else is carried along.
    ///
    /// ```
    /// use differentiate::Differentiable;
    ///
    /// assert_eq!(vec![(1.5, 7usize)].zero_like(), [(0.0, 7)]);
    /// ```
    #[must_use]
    fn zero_like(&self) -> Self;
}

macro_rules! scalars {
    ($zero:expr; $($ty:ty)*) => {$(
        impl Differentiable for $ty {
            #[inline]
            fn zero_like(&self) -> Self {
                $zero(self)
            }
        }
    )*};
}
scalars!(|_| 0.0; f32 f64);
scalars!(Clone::clone; () bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

/// The zeroed, owned shadow of a slice.
pub fn zeros_like<T: Differentiable>(values: &[T]) -> Vec<T> {
    values.iter().map(T::zero_like).collect()
}

impl<T: Differentiable> Differentiable for Vec<T> {
    fn zero_like(&self) -> Self {
        zeros_like(self)
    }
}

impl<T: Differentiable, const N: usize> Differentiable for [T; N] {
    fn zero_like(&self) -> Self {
        self.each_ref().map(T::zero_like)
    }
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
            fn zero_like(&self) -> Self {
                ($(self.$index.zero_like(),)+)
            }
        }
    };
}
for_tuples!(tuple);
