//! The calls into ndarray that its models make, on views that are laid out like the user's.

use super::order::{Placed, dimension, order_of, packed_strides, real_strides};
use crate::grid::Part;
use ndarray::{
    ArrayView, ArrayView2, Axis, Dim, Dimension, ErrorKind, LinalgScalar, RemoveAxis, ShapeBuilder,
    ShapeError,
};
use num_traits::{Float, FromPrimitive};

/// The view of `items` whose lowest address is their start.
fn view<T, const N: usize>(
    items: &[T],
    shape: [usize; N],
    strides: [usize; N],
) -> ArrayView<'_, T, Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    let strides = if shape.contains(&0) { [0; N] } else { strides };
    ArrayView::from_shape(dimension::<Dim<[usize; N]>>(&shape).strides(dimension(&strides)), items)
        .expect("the view is in bounds")
}

/// How far the first item of a view is from its lowest address.
fn lead<const N: usize>(shape: [usize; N], strides: [usize; N]) -> usize {
    let backward = (0..N).filter(|&axis| (strides[axis] as isize) < 0);
    backward.map(|axis| shape[axis].saturating_sub(1) * strides[axis].wrapping_neg()).sum()
}

/// Calls `then` with the user's view. That of a grid which is not contiguous is a copy, with gaps where the view has any.
fn with_view<T: Copy, G, R, const N: usize>(
    part: Part<G, N>,
    then: impl FnOnce(ArrayView<T, Dim<[usize; N]>>) -> R,
) -> R
where
    G: Placed<Item = T> + ?Sized,
    Dim<[usize; N]>: Dimension,
{
    let (grid, start, shape, strides) = part;
    match grid.contiguous() {
        _ if shape.contains(&0) => return then(view(&[], shape, strides)),
        Some(items) => return then(view(&items[start - lead(shape, strides)..], shape, strides)),
        None => {}
    }
    let (packed, size) = packed_strides(&shape, &real_strides(part).map(|stride| stride as isize));
    let packed = std::array::from_fn(|axis| packed[axis]);
    let mut copy = vec![*grid.item(start); size];
    for position in 0..shape.iter().product() {
        let index = super::unravel(position, shape, 0);
        let offset = |first: usize, strides: [usize; N]| {
            (0..N).fold(first, |sum, axis| sum.wrapping_add(index[axis].wrapping_mul(strides[axis])))
        };
        copy[offset(lead(shape, packed), packed)] = *grid.item(offset(start, strides));
    }
    then(view(&copy, shape, packed))
}

macro_rules! reductions {
    ($(fn $name:ident<$bound:path>($view:ident $(, $extra:ident: $ty:ty)?) -> $result:ty where $shape:path $body:block)*) => {$(
        pub fn $name<T: LinalgScalar + $bound, G: Placed<Item = T> + ?Sized, const N: usize>(part: Part<G, N> $(, $extra: $ty)?) -> $result
        where
            Dim<[usize; N]>: $shape,
        {
            with_view(part, |$view| $body)
        }
    )*};
}

/// What ndarray's statistics ask of a float.
pub trait Statistical: Float + FromPrimitive {}

impl<T: Float + FromPrimitive> Statistical for T {}

reductions! {
    fn sum<Copy>(view) -> T where Dimension { view.sum() }
    fn product<Copy>(view) -> T where Dimension { view.product() }
    fn variance<Statistical>(view, lost: T) -> T where Dimension { view.var(lost) }
    fn sum_axis<Copy>(view, axis: usize) -> (Vec<T>, usize) where RemoveAxis {
        let sums = view.sum_axis(Axis(axis));
        (sums.iter().copied().collect(), order_of(&sums))
    }
}

pub fn inner<T: LinalgScalar, A, B>(a: Part<A, 1>, b: Part<B, 1>) -> T
where
    A: Placed<Item = T> + ?Sized,
    B: Placed<Item = T> + ?Sized,
{
    with_view(a, |a| with_view(b, |b| a.dot(&b)))
}

pub fn apply<T: LinalgScalar, A, B>(matrix: Part<A, 2>, vector: Part<B, 1>) -> Vec<T>
where
    A: Placed<Item = T> + ?Sized,
    B: Placed<Item = T> + ?Sized,
{
    with_view(matrix, |matrix| with_view(vector, |vector| matrix.dot(&vector).into_raw_vec_and_offset().0))
}

/// Whether [`multiply`] can find a view among the items of its grid.
pub fn is_direct<G: Placed + ?Sized>((grid, _, _, strides): Part<G, 2>) -> bool {
    grid.contiguous().is_some() && strides.iter().all(|&stride| stride as isize > 0)
}

/// A product of matrices whose columns stand one after another. To ndarray, that is one of their transposes.
pub fn multiply<T: LinalgScalar>(
    target: &mut [T],
    layout: [usize; 3],
    a: &[T],
    b: &[T],
    plan: [[usize; 3]; 3],
    adds: bool,
) {
    const FITS: &str = "the items fill the shape";
    let [left, right, sizes @ [rows, inner, cols]] = plan;
    if sizes.contains(&0) {
        return;
    }
    let transposed =
        |[_, down, across]: [usize; 3], rows: usize, cols: usize| (cols, rows).strides((across, down));
    ndarray::linalg::general_mat_mul(
        T::one(),
        &ArrayView2::from_shape(transposed(right, inner, cols), &b[right[0]..]).expect(FITS),
        &ArrayView2::from_shape(transposed(left, rows, inner), &a[left[0]..]).expect(FITS),
        if adds { T::one() } else { T::zero() },
        &mut ndarray::ArrayViewMut2::from_shape(transposed(layout, rows, cols), &mut target[layout[0]..])
            .expect(FITS),
    );
}

/// The error for `items` that do not fill a shape of this `size`.
#[must_use]
pub fn misfit(items: usize, size: usize) -> ShapeError {
    ShapeError::from_kind(if items < size { ErrorKind::OutOfBounds } else { ErrorKind::IncompatibleShape })
}

#[must_use]
pub fn misplaced() -> ShapeError {
    ShapeError::from_kind(ErrorKind::IncompatibleLayout)
}
