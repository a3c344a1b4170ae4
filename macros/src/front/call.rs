//! Calls: finding the callee, and inlining it, calling its sweeps or pasting the call.

use super::convert::constant_argument;
use super::foreign::Pasted;
use super::infer::Kind;
use super::resolve::Resolved;
use super::spelling::{self, last_name, typed_inputs};
use super::unit::Source;
use super::val::Val;
use super::{Frame, Lower, Lowered, Site, Stop};
use crate::expand::subject::Role;
use crate::ir::{Callee, FuncId, Layout, Reach, Snippet, Ty};
use crate::link::{self, registry::Answer};
use crate::options::Selection;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use std::rc::Rc;
use syn::{Expr, GenericArgument};

/// Once a function has this many values, its visible callees are called rather than inlined.
const INLINING_BUDGET: usize = 6000;
const INLINING_DEPTH: usize = 12;

/// The most words in the body of another item's function that is inlined though it could be called.
const FOREIGN_WORD_LIMIT: usize = 300;

/// A call of a function whose source we have.
pub struct Call<'a> {
    pub site: Site,
    /// Those that are written out.
    pub generics: Vec<&'a GenericArgument>,
    /// The type that an associated function is called on.
    pub owner: Option<Ty>,
    pub args: Vec<Val<'a>>,
    /// A path to the function that rustc calls here, if that could be another.
    pub plain: Option<TokenStream>,
}

/// What is known of a call that has to be pasted.
#[derive(Default)]
pub struct Declined {
    pub result: Option<Ty>,
    pub complaint: Option<String>,
    /// Whether the callee only borrows its receiver to read it.
    pub only_reads: bool,
}

pub fn explicit_generics(path: &syn::Path) -> Vec<&GenericArgument> {
    let Some(syn::PathArguments::AngleBracketed(given)) = path.segments.last().map(|last| &last.arguments)
    else {
        return Vec::new();
    };
    given.args.iter().collect()
}

fn word_count(source: &Source) -> usize {
    let mut words = 0;
    super::foreign::each_word(source.item.block.to_token_stream(), &mut |_| words += 1);
    words
}

