//! Gives the loops over blocks their final form, just before emission.
//!
//! They are left out of the copy of the function for SSE2, where they never run and would take as long to compile
//! as everything else. In a short function the last block is peeled off too, so that the others need no masks:
//! the processor does not prefetch for masked loads.

use crate::ad::batch::is_over_directions;
use crate::ir::{Binary, Builder, Cloner, Function, Inst, Op, Set, Value};

/// The most instructions of a sweep whose innermost loops are worth compiling twice.
const PEEL_LIMIT: usize = 1000;

pub fn run(f: &mut Function) {
    // A loop that is worth its threads seldom fits the cache.
    let is_parallel = f.body.any(&mut |inst| inst.op.is_tasks());
    let peels = (f.body.size() <= PEEL_LIMIT || is_parallel) && super::is_enabled("peel");
    let mut counts = Set::default();
    f.replace_each(|b, inst| {
        if inst.op.is_method("blocks") {
            counts.insert(inst.result());
        }
        let extent = matches!(inst.op, Op::For { .. }).then(|| extent(&inst));
        let Some(extent) = extent.filter(|extent| extent.is_some() || counts.contains(inst.args[0])) else {
            b.push(inst);
            return;
        };
        let always = b.bool(true);
        let is_wide = b.op(Op::Wide, &[always]);
        let peeled = extent.filter(|_| {
            peels && !inst.regions[0].any(&mut |inner| inner.is_loop() && !is_over_directions(b, inner))
        });
        b.branch(is_wide, |b, is_wide| match peeled {
            _ if !is_wide => inst.args[1..].to_vec(),
            Some(extent) => peel(b, &inst, extent),
            None => Cloner::default().inst(b, &inst).results.clone(),
        });
        b.insts().last_mut().expect("the branch").results = inst.results;
    });
}

/// For a loop whose last block may be partial, the iterations in its blocks, and their width.
fn extent(inst: &Inst) -> Option<[Value; 2]> {
    let body = &inst.regions[0].insts;
    let definition = |value: Value| body.iter().find(|inner| inner.results == [value]);
    let occupied = body.iter().find(|inner| inner.op.is_method("occupied"))?;
    let left = definition(occupied.args[0])
        .filter(|left| left.op == Op::SUB && definition(left.args[0]).is_none())?;
    let first = definition(left.args[1])?;
    (first.op == Op::MUL && first.args == [inst.counter(), occupied.args[1]])
        .then(|| [left.args[0], occupied.args[1]])
}

/// Appends the loop over the whole blocks, and the partial block on its own.
fn peel(b: &mut Builder, inst: &Inst, [iterations, width]: [Value; 2]) -> Vec<Value> {
    let (body, whole) = (&inst.regions[0], b.binary(Binary::Div, iterations, width));
    let block = |b: &mut Builder, counter: Value, variables: &[Value], is_whole: bool| {
        let mut cloner = Cloner::default();
        cloner.bind_all(&body.params, &[&[counter], variables].concat());
        for inner in &body.insts {
            if is_whole && inner.op.is_method("occupied") {
                cloner.bind(inner.result(), width);
            } else {
                cloner.inst(b, inner);
            }
        }
        cloner.get_all(&body.yields)
    };
    let all = |b: &mut Builder, inits: &[Value]| {
        b.fold(inst.op.clone(), whole, inits, |b, counter, variables| block(b, counter, variables, true))
    };
    let last = |b: &mut Builder, inits: &[Value]| {
        let is_there = b.binary(Binary::Lt, whole, inst.args[0]);
        b.branch(
            is_there,
            |b, is_there| if is_there { block(b, whole, inits, false) } else { inits.to_vec() },
        )
    };
    if inst.op == Op::FOR {
        let variables = all(b, &inst.args[1..]);
        last(b, &variables)
    } else {
        let variables = last(b, &inst.args[1..]);
        all(b, &variables)
    }
}
