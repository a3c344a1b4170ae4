//! Calls of functions whose source we have: inlining them, or calling their sweeps.

use super::call::{Call, Declined};
use super::convert::constant_argument;
use super::infer::Kind;
use super::rule::RULE_DEPTH;
use super::spelling::{self, last_name, typed_inputs};
use super::unit::Source;
use super::val::Val;
use super::{Frame, Lower, Lowered, Site, Stop};
use crate::expand::desugar::IMPLEMENTOR;
use crate::expand::dispatch;
use crate::expand::subject::Role;
use crate::ir::{Callee, FuncId, Layout, Snippet, Ty};
use crate::options::Selection;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use std::rc::Rc;
use syn::GenericArgument;

/// Once a function has this many values, its visible callees are called rather than inlined.
const INLINING_BUDGET: usize = 6000;
/// The same for callees that cannot be called, such as those that take a closure or return a reference.
const LAST_RESORT_BUDGET: usize = 100_000;
const INLINING_DEPTH: usize = 12;

/// The most words in the body of another item's function that is inlined though it could be called.
const FOREIGN_WORD_LIMIT: usize = 300;

fn word_count(source: &Source) -> usize {
    let mut words = 0;
    super::foreign::each_word(source.item.block.to_token_stream(), &mut |_| words += 1);
    words
}

/// Why a function can be neither inlined nor called.
fn uncallable(source: &Source, names_its_scope: bool) -> String {
    let reason = match source.faults().first() {
        _ if source.has_views() => {
            "it takes a view, so it has to be inlined; take a reference to an owned array or matrix, or put both functions in one \
             annotated `mod` and do not recurse".into()
        }
        _ if names_its_scope => {
            "it takes a function, and names something from its own module, so it cannot be inlined \
                                 here; put both in one annotated `mod`"
                .into()
        }
        Some(fault) => fault.to_string(),
        None => {
            "it takes a function, and is recursive or too deeply nested to be inlined; write it as a loop"
                .into()
        }
    };
    format!("cannot differentiate through `{}`: {reason}", source.item.sig.ident)
}

