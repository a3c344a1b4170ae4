//! What is compiled along with each batch of programs: it runs them, and prints a line for each.
//!
//! For a batch in single precision, the name of the float type is replaced throughout this directory.

pub mod dual;

use differentiate::simd::{self, Width};
use dual::{Dual, FUEL, GaveUp};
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
type Gradient = fn(&[f64], &[f64], &[usize], usize) -> (f64, Vec<f64>);
type Hvp = fn(&[f64], &[f64], &[f64], &[usize], usize) -> (f64, Vec<f64>, Vec<f64>);

/// The Jacobian, and derivatives of a weighted sum of the outputs.
pub struct Orders {
    pub jacobian: Jacobian,
    pub gradient: Gradient,
    pub hvp: Hvp,
    /// Differences of the gradient do not hold what `stop_gradient` holds.
    pub stops_gradients: bool,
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

/// The first output whose bits differ, or that only one side has.
fn first_difference(a: &[f64], b: &[f64]) -> Option<usize> {
    let bits =
        |values: &[f64], k: usize| values.get(k).map(|value| (!value.is_nan()).then(|| value.to_bits()));
    (0..a.len().max(b.len())).find(|&k| bits(a, k) != bits(b, k))
}

fn agrees(found: f64, expected: Dual) -> bool {
    (found - expected.slope).abs() <= 1000.0 * f64::EPSILON * expected.scale
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Whether two vectors agree to `tolerance`, relative to the larger of 1 and their size.
fn are_close(a: &[f64], b: &[f64], tolerance: f64) -> bool {
    a.iter().zip(b).all(|(x, y)| (x - y).abs() <= tolerance * dot(b, b).sqrt().max(1.0))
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
    fn oracle(&self, subject: &Subject, direction: &[f64]) -> Vec<Dual> {
        let active: Vec<_> = self.active.iter().zip(direction).map(|(&x, &dx)| Dual::input(x, dx)).collect();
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

    /// Holds the Jacobian against the oracle. Holds the Hessian's product against differences of the gradient, where
    /// two steps agree on those.
    fn check_orders(&self, orders: &Orders, direction: &[f64], expected: &[Dual]) -> Result<(), String> {
        let (Self { active, c, order, m }, (x, mut y, k)) = (self, parts(&self.active));
        let (result, jacobian) = (orders.jacobian)(x, &mut y, k, c, order, *m);
        for (row, (value, &dual)) in y.iter().chain([&result]).zip(expected).enumerate() {
            let found = (0..active.len()).map(|column| jacobian[(row, column)] * direction[column]).sum();
            if *value != dual.value || !agrees(found, dual) {
                return Err(format!(
                    "jacobian: row {row} gives {value} and {found}, not {} and {}",
                    dual.value, dual.slope
                ));
            }
        }
        let gradient = |step: f64| {
            let moved: Vec<_> = active.iter().zip(direction).map(|(x, dx)| x + step * dx).collect();
            catch_unwind(|| (orders.gradient)(&moved, c, order, *m).1).unwrap_or(vec![f64::NAN; active.len()])
        };
        let (first, (_, again, product)) = (gradient(0.0), (orders.hvp)(active, direction, c, order, *m));
        if dot(&first, &first).is_finite() && !are_close(&again, &first, 1e-9) {
            return Err(format!("hvp-gradient: {again:?}, not {first:?}"));
        }
        // One-sided, so that a kink shows as a disagreement. On a huge scale, a step spans many jumps of a `%`.
        let [ahead, behind] = [1e-7, -1e-7].map(|step| -> Vec<f64> {
            gradient(step).iter().zip(&first).map(|(moved, first)| (moved - first) / step).collect()
        });
        if *m != 2
            && !orders.stops_gradients
            && dot(&ahead, &ahead) < 1e12
            && are_close(&behind, &ahead, 1e-5)
            && !are_close(&product, &ahead, 1e-4)
        {
            return Err(format!("hvp: {product:?}, not {ahead:?}"));
        }
        Ok(())
    }

    /// Returns whether there was a derivative, other than zero, to compare.
    fn check(&self, subject: &Subject) -> Result<bool, String> {
        let (n, direction) = (self.c.len(), noise(self.active.len(), 3));
        let expected = self.oracle(subject, &direction);
        if expected.is_empty() {
            return Ok(false);
        }
        let plain = self.plain(subject);
        // The optimiser may fold a call into libm to other bits than it has at run time.
        if first_difference(&plain, &expected.iter().map(|dual| dual.value).collect::<Vec<_>>()).is_some() {
            return Ok(false);
        }
        let is_usable = |dual: &Dual| dual.scale.is_finite() && dual.value.is_finite();
        let (seed, before) = (noise(n + 1, 5), if self.m == 1 { 0.25 } else { 0.0 });
        let mut weighed: Dual =
            expected.iter().zip(&seed).map(|(dual, &seed)| dual * Dual::constant(seed)).sum();
        weighed.scale += before * n as f64;
        for width in [Width::Baseline, Width::Avx2, Width::Avx512] {
            simd::limit(width);
            let (tangent, adjoint) =
                (self.tangent(subject, &direction), self.adjoint(subject, &seed, before));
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
                if is_usable(dual) && !agrees(found, *dual) {
                    return Err(format!(
                        "tangent {width:?}: output {output} has {found}, not {}",
                        dual.slope
                    ));
                }
            }
            let found = adjoint.1.iter().zip(&direction).map(|(a, b)| a * b).sum();
            if is_usable(&weighed) && !agrees(found, weighed) {
                return Err(format!(
                    "adjoint {width:?}: its product with a direction is {found}, not {}",
                    weighed.slope
                ));
            }
        }
        if let Some(orders) = subject.orders.as_ref().filter(|_| plain.len() > n && is_usable(&weighed)) {
            self.check_orders(orders, &direction, &expected)?;
        }
        Ok(plain.len() > n && is_usable(&weighed) && weighed.slope != 0.0)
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
