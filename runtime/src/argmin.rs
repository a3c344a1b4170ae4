//! Annotated functions as problems for argmin's solvers.

use crate::Matrix;
use argmin::core::{CostFunction, Error, Gradient, Hessian};
use core::marker::PhantomData;

/// A function of a slice with its derivatives, which argmin's `Executor` takes.
///
/// Parameters and gradients are `Vec`s. Closures supply any further arguments.
///
/// ```
/// use argmin::core::Gradient;
/// use differentiate::{argmin::Problem, differentiate};
///
/// #[differentiate(gradient)]
/// fn bowl(x: &[f64]) -> f64 {
///     x[0] * x[0] + 3.0 * x[1] * x[1]
/// }
///
/// let problem = Problem::new(bowl, bowl_gradient);
/// assert_eq!(problem.gradient(&vec![1.0, 1.0]).unwrap(), [2.0, 6.0]);
/// ```
#[derive(Clone, Copy)]
pub struct Problem<T, C, G, H = ()> {
    cost: C,
    gradient: G,
    hessian: H,
    float: PhantomData<T>,
}

impl<T, C: Fn(&[T]) -> T, G: Fn(&[T]) -> (T, Vec<T>)> Problem<T, C, G> {
    /// The problem of minimising `f`, given `f` and `f_gradient`.
    pub fn new(cost: C, gradient: G) -> Self {
        Self { cost, gradient, hessian: (), float: PhantomData }
    }

    /// Adds `f_hessian`, for `NewtonCG` and `TrustRegion`. They get its rows as `Vec`s.
    pub fn with_hessian<H: Fn(&[T]) -> (T, Vec<T>, Matrix<T>)>(self, hessian: H) -> Problem<T, C, G, H> {
        Problem { cost: self.cost, gradient: self.gradient, hessian, float: PhantomData }
    }
}

impl<T, C: Fn(&[T]) -> T, G, H> CostFunction for Problem<T, C, G, H> {
    type Param = Vec<T>;
    type Output = T;

    fn cost(&self, x: &Vec<T>) -> Result<T, Error> {
        Ok((self.cost)(x))
    }
}

impl<T, C, G: Fn(&[T]) -> (T, Vec<T>), H> Gradient for Problem<T, C, G, H> {
    type Param = Vec<T>;
    type Gradient = Vec<T>;

    fn gradient(&self, x: &Vec<T>) -> Result<Vec<T>, Error> {
        Ok((self.gradient)(x).1)
    }
}

impl<T: Copy, C, G, H: Fn(&[T]) -> (T, Vec<T>, Matrix<T>)> Hessian for Problem<T, C, G, H> {
    type Param = Vec<T>;
    type Hessian = Vec<Vec<T>>;

    fn hessian(&self, x: &Vec<T>) -> Result<Vec<Vec<T>>, Error> {
        let (.., matrix) = (self.hessian)(x);
        Ok((0..matrix.nrows()).map(|row| matrix.row(row).copied().collect()).collect())
    }
}
