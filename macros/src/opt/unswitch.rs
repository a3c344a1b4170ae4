//! Moves a guard out of the loop around it, so that the guarded code is not burdened with its fallback's memory.

use crate::ir::{Cloner, Function, Inst, Op, Set, Value};

pub fn run(f: &mut Function) {
    f.replace_each(|b, inst| {
        let inside: Set<Value> =
            inst.regions.iter().filter(|_| inst.is_loop()).flat_map(|body| body.definitions()).collect();
        let is_guard = |inner: &&Inst| {
            inner.op == Op::If && inner.regions[1].is_unlikely() && !inside.contains(inner.args[0])
        };
        let Some(guard) =
            inst.regions.first().filter(|_| inst.is_loop()).and_then(|body| body.insts.iter().find(is_guard))
        else {
            b.push(inst);
            return;
        };
        let results = b.branch(guard.args[0], |b, holds| {
            if !holds {
                b.effect(Op::Unlikely, &[], Vec::new());
            }
            let mut cloner = Cloner::default();
            cloner.bind(guard.args[0], b.bool(holds));
            cloner.inst(b, &inst).results.clone()
        });
        b.alias(&inst.results, &results);
    });
}
