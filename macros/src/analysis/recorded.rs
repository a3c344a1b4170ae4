//! To-be-recorded analysis: the writes that the reverse sweep must undo, because it reads what they overwrite.

use super::effects::killed;
use super::flow::{self, Flow};
use crate::ir::{Call, Function, Inst, InstId, Op, Pass, Set, Sweep, Ty, Zone};

/// Whether a callee's reverse sweep is given a zone of this type again.
pub fn is_kept(ty: &Ty, pass: Pass, active: bool) -> bool {
    ty.is_plain() && (active || !pass.mutable)
}

/// For each of the primal places of a differentiated call, whether its reverse sweep takes it.
pub fn kept_places(f: &Function, inst: &Inst, call: &Call) -> Vec<bool> {
    let operands = inst.places.iter().zip(&call.passes).zip(&call.pattern.zones);
    operands
        .map(|((place, &pass), &active)| {
            call.sweep == Sweep::Tangent && is_kept(&f.place_ty(place), pass, active)
        })
        .collect()
}

struct Needed<'a> {
    f: &'a Function,
    reloads: &'a Set<InstId>,
    undone: Set<InstId>,
}

/// The writes to undo in the linearised `f`, if the loads `reloads` are repeated in reverse and the caller
/// needs the zones `promised` back as they were.
pub fn to_be_recorded(f: &Function, reloads: &Set<InstId>, promised: &Set<Zone>) -> Set<InstId> {
    let mut needed = Needed { f, reloads, undone: Set::default() };
    flow::solve(&mut needed, &f.body, promised);
    needed.undone
}

/// The places of `inst` that its caller has to save, if it is undone. A differentiated callee sees to those that it keeps.
pub fn overwritten<'i>(f: &Function, inst: &'i Inst) -> Vec<&'i crate::ir::Place> {
    let kept = if let Op::Call(call) = &inst.op {
        kept_places(f, inst, call)
    } else {
        vec![false; inst.places.len()]
    };
    inst.accesses()
        .zip(kept)
        .filter(|((place, access), kept)| {
            access.writes && !kept && f.zone(place.zone).ty.is_plain() && !f.is_sealed(place)
        })
        .map(|((place, _), _)| place)
        .collect()
}

impl Flow for Needed<'_> {
    const BACKWARD: bool = false;

    fn transfer(&mut self, inst: &Inst, needed: &mut Set<Zone>) {
        if inst.places.is_empty() {
            return;
        }
        let overwritten = overwritten(self.f, inst);
        if overwritten.iter().any(|place| needed.contains(place.zone)) {
            self.undone.insert(inst.id);
            // Undoing one write relies on the shapes that it left, so all later ones are undone too.
            overwritten.iter().for_each(|place| _ = needed.insert(place.zone));
        }
        match &inst.op {
            Op::Call(call) => {
                inst.places
                    .iter()
                    .zip(kept_places(self.f, inst, call))
                    .filter(|(_, kept)| *kept)
                    .for_each(|(place, _)| _ = needed.insert(place.zone));
            }
            Op::Abandon => needed.set(inst.places[0].zone, false),
            _ if self.reloads.contains(inst.id) => {
                inst.places.iter().for_each(|place| _ = needed.insert(place.zone))
            }
            _ => killed(self.f, inst).into_iter().for_each(|zone| needed.set(zone, false)),
        }
    }
}
