//! Passes from IR to IR. None changes a result's bits, an effect or a panic.

pub mod contract;
pub mod counted;
pub mod fuse;
pub mod hoist;
pub mod lengths;
pub mod norms;
pub mod promote;
pub mod recurrences;
pub mod recursion;
pub mod reductions;
pub mod simplify;
pub mod sweep;
pub mod tasks;
pub mod unroll;
pub mod unswitch;
pub mod vectorise;
pub mod winner;

mod blocks;
mod chunks;
mod detached;
mod fold;
mod pivots;
mod slopes;

use crate::analysis::activity::Activity;
use crate::explain::journal;
use crate::ir::Function;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Runs one pass, and in tests checks what it leaves.
pub fn run<T>(f: &mut Function, pass: impl FnOnce(&mut Function) -> T) -> T {
    run_as(f, std::any::type_name_of_val(&pass), pass)
}

fn run_as<T>(f: &mut Function, name: &str, pass: impl FnOnce(&mut Function) -> T) -> T {
    let outcome = pass(f);
    journal::pass(name, f);
    if cfg!(test) {
        f.verify().unwrap_or_else(|fault| panic!("{fault} in\n{f}"));
    }
    outcome
}

/// The optional passes that lead to vector instructions, and so to a copy of a sweep for each instruction set.
const SIMD_PASSES: [&str; 3] = ["outer_lanes", "inner_lanes", "contract"];

static WANTS_SIMD: AtomicBool = AtomicBool::new(true);

/// Switches those off for the rest of this crate's build. Without the optimiser they only cost time and stack.
pub fn forgo_simd() {
    WANTS_SIMD.store(false, Relaxed);
}

/// Whether the optional pass called `name` is on. `DIFFERENTIATE_SKIP` lists those that are not, or says `all`.
pub fn is_enabled(name: &str) -> bool {
    let skipped = std::env::var("DIFFERENTIATE_SKIP").unwrap_or_default();
    // `explain` describes the optimised build.
    let is_wanted = WANTS_SIMD.load(Relaxed) || !SIMD_PASSES.contains(&name) || journal::is_open();
    is_wanted && !skipped.split(',').map(str::trim).any(|word| word == name || word == "all")
}

/// Runs a pass that only gains speed, unless it is switched off. Returns whether it changed anything.
pub fn optional(f: &mut Function, name: &str, pass: impl FnOnce(&mut Function) -> bool) -> bool {
    is_enabled(name) && run_as(f, name, pass)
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
    if optional(f, "counted", counted::run) {
        tidy(f);
    }
    if optional(f, "unroll", unroll::run) {
        run(f, simplify::run);
    }
    if run(f, promote::run) {
        tidy(f);
    }
    run(f, norms::run);
    detached::run(f);
}

/// Prepares the loops of a function for fast derivatives. `activity` tells which are worth it.
pub fn tune(f: &mut Function, activity: &mut dyn FnMut(&Function) -> Activity) {
    if !f.body.any(&mut |inst| inst.is_loop()) {
        return;
    }
    if optional(f, "recurrences", recurrences::run) {
        tidy(f);
    }
    let mut step = |f: &mut Function, name: &str, pass: fn(&mut Function, &Activity) -> bool| {
        let pass = |f: &mut Function| {
            let activity = activity(f);
            pass(f, &activity)
        };
        let has_changed = optional(f, name, pass);
        if has_changed {
            tidy(f);
        }
        has_changed
    };
    if step(f, "chunks", chunks::run) && optional(f, "unroll", unroll::run) {
        tidy(f);
    }
    step(f, "winner", winner::in_advance);
    // Lanes across iterations gain more than fusion, whose fallback would be in their way.
    step(f, "outer_lanes", vectorise::across_iterations);
    if optional(f, "fuse", fuse::run) {
        tidy(f);
        run(f, unswitch::run);
        tidy(f);
    }
    step(f, "winner", winner::run);
    step(f, "pivots", pivots::run);
    step(f, "hoist", hoist::run);
    step(f, "inner_lanes", vectorise::element_wise);
}

/// Tidies a derivative's sweep.
pub fn polish(f: &mut Function) {
    run(f, promote::run);
    tidy(f);
    if optional(f, "reductions", reductions::run) {
        run(f, sweep::run);
    }
}

/// The last steps before emission, after which a sweep cannot be differentiated again.
pub fn finish(f: &mut Function) {
    if run(f, slopes::run) {
        tidy(f);
    }
    // Contraction would hide which writes only add.
    tasks::run(f);
    optional(f, "contract", contract::run);
    blocks::run(f);
}
