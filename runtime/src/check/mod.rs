//! What the `check` option reports.
//!
//! `#[differentiate(check)]` adds `f_check`, which takes the arguments of `f`. It holds the tangent against finite
//! differences and the adjoint against the tangent, for every input and output.
//!
//! ```
//! use differentiate::check::Kind;
//! use differentiate::{differentiate, stop_gradient};
//!
//! #[differentiate(check)]
//! fn energy(x: &[f64], k: f64) -> f64 {
//!     k * x[0] * x[1].sin()
//! }
//!
//! #[differentiate(check)]
//! fn half_held(x: &[f64]) -> f64 {
//!     x[1] * stop_gradient(x[1])
//! }
//!
//! energy_check(&[1.0, 2.0], 3.0).unwrap();
//! let failure = half_held_check(&[1.0, 3.0]).unwrap_err();
//! assert_eq!((failure.kind, &*failure.input), (Kind::Tangent, "x[1]"));
//! ```

mod differences;
#[doc(hidden)]
pub(crate) mod flat;
mod search;

use std::fmt;

/// What a [`Discrepancy`] is between.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kind {
    /// The tangent differs from finite differences, which agree with each other.
    Tangent,
    /// The adjoint differs from the tangent.
    Adjoint,
    /// A derivative returns another value than the plain function does.
    Value,
    /// The function has a kink or a jump at this point, and the tangent fits one side or lies between them.
    Kink {
        /// The slope from below.
        left: f64,
        /// The slope from above.
        right: f64,
    },
    /// Finite differences disagree too much with each other to judge the tangent.
    Noisy {
        /// How far apart those of neighbouring step sizes are, at best.
        spread: f64,
    },
    /// The function returns `None` or `Err` at this point, or has no active floats, so nothing was checked.
    Nothing,
}

/// Why a check did not pass.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Discrepancy {
    /// What is at odds.
    pub kind: Kind,
    /// The input's component, such as `body.mass` or `x[3]`. Empty if none is to blame.
    pub input: String,
    /// The output's component: in `result`, or in a `&mut` parameter.
    pub output: String,
    /// What the derivative gave.
    pub found: f64,
    /// What that was held against.
    pub expected: f64,
}

impl Discrepancy {
    /// Whether a derivative is wrong, as opposed to the point being a bad one to check at.
    #[must_use]
    pub fn is_mismatch(&self) -> bool {
        matches!(self.kind, Kind::Tangent | Kind::Adjoint | Kind::Value)
    }
}

impl fmt::Display for Discrepancy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, input, output, found, expected } = self;
        let slope = format!("d {output} / d {input}");
        match kind {
            Kind::Tangent => {
                write!(
                    f,
                    "mismatch in {slope}: the tangent is {found:?}, finite differences give {expected:?}"
                )
            }
            Kind::Adjoint => {
                write!(f, "mismatch in {slope}: the adjoint is {found:?}, the tangent is {expected:?}")
            }
            Kind::Value => {
                write!(
                    f,
                    "mismatch in {output}: a derivative returns {found:?}, the plain function {expected:?}"
                )
            }
            Kind::Kink { left, right } => write!(
                f,
                "kink in {slope}: the tangent is {found:?}, the slope is {left:?} from below and {right:?} from \
                 above; check at another point"
            ),
            Kind::Noisy { spread } => write!(
                f,
                "noisy differences in {slope}: the tangent is {found:?}, finite differences give {expected:?} ± \
                 {spread:.1e}; check at another point"
            ),
            Kind::Nothing => {
                write!(f, "nothing to check: no active float goes in and comes out at this point")
            }
        }
    }
}

/// The same as `Display`, since this is what `unwrap` prints.
impl fmt::Debug for Discrepancy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Discrepancy {}
