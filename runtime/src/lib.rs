#![doc = include_str!("../../docs/guide.md")]
#![cfg_attr(not(any(feature = "std", test)), no_std)]

extern crate alloc;

#[cfg(feature = "argmin")]
pub mod argmin;
#[cfg(feature = "std")]
pub mod check;
#[doc(hidden)]
mod checkpoint;
#[doc(hidden)]
mod contact;
mod differentiable;
#[doc(hidden)]
mod fields;
#[doc(hidden)]
mod fixed_point;
#[doc(hidden)]
mod floats;
#[doc(hidden)]
mod grid;
#[doc(hidden)]
mod lanes;
#[doc(hidden)]
mod libraries;
#[doc(hidden)]
mod link;
mod matrix;
#[doc(hidden)]
mod numbers;
#[doc(hidden)]
mod object;
#[doc(hidden)]
mod passes;
#[doc(hidden)]
mod passive;
mod real;
#[doc(hidden)]
mod shape;
pub mod simd;
mod sparse;
pub mod tape;

pub use differentiable::Differentiable;
pub use differentiate_macros::Differentiable;
#[cfg(any(optimised, feature = "always-vectorise", doc))]
pub use differentiate_macros::differentiate;
#[cfg(not(any(optimised, feature = "always-vectorise", doc)))]
pub use differentiate_macros::differentiate_unoptimised as differentiate;
pub use matrix::Matrix;
pub use real::Real;
pub use sparse::SparseMatrix;

/// Returns `value`, which annotated code then treats as a constant.
///
/// ```
/// use differentiate::{differentiate, stop_gradient};
///
/// #[differentiate(gradient)]
/// fn half_square(x: f64) -> f64 {
///     x * stop_gradient(x)
/// }
///
/// assert_eq!(half_square_gradient(3.0), (9.0, 3.0));
/// ```
#[inline]
pub fn stop_gradient<T>(value: T) -> T {
    value
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/modes.md")]
struct Modes;

#[cfg(doctest)]
#[doc = include_str!("../../docs/fixed-points.md")]
struct FixedPoints;

/// What generated code calls. Nothing here is part of the public interface.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "std")]
    pub use crate::check::{self, flat::run as run_check};
    pub use crate::checkpoint::*;
    pub use crate::contact::*;
    pub use crate::differentiable::{Differentiable, duplicate, rebuilt_all};
    pub use crate::fields::*;
    pub use crate::fixed_point::*;
    pub use crate::floats::*;
    pub use crate::grid::{Grid, Reshape, Staged, View, ViewMut, flat, lent, lent_mut};
    pub use crate::lanes::{Lanes, Mask, spread};
    pub use crate::libraries::*;
    pub use crate::link::*;
    pub use crate::matrix::Matrix;
    pub use crate::numbers::*;
    pub use crate::object::*;
    pub use crate::passes::*;
    pub use crate::passive::*;
    pub use crate::real::*;
    pub use crate::shape::*;
    pub use crate::simd::{Chosen, choose, is_wide};
    pub use crate::sparse::once::*;
    pub use crate::sparse::trace::{is_reached, reached, retraced, unite};
    pub use crate::sparse::{Fill, Medium, SparseMatrix, Survey};
    pub use crate::tape::budget::*;
    pub use crate::tape::pool::{Blank, Pool, resize, take};
    pub use crate::tape::record::{Record, Slot};
    #[cfg(feature = "rayon")]
    pub use crate::tape::tasks::task_count;
    pub use crate::tape::{Lease, Tape};
    pub use crate::{__dispatch as dispatch, __guess as guess, __unannotated as unannotated, stop_gradient};
    pub use alloc::{borrow::ToOwned, boxed::Box, vec, vec::Vec};
    pub use differentiate_macros::{
        __answer as answer, __export as export, __hooks as hooks, __import as import, __resume as resume,
    };
    pub use fearless_simd::Simd;
    pub use num_traits::{Float, NumCast};

    /// Has the methods, such as `sin`, that floats lack without `std`.
    #[cfg(feature = "std")]
    pub trait Maths {}
    #[cfg(not(feature = "std"))]
    pub use num_traits::Float as Maths;
}
