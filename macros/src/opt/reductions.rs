//! Keeps a sum whose order is free in lanes until its loop ends, instead of adding the lanes up in every block.

use crate::ir::{Binary, Builder, Carried, Function, Inst, Op, Value};

/// Returns whether anything changed.
pub fn run(f: &mut Function) -> bool {
    let mut changed = false;
    f.replace_each(|b, mut inst| {
        let has_reductions =
            inst.is_loop() && inst.regions[0].insts.iter().any(|inner| inner.op == Op::Reduce);
        let variables: Vec<_> = if has_reductions { inst.carried().collect() } else { Vec::new() };
        let sums: Vec<_> = variables.iter().filter_map(|&sum| Some((sum, terms(&inst, sum)?))).collect();
        let is_uniform = |terms: &[Value]| terms.iter().all(|&term| b.ty(term) == b.ty(terms[0]));
        let sums: Vec<_> = sums.into_iter().filter(|(_, terms)| is_uniform(terms)).collect();
        let totals: Vec<_> = sums.iter().map(|(sum, terms)| widen(b, &mut inst, *sum, terms)).collect();
        b.push(inst);
        for ((sum, _), total) in sums.iter().zip(totals) {
            let ty = b.ty(sum.result).clone();
            let reduced = b.compute(Op::Reduce, &[total], Vec::new(), ty);
            b.effect(Op::ADD, &[sum.init, reduced], Vec::new()).results.push(sum.result);
            changed = true;
        }
    });
    changed
}

/// The lanes whose sums are added to a variable, if nothing else happens to it.
fn terms(inst: &Inst, sum: Carried) -> Option<Vec<Value>> {
    let body = &inst.regions[0];
    let (mut pending, mut links, mut terms, mut starts) = (vec![sum.next], Vec::new(), Vec::new(), 0);
    while let Some(value) = pending.pop() {
        match body.insts.iter().find(|inner| inner.results == [value]) {
            None if value == sum.param => starts += 1,
            Some(inner) if inner.op == Op::ADD => pending.extend(&inner.args),
            Some(inner) if inner.op == Op::Reduce => {
                terms.push(inner.args[0]);
                continue;
            }
            _ => return None,
        }
        links.push(value);
    }
    let mut uses = 0;
    body.uses(&mut |value| uses += usize::from(links.contains(&value)));
    (starts == 1 && uses == links.len() && !terms.is_empty()).then_some(terms)
}

/// Adds a variable for the sum of `terms`, and returns its result. The old variable is left dead.
fn widen(b: &mut Builder, inst: &mut Inst, sum: Carried, terms: &[Value]) -> Value {
    let ty = b.ty(terms[0]).clone();
    let (init, param, result) = (b.float(-0.0, ty.clone()), b.new_value(ty.clone()), b.new_value(ty));
    let body = std::mem::take(&mut inst.regions[0]);
    let (params, yields) = (body.params.clone(), body.yields.clone());
    b.reopen(body);
    let next = terms.iter().fold(param, |so_far, &term| b.binary(Binary::Add, so_far, term));
    inst.regions[0] = b.close(params, yields);
    inst.carry(Carried { init, param, next, result });
    let dead = b.value_like(sum.result);
    inst.results.iter_mut().filter(|old| **old == sum.result).for_each(|old| *old = dead);
    result
}
