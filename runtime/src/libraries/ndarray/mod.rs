//! Our traits for ndarray's types.

mod kernels;
mod order;
mod views;

pub use kernels::*;
pub use ndarray::*;
pub use order::*;
pub use views::*;

use crate::__private::{
    Blank, Differentiable, Floats, Grid, Mismatch, Part, Pool, Record, Reshape, Shadow, Slot, Tape, Visitor,
};

/// An array whose shape is a `D`, such as `[usize; 2]`.
pub type Owned<T, D> = Array<T, Dim<D>>;

composite!([] Axis, |axis| { number: usize = &axis.0, &mut axis.0; } => Self(number));

/// The index of an item, given its number.
#[cold]
fn index_of<D: Dimension>(mut number: usize, shape: &D) -> D {
    let mut index = shape.clone();
    for extent in index.slice_mut().iter_mut().skip(1).rev() {
        (*extent, number) = (number % *extent, number / *extent);
    }
    index[0] = number;
    index
}

#[cold]
fn standardise<T, D: Dimension>(array: &mut Array<T, D>) {
    let old = std::mem::replace(array, empty(Vec::new()));
    *array = Array::from_shape_vec(old.raw_dim(), old.into_iter().collect()).expect("the shape is the same");
}

impl<T, D: Dimension> Grid for Array<T, D> {
    type Item = T;

    #[inline(always)]
    fn contiguous(&self) -> Option<&[T]> {
        self.as_slice()
    }

    #[inline(always)]
    fn contiguous_mut(&mut self) -> Option<&mut [T]> {
        self.as_slice_mut()
    }

    /// Only an adjoint can be in another order here. It is put in the standard one.
    #[inline]
    fn items_mut(&mut self) -> &mut [T] {
        if !self.is_standard_layout() {
            standardise(self);
        }
        self.as_slice_mut().expect("it is in the standard order")
    }

    #[inline(never)]
    fn scattered(&self, number: usize) -> &T {
        &self[index_of(number, &self.raw_dim())]
    }

    #[inline(never)]
    fn scattered_mut(&mut self, number: usize) -> &mut T {
        let index = index_of(number, &self.raw_dim());
        &mut self[index]
    }

    #[inline(always)]
    fn count(&self) -> usize {
        self.len()
    }

    /// The extent after the last axis is the order in memory.
    #[inline(always)]
    fn extent(&self, axis: usize) -> usize {
        self.shape().get(axis).copied().unwrap_or_else(|| order_of(self))
    }
}

impl<T, D: Dimension> Placed for Array<T, D> {
    fn place(&self, number: usize) -> isize {
        index_of(number, &self.raw_dim())
            .slice()
            .iter()
            .zip(self.strides())
            .map(|(&index, stride)| index as isize * stride)
            .sum()
    }
}

fn empty<T, D: Dimension>(storage: Vec<T>) -> Array<T, D> {
    Array::from_shape_vec(D::zeros(D::NDIM.unwrap_or(1)), storage).expect("both are empty")
}

impl<T: Blank, D: Dimension> Reshape for Array<T, D> {
    fn renew(&mut self, extents: &[usize]) {
        let (&order, shape) = extents.split_last().expect("there is an order");
        let (mut items, _) = std::mem::replace(self, Self::blank()).into_raw_vec_and_offset();
        items.clear();
        items.resize_with(shape.iter().fold(1, |size, &extent| usize::strict_mul(size, extent)), T::blank);
        *self = in_order(items, shape, order);
    }
}

impl<T: Blank, D: Dimension> Blank for Array<T, D> {
    type Twin = ();

    #[inline]
    fn blank() -> Self {
        empty(Vec::new())
    }

    fn borrowed(pool: &mut Pool) -> Self {
        empty(Vec::borrowed(pool))
    }

    fn recycle(self, pool: &mut Pool) {
        Blank::recycle(self.into_raw_vec_and_offset().0, pool);
    }
}

impl<T: Blank + Record, const N: usize> Record for Owned<T, [usize; N]>
where
    Dim<[usize; N]>: Dimension,
{
    #[inline]
    fn save(&self, tape: &mut Tape) {
        match self.as_slice() {
            Some(items) => items.save(tape),
            None => self.iter().for_each(|item| item.save(tape)),
        }
        (0..=N).rev().for_each(|axis| self.extent(axis).push(tape));
    }

    #[inline]
    fn restore(&mut self, tape: &mut Tape) {
        let mut extents = [0; 8];
        extents[..=N].fill_with(|| usize::pop(tape));
        Reshape::reshape(self, &extents[..=N]);
        match self.as_slice_mut() {
            Some(items) => items.restore(tape),
            None => (0..self.len()).rev().for_each(|number| self.scattered_mut(number).restore(tape)),
        }
    }
}

impl<T: Differentiable, D: Dimension> Differentiable for Array<T, D> {
    /// Zeros are in the standard order, which is the fastest.
    fn rebuilt<const ZERO: bool>(&self) -> Self {
        if ZERO && !self.is_standard_layout() {
            return Array::from_shape_vec(self.raw_dim(), self.iter().map(T::zero_like).collect())
                .expect("the shape is the same");
        }
        self.map(T::rebuilt::<ZERO>)
    }
}

impl<T: Floats, D: Dimension> Floats for Array<T, D> {
    fn walk(&mut self, visitor: &mut impl Visitor) {
        self.iter_mut().enumerate().for_each(|(number, item)| visitor.part(Part::Index(number), item));
    }
}

impl<T, D: Dimension> Shadow<Self> for Array<T, D> {
    const FIXED: bool = false;

    #[inline]
    fn mismatch(&self, primal: &Self) -> Option<Mismatch> {
        Mismatch::shapes(primal.shape(), self.shape())
    }
}
