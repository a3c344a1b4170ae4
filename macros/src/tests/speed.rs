//! That the programs whose values `semantics` checks do get the transformations that they are there for.

use super::with_case;
use crate::analysis::effects::Effects;
use crate::ir::{Op, Sweep};

fn sweep_of(name: &str, sweep: Sweep) -> String {
    with_case(include_str!("programs.rs"), name, |case| case.sweep(sweep).to_string())
}

#[track_caller]
fn assert_has(name: &str, sweep: Sweep, marks: &[&str]) {
    let text = sweep_of(name, sweep);
    marks.iter().for_each(|mark| assert!(text.contains(mark), "no `{mark}` in\n{text}"));
}

/// Whether an outermost forward loop writes to the shadow of `x` or of `y`.
fn is_reversed_on_the_spot(name: &str) -> bool {
    let f = with_case(include_str!("programs.rs"), name, |case| case.sweep(Sweep::Joint));
    let mut loops = f.body.insts.iter().filter(|inst| inst.op == Op::FOR);
    loops.any(|inst| f.zone_params[2..].iter().any(|&shadow| Effects::of(&f, inst).written.contains(shadow)))
}

#[test]
fn irregular_indices_go_lane_by_lane() {
    assert_has("gathered", Sweep::Tangent, &["f64x8 = load lanes", "accumulate y["]);
    assert_has("gathered_past_the_end", Sweep::Tangent, &["f64x8 = load lanes"]);
}

#[test]
fn a_row_that_is_read_again_is_packed() {
    assert_has("packed", Sweep::Joint, &["f64x32 = load pack[", "f64x32 = load lanes"]);
}

#[test]
fn a_stencil_slides_along_one_load() {
    assert_has("stencil", Sweep::Joint, &["slide_up", "slide_down"]);
}

#[test]
fn libm_and_tests_of_the_counter_run_under_masks() {
    assert_has("all_pairs", Sweep::Tangent, &["f64x16 = ln", "f64x16 = powf", "ramp"]);
}

#[test]
fn nearest_neighbours_are_found_in_lanes_ahead_of_their_derivatives() {
    assert_has("nearest", Sweep::Joint, &["f64x32 = load pack[", "store firsts[", "stretch"]);
    assert!(!sweep_of("nearest", Sweep::Joint).contains("f64x32 = scale"));
}

#[test]
fn an_invariant_assertion_or_division_joins_the_guard() {
    assert_has("asserted", Sweep::Tangent, &["f64x8 = mul"]);
}

#[test]
fn a_running_maximum_is_skimmed() {
    assert_has("log_sum_exp", Sweep::Joint, &["mask = lt", "f64x32 = load x["]);
}

#[test]
fn the_tangent_of_a_sum_stays_in_lanes() {
    let text = sweep_of("element_wise", Sweep::Tangent);
    let mut reductions = text.lines().filter(|line| line.contains("reduce")).peekable();
    assert!(reductions.peek().is_some() && reductions.all(|line| !line.starts_with("   ")), "{text}");
}

#[test]
fn a_sum_with_a_known_seed_is_reversed_on_the_spot() {
    assert!(is_reversed_on_the_spot("known_seeds"));
    assert!(is_reversed_on_the_spot("all_pairs"));
}

#[test]
fn memory_that_lives_on_keeps_a_sum_for_the_reverse_sweep() {
    assert!(!is_reversed_on_the_spot("partly_refilled_scratch"));
    assert!(!is_reversed_on_the_spot("overwritten_after_the_sum"));
}

#[test]
fn a_recursion_with_known_seeds_needs_no_tape() {
    with_case(include_str!("programs.rs"), "branching_recursion", |case| {
        case.sweep(Sweep::Joint);
        for (key, f) in &case.program.sweeps {
            assert!(key.sweep == Sweep::Joint && !f.body.any(&mut |inst| inst.op.uses_tape()), "{f}");
        }
    });
}

#[test]
fn fast_math_frees_the_order_of_a_sum() {
    let source = "#[differentiate(fast_math)] fn f(x: &[f64]) -> f64 { x.iter().map(|x| x * x).sum() }";
    let text = with_case(source, "f", |case| case.sweep(Sweep::Tangent).to_string());
    assert!(text.contains("f64x8") && !text.contains("sum_in_order"), "{text}");
}
