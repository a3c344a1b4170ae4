//! Entries on their way to other crates.
//!
//! A crate exports them in numbered macros. Whoever first meets one of its companions calls all of those, a batch at a
//! time, until a number is missing.

use super::registry::{Answer, Entry, Stage, crate_id, registry};
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::{LitInt, LitStr};

const BATCH: usize = 32;

fn export_name(krate: u64, number: usize) -> Ident {
    format_ident!("__differentiate_{krate:x}_{number}")
}

/// An entry as groups of string literals.
fn write(key: u128, entry: &Entry) -> TokenStream {
    let Entry { options, text, is_type, traits, methods, answers, .. } = entry;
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
    quote!((#key #options #text #is_type) (#(#traits)*) (#(#methods)*) (#(#answers)*))
}

fn strings(input: ParseStream) -> syn::Result<Vec<String>> {
    let list;
    syn::parenthesized!(list in input);
    std::iter::from_fn(|| (!list.is_empty()).then(|| Ok(list.parse::<LitStr>()?.value()))).collect()
}

fn read(input: ParseStream) -> syn::Result<(u128, Entry)> {
    let (head, traits, methods, answers) =
        (strings(input)?, strings(input)?, strings(input)?, strings(input)?);
    let Ok([key, options, text, is_type]) = <[String; 4]>::try_from(head) else {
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

/// The macro that exports the entry of `key`, and any imported ones that it may rely on.
pub fn export(key: u128) -> TokenStream {
    let mut registry = registry();
    let keys: Vec<_> = registry.unexported.drain(..).chain([key]).collect();
    let entries: Vec<_> = keys.into_iter().filter_map(|key| Some(write(key, &*registry.get(key)?))).collect();
    let name = export_name(crate_id(), registry.exports);
    registry.exports += 1;
    quote! {
        #[doc(hidden)]
        #[macro_export]
        #[allow(non_local_definitions)]
        macro_rules! #name {
            ($next:path { $($question:tt)* }) => { $next! { $($question)* #(#entries)* } };
        }
    }
}

/// Calls a batch of the exports of crate number `krate`, whose root is `root`.
pub fn request(runtime: &TokenStream, root: &TokenTree, krate: u64, first: usize) -> TokenStream {
    registry().outstanding += BATCH;
    let (numbers, names): (Vec<_>, Vec<_>) =
        (first..first + BATCH).map(|k| (k, export_name(krate, k))).unzip();
    // The modules let an import succeed where there is no macro of its name.
    quote! {
        const _: () = {
            mod __exports { pub use #root::*; #(pub mod #names {})* }
            #(use #runtime::__private::unannotated as #names;)*
            const _: () = {
                use __exports::{#(#names),*};
                const _: () = { #(#names! { #runtime::__private::import { (#runtime) #root #krate #numbers } })* };
            };
        };
    }
}

/// Files the entries of one export, if it exists.
pub fn import(tokens: TokenStream) -> syn::Result<TokenStream> {
    let parse = |input: ParseStream| {
        let (runtime, root) = (super::group(input)?, input.parse::<TokenTree>()?);
        let (krate, number): (u64, usize) =
            (input.parse::<LitInt>()?.base10_parse()?, input.parse::<LitInt>()?.base10_parse()?);
        let goes_on = !input.is_empty() && (number + 1) % BATCH == 0;
        while !input.is_empty() {
            let ((key, entry), mut registry) = (read(input)?, registry());
            if registry.get(key).is_none() {
                registry.insert(key, entry);
                registry.unexported.push(key);
            }
        }
        Ok(if goes_on { request(&runtime, &root, krate, number + 1) } else { TokenStream::new() })
    };
    let next = parse.parse2(tokens);
    super::count_answer();
    next
}
