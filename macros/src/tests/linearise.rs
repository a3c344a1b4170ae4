//! The linear code that goes beside the primal, before any tuning.

use super::{Case, flags, snapshot};
use crate::ad::linearise::{Linear, linearise};
use expect_test::{Expect, expect};

/// Linearised without tuning, so that a loop stays one loop.
pub(super) fn linear(case: &mut Case) -> Linear {
    let f = case.normal();
    let activity = case.activity(&f);
    linearise(&f, &case.pattern, &activity)
}

fn show(case: &mut Case) -> String {
    let linear = linear(case);
    linear
        .function
        .annotated(&|_, inst| flags([(inst.regions.is_empty() && linear.is_linear(inst), "linear")]))
}

fn check(source: &str, expect: Expect) {
    snapshot(source, show, expect);
}

#[test]
fn a_product_has_a_term_for_each_factor() {
    check(
        "fn f(x: f64, y: f64) -> f64 { x * y }",
        expect![[r#"
            fn(v0: f64, v1: f64, v2: f64, v3: f64) {
              v4: f64 = mul v0, v1
              v5: f64 = scale? v2, v1  // linear
              v6: f64 = scale? v3, v0  // linear
              v7: f64 = add v5, v6  // linear
              yield v4, v7
            }
        "#]],
    );
}

#[test]
fn a_zero_tangent_has_no_term() {
    check(
        "#[differentiate(constant(k))]
        fn f(x: f64, k: f64) -> f64 { x * k + k.sin() }",
        expect![[r#"
            fn(v0: f64, v1: f64, v2: f64) {
              v3: f64 = mul v0, v1
              v4: f64 = scale? v2, v1  // linear
              v5: f64 = sin v1
              v6: f64 = add v3, v5
              yield v6, v4
            }
        "#]],
    );
}

#[test]
fn a_singular_slope_is_primal_code_behind_a_guard() {
    check(
        "fn f(x: f64) -> f64 { x.sqrt() }",
        expect![[r#"
            fn(v0: f64, v1: f64) {
              v2: f64 = sqrt v0
              v3: f64 = div 1.0, v2
              v4: f64 = mul 0.5, v3
              v5: f64 = scale_guarded v1, v4  // linear
              yield v2, v5
            }
        "#]],
    );
}

#[test]
fn loads_and_stores_are_mirrored_without_checks() {
    check(
        "fn f(x: &[f64], y: &mut [f64], i: usize) { y[i] = x[i]; }",
        expect![[r#"
            fn(x: &[f64], y: &mut [f64], dx: &[f64], dy: &mut [f64], v0: usize) {
              v1: f64 = load! x[v0]
              v2: f64 = load dx[v0]  // linear
              store! y[v0], v1
              store dy[v0], v2  // linear
            }
        "#]],
    );
}

#[test]
fn storing_a_constant_zeroes_the_shadow() {
    check(
        "fn f(y: &mut [f64], i: usize) { y[i] = 1.0; }",
        expect![[r#"
            fn(y: &mut [f64], dy: &mut [f64], v0: usize) {
              store! y[v0], 1.0
              store dy[v0], 0.0  // linear
            }
        "#]],
    );
}

#[test]
fn a_shadow_grows_with_its_vector() {
    check(
        "fn f(y: &mut Vec<f64>, x: f64) { y.push(x); }",
        expect![[r#"
            fn(y: &mut Vec<f64>, dy: &mut Vec<f64>, v0: f64, v1: f64) {
              v2: usize = len y
              v3: usize = add v2, 1
              resize y, v3, v2
              resize dy, v3, v2  // linear
              store! y[v2], v0
              store dy[v2], v1  // linear
            }
        "#]],
    );
}

#[test]
fn a_loop_carries_the_tangent_too() {
    check(
        "fn f(mut x: f64, n: usize) -> f64 { for _ in 0..n { x = x.sin(); } x }",
        expect![[r#"
            fn(v0: f64, v1: usize, v2: f64) {
              v3: f64, v4: f64 = for v1, v0, v2 |v5, v6, v7| {
                v8: f64 = sin v6
                v9: f64 = cos v6
                v10: f64 = scale? v7, v9  // linear
                yield v8, v10
              }
              yield v3, v4
            }
        "#]],
    );
}

#[test]
fn a_call_goes_to_the_tangent_sweep() {
    check(
        "fn f(x: f64, again: bool) -> f64 { if again { f(x, false) } else { 1.0 } }",
        expect![[r#"
            fn(v0: f64, v1: bool, v2: f64) {
              v3: f64, v4: f64 = if v1 {
                v5: f64, v6: f64 = tangent f0 v0, false, v2
                yield v5, v6
              } else {
                yield 1.0, 0.0
              }
              yield v3, v4
            }
        "#]],
    );
}
