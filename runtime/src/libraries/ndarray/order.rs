//! The order of an array's items in memory, which decides how ndarray rounds its sums and visits its items.
//!
//! Its code is zero for the standard order. Any other has a hexadecimal digit for each axis, from the slowest: twice the
//! axis, plus one if it runs backward, plus one more. To learn what ndarray does, these functions have it work on arrays
//! of `()` that are laid out like the real ones.

use crate::grid::{Grid, Part};
use ndarray::{Array, ArrayRef, ArrayView, Axis, Dim, Dimension, RemoveAxis, ShapeBuilder, Zip};
use std::cmp::Reverse;

/// A grid whose items may be anywhere.
pub trait Placed: Grid {
    /// How far an item is from the first.
    fn place(&self, number: usize) -> isize;
}

impl<T> Placed for [T] {
    fn place(&self, number: usize) -> isize {
        number as isize
    }
}

fn code(axes: impl DoubleEndedIterator<Item = (usize, bool)>) -> usize {
    axes.rfold(0, |code, (axis, is_backward)| code << 4 | (2 * axis + usize::from(is_backward) + 1))
}

/// Each axis, from the slowest, and whether it runs backward.
fn axes(order: usize, rank: usize) -> impl DoubleEndedIterator<Item = (usize, bool)> + ExactSizeIterator {
    (0..rank).map(move |k| {
        (order >> (4 * k) & 15).checked_sub(1).map_or((k, false), |digit| (digit / 2, digit % 2 == 1))
    })
}

pub(super) fn dimension<D: Dimension>(extents: &[usize]) -> D {
    let mut dimension = D::zeros(extents.len());
    dimension.slice_mut().copy_from_slice(extents);
    dimension
}

#[inline]
pub(super) fn order_of<T, D: Dimension>(array: &ArrayRef<T, D>) -> usize {
    if array.is_standard_layout() {
        return 0;
    }
    let mut axes: Vec<_> = array.strides().iter().enumerate().collect();
    axes.sort_by_key(|(_, stride)| Reverse(stride.abs()));
    code(axes.into_iter().map(|(axis, &stride)| (axis, stride < 0)))
}

/// The array whose memory is `items`.
#[inline]
pub(super) fn in_order<T, D: Dimension>(items: Vec<T>, shape: &[usize], order: usize) -> Array<T, D> {
    let (mut stored, mut sources) = (dimension::<D>(shape), dimension::<D>(shape));
    if order == 0 {
        return Array::from_shape_vec(stored, items).expect("the items fill the shape");
    }
    for (position, (axis, _)) in axes(order, shape.len()).enumerate() {
        (stored[position], sources[axis]) = (shape[axis], position);
    }
    let mut array =
        Array::from_shape_vec(stored, items).expect("the items fill the shape").permuted_axes(sources);
    axes(order, shape.len())
        .filter(|&(_, is_backward)| is_backward)
        .for_each(|(axis, _)| array.invert_axis(Axis(axis)));
    array
}

/// Strides in the same order, with the least gaps that keep apart what is apart, and the memory that they span.
pub(super) fn packed_strides(shape: &[usize], strides: &[isize]) -> (Vec<usize>, usize) {
    let mut axes: Vec<_> = (0..shape.len()).filter(|&axis| shape[axis] > 1 && strides[axis] != 0).collect();
    axes.sort_by_key(|&axis| strides[axis].abs());
    let (mut packed, mut size, mut tight) = (vec![0; shape.len()], 1, 1);
    for axis in axes {
        let stride = size + usize::from(strides[axis].unsigned_abs() != tight);
        packed[axis] = if strides[axis] < 0 { stride.wrapping_neg() } else { stride };
        (size, tight) = (stride * shape[axis], strides[axis].unsigned_abs() * shape[axis]);
    }
    (packed, size)
}

/// The index of the item that comes at `position` in an order.
#[must_use]
pub fn unravel<const N: usize>(mut position: usize, shape: [usize; N], order: usize) -> [usize; N] {
    let mut index = [0; N];
    for (axis, is_backward) in axes(order, N).rev() {
        let step = position % shape[axis];
        (index[axis], position) =
            (if is_backward { shape[axis] - 1 - step } else { step }, position / shape[axis]);
    }
    index
}

/// The strides that the user's view has.
#[inline]
pub fn real_strides<G: Placed + ?Sized, const N: usize>(
    (grid, start, shape, strides): Part<G, N>,
) -> [usize; N] {
    if grid.contiguous().is_some() || shape.contains(&0) {
        return strides;
    }
    let real = |axis: usize| (grid.place(start.wrapping_add(strides[axis])) - grid.place(start)) as usize;
    std::array::from_fn(|axis| if shape[axis] > 1 { real(axis) } else { strides[axis] })
}

