//! Inlines a small recursive function into itself, and then its base case, which most calls are to.

use crate::ir::{Builder, Callee, Cloner, FuncId, Function, Inst, Op, Place, Region};

const SIZE_LIMIT: usize = 200;

/// `id` is the function's own. Returns whether anything changed.
pub fn run(f: &mut Function, id: FuncId) -> bool {
    let is_own = |inst: &Inst| matches!(&inst.op, Op::Call(call) if call.callee == Callee::Visible(id));
    // With the same zones and no locals, the copy needs no memory of its own.
    let params: Vec<Place> = f.zone_params.iter().map(|&zone| zone.into()).collect();
    let is_inlined = |inst: &Inst| is_own(inst) && inst.places == params;
    let mut calls = 0;
    f.body.walk(&mut |inst| calls += usize::from(is_inlined(inst)));
    let needs_own_frame = f.body.any(&mut |inst| {
        matches!(inst.op, Op::Opaque(_))
            || inst.places.iter().any(|place| !f.zone_params.contains(&place.zone))
            || inst.results.iter().any(|&result| !f.ty(result).is_scalar())
    });
    if calls == 0 || calls * f.body.size() > SIZE_LIMIT || needs_own_frame {
        return false;
    }
    let (body, base) = (f.body.clone(), base_case(f).cloned());
    f.replace_each(|b, inst| if is_inlined(&inst) { inline(b, &inst, &body) } else { _ = b.push(inst) });
    if let Some(branch) = base {
        f.replace_each(
            |b, inst| if is_inlined(&inst) { peel(b, &inst, &body, &branch) } else { _ = b.push(inst) },
        );
    }
    true
}

fn is_base(arm: &Region) -> bool {
    !arm.any(&mut |inst| matches!(inst.op, Op::Call(_)) || inst.is_loop())
}

/// The branch that gives a function's results, if only arithmetic comes before it and one arm does not recur.
fn base_case(f: &Function) -> Option<&Inst> {
    let (last, before) = f.body.insts.split_last()?;
    let has_base = last.regions.iter().any(is_base);
    let is_last = last.op == Op::If && last.results == f.body.yields;
    (is_last && has_base && before.iter().all(|inst| f.is_pure(inst))).then_some(last)
}

fn inline(b: &mut Builder, call: &Inst, body: &Region) {
    let mut cloner = Cloner::default();
    cloner.bind_all(&body.params, &call.args);
    let results = cloner.splice(b, body);
    b.alias(&call.results, &results);
}

/// Inlines the test and the base case, and makes the call otherwise.
fn peel(b: &mut Builder, call: &Inst, body: &Region, branch: &Inst) {
    let mut cloner = Cloner::default();
    cloner.bind_all(&body.params, &call.args);
    body.insts[..body.insts.len() - 1].iter().for_each(|inst| _ = cloner.inst(b, inst));
    let results = b.branch(cloner.get(branch.args[0]), |b, side| {
        let arm = &branch.regions[usize::from(!side)];
        if is_base(arm) { cloner.splice(b, arm) } else { Cloner::default().inst(b, call).results.clone() }
    });
    b.alias(&call.results, &results);
}
