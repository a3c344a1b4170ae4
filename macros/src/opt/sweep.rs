//! Removes the code that is not live.

use crate::analysis::liveness::Liveness;
use crate::ir::{Function, Op, Region};

pub fn run(f: &mut Function) {
    let live = Liveness::new(f);
    prune(&mut f.body, &live);
}

fn prune(region: &mut Region, live: &Liveness) {
    region.insts.retain_mut(|inst| {
        if !live.insts.contains(inst.id) && inst.op != Op::Unlikely {
            (inst.op, inst.args, inst.results) = (Op::Touch, Vec::new(), Vec::new());
            return live.checked.contains(inst.id);
        }
        inst.retain_results(|value| live.values.contains(value));
        inst.regions.iter_mut().for_each(|inner| prune(inner, live));
        true
    });
}
