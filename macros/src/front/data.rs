//! Structs, enums and boxes: building them, and reaching their fields.
//!
//! A type with the derive lives in memory, as the user's own type. A struct without it is pasted, unless a derivative
//! turns out to need it. It is then a tuple of its fields, with a [`Val::Name`] at the end.

use super::fallible::Fallible;
use super::foreign::Pasted;
use super::spelling::last_name;
use super::val::Val;
use super::{Lower, Lowered};
use crate::ir::{Binary, Definition, Field, Layout, Op, Place, Reach, Record, Step, Ty, Use, Value};
use crate::link;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use std::rc::Rc;

/// The definition of a struct without the derive, given its type.
pub fn loose(ty: &Ty) -> Option<&Rc<Definition>> {
    let Ty::Tuple(fields) = ty else { return None };
    Some(&fields.last()?.record()?.definition).filter(|definition| definition.layout == Layout::Loose)
}

pub fn name_type(definition: &Rc<Definition>) -> Ty {
    Record { definition: definition.clone(), arguments: Vec::new(), fields: Vec::new() }.into()
}

/// A path less its last segment.
pub fn parent(path: &syn::Path) -> Option<syn::Path> {
    let segments = path.segments.iter().take(path.segments.len() - 1).cloned().collect();
    Some(syn::Path { segments, ..*path }).filter(|parent| !parent.segments.is_empty())
}

fn member(name: &str) -> TokenStream {
    name.parse::<usize>().map_or_else(
        |_| quote::format_ident!("r#{name}").into_token_stream(),
        |k| syn::Index::from(k).into_token_stream(),
    )
}

impl<'a> Lower<'a> {
    /// The derived struct that `path` builds, or the enum and its variant.
    pub(super) fn constructor(&mut self, path: &syn::Path) -> Option<(Ty, Option<usize>)> {
        let name = last_name(path);
        let variant = |ty: Ty| {
            Some(ty.record().filter(|record| record.layout() == Layout::Enum)?.position(&name)?)
                .map(|k| (ty.clone(), Some(k)))
        };
        if !name.starts_with(char::is_uppercase) {
            return None;
        }
        if let Some(ty) = self.named_type(path).filter(|ty| ty.has_layout(Layout::Struct)) {
            return Some((ty, None));
        }
        if let Some(owner) = parent(path) {
            return self.named_type(&owner).and_then(variant);
        }
        // An imported variant, of an enum that the item names.
        let origin = self.frame.names.origin.clone();
        let known = origin.answers.keys().filter(|spelling| origin.key_of_spelling(spelling).is_some());
        let mut found: Vec<_> =
            known.filter_map(|spelling| variant(self.named_type(&syn::parse_str(spelling).ok()?)?)).collect();
        found.pop().filter(|_| found.is_empty())
    }

