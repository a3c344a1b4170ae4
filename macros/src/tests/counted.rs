//! `while` loops that get a trip count, and some that must not.

use super::snapshot;
use expect_test::{Expect, expect};

fn check(source: &str, expect: Expect) {
    snapshot(source, |case| case.normal(), expect);
}

#[test]
fn a_unit_step_counts_the_distance() {
    check(
        "fn f(y: &mut [f64], a: usize, n: usize) { let mut i = a; while i < n { y[i] = 1.0; i += 1; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize) {
              v2: usize = distance v0, v1
              v3: usize = for v2, v0 |v4, v5| {
                store! y[v5], 1.0
                v6: usize = add! v5, 1
                yield v6
              }
            }
        "#]],
    );
}

#[test]
fn a_longer_step_rounds_up_and_checks_for_overflow() {
    check(
        "fn f(y: &mut [f64], n: usize) { let mut i = 0; while i < n { y[i] = 1.0; i += 3; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: usize = div_ceil v0, 3
              v2: usize = for v1, 0 |v3, v4| {
                store! y[v4], 1.0
                v5: usize = add! v4, 3
                yield v5
              }
              v6: bool = lt v2, v0
              opaque `__rt :: check_ended (__v0)` v6
            }
        "#]],
    );
}

#[test]
fn a_count_down_to_zero_is_counted() {
    check(
        "fn f(y: &mut [f64], n: usize) { let mut i = n; while i != 0 { i -= 1; y[i] = 1.0; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: usize = for v0, v0 |v2, v3| {
                v4: usize = sub! v3, 1
                store! y[v4], 1.0
                yield v4
              }
            }
        "#]],
    );
}

#[test]
fn a_quadratic_bound_is_solved_at_run_time() {
    check(
        "fn f(y: &mut [f64], n: usize) {
            let (mut at, mut step) = (0, 1);
            while at < n { y[at] = 1.0; at += step; step += 1; }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: bool = lt 0, v0
              v2: i64 = cast v0
              v3: usize = quadratic_trips v2, -1, -1
              v4: usize = select v1, v3, 0
              v5: usize, v6: usize = for v4, 0, 1 |v7, v8, v9| {
                store! y[v8], 1.0
                v10: usize = add! v8, v9
                v11: usize = add! v9, 1
                yield v10, v11
              }
              v12: bool = lt v5, v0
              opaque `__rt :: check_ended (__v0)` v12
            }
        "#]],
    );
}

#[test]
fn a_square_in_the_test_is_a_quadratic_bound() {
    check(
        "fn f(y: &mut [f64], n: usize) { let mut i = 0; while i * i < n { y[i] = 1.0; i += 1; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: bool = lt 0, v0
              v2: i64 = cast v0
              v3: usize = quadratic_trips v2, -1, -2
              v4: usize = select v1, v3, 0
              v5: usize = for v4, 0 |v6, v7| {
                v8: usize = mul! v7, v7
                store! y[v7], 1.0
                v9: usize = add! v7, 1
                yield v9
              }
              v10: usize = mul! v5, v5
              v11: bool = lt v10, v0
              opaque `__rt :: check_ended (__v0)` v11
            }
        "#]],
    );
}

#[test]
fn a_step_that_may_be_zero_is_not_counted() {
    check(
        "fn f(y: &mut [f64], n: usize, step: usize) { let mut i = 0; while i < n { y[i] = 1.0; i += step; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize) {
              v2: usize, v3: usize = loop 0 |v4, v5| {
                v6: bool = lt v5, v0
                v7: usize = if v6 {
                  store! y[v5], 1.0
                  v8: usize = add! v5, v1
                  yield v8
                } else {
                  yield v5
                }
                yield v6, v7
              }
            }
        "#]],
    );
}

#[test]
fn a_test_on_floats_is_not_counted() {
    check(
        "fn f(mut x: f64) -> f64 { while x < 9.0 { x += 1.0; } x }",
        expect![[r#"
            fn(v0: f64) {
              v1: usize, v2: f64 = loop v0 |v3, v4| {
                v5: bool = lt v4, 9.0
                v6: f64 = add v4, 1.0
                v7: f64 = select v5, v6, v4
                yield v5, v7
              }
              yield v2
            }
        "#]],
    );
}
