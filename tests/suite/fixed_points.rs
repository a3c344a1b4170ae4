//! Convergence loops, whose derivatives are iterated at the state where they end.

use crate::oracle::{noise, panic_of};
use approx::assert_relative_eq;
use differentiate::{Differentiable, differentiate, tape};
use std::cell::Cell;

/// Defines a square root, and checks it in every mode from starts that take no, one and many steps.
macro_rules! root {
    ($test:ident, $($function:tt)*) => {
        #[test]
        fn $test() {
            #[differentiate(tangent, adjoint, pullback, tangents, jacobian, hvp, hessian)]
            $($function)*
            for start in [2.0, 2.0 + 1e-9, 50.0] {
                let (mut da, mut dstart) = (0.0, 0.0);
                assert_eq!(f_adjoint(4.0, &mut da, start, &mut dstart, 1.0), f(4.0, start));
                let ((value, slope), hessian) = (f_tangent(4.0, 1.0, start, 1.0), f_hessian(4.0, start).2);
                assert_eq!(value, f(4.0, start));
                let firsts = [da, slope, f_pullback(4.0, start).1(1.0).0, f_jacobian(4.0, start).1[(0, 0)]];
                assert_relative_eq!(firsts[..], [0.25; 4][..], epsilon = 1e-12);
                assert_relative_eq!(f_tangents(4.0, [4.0, 0.0], start, [0.0, 1.0]).1[..], [1.0, 0.0][..], epsilon = 1e-12);
                let seconds = [f_hvp(4.0, 1.0, start, 1.0).2.0, hessian[(0, 0)], hessian[(0, 1)], dstart];
                assert_relative_eq!(seconds[..], [-1.0 / 32.0, -1.0 / 32.0, 0.0, 0.0][..], epsilon = 1e-12);
            }
        }
    };
}

root!(
    newton_in_a_while_loop,
    fn f(a: f64, mut x: f64) -> f64 {
        #[differentiate(fixed_point)]
        while (x * x - a).abs() > 1e-14 {
            x = 0.5 * (x + a / x);
        }
        x
    }
);

root!(
    an_exit_between_two_halves_of_a_slow_step,
    fn f(a: f64, mut x: f64) -> f64 {
        #[differentiate(fixed_point)]
        loop {
            x *= 2.0;
            let residual = x * x / 4.0 - a;
            if residual.abs() < 1e-13 {
                break x / 2.0;
            }
            x = x / 2.0 - 0.01 * residual;
        }
    }
);

root!(
    a_counted_loop_that_returns,
    fn f(a: f64, mut x: f64) -> f64 {
        #[differentiate(fixed_point)]
        for _ in 0..100 {
            let next = 0.5 * (x + a / x);
            if (next - x).abs() < 1e-14 {
                return next;
            }
            x = next;
        }
        f64::NAN
    }
);

root!(
    a_flag_that_skips_the_step,
    fn f(a: f64, mut x: f64) -> f64 {
        let mut is_done = false;
        #[differentiate(fixed_point)]
        while !is_done {
            let residual = x * x - a;
            is_done = residual.abs() < 1e-14;
            if !is_done {
                x -= residual / (2.0 * x);
            }
        }
        x
    }
);

root!(
    one_inside_another,
    fn f(a: f64, mut x: f64) -> f64 {
        #[differentiate(fixed_point)]
        while (x * x - a).abs() > 1e-14 {
            let mut quotient = 2.0;
            #[differentiate(fixed_point)]
            for _ in 0..60 {
                quotient += 0.5 * (a / x - quotient);
            }
            x = 0.5 * (x + quotient);
        }
        x
    }
);

