//! Conversions between our matrices, and to those of other crates.

use crate::{Matrix, Real, SparseMatrix};
use alloc::vec;

impl<T: Real> From<&SparseMatrix<T>> for Matrix<T> {
    fn from(sparse: &SparseMatrix<T>) -> Self {
        let (nrows, ncols) = (sparse.nrows(), sparse.ncols());
        let mut dense = Self::from_column_major(nrows, ncols, vec![T::zero(); nrows.saturating_mul(ncols)]);
        sparse.entries().for_each(|(row, column, &entry)| dense[(row, column)] = entry);
        dense
    }
}

#[cfg(feature = "nalgebra")]
impl<T: nalgebra::Scalar> From<Matrix<T>> for nalgebra::DMatrix<T> {
    fn from(matrix: Matrix<T>) -> Self {
        Self::from_vec(matrix.nrows, matrix.ncols, matrix.data)
    }
}

/// The array is column-major too.
#[cfg(feature = "ndarray")]
impl<T> From<Matrix<T>> for ndarray::Array2<T> {
    fn from(matrix: Matrix<T>) -> Self {
        let shape = ndarray::ShapeBuilder::f((matrix.nrows, matrix.ncols));
        Self::from_shape_vec(shape, matrix.data).expect("the data fills the shape")
    }
}

/// This copies, since faer aligns its columns.
#[cfg(feature = "faer")]
impl<T: Clone> From<Matrix<T>> for faer::Mat<T> {
    fn from(matrix: Matrix<T>) -> Self {
        Self::from_fn(matrix.nrows, matrix.ncols, |row, column| matrix[(row, column)].clone())
    }
}

#[cfg(feature = "nalgebra-sparse")]
impl<T> From<SparseMatrix<T>> for nalgebra_sparse::CscMatrix<T> {
    fn from(matrix: SparseMatrix<T>) -> Self {
        let (nrows, ncols) = (matrix.nrows(), matrix.ncols());
        let (starts, rows, values) = matrix.into_parts();
        Self::try_from_csc_data(nrows, ncols, starts, rows, values).expect("rows are sorted and distinct")
    }
}

#[cfg(feature = "faer")]
impl<T> From<SparseMatrix<T>> for faer::sparse::SparseColMat<usize, T> {
    fn from(matrix: SparseMatrix<T>) -> Self {
        let (nrows, ncols) = (matrix.nrows(), matrix.ncols());
        let (starts, rows, values) = matrix.into_parts();
        Self::new(faer::sparse::SymbolicSparseColMat::new_checked(nrows, ncols, starts, None, rows), values)
    }
}

/// A view, so that a solver's loop can keep the matrix and its pattern.
#[cfg(feature = "faer")]
impl<'m, T> From<&'m SparseMatrix<T>> for faer::sparse::SparseColMatRef<'m, usize, T> {
    fn from(matrix: &'m SparseMatrix<T>) -> Self {
        let (starts, rows) = (matrix.column_starts(), matrix.row_indices());
        let pattern = faer::sparse::SymbolicSparseColMatRef::new_checked(
            matrix.nrows(),
            matrix.ncols(),
            starts,
            None,
            rows,
        );
        Self::new(pattern, matrix.values())
    }
}
