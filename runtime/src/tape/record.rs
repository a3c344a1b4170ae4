//! How each type goes on the tape and comes off it.

use super::Tape;
use super::pool::Blank;
use crate::differentiable::for_tuples;
use crate::fields::resize_option;
use crate::lanes::Lanes;
use crate::real::Real;
use alloc::{boxed::Box, vec::Vec};

/// A value that fills one slot of a stack, or one column of a loop's rows.
pub trait Slot: Copy {
    type Packed;

    fn pack(self) -> Self::Packed;
    fn unpack(packed: Self::Packed) -> Self;
    fn push(self, tape: &mut Tape);
    fn pop(tape: &mut Tape) -> Self;
}

/// Memory that can be saved before it is overwritten.
pub trait Record {
    fn save(&self, tape: &mut Tape);
    fn restore(&mut self, tape: &mut Tape);

    #[inline(always)]
    fn save_all(items: &[Self], tape: &mut Tape)
    where
        Self: Sized,
    {
        items.iter().for_each(|item| item.save(tape));
    }

    #[inline(always)]
    fn restore_all(items: &mut [Self], tape: &mut Tape)
    where
        Self: Sized,
    {
        items.iter_mut().rev().for_each(|item| item.restore(tape));
    }
}

macro_rules! scalars {
    ($stack:ident: $packed:ty; $($ty:ty)*) => {$(
        impl Slot for $ty {
            type Packed = $packed;

            #[inline(always)]
            fn pack(self) -> $packed {
                self as $packed
            }

            #[inline(always)]
            fn unpack(packed: $packed) -> Self {
                packed as Self
            }

            #[inline(always)]
            fn push(self, tape: &mut Tape) {
                tape.$stack.push(self.pack());
            }

            #[inline(always)]
            fn pop(tape: &mut Tape) -> Self {
                Self::unpack(tape.$stack.pop())
            }
        }

        impl Record for $ty {
            #[inline(always)]
            fn save(&self, tape: &mut Tape) {
                self.push(tape);
            }

            #[inline(always)]
            fn restore(&mut self, tape: &mut Tape) {
                *self = Self::pop(tape);
            }

            #[inline(always)]
            fn save_all(items: &[Self], tape: &mut Tape) {
                tape.$stack.extend(items.len()).iter_mut().zip(items).for_each(|(slot, item)| *slot = item.pack());
            }

            #[inline(always)]
            fn restore_all(items: &mut [Self], tape: &mut Tape) {
                tape.$stack.retract(items.len()).iter().zip(items).for_each(|(&slot, item)| *item = Self::unpack(slot));
            }
        }
    )*};
}
scalars!(doubles: f64; f64);
scalars!(singles: f32; f32);
scalars!(flags: bool; bool);
scalars!(words: u64; u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl<T: Real, const W: usize> Slot for Lanes<T, W> {
    type Packed = [T; W];

    #[inline(always)]
    fn pack(self) -> [T; W] {
        self.0
    }

    #[inline(always)]
    fn unpack(packed: [T; W]) -> Self {
        Self(packed)
    }

    #[inline(always)]
    fn push(self, tape: &mut Tape) {
        T::stack(&mut tape.single_lanes, &mut tape.double_lanes).claim(1)[0] = self.0;
    }

    #[inline(always)]
    fn pop(tape: &mut Tape) -> Self {
        Self(T::stack(&mut tape.single_lanes, &mut tape.double_lanes).release(1)[0])
    }
}

impl<T: Real, const W: usize> Record for Lanes<T, W> {
    #[inline(always)]
    fn save(&self, tape: &mut Tape) {
        self.push(tape);
    }

    #[inline(always)]
    fn restore(&mut self, tape: &mut Tape) {
        *self = Self::pop(tape);
    }
}

impl Record for () {
    fn save(&self, _: &mut Tape) {}

    fn restore(&mut self, _: &mut Tape) {}
}

impl<T: Record> Record for Box<T> {
    #[inline]
    fn save(&self, tape: &mut Tape) {
        T::save(self, tape);
    }

    #[inline]
    fn restore(&mut self, tape: &mut Tape) {
        T::restore(self, tape);
    }
}

impl<T: Record + Blank> Record for Option<T> {
    #[inline(always)]
    fn save(&self, tape: &mut Tape) {
        self.as_slice().save(tape);
        self.is_some().push(tape);
    }

    #[inline(always)]
    fn restore(&mut self, tape: &mut Tape) {
        resize_option(self, bool::pop(tape).into());
        self.as_mut_slice().restore(tape);
    }
}

impl<T: Record> Record for [T] {
    #[inline(always)]
    fn save(&self, tape: &mut Tape) {
        T::save_all(self, tape);
    }

    #[inline(always)]
    fn restore(&mut self, tape: &mut Tape) {
        T::restore_all(self, tape);
    }
}

impl<T: Record, const N: usize> Record for [T; N] {
    #[inline(always)]
    fn save(&self, tape: &mut Tape) {
        T::save_all(self, tape);
    }

    #[inline(always)]
    fn restore(&mut self, tape: &mut Tape) {
        T::restore_all(self, tape);
    }
}

impl<T: Record + Blank> Record for Vec<T> {
    #[inline(always)]
    fn save(&self, tape: &mut Tape) {
        T::save_all(self, tape);
        self.len().push(tape);
    }

    #[inline(always)]
    fn restore(&mut self, tape: &mut Tape) {
        let len = usize::pop(tape);
        tape.pool.resize(self, len);
        T::restore_all(self, tape);
    }
}

macro_rules! tuple {
    ($($name:ident $twin:ident $index:tt),+) => {
        impl<$($name: Record),+> Record for ($($name,)+) {
            #[inline(always)]
            fn save(&self, tape: &mut Tape) {
                $(self.$index.save(tape);)+
            }

            #[inline(always)]
            fn restore(&mut self, tape: &mut Tape) {
                backward!(self, tape, $($index)+);
            }
        }
    };
}
macro_rules! backward {
    ($tuple:ident, $tape:ident,) => {};
    ($tuple:ident, $tape:ident, $first:tt $($rest:tt)*) => {
        backward!($tuple, $tape, $($rest)*);
        $tuple.$first.restore($tape);
    };
}
for_tuples!(tuple);
