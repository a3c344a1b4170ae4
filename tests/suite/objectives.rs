//! GradBench's objectives: derivatives against central differences, and primals against the plain call.
//!
//! Sizes of 37 and 70 fill one and two SIMD blocks and leave a remainder.

#[path = "../../benches/support/samples.rs"]
mod samples;

use crate::matrices::{self, differences};
use crate::oracle::noise;
use samples::objectives::{ba, descent, kmeans, particle, saddle};
use samples::{STEP, Sample};

#[test]
fn hello() {
    check(&samples::hello());
}

#[test]
fn ba() {
    let plain = |x: &[f64]| {
        ba::reprojection(x[..11].try_into().unwrap(), &[x[11], x[12], x[13]], x[14], &[0.1, 0.2]).to_vec()
    };
    let (mut x, mut jacobian) = (noise(15, 1), [0.0; 30]);
    x[..3].fill(0.1);
    x[13] = 5.0;
    let camera = x[..11].try_into().unwrap();
    ba::reprojection_jacobian_into(camera, &[x[11], x[12], x[13]], x[14], &[0.1, 0.2], &mut jacobian);
    matrices::assert_close(&jacobian, &differences(&x, plain), 1e-7);
}

#[test]
fn kmeans() {
    let points: Vec<_> = (0..70).map(f64::from).collect();
    let (_, gradient, diagonal) = kmeans::cost_hvp(&points, &[0.0, 19.0], &[1.0; 2], 1);
    assert_eq!((gradient, diagonal), (vec![-90.0, -2460.0], vec![20.0, 120.0]));
}

#[test]
fn particle() {
    let slope = |[w]: [f64; 1]| [particle::miss_by_adjoint_gradient(w).1];
    matrices::assert_close(
        &descent::minimise([0.0], |[w]| particle::miss_by_tangents(w), slope),
        &[0.207_191_874_648_611_6],
        1e-6,
    );
}

#[test]
fn saddle() {
    matrices::assert_close(&saddle::payoff_by_adjoint_gradient([1.0, 2.0], [1.0; 2]).1, &[2.0, 4.0], 1e-12);
    matrices::assert_close(
        &saddle::reply_by_tangents([0.0; 2], [1.0; 2]),
        &[8.246_324_826_140_356e-6; 2],
        1e-9,
    );
}

#[test]
fn gmm() {
    for (d, k, n) in [(1, 1, 1), (2, 3, 4), (3, 2, 37), (5, 3, 70), (2, 37, 3), (37, 2, 2)] {
        check(&samples::gmm(d, k, n));
    }
}

#[test]
fn lse() {
    for n in [1, 3, 37, 70] {
        check(&samples::lse(n));
    }
}

#[test]
fn llsq() {
    for (n, m) in [(2, 1), (5, 3), (37, 6), (70, 37)] {
        check(&samples::llsq(n, m));
    }
}

#[test]
fn ode() {
    // A step carries the solution four equations along the chain, so these all reach its end.
    for (n, steps) in [(1, 1), (3, 2), (37, 20), (70, 37)] {
        for mut sample in samples::ode(n, steps) {
            // Under GradBench's rates, output `i` shrinks like 1 / i!. These keep every output near 1.
            for (i, rate) in sample.x.iter_mut().enumerate() {
                *rate = (0.45 + 0.1 * *rate) * (i + 1) as f64;
            }
            check(&sample);
        }
    }
}

#[test]
fn lstm() {
    for (layers, characters, bits) in [(1, 2, 1), (3, 4, 3), (2, 37, 2), (2, 3, 37), (1, 3, 70)] {
        check(&samples::lstm(layers, characters, bits));
    }
}

#[test]
fn det() {
    for n in [1, 2, 3, 6] {
        check(&samples::det(n));
    }
}

fn check(sample: &Sample) {
    check_tangent(sample);
    check_adjoint(sample);
}

fn check_tangent(sample: &Sample) {
    let Sample { name, objective, x, direction, seed } = sample;
    let what = format!("tangent of {name}");
    let plain = outputs_at(sample, 0.0);
    let (above, below) = (outputs_at(sample, STEP), outputs_at(sample, -STEP));
    let expected: Vec<f64> =
        above.iter().zip(below).map(|(above, below)| (above - below) / (2.0 * STEP)).collect();

    // What the outputs and their tangents hold on entry must not matter.
    let (mut y, mut dy) = (vec![7.0; seed.len()], vec![7.0; seed.len()]);
    objective.tangent(x, direction, &mut y, &mut dy);
    assert_same_bits(&what, &y, &plain);
    assert_close(&what, &dy, &expected, &plain);
}

fn check_adjoint(sample: &Sample) {
    let Sample { name, objective, x, seed, .. } = sample;
    let plain = outputs_at(sample, 0.0);
    let (mut moved, mut y) = (x.clone(), plain.clone());
    let gradient: Vec<f64> = (0..x.len()).map(|i| sample.difference(&mut moved, i, &mut y)).collect();

    // The second call finds a used tape, and a shadow that it must add to.
    let mut dx = vec![0.0; x.len()];
    for calls in [1.0, 2.0] {
        let what = format!("adjoint of {name}, call {calls}");
        y.fill(7.0);
        objective.adjoint(x, &mut dx, &mut y, &mut seed.clone());
        assert_same_bits(&what, &y, &plain);
        let mean: Vec<f64> = dx.iter().map(|dx| dx / calls).collect();
        assert_close(&what, &mean, &gradient, &plain);
    }
}

/// The plain function's outputs, at a `distance` from the sample's point along its direction.
fn outputs_at(sample: &Sample, distance: f64) -> Vec<f64> {
    let x: Vec<f64> = sample.x.iter().zip(&sample.direction).map(|(x, dx)| x + distance * dx).collect();
    let mut y = vec![0.0; sample.seed.len()];
    sample.objective.plain(&x, &mut y);
    y
}

fn assert_same_bits(what: &str, primal: &[f64], plain: &[f64]) {
    for (i, (primal, plain)) in primal.iter().zip(plain).enumerate() {
        assert!(primal.to_bits() == plain.to_bits(), "{what}: output {i} is {primal:e}, not {plain:e}");
    }
}

fn assert_close(what: &str, derivative: &[f64], differences: &[f64], outputs: &[f64]) {
    // A difference magnifies the rounding errors of the outputs by 1 / STEP.
    let noise = 100.0 * f64::EPSILON / STEP * outputs.iter().map(|y| y.abs()).sum::<f64>();
    let telling = differences.iter().filter(|difference| difference.abs() > 100.0 * noise).count();
    assert!(2 * telling > differences.len(), "{what}: most of the derivative is too near zero to test");

    for (i, (actual, expected)) in derivative.iter().zip(differences).enumerate() {
        assert!(
            (actual - expected).abs() <= noise + 1e-6 * expected.abs(),
            "{what}: element {i} is {actual:e}, but central differences give {expected:e}"
        );
    }
}
