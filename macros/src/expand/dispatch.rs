//! Calls through a trait, for `M: Model` and `dyn Model`.
//!
//! The sweeps of a trait's method look in the receiver's table, which its `impl` has filled. Callers see them as those of
//! any generic function.

use super::desugar::core_type;
use super::subject::Member;
use crate::analysis::recorded::is_kept;
use crate::emit::function::{Header, method_name};
use crate::front::records::object;
use crate::front::signature::Signature;
use crate::front::spelling::{last_name, mentions};
use crate::ir::{FuncId, Sweep, Ty};
use crate::link::{self, group, number};
use crate::program::Program;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use syn::Item;
use syn::parse::{ParseStream, Parser};

pub const SWEEPS: [Sweep; 4] = [Sweep::Tangent, Sweep::Forward, Sweep::Reverse, Sweep::Replay];

/// The hidden method of the trait `key` that gives the receiver as an object, or else as `&mut dyn Any`.
pub fn hook_name(key: u128, mutable: bool) -> Ident {
    format_ident!("__object{}{key:x}", if mutable { "_mut" } else { "" })
}

/// The hidden function of the trait `key` that fails the build if the `impl` is known not to have a sweep.
fn demand_name(key: u128) -> Ident {
    format_ident!("__demand{key:x}")
}

/// A statement that fails the build, once `this` is known, unless its `impl` of the trait `key` can have sweeps for
/// `method`. `this` has to be `Sized`: whatever a trait object can call is compiled for plain code too.
pub fn demand(this: &impl ToTokens, key: u128, method: &Ident, span: Span) -> TokenStream {
    let (name, id) = (demand_name(key), sweep_id(method, Sweep::Tangent));
    quote_spanned!(Span::call_site().located_at(span)=> <#this>::#name::<#id>();)
}

fn sweep_id(name: &Ident, sweep: Sweep) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one((name.to_string(), method_name(sweep)))
}

/// Whether a function pointer can stand for a method, as it is written in its trait.
pub fn is_dispatchable(sig: &syn::Signature) -> bool {
    let borrows =
        sig.receiver().is_some_and(|receiver| matches!(receiver.kind, syn::ReceiverKind::Reference(..)));
    let rest: Vec<_> = sig.inputs.iter().skip(1).collect();
    let (output, bounds) = (&sig.output, &sig.generics.where_clause);
    let rest = quote!(#(#rest)* #output #bounds);
    borrows
        && sig.generics.params.len() == sig.generics.lifetimes().count()
        && !mentions(&rest, "Self")
        && !mentions(&rest, "impl")
}

/// Whether the type of an `impl` can be `dyn Any`.
pub fn is_erasable(block: &syn::ItemImpl) -> bool {
    let text = block.self_ty.to_token_stream().to_string();
    block.generics.params.is_empty()
        && matches!(core_type(&block.self_ty), syn::Type::Path(_))
        && !text.contains(['\'', '&'])
        && text != "str"
}

/// The hidden methods. The array has the bodies of the two that give the receiver, and of the demand.
fn hook_methods(runtime: &TokenStream, key: u128, [object, this, demand]: [TokenStream; 3]) -> TokenStream {
    let ([shared, mutable], name) = ([false, true].map(|mutable| hook_name(key, mutable)), demand_name(key));
    quote! {
        #[doc(hidden)]
        #[inline]
        fn #shared(&self) -> #runtime::__private::Object<'_> {
            use #runtime::__private as __rt;
            #object
        }

        #[doc(hidden)]
        #[inline]
        fn #mutable(&mut self) -> &mut dyn ::core::any::Any { #this }

        #[doc(hidden)]
        #[inline]
        fn #name<const __ID: u64>() where Self: ::core::marker::Sized { #demand }
    }
}