    /// Builds a derived type. Any field that is not among `fields` comes from `rest`.
    pub(super) fn construct(
        &mut self,
        ty: Ty,
        variant: Option<usize>,
        fields: Vec<(String, Val<'a>)>,
        rest: Option<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let rest = rest
            .map(|rest| if self.is_foreign(&rest) { self.coerce(rest, &ty) } else { Ok(rest) })
            .transpose()?;
        let whole = self.temporary(ty);
        let place = variant.map_or(whole.clone(), |variant| self.set_variant(&whole, variant));
        let ty = self.place_ty(&place);
        for field in ty.record().iter().flat_map(|record| &record.definition.fields) {
            let given = fields
                .iter()
                .find(|(name, _)| name.trim_start_matches("r#") == field.name)
                .map(|(_, val)| val.clone());
            let val = given.or_else(|| self.named_field(rest.clone()?, &field.name));
            let (Some(target), Some(val)) = (self.named_field(Val::Place(place.clone()), &field.name), val)
            else {
                return self.expected("a value for each field");
            };
            self.assign(target, val)?;
        }
        Ok(Val::Temp(whole))
    }

    /// Gives a cleared enum or `Option` a variant, and returns the place of that variant's contents.
    pub(super) fn set_variant(&mut self, whole: &Place, variant: usize) -> Place {
        let (vector, one) = (whole.then(Step::Field(variant as u32)), self.b.usize(1));
        self.set_len(&vector, one);
        self.contents(whole, variant)
    }

    pub(super) fn contents(&mut self, whole: &Place, variant: usize) -> Place {
        whole.then(Step::Field(variant as u32)).then(Step::Index(self.b.usize(0)))
    }

    pub(super) fn has_variant(&mut self, whole: &Place, variant: usize) -> Value {
        let (len, zero) = (self.len(&whole.then(Step::Field(variant as u32))), self.b.usize(0));
        self.b.binary(Binary::Ne, len, zero)
    }

    /// An `Option` in memory as its parts, of which the payload can only be reached if there is one. Any other value stays.
    pub(super) fn opened(&mut self, val: Val<'a>) -> Val<'a> {
        match (&val, self.type_of(&val)) {
            (Val::Place(place) | Val::Temp(place), Ty::Fallible(ty, None)) => {
                let (ok, payload) =
                    (Val::Value(self.has_variant(place, 0)), Some(Val::Place(self.contents(place, 0))));
                Fallible { ok, payload, ty: Ty::clone(&ty), error: None }.into()
            }
            _ => val,
        }
    }

    /// Writes an `Option` to memory.
    pub(super) fn store_option(&mut self, place: &Place, option: Fallible<'a>) -> Lowered<()> {
        self.access(Op::Reset, &[], vec![place.clone()], None);
        let (some, Some(payload)) = (self.scalar(option.ok, &Ty::Bool)?, option.payload) else {
            return Ok(());
        };
        self.when(some, true, |lower| {
            let target = lower.set_variant(place, 0);
            lower.assign(Val::Place(target), payload.clone())
        })
    }

    /// A field of a struct or of a variant.
    pub(super) fn named_field(&mut self, base: Val<'a>, name: &str) -> Option<Val<'a>> {
        match (self.type_of(&base), base) {
            (ty, Val::Tuple(mut fields)) => {
                Some(fields.swap_remove(name_type(loose(&ty)?).record()?.position(name)?))
            }
            (Ty::Record(record), Val::Place(place) | Val::Temp(place))
                if matches!(record.layout(), Layout::Struct | Layout::Variant) =>
            {
                let position = record.position(name)?;
                let is_visible = &record.definition.fields[position].is_visible;
                is_visible.set(is_visible.get() || !self.frame.names.origin.is_elsewhere);
                Some(Val::Place(place.then(Step::Field(position as u32))))
            }
            (ty, sequence) if ty.element().is_some() && name == "items" && self.is_in_model() => {
                Some(sequence)
            }
            (ty, Val::Place(grid) | Val::Temp(grid)) if ty.has_layout(Layout::Grid) && self.is_in_model() => {
                self.grid_field(&grid, name)
            }
            _ => None,
        }
    }

    pub(super) fn struct_literal(&mut self, literal: &'a syn::ExprStruct) -> Lowered<Val<'a>> {
        let mut fields = Vec::new();
        for field in &literal.fields {
            fields.push((link::spelling(&field.member), self.operand(&field.expr)?));
        }
        let rest = literal.rest.as_deref().map(|rest| self.expr(rest)).transpose()?;
        match self.constructor(&literal.path).filter(|_| literal.qself.is_none()) {
            Some((ty, variant)) => self.construct(ty, variant, fields, rest),
            None if self.is_in_model() => self.model_literal(&literal.path, fields, rest),
            None => self.underived(&literal.path, fields, rest),
        }
    }

    /// Builds a struct without the derive.
    pub(super) fn underived(
        &mut self,
        path: &'a syn::Path,
        mut fields: Vec<(String, Val<'a>)>,
        rest: Option<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let (site, name) = (self.site(path), last_name(path));
        if self.hints.native.contains(&site) {
            self.doubts.loose.push(name.clone());
        }
        if !self.types.loose.contains(&name) {
            return self.paste_struct(path, fields, rest);
        }
        for field in rest
            .iter()
            .filter_map(|rest| loose(&self.type_of(rest)).cloned())
            .flat_map(|from| from.fields.clone())
            .collect::<Vec<_>>()
        {
            if fields.iter().all(|(name, _)| *name != field.name) {
                fields.extend(
                    rest.clone()
                        .and_then(|rest| self.named_field(rest, &field.name))
                        .map(|val| (field.name, val)),
                );
            }
        }
        if rest.is_some_and(|rest| loose(&self.type_of(&rest)).is_none()) {
            return self.paste_struct(path, fields, None).and(self.unsupported(needs_derive(&name)));
        }
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        let (names, mut values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        for (name, val) in names.iter().zip(&values).filter(|_| !self.frame.names.origin.is_elsewhere) {
            // Only rustc knows which type the field gives a literal.
            let (ty, member) = (self.type_of(val), member(name.trim_start_matches("r#")));
            self.doubts
                .typed
                .extend(self.types.kind(&ty).map(|_| (quote!(#path { #member: field, .. }), ty)));
        }
        let fields = names
            .into_iter()
            .map(|name| Field { name: name.trim_start_matches("r#").into(), ..Field::default() });
        let path = Some(crate::ir::Snippet::new(self.scoped(path.to_token_stream())));
        let definition = Definition { path, ..Definition::new(&name, Layout::Loose, fields.collect()) };
        values.push(Val::Name(name_type(&Rc::new(definition))));
        self.read(Val::Tuple(values))
    }

    fn paste_struct(
        &mut self,
        path: &'a syn::Path,
        fields: Vec<(String, Val<'a>)>,
        rest: Option<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let (site, name) = (self.site(path), last_name(path));
        self.doubts.literals.extend(fields.iter().any(|(_, val)| self.may_be_active(val)).then_some(site));
        let mut parts = Vec::new();
        for (name, val) in fields {
            let (member, val) = (member(name.trim_start_matches("r#")), self.quote(val)?);
            parts.push(quote!(#member: #val,));
        }
        let rest = rest.map(|rest| self.quote_place(rest, Use::Move)).transpose()?.into_iter();
        let (code, pasted) = (
            self.scoped(quote!(#path)),
            Pasted { retry: Some(site), ..Pasted::new(Reach::Local, needs_derive(&name)) },
        );
        let ty = if path.segments.len() == 1 {
            Ty::Opaque(Some(crate::ir::Snippet::elsewhere(&name)))
        } else {
            self.origin(path)
        };
        Ok(self.paste(quote!((#code { #(#parts)* #(..#rest)* })), ty, pasted))
    }

    /// `Box::new(inside)`
    pub(super) fn boxed(&mut self, inside: Val<'a>) -> Lowered<Val<'a>> {
        let place = self.temporary(Record::boxed(self.type_of(&inside)));
        self.assign(Val::Place(place.then(Step::Field(0))), inside).map(|()| Val::Temp(place))
    }

    /// What is in a `Box`.
    pub(super) fn unboxed(&self, val: &Val<'a>) -> Option<Val<'a>> {
        let (Val::Place(place) | Val::Temp(place)) = val else { return None };
        self.place_ty(place).has_layout(Layout::Box).then(|| Val::Place(place.then(Step::Field(0))))
    }
}

pub fn needs_derive(name: &str) -> String {
    format!("cannot differentiate a value kept in `{name}`; put `#[derive(Differentiable)]` on its type")
}

/// The code that puts a struct without the derive together again.
pub fn quote_loose(definition: &Definition, fields: &[TokenStream]) -> TokenStream {
    let (path, members) = (&definition.path, definition.fields.iter().map(|field| member(&field.name)));
    quote!((#path { #(#members: #fields),* }))
}
