//! Functions whose attribute gives their derivatives.

use crate::oracle::noise;
use differentiate::{Differentiable, differentiate};
use num_traits::Float;

/// Through its bits, which no derivative can follow.
fn hidden(x: f64) -> f64 {
    f64::from_bits(x.to_bits())
}

mod waves {
    use super::{differentiate, hidden};

    #[differentiate(partials(x = cosine(x)))]
    pub fn sine(x: f64) -> f64 {
        hidden(x).sin()
    }

    #[differentiate(partials(x = -sine(x)))]
    pub fn cosine(x: f64) -> f64 {
        hidden(x).cos()
    }
}

#[differentiate(gradient, partials(base = exponent * power(base, exponent - 1.0), exponent = power(base, exponent) * hidden(base).ln()))]
fn power(base: f64, exponent: f64) -> f64 {
    hidden(base).powf(hidden(exponent))
}

#[test]
fn a_rule_gives_the_function_its_own_derivatives() {
    assert_eq!(power_gradient(2.0, 3.0), (8.0, (12.0, 8.0 * 2.0_f64.ln())));
    assert_eq!(waves::sine_tangent(0.0, 2.0), (0.0, 2.0));
}

#[test]
fn callers_use_rules_that_refer_to_each_other() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let terms =
            x.windows(2).map(|pair| power(2.0 + waves::sine(pair[0]), pair[1]) * waves::cosine(pair[1]));
        terms.sum::<f64>() * hidden(2.0)
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn a_rule_replaces_the_path_of_a_bisection() {
    #[differentiate(gradient, partials(x = 1.0 / (f64::from(n) * root(x, n).powi(n - 1))))]
    fn root(x: f64, n: i32) -> f64 {
        (1..60)
            .map(|k| 0.5_f64.powi(k - 4))
            .fold(0.0, |y, step| if (y + step).powi(n) <= x { y + step } else { y })
    }
    assert_eq!(root_gradient(8.0, 3), (2.0, 1.0 / 12.0));
}

#[test]
fn a_generic_rule_and_a_zero_seed_into_an_infinite_partial() {
    #[differentiate(partials(x = (root(x) + root(x)).recip()))]
    fn root<T: Float>(x: T) -> T {
        T::from(hidden(x.to_f64().unwrap()).sqrt()).unwrap()
    }
    assert_eq!(root_tangent(4.0_f32, 1.0), (2.0, 0.25));
    assert_eq!(root_tangent(0.0_f64, 0.0), (0.0, 0.0));
}

#[test]
fn a_rule_for_a_method_of_floats() {
    trait Hidden {
        fn cubed(self) -> Self;
    }
    #[differentiate]
    impl Hidden for f64 {
        #[differentiate(partials(self = 3.0 * self * self))]
        fn cubed(self) -> f64 {
            hidden(self).powi(3)
        }
    }
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        (x + 1.0).cubed()
    }
    assert_eq!(f_gradient(1.0), (8.0, 12.0));
}

#[test]
fn a_second_derivative_follows_the_partials() {
    #[differentiate(hessian)]
    fn f(base: f64) -> f64 {
        base * whole_power(base, 3)
    }
    #[differentiate(partials(base = f64::from(n) * whole_power(base, n - 1)))]
    fn whole_power(base: f64, n: i32) -> f64 {
        hidden(base).powi(n)
    }
    let (value, gradient, hessian) = f_hessian(2.0);
    assert_eq!((value, gradient, hessian[(0, 0)]), (16.0, vec![32.0], 48.0));
}

/// A bidiagonal solve, whose factorisation stands for one that a library keeps in a type of its own.
mod solver {
    use super::{differentiate, hidden};

    pub struct Solved(std::collections::VecDeque<f64>, f64);

    #[differentiate(check, jacobian, pullback, constant(below), rule(tangent = push, forward = keep, backward = pull))]
    pub fn solve(diagonal: &[f64], right: &[f64], below: f64) -> Vec<f64> {
        let rows = diagonal.iter().zip(right);
        rows.scan(0.0, |last, (d, b)| {
            Some(*last).map(|x| hidden((b - below * x) / d)).inspect(|&x| *last = x)
        })
        .collect()
    }

    fn push(d: &[f64], dd: &[f64], b: &[f64], db: &[f64], below: f64) -> (Vec<f64>, Vec<f64>) {
        let x = solve(d, b, below);
        let dx = solve(d, &(0..x.len()).map(|i| db[i] - dd[i] * x[i]).collect::<Vec<_>>(), below);
        (x, dx)
    }

