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
              v5: i64 = cast v1
              v6: i64 = add v4, v5
              v7: bool = ge v6, 0
              v8: bool = and v3, v7
              v9: bool = wide v8
              v10: usize = rem v0, 8
              v11: bool = lt v10, 3
              v12: usize = sub v0, v10
              v13: usize = select v11, v12, v0
              v14: usize = select v9, v13, 0
              v15: usize = blocks v14, 8
              for v15 |v16| {
                v17: usize = mul v16, 8
                v18: usize = sub v14, v17
                v19: usize = occupied v18, 8
                v20: f64x8 = load x[v17 by 1 for v19]
                v21: f64x8 = mul v20, v20
                store y[v17 by 1 for v19], v21
              }
              v22: usize = sub v0, v14
              for v22 |v23| {
                unlikely
                v24: usize = add v14, v23
                v25: f64 = load! x[v24]
                v26: f64 = mul v25, v25
                store! y[v24], v26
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
              v0: bool = wide true
              v1: usize = select v0, 64, 0
              v2: usize = blocks v1, 16
              v3: f32 = for v2, 0.0 |v4, v5| {
                v6: usize = mul v4, 16
                v7: f32x16 = load x[v6 by 1 for 16]
                v8: f32x16 = mul v7, v7
                v9: f32 = sum_in_order v5, v8
                yield v9
              }
              v10: usize = sub 64, v1
              v11: f32 = for v10, v3 |v12, v13| {
                unlikely
                v14: usize = add v1, v12
                v15: f32 = load! x[v14]
                v16: f32 = mul v15, v15
                v17: f32 = add v13, v16
                yield v17
              }
              yield v11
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
              v0: bool = wide true
              v1: usize = select v0, 64, 0
              v2: usize = blocks v1, 8
              for v2 |v3| {
                v4: usize = mul v3, 8
                v5: f64x8 = load y[v4 by 1 for 8]
                v6: mask = lt v5, 0.0
                v7: f64x8 = mul v5, 0.5
                v8: f64x8 = select v6, v7, v5
                store y[v4 by 1 for 8], v8
              }
              v9: usize = sub 64, v1
              for v9 |v10| {
                unlikely
                v11: usize = add v1, v10
                v12: f64 = load! y[v11]
                v13: bool = lt v12, 0.0
                if v13 {
                  v14: f64 = mul v12, 0.5
                  store! y[v11], v14
                } else {
                }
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
              v1: bool = wide true
              v2: usize = select v1, 64, 0
              reset powers
              v3: usize = blocks v2, 32
              v4: f64 = for v3, 0.0 |v5, v6| {
                v7: usize = mul v5, 32
                reset powers
                for 9 |v8| {
                  v9: usize = add 1, v8
                  v10: usize = sub! v9, 1
                  v11: f64x32 = load! powers[v10]
                  v12: f64x32 = load x[v7 by 1 for 32]
                  v13: f64x32 = mul v11, v12
                  v14: f64x32 = add v13, 1.0
                  store! powers[v9], v14
                }
                v15: f64x32 = load! powers[v0]
                v16: f64 = sum_in_order v6, v15
                yield v16
              }
              v17: usize = sub 64, v2
              v18: f64 = for v17, v4 |v19, v20| {
                v21: usize = add v2, v19
                reset powers#1
                for 9 |v22| {
                  v23: usize = add 1, v22
                  v24: usize = sub! v23, 1
                  v25: f64 = load! powers#1[v24]
                  v26: f64 = load! x[v21]
                  v27: f64 = mul v25, v26
                  v28: f64 = add v27, 1.0
                  store! powers#1[v23], v28
                }
                v29: f64 = load! powers#1[v0]
                v30: f64 = add v20, v29
                yield v30
              }
              yield v18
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
              v1: bool = wide true
              v2: usize = select v1, 64, 0
              v3: f64x32 = splat v0
              v4: usize = blocks v2, 32
              v5: f64x32 = for v4, v3 |v6, v7| {
                v8: usize = mul v6, 32
                v9: f64x32 = load x[v8 by 1 for 32]
                v10: f64 = last_lane v7
                v11: f64x32 = splat v10
                v12: f64x32 = slide_up v11, v9
                v13: f64x32 = mul v12, v9
                store y[v8 by 1 for 32], v13
                yield v9
              }
              v14: f64x32 = select 2147483648, v5, -0.0
              v15: f64 = reduce v14
              v16: usize = sub 64, v2
              v17: f64 = for v16, v15 |v18, v19| {
                unlikely
                v20: usize = add v2, v18
                v21: f64 = load! x[v20]
                v22: f64 = mul v19, v21
                store! y[v20], v22
                yield v21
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
