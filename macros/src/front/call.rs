//! Functions: lowering their parameters and results, inlining them and calling them.

use super::control::Exit;
use super::foreign::Pasted;
use super::signature::{Signature, TypeScope, is_returned_in_zone, result_parts, typed_inputs};
use super::unit::Names;
use super::val::Val;
use super::{Frame, Linked, Lower, Lowered, Stop};
use crate::ir::{
    Call, Callee, FuncId, Length, Op, Pass, Place, Reach, Snippet, Step, Sweep, Ty, Use, Value, ZoneKind,
};
use quote::{ToTokens, quote, quote_spanned};
use std::rc::Rc;
use syn::Expr;

/// Once a function has this many values, its visible callees are called rather than inlined.
const INLINING_BUDGET: usize = 6000;
const INLINING_DEPTH: usize = 12;

/// Reads the signature of a function in another scope, whose names mean nothing here.
struct Elsewhere<'l, 'a> {
    names: Names<'a>,
    counter: &'l mut u32,
}

impl TypeScope for Elsewhere<'_, '_> {
    fn alias(&mut self, name: &syn::Ident) -> Option<Ty> {
        let target = self.names.aliases.remove(&name.to_string())?;
        let ty = super::signature::convert(target, self);
        self.names.aliases.insert(name.to_string(), target);
        Some(ty)
    }

    fn length(&mut self, _: &Expr) -> Length {
        *self.counter += 1;
        Length::Inferred(*self.counter)
    }

    fn opaque(&mut self, _: &syn::Type) -> Ty {
        Ty::UNKNOWN
    }
}

