//! Time-stepping loops that keep within the tape's budget by themselves.

use crate::oracle::{noise, panic_of};
use approx::assert_relative_eq;
use differentiate::{Differentiable, differentiate, tape};

const CELLS: usize = 40;
const STEPS: usize = 600;

/// About an eighth of what the steps record, and less than a snapshot for each segment.
const BUDGET: usize = 24_000;

/// Runs `derivative` within `budget` and without one, and holds the two against each other.
#[track_caller]
fn check_within(budget: usize, derivative: impl Fn(&[f64]) -> Vec<f64>) {
    let run = |budget| {
        tape::release();
        tape::set_budget(budget);
        (derivative(&noise(CELLS, 0)), tape::peak_bytes())
    };
    let ((bounded, peak), (stored, whole)) = (run(Some(budget)), run(None));
    assert!(peak <= budget && whole > 2 * budget, "{peak} bytes, and {whole} without a budget");
    assert!(stored.iter().any(|slope| slope.abs() > 1e-3));
    assert_relative_eq!(bounded[..], stored[..], epsilon = 1e-12, max_relative = 1e-10);
}

#[differentiate(gradient, pullback, jacobian, hvp, hessian)]
fn wave(start: &[f64], steps: usize) -> f64 {
    let (mut before, mut now, mut loss) = (start.to_vec(), start.to_vec(), 0.0);
    for step in 0..steps {
        for i in 1..now.len() - 1 {
            let bend = now[i - 1] - 2.0 * now[i] + now[i + 1];
            before[i] = 2.0 * now[i] - before[i] + 1e-4 * (1.0 + now[i] * now[i]) * bend;
        }
        std::mem::swap(&mut before, &mut now);
        loss += now[step % start.len()] * now[3];
    }
    loss
}

#[test]
fn any_budget_gives_the_same_gradient() {
    for budget in [2_500, 4_000, BUDGET, 70_000] {
        check_within(budget, |x| wave_gradient(x, STEPS).1);
    }
    tape::set_budget(Some(4_000));
    for steps in 0..12 {
        let x = noise(CELLS, 1);
        assert_eq!(wave_gradient(&x, steps).0, wave(&x, steps));
    }
}

#[test]
fn in_the_other_modes() {
    check_within(BUDGET, |x| wave_pullback(x, STEPS).1(2.0));
    check_within(BUDGET, |x| wave_jacobian(x, STEPS).1.as_slice().to_vec());
    let (x, second) = (noise(12, 0), |x: &[f64]| {
        [wave_hvp(x, x, 90).2, wave_hessian(x, 90).2.as_slice().to_vec()].concat()
    });
    let stored = second(&x);
    tape::set_budget(Some(4_000));
    assert_relative_eq!(second(&x)[..], stored[..], epsilon = 1e-10);
    tape::set_budget(Some(100));
    assert!(panic_of(|| wave_hvp(&x, &x, 90)).contains("even with checkpoints"));
}

#[test]
fn where_nothing_fits_the_panic_names_the_loop() {
    #[differentiate(gradient)]
    fn cool(x: &[f64], steps: usize) -> f64 {
        let mut u = x.to_vec();
        for _ in 0..steps {
            u.iter_mut().for_each(|u| *u = u.sin());
        }
        u.iter().sum()
    }
    let place = format!("the loop at {}:{}:", file!(), line!() - 5);
    tape::set_budget(Some(500));
    let message = panic_of(|| cool_gradient(&noise(CELLS, 0), STEPS));
    assert!(
        message.contains(&place) && message.contains("`cool`") && message.contains("set_budget"),
        "{message}"
    );
}

#[derive(Clone, Debug, PartialEq, Differentiable)]
struct Rod {
    heat: Vec<f64>,
    time: f64,
    name: String,
}

mod physics {
    use super::Rod;
    use differentiate::differentiate;

    static RATE: f64 = 0.01;

    pub fn draw(draws: &mut Vec<u8>) -> f64 {
        draws.push(0);
        (draws.len() as f64).sin()
    }

