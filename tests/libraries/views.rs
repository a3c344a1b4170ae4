//! Views as parameters.

use crate::noise;
use differentiate::differentiate;
use nalgebra::{DMatrix, DMatrixView, DVector, DVectorView, DVectorViewMut, dvector};
use ndarray::prelude::*;

#[differentiate]
fn squared(row: ArrayView1<f64>) -> f64 {
    row.dot(&row)
}

#[differentiate]
fn total(table: &ArrayRef2<f64>) -> f64 {
    table.rows().into_iter().map(squared).sum()
}

#[test]
fn helpers_take_views() {
    #[differentiate(check)]
    fn f(a: &Array2<f64>, x: &[f64]) -> f64 {
        let table = ArrayView2::from_shape((2, 2), x).unwrap();
        total(a) * total(&table.t()) + squared(a.column(0)) * squared(ArrayView1::from(&x[1..]))
    }
    f_check(&Array::from_shape_vec((2, 3), noise(6, 0)).unwrap(), &noise(4, 1)).unwrap();
}

#[test]
fn the_shadow_of_a_view_is_a_mutable_view() {
    let (table, mut shadow) = (array![[1.0, 2.0], [3.0, 4.0]], Array2::ones((2, 2)));
    assert_eq!(squared_adjoint(table.column(1), &mut shadow.row_mut(0), 0.5), 20.0);
    assert_eq!(total_adjoint(&table, &mut shadow, 1.0), 30.0);
    assert_eq!(shadow, array![[5.0, 9.0], [7.0, 9.0]]);
    assert_eq!(squared_tangent(table.column(0), table.row(0)), (10.0, 14.0));
}

#[test]
fn a_view_with_gaps_keeps_the_bits_of_its_sums() {
    fn largest(data: ArrayView2<f64>) -> f64 {
        data.fold(0.0, |most, &x| x.max(most))
    }
    #[differentiate(check, gradient, hvp, tangents, wrt(x))]
    fn f(x: ArrayView2<f64>, data: ArrayView2<f64>, extra: ArrayView2<f64>) -> f64 {
        x.sum() * (&x * &data).sum() * largest(extra)
    }
    let table = Array::from_shape_vec((20, 30), noise(600, 0)).unwrap();
    let (x, data) = (table.slice(s![..;2, 3..20]), table.slice(s![..10, ..17;-1]));
    f_check(x, data, data).unwrap();
    let (value, gradient) = f_gradient(x, data, data);
    assert_eq!((value.to_bits(), gradient.dim()), (f(x, data, data).to_bits(), (10, 17)));
    approx::assert_relative_eq!(f_tangents(x, [x, data], data, data).1[0], 2.0 * value, max_relative = 1e-12);
    approx::assert_relative_eq!((f_hvp(x, x, data, data).2 - gradient).abs().sum(), 0.0, epsilon = 1e-9);
}

#[test]
fn a_mutable_view_is_an_output() {
    #[differentiate(check, tangents, wrt(a))]
    fn apply(a: DMatrixView<f64>, x: &[f64], mut y: DVectorViewMut<f64>) {
        y += a * DVectorView::from_slice(x, x.len());
        y[0] *= y[1];
    }
    let (a, mut y) = (DMatrix::from_vec(2, 2, vec![1.0, 2.0, 3.0, 4.0]), DVector::zeros(3));
    apply_check(a.as_view(), &[1.0, 1.0], y.rows_mut(1, 2)).unwrap();
    let mut dy = DVector::zeros(2);
    apply_tangent(a.as_view(), a.as_view(), &[1.0, 1.0], y.rows_mut(1, 2), dy.as_view_mut());
    assert_eq!((y, dy), (dvector![0.0, 24.0, 6.0], dvector![48.0, 6.0]));
}
