//! Loops that get lanes, and loops that must not.

use super::snapshot;
use crate::opt::vectorise::{across_iterations, element_wise};
use expect_test::{Expect, expect};

fn check(source: &str, expect: Expect) {
    snapshot(source, |case| case.tuned(element_wise), expect);
}

fn check_outer(source: &str, expect: Expect) {
    snapshot(source, |case| case.tuned(across_iterations), expect);
}

#[test]
fn an_element_wise_loop_becomes_guarded_blocks_and_a_tail() {
    check(
        "fn f(x: &[f64], y: &mut [f64]) { for i in 0..x.len() { y[i] = x[i] * x[i]; } }",
        expect![[r#"
            fn(x: &[f64], y: &mut [f64]) {
              v0: usize = len x
              v1: usize = len y
              v2: i64 = cast v0
              v3: bool = ge v2, 0
              v4: i64 = sub 0, v2
              v5: i64 = add v4, v2
              v6: bool = ge v5, 0
              v7: bool = and v3, v6
              v8: i64 = cast v1
              v9: i64 = add v4, v8
              v10: bool = ge v9, 0
              v11: bool = and v7, v10
              v12: usize = rem v0, 8
              v13: bool = lt v12, 3
              v14: usize = sub v0, v12
              v15: usize = select v13, v14, v0
              v16: usize = select v11, v15, 0
              v17: usize = div_ceil v16, 8
              for v17 |v18| {
                v19: usize = mul v18, 8
                v20: usize = sub v16, v19
                v21: usize = min v20, 8
                v22: f64x8 = load x[v19 by 1 for v21]
                v23: f64x8 = mul v22, v22
                store y[v19 by 1 for v21], v23
              }
              v24: usize = sub v0, v16
              for v24 |v25| {
                v26: usize = add v16, v25
                v27: f64 = load! x[v26]
                v28: f64 = mul v27, v27
                store! y[v26], v28
              }
            }
        "#]],
    );
}

#[test]
fn a_sum_keeps_its_order_and_singles_get_twice_the_lanes() {
    check(
        "fn f(x: &[f32; 64]) -> f32 {
            let mut s = 0.0;
            for i in 0..64 { s += x[i] * x[i]; }
            s
        }",
        expect![[r#"
            fn(x: &[f32; 64]) {
              v0: f32 = for 4, 0.0 |v1, v2| {
                v3: usize = mul v1, 16
                v4: f32x16 = load x[v3 by 1 for 16]
                v5: f32x16 = mul v4, v4
                v6: f32 = sum_in_order v2, v5
                yield v6
              }
              yield v0
            }
        "#]],
    );
}

#[test]
fn a_branch_becomes_a_mask() {
    check(
        "fn f(y: &mut [f64; 64]) {
            for i in 0..64 { if y[i] < 0.0 { y[i] *= 0.5; } }
        }",
        expect![[r#"
            fn(y: &mut [f64; 64]) {
              for 8 |v0| {
                v1: usize = mul v0, 8
                v2: f64x8 = load y[v1 by 1 for 8]
                v3: mask = lt v2, 0.0
                v4: f64x8 = mul v2, 0.5
                v5: f64x8 = select v3, v4, v2
                store y[v1 by 1 for 8], v5
              }
            }
        "#]],
    );
}

#[test]
fn an_outer_loop_gives_each_lane_its_own_scratch_array() {
    check_outer(
        "fn f(x: &[f64; 64], k: usize) -> f64 {
            let mut s = 0.0;
            for i in 0..64 {
                let mut powers = [0.0; 10];
                for j in 1..10 { powers[j] = powers[j - 1] * x[i] + 1.0; }
                s += powers[k];
            }
            s
        }",
        expect![[r#"
            fn(x: &[f64; 64], v0: usize) {
              reset powers
              v1: f64 = for 2, 0.0 |v2, v3| {
                v4: usize = mul v2, 32
                reset powers
                for 9 |v5| {
                  v6: usize = add 1, v5
                  v7: usize = sub! v6, 1
                  v8: f64x32 = load! powers[v7]
                  v9: f64x32 = load x[v4 by 1 for 32]
                  v10: f64x32 = mul v8, v9
                  v11: f64x32 = add v10, 1.0
                  store! powers[v6], v11
                }
                v12: f64x32 = load! powers[v0]
                v13: f64 = sum_in_order v3, v12
                yield v13
              }
              yield v1
            }
        "#]],
    );
}

#[test]
fn a_recurrence_through_memory_is_rejected() {
    check("fn f(y: &mut [f64; 64]) { for i in 1..64 { y[i] = y[i - 1] * y[i]; } }", expect!["unchanged"]);
}

#[test]
fn a_recurrence_other_than_a_sum_is_rejected() {
    check(
        "fn f(x: &[f64], mut p: f64) -> f64 { for i in 0..x.len() { p = p * x[i] + 1.0; } p }",
        expect!["unchanged"],
    );
}

#[test]
fn a_scatter_that_the_loop_reads_back_is_rejected() {
    check(
        "fn f(x: &[f64], y: &mut [f64]) {
            for i in 0..x.len() { let a = x[i] * y[0]; y[i % 3] = a * a * a * a * a * a; }
        }",
        expect!["unchanged"],
    );
}

#[test]
fn a_passive_loop_is_not_worth_lanes() {
    check(
        "#[differentiate(constant(x))]
        fn f(x: &[f64], y: &mut [f64]) { for i in 0..x.len() { y[i] = x[i] * x[i]; } }",
        expect!["unchanged"],
    );
}

#[test]
fn a_value_from_the_last_iteration_slides_up_a_lane() {
    check(
        "fn f(x: &[f64; 64], y: &mut [f64; 64], mut last: f64) {
            for i in 0..64 { y[i] = last * x[i]; last = x[i]; }
        }",
        expect![[r#"
            fn(x: &[f64; 64], y: &mut [f64; 64], v0: f64) {
              v1: f64x32 = splat v0
              v2: f64x32 = for 2, v1 |v3, v4| {
                v5: usize = mul v3, 32
                v6: f64x32 = load x[v5 by 1 for 32]
                v7: f64 = last_lane v4
                v8: f64x32 = splat v7
                v9: f64x32 = slide_up v8, v6
                v10: f64x32 = mul v9, v6
                store y[v5 by 1 for 32], v10
                yield v6
              }
            }
        "#]],
    );
}

#[test]
fn inner_loops_that_could_be_fused_do_not_keep_lanes_from_the_outer_one() {
    let source = "fn f(x: &[f64], n: usize) -> f64 {
        let (mut w, mut s) = (vec![0.0; x.len()], 0.0);
        for i in 0..n {
            for j in 0..x.len() { w[j] = x[j] * i as f64; }
            let mut r = 0.0;
            for j in 0..x.len() { r += w[j] * w[j]; }
            s += r;
        }
        s
    }";
    let tangent = super::with_case(source, "f", |case| case.sweep(crate::ir::Sweep::Tangent).to_string());
    assert!(tangent.contains("f64x32"), "{tangent}");
}