    fn keep(d: &[f64], b: &[f64], below: f64) -> (Vec<f64>, Solved) {
        let x = solve(d, b, below);
        (x.clone(), Solved(x.into(), below))
    }

    fn pull(Solved(x, below): &Solved, d: &[f64], dd: &mut [f64], _: &[f64], db: &mut [f64], dx: Vec<f64>) {
        let mut next = 0.0;
        for i in (0..x.len()).rev() {
            next = (dx[i] - below * next) / d[i];
            db[i] += next;
            dd[i] -= next * x[i];
        }
    }
}

#[test]
fn a_rule_on_slices_serves_its_own_modes() {
    let (diagonal, right) = ([2.0, 4.0], [2.0, 5.0]);
    solver::solve_check(&diagonal, &right, 1.0).unwrap();
    let (x, jacobian) = solver::solve_jacobian(&diagonal, &right, 1.0);
    assert_eq!(x, [1.0, 1.0]);
    assert_eq!(jacobian.as_slice(), [-0.5, 0.125, 0.0, -0.25, 0.5, -0.125, 0.0, 0.25]);
    assert_eq!(
        solver::solve_pullback(&diagonal, &right, 1.0).1(vec![0.0, 8.0]),
        (vec![1.0, -2.0], vec![-1.0, 2.0])
    );
}

#[test]
fn callers_of_a_rule_may_hold_either_argument_constant() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (fixed, mut u) = (vec![2.0; x.len()], x.to_vec());
        let diagonal: Vec<f64> = x.iter().map(|x| 3.0 + x.sin()).collect();
        for _ in 0..3 {
            u = solver::solve(&diagonal, &solver::solve(&fixed, &u, 0.5), -0.25);
        }
        u.iter().zip(solver::solve(&diagonal, &fixed, 0.5)).map(|(u, v)| u * v).sum()
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn a_rule_may_write_a_struct_and_fail() {
    #[derive(Clone, Debug, Differentiable, PartialEq)]
    struct Wave {
        heights: Vec<f64>,
    }
    #[differentiate]
    impl Wave {
        #[differentiate(rule(tangent = Self::push, forward = Self::keep, backward = Self::pull))]
        fn stretch(&mut self, by: f64) -> Result<f64, String> {
            self.heights.iter_mut().for_each(|height| *height = hidden(*height * by));
            if by > 0.0 { Ok(by * by) } else { Err(format!("{by}")) }
        }
    }
    impl Wave {
        fn push(&mut self, dself: &mut Self, by: f64, dby: f64) -> Result<(f64, f64), String> {
            dself.heights.iter_mut().zip(&self.heights).for_each(|(d, height)| *d = *d * by + height * dby);
            Ok((self.stretch(by)?, 2.0 * by * dby))
        }

        fn keep(&mut self, by: f64) -> Result<(f64, ()), String> {
            Ok((self.stretch(by)?, ()))
        }

        fn pull((): &(), wave: &Self, dwave: &mut Self, by: f64, dby: &mut f64, dresult: f64) {
            *dby += 2.0 * by * dresult;
            for (d, height) in dwave.heights.iter_mut().zip(&wave.heights) {
                *dby += *d * height;
                *d *= by;
            }
        }
    }
    #[differentiate(check, gradient)]
    fn f(wave: &Wave, by: f64) -> Result<f64, String> {
        let mut wave = wave.clone();
        let before = wave.heights[0].powi(2);
        Ok(before * wave.stretch(by)? + wave.stretch(by + 1.0)? * wave.heights[1])
    }
    let wave = Wave { heights: vec![1.0, 2.0] };
    f_check(&wave, 1.5).unwrap();
    assert_eq!(f_gradient(&wave, 1.0), Ok((17.0, (Wave { heights: vec![2.0, 8.0] }, 42.0))));
    assert_eq!(f_gradient(&wave, -1.0), Err("-1".into()));
}

#[test]
fn a_second_derivative_follows_the_functions_of_a_rule() {
    #[differentiate]
    mod growth {
        #[differentiate(rule(tangent = push, forward = keep, backward = pull))]
        fn exps(x: &[f64]) -> Vec<f64> {
            x.iter().map(|x| f64::from_bits(x.exp().to_bits())).collect()
        }

        fn push(x: &[f64], dx: &[f64]) -> (Vec<f64>, Vec<f64>) {
            let y = exps(x);
            let dy = y.iter().zip(dx).map(|(y, dx)| y * dx).collect();
            (y, dy)
        }

        fn keep(x: &[f64]) -> (Vec<f64>, (Vec<f64>,)) {
            let y = exps(x);
            (y.clone(), (y,))
        }

        fn pull((y,): &(Vec<f64>,), _: &[f64], dx: &mut [f64], dy: Vec<f64>) {
            (0..y.len()).for_each(|i| dx[i] += y[i] * dy[i]);
        }

        #[differentiate(hessian)]
        pub fn f(x: &[f64]) -> f64 {
            let y = exps(x);
            y[0] * y[0] * y[1]
        }
    }
    let (value, gradient, hessian) = growth::f_hessian(&[0.0, 0.0]);
    assert_eq!((value, gradient, hessian.as_slice()), (1.0, vec![2.0, 1.0], &[4.0, 2.0, 2.0, 1.0][..]));
}

