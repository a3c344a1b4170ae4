//! What the `explain` option prints.

use super::with_case;
use crate::explain::explain;
use crate::options::Topic;
use expect_test::expect;

fn explained(source: &str, topic: Topic) -> String {
    with_case(source, "f", |case| explain(case.program.unit, case.id, topic, source))
}

#[test]
fn the_report_covers_activity_tape_trips_lanes_and_equality() {
    let source = "fn f(x: &[f64], y: &mut [f64], k: f64, steps: usize) -> f64 {
        let mut level = k;
        for step in 0..steps {
            for i in 1..x.len() {
                let gap = x[i] - x[i - 1];
                y[i] = y[i] * gap * level;
            }
            level = level.sin();
        }
        for i in 1..y.len() {
            y[i] *= y[i - 1];
        }
        for i in 0..y.len() {
            level = level * y[i] + k;
        }
        while level > 1.0 {
            level = level.sqrt() - 0.1;
        }
        if level == 0.0 { 0.0 } else { level * k }
    }";
    expect![[r#"
        `f`
          active: gap, k, level, x, y
          constant parameters: steps
          taped outside loops: nothing
          line 3: for step in 0..steps {
            trips: steps
            taped per iteration: 16 bytes: `level`, `cos(level)`
            vectorised: no: a variable other than a sum goes from one iteration to the next, or control differs between them
            line 4: for i in 1..x.len() {
              trips: x.len() - 1
              taped per iteration: 16 bytes: `a value of line 4`, `y[..]`
              vectorised: 8 iterations at a time, if its bounds and overlaps check out
          line 10: for i in 1..y.len() {
            trips: y.len() - 1
            taped per iteration: 16 bytes: `y[..]`, `y[..]`
            vectorised: no: an iteration may use memory that another writes, or an index cannot be bounded ahead
          line 13: for i in 0..y.len() {
            trips: y.len()
            taped per iteration: 8 bytes: `level`
            vectorised: no: a variable other than a sum goes from one iteration to the next, or control differs between them
          line 16: while level > 1.0 {
            trips: not known ahead, so counted as it runs
            taped per iteration: 8 bytes: `0.5 * (1.0 / ..)`
            vectorised: no: its trip count is not known ahead
          line 19: if level == 0.0 { 0.0 } else { level * k }
            tests an active float for equality; where that holds, the derivative is of the path taken, which may not be the formula's
    "#]].assert_eq(&explained(source, Topic::Report));
}

const SMALL: &str = "fn f(x: &[f64], k: f64) -> f64 {
    let wave = x[0].sin();
    wave * k
}";

#[test]
fn the_code_has_the_names_and_lines_of_the_source() {
    expect![[r#"
        // The tangent sweep of `f`
        #[inline]
        pub fn __tangent_0<const __ON1: u8>(mut x: &[f64], mut dx: __rt::Optional<&[f64], __ON1>, mut k_1: f64, mut dk_7: f64) -> (f64, f64) {
            // line 2: let wave = x[0].sin();
            let v4: f64 = (*x)[0usize];
            let v8: f64 = if let ::core::option::Option::Some(dx) = dx.get() { (*dx)[0usize] } else { __rt::Blank::blank() };
            let wave_5: f64 = <f64>::sin(v4);
            let v9: f64 = <f64>::cos(v4);
            let v10 = v8 * v9;
            // line 3: wave * k
            let v6 = wave_5 * k_1;
            let v11 = v10 * k_1;
            let v12 = dk_7 * wave_5;
            let v13 = v11 + v12;
            // line 1: fn f(x: &[f64], k: f64) -> f64 {
            (v6, v13)
        }

        // The adjoint sweep of `f`
        #[inline]
        pub fn __joint_1(mut x: &[f64], mut dx: &mut [f64], mut k_1: f64, mut v14: f64) -> (f64, f64) {
            // line 1: fn f(x: &[f64], k: f64) -> f64 {
            __rt::check_shape("x", &(*x), &(*dx));
            // line 2: let wave = x[0].sin();
            let v4: f64 = (*x)[0usize];
            let wave_5: f64 = <f64>::sin(v4);
            let v9: f64 = <f64>::cos(v4);
            // line 3: wave * k
            let v6 = wave_5 * k_1;
            let v16 = __rt::guarded_mul(v14, wave_5);
            let v17 = __rt::guarded_mul(v14, k_1);
            // line 2: let wave = x[0].sin();
            let v18 = __rt::guarded_mul(v17, v9);
            (*dx)[0usize] += v18;
            // line 1: fn f(x: &[f64], k: f64) -> f64 {
            (v6, v16)
        }

    "#]].assert_eq(&explained(SMALL, Topic::Code));
}

#[test]
fn the_ir_is_shown_after_each_pass_that_changes_it() {
    let text = explained(SMALL, Topic::Ir);
    expect![[r#"
        // after lower
        // after linearise
        // after making the joint sweep
        // after simplify"#]]
    .assert_eq(&text.lines().filter(|line| line.starts_with("//")).collect::<Vec<_>>().join("\n"));
}
