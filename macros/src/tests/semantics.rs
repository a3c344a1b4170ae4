//! Runs each of [`programs`] at every stage: the primal against rustc's, the tangent against central
//! differences, and both forms of the adjoint against the tangent.

use super::{Case, programs, with_case};
use crate::analysis::activity::Activity;
use crate::ir::interpret::{Datum, Machine, Stop};
use crate::ir::{Function, Sweep};
use crate::opt::{self, vectorise};
use std::panic::{AssertUnwindSafe, catch_unwind};

const SOURCE: &str = include_str!("programs.rs");

/// Empty, too short for lanes, and one block of the widest lanes with a tail.
const LENGTHS: [usize; 4] = [0, 1, 6, 37];

type Native = fn(&[f64], &mut [f64]) -> f64;
type Pass = fn(&mut Function, &Activity);

/// In the pipeline's order.
const PASSES: &[(&str, Pass)] = &[
    ("promote", |f, _| _ = opt::promote::run(f)),
    ("simplify", |f, _| opt::simplify::run(f)),
    ("sweep", |f, _| opt::sweep::run(f)),
    ("counted", |f, _| _ = opt::counted::run(f)),
    ("unroll", |f, _| _ = opt::unroll::run(f)),
    ("tidy", |f, _| opt::tidy(f)),
    ("promote", |f, _| _ = opt::promote::run(f)),
    ("tidy", |f, _| opt::tidy(f)),
    ("norms", |f, _| opt::norms::run(f)),
    ("recurrences", |f, _| _ = opt::recurrences::run(f)),
    ("tidy", |f, _| opt::tidy(f)),
    ("across_iterations", |f, activity| _ = vectorise::across_iterations(f, activity)),
    ("tidy", |f, _| opt::tidy(f)),
    ("fuse", |f, _| _ = opt::fuse::run(f)),
    ("tidy", |f, _| opt::tidy(f)),
    ("unswitch", |f, _| opt::unswitch::run(f)),
    ("tidy", |f, _| opt::tidy(f)),
    ("winner", |f, activity| _ = opt::winner::run(f, activity)),
    ("hoist", |f, activity| _ = opt::hoist::run(f, activity)),
    ("tidy", |f, _| opt::tidy(f)),
    ("element_wise", |f, activity| _ = vectorise::element_wise(f, activity)),
    ("tidy", |f, _| opt::tidy(f)),
];

/// The function as lowered, and after each pass that changes it.
fn stages(case: &mut Case) -> Vec<(&'static str, Function)> {
    let mut f = case.lowered();
    let mut stages = vec![("front", f.clone())];
    for &(name, pass) in PASSES {
        let (before, activity) = (f.to_string(), case.activity(&f));
        opt::run(&mut f, |f| pass(f, &activity));
        stages.extend((f.to_string() != before).then(|| (name, f.clone())));
    }
    stages
}

/// Numbers between 0.5 and 1.5, with no ties.
fn numbers(stream: usize, len: usize) -> Vec<f64> {
    (1..=len).map(|i| 0.5 + (i as f64 * 0.618_033_988_7 + stream as f64 * 0.271_828).fract()).collect()
}

fn zone(floats: &[f64]) -> Datum {
    Datum::List(floats.iter().copied().map(Datum::Float).collect())
}

