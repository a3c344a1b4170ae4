//! Second derivatives, and derivatives of derivatives.

use crate::matrices::{assert_close, dense, differences, draw};
use crate::oracle::{at_each_width, noise, panic_of};
use differentiate::{Differentiable, SparseMatrix, differentiate, stop_gradient};

/// Checks the Hessian and a product of `$f`, a function of one slice, against differences of its gradient.
macro_rules! check_second {
    ($x:expr, $f:ident, $gradient:ident, $hessian:ident, $hvp:ident) => {{
        let x: Vec<f64> = $x;
        let (n, v, (value, gradient, hessian)) = (x.len(), noise(x.len(), 9), $hessian(&x));
        assert_eq!(value.to_bits(), $f(&x).to_bits());
        assert_close(&gradient, &$gradient(&x).1, 1e-12);
        assert_close(hessian.as_slice(), &differences(&x, |x| $gradient(x).1), 1e-6);
        let product: Vec<f64> = (0..n).map(|i| (0..n).map(|j| hessian[(i, j)] * v[j]).sum()).collect();
        let (again, same, got) = $hvp(&x, &v);
        assert_eq!(again.to_bits(), value.to_bits());
        assert_close(&[same, got].concat(), &[gradient, product].concat(), 1e-11);
    }};
}

#[differentiate(gradient, hessian, hvp, sparse_hessian)]
fn chain(x: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in 1..x.len() {
        total += (x[i] - x[i - 1] * x[i - 1]).powi(2) + x[i].tanh() / (2.0 + x[i - 1].cos());
    }
    total
}

#[differentiate(gradient, hessian, hvp)]
fn overwritten(x: &[f64]) -> f64 {
    let (mut rows, mut k) = (vec![x.to_vec()], 0);
    while k < 3 {
        let mut next = rows[k].clone();
        for i in 1..next.len() {
            next[i] = if next[i] > 0.0 { next[i] * next[i - 1] } else { next[i].exp() };
        }
        next.swap(0, 1);
        rows[k].truncate(2);
        rows.push(next);
        k += 1;
    }
    rows.iter().flatten().fold(0.5, |sum, x| sum.sin() * x + 0.3)
}

#[differentiate(gradient, hessian, hvp)]
fn recursive(x: &[f64]) -> f64 {
    if x.len() == 1 {
        return x[0].exp();
    }
    let (left, right) = x.split_at(x.len() / 2);
    (recursive(left) * recursive(right)).sin()
}

#[differentiate(gradient, hessian, hvp)]
fn nearest(x: &[f64]) -> f64 {
    let distance = |i: usize| (0..x.len()).map(|j| (x[j] - x[i] * 0.1 * j as f64).powi(2)).sum::<f64>();
    (0..x.len()).map(distance).fold(f64::INFINITY, f64::min)
}

#[differentiate(partials(x = 1.0 / (3.0 * cube_root(x).powi(2))))]
fn cube_root(x: f64) -> f64 {
    f64::from_bits(x.cbrt().to_bits())
}

#[differentiate(gradient, hessian, hvp)]
fn checkpointed(x: &[f64]) -> f64 {
    let mut state = x.to_vec();
    #[differentiate(checkpoint(snapshots = 2))]
    for step in 0..7 {
        for i in 1..state.len() {
            state[i] = (state[i] * state[i - 1] + x[step]).sin();
        }
    }
    cube_root(20.0 + state.iter().sum::<f64>().powi(2))
}

#[derive(Clone, Differentiable)]
enum Term {
    Linear(f64),
    Product(Vec<f64>),
}

#[differentiate(gradient, hessian, hvp)]
fn variants(x: &[f64]) -> f64 {
    let (mut term, mut single) = (Term::Linear(x[0]), 0.5f32);
    for &x in x {
        term = match &term {
            Term::Linear(a) => Term::Product(vec![a.sin(), x * a]),
            Term::Product(factors) => Term::Linear(factors[0] * factors[1] + x * f64::from(single)),
        };
        single *= 0.5;
    }
    match term {
        Term::Linear(a) => a * a,
        Term::Product(factors) => factors[0] * factors[1],
    }
}

