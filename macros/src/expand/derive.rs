//! What `#[derive(Differentiable)]` writes: our traits, and accessors through which sweeps reach private fields.

use super::quiet;
use crate::emit::accessor;
use crate::front::records::{is_skipped, variants};
use crate::front::spelling::is_plainly_inert;
use crate::front::unit::Unit;
use crate::options::Options;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{DeriveInput, Error};

fn our_attributes(attrs: &[syn::Attribute]) -> impl Iterator<Item = &syn::Attribute> {
    attrs.iter().filter(|attr| attr.path().is_ident("differentiate"))
}

/// The path of this crate.
pub fn runtime(input: &DeriveInput) -> syn::Result<TokenStream> {
    let Some(attr) = our_attributes(&input.attrs).next() else { return Ok(quote!(::differentiate)) };
    let path =
        Options::for_module(attr.meta.require_list()?.tokens.clone()).ok().and_then(|options| options.krate);
    path.map(|path| quiet(path.into_token_stream()))
        .ok_or_else(|| Error::new_spanned(attr, "a type only takes `crate = path`"))
}

pub fn check(input: &DeriveInput) -> syn::Result<()> {
    let item = input.clone().into();
    if variants(&item).is_empty() {
        return Err(Error::new(
            input.ident.span(),
            "`Differentiable` needs a struct, or an enum with a variant",
        ));
    }
    for field in variants(&item).into_iter().flat_map(|(_, fields)| fields) {
        if let Some(attr) = our_attributes(&field.attrs).find(|_| !is_skipped(field)) {
            return Err(Error::new_spanned(attr, "a field only takes `#[differentiate(skip)]`"));
        }
        if matches!(field.ty, syn::Type::Reference(_)) && !is_skipped(field) && !is_plainly_inert(&field.ty) {
            return Err(Error::new_spanned(
                &field.ty,
                "a shadow cannot own what this field borrows; mark it `#[differentiate(skip)]`, or own the data",
            ));
        }
    }
    Ok(())
}