fn floats(data: &[Datum]) -> Vec<f64> {
    data.iter().map(Datum::float).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// One program, on one input.
struct Trial {
    native: Native,
    x: Vec<f64>,
    y: Vec<f64>,
    /// What rustc's code leaves in `y`, and returns unless it panics.
    expected: (Vec<f64>, Option<f64>),
}

impl Trial {
    fn new(native: Native, len: usize) -> Self {
        let (x, y) = (numbers(0, len), numbers(1, len));
        let mut output = y.clone();
        let result = catch_unwind(AssertUnwindSafe(|| native(&x, &mut output))).ok();
        Self { native, x, y, expected: (output, result) }
    }

    /// Runs a function that computes the primal, and checks that. Returns its zones and results unless it
    /// panics.
    fn run(
        &self,
        machine: &mut Machine,
        (name, f): (&str, &Function),
        shadows: &[Datum],
        args: &[Datum],
    ) -> Option<(Vec<Datum>, Vec<Datum>)> {
        let mut zones = [&[zone(&self.x), zone(&self.y)], shadows].concat();
        let results = match machine.run(f, &mut zones, args) {
            Err(Stop::Fault(fault)) => panic!("{name} at length {}: {fault} in\n{f}", self.x.len()),
            outcome => outcome.ok(),
        };
        let found = (floats(zones[1].list()), results.as_ref().map(|results| results[0].float()));
        // The text of a float tells any two apart, zeros included.
        assert_eq!(format!("{found:?}"), format!("{:?}", self.expected), "{name} changes the primal:\n{f}");
        Some((zones, results?))
    }

    /// The tangents of `y` and of the result.
    fn central_differences(&self, dx: &[f64], dy: &[f64], step: f64) -> Vec<f64> {
        let [above, below] = [step, -step].map(|step| {
            let moved =
                |at: &[f64], by: &[f64]| at.iter().zip(by).map(|(a, b)| a + step * b).collect::<Vec<_>>();
            let mut outputs = moved(&self.y, dy);
            let result = (self.native)(&moved(&self.x, dx), &mut outputs);
            outputs.push(result);
            outputs
        });
        above.iter().zip(below).map(|(above, below)| (above - below) / (2.0 * step)).collect()
    }
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tolerance: f64, f: &Function) {
    assert!(
        (found - expected).abs() <= tolerance * (1.0 + expected.abs()),
        "{found} is not {expected} in\n{f}"
    );
}

/// `epsilon` is that of the program's narrowest floats.
fn check(name: &str, native: Native, epsilon: f64) {
    with_case(SOURCE, name, |case| {
        let stages = stages(case);
        let [_, tangent, joint, forward, reverse] =
            [Sweep::Primal, Sweep::Tangent, Sweep::Joint, Sweep::Forward, Sweep::Reverse]
                .map(|s| case.sweep(s));
        for len in LENGTHS {
            let (trial, machine) = (Trial::new(native, len), &mut Machine::new(&case.program));
            stages.iter().for_each(|(name, f)| _ = trial.run(machine, (name, f), &[], &[]));

            let (dx, dy, seeds) = (numbers(2, len), numbers(3, len), numbers(4, len + 1));
            let (shadows, seed) = ([zone(&vec![0.0; len]), zone(&seeds[..len])], [Datum::Float(seeds[len])]);
            let pushed = trial.run(machine, ("tangent", &tangent), &[zone(&dx), zone(&dy)], &[]);
            let pulled = trial.run(machine, ("joint", &joint), &shadows, &seed);
            let recorded = trial.run(machine, ("forward", &forward), &[], &[]);
            let (Some((zones, results)), Some((joint_zones, _)), Some((kept, _))) =
                (pushed, pulled, recorded)
            else {
                continue;
            };
            let tangents = floats(&[zones[3].list(), &results[1..]].concat());
            for (&found, expected) in tangents.iter().zip(trial.central_differences(&dx, &dy, epsilon.cbrt()))
            {
                assert_close(found, expected, 0.1 * epsilon.cbrt(), &tangent);
            }

            let mut split_zones = [&kept[..], &shadows].concat();
            machine
                .run(&reverse, &mut split_zones, &seed)
                .unwrap_or_else(|stop| panic!("{stop:?} in\n{reverse}"));
            assert_eq!(split_zones[1], zone(&trial.y), "`y` is not put back by\n{reverse}");
            assert_eq!(machine.tape, [], "the tape is not used up");
            for (zones, f) in [(joint_zones, &joint), (split_zones, &reverse)] {
                let product = dot(&floats(zones[2].list()), &dx) + dot(&floats(zones[3].list()), &dy);
                assert_close(product, dot(&tangents, &seeds), 100.0 * epsilon, f);
            }
        }
    });
}

macro_rules! cases {
    ($($name:ident)*) => {
        $(#[test]
        fn $name() {
            check(stringify!($name), programs::$name, f64::EPSILON);
        })*

        const NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

cases! {
    straight_line element_wise masked prefix_product shifted backward_and_strided past_the_end polynomials
    scratch_vector triangular counted_while quadratic_while newton exits log_sum_exp small_arrays growing_vector
    nested_vectors double_buffer chosen_reference scatter recursion_on_slices two_patterns integers
    stages_of_a_step fused_past_the_end delayed gathered gathered_past_the_end packed stencil all_pairs
    known_seeds overwritten_after_the_sum partly_refilled_scratch branching_recursion nearest asserted
}

#[test]
fn single_precision() {
    check("single_precision", programs::single_precision, f32::EPSILON.into());
}

/// Otherwise the tests above would say nothing about it.
#[test]
fn every_pass_changes_some_program() {
    let stages: Vec<_> = NAMES.iter().flat_map(|name| with_case(SOURCE, name, stages)).collect();
    for (pass, _) in PASSES {
        assert!(stages.iter().any(|(name, _)| name == pass), "`{pass}` is never exercised");
    }
}
