//! Gradients, Jacobians and Hessians of 2 to 30 inputs, beside num-dual's types of fixed size.

#[path = "../../../support/timing.rs"]
mod timing;

use nalgebra::SVector;
use std::hint::black_box;
use timing::{fastest, time};

/// Defines each function for `f64`s, and again for num-dual's numbers in the module `dual`.
macro_rules! functions {
    ($n:literal; $(#[$($modes:tt)*] fn $name:ident($x:ident) -> $result:ty | $dual:ty $body:block)*) => {
        $(#[differentiate::differentiate($($modes)*)] fn $name($x: &[f64; $n]) -> $result $body)*

        mod dual {
            $(pub fn $name<D: num_dual::DualNum<Primitive = f64> + Copy>($x: &[D; $n]) -> $dual $body)*
        }
    };
}

/// Checks that both sides give the same derivatives, and prints their times.
fn row<const N: usize, R, A, B>(
    name: &str,
    plain: impl Fn(&[f64; N]) -> R,
    (ours, our_entries): (impl Fn(&[f64; N]) -> A, fn(&A) -> &[f64]),
    (theirs, their_entries): (impl Fn(&SVector<f64, N>) -> B, fn(&B) -> &[f64]),
) {
    let x: [f64; N] = std::array::from_fn(|i| (i as f64 + 0.5).sin());
    let (vector, got) = (SVector::from(x), ours(&x));
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-12 * b.abs().max(1.0);
    assert!(our_entries(&got).iter().zip(their_entries(&theirs(&vector))).all(is_close), "{name} differs");
    let plain_time = fastest(|| _ = black_box(&plain(black_box(&x))));
    let our_time = fastest(|| _ = black_box(&ours(black_box(&x))));
    let their_time = fastest(|| _ = black_box(&theirs(black_box(&vector))));
    println!("| {name} | {N} | {} | {} | {:.1} |", time(plain_time), time(our_time), their_time / our_time);
}

macro_rules! scalar_rows {
    ($f:ident, $adjoint:ident, $hessian:ident) => {
        let gradient = |x: &[f64; N]| {
            let mut gradient = [0.0; N];
            ($adjoint(x, &mut gradient, 1.0), gradient)
        };
        crate::row(
            concat!(stringify!($f), " | gradient"),
            $f,
            (gradient, |all| &all.1),
            (|x| num_dual::gradient(|x| dual::$f(&x.data.0[0]), x), |all| all.1.as_slice()),
        );
        let hessian = |x: &[f64; N]| {
            let (mut gradient, mut matrix) = ([0.0; N], [0.0; N * N]);
            ($hessian(x, &mut gradient, &mut matrix), gradient, matrix)
        };
        crate::row(
            concat!(stringify!($f), " | Hessian"),
            $f,
            (hessian, |all| &all.2),
            (|x| num_dual::hessian(|x| dual::$f(&x.data.0[0]), x), |all| all.2.as_slice()),
        );
    };
}

macro_rules! vector_row {
    ($f:ident, $jacobian:ident) => {
        let jacobian = |x: &[f64; N]| {
            let mut matrix = [0.0; N * N];
            ($jacobian(x, &mut matrix), matrix)
        };
        crate::row(
            concat!(stringify!($f), " | Jacobian"),
            $f,
            (jacobian, |all| &all.1),
            (
                |x| num_dual::jacobian(|x| crate::SVector::from(dual::$f(&x.data.0[0])), x),
                |all| all.1.as_slice(),
            ),
        );
    };
}

macro_rules! sizes {
    ($($module:ident $n:literal)*) => {
        $(mod $module {
            const N: usize = $n;

            functions! { $n;
                #[adjoint, hessian_into]
                fn rosenbrock(x) -> f64 | D {
                    let term = |i: usize| (x[i] - x[i - 1] * x[i - 1]).powi(2) * 100.0 + (x[i - 1] - 1.0).powi(2);
                    (2..$n).fold(term(1), |sum, i| sum + term(i))
                }

                #[adjoint, hessian_into]
                fn log_sum_exp(x) -> f64 | D {
                    (1..$n).fold(x[0].exp(), |sum, i| sum + x[i].exp()).ln()
                }

                #[jacobian_into]
                fn broyden(x) -> [f64; $n] | [D; $n] {
                    let mut y = x.map(|x| x * 3.0 - x * x * 2.0 + 1.0);
                    for i in 1..$n {
                        y[i] -= x[i - 1];
                        y[i - 1] -= x[i] * 2.0;
                    }
                    y
                }

                #[jacobian_into]
                fn normalise(x) -> [f64; $n] | [D; $n] {
                    let length = (1..$n).fold(x[0] * x[0], |sum, i| sum + x[i] * x[i]).sqrt();
                    x.map(|x| x / length)
                }
            }

            pub fn rows() {
                scalar_rows!(rosenbrock, rosenbrock_adjoint, rosenbrock_hessian_into);
                scalar_rows!(log_sum_exp, log_sum_exp_adjoint, log_sum_exp_hessian_into);
                vector_row!(broyden, broyden_jacobian_into);
                vector_row!(normalise, normalise_jacobian_into);
            }
        })*

        fn main() {
            println!("| Function | Mode | Inputs | Plain | Ours | num-dual/ours |\n| --- | --- | --- | --- | --- | --- |");
            $($module::rows();)*
        }
    };
}

sizes!(two 2 four 4 ten 10 thirty 30);
