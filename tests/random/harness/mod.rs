//! What is compiled along with each batch of programs: it runs them, and prints a line for each.
//!
//! For a batch in single precision, the name of the float type is replaced throughout this directory.

pub mod dual;

use differentiate::simd::{self, Width};
use differentiate::{SparseMatrix, tape};
use dual::{Dual, FUEL, GaveUp, Rate};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub type Plain<T> = fn(&[T], &mut [T], T, &[T], &[usize], usize) -> T;
type Tangent = fn(&[f64], &[f64], &mut [f64], &mut [f64], f64, f64, &[f64], &[usize], usize) -> (f64, f64);
type Adjoint =
    fn(&[f64], &mut [f64], &mut [f64], &mut [f64], f64, &mut f64, &[f64], &[usize], usize, f64) -> f64;

pub struct Subject {
    pub oracle: Plain<Dual>,
    pub plain: Plain<f64>,
    pub tangent: Tangent,
    pub adjoint: Adjoint,
    pub orders: Option<Orders>,
}

type Jacobian = fn(&[f64], &mut [f64], f64, &[f64], &[usize], usize) -> (f64, differentiate::Matrix<f64>);
type Hvp = fn(&[f64], &[f64], &[f64], &[usize], usize) -> (f64, Vec<f64>, Vec<f64>);
type SparseJacobian = fn(&[f64], &mut [f64], f64, &[f64], &[usize], usize, &mut SparseMatrix<f64>) -> f64;
type SparseHessian = fn(&[f64], &[f64], &[usize], usize, &mut SparseMatrix<f64>) -> (f64, Vec<f64>);

/// The Jacobian, and derivatives of a weighted sum of the outputs.
pub struct Orders {
    pub jacobian: Jacobian,
    pub hvp: Hvp,
    pub sparse: Option<(SparseJacobian, SparseHessian)>,
}

/// The length of the arrays and the value of `m`. Most lengths leave tails after blocks of lanes, and one leaves none.
const SHAPES: [(usize, usize); 8] = [(4, 0), (5, 2), (11, 1), (19, 3), (37, 0), (43, 2), (64, 3), (70, 1)];

/// The arguments. `active` is `x`, `y` and `k` end to end, and the outputs are `y` and the result.
struct Point {
    active: Vec<f64>,
    c: Vec<f64>,
    order: Vec<usize>,
    m: usize,
}

/// Scattered values between -1 and 1.
fn noise(len: usize, seed: usize) -> Vec<f64> {
    (1..=len).map(|i| ((i * i * 7 + i * seed * 13 + seed) as f64 * 0.618).sin()).collect()
}

fn parts<T: Copy>(active: &[T]) -> (&[T], Vec<T>, T) {
    let n = active.len() / 2;
    (&active[..n], active[n..2 * n].to_vec(), active[2 * n])
}

/// What a call leaves in `y`, followed by its result unless it panics.
fn outputs<T>(mut y: Vec<T>, call: impl FnOnce(&mut [T]) -> T) -> Vec<T> {
    let result = catch_unwind(AssertUnwindSafe(|| call(&mut y)));
    match result {
        Err(panic) if panic.is::<GaveUp>() => y.clear(),
        _ => y.extend(result),
    }
    y
}

/// What `run` gives within about the least budget at which it `fits`, so that time-stepping loops take checkpoints.
fn tightly<T>(run: impl Fn() -> T, fits: impl Fn(&T) -> bool) -> T {
    let within = |power: u32| {
        tape::set_budget(Some(1 << power));
        Some(run()).filter(&fits)
    };
    let outcome = (6..22).find_map(within);
    tape::set_budget(None);
    outcome.unwrap_or_else(run)
}

/// The first output whose bits differ, or that only one side has.
fn first_difference(a: &[f64], b: &[f64]) -> Option<usize> {
    let bits =
        |values: &[f64], k: usize| values.get(k).map(|value| (!value.is_nan()).then(|| value.to_bits()));
    (0..a.len().max(b.len())).find(|&k| bits(a, k) != bits(b, k))
}

fn agrees(found: f64, expected: Rate) -> bool {
    (found - expected.slope).abs() <= 1000.0 * f64::EPSILON * expected.scale
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn sparse_product(matrix: &SparseMatrix<f64>, vector: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; matrix.nrows()];
    for (slots, factor) in matrix.column_starts().windows(2).zip(vector) {
        (slots[0]..slots[1]).for_each(|at| product[matrix.row_indices()[at]] += matrix.values()[at] * factor);
    }
    product
}

