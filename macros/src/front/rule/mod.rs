//! Functions whose attribute gives their derivatives, so that their bodies are not followed.

mod partials;
mod sweeps;

pub use partials::{RULE_DEPTH, check_partials};
pub use sweeps::Request;

use super::foreign::Pasted;
use super::spelling::typed_inputs;
use super::unit::Source;
use super::val::Val;
use super::{Lower, Lowered};
use crate::ir::Ty;
use crate::options::Options;
use quote::{ToTokens, quote};
use syn::{Expr, ItemFn, Stmt};

/// Makes the parts of its rule the statements of `function`, so that their names are looked up as a body's are.
/// A model has no plain function, so its own body stays, last.
pub fn adopt(function: &mut ItemFn, options: &Options, is_model: bool) {
    let partials = options.partials.iter().map(|(_, partial)| partial.to_token_stream());
    let parts = partials.chain(options.rule.iter().map(ToTokens::to_token_stream));
    if options.has_rule() {
        let body = is_model.then_some(&function.block);
        *function.block = syn::parse_quote!({ #((#parts);)* #body });
    }
}

/// A statement that [`adopt`] has made.
fn part<'a>(source: &Source<'a>, position: usize) -> &'a Expr {
    let Stmt::Expr(part, _) = &source.item.block.stmts[position] else { unreachable!("it was adopted") };
    super::spelling::peel(part)
}

/// The functions that `rule(..)` names.
pub fn functions<'a>(source: &Source<'a>) -> impl Iterator<Item = &'a Expr> {
    (0..source.options.rule.len()).map(|position| part(source, position))
}

impl<'a> Lower<'a> {
    /// What the function itself returns for `args`.
    pub(super) fn plain_value(
        &mut self,
        source: &Source<'a>,
        args: Vec<Val<'a>>,
        result: &Ty,
    ) -> Lowered<Val<'a>> {
        if source.names.origin.is_model {
            return self.with_variables(|lower| {
                let mut inputs = typed_inputs(&source.item.sig).zip(args);
                inputs.try_for_each(|(input, arg)| lower.bind(&input.pat, arg, false))?;
                lower.rvalue(part(source, source.item.block.stmts.len() - 1))
            });
        }
        let mut pasted = Pasted::local(
            "an active value is passed for a parameter that the rule holds constant; make it active, or use `stop_gradient`",
        );
        let args = self.pasted_arguments(args, &mut pasted)?;
        let plain = self.scoped(source.member.expect("only members have options").path());
        let ty = if result.is_scalar() { result.clone() } else { self.types.unseen() };
        Ok(self.paste(quote!(#plain(#(#args),*)), ty, pasted))
    }
}