fn skeleton<const N: usize>(shape: [usize; N], strides: [usize; N]) -> ArrayView<'static, (), Dim<[usize; N]>>
where
    Dim<[usize; N]>: Dimension,
{
    let shape = dimension::<Dim<[usize; N]>>(&shape).strides(dimension(&strides));
    ArrayView::from_shape(shape, &[(); isize::MAX as usize]).expect("a real view has these strides")
}

/// Whether the items of a view stand one after another, row by row.
#[inline]
fn is_standard<const N: usize>(shape: [usize; N], strides: [usize; N]) -> bool {
    (0..N).all(|axis| shape[axis] <= 1 || strides[axis] == shape[axis + 1..].iter().product::<usize>())
}

macro_rules! orders {
    ($($(#[$doc:meta])* fn $name:ident($($view:ident: $grid:ident),+ $(; $extra:ident)?) $body:block)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name<$($grid: Placed + ?Sized,)+ const N: usize>($($view: Part<$grid, N>,)+ $($extra: usize)?) -> usize
        where
            Dim<[usize; N]>: Dimension,
        {
            $(let $view = ($view.2, real_strides($view));)+
            if true $(&& is_standard($view.0, $view.1))+ {
                return 0;
            }
            $(let $view = skeleton($view.0, $view.1);)+
            $body
        }
    )*};
}
orders! {
    fn order_of_copy(view: G) {
        order_of(&view.map(|()| ()))
    }

    /// That of `fold` and of maps in place, which take the axis with the least stride last.
    fn order_of_visit(view: G) {
        let mut axes: [_; N] = std::array::from_fn(|axis| (axis, false));
        let long = (0..N).filter(|&axis| view.shape()[axis] > 1);
        axes.swap(long.rev().min_by_key(|&axis| view.strides()[axis].abs()).unwrap_or(N - 1), N - 1);
        match view.as_slice_memory_order() {
            Some(_) => order_of(&view),
            None if axes.is_sorted() => 0,
            None => code(axes.into_iter()),
        }
    }

    /// That of `zip_mut_with`.
    fn order_of_update(target: A, source: B) {
        let is_alike = (0..N).all(|axis| target.shape()[axis] <= 1 || target.strides()[axis] == source.strides()[axis]);
        if is_alike && target.as_slice_memory_order().is_some() { order_of(&target) } else { 0 }
    }

    /// That of an operator's result. It reuses operand number `owned`, counting from one, unless that is broadcast.
    fn order_of_operation(left: A, right: B; owned) {
        match [None, Some(&left), Some(&right)][owned].filter(|reused| reused.as_slice_memory_order().is_some()) {
            Some(reused) => order_of(reused),
            None => order_of(&Zip::from(&left).and(&right).map_collect(|(), ()| ())),
        }
    }
}

pub fn order_of_product<A: Placed + ?Sized, B: Placed + ?Sized>(a: Part<A, 2>, b: Part<B, 2>) -> usize {
    let is_by_columns = real_strides(a)[0] == 1 && real_strides(b)[0] == 1 && a.2[0] > 1 && b.2[1] > 1;
    if is_by_columns { code([(1, false), (0, false)].into_iter()) } else { 0 }
}

/// That of a `Zip` whose parts have these strides.
#[must_use]
pub fn order_of_zip<const N: usize>(shape: [usize; N], strides: &[[usize; N]]) -> usize
where
    Dim<[usize; N]>: Dimension,
{
    if strides.iter().all(|&strides| is_standard(shape, strides)) {
        return 0;
    }
    let part = |number: usize| skeleton(shape, strides[number]);
    let zip = Zip::from(part(0));
    order_of(&match strides.len() {
        1 => zip.map_collect(|_| ()),
        2 => zip.and(part(1)).map_collect(|_, _| ()),
        3 => zip.and(part(1)).and(part(2)).map_collect(|_, _, _| ()),
        4 => zip.and(part(1)).and(part(2)).and(part(3)).map_collect(|_, _, _, _| ()),
        _ => zip.and(part(1)).and(part(2)).and(part(3)).and(part(4)).map_collect(|_, _, _, _, _| ()),
    })
}

/// That of an array of this shape that is joined from parts along `axis`.
#[must_use]
pub fn order_of_join<const N: usize>(shape: [usize; N], axis: usize) -> usize
where
    Dim<[usize; N]>: RemoveAxis,
{
    ndarray::concatenate(Axis(axis), &[skeleton(shape, [0; N])]).map_or(0, |joined| order_of(&joined))
}

/// That of a reshaped array, which shares the memory of the old one if it can.
pub fn order_of_reshaped<G: Placed + ?Sized, const M: usize, const N: usize>(
    old: Part<G, M>,
    shape: [usize; N],
) -> usize
where
    Dim<[usize; M]>: Dimension,
    Dim<[usize; N]>: Dimension,
{
    let old = skeleton(old.2, real_strides(old));
    old.to_shape(dimension::<Dim<[usize; N]>>(&shape)).map_or(0, |new| order_of(&new))
}
