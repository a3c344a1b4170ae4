//! The check that no active value leaves through one annotated function and comes back through another.

use super::handle_name;
use crate::analysis::activity::Contact;
use crate::analysis::contact::{Dealing, Party};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

/// Tells callers how the function of `key` deals with the world, and has rustc check its own calls.
pub fn contact(key: u128, dealings: &[Dealing]) -> TokenStream {
    let bits = |dealing: &Dealing, depth: TokenStream| {
        let mask = if dealing.matters { quote!(u8::MAX) } else { quote!(!__rt::LISTENS) };
        match dealing.party {
            Party::Own(Contact { leaks, listens }) => {
                quote!((__rt::ACTS | #leaks as u8 * __rt::LEAKS | #listens as u8 * __rt::LISTENS) & #mask)
            }
            Party::Linked(callee) => quote!(__rt::contact::<#callee, #depth, _>() & #mask),
            Party::Visible(..) => quote!(0),
        }
    };
    let [all, linked, now] = ["all", "linked", "now"].map(|name| Ident::new(name, Span::mixed_site()));
    // Activity analysis has already checked the function's own dealings against each other.
    let steps = dealings.iter().map(|dealing| {
        let (bits, is_own) = (bits(dealing, quote!(__rt::FullDepth)), matches!(dealing.party, Party::Own(_)));
        let (before, after) = if is_own { (&linked, quote!(0)) } else { (&all, quote!(#now)) };
        quote_spanned!(dealing.span=> let #now = #bits; __rt::check_contact(#before, #now); let (#all, #linked) = (#all | #now, #linked | #after);)
    });
    let is_checked =
        dealings.len() > 1 && dealings.iter().any(|dealing| matches!(dealing.party, Party::Linked(_)));
    let check = is_checked.then(|| quote!(const _: () = { let (#all, #linked) = (0, 0); #(#steps)* };));
    let mut parts: Vec<_> = dealings.iter().map(|dealing| bits(dealing, quote!(D))).collect();
    parts.sort_by_cached_key(ToString::to_string);
    parts.dedup_by_key(|part| part.to_string());
    let (handle, within) = (handle_name(key), format_ident!("__Within{key:x}"));
    quote! {
        #check
        pub struct #within<D>(D);
        impl<D: __rt::Depth> __rt::Contact for #within<D> {
            const BITS: u8 = 0 #(| #parts)*;
        }
        impl __rt::Deals for #handle {
            type Within<D: __rt::Depth> = #within<D>;
        }
    }
}
