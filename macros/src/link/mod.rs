//! How separately annotated items find each other.
//!
//! A function, a derived type and a trait each have a companion macro under their own name, which follows them through
//! every import. To learn what a path means, an expansion pauses: it imports the path as a macro, over a fallback, and
//! calls it. The companion answers with a key, which leads to the item's source in the [`registry`], and, by trait
//! inference, to the handle of a function's sweeps.

pub mod contact;
pub mod library;
pub mod outline;
pub mod provenance;
pub mod registry;
pub mod surroundings;
pub mod talk;
pub mod transfer;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use registry::{Answer, crate_id, registry};
use syn::parse::{ParseStream, Parser};

/// Each pause of an expansion is one level of macro calls, of which rustc allows 128 by default.
pub const PAUSE_LIMIT: u32 = 100;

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

pub fn handle_name(key: u128) -> Ident {
    format_ident!("__Sweeps{key:x}")
}

/// The companion of the item `name`. A public one leads other crates to all the entries of this one.
pub fn companion(
    name: &Ident,
    vis: &syn::Visibility,
    attrs: &[syn::Attribute],
    key: u128,
    runtime: &TokenStream,
) -> TokenStream {
    let (companion, definition, krate) =
        (companion_name(name), format_ident!("__companion{key:x}"), crate_id());
    let location = registry().get(key).and_then(|entry| entry.location.clone());
    let (export, entries) = matches!(vis, syn::Visibility::Public(_))
        .then(|| {
            (transfer::exported(location.as_ref()), transfer::start_export(runtime, key, location.as_ref()))
        })
        .unzip();
    let vis = crate::expand::quiet(vis.to_token_stream());
    let companion = quote! {
        #[doc(hidden)]
        #export
        macro_rules! #definition {
            ($next:path { $($question:tt)* }) => { $next! { $($question)* #key #krate $crate } };
        }

        #[doc(hidden)]
        #vis use #definition as #companion;
    };
    [crate::expand::cfg::under(attrs, companion), entries.unwrap_or_default()].into_iter().collect()
}

/// Tokens as text, whatever spacing the macros that they have been through have left.
pub fn spelling(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().split_whitespace().collect::<String>().replace("$crate", "crate")
}

/// A path without its generic arguments.
pub fn bare(path: &syn::Path) -> syn::Path {
    let segments = path.segments.iter().map(|segment| syn::PathSegment::from(segment.ident.clone()));
    syn::Path { leading_colon: path.leading_colon, segments: segments.collect() }
}

/// Something that only rustc can tell.
#[derive(Clone)]
pub enum Question {
    /// What a path means. It has to exist, unless it is a bare name.
    Path(syn::Path),
    /// Whether a `cfg(..)` holds.
    Predicate(TokenStream),
}

impl Question {
    pub fn spelling(&self) -> String {
        match self {
            Self::Path(path) => spelling(path),
            Self::Predicate(predicate) => spelling(predicate),
        }
    }
}

/// `inside`, in a scope where the macro `alias` is the companion of `path`, or else the fallback. It gets a block
/// of its own, since an import waits for the macros beside it.
pub fn with_companion(
    runtime: &TokenStream,
    path: &syn::Path,
    alias: &Ident,
    inside: &TokenStream,
) -> TokenStream {
    let mut path = path.clone();
    path.segments.iter_mut().last().into_iter().for_each(|last| last.ident = companion_name(&last.ident));
    quote! {
        const _: () = {
            use #runtime::__private::unannotated as #alias;
            const _: () = { use #path as #alias; const _: () = { #inside }; };
        };
    }
}

/// Code that files the answer to `question` in the entry of `key`.
pub fn ask(runtime: &TokenStream, key: u128, question: &Question) -> TokenStream {
    registry().outstanding += 1;
    let (alias, text) = (format_ident!("__asked"), question.spelling());
    let call = |reply: TokenStream| quote!(#runtime::__private::answer! { (#runtime) #key #text #reply });
    match question {
        Question::Path(path) => {
            let call = quote!(#alias! { #runtime::__private::answer { (#runtime) #key #text } });
            // The module lets the import succeed where the name means nothing.
            let guard = path.get_ident().map(companion_name).map(|name| quote!(mod #name {}));
            let lookup = with_companion(runtime, path, &alias, &call);
            quote!(const _: () = { #guard #lookup };)
        }
        Question::Predicate(predicate) => {
            let (yes, no) = (call(quote!(true)), call(quote!()));
            let condition = predicate.clone().into_iter().last();
            quote!(#[#predicate] #yes #[cfg(not #condition)] #no)
        }
    }
}

pub fn group(input: ParseStream) -> syn::Result<TokenStream> {
    Ok(input.parse::<proc_macro2::Group>()?.stream())
}

pub fn number<T: std::str::FromStr<Err: std::fmt::Display>>(input: ParseStream) -> syn::Result<T> {
    input.parse::<syn::LitInt>()?.base10_parse()
}

fn count_answer() {
    let mut registry = registry();
    (registry.outstanding, registry.generation) =
        (registry.outstanding.saturating_sub(1), registry.generation + 1);
}

/// Files an answer. If that leads into another crate, returns the code that fetches its entries.
pub fn answer(tokens: TokenStream) -> syn::Result<TokenStream> {
    let parse = |input: ParseStream| {
        let (runtime, asker, question) =
            (group(input)?, number(input)?, input.parse::<syn::LitStr>()?.value());
        let (mut answer, mut code) = (Answer::Nothing, TokenStream::new());
        if input.parse::<Option<syn::LitBool>>()?.is_some() {
            answer = Answer::Holds;
        } else if !input.is_empty() {
            let (key, krate, root): (_, _, TokenTree) = (number(input)?, number(input)?, input.parse()?);
            let is_known = registry().get(key).is_some();
            if !is_known && registry().imported.insert(krate) {
                code = transfer::request(&runtime, &root, krate, 0);
            }
            answer = Answer::Item(key);
        }
        registry().update(asker, |entry| _ = entry.answers.insert(question, answer));
        Ok(code)
    };
    let code = parse.parse2(tokens);
    count_answer();
    code
}
