//! `tangents`, `pullback` and Jacobians, dense and sparse.

use crate::oracle::{noise, panic_of};
use differentiate::{Differentiable, Matrix, SparseMatrix, differentiate};
use std::cell::Cell;

thread_local!(static DRAWS: Cell<u32> = const { Cell::new(0) });

/// 1, 2, 3 and so on.
pub fn draw() -> f64 {
    DRAWS.set(DRAWS.get() + 1);
    DRAWS.get().into()
}

#[track_caller]
pub fn assert_close(got: &[f64], want: &[f64], tolerance: f64) {
    assert_eq!(got.len(), want.len());
    let is_close = |(got, want): (&f64, &f64)| (got - want).abs() <= tolerance * want.abs().max(1.0);
    assert!(got.iter().zip(want).all(is_close), "{got:?} is not {want:?}");
}

/// The Jacobian of `f` by central differences, column by column.
pub fn differences(x: &[f64], f: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    let column = |j: usize| {
        let [above, below] = [1e-6, -1e-6].map(|step| {
            let mut x = x.to_vec();
            x[j] += step;
            f(&x)
        });
        above.into_iter().zip(below).map(|(above, below)| (above - below) / 2e-6)
    };
    (0..x.len()).flat_map(column).collect()
}

pub fn dense(sparse: &SparseMatrix<f64>) -> Vec<f64> {
    let column = |j| (0..sparse.nrows()).map(move |i| sparse.get(i, j).copied().unwrap_or(0.0));
    (0..sparse.ncols()).flat_map(column).collect()
}

#[differentiate(tangents, jacobian, jacobian_into, sparse_jacobian)]
fn relax(k: f64, y: &mut [f64], steps: &mut usize) -> f64 {
    let mut old = y.to_vec();
    for _ in 0..2 {
        for i in 1..y.len() {
            y[i] = if old[i] > 0.0 { old[i] * old[i - 1] } else { k * old[i].sin() };
        }
        old.copy_from_slice(y);
        *steps += 1;
    }
    y[0] * k
}

#[test]
fn written_parameters_are_rows_and_columns_and_end_as_after_one_call() {
    for len in [1, 5, 40] {
        let x = noise(len + 1, 3);
        let plain = |x: &[f64]| {
            let mut y = x[1..].to_vec();
            let result = relax(x[0], &mut y, &mut 0);
            [y, vec![result]].concat()
        };
        let (mut y, mut steps) = (x[1..].to_vec(), 0);
        let (result, jacobian) = relax_jacobian(x[0], &mut y, &mut steps);
        assert_eq!(([y, vec![result]].concat(), steps), (plain(&x), 2));
        assert_close(jacobian.as_slice(), &differences(&x, plain), 1e-7);

        let (mut buffer, mut sparse) = (vec![f64::NAN; (len + 1).pow(2)], SparseMatrix::new());
        relax_jacobian_into(x[0], &mut x[1..].to_vec(), &mut 0, &mut buffer);
        relax_sparse_jacobian(x[0], &mut x[1..].to_vec(), &mut steps, &mut sparse);
        assert_eq!((&buffer[..], &dense(&sparse)[..], steps), (jacobian.as_slice(), jacobian.as_slice(), 4));
    }
}

#[test]
fn tangents_update_written_parameters_in_place() {
    let (mut y, mut first, mut second) = ([2.0, 3.0], [1.0, 0.0], [0.0, 1.0]);
    let result = relax_tangents(5.0, [0.0, 1.0], &mut y, [&mut first, &mut second], &mut 0);
    assert_eq!((result, y, first, second), ((10.0, [5.0, 2.0]), [2.0, 12.0], [1.0, 12.0], [0.0, 4.0]));
}

#[test]
fn wrong_shapes_panic() {
    let message = panic_of(|| relax_tangents(1.0, [0.0; 2], &mut [1.0], [&mut [0.0], &mut []], &mut 0));
    assert_eq!(message, "`y` has length 1, but its shadow has length 0");
    let message = panic_of(|| relax_jacobian_into(1.0, &mut [1.0], &mut 0, &mut [0.0; 3]));
    assert_eq!(message, "a buffer of length 3 does not fit 2×2 derivatives");
    let message = panic_of(|| ends_pullback(&[1.0, 2.0]).unwrap().1(vec![1.0]));
    assert_eq!(message, "`result` has length 2, but its shadow has length 1");
}

#[differentiate(jacobian, pullback, tangents)]
fn ends(x: &[f64]) -> Result<Vec<f64>, String> {
    if x.is_empty() {
        return Err("empty".to_string());
    }
    Ok(vec![x.iter().product(), x[x.len() - 1].exp()])
}