/// Jacobi's method for a nonlinear rod. Its ends are active, and change places with the buffers.
#[differentiate(tangent, adjoint, gradient, hvp, jacobian)]
fn rod(x: &[f64], tolerance: f64) -> f64 {
    let (mut u, mut next) = (x.to_vec(), x.to_vec());
    #[differentiate(fixed_point)]
    loop {
        let mut change = 0.0_f64;
        for i in 1..u.len() - 1 {
            next[i] = 0.45 * (u[i - 1] + u[i + 1]) + 0.05 * (u[i] * x[i]).cos();
            change = change.max((next[i] - u[i]).abs());
        }
        std::mem::swap(&mut u, &mut next);
        if change <= tolerance {
            break;
        }
    }
    u.iter().map(|u| u * u).sum()
}

#[test]
fn swapped_vectors() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        rod(x, 1e-15)
    }
    check!(noise(21, 0));
    let (x, v) = (noise(40, 0), noise(40, 1));
    let moved =
        |by: f64| rod_gradient(&x.iter().zip(&v).map(|(x, v)| x + by * v).collect::<Vec<_>>(), 1e-15).1.0;
    let differences: Vec<_> =
        moved(1e-5).iter().zip(moved(-1e-5)).map(|(up, down)| (up - down) / 2e-5).collect();
    assert_relative_eq!(rod_hvp(&x, &v, 1e-15, 0.0).2.0[..], differences[..], epsilon = 1e-7);
    assert_relative_eq!(rod_jacobian(&x, 1e-15).1.as_slice()[..40], moved(0.0)[..], epsilon = 1e-12);
}

#[test]
fn the_tape_does_not_grow_with_the_iterations() {
    let peak = |tolerance| {
        tape::release();
        rod_gradient(&noise(100, 0), tolerance);
        tape::peak_bytes()
    };
    assert_eq!(peak(1e-2), peak(1e-14));
    assert!((1..8 * 100 * 20).contains(&peak(1e-14)), "{} bytes", peak(1e-14));
}

#[test]
fn a_hessian_where_the_gradient_is_zero() {
    #[differentiate(hessian)]
    fn misfit(a: f64) -> f64 {
        let mut x = 2.0;
        #[differentiate(fixed_point)]
        while (x - 0.9 * x - a).abs() > 1e-12 {
            x = 0.9 * x + a;
        }
        (x - 2.0) * (x - 2.0)
    }
    assert_relative_eq!(misfit_hessian(0.2).2[(0, 0)], 200.0, epsilon = 1e-9);
}

#[derive(Clone, Debug, PartialEq, Differentiable)]
struct Solver {
    state: Vec<f64>,
    gain: f64,
    rounds: u32,
    name: String,
}

mod elsewhere {
    static MIX: f64 = 0.3;

    /// It names a static, and so is not inlined.
    #[differentiate::differentiate]
    pub fn step(state: &[f64], gain: f64) -> Vec<f64> {
        (0..state.len()).map(|i| MIX * (state[(i + 1) % state.len()] + gain * i as f64).cos()).collect()
    }
}

#[test]
fn a_field_that_a_callee_steps_in_a_checkpointed_loop() {
    #[differentiate]
    fn solve(solver: &mut Solver) {
        #[differentiate(fixed_point)]
        for _ in 0..200 {
            let next = elsewhere::step(&solver.state, solver.gain);
            if next.iter().zip(&solver.state).all(|(new, old)| (new - old).abs() < 1e-15) {
                break;
            }
            solver.state = next;
            solver.rounds += 1;
        }
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut solver = Solver { state: x.to_vec(), gain: 1.0, rounds: 0, name: String::new() };
        #[differentiate(checkpoint(snapshots = 2))]
        for v in x {
            solver.gain = solver.state[1] * solver.state[2] + v;
            solve(&mut solver);
        }
        solver.state[3] * solver.gain
    }
    check!();
    let start = Solver { state: noise(4, 0), gain: 0.5, rounds: 0, name: "solver".into() };
    let [mut plain, mut forward, mut reverse] = [(); 3].map(|()| start.clone());
    solve(&mut plain);
    solve_tangent(&mut forward, &mut start.clone());
    solve_adjoint(&mut reverse, &mut start.clone());
    assert_eq!((&forward, &reverse), (&plain, &plain));
}

