//! Passes from IR to IR. None changes a result's bits, an effect or a panic.

pub mod counted;
pub mod fuse;
pub mod hoist;
pub mod norms;
pub mod promote;
pub mod recurrences;
pub mod simplify;
pub mod sweep;
pub mod unroll;
pub mod unswitch;
pub mod vectorise;
pub mod winner;

mod fold;

use crate::analysis::activity::Activity;
use crate::ir::Function;

/// Runs one pass, and in tests checks what it leaves.
pub fn run<T>(f: &mut Function, pass: impl FnOnce(&mut Function) -> T) -> T {
    let outcome = pass(f);
    if cfg!(test) {
        f.verify().unwrap_or_else(|fault| panic!("{fault} in\n{f}"));
    }
    outcome
}

/// Simplifies, and drops what is dead.
pub fn tidy(f: &mut Function) {
    run(f, simplify::run);
    run(f, sweep::run);
}

/// Brings what `front` gives into the form that the analyses expect.
pub fn normalise(f: &mut Function) {
    run(f, promote::run);
    tidy(f);
    if run(f, counted::run) {
        tidy(f);
    }
    if run(f, unroll::run) {
        run(f, simplify::run);
    }
    if run(f, promote::run) {
        tidy(f);
    }
    run(f, norms::run);
}

/// Prepares the loops of a function for fast derivatives. `activity` tells which are worth it.
pub fn tune(f: &mut Function, activity: &mut dyn FnMut(&Function) -> Activity) {
    if !f.body.any(&mut |inst| inst.is_loop()) {
        return;
    }
    if run(f, recurrences::run) {
        tidy(f);
    }
    let mut step = |f: &mut Function, pass: &dyn Fn(&mut Function, &Activity) -> bool| {
        let activity = activity(f);
        if run(f, |f| pass(f, &activity)) {
            tidy(f);
        }
    };
    // Lanes across iterations gain more than fusion, whose fallback would be in their way.
    step(f, &vectorise::across_iterations);
    if run(f, fuse::run) {
        tidy(f);
        run(f, unswitch::run);
        tidy(f);
    }
    step(f, &|f, activity| winner::run(f, activity) | hoist::run(f, activity));
    step(f, &vectorise::element_wise);
}
