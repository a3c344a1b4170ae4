//! Functions that are differentiated by the partial derivatives that their attribute gives.
//!
//! The value is that of the plain function, and `with_slope` ties each partial to it. A partial is ordinary code, which
//! only a higher derivative follows. It may call functions with rules, itself included, so those are only followed so far.

use super::part;
use crate::front::spelling::{self, typed_inputs};
use crate::front::unit::Source;
use crate::front::val::Val;
use crate::front::{Lower, Lowered};
use crate::ir::{Op, Ty};
use crate::options::Options;
use syn::{Error, ItemFn};

/// How many partials may be around a call whose own rule is used. That is enough for third derivatives.
pub const RULE_DEPTH: usize = 2;

/// Checks that a rule has one partial for each active parameter.
pub fn check_partials(function: &ItemFn, options: &Options) -> syn::Result<()> {
    let names: Vec<_> = options.partials.iter().map(|(name, _)| name.clone()).collect();
    if names.is_empty() {
        return Ok(());
    }
    let params = spelling::params(&function.sig, &options.selection);
    for (position, name) in names.iter().enumerate() {
        if names[..position].contains(name) || !params.iter().any(|param| param.active && *name == param.name)
        {
            return Err(Error::new(
                name.span(),
                format!("`{name}` is not an active parameter, or is listed twice"),
            ));
        }
    }
    match params.iter().find(|param| param.active && names.iter().all(|name| *name != param.name)) {
        Some(spelling::Spelt { name, input, .. }) => Err(Error::new_spanned(
            input,
            format!(
                "the rule has no partial for `{name}`; give one, or hold it constant with `constant({name})`"
            ),
        )),
        None => Ok(()),
    }
}

impl<'a> Lower<'a> {
    /// The result of a function with partials, whose parameters are declared.
    pub(in crate::front) fn by_partials(&mut self, source: &Source<'a>, result: &Ty) -> Lowered<Val<'a>> {
        let (mut args, mut active) = (Vec::new(), Vec::new());
        for (input, param) in typed_inputs(&source.item.sig).zip(&source.signature.params) {
            let syn::Pat::Ident(name) = &*input.pat else {
                return self
                    .unsupported("a rule needs a name for each parameter; replace the pattern with one");
            };
            let mut arg = self.variable(&name.ident.to_string()).expect("it is declared").val.clone();
            if param.active {
                if !param.ty.is_float() || param.ty != source.signature.result {
                    return self.unsupported(
                        "`partials` needs a float result, and active parameters of the same type; use `rule(..)`",
                    );
                }
                let value = self.scalar(arg, result)?;
                active.push((&name.ident, value));
                arg = Val::Value(self.b.op(Op::Detach, &[value]));
            }
            args.push(arg);
        }
        let value = self.plain_value(source, args, result)?;
        let mut value = self.scalar(value, result)?;
        for (position, (name, _)) in source.options.partials.iter().enumerate() {
            self.rule_depth += 1;
            let partial = self.expr(part(source, position));
            self.rule_depth -= 1;
            let slope = self.scalar(partial?, result)?;
            for &(_, arg) in active.iter().filter(|(param, _)| *param == name) {
                value = self.b.method("with_slope", &[value, arg, slope]);
            }
        }
        Ok(Val::Value(value))
    }
}
