//! Unrolls short loops of constant length, so that small arrays become scalars and the loops around them can take lanes.

use crate::ir::{Cloner, Function, Op};

const TRIP_LIMIT: i128 = 6;
const SIZE_LIMIT: usize = 400;

/// Returns whether anything changed.
pub fn run(f: &mut Function) -> bool {
    let mut changed = false;
    f.replace_each(|b, inst| {
        let trips = inst
            .args
            .first()
            .and_then(|&count| b.as_int(count))
            .filter(|&trips| inst.op == Op::FOR && trips <= TRIP_LIMIT);
        let is_single = trips == Some(1);
        let is_simple = |inner: &crate::ir::Inst| {
            (is_single || !inner.is_loop() && !matches!(inner.op, Op::Opaque(_) | Op::Call(_)))
                && !matches!(inner.op, Op::Checkpoint | Op::FixedPoint)
                && inner.places.iter().all(|place| !b.zone(place.zone).ty.is_opaque())
        };
        let Some(trips) = trips.filter(|&trips| {
            (is_single || inst.regions[0].size() * trips as usize <= SIZE_LIMIT)
                && !inst.regions[0].any(&mut |inner| !is_simple(inner))
        }) else {
            b.push(inst);
            return;
        };
        let body = &inst.regions[0];
        let finals = (0..trips as usize).fold(inst.args[1..].to_vec(), |variables, trip| {
            let mut cloner = Cloner::default();
            cloner.bind(body.params[0], b.usize(trip));
            cloner.bind_all(&body.params[1..], &variables);
            cloner.splice(b, body)
        });
        b.alias(&inst.results, &finals);
        changed = true;
    });
    changed
}
