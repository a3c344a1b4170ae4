//! To-be-recorded analysis, and the plan that chooses between storing and recomputing.

use super::linearise::linear;
use super::{Case, flags, snapshot};
use crate::ad::Form;
use crate::ad::plan::plan;
use crate::ad::sweeps::with_drops;
use crate::analysis::recorded::to_be_recorded;
use crate::ir::{Function, Inst, Op, Set};
use expect_test::{Expect, expect};

/// The writes to undo if every load were repeated in reverse.
fn check_recorded(source: &str, expect: Expect) {
    let show = |f: Function| {
        let mut loads = Set::default();
        f.body.walk(&mut |inst| loads.set(inst.id, inst.op == Op::Load));
        let undone = to_be_recorded(&f, &loads, &Set::default());
        f.annotated(&|_, inst| flags([(undone.contains(inst.id), "undone")]))
    };
    snapshot(source, |case| show(case.normal()), expect);
}

/// The plan, beside the linearised function. Its linear instructions are hidden, though loops still yield
/// their results.
fn check_plan(form: Form, source: &str, expect: Expect) {
    let show = |case: &mut Case| {
        let linear = with_drops(&linear(case), form);
        let (plan, mut f) = (plan(&linear, form, &Default::default()), linear.function.clone());
        let is_shown = |inst: &Inst| !inst.regions.is_empty() || !linear.is_linear(inst);
        f.body.insts.retain(is_shown);
        f.body.walk_mut(&mut |inst| inst.regions.iter_mut().for_each(|region| region.insts.retain(is_shown)));
        f.annotated(&|printer, inst| {
            let values = inst.results.iter().chain(inst.regions.iter().flat_map(|region| &region.params));
            let stored = values
                .map(|&value| (plan.stored.contains(value), format!("stores {}", printer.value(value))));
            flags(stored.chain([(plan.undone.contains(inst.id), "undone".into())]))
        })
    };
    snapshot(source, show, expect);
}

#[test]
fn only_a_write_after_a_read_is_recorded() {
    check_recorded(
        "fn f(y: &mut [f64], i: usize, j: usize) { y[i] = 1.0; y[i] = y[j].sin(); }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize) {
              store! y[v0], 1.0
              v2: f64 = load! y[v1]
              v3: f64 = sin v2
              store! y[v0], v3  // undone
            }
        "#]],
    );
}

