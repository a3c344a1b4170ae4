//! Differentiation. Tangent mode linearises. Adjoint mode linearises, plans storage, and transposes the linear part.

pub mod batch;
pub mod checkpoint;
mod early;
pub mod fixed_point;
pub mod inline;
pub mod linearise;
mod min_cut;
pub mod once;
pub mod plan;
mod recorder;
pub mod rules;
pub mod seeds;
pub mod sweeps;
pub mod trace;
mod transpose;
pub mod untape;

/// Where a reverse sweep runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Right after the forward sweep, in one function.
    Joint,
    /// In a function of its own, so that a caller can run other code in between.
    Split,
}
