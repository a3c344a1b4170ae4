//! The body of a function, with its parameters and its results.

use super::control::Exit;
use super::foreign::Pasted;
use super::model::Viewed;
use super::rule::Request;
use super::signature::{Param, Signature, is_returned_in_zone, result_parts};
use super::spelling::typed_inputs;
use super::val::Val;
use super::{Lower, Lowered, Stop};
use crate::ir::{Callee, FuncId, Place, Ty, Value};
use crate::link::talk;
use quote::ToTokens;

impl<'a> Lower<'a> {
    /// Lowers the outermost function into its empty form, and returns its results.
    pub(super) fn function(&mut self, id: FuncId, rule: Option<&Request>) -> syn::Result<Vec<Value>> {
        let source = self.unit.source(id);
        let signature = &source.signature;
        self.b.span = source.item.sig.ident.span();
        (self.frame.names, self.frame.generics) = (source.names.clone(), source.types.clone());
        self.b.is_distributed = self.unit.talks(id)
            || talk::uses_mpi(&source.names.origin.answers)
                && talk::mentions_processes(source.item.to_token_stream());
        let yields = match rule {
            Some(request) => self.rule_sweep(&source, request),
            None => {
                let args = self.parameters(signature);
                self.body(id, args, signature.result.clone())
                    .and_then(|result| self.deliver_result(result, signature))
            }
        };
        if let Some(name) = &self.doubts.namesake {
            let message =
                format!("a macro and its caller both have a variable `{name}` here; rename one of them");
            return Err(syn::Error::new(name.span(), message));
        }
        if let Some(span) = self.doubts.too_deep {
            let limit = super::NESTING_LIMIT;
            return Err(syn::Error::new(
                span,
                format!(
                    "code is nested more than {limit} deep here; name some parts with `let`, or move them to functions"
                ),
            ));
        }
        match yields {
            Ok(yields) => Ok(yields),
            Err(Stop::Diverged) => Ok(self.b.body.yields.clone()),
            Err(Stop::Unsupported(span, complaint)) => Err(syn::Error::new(span, complaint)),
        }
    }

    /// The arguments of the outermost function.
    pub(super) fn parameters(&mut self, signature: &Signature) -> Vec<Val<'a>> {
        let (mut zones, mut values) =
            (self.b.zone_params.clone().into_iter().map(Place::from), self.b.body.params.clone().into_iter());
        let args = signature.params.iter().filter_map(|param| match (param.zone(), &param.ty) {
            (Some((pass, _)), Ty::Ref(..)) => Some(Val::Place(zones.next()?).borrowed(pass.mutable)),
            (Some(_), _) => zones.next().map(Val::Place),
            (None, _) => values.next().map(|value| self.hold(value)),
        });
        args.collect()
    }

    /// Writes the aggregates in its result to their zones, and returns the other parts.
    pub(super) fn deliver_result(&mut self, result: Val<'a>, signature: &Signature) -> Lowered<Vec<Value>> {
        let inputs = signature.params.iter().filter_map(Param::zone).count();
        let (mut outputs, mut yields) = (self.b.zone_params.clone().into_iter().skip(inputs), Vec::new());
        let parts = self.flatten_result(result, &signature.result);
        for (val, part) in parts.into_iter().zip(result_parts(&signature.result)) {
            if let Some(output) = is_returned_in_zone(part).then(|| outputs.next()).flatten() {
                self.assign(Val::Place(output.into()), val)?;
                continue;
            }
            let mut value = self.by_value(val)?;
            // The sweep's signature needs the type's spelling.
            if part.is_opaque() {
                let code = self.quote(Val::Value(value))?;
                value = self.paste_value(code, part.clone(), Pasted::local(""));
            }
            yields.push(value);
        }
        Ok(yields)
    }

    /// The parts of a result, as [`result_parts`] has them.
    fn flatten_result(&mut self, val: Val<'a>, ty: &Ty) -> Vec<Val<'a>> {
        let (Val::Fallible(fallible), Ty::Fallible(payload, _)) = (val.clone(), ty) else {
            return self.flatten(val, ty);
        };
        let inside = fallible.payload.unwrap_or_else(|| self.blank(payload));
        [vec![fallible.ok], self.flatten(inside, payload), fallible.error.into_iter().collect()].concat()
    }

    pub(super) fn flatten(&mut self, val: Val<'a>, ty: &Ty) -> Vec<Val<'a>> {
        let (Some(fields), Ty::Tuple(types)) = (self.fields(val.clone()), ty) else { return vec![val] };
        fields.into_iter().zip(types.iter()).flat_map(|(field, ty)| self.flatten(field, ty)).collect()
    }

    /// A number or a foreign value as an SSA value.
    pub(super) fn by_value(&mut self, val: Val<'a>) -> Lowered<Value> {
        match self.read(val)? {
            Val::Value(value) => Ok(value),
            val => self.in_memory(val).map(|place| self.load(place)),
        }
    }

    /// Lowers a function's body in the current frame, whose result has type `result`.
    pub(super) fn body(&mut self, id: FuncId, args: Vec<Val<'a>>, result: Ty) -> Lowered<Val<'a>> {
        let (source, outermost) = (self.unit.source(id), self.inlining.is_empty());
        if !source.options.rule.is_empty() {
            let (rule, site) = (Callee::Visible(self.unit.derived.rule(id)), self.site(source.item));
            return self.call_sweep(rule, &source.signature, &result, args, site);
        }
        let item = source.item;
        self.inlining.push(id);
        let val = self.dropping(|lower| {
            for (input, arg) in typed_inputs(&item.sig).zip(args) {
                let arg = match Viewed::of(&input.ty).filter(|_| outermost) {
                    Some(viewed) => lower.view_parameter(input, &viewed, arg)?,
                    None => arg,
                };
                match (&*input.pat, arg) {
                    // A by-value parameter that cannot change is read where the caller keeps it.
                    (syn::Pat::Ident(name), arg @ Val::Place(_))
                        if outermost && name.mutability.is_none() && name.by_ref.is_none() =>
                    {
                        lower.declare(&name.ident, arg);
                    }
                    (pattern, arg) => lower.bind(pattern, arg, false)?,
                }
            }
            if !source.options.partials.is_empty() {
                return lower.by_partials(&source, &result);
            }
            lower.target(Exit::Return, None, result, |lower| lower.block(&item.block))
        });
        self.inlining.pop();
        val
    }
}
