//! Moves active loads out of the loops that do not change them, so that their adjoints add up in a register.
//!
//! The loop may never run, so the hoisted load gives zero if it is out of bounds. The check stays where it was.

use crate::analysis::activity::Activity;
use crate::analysis::effects::Effects;
use crate::ir::{Binary, Builder, Function, Op, Place, Set, Step, Ty, Value};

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

/// What `read` gives for `place`, or zero if that is out of bounds.
pub fn or_zero(
    b: &mut Builder,
    place: &Place,
    ty: &Ty,
    read: &dyn Fn(&mut Builder, Place) -> Value,
) -> Value {
    fn from(
        checked: usize,
        b: &mut Builder,
        place: &Place,
        ty: &Ty,
        read: &dyn Fn(&mut Builder, Place) -> Value,
    ) -> Value {
        match place.path.get(checked) {
            None => read(b, place.clone()),
            Some(&Step::Index(index)) => {
                let len = b.len(place.prefix(checked));
                let within = b.binary(Binary::Lt, index, len);
                b.branch(within, |b, side| {
                    vec![if side { from(checked + 1, b, place, ty, read) } else { b.zero(ty.clone()) }]
                })[0]
            }
            Some(_) => from(checked + 1, b, place, ty, read),
        }
    }
    from(0, b, place, ty, read)
}
