//! The numbers that came from code which must not run twice, in their order.

use crate::lanes::Lanes;
use crate::real::{Real, cast};
use alloc::vec::Vec;

/// A checkpointed loop's first pass writes it, and the loop's reruns read it. Their callees do the same.
#[derive(Clone, Default)]
pub struct Log {
    entries: Vec<u64>,
    position: usize,
    /// How many first passes are under way.
    writers: usize,
}

impl Log {
    #[inline]
    pub fn start_log(&mut self) {
        self.writers += 1;
    }

    #[inline]
    pub fn stop_log(&mut self) {
        self.writers -= 1;
    }

    #[inline(always)]
    #[must_use]
    pub fn is_logging(&self) -> bool {
        self.writers > 0
    }

    #[inline]
    #[must_use]
    pub fn tell(&self) -> usize {
        self.position
    }

    #[inline]
    pub fn seek(&mut self, position: usize) {
        self.position = position;
    }

    #[inline]
    pub fn log(&mut self, value: impl Entry) {
        self.entries.truncate(self.position);
        value.write(&mut self.entries);
        self.position = self.entries.len();
    }

    #[inline]
    pub fn recall<T: Entry>(&mut self) -> T {
        T::read(&mut || {
            self.position += 1;
            self.entries[self.position - 1]
        })
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        (self.position, self.writers) = (0, 0);
    }

    #[inline]
    pub(super) fn used_bytes(&self) -> usize {
        size_of_val(&self.entries[..])
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.entries.capacity() * size_of::<u64>()
    }
}

/// A scalar that can be logged.
pub trait Entry {
    fn write(self, entries: &mut Vec<u64>);
    fn read(next: &mut impl FnMut() -> u64) -> Self;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Entry for $ty {
            #[inline]
            fn write(self, entries: &mut Vec<u64>) {
                entries.push(self as u64);
            }

            #[inline]
            fn read(next: &mut impl FnMut() -> u64) -> Self {
                next() as Self
            }
        }
    )*};
}
integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

impl Entry for bool {
    #[inline]
    fn write(self, entries: &mut Vec<u64>) {
        entries.push(self.into());
    }

    #[inline]
    fn read(next: &mut impl FnMut() -> u64) -> Self {
        next() != 0
    }
}

impl<T: Real> Entry for T {
    #[inline]
    fn write(self, entries: &mut Vec<u64>) {
        entries.push(cast::<f64>(self).to_bits());
    }

    #[inline]
    fn read(next: &mut impl FnMut() -> u64) -> Self {
        cast(f64::from_bits(next()))
    }
}

impl<T: Real, const W: usize> Entry for Lanes<T, W> {
    #[inline]
    fn write(self, entries: &mut Vec<u64>) {
        self.0.into_iter().for_each(|lane| lane.write(entries));
    }

    #[inline]
    fn read(next: &mut impl FnMut() -> u64) -> Self {
        Self(core::array::from_fn(|_| T::read(next)))
    }
}