impl Point {
    fn new(n: usize, m: usize) -> Self {
        let mut active = noise(2 * n + 1, n);
        // Ties and zeros, at some of the shapes.
        if m == 2 {
            active[..2 * n].iter_mut().for_each(|x| *x = (*x * 3.0 + 4.0).round() / 4.0 - 1.0);
        }
        Self { active, c: noise(n, n + 1), order: (0..n).map(|i| (i * i + m) % n).collect(), m }
    }

    /// Nothing, if the oracle declines.
    fn oracle(&self, subject: &Subject, along: &[f64], across: &[f64]) -> Vec<Dual> {
        let active: Vec<_> =
            (0..along.len()).map(|i| Dual::input(self.active[i], along[i], across[i])).collect();
        let ((x, y, k), c) = (parts(&active), self.c.iter().map(|&c| Dual::constant(c)).collect::<Vec<_>>());
        FUEL.set(4000);
        outputs(y, |y| (subject.oracle)(x, y, k, &c, &self.order, self.m))
    }

    fn plain(&self, subject: &Subject) -> Vec<f64> {
        let (x, y, k) = parts(&self.active);
        outputs(y, |y| (subject.plain)(x, y, k, &self.c, &self.order, self.m))
    }

    /// The outputs and their tangents.
    fn tangent(&self, subject: &Subject, direction: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let ((x, y, k), (dx, mut dy, dk)) = (parts(&self.active), parts(direction));
        let values = outputs(y, |y| {
            let (value, slope) = (subject.tangent)(x, dx, y, &mut dy, k, dk, &self.c, &self.order, self.m);
            dy.push(slope);
            value
        });
        (values, dy)
    }

    /// The outputs and the adjoints of the inputs, whose shadows start from `before`.
    fn adjoint(&self, subject: &Subject, seed: &[f64], before: f64) -> (Vec<f64>, Vec<f64>) {
        let ((x, y, k), n) = (parts(&self.active), self.c.len());
        let (mut dx, mut dy, mut dk) = (vec![before; n], seed[..n].to_vec(), before);
        let values = outputs(y, |y| {
            (subject.adjoint)(x, &mut dx, y, &mut dy, k, &mut dk, &self.c, &self.order, self.m, seed[n])
        });
        (values, dx.iter().map(|dx| dx - before).chain(dy).chain([dk - before]).collect())
    }

    /// The sparse Jacobian and Hessian, in matrices that have the patterns of another point if the program runs there.
    fn sparse(&self, subject: &Subject, fill: (SparseJacobian, SparseHessian)) -> [SparseMatrix<f64>; 2] {
        let ([mut jacobian, mut hessian], zeros) = (<[_; 2]>::default(), vec![0.0; self.active.len()]);
        let other = Self { active: noise(zeros.len(), 4), ..Self::new(self.c.len(), self.m) };
        let runs = other.oracle(subject, &zeros, &zeros).len() > self.c.len();
        for Self { active, c, order, m } in runs.then_some(&other).into_iter().chain([self]) {
            let (x, mut y, k) = parts(active);
            fill.0(x, &mut y, k, c, order, *m, &mut jacobian);
            fill.1(active, c, order, *m, &mut hessian);
        }
        [jacobian, hessian]
    }

    /// Holds the Jacobian, and the Hessian between two directions, against the oracle.
    fn check_orders(&self, subject: &Subject, orders: &Orders, direction: &[f64]) -> Result<(), String> {
        let across = noise(direction.len(), 8);
        let expected = self.oracle(subject, direction, &across);
        let (Self { active, c, order, m }, (x, mut y, k)) = (self, parts(&self.active));
        let (result, jacobian) = (orders.jacobian)(x, &mut y, k, c, order, *m);
        for (row, (value, &dual)) in y.iter().chain([&result]).zip(&expected).enumerate() {
            let found = (0..active.len()).map(|column| jacobian[(row, column)] * direction[column]).sum();
            if *value != dual.value || !agrees(found, dual.along) {
                return Err(format!(
                    "jacobian: row {row} gives {value} and {found}, not {} and {}",
                    dual.value, dual.along.slope
                ));
            }
        }
        let weights = c.iter().chain([&1.0]);
        let total: Dual = expected.iter().zip(weights).map(|(dual, &c)| dual * Dual::constant(c)).sum();
        let hvp = || catch_unwind(|| (orders.hvp)(active, direction, c, order, *m));
        let (_, gradient, product) = tightly(hvp, Result::is_ok).map_err(|_| "hvp panics")?;
        let mut all = vec![
            ("hvp-gradient", dot(&gradient, direction), total.along),
            ("hvp", dot(&product, &across), total.mixed),
        ];
        if let Some(fill) = orders.sparse {
            let [rows, curvatures] =
                self.sparse(subject, fill).map(|matrix| sparse_product(&matrix, direction));
            all.extend(
                rows.into_iter().zip(&expected).map(|(found, dual)| ("sparse_jacobian", found, dual.along)),
            );
            all.push(("sparse_hessian", dot(&curvatures, &across), total.mixed));
        }
        for (name, found, rate) in all {
            if rate.scale.is_finite() && !agrees(found, rate) {
                return Err(format!("{name} gives {found}, not {}", rate.slope));
            }
        }
        Ok(())
    }

