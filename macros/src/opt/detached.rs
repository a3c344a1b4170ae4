//! Marks the unseen code whose result goes straight to a `Detach`, or whose arguments come straight from one.
//!
//! A sweep may tape or log a value between the two, where a higher derivative would take it for active.

use crate::ir::{Function, Op, Reach, Set, Value};
use std::rc::Rc;

pub fn run(f: &mut Function) {
    let [mut attached, mut detached, mut constant]: [Set<Value>; 3] = Default::default();
    let has_bits =
        f.body.any(&mut |inst| matches!(&inst.op, Op::Opaque(opaque) if opaque.reach == Reach::Bits));
    f.body.yields.iter().for_each(|&value| _ = attached.insert(value));
    f.body.walk(&mut |inst| {
        let uses =
            inst.operands().chain(inst.regions.iter().flat_map(|region| region.yields.iter().copied()));
        let users = if inst.op == Op::Detach { &mut detached } else { &mut attached };
        uses.for_each(|value| _ = users.insert(value));
        inst.results.iter().filter(|_| inst.op == Op::Detach).for_each(|&value| _ = constant.insert(value));
        let is_fixed = |&&arg: &&Value| f.constant(arg).is_some() || f.ty(arg).is_int() && !has_bits;
        inst.args.iter().filter(is_fixed).for_each(|&arg| _ = constant.insert(arg));
    });
    f.body.walk_mut(&mut |inst| {
        if let (Op::Opaque(opaque), &[result]) = (&mut inst.op, &inst.results[..]) {
            let takes_constants = opaque.reach == Reach::Pure
                && inst.places.is_empty()
                && inst.args.iter().all(|&arg| constant.contains(arg));
            if takes_constants || detached.contains(result) && !attached.contains(result) {
                Rc::make_mut(opaque).is_detached = true;
            }
        }
    });
}
