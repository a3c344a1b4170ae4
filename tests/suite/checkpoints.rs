//! Loops, blocks and calls that adjoints run again instead of recording.

use crate::oracle::noise;
use differentiate::{Differentiable, differentiate, tape};

const LIMITS: [usize; 6] = [0, 1, 2, 3, 7, 100];

/// Steps of a nonlinear wave, with three buffers that change places.
#[differentiate(tangent, adjoint, gradient)]
fn wave(start: &[f64], steps: usize, snapshots: usize) -> f64 {
    let (mut before, mut now, mut next) = (start.to_vec(), start.to_vec(), vec![0.0; start.len()]);
    let mut total = 0.0;
    #[differentiate(checkpoint(snapshots = snapshots))]
    for _ in 0..steps {
        for i in 1..now.len().max(1) - 1 {
            let bend = now[i - 1] - 2.0 * now[i] + now[i + 1];
            next[i] = 2.0 * now[i] - before[i] + 0.01 * (1.0 + now[i] * now[i]) * bend;
        }
        std::mem::swap(&mut before, &mut now);
        std::mem::swap(&mut now, &mut next);
        total = 0.5 * total + now.iter().map(|u| u * u).sum::<f64>();
    }
    total
}

#[test]
fn any_number_of_steps_and_snapshots() {
    use {wave as f, wave_adjoint as f_adjoint, wave_tangent as f_tangent};
    for (steps, snapshots) in
        [0, 1, 2, 5, 23].into_iter().flat_map(|steps| LIMITS.map(|limit| (steps, limit)))
    {
        check!(noise(21, 0), steps, snapshots);
    }
}

#[test]
fn the_tape_does_not_grow_with_the_steps() {
    let peak = |steps| {
        tape::release();
        wave_gradient(&noise(100, 0), steps, 5);
        tape::peak_bytes()
    };
    assert_eq!(peak(40), peak(400));
    // Five snapshots of three buffers, and what one step records.
    assert!(peak(400) < 8 * 100 * (5 * 3 + 6), "{} bytes", peak(400));
}

#[test]
fn loops_with_exits() {
    #[differentiate]
    fn f(x: &[f64], snapshots: usize) -> f64 {
        let (mut y, mut rounds) = (x[0], 0);
        #[differentiate(checkpoint(snapshots = snapshots))]
        while y < 9.0 {
            rounds += 1;
            if rounds % 3 == 0 {
                continue;
            }
            y += 1.0 + (y * x[1]).sin() / 2.0;
        }
        #[differentiate(checkpoint)]
        for (k, v) in x.iter().enumerate() {
            y *= v.cos();
            if k == snapshots {
                return y * y;
            }
        }
        y * f64::from(rounds)
    }
    for snapshots in LIMITS {
        check!(noise(6, 0), snapshots);
    }
}

#[test]
fn draws_are_replayed_and_not_redrawn() {
    fn draw(state: &mut Vec<u32>) -> f64 {
        state.push(state.len() as u32);
        (state.len() as f64).sin()
    }
    fn fill(kicks: &mut [f64], state: &mut Vec<u32>) {
        kicks.iter_mut().for_each(|kick| *kick = draw(state));
    }
    #[differentiate(wrt(x))]
    fn walk(x: &[f64], snapshots: usize, state: &mut Vec<u32>) -> f64 {
        let (mut y, mut kicks) = (x.to_vec(), vec![0.0; x.len()]);
        #[differentiate(checkpoint(snapshots = snapshots))]
        for _ in 0..9 {
            fill(&mut kicks, state);
            for (y, kick) in y.iter_mut().zip(&kicks) {
                *y = (*y + kick).sin();
            }
            if y[0] > 0.0 {
                y[1] *= draw(state);
            }
        }
        y.iter().sum()
    }
    let x = noise(40, 0);
    for snapshots in LIMITS {
        let (mut plain, mut reverse, mut dx) = (Vec::new(), Vec::new(), vec![0.0; x.len()]);
        assert_eq!(walk_adjoint(&x, &mut dx, snapshots, &mut reverse, 1.0), walk(&x, snapshots, &mut plain));
        assert_eq!(reverse, plain);
        let along: f64 = dx.iter().zip(&x).map(|(a, b)| a * b).sum();
        approx::assert_relative_eq!(
            along,
            walk_tangent(&x, &x, snapshots, &mut Vec::new()).1,
            epsilon = 1e-12
        );
    }
}

