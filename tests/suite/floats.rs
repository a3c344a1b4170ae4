//! Code that is generic over its float type.

use differentiate::{Differentiable, Real, differentiate};
use num_traits::{Float, FloatConst, FromPrimitive, NumCast, Zero};
use std::iter::Sum;

#[differentiate(tangent, adjoint, gradient)]
fn f<T: Float + FloatConst + FromPrimitive + Sum>(x: &[T]) -> T {
    let count = T::from_usize(x.len()).unwrap();
    let tenth: T = NumCast::from(0.1).unwrap();
    let mean = x.iter().copied().sum::<T>() / (count + T::one());
    let mut spread = T::zero();
    for &v in x {
        spread = spread + Float::powi(v - mean, 2) * v * tenth;
    }
    (spread * T::PI()).tanh() + T::from(mean.to_f64().unwrap().sin()).unwrap() + T::epsilon()
}

#[test]
fn the_vocabulary_of_num_traits() {
    sweep!(n => check!(crate::oracle::noise(n, 0)));
}

#[test]
fn each_precision_keeps_its_own_bits() {
    sweep!(n => {
        let x = crate::oracle::noise(n, 0);
        let singles: Vec<f32> = x.iter().map(|&v| v as f32).collect();
        let (value, gradient) = f_gradient(&singles);
        assert_eq!(value.to_bits(), f(&singles).to_bits());
        for (single, double) in gradient.into_iter().zip(f_gradient(&x).1) {
            approx::assert_abs_diff_eq!(<f64 as From<f32>>::from(single), double, epsilon = 1e-4);
        }
    });
}

#[test]
fn a_generic_caller() {
    fn newton<T: Real>(mut x: T) -> T {
        for _ in 0..20 {
            let (value, slope) = residual_tangent(x, T::one());
            x = x - T::from(1.0).unwrap() * value / slope;
        }
        x
    }

    #[differentiate]
    fn residual<T>(x: T) -> T
    where
        T: num_traits::Float,
    {
        x * x - T::from(4).unwrap()
    }
    assert_eq!((newton(1.0f32), newton(1.0f64)), (2.0, 2.0));
}

trait Scalar: Float + std::ops::AddAssign {}
impl Scalar for f32 {}
impl Scalar for f64 {}

#[derive(Clone, Copy, Debug, PartialEq, Differentiable)]
struct Pair<T> {
    a: T,
    b: T,
}

#[differentiate]
impl<T: Copy + std::ops::Mul<Output = T>> std::ops::Mul<T> for Pair<T> {
    type Output = Self;

    fn mul(self, k: T) -> Self {
        Pair { a: self.a * k, b: self.b * k }
    }
}

#[differentiate]
impl<T: Scalar> Pair<T> {
    fn origin() -> Self {
        Self { a: Zero::zero(), b: T::zero() }
    }

    #[differentiate(gradient)]
    fn power(&self, n: u32) -> T {
        if n == 0 {
            return self.a;
        }
        let mut next = Self::origin();
        next.a += (*self * self.b).a;
        next.b += self.b;
        next.power(n - 1)
    }
}

#[test]
fn through_a_supertrait_a_record_and_recursion() {
    assert_eq!(Pair { a: 2.0f32, b: 3.0 }.power_gradient(2), (18.0, Pair { a: 9.0, b: 12.0 }));

    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        Pair { a: x[0], b: x[1] }.power(3) * x[2]
    }
    check!();
}

#[test]
fn bounds_that_are_weaker_than_float() {
    #[differentiate]
    fn dot<T: Copy + num_traits::ConstZero + std::ops::Mul<Output = T>>(a: &[T], b: &[T]) -> T {
        a.iter().zip(b).fold(T::ZERO, |total, (&a, &b)| total + a * b)
    }
    #[differentiate(gradient)]
    fn squared(x: &[f32]) -> f32 {
        dot(x, x)
    }
    assert_eq!(dot_tangent(&[2.0], &[1.0], &[3.0], &[0.0]), (6.0, 3.0));
    assert_eq!(squared_gradient(&[2.0, 3.0]), (13.0, vec![4.0, 6.0]));
}
