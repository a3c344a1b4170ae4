//! How each type goes on the tape and comes off it.

use super::Tape;
use super::pool::Blank;
use crate::differentiable::for_tuples;
use crate::lanes::Lanes;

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

macro_rules! lanes {
    ($($stack:ident: $ty:ty),*) => {$(
        impl<const W: usize> Slot for Lanes<$ty, W> {
            type Packed = [$ty; W];

            #[inline(always)]
            fn pack(self) -> [$ty; W] {
                self.0
            }

            #[inline(always)]
            fn unpack(packed: [$ty; W]) -> Self {
                Self(packed)
            }

            #[inline(always)]
            fn push(self, tape: &mut Tape) {
                tape.$stack.claim(1)[0] = self.0;
            }

            #[inline(always)]
            fn pop(tape: &mut Tape) -> Self {
                Self(tape.$stack.release(1)[0])
            }
        }

        impl<const W: usize> Record for Lanes<$ty, W> {
            #[inline(always)]
            fn save(&self, tape: &mut Tape) {
                self.push(tape);
            }

            #[inline(always)]
            fn restore(&mut self, tape: &mut Tape) {
                *self = Self::pop(tape);
            }
        }
    )*};
}
lanes!(double_lanes: f64, single_lanes: f32);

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
