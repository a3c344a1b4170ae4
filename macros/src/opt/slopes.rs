//! Drops the ties between values and the partials of their rules, once no derivative can follow.

use crate::ir::Function;

/// Returns whether there were any.
pub fn run(f: &mut Function) -> bool {
    let has_ties = f.body.any(&mut |inst| inst.op.is_tie());
    if has_ties {
        f.replace_each(
            |b, inst| if inst.op.is_tie() { b.alias(&inst.results, &inst.args) } else { _ = b.push(inst) },
        );
    }
    has_ties
}
