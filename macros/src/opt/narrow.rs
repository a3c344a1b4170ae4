//! Leaves the loops over blocks out of the copy of a function for processors with narrow vectors.
//!
//! On SSE2 they never run, and would take as long to compile as everything else together.

use crate::ir::{Function, Op, Set};

pub fn run(f: &mut Function) {
    let mut counts = Set::default();
    f.replace_each(|b, mut inst| {
        if matches!(inst.op, Op::Method(method) if method.name == "blocks") {
            counts.insert(inst.result());
        }
        if !matches!(inst.op, Op::For { .. }) || !counts.contains(inst.args[0]) {
            b.push(inst);
            return;
        }
        let (always, inits) = (b.bool(true), inst.args[1..].to_vec());
        let (is_wide, finals) = (
            b.op(Op::Wide, &[always]),
            inst.results.iter().map(|&old| b.value_like(old)).collect::<Vec<_>>(),
        );
        let results = std::mem::replace(&mut inst.results, finals.clone());
        let runs = b.region(Vec::new(), |b| {
            b.push(inst);
            finals
        });
        let skips = b.region(Vec::new(), |_| inits);
        let branch = b.effect(Op::If, &[is_wide], Vec::new());
        (branch.regions, branch.results) = (vec![runs, skips], results);
    });
}
