// nalgebra's matrices. Models follow nalgebra's order of operations, so that values keep their bits.

use num_complex::Complex;

#[stands_for(__rt::nalgebra::Const)]
pub struct Const<const N: usize>;

#[stands_for(__rt::nalgebra::Dyn)]
pub struct Dyn(usize);

#[stands_for(__rt::nalgebra::OMatrix)]
pub struct OMatrix<T, R, C> {
    items: [T],
    shape: (R, C),
}

/// Some items of a matrix or a slice, column by column. Most models take one.
struct View<T, R, C> {
    grid: &_,
    start: usize,
    rows: usize,
    cols: usize,
    down: usize,
    across: usize,
}

impl<const N: usize> Const<N> {
    fn is_fixed() -> bool {
        true
    }

    fn is(extent: usize) -> bool {
        N == extent
    }

    fn value() -> usize {
        N
    }
}

impl Dyn {
    fn is_fixed() -> bool {
        false
    }

    fn is(_: usize) -> bool {
        false
    }
}

impl<T, R, C> Lend for OMatrix<T, R, C> {
    fn lend(&self) -> View<T, R, C> {
        let (rows, cols) = self.shape;
        View { grid: self, start: 0, rows, cols, down: 1, across: rows }
    }
}

impl<T, R, C> View<T, R, C> {
    fn at(&self, row: usize, col: usize) -> &T {
        &self.grid.items[self.start + row * self.down + col * self.across]
    }

    fn each(&self, visit: impl FnMut(usize, usize)) {
        for col in 0..self.cols {
            for row in 0..self.rows {
                visit(row, col);
            }
        }
    }

    /// The form in which the runtime takes a view.
    fn part(&self) -> impl Sized {
        (self.grid, self.start, [self.rows, self.cols], [self.down, self.across])
    }

    fn packed(&self) -> Vec<T> {
        let mut items = vec![0.0; self.rows * self.cols];
        self.each(|row, col| items[row + col * self.rows] = *self.at(row, col));
        items
    }

    fn layout(&self) -> [usize; 3] {
        [self.start, self.down, self.across]
    }

    fn check_shape<U, R2, C2>(&self, other: &View<U, R2, C2>) {
        assert!(self.rows == other.rows && self.cols == other.cols, "the shapes of two matrices differ");
    }

    fn side(&self) -> usize {
        assert!(self.rows == self.cols, "the matrix is not square");
        self.rows
    }
}

impl<T, R, C> OMatrix<T, R, C> {
    fn tabulate(rows: usize, cols: usize, item: impl FnMut(usize, usize) -> T) -> Self {
        model::build::<Self>((rows, cols), |out| {
            let (rows, cols) = out.shape;
            for col in 0..cols {
                for row in 0..rows {
                    out.items[row + col * rows] = item(row, col);
                }
            }
        })
    }
}

// Pasted calls of these need the matrix itself, and not a reference.
impl<T, R, C> Consuming for OMatrix<T, R, C> {
    #[alias(svd, try_svd, qr, col_piv_qr, lu, full_piv_lu, udu, cholesky, symmetric_eigen, schur, hessenberg)]
    #[alias(
        bidiagonalize,
        try_inverse,
        pseudo_inverse,
        cast,
        resize,
        fixed_resize,
        reshape_generic,
        into_owned
    )]
    #[alias(
        insert_row,
        insert_rows,
        insert_column,
        insert_columns,
        remove_row,
        remove_rows,
        remove_column,
        remove_columns
    )]
    fn consume(self) {}
}

pub type OVector<T, D> = OMatrix<T, D, U1>;
pub type SMatrix<T, const R: usize, const C: usize> = OMatrix<T, Const<R>, Const<C>>;
pub type SVector<T, const D: usize> = SMatrix<T, D, 1>;
pub type RowSVector<T, const D: usize> = SMatrix<T, 1, D>;
pub type DMatrix<T> = OMatrix<T, Dyn, Dyn>;
pub type DVector<T> = OMatrix<T, Dyn, U1>;
pub type RowDVector<T> = OMatrix<T, U1, Dyn>;

pub type U1 = Const<1>;
pub type U2 = Const<2>;
pub type U3 = Const<3>;
pub type U4 = Const<4>;
pub type U5 = Const<5>;
pub type U6 = Const<6>;

