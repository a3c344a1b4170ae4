//! When the two accesses in a loop allow eight iterations to run in step.

use super::evolution::sum;
use super::{Case, snapshot};
use crate::analysis::dependence::{Condition, Nest};
use crate::analysis::evolution::Evolution;
use crate::ir::{Op, Printer};
use expect_test::{Expect, expect};

fn text(printer: &Printer, condition: &Condition) -> String {
    let (parts, joint, neutral) = match condition {
        Condition::NotNegative(polynomial) => return format!("{} >= 0", sum(printer, polynomial)),
        Condition::All(parts) => (parts, " and ", "always"),
        Condition::Any(parts) => (parts, " or ", "never"),
    };
    let mut parts: Vec<_> = parts.iter().map(|part| text(printer, part)).collect();
    parts.dedup();
    match &parts[..] {
        [] => neutral.into(),
        [only] => only.clone(),
        _ => format!("({})", parts.join(joint)),
    }
}

fn show(case: &mut Case) -> String {
    let f = case.normal();
    let evolution = Evolution::new(&f);
    let outer = f.body.insts.iter().find(|inst| inst.is_loop()).expect("a loop");
    let mut places = Vec::new();
    outer.walk(&mut |inst| {
        places.extend(inst.places.iter().filter(|_| matches!(inst.op, Op::Load | Op::Store)))
    });
    let [first, second] = places[..] else { panic!("expected two accesses in {f}") };
    let condition = Nest::new(&evolution, outer).independent(first, second, 8);
    f.annotated(&|printer, inst| if inst.id == outer.id { text(printer, &condition) } else { String::new() })
}

fn check(source: &str, expect: Expect) {
    snapshot(source, show, expect);
}

#[test]
fn one_element_for_each_iteration_is_independent() {
    check(
        "fn f(y: &mut [f64], n: usize) { for i in 0..n { y[i] = y[i].sin(); } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              for v0 |v1| {  // always
                v2: f64 = load! y[v1]
                v3: f64 = sin v2
                store! y[v1], v3
              }
            }
        "#]],
    );
}

#[test]
fn a_distance_of_one_allows_only_a_single_trip() {
    check(
        "fn f(y: &mut [f64], n: usize) { for i in 0..n { y[i + 1] = y[i]; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              for v0 |v1| {  // never
                v2: f64 = load! y[v1]
                v3: usize = add! v1, 1
                store! y[v3], v2
              }
            }
        "#]],
    );
}

#[test]
fn reading_ahead_of_the_writes_is_independent() {
    check(
        "fn f(y: &mut [f64], n: usize) { for i in 0..n { y[i] = y[i + 1]; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              for v0 |v1| {  // always
                v2: usize = add! v1, 1
                v3: f64 = load! y[v2]
                store! y[v1], v3
              }
            }
        "#]],
    );
}

#[test]
fn a_distance_of_a_whole_block_is_independent() {
    check(
        "fn f(y: &mut [f64], n: usize) { for i in 0..n { y[i + 8] = y[i]; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              for v0 |v1| {  // always
                v2: f64 = load! y[v1]
                v3: usize = add! v1, 8
                store! y[v3], v2
              }
            }
        "#]],
    );
}

#[test]
fn an_unknown_distance_is_tested_at_run_time() {
    check(
        "fn f(y: &mut [f64], n: usize, d: usize) { for i in 0..n { y[i + d] = y[i]; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize) {
              for v0 |v2| {  // ((-v0 + v1 >= 0 or -v0 - v1 >= 0) or (-v1 >= 0 or -8 + v1 >= 0))
                v3: f64 = load! y[v2]
                v4: usize = add! v2, v1
                store! y[v4], v3
              }
            }
        "#]],
    );
}

#[test]
fn rows_must_be_no_longer_than_their_stride() {
    check(
        "fn f(y: &mut [f64], n: usize, len: usize, stride: usize) {
            for i in 0..n { for j in 0..len { let at = i * stride + j; y[at] = y[at].sin(); } }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize, v2: usize) {
              for v0 |v3| {  // ((-v1 + v2 >= 0 or 1 - v1 - 8*v2 >= 0) and -1 + v2 >= 0 and -v1 + v2 >= 0)
                for v1 |v4| {
                  v5: usize = mul! v3, v2
                  v6: usize = add! v5, v4
                  v7: f64 = load! y[v6]
                  v8: f64 = sin v7
                  store! y[v6], v8
                }
              }
            }
        "#]],
    );
}

#[test]
fn an_index_that_is_no_recurrence_is_never_independent() {
    check(
        "fn f(y: &mut [f64], n: usize) { for i in 0..n { y[i % 3] = y[i]; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              for v0 |v1| {  // never
                v2: f64 = load! y[v1]
                v3: usize = rem v1, 3
                store! y[v3], v2
              }
            }
        "#]],
    );
}