#[test]
fn blocks_and_calls_nest() {
    #[differentiate]
    fn squash(y: &mut Vec<f64>, k: f64) -> f64 {
        y.iter_mut().for_each(|y| *y = (*y * k).tanh());
        y.push(k * y[0]);
        y[1]
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut y, mut total) = (x.to_vec(), 0.0);
        let before = y[2] * y[3];
        for round in 0..x.len() {
            #[differentiate(checkpoint)]
            {
                #[differentiate(checkpoint)]
                let second = squash(&mut y, x[round] + 2.0);
                #[differentiate(checkpoint)]
                {
                    y[0] *= second;
                }
                #[differentiate(checkpoint(snapshots = 2))]
                for k in 0..7 {
                    y[k % 3] += second * y[3].sin();
                }
                if round == 4 {
                    break;
                }
            }
            #[differentiate(checkpoint)]
            squash(&mut y, total + 1.5);
            total += y[round] * y[round];
        }
        total * before
    }
    check!();
}

#[derive(Clone, Debug, PartialEq, Differentiable)]
struct Rod {
    heat: Vec<f64>,
    steps: u32,
    name: String,
}

mod elsewhere {
    use super::Rod;

    static RATE: f64 = 0.2;

    /// It names a static, so callers use its split sweeps.
    #[differentiate::differentiate(wrt(rod, k))]
    pub fn relax(rod: &mut Rod, k: f64, calls: &mut usize) {
        #[differentiate(checkpoint(snapshots = 3))]
        for _ in 0..11 {
            (rod.steps, *calls) = (rod.steps + 1, *calls + 1);
            for i in 1..rod.heat.len() {
                rod.heat[i] += RATE * k * (rod.heat[i - 1] - rod.heat[i]).sin() / *calls as f64;
            }
        }
    }
}

#[test]
fn outputs_are_left_as_the_plain_call_leaves_them() {
    let start = Rod { heat: noise(5, 0), steps: 0, name: "rod".into() };
    let (mut plain, mut rod, mut calls) = (start.clone(), start.clone(), 0);
    elsewhere::relax(&mut plain, 0.5, &mut 0);
    elsewhere::relax_adjoint(&mut rod, &mut start.clone(), 0.5, &mut 0.0, &mut calls);
    assert_eq!((rod, calls), (plain, 11));
}

#[test]
fn inside_a_callee() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut rod, mut calls, mut total) =
            (Rod { heat: x.to_vec(), steps: 0, name: String::new() }, 0, 0.0);
        for k in x {
            total += rod.heat[2] * rod.heat[3];
            elsewhere::relax(&mut rod, *k, &mut calls);
        }
        total * rod.heat[4] * f64::from(rod.steps).sqrt()
    }
    check!();
}

#[test]
fn second_derivatives_and_batches() {
    #[differentiate(hessian, jacobian, pullback)]
    fn squared_thrice(mut x: f64, y: &[f64]) -> f64 {
        #[differentiate(checkpoint(snapshots = 2))]
        for _ in 0..3 {
            x = x.powi(2) * y[0];
        }
        x
    }
    let (_, gradient, hessian) = squared_thrice_hessian(1.0, &[1.0]);
    assert_eq!(
        (gradient, hessian[(0, 0)], hessian[(0, 1)], hessian[(1, 1)]),
        (vec![8.0, 7.0], 56.0, 56.0, 42.0)
    );
    assert_eq!(squared_thrice_jacobian(1.0, &[1.0]).1[(0, 1)], 7.0);
    assert_eq!(squared_thrice_pullback(1.0, &[1.0]).1(2.0), (16.0, vec![14.0]));
}

mod steps {
    use differentiate::differentiate;

    static RATE: f64 = 0.3;

