//! Derivatives whose values are known.

use alloc::{boxed::Box, vec, vec::Vec};
use differentiate::{Differentiable, SparseMatrix, differentiate, tape};
use num_traits::Float;

#[derive(Differentiable, Debug, PartialEq)]
struct Arm {
    lengths: [f32; 2],
}

#[differentiate(tangent, adjoint, jacobian_into, wrt(angles))]
fn tip(angles: &[f32; 2], arm: &Arm) -> [f32; 2] {
    let (mut heading, mut at) = (0.0, [0.0; 2]);
    for (angle, length) in angles.iter().zip(arm.lengths) {
        heading += angle;
        at = [at[0] + length * heading.cos(), at[1] + length * heading.sin()];
    }
    at
}

#[differentiate(gradient)]
fn reach(arm: &Arm) -> f32 {
    arm.lengths[0].powi(2) + libm::sqrtf(arm.lengths[1])
}

pub fn without_a_heap() {
    let arm = Arm { lengths: [2.0, 1.0] };
    assert_eq!(tip_tangent(&[0.0; 2], &[1.0, 1.0], &arm), ([3.0, 0.0], [0.0, 4.0]));

    let mut torques = [0.0; 2];
    tip_adjoint(&[0.0; 2], &mut torques, &arm, [0.0, 1.0]);
    assert_eq!(torques, [3.0, 1.0]);

    let mut jacobian = [0.0; 4];
    tip_jacobian_into(&[0.0; 2], &arm, &mut jacobian);
    assert_eq!(jacobian, [0.0, 3.0, 0.0, 1.0]);

    assert_eq!(reach_gradient(&arm), (5.0, Arm { lengths: [4.0, 0.5] }));
}

#[differentiate(gradient, hessian)]
fn total(x: &[f64]) -> f64 {
    let scale = Box::new(x[0]);
    let grown: Vec<f64> = x.iter().map(|x| x.exp()).collect();
    *scale * grown.iter().sum::<f64>()
}

#[differentiate(sparse_jacobian, jacobian)]
fn products(x: &[f64]) -> Vec<f64> {
    x.windows(2).map(|pair| pair[0] * pair[1]).collect()
}

#[differentiate(tangent, gradient)]
fn settle(mut x: f64, steps: usize) -> f64 {
    for _ in 0..steps {
        x = x.sin();
    }
    x
}

pub fn with_a_heap() {
    assert_eq!(total_gradient(&[0.0; 40]).1[..2], [40.0, 0.0]);
    assert_eq!(total_hessian(&[0.0; 2]).2.as_slice(), [2.0, 1.0, 1.0, 0.0]);

    let mut sparse = SparseMatrix::new();
    products_sparse_jacobian(&[2.0, 3.0, 5.0], &mut sparse);
    assert_eq!(sparse.values(), [3.0, 2.0, 5.0, 3.0]);
    assert_eq!(products_jacobian(&[2.0, 3.0]).1.into_vec(), vec![3.0, 2.0]);

    assert_eq!((tape::set_budget(Some(4096)), tape::budget()), (None, 4096));
    let ((value, slope), expected) = (settle_gradient(1.0, 10_000), settle_tangent(1.0, 1.0, 10_000));
    assert_eq!(value, settle(1.0, 10_000));
    assert!((slope / expected.1 - 1.0).abs() < 1e-10);
}
