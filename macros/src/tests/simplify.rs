//! Simplification, and the sweep that drops what is not live.

use super::snapshot;
use crate::opt::{self, promote, sweep};
use expect_test::{Expect, expect};

fn check(source: &str, expect: Expect) {
    snapshot(source, |case| case.after(&[|f| _ = promote::run(f), opt::tidy]), expect);
}

fn check_swept(source: &str, expect: Expect) {
    snapshot(source, |case| case.after(&[|f| _ = promote::run(f), sweep::run]), expect);
}

#[test]
fn constants_are_folded() {
    check(
        "fn f(x: &[f64]) -> f64 { x[2 * 3 + 1] * (1.5 + 2.5) }",
        expect![[r#"
            fn(x: &[f64]) {
              v0: f64 = load! x[7]
              v1: f64 = mul v0, 4.0
              yield v1
            }
        "#]],
    );
}

#[test]
fn an_identity_is_used_only_if_it_keeps_every_bit() {
    check(
        "fn f(x: f64) -> (f64, f64, f64) { (x + -0.0, x + 0.0, x * 0.0) }",
        expect![[r#"
            fn(v0: f64) {
              v1: f64 = add v0, 0.0
              v2: f64 = mul v0, 0.0
              yield v0, v1, v2
            }
        "#]],
    );
}

#[test]
fn equal_computations_are_shared() {
    check(
        "fn f(x: &[f64], i: usize) -> f64 { x[i].sin() * x[i].sin() }",
        expect![[r#"
            fn(x: &[f64], v0: usize) {
              v1: f64 = load! x[v0]
              v2: f64 = sin v1
              v3: f64 = mul v2, v2
              yield v3
            }
        "#]],
    );
}

#[test]
fn a_load_reuses_the_value_just_stored() {
    check(
        "fn f(y: &mut [f64], i: usize, x: f64) -> f64 { y[i] = x; y[i] }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: f64) {
              store! y[v0], v1
              yield v1
            }
        "#]],
    );
}

#[test]
fn a_store_that_may_overlap_forces_a_reload() {
    check(
        "fn f(y: &mut [f64], i: usize, j: usize) -> f64 { y[i] = 1.0; y[j] = 2.0; y[i] }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize) {
              store! y[v0], 1.0
              store! y[v1], 2.0
              v2: f64 = load! y[v0]
              yield v2
            }
        "#]],
    );
}

#[test]
fn an_invariant_leaves_its_loop() {
    check(
        "fn f(y: &mut [f64], x: f64) { for i in 0..y.len() { y[i] = x * x; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: f64) {
              v1: usize = len y
              v2: f64 = mul v0, v0
              for v1 |v3| {
                store! y[v3], v2
              }
            }
        "#]],
    );
}

#[test]
fn a_small_branch_becomes_a_select() {
    check(
        "fn f(x: f64) -> f64 { if x > 0.0 { x } else { 0.5 * x } }",
        expect![[r#"
            fn(v0: f64) {
              v1: bool = gt v0, 0.0
              v2: f64 = mul 0.5, v0
              v3: f64 = select v1, v0, v2
              yield v3
            }
        "#]],
    );
}

#[test]
fn a_branch_that_may_panic_stays() {
    check(
        "fn f(x: &[f64], c: bool) -> f64 { if c { x[0] } else { 0.0 } }",
        expect![[r#"
            fn(x: &[f64], v0: bool) {
              v1: f64 = if v0 {
                v2: f64 = load! x[0]
                yield v2
              } else {
                yield 0.0
              }
              yield v1
            }
        "#]],
    );
}

#[test]
fn unused_arithmetic_is_swept() {
    check_swept(
        "fn f(x: f64) -> f64 { let _unused = x.exp() + 1.0; x }",
        expect![[r#"
            fn(v0: f64) {
              yield v0
            }
        "#]],
    );
}

#[test]
fn an_unused_load_leaves_its_bounds_check() {
    check_swept(
        "fn f(x: &[f64], i: usize) -> f64 { let _unused = x[i].exp(); 1.0 }",
        expect![[r#"
            fn(x: &[f64], v0: usize) {
              touch! x[v0]
              yield 1.0
            }
        "#]],
    );
}

#[test]
fn an_unused_loop_variable_is_swept() {
    check_swept(
        "fn f(x: f64, n: usize) -> f64 {
            let (mut used, mut unused) = (x, x);
            for _ in 0..n { used *= x; unused += used; }
            used
        }",
        expect![[r#"
            fn(v0: f64, v1: usize) {
              v2: usize = distance 0, v1
              v3: f64 = for v2, v0 |v4, v5| {
                v6: f64 = mul v5, v0
                yield v6
              }
              yield v3
            }
        "#]],
    );
}

#[test]
fn an_array_that_is_never_read_is_swept() {
    check(
        "fn f(x: f64) -> f64 { let mut a = [0.0; 100]; a[7] = x.exp(); x }",
        expect![[r#"
            fn(v0: f64) {
              yield v0
            }
        "#]],
    );
}

#[test]
fn a_loop_that_may_not_end_is_kept() {
    check(
        "fn f(x: f64) -> f64 { let mut y = x; while y > 1.0 { y *= x; } x }",
        expect![[r#"
            fn(v0: f64) {
              v1: usize, v2: f64 = loop v0 |v3, v4| {
                v5: bool = gt v4, 1.0
                v6: f64 = mul v4, v0
                v7: f64 = select v5, v6, v4
                yield v5, v7
              }
              yield v0
            }
        "#]],
    );
}