impl<'a> Lower<'a> {
    /// Lowers the outermost function into its empty form, and returns its results.
    pub(super) fn function(&mut self, id: FuncId, signature: &Signature) -> syn::Result<Vec<Value>> {
        self.b.span = self.unit.source(id).item.sig.ident.span();
        let (mut zones, mut values) =
            (self.b.zone_params.clone().into_iter().map(Place::from), self.b.body.params.clone().into_iter());
        let args = signature.params.iter().filter_map(|param| match (param.zone(), &param.ty) {
            (Some((pass, _)), Ty::Ref(..)) => Some(Val::Place(zones.next()?).borrowed(pass.mutable)),
            (Some(_), _) => zones.next().map(Val::Place),
            (None, _) => values.next().map(|value| self.hold(value)),
        });
        let args = args.collect();
        let yields = self.inline(id, args).and_then(|result| {
            let mut yields = Vec::new();
            for (val, part) in self.flatten(result).into_iter().zip(result_parts(&signature.result)) {
                match is_returned_in_zone(part).then(|| zones.next()).flatten() {
                    Some(output) => self.assign(Val::Place(output), val)?,
                    None => yields.push(self.by_value(val)?),
                }
            }
            Ok(yields)
        });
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

    /// The parts of a result, as [`result_parts`] has them.
    fn flatten(&mut self, val: Val<'a>) -> Vec<Val<'a>> {
        match self.fields(val.clone()) {
            Some(fields) => fields.into_iter().flat_map(|field| self.flatten(field)).collect(),
            None => vec![val],
        }
    }

    /// A number or a foreign value as an SSA value.
    fn by_value(&mut self, val: Val<'a>) -> Lowered<Value> {
        match self.read(val)? {
            Val::Value(value) => Ok(value),
            val => self.in_memory(val).map(|place| self.load(place)),
        }
    }

    fn inline(&mut self, id: FuncId, args: Vec<Val<'a>>) -> Lowered<Val<'a>> {
        let source = self.unit.source(id);
        let outermost = self.inlining.is_empty();
        let frame = Frame { names: source.names.clone(), context: self.frame.context, ..Frame::default() };
        let outer = std::mem::replace(&mut self.frame, frame);
        self.inlining.push(id);
        let body = |lower: &mut Self| {
            for (input, arg) in typed_inputs(&source.item.sig).zip(args) {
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
            lower.target(Exit::Return, None, source.signature.result.clone(), |lower| {
                lower.block(&source.item.block)
            })
        };
        let result = self.dropping(body);
        self.inlining.pop();
        self.frame = outer;
        result
    }

    pub(super) fn call(&mut self, call: &'a syn::ExprCall) -> Lowered<Val<'a>> {
        let path = match super::signature::peel(&call.func) {
            Expr::Path(path) if path.path.get_ident().is_none_or(|name| self.variable(&name.to_string()).is_none()) => path,
            _ => return self.unsupported("cannot differentiate a call to a closure or a function value; call an annotated function by name"),
        };
        if let Some(id) = self.visible(&path.path) {
            return self.call_visible(id, call);
        }
        if let Some(val) = self.library_call(call, path)? {
            return Ok(val);
        }
        let linkable = self.linkable(path);
        if let Some(Some(linked)) = linkable.as_ref().and_then(|path| self.answers.get(path.text()))
            && !self.hints.foreign.contains(&self.site(call))
        {
            return self.call_linked(linked, call, path);
        }
        let name = path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let complaint = format!(
            "cannot differentiate through `{name}`; put `#[differentiate]` on it, or wrap its arguments in `stop_gradient` to hold it constant"
        );
        self.call_unseen(
            call,
            Pasted { reach: Reach::World, complaint, callees: linkable.into_iter().collect() },
        )
    }

    fn call_unseen(&mut self, call: &'a syn::ExprCall, pasted: Pasted) -> Lowered<Val<'a>> {
        let (function, mut pasted) = (&call.func, pasted);
        let args = self.pasted_arguments(call.args.iter(), &mut pasted)?;
        let ty = self.origin(call);
        Ok(self.paste(quote!(#function(#(#args),*)), ty, pasted))
    }

    /// The code for the arguments of an unseen call. A closure stays among them, where rustc infers its types.
    pub(super) fn pasted_arguments(
        &mut self,
        args: impl Iterator<Item = &'a Expr>,
        pasted: &mut Pasted,
    ) -> Lowered<Vec<proc_macro2::TokenStream>> {
        args.map(|arg| {
            if let Expr::Closure(_) = super::signature::peel(arg) {
                let (code, callees) = self.rewrite(arg)?;
                pasted.callees.extend(callees);
                return Ok(code);
            }
            let val = self.operand(arg)?;
            self.quote(val)
        })
        .collect()
    }

    fn visible(&self, path: &syn::Path) -> Option<FuncId> {
        let name = match path.segments.iter().collect::<Vec<_>>()[..] {
            [name] if path.leading_colon.is_none() => name,
            [module, name] if module.ident == "self" => name,
            _ => return None,
        };
        self.frame
            .names
            .functions
            .get(&name.ident.to_string())
            .copied()
            .filter(|&id| !self.unit.source(id).is_generic())
    }

    /// The path by which the companion of a called function would be imported.
    pub(super) fn linkable(&self, path: &syn::ExprPath) -> Option<Snippet> {
        let mut bare = path.path.clone();
        bare.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
        let names: Vec<_> = bare.segments.iter().map(|segment| segment.ident.to_string()).collect();
        let (name, modules) = names.split_last()?;
        let is_type = |name: &String| {
            name.starts_with(char::is_uppercase)
                || Ty::named(name).is_some()
                || ["str", "char", "u128", "i128"].contains(&name.as_str())
        };
        let is_local = modules.is_empty() && self.variable(name).is_some();
        let is_std = modules.first().is_some_and(|root| ["std", "core", "alloc"].contains(&root.as_str()));
        (path.qself.is_none() && !is_local && !is_std && !modules.iter().any(is_type))
            .then(|| Snippet::new(bare.to_token_stream()))
    }

    fn arguments(&mut self, call: &'a syn::ExprCall, signature: &Signature) -> Lowered<Vec<Val<'a>>> {
        if call.args.len() != signature.params.len() {
            return self.unsupported("wrong number of arguments");
        }
        let args = call.args.iter().zip(&signature.params).map(|(arg, param)| {
            let val = self.expr(arg)?;
            self.coerce(val, &param.ty)
        });
        args.collect()
    }

    fn call_visible(&mut self, id: FuncId, call: &'a syn::ExprCall) -> Lowered<Val<'a>> {
        let signature = &self.unit.source(id).signature;
        let types = || signature.params.iter().map(|param| &param.ty).chain([&signature.result]);
        let understood = types().all(Ty::is_transparent);
        let has_lifetimes = !self.unit.source(id).item.sig.generics.params.is_empty();
        let inlinable = !self.inlining.contains(&id)
            && self.inlining.len() < INLINING_DEPTH
            && self.b.values.len() < INLINING_BUDGET;
        let returns_borrow = signature.result.any(&|ty| matches!(ty, Ty::Ref(..)));
        if !understood && (has_lifetimes || !signature.params.iter().any(|param| param.ty.has_floats()))
            || returns_borrow && !inlinable
        {
            let name = &self.unit.source(id).item.sig.ident;
            let complaint = format!(
                "cannot differentiate through `{name}`; pass it floats, or slices, arrays, `Vec`s and tuples of them"
            );
            return self.call_unseen(call, Pasted::new(Reach::World, complaint));
        }
        let args = self.arguments(call, signature)?;
        if !inlinable {
            return self.call_sweep(Callee::Visible(id), signature, args, self.site(call));
        }
        let (inner, span) = (self.site(call), self.b.span);
        let outer = std::mem::replace(&mut self.frame.context, inner);
        let result = self.inline(id, args);
        (self.frame.context, self.b.span) = (outer, span);
        result
    }

    fn call_linked(
        &mut self,
        linked: &'a Linked,
        call: &'a syn::ExprCall,
        path: &syn::ExprPath,
    ) -> Lowered<Val<'a>> {
        let mut names = Names::default();
        linked.aliases.iter().for_each(|alias| names.declare(alias, false));
        let signature = Signature::new(
            &linked.sig,
            &linked.options.selection,
            &mut Elsewhere { names, counter: &mut self.counter },
        );
        let (key, name, span) = (linked.key, linked.sig.ident.to_string(), self.b.span);
        if let Some(fault) = signature.faults(&linked.sig, &linked.options.selection).first() {
            return self.unsupported(format!("cannot differentiate through `{name}`: {fault}"));
        }
        if path.path.segments.iter().any(|segment| !segment.arguments.is_none()) {
            return self.unsupported(format!(
                "cannot differentiate through `{name}` with explicit generic arguments; let them be inferred"
            ));
        }
        let is_generic = !linked.sig.generics.params.is_empty()
            || signature.params.iter().any(|param| !param.ty.is_transparent());
        let handle = if is_generic {
            quote_spanned!(span=> __rt::link::<#key, _>())
        } else {
            quote_spanned!(span=> __rt::link_to::<#key, _>(&#path, #name))
        };
        let args = self.arguments(call, &signature)?;
        self.call_sweep(
            Callee::Linked { name, key, handle: Snippet::new(handle) },
            &signature,
            args,
            self.site(call),
        )
    }

    /// Appends a call that follows the conventions of [`Signature::pattern`].
    fn call_sweep(
        &mut self,
        callee: Callee,
        signature: &Signature,
        args: Vec<Val<'a>>,
        site: u64,
    ) -> Lowered<Val<'a>> {
        let (mut values, mut lent) = (Vec::new(), Vec::new());
        for (param, arg) in signature.params.iter().zip(args) {
            match (param.zone(), arg) {
                (None, arg) => values.push(self.by_value(arg)?),
                (Some((pass, _)), Val::Ref(_, target)) => lent.push((pass, *target)),
                (Some((pass, _)), arg) => lent.push((pass, arg)),
            }
        }
        let (mut places, mut passes, mut copies) = (Vec::<Place>::new(), Vec::new(), Vec::new());
        for (pass, val) in lent {
            let place = self.lend(val.clone(), pass)?;
            // Zones never alias, and a pointer may lead to any.
            let is_pointer = |place: &Place| self.b.zone(place.zone).kind == ZoneKind::Pointer;
            let shares = places
                .iter()
                .any(|other| other.zone == place.zone || is_pointer(other) || is_pointer(&place));
            places.push(if shares && !self.is_foreign(&val) {
                let copy = self.cloned(val.clone())?;
                copies.extend(pass.mutable.then(|| (val.clone(), copy.clone())));
                let whole = if matches!(self.type_of(&val), Ty::Slice(_)) {
                    Val::View(self.view(copy)?)
                } else {
                    copy
                };
                self.lend(whole, pass)?
            } else {
                place
            });
            passes.push(pass);
        }
        let (mut results, mut parts) = (Vec::new(), Vec::new());
        for part in result_parts(&signature.result) {
            parts.push(if is_returned_in_zone(part) {
                places.push(self.temporary(part.clone()));
                passes.push(Pass::MUTABLE);
                Val::Temp(places[places.len() - 1].clone())
            } else {
                results.push(self.b.new_value(part.clone()));
                Val::Value(results[results.len() - 1])
            });
        }
        let call = Call {
            callee,
            sweep: Sweep::Primal,
            pattern: signature.pattern(),
            passes,
            absent: Vec::new(),
            site,
        };
        self.b.effect(Op::Call(Rc::new(call)), &values, places).results = results;
        copies.into_iter().try_for_each(|(original, copy)| self.copy_back(original, copy))?;
        Ok(self.assemble(&signature.result, &mut parts.into_iter()))
    }

    /// The place to pass for a borrowed argument.
    fn lend(&mut self, val: Val<'a>, pass: Pass) -> Lowered<Place> {
        match val {
            Val::View(view) => {
                let end = self.b.binary(crate::ir::Binary::Add, view.start, view.len);
                Ok(view.base.then(Step::Range(view.start, end)))
            }
            Val::Foreign(_) => {
                let code = self.quote_place(val.borrowed(pass.mutable), Use::Move)?;
                let reference = self.paste(code, Ty::UNKNOWN, Pasted::local(super::foreign::FOREIGN_PART));
                Ok(self.in_memory(reference)?.then(Step::Deref))
            }
            Val::Tuple(_) if pass.mutable => {
                self.unsupported("cannot differentiate a call that changes a local tuple; use an array")
            }
            val => self.in_memory(val),
        }
    }

    fn copy_back(&mut self, original: Val<'a>, copy: Val<'a>) -> Lowered<()> {
        if !matches!(self.type_of(&original), Ty::Slice(_)) {
            return self.assign(original, copy);
        }
        let (target, source) = (self.view(original)?, self.view(copy)?);
        self.copy_items(&target, &source)
    }

    fn assemble(&mut self, ty: &Ty, parts: &mut impl Iterator<Item = Val<'a>>) -> Val<'a> {
        match ty {
            Ty::Tuple(fields) => Val::Tuple(fields.iter().map(|field| self.assemble(field, parts)).collect()),
            _ => match parts.next().expect("a part for each leaf") {
                Val::Value(value) => self.hold(value),
                part => part,
            },
        }
    }
}
