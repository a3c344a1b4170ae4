//! The check that a shadow has the shape of its parameter.

use crate::differentiable::for_tuples;
use crate::floats::Part;
use alloc::{boxed::Box, format, string::String, vec::Vec};

/// Where two shapes first differ, and what each has there.
///
/// A box is known not to be null, so LLVM sees that a failed comparison never returns. One bounds check then serves a
/// slice and its shadow.
pub struct Mismatch(Box<Difference>);

struct Difference {
    path: String,
    primal: String,
    shadow: String,
}

impl Mismatch {
    fn between([primal, shadow]: [String; 2]) -> Self {
        Self(Box::new(Difference { path: String::new(), primal, shadow }))
    }

    #[cold]
    fn lengths(primal: usize, shadow: usize) -> Self {
        Self::between([primal, shadow].map(|len| format!("has length {len}")))
    }

    #[inline]
    #[must_use]
    pub fn shapes(primal: &[usize], shadow: &[usize]) -> Option<Self> {
        (primal != shadow)
            .then(|| Self::between([primal, shadow].map(|shape| format!("has shape {shape:?}"))))
    }

    #[cold]
    #[must_use]
    pub fn variants(primal: &str, shadow: &str) -> Self {
        Self::between([primal, shadow].map(|name| format!("is `{name}`")))
    }

    #[cold]
    pub(crate) fn inside(mut self, step: Part) -> Self {
        self.0.path = format!("{step}{}", self.0.path);
        self
    }
}

/// A type that can be the shadow of a `Primal`.
pub trait Shadow<Primal: ?Sized> {
    /// Whether the type alone fixes the shape.
    const FIXED: bool;

    /// The first place where lengths or variants differ.
    fn mismatch(&self, primal: &Primal) -> Option<Mismatch>;
}

/// Panics, naming `name` and both shapes, unless `shadow` is shaped like `primal`.
#[inline]
#[track_caller]
pub fn check_shape<P: ?Sized, S: Shadow<P> + ?Sized>(name: &str, primal: &P, shadow: &S) {
    if let Some(mismatch) = shadow.mismatch(primal) {
        report(name, &mismatch);
    }
}

#[cold]
#[track_caller]
pub(crate) fn report(name: &str, mismatch: &Mismatch) -> ! {
    let Difference { path, primal, shadow } = &*mismatch.0;
    panic!("`{name}{path}` {primal}, but its shadow {shadow}")
}

macro_rules! scalars {
    ($($ty:ty)*) => {$(
        impl Shadow<$ty> for $ty {
            const FIXED: bool = true;

            #[inline]
            fn mismatch(&self, _: &$ty) -> Option<Mismatch> {
                None
            }
        }
    )*};
}
scalars!(() f32 f64 bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

impl<P, S: Shadow<P>> Shadow<[P]> for [S] {
    const FIXED: bool = false;

    #[inline]
    fn mismatch(&self, primal: &[P]) -> Option<Mismatch> {
        if self.len() != primal.len() {
            return Some(Mismatch::lengths(primal.len(), self.len()));
        }
        if S::FIXED {
            return None;
        }
        let mut pairs = self.iter().zip(primal).enumerate();
        pairs.find_map(|(i, (shadow, primal))| Some(shadow.mismatch(primal)?.inside(Part::Index(i))))
    }
}

impl<P, S: Shadow<P>> Shadow<Option<P>> for Option<S> {
    const FIXED: bool = false;

    #[inline]
    fn mismatch(&self, primal: &Option<P>) -> Option<Mismatch> {
        match (self, primal) {
            (Some(shadow), Some(primal)) => shadow.mismatch(primal),
            (None, None) => None,
            (None, Some(_)) => Some(Mismatch::variants("Some", "None")),
            (Some(_), None) => Some(Mismatch::variants("None", "Some")),
        }
    }
}

macro_rules! wrappers {
    ($([$($generics:tt)*] $shadow:ty, $primal:ty, $fixed:expr, |$value:ident| $inner:expr;)*) => {$(
        impl<$($generics)*> Shadow<$primal> for $shadow {
            const FIXED: bool = $fixed;

            #[inline]
            fn mismatch(&self, primal: &$primal) -> Option<Mismatch> {
                let shadow = { let $value = self; $inner };
                let $value = primal;
                shadow.mismatch($inner)
            }
        }
    )*};
}
wrappers! {
    [P, S: Shadow<P>] Box<S>, Box<P>, false, |value| &**value;
    [P, S: Shadow<P>] Vec<S>, Vec<P>, false, |value| value.as_slice();
    [P, S: Shadow<P>, const N: usize] [S; N], [P; N], S::FIXED, |value| value.as_slice();
    [P: ?Sized, S: Shadow<P> + ?Sized] &S, &P, S::FIXED, |value| &**value;
    [P: ?Sized, S: Shadow<P> + ?Sized] &mut S, &P, S::FIXED, |value| &**value;
    [P: ?Sized, S: Shadow<P> + ?Sized] &mut S, &mut P, S::FIXED, |value| &**value;
}

macro_rules! tuple {
    ($($name:ident $twin:ident $index:tt),+) => {
        impl<$($name, $twin: Shadow<$name>),+> Shadow<($($name,)+)> for ($($twin,)+) {
            const FIXED: bool = $($twin::FIXED)&&+;

            #[inline]
            fn mismatch(&self, primal: &($($name,)+)) -> Option<Mismatch> {
                $(if let Some(found) = self.$index.mismatch(&primal.$index) {
                    return Some(found.inside(Part::Field(stringify!($index))));
                })+
                None
            }
        }
    };
}
for_tuples!(tuple);