/// Has rustc check that the fields whose types we cannot see into are too small to hold a float.
pub fn field_checks(item: &syn::Item, unit: &Unit) -> TokenStream {
    let check = |ty: &syn::Type| {
        let message = format!(
            "`{}` may hold floats that the macro cannot see; put `#[derive(Differentiable)]` on its type, or `#[differentiate(skip)]` on the field",
            crate::link::spelling(ty).replace('{', "{{").replace('}', "}}")
        );
        quote_spanned!(ty.span()=> const _: () = ::core::assert!(::core::mem::size_of::<#ty>() < 4, #message);)
    };
    unit.unseen_field_types(item).iter().map(check).collect()
}

/// A struct, or one variant of an enum.
struct Variant<'i> {
    name: String,
    path: TokenStream,
    fields: Vec<&'i syn::Field>,
    members: Vec<syn::Member>,
}

impl Variant<'_> {
    fn names(&self, prefix: &str) -> Vec<Ident> {
        (0..self.fields.len()).map(|k| format_ident!("{prefix}{k}", span = Span::mixed_site())).collect()
    }

    /// A pattern or an expression with these fields.
    fn with(&self, fields: &[impl ToTokens]) -> TokenStream {
        let Self { path, members, .. } = self;
        quote!(#path { #(#members: #fields),* })
    }

    /// `code` for each field, given what stands for its type and its position.
    fn each(&self, code: impl Fn(TokenStream, usize) -> TokenStream) -> Vec<TokenStream> {
        let probe = |field: &syn::Field| {
            let ty = quiet(field.ty.to_token_stream());
            quote!(__rt::Field::<#ty>(::core::marker::PhantomData))
        };
        self.fields.iter().enumerate().map(|(k, field)| code(probe(field), k)).collect()
    }

    /// The same, with the field's name, for those that are not skipped.
    fn each_active(&self, code: impl Fn(TokenStream, usize, String) -> TokenStream) -> Vec<TokenStream> {
        self.each(|probe, k| {
            if is_skipped(self.fields[k]) {
                quote!()
            } else {
                code(probe, k, self.members[k].to_token_stream().to_string())
            }
        })
    }

    fn blank(&self, pool: &TokenStream) -> TokenStream {
        self.with(&self.each(|probe, _| quote!(#probe.blank(#pool))))
    }
}

struct Deriver<'i> {
    input: &'i DeriveInput,
    variants: Vec<Variant<'i>>,
    is_enum: bool,
}

impl Deriver<'_> {
    /// `impl<..> name for Type<..>`, with `bound` on the type parameters.
    fn header(&self, name: &TokenStream, bound: &TokenStream) -> TokenStream {
        let (mut generics, ident) = (self.input.generics.clone(), &self.input.ident);
        for param in self.input.generics.type_params().map(|param| &param.ident).filter(|_| !bound.is_empty())
        {
            crate::front::spelling::add_bound(&mut generics, param, bound);
        }
        let (parameters, arguments, bounds) = generics.split_for_impl();
        quiet(quote!(impl #parameters #name #ident #arguments #bounds))
    }

    /// A `match` on `this`, with the fields as `a0`, `a1` and so on.
    fn by_variant(
        &self,
        this: &TokenStream,
        arm: impl Fn(usize, &Variant, &[Ident]) -> TokenStream,
    ) -> TokenStream {
        let arms = self.variants.iter().enumerate().map(|(number, variant)| {
            let (pattern, body) =
                (variant.with(&variant.names("a")), arm(number, variant, &variant.names("a")));
            quote!(#pattern => { #body })
        });
        quote!(match #this { #(#arms)* })
    }

    fn differentiable(&self) -> TokenStream {
        let header = |name| self.header(&name, &quote!(__rt::Differentiable));
        let rebuilt = self.by_variant(&quote!(self), |_, variant, a| {
            variant.with(&variant.each(|probe, k| {
                let field = &a[k];
                let is_constant = is_skipped(variant.fields[k]) || is_plainly_inert(&variant.fields[k].ty);
                quote!(#probe.rebuilt::<ZERO, #is_constant>(#field))
            }))
        });
        let walk = self.by_variant(&quote!(self), |_, variant, a| {
            let steps = variant.each_active(|probe, k, name| {
                let field = &a[k];
                quote!(#probe.walk(#name, #field, visitor);)
            });
            quote!(#(#steps)*)
        });
        let (paths, names): (Vec<_>, Vec<_>) =
            self.variants.iter().map(|variant| (&variant.path, &variant.name)).unzip();
        let mismatch = self.by_variant(&quote!(self), |_, variant, a| {
            let (b, name) = (variant.names("b"), &variant.name);
            let (pattern, tests) = (variant.with(&b), variant.each_active(|probe, k, name| {
                let (shadow, primal) = (&a[k], &b[k]);
                quote!(.or_else(|| #probe.mismatch(#name, #shadow, #primal)))
            }));
            let other = (self.variants.len() > 1).then(|| quote!(_ => Some(__rt::Mismatch::variants(match primal { #(#paths { .. } => #names),* }, #name))));
            quote!(match primal { #pattern => None #(#tests)*, #other })
        });
        let fields =
            self.variants.iter().flat_map(|variant| &variant.fields).filter(|field| !is_skipped(field));
        let (types, is_single) =
            (fields.map(|field| quiet(field.ty.to_token_stream())), self.variants.len() == 1);
        let [differentiable, floats, shadow] =
            [quote!(__rt::Differentiable for), quote!(__rt::Floats for), quote!(__rt::Shadow<Self> for)]
                .map(header);
        quote! {
            #differentiable {
                #[inline]
                fn rebuilt<const ZERO: bool>(&self) -> Self { #rebuilt }
            }
            #floats {
                #[inline]
                fn walk(&mut self, visitor: &mut impl __rt::Visitor) { #walk }
            }
            #shadow {
                const FIXED: bool = #is_single #(&& <__rt::Field<#types>>::FIXED)*;

                #[inline]
                fn mismatch(&self, primal: &Self) -> ::core::option::Option<__rt::Mismatch> { #mismatch }
            }
        }
    }

    fn storage(&self) -> TokenStream {
        let header = |name| self.header(&name, &quote!(__rt::Blank + __rt::Record));
        // The simplest variant, so that a recursive type has a blank.
        let is_boxed = |field: &&syn::Field| field.ty.to_token_stream().to_string().contains("Box");
        let simplest = self
            .variants
            .iter()
            .min_by_key(|variant| (variant.fields.iter().any(is_boxed), variant.fields.len()))
            .expect("checked");
        let (blank, borrowed) = (simplest.blank(&quote!(None)), simplest.blank(&quote!(Some(&mut *pool))));
        let each_field = |method: TokenStream, argument: TokenStream, backward: bool| {
            self.by_variant(&if backward { quote!(&mut *this) } else { quote!(self) }, |_, variant, a| {
                let mut calls = variant.each(|probe, k| {
                    let field = &a[k];
                    quote!(#probe.#method(#field, #argument);)
                });
                if backward {
                    calls.reverse();
                }
                quote!(#(#calls)*)
            })
        };
        let (recycle, save, restore) = (
            each_field(quote!(recycle), quote!(pool), true),
            each_field(quote!(save), quote!(tape), false),
            each_field(quote!(restore), quote!(tape), true),
        );
        let (save_variant, restore_variant) = self.is_enum.then(|| {
            let (number, numbers) = (self.by_variant(&quote!(self), |number, _, _| quote!(#number)), 0..self.variants.len());
            let resize = numbers.clone().map(|number| format_ident!("{}", accessor::resize(number)));
            (quote!(__rt::Slot::push(#number, tape);), quote!(match <usize as __rt::Slot>::pop(tape) { #(#numbers => self.#resize(1),)* _ => {} }))
        }).unzip();
        let twin = if self.input.generics.params.is_empty() { quote!(Self) } else { self.generic_twin() };
        let [blank_header, record] = [quote!(__rt::Blank for), quote!(__rt::Record for)].map(header);
        quote! {
            #blank_header {
                type Twin = #twin;

                #[inline]
                fn blank() -> Self {
                    __rt::Field::<Self>(::core::marker::PhantomData).refuse_drop();
                    #blank
                }

                #[inline]
                fn borrowed(pool: &mut __rt::Pool) -> Self {
                    __rt::Field::<Self>(::core::marker::PhantomData).refuse_drop();
                    #borrowed
                }

                #[inline]
                fn recycle(mut self, pool: &mut __rt::Pool) { let this = &mut self; #recycle }
            }
            #record {
                #[inline]
                fn save(&self, tape: &mut __rt::Tape) { #save #save_variant }

                #[inline]
                fn restore(&mut self, tape: &mut __rt::Tape) { #restore_variant let this = self; #restore }
            }
        }
    }

    /// A struct of only its own type parameters has the layout of their tuple.
    fn generic_twin(&self) -> TokenStream {
        let is_parameter = |field: &&syn::Field| {
            self.input
                .generics
                .type_params()
                .any(|param| param.ident == field.ty.to_token_stream().to_string())
        };
        let types = self.variants[0]
            .fields
            .iter()
            .map(|field| &field.ty)
            .filter(|_| !self.is_enum && self.variants[0].fields.iter().all(is_parameter));
        quote!((#(<#types as __rt::Blank>::Twin,)*))
    }

    fn accessors(&self) -> TokenStream {
        let (mut plain, mut blanking) = (TokenStream::new(), TokenStream::new());
        let other =
            (self.variants.len() > 1).then(|| quote!(_ => ::core::unreachable!("the variant was tested")));
        for (number, variant) in self.variants.iter().enumerate() {
            let path = &variant.path;
            for (k, (field, member)) in variant.fields.iter().zip(&variant.members).enumerate() {
                let [shared, mutable] = [false, true].map(|mutable| {
                    format_ident!("{}", accessor::field(self.is_enum.then_some(number), k, mutable))
                });
                let (ty, body) = (
                    quiet(field.ty.to_token_stream()),
                    quote!(match self { #path { #member: field, .. } => field, #other }),
                );
                plain.extend(quote! {
                    #[doc(hidden)] #[inline(always)] pub fn #shared(&self) -> &#ty { #body }
                    #[doc(hidden)] #[inline(always)] pub fn #mutable(&mut self) -> &mut #ty { #body }
                });
            }
            if self.is_enum {
                let [len, resize] =
                    [accessor::len, accessor::resize].map(|name| format_ident!("{}", name(number)));
                let blank = variant.blank(&quote!(None));
                plain.extend(quote!(#[doc(hidden)] #[inline(always)] pub fn #len(&self) -> usize { ::core::matches!(self, #path { .. }).into() }));
                // An emptied variant stays until another is set, with blank fields.
                blanking.extend(quote!(#[doc(hidden)] #[inline] pub fn #resize(&mut self, len: usize) { if len != self.#len() { *self = #blank; } }));
            }
        }
        let [any, storable] =
            [quote!(), quote!(__rt::Blank + __rt::Record)].map(|bound| self.header(&quote!(), &bound));
        quote!(#any { #plain } #storable { #blanking })
    }
}

pub fn implementations(input: &DeriveInput, key: u128, runtime: &TokenStream) -> TokenStream {
    let item = input.clone().into();
    let variants = variants(&item).into_iter().map(|(name, fields)| Variant {
        name: name.unwrap_or(&input.ident).to_string(),
        path: name.map_or(quote!(Self), |name| quiet(quote!(Self::#name))),
        fields: fields.iter().collect(),
        members: fields
            .members()
            .filter_map(|member| syn::parse2(quiet(member.into_token_stream())).ok())
            .collect(),
    });
    let deriver =
        Deriver { input, variants: variants.collect(), is_enum: matches!(input.data, syn::Data::Enum(_)) };
    let ((parameters, arguments, bounds), ident) = (input.generics.split_for_impl(), &input.ident);
    let names = quiet(quote!(impl #parameters __rt::Names<#ident #arguments> for __rt::Key<#key> #bounds {}));
    let parts = [deriver.differentiable(), deriver.storage(), deriver.accessors()];
    quote! {
        const _: () = {
            use ::core::option::Option::{None, Some};
            use #runtime::__private::{self as __rt, Carried as _, Defaulted as _};
            #names #(#parts)*
        };
    }
}
