//! Finds the time-stepping loops: those whose tape can be far larger than all that the function holds.
//!
//! Only they get the code to switch to checkpoints. Any other loop walks over its data, and records in proportion.

use crate::ad::linearise::Linear;
use crate::ad::plan::Plan;
use crate::ad::seeds::is_sum;
use crate::analysis::recorded::kept_places;
use crate::analysis::scratch::takeover;
use crate::ir::{Binary, Function, Inst, Op, Region, Set, Sweep, Value, Zone};

/// The most steps that a loop of fixed count can take and still not be worth it.
const FEW_STEPS: i128 = 32;

/// The values that a step has to record for its tape to dwarf the data that it reads.
const MANY_VALUES: usize = 16;

/// The integers in `body` that move along with `sources`. An index into a ring of buffers does not.
pub fn depends_on(f: &Function, body: &Region, mut sources: Set<Value>) -> Set<Value> {
    body.walk(&mut |inst| {
        let wraps = matches!(inst.op, Op::Binary(Binary::Rem | Binary::And));
        if inst.op == Op::FOR && sources.contains(inst.args[0]) {
            sources.insert(inst.counter());
        }
        if inst.places.is_empty() && !wraps && inst.args.iter().any(|&arg| sources.contains(arg)) {
            inst.results
                .iter()
                .filter(|&&result| f.ty(result).is_int())
                .for_each(|&it| _ = sources.insert(it));
        }
    });
    sources
}

/// Whether the loop `inst` steps a state. A small one inside another that `is_rerun` is left to that.
pub fn can_outgrow_its_data(linear: &Linear, plan: &Plan, inst: &Inst, is_rerun: bool) -> bool {
    let (f, body) = (&linear.function, &inst.regions[0]);
    let is_short = inst.op != Op::Loop && f.as_int(inst.args[0]).is_some_and(|count| count <= FEW_STEPS);
    let is_nest = body.any(&mut |inner| {
        inner.is_loop() && plan.reversed.contains(inner.id)
            || matches!(&inner.op, Op::Call(call) if call.sweep == Sweep::Tangent)
    });
    if is_short
        || is_rerun && !is_nest
        || !plan.records(inst)
        || body.any(&mut |inner| is_hopeless(linear, inner))
    {
        return false;
    }
    let moving = depends_on(f, body, [inst.counter()].into_iter().collect());
    let (mut walks, mut read, mut written) = (false, Set::<Zone>::default(), Vec::new());
    body.walk(&mut |inner| {
        for (place, access) in inner.accesses() {
            let moves = place.values().any(|index| moving.contains(index));
            walks |= moves;
            if linear.zones.contains(place.zone) && !moves {
                if access.reads && inner.op != Op::Accumulate {
                    read.insert(place.zone);
                }
                written.extend(
                    (access.writes && !matches!(inner.op, Op::Resize | Op::Reshape)).then_some(place.zone),
                );
            }
        }
    });
    written.sort();
    written.dedup();
    let has_state = written.into_iter().any(|zone| read.contains(zone) && takeover(f, body, zone).is_none());
    let recurs = || inst.carried().any(|it| linear.values.contains(it.param) && !is_sum(inst, it.param));
    let stored = || body.definitions().into_iter().filter(|&value| plan.stored.contains(value)).count();
    has_state && (is_nest || !walks) || (!walks || stored() >= MANY_VALUES) && recurs()
}

/// Whether a rerun would lack active memory, so that its log would be no smaller than the tape.
fn is_hopeless(linear: &Linear, inst: &Inst) -> bool {
    let f = &linear.function;
    match &inst.op {
        Op::Call(call) if call.sweep == Sweep::Tangent => kept_places(f, inst, call)
            .into_iter()
            .zip(&call.pattern.zones)
            .any(|(kept, &active)| active && !kept),
        _ => inst.accesses().any(|(place, access)| {
            access.writes && linear.shadows.contains_key(&place.zone) && !f.zone(place.zone).ty.is_plain()
        }),
    }
}
