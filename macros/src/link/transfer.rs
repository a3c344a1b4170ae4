//! Entries on their way to other crates.
//!
//! A crate exports them in a macro once they have settled, and any that come later in another. Whoever first meets one
//! of its companions calls those macros by number, until one is missing.

use super::outline::Location;
use super::registry::{Answer, Entry, Stage, crate_id, registry};
use super::{PAUSE_LIMIT, group, number};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::LitStr;
use syn::parse::{ParseStream, Parser};

/// An export is made once nothing has changed for this many rounds of expansion.
const QUIET_ROUNDS: u32 = 4;

fn export_name(krate: u64, number: usize) -> Ident {
    format_ident!("__differentiate_{krate:x}_{number}")
}

/// An entry as groups of string literals.
fn write(key: u128, entry: &Entry) -> TokenStream {
    let Entry { options, text, surroundings, is_type, traits, methods, answers, .. } = entry;
    let (key, is_type, traits) = (key.to_string(), is_type.to_string(), traits.iter().map(u128::to_string));
    let methods = methods.iter().flat_map(|(name, owner)| [name, owner]);
    let answers = answers.iter().flat_map(|(question, answer)| {
        let answer = match answer {
            Answer::Nothing => String::new(),
            Answer::Item(key) => key.to_string(),
            Answer::Alias(text) => text.clone(),
            Answer::Holds => true.to_string(),
        };
        [question.clone(), answer]
    });
    quote!((#key #options #text #surroundings #is_type) (#(#traits)*) (#(#methods)*) (#(#answers)*))
}

fn strings(input: ParseStream) -> syn::Result<Vec<String>> {
    let list;
    syn::parenthesized!(list in input);
    std::iter::from_fn(|| (!list.is_empty()).then(|| Ok(list.parse::<LitStr>()?.value()))).collect()
}

fn read(input: ParseStream) -> syn::Result<(u128, Entry)> {
    let (head, traits, methods, answers) =
        (strings(input)?, strings(input)?, strings(input)?, strings(input)?);
    let Ok([key, options, text, surroundings, is_type]) = <[String; 5]>::try_from(head) else {
        return Err(input.error("a dependency was built with another version of `differentiate`"));
    };
    let pairs = |list: &[String]| list.as_chunks().0.iter().cloned().map(|[a, b]| (a, b)).collect::<Vec<_>>();
    let answer = |text: String| match text.parse() {
        Ok(key) => Answer::Item(key),
        _ if text.is_empty() => Answer::Nothing,
        _ if text == "true" => Answer::Holds,
        _ => Answer::Alias(text),
    };
    let entry = Entry {
        options,
        text,
        surroundings,
        is_type: is_type == "true",
        traits: traits.iter().flat_map(|key| key.parse()).collect(),
        methods: pairs(&methods),
        answers: pairs(&answers).into_iter().map(|(question, text)| (question, answer(text))).collect(),
        stage: Stage::Settled,
        is_imported: true,
        ..Entry::default()
    };
    Ok((key.parse().unwrap_or_default(), entry))
}

/// The attributes of a macro that other crates can call. rustc warns of one inside a function, and a crate may forbid
/// that lint, so only a macro that may be in one allows it.
pub fn exported(location: Option<&Location>) -> TokenStream {
    let allowance = (!location.is_some_and(Location::is_in_module)).then(|| quote!(#[allow(warnings)]));
    quote!(#[macro_export] #allowance)
}

/// Code that leads to an export, unless one is under way.
pub fn start_export(runtime: &TokenStream, key: u128, location: Option<&Location>) -> TokenStream {
    if std::mem::replace(&mut registry().is_exporting, true) {
        return TokenStream::new();
    }
    let (module, round) = (format_ident!("__export{key:x}"), next_round(runtime, &exported(location), 0, 0));
    quote!(mod #module { #round })
}

/// Waits for a round as a paused expansion does, but in a module, since a block is no place for an exported macro.
fn next_round(runtime: &TokenStream, attributes: &TokenStream, rounds: u32, quiet: u32) -> TokenStream {
    let (call, generation) = (format_ident!("__export{rounds}"), registry().generation);
    quote! {
        mod next {
            use #runtime::__private::export as #call;
            #call! { (#runtime) (#attributes) #rounds #quiet #generation }
        }
    }
}

/// The macro with the entries that other crates have not been given yet, or else another round.
pub fn export(input: ParseStream) -> syn::Result<TokenStream> {
    let (runtime, attributes) = (group(input)?, group(input)?);
    let (rounds, quiet, generation): (u32, u32, u64) = (number(input)?, number(input)?, number(input)?);
    let mut registry = registry();
    let is_quiet = registry.generation == generation && registry.is_settled();
    if rounds < PAUSE_LIMIT && !(is_quiet && quiet >= QUIET_ROUNDS) {
        drop(registry);
        return Ok(next_round(&runtime, &attributes, rounds + 1, if is_quiet { quiet + 1 } else { 0 }));
    }
    let keys = std::mem::take(&mut registry.unexported);
    let entries: Vec<_> = keys.into_iter().filter_map(|key| Some(write(key, &*registry.get(key)?))).collect();
    let name = export_name(crate_id(), registry.exports);
    (registry.exports, registry.is_exporting) = (registry.exports + 1, false);
    Ok(quote! {
        #[doc(hidden)]
        #attributes
        macro_rules! #name {
            ($next:path { $($question:tt)* }) => { $next! { $($question)* #(#entries)* } };
        }
    })
}

/// Calls export `number` of crate `krate`, whose root is `root`.
pub fn request(runtime: &TokenStream, root: &TokenTree, krate: u64, number: usize) -> TokenStream {
    registry().outstanding += 1;
    let name = export_name(krate, number);
    // The module lets the import succeed where there is no macro of its name.
    quote! {
        const _: () = {
            mod __exports { pub use #root::*; pub mod #name {} }
            use #runtime::__private::unannotated as #name;
            const _: () = {
                use __exports::#name;
                const _: () = { #name! { #runtime::__private::import { (#runtime) #root #krate #number } } };
            };
        };
    }
}

/// Files the entries of one export, if it exists, and asks for the next.
pub fn import(tokens: TokenStream) -> syn::Result<TokenStream> {
    let parse = |input: ParseStream| {
        let (runtime, root) = (group(input)?, input.parse::<TokenTree>()?);
        let (krate, last, exists): (u64, usize, _) = (number(input)?, number(input)?, !input.is_empty());
        while !input.is_empty() {
            let ((key, entry), mut registry) = (read(input)?, registry());
            if registry.get(key).is_none() {
                registry.insert(key, entry);
                registry.unexported.push(key);
            }
        }
        Ok(if exists { request(&runtime, &root, krate, last + 1) } else { TokenStream::new() })
    };
    let next = parse.parse2(tokens);
    super::count_answer();
    next
}
