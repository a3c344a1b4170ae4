//! How separately annotated functions find each other.
//!
//! Each has a companion macro under its own name, which follows it through every import. When a derivative needs a
//! function that it cannot see, expansion pauses: it imports that name as a macro, over a fallback, and calls it.
//! The companion appends its function's signature to the paused state, and the last one resumes the expansion.

use crate::analysis::activity::Contact;
use crate::analysis::contact::{Dealing, Party};
use crate::front::portable::is_portable;
use crate::front::{Answers, Linked};
use crate::ir::Snippet;
use crate::options::{Options, Selection};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;
use syn::parse::{Parse, ParseStream};

/// Each lookup is one level of macro expansion, of which rustc allows 128 by default.
pub const LOOKUP_LIMIT: usize = 100;

/// Names that are macros or attributes in every scope. A companion under one of them would break their other uses.
const RESERVED: &[&str] = &[
    "assert",
    "assert_eq",
    "assert_ne",
    "bench",
    "cfg",
    "cfg_select",
    "cold",
    "column",
    "concat",
    "dbg",
    "deny",
    "derive",
    "doc",
    "env",
    "eprint",
    "eprintln",
    "expect",
    "feature",
    "file",
    "forbid",
    "format",
    "ignore",
    "include",
    "inline",
    "line",
    "link",
    "matches",
    "panic",
    "path",
    "print",
    "println",
    "repr",
    "stringify",
    "test",
    "todo",
    "unreachable",
    "used",
    "vec",
    "warn",
    "write",
    "writeln",
    "allow",
    "differentiate",
];

/// The name of the companion of the function `name`.
fn companion_name(name: &Ident) -> Ident {
    let mut companion = if RESERVED.iter().any(|reserved| name == reserved) {
        format_ident!("__differentiate_{name}")
    } else {
        name.clone()
    };
    companion.set_span(Span::call_site().located_at(name.span()));
    companion
}

/// A number that no other annotated item has. Items that one macro makes can agree in both text and position.
pub fn unique_key(item: &TokenStream) -> u128 {
    static SEEN: Mutex<Option<HashMap<u64, u32>>> = Mutex::new(None);
    let package =
        ["CARGO_PKG_NAME", "CARGO_PKG_VERSION", "CARGO_CRATE_NAME"].map(|name| std::env::var(name).ok());
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((package, item.to_string()));
    let mut seen = SEEN.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let count = seen.get_or_insert_default().entry(hash).or_default();
    *count += 1;
    // The low bits number the functions of a `mod`.
    u128::from(hash) << 64 | u128::from(*count) << 32
}

pub fn handle_name(key: u128) -> Ident {
    format_ident!("__Sweeps{key:x}")
}

