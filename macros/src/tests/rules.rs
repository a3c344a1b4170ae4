//! The rule of every float method, in both modes and both precisions, against central differences.

use super::with_case;
use crate::ir::Sweep;
use crate::ir::interpret::{Datum, Machine};
use crate::ir::methods::{self, Family, Like};

/// Away from every kink. Between them they take each side of `abs`, `max`, `clamp` and `copysign`.
const POINTS: [[f64; 3]; 5] = [
    [0.375, 1.625, 2.25],
    [1.75, 0.625, 2.25],
    [-0.625, -1.375, 0.25],
    [2.875, -0.75, 1.25],
    [-2.25, 1.375, 3.5],
];

/// Checks the partials of `body`, an expression in `a`, `b` and `c`, wherever it is defined.
fn check(body: &str) {
    let source = |ty: &str| format!("fn f(a: {ty}, b: {ty}, c: {ty}) -> {ty} {{ {body} }}");
    let slopes = with_case(&source("f64"), "f", |case| {
        let (f, machine) = (case.lowered(), &mut Machine::new(&case.program));
        let mut slope = |point: [f64; 3], k: usize| {
            let [above, below] = [1e-6, -1e-6].map(|step| {
                let mut moved = point;
                moved[k] += step;
                machine.run(&f, &mut [], &moved.map(Datum::Float)).unwrap()[0].float()
            });
            (above - below) / 2e-6
        };
        POINTS.map(|point| [0, 1, 2].map(|k| slope(point, k)))
    });
    let defined: Vec<_> =
        POINTS.into_iter().zip(slopes).filter(|(_, slopes)| slopes[0].is_finite()).collect();
    assert!(!defined.is_empty(), "no point is in the domain of `{body}`");
    for (ty, tolerance) in [("f64", 1e-7), ("f32", 1e-5)] {
        with_case(&source(ty), "f", |case| {
            let (tangent, joint) = (case.sweep(Sweep::Tangent), case.sweep(Sweep::Joint));
            let mut machine = Machine::new(&case.program);
            let mut run = |f, point: &[f64], seeds: &[f64]| {
                let args: Vec<_> = point.iter().chain(seeds).copied().map(Datum::Float).collect();
                machine.run(f, &mut [], &args).unwrap()
            };
            for (point, slopes) in &defined {
                for (k, slope) in slopes.iter().enumerate() {
                    let direction = [0, 1, 2].map(|other| f64::from(other == k));
                    for found in [&run(&tangent, point, &direction)[1], &run(&joint, point, &[1.0])[1 + k]] {
                        let is_close = (found.float() - slope).abs() <= tolerance * (1.0 + slope.abs());
                        assert!(
                            is_close,
                            "partial {k} of `{body}` in {ty} at {point:?}: {found:?}, not {slope}"
                        );
                    }
                }
            }
        });
    }
}

#[test]
fn every_float_method_has_the_right_slopes() {
    for method in methods::all().iter().filter(|method| method.family == Family::Floats) {
        let args = method
            .params
            .iter()
            .zip(["b", "c"])
            .map(|(&like, name)| if like == Like::I32 { "-3" } else { name });
        let call = format!("a.{}({})", method.name, args.collect::<Vec<_>>().join(", "));
        check(&if method.result == Like::Bool { format!("if {call} {{ a }} else {{ b }}") } else { call });
    }
}

#[test]
fn every_operator_has_the_right_slopes() {
    ["a + b", "a - b", "a * b", "a * a", "a / b", "a % b", "-a", "(a * a + b * b).sqrt()"]
        .into_iter()
        .for_each(check);
}
