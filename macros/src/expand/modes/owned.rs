//! Shadows that a public function makes itself. They are owned, and are lent to a sweep in their parameter's type.

use crate::expand::public::local;
use crate::ir::Ty;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// The owned form of the `ty` that `value` refers to, with its floats zeroed or as they are.
pub fn owned(ty: &Ty, value: &TokenStream, is_zeroed: bool) -> TokenStream {
    let inner = local("inner");
    match ty {
        Ty::Ref(_, target) => owned(target, &quote!((&**#value)), is_zeroed),
        Ty::Slice(element) if element.is_plain() => quote!(__rt::rebuilt_all::<#is_zeroed, _>(#value)),
        _ if ty.is_plain() => quote!(__rt::Differentiable::rebuilt::<#is_zeroed>(#value)),
        _ => map_inside(ty, value, false, |ty| owned(ty, &quote!(#inner), is_zeroed)),
    }
}

/// The shadow of a `ty`, borrowed from its owned form, to which `owned` refers. What is not behind a reference is copied.
pub fn lent(ty: &Ty, owned: &TokenStream, mutable: bool) -> TokenStream {
    let inner = local("inner");
    match ty {
        Ty::Ref(_, target) => borrow(target, &quote!((*#owned)), mutable),
        _ if ty.is_plain() => quote!(__rt::duplicate(#owned)),
        _ => map_inside(ty, owned, mutable, |ty| lent(ty, &quote!(#inner), mutable)),
    }
}

/// A reference to the `ty` at `place`, where a slice may be a vector.
pub fn borrow(ty: &Ty, place: &TokenStream, mutable: bool) -> TokenStream {
    let (mutable, range) = (mutable.then(|| quote!(mut)), matches!(ty, Ty::Slice(_)).then(|| quote!([..])));
    quote!((&#mutable #place #range))
}

/// A container like `value`, with what `map` makes of a reference, called `inner`, to each part.
pub fn map_inside(
    ty: &Ty,
    value: &TokenStream,
    mutable: bool,
    map: impl Fn(&Ty) -> TokenStream,
) -> TokenStream {
    let (inner, pick) = (local("inner"), |shared: &str, other: &str| {
        format_ident!("{}", if mutable { other } else { shared })
    });
    let (method, part, end) = match ty {
        Ty::Fallible(payload, _) => (pick("as_ref", "as_mut"), map(payload), quote!()),
        Ty::Array(element, _) => (pick("each_ref", "each_mut"), map(element), quote!()),
        Ty::Tuple(fields) => {
            let (parts, positions, mutable) = (
                fields.iter().map(map),
                (0..fields.len()).map(syn::Index::from),
                mutable.then(|| quote!(mut)),
            );
            return quote!((#({ let #inner = &#mutable #value.#positions; #parts },)*));
        }
        _ => (pick("iter", "iter_mut"), map(&ty.element_or_unknown()), quote!(.collect::<__rt::Vec<_>>())),
    };
    quote!(#value.#method().map(|#inner| #part)#end)
}

/// A variable for the adjoint of something, which starts at zero.
pub struct Sum<'t> {
    pub name: Ident,
    pub ty: &'t Ty,
    /// A reference to what it is the adjoint of.
    pub primal: TokenStream,
}

impl Sum<'_> {
    pub fn declare(&self) -> TokenStream {
        let (name, zero) = (&self.name, owned(self.ty, &self.primal, true));
        let lent = (!self.ty.is_plain()).then(|| lent(self.ty, &quote!(#name), true)).into_iter();
        quote!(let mut #name = #zero; #(let #name = &mut #name; let mut #name = #lent;)*)
    }

    pub fn lend(&self) -> TokenStream {
        let name = &self.name;
        borrow(self.ty, &quote!(#name), true)
    }

    /// The variable as a batch of one.
    pub fn as_batch(&self) -> TokenStream {
        let name = &self.name;
        quote!(::core::slice::from_mut(&mut #name))
    }

    /// Its owned form.
    pub fn finish(&self) -> TokenStream {
        let name = &self.name;
        if self.ty.is_plain() { quote!(#name) } else { owned(self.ty, &quote!((&#name)), false) }
    }
}
