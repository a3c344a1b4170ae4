//! rayon's iterators and `join`.

use crate::{check_hvp, noise};
use approx::assert_relative_eq;
use differentiate::{Differentiable, differentiate};
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

fn on<T: Send>(threads: usize, run: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(run)
}

/// Checks `f` on one thread, where rayon's own bits are reproducible, and holds several threads against that.
macro_rules! check {
    ($check:ident, $tangent:ident, $gradient:ident, $sizes:expr) => {
        for x in $sizes.map(|len| noise(len, 0)) {
            let all = || ($tangent(&x, &noise(x.len(), 1)), $gradient(&x));
            on(1, || $check(&x).unwrap());
            let ((value, slope), (_, gradient)) = on(1, all);
            for ((again, own_slope), (once_more, own_gradient)) in [2, 3, 5].map(|threads| on(threads, all)) {
                assert_relative_eq!(
                    [again, once_more, own_slope][..],
                    [value, value, slope],
                    epsilon = 1e-10,
                    max_relative = 1e-12
                );
                assert_relative_eq!(own_gradient[..], gradient[..], epsilon = 1e-10, max_relative = 1e-12);
            }
        }
    };
}

#[test]
fn sums_over_shared_and_own_items() {
    #[differentiate(check, gradient, hvp)]
    fn f(x: &[f64]) -> f64 {
        let scale = x[0].exp();
        let own: f64 = x.par_iter().enumerate().map(|(i, v)| (scale * v + i as f64).sin()).sum();
        let shared = (0..40).into_par_iter().map(|i| x[i * i % x.len()].powi(3) * x.iter().sum::<f64>());
        own * shared.sum::<f64>()
    }
    check!(f_check, f_tangent, f_gradient, [1, 2, 7, 131]);
    on(3, || check_hvp(&noise(9, 0), f_hvp));
}

#[test]
fn a_stencil_in_time() {
    #[differentiate(check, gradient, hvp)]
    fn f(x: &[f64]) -> f64 {
        let (mut u, mut next, n) = (x.to_vec(), x.to_vec(), x.len());
        for _ in 0..3 {
            next[1..n - 1].par_iter_mut().enumerate().for_each(|(i, out)| {
                *out = u[i + 1] + 0.2 * (1.0 + u[i + 1] * u[i + 1]) * (u[i] - 2.0 * u[i + 1] + u[i + 2]);
            });
            std::mem::swap(&mut u, &mut next);
        }
        u.par_iter().zip(x).map(|(u, x)| u * x).sum()
    }
    check!(f_check, f_tangent, f_gradient, [2, 3, 9, 203]);
    on(3, || check_hvp(&noise(19, 0), f_hvp));
}

#[test]
fn chunks_with_scratch_vectors_and_nested_loops() {
    #[differentiate(check, gradient)]
    fn f(x: &[f64]) -> f64 {
        let mut out = x.to_vec();
        out.par_chunks_mut(11).zip(x.par_chunks(11)).for_each(|(row, from)| {
            let mut scratch: Vec<f64> = from.iter().map(|v| v.cos()).collect();
            for k in 1..scratch.len() {
                scratch[k] *= scratch[k - 1];
            }
            row.par_iter_mut().zip(&scratch).for_each(|(out, by)| *out *= *out + by);
        });
        out.par_windows(2).map(|pair| pair[0] * pair[1]).sum()
    }
    check!(f_check, f_tangent, f_gradient, [1, 5, 11, 150]);
}

