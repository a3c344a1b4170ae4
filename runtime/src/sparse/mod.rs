//! The sparse matrix of derivatives.

mod colouring;
mod fill;
#[cfg(feature = "std")]
#[doc(hidden)]
pub mod once;
mod pattern;
mod survey;
#[doc(hidden)]
pub mod trace;

/// Without a thread to hold the log there is no `once`, so a function with effects does not build.
#[cfg(not(feature = "std"))]
#[doc(hidden)]
pub mod once {
    pub struct Logging;

    impl Logging {
        #[must_use]
        pub fn begin() -> Self {
            Self
        }

        pub fn rewind(&self) {}
    }
}

use crate::real::Real;
use alloc::{vec, vec::Vec};
use colouring::Colouring;
pub use fill::Fill;
use pattern::Pattern;
pub use survey::{Medium, Survey};

/// The directions of each pass of tangents, which generated code has too.
const WIDTH: usize = 8;

/// A matrix in compressed sparse column form, which `f_sparse_jacobian` and `f_sparse_hessian` fill.
///
/// Start with an empty one and keep it: the first call finds the pattern, and later ones reuse it. If the function
/// leaves the pattern, by another branch or another size, the call finds it again.
///
/// Row indices are sorted within each column, and distinct. It converts to a [`Matrix`](crate::Matrix), and with
/// their features to faer's `SparseColMat` and nalgebra-sparse's `CscMatrix`. Comparisons take an entry that is not
/// stored for zero.
///
/// ```
/// use differentiate::{SparseMatrix, differentiate};
///
/// #[differentiate(sparse_jacobian)]
/// fn products(x: &[f64]) -> Vec<f64> {
///     x.windows(2).map(|pair| pair[0] * pair[1]).collect()
/// }
///
/// let mut jacobian = SparseMatrix::new();
/// products_sparse_jacobian(&[2.0, 3.0, 0.0], &mut jacobian);
/// assert_eq!(jacobian.column_starts(), [0, 1, 3, 4]);
/// assert_eq!(jacobian.row_indices(), [0, 0, 1, 1]);
/// assert_eq!(jacobian.values(), [3.0, 2.0, 0.0, 3.0]);
/// ```
#[derive(Clone)]
pub struct SparseMatrix<T> {
    pattern: Pattern,
    colouring: Colouring,
    /// Of how the outputs depended on the inputs in the last call.
    hash: Option<u64>,
    values: Vec<T>,
    /// What each direction of a pass gives. It is kept so that the next call need not allocate it.
    compressed: [Vec<T>; WIDTH],
}

impl<T> Default for SparseMatrix<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Real> SparseMatrix<T> {
    /// Takes on `pattern`. Symmetry is only used where it can save passes.
    fn adopt(&mut self, pattern: Pattern, is_hessian: bool) {
        if pattern == self.pattern {
            return;
        }
        let has_long_column = (0..pattern.ncols()).any(|column| pattern.column(column).len() > WIDTH);
        let is_mirrored = is_hessian && has_long_column && pattern.is_symmetric();
        self.colouring = if is_mirrored { Colouring::mirrored(&pattern) } else { Colouring::new(&pattern) };
        self.values.resize(pattern.rows.len(), T::zero());
        self.pattern = pattern;
    }
}

impl<T> SparseMatrix<T> {
    /// A matrix with no rows and no columns.
    #[must_use]
    pub fn new() -> Self {
        Self {
            pattern: Pattern { nrows: 0, starts: vec![0], rows: Vec::new() },
            colouring: Colouring::default(),
            hash: None,
            values: Vec::new(),
            compressed: Default::default(),
        }
    }

    /// The number of rows.
    #[must_use]
    pub fn nrows(&self) -> usize {
        self.pattern.nrows
    }

    /// The number of columns.
    #[must_use]
    pub fn ncols(&self) -> usize {
        self.pattern.ncols()
    }

    /// Where each column starts among the stored entries, and then their number.
    #[must_use]
    pub fn column_starts(&self) -> &[usize] {
        &self.pattern.starts
    }

    /// The row of each stored entry.
    #[must_use]
    pub fn row_indices(&self) -> &[usize] {
        &self.pattern.rows
    }

    /// The stored entries. Some may be zero.
    #[must_use]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The entry at a position, if it is stored.
    #[must_use]
    pub fn get(&self, row: usize, column: usize) -> Option<&T> {
        let entries = (column < self.ncols()).then(|| self.pattern.slots(column))?;
        Some(&self.values[entries.start + self.pattern.rows[entries].binary_search(&row).ok()?])
    }

    /// The row, the column and the value of each stored entry, column by column.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, &T)> {
        self.pattern.entries().zip(&self.values).map(|((column, row), value)| (row, column, value))
    }

    /// How many directions cover all columns. Columns that share no row share a direction.
    #[must_use]
    pub fn colours(&self) -> usize {
        self.colouring.classes.len()
    }

    /// The column starts, the row indices and the values.
    #[must_use]
    pub fn into_parts(self) -> (Vec<usize>, Vec<usize>, Vec<T>) {
        (self.pattern.starts, self.pattern.rows, self.values)
    }
}
