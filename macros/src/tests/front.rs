//! Lowering, and the removal of exits and pointers.

use super::{Case, snapshot, with_case};
use crate::opt;
use expect_test::{Expect, expect};

fn check(source: &str, expect: Expect) {
    snapshot(source, |case| case.lowered(), expect);
}

/// With variables promoted, where their loads and stores would hide the point.
fn check_tidied(source: &str, expect: Expect) {
    snapshot(source, |case| case.after(&[|f| _ = opt::promote::run(f), opt::tidy]), expect);
}

fn check_refusals(source: &str, expect: Expect) {
    let show = |case: &mut Case| {
        let errors = case.program.findings(case.id).errors;
        errors.iter().map(|error| format!("{error}\n")).collect::<String>()
    };
    snapshot(source, show, expect);
}

#[test]
fn variables_become_zones() {
    check(
        "fn f(x: f64) -> f64 { let mut y = x; y *= 2.0; y }",
        expect![[r#"
            fn(v0: f64) {
              reset y
              store y, v0
              v1: f64 = load y
              v2: f64 = mul v1, 2.0
              store y, v2
              v3: f64 = load y
              yield v3
            }
        "#]],
    );
}

#[test]
fn indexing_and_integer_arithmetic_may_panic() {
    check(
        "fn f(x: &[f64], i: usize) -> f64 { x[i + 1] * 2.0 }",
        expect![[r#"
            fn(x: &[f64], v0: usize) {
              v1: usize = add! v0, 1
              v2: f64 = load! x[v1]
              v3: f64 = mul v2, 2.0
              yield v3
            }
        "#]],
    );
}

#[test]
fn a_literal_takes_the_type_of_a_later_use() {
    check(
        "fn f(x: f32) -> f32 { let h = 0.1; h * x }",
        expect![[r#"
            fn(v0: f32) {
              reset h
              store h, 0.10000000149011612
              v1: f32 = load h
              v2: f32 = mul v1, v0
              yield v2
            }
        "#]],
    );
}

#[test]
fn a_range_becomes_a_count_from_zero() {
    check_tidied(
        "fn f(y: &mut [f64], n: usize) { for i in (2..n).rev() { y[i] = 1.0; } }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: usize = distance 2, v0
              v2: usize = sub v1, 1
              for v1 |v3| {
                v4: usize = sub v2, v3
                v5: usize = add 2, v4
                store! y[v5], 1.0
              }
            }
        "#]],
    );
}

#[test]
fn a_sub_slice_becomes_an_offset() {
    check_tidied(
        "fn f(x: &[f64], i: usize) -> f64 { let tail = &x[2..]; tail[i] }",
        expect![[r#"
            fn(x: &[f64], v0: usize) {
              v1: usize = len x
              check_range! 2, v1, v1
              v2: usize = sub v1, 2
              check_index! v0, v2
              v3: usize = add 2, v0
              v4: f64 = load! x[v3]
              yield v4
            }
        "#]],
    );
}

#[test]
fn an_array_result_is_a_zone() {
    check_tidied(
        "fn f(x: f64) -> [f64; 2] { [x, -x] }",
        expect![[r#"
            fn(result: &mut [f64; 2], v0: f64) {
              v1: f64 = neg v0
              reset tmp
              store tmp[0], v0
              store tmp[1], v1
              for 2 |v2| {
                v3: f64 = load tmp[v2]
                store result[v2], v3
              }
            }
        "#]],
    );
}

#[test]
fn an_early_return_moves_the_rest_into_the_other_arm() {
    check_tidied(
        "fn f(x: &[f64]) -> f64 { if x.len() == 0 { return 0.0; } x[0] }",
        expect![[r#"
            fn(x: &[f64]) {
              v0: usize = len x
              v1: bool = eq v0, 0
              v2: f64 = if v1 {
                yield 0.0
              } else {
                v3: f64 = load! x[0]
                yield v3
              }
              yield v2
            }
        "#]],
    );
}

#[test]
fn continue_becomes_a_guard() {
    check_tidied(
        "fn f(y: &mut [f64], n: usize) {
            for i in 0..n { if i == 3 { continue; } y[i] = 1.0; }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              for v0 |v1| {
                v2: bool = eq v1, 3
                if v2 {
                } else {
                  store! y[v1], 1.0
                }
              }
            }
        "#]],
    );
}

#[test]
fn break_makes_a_loop_uncounted() {
    check_tidied(
        "fn f(y: &mut [f64], n: usize) {
            for i in 0..n { if y[i] < 0.0 { break; } y[i] = 1.0; }
        }",
        expect![[r#"
            fn(y: &mut [f64], v0: usize) {
              v1: usize = loop |v2| {
                v3: bool = lt v2, v0
                v4: bool = if v3 {
                  v5: f64 = load! y[v2]
                  v6: bool = lt v5, 0.0
                  if v6 {
                  } else {
                    store! y[v2], 1.0
                  }
                  v7: bool = not v6
                  yield v7
                } else {
                  yield false
                }
                yield v4
              }
            }
        "#]],
    );
}

#[test]
fn a_reference_chosen_at_run_time_becomes_a_branch_at_its_use() {
    check_tidied(
        "fn f(a: &mut f64, b: &mut f64, c: bool) {
            let target = if c { a } else { b };
            *target = 1.0;
        }",
        expect![[r#"
            fn(a: &mut f64, b: &mut f64, v0: bool) {
              v1: usize = select v0, 0, 1
              v2: bool = eq v1, 0
              v3: usize = select v2, 0, 1
              v4: bool = eq v3, 0
              if v4 {
                store a, 1.0
              } else {
                store b, 1.0
              }
            }
        "#]],
    );
}

#[test]
fn a_visible_callee_is_inlined() {
    check_tidied(
        "fn f(x: &[f64]) -> f64 { square(x[0]) }
        fn square(a: f64) -> f64 { a * a }",
        expect![[r#"
            fn(x: &[f64]) {
              v0: f64 = load! x[0]
              v1: f64 = mul v0, v0
              yield v1
            }
        "#]],
    );
}

#[test]
fn a_recursive_call_stays_a_call() {
    check_tidied(
        "fn f(x: f64, n: u32) -> f64 { if n == 0 { x } else { f(x.sin(), n - 1) } }",
        expect![[r#"
            fn(v0: f64, v1: u32) {
              v2: bool = eq v1, 0
              v3: f64 = if v2 {
                yield v0
              } else {
                v4: f64 = sin v0
                v5: u32 = sub! v1, 1
                v6: f64 = primal f0 v4, v5
                yield v6
              }
              yield v3
            }
        "#]],
    );
}

#[test]
fn unseen_code_is_pasted_with_holes_for_its_operands() {
    check_tidied(
        r#"fn f(x: f64) -> f64 { println!("{}", x); x * 2.0 }"#,
        expect![[r#"
            fn(v0: f64) {
              opaque `println ! ("{}" , __v0)`! v0
              v1: f64 = mul v0, 2.0
              yield v1
            }
        "#]],
    );
}

#[test]
fn a_derivative_through_unseen_code_is_refused() {
    check_refusals(
        "fn f(x: f64) -> f64 { f64::from_bits(x.to_bits() + 1) }",
        expect![[r#"
            cannot differentiate through the bits of a float; use its methods, or `stop_gradient`
        "#]],
    );
}

#[test]
fn what_cannot_be_called_is_inlined_past_the_budget() {
    let source = format!(
        "fn first(pair: &mut [f64; 2]) -> &mut f64 {{ &mut pair[0] }}
        fn f(x: f64) -> f64 {{ let mut pair = [x; 2]; {} *first(&mut pair) *= x; pair[0] }}",
        "pair[0] = pair[0].sin() * pair[1] + x;".repeat(1500)
    );
    with_case(&source, "f", |case| {
        assert!(case.lowered().values.len() > 6000);
        assert!(case.program.findings(case.id).errors.is_empty());
    });
}
