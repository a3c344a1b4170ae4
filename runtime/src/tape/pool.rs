//! Scratch vectors that outlive a call, so that the next one need not allocate them.

use crate::differentiable::for_tuples;
use crate::lanes::Lanes;
use crate::real::Real;
use alloc::{boxed::Box, vec::Vec};
use core::any::{Any, TypeId};
use core::array;

/// A type whose variables start out zeroed and empty.
pub trait Blank: Sized {
    /// A type of the same layout that borrows nothing, under which vectors of this one are pooled.
    /// Those of a type whose twin is `()` are not.
    type Twin: 'static;

    /// Zeros and empty vectors.
    fn blank() -> Self;

    /// The same, with the vectors' storage taken from `pool`.
    #[inline(always)]
    fn borrowed(_: &mut Pool) -> Self {
        Self::blank()
    }

    /// Hands the storage of any vectors to `pool`.
    #[inline(always)]
    fn recycle(self, _: &mut Pool) {}
}

/// Grows `vector` with zeros, or shortens it.
#[inline(always)]
pub fn resize<T: Blank>(vector: &mut Vec<T>, len: usize) {
    vector.resize_with(len, T::blank);
}

/// Empty vectors, by element type.
#[derive(Default)]
pub struct Pool(Vec<(TypeId, Box<dyn Shelf>)>);

trait Shelf: Any {
    fn held_bytes(&self) -> usize;
}

impl<T: 'static> Shelf for Vec<Vec<T>> {
    fn held_bytes(&self) -> usize {
        self.iter().map(|vector| vector.capacity() * size_of::<T>()).sum()
    }
}

impl Pool {
    fn shelf<T: 'static>(&mut self) -> &mut Vec<Vec<T>> {
        let at = self.0.iter().position(|(id, _)| *id == TypeId::of::<T>()).unwrap_or_else(|| {
            self.0.push((TypeId::of::<T>(), Box::new(Vec::<Vec<T>>::new())));
            self.0.len() - 1
        });
        (&mut *self.0[at].1 as &mut dyn Any).downcast_mut().expect("shelves are filed by type")
    }

    /// As [`resize`], for elements that hold vectors themselves.
    #[inline]
    pub fn resize<T: Blank>(&mut self, vector: &mut Vec<T>, len: usize) {
        if core::mem::needs_drop::<T>() && len < vector.len() {
            vector.drain(len..).rev().for_each(|item| item.recycle(self));
        }
        vector.resize_with(len, || T::borrowed(self));
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.0.iter().map(|(_, shelf)| shelf.held_bytes()).sum()
    }
}

macro_rules! scalars {
    ($($ty:ty)*) => {$(
        impl Blank for $ty {
            type Twin = Self;

            #[inline(always)]
            fn blank() -> Self {
                Self::default()
            }
        }
    )*};
}
scalars!(() f32 f64 bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl<T: Real, const W: usize> Blank for Lanes<T, W> {
    type Twin = Self;

    #[inline(always)]
    fn blank() -> Self {
        Self([T::zero(); W])
    }
}

/// An empty vector for other elements. Collecting keeps the storage if their layout is the same.
#[inline(always)]
fn retyped<T, U>(empty: Vec<T>) -> Vec<U> {
    empty.into_iter().map(|_| unreachable!("it is empty")).collect()
}

impl<T: Blank> Blank for Vec<T> {
    type Twin = Vec<T::Twin>;

    #[inline(always)]
    fn blank() -> Self {
        Self::new()
    }

    fn borrowed(pool: &mut Pool) -> Self {
        pool.shelf::<T::Twin>().pop().map(retyped).unwrap_or_default()
    }

    fn recycle(mut self, pool: &mut Pool) {
        pool.resize(&mut self, 0);
        if self.capacity() > 0 && size_of::<T::Twin>() > 0 {
            pool.shelf::<T::Twin>().push(retyped(self));
        }
    }
}

impl<T: Blank> Blank for Option<T> {
    type Twin = Option<T::Twin>;

    #[inline(always)]
    fn blank() -> Self {
        None
    }
}

impl<T: Blank> Blank for Box<T> {
    type Twin = Box<T::Twin>;

    #[inline(always)]
    fn blank() -> Self {
        Box::new(T::blank())
    }
}

impl<T: Blank, const N: usize> Blank for [T; N] {
    type Twin = [T::Twin; N];

    #[inline(always)]
    fn blank() -> Self {
        array::from_fn(|_| T::blank())
    }

    #[inline(always)]
    fn borrowed(pool: &mut Pool) -> Self {
        array::from_fn(|_| T::borrowed(pool))
    }

    #[inline(always)]
    fn recycle(self, pool: &mut Pool) {
        self.into_iter().rev().for_each(|item| item.recycle(pool));
    }
}

macro_rules! tuple {
    ($($name:ident $twin:ident $index:tt),+) => {
        impl<$($name: Blank),+> Blank for ($($name,)+) {
            type Twin = ($($name::Twin,)+);

            #[inline(always)]
            fn blank() -> Self {
                ($($name::blank(),)+)
            }

            #[inline(always)]
            fn borrowed(pool: &mut Pool) -> Self {
                ($($name::borrowed(pool),)+)
            }

            #[inline(always)]
            fn recycle(self, pool: &mut Pool) {
                $(self.$index.recycle(pool);)+
            }
        }
    };
}
for_tuples!(tuple);

/// Moves a value out, and leaves a blank.
#[inline(always)]
pub fn take<T: Blank>(place: &mut T) -> T {
    core::mem::replace(place, T::blank())
}
