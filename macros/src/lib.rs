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

/// Generates derivatives of a free function, or of the functions in an inline `mod`.
///
/// For `fn f(x: &[f64], k: f64, n: usize) -> R`:
///
/// | Option | Effect |
/// | --- | --- |
/// | `tangent` | Adds `f_tangent(x, dx, k, dk, n) -> (R, R)`: the value and its directional derivative |
/// | `adjoint` | Adds `f_adjoint(x, dx, k, dk, n, dresult) -> R`, which adds to the `&mut` shadows `dx` and `dk` |
/// | `gradient` | Adds `f_gradient(x, k, n) -> (R, (Vec<f64>, f64))`, for a float result |
/// | `wrt(x)` | Names the active parameters. By default, all that may hold floats are |
/// | `constant(k)` | Names the parameters to leave out instead |
/// | `crate = path` | Gives the path of this crate, if the dependency is renamed |
///
/// With no mode listed, it means `tangent, adjoint`. On a `mod` it lets the functions inside call each other,
/// and those that carry the attribute themselves get derivatives.
///
/// If an output depends on something that cannot be differentiated, the build fails at that token.
#[proc_macro_attribute]
pub fn differentiate(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(arguments.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro]
pub fn __resume(state: TokenStream) -> TokenStream {
    expand::resume(state.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
