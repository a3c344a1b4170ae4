//! Turns a method into a free function, and names what a signature leaves anonymous.

use crate::front::spelling::{self, HOLDERS};
use crate::link;
use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, GenericParam, ItemFn, ReceiverKind, Type, parse_quote};

/// The generic parameter that stands for `Self` in the methods of a trait.
pub const IMPLEMENTOR: &str = "__Self";

/// Starts the name of a generic parameter that stands for an `impl Trait`.
pub const ANONYMOUS: &str = "__Impl";

/// Makes generic parameters of the inputs' `'_` and `impl Trait`, so that shadows and gradients can name them too. Where
/// callers may write out generic arguments, their number has to stay.
pub fn name_anonymous(sig: &mut syn::Signature) {
    struct Namer {
        names_types: bool,
        params: Vec<GenericParam>,
    }
    impl VisitMut for Namer {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            let is_holder = |path| HOLDERS.contains(&&*spelling::last_name(path));
            match ty {
                Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
                    if self.names_types && !spelling::traits(&*bounds).any(is_holder) =>
                {
                    let name = quote::format_ident!("{ANONYMOUS}{}", self.params.len());
                    self.params.push(parse_quote!(#name: #bounds));
                    *ty = parse_quote!(#name);
                }
                Type::ImplTrait(_) | Type::TraitObject(_) | Type::FnPtr(_) => {}
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }

        fn visit_generic_argument_mut(&mut self, argument: &mut syn::GenericArgument) {
            match argument {
                syn::GenericArgument::Lifetime(lifetime) if lifetime.ident == "_" => {
                    lifetime.ident = quote::format_ident!("__{}", self.params.len());
                    self.params.insert(0, parse_quote!(#lifetime));
                }
                _ => visit_mut::visit_generic_argument_mut(self, argument),
            }
        }
    }
    let names_types = sig.generics.params.iter().all(|param| matches!(param, GenericParam::Lifetime(_)));
    let mut namer = Namer { names_types, params: Vec::new() };
    sig.inputs.iter_mut().for_each(|input| namer.visit_fn_arg_mut(input));
    let (lifetimes, types): (Vec<_>, Vec<_>) =
        namer.params.into_iter().partition(|param| matches!(param, GenericParam::Lifetime(_)));
    sig.generics.params =
        lifetimes.into_iter().chain(std::mem::take(&mut sig.generics.params)).chain(types).collect();
}

/// The `impl` or the trait that a method is in.
pub struct Owner {
    pub ty: Type,
    pub of_trait: Option<syn::Path>,
    pub generics: syn::Generics,
    /// Its associated types.
    types: Vec<(Ident, Type)>,
    attrs: Vec<syn::Attribute>,
}

/// A type without the references, parentheses and invisible groups around it.
pub fn core_type(ty: &Type) -> &Type {
    match ty {
        Type::Group(syn::TypeGroup { elem, .. })
        | Type::Paren(syn::TypeParen { elem, .. })
        | Type::Reference(syn::TypeReference { elem, .. }) => core_type(elem),
        _ => ty,
    }
}

impl Owner {
    pub fn of_impl(block: &syn::ItemImpl) -> Self {
        let types = block.items.iter().filter_map(|item| match item {
            syn::ImplItem::Type(alias) => Some((alias.ident.clone(), alias.ty.clone())),
            _ => None,
        });
        let mut ty = &*block.self_ty;
        while let Type::Group(inner) = ty {
            ty = &inner.elem;
        }
        Self {
            ty: ty.clone(),
            of_trait: block.trait_.as_ref().map(|(path, _)| path.clone()),
            generics: block.generics.clone(),
            types: types.collect(),
            attrs: block.attrs.clone(),
        }
    }

    pub fn of_trait(block: &syn::ItemTrait) -> Self {
        let (name, this, mut generics) =
            (&block.ident, Ident::new(IMPLEMENTOR, block.ident.span()), block.generics.clone());
        let arguments = block.generics.split_for_impl().1;
        generics.type_params_mut().for_each(|param| param.default = None);
        generics.params.push(parse_quote!(#this: #name #arguments));
        Self {
            ty: parse_quote!(#this),
            of_trait: Some(parse_quote!(#name #arguments)),
            generics,
            types: Vec::new(),
            attrs: block.attrs.clone(),
        }
    }

    /// The path of the type, as its lookup spells it.
    pub fn head(&self) -> String {
        if let Type::Path(named) = core_type(&self.ty) {
            link::spelling(&link::bare(&named.path))
        } else {
            String::new()
        }
    }

    /// The path of the plain method `name`.
    pub fn method(&self, name: &Ident) -> TokenStream {
        let (ty, of_trait) = (&self.ty, self.of_trait.iter());
        quote!(<#ty #(as #of_trait)*>::#name)
    }

    pub fn desugar(&self, mut function: ItemFn) -> ItemFn {
        let sig = &mut function.sig;
        let is_unsized = self.head() == IMPLEMENTOR && super::dispatch::is_dispatchable(sig);
        if let Some(first) = sig.inputs.first_mut()
            && let FnArg::Receiver(syn::Receiver { mutability, self_token, kind, .. }) = &*first
        {
            let this = Ident::new("Self", self_token.span);
            let ty = match kind {
                ReceiverKind::Reference(and, lifetime, mutable) => {
                    parse_quote!(#and #lifetime #mutable #this)
                }
                ReceiverKind::Typed(_, ty) => Type::clone(ty),
                _ => parse_quote!(#this),
            };
            let ident = Ident::from(*self_token);
            let name = syn::PatIdent {
                attrs: Vec::new(),
                by_ref: None,
                mutability: *mutability,
                ident,
                subpat: None,
            };
            *first = FnArg::Typed(syn::PatType {
                pat: Box::new(syn::Pat::Ident(name)),
                ty: Box::new(ty),
                ..parse_quote!(_: _)
            });
        }
        let mut params: Vec<_> =
            self.generics.params.iter().cloned().chain(std::mem::take(&mut sig.generics.params)).collect();
        params.sort_by_key(|param| !matches!(param, GenericParam::Lifetime(_)));
        sig.generics.params = params.into_iter().collect();
        sig.generics
            .type_params_mut()
            .filter(|param| is_unsized && param.ident == IMPLEMENTOR)
            .for_each(|param| param.bounds.push(parse_quote!(?Sized)));
        if let Some(outer) = &self.generics.where_clause {
            sig.generics.make_where_clause().predicates.extend(outer.predicates.iter().cloned());
        }
        let names: Vec<_> = sig
            .generics
            .type_params()
            .filter(|param| !param.bounds.is_empty())
            .map(|param| param.ident.clone())
            .collect();
        names.iter().for_each(|name| spelling::add_bound(&mut sig.generics, name, &quote!()));
        function.attrs.extend(self.attrs.iter().cloned());
        Replacer(self).visit_item_fn_mut(&mut function);
        function
    }
}

/// A type, in a form that can also start an expression or a pattern.
pub fn prefix(ty: &Type) -> TokenStream {
    let Type::Path(syn::TypePath { qself: None, path, .. }) = ty else { return quote!(<#ty>) };
    let mut path = path.clone();
    for segment in &mut path.segments {
        if let syn::PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
            arguments.colon2_token.get_or_insert_default();
        }
    }
    path.into_token_stream()
}

/// Writes the type for `Self`.
struct Replacer<'o>(&'o Owner);

impl Replacer<'_> {
    fn tokens(&self, tokens: TokenStream) -> TokenStream {
        let replace = |tree| match tree {
            TokenTree::Ident(word) if word == "Self" => prefix(&self.0.ty),
            TokenTree::Group(group) => {
                let mut rebuilt = Group::new(group.delimiter(), self.tokens(group.stream()));
                rebuilt.set_span(group.span());
                rebuilt.into_token_stream()
            }
            other => other.into(),
        };
        tokens.into_iter().map(replace).collect()
    }
}

fn starts_with_self(path: &syn::Path) -> bool {
    path.segments.first().is_some_and(|first| first.ident == "Self")
}

impl VisitMut for Replacer<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if let Type::Path(syn::TypePath { qself, path, .. }) = &*ty
            && let Some(last) = path.segments.last()
            && qself
                .as_ref()
                .map_or(starts_with_self(path), |owner| owner.ty.to_token_stream().to_string() == "Self")
        {
            let (this, known) = (&self.0.ty, self.0.types.iter().find(|(name, _)| last.ident == *name));
            *ty = match (known, &self.0.of_trait) {
                (Some((_, known)), _) => known.clone(),
                _ if last.ident == "Self" => return *ty = this.clone(),
                (None, Some(of_trait)) if qself.is_none() && self.0.head() != IMPLEMENTOR => {
                    parse_quote!(<#this as #of_trait>::#last)
                }
                _ => return visit_mut::visit_type_mut(self, ty),
            };
            return self.visit_type_mut(ty);
        }
        visit_mut::visit_type_mut(self, ty);
    }

    fn visit_expr_path_mut(&mut self, path: &mut syn::ExprPath) {
        if starts_with_self(&path.path)
            && let Ok(replaced) = syn::parse2(self.tokens(path.to_token_stream()))
        {
            *path = replaced;
        }
        visit_mut::visit_expr_path_mut(self, path);
    }

    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        if starts_with_self(path) {
            // `Self::Output { .. }` builds the associated type.
            let associated = path
                .segments
                .get(1)
                .and_then(|second| self.0.types.iter().find(|(name, _)| second.ident == *name));
            let replaced =
                self.tokens(associated.map_or_else(|| path.to_token_stream(), |(_, ty)| prefix(ty)));
            *path = syn::parse2(replaced).unwrap_or_else(|_| path.clone());
        }
        visit_mut::visit_path_mut(self, path);
    }

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        mac.tokens = self.tokens(std::mem::take(&mut mac.tokens));
    }

    // An inner item has a `Self` of its own.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
