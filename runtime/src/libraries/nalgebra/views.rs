//! Views of matrices, as parameters.

use crate::grid::{View, ViewMut};
use nalgebra::allocator::Allocator;
use nalgebra::{
    DefaultAllocator, Dim, Matrix, MatrixView, MatrixViewMut, OMatrix, Scalar, Storage, StorageMut, U1,
};

impl<T: Scalar, R: Dim, C: Dim, S: Storage<T, R, C>> View for Matrix<T, R, C, S>
where
    DefaultAllocator: Allocator<R, C>,
{
    type Owned = OMatrix<T, R, C>;

    fn copy(&self) -> Self::Owned {
        self.clone_owned()
    }
}

impl<T: Scalar, R: Dim, C: Dim, S: StorageMut<T, R, C>> ViewMut for Matrix<T, R, C, S>
where
    DefaultAllocator: Allocator<R, C>,
{
    fn assign(&mut self, copy: &Self::Owned) {
        self.copy_from(copy);
    }
}

pub fn view<T: Scalar, R: Dim, C: Dim>(matrix: &OMatrix<T, R, C>) -> MatrixView<'_, T, R, C, U1, R>
where
    DefaultAllocator: Allocator<R, C>,
{
    let (rows, cols) = matrix.shape_generic();
    MatrixView::from_slice_generic(matrix.as_slice(), rows, cols)
}

pub fn view_mut<T: Scalar, R: Dim, C: Dim>(matrix: &mut OMatrix<T, R, C>) -> MatrixViewMut<'_, T, R, C, U1, R>
where
    DefaultAllocator: Allocator<R, C>,
{
    let (rows, cols) = matrix.shape_generic();
    MatrixViewMut::from_slice_generic(matrix.as_mut_slice(), rows, cols)
}