#[test]
fn filters_folds_reductions_and_collections() {
    #[differentiate(check, gradient)]
    fn f(x: &[f64]) -> f64 {
        let squares: Vec<f64> = x.par_iter().rev().map(|v| v * v).collect();
        let kept: Vec<f64> = x.par_iter().filter(|v| **v > 0.0).map(|v| v.ln()).collect();
        let most = x.par_iter().copied().reduce(|| -9.0, f64::max);
        let (a, b) = squares
            .par_iter()
            .map(|&v| (v, v.sin()))
            .reduce(|| (0.0, 1.0), |l, r| (l.0 + r.0, l.1 + r.1 - 1.0));
        let folded: f64 = x.par_iter().with_min_len(4).fold(|| 0.0, |sum, v| sum + v * most).sum();
        let product: f64 = x.par_iter().map(|v| 1.0 + 0.1 * v).product();
        kept.iter().zip(&squares).map(|(k, s)| k * s).sum::<f64>() + a * b + folded * product
    }
    check!(f_check, f_tangent, f_gradient, [1, 6, 45]);
    assert_eq!(f_gradient(&[]), (0.0, Vec::new()));
}

#[differentiate]
fn halves(x: &[f64]) -> f64 {
    if x.len() <= 4 {
        return x.iter().map(|v| v.exp()).sum();
    }
    let (left, right) = x.split_at(x.len() / 2);
    let (a, b) = rayon::join(|| halves(left), || halves(right));
    (a * a + b).sqrt()
}

#[test]
fn joins_that_recur_and_that_write() {
    #[differentiate(check, gradient)]
    fn f(x: &[f64]) -> f64 {
        let mut y = x.to_vec();
        let (left, right) = y.split_at_mut(x.len() / 3);
        rayon::join(
            || left.iter_mut().for_each(|v| *v = v.sin()),
            || right.iter_mut().for_each(|v| *v *= x[0]),
        );
        halves(&y)
    }
    check!(f_check, f_tangent, f_gradient, [1, 37]);
}

#[derive(Clone, Debug, Differentiable)]
struct Swarm {
    positions: Vec<[f64; 2]>,
    speeds: Vec<[f64; 2]>,
    pull: f64,
}

#[differentiate]
impl Swarm {
    fn kick(&mut self) {
        self.speeds.par_iter_mut().enumerate().for_each(|(i, speed)| {
            for other in &self.positions {
                (0..2).for_each(|k| speed[k] += self.pull * (other[k] - self.positions[i][k]).tanh());
            }
        });
        self.positions
            .par_iter_mut()
            .zip(&self.speeds)
            .for_each(|(at, speed)| (0..2).for_each(|k| at[k] += speed[k]));
    }
}

#[test]
fn fields_of_a_struct_under_checkpoints() {
    #[differentiate(check, gradient)]
    fn f(x: &[f64]) -> f64 {
        let positions: Vec<[f64; 2]> = x.iter().map(|&v| [v, v * v]).collect();
        let mut swarm = Swarm { speeds: vec![[0.0; 2]; x.len()], positions, pull: 0.05 * x[0] };
        #[differentiate(checkpoint(snapshots = 2))]
        for _ in 0..5 {
            swarm.kick();
        }
        swarm.positions.iter().map(|at| at[0] * at[1]).sum()
    }
    check!(f_check, f_tangent, f_gradient, [1, 9]);
}

#[test]
fn matrices_of_derivatives() {
    #[differentiate(jacobian, sparse_jacobian, tangents, pullback)]
    fn f(x: &[f64]) -> Vec<f64> {
        x.par_windows(3).step_by(2).map(|near| near[0] * near[2]).collect()
    }
    let (x, mut sparse) = ([1.0, 2.0, 3.0, 4.0, 5.0], differentiate::SparseMatrix::new());
    on(3, || {
        assert_eq!(f_jacobian(&x).1.as_slice(), [3.0, 0.0, 0.0, 0.0, 1.0, 5.0, 0.0, 0.0, 0.0, 3.0]);
        assert_eq!(f_tangents(&x, [&x, &[1.0; 5]]).1, [vec![6.0, 30.0], vec![4.0, 8.0]]);
        f_sparse_jacobian(&x, &mut sparse);
        assert_eq!(f_pullback(&x).1(vec![1.0, 10.0]), [3.0, 0.0, 51.0, 0.0, 30.0]);
    });
    assert_eq!(sparse.values(), [3.0, 1.0, 5.0, 3.0]);
}