impl<'a> Lower<'a> {
    pub(super) fn call(&mut self, call: &'a syn::ExprCall) -> Lowered<Val<'a>> {
        let (function, span) = (super::spelling::peel(&call.func), self.b.span);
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

    /// What a lookup has shown `path` to mean in the current scope.
    pub(super) fn answer(&self, path: &syn::Path) -> Option<Answer> {
        let (origin, spelling) = (&self.frame.names.origin, link::spelling(&link::bare(path)));
        let ours = self.unit.home().answers.get(&spelling).filter(|_| !origin.is_elsewhere).cloned();
        let answer = origin
            .answers
            .get(&spelling)
            .filter(|&answer| origin.is_settled || *answer != Answer::Nothing)
            .cloned()
            .or(ours);
        if answer.is_none() && origin.is_elsewhere {
            self.unit.await_answers(origin);
        }
        answer
    }

    pub(super) fn call_path(&mut self, path: &'a syn::ExprPath, mut args: Vec<Val<'a>>) -> Lowered<Val<'a>> {
        let declined = match self.resolve_path(path, &args)? {
            Resolved::Called(val) => return Ok(val),
            Resolved::Declined(declined) => declined,
            Resolved::Unknown => Declined::default(),
        };
        let (linkable, name) = (self.linkable(path), last_name(&path.path));
        if linkable.is_some()
            && !self.frame.names.origin.is_elsewhere
            && args.iter().any(|arg| self.may_be_active(arg))
        {
            self.unit.suspect(link::bare(&path.path));
        }
        let is_constructor = name.starts_with(char::is_uppercase) && linkable.is_none();
        let complaint = declined.complaint.unwrap_or_else(|| match (is_constructor, &linkable) {
            (true, _) => super::data::needs_derive(&name),
            (false, None) => format!("cannot differentiate through `{name}`; put `#[differentiate]` on its `impl`, or wrap its arguments in `stop_gradient` to hold it constant"),
            (false, _) => format!("cannot differentiate through `{name}`; put `#[differentiate]` on it, or wrap its arguments in `stop_gradient` to hold it constant"),
        });
        let mut pasted = Pasted {
            callees: linkable.into_iter().collect(),
            ..Pasted::new(if is_constructor { Reach::Local } else { Reach::World }, complaint)
        };
        let copies = self.separate(&mut args)?;
        let args = self.pasted_arguments(args, &mut pasted)?;
        let owner = super::data::parent(&path.path)
            .filter(|_| name == "default")
            .and_then(|owner| self.named_type(&owner));
        let ty = declined
            .result
            .or(owner.filter(|ty| ty.record().is_some()))
            .unwrap_or_else(|| self.origin(&path.path.segments));
        let path = self.scoped(path.to_token_stream());
        let result = self.paste(quote!(#path(#(#args),*)), ty, pasted);
        copies.into_iter().try_for_each(|(original, copy)| self.copy_back(original, copy)).map(|()| result)
    }

    fn resolve_path(&mut self, path: &'a syn::ExprPath, args: &[Val<'a>]) -> Lowered<Resolved<'a>> {
        let (site, generics) = (self.site(path), explicit_generics(&path.path));
        let mut call = Call { site, generics, owner: None, args: args.to_vec(), plain: None };
        if let Some(id) = self.visible(&path.path) {
            return Ok(self.call_source(id, call)?.map_or_else(Resolved::Declined, Resolved::Called));
        }
        if let Some(val) = self.library_call(path, args)? {
            return Ok(Resolved::Called(val));
        }
        let numbered = || args.iter().enumerate().map(|(k, arg)| (k.to_string(), arg.clone())).collect();
        if let Some((ty, variant)) = self.constructor(&path.path) {
            return self.construct(ty, variant, numbered(), None).map(Resolved::Called);
        }
        if self.linkable(path).is_none() {
            return self.associated_item(path, Some(args));
        }
        match self.answer(&path.path) {
            Some(Answer::Item(key)) if let Some(id) = self.unit.function(key) => {
                call.plain = Some(path.to_token_stream());
                Ok(self.call_source(id, call)?.map_or_else(Resolved::Declined, Resolved::Called))
            }
            // A function in capitals cannot be told from a tuple struct until a derivative needs it.
            _ if last_name(&path.path).starts_with(char::is_uppercase)
                && (self.hints.native.contains(&self.site(&path.path))
                    || self.types.loose.contains(&last_name(&path.path))) =>
            {
                self.underived(&path.path, numbered(), None).map(Resolved::Called)
            }
            _ => {
                let is_struct = last_name(&path.path).starts_with(char::is_uppercase)
                    && args.iter().any(|arg| self.may_be_active(arg));
                self.doubts.literals.extend(is_struct.then(|| self.site(&path.path)));
                Ok(Resolved::Unknown)
            }
        }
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
        let bare = link::bare(&path.path);
        let names: Vec<_> = bare.segments.iter().map(|segment| segment.ident.to_string()).collect();
        let (name, modules) = names.split_last()?;
        let is_type = |name: &String| {
            name.starts_with(char::is_uppercase)
                || Ty::named(name).is_some()
                || self.frame.names.aliases.contains_key(name)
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

    fn can_inline(&self, id: FuncId, source: &Source) -> bool {
        let mut constants = source.item.sig.generics.const_params();
        let has_room = self.inlining.len() < INLINING_DEPTH && self.b.values.len() < INLINING_BUDGET;
        has_room
            && !self.inlining.contains(&id)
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
        let (source, is_here) = (self.unit.source(id), !self.frame.names.origin.is_elsewhere);
        let (signature, name) = (&source.signature, source.item.sig.ident.to_string());
        let is_understood = signature
            .params
            .iter()
            .map(|param| &param.ty)
            .chain([&signature.result])
            .all(|ty| ty.is_transparent() && !matches!(ty, Ty::Fallible(..)));
        let is_passive = match source.role() {
            Role::Constant => is_here,
            _ => {
                !is_understood
                    && is_here
                    && !call.args.iter().any(|arg| self.may_be_active(arg))
                    && !self.returns_loose(&source)
            }
        };
        if is_passive || self.hints.foreign.contains(&call.site) {
            return Ok(Err(self.decline(&source, None)));
        }
        let (faults, is_foreign) = (source.faults(), source.names.origin.is_foreign);
        let has_code = call.args.iter().any(|arg| self.is_code(arg));
        let is_dispatched = matches!(source.role(), Role::Declared { .. })
            && call.args.first().is_some_and(|this| {
                self.types.deep(&self.type_of(this)).any(&|ty| ty.has_layout(Layout::Abstract))
            });
        let can_call = faults.is_empty() && !has_code;
        // A caller that saw the body would not know which parameters are held constant.
        let is_better_called = is_foreign
            && can_call
            && source.key.is_some()
            && (!matches!(source.options.selection, Selection::ByType)
                || word_count(&source) > FOREIGN_WORD_LIMIT);
        let handle = source.key.map(|key| {
            match call.plain.as_ref().filter(|_| {
                is_here
                    && !source.is_generic()
                    && !spelling::mentions(&source.item.sig, "impl")
                    && source.item.sig.generics.params.is_empty()
            }) {
                Some(plain) => quote_spanned!(self.b.span=> __rt::link_to::<#key, _>(&#plain, #name)),
                None => quote_spanned!(self.b.span=> __rt::link::<#key, _>()),
            }
        });
        let frame = self.instantiate(id, call.site, &call.generics);
        if let (Some(owner), Some(member)) =
            (&call.owner, source.member.and_then(|member| member.owner.as_ref()))
        {
            let this = self.within(frame.clone(), |lower| lower.convert(&member.ty));
            self.types.unify(owner, &this);
        }
        if self.can_inline(id, &source)
            && !is_dispatched
            && !is_better_called
            && !self.hints.called.contains(&call.site)
        {
            if let (Some(handle), Some(_)) = (handle, &call.plain) {
                self.assume(quote!(let _ = #handle;));
            }
            let inlined = self.within(frame, |lower| lower.inline(id, &source, call.args));
            self.doubts.called.extend(
                (is_foreign && can_call && matches!(inlined, Err(Stop::Unsupported(..))))
                    .then_some(call.site),
            );
            return inlined.map(Ok);
        }
        let is_visible = !is_foreign
            && !source.is_generic()
            && !is_dispatched
            && signature.result_faults(&source.item.sig).is_empty();
        let callee = match (source.key, handle) {
            _ if is_visible && !has_code => Callee::Visible(id),
            (Some(key), Some(handle)) if can_call => {
                Callee::Linked { name, key, handle: Snippet::new(handle) }
            }
            _ => {
                let reason = match faults.first() {
                    _ if has_code && self.hints.called.contains(&call.site) => "it takes a function, and names something from its own module, so it cannot be inlined here; put both in one annotated `mod`".into(),
                    Some(fault) => fault.to_string(),
                    None => "it takes a function, and is recursive or too deeply nested to be inlined; write it as a loop".into(),
                };
                return Ok(Err(
                    self.decline(&source, Some(format!("cannot differentiate through `{name}`: {reason}")))
                ));
            }
        };
        let (types, result) = self.within(frame, |lower| lower.instantiated_signature(&source));
        let args = self.arguments(call.args, &types)?;
        self.call_sweep(callee, signature, &result, args, call.site).map(Ok)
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
    fn inline(&mut self, id: FuncId, source: &Source<'a>, args: Vec<Val<'a>>) -> Lowered<Val<'a>> {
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
            let array = self.temporary(self.frame.generics[&constant.ident.to_string()].clone());
            let len = self.view(Val::Place(array))?.len;
            self.declare(&constant.ident, Val::Value(len));
        }
        let result =
            if let syn::ReturnType::Type(_, ty) = &sig.output { self.convert(ty) } else { Ty::unit() };
        self.body(id, args, result)
    }
}