#[test]
fn checkpoints_rules_and_enums() {
    check_second!(noise(9, 7), checkpointed, checkpointed_gradient, checkpointed_hessian, checkpointed_hvp);
    check_second!(noise(5, 8), variants, variants_gradient, variants_hessian, variants_hvp);
}

#[test]
fn loops_memory_and_recursion() {
    at_each_width(|| check_second!(noise(43, 1), chain, chain_gradient, chain_hessian, chain_hvp));
    check_second!(noise(10, 2), overwritten, overwritten_gradient, overwritten_hessian, overwritten_hvp);
    check_second!(noise(11, 3), recursive, recursive_gradient, recursive_hessian, recursive_hvp);
    check_second!(noise(37, 4), nearest, nearest_gradient, nearest_hessian, nearest_hvp);
}

#[differentiate(second_order, wrt(x, weights))]
fn smooth(x: &mut [f64], weights: &[f64], passes: usize) -> Vec<f64> {
    for _ in 0..passes {
        for i in 1..x.len() {
            x[i] = (x[i] * weights[i] + x[i - 1]).sin();
        }
    }
    x.iter().map(|x| x * x).collect()
}

#[differentiate(gradient, hessian, hvp)]
fn smoothed(x: &[f64]) -> f64 {
    let mut y = x.to_vec();
    let squares = smooth(&mut y, x, 2);
    let more = smooth(&mut y, &vec![0.7; x.len()], 1);
    (0..x.len()).map(|i| squares[i] * y[i] * more[i]).sum::<f64>() * recursive(&y)
}

#[test]
fn through_callees_that_are_not_inlined() {
    check_second!(noise(9, 6), smoothed, smoothed_gradient, smoothed_hessian, smoothed_hvp);
}

#[test]
fn sparse_hessians() {
    let (x, mut sparse) = (noise(100, 1), SparseMatrix::new());
    let (value, gradient, hessian) = chain_hessian(&x);
    for _ in 0..2 {
        assert_eq!(chain_sparse_hessian(&x, &mut sparse), (value, gradient.clone()));
        assert_eq!((sparse.values().len(), sparse.colours()), (298, 3));
        assert_close(&dense(&sparse), hessian.as_slice(), 1e-14);
    }
}

/// Weighted squares of the neighbours that are `near`.
#[differentiate(sparse_hessian, wrt(x))]
fn misfits(x: &[f64], weight: f64, near: f64) -> f64 {
    let mut total = 0.0;
    for i in 0..x.len() {
        for j in 0..i {
            let product = (x[i] * x[j]).sin();
            if ((i - j) as f64) < near {
                total += weight * product.powi(3);
            }
        }
    }
    total
}

#[test]
fn the_pattern_of_a_hessian_has_zero_adjoints_but_no_paths_not_taken() {
    for (x, weight) in [(0.0, 1.0), (1.0, 0.0), (1.0, 1.0)] {
        let mut sparse = SparseMatrix::new();
        misfits_sparse_hessian(&[x; 30], weight, 1.5, &mut sparse);
        assert_eq!(sparse.values().len(), 3 * 30 - 2);
    }
}

/// Points in groups of ten, whose means come last and are tied to the very last input.
#[differentiate(sparse_hessian, hessian)]
fn hierarchy(x: &[f64]) -> f64 {
    let (points, means) = x.split_at(x.len() / 11 * 10);
    let spread = x[x.len() - 1].exp();
    points.iter().enumerate().map(|(i, point)| (spread * (point - means[i / 10])).cos()).sum()
}

#[test]
fn dense_rows_of_a_hessian_cost_few_colours() {
    let mut sparse = SparseMatrix::new();
    for seed in [1, 2] {
        let x = noise(133, seed);
        hierarchy_sparse_hessian(&x, &mut sparse);
        assert_eq!(sparse.colours(), 3);
        assert_close(&dense(&sparse), hierarchy_hessian(&x).2.as_slice(), 1e-13);
    }
}

#[differentiate(sparse_hessian)]
fn cubes(x: &[f64], calls: &mut usize) -> Result<f64, &'static str> {
    *calls += 1;
    assert!(x.len() < 100, "{} are too many", x.len());
    if x.is_empty() { Err("empty") } else { Ok(x.iter().map(|x| x.powi(3)).sum()) }
}

