//! The calls into nalgebra that its models make. A matrix is its columns, one after another.

use crate::grid::{Grid, Part};
use nalgebra::allocator::Allocator;
use nalgebra::{
    DMatrix, DMatrixView, DMatrixViewMut, DefaultAllocator, DimDiff, DimSub, Dyn, OMatrix, RealField, U1,
};

// The second item of a plan for `solve`. The first is the side, and LU's goes on with the order of the rows.
pub const LOWER: usize = 0;
pub const UPPER: usize = 1;
pub const CHOLESKY: usize = 2;
const LU: usize = 3;

fn view<T: RealField>(
    items: &[T],
    [rows, cols]: [usize; 2],
    [down, across]: [usize; 2],
) -> DMatrixView<'_, T, Dyn, Dyn> {
    DMatrixView::from_slice_with_strides(items, rows, cols, down, across)
}

fn view_of<T: RealField, G: Grid<Item = T> + ?Sized>(
    (grid, start, shape, strides): Part<'_, G, 2>,
) -> DMatrixView<'_, T, Dyn, Dyn> {
    view(&grid.items()[start..], shape, strides)
}

fn square<T: RealField>(items: &[T], side: usize) -> DMatrix<T> {
    DMatrix::from_column_slice(side, side, items)
}

pub fn dot<T: RealField, A, B>(a: Part<A, 2>, b: Part<B, 2>) -> T
where
    A: Grid<Item = T> + ?Sized,
    B: Grid<Item = T> + ?Sized,
{
    if a.2.contains(&0) {
        return T::zero();
    }
    view_of(a).dot(&view_of(b))
}

/// Sets `target` to a product, or `adds` that to it.
pub fn multiply<T: RealField + Copy>(
    target: &mut [T],
    layout: [usize; 3],
    a: &[T],
    b: &[T],
    plan: [[usize; 3]; 3],
    adds: bool,
) {
    let [left, right, sizes @ [rows, inner, cols]] = plan;
    // nalgebra multiplies smaller ones column by column, and needs those contiguous.
    if sizes.iter().all(|&size| size > 5) {
        let [a, b] = [(a, left, [rows, inner]), (b, right, [inner, cols])]
            .map(|(items, [start, down, across], shape)| view(&items[start..], shape, [down, across]));
        DMatrixViewMut::from_slice_with_strides_mut(
            &mut target[layout[0]..],
            rows,
            cols,
            layout[1],
            layout[2],
        )
        .gemm(T::one(), &a, &b, if adds { T::one() } else { T::zero() });
        return;
    }
    let at = |[start, down, across]: [usize; 3], row: usize, col: usize| start + row * down + col * across;
    for (row, col) in (0..cols).flat_map(|col| (0..rows).map(move |row| (row, col))) {
        let slot = &mut target[at(layout, row, col)];
        let first = if adds { *slot } else { T::zero() };
        *slot = (0..inner).fold(first, |sum, k| sum + a[at(left, row, k)] * b[at(right, k, col)]);
    }
}

/// The items of `own * target + factor * a * b`, none of which is empty.
pub fn gemm<T: RealField, G, A, B>(
    target: Part<G, 2>,
    factor: T,
    a: Part<A, 2>,
    b: Part<B, 2>,
    own: T,
) -> Vec<T>
where
    G: Grid<Item = T> + ?Sized,
    A: Grid<Item = T> + ?Sized,
    B: Grid<Item = T> + ?Sized,
{
    let mut sum = view_of(target).into_owned();
    sum.gemm(factor, &view_of(a), &view_of(b), own);
    sum.data.into()
}

/// The eigenvalues of a symmetric matrix, followed by its eigenvectors. Their rounding depends on its type.
pub fn eigen<T: RealField, D: DimSub<U1>>(a: OMatrix<T, D, D>) -> Vec<T>
where
    DefaultAllocator: Allocator<D, D> + Allocator<D> + Allocator<DimDiff<D, U1>>,
{
    let eigen = a.symmetric_eigen();
    eigen.eigenvalues.iter().chain(&eigen.eigenvectors).cloned().collect()
}

/// Empty if there is none.
pub fn inverse<T: RealField>(a: &[T], side: usize) -> Vec<T> {
    square(a, side).try_inverse().map(|inverse| inverse.data.into()).unwrap_or_default()
}

pub fn determinant<T: RealField>(a: &[T], side: usize) -> T {
    square(a, side).determinant()
}

/// The lower factor, which is empty if there is none.
pub fn cholesky<T: RealField>(a: &[T], side: usize) -> Vec<T> {
    square(a, side).cholesky().map(|factor| factor.unpack().data.into()).unwrap_or_default()
}

/// Both factors in one matrix, the plan, and the determinant.
pub fn lu<T: RealField>(a: &[T], side: usize) -> (Vec<T>, Vec<usize>, T) {
    let (lu, mut order) = (square(a, side).lu(), DMatrix::from_fn(side, 1, |row, _| row));
    lu.p().permute_rows(&mut order);
    let mut factors = lu.u();
    factors
        .zip_apply(&lu.l().map_with_location(|row, col, item| (row > col).then_some(item)), |slot, below| {
            *slot = below.unwrap_or(slot.clone())
        });
    (factors.data.into(), [&[side, LU], order.as_slice()].concat(), lu.determinant())
}

/// Solves with a regular matrix, or with its transpose, given its factors.
pub fn solve<T: RealField>(factors: &[T], b: &[T], plan: &[usize], is_flipped: bool) -> Vec<T> {
    let &[side @ (1..), kind, ref order @ ..] = plan else { return Vec::new() };
    let (factors, cols) = (DMatrixView::from_slice(factors, side, side), b.len() / side);
    let source = |row: usize| if kind == LU && !is_flipped { order[row] } else { row };
    let mut x = DMatrix::from_fn(side, cols, |row, col| b[source(row) + col * side].clone());
    match (kind, is_flipped) {
        (LOWER, false) => factors.solve_lower_triangular_unchecked_mut(&mut x),
        (LOWER, true) => factors.tr_solve_lower_triangular_unchecked_mut(&mut x),
        (UPPER, false) => factors.solve_upper_triangular_unchecked_mut(&mut x),
        (UPPER, true) => factors.tr_solve_upper_triangular_unchecked_mut(&mut x),
        (CHOLESKY, _) => {
            factors.solve_lower_triangular_unchecked_mut(&mut x);
            factors.ad_solve_lower_triangular_unchecked_mut(&mut x);
        }
        (_, false) => {
            factors.solve_lower_triangular_with_diag_unchecked_mut(&mut x, T::one());
            factors.solve_upper_triangular_unchecked_mut(&mut x);
        }
        (_, true) => {
            factors.tr_solve_upper_triangular_unchecked_mut(&mut x);
            // The lower factor's diagonal is ones, and is not stored.
            let mut unpermuted = x.clone();
            for (col, row) in (0..cols).flat_map(|col| (0..side).rev().map(move |row| (col, row))) {
                let known = factors.view_range(row + 1.., row).dot(&x.view_range(row + 1.., col));
                x[(row, col)] -= known;
                unpermuted[(order[row], col)] = x[(row, col)].clone();
            }
            x = unpermuted;
        }
    }
    x.data.into()
}
