//! The two passes that take adjoint work out of loops: invariant loads, and the losers of a running extreme.

use super::snapshot;
use crate::opt::{hoist, winner};
use expect_test::{Expect, expect};

fn check_hoisted(source: &str, expect: Expect) {
    snapshot(source, |case| case.tuned(hoist::run), expect);
}

fn check_winner(source: &str, expect: Expect) {
    snapshot(source, |case| case.tuned(winner::run), expect);
}

#[test]
fn an_invariant_load_leaves_only_its_check_in_the_loop() {
    check_hoisted(
        "fn f(x: &[f64], y: &mut [f64], k: usize) { for i in 0..y.len() { y[i] = x[k]; } }",
        expect![[r#"
            fn(x: &[f64], y: &mut [f64], v0: usize) {
              v1: usize = len y
              v2: usize = len x
              v3: bool = lt v0, v2
              v4: f64 = if v3 {
                v5: f64 = load x[v0]
                yield v5
              } else {
                yield 0.0
              }
              for v1 |v6| {
                touch! x[v0]
                store! y[v6], v4
              }
            }
        "#]],
    );
}

#[test]
fn a_load_from_a_written_zone_is_not_hoisted() {
    check_hoisted(
        "fn f(y: &mut [f64], k: usize) { for i in 0..y.len() { y[i] = y[k].sin(); } }",
        expect!["unchanged"],
    );
}

#[test]
fn a_passive_load_is_not_hoisted() {
    check_hoisted(
        "#[differentiate(constant(x))]
        fn f(x: &[f64], y: &mut [f64], k: usize) { for i in 0..y.len() { y[i] *= x[k]; } }",
        expect!["unchanged"],
    );
}

#[test]
fn a_running_max_is_repeated_over_its_winners_alone() {
    check_winner(
        "fn f(x: &[f64], mut best: f64) -> f64 {
            for i in 0..x.len() { best = best.max(x[i]); }
            best
        }",
        expect![[r#"
            fn(x: &[f64], v0: f64) {
              v1: usize = len x
              v2: f64, v3: usize, v4: usize = for v1, v0, 0, 0 |v5, v6, v7, v8| {
                v9: f64 = load! x[v5]
                v10: f64 = max v6, v9
                v11: bool = lt v9, v6
                v12: usize, v13: usize = if v11 {
                  yield v7, v8
                } else {
                  unlikely
                  v14: bool = lt v6, v9
                  v15: usize = select v14, v5, v7
                  v16: usize = add v5, 1
                  yield v15, v16
                }
                v17: f64 = select v11, v6, v10
                yield v17, v12, v13
              }
              v18: usize = stretch v3, v4
              v19: f64 = for v18, v0 |v20, v21| {
                v22: usize = add v3, v20
                v23: f64 = load! x[v22]
                v24: f64 = max v21, v23
                yield v24
              }
              yield v19
            }
        "#]],
    );
}

#[test]
fn a_running_max_that_is_used_on_the_way_is_left_alone() {
    check_winner(
        "fn f(x: &[f64], y: &mut [f64], mut best: f64) -> f64 {
            for i in 0..x.len() { best = best.max(x[i]); y[i] = best; }
            best
        }",
        expect!["unchanged"],
    );
}
