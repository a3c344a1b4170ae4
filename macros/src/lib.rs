//! The compiler behind the `differentiate` crate. Depend on that crate rather than on this one.

mod ad;
mod analysis;
mod cfg;
mod emit;
mod expand;
mod front;
mod ir;
mod link;
mod opt;
mod options;
mod program;
mod public;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

/// Generates derivatives of a function, or of the functions in an inline `mod`.
#[proc_macro_attribute]
pub fn differentiate(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(arguments.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn __resume(state: TokenStream) -> TokenStream {
    expand::resume(state.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
