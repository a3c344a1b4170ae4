//! Inlines a small recursive function into itself, once. Most calls of a recursion are to its base case.

use crate::ir::{Callee, Cloner, FuncId, Function, Inst, Op, Place, Region};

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
    let body: Region = f.body.clone();
    f.replace_each(|b, inst| {
        if is_inlined(&inst) {
            let mut cloner = Cloner::default();
            cloner.bind_all(&body.params, &inst.args);
            let results = cloner.splice(b, &body);
            b.alias(&inst.results, &results);
        } else {
            b.push(inst);
        }
    });
    true
}
