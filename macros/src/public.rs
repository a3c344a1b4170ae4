//! The functions that users call. They are made from the signature alone, so they exist even if the body is refused.

use crate::front::signature::{Param, is_returned_in_zone, payload_of, result_parts, typed_inputs};
use crate::front::unit::Source;
use crate::ir::Ty;
use crate::options::Mode;
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;

/// The name that passes a generic parameter on, unless it is a lifetime.
pub fn generic_argument(param: &syn::GenericParam) -> Option<&Ident> {
    match param {
        syn::GenericParam::Type(param) => Some(&param.ident),
        syn::GenericParam::Const(param) => Some(&param.ident),
        syn::GenericParam::Lifetime(_) => None,
    }
}

/// The user's `allow`s, which have to cover the pieces of their code that we paste.
pub fn lint_attributes(attrs: &[syn::Attribute]) -> Vec<TokenStream> {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident("allow") || attr.path().is_ident("expect"));
    lists
        .filter_map(|attr| attr.meta.require_list().ok())
        .map(|list| &list.tokens)
        .map(|lints| quote!(#[allow(#lints)]))
        .collect()
}

/// Shadows double a function's parameters. The `allow` is only emitted where needed, since it fails under `forbid`.
pub fn allow_many(parameters: usize) -> Option<TokenStream> {
    (parameters > 7).then(|| quote!(#[allow(clippy::too_many_arguments)]))
}

/// Marks tokens as the macro's own, so that lints which fired on the user's function do not fire again.
pub fn quiet(tokens: TokenStream) -> TokenStream {
    let respan = |tree| match tree {
        TokenTree::Group(group) => {
            let mut rebuilt = Group::new(group.delimiter(), quiet(group.stream()));
            rebuilt.set_span(Span::call_site().located_at(group.span()));
            rebuilt.into()
        }
        TokenTree::Ident(ident) if ident == "$crate" => ident.into(),
        mut other => {
            other.set_span(Span::call_site().located_at(other.span()));
            other
        }
    };
    tokens.into_iter().map(respan).collect()
}

/// Why a function cannot have a mode that it lists.
pub fn mode_faults(source: &Source) -> Vec<syn::Error> {
    let Some(&(_, span)) = source.options.modes.iter().find(|(mode, _)| *mode == Mode::Gradient) else {
        return Vec::new();
    };
    let signature = &source.signature;
    let mut faults = Vec::new();
    if !signature.payload().is_float() && signature.payload().is_plain() {
        faults.push(syn::Error::new(
            span,
            "`gradient` needs a result of type `f64` or `f32`; use `adjoint`, which takes a seed",
        ));
    }
    for param in signature.params.iter().filter(|param| param.active && matches!(param.ty, Ty::Ref(true, _)))
    {
        faults.push(syn::Error::new(
            param.span,
            format!("`gradient` allows no active `&mut` parameter such as `{}`; use `adjoint`", param.name),
        ));
    }
    faults
}

/// One parameter, as the public functions have it.
struct Input<'s> {
    param: &'s Param,
    name: Ident,
    shadow: Ident,
    ty: &'s syn::Type,
}

impl Input<'_> {
    /// The type that an adjoint's shadow refers to.
    fn target(&self) -> TokenStream {
        fn inside(ty: &syn::Type) -> Option<&syn::Type> {
            match ty {
                syn::Type::Reference(reference) => Some(&reference.elem),
                syn::Type::Group(syn::TypeGroup { elem, .. })
                | syn::Type::Paren(syn::TypeParen { elem, .. }) => inside(elem),
                _ => None,
            }
        }
        match (inside(self.ty), &self.param.ty) {
            (Some(target), _) => target.to_token_stream(),
            (None, Ty::Ref(_, target)) => target.to_token_stream(),
            (None, _) => self.ty.to_token_stream(),
        }
    }

    /// `name` as the argument for the parameter's zone.
    fn lend(&self, name: &Ident) -> TokenStream {
        if matches!(self.param.ty, Ty::Ref(..)) { quote!(#name) } else { quote!(&#name) }
    }

    fn is_mutable(&self) -> bool {
        matches!(self.param.ty, Ty::Ref(true, _))
    }
}

/// Writes the public functions of one annotated function.
pub struct Wrappers<'s> {
    source: &'s Source<'s>,
    inputs: Vec<Input<'s>>,
    runtime: &'s TokenStream,
    /// `None` if the function is refused, and only stand-ins are wanted.
    handle: Option<&'s Ident>,
}

fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

impl<'s> Wrappers<'s> {
    pub fn new(source: &'s Source<'s>, runtime: &'s TokenStream, handle: Option<&'s Ident>) -> Self {
        let inputs =
            source.signature.params.iter().zip(typed_inputs(&source.item.sig)).map(|(param, typed)| {
                let name = if let syn::Pat::Ident(binding) = &*typed.pat {
                    binding.ident.clone()
                } else {
                    format_ident!("{}", param.name)
                };
                // These would give the name of the result's seed, or a keyword.
                let suffix = if ["result", "o", "yn"].contains(&param.name.as_str()) { "_" } else { "" };
                let shadow = local(&format!("d{}{suffix}", param.name));
                // It must not hide the function itself.
                let name = if name == source.item.sig.ident {
                    local(&format!("{}_", param.name))
                } else {
                    syn::parse2(quiet(name.into_token_stream())).expect("an identifier")
                };
                Input { param, name, shadow, ty: &typed.ty }
            });
        Self { source, inputs: inputs.collect(), runtime, handle }
    }

    pub fn all(&self) -> TokenStream {
        self.source.options.modes.iter().map(|&(mode, _)| self.function(mode)).collect()
    }

    /// The result's type, with `change` applied inside any `Option` or `Result`. Also returns what is inside.
    fn result_type(&self, change: impl FnOnce(&TokenStream) -> TokenStream) -> (TokenStream, TokenStream) {
        let syn::ReturnType::Type(_, ty) = &self.source.item.sig.output else {
            return (change(&quote!(())), quote!(()));
        };
        let mut whole = syn::Type::clone(ty);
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

    fn function(&self, mode: Mode) -> TokenStream {
        let (item, active, result) =
            (self.source.item, self.source.signature.result_active, self.result_type(TokenStream::clone).1);
        let mut params = Vec::new();
        for input @ Input { name, shadow, ty, .. } in &self.inputs {
            let (ty, target) = (quiet(ty.to_token_stream()), quiet(input.target()));
            params.push(quote!(#name: #ty));
            params.extend(match mode {
                Mode::Tangent if input.param.active => Some(quote!(#shadow: #ty)),
                Mode::Adjoint if input.param.active => Some(quote!(#shadow: &mut #target)),
                _ => None,
            });
        }
        let dresult = local("dresult");
        params.extend((mode == Mode::Adjoint && active).then(|| quote!(#dresult: #result)));
        let (returned, _) = self.result_type(|result| match mode {
            Mode::Tangent if active => quote!((#result, #result)),
            Mode::Gradient => {
                let gradient = tuple_or_one(self.active().map(|input| self.owned_type(input)).collect());
                quote!((#result, #gradient))
            }
            _ => result.clone(),
        });
        let body = match (self.handle, mode) {
            (None, _) => quote!(::core::unreachable!()),
            (Some(handle), Mode::Tangent) => self.tangent(handle),
            (Some(handle), Mode::Adjoint) => {
                [self.adjoint(handle), self.wrapped(&self.value())].into_iter().collect()
            }
            (Some(handle), Mode::Gradient) => self.gradient(handle),
        };
        let plain = item.sig.ident.unraw();
        let name =
            format_ident!("{plain}_{}", mode.name(), span = Span::call_site().located_at(plain.span()));
        let [vis, generics, bounds] =
            [&item.vis as &dyn ToTokens, &item.sig.generics, &item.sig.generics.where_clause]
                .map(|part| quiet(part.to_token_stream()));
        let (doc, runtime) = (self.documentation(mode), self.runtime);
        // A function that is only used through its derivatives is not dead code.
        let (function, names) =
            (quiet(item.sig.ident.to_token_stream()), self.inputs.iter().map(|input| &input.name));
        let arguments = item.sig.generics.params.iter().filter_map(generic_argument);
        let is_mentioned =
            self.handle.is_some() && !item.attrs.iter().any(|attr| attr.path().is_ident("deprecated"));
        let mention = is_mentioned.then(
            || quote!(if false { let _ = #function::<#(#arguments),*>(#(#names),*); ::core::unreachable!() }),
        );
        let (allowance, arrow) =
            (allow_many(params.len()), (returned.to_string() != "()").then(|| quote!(-> #returned)));
        let inherited = item
            .attrs
            .iter()
            .filter(|attr| attr.path().is_ident("cfg") || attr.path().is_ident("deprecated"));
        quote! {
            #[doc = #doc]
            #(#inherited)*
            #allowance
            #vis fn #name #generics(#(#params),*) #arrow #bounds {
                use #runtime::__private as __rt;
                #mention
                #body
            }
        }
    }

    fn documentation(&self, mode: Mode) -> String {
        let name = self.source.item.sig.ident.unraw();
        let active: Vec<_> = self.active().map(|input| format!("`{}`", input.param.name)).collect();
        let (what, how) = match mode {
            Mode::Tangent => (
                "The directional derivative",
                "Each is followed by its tangent. An active result comes with its tangent, and a `&mut` parameter's tangent is updated in place.",
            ),
            Mode::Adjoint => (
                "The adjoint",
                "Each is followed by its shadow, which is added to; that of a `&mut` parameter holds the output's adjoint on entry and the input's on return. `dresult` seeds an active result.",
            ),
            Mode::Gradient => {
                ("The value and gradient", "The gradient has one part for each, in that order.")
            }
        };
        let active = if active.is_empty() { "none".to_string() } else { active.join(", ") };
        let shapes =
            if mode == Mode::Gradient { "" } else { ", and if a shadow is not shaped like its parameter" };
        format!(
            "{what} of `{name}`.\n\nActive parameters: {active}. {how}\n\n# Panics\n\nWhere `{name}` does{shapes}."
        )
    }

    fn active(&self) -> impl Iterator<Item = &Input<'s>> {
        self.inputs.iter().filter(|input| input.param.active)
    }

    fn shadowed(&self, in_zone: bool) -> impl Iterator<Item = &Input<'s>> {
        self.inputs
            .iter()
            .filter(move |input| input.param.has_shadow() && input.param.zone().is_some() == in_zone)
    }

    fn owned_type(&self, input: &Input) -> TokenStream {
        quiet(match input.param.zone() {
            Some((_, Ty::Slice(element))) => quote!(::std::vec::Vec<#element>),
            _ => input.target(),
        })
    }

    /// A call of one of the handle's sweeps. `shadows` and `seeds` follow the zones and the values.
    fn call(
        &self,
        handle: &Ident,
        method: &str,
        shadows: &[TokenStream],
        seeds: &[TokenStream],
        flags: usize,
    ) -> TokenStream {
        let zones = self
            .inputs
            .iter()
            .filter(|input| input.param.zone().is_some())
            .map(|input| input.lend(&input.name));
        let values = self.inputs.iter().filter(|input| input.param.zone().is_none()).map(|input| &input.name);
        let outputs: Vec<_> = self
            .parts("out")
            .into_iter()
            .filter(|(part, _)| is_returned_in_zone(part))
            .map(|(_, name)| name)
            .collect();
        let generics = self.source.item.sig.generics.params.iter().filter_map(generic_argument);
        let (method, flags) = (format_ident!("{method}"), std::iter::repeat_n(quote!(_), flags));
        quote!({
            #handle.#method::<#(#generics,)* #(#flags),*>(#(#zones,)* #(&mut #outputs,)* #(#shadows,)* #(#values,)* #(#seeds),*)
        })
    }

    /// Each part of the result, with a name for it.
    fn parts(&self, prefix: &str) -> Vec<(&Ty, Ident)> {
        result_parts(&self.source.signature.result)
            .into_iter()
            .enumerate()
            .map(|(k, part)| (part, local(&format!("{prefix}{k}"))))
            .collect()
    }

    fn names(&self, prefix: &str, test: impl Fn(&Ty) -> bool) -> Vec<Ident> {
        self.parts(prefix).into_iter().filter(|(part, _)| test(part)).map(|(_, name)| name).collect()
    }

    /// The payload's shape as an expression or a pattern, given its parts.
    fn assemble(&self, parts: impl IntoIterator<Item = TokenStream>) -> TokenStream {
        fn build(ty: &Ty, parts: &mut dyn Iterator<Item = TokenStream>) -> TokenStream {
            let Ty::Tuple(fields) = ty else { return parts.next().unwrap_or_default() };
            let fields: Vec<_> = fields.iter().map(|field| build(field, parts)).collect();
            quote!((#(#fields,)*))
        }
        let signature = &self.source.signature;
        build(
            signature.payload(),
            &mut parts.into_iter().skip(usize::from(matches!(signature.result, Ty::Fallible(..)))),
        )
    }

    /// `payload` inside the `Option` or `Result` that the function returns, if it does.
    fn wrapped(&self, payload: &TokenStream) -> TokenStream {
        let parts = self.parts("out");
        let (Ty::Fallible(_, error), [(_, ok), .., (_, last)] | [(_, ok @ last)]) =
            (&self.source.signature.result, &parts[..])
        else {
            return if self.source.signature.result.is_unit() { TokenStream::new() } else { payload.clone() };
        };
        match error {
            Some(_) => {
                quote!(if #ok { ::core::result::Result::Ok(#payload) } else { ::core::result::Result::Err(#last.unwrap()) })
            }
            None => {
                quote!(if #ok { ::core::option::Option::Some(#payload) } else { ::core::option::Option::None })
            }
        }
    }

    fn value(&self) -> TokenStream {
        self.assemble(self.parts("out").into_iter().map(|(_, name)| name.into_token_stream()))
    }

    fn tangent(&self, handle: &Ident) -> TokenStream {
        let checks = self.shadowed(true).map(|input| {
            let (label, name, shadow) =
                (&input.param.name, input.lend(&input.name), input.lend(&input.shadow));
            quote!(__rt::check_shape(#label, &*#name, &*#shadow);)
        });
        let lend = |input: &Input| {
            let shadow = input.lend(&input.shadow);
            if input.is_mutable() { shadow } else { quote!(__rt::on(#shadow)) }
        };
        let (zones, zone_tangents) = (
            self.names("out", is_returned_in_zone),
            self.names("dout", |part| is_returned_in_zone(part) && part.has_floats()),
        );
        let shadows: Vec<_> = self
            .shadowed(true)
            .map(lend)
            .chain(zone_tangents.iter().map(|name| quote!(&mut #name)))
            .collect();
        let seeds: Vec<_> = self.shadowed(false).map(|input| input.shadow.to_token_stream()).collect();
        let call = self.call(
            handle,
            "tangent",
            &shadows,
            &seeds,
            self.shadowed(true).filter(|input| !input.is_mutable()).count(),
        );
        let (values, tangents, value) = (
            self.names("out", |part| !is_returned_in_zone(part)),
            self.names("dout", Ty::is_float),
            self.value(),
        );
        let parts = self.parts("out").into_iter().zip(self.parts("dout"));
        let tangent = self.assemble(parts.map(|((part, name), (_, tangent))| {
            if part.has_floats() { quote!(#tangent) } else { quote!(::core::clone::Clone::clone(&#name)) }
        }));
        let dresult = local("dresult");
        let returned = if self.source.signature.result_active {
            quote!({ let #dresult = #tangent; (#value, #dresult) })
        } else {
            value
        };
        let returned = self.wrapped(&returned);
        quote! {
            #(#checks)*
            #(let mut #zones = __rt::Blank::blank();)*
            #(let mut #zone_tangents = __rt::Blank::blank();)*
            let (#(#values,)* #(#tangents,)*) = #call;
            #returned
        }
    }

    /// The statements that run the adjoint, and leave the parts of the result in variables.
    fn adjoint(&self, handle: &Ident) -> TokenStream {
        let (zones, zone_seeds) = (
            self.names("out", is_returned_in_zone),
            self.names("seed", |part| is_returned_in_zone(part) && part.has_floats()),
        );
        let shadows: Vec<_> = self
            .shadowed(true)
            .map(|input| input.shadow.to_token_stream())
            .chain(zone_seeds.iter().map(|name| quote!(&mut #name)))
            .collect();
        let seeds: Vec<_> = self.names("seed", Ty::is_float).iter().map(ToTokens::to_token_stream).collect();
        let (call, dresult) = (self.call(handle, "joint", &shadows, &seeds, 0), local("dresult"));
        let pattern = self.assemble(self.parts("seed").into_iter().map(|(_, name)| quote!(mut #name)));
        let take_apart = self.source.signature.result_active.then(|| quote!(let #pattern = #dresult;));
        let (values, sums) = (
            self.names("out", |part| !is_returned_in_zone(part)),
            self.shadowed(false).map(|input| &input.shadow),
        );
        let terms: Vec<_> = (0..self.shadowed(false).count()).map(|k| local(&format!("term{k}"))).collect();
        quote! {
            #take_apart
            #(let mut #zones = __rt::Blank::blank();)*
            let (#(#values,)* #(#terms,)*) = #call;
            #(*#sums += #terms;)*
        }
    }

    fn gradient(&self, handle: &Ident) -> TokenStream {
        let owned: Vec<_> = (0..self.active().count()).map(|k| local(&format!("part{k}"))).collect();
        let zeroed = self.active().zip(&owned).map(|(input, owned)| {
            let (name, shadow, runtime) = (input.lend(&input.name), &input.shadow, self.runtime);
            let zero = if matches!(input.param.zone(), Some((_, Ty::Slice(_)))) {
                quote!(__rt::zeros_like(#name))
            } else {
                quote!(#runtime::Differentiable::zero_like(#name))
            };
            quote!(let mut #owned = #zero; let #shadow = &mut #owned;)
        });
        let (adjoint, dresult, value) = (self.adjoint(handle), local("dresult"), self.value());
        let gradient = tuple_or_one(owned.iter().map(ToTokens::to_token_stream).collect());
        let returned = self.wrapped(&quote!((#value, #gradient)));
        quote!(#(#zeroed)* let #dresult = 1.0; #adjoint #returned)
    }
}

fn tuple_or_one(parts: Vec<TokenStream>) -> TokenStream {
    if let [only] = &parts[..] { only.clone() } else { quote!((#(#parts,)*)) }
}
