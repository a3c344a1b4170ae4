//! The expander at work: closed forms in place of loop variables, and checks that cannot fail.

use super::snapshot;
use crate::opt::recurrences;
use expect_test::{Expect, expect};

fn check(source: &str, expect: Expect) {
    snapshot(source, |case| case.tuned(|f, _| recurrences::run(f)), expect);
}

#[test]
fn a_running_index_is_computed_from_the_counter() {
    check(
        "fn f(y: &mut [f64], a: usize, n: usize) {
            let mut at = a;
            for _ in 0..n { y[at] = 1.0; at += 2; }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize) {
              for v1 |v2| {
                v3: usize = mul 2, v2
                v4: usize = add v0, v3
                store! y[v4], 1.0
                v5: usize = add! v4, 2
              }
            }
        "#]],
    );
}

#[test]
fn a_triangular_index_has_a_quadratic_closed_form() {
    check(
        "fn f(y: &mut [f64], n: usize) {
            let mut at = 0;
            for i in 0..n { for _ in 0..i { y[at] = 1.0; at += 1; } }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              for v0 |v1| {
                v2: i64 = cast v1
                v3: i64 = sub 0, v2
                v4: i64 = mul v2, v2
                v5: i64 = add v3, v4
                v6: i64 = div v5, 2
                v7: usize = cast v6
                for v1 |v8| {
                  v9: usize = add v7, v8
                  store! y[v9], 1.0
                  v10: usize = add! v9, 1
                }
              }
            }
        "#]],
    );
}

#[test]
fn a_final_value_needs_no_loop_variable() {
    check(
        "fn f(y: &mut [f64], n: usize) -> usize {
            let mut total = 0;
            for i in 0..n { y[i] = 1.0; total += 3; }
            total
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              for v0 |v1| {
                v2: usize = mul 3, v1
                store! y[v1], 1.0
                v3: usize = add! v2, 3
              }
              v4: usize = mul 3, v0
              yield v4
            }
        "#]],
    );
}

#[test]
fn a_subtraction_that_cannot_overflow_is_not_checked() {
    check(
        "fn f(y: &mut [f64]) { for i in 1..y.len() { y[i - 1] = y[i]; } }",
        expect![[r#"
            fn(y: &mut [f64]) {
              v0: usize = len y
              v1: usize = distance 1, v0
              for v1 |v2| {
                v3: usize = add 1, v2
                v4: f64 = load! y[v3]
                v5: usize = sub v3, 1
                store! y[v5], v4
              }
            }
        "#]],
    );
}

#[test]
fn a_subtraction_that_can_overflow_is_still_checked() {
    check("fn f(y: &mut [f64]) { for i in 0..y.len() { y[i - 1] = y[i]; } }", expect!["unchanged"]);
}

#[test]
fn an_index_inside_its_sub_slice_is_not_checked_against_it() {
    check(
        "fn f(y: &mut [f64], n: usize) { let head = &mut y[..n]; for i in 0..n { head[n - 1 - i] = 1.0; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: usize = len y
              check_range! 0, v0, v1
              v2: usize = sub 0, 1
              v3: usize = add v2, v0
              for v0 |v4| {
                v5: usize = sub! v0, 1
                v6: usize = sub v3, v4
                store! y[v6], 1.0
              }
            }
        "#]],
    );
}