#[test]
fn effects_happen_once_and_a_panic_leaves_nothing_behind() {
    fn counted(calls: &AtomicUsize) -> f64 {
        calls.fetch_add(1, Relaxed);
        2.0
    }
    #[differentiate(gradient, wrt(x))]
    fn f(x: &[f64], calls: &AtomicUsize) -> f64 {
        let mut u = x.to_vec();
        #[differentiate(checkpoint)]
        for _ in 0..2 {
            u.par_iter_mut().for_each(|v| *v = v.powi(2) * counted(calls));
        }
        u.par_iter_mut().for_each(|v| {
            assert!(*v < 1e6, "too large");
            *v *= *v;
        });
        u.iter().sum()
    }
    let calls = AtomicUsize::new(0);
    on(3, || {
        assert!(
            std::panic::catch_unwind(|| f_gradient(&[1.0, 1.0, 1e3, 1.0], &AtomicUsize::new(0))).is_err()
        );
        assert_eq!(f_gradient(&[1.0; 7], &calls), (448.0, vec![512.0; 7]));
    });
    assert_eq!(calls.into_inner(), 14);
}

#[test]
fn tasks_run_at_once() {
    /// Returns once another task has called it too.
    fn meet(arrived: &AtomicUsize) {
        arrived.fetch_add(1, Relaxed);
        let began = std::time::Instant::now();
        while arrived.load(Relaxed) < 2 {
            assert!(began.elapsed().as_secs() < 60, "the tasks take turns");
            std::thread::yield_now();
        }
    }
    #[differentiate(gradient, tangent, wrt(x))]
    fn f(x: &[f64], arrived: &AtomicUsize) -> f64 {
        let square = |v: &f64| {
            meet(arrived);
            v * v
        };
        x.par_iter().map(square).collect::<Vec<f64>>().iter().product()
    }
    assert_eq!(on(2, || f_gradient(&[1.0, 2.0], &AtomicUsize::new(0))), (4.0, vec![8.0, 4.0]));
    assert_eq!(on(2, || f_tangent(&[1.0, 2.0], &[1.0, 1.0], &AtomicUsize::new(0))), (4.0, 12.0));
}

#[differentiate]
fn horner(coefficients: &[f64], at: f64) -> f64 {
    coefficients.split_first().map_or(0.0, |(first, rest)| first + at * horner(rest, at))
}

#[test]
fn tasks_call_and_iterate() {
    #[differentiate(check, gradient)]
    fn f(x: &[f64]) -> f64 {
        let (scale, rows) = (2.0 + x[0], x.chunks(4).map(<[f64]>::to_vec).collect::<Vec<_>>());
        let root = |mut row: Vec<f64>| {
            let mut root = 1.0;
            while (root * root - scale).abs() > 1e-14 {
                root = 0.5 * (root + scale / root);
            }
            row.push(root * horner(x, 0.3 * row[0]));
            row
        };
        let mut grown: Vec<Vec<f64>> = rows.into_par_iter().map(root).collect();
        grown.par_iter_mut().for_each(|row| row.push(row.iter().product()));
        grown.par_iter().flat_map_iter(|row| row.iter().map(|v| v.sin())).sum()
    }
    check!(f_check, f_tangent, f_gradient, [1, 23]);
}

#[test]
fn generic_floats_and_foreign_items() {
    struct Sample {
        at: std::collections::VecDeque<usize>,
    }
    #[differentiate(gradient, wrt(x))]
    fn f<T: num_traits::Float + Send + Sync + std::iter::Sum>(x: &[T], samples: &[Sample]) -> T {
        samples.par_iter().map(|sample| sample.at.iter().fold(T::one(), |so_far, &k| so_far * x[k])).sum()
    }
    let samples = [[0, 1], [1, 1], [2, 0]].map(|at| Sample { at: at.into() });
    assert_eq!(on(3, || f_gradient(&[2.0_f32, 3.0, 5.0], &samples)), (25.0, vec![8.0, 8.0, 2.0]));
}