/// The handle, the way to it from its key, and the companion.
pub fn declare(
    function: &syn::ItemFn,
    options: &TokenStream,
    key: u128,
    aliases: &[&syn::Item],
    runtime: &TokenStream,
) -> TokenStream {
    let (sig, vis, handle) =
        (&function.sig, crate::public::quiet(function.vis.to_token_stream()), handle_name(key));
    let (name, companion, definition) =
        (&sig.ident, companion_name(&sig.ident), format_ident!("__companion{key:x}"));
    let export = matches!(function.vis, syn::Visibility::Public(_)).then(|| quote!(#[macro_export]));
    let is_generic =
        !sig.generics.params.is_empty() || sig.inputs.to_token_stream().to_string().contains("impl ");
    // A caller that sees the body would not know which parameters are held constant.
    let selects = Options::for_function(options.clone())
        .is_ok_and(|options| !matches!(options.selection, Selection::ByType));
    let body = if !selects && is_portable(function) { function.block.to_token_stream() } else { quote!({}) };
    let is_deprecated = function.attrs.iter().any(|attr| attr.path().is_ident("deprecated"));
    let plain = if is_generic || is_deprecated {
        quote!(None)
    } else {
        quote!(Some(#runtime::__private::type_of(&#name)))
    };
    quote! {
        #[doc(hidden)]
        #[derive(Clone, Copy, Debug)]
        pub struct #handle;

        impl #runtime::__private::Link<#handle> for #runtime::__private::Key<#key> {
            const HANDLE: #handle = #handle;

            #[inline]
            fn plain() -> ::core::option::Option<::core::any::TypeId> {
                ::core::option::Option::#plain
            }
        }

        #[doc(hidden)]
        #export
        macro_rules! #definition {
            (($next:path, $($later:tt)*) $($state:tt)*) => {
                $next! { ($($later)*) $($state)* { #key (#options) #sig #body #(#aliases)* } }
            };
        }

        #[doc(hidden)]
        #vis use #definition as #companion;
    }
}

/// Tells callers how the function of `key` deals with the world, and has rustc check its own calls.
pub fn contact(key: u128, dealings: &[Dealing]) -> TokenStream {
    let bits = |dealing: &Dealing, depth: TokenStream| {
        let mask = if dealing.matters { quote!((__rt::LEAKS | __rt::LISTENS)) } else { quote!(__rt::LEAKS) };
        match dealing.party {
            Party::Own(Contact { leaks, listens }) => {
                quote!((#leaks as u8 * __rt::LEAKS | #listens as u8 * __rt::LISTENS) & #mask)
            }
            Party::Linked(callee) => quote!(__rt::contact::<#callee, #depth, _>() & #mask),
            Party::Visible(..) => quote!(0),
        }
    };
    let [all, linked, now] = ["all", "linked", "now"].map(|name| Ident::new(name, Span::mixed_site()));
    // Activity analysis has already checked the function's own dealings against each other.
    let steps = dealings.iter().map(|dealing| {
        let (bits, is_own) = (bits(dealing, quote!(__rt::FullDepth)), matches!(dealing.party, Party::Own(_)));
        let (before, after) = if is_own { (&linked, quote!(0)) } else { (&all, quote!(#now)) };
        quote_spanned!(dealing.span=> let #now = #bits; __rt::check_contact(#before, #now); let (#all, #linked) = (#all | #now, #linked | #after);)
    });
    let is_checked =
        dealings.len() > 1 && dealings.iter().any(|dealing| matches!(dealing.party, Party::Linked(_)));
    let check = is_checked.then(|| quote!(const _: () = { let (#all, #linked) = (0, 0); #(#steps)* };));
    let mut parts: Vec<_> = dealings.iter().map(|dealing| bits(dealing, quote!(D))).collect();
    parts.sort_by_cached_key(ToString::to_string);
    parts.dedup_by_key(|part| part.to_string());
    let (handle, within) = (handle_name(key), format_ident!("__Within{key:x}"));
    quote! {
        #check
        pub struct #within<D>(D);
        impl<D: __rt::Depth> __rt::Contact for #within<D> {
            const BITS: u8 = 0 #(| #parts)*;
        }
        impl __rt::Deals for #handle {
            type Within<D: __rt::Depth> = #within<D>;
        }
    }
}

/// An expansion that is waiting for answers.
pub struct Paused {
    pub key: u128,
    pub options: TokenStream,
    pub item: TokenStream,
    /// Every path that has been looked up, with the answers so far in the same order.
    paths: Vec<TokenStream>,
    replies: Vec<TokenStream>,
}

impl Paused {
    pub fn new(key: u128, options: TokenStream, item: TokenStream) -> Self {
        Self { key, options, item, paths: Vec::new(), replies: Vec::new() }
    }

    pub fn lookups(&self) -> usize {
        self.paths.len()
    }

    pub fn answers(&self) -> Answers {
        let answer = |reply: &TokenStream| syn::parse2::<Linked>(reply.clone()).ok();
        self.paths.iter().map(spelling).zip(self.replies.iter().map(answer)).collect()
    }

    /// Whether a `cfg(..)` holds, if it has been looked up.
    pub fn holds(&self, predicate: &TokenStream) -> Option<bool> {
        let position = self.paths.iter().position(|path| spelling(path) == spelling(predicate))?;
        Some(!self.replies.get(position)?.is_empty())
    }

    /// Code that looks up `wanted`, which are paths or `cfg(..)`s, and then resumes.
    pub fn ask(&self, wanted: &[Snippet], runtime: &TokenStream) -> TokenStream {
        let aliases: Vec<_> =
            (0..wanted.len()).map(|k| format_ident!("__callee{}", self.paths.len() + k)).collect();
        let imports = wanted.iter().zip(&aliases).map(|(wanted, alias)| {
            match syn::parse2::<syn::Path>(wanted.tokens().clone()) {
                Ok(mut path) => {
                    path.segments
                        .iter_mut()
                        .last()
                        .into_iter()
                        .for_each(|last| last.ident = companion_name(&last.ident));
                    quote!(use #path as #alias;)
                }
                Err(_) => quote!(#[#wanted] use #runtime::__private::configured as #alias;),
            }
        });
        let (Self { key, options, item, paths, replies }, (first, later)) =
            (self, aliases.split_first().expect("something is wanted"));
        quote! {
            const _: () = {
                #(use #runtime::__private::unannotated as #aliases;)*
                const _: () = {
                    #(#imports)*
                    const _: () = {
                        #first! {
                            (#(#later,)* #runtime::__private::resume,)
                            #key (#options) { #item } [#((#paths))* #((#wanted))*] #({ #replies })*
                        }
                    };
                };
            };
        }
    }
}

/// Tokens as text, whatever spacing the macros that they have been through have left.
pub fn spelling(tokens: &TokenStream) -> String {
    tokens.to_string().split_whitespace().collect()
}

fn group(input: ParseStream) -> syn::Result<TokenStream> {
    Ok(input.parse::<proc_macro2::Group>()?.stream())
}

fn groups(input: ParseStream) -> syn::Result<Vec<TokenStream>> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| group(input))).collect()
}

impl Parse for Paused {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        group(input)?;
        let (key, options, item) =
            (input.parse::<syn::LitInt>()?.base10_parse()?, group(input)?, group(input)?);
        Ok(Self {
            key,
            options,
            item,
            paths: syn::parse::Parser::parse2(groups, group(input)?)?,
            replies: groups(input)?,
        })
    }
}

impl Parse for Linked {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (key, options, item) = (
            input.parse::<syn::LitInt>()?.base10_parse()?,
            Options::for_function(group(input)?)?,
            input.parse()?,
        );
        Ok(Self {
            key,
            options,
            item,
            aliases: std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse()))
                .collect::<syn::Result<_>>()?,
        })
    }
}
