//! How a matrix of derivatives is put together from passes that each have a few directions.
//!
//! Generated code sows the shadows on one side of a function, runs a sweep, and reaps those on the other side.

use crate::floats::{Floats, Visitor};
use crate::matrix::Matrix;
use crate::real::{Real, cast};
use crate::tape::Lease;
use crate::tape::pool::Blank;
use alloc::vec::Vec;

/// Chooses the seeds of each pass, and takes what comes of them. Positions count floats in declaration order.
pub trait Passes {
    fn seed<F: Real>(&self, direction: usize, position: usize) -> F;

    /// Seeds neighbouring floats, of which the first is at `start`.
    #[inline(always)]
    fn seed_all<F: Real>(&self, direction: usize, start: usize, floats: &mut [F]) {
        floats.iter_mut().enumerate().for_each(|(k, float)| *float = self.seed(direction, start + k));
    }

    /// Tells how many floats each direction is about to give.
    fn expect(&mut self, count: usize);

    fn put<F: Real>(&mut self, direction: usize, position: usize, value: F);

    #[inline(always)]
    fn put_all<F: Real>(&mut self, direction: usize, start: usize, floats: &[F]) {
        floats.iter().enumerate().for_each(|(k, &float)| self.put(direction, start + k, float));
    }

    /// Takes all that a direction gives. It may leave another vector of that length in its place.
    #[inline(always)]
    fn put_whole<F: Real>(&mut self, direction: usize, floats: &mut Vec<F>) {
        self.put_all(direction, 0, floats);
    }

    /// Ends a pass, and returns whether another is needed.
    fn advance(&mut self) -> bool;
}

struct Counter(usize);

impl Visitor for Counter {
    #[inline(always)]
    fn float<T: Real>(&mut self, _: &mut T) {
        self.0 += 1;
    }
}

/// The number of floats in the first of `batch`.
#[inline(always)]
pub fn count<X: Floats>(batch: &mut [X]) -> usize {
    let mut counter = Counter(0);
    batch.iter_mut().take(1).for_each(|first| first.walk(&mut counter));
    counter.0
}

/// Goes over one direction's floats.
struct Cursor<P> {
    passes: P,
    direction: usize,
    position: usize,
}

impl<P: Passes> Visitor for Cursor<&P> {
    #[inline(always)]
    fn float<T: Real>(&mut self, float: &mut T) {
        *float = self.passes.seed(self.direction, self.position);
        self.position += 1;
    }

    #[inline(always)]
    fn floats<T: Real>(&mut self, floats: &mut [T]) {
        self.passes.seed_all(self.direction, self.position, floats);
        self.position += floats.len();
    }
}

impl<P: Passes> Visitor for Cursor<&mut P> {
    #[inline(always)]
    fn float<T: Real>(&mut self, float: &mut T) {
        self.passes.put(self.direction, self.position, *float);
        self.position += 1;
    }

    #[inline(always)]
    fn floats<T: Real>(&mut self, floats: &mut [T]) {
        self.passes.put_all(self.direction, self.position, floats);
        self.position += floats.len();
    }
}

/// Seeds one shadow in each direction. Its floats start at position `start`; returns where they end.
#[inline(always)]
pub fn sow<X: Floats>(passes: &impl Passes, start: usize, batch: &mut [X]) -> usize {
    batch.iter_mut().enumerate().fold(start, |_, (direction, shadow)| {
        let mut cursor = Cursor { passes, direction, position: start };
        shadow.walk(&mut cursor);
        cursor.position
    })
}

/// The same, for a shadow that is read.
#[inline(always)]
pub fn reap<X: Floats>(passes: &mut impl Passes, start: usize, batch: &mut [X]) -> usize {
    batch.iter_mut().enumerate().fold(start, |_, (direction, shadow)| {
        let mut cursor = Cursor { passes: &mut *passes, direction, position: start };
        shadow.walk(&mut cursor);
        cursor.position
    })
}

/// The same, for a vector that is all that the pass gives.
#[inline(always)]
pub fn reap_whole<T: Real>(passes: &mut impl Passes, batch: &mut [Vec<T>]) {
    batch.iter_mut().enumerate().for_each(|(direction, shadow)| passes.put_whole(direction, shadow));
}

/// `len` zeros, in storage that this thread has kept. Fresh pages would cost more than a pass over them.
#[inline]
#[must_use]
pub fn scratch<T: Real>(len: usize) -> Vec<T> {
    let mut vector = Vec::borrowed(&mut Lease::take().tape().pool);
    vector.resize(len, T::zero());
    vector
}

