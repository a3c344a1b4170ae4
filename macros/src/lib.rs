//! The compiler behind the `differentiate` crate. Depend on that crate rather than on this one.

mod ad;
mod analysis;
mod derived;
mod emit;
mod expand;
mod explain;
mod front;
mod ir;
mod link;
mod opt;
mod options;
mod program;
mod ruled;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

#[doc = include_str!("attribute.md")]
#[proc_macro_attribute]
pub fn differentiate(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(arguments.into(), item.into(), location()).into()
}

// The runtime exports this one under the other's name if it is not optimised.
#[doc = include_str!("attribute.md")]
#[proc_macro_attribute]
pub fn differentiate_unoptimised(arguments: TokenStream, item: TokenStream) -> TokenStream {
    opt::forgo_simd();
    differentiate(arguments, item)
}

/// Lets a struct or an enum hold derivatives, as a parameter, a local variable or a result of annotated code.
///
/// Every field has to be `Differentiable` or hold no floats, unless it is marked `#[differentiate(skip)]`, which makes it
/// a constant. Fields of the last two kinds have to be `Clone`.
#[proc_macro_derive(Differentiable, attributes(differentiate))]
pub fn derive(item: TokenStream) -> TokenStream {
    reported(expand::derive(item.into(), location()))
}

fn location() -> Option<link::outline::Location> {
    let span = proc_macro::Span::call_site();
    Some(link::outline::Location { file: span.local_file()?, line: span.line(), column: span.column() })
}

fn reported(code: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    code.unwrap_or_else(syn::Error::into_compile_error).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn __resume(state: TokenStream) -> TokenStream {
    reported(expand::resume(state.into()))
}

#[doc(hidden)]
#[proc_macro]
pub fn __answer(tokens: TokenStream) -> TokenStream {
    reported(link::answer(tokens.into()))
}

#[doc(hidden)]
#[proc_macro]
pub fn __export(tokens: TokenStream) -> TokenStream {
    reported(syn::parse::Parser::parse(link::transfer::export, tokens))
}

#[doc(hidden)]
#[proc_macro]
pub fn __import(tokens: TokenStream) -> TokenStream {
    reported(link::transfer::import(tokens.into()))
}

#[doc(hidden)]
#[proc_macro]
pub fn __hooks(tokens: TokenStream) -> TokenStream {
    reported(expand::dispatch::hooks(tokens.into()))
}
