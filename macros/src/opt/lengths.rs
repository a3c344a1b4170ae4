//! Tells LLVM, ahead of a tangent's loops, that each shadow is as long as its primal. One bounds check then serves both.

use crate::analysis::effects::Effects;
use crate::ir::{Builder, Function, Op, Region, Set, Ty, Value, Zone};
use std::collections::BTreeMap;

/// `shadows` has each one by its primal.
pub fn run(f: &mut Function, shadows: &BTreeMap<Zone, Zone>) -> bool {
    let is_flat = |zone: &Zone| matches!(&f.zone(*zone).ty, Ty::Slice(item) | Ty::Vec(item) if matches!(**item, Ty::Float(_)));
    let primals =
        shadows.iter().filter(|(zone, _)| is_flat(zone)).map(|(&zone, &shadow)| (shadow, zone)).collect();
    f.rewrite(|b, body| splice(b, body, &primals, Set::default()));
    true
}

fn splice(b: &mut Builder, region: Region, primals: &BTreeMap<Zone, Zone>, told: Set<Zone>) -> Vec<Value> {
    for mut inst in region.insts {
        let mut told = told.clone();
        if inst.is_loop() {
            let (reshaped, mut indexed) = (Effects::of(b, &inst).reshaped, Vec::new());
            scalar_accesses(b, &inst.regions[0], &mut indexed);
            for (shadow, &primal) in indexed.into_iter().filter_map(|zone| Some((zone, primals.get(&zone)?)))
            {
                if !reshaped.contains(primal) && told.insert(shadow) {
                    // The shadow goes first, as it may be absent.
                    b.effect(Op::CheckShape("tangent".into()), &[], vec![shadow.into(), primal.into()]);
                }
            }
        }
        for inner in &mut inst.regions {
            let old = std::mem::take(inner);
            *inner = b.region(old.params.clone(), |b| splice(b, old, primals, told.clone()));
        }
        b.push(inst);
    }
    region.yields
}

/// Adds the zones that the likely parts of `region` read or write one float at a time.
fn scalar_accesses(f: &Function, region: &Region, zones: &mut Vec<Zone>) {
    for inst in region.insts.iter().filter(|_| !region.is_unlikely()) {
        inst.regions.iter().for_each(|inner| scalar_accesses(f, inner, zones));
        if matches!(inst.op, Op::Load | Op::Store | Op::Accumulate) && !f.has_lanes(inst) {
            zones.push(inst.places[0].zone);
        }
    }
}
