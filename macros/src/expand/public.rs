//! The functions that users call. They are made from the signature's spelling alone, so they exist even if the body is
//! refused. Each calls the method of the same name on its handle.

use super::subject::Member;
use super::{allow_many, check, generic_argument, quiet};
use crate::ad::batch::DIRECTIONS;
use crate::front::model::Viewed;
use crate::front::spelling::{self, Bounded, Spelt, payload_of, peel_type};
use crate::link::outline::Location;
use crate::options::{Mode, Selection, Storage};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Type, parse_quote};

pub fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

pub fn tuple_or_one(parts: Vec<TokenStream>) -> TokenStream {
    if let [only] = &parts[..] { only.clone() } else { quote!((#(#parts,)*)) }
}

/// Who declares a mode's parameters.
#[derive(Clone, Copy)]
enum Side {
    Public,
    /// The method of the handle, which takes copies of views.
    Handle,
}

impl Side {
    /// The side that calls the runtime by this path, and its path to the hidden module.
    fn of(runtime: &TokenStream) -> (Self, TokenStream) {
        if runtime.to_string() == "__rt" {
            (Self::Handle, runtime.clone())
        } else {
            (Self::Public, quote!(#runtime::__private))
        }
    }
}

/// One parameter, as the public functions have it.
pub struct Input {
    pub label: String,
    pub name: Ident,
    pub shadow: Ident,
    pub active: bool,
    ty: Type,
}

impl Input {
    fn new(param: &Spelt, function: &Ident) -> Self {
        let label = param.name.clone();
        let name = match &*param.input.pat {
            // It must not hide the function itself.
            syn::Pat::Ident(binding) if binding.ident == *function || label == "self" => {
                local(&format!("{label}_"))
            }
            syn::Pat::Ident(binding) => {
                syn::parse2(quiet(binding.ident.to_token_stream())).expect("an identifier")
            }
            _ => format_ident!("{label}"),
        };
        // These would give the name of the result's seed, or a keyword.
        let suffix = if ["result", "o", "yn"].contains(&label.as_str()) { "_" } else { "" };
        Self {
            shadow: local(&format!("d{label}{suffix}")),
            label,
            name,
            active: param.active,
            ty: Type::clone(&param.input.ty),
        }
    }

    fn target(&self) -> Type {
        if let Type::Reference(reference) = peel_type(&self.ty) {
            Type::clone(&reference.elem)
        } else {
            self.ty.clone()
        }
    }

    pub fn viewed(&self) -> Option<Viewed<'_>> {
        Viewed::of(&self.ty)
    }

    /// Its type, and what an adjoint's shadow refers to. `hidden` is the path of the runtime's hidden module.
    fn types(&self, hidden: &TokenStream, side: Side) -> [TokenStream; 2] {
        let types = match (self.viewed(), side) {
            (None, _) => [self.ty.to_token_stream(), self.shadow_target()],
            (Some(view), Side::Public) => [self.ty.to_token_stream(), view.writable(hidden)],
            (Some(view), Side::Handle) => {
                let (owned, mutable) = (view.owned(hidden), view.is_mutable.then(|| quote!(mut)));
                [quote!(&#mutable #owned), owned]
            }
        };
        types.map(quiet)
    }

    /// If it is a view: the statements that put owned copies in place of it and of its shadow.
    fn stage(&self, hidden: &TokenStream, mode: Mode) -> Option<TokenStream> {
        let view = self.viewed()?;
        let stage = |name: &Ident, is_borrowed: bool, is_mutable: bool| match (is_borrowed, is_mutable) {
            (false, false) => quote!(let #name = &#hidden::View::copy(&#name);),
            (true, false) => quote!(let #name = &#hidden::View::copy(#name);),
            (false, true) => {
                quote!(let mut #name = #name; let #name = &mut #hidden::Staged::new(&mut #name).copy;)
            }
            (true, true) => quote!(let #name = &mut #hidden::Staged::new(#name).copy;),
        };
        let (shadow, borrow) = (&self.shadow, (!view.is_borrowed).then(|| quote!(&)));
        let shadow = match mode {
            _ if !self.active => None,
            Mode::Tangent | Mode::Hvp => Some(stage(shadow, view.is_borrowed, view.is_mutable)),
            Mode::Adjoint => Some(stage(shadow, true, true)),
            Mode::Tangents if view.is_mutable => {
                let deref = view.is_borrowed.then(|| quote!(*));
                Some(quote! {
                    let mut #shadow = #shadow;
                    let mut #shadow = #shadow.each_mut().map(|view| #hidden::Staged::new(&mut #deref *view));
                    let #shadow = #shadow.each_mut().map(|staged| &mut staged.copy);
                })
            }
            Mode::Tangents => Some(
                quote!(let #shadow = #shadow.map(|view| #hidden::View::copy(#borrow view)); let #shadow = #shadow.each_ref();),
            ),
            _ => None,
        };
        Some(
            [Some(stage(&self.name, view.is_borrowed, view.is_mutable)), shadow]
                .into_iter()
                .flatten()
                .collect(),
        )
    }

    fn shadow_target(&self) -> TokenStream {
        struct Lender;
        impl VisitMut for Lender {
            fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
                if !spelling::is_plainly_inert(&reference.elem) {
                    (reference.lifetime, reference.mutability) = (None, Some(<syn::Token![mut]>::default()));
                }
                visit_mut::visit_type_reference_mut(self, reference);
            }
        }
        let mut target = self.target();
        Lender.visit_type_mut(&mut target);
        quiet(target.into_token_stream())
    }

    /// Its part of a gradient.
    fn owned(&self, hidden: &TokenStream) -> TokenStream {
        if let Some(view) = self.viewed() {
            return quiet(view.owned(hidden));
        }
        struct Owner<'h>(&'h TokenStream);
        impl VisitMut for Owner<'_> {
            fn visit_type_mut(&mut self, ty: &mut Type) {
                visit_mut::visit_type_mut(self, ty);
                let hidden = self.0;
                match ty {
                    Type::Slice(syn::TypeSlice { elem, .. }) => *ty = parse_quote!(#hidden::Vec<#elem>),
                    Type::Reference(reference) => *ty = Type::clone(&reference.elem),
                    // It is refused, and has no size.
                    Type::TraitObject(_) => *ty = parse_quote!(()),
                    _ => {}
                }
            }
        }
        let mut owned = self.ty.clone();
        Owner(hidden).visit_type_mut(&mut owned);
        quiet(owned.into_token_stream())
    }
}

/// The signatures of a function's derivatives.
pub struct Declaration<'m> {
    sig: &'m syn::Signature,
    selection: &'m Selection,
    pub inputs: Vec<Input>,
}

impl<'m> Declaration<'m> {
    pub fn new(member: &'m Member) -> Self {
        let sig = &member.function.sig;
        let inputs = spelling::params(sig, &member.options.selection)
            .iter()
            .map(|param| Input::new(param, &sig.ident))
            .collect();
        Self { sig, selection: &member.options.selection, inputs }
    }

    fn active(&self) -> impl Iterator<Item = &Input> {
        self.inputs.iter().filter(|input| input.active)
    }

    /// The result's type, less any `Option` or `Result` around it.
    pub fn payload(&self) -> TokenStream {
        self.result_type(TokenStream::clone).1
    }

    /// The float type of a matrix: the first that the result or an active parameter spells, or else `f64`.
    fn float(&self, mode: Mode) -> TokenStream {
        let generics = spelling::active_generics(self.sig, self.selection);
        let generics = generics.into_iter().filter(|(_, bounded, _)| *bounded == Bounded::Numeric);
        let names: Vec<_> = generics
            .map(|(name, ..)| name.clone())
            .chain(["f64", "f32"].map(|name| format_ident!("{name}")))
            .collect();
        let mut types =
            [self.payload()].into_iter().chain(self.active().map(|input| input.ty.to_token_stream()));
        let spelt = types.find_map(|ty| names.iter().find(|name| spelling::mentions(&ty, &name.to_string())));
        if mode.is_second_order() {
            self.payload()
        } else {
            spelt.map_or(quote!(f64), |name| quiet(quote!(#name)))
        }
    }

    /// The name and the type of each parameter. `runtime` is a module that has our public types.
    pub fn params(&self, mode: Mode, runtime: &TokenStream) -> Vec<(Ident, TokenStream)> {
        let (mut params, directions) = (Vec::new(), format_ident!("{DIRECTIONS}"));
        let (side, hidden) = Side::of(runtime);
        for input in &self.inputs {
            let [ty, target] = input.types(&hidden, side);
            let copyable = (mode == Mode::Check && input.viewed().is_none())
                .then(|| check::copyable(&input.ty, input.active, runtime));
            params
                .push((input.name.clone(), copyable.map_or(ty.clone(), |ty| quiet(ty.into_token_stream()))));
            let shadow = match mode {
                Mode::Tangent | Mode::Hvp => Some(ty),
                Mode::Tangents => Some(quote!([#ty; #directions])),
                Mode::Adjoint => Some(quote!(&mut #target)),
                _ => None,
            };
            params.extend(shadow.filter(|_| input.active).map(|ty| (input.shadow.clone(), ty)));
        }
        let (float, matrix) = (self.float(mode), local("matrix"));
        let buffer = quote!(&mut [#float]);
        params.extend(match mode {
            Mode::Adjoint if spelling::active_result(self.sig).is_some() => {
                vec![(local("dresult"), self.payload())]
            }
            Mode::Jacobian(Storage::Buffer) => vec![(matrix, buffer)],
            Mode::Hessian(Storage::Buffer) => vec![(local("gradient"), buffer.clone()), (matrix, buffer)],
            Mode::Jacobian(Storage::Sparse) | Mode::Hessian(Storage::Sparse) => {
                vec![(matrix, quote!(&mut #runtime::SparseMatrix<#float>))]
            }
            _ => Vec::new(),
        });
        params
    }

    /// `-> Type`, unless nothing is returned. A body that never returns cannot stand for an `impl Trait`, so that of
    /// a `stub` is a function pointer.
    pub fn arrow(&self, mode: Mode, runtime: &TokenStream, stub: bool) -> Option<TokenStream> {
        if mode == Mode::Check {
            return Some(quote!(-> ::core::result::Result<(), #runtime::check::Discrepancy>));
        }
        let (gradient, float) = (
            tuple_or_one(self.active().map(|input| input.owned(&Side::of(runtime).1)).collect()),
            self.float(mode),
        );
        let (_, hidden) = Side::of(runtime);
        let (matrix, flat) = (quote!(#runtime::Matrix<#float>), quote!(#hidden::Vec<#float>));
        let (is_active, directions) =
            (spelling::active_result(self.sig).is_some(), format_ident!("{DIRECTIONS}"));
        let (returned, _) = self.result_type(|result| match mode {
            Mode::Tangent if is_active => quote!((#result, #result)),
            Mode::Tangents if is_active => quote!((#result, [#result; #directions])),
            Mode::Gradient => quote!((#result, #gradient)),
            Mode::Pullback if stub => quote!((#result, fn(#result) -> #gradient)),
            Mode::Pullback => quote!((#result, impl ::core::ops::FnOnce(#result) -> #gradient)),
            Mode::Jacobian(Storage::Matrix) => quote!((#result, #matrix)),
            Mode::Hessian(Storage::Matrix) => quote!((#result, #flat, #matrix)),
            Mode::Hessian(Storage::Sparse) => quote!((#result, #flat)),
            Mode::Hvp => quote!((#result, #gradient, #gradient)),
            _ => result.clone(),
        });
        (returned.to_string() != "()").then(|| quote!(-> #returned))
    }

    /// The result's type, with `change` applied inside any `Option` or `Result`. Also returns what is inside.
    fn result_type(&self, change: impl FnOnce(&TokenStream) -> TokenStream) -> (TokenStream, TokenStream) {
        let syn::ReturnType::Type(_, ty) = &self.sig.output else {
            return (change(&quote!(())), quote!(()));
        };
        // A borrowed result is refused, and with shadows beside the inputs rustc could not tell what it borrows.
        struct Lasting;
        impl VisitMut for Lasting {
            fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
                reference.lifetime.get_or_insert_with(|| parse_quote!('static));
                visit_mut::visit_type_reference_mut(self, reference);
            }
        }
        let ty = &mut Type::clone(ty);
        Lasting.visit_type_mut(ty);
        let mut whole = peel_type(ty).clone();
        let is_fallible = payload_of(ty, "Option").or(payload_of(ty, "Result")).is_some();
        let arguments = if let (true, syn::Type::Path(named)) = (is_fallible, &mut whole) {
            named.path.segments.last_mut().map(|last| &mut last.arguments)
        } else {
            None
        };
        let payload = match arguments {
            Some(syn::PathArguments::AngleBracketed(arguments)) => arguments
                .args
                .iter_mut()
                .find_map(|arg| if let syn::GenericArgument::Type(ty) = arg { Some(ty) } else { None }),
            _ => None,
        };
        let Some(payload) = payload else {
            return (quiet(change(&ty.to_token_stream())), quiet(ty.to_token_stream()));
        };
        let inside = quiet(payload.to_token_stream());
        *payload = syn::Type::Verbatim(change(&inside));
        (quiet(whole.into_token_stream()), inside)
    }

    fn documentation(&self, mode: Mode) -> String {
        let name = self.sig.ident.unraw();
        let active: Vec<_> = self.active().map(|input| format!("`{}`", input.label)).collect();
        let (what, how) = match mode {
            Mode::Tangent => (
                "The directional derivative",
                "Each is followed by its tangent. An active result comes with its tangent, and a `&mut` parameter's tangent is updated in place.",
            ),
            Mode::Adjoint => (
                "The adjoint",
                "Each is followed by its shadow, which is added to; that of a `&mut` parameter holds the output's adjoint on entry and the input's on return. `dresult` seeds an active result.",
            ),
            Mode::Check => {
                return format!(
                    "Holds the tangent of `{name}` against finite differences, and its adjoint against the tangent, at \
                     these arguments, which it leaves unchanged.\n\n# Errors\n\nThe first mismatch, or else the first \
                     place where differences cannot judge.\n\n# Panics\n\nWhere `{name}` does."
                );
            }
            Mode::Gradient => {
                ("The value and gradient", "The gradient has one part for each, in that order.")
            }
            Mode::Pullback => (
                "The value and pullback",
                "The closure takes the result's seed, and returns one part for each.",
            ),
            Mode::Tangents => {
                ("Several directional derivatives", "Each is followed by its tangent in every direction.")
            }
            Mode::Jacobian(_) => (
                "The value and Jacobian",
                "Their floats are the columns. The rows are those of the `&mut` ones, and then the result's.",
            ),
            Mode::Hessian(_) => {
                ("The value, flat gradient and Hessian", "Their floats are the rows and the columns.")
            }
            Mode::Hvp => (
                "The value, gradient and Hessian-vector product",
                "Each is followed by its part of the vector.",
            ),
        };
        let active = if active.is_empty() { "none".to_string() } else { active.join(", ") };
        let shapes = match mode {
            Mode::Gradient | Mode::Jacobian(Storage::Sparse) | Mode::Hessian(Storage::Sparse) => "",
            Mode::Jacobian(Storage::Matrix) | Mode::Hessian(Storage::Matrix) => {
                ", and if the matrix does not fit in memory"
            }
            Mode::Jacobian(_) | Mode::Hessian(_) => {
                ", and if a buffer, which is filled column by column, has the wrong length"
            }
            _ => ", and if a shadow is not shaped like its parameter",
        };
        format!(
            "{what} of `{name}`.\n\nActive parameters: {active}. {how}\n\n# Panics\n\nWhere `{name}` does{shapes}."
        )
    }
}

/// The name of the handle's method for a public function.
pub fn method_name(mode: Mode) -> Ident {
    format_ident!("public_{}", mode.name())
}

/// `generics`, with what `mode` adds.
pub fn for_mode(mut generics: syn::Generics, mode: Mode, member: &Member) -> syn::Generics {
    let directions = format_ident!("{DIRECTIONS}");
    match mode {
        Mode::Check => return check::with_clones(generics, member),
        Mode::Tangents => generics.params.push(parse_quote!(const #directions: usize)),
        _ => {}
    }
    generics
}

/// `generics` with the bounds that derivatives add. Which parameters are floats has to be told without lookups.
fn bounded(
    mut generics: syn::Generics,
    member: &Member,
    runtime: &TokenStream,
    location: Option<&Location>,
) -> syn::Generics {
    let sig = &member.function.sig;
    for (name, bounded, traits) in spelling::active_generics(sig, &member.options.selection) {
        let is_annotated =
            |path| location.is_some_and(|location| location.is_annotated_trait(&spelling::last_name(path)));
        let is_borrowed_whole = |input: &syn::PatType| matches!(peel_type(&input.ty), Type::Reference(to) if *name == to.elem.to_token_stream().to_string());
        let mut users =
            spelling::typed_inputs(sig).filter(|input| spelling::mentions(&input.ty, &name.to_string()));
        let is_object = !spelling::mentions(&sig.output, &name.to_string()) && users.all(is_borrowed_whole);
        let is_object = bounded == Bounded::Unknown && (is_object || traits.iter().any(is_annotated));
        let bound = if is_object { quote!(#runtime::Differentiable) } else { quote!(#runtime::Real) };
        spelling::add_bound(&mut generics, name, &bound);
    }
    generics
}

/// The public functions of `member`, whose handle has `key`.
pub fn functions(
    member: &Member,
    key: u128,
    runtime: &TokenStream,
    location: Option<&Location>,
) -> TokenStream {
    if member.options.modes.is_empty() {
        return TokenStream::new();
    }
    let (item, declaration) = (&member.function, Declaration::new(member));
    let written = member.written.as_ref().unwrap_or(&item.sig);
    let generics = bounded(written.generics.clone(), member, runtime, location);
    let turbofish = |generics: &syn::Generics| {
        let arguments = generics.params.iter().filter_map(generic_argument);
        quiet(quote!(::<#(#arguments),*>))
    };
    let this = member.has_receiver().then(|| &declaration.inputs[0].name);
    let rename = this.map(|this| quote!(let #this = self;));
    // A function that is only used through its derivatives is not dead code.
    let is_callable = !item.attrs.iter().any(|attr| attr.path().is_ident("deprecated"))
        && !matches!(item.sig.safety, syn::Safety::Unsafe(_));
    let mention = is_callable.then(|| {
        let (owner, function) =
            (member.owner.as_ref().map(|_| quote!(Self::)), quiet(item.sig.ident.to_token_stream()));
        let is_named =
            |param: &syn::TypeParam| !param.ident.to_string().starts_with(super::desugar::ANONYMOUS);
        let own = written.generics.type_params().all(is_named).then(|| turbofish(&written.generics));
        let names = declaration.inputs.iter().map(|input| &input.name);
        quote!(if false { let _ = #owner #function #own(#(#names),*); ::core::unreachable!() })
    });
    let function = |&(mode, _): &(Mode, Span)| {
        let (names, types): (Vec<_>, Vec<_>) = declaration.params(mode, runtime).into_iter().unzip();
        let generics = for_mode(generics.clone(), mode, member);
        let [vis, bounds, generics] = [&item.vis as &dyn ToTokens, &generics.where_clause, &generics]
            .map(|part| quiet(part.to_token_stream()));
        let mut params: Vec<_> = names.iter().zip(&types).map(|(name, ty)| quote!(#name: #ty)).collect();
        if let Some(receiver) = written.receiver() {
            params[0] = quiet(syn::Receiver { mutability: None, ..receiver.clone() }.into_token_stream());
        }
        let plain = item.sig.ident.unraw();
        let name =
            format_ident!("{plain}_{}", mode.name(), span = Span::call_site().located_at(plain.span()));
        let (doc, allowance, arrow) = (
            declaration.documentation(mode),
            allow_many(params.len()),
            declaration.arrow(mode, runtime, false),
        );
        let inherited = item
            .attrs
            .iter()
            .filter(|attr| attr.path().is_ident("cfg") || attr.path().is_ident("deprecated"));
        let (method, all) =
            (method_name(mode), turbofish(&for_mode(item.sig.generics.clone(), mode, member)));
        let staging = declaration.inputs.iter().filter_map(|input| input.stage(&Side::of(runtime).1, mode));
        quote! {
            #[doc = #doc]
            #(#inherited)*
            #allowance
            #[inline]
            #vis fn #name #generics(#(#params),*) #arrow #bounds {
                #rename
                #mention
                #(#staging)*
                #runtime::__private::link::<#key, _>().#method #all(#(#names),*)
            }
        }
    };
    member.options.modes.iter().map(function).collect()
}
