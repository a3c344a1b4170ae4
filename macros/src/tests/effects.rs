//! Which zones each instruction reads, writes and reshapes.

use super::{Case, flags, snapshot};
use crate::analysis::effects::{Effects, killed};
use expect_test::{Expect, expect};

fn show(case: &mut Case) -> String {
    let f = case.normal();
    f.annotated(&|printer, inst| {
        let effects = Effects::of(&f, inst);
        let killed = killed(&f, inst).into_iter().collect();
        let sets = [
            ("reads", effects.read),
            ("writes", effects.written),
            ("reshapes", effects.reshaped),
            ("kills", killed),
        ];
        flags(sets.iter().flat_map(|(verb, set)| {
            let zones = f.all_zones().filter(|&zone| set.contains(zone));
            zones.map(move |zone| (true, format!("{verb} {}", printer.zone(zone))))
        }))
    })
}

fn check(source: &str, expect: Expect) {
    snapshot(source, show, expect);
}

#[test]
fn a_loop_has_the_effects_of_its_body() {
    check(
        "fn f(x: &[f64], y: &mut [f64]) { for i in 0..x.len() { y[i] = x[i]; } }",
        expect![[r#"
            fn(x: &[f64], y: &mut [f64]) {
              v0: usize = len x
              for v0 |v1| {  // reads x, writes y
                v2: f64 = load! x[v1]  // reads x
                store! y[v1], v2  // writes y
              }
            }
        "#]],
    );
}

#[test]
fn push_reshapes_and_clear_kills() {
    check(
        "fn f(y: &mut Vec<f64>, x: f64) { y.clear(); y.push(x); }",
        expect![[r#"
            fn(y: &mut Vec<f64>, v0: f64) {
              v1: usize = len y
              resize y, 0, v1  // writes y, reshapes y, kills y
              resize y, 1, 0  // writes y, reshapes y
              store! y[0], v0  // writes y
            }
        "#]],
    );
}

#[test]
fn only_a_swap_of_vectors_reshapes() {
    check(
        "fn f(y: &mut [f64; 9], rows: &mut [Vec<f64>; 9]) {
            y.swap(0, 1);
            rows.swap(0, 1);
        }",
        expect![[r#"
            fn(y: &mut [f64; 9], rows: &mut [Vec<f64>; 9]) {
              v0: f64 = load y[0]  // reads y
              v1: f64 = load y[1]  // reads y
              store y[0], v1  // writes y
              store y[1], v0  // writes y
              swap! rows[0], rows[1]  // reads rows, writes rows, reshapes rows
            }
        "#]],
    );
}

#[test]
fn a_call_writes_only_what_it_borrows_mutably() {
    check(
        "fn f(x: &[f64], y: &mut [f64], again: bool) { if again { f(x, y, false) } }",
        expect![[r#"
            fn(x: &[f64], y: &mut [f64], v0: bool) {
              if v0 {  // reads x, reads y, writes y
                primal f0 x, y, false  // reads x, reads y, writes y
              } else {
              }
            }
        "#]],
    );
}