#[differentiate(jacobian)]
fn moments(x: &[f64]) -> Vec<f64> {
    vec![x.iter().sum(), x.iter().map(|x| x * x).sum()]
}

#[test]
fn wide_and_fallible_functions() {
    let x = noise(70, 1);
    assert_close(moments_jacobian(&x).1.as_slice(), &differences(&x, moments), 1e-7);
    assert_close(
        ends_jacobian(&x[..9]).unwrap().1.as_slice(),
        &differences(&x[..9], |x| ends(x).unwrap()),
        1e-7,
    );
    assert_eq!(ends_jacobian(&[]), Err("empty".to_string()));
    assert_eq!(ends_tangents(&[2.0, 0.0], [&[0.0, 1.0]]), Ok((vec![0.0, 1.0], [vec![2.0, 1.0]])));
    assert_eq!(moments_jacobian(&[]).1, Matrix::from_column_major(2, 0, vec![]));
}

#[test]
fn pullbacks_are_called_and_dropped_in_any_order() {
    let [first, second, third] = [&[2.0, 0.0], &[3.0, 0.0], &[4.0, 0.0]].map(|x| ends_pullback(x).unwrap().1);
    drop(second);
    assert_eq!(first(vec![1.0, 1.0]), [0.0, 3.0]);
    assert_eq!(third(vec![2.0, 0.0]), [0.0, 8.0]);
}

#[differentiate(jacobian, tangents)]
fn noisy(x: &[f64], y: &mut Vec<f64>) {
    for x in x {
        y[0] *= x;
        y.push(draw() * x);
    }
}

#[test]
fn effects_happen_once() {
    let mut y = vec![1.0];
    let ((), jacobian) = noisy_jacobian(&[2.0; 20], &mut y);
    assert_eq!((DRAWS.get(), y.len(), jacobian.nrows(), jacobian.ncols()), (20, 21, 21, 21));
    assert!((0..20).all(|j| jacobian[(j + 1, j)] == j as f64 + 1.0 && jacobian[(0, j)] == 2f64.powi(19)));
    let (mut first, mut second) = (vec![0.0], vec![1.0]);
    noisy_tangents(&[2.0], [&[1.0], &[0.0]], &mut vec![3.0], [&mut first, &mut second]);
    assert_eq!((DRAWS.get(), first, second), (21, vec![3.0, 21.0], vec![2.0, 0.0]));
}

fn neighbour(i: usize, log: &std::cell::RefCell<Vec<usize>>) -> usize {
    log.borrow_mut().push(i);
    // A call inside a call has a log of its own.
    let mut inner = SparseMatrix::new();
    drawn_sparse_jacobian(&[1.0], &mut inner);
    i / 2
}

#[differentiate(sparse_jacobian)]
fn drawn(x: &[f64]) -> f64 {
    x[0] * draw()
}

#[differentiate(sparse_jacobian, sparse_hessian, wrt(x))]
fn logged(x: &[f64], log: &std::cell::RefCell<Vec<usize>>, weight: &impl Fn(usize) -> f64) -> f64 {
    let mut total = 0.0;
    for i in 1..x.len() {
        let other = neighbour(i, log);
        total += weight(i) * draw() * x[i] * x[other];
    }
    println!("{total}");
    total
}

#[test]
fn the_sparse_modes_run_effects_once() {
    let (log, mut sparse) = (Default::default(), SparseMatrix::new());
    logged_sparse_hessian(&[1.0; 70], &log, &|i| 1.0 / i as f64, &mut sparse);
    assert_eq!((log.take(), DRAWS.replace(0)), ((1..70).collect(), 2 * 69));
    assert_close(sparse.values(), &[2.0; 2 * 69], 1e-15);
    logged_sparse_jacobian(&[1.0; 20], &log, &|i| 1.0 / i as f64, &mut sparse);
    assert_eq!((log.take().len(), sparse.get(0, 1), sparse.get(0, 16)), (19, Some(&6.0), Some(&2.0)));
}

#[derive(Clone, Debug, Differentiable, PartialEq)]
struct Joint {
    angle: f32,
    #[differentiate(skip)]
    length: f32,
    offset: [f32; 2],
}

#[differentiate]
impl Joint {
    #[differentiate(jacobian, tangents, pullback)]
    fn tip(&self) -> (f32, f32) {
        (self.offset[0] + self.length * self.angle.cos(), self.offset[1] * self.length + self.angle.sin())
    }
}

