//! The dense matrix of derivatives.

mod compare;
mod convert;
mod format;

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

/// A dense matrix, stored column by column and indexed `m[(row, column)]`.
///
/// With their features, it converts to nalgebra's `DMatrix`, ndarray's `Array2` and faer's `Mat`.
///
/// ```
/// let m = differentiate::Matrix::from_column_major(2, 3, vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
/// assert_eq!((m.nrows(), m.ncols(), m[(1, 2)]), (2, 3, 6.0));
/// assert_eq!(format!("{m:.1}"), "[1.0  3.0  5.0]\n[2.0  4.0  6.0]");
/// ```
#[derive(Clone, Default, PartialEq)]
pub struct Matrix<T> {
    nrows: usize,
    ncols: usize,
    data: Vec<T>,
}

impl<T> Matrix<T> {
    /// The matrix whose columns stand one after another in `data`.
    ///
    /// # Panics
    ///
    /// If `data` does not hold `nrows * ncols` entries.
    #[must_use]
    pub fn from_column_major(nrows: usize, ncols: usize, data: Vec<T>) -> Self {
        let entries = data.len();
        assert!(
            nrows.checked_mul(ncols) == Some(entries),
            "{entries} entries do not fill a {nrows}×{ncols} matrix"
        );
        Self { nrows, ncols, data }
    }

    /// The number of rows.
    #[must_use]
    pub fn nrows(&self) -> usize {
        self.nrows
    }

    /// The number of columns.
    #[must_use]
    pub fn ncols(&self) -> usize {
        self.ncols
    }

    /// The entries, column by column.
    #[must_use]
    pub fn as_slice(&self) -> &[T] {
        &self.data
    }

    /// The entries, column by column, to be changed.
    #[must_use]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.data
    }

    /// The entries, column by column, as nalgebra's `DMatrix::from_vec` takes them.
    #[must_use]
    pub fn into_vec(self) -> Vec<T> {
        self.data
    }

    /// The entries of one row.
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = &T> + Clone {
        (0..self.ncols).map(move |column| &self[(row, column)])
    }

    #[track_caller]
    fn offset(&self, (row, column): (usize, usize)) -> usize {
        let Self { nrows, ncols, .. } = *self;
        assert!(row < nrows && column < ncols, "({row}, {column}) is outside a {nrows}×{ncols} matrix");
        column * nrows + row
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, at: (usize, usize)) -> &T {
        &self.data[self.offset(at)]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, at: (usize, usize)) -> &mut T {
        let offset = self.offset(at);
        &mut self.data[offset]
    }
}
