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
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

/// Generates derivatives of a function or a method. On an inline `mod`, an `impl` or a trait, lets annotated code
/// call all that is inside.
///
/// For `fn f(x: &[f64], k: f64, n: usize) -> R`:
///
/// | Option | Effect |
/// | --- | --- |
/// | `tangent` | Adds `f_tangent(x, dx, k, dk, n) -> (R, R)`: the value and its directional derivative |
/// | `adjoint` | Adds `f_adjoint(x, dx, k, dk, n, dresult) -> R`, which adds to the `&mut` shadows `dx` and `dk` |
/// | `gradient` | Adds `f_gradient(x, k, n) -> (R, (Vec<f64>, f64))`, for a float result |
/// | `check` | Adds the first two and `f_check(x, k, n)`, which holds them against finite differences in a test |
/// | `pullback` | Adds `f_pullback(x, k, n) -> (R, impl FnOnce(R) -> (Vec<f64>, f64))`: the seed comes later |
/// | `tangents` | Adds `f_tangents(x, [dx; N], k, [dk; N], n) -> (R, [R; N])`: several directions in one pass |
/// | `jacobian` | Adds `f_jacobian(x, k, n) -> (R, Matrix<f64>)` |
/// | `hessian` | Adds `f_hessian(x, k, n) -> (R, Vec<f64>, Matrix<f64>)`: the value, the flat gradient and the Hessian |
/// | `hvp` | Adds `f_hvp(x, vx, k, vk, n)`, which returns the value, the gradient and the Hessian times `v` |
/// | `jacobian_into`, `hessian_into` | The same, into slices of the caller's |
/// | `sparse_jacobian`, `sparse_hessian` | The same, into a `SparseMatrix` that keeps its pattern |
/// | `second_order` | Lets the second derivatives of other items call it where it is not inlined |
/// | `wrt(x)` | Names the active parameters. By default, all that may hold floats are |
/// | `constant(k)` | Names the parameters to leave out instead |
/// | `explain` | Prints a report on activity, the tape and loops. `explain(code)` and `explain(ir)` print those |
/// | `partials(x = .., k = ..)` | Gives the derivatives of a scalar function whose body cannot be followed |
/// | `crate = path` | Gives the path of this crate, if the dependency is renamed |
///
/// With no mode listed, it means `tangent, adjoint`. Inside an annotated `mod` or `impl`, the functions that carry the
/// attribute themselves get derivatives.
///
/// If an output depends on something that cannot be differentiated, the build fails at that token.
#[proc_macro_attribute]
pub fn differentiate(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand::attribute(arguments.into(), item.into(), location()).into()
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
