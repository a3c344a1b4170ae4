//! Reverse sweeps, as they are emitted.

use super::snapshot;
use crate::ir::Sweep;
use expect_test::{Expect, expect};

fn check(source: &str, expect: Expect) {
    snapshot(source, |case| case.sweep(Sweep::Joint), expect);
}

fn check_split(source: &str, expect: Expect) {
    snapshot(source, |case| format!("{}{}", case.sweep(Sweep::Forward), case.sweep(Sweep::Reverse)), expect);
}

#[test]
fn a_joint_sweep_keeps_its_values_in_scope() {
    check(
        "fn f(x: f64, y: f64) -> f64 { x.exp() * y }",
        expect![[r#"
            fn(v0: f64, v1: f64, v2: f64) {
              v3: f64 = exp v0
              v4: f64 = mul v3, v1
              v5: f64 = scale_guarded v2, v3
              v6: f64 = scale_guarded v2, v1
              v7: f64 = scale_guarded v6, v3
              yield v4, v7, v5
            }
        "#]],
    );
}

#[test]
fn a_split_sweep_passes_them_on_the_tape() {
    check_split(
        "fn f(x: f64, y: f64) -> f64 { x.exp() * y }",
        expect![[r#"
            fn(v0: f64, v1: f64) {
              v2: f64 = exp v0
              v3: f64 = mul v2, v1
              push v1
              push v2
              yield v3
            }
            fn(v0: f64) {
              v1: f64 = pop
              v2: f64 = pop
              v3: f64 = scale_guarded v0, v1
              v4: f64 = scale_guarded v0, v2
              v5: f64 = scale_guarded v4, v1
              yield v5, v3
            }
        "#]],
    );
}

#[test]
fn a_load_accumulates_and_a_store_clears() {
    check(
        "fn f(x: &[f64], y: &mut [f64]) { y[0] = x[1]; }",
        expect![[r#"
            fn(x: &[f64], y: &mut [f64], dx: &mut [f64], dy: &mut [f64]) {
              check_shape x, dx
              check_shape y, dy
              v0: f64 = load! x[1]
              store! y[0], v0
              v1: f64 = load dy[0]
              store dy[0], 0.0
              accumulate dx[1], v1
            }
        "#]],
    );
}

#[test]
fn a_reverse_sweep_puts_back_what_was_overwritten() {
    check_split(
        "fn f(y: &mut [f64; 9], x: f64) { y[0] = x; }",
        expect![[r#"
            fn(y: &mut [f64; 9], v0: f64) {
              v1: f64 = load y[0]
              store y[0], v0
              push v1
            }
            fn(y: &mut [f64; 9], dy: &mut [f64; 9]) {
              v0: f64 = pop
              v1: f64 = load dy[0]
              store dy[0], 0.0
              store y[0], v0
              yield v1
            }
        "#]],
    );
}

#[test]
fn a_branch_outside_loops_needs_no_tape() {
    check(
        "fn f(x: f64) -> f64 { if x > 0.0 { x.exp() } else { x } }",
        expect![[r#"
            fn(v0: f64, v1: f64) {
              v2: bool = gt v0, 0.0
              v3: f64, v4: f64 = if v2 {
                v5: f64 = exp v0
                v6: f64 = scale_guarded v1, v5
                yield v5, v6
              } else {
                yield v0, v1
              }
              yield v3, v4
            }
        "#]],
    );
}

#[test]
fn rows_are_sized_ahead_of_a_counted_loop() {
    check(
        "fn f(mut x: f64, n: usize) -> f64 { for _ in 0..n { x = x.exp(); } x }",
        expect![[r#"
            fn(v0: f64, v1: usize, v2: f64) {
              claim rows, v1
              v3: f64 = for v1, v0 |v4, v5| {
                v6: f64 = exp v5
                store rows[v4][0], v6
                yield v6
              }
              turn
              release rows#1, v1
              v7: f64 = for_backward v1, v2 |v8, v9| {
                v10: f64 = load rows#1[v8][0]
                v11: f64 = scale_guarded v9, v10
                yield v11
              }
              yield v3, v7
            }
        "#]],
    );
}

#[test]
fn an_uncounted_loop_pushes_as_it_goes() {
    check(
        "fn f(mut x: f64) -> f64 { loop { x = x.exp(); if x > 9.0 { return x; } } }",
        expect![[r#"
            fn(v0: f64, v1: f64) {
              v2: usize, v3: f64, v4: f64 = loop v0, 0.0 |v5, v6, v7| {
                v8: f64 = exp v6
                v9: bool = gt v8, 9.0
                v10: f64 = select v9, v8, v7
                v11: bool = not v9
                push v8
                yield v11, v8, v10
              }
              turn
              v12: f64, v13: f64 = for_backward v2, -0.0, v1 |v14, v15, v16| {
                v17: f64 = pop
                v18: bool = gt v17, 9.0
                v19: f64 = select v18, v16, 0.0
                v20: f64 = add v15, v19
                v21: f64 = select v18, 0.0, v16
                v22: f64 = scale_guarded v20, v17
                yield v22, v21
              }
              yield v4, v12
            }
        "#]],
    );
}

#[test]
fn a_call_is_split_into_its_two_sweeps() {
    check(
        "fn f(x: f64, again: bool) -> f64 { if again { f(x, false) } else { -x } }",
        expect![[r#"
            fn(v0: f64, v1: bool, v2: f64) {
              v3: f64 = neg v0
              v4: f64 = neg v2
              yield v3, v4
            }
        "#]],
    );
}
