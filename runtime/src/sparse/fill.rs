//! The passes that give a sparse matrix its values, with a direction for each colour.

use super::{SparseMatrix, WIDTH};
use crate::passes::Passes;
use crate::real::{Real, cast};
use alloc::vec::Vec;
use core::any::Any;

/// Fills a [`SparseMatrix`] whose pattern has been surveyed.
#[doc(hidden)]
pub struct Fill<'m, T> {
    matrix: &'m mut SparseMatrix<T>,
    /// The colour of this pass's first direction.
    first: usize,
}

impl<'m, T: Real> Fill<'m, T> {
    pub fn new(matrix: &'m mut SparseMatrix<T>) -> Self {
        Self { matrix, first: 0 }
    }

    /// Copies out the entries of this pass's colours.
    fn gather(&mut self) {
        let SparseMatrix { pattern, colouring, values, compressed, .. } = &mut *self.matrix;
        let mut copy = |column: usize| {
            let results = &compressed[colouring.colours[column] as usize - self.first];
            let entries = values[pattern.slots(column)].iter_mut().zip(pattern.column(column));
            entries.for_each(|(value, &row)| *value = results[row]);
        };
        if colouring.classes.len() <= WIDTH {
            (0..pattern.ncols()).for_each(copy);
        } else {
            colouring.classes[self.first..].iter().take(WIDTH).flatten().for_each(|&column| copy(column));
        }
    }

    /// Takes each entry whose row has the earlier colour from across the diagonal.
    fn mirror(&mut self) {
        let SparseMatrix { pattern, colouring, values, .. } = &mut *self.matrix;
        let mut across = pattern.starts.clone();
        pattern.entries().enumerate().for_each(|(slot, (column, row))| {
            if colouring.colours[row] < colouring.colours[column] {
                values[slot] = values[across[row]];
            }
            across[row] += 1;
        });
    }
}

impl<T: Real> Passes for Fill<'_, T> {
    #[inline(always)]
    fn seed<F: Real>(&self, direction: usize, column: usize) -> F {
        cast(u8::from(self.matrix.colouring.colours[column] as usize == self.first + direction))
    }

    #[inline(always)]
    fn seed_all<F: Real>(&self, direction: usize, start: usize, floats: &mut [F]) {
        let (colours, sown) = (&self.matrix.colouring.colours[start..], (self.first + direction) as u32);
        floats.iter_mut().zip(colours).for_each(|(float, &colour)| *float = cast(u8::from(colour == sown)));
    }

    fn expect(&mut self, count: usize) {
        self.matrix.compressed.iter_mut().for_each(|results| results.resize(count, T::zero()));
    }

    #[inline(always)]
    fn put<F: Real>(&mut self, direction: usize, row: usize, value: F) {
        self.matrix.compressed[direction][row] = cast(value);
    }

    fn put_whole<F: Real>(&mut self, direction: usize, floats: &mut Vec<F>) {
        match (floats as &mut dyn Any).downcast_mut() {
            Some(floats) => core::mem::swap(floats, &mut self.matrix.compressed[direction]),
            None => self.put_all(direction, 0, floats),
        }
    }

    fn advance(&mut self) -> bool {
        self.gather();
        self.first += WIDTH;
        let has_more = self.first < self.matrix.colours();
        if !has_more && self.matrix.colouring.is_mirrored {
            self.mirror();
        }
        has_more
    }
}