    /// Returns whether there was a derivative, other than zero, to compare.
    fn check(&self, subject: &Subject) -> Result<bool, String> {
        let (n, direction) = (self.c.len(), noise(self.active.len(), 3));
        let expected = self.oracle(subject, &direction, &vec![0.0; direction.len()]);
        if expected.is_empty() {
            return Ok(false);
        }
        let plain = self.plain(subject);
        // The optimiser may fold a call into libm to other bits than it has at run time.
        if first_difference(&plain, &expected.iter().map(|dual| dual.value).collect::<Vec<_>>()).is_some() {
            return Ok(false);
        }
        let is_usable = |dual: &Dual| dual.along.scale.is_finite() && dual.value.is_finite();
        let (seed, before) = (noise(n + 1, 5), if self.m == 1 { 0.25 } else { 0.0 });
        let mut weighed: Dual =
            expected.iter().zip(&seed).map(|(dual, &seed)| dual * Dual::constant(seed)).sum();
        weighed.along.scale += before * n as f64;
        for width in [Width::Baseline, Width::Avx2, Width::Avx512] {
            simd::limit(width);
            let is_tight = width != Width::Avx2 && plain.len() > n;
            let adjoint = || self.adjoint(subject, &seed, before);
            let adjoint = if is_tight { tightly(adjoint, |(values, _)| values.len() > n) } else { adjoint() };
            let tangent = self.tangent(subject, &direction);
            for (mode, values) in [("tangent", &tangent.0), ("adjoint", &adjoint.0)] {
                if let Some(output) = first_difference(values, &plain) {
                    let (found, plain) = (values.get(output), plain.get(output));
                    return Err(format!(
                        "primal {width:?}: output {output} of the {mode} is {found:?}, not {plain:?}"
                    ));
                }
            }
            if plain.len() == n {
                continue;
            }
            for (output, (&found, dual)) in tangent.1.iter().zip(&expected).enumerate() {
                if is_usable(dual) && !agrees(found, dual.along) {
                    return Err(format!(
                        "tangent {width:?}: output {output} has {found}, not {}",
                        dual.along.slope
                    ));
                }
            }
            let found = adjoint.1.iter().zip(&direction).map(|(a, b)| a * b).sum();
            if is_usable(&weighed) && !agrees(found, weighed.along) {
                return Err(format!(
                    "adjoint {width:?}: its product with a direction is {found}, not {}",
                    weighed.along.slope
                ));
            }
        }
        if let Some(orders) = subject.orders.as_ref().filter(|_| plain.len() > n && is_usable(&weighed)) {
            self.check_orders(subject, orders, &direction)?;
        }
        Ok(plain.len() > n && is_usable(&weighed) && weighed.along.slope != 0.0)
    }
}

/// Checks the programs from the position that the first argument gives.
pub fn main(subjects: &[Subject]) {
    std::panic::set_hook(Box::new(|_| {}));
    let first = std::env::args().nth(1).map_or(0, |first| first.parse().expect("a position"));
    for subject in &subjects[first..] {
        let compared = SHAPES.iter().try_fold(0, |compared, &(n, m)| {
            let outcome = Point::new(n, m).check(subject);
            outcome
                .map(|counts| compared + usize::from(counts))
                .map_err(|fault| format!("{fault} (n = {n}, m = {m})"))
        });
        println!("{}", compared.map_or_else(|fault| fault, |compared| format!("ok {compared}")));
    }
}
