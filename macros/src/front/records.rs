//! The types that have the derive, as records of the IR.

use super::convert::{Converter, Generics};
use super::names::Names;
use super::spelling::{is_plainly_inert, mentions};
use super::unit::Unit;
use crate::ir::{Definition, Field, Layout, Record, Snippet, Ty};
use crate::link;
use proc_macro2::TokenStream;
use std::rc::Rc;
use syn::{Item, Visibility};

pub fn is_skipped(field: &syn::Field) -> bool {
    field.attrs.iter().any(|attr| link::spelling(&attr.meta) == "differentiate(skip)")
}

/// The variants of an enum, or the one of a struct, which has no name.
pub fn variants(item: &Item) -> Vec<(Option<&syn::Ident>, &syn::Fields)> {
    match item {
        Item::Struct(item) => vec![(None, &item.fields)],
        Item::Enum(item) => {
            item.variants.iter().map(|variant| (Some(&variant.ident), &variant.fields)).collect()
        }
        _ => Vec::new(),
    }
}

fn parts(item: &Item) -> Option<(&syn::Ident, &Visibility, &syn::Generics)> {
    match item {
        Item::Struct(syn::ItemStruct { ident, vis, generics, .. })
        | Item::Enum(syn::ItemEnum { ident, vis, generics, .. }) => Some((ident, vis, generics)),
        _ => None,
    }
}

/// A value that is known by the trait `key`, and is written `path` here.
pub fn object(key: u128, name: &str, path: Option<TokenStream>) -> Ty {
    let definition = Definition {
        key,
        path: path.map(Snippet::new),
        ..Definition::new(name, Layout::Abstract, vec![Field::default()])
    };
    Record { definition: Rc::new(definition), arguments: Vec::new(), fields: vec![Ty::UNKNOWN] }.into()
}

/// Whether we know nothing of a type that stands in a field.
fn is_unseen(ty: &syn::Type, names: &Names, generics: &syn::Generics, converted: &Ty) -> bool {
    let is_derived = |name: &String| {
        names.origin.key_of_spelling(name).is_some() && mentions(ty, name.rsplit("::").next().unwrap_or(name))
    };
    !converted.is_plain()
        && !names.origin.answers.keys().any(is_derived)
        && !mentions(ty, "Self")
        && !generics.type_params().any(|param| mentions(ty, &param.ident.to_string()))
}

impl<'a> Unit<'a> {
    fn is_visible(&self, vis: &Visibility, names: &Names) -> bool {
        !names.origin.is_elsewhere
            || matches!(vis, Visibility::Public(_))
            || !names.origin.is_imported && link::spelling(vis) == "pub(crate)"
    }

    /// The types of the fields of a derived type that are not skipped, and that we cannot see into.
    pub fn unseen_field_types(&self, item: &Item) -> Vec<syn::Type> {
        let (Some((_, _, generics)), names) = (parts(item), self.home_names()) else { return Vec::new() };
        let fields = variants(item)
            .into_iter()
            .flat_map(|(_, fields)| fields)
            .filter(|field| !is_skipped(field) && !is_plainly_inert(&field.ty));
        let is_unseen = |ty: &syn::Type| {
            is_unseen(ty, &names, generics, &Converter::new(self, &names, &Generics::new()).in_memory(ty))
        };
        fields.map(|field| field.ty.clone()).filter(is_unseen).collect()
    }
}

impl<'a> Converter<'_, 'a> {
    /// The derived type `key`. `None` if it is not one, if it holds itself, or if it is private to another module.
    pub(super) fn record(&mut self, key: u128, arguments: &[&syn::GenericArgument]) -> Option<Ty> {
        let (item, names) = self.unit.derived(key).filter(|_| !self.enclosing.contains(&key))?;
        if names.origin.is_model {
            return self.modelled(key, item, &names, arguments);
        }
        let (name, vis, generics) = parts(item)?;
        let here = (!names.origin.is_elsewhere).then(|| quote::quote!(#name));
        let path = self.unit.home().spelling_of(key).or(here);
        if path.is_none() && !self.unit.is_visible(vis, &names) {
            self.unit.want(name);
            return None;
        }
        let bound = self.bind(generics, arguments);
        let arguments: Vec<_> = bound.iter().map(|(_, ty)| ty.clone()).collect();
        let bound: Generics = bound.into_iter().collect();
        let mut inside = self.inside(key, &names, &bound);
        let mut records: Vec<_> = variants(item)
            .into_iter()
            .map(|(variant, fields)| inside.fields(variant.unwrap_or(name), fields, generics))
            .collect();
        let (mut definition, fields) = if matches!(item, Item::Struct(_)) {
            records.pop()?
        } else {
            let names = records
                .iter()
                .map(|(variant, _)| Field { name: variant.name.clone(), ..Field::default() })
                .collect();
            let variant = |(definition, fields)| {
                let definition = Rc::new(Definition { layout: Layout::Variant, ..definition });
                Ty::Vec(Rc::new(Record { definition, arguments: Vec::new(), fields }.into()))
            };
            (
                Definition::new(&name.to_string(), Layout::Enum, names),
                records.into_iter().map(variant).collect(),
            )
        };
        (definition.key, definition.path, definition.lifetimes) =
            (key, path.map(Snippet::new), generics.lifetimes().count());
        let others = generics.params.iter().filter(|param| !matches!(param, syn::GenericParam::Lifetime(_)));
        definition.constants = others.map(|param| matches!(param, syn::GenericParam::Const(_))).collect();
        arguments.iter().all(Ty::is_plain).then(|| {
            Record { definition: self.unit.definition(key, || definition), arguments, fields }.into()
        })
    }

    fn fields(
        &mut self,
        name: &syn::Ident,
        fields: &syn::Fields,
        generics: &syn::Generics,
    ) -> (Definition, Vec<Ty>) {
        let convert = |(field, member): (&syn::Field, syn::Member)| {
            let ty = self.in_memory(&field.ty);
            // The derive has checked that an unseen type holds no floats.
            let is_inert = !ty.is_plain() && is_plainly_inert(&field.ty)
                || is_unseen(&field.ty, self.names, generics, &ty);
            let name = link::spelling(&member).trim_start_matches("r#").to_string();
            let is_visible = self.unit.is_visible(&field.vis, self.names).into();
            (Field { name, is_constant: is_skipped(field) || is_inert, is_visible }, ty)
        };
        let (fields, types) = fields.iter().zip(fields.members()).map(convert).unzip();
        (Definition::new(&name.to_string(), Layout::Struct, fields), types)
    }
}