#[test]
fn methods_of_structs_in_single_precision() {
    let joint = Joint { angle: 0.0, length: 2.0, offset: [1.0, 1.0] };
    assert_eq!(joint.tip_jacobian().1.as_slice(), [0.0, 1.0, 1.0, 0.0, 0.0, 2.0f32]);
    assert_eq!(joint.tip_tangents([&joint]).1, [(1.0, 2.0)]);
    assert_eq!(joint.tip_pullback().1((1.0, 3.0)), Joint { angle: 3.0, length: 0.0, offset: [1.0, 6.0] });
}

#[differentiate(wrt(x))]
fn scale(x: &mut [f64], by: f64) {
    x.iter_mut().for_each(|x| *x = by * x.powi(2));
}

#[differentiate(jacobian, tangents, sparse_jacobian)]
fn scaled<T: num_traits::Float>(x: &[f64], k: T, y: &mut [f64]) -> T {
    y.copy_from_slice(x);
    scale(y, 3.0);
    k * k
}

#[test]
fn calls_that_are_not_inlined() {
    let (mut y, mut first, mut second, mut sparse) = ([0.0], [0.0], [0.0], SparseMatrix::new());
    let result =
        scaled_tangents(&[2.0], [&[1.0], &[2.0]], 5.0, [0.0, 1.0], &mut y, [&mut first, &mut second]);
    assert_eq!((result, y, first, second), ((25.0, [0.0, 10.0]), [12.0], [12.0], [24.0]));
    assert_eq!(scaled_jacobian(&[2.0], 5.0, &mut y).1.as_slice(), [12.0, 0.0, 0.0, 10.0, 0.0, 0.0]);
    scaled_sparse_jacobian(&[2.0], 5.0, &mut y, &mut sparse);
    assert_eq!(sparse.into_parts(), (vec![0, 1, 2, 2], vec![0, 1], vec![12.0, 10.0]));
}

#[differentiate(gradient, jacobian, pullback, tangents)]
fn borrowed(pair: (&[f64], f64), rows: &[&[f64]]) -> f64 {
    pair.0[0] * pair.1 * rows[1][0]
}

#[test]
fn floats_beside_inner_references() {
    let (pair, rows) = ((&[2.0][..], 3.0), [&[1.0][..], &[5.0]]);
    let gradient = ((vec![15.0], 10.0), vec![vec![0.0], vec![6.0]]);
    assert_eq!(borrowed_gradient(pair, &rows).1, gradient);
    assert_eq!(borrowed_pullback(pair, &rows).1(1.0), gradient);
    assert_eq!(borrowed_jacobian(pair, &rows).1.as_slice(), [15.0, 10.0, 0.0, 6.0]);
    assert_eq!(borrowed_tangents(pair, [pair], &rows, [&rows]).1, [90.0]);
}

#[differentiate(sparse_jacobian, jacobian)]
fn stencil(u: &[f64], n: usize) -> Vec<f64> {
    let mut r = vec![0.0; n * n];
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = i * n + j;
            r[at] = u[at - 1] + u[at + 1] + u[at - n] * u[at + n] - 4.0 * u[at].powi(2);
        }
    }
    r
}

#[test]
fn patterns_are_structural_and_follow_the_size() {
    let mut sparse = SparseMatrix::new();
    for n in [12, 5, 30] {
        stencil_sparse_jacobian(&vec![0.0; n * n], n, &mut sparse);
        assert_eq!(sparse.values().len(), 5 * (n - 2) * (n - 2));
        assert!(sparse.colours() <= 7);
        let u = noise(n * n, 2);
        assert_eq!(stencil_sparse_jacobian(&u, n, &mut sparse), stencil(&u, n));
        assert_close(&dense(&sparse), stencil_jacobian(&u, n).1.as_slice(), 1e-15);
    }
}

#[differentiate(sparse_jacobian)]
fn switched(x: &[f64], shift: usize) -> Vec<f64> {
    let total: f64 = x[..shift].iter().sum();
    (0..x.len()).map(|i| x[i] + 1e-9 * x[(i + shift) % x.len()].powi(2) + total).collect()
}

#[test]
fn a_function_that_leaves_its_pattern_loses_no_entry() {
    let (x, mut sparse) = (vec![1.0; 50], SparseMatrix::new());
    for shift in [0, 3, 20, 3, 20] {
        switched_sparse_jacobian(&x, shift, &mut sparse);
        let entry = |i, j| f64::from(i == j) + 2e-9 * f64::from((i + shift) % 50 == j) + f64::from(j < shift);
        let want: Vec<_> = (0..50).flat_map(|j| (0..50).map(move |i| entry(i, j))).collect();
        assert_close(&dense(&sparse), &want, 1e-15);
    }
}

