//! The order in which a function deals with the rest of the world.
//!
//! What a separately annotated callee does there is not known until rustc has seen it, so the expansion repeats
//! this order as a constant expression, which rustc evaluates.

use super::activity::{Activity, Contact};
use crate::ir::{Callee, FuncId, Function, Inst, Op, Opaque, Pattern, Reach};
use proc_macro2::{Span, TokenStream, TokenTree};

#[derive(Clone)]
pub enum Party {
    /// Unseen code that the function calls itself, and that may have an effect.
    Own(Contact),
    Visible(FuncId, Pattern),
    Linked(u128),
}

#[derive(Clone)]
pub struct Dealing {
    pub party: Party,
    /// Whether an output depends on what it returns.
    pub matters: bool,
    pub span: Span,
}

pub fn dealings(f: &Function, activity: &Activity) -> Vec<Dealing> {
    let mut all = Vec::new();
    for outermost in &f.body.insts {
        let start = all.len();
        outermost.walk(&mut |inst| all.extend(dealing(f, activity, inst)));
        // In a loop, each of them also comes after all the others.
        if outermost.any(&mut |inst| inst.is_loop()) {
            all.extend_from_within(start..);
        }
    }
    all
}

/// Whether unseen code would show if it ran twice. Of that which keeps nothing, only a macro can: it may print.
pub fn acts(opaque: &Opaque) -> bool {
    fn has_macro(tokens: TokenStream) -> bool {
        let trees: Vec<_> = tokens.into_iter().collect();
        let is_call = |three: &[_]| matches!(three, [TokenTree::Ident(_), TokenTree::Punct(bang), TokenTree::Group(_)] if bang.as_char() == '!');
        trees.windows(3).any(is_call)
            || trees.iter().any(|tree| matches!(tree, TokenTree::Group(group) if has_macro(group.stream())))
    }
    match opaque.reach {
        Reach::World | Reach::Assigns | Reach::Message(_) | Reach::Forbidden => true,
        Reach::Local => has_macro(opaque.code.tokens().clone()),
        Reach::Pure | Reach::Bits | Reach::Diverges => false,
    }
}

pub fn dealing(f: &Function, activity: &Activity, inst: &Inst) -> Option<Dealing> {
    let party = match &inst.op {
        Op::Opaque(opaque) if acts(opaque) => Party::Own(activity.points[&inst.id].contact),
        Op::Call(call) => match call.callee {
            Callee::Visible(id) => Party::Visible(id, activity.varied_pattern(f, inst)),
            Callee::Linked { key, .. } => Party::Linked(key),
        },
        _ => return None,
    };
    Some(Dealing { party, matters: activity.has_useful_output(f, inst), span: inst.span })
}