#[test]
fn a_parallel_step_keeps_within_the_budget() {
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        let mut u = x.to_vec();
        for _ in 0..x.len() {
            u = u.par_iter().zip(u.par_iter().rev()).map(|(a, b)| (a + 0.1 * b).sin()).collect();
        }
        u.iter().sum()
    }
    let x = noise(200, 0);
    on(3, || {
        let (stored, bytes) = (f_gradient(&x), differentiate::tape::peak_bytes());
        differentiate::tape::release();
        differentiate::tape::set_budget(Some(bytes / 4));
        assert_eq!(f_gradient(&x), stored);
        assert!(bytes >= 200 * 200 * 8 && differentiate::tape::peak_bytes() <= bytes / 4);
    });
}

#[test]
fn a_constant_argument_of_a_parallel_callee() {
    mod inner {
        use super::*;

        #[differentiate]
        pub fn dot(a: &[f64], b: &[f64], depth: u32) -> f64 {
            if depth > 0 { dot(b, a, depth - 1) } else { a.par_iter().zip(b).map(|(a, b)| a * b).sum() }
        }
    }
    #[differentiate(check, gradient)]
    fn f(x: &[f64]) -> f64 {
        inner::dot(x, &vec![2.0; x.len()], 1).sin() * inner::dot(x, x, 2)
    }
    check!(f_check, f_tangent, f_gradient, [1, 70]);
}

#[test]
fn an_array_that_only_tasks_use_lasts_from_one_loop_to_the_next() {
    #[differentiate(check, gradient)]
    fn f(x: &[f64]) -> f64 {
        let (mut speeds, mut u) = ([0.0; 12], x.to_vec());
        for _ in 0..x.len() {
            speeds.par_iter_mut().zip(&mut u).for_each(|(speed, u)| {
                *speed -= 0.1 * u.sin();
                *u += *speed;
            });
        }
        u.iter().sum()
    }
    check!(f_check, f_tangent, f_gradient, [12]);
}

#[test]
fn check_allows_for_the_order_of_a_sum_on_several_threads() {
    #[differentiate(check)]
    fn f(x: &[f64]) -> f64 {
        x.par_iter().with_max_len(3).map(|x| x.sin()).sum()
    }
    on(3, || f_check(&noise(200, 0)).unwrap());
}

#[test]
fn tasks_that_record_nothing_inside_a_loop_that_does() {
    #[differentiate(check, gradient)]
    fn f(x: &[f64]) -> f64 {
        let (mut y, mut product) = (x.to_vec(), 1.0);
        for factor in x {
            product = (product * factor).cos();
            y.par_iter_mut().for_each(|y| *y += product);
        }
        y[0] * product
    }
    check!(f_check, f_tangent, f_gradient, [1, 9]);
}

#[test]
fn scratch_space_and_other_consumers() {
    #[differentiate(check, gradient)]
    fn f(x: &[f64]) -> f64 {
        let mut y = vec![9.0];
        let pairs = x.par_iter().zip_eq(x);
        let wave = |scratch: &mut Vec<f64>, (a, b): (&f64, &f64)| {
            (scratch[0], scratch[1]) = (a.sin(), b.cos());
            scratch[0] * scratch[1]
        };
        pairs.map_init(|| vec![0.0; 2], wave).collect_into_vec(&mut y);
        let powers: Vec<f64> =
            (1..3).into_par_iter().flat_map(|k| y.par_iter().map(move |y| y.powi(k))).collect();
        let most = x.par_iter().filter(|&&x| x < 0.5).map(|x| x * x).reduce_with(f64::max);
        most.unwrap_or(2.0) * powers.iter().sum::<f64>()
    }
    check!(f_check, f_tangent, f_gradient, [1, 2, 45]);
}
