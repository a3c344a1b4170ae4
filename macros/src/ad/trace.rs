//! Turns a tangent sweep into one that tells which inputs each output depends on, for the sparse modes.
//!
//! Tangents become the runtime's *traces*. Sums unite them, and slopes are left out, so the result only depends on the
//! path taken. In a second derivative, an adjoint that is zero counts as on that path if the seed has reached it.

use super::linearise::Linear;
use crate::ir::{
    Binary, Builder, Callee, Definitions, Function, Inst, Op, Set, Sweep, Ty, Value, Zone, methods,
};
use std::collections::HashMap;
use std::ops::Range;

fn touches(linear: &Linear, inst: &Inst) -> bool {
    inst.args.iter().chain(&inst.results).any(|&value| linear.values.contains(value))
        || inst.places.iter().any(|place| linear.zones.contains(place.zone))
}

/// Whether all that happens to the tangents is known to be linear, given that the visible callees can be traced too.
pub fn is_possible(linear: &Linear) -> bool {
    let is_known = |inst: &Inst| match &inst.op {
        Op::Call(call) => {
            call.sweep == Sweep::Tangent && !call.is_ruled && matches!(call.callee, Callee::Visible(_))
        }
        Op::Scale(_) | Op::Neg | &Op::ADD | Op::Cast | Op::Select => !linear.function.has_lanes(inst),
        Op::Load | Op::Store | Op::Accumulate | Op::Resize | Op::Reshape | Op::Reset | Op::Swap => true,
        _ => !inst.regions.is_empty(),
    };
    !linear.function.body.any(&mut |inst| touches(linear, inst) && !is_known(inst))
}

/// Whether any trace may have to fit an `f32`.
pub fn has_singles(linear: &Linear) -> bool {
    let f = &linear.function;
    let values = f.body.definitions().into_iter().filter(|&value| linear.values.contains(value));
    let mut types =
        values.map(|value| f.ty(value)).chain(linear.shadows.values().map(|&zone| &f.zone(zone).ty));
    types.any(|ty| ty.any(&|part| part.is_float() && *part != Ty::F64))
}

pub fn trace(linear: &Linear) -> Function {
    let (mut f, guards) = (linear.function.clone(), guards(linear));
    f.replace_each(|b, mut inst| {
        match &inst.op {
            _ if !touches(linear, &inst) => {}
            Op::Scale(_) | Op::Neg => return b.alias(&inst.results, &inst.args),
            &Op::ADD => inst.op = runtime("unite"),
            Op::Cast => inst.op = runtime("retraced"),
            Op::Accumulate => return accumulate(b, inst),
            Op::Select if let Some(&seed) = guards.get(&inst.result()) => {
                let is_reached = b.method("is_reached", &[seed]);
                inst.args[0] = b.binary(Binary::Or, inst.args[0], is_reached);
            }
            _ => {}
        }
        b.push(inst);
    });
    f
}

/// Leaves out the floats that go to the zone parameters at `positions`, unless `f` reads them back.
pub fn drop_results(f: &mut Function, positions: Range<usize>) {
    let locals = f.all_zones().filter(|&zone| f.zone(zone).is_managed());
    let (mut unread, mut known): (Set<Zone>, _) =
        (locals.chain(f.zone_params[positions].to_vec()).collect(), None);
    while known.replace(unread.len()) != Some(unread.len()) {
        f.body.walk(&mut |inst| {
            // A local vector becomes the result by a swap.
            let only_moves = matches!(inst.op, Op::Swap | Op::Accumulate)
                && inst.places.iter().all(|place| unread.contains(place.zone));
            let read = inst.accesses().filter(|(_, access)| access.reads && !only_moves);
            read.for_each(|(place, _)| unread.set(place.zone, false));
        });
    }
    f.replace_each(|b, mut inst| {
        let is_dropped = matches!(inst.op, Op::Store | Op::Accumulate)
            && unread.contains(inst.places[0].zone)
            && b.ty(inst.args[0]).is_float();
        if is_dropped {
            (inst.op, inst.args) = (Op::Touch, Vec::new());
        }
        b.push(inst);
    });
}

fn runtime(name: &str) -> Op {
    Op::Method(methods::known(&Ty::F64, name))
}

fn accumulate(b: &mut Builder, inst: Inst) {
    let old = b.load(inst.places[0].clone());
    let union = b.op(runtime("unite"), &[old, inst.args[0]]);
    b.push(Inst { op: Op::Store, args: vec![union], ..inst });
}

/// The selects that drop the tangent of a guarded product's slope where its seed is zero, each with that seed's tangent.
fn guards(linear: &Linear) -> HashMap<Value, Value> {
    let (f, mut guards) = (&linear.function, HashMap::new());
    let definitions = Definitions::new(f);
    f.body.walk(&mut |inst| {
        if let (Op::Select, &[condition, product, _]) = (&inst.op, &inst.args[..])
            && let Some(Inst { op: Op::Scale(_), args: factors, .. }) = definitions.get(product)
            && let Some(Inst { op: Op::Binary(Binary::Ne), args: sides, .. }) = definitions.get(condition)
            && sides[0] == factors[1]
        {
            guards.extend(linear.tangents.get(&sides[0]).map(|&tangent| (inst.result(), tangent)));
        }
    });
    guards
}