    fn draw(draws: &mut Vec<u8>) -> f64 {
        draws.push(0);
        (draws.len() as f64).sin()
    }

    fn fill(kicks: &mut [f64], draws: &mut Vec<u8>) {
        kicks.iter_mut().for_each(|kick| *kick = draw(draws));
    }

    /// It has a checkpoint of its own, and a result that only unseen code makes.
    #[differentiate(second_order, wrt(y))]
    pub fn shake(y: &mut [f64], draws: &mut Vec<u8>, label: String) -> Result<usize, String> {
        let mut kicks = vec![0.0; y.len()];
        #[differentiate(checkpoint(snapshots = 1))]
        for _ in 0..3 {
            fill(&mut kicks, draws);
            y.iter_mut().zip(&kicks).for_each(|(y, kick)| *y += RATE * (*y + kick).sin());
        }
        if label.is_empty() { Err(label) } else { Ok(draws.len() % y.len()) }
    }

    #[differentiate(second_order, wrt(x))]
    pub fn nest(x: f64, depth: u32, draws: &mut Vec<u8>) -> f64 {
        if depth == 0 { x } else { (nest(x, depth - 1, draws) * x + draw(draws)).sin() }
    }
}

#[test]
fn calls_that_are_not_inlined_have_their_effects_once() {
    #[differentiate(tangent, gradient, pullback, hvp, wrt(x))]
    fn f(x: &[f64], snapshots: usize, draws: &mut Vec<u8>) -> f64 {
        let mut y = x.to_vec();
        #[differentiate(checkpoint(snapshots = snapshots))]
        for _ in 0..7 {
            let at = steps::shake(&mut y, draws, "step".to_string()).unwrap_or(0);
            y[at] *= steps::nest(y[0], 3, draws);
        }
        y.iter().map(|y| y * y).sum()
    }
    let (x, mut plain) = (noise(5, 0), Vec::new());
    let value = f(&x, 1, &mut plain);
    let along = |gradient: &[f64]| gradient.iter().zip(&x).map(|(a, b)| a * b).sum::<f64>();
    let slope =
        |scale: f64| f_tangent(&x.iter().map(|x| x * scale).collect::<Vec<_>>(), &x, 1, &mut Vec::new()).1;
    for snapshots in LIMITS {
        let [mut joint, mut split, mut second] = [(); 3].map(|()| Vec::new());
        let (found, gradient) = f_gradient(&x, snapshots, &mut joint);
        let pulled = f_pullback(&x, snapshots, &mut split).1(1.0);
        let product = f_hvp(&x, &x, snapshots, &mut second).2;
        assert_eq!((found, &joint, &split, &second), (value, &plain, &plain, &plain));
        approx::assert_relative_eq!(
            [along(&gradient), along(&pulled)][..],
            [slope(1.0); 2][..],
            epsilon = 1e-11
        );
        approx::assert_relative_eq!(
            along(&product),
            (slope(1.0 + 1e-6) - slope(1.0 - 1e-6)) / 2e-6,
            max_relative = 1e-6
        );
    }
}

#[test]
fn methods_of_a_trait_and_generic_callees() {
    #[differentiate]
    trait Force {
        fn at(&self, y: f64) -> f64;
    }
    #[derive(Clone, Differentiable)]
    struct Spring(f64);
    #[differentiate]
    impl Force for Spring {
        fn at(&self, y: f64) -> f64 {
            (self.0 * y).sin()
        }
    }
    #[differentiate(wrt(y))]
    fn tagged<Tag: ToString + Copy>(y: f64, tag: Tag, depth: u32) -> f64 {
        if depth == 0 { y * tag.to_string().len() as f64 } else { tagged(y.cos(), tag, depth - 1) }
    }
    #[differentiate]
    fn walk(force: &dyn Force, mut y: f64) -> f64 {
        #[differentiate(checkpoint(snapshots = 2))]
        for step in 5..14_usize {
            y += force.at(y) + tagged(y, step, 2);
        }
        y
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        walk(&Spring(x[0]), x[1])
    }
    check!();
}
