//! Functions: lowering their parameters and results, inlining them and calling them.

use super::control::Exit;
use super::foreign::Pasted;
use super::signature::{
    Signature, TypeScope, call_inputs, convert, is_returned_in_zone, result_parts, typed_inputs,
};
use super::unit::Names;
use super::val::Val;
use super::{Frame, Linked, Lower, Lowered, Stop};
use crate::ir::{Callee, FuncId, Length, Place, Reach, Snippet, Ty, Value};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::HashMap;
use std::rc::Rc;
use syn::Expr;

/// Once a function has this many values, its visible callees are called rather than inlined.
const INLINING_BUDGET: usize = 6000;
const INLINING_DEPTH: usize = 12;

/// Reads the signature of a function in another scope, whose names mean nothing here.
struct Elsewhere<'l, 'a> {
    names: Names<'a>,
    lengths: HashMap<String, Length>,
    counter: &'l mut u32,
}

impl TypeScope for Elsewhere<'_, '_> {
    fn alias(&mut self, name: &syn::Ident) -> Option<Ty> {
        let target = self.names.aliases.remove(&name.to_string())?;
        let ty = super::signature::convert(target, self);
        self.names.aliases.insert(name.to_string(), target);
        Some(ty)
    }

    fn length(&mut self, length: &Expr) -> Length {
        *self.counter += 1;
        self.lengths
            .entry(length.to_token_stream().to_string())
            .or_insert(Length::Inferred(*self.counter))
            .clone()
    }

    fn opaque(&mut self, _: &syn::Type) -> Ty {
        Ty::UNKNOWN
    }
}

