//! Calls by path: finding the callee, or else pasting the call.

use super::foreign::Pasted;
use super::resolve::Resolved;
use super::spelling::last_name;
use super::val::Val;
use super::{Lower, Lowered, Site};
use crate::ir::{FuncId, Reach, Snippet, Ty};
use crate::link::{self, registry::Answer};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, GenericArgument};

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

impl<'a> Lower<'a> {
    pub(super) fn call(&mut self, call: &'a syn::ExprCall) -> Lowered<Val<'a>> {
        let (function, span) = (super::spelling::peel(&call.func), self.b.span);
        if let (Expr::Path(path), Some(inside)) = (function, call.args.first())
            && link::spelling(path) == "__rt::checkpointed"
        {
            return self.checkpointed(inside);
        }
        if let Some(joined) = self.modelled_join(call)? {
            return Ok(joined);
        }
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
            // A model takes only values from the runtime, and gives their derivatives itself.
            is_detached: self.is_in_model() && path.path.segments[0].ident == "__rt",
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
            .or_else(|| self.plain_result(path))
            .unwrap_or_else(|| self.origin(&path.path.segments));
        let path = self.scoped(path.to_token_stream());
        let result = self.paste(quote!(#path(#(#args),*)), ty, pasted);
        copies.into_iter().try_for_each(|(original, copy)| self.copy_back(original, copy)).map(|()| result)
    }

    fn plain_result(&self, path: &syn::ExprPath) -> Option<Ty> {
        let (names, name) = (&self.frame.names, path.path.get_ident()?);
        let is_hidden = names.imports.contains_key(&name.to_string()) || self.visible(&path.path).is_some();
        if is_hidden { None } else { names.origin.plain_result(name) }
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
        if let Some(val) = self.mpi_function(path, args)? {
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
            _ if super::split_derivative(&path.path).is_some() => self.derivative(path, args),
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

    pub(super) fn visible(&self, path: &syn::Path) -> Option<FuncId> {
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
            && (self.variable(name).is_some()
                || ["Some", "Ok", "Err", "self", "super", "crate"].contains(&name.as_str()));
        let is_std =
            modules.first().is_some_and(|root| ["std", "core", "alloc", "__rt"].contains(&root.as_str()));
        (path.qself.is_none() && !is_local && !is_std && !modules.iter().any(is_type))
            .then(|| Snippet::new(bare.to_token_stream()))
    }
}