#[test]
fn effects_happen_once() {
    fn is_small(residual: f64, calls: &Cell<u32>) -> bool {
        calls.set(calls.get() + 1);
        residual.abs() < 1e-15
    }
    #[differentiate(tangent, gradient, hvp, wrt(p))]
    fn f(p: [f64; 2], calls: &Cell<u32>, history: &mut Vec<u8>) -> f64 {
        let mut x = [0.0_f64; 2];
        #[differentiate(fixed_point)]
        while !is_small(x[0] - p[0] * x[1].cos(), calls) {
            x[0] = p[0] * x[1].cos();
            x[1] = p[1] * x[0];
            history.push(0);
        }
        x[0]
    }
    let effects = |run: &dyn Fn(&Cell<u32>, &mut Vec<u8>) -> f64| {
        let (calls, mut history) = (Cell::new(0), Vec::new());
        (run(&calls, &mut history), calls.get(), history)
    };
    let p = [0.5, 0.4];
    let (x, calls, history) = effects(&|calls, history| f(p, calls, history));
    let slope = (0.4 * x).cos() / (1.0 + 0.2 * (0.4 * x).sin());
    for (found, its_calls, its_history) in [
        effects(&|calls, history| f_tangent(p, [1.0, 0.0], calls, history).1),
        effects(&|calls, history| f_gradient(p, calls, history).1[0]),
        effects(&|calls, history| f_hvp(p, p, calls, history).1[0]),
    ] {
        assert_relative_eq!(found, slope, epsilon = 1e-13);
        assert_eq!((its_calls, &its_history), (calls, &history));
    }
}

#[test]
fn a_derivative_that_does_not_converge_is_a_panic() {
    #[differentiate(tangent, gradient, pullback, wrt(p))]
    fn stay(p: f64, slope: f64) -> f64 {
        let mut x = 0.0;
        #[differentiate(fixed_point)]
        while (slope * x + p - x).abs() > 1e-12 {
            x = slope * x + p;
        }
        x
    }
    let place = format!("loop at {}:{}:", file!(), line!() - 5);
    for slope in [1.0, 1.001, 2.0, -3.0, f64::INFINITY] {
        for message in [panic_of(|| stay_tangent(0.0, 1.0, slope)), panic_of(|| stay_gradient(0.0, slope))] {
            assert!(message.contains(&place) && message.contains("`stay` does not converge"), "{message}");
        }
    }
    assert!(stay_pullback(0.0, 0.5).1(f64::NAN).is_nan());
    for slope in [0.999, -1.0, 0.0] {
        let slopes = [stay_tangent(0.0, 1.0, slope).1, stay_gradient(0.0, slope).1];
        assert_relative_eq!(slopes[..], [1.0 / (1.0 - slope); 2][..], max_relative = 1e-11);
    }
}

#[test]
fn a_solver_that_fails_need_not_converge() {
    #[differentiate(tangent, gradient)]
    fn f(p: f32) -> Option<f32> {
        let mut x = 1.0;
        #[differentiate(fixed_point)]
        for _ in 0..40 {
            if (p * x + 1.0 - x).abs() < 1e-6 {
                return Some(x);
            }
            x = p * x + 1.0;
        }
        None
    }
    assert_eq!((f_tangent(2.0, 1.0), f_gradient(2.0)), (None, None));
    assert_relative_eq!(f_tangent(0.5, 1.0).unwrap().1, 4.0, epsilon = 1e-4);
    assert_relative_eq!(f_gradient(0.5).unwrap().1, 4.0, epsilon = 1e-4);
}

#[test]
fn a_root_for_each_input() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut total = 0.0;
        for v in x {
            let mut y = 1.0;
            #[differentiate(fixed_point)]
            while (y * y * y - v - 2.0).abs() > 1e-14 {
                y -= (y * y * y - v - 2.0) / (3.0 * y * y);
            }
            total += y * v;
        }
        total
    }
    check!(noise(40, 0));
}
