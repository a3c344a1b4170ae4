//! Scalar evolution, shown as the chain of recurrences of each index and the trip count of each loop.

use super::{Case, snapshot};
use crate::analysis::evolution::Evolution;
use crate::analysis::polynomial::Polynomial;
use crate::ir::{Printer, Value};
use expect_test::{Expect, expect};

/// A polynomial as a sum of products.
pub(super) fn sum(printer: &Printer, polynomial: &Polynomial) -> String {
    let terms = polynomial.terms().map(|(product, numerator)| {
        let coefficient = (numerator.abs() != 1 || product.is_empty()).then(|| numerator.abs().to_string());
        let factors: Vec<_> =
            coefficient.into_iter().chain(product.iter().map(|&atom| printer.value(atom))).collect();
        format!("{}{}", if numerator < 0 { "-" } else { "" }, factors.join("*"))
    });
    let text = terms.reduce(|sum, term| format!("{sum} + {term}")).unwrap_or("0".into()).replace("+ -", "- ");
    if polynomial.denominator() == 1 { text } else { format!("({text})/{}", polynomial.denominator()) }
}

/// `{a,+,b}<counter>` in the last of `counters`, with links that are chains in the earlier ones.
fn chain(printer: &Printer, polynomial: &Polynomial, counters: &[Value]) -> String {
    let Some(last) = counters.iter().rposition(|&counter| polynomial.mentions(counter)) else {
        return sum(printer, polynomial);
    };
    let links: Vec<_> =
        polynomial.chain(counters[last]).iter().map(|link| chain(printer, link, &counters[..last])).collect();
    format!("{{{}}}<{}>", links.join(",+,"), printer.value(counters[last]))
}

fn show(case: &mut Case) -> String {
    let f = case.normal();
    let (evolution, mut counters) = (Evolution::new(&f), Vec::new());
    f.body.walk(&mut |inst| counters.extend(inst.is_loop().then(|| inst.counter())));
    f.annotated(&|printer, inst| {
        if inst.is_loop() {
            let trips = evolution.span(inst.counter()).map(|span| chain(printer, &span, &counters));
            return format!("trips: {}", trips.unwrap_or("unknown".into()));
        }
        let index = inst.places.first().and_then(|place| place.values().next());
        index.map(|index| chain(printer, &evolution.of(index), &counters)).unwrap_or_default()
    })
}

fn check(source: &str, expect: Expect) {
    snapshot(source, show, expect);
}

#[test]
fn an_affine_index_is_linear() {
    check(
        "fn f(y: &mut [f64], a: usize, n: usize) { for i in 0..n { y[a + 3 * i] = 1.0; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize) {
              for v1 |v2| {  // trips: v1
                v3: usize = mul! 3, v2
                v4: usize = add! v0, v3
                store! y[v4], 1.0  // {v0,+,3}<v2>
              }
            }
        "#]],
    );
}

#[test]
fn a_reversed_range_steps_down() {
    check(
        "fn f(y: &mut [f64], n: usize) { for i in (2..n).rev() { y[i] = 1.0; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: usize = distance 2, v0
              v2: usize = sub v1, 1
              for v1 |v3| {  // trips: -2 + v0
                v4: usize = sub v2, v3
                v5: usize = add 2, v4
                store! y[v5], 1.0  // {1 + v1,+,-1}<v3>
              }
            }
        "#]],
    );
}

#[test]
fn a_product_of_counters_is_quadratic() {
    check(
        "fn f(y: &mut [f64], n: usize) { for i in 0..n { y[i * i] = 1.0; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              for v0 |v1| {  // trips: v0
                v2: usize = mul! v1, v1
                store! y[v2], 1.0  // {0,+,1,+,2}<v1>
              }
            }
        "#]],
    );
}

#[test]
fn a_growing_step_is_quadratic() {
    check(
        "fn f(y: &mut [f64], a: usize, b: usize, c: usize, n: usize) {
            let (mut at, mut step) = (a, b);
            for _ in 0..n { y[at] = 1.0; at += step; step += c; }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize, v2: usize, v3: usize) {
              v4: usize, v5: usize = for v3, v0, v1 |v6, v7, v8| {  // trips: v3
                store! y[v7], 1.0  // {v0,+,v1,+,v2}<v6>
                v9: usize = add! v7, v8
                v10: usize = add! v8, v2
                yield v9, v10
              }
            }
        "#]],
    );
}

#[test]
fn a_running_index_is_stitched_across_a_rectangular_nest() {
    check(
        "fn f(y: &mut [f64], m: usize, n: usize) {
            let mut at = 0;
            for _ in 0..m { for _ in 0..n { y[at] = 1.0; at += 1; } }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize, v1: usize) {
              v2: usize = for v0, 0 |v3, v4| {  // trips: v0
                v5: usize = for v1, v4 |v6, v7| {  // trips: v1
                  store! y[v7], 1.0  // {{0,+,v1}<v3>,+,1}<v6>
                  v8: usize = add! v7, 1
                  yield v8
                }
                yield v5
              }
            }
        "#]],
    );
}

#[test]
fn a_running_index_is_stitched_across_a_triangular_nest() {
    check(
        "fn f(y: &mut [f64], n: usize) {
            let mut at = 0;
            for i in 0..n { for _ in i + 1..n { y[at] = 1.0; at += 1; } }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: usize = for v0, 0 |v2, v3| {  // trips: v0
                v4: usize = add! v2, 1
                v5: usize = distance v4, v0
                v6: usize = for v5, v3 |v7, v8| {  // trips: {-1 + v0,+,-1}<v2>
                  store! y[v8], 1.0  // {{0,+,-1 + v0,+,-1}<v2>,+,1}<v7>
                  v9: usize = add! v8, 1
                  yield v9
                }
                yield v6
              }
            }
        "#]],
    );
}

#[test]
fn a_geometric_index_is_unknown() {
    check(
        "fn f(y: &mut [f64], n: usize) {
            let mut at = 1;
            for _ in 0..n { y[at] = 1.0; at *= 2; }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: usize = for v0, 1 |v2, v3| {  // trips: v0
                store! y[v3], 1.0  // v3
                v4: usize = mul! v3, 2
                yield v4
              }
            }
        "#]],
    );
}

#[test]
fn a_loop_that_tests_data_has_recurrences_but_no_trip_count() {
    check(
        "fn f(y: &mut [f64]) {
            let mut at = 1;
            loop { at += 2; if y[at] > 0.0 { break; } }
        }",
        expect![[r#"
            fn(y: &mut [f64]) {
              v0: usize, v1: usize = loop 1 |v2, v3| {  // trips: unknown
                v4: usize = add! v3, 2
                v5: f64 = load! y[v4]  // {3,+,2}<v2>
                v6: bool = gt v5, 0.0
                v7: bool = not v6
                yield v7, v4
              }
            }
        "#]],
    );
}