/// The hidden methods of an `impl` without sweeps, whose methods with the `ids` of a pattern are refused for `reason`.
fn without_sweeps(runtime: &TokenStream, key: u128, ids: &TokenStream, reason: &str) -> TokenStream {
    let is_refused = |id| if ids.is_empty() { quote!(false) } else { quote!(::core::matches!(#id, #ids)) };
    let ([now, later], message) = (
        [quote!(__ID), quote!(id)].map(is_refused),
        format!("cannot differentiate through a trait: {reason}"),
    );
    let table = quote!(|id| if #later { __rt::Found::Refused(#reason) } else { __rt::Found::Default });
    let demand = quote!(const { ::core::assert!(!#now, #message) });
    hook_methods(
        runtime,
        key,
        [quote!(__rt::Object::without_sweeps(#table)), quote!(::core::unreachable!()), demand],
    )
}

/// Adds the hidden methods to a trait or its `impl`, whose key is `key`. Returns what goes beside it.
pub fn prepare(item: &mut Item, key: u128, runtime: &TokenStream) -> TokenStream {
    match item {
        Item::Trait(block) => {
            let reason = "the `impl` for this type has no `#[differentiate]`";
            block.items.push(syn::TraitItem::Verbatim(without_sweeps(runtime, key, &quote!(0..), reason)));
            link::companion(&block.ident, &block.vis, &block.attrs, key, runtime)
        }
        // Only a lookup can tell whether the trait has such methods.
        Item::Impl(block)
            if let Some(path) =
                block.trait_.as_ref().map(|(path, _)| link::bare(path)).filter(may_be_annotated) =>
        {
            let names = block.items.iter().filter_map(|item| {
                if let syn::ImplItem::Fn(method) = item { Some(&method.sig.ident) } else { None }
            });
            let (ids, is_erasable) =
                (names.flat_map(|name| SWEEPS.map(|sweep| sweep_id(name, sweep))), is_erasable(block));
            let (alias, conditions) = (format_ident!("__trait"), block.attrs.clone());
            let call =
                quote!(#alias! { #runtime::__private::hooks { (#runtime) #key #is_erasable (#(#ids)|*) } });
            block.items.push(syn::ImplItem::Verbatim(call));
            let looked_up = link::with_companion(runtime, &path, &alias, &block.to_token_stream());
            *item = Item::Verbatim(super::cfg::under(&conditions, looked_up));
            TokenStream::new()
        }
        _ => TokenStream::new(),
    }
}

fn may_be_annotated(path: &syn::Path) -> bool {
    let name = last_name(path);
    let is_std = ["std", "core", "alloc", "num_traits"].iter().any(|root| path.segments[0].ident == root);
    !is_std && !super::mentions::WELL_KNOWN.contains(&&*name) && !super::mentions::NUMERIC.contains(&&*name)
}

/// The hidden methods of an `impl`, if its trait has answered.
pub fn hooks(tokens: TokenStream) -> syn::Result<TokenStream> {
    let parse = |input: ParseStream| {
        let (runtime, key, is_erasable, ids): (_, u128, syn::LitBool, _) =
            (group(input)?, number(input)?, input.parse()?, group(input)?);
        if input.is_empty() {
            return Ok(TokenStream::new());
        }
        let (of_trait, _): (u128, TokenStream) = (number(input)?, input.parse()?);
        if is_erasable.value {
            let object = quote!(__rt::link::<#key, _>().object(self));
            return Ok(hook_methods(&runtime, of_trait, [object, quote!(self), quote!()]));
        }
        let reason = "its `impl` is generic; call it from annotated code that names the type";
        Ok(without_sweeps(&runtime, of_trait, &ids, reason))
    };
    parse.parse2(tokens)
}

/// A sweep with its receiver as `dyn Any`.
struct Erased {
    header: Header,
    pointer: TokenStream,
    /// The positions of the receiver and of its shadow among the parameters.
    this: usize,
    shadow: Option<usize>,
    is_mutable: bool,
}

impl Erased {
    fn new(program: &mut Program, signature: &Signature, sweep: Sweep) -> Self {
        let (mut signature, any) =
            (signature.map(|ty| ty.without_lifetimes()), quote!((dyn ::core::any::Any)));
        let is_mutable = matches!(signature.params[0].ty, Ty::Ref(true, _));
        (signature.params[0].ty, signature.params[0].active) =
            (Ty::Ref(is_mutable, object(0, "dyn Any", Some(any)).into()), true);
        let f = program.stand_in(&signature, sweep);
        let header = Header::new(&f, sweep, &syn::Generics::default());
        let this = usize::from(sweep != Sweep::Tangent);
        let shadows = signature.pattern().zones.into_iter().filter(|&active| active).count();
        let types = header.types.iter().map(|ty| {
            crate::front::substitute(ty.clone(), &mut |word| {
                word.to_string().starts_with("__ON").then(|| quote!({ __rt::MAYBE }))
            })
        });
        let result = &header.result;
        let pointer = quote!(fn(#(#types),*) #result);
        Self {
            pointer,
            header,
            this,
            shadow: matches!(sweep, Sweep::Tangent | Sweep::Reverse)
                .then(|| this + f.zone_params.len() - shadows),
            is_mutable,
        }
    }

    fn is_optional(&self, position: usize) -> bool {
        mentions(&self.header.types[position], "Optional")
    }
}

/// The body of a sweep of a method of the trait `key`. `fallback` runs if the `impl` does not override it.
pub fn dispatcher(
    program: &mut Program,
    id: FuncId,
    key: u128,
    sweep: Sweep,
    header: &Header,
    fallback: &TokenStream,
) -> TokenStream {
    let source = program.unit.source(id);
    let (erased, [shared, mutable]) = (
        Erased::new(program, &source.signature, sweep),
        [false, true].map(|mutable| hook_name(key, mutable)),
    );
    let args = header.names.iter().enumerate().map(|(position, name)| {
        let is_mutable = erased.is_mutable || position != erased.this && sweep == Sweep::Reverse;
        let erase = |this: TokenStream| {
            if is_mutable { quote!(#this.#mutable()) } else { quote!(#this.#shared().this) }
        };
        match (position == erased.this || Some(position) == erased.shadow, erased.is_optional(position)) {
            (true, true) => {
                let inner = erase(quote!(this));
                quote!(#name.erased(|this| #inner))
            }
            (true, false) => erase(quote!(#name)),
            (false, true) => quote!(#name.erased(::core::convert::identity)),
            (false, false) => quote!(#name),
        }
    });
    let (this, pointer, name) = (&header.names[erased.this], &erased.pointer, &source.item.sig.ident);
    let (id, name) = (sweep_id(name, sweep), name.to_string());
    quote!(match #this.#shared().sweep::<#pointer>(#id, #name) {
        ::core::option::Option::Some(sweep) => sweep(#(#args),*),
        ::core::option::Option::None => #fallback,
    })
}

/// The arms of a table for one method, whose sweeps are those of `handle`, or else are `refused`.
pub fn table_arms(
    program: &mut Program,
    member: &Member,
    id: FuncId,
    handle: &Ident,
    refused: Option<&syn::Error>,
) -> TokenStream {
    let (source, name) = (program.unit.source(id), &member.function.sig.ident);
    if !member.written.as_ref().is_some_and(is_dispatchable) {
        return TokenStream::new();
    }
    let (receiver, owner) = (&source.signature.params[0], member.owner.as_ref().map(|owner| &owner.ty));
    let arm = |sweep| {
        let id = sweep_id(name, sweep);
        if let Some(reason) = refused.map(ToString::to_string) {
            return quote!(#id => __rt::Found::Refused(#reason),);
        }
        let erased = Erased::new(program, &source.signature, sweep);
        let is_kept = !sweep.is_late()
            || receiver.zone().is_some_and(|(pass, ty)| is_kept(ty, pass, receiver.has_shadow()));
        let restore = |mutable: bool| {
            if mutable { quote!(__rt::restored_mut::<#owner>) } else { quote!(__rt::restored::<#owner>) }
        };
        let (names, mut check) = (&erased.header.names, TokenStream::new());
        let args: Vec<_> = names
            .iter()
            .enumerate()
            .filter_map(|(position, name)| {
                let (this, shadow) =
                    (restore(erased.is_mutable), restore(erased.is_mutable || sweep == Sweep::Reverse));
                match (position == erased.this, Some(position) == erased.shadow, erased.is_optional(position))
                {
                    (true, ..) => is_kept.then(|| quote!(#this(#name))),
                    (_, true, is_optional) if !receiver.has_shadow() => {
                        let is_active =
                            if is_optional { quote!(#name.get().is_some()) } else { quote!(true) };
                        check.extend(
                            (!receiver.ty.is_transparent())
                                .then(|| quote!(__rt::check_inert::<#owner>(#is_active);)),
                        );
                        None
                    }
                    (_, true, true) => Some(quote!(#name.erased(#shadow))),
                    (_, true, false) => Some(quote!(#shadow(#name))),
                    _ => Some(quote!(#name)),
                }
            })
            .collect();
        let (pointer, method) = (&erased.pointer, format_ident!("{}", method_name(sweep)));
        quote!(#id => {
            static SWEEP: #pointer = |#(mut #names),*| { #check #handle.#method(#(#args),*) };
            __rt::Found::Sweep(&SWEEP)
        })
    };
    SWEEPS.into_iter().map(arm).collect()
}

/// The method through which the hidden method of an `impl` for `ty` gets its object.
pub fn object_method(ty: &syn::Type, arms: &TokenStream) -> TokenStream {
    quote! {
        #[inline]
        pub fn object(self, this: &#ty) -> __rt::Object<'_> {
            use __rt::Carried as _;
            __rt::Object {
                this,
                table: |id| match id { #arms _ => __rt::Found::Default },
                mismatch: |shadow, primal| {
                    __rt::Field::<#ty>(::core::marker::PhantomData).mismatch("", __rt::restored(shadow), __rt::restored(primal))
                },
            }
        }
    }
}
