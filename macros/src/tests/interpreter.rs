//! The interpreter itself, where no comparison with compiled code covers it: when it stops, and why.

use super::{Case, with_case};
use crate::ir::interpret::{Datum, Machine, Outcome, Stop};
use crate::ir::methods::{self, Family};
use crate::ir::{Function, Sweep};

fn run(
    source: &str,
    stage: fn(&mut Case) -> Function,
    zones: &mut [Datum],
    args: &[i128],
) -> Outcome<Vec<Datum>> {
    let args: Vec<_> = args.iter().copied().map(Datum::Int).collect();
    with_case(source, "f", |case| {
        let f = stage(case);
        Machine::new(&case.program).run(&f, zones, &args)
    })
}

fn on_integers(source: &str, args: &[i128]) -> Outcome<i128> {
    Ok(run(source, |case| case.lowered(), &mut [], args)?[0].int())
}

fn zeros(len: usize) -> Datum {
    Datum::List(vec![Datum::Float(0.0); len])
}

#[test]
fn the_users_arithmetic_panics_on_overflow() {
    let source = "fn f(a: u8, b: u8) -> u8 { a + b }";
    assert_eq!(on_integers(source, &[200, 55]), Ok(255));
    assert_eq!(on_integers(source, &[200, 56]), Err(Stop::Panic));
    assert_eq!(on_integers("fn f(a: i32, b: i32) -> i32 { a / b }", &[1, 0]), Err(Stop::Panic));
    assert_eq!(on_integers("fn f(a: u8, b: u8) -> i8 { a.wrapping_add(b) as i8 }", &[200, 255]), Ok(-57));
}

#[test]
fn a_failed_check_panics() {
    let source = "fn f(x: &[f64], n: usize) -> usize { x[n..].len() }";
    assert_eq!(run(source, |case| case.lowered(), &mut [zeros(2)], &[2]), Ok(vec![Datum::Int(0)]));
    assert_eq!(run(source, |case| case.lowered(), &mut [zeros(2)], &[3]), Err(Stop::Panic));
}

#[test]
fn a_shadow_of_the_wrong_length_panics() {
    let source = "fn f(y: &mut [f64]) { y[0] = 1.0; }";
    assert_eq!(
        run(source, |case| case.sweep(Sweep::Joint), &mut [zeros(2), zeros(3)], &[]),
        Err(Stop::Panic)
    );
}

#[test]
fn an_unchecked_access_out_of_bounds_is_a_fault() {
    let unchecked = |case: &mut Case| {
        let mut f = case.lowered();
        f.body.walk_mut(&mut |inst| inst.may_panic = false);
        f
    };
    let outcome = run("fn f(x: &[f64]) -> f64 { x[2] }", unchecked, &mut [zeros(2)], &[]);
    assert!(matches!(outcome, Err(Stop::Fault(_))), "{outcome:?}");
}

#[test]
fn a_reverse_sweep_without_its_tape_is_a_fault() {
    let source = "fn f(y: &mut [f64]) { y[0] = 1.0; }";
    let outcome = run(source, |case| case.sweep(Sweep::Reverse), &mut [zeros(1), zeros(1)], &[]);
    assert!(matches!(outcome, Err(Stop::Fault(_))), "{outcome:?}");
}

#[test]
fn unseen_code_is_a_fault() {
    let outcome = on_integers("fn f(a: u32) -> u32 { elsewhere(a) }", &[1]);
    assert!(matches!(outcome, Err(Stop::Fault(_))), "{outcome:?}");
}

#[test]
fn every_integer_method_runs_and_folds_to_the_same_value() {
    for method in methods::all().iter().filter(|method| method.family == Family::Ints) {
        let args = ["3", "20"][..method.params.len()].join(", ");
        let source = format!("fn f() -> u64 {{ 14_u32.{}({args}) as u64 }}", method.name);
        let plain = on_integers(&source, &[]).unwrap_or_else(|stop| panic!("{stop:?} in {source}"));
        assert_eq!(run(&source, |case| case.normal(), &mut [], &[]), Ok(vec![Datum::Int(plain)]), "{source}");
    }
}
