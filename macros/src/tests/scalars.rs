//! The passes that turn memory and short loops into scalars, and the one that then finds norms among them.

use super::snapshot;
use crate::opt::{self, norms, promote, unroll};
use expect_test::{Expect, expect};

fn check_promoted(source: &str, expect: Expect) {
    snapshot(source, |case| case.after(&[|f| _ = promote::run(f)]), expect);
}

fn check_unrolled(source: &str, expect: Expect) {
    snapshot(
        source,
        |case| case.after(&[|f| _ = promote::run(f), opt::tidy, |f| _ = unroll::run(f), opt::tidy]),
        expect,
    );
}

fn check_norms(source: &str, expect: Expect) {
    snapshot(source, |case| case.after(&[|f| _ = promote::run(f), opt::tidy, norms::run]), expect);
}

#[test]
fn a_variable_set_in_a_branch_becomes_its_result() {
    check_promoted(
        "fn f(x: f64, c: bool) -> f64 { let mut y = x; if c { y = x.sin(); } y }",
        expect![[r#"
            fn(v0: f64, v1: bool) {
              v2: f64 = if v1 {
                v3: f64 = sin v0
                yield v3
              } else {
                yield v0
              }
              yield v2
            }
        "#]],
    );
}

#[test]
fn a_variable_set_in_a_loop_is_carried() {
    check_promoted(
        "fn f(x: f64, n: usize) -> f64 { let mut y = x; for _ in 0..n { y *= x; } y }",
        expect![[r#"
            fn(v0: f64, v1: usize) {
              v2: usize = distance 0, v1
              v3: f64 = for v2, v0 |v4, v5| {
                v6: usize = nth 0, v1, v4
                v7: f64 = mul v5, v0
                yield v7
              }
              yield v3
            }
        "#]],
    );
}

#[test]
fn an_array_with_constant_indices_is_split() {
    check_promoted(
        "fn f(x: f64) -> f64 { let mut a = [x, 2.0]; a[1] *= x; a[0] + a[1] }",
        expect![[r#"
            fn(v0: f64) {
              v1: f64 = mul 2.0, v0
              v2: f64 = add v0, v1
              yield v2
            }
        "#]],
    );
}

#[test]
fn an_array_with_a_variable_index_stays_in_memory() {
    check_promoted(
        "fn f(x: f64, i: usize) -> f64 { let a = [x, 2.0]; a[i] }",
        expect![[r#"
            fn(v0: f64, v1: usize) {
              reset a
              store! a[0], v0
              store! a[1], 2.0
              v2: f64 = load! a[v1]
              yield v2
            }
        "#]],
    );
}

#[test]
fn a_short_loop_is_unrolled() {
    check_unrolled(
        "fn f(x: &[f64; 3]) -> f64 { let mut p = 2.0; for i in 0..3 { p *= x[i]; } p }",
        expect![[r#"
            fn(x: &[f64; 3]) {
              v0: f64 = load x[0]
              v1: f64 = mul 2.0, v0
              v2: f64 = load x[1]
              v3: f64 = mul v1, v2
              v4: f64 = load x[2]
              v5: f64 = mul v3, v4
              yield v5
            }
        "#]],
    );
}

#[test]
fn a_long_loop_is_not_unrolled() {
    check_unrolled(
        "fn f(x: &[f64; 30]) -> f64 { let mut p = 2.0; for i in 0..30 { p *= x[i]; } p }",
        expect![[r#"
            fn(x: &[f64; 30]) {
              v0: f64 = for 30, 2.0 |v1, v2| {
                v3: f64 = load! x[v1]
                v4: f64 = mul v2, v3
                yield v4
              }
              yield v0
            }
        "#]],
    );
}

#[test]
fn the_root_of_a_sum_of_squares_is_a_norm() {
    check_norms(
        "fn f(x: f64, y: f64) -> f64 { (x * x + y * y).sqrt() }",
        expect![[r#"
            fn(v0: f64, v1: f64) {
              v2: f64 = mul v0, v0
              v3: f64 = mul v1, v1
              v4: f64 = add v2, v3
              v5: f64 = norm_root v4
              yield v5
            }
        "#]],
    );
}

#[test]
fn the_root_of_a_mean_square_is_a_norm() {
    check_norms(
        "fn f(x: &[f64]) -> f64 {
            let mut s = 0.0;
            for i in 0..x.len() { s += x[i] * x[i]; }
            (s / x.len() as f64).sqrt()
        }",
        expect![[r#"
            fn(x: &[f64]) {
              v0: usize = len x
              v1: f64 = for v0, 0.0 |v2, v3| {
                v4: f64 = load! x[v2]
                v5: f64 = mul v4, v4
                v6: f64 = add v3, v5
                yield v6
              }
              v7: f64 = cast v0
              v8: f64 = div v1, v7
              v9: f64 = norm_root v8
              yield v9
            }
        "#]],
    );
}

#[test]
fn the_root_of_any_other_sum_is_not_a_norm() {
    check_norms(
        "fn f(x: f64, y: f64) -> f64 { (x * x + y).sqrt() }",
        expect![[r#"
            fn(v0: f64, v1: f64) {
              v2: f64 = mul v0, v0
              v3: f64 = add v2, v1
              v4: f64 = sqrt v3
              yield v4
            }
        "#]],
    );
}