#[test]
fn errors_assertions_and_counters_are_no_effects() {
    let (mut calls, mut sparse) = (0, SparseMatrix::new());
    assert_eq!(cubes_sparse_hessian(&[1.0; 20], &mut calls, &mut sparse), Ok((20.0, vec![3.0; 20])));
    assert_eq!((calls, sparse.values()), (1, &[6.0; 20][..]));
    assert_eq!(cubes_sparse_hessian(&[], &mut calls, &mut sparse), Err("empty"));
}

#[differentiate(hessian)]
fn noisy(x: &[f64]) -> f64 {
    x.iter().map(|x| draw() * x * x).sum()
}

#[test]
fn effects_happen_once() {
    let (_, _, hessian) = noisy_hessian(&[1.0; 20]);
    assert_eq!(draw(), 21.0);
    assert!((0..20).all(|i| hessian[(i, i)] == 2.0 * (i + 1) as f64));
}

#[differentiate(hessian, hessian_into)]
fn singular(x: f64, y: f64, which: u8) -> Option<f64> {
    let root = x.sqrt();
    match which {
        0 => Some(x.powf(y)),
        1 => Some((x.exp() - 1.0).powi(2) + y.tanh()),
        2 => Some(if y > 0.0 { root * root * y } else { y * y }),
        3 => Some(x * x * stop_gradient(x * y)),
        _ => None,
    }
}

#[test]
fn zeros_lose_no_curvature_and_unused_values_add_none() {
    let hessian = |x, y, which| singular_hessian(x, y, which).unwrap().2.into_vec();
    assert_close(&hessian(2.0, 0.0, 0), &[0.0, 0.5, 0.5, 2f64.ln().powi(2)], 1e-15);
    assert_eq!(hessian(0.0, 0.0, 1), [2.0, 0.0, 0.0, 0.0]);
    assert_eq!([hessian(0.0, -1.0, 2), hessian(-1.0, -1.0, 2)], [[0.0, 0.0, 0.0, 2.0]; 2]);
    assert_eq!(hessian(2.0, 3.0, 3), [12.0, 0.0, 0.0, 0.0]);
    assert!((hessian(1.0, 20.0, 1)[3] / (-8.0 * (-40f64).exp()) - 1.0).abs() < 1e-14);
    assert_eq!(singular_hessian(1.0, 1.0, 4), None);

    let (mut gradient, mut matrix) = ([f64::NAN; 2], [f64::NAN; 4]);
    let allocations =
        allocation_counter::measure(|| _ = singular_hessian_into(2.0, 3.0, 3, &mut gradient, &mut matrix));
    assert_eq!((gradient, matrix, allocations.count_total), ([24.0, 0.0], [12.0, 0.0, 0.0, 0.0], 0));
}

#[derive(Clone, Debug, Differentiable, PartialEq)]
struct Spring<T> {
    stiffness: T,
    lengths: Vec<T>,
}

#[differentiate]
impl<T: num_traits::Float> Spring<T> {
    #[differentiate(hessian, hvp)]
    fn energy(&self) -> T {
        self.lengths.iter().fold(T::one(), |product, &length| product * length * self.stiffness)
    }
}

#[test]
fn generic_methods() {
    let spring = Spring { stiffness: 2.0f32, lengths: vec![3.0, 5.0] };
    assert_eq!(spring.energy_hessian().2.as_slice(), [30.0, 20.0, 12.0, 20.0, 0.0, 4.0, 12.0, 4.0, 0.0]);
    let along = Spring { stiffness: 1.0, lengths: vec![0.0; 2] };
    assert_eq!(spring.energy_hvp(&along).2, Spring { stiffness: 30.0, lengths: vec![20.0, 12.0] });
}

#[differentiate]
mod nested {
    /// x^(2^n) y, through a tape.
    #[differentiate(tangent, adjoint, gradient)]
    pub fn power(mut x: f64, y: f64, n: usize) -> f64 {
        for _ in 0..n {
            x *= x;
        }
        x * y
    }

    #[differentiate(tangent, gradient)]
    pub fn once(x: f64, y: f64, reverse: bool) -> f64 {
        if reverse { power_gradient(x, y, 2).1.0 } else { power_tangent(x, 1.0, y, 0.0, 2).1 }
    }