/// Where `x[0]` is negative, row 0 also has a tiny entry in the column `stray`.
#[differentiate(second_order, sparse_jacobian)]
fn faint<T: num_traits::Float>(x: &[T], stray: usize) -> Vec<T> {
    let mut y: Vec<T> = x.iter().map(|&x| x * x).collect();
    if x[0] < T::zero() {
        y[0] = y[0] + x[stray] * T::min_positive_value();
    }
    y
}

#[differentiate(sparse_jacobian)]
fn faint_in_a_callee(x: &[f64], stray: usize) -> Vec<f64> {
    let mut y = faint(x, stray);
    scale(&mut y[1..], 1.0);
    y
}

#[test]
fn no_entry_is_too_small_to_be_found() {
    fn check<T: differentiate::Real + std::fmt::Debug>(
        len: usize,
        fill: fn(&[T], usize, &mut SparseMatrix<T>) -> Vec<T>,
    ) {
        let (mut x, mut sparse) = (vec![T::one(); len], SparseMatrix::new());
        fill(&x, 0, &mut sparse);
        x[0] = -T::one();
        for (earlier, stray) in [len / 2, 1, len - 1].into_iter().enumerate() {
            fill(&x, stray, &mut sparse);
            assert_eq!(sparse.get(0, stray), Some(&T::min_positive_value()));
            assert_eq!(sparse.values().len(), len + earlier + 1);
        }
    }
    check::<f64>(200, faint_sparse_jacobian);
    // The numbers of these columns differ only in what a second pass checks.
    check::<f32>(1 << 16, faint_sparse_jacobian);
    check(512, faint_in_a_callee_sparse_jacobian);
}

/// Each half of the outputs is scaled by the input in its middle.
#[differentiate(sparse_jacobian, jacobian)]
fn halved(x: &[f64], y: &mut [f32]) {
    let middle = x.len() / 2;
    if x.len() > 1 {
        let (left, right) = y.split_at_mut(middle);
        halved(&x[..middle], left);
        halved(&x[middle..], right);
    }
    y[middle] *= x[middle].max(x[0]) as f32;
}

#[test]
fn patterns_follow_recursion_casts_and_the_winners_of_max() {
    let mut sparse = SparseMatrix::new();
    for seed in [1, 2, 3, 1] {
        let (x, y) = (noise(45, seed), [1.5; 45]);
        halved_sparse_jacobian(&x, &mut { y }, &mut sparse);
        assert_close(&dense(&sparse), halved_jacobian(&x, &mut { y }).1.as_slice(), 1e-6);
        assert!(sparse.values().len() < 4 * 45);
    }
}

#[differentiate(sparse_jacobian, tangents)]
fn every_other(x: &[f64], y: &mut [f64]) {
    let mut i = 0;
    while i < x.len() {
        y[i] *= x[i];
        i += 2;
    }
    scale(y, 1.0);
}

#[test]
fn the_test_of_a_counted_loop_is_no_effect() {
    let mut sparse = SparseMatrix::new();
    every_other_sparse_jacobian(&[2.0, 5.0], &mut [3.0, 4.0], &mut sparse);
    assert_eq!(sparse.into_parts(), (vec![0, 1, 1, 2, 3], vec![0, 0, 1], vec![36.0, 24.0, 8.0]));
}

#[differentiate(jacobian, tangents)]
fn orbit(x: &[f64], snapshots: usize) -> [f64; 2] {
    let mut state = [x[0], x[1]];
    #[differentiate(checkpoint(snapshots = snapshots))]
    for x in x {
        state = [(state[0] * state[1] + x).sin(), state[0] - x * state[1]];
    }
    state
}

#[differentiate(jacobian)]
fn orbit_as_vector(x: &[f64]) -> Vec<f64> {
    orbit(x, 2).to_vec()
}

#[test]
fn checkpointed_loops() {
    let x = noise(30, 4);
    let want = differences(&x, orbit_as_vector);
    assert_close(orbit_jacobian(&x, 3).1.as_slice(), &want, 1e-7);
    assert_close(orbit_as_vector_jacobian(&x).1.as_slice(), &want, 1e-7);
}

#[differentiate(jacobian)]
fn doubled(x: &[f64]) -> Vec<f64> {
    x.iter().map(|x| 2.0 * x).collect()
}

#[test]
fn a_dense_matrix_that_cannot_fit_points_to_the_sparse_modes() {
    let message = panic_of(|| doubled_jacobian(&vec![0.0; 1 << 22]));
    assert!(message.contains("4194304×4194304") && message.contains("`sparse_jacobian`"), "{message}");
}
