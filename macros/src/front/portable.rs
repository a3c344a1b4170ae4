//! Finds the functions whose bodies mean the same in any scope. Their companions hand the body over, so that a
//! separately annotated caller can inline it, and vectorise the loop around the call.

use super::foreign::each_word;
use super::unit::Unit;
use super::{Answers, Hints};
use crate::ir::{Const, FuncId, Length, Op, Reach, Snippet, Ty, ZoneKind};
use quote::ToTokens;

/// The most words in a body that is handed over.
const WORD_LIMIT: usize = 300;

pub fn is_portable(item: &syn::ItemFn) -> bool {
    let (mut words, mut has_cfg) = (0, false);
    each_word(item.block.to_token_stream(), &mut |word| {
        (words, has_cfg) = (words + 1, has_cfg || word == "cfg")
    });
    if words > WORD_LIMIT || has_cfg {
        return false;
    }
    // With nothing in scope, every name from outside the body is left to rustc, and shows.
    let mut unit = Unit::default();
    unit.add_alone(item);
    let Ok(f) = super::lower(&unit, &Answers::new(), FuncId(0), &mut Hints::default()) else { return false };
    let is_parameter =
        |length: &Snippet| item.sig.generics.const_params().any(|param| param.ident == length.text());
    let is_std = |code: &Snippet| {
        ["std::", "core::", "f32::", "f64::"]
            .iter()
            .any(|root| crate::link::spelling(code.tokens()).starts_with(root))
    };
    let is_local_type = |ty: &Ty| {
        ty.any(&|ty| {
            ty.is_opaque() || matches!(ty, Ty::Array(_, Length::Expr(length)) if !is_parameter(length))
        })
    };
    let names_nothing = |code: &Snippet| {
        let mut capitals = false;
        each_word(code.tokens().clone(), &mut |word| {
            capitals |= word.chars().all(|c| !c.is_lowercase()) && word.starts_with(char::is_uppercase)
        });
        !capitals
    };
    let needs_scope = f.body.any(&mut |inst| match &inst.op {
        Op::Opaque(opaque) => opaque.reach != Reach::Diverges || !names_nothing(&opaque.code),
        op => matches!(op, Op::Call(_)),
    });
    !needs_scope
        && unit.inner_items.is_empty()
        && f.assumptions.is_empty()
        && f.values.iter().all(|value| !matches!(&value.constant, Some(Const::Expr(code)) if !is_std(code) && !is_parameter(code)))
        && f.zones.iter().all(|zone| !matches!(zone.kind, ZoneKind::Constant(_)) && !is_local_type(&zone.ty))
}
