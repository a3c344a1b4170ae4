//! Exact and approximate equality. Matrices of different shapes are never equal.

use crate::SparseMatrix;
use num_traits::Zero;

impl<T: Zero> SparseMatrix<T> {
    /// A pattern depends on the calls that have filled it, so an entry that is not stored counts as zero.
    fn agrees(&self, other: &Self, test: impl Fn(&T, &T) -> bool) -> bool {
        let zero = T::zero();
        (self.nrows(), self.ncols()) == (other.nrows(), other.ncols())
            && self.entries().all(|(row, column, a)| test(a, other.get(row, column).unwrap_or(&zero)))
            && other.entries().all(|(row, column, b)| self.get(row, column).is_some() || test(&zero, b))
    }
}

impl<T: Zero + PartialEq> PartialEq for SparseMatrix<T> {
    fn eq(&self, other: &Self) -> bool {
        self.agrees(other, T::eq)
    }
}

#[cfg(feature = "approx")]
mod approx {
    use crate::{Matrix, SparseMatrix};
    use approx_0_7::{AbsDiffEq, RelativeEq, UlpsEq};
    use num_traits::Zero;

    impl<T> Matrix<T> {
        fn agrees(&self, other: &Self, test: impl Fn(&T, &T) -> bool) -> bool {
            (self.nrows, self.ncols) == (other.nrows, other.ncols)
                && self.data.iter().zip(&other.data).all(|(a, b)| test(a, b))
        }
    }

    macro_rules! entry_by_entry {
        ($($matrix:ident)*) => {$(
            impl<T: Zero + AbsDiffEq<Epsilon: Copy>> AbsDiffEq for $matrix<T> {
                type Epsilon = T::Epsilon;

                fn default_epsilon() -> T::Epsilon {
                    T::default_epsilon()
                }

                fn abs_diff_eq(&self, other: &Self, epsilon: T::Epsilon) -> bool {
                    self.agrees(other, |a, b| a.abs_diff_eq(b, epsilon))
                }
            }

            impl<T: Zero + RelativeEq<Epsilon: Copy>> RelativeEq for $matrix<T> {
                fn default_relative_epsilon() -> T::Epsilon {
                    T::default_relative_epsilon()
                }

                fn default_max_relative() -> T::Epsilon {
                    T::default_max_relative()
                }

                fn relative_eq(&self, other: &Self, epsilon: T::Epsilon, max_relative: T::Epsilon) -> bool {
                    self.agrees(other, |a, b| a.relative_eq(b, epsilon, max_relative))
                }
            }

            impl<T: Zero + UlpsEq<Epsilon: Copy>> UlpsEq for $matrix<T> {
                fn default_max_ulps() -> u32 {
                    T::default_max_ulps()
                }

                fn ulps_eq(&self, other: &Self, epsilon: T::Epsilon, max_ulps: u32) -> bool {
                    self.agrees(other, |a, b| a.ulps_eq(b, epsilon, max_ulps))
                }
            }
        )*};
    }
    entry_by_entry!(Matrix SparseMatrix);
}