pub type Vector1<T> = SVector<T, 1>;
pub type Vector2<T> = SVector<T, 2>;
pub type Vector3<T> = SVector<T, 3>;
pub type Vector4<T> = SVector<T, 4>;
pub type Vector5<T> = SVector<T, 5>;
pub type Vector6<T> = SVector<T, 6>;
pub type RowVector1<T> = RowSVector<T, 1>;
pub type RowVector2<T> = RowSVector<T, 2>;
pub type RowVector3<T> = RowSVector<T, 3>;
pub type RowVector4<T> = RowSVector<T, 4>;
pub type RowVector5<T> = RowSVector<T, 5>;
pub type RowVector6<T> = RowSVector<T, 6>;
pub type Matrix1<T> = SMatrix<T, 1, 1>;
pub type Matrix1x2<T> = SMatrix<T, 1, 2>;
pub type Matrix1x3<T> = SMatrix<T, 1, 3>;
pub type Matrix1x4<T> = SMatrix<T, 1, 4>;
pub type Matrix1x5<T> = SMatrix<T, 1, 5>;
pub type Matrix1x6<T> = SMatrix<T, 1, 6>;
pub type Matrix2x1<T> = SMatrix<T, 2, 1>;
pub type Matrix2<T> = SMatrix<T, 2, 2>;
pub type Matrix2x3<T> = SMatrix<T, 2, 3>;
pub type Matrix2x4<T> = SMatrix<T, 2, 4>;
pub type Matrix2x5<T> = SMatrix<T, 2, 5>;
pub type Matrix2x6<T> = SMatrix<T, 2, 6>;
pub type Matrix3x1<T> = SMatrix<T, 3, 1>;
pub type Matrix3x2<T> = SMatrix<T, 3, 2>;
pub type Matrix3<T> = SMatrix<T, 3, 3>;
pub type Matrix3x4<T> = SMatrix<T, 3, 4>;
pub type Matrix3x5<T> = SMatrix<T, 3, 5>;
pub type Matrix3x6<T> = SMatrix<T, 3, 6>;
pub type Matrix4x1<T> = SMatrix<T, 4, 1>;
pub type Matrix4x2<T> = SMatrix<T, 4, 2>;
pub type Matrix4x3<T> = SMatrix<T, 4, 3>;
pub type Matrix4<T> = SMatrix<T, 4, 4>;
pub type Matrix4x5<T> = SMatrix<T, 4, 5>;
pub type Matrix4x6<T> = SMatrix<T, 4, 6>;
pub type Matrix5x1<T> = SMatrix<T, 5, 1>;
pub type Matrix5x2<T> = SMatrix<T, 5, 2>;
pub type Matrix5x3<T> = SMatrix<T, 5, 3>;
pub type Matrix5x4<T> = SMatrix<T, 5, 4>;
pub type Matrix5<T> = SMatrix<T, 5, 5>;
pub type Matrix5x6<T> = SMatrix<T, 5, 6>;
pub type Matrix6x1<T> = SMatrix<T, 6, 1>;
pub type Matrix6x2<T> = SMatrix<T, 6, 2>;
pub type Matrix6x3<T> = SMatrix<T, 6, 3>;
pub type Matrix6x4<T> = SMatrix<T, 6, 4>;
pub type Matrix6x5<T> = SMatrix<T, 6, 5>;
pub type Matrix6<T> = SMatrix<T, 6, 6>;
pub type Matrix2xX<T> = OMatrix<T, U2, Dyn>;
pub type MatrixXx2<T> = OMatrix<T, Dyn, U2>;
pub type Matrix3xX<T> = OMatrix<T, U3, Dyn>;
pub type MatrixXx3<T> = OMatrix<T, Dyn, U3>;
pub type Matrix4xX<T> = OMatrix<T, U4, Dyn>;
pub type MatrixXx4<T> = OMatrix<T, Dyn, U4>;

pub type DVectorView<T> = View<T, Dyn, U1>;
pub type DMatrixView<T> = View<T, Dyn, Dyn>;
pub type SVectorView<T, const D: usize> = View<T, Const<D>, U1>;
pub type SMatrixView<T, const R: usize, const C: usize> = View<T, Const<R>, Const<C>>;
pub type VectorView2<T> = View<T, U2, U1>;
pub type VectorView3<T> = View<T, U3, U1>;
pub type VectorView4<T> = View<T, U4, U1>;
pub type MatrixView2<T> = View<T, U2, U2>;
pub type MatrixView3<T> = View<T, U3, U3>;
pub type MatrixView4<T> = View<T, U4, U4>;
pub type DVectorViewMut<T> = View<T, Dyn, U1>;
pub type DMatrixViewMut<T> = View<T, Dyn, Dyn>;
pub type SVectorViewMut<T, const D: usize> = View<T, Const<D>, U1>;
pub type SMatrixViewMut<T, const R: usize, const C: usize> = View<T, Const<R>, Const<C>>;
pub type VectorViewMut2<T> = View<T, U2, U1>;
pub type VectorViewMut3<T> = View<T, U3, U1>;
pub type VectorViewMut4<T> = View<T, U4, U1>;
pub type MatrixViewMut2<T> = View<T, U2, U2>;
pub type MatrixViewMut3<T> = View<T, U3, U3>;
pub type MatrixViewMut4<T> = View<T, U4, U4>;
