//! Marks the unseen code whose results all go straight to a `Detach`.
//!
//! A sweep may tape or log such a result ahead of that, where a higher derivative would take it for active.

use crate::ir::{Function, Op, Set, Value};
use std::rc::Rc;

pub fn run(f: &mut Function) {
    let (mut attached, mut detached): (Set<Value>, Set<Value>) = Default::default();
    f.body.yields.iter().for_each(|&value| _ = attached.insert(value));
    f.body.walk(&mut |inst| {
        let uses =
            inst.operands().chain(inst.regions.iter().flat_map(|region| region.yields.iter().copied()));
        let users = if inst.op == Op::Detach { &mut detached } else { &mut attached };
        uses.for_each(|value| _ = users.insert(value));
    });
    f.body.walk_mut(&mut |inst| {
        if let (Op::Opaque(opaque), &[result]) = (&mut inst.op, &inst.results[..])
            && detached.contains(result)
            && !attached.contains(result)
        {
            Rc::make_mut(opaque).is_detached = true;
        }
    });
}