#[test]
fn the_checker_finds_a_wrong_rule() {
    #[differentiate(check, rule(tangent = push, forward = keep, backward = pull))]
    fn total(x: [f64; 2]) -> f64 {
        x[0] + x[1]
    }
    fn push(x: [f64; 2], dx: [f64; 2]) -> (f64, f64) {
        (total(x), total(dx))
    }
    fn keep(x: [f64; 2]) -> (f64, ()) {
        (total(x), ())
    }
    fn pull((): &(), _: &[f64; 2], dx: &mut [f64; 2], dresult: f64) {
        dx[0] += dresult;
    }
    assert!(total_check([1.0, 2.0]).unwrap_err().to_string().contains("x[1]"));
}

#[test]
fn a_rule_runs_under_checkpoints_and_in_sparse_matrices() {
    #[differentiate(check, jacobian, sparse_jacobian)]
    fn f(x: &[f64]) -> Vec<f64> {
        let (diagonal, mut u) = (x.iter().map(|x| 3.0 + x.sin()).collect::<Vec<_>>(), x.to_vec());
        #[differentiate(checkpoint(snapshots = 2))]
        for _ in 0..7 {
            u = solver::solve(&diagonal, &u, 0.5);
        }
        u
    }
    let (x, mut sparse) = (noise(4, 0), differentiate::SparseMatrix::new());
    f_check(&x).unwrap();
    f_sparse_jacobian(&x, &mut sparse);
    let dense = f_jacobian(&x).1;
    for (row, column) in itertools::iproduct!(0..4, 0..4) {
        let entry = sparse.get(row, column).unwrap_or(&0.0);
        approx::assert_relative_eq!(*entry, dense[(row, column)], epsilon = 1e-15);
    }
}

#[test]
fn a_checkpoint_logs_a_rule_that_it_cannot_call_again() {
    type Table = std::collections::BTreeMap<usize, f64>;

    #[differentiate(wrt(x), rule(tangent = push, forward = keep, backward = pull))]
    fn scaled(x: &[f64], table: &Table, key: usize) -> Option<Vec<f64>> {
        table.get(&key).map(|by| x.iter().map(|x| hidden(x * x * by)).collect())
    }
    fn push(x: &[f64], dx: &[f64], table: &Table, key: usize) -> Option<(Vec<f64>, Vec<f64>)> {
        let (y, by) = keep(x, table, key)?;
        Some((y, x.iter().zip(dx).map(|(x, dx)| 2.0 * x * dx * by).collect()))
    }
    fn keep(x: &[f64], table: &Table, key: usize) -> Option<(Vec<f64>, f64)> {
        Some((scaled(x, table, key)?, table[&key]))
    }
    fn pull(by: &f64, x: &[f64], dx: &mut [f64], dy: Vec<f64>) {
        (0..x.len()).for_each(|i| dx[i] += 2.0 * x[i] * by * dy[i]);
    }
    #[differentiate(check, wrt(x))]
    fn f(x: &[f64], table: &Table) -> f64 {
        let mut u = x.to_vec();
        #[differentiate(checkpoint(snapshots = 2))]
        for step in 0..9 {
            if let Some(next) = scaled(&u, table, step) {
                u.iter_mut().zip(next).for_each(|(u, next)| *u = (*u + next).sin());
            }
        }
        u.iter().sum()
    }
    f_check(&noise(3, 0), &[(0, 0.5), (1, -0.25), (3, 1.5), (4, 0.75), (8, 2.0)].into()).unwrap();
}

#[test]
fn a_fixed_point_iterates_through_a_rule() {
    #[differentiate(check)]
    fn f(right: &[f64]) -> f64 {
        let mut u = vec![0.0; right.len()];
        #[differentiate(fixed_point)]
        for _ in 0..60 {
            let diagonal: Vec<f64> = u.iter().map(|u| 4.0 + u * u).collect();
            u = solver::solve(&diagonal, right, 0.5);
        }
        u.iter().product()
    }
    f_check(&noise(3, 0)).unwrap();
}
