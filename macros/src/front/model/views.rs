//! Parameters that are views of matrices or arrays. The public functions copy each into an owned one for the sweeps.

use crate::front::spelling::peel_type;
use crate::link::library;
use crate::link::registry::Answer;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::{GenericArgument, PathArguments, Type};

/// A type that is spelt as a view, or as a reference to one.
pub struct Viewed<'t> {
    library: Ident,
    name: String,
    /// Its arguments, less any lifetime.
    pub arguments: Vec<&'t GenericArgument>,
    pub is_mutable: bool,
    pub is_borrowed: bool,
    /// The key of the type that owns such items.
    pub owner: u128,
}

impl<'t> Viewed<'t> {
    pub fn of(ty: &'t Type) -> Option<Self> {
        let reference = if let Type::Reference(to) = peel_type(ty) { Some(to) } else { None };
        let Type::Path(named) = peel_type(reference.map_or(ty, |to| &to.elem)) else { return None };
        let last = named.path.segments.last()?;
        let name = Some(last.ident.to_string())
            .filter(|name| name.contains("View") || name.starts_with("ArrayRef"))?;
        let library = if name.starts_with("Array") { "ndarray" } else { "nalgebra" };
        let names = library::names(library).filter(|names| names.contains_key(&name))?;
        let (PathArguments::AngleBracketed(given), Answer::Item(owner)) =
            (&last.arguments, names.get(&owned_name(&name))?)
        else {
            return None;
        };
        Some(Self {
            library: format_ident!("{library}"),
            arguments: given
                .args
                .iter()
                .filter(|argument| !matches!(argument, GenericArgument::Lifetime(_)))
                .collect(),
            is_mutable: reference.map_or(name.contains("Mut"), |to| to.mutability.is_some()),
            is_borrowed: reference.is_some(),
            owner: *owner,
            name,
        })
    }

    /// The type that owns such items. `hidden` is the path of the runtime's hidden module.
    pub fn owned(&self, hidden: &TokenStream) -> TokenStream {
        self.spelt(hidden, &owned_name(&self.name))
    }

    /// The view through which they can be changed.
    pub fn writable(&self, hidden: &TokenStream) -> TokenStream {
        self.spelt(hidden, &self.name.replace("ViewMut", "View").replace("View", "ViewMut"))
    }

    fn spelt(&self, hidden: &TokenStream, name: &str) -> TokenStream {
        let (library, name, arguments) = (&self.library, format_ident!("{name}"), &self.arguments);
        let lifetime = name.to_string().contains("View").then(|| quote!('_,));
        quote!(#hidden::#library::#name<#lifetime #(#arguments),*>)
    }

    /// The argument for the plain function, given a reference to the owned form.
    pub fn argument(&self, owned: &TokenStream) -> TokenStream {
        let (mutable, library) = (self.is_mutable.then(|| quote!(mut)), &self.library);
        let view = if self.name.contains("Mut") { quote!(view_mut) } else { quote!(view) };
        match (self.name.contains("View"), self.is_borrowed) {
            (false, _) => owned.clone(),
            (true, false) => quote!(__rt::#library::#view(#owned)),
            (true, true) => quote!(&#mutable __rt::#library::#view(#owned)),
        }
    }
}

fn owned_name(view: &str) -> String {
    ["ViewMut", "View", "Ref"].into_iter().fold(view.into(), |name, part| name.replace(part, ""))
}
