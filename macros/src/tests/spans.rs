//! Every instruction points at the source that it came from, so that errors and panics do too.

use super::snapshot;
use crate::ir::{Function, Sweep};
use expect_test::expect;

const SOURCE: &str = "fn f(x: &[f64]) -> f64 {
    let a = x[0];
    square(a.sin())
}
fn square(a: f64) -> f64 { a * a }";

fn lines(f: Function) -> String {
    f.annotated(&|_, inst| {
        inst.span
            .source_text()
            .map(|text| format!("line {}: {text}", inst.span.start().line))
            .unwrap_or_default()
    })
}

#[test]
fn spans_survive_inlining_and_normalisation() {
    snapshot(
        SOURCE,
        |case| lines(case.normal()),
        expect![[r#"
            fn(x: &[f64]) {
              v0: f64 = load! x[0]  // line 2: let
              v1: f64 = sin v0  // line 3: sin
              v2: f64 = mul v1, v1  // line 5: *
              yield v2
            }
        "#]],
    );
}

#[test]
fn an_adjoint_has_the_span_of_its_primal() {
    snapshot(
        SOURCE,
        |case| lines(case.sweep(Sweep::Joint)),
        expect![[r#"
            fn(x: &[f64], dx: &mut [f64], v0: f64) {
              check_shape x, dx
              v1: f64 = load! x[0]  // line 2: let
              v2: f64 = sin v1  // line 3: sin
              v3: f64 = cos v1  // line 3: sin
              v4: f64 = mul v2, v2  // line 5: *
              v5: f64 = add v2, v2  // line 5: *
              v6: f64 = scale_guarded v0, v5  // line 5: *
              v7: f64 = scale_guarded v6, v3  // line 3: sin
              accumulate dx[0], v7  // line 2: let
              yield v4
            }
        "#]],
    );
}
