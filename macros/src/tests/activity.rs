//! Which values are varied and useful, and the patterns that callees are specialised to.

use super::{Case, flags, snapshot};
use crate::ir::Sweep;
use expect_test::{Expect, expect};

fn show(case: &mut Case) -> String {
    let f = case.normal();
    let activity = case.activity(&f);
    let text = f.annotated(&|_, inst| match inst.results[..] {
        [result] if f.ty(result).is_float() => flags([
            (activity.varied.contains(result), "varied"),
            (activity.useful.contains(result), "useful"),
        ]),
        _ => String::new(),
    });
    let shadowed = f
        .all_zones()
        .map(|zone| (activity.shadowed.contains(zone), f.zone(zone).name.as_deref().unwrap_or("tmp")));
    format!("{text}shadowed: [{}]\n", flags(shadowed))
}

fn check(source: &str, expect: Expect) {
    snapshot(source, show, expect);
}

#[test]
fn a_constant_parameter_is_not_varied() {
    check(
        "#[differentiate(constant(k))]
        fn f(x: f64, k: f64) -> f64 { x.sin() * k.cos() }",
        expect![[r#"
            fn(v0: f64, v1: f64) {
              v2: f64 = sin v0  // varied, useful
              v3: f64 = cos v1  // useful
              v4: f64 = mul v2, v3  // varied, useful
              yield v4
            }
            shadowed: []
        "#]],
    );
}

#[test]
fn a_value_that_is_only_compared_is_not_useful() {
    check(
        "fn f(x: f64) -> f64 { if x.sin() > 0.0 { x } else { -x } }",
        expect![[r#"
            fn(v0: f64) {
              v1: f64 = sin v0  // varied
              v2: bool = gt v1, 0.0
              v3: f64 = neg v0  // varied, useful
              v4: f64 = select v2, v0, v3  // varied, useful
              yield v4
            }
            shadowed: []
        "#]],
    );
}

#[test]
fn stop_gradient_cuts_both_ways() {
    check(
        "fn f(x: f64) -> f64 { x * stop_gradient(x.sin()).cos() }",
        expect![[r#"
            fn(v0: f64) {
              v1: f64 = sin v0  // varied
              v2: f64 = detach v1  // useful
              v3: f64 = cos v2  // useful
              v4: f64 = mul v0, v3  // varied, useful
              yield v4
            }
            shadowed: []
        "#]],
    );
}

#[test]
fn variedness_reaches_the_next_iteration() {
    check(
        "fn f(x: f64, n: usize) -> f64 {
            let (mut a, mut b) = (1.0_f64, 1.0_f64);
            for _ in 0..n { a = b.sin(); b = x.cos(); }
            a
        }",
        expect![[r#"
            fn(v0: f64, v1: usize) {
              v2: f64 = cos v0  // varied, useful
              v3: f64, v4: f64 = for v1, 1.0, 1.0 |v5, v6, v7| {
                v8: f64 = sin v7  // varied, useful
                yield v8, v2
              }
              yield v3
            }
            shadowed: []
        "#]],
    );
}

#[test]
fn a_zone_is_varied_only_after_a_varied_store() {
    check(
        "fn f(x: f64, i: usize, j: usize) -> f64 {
            let mut a = [0.0; 100];
            let before = a[i];
            a[j] = x;
            before + a[i]
        }",
        expect![[r#"
            fn(v0: f64, v1: usize, v2: usize) {
              reset a
              v3: f64 = load! a[v1]  // useful
              store! a[v2], v0
              v4: f64 = load! a[v1]  // varied, useful
              v5: f64 = add v3, v4  // varied, useful
              yield v5
            }
            shadowed: [a]
        "#]],
    );
}

#[test]
fn a_zone_of_constants_has_no_shadow() {
    check(
        "fn f(x: &[f64], i: usize) -> f64 {
            let weights = [0.25, 0.75];
            weights[i] * x[i]
        }",
        expect![[r#"
            fn(x: &[f64], v0: usize) {
              reset weights
              store weights[0], 0.25
              store weights[1], 0.75
              v1: f64 = load! weights[v0]  // useful
              v2: f64 = load! x[v0]  // varied, useful
              v3: f64 = mul v1, v2  // varied, useful
              yield v3
            }
            shadowed: [x]
        "#]],
    );
}

#[test]
fn a_callee_is_specialised_to_each_pattern() {
    let show = |case: &mut Case| {
        case.sweep(Sweep::Tangent);
        let callees = case.program.sweeps.iter().filter(|(key, _)| key.id != case.id);
        callees.map(|(key, f)| format!("// {:?}\n{f}", key.pattern.values)).collect::<String>()
    };
    snapshot(
        "fn f(x: f64, c: bool) -> f64 { g(x, 2.0, c) + g(3.0, x, c) }
        fn g(a: f64, b: f64, again: bool) -> f64 { if again { g(a, b, false) } else { a * b } }",
        show,
        expect![[r#"
            // [false, true, false]
            fn(v0: f64, v1: f64, v2: bool, v3: f64) {
              v4: f64 = mul v0, v1
              v5: f64 = scale? v3, v0
              yield v4, v5
            }
            // [true, false, false]
            fn(v0: f64, v1: f64, v2: bool, v3: f64) {
              v4: f64 = mul v0, v1
              v5: f64 = scale? v3, v1
              yield v4, v5
            }
        "#]],
    );
}