    #[differentiate(tangent, gradient, hessian)]
    pub fn twice(x: f64, y: f64, inner: bool, reverse: bool) -> f64 {
        if reverse { once_gradient(x, y, inner).1.0 } else { once_tangent(x, 1.0, y, 0.0, inner).1 }
    }

    #[differentiate(tangent, wrt(y))]
    pub fn sum(x: f64, y: f64) -> f64 {
        x + y
    }

    #[differentiate(gradient)]
    pub fn unconfused(x: f64) -> f64 {
        x * sum_tangent(x, x, 1.0).1
    }

    #[differentiate(adjoint, tangent)]
    pub fn squares(x: &[f64], k: f64) -> Vec<f64> {
        let mut y = x.to_vec();
        for i in 1..y.len() {
            y[i] = (y[i] * y[i - 1] * k).sin();
        }
        y
    }

    #[differentiate(gradient, hessian, hvp)]
    pub fn pulled(x: &[f64]) -> f64 {
        let (mut dx, mut dk) = (x.to_vec(), x[1]);
        let y = squares_adjoint(x, &mut dx, x[0], &mut dk, x.to_vec());
        let (_, pushed) = squares_tangent(&y, &dx, 2.0, dk);
        pushed.iter().zip(&dx).map(|(a, b)| a * b).sum()
    }

    #[differentiate(tangent)]
    pub fn mismatched(x: &[f64]) -> f64 {
        squares_tangent(&x[1..], x, 1.0, 0.0).1[0]
    }
}

#[test]
fn every_mix_of_modes_to_the_fourth_order() {
    for (inner, middle) in [(false, false), (false, true), (true, false), (true, true)] {
        // 12 x² y
        assert_eq!(nested::twice_gradient(2.0, 3.0, inner, middle), (144.0, (144.0, 48.0)));
        assert_eq!(nested::twice_tangent(2.0, 0.0, 3.0, 1.0, inner, middle), (144.0, 48.0));
        assert_eq!(nested::twice_hessian(2.0, 3.0, inner, middle).2.as_slice(), [72.0, 48.0, 48.0, 0.0]);
    }
    assert_eq!(nested::unconfused_gradient(5.0), (5.0, 1.0));
}

#[differentiate(gradient)]
fn steepness(x: &[f64]) -> f64 {
    let slopes = [chain_gradient(x).1, nearest_gradient(x).1, overwritten_gradient(x).1];
    (0..x.len()).map(|i| slopes[0][i] * slopes[1][i] + slopes[2][i]).sum()
}

#[test]
fn nested_vectors_and_separate_items() {
    use nested::{pulled, pulled_gradient, pulled_hessian, pulled_hvp};
    let x = noise(6, 5);
    assert_close(&pulled_gradient(&x).1, &differences(&x, |x| vec![pulled(x)]), 1e-7);
    assert_close(&steepness_gradient(&x).1, &differences(&x, |x| vec![steepness(x)]), 1e-6);
    assert_close(&[pulled_hvp(&x, &x).0, pulled_hessian(&x).0], &[pulled(&x); 2], 1e-14);
    assert_close(pulled_hessian(&x).2.as_slice(), &differences(&x, |x| pulled_gradient(x).1), 1e-6);
    assert_eq!(
        panic_of(|| nested::mismatched_tangent(&x, &x)),
        "`x` has length 5, but its shadow has length 6"
    );
}

#[test]
fn a_trait_object_of_a_known_type() {
    #[differentiate]
    trait Curve {
        fn at(&self, t: f64) -> f64;
    }
    #[derive(differentiate::Differentiable)]
    struct Parabola(f64);
    #[differentiate]
    impl Curve for Parabola {
        fn at(&self, t: f64) -> f64 {
            self.0 * t * t
        }
    }
    #[differentiate(second_order)]
    fn sample(curve: &dyn Curve, t: f64) -> f64 {
        curve.at(t)
    }
    #[differentiate(hvp)]
    fn cube(x: f64) -> f64 {
        sample(&Parabola(x), x)
    }
    assert_eq!(cube_hvp(2.0, 1.0), (8.0, 12.0, 12.0));
}