/// The generic arguments that a call writes out, other than lifetimes.
fn explicit_generics(path: &syn::ExprPath) -> Vec<proc_macro2::TokenStream> {
    let Some(syn::PathArguments::AngleBracketed(given)) =
        path.path.segments.last().map(|last| &last.arguments)
    else {
        return Vec::new();
    };
    given
        .args
        .iter()
        .filter(|arg| !matches!(arg, syn::GenericArgument::Lifetime(_)))
        .map(ToTokens::to_token_stream)
        .collect()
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
        self.frame.names = self.unit.source(id).names.clone();
        let yields = self.body(id, args, signature.result.clone()).and_then(|result| {
            let mut yields = Vec::new();
            for (val, part) in
                self.flatten(result, &signature.result).into_iter().zip(result_parts(&signature.result))
            {
                match is_returned_in_zone(part).then(|| zones.next()).flatten() {
                    Some(output) => self.assign(Val::Place(output), val)?,
                    None => {
                        let value = self.by_value(val)?;
                        // The sweep's signature needs the type's spelling.
                        yields.push(if part.is_opaque() {
                            self.quote(Val::Value(value))
                                .map(|code| self.paste_value(code, part.clone(), Pasted::local("")))?
                        } else {
                            value
                        });
                    }
                }
            }
            Ok(yields)
        });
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

    /// The parts of a result, as [`result_parts`] has them.
    fn flatten(&mut self, val: Val<'a>, ty: &Ty) -> Vec<Val<'a>> {
        match (self.fields(val.clone()), val, ty) {
            (Some(fields), _, Ty::Tuple(types)) => {
                fields.into_iter().zip(types.iter()).flat_map(|(field, ty)| self.flatten(field, ty)).collect()
            }
            (_, Val::Fallible(fallible), Ty::Fallible(payload, _)) => {
                let inside = fallible.payload.unwrap_or_else(|| self.blank(payload));
                [vec![fallible.ok], self.flatten(inside, payload), fallible.error.into_iter().collect()]
                    .concat()
            }
            (_, val, _) => vec![val],
        }
    }

    /// A number or a foreign value as an SSA value.
    pub(super) fn by_value(&mut self, val: Val<'a>) -> Lowered<Value> {
        match self.read(val)? {
            Val::Value(value) => Ok(value),
            val => self.in_memory(val).map(|place| self.load(place)),
        }
    }

    /// Lowers a function's body in the current frame, whose result has type `result`.
    fn body(&mut self, id: FuncId, args: Vec<Val<'a>>, result: Ty) -> Lowered<Val<'a>> {
        let (item, outermost) = (self.unit.source(id).item, self.inlining.is_empty());
        self.inlining.push(id);
        let val = self.dropping(|lower| {
            for (input, arg) in typed_inputs(&item.sig).zip(args) {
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
            lower.target(Exit::Return, None, result, |lower| lower.block(&item.block))
        });
        self.inlining.pop();
        val
    }

    /// Inlines a visible function, with fresh types for its generic parameters.
    fn inline(&mut self, id: FuncId, path: &'a syn::ExprPath, args: Vec<Val<'a>>) -> Lowered<Val<'a>> {
        let source = self.unit.source(id);
        let (sig, mut frame) = (
            &source.item.sig,
            Frame { names: source.names.clone(), context: self.site(path), ..Frame::default() },
        );
        let mut given = explicit_generics(path).into_iter();
        for param in
            sig.generics.params.iter().filter(|param| !matches!(param, syn::GenericParam::Lifetime(_)))
        {
            let argument = given.next().unwrap_or_else(|| quote!(_));
            let ty = if matches!(param, syn::GenericParam::Const(_)) {
                quote!([bool; #argument])
            } else {
                argument
            };
            let ty = syn::parse2(ty).map_or(Ty::UNKNOWN, |ty| convert(&ty, self));
            frame.generics.extend(crate::public::generic_argument(param).map(|name| (name.to_string(), ty)));
        }
        self.within(frame, |lower| {
            let types: Vec<_> = typed_inputs(sig).map(|input| convert(&input.ty, lower)).collect();
            let mut args = lower.arguments(args, &types)?;
            for (arg, input) in args.iter_mut().zip(typed_inputs(sig)) {
                if let Val::Closure(closure) = arg {
                    Rc::make_mut(closure).inputs =
                        call_inputs(sig, &input.ty).into_iter().map(|ty| convert(ty, lower)).collect();
                }
            }
            for constant in sig.generics.const_params() {
                let array = lower.temporary(lower.frame.generics[&constant.ident.to_string()].clone());
                let len = lower.view(Val::Place(array))?.len;
                lower.declare(&constant.ident, Val::Value(len));
            }
            let result =
                if let syn::ReturnType::Type(_, ty) = &sig.output { convert(ty, lower) } else { Ty::unit() };
            lower.body(id, args, result)
        })
    }

    pub(super) fn call(&mut self, call: &'a syn::ExprCall) -> Lowered<Val<'a>> {
        let (function, span) = (super::signature::peel(&call.func), self.b.span);
        let function = match function {
            Expr::Path(path)
                if path.path.get_ident().is_none_or(|name| self.variable(&name.to_string()).is_none()) =>
            {
                Err(path)
            }
            _ => Ok(self.expr(function)?),
        };
        let args = self.operands(&call.args)?;
        self.b.span = span;
        match function {
            Ok(function) => self.apply_function(&function, args),
            Err(path) => self.call_path(path, args),
        }
    }

    pub(super) fn operands(&mut self, args: impl IntoIterator<Item = &'a Expr>) -> Lowered<Vec<Val<'a>>> {
        args.into_iter().map(|arg| self.operand(arg)).collect()
    }

    pub(super) fn call_path(&mut self, path: &'a syn::ExprPath, mut args: Vec<Val<'a>>) -> Lowered<Val<'a>> {
        let visible = self.visible(&path.path);
        if let Some(val) = if let Some(id) = visible {
            self.call_visible(id, path, &args)?
        } else {
            self.library_call(path, &args)?
        } {
            return Ok(val);
        }
        let linkable = self.linkable(path);
        if let Some(Some(linked)) =
            linkable.as_ref().and_then(|path| self.answers.get(&crate::link::spelling(path.tokens())))
            && !self.is_left_to_rustc(path)
        {
            return self.call_linked(linked, path, args);
        }
        let name = path.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        let is_constructor = name.starts_with(char::is_uppercase) && linkable.is_none();
        let complaint = match is_constructor {
            true => format!(
                "cannot differentiate a value kept in `{name}`; use floats, or slices, arrays, `Vec`s and tuples of them"
            ),
            false => format!(
                "cannot differentiate through `{name}`; put `#[differentiate]` on it, or wrap its arguments in `stop_gradient` to hold it constant"
            ),
        };
        let mut pasted = Pasted {
            callees: linkable.into_iter().collect(),
            ..Pasted::new(if is_constructor { Reach::Local } else { Reach::World }, complaint)
        };
        let copies = self.separate(&mut args)?;
        let (args, ty) = (self.pasted_arguments(args, &mut pasted)?, self.origin(&path.path.segments));
        let result = self.paste(quote!(#path(#(#args),*)), ty, pasted);
        copies.into_iter().try_for_each(|(original, copy)| self.copy_back(original, copy)).map(|()| result)
    }

    /// The code for the arguments of an unseen call. A closure stays among them, where rustc infers its types.
    pub(super) fn pasted_arguments(
        &mut self,
        args: Vec<Val<'a>>,
        pasted: &mut Pasted,
    ) -> Lowered<Vec<proc_macro2::TokenStream>> {
        let quote = |arg| {
            let Val::Closure(closure) = arg else { return self.quote(arg) };
            let rewritten = self.quote_closure(&closure)?;
            pasted.callees.extend(rewritten.callees);
            pasted.reach = if rewritten.calls_out { Reach::World } else { pasted.reach };
            Ok(rewritten.code)
        };
        args.into_iter().map(quote).collect()
    }

    fn visible(&self, path: &syn::Path) -> Option<FuncId> {
        let name = match path.segments.iter().collect::<Vec<_>>()[..] {
            [name] if path.leading_colon.is_none() => name,
            [module, name] if module.ident == "self" => name,
            _ => return None,
        };
        self.frame.names.functions.get(&name.ident.to_string()).copied()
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
        let is_local = modules.is_empty()
            && (self.variable(name).is_some() || ["Some", "Ok", "Err"].contains(&name.as_str()));
        let is_std = modules.first().is_some_and(|root| ["std", "core", "alloc"].contains(&root.as_str()));
        (path.qself.is_none() && !is_local && !is_std && !modules.iter().any(is_type))
            .then(|| Snippet::new(bare.to_token_stream()))
    }

    fn arguments<'t>(
        &mut self,
        args: Vec<Val<'a>>,
        types: impl IntoIterator<Item = &'t Ty, IntoIter: ExactSizeIterator>,
    ) -> Lowered<Vec<Val<'a>>> {
        let types = types.into_iter();
        if args.len() != types.len() {
            return self.unsupported("wrong number of arguments");
        }
        args.into_iter().zip(types).map(|(arg, ty)| self.coerce(arg, ty)).collect()
    }

    fn can_inline(&self, id: FuncId) -> bool {
        let mut constants = self.unit.source(id).item.sig.generics.const_params();
        let has_room = self.inlining.len() < INLINING_DEPTH && self.b.values.len() < INLINING_BUDGET;
        has_room
            && !self.inlining.contains(&id)
            && constants.all(|constant| constant.ty.to_token_stream().to_string() == "usize")
    }

    /// `None` if the function is better called as any other.
    fn call_visible(
        &mut self,
        id: FuncId,
        path: &'a syn::ExprPath,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let source = self.unit.source(id);
        let (signature, sig) = (&source.signature, &source.item.sig);
        let is_understood =
            signature.params.iter().map(|param| &param.ty).chain([&signature.result]).all(Ty::is_transparent);
        let may_be_active = |arg: &Val| {
            arg.is_lazy() || self.types.deep(&self.type_of(arg)).any(&|ty| self.types.is_float(ty))
        };
        if !is_understood && !args.iter().any(may_be_active) {
            return Ok(None);
        }
        if self.can_inline(id) {
            return self.inline(id, path, args.to_vec()).map(Some);
        }
        if source.is_generic() || !signature.result_faults(sig).is_empty() {
            return Ok(None);
        }
        let args = self.arguments(args.to_vec(), signature.params.iter().map(|param| &param.ty))?;
        self.call_sweep(Callee::Visible(id), signature, args, self.site(path)).map(Some)
    }

    fn call_linked(
        &mut self,
        linked: &'a Linked,
        path: &'a syn::ExprPath,
        args: Vec<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let (mut names, mut lengths) = (Names::default(), HashMap::new());
        linked.aliases.iter().for_each(|alias| names.declare(alias, false));
        // The sweeps' generic arguments are inferred, so explicit lengths go into the types.
        let generics = linked.item.sig.generics.params.iter().filter_map(crate::public::generic_argument);
        for (name, argument) in generics.zip(explicit_generics(path)) {
            lengths.extend(syn::parse2(argument).ok().map(|length| {
                (
                    name.to_string(),
                    super::signature::literal_length(&length)
                        .map_or_else(|| self.length(&length), Length::Known),
                )
            }));
        }
        let signature = Signature::new(
            &linked.item.sig,
            &linked.options.selection,
            &mut Elsewhere { names, lengths, counter: &mut self.counter },
        );
        let (key, name, span) = (linked.key, linked.item.sig.ident.to_string(), self.b.span);
        if let Some(fault) = signature.faults(&linked.item.sig, &linked.options.selection).first() {
            return self.unsupported(format!("cannot differentiate through `{name}`: {fault}"));
        }
        let is_generic = !linked.item.sig.generics.params.is_empty()
            || signature.params.iter().any(|param| !param.ty.is_transparent());
        let handle = if is_generic {
            quote_spanned!(span=> __rt::link::<#key, _>())
        } else {
            quote_spanned!(span=> __rt::link_to::<#key, _>(&#path, #name))
        };
        if let Some(id) = self.unit.id_of(&linked.item).filter(|&id| self.can_inline(id)) {
            self.assume(quote!(let _ = #handle;));
            return self.inline(id, path, args);
        }
        let args = self.arguments(args, signature.params.iter().map(|param| &param.ty))?;
        self.call_sweep(
            Callee::Linked { name, key, handle: Snippet::new(handle) },
            &signature,
            args,
            self.site(path),
        )
    }
}
