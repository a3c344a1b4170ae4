//! A walk over the floats of a value, in declaration order and without skipped fields.

use crate::differentiable::for_tuples;
use crate::real::Real;
use alloc::{boxed::Box, vec::Vec};
use core::fmt;

/// One step from a value to a part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Index(usize),
    Field(&'static str),
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Field("") => Ok(()),
            Self::Field(name) => write!(f, ".{name}"),
        }
    }
}

/// What is done on the walk.
pub trait Visitor {
    fn float<T: Real>(&mut self, float: &mut T);

    /// Walks a slice of floats.
    #[inline]
    fn floats<T: Real + Floats>(&mut self, floats: &mut [T])
    where
        Self: Sized,
    {
        walk_each(floats, self);
    }

    /// Walks a part. A visitor that wants paths notes the step around that.
    #[inline]
    fn part<T: Floats + ?Sized>(&mut self, _step: Part, part: &mut T)
    where
        Self: Sized,
    {
        part.walk(self);
    }
}

/// A type that can be walked.
pub trait Floats {
    #[inline]
    fn walk(&mut self, _visitor: &mut impl Visitor) {}

    #[inline]
    fn walk_slice(items: &mut [Self], visitor: &mut impl Visitor)
    where
        Self: Sized,
    {
        walk_each(items, visitor);
    }
}

#[inline]
fn walk_each<T: Floats>(items: &mut [T], visitor: &mut impl Visitor) {
    items.iter_mut().enumerate().for_each(|(index, item)| visitor.part(Part::Index(index), item));
}

macro_rules! scalars {
    ($($float:ty)*; $($other:ty)*) => {
        $(impl Floats for $float {
            #[inline]
            fn walk(&mut self, visitor: &mut impl Visitor) {
                visitor.float(self);
            }

            #[inline]
            fn walk_slice(items: &mut [Self], visitor: &mut impl Visitor) {
                visitor.floats(items);
            }
        })*
        $(impl Floats for $other {})*
    };
}
scalars!(f32 f64; () bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

impl<T: Floats> Floats for [T] {
    #[inline]
    fn walk(&mut self, visitor: &mut impl Visitor) {
        T::walk_slice(self, visitor);
    }
}

impl<T: Floats + ?Sized> Floats for &mut T {
    #[inline]
    fn walk(&mut self, visitor: &mut impl Visitor) {
        T::walk(self, visitor);
    }
}

macro_rules! containers {
    ($([$($generics:tt)*] $ty:ty, |$value:ident| $inside:expr;)*) => {$(
        impl<T: Floats, $($generics)*> Floats for $ty {
            #[inline]
            fn walk(&mut self, visitor: &mut impl Visitor) {
                let $value = self;
                $inside.into_iter().for_each(|inside| inside.walk(visitor));
            }
        }
    )*};
}
containers! {
    [] Vec<T>, |value| [value.as_mut_slice()];
    [const N: usize] [T; N], |value| [value.as_mut_slice()];
    [] Option<T>, |value| value.as_mut();
    [] Box<T>, |value| [&mut **value];
}

macro_rules! tuple {
    ($($name:ident $twin:ident $index:tt),+) => {
        impl<$($name: Floats),+> Floats for ($($name,)+) {
            #[inline]
            fn walk(&mut self, visitor: &mut impl Visitor) {
                $(visitor.part(Part::Field(stringify!($index)), &mut self.$index);)+
            }
        }
    };
}
for_tuples!(tuple);
