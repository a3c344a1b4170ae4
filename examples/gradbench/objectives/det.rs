//! A determinant by expansion in minors: scalar arithmetic under deep recursion.

use differentiate::differentiate;

pub use annotated::*;

#[differentiate]
mod annotated {
    /// The determinant of the row-major `n` by `n` matrix `a`, in `O(n!)` operations.
    #[differentiate(tangent, adjoint)]
    pub fn determinant(a: &[f64], n: usize) -> f64 {
        let mut next = vec![0; n + 1];
        for column in 0..n {
            next[column] = column + 1;
        }
        minor(a, n, 0, &mut next)
    }

    /// The determinant of the rows from `row` down and of the columns that are left.
    ///
    /// Those columns form a linked list whose head is `next[n]`, so striking one out copies nothing.
    fn minor(a: &[f64], n: usize, row: usize, next: &mut [usize]) -> f64 {
        if row + 1 == n {
            return a[row * n + next[n]];
        }
        let mut total = 0.0;
        let mut sign = 1.0;
        let mut previous = n;
        for _ in row..n {
            let column = next[previous];
            next[previous] = next[column];
            total += sign * a[row * n + column] * minor(a, n, row + 1, next);
            next[previous] = column;
            previous = column;
            sign = -sign;
        }
        total
    }
}
