//! Lets the sparse modes repeat a function that has effects: its first pass logs what they return, for the others.

use crate::analysis::contact::acts;
use crate::ir::{Function, Inst, Op, Opaque, Reach, Snippet, Use};
use quote::quote;
use std::rc::Rc;

/// Whether leaving out each effect of `f` changes nothing that it sees, but for a number that can be logged.
pub fn is_possible(f: &Function) -> bool {
    let is_obstacle = |inst: &Inst| match &inst.op {
        Op::Opaque(opaque) if acts(opaque) => {
            opaque.reach == Reach::Assigns
                || opaque.uses.iter().any(|usage| matches!(usage, Use::Write | Use::Move))
                || inst.results.len() > 1
                || inst.results.iter().any(|&result| !f.ty(result).is_scalar())
        }
        op => matches!(op, Op::Call(_)),
    };
    !f.body.any(&mut |inst| is_obstacle(inst))
}

/// Puts each effect of a sweep behind the runtime's log.
pub fn log_effects(f: &mut Function) {
    let may_log = f.body.any(&mut |inst| {
        matches!(&inst.op, Op::Opaque(opaque) if acts(opaque)) || matches!(inst.op, Op::Call(_))
    });
    f.replace_each(|b, mut inst| {
        // The log is that of one thread.
        if may_log && inst.op == Op::TASKS {
            inst.op = Op::FOR;
        }
        if let Op::Opaque(opaque) = &inst.op
            && acts(opaque)
        {
            let code = opaque.code.tokens();
            let result = match inst.results.first().map(|&result| b.ty(result)) {
                Some(ty) if opaque.guessed => quote!(__rt::guess!(#ty, #code)),
                Some(_) => code.clone(),
                None => quote!({ #code; }),
            };
            let code = Snippet::new(quote!(__rt::once(|| #result)));
            inst.op = Op::Opaque(Rc::new(Opaque { code, guessed: false, ..Opaque::clone(opaque) }));
        }
        b.push(inst);
    });
}
