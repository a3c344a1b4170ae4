//! Our traits for nalgebra's types.

mod kernels;
mod views;

pub use kernels::*;
pub use nalgebra::*;
pub use views::*;

use crate::__private::{
    Blank, Differentiable, Floats, Grid, Mismatch, Pool, Record, Reshape, Shadow, Slot, Tape, Visitor,
};

type Fixed<T, const R: usize, const C: usize> = Matrix<T, Const<R>, Const<C>, ArrayStorage<T, R, C>>;
type OnHeap<T, R, C> = Matrix<T, R, C, VecStorage<T, R, C>>;

composite!([T, const R: usize, const C: usize] Fixed<T, R, C>, |m| { columns: [[T; R]; C] = &m.data.0, &mut m.data.0; } => Self::from_array_storage(ArrayStorage(columns)));
composite!([T: Scalar, const D: usize] Point<T, D>, |p| { coords: SVector<T, D> = &p.coords, &mut p.coords; } => Self { coords });
composite!([T, const D: usize] Translation<T, D>, |t| { vector: SVector<T, D> = &t.vector, &mut t.vector; } => Self { vector });
composite!([T] Quaternion<T>, |q| { coords: Vector4<T> = &q.coords, &mut q.coords; } => Self { coords });
composite!([V] Unit<V>, |u| { value: V = u.as_ref(), u.as_mut_unchecked(); } => Self::new_unchecked(value));
composite!([T: Scalar, const D: usize] Rotation<T, D>, |r| { matrix: SMatrix<T, D, D> = r.matrix(), r.matrix_mut_unchecked(); } => Self::from_matrix_unchecked(matrix));
composite!([T, R, const D: usize] Isometry<T, R, D>, |i| {
    rotation: R = &i.rotation, &mut i.rotation;
    translation: Translation<T, D> = &i.translation, &mut i.translation;
} => Self { rotation, translation });

macro_rules! contiguous {
    ($([$($generics:tt)*] $ty:ty, $item:ty, |$this:ident| $shared:expr, $mutable:expr $(, $extents:expr)?;)*) => {$(
        impl<$($generics)*> Grid for $ty {
            type Item = $item;

            #[inline(always)]
            fn contiguous(&self) -> Option<&[$item]> {
                let $this = self;
                Some($shared)
            }

            #[inline(always)]
            fn contiguous_mut(&mut self) -> Option<&mut [$item]> {
                let $this = self;
                Some($mutable)
            }

            $(
                #[inline(always)]
                fn extent(&self, axis: usize) -> usize {
                    let $this = self;
                    $extents[axis]
                }
            )?
        }
    )*};
}
contiguous! {
    [T, const R: usize, const C: usize] Fixed<T, R, C>, T, |m| m.data.0.as_flattened(), m.data.0.as_flattened_mut();
    [V] Unit<V>, V, |u| std::slice::from_ref(u.as_ref()), std::slice::from_mut(u.as_mut_unchecked());
    [T: Scalar, const D: usize] Rotation<T, D>, SMatrix<T, D, D>, |r| std::slice::from_ref(r.matrix()), std::slice::from_mut(r.matrix_mut_unchecked());
}

/// `extent`, unless the type fixes it.
fn dimension<D: Dim>(extent: usize) -> D {
    D::from_usize(D::try_to_usize().unwrap_or(extent))
}

macro_rules! dynamic {
    ($([$($generics:tt)*] $rows:ty, $cols:ty;)*) => {$(
        contiguous! {
            [T: Scalar, $($generics)*] OnHeap<T, $rows, $cols>, T, |m| m.as_slice(), m.as_mut_slice(), [m.nrows(), m.ncols()];
        }

        impl<T: Scalar + Blank, $($generics)*> Reshape for OnHeap<T, $rows, $cols> {
            fn renew(&mut self, extents: &[usize]) {
                let (rows, cols): ($rows, $cols) = (dimension(extents[0]), dimension(extents[1]));
                let mut items: Vec<T> = std::mem::replace(self, Self::blank()).data.into();
                items.clear();
                items.resize_with(rows.value().strict_mul(cols.value()), T::blank);
                *self = Self::from_data(VecStorage::new(rows, cols, items));
            }
        }

        impl<T: Scalar + Blank, $($generics)*> Blank for OnHeap<T, $rows, $cols> {
            type Twin = ();

            #[inline]
            fn blank() -> Self {
                Self::from_data(VecStorage::new(dimension(0), dimension(0), Vec::new()))
            }

            fn borrowed(pool: &mut Pool) -> Self {
                Self::from_data(VecStorage::new(dimension(0), dimension(0), Vec::borrowed(pool)))
            }

            fn recycle(self, pool: &mut Pool) {
                Blank::recycle(Vec::from(self.data), pool);
            }
        }

        impl<T: Scalar + Blank + Record, $($generics)*> Record for OnHeap<T, $rows, $cols> {
            #[inline]
            fn save(&self, tape: &mut Tape) {
                self.as_slice().save(tape);
                [self.ncols(), self.nrows()].into_iter().for_each(|extent| extent.push(tape));
            }

            #[inline]
            fn restore(&mut self, tape: &mut Tape) {
                self.reshape(&[usize::pop(tape), usize::pop(tape)]);
                self.as_mut_slice().restore(tape);
            }
        }

        impl<T: Scalar + Differentiable, $($generics)*> Differentiable for OnHeap<T, $rows, $cols> {
            fn rebuilt<const ZERO: bool>(&self) -> Self {
                let (rows, cols) = self.shape_generic();
                Self::from_data(VecStorage::new(rows, cols, self.data.as_vec().rebuilt::<ZERO>()))
            }
        }

        impl<T: Scalar + Floats, $($generics)*> Floats for OnHeap<T, $rows, $cols> {
            fn walk(&mut self, visitor: &mut impl Visitor) {
                self.as_mut_slice().walk(visitor);
            }
        }

        impl<T: Scalar + Shadow<T>, $($generics)*> Shadow<Self> for OnHeap<T, $rows, $cols> {
            const FIXED: bool = false;

            #[inline]
            fn mismatch(&self, primal: &Self) -> Option<Mismatch> {
                Mismatch::shapes(&[primal.nrows(), primal.ncols()], &[self.nrows(), self.ncols()])
                    .or_else(|| self.as_slice().mismatch(primal.as_slice()))
            }
        }
    )*};
}
dynamic! {
    [C: Dim] Dyn, C;
    [const R: usize] Const<R>, Dyn;
}
