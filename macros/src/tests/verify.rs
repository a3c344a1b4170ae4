//! The verifier, on a sound function that each test breaks in one way.

use super::snapshot;
use crate::ir::{Function, Inst, Op, Step, Ty, ZoneKind};
use expect_test::{Expect, expect};

const SOURCE: &str = "fn f(x: &[f64], mut p: f64, n: usize) -> f64 { for i in 0..n { p *= x[i]; } p }";

fn check(damage: impl FnOnce(&mut Function), expect: Expect) {
    let verdict = |mut f: Function| {
        damage(&mut f);
        // The numbers of values depend on every pass before.
        f.verify().err().unwrap_or("sound".into()).replace(|c: char| c.is_ascii_digit(), "").replace("()", "")
    };
    snapshot(SOURCE, |case| verdict(case.normal()), expect);
}

/// The load and the product.
fn body(f: &mut Function) -> &mut Vec<Inst> {
    &mut f.body.insts[0].regions[0].insts
}

#[test]
fn the_undamaged_function_is_sound() {
    check(|_| (), expect!["sound"]);
}

#[test]
fn a_use_before_its_definition_is_rejected() {
    check(|f| body(f).swap(0, 1), expect!["Value is used out of scope by Binary(Mul) giving [Value]"]);
}

#[test]
fn a_use_outside_its_region_is_rejected() {
    check(|f| f.body.yields[0] = body(f)[1].result(), expect!["Value is used out of scope"]);
}

#[test]
fn a_second_definition_is_rejected() {
    check(|f| body(f)[1].results = body(f)[0].results.clone(), expect!["Value is untyped or defined twice"]);
}

#[test]
fn a_shared_id_is_rejected() {
    check(|f| body(f)[1].id = body(f)[0].id, expect!["Binary(Mul) giving [Value] shares its id"]);
}

#[test]
fn mixed_operand_types_are_rejected() {
    check(|f| body(f)[1].args[0] = f.usize(2), expect!["Binary(Mul) giving [Value] is ill typed"]);
}

#[test]
fn an_index_that_is_no_usize_is_rejected() {
    check(
        |f| body(f)[0].places[0].path[0] = Step::Index(f.int(0, Ty::I32)),
        expect!["Load giving [Value] is ill typed"],
    );
}

#[test]
fn a_loop_that_yields_too_little_is_rejected() {
    check(
        |f| f.body.insts[0].regions[0].yields.clear(),
        expect!["For { backward: false, tasks: false } giving [Value] is ill typed"],
    );
}

#[test]
fn an_uninferred_type_is_rejected() {
    check(
        |f| f.values[f.body.params[0].0 as usize].ty = Ty::Var(0),
        expect!["Value is untyped or defined twice"],
    );
}

#[test]
fn an_early_operation_is_rejected() {
    check(|f| body(f)[0].op = Op::Copy, expect!["Copy giving [Value] is ill typed"]);
}

#[test]
fn a_pointer_is_rejected() {
    check(
        |f| f.zones[f.zone_params[0].0 as usize].kind = ZoneKind::Pointer,
        expect!["Load giving [Value] is ill typed"],
    );
}
