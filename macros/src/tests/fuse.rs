//! Neighbouring loops that become one.

use super::snapshot;
use crate::opt::fuse;
use expect_test::{Expect, expect};

fn check(source: &str, expect: Expect) {
    snapshot(source, |case| case.tuned(|f, _| fuse::run(f)), expect);
}

#[test]
fn an_element_passes_between_fused_loops_without_a_load() {
    check(
        "fn f(a: &mut [f64; 64], b: &mut [f64; 64]) {
            for i in 0..64 { a[i] = a[i].sin(); }
            for i in 0..64 { b[i] = a[i].cos(); }
        }",
        expect![[r#"
            fn(a: &mut [f64; 64], b: &mut [f64; 64]) {
              for 64 |v0| {
                v1: f64 = load a[v0]
                v2: f64 = sin v1
                store a[v0], v2
                v3: f64 = cos v2
                store b[v0], v3
              }
            }
        "#]],
    );
}

#[test]
fn the_element_before_becomes_a_loop_variable() {
    check(
        "fn f(a: &mut [f64; 64], b: &mut [f64; 64]) {
            for i in 0..64 { a[i] = a[i].sin(); }
            for i in 1..64 { b[i] = a[i - 1].cos(); }
        }",
        expect![[r#"
            fn(a: &mut [f64; 64], b: &mut [f64; 64]) {
              v0: f64 = load a[0]
              v1: f64 = sin v0
              store a[0], v1
              v2: f64 = for 63, v1 |v3, v4| {
                v5: usize = add v3, 1
                v6: f64 = load a[v5]
                v7: f64 = sin v6
                store a[v5], v7
                v8: f64 = cos v4
                store b[v5], v8
                yield v7
              }
            }
        "#]],
    );
}

#[test]
fn a_loop_that_reads_its_neighbour_backward_is_not_fused() {
    check(
        "fn f(a: &mut [f64; 64], b: &mut [f64; 64]) {
            for i in 0..64 { a[i] = a[i].sin(); }
            for i in 0..64 { b[i] = a[63 - i].cos(); }
        }",
        expect!["unchanged"],
    );
}
