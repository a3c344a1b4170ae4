//! From IR to tokens. Generated code is safe Rust, and reaches the runtime as `__rt`.

mod arithmetic;
mod body;
pub mod function;
mod memory;
mod pieces;
mod place;
mod slices;
mod tasks;

pub use memory::shape_check;
pub use place::accessor;

use crate::ir::{Const, Function, Id, InstId, Set, Ty, Value, Zone};
use crate::program::SweepKey;
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::collections::HashMap;

/// Writes one function.
struct Emitter<'a> {
    /// The position of each sweep that it may call.
    positions: &'a HashMap<SweepKey, usize>,
    f: &'a Function,
    /// That of the user's function.
    name: &'a str,
    /// Hygienic, so that no name clashes and no lint fires, but located at the user's token, where errors belong.
    span: Span,
    /// What has been declared ahead of a Rust scope that it outlives.
    predeclared: Set<Value>,
    predeclared_zones: Set<Zone>,
    /// The local vectors that are borrowed as slices here.
    slices: Set<Zone>,
    /// The shadows that have just been found as long as their primals, with those.
    twins: HashMap<Zone, Zone>,
    header: &'a function::Header,
    /// Whether this is a piece of the function, to which its zones are lent.
    is_in_piece: bool,
    piece_weight: usize,
    /// What runs while rows of the tape are borrowed.
    beside_rows: Set<InstId>,
    /// The work that each home of pieces has been given.
    loads: [usize; pieces::HOMES.len()],
}

fn located(user: Span) -> Span {
    Span::mixed_site().located_at(user)
}

impl Emitter<'_> {
    fn word(&self, name: &str) -> Ident {
        Ident::new(name, self.span)
    }

    fn variable(&self, value: Value) -> Ident {
        self.word(&format!("v{}", value.index()))
    }

    fn zone(&self, zone: Zone) -> Ident {
        self.word(&format!("z{}", zone.index()))
    }

    fn value(&self, value: Value) -> TokenStream {
        self.f.constant(value).map_or_else(
            || self.variable(value).into_token_stream(),
            |constant| self.constant(constant, self.f.ty(value)),
        )
    }

    fn values(&self, values: &[Value]) -> Vec<TokenStream> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn constant(&self, constant: &Const, ty: &Ty) -> TokenStream {
        let literal = |text: String| {
            let (sign, digits) =
                text.strip_prefix('-').map_or((None, &text[..]), |digits| (Some(quote!(-)), digits));
            let mut literal: Literal = digits.parse().expect("a number");
            literal.set_span(self.span);
            if sign.is_some() && ty.is_opaque() {
                quote_spanned!(self.span=> (#sign #literal))
            } else if sign.is_some() {
                quote_spanned!(self.span=> (const { #sign #literal }))
            } else {
                literal.into_token_stream()
            }
        };
        match (constant, ty) {
            (_, &Ty::Lanes(float, _)) => {
                let (scalar, simd) = (self.constant(constant, &Ty::Float(float)), self.word("simd"));
                quote_spanned!(self.span=> <#ty>::splat(#simd, #scalar))
            }
            (Const::Float(_), _) if ty.is_named_float() => {
                let double = self.constant(constant, &Ty::F64);
                quote_spanned!(self.span=> __rt::cast::<#ty>(#double))
            }
            (Const::Digits(digits), _) if ty.is_named_float() => {
                let (single, double) =
                    (digits.parse().map_or(0, f32::to_bits), digits.parse().map_or(0, f64::to_bits));
                quote_spanned!(self.span=> __rt::literal::<#ty>(f32::from_bits(#single), f64::from_bits(#double)))
            }
            (Const::Bool(truth), _) => truth.into_token_stream(),
            (Const::Int(int), Ty::Int(kind)) => literal(format!("{int}{}", kind.name())),
            (Const::Int(int), Ty::Mask) => literal(format!("{int}u64")),
            (Const::Int(int), _) => literal(int.to_string()),
            (&Const::Float(bits), _) => match f64::from_bits(bits) {
                // Clippy would take a longer literal for a misspelt constant.
                float if float.is_finite() && format!("{float:?}").len() <= 6 => {
                    literal(format!("{float:?}{ty}"))
                }
                _ => quote_spanned!(self.span=> (const { f64::from_bits(#bits) as #ty })),
            },
            (Const::Digits(digits), _) => literal(digits.clone()),
            (Const::Expr(expr), ty) if ty.is_scalar() => {
                quote_spanned!(self.span=> __rt::number::<#ty, _>(&#expr))
            }
            (Const::Expr(expr), _) => quote_spanned!(self.span=> (#expr)),
        }
    }

    /// The value of a block: a tuple, or nothing.
    fn tuple(&self, fields: &[TokenStream]) -> TokenStream {
        if fields.is_empty() { TokenStream::new() } else { quote_spanned!(self.span=> (#(#fields,)*)) }
    }

    /// `let value: Type = expr;`
    fn define(&self, value: Value, expr: &TokenStream) -> TokenStream {
        let (name, ty) = (self.variable(value), self.f.ty(value));
        if self.predeclared.contains(value) {
            quote_spanned!(self.span=> #name = #expr;)
        } else {
            quote_spanned!(self.span=> let #name: #ty = #expr;)
        }
    }

    /// The same for an expression that gives a tuple.
    fn define_all(&self, values: &[Value], expr: &TokenStream) -> TokenStream {
        let (names, types) =
            (values.iter().map(|&value| self.variable(value)), values.iter().map(|&value| self.f.ty(value)));
        match values {
            [] => quote_spanned!(self.span=> #expr;),
            [first, ..] if self.predeclared.contains(*first) => {
                quote_spanned!(self.span=> (#(#names,)*) = #expr;)
            }
            _ => quote_spanned!(self.span=> let (#(#names,)*): (#(#types,)*) = #expr;),
        }
    }
}
