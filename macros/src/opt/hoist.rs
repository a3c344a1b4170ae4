//! Moves active loads out of the loops that do not change them, so that their adjoints add up in a register.
//!
//! The loop may never run, so the hoisted load gives zero if it is out of bounds. The check stays where it was.

use crate::analysis::activity::Activity;
use crate::analysis::bounds::or_zero;
use crate::analysis::effects::Effects;
use crate::ir::{Function, Op, Set, Step, Value};

/// Returns whether anything changed.
pub fn run(f: &mut Function, activity: &Activity) -> bool {
    let mut changed = false;
    f.replace_each(|b, mut inst| {
        if inst.is_loop() {
            let effects = Effects::of(b, &inst);
            let inside: Set<Value> = inst.regions[0].definitions().into_iter().collect();
            for load in inst.regions[0]
                .insts
                .iter_mut()
                .filter(|inner| inner.op == Op::Load && activity.is_active(inner.result()))
            {
                let place = &load.places[0];
                let is_fixed = !effects.written.contains(place.zone)
                    && !place.values().any(|index| inside.contains(index));
                if is_fixed
                    && b.zone(place.zone).ty.is_plain()
                    && !place.path.iter().any(|step| matches!(step, Step::Strided(..)))
                {
                    let ty = b.ty(load.result()).clone();
                    let value = or_zero(b, place, &ty, &|b, place| b.load(place));
                    b.alias(&std::mem::take(&mut load.results), &[value]);
                    (load.op, changed) = (Op::Touch, true);
                }
            }
        }
        b.push(inst);
    });
    changed
}
