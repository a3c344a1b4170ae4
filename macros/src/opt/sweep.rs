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
        if inst.is_loop() {
            inst.set_carried(inst.carried().filter(|carried| live.values.contains(carried.param)).collect());
        } else if inst.op == Op::If {
            let kept: Vec<_> = inst.results.iter().map(|&result| live.values.contains(result)).collect();
            for values in inst.regions.iter_mut().map(|arm| &mut arm.yields).chain([&mut inst.results]) {
                let mut kept = kept.iter();
                values.retain(|_| kept.next() == Some(&true));
            }
        }
        inst.regions.iter_mut().for_each(|inner| prune(inner, live));
        true
    });
}