/// Keeps the storage of a batch for later passes.
#[inline]
pub fn keep(batch: impl Blank) {
    batch.recycle(&mut Lease::take().tape().pool);
}

/// Where a dense matrix goes, column by column.
pub trait Buffer {
    type Float: Real;

    fn shape(&mut self, nrows: usize, ncols: usize);
    fn entries(&mut self) -> &mut [Self::Float];
}

impl<T: Real> Buffer for [T] {
    type Float = T;

    #[inline(always)]
    fn shape(&mut self, nrows: usize, ncols: usize) {
        let len = self.len();
        assert!(
            nrows.checked_mul(ncols) == Some(len),
            "a buffer of length {len} does not fit {nrows}×{ncols} derivatives"
        );
    }

    #[inline(always)]
    fn entries(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Real> Buffer for Vec<T> {
    type Float = T;

    #[inline]
    fn shape(&mut self, nrows: usize, ncols: usize) {
        let len = nrows.saturating_mul(ncols);
        assert!(
            self.try_reserve_exact(len).is_ok(),
            "a dense {nrows}×{ncols} matrix does not fit in memory; use `sparse_jacobian`, `sparse_hessian` or `hvp`"
        );
        self.resize(len, T::zero());
    }

    #[inline(always)]
    fn entries(&mut self) -> &mut [T] {
        self
    }
}

impl<T: Real> Buffer for Matrix<T> {
    type Float = T;

    #[inline]
    fn shape(&mut self, nrows: usize, ncols: usize) {
        let mut data = Vec::new();
        data.shape(nrows, ncols);
        *self = Self::from_column_major(nrows, ncols, data);
    }

    #[inline(always)]
    fn entries(&mut self) -> &mut [T] {
        self.as_mut_slice()
    }
}

/// Fills a dense matrix from unit seeds. Each direction gives a row if `BY_ROWS`, and otherwise a column.
pub struct Dense<'b, B: ?Sized, const BY_ROWS: bool> {
    buffer: &'b mut B,
    /// The number of directions: in all, in each pass, and in earlier passes.
    total: usize,
    width: usize,
    done: usize,
    /// The floats that each direction gives.
    length: usize,
}

impl<'b, B: Buffer + ?Sized, const BY_ROWS: bool> Dense<'b, B, BY_ROWS> {
    #[inline(always)]
    pub fn new(buffer: &'b mut B, total: usize, width: usize) -> Self {
        Self { buffer, total, width, done: 0, length: 0 }
    }

    /// Whether it would be faster to start again from the other side, one direction at a time.
    #[must_use]
    pub fn is_wasteful(&self) -> bool {
        2 * self.length + 4 < self.total - self.done
    }
}

impl<B: Buffer + ?Sized, const BY_ROWS: bool> Passes for Dense<'_, B, BY_ROWS> {
    #[inline(always)]
    fn seed<F: Real>(&self, direction: usize, position: usize) -> F {
        cast(u8::from(position == self.done + direction))
    }

    #[inline(always)]
    fn seed_all<F: Real>(&self, direction: usize, start: usize, floats: &mut [F]) {
        floats.fill(F::zero());
        if let Some(unit) = floats.get_mut((self.done + direction).wrapping_sub(start)) {
            *unit = F::one();
        }
    }

    #[inline(always)]
    fn expect(&mut self, count: usize) {
        if self.done == 0 {
            self.length = count;
            let (nrows, ncols) = if BY_ROWS { (self.total, count) } else { (count, self.total) };
            self.buffer.shape(nrows, ncols);
        }
    }

    #[inline(always)]
    fn put<F: Real>(&mut self, direction: usize, position: usize, value: F) {
        let line = self.done + direction;
        if line < self.total {
            let at = if BY_ROWS { position * self.total + line } else { line * self.length + position };
            self.buffer.entries()[at] = cast(value);
        }
    }

    #[inline(always)]
    fn put_all<F: Real>(&mut self, direction: usize, start: usize, floats: &[F]) {
        // A short column was only just stored float by float, and a wider load would have to wait for that.
        const SHORT: usize = 16;
        let line = self.done + direction;
        if BY_ROWS || floats.len() <= SHORT || line >= self.total {
            return floats.iter().enumerate().for_each(|(k, &float)| self.put(direction, start + k, float));
        }
        let column = &mut self.buffer.entries()[line * self.length + start..][..floats.len()];
        column.iter_mut().zip(floats).for_each(|(entry, &float)| *entry = cast(float));
    }

    #[inline(always)]
    fn advance(&mut self) -> bool {
        self.done += self.width;
        self.done < self.total
    }
}
