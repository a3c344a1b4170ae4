//! Views of arrays, as parameters.

use super::order::{dimension, packed_strides};
use crate::grid::{View, ViewMut};
use ndarray::{Array, ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Data, DataMut, Dimension, ShapeBuilder};

impl<T: Clone, D: Dimension> View for ArrayRef<T, D> {
    type Owned = Array<T, D>;

    /// It has gaps where the view has any, since ndarray then sums in another order.
    fn copy(&self) -> Array<T, D> {
        let has_gaps = self.as_slice_memory_order().is_none();
        let Some(first) = self.first().filter(|_| has_gaps) else { return self.to_owned() };
        let (strides, size) = packed_strides(self.shape(), self.strides());
        let shape = self.raw_dim().strides(dimension(&strides));
        // Only a broadcast view has items that overlap.
        let Ok(mut copy) = Array::from_shape_vec(shape, vec![first.clone(); size]) else {
            return self.to_owned();
        };
        ArrayRef::assign(&mut copy, self);
        copy
    }
}

impl<T: Clone, D: Dimension> ViewMut for ArrayRef<T, D> {
    fn assign(&mut self, copy: &Array<T, D>) {
        ArrayRef::assign(self, copy);
    }
}

impl<T: Clone, S: Data<Elem = T>, D: Dimension> View for ArrayBase<S, D> {
    type Owned = Array<T, D>;

    fn copy(&self) -> Array<T, D> {
        ArrayRef::copy(self)
    }
}

impl<T: Clone, S: DataMut<Elem = T>, D: Dimension> ViewMut for ArrayBase<S, D> {
    fn assign(&mut self, copy: &Array<T, D>) {
        ArrayRef::assign(self, copy);
    }
}

pub fn view<T, D: Dimension>(array: &Array<T, D>) -> ArrayView<'_, T, D> {
    array.view()
}

pub fn view_mut<T, D: Dimension>(array: &mut Array<T, D>) -> ArrayViewMut<'_, T, D> {
    array.view_mut()
}