#[test]
fn a_write_to_another_zone_is_not_recorded() {
    check_recorded(
        "fn f(x: &[f64], y: &mut [f64]) { y[0] = x[0].sin(); }",
        expect![[r#"
            fn(x: &[f64], y: &mut [f64]) {
              v0: f64 = load! x[0]
              v1: f64 = sin v0
              store! y[0], v1
            }
        "#]],
    );
}

#[test]
fn a_read_reaches_the_write_of_the_next_iteration() {
    check_recorded(
        "fn f(y: &mut [f64], k: usize, n: usize) -> f64 {
            let mut p = 1.0;
            for i in 0..n { y[i] = 2.0; p *= y[k]; }
            p
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize) {
              v2: f64 = for v1, 1.0 |v3, v4| {
                store! y[v3], 2.0  // undone
                v5: f64 = load! y[v0]
                v6: f64 = mul v4, v5
                yield v6
              }
              yield v2
            }
        "#]],
    );
}

#[test]
fn nothing_is_recorded_after_a_vector_is_emptied() {
    check_recorded(
        "fn f(y: &mut Vec<f64>) { let first = y[0]; y.clear(); y.push(first); }",
        expect![[r#"
            fn(y: &mut Vec<f64>) {
              v0: f64 = load! y[0]
              v1: usize = len y
              resize y, 0, v1  // undone
              resize y, 1, 0
              store! y[0], v0
            }
        "#]],
    );
}

#[test]
fn a_linear_loop_stores_nothing() {
    check_plan(
        Form::Joint,
        "fn f(y: &mut [f64], n: usize) { for i in 0..n { y[i + 1] = 2.0 * y[i]; } }",
        expect![[r#"
            fn(y: &mut [f64], dy: &mut [f64], v0: usize) {
              for v0 |v1| {
                v2: f64 = load! y[v1]
                v3: f64 = mul 2.0, v2
                v4: usize = add! v1, 1
                store! y[v4], v3
              }
            }
        "#]],
    );
}

#[test]
fn a_cheap_value_is_recomputed_from_reloaded_inputs() {
    check_plan(
        Form::Joint,
        "fn f(x: &[f64], y: &mut [f64], n: usize) {
            for i in 0..n { let d = x[i] - 1.0; y[i] = d * d; }
        }",
        expect![[r#"
            fn(x: &[f64], y: &mut [f64], dx: &[f64], dy: &mut [f64], v0: usize) {
              for v0 |v1| {
                v2: f64 = load! x[v1]
                v3: f64 = sub v2, 1.0
                v4: f64 = mul v3, v3
                v5: f64 = add v3, v3
                store! y[v1], v4
              }
            }
        "#]],
    );
}

#[test]
fn a_library_call_is_stored() {
    check_plan(
        Form::Joint,
        "fn f(x: &[f64], y: &mut [f64], n: usize) { for i in 0..n { y[i] = x[i].exp(); } }",
        expect![[r#"
            fn(x: &[f64], y: &mut [f64], dx: &[f64], dy: &mut [f64], v0: usize) {
              for v0 |v1| {
                v2: f64 = load! x[v1]
                v3: f64 = exp v2  // stores v3
                store! y[v1], v3
              }
            }
        "#]],
    );
}

#[test]
fn a_loop_variable_is_stored() {
    check_plan(
        Form::Joint,
        "fn f(mut x: f64, k: f64, n: usize) -> f64 { for _ in 0..n { x *= k; } x }",
        expect![[r#"
            fn(v0: f64, v1: f64, v2: usize, v3: f64, v4: f64) {
              v5: f64, v6: f64 = for v2, v0, v3 |v7, v8, v9| {  // stores v8
                v10: f64 = mul v8, v1
                yield v10, v11
              }
              yield v5, v6
            }
        "#]],
    );
}

#[test]
fn an_overwritten_element_that_is_read_once_is_cached() {
    check_plan(
        Form::Joint,
        "fn f(y: &mut [f64], k: f64, n: usize) { for i in 0..n { y[i] *= k; } }",
        expect![[r#"
            fn(y: &mut [f64], dy: &mut [f64], v0: f64, v1: usize, v2: f64) {
              for v1 |v3| {
                v4: f64 = load! y[v3]  // stores v4
                v5: f64 = mul v4, v0
                store! y[v3], v5
              }
            }
        "#]],
    );
}

#[test]
fn memory_that_is_read_more_than_written_is_restored_and_reloaded() {
    check_plan(
        Form::Joint,
        "fn f(y: &mut [f64], k: f64, n: usize) {
            for i in 0..n {
                let mut s = 0.0;
                for j in 0..n { s += k * y[j]; }
                y[i] = s;
            }
        }",
        expect![[r#"
            fn(y: &mut [f64], dy: &mut [f64], v0: f64, v1: usize, v2: f64) {
              for v1 |v3| {
                v4: f64, v5: f64 = for v1, 0.0, 0.0 |v6, v7, v8| {
                  v9: f64 = load! y[v6]
                  v10: f64 = mul v0, v9
                  v11: f64 = add v7, v10
                  yield v11, v12
                }
                store! y[v3], v4  // undone
              }
            }
        "#]],
    );
}

#[test]
fn a_split_sweep_undoes_writes_for_its_caller() {
    check_plan(
        Form::Split,
        "fn f(y: &mut [f64], x: f64) { y[0] = x; }",
        expect![[r#"
            fn(y: &mut [f64], dy: &mut [f64], v0: f64, v1: f64) {
              store! y[0], v0  // undone
            }
        "#]],
    );
}
