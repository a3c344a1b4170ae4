//! The positions of a sparse matrix's entries.

use alloc::{vec, vec::Vec};
use core::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    pub nrows: usize,
    pub starts: Vec<usize>,
    pub rows: Vec<usize>,
}

impl Pattern {
    /// The pattern with these `(column, row)` entries, which may repeat. They are gone through twice.
    pub fn of_entries(
        nrows: usize,
        ncols: usize,
        entries: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Self {
        let mut ends = vec![0; ncols + 1];
        entries.clone().for_each(|(column, _)| ends[column + 1] += 1);
        (0..ncols).for_each(|column| ends[column + 1] += ends[column]);
        let mut rows = vec![0; ends[ncols]];
        entries.for_each(|(column, row)| {
            rows[ends[column]] = row;
            ends[column] += 1;
        });
        let (mut starts, mut start, mut kept) = (vec![0], 0, 0);
        for &end in &ends[..ncols] {
            rows[start..end].sort_unstable();
            for at in start..end {
                if at == start || rows[at] != rows[kept - 1] {
                    rows[kept] = rows[at];
                    kept += 1;
                }
            }
            starts.push(kept);
            start = end;
        }
        rows.truncate(kept);
        Self { nrows, starts, rows }
    }

    #[inline]
    pub fn ncols(&self) -> usize {
        self.starts.len() - 1
    }

    /// Where a column's entries are among all.
    #[inline]
    pub fn slots(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    #[inline]
    pub fn column(&self, column: usize) -> &[usize] {
        &self.rows[self.slots(column)]
    }

    /// Each `(column, row)`, in the order of storage.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        (0..self.ncols()).flat_map(|column| self.column(column).iter().map(move |&row| (column, row)))
    }

    pub fn is_symmetric(&self) -> bool {
        let mirrored = self.entries().map(|(column, row)| (row, column));
        self.nrows == self.ncols() && *self == Self::of_entries(self.nrows, self.nrows, mirrored)
    }
}