#[derive(Clone, Debug, Differentiable, PartialEq)]
struct Well<T> {
    depth: T,
    centres: Vec<T>,
}

#[differentiate]
impl<T: differentiate::Real> Well<T> {
    #[differentiate(gradient, tangent)]
    fn potential(&self, x: T) -> T {
        self.centres.iter().fold(T::zero(), |sum, &centre| sum + self.depth * (x - centre).powi(3))
    }

    #[differentiate(gradient)]
    fn force(&self, x: T) -> T {
        -self.potential_gradient(x).1.1
    }

    #[differentiate(gradient)]
    fn along_itself(&self, x: T) -> T {
        Self::potential_tangent(self, self, x, T::zero()).1
    }
}

#[derive(Clone, Debug, Differentiable, PartialEq)]
struct Rod {
    stiffness: f64,
}

#[differentiate]
impl Rod {
    #[differentiate(gradient, adjoint, wrt(strain))]
    fn energy(&self, strain: f64) -> Option<f64> {
        (strain > -1.0).then(|| self.stiffness * strain.powi(4))
    }

    #[differentiate(gradient, wrt(strain))]
    fn far(&self, strain: f64) -> f64 {
        recursive(&[strain]) * self.stiffness
    }

    #[differentiate(tangent, gradient)]
    fn stretched(x: &[f64]) -> Result<f64, String> {
        if x.is_empty() { Err(format!("{} points", x.len())) } else { Ok(x.iter().map(|x| x.powi(3)).sum()) }
    }
}

#[differentiate(gradient)]
fn stress(rod: &Rod, strain: f64) -> f64 {
    let mut twice = 0.0;
    rod.energy_adjoint(strain, &mut twice, 2.0);
    rod.energy_gradient(strain).map_or(strain, |(_, slope)| twice - slope)
}

#[differentiate(gradient)]
fn slopes(x: &[f64]) -> Result<f64, String> {
    let (_, along) = Rod::stretched_tangent(x, x)?;
    Ok(along + Rod::stretched_gradient(x)?.1[0])
}

#[differentiate(gradient, wrt(x))]
fn scaled_by_a_slope(rod: &Rod, x: f64) -> f64 {
    let (_, slope): (f64, f64) = rod.far_gradient(0.0);
    x * slope
}

#[test]
fn a_derivative_of_constants_is_only_called() {
    assert_eq!(scaled_by_a_slope_gradient(&Rod { stiffness: 3.0 }, 2.0), (6.0, 3.0));
}

#[test]
fn derivatives_of_methods_that_are_generic_or_can_fail() {
    let well = Well { depth: 2.0f32, centres: vec![1.0, 2.0] };
    assert_eq!(well.force_gradient(4.0), (-78.0, (Well { depth: -39.0, centres: vec![36.0, 24.0] }, -60.0)));
    // The sum of 2(x - c)³ - 6c(x - c)²
    assert_eq!(
        well.along_itself_gradient(4.0),
        (-32.0, (Well { depth: -16.0, centres: vec![-72.0, 0.0] }, -6.0))
    );
    let rod = Rod { stiffness: 3.0 };
    assert_eq!(stress_gradient(&rod, 2.0), (96.0, (Rod { stiffness: 32.0 }, 144.0)));
    assert_eq!(stress_gradient(&rod, -2.0), (-2.0, (Rod { stiffness: 0.0 }, 1.0)));
    assert_eq!(slopes_gradient(&[1.0, 2.0]), Ok((30.0, vec![15.0, 36.0])));
    assert_eq!(slopes_gradient(&[]), Err("0 points".to_string()));
}

#[test]
fn a_stopped_result_of_plain_code_stays_constant_in_a_second_derivative() {
    fn largest(x: &[f64]) -> f64 {
        x.iter().copied().fold(0.0, f64::max)
    }
    #[differentiate(hessian, second_order)]
    fn f(x: &[f64]) -> f64 {
        differentiate::stop_gradient(largest(x)) * x[0] * x[0]
    }
    let (value, gradient, hessian) = f_hessian(&[2.0, 3.0]);
    assert_eq!((value, gradient, hessian.as_slice()), (12.0, vec![12.0, 0.0], &[6.0, 0.0, 0.0, 0.0][..]));
}