    /// These name a static, and so are not inlined.
    #[differentiate]
    impl Rod {
        #[differentiate(wrt(self, k))]
        pub fn step(&mut self, k: f64, draws: &mut Vec<u8>) {
            let kick = draw(draws);
            for i in 1..self.heat.len() {
                self.heat[i] += RATE * (k + kick) * (self.heat[i - 1] - self.heat[i]).sin();
            }
            self.time += 1.0;
        }
    }

    #[differentiate]
    pub fn cool(heat: &mut [f64], steps: usize) {
        for _ in 0..steps {
            let next: Vec<f64> = heat.iter().map(|u| u - RATE * u * u * u).collect();
            heat.copy_from_slice(&next);
        }
    }
}

#[test]
fn a_while_loop_around_a_method_with_effects() {
    #[differentiate(gradient, wrt(x))]
    fn f(x: &[f64], draws: &mut Vec<u8>) -> f64 {
        let (mut rod, mut loss) = (Rod { heat: x.to_vec(), time: 0.0, name: String::new() }, 0.0);
        while rod.time < STEPS as f64 {
            rod.step(x[0], draws);
            loss += rod.heat[5] * physics::draw(draws);
        }
        loss
    }
    check_within(40_000, |x| {
        let mut draws = Vec::new();
        let (value, gradient) = f_gradient(x, &mut draws);
        assert_eq!((value, draws.len()), (f(x, &mut Vec::new()), 2 * STEPS));
        gradient
    });
}

#[test]
fn inside_a_callee_that_is_called_in_a_loop() {
    #[differentiate(gradient)]
    fn f(x: &[f64], rounds: usize) -> f64 {
        let mut heat = x.to_vec();
        for _ in 0..rounds {
            heat[0] *= heat[1];
            physics::cool(&mut heat, STEPS / rounds);
        }
        heat.iter().map(|u| u * u).sum()
    }
    for rounds in [1, 3, 60] {
        check_within(BUDGET, |x| f_gradient(x, rounds).1);
    }
}

#[test]
fn outputs_and_what_is_overwritten_later() {
    #[differentiate]
    fn f(y: &mut [f64], offsets: &mut [f64], steps: usize) {
        let mut shift: Vec<f64> = y.iter().map(|y| 1e-3 * y).collect();
        for _ in 0..steps {
            for i in 0..y.len() {
                y[i] += 1e-3 * (y[i] + shift[i] + offsets[i]).sin();
            }
        }
        shift.fill(1.0);
        offsets.fill(y[0] + shift[y.len() / 2]);
    }
    check_within(BUDGET, |x| {
        let ([mut y, mut offsets], [mut dy, mut doffsets]) =
            ([x; 2].map(<[f64]>::to_vec), [x; 2].map(<[f64]>::to_vec));
        f_adjoint(&mut y, &mut dy, &mut offsets, &mut doffsets, STEPS);
        [y, offsets, dy, doffsets].concat()
    });
}

#[test]
fn scalar_states() {
    #[differentiate(gradient)]
    fn swing(x: &[f64], steps: usize) -> f64 {
        let (mut angle, mut speed, length) = (x[0], x[1], x[2]);
        for step in 0..steps {
            speed -= 0.01 * angle.sin() * length * (step as f64).cos();
            angle += 0.01 * speed;
        }
        angle
    }
    #[differentiate(gradient)]
    fn bounce(x: &[f64]) -> f64 {
        let (mut height, mut time) = (x[0], 0.0);
        loop {
            height += 0.01 * (height * x[1] + time).cos();
            if time > 9.0 {
                return height;
            }
            time += 0.01;
        }
    }
    check_within(1_000, |x| swing_gradient(x, STEPS).1);
    check_within(1_000, |x| bounce_gradient(x).1);
}

#[test]
fn in_a_sum_over_trajectories() {
    #[differentiate(gradient)]
    fn f(x: &[f64], steps: usize) -> f64 {
        let (mut total, mut clock) = (0.0, vec![0_u32; 2]);
        for start in &x[..3] {
            let mut u = vec![*start; 10];
            for _ in 0..steps {
                clock[1] += 1;
                for i in 0..u.len() {
                    u[i] += 0.01 * (u[i] + f64::from(clock[1])).sin() * x[i];
                }
            }
            total += u[2] * u[7];
        }
        total
    }
    check_within(4_000, |x| f_gradient(x, STEPS).1);
}