impl<'a> Lower<'a> {
    fn arguments<'t>(
        &mut self,
        args: Vec<Val<'a>>,
        types: impl IntoIterator<Item = &'t Ty, IntoIter: ExactSizeIterator>,
    ) -> Lowered<Vec<Val<'a>>> {
        let types = types.into_iter();
        if args.len() != types.len() {
            return self.expected("an argument for each parameter");
        }
        args.into_iter().zip(types).map(|(arg, ty)| self.coerce(arg, ty)).collect()
    }

    fn can_inline(&self, id: FuncId, source: &Source, can_call: bool) -> bool {
        let budget = if can_call { INLINING_BUDGET } else { LAST_RESORT_BUDGET };
        let mut constants = source.item.sig.generics.const_params();
        let has_room = self.inlining.len() < INLINING_DEPTH
            && self.b.values.len() - self.modelled_values / 8 * 7 < budget;
        let is_finite = if source.options.has_rule() {
            self.rule_depth <= RULE_DEPTH
        } else {
            !self.inlining.contains(&id)
        };
        has_room
            && is_finite
            && source.role() != Role::Declared { has_default: false }
            && constants.all(|constant| constant.ty.to_token_stream().to_string() == "usize")
    }

    /// The scope of function `id` as it is called at `site`, with the `given` arguments for its own generic parameters.
    pub(super) fn instantiate(&mut self, id: FuncId, site: Site, given: &[&GenericArgument]) -> Frame<'a> {
        let source = self.unit.source(id);
        let (sig, is_foreign) = (&source.item.sig, source.names.origin.is_foreign);
        let own = source.member.and_then(|member| member.written.as_ref()).unwrap_or(sig);
        let given: Vec<_> =
            given.iter().copied().filter(|arg| !matches!(arg, GenericArgument::Lifetime(_))).collect();
        let mut generics: super::convert::Generics =
            self.converter().bind(&own.generics, &given).into_iter().take(given.len()).collect();
        for param in &sig.generics.params {
            let Some(name) = crate::expand::generic_argument(param)
                .filter(|name| !generics.contains_key(&name.to_string()))
            else {
                continue;
            };
            let ty = syn::parse_quote!(#name);
            let is_float =
                spelling::traits(spelling::bounds(&sig.generics, &ty)).any(|path| last_name(path) == "Float");
            let ty = match param {
                syn::GenericParam::Const(_) => constant_argument(self.types.fresh_length()),
                _ if is_float => self.types.fresh(Kind::Float),
                _ if site == 0 => self.types.fresh(Kind::Any),
                _ => self.learnt_at(self.site_in(site, param)),
            };
            generics.insert(name.to_string(), ty);
        }
        // Another item's own helpers are as far from their scope as it is.
        let outer = self
            .frame
            .call
            .filter(|_| Rc::ptr_eq(&self.frame.names.origin, &source.names.origin) && source.key.is_none());
        let call = is_foreign.then(|| outer.unwrap_or((site, self.b.span)));
        Frame { names: source.names.clone(), context: site, generics, call, ..Frame::default() }
    }

    /// Calls function `id`, or declines if the call is better pasted.
    pub(super) fn call_source(&mut self, id: FuncId, call: Call<'a>) -> Lowered<Result<Val<'a>, Declined>> {
        let source = self.unit.source(id);
        if source.names.origin.is_model {
            return Ok(self
                .call_function_model(id, call.site, &call.generics, &call.args)?
                .ok_or_else(Declined::default));
        }
        if self.is_passive(&source, &call.args) && !self.unit.talks(id)
            || self.hints.foreign.contains(&call.site)
        {
            return Ok(Err(self.decline(&source, None)));
        }
        let (is_foreign, has_code) =
            (source.names.origin.is_foreign, call.args.iter().any(|arg| self.is_code(arg)));
        let has_code = has_code || source.has_views();
        let can_call = source.faults().is_empty() && !has_code;
        let is_dispatched = matches!(source.role(), Role::Declared { .. })
            && call.args.first().is_some_and(|this| {
                self.types.deep(&self.type_of(this)).any(&|ty| ty.has_layout(Layout::Abstract))
            });
        let (handle, frame) = (self.handle(&source, &call), self.instantiate(id, call.site, &call.generics));
        if let (Some(owner), Some(member)) =
            (&call.owner, source.member.and_then(|member| member.owner.as_ref()))
        {
            let this = self.within(frame.clone(), |lower| lower.convert(&member.ty));
            self.types.unify(owner, &this);
        }
        let is_called = is_dispatched
            || self.hints.called.contains(&call.site)
            || !source.options.rule.is_empty() && source.names.origin.is_elsewhere
            || is_foreign && can_call && self.rule_depth == 0 && self.is_better_called(&source);
        let is_visible = !is_foreign
            && !source.is_generic()
            && !is_dispatched
            && source.signature.result_faults(&source.item.sig).is_empty();
        if self.can_inline(id, &source, can_call || is_visible && !has_code) && !is_called {
            if let (Some(handle), Some(_)) = (handle, &call.plain) {
                self.assume(quote!(let _ = #handle;));
            }
            let inlined = self.within(frame, |lower| lower.inline(id, &source, call.args));
            let has_failed = matches!(inlined, Err(Stop::Unsupported(..)));
            self.doubts.called.extend((is_foreign && can_call && has_failed).then_some(call.site));
            return inlined.map(Ok);
        }
        let callee = match source.key.zip(handle) {
            // Its sweeps would work out its own partials, which may lead back here.
            _ if self.rule_depth > 0 => {
                let complaint = format!(
                    "a derivative of this order cannot follow a rule into `{}`; put both in one annotated `mod`",
                    source.item.sig.ident
                );
                return Ok(Err(self.decline(&source, Some(complaint))));
            }
            _ if is_visible && !has_code => Callee::Visible(id),
            Some((key, handle)) if can_call => {
                Callee::Linked { name: source.item.sig.ident.to_string(), key, handle: Snippet::new(handle) }
            }
            _ => {
                let complaint = uncallable(&source, has_code && self.hints.called.contains(&call.site));
                return Ok(Err(self.decline(&source, Some(complaint))));
            }
        };
        if is_dispatched {
            self.demand_sweeps(&source, &call.args[0]);
        }
        let (types, result) = self.within(frame, |lower| lower.instantiated_signature(&source));
        let args = self.arguments(call.args, &types)?;
        self.call_sweep(callee, &source.signature, &result, args, call.site).map(Ok)
    }

    /// Has rustc check the `impl` that a call of a trait's method reaches, if the receiver's type is a sized parameter.
    fn demand_sweeps(&mut self, method: &Source, receiver: &Val) {
        let (outermost, this) = (self.unit.source(self.inlining[0]), self.core_of(&self.type_of(receiver)));
        let generics = &outermost.item.sig.generics;
        let param =
            generics.type_params().find(|param| outermost.types.get(&param.ident.to_string()) == Some(&this));
        let sized = param.map(|syn::TypeParam { ident, .. }| syn::parse_quote!(#ident)).filter(|ty| {
            spelling::bounds(generics, ty).iter().all(|bound| crate::link::spelling(bound) != "?Sized")
        });
        let of_trait = method.types.get(IMPLEMENTOR).and_then(Ty::record).map(|record| record.definition.key);
        if let Some((ty, key)) = sized.zip(of_trait) {
            self.assume(dispatch::demand(&ty, key, &method.item.sig.ident, self.b.span));
        }
    }

    /// Whether a call can be pasted, and its types are better left to rustc.
    fn is_passive(&self, source: &Source, args: &[Val]) -> bool {
        let mut types =
            source.signature.params.iter().map(|param| &param.ty).chain([&source.signature.result]);
        let is_understood = types.all(|ty| ty.is_transparent() && !matches!(ty, Ty::Fallible(..)));
        !self.frame.names.origin.is_elsewhere
            && (source.role() == Role::Constant && !source.is_generic()
                || !is_understood
                    && !args.iter().any(|arg| self.may_be_active(arg))
                    && !self.returns_loose(source))
    }

    /// Whether another item's function is too long to inline, or it has yet to be shown that it gets no active value for a
    /// parameter that it holds constant.
    fn is_better_called(&mut self, source: &Source) -> bool {
        let (is_long, is_selective) =
            (word_count(source) > FOREIGN_WORD_LIMIT, !matches!(source.options.selection, Selection::ByType));
        self.doubts.has_selective_calls |= is_selective && !is_long;
        source.key.is_some() && (is_long || is_selective && !self.hints.trusts_selections)
    }

    /// The code for a function's handle, which checks that the call means that function where it can.
    fn handle(&self, source: &Source, call: &Call) -> Option<TokenStream> {
        let (key, sig, name) = (source.key?, &source.item.sig, source.item.sig.ident.to_string());
        let has_identity = sig.generics.params.is_empty() && !spelling::mentions(sig, "impl");
        Some(match call.plain.as_ref().filter(|_| has_identity && !self.frame.names.origin.is_elsewhere) {
            Some(plain) => quote_spanned!(self.b.span=> __rt::link_to::<#key, _>(&#plain, #name)),
            None => quote_spanned!(self.b.span=> __rt::link::<#key, _>()),
        })
    }

    /// Whether `val` is a closure, an iterator or an annotated function, which only an inlined callee can be given.
    fn is_code(&self, val: &Val) -> bool {
        match val {
            Val::Ref(_, target) => self.is_code(target),
            Val::Closure(_) | Val::Iter(_) => true,
            _ => super::data::loose(&self.type_of(val)).is_some(),
        }
    }

    fn returns_loose(&self, source: &Source) -> bool {
        self.types.loose.iter().any(|name| spelling::mentions(&source.item.sig.output, name))
    }

    fn decline(&self, source: &Source, complaint: Option<String>) -> Declined {
        let (signature, borrows) =
            (&source.signature, |ty: &Ty| ty.record().is_some_and(|record| record.definition.lifetimes > 0));
        let result = match &signature.result {
            _ if source.is_generic() => None,
            Ty::Opaque(_)
                if let syn::ReturnType::Type(_, ty) = &source.item.sig.output
                    && let syn::Type::Path(named) = &**ty
                    && named.path.segments.iter().all(|segment| segment.arguments.is_none()) =>
            {
                Some(Ty::Opaque(Some(Snippet::elsewhere(&last_name(&named.path)))))
                    .filter(|_| source.member.is_some_and(|member| member.owner.is_some()))
            }
            ty => Some(ty.clone()).filter(|ty| {
                ty.is_plain()
                    && !ty.any(&|ty| {
                        borrows(ty)
                            || ty.is_unit()
                            || matches!(ty, Ty::Fallible(..) | Ty::Array(_, crate::ir::Length::Inferred(_)))
                    })
            }),
        };
        Declined {
            result,
            complaint,
            only_reads: signature.params.first().is_some_and(|this| matches!(this.ty, Ty::Ref(false, _))),
        }
    }

    /// The types of the parameters and of the result of a function whose sweeps are called, in its own frame.
    fn instantiated_signature(&mut self, source: &Source) -> (Vec<Ty>, Ty) {
        fn hidden(ty: &Ty, is_foreign: bool) -> Ty {
            if ty.is_opaque() && is_foreign {
                Ty::UNKNOWN
            } else if ty.record().is_some() {
                ty.clone()
            } else {
                ty.map(|inner| hidden(inner, is_foreign))
            }
        }
        for (name, ty) in source.types.iter().filter(|(_, ty)| ty.is_float()) {
            let float = self.types.fresh(Kind::Float);
            self.types.unify(self.frame.generics.get(name).unwrap_or(ty), &float);
        }
        let (sig, is_foreign) = (&source.item.sig, source.names.origin.is_foreign || source.is_generic());
        let mut instance = |declared: &Ty, written: &syn::Type| match (declared, self.convert(written)) {
            (Ty::Fallible(_, Some(error)), Ty::Fallible(payload, _)) => {
                Ty::Fallible(payload, Some(Rc::new(hidden(error, is_foreign))))
            }
            (_, converted) if declared.is_transparent() => converted,
            _ => hidden(declared, is_foreign),
        };
        let params = source
            .signature
            .params
            .iter()
            .zip(typed_inputs(sig))
            .map(|(param, input)| instance(&param.ty, &input.ty))
            .collect();
        (
            params,
            if let syn::ReturnType::Type(_, ty) = &sig.output {
                instance(&source.signature.result, ty)
            } else {
                Ty::unit()
            },
        )
    }

    /// Inlines a function, in its own frame.
    pub(super) fn inline(&mut self, id: FuncId, source: &Source<'a>, args: Vec<Val<'a>>) -> Lowered<Val<'a>> {
        let sig = &source.item.sig;
        let types: Vec<_> = typed_inputs(sig).map(|input| self.convert(&input.ty)).collect();
        let mut args = self.arguments(args, &types)?;
        for (arg, input) in args.iter_mut().zip(typed_inputs(sig)) {
            if let (Val::Closure(closure), Some(bound)) =
                (arg, spelling::call_bound(&sig.generics, &input.ty))
            {
                Rc::make_mut(closure).inputs =
                    bound.inputs.iter().map(|input| self.convert(&input.ty)).collect();
            }
        }
        for constant in sig.generics.const_params() {
            let len = self.length_of(&self.frame.generics[&constant.ident.to_string()].clone());
            self.declare(&constant.ident, Val::Value(len));
        }
        let result =
            if let syn::ReturnType::Type(_, ty) = &sig.output { self.convert(ty) } else { Ty::unit() };
        self.body(id, args, result)
    }
}
