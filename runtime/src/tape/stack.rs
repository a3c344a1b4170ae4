//! One of the tape's stacks.

use alloc::vec::Vec;

/// A stack whose storage stays initialised, so that a loop can claim all its slots without writing to them.
#[derive(Default)]
pub struct Stack<T> {
    slots: Vec<T>,
    /// The first slot that starts a cache line. Vectors of lanes above it never straddle two.
    bottom: usize,
    top: usize,
}

const CACHE_LINE: usize = 64;

/// How many slots beyond those asked for are initialised at once.
const HEADROOM: usize = 1024;

/// The bytes up to which storage doubles. Beyond them, that would waste a limited address space.
const DOUBLING_LIMIT: usize = 16 << 20;

/// A copy has an alignment of its own, and no headroom to copy.
impl<T: Copy + Default> Clone for Stack<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.clone_from(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.clear();
        self.extend(source.contents().len()).copy_from_slice(source.contents());
    }
}

impl<T: Copy + Default> Stack<T> {
    #[inline(always)]
    pub fn push(&mut self, value: T) {
        let top = self.top;
        if let Some(slot) = self.slots.get_mut(top) {
            *slot = value;
            self.top = top + 1;
        } else {
            self.push_growing(value);
        }
    }

    #[cold]
    fn push_growing(&mut self, value: T) {
        self.extend(1)[0] = value;
    }

    #[inline(always)]
    pub fn pop(&mut self) -> T {
        let top = self.top.wrapping_sub(1);
        let value = self.slots[top];
        self.top = top;
        value
    }

    /// Pushes `count` slots, for the caller to fill.
    #[inline(always)]
    pub fn extend(&mut self, count: usize) -> &mut [T] {
        if self.top.saturating_add(count) > self.slots.len() {
            self.grow(count);
        }
        self.top += count;
        &mut self.slots[self.top - count..self.top]
    }

    /// Pops `count` slots.
    #[inline(always)]
    pub fn retract(&mut self, count: usize) -> &[T] {
        self.top -= count;
        &self.slots[self.top..self.top + count]
    }

    /// Pushes a row for each of a loop's iterations.
    #[inline(always)]
    pub fn claim<const COLUMNS: usize>(&mut self, rows: usize) -> &mut [[T; COLUMNS]] {
        &mut self.extend(rows.saturating_mul(COLUMNS)).as_chunks_mut().0[..rows]
    }

    /// Pops the rows that [`claim`](Self::claim) pushed.
    #[inline(always)]
    pub fn release<const COLUMNS: usize>(&mut self, rows: usize) -> &[[T; COLUMNS]] {
        &self.retract(rows * COLUMNS).as_chunks().0[..rows]
    }

    /// As [`claim`](Self::claim), with `W` lanes in each column.
    #[inline(always)]
    pub fn claim_lanes<const W: usize, const COLUMNS: usize>(
        &mut self,
        rows: usize,
    ) -> &mut [[[T; W]; COLUMNS]] {
        &mut self.claim::<W>(rows.saturating_mul(COLUMNS)).as_chunks_mut().0[..rows]
    }

    /// Pops the rows that [`claim_lanes`](Self::claim_lanes) pushed.
    #[inline(always)]
    pub fn release_lanes<const W: usize, const COLUMNS: usize>(
        &mut self,
        rows: usize,
    ) -> &[[[T; W]; COLUMNS]] {
        &self.release::<W>(rows * COLUMNS).as_chunks().0[..rows]
    }

    #[cold]
    fn grow(&mut self, count: usize) {
        let used = self.top - self.bottom;
        let len = (used + CACHE_LINE + HEADROOM).saturating_add(count).max(self.slots.len());
        let (capacity, wanted) = (self.slots.capacity(), len - self.slots.len());
        let spare = capacity.min(capacity / 8 + DOUBLING_LIMIT / size_of::<T>());
        if len > capacity && self.slots.try_reserve_exact(wanted.max(spare)).is_err() {
            panic!("out of memory for a tape of {} bytes", len.saturating_mul(size_of::<T>()));
        }
        self.slots.resize(len, T::default());
        let bottom = self.slots.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        if bottom != self.bottom {
            self.slots.copy_within(self.bottom..self.top, bottom);
            (self.bottom, self.top) = (bottom, bottom + used);
        }
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.top = self.bottom;
    }

    #[inline]
    pub(super) fn truncate(&mut self, len: usize) {
        self.top = self.bottom + len;
    }

    #[inline]
    pub(super) fn contents(&self) -> &[T] {
        &self.slots[self.bottom..self.top]
    }

    #[inline]
    pub(super) fn used_bytes(&self) -> usize {
        (self.top - self.bottom) * size_of::<T>()
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.slots.capacity() * size_of::<T>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_keeps_contents_and_alignment() {
        let mut stack = Stack::<u64>::default();
        for round in 0..50_000 {
            let row = stack.claim::<8>(1);
            assert_eq!(row.as_ptr().addr() % CACHE_LINE, 0);
            row[0] = [round; 8];
        }
        stack.push(7);
        assert_eq!((stack.used_bytes(), stack.pop()), (50_000 * 64 + 8, 7));
        assert!(stack.release::<8>(50_000).iter().zip(0..).all(|(row, round)| *row == [round; 8]));
    }
}
