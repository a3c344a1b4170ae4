//! The shadows of a pass with several directions, and the statements that seed and read them.

use super::owned::{Sum, borrow, lent, map_inside, owned};
use crate::ad::batch::Width;
use crate::derived::Form;
use crate::expand::public::local;
use crate::ir::{Length, Ty};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};

/// The directions of a pass that is repeated. The runtime's sparse passes have as many.
const REPEATED_WIDTH: usize = 8;

/// How the directions of a matrix are spread over passes.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    /// One pass, with a number of directions that the types fix.
    Exactly(usize),
    /// As many passes as it takes.
    Repeated,
    /// One pass, with as many directions as the `total` variable says.
    AtOnce,
}

impl Spread {
    /// That of its sweep.
    pub fn form(self) -> Form {
        Form::Batched(if self == Self::AtOnce { Width::Any } else { Width::Fixed })
    }

    /// The directions of each pass.
    pub fn directions(self) -> TokenStream {
        match self {
            Self::Exactly(count) => quote!(#count),
            Self::Repeated => quote!(#REPEATED_WIDTH),
            Self::AtOnce => local("total").into_token_stream(),
        }
    }

    /// What tells a sweep that number: a generic argument, or a last one.
    pub fn arguments(self) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let directions = vec![self.directions()];
        if self == Self::AtOnce { (Vec::new(), directions) } else { (directions, Vec::new()) }
    }

    /// The type of a batch of `element`s.
    fn of(self, element: &Ty) -> Ty {
        let element = element.clone().into();
        if self == Self::AtOnce { Ty::Vec(element) } else { Ty::Array(element, Length::Inferred(0)) }
    }
}

/// A variable with a shadow for each direction.
pub struct Batch<'t> {
    name: Ident,
    ty: &'t Ty,
    zero: TokenStream,
    /// Its length at first, if it is a vector.
    len: TokenStream,
    /// Whether the sweep takes each shadow by reference.
    pub is_zone: bool,
    /// Whether the sweep writes it.
    mutable: bool,
}

impl<'t> Batch<'t> {
    pub fn of_param(sum: Sum<'t>, is_zone: bool, mutable: bool) -> Self {
        let Sum { name, ty, primal } = sum;
        Self { name, ty, zero: owned(ty, &primal, true), len: quote!(#primal.len()), is_zone, mutable }
    }

    pub fn of_result((ty, name): (&'t Ty, Ident), mutable: bool) -> Self {
        let is_zone = !ty.is_scalar();
        Self {
            name,
            ty,
            zero: quote!(<#ty as __rt::Blank>::blank()),
            len: quote!(0),
            is_zone,
            mutable: mutable || is_zone,
        }
    }

    /// The trace of an adjoint's seed.
    pub fn of_seed(ty: &'t Ty) -> Self {
        Self { zero: quote!(__rt::reached::<#ty>()), ..Self::of_result((ty, local("dseed")), false) }
    }

    /// Whether its storage comes from the thread's pool.
    fn is_pooled(&self, spread: Spread) -> bool {
        spread != Spread::AtOnce && matches!(self.ty, Ty::Slice(item) | Ty::Vec(item) if item.is_float())
    }

    pub fn release(&self, spread: Spread) -> Option<TokenStream> {
        let name = &self.name;
        self.is_pooled(spread).then(|| quote!(__rt::keep(#name);))
    }

    pub fn declare(&self, spread: Spread) -> TokenStream {
        let (Self { name, zero, len, .. }, directions, float) =
            (self, spread.directions(), self.ty.element());
        let zero = if self.is_pooled(spread) { quote!(__rt::scratch::<#float>(#len)) } else { zero.clone() };
        match spread {
            Spread::AtOnce => {
                quote!(let mut #name: __rt::Vec<_> = (0..#directions).map(|_| #zero).collect();)
            }
            _ => quote!(let mut #name: [_; #directions] = ::core::array::from_fn(|_| #zero);),
        }
    }

    /// Gives shadows that have references inside the type that the sweep takes. It comes after sowing.
    pub fn borrow_inside(&self, spread: Spread) -> Option<TokenStream> {
        let (name, inner) = (&self.name, local("inner"));
        let lend = |ty: &Ty| lent(ty, &quote!(#inner), self.mutable);
        let all = (!self.ty.is_plain())
            .then(|| map_inside(&spread.of(self.ty), &quote!(#name), self.mutable, lend))?;
        Some(quote!(let mut #name = #all;))
    }

    pub fn lend(&self, spread: Spread) -> TokenStream {
        let (name, inner, mutable) = (&self.name, local("inner"), self.mutable.then(|| quote!(mut)));
        let each = |ty: &Ty| borrow(ty, &quote!((*#inner)), self.mutable);
        let all = if self.is_zone {
            map_inside(&spread.of(self.ty), &quote!(#name), self.mutable, each)
        } else {
            quote!(#name)
        };
        quote!(&#mutable #all)
    }

    pub fn as_slice(&self) -> TokenStream {
        let name = &self.name;
        quote!(&mut #name[..])
    }
}

/// The arguments for `batches`, in a sweep's order: zones first.
pub fn lend_all<'b, 't: 'b>(
    batches: impl IntoIterator<Item = &'b Batch<'t>>,
    spread: Spread,
) -> Vec<TokenStream> {
    let (zones, values): (Vec<_>, Vec<_>) = batches.into_iter().partition(|batch| batch.is_zone);
    zones.into_iter().chain(values).map(|batch| batch.lend(spread)).collect()
}

/// The floats in one direction of `batches`.
pub fn count(batches: &[TokenStream]) -> TokenStream {
    quote!(0 #(+ __rt::count(#batches))*)
}

pub fn slices(batches: &[&Batch]) -> Vec<TokenStream> {
    batches.iter().map(|batch| batch.as_slice()).collect()
}

/// Seeds `batches` from the `passes` variable.
pub fn sow(batches: &[TokenStream]) -> TokenStream {
    let (passes, at) = (local("passes"), local("at"));
    quote!(let #at = 0; #(let #at = __rt::sow(&#passes, #at, #batches);)*)
}

/// The same as [`reap`], but a lone vector is handed over whole, which may save copying it.
pub fn reap_batches(batches: &[&Batch], spread: Spread) -> TokenStream {
    let (passes, slices) = (local("passes"), slices(batches));
    if !matches!(batches, [only] if only.is_pooled(spread)) {
        return reap(&slices);
    }
    let count = count(&slices);
    quote!(__rt::Passes::expect(&mut #passes, #count); __rt::reap_whole(&mut #passes, #(#slices)*);)
}

/// Hands `batches` to the `passes` variable.
pub fn reap(batches: &[TokenStream]) -> TokenStream {
    let (passes, at, count) = (local("passes"), local("at"), count(batches));
    quote! {
        __rt::Passes::expect(&mut #passes, #count);
        let #at = 0;
        #(let #at = __rt::reap(&mut #passes, #at, #batches);)*
    }
}
