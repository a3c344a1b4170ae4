//! The types that models declare.
//!
//! One with `#[stands_for(path)]` is that real type: a struct with public fields, or a [grid](crate::ir::grid) if its
//! first field is a slice. Any other struct, such as a view, exists only as its fields.

use crate::front::convert::{Converter, Generics};
use crate::front::data::loose;
use crate::front::foreign::mark;
use crate::front::names::Names;
use crate::front::val::Val;
use crate::front::{Lower, Lowered};
use crate::ir::grid::{ITEMS, RANK_LIMIT};
use crate::ir::{Definition, Field, Layout, Length, Place, Record, Snippet, Ty};
use crate::link;
use std::rc::Rc;
use syn::{GenericArgument, Item};

impl<'a> Converter<'_, 'a> {
    pub(in crate::front) fn modelled(
        &mut self,
        key: u128,
        item: &syn::Item,
        names: &Names<'a>,
        arguments: &[&GenericArgument],
    ) -> Option<Ty> {
        let (Item::Struct(syn::ItemStruct { generics, .. }) | Item::Type(syn::ItemType { generics, .. })) =
            item
        else {
            return None;
        };
        let bound = self.bind(generics, arguments);
        let mut arguments: Vec<_> = bound.iter().map(|(_, ty)| ty.clone()).collect();
        let bound: Generics = bound.into_iter().collect();
        let mut inside = self.inside(0, names, &bound);
        let item = match item {
            Item::Type(alias) => return Some(inside.convert(&alias.ty)),
            Item::Struct(item) => item,
            _ => return None,
        };
        let mut fields: Vec<_> = item.fields.iter().map(|field| inside.convert(&field.ty)).collect();
        let definition = self.unit.definition(key, || definition(key, item));
        match definition.layout {
            Layout::Loose => {
                fields.push(Record { definition, arguments, fields: Vec::new() }.into());
                return Some(Ty::Tuple(fields.into()));
            }
            Layout::Grid => arguments.extend(fields.pop()),
            _ => {}
        }
        arguments.iter().all(Ty::is_plain).then(|| Record { definition, arguments, fields }.into())
    }
}

fn definition(key: u128, item: &syn::ItemStruct) -> Definition {
    let real = item.attrs.iter().find(|attr| attr.path().is_ident("stands_for"));
    let path =
        real.and_then(|attr| attr.meta.require_list().ok()).map(|list| Snippet::new(list.tokens.clone()));
    let layout = match item.fields.iter().next() {
        _ if path.is_none() => Layout::Loose,
        Some(syn::Field { ty: syn::Type::Slice(_), .. }) => Layout::Grid,
        _ => Layout::Struct,
    };
    let field = |member| Field { name: link::spelling(&member), is_visible: true.into(), ..Field::default() };
    let fields = match layout {
        Layout::Grid => vec![Field::default(); 1 + RANK_LIMIT],
        _ => item.fields.members().map(field).collect(),
    };
    let constants =
        item.generics.params.iter().map(|param| matches!(param, syn::GenericParam::Const(_))).collect();
    Definition {
        key,
        path,
        constants,
        is_model: true,
        ..Definition::new(&item.ident.to_string(), layout, fields)
    }
}

impl<'a> Lower<'a> {
    /// Builds a struct that only exists in models.
    pub(in crate::front) fn model_literal(
        &mut self,
        path: &syn::Path,
        given: Vec<(String, Val<'a>)>,
        rest: Option<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let Some(Ty::Tuple(types)) = self.named_type(path).filter(|ty| loose(ty).is_some()) else {
            return self.unsupported("a model can only build the structs that it declares");
        };
        let name = types[types.len() - 1].record().expect("it is loose");
        let mut fields = Vec::new();
        for (field, ty) in name.definition.fields.iter().zip(types.iter()) {
            let val = given.iter().find(|(name, _)| *name == field.name).map(|(_, val)| val.clone());
            let Some(val) = val.or_else(|| self.named_field(rest.clone()?, &field.name)) else {
                return self.unsupported(format!("the model leaves out the field `{}`", field.name));
            };
            fields.push(self.coerce(val, ty)?);
        }
        // Should unseen code need this value, the mark has the user's call pasted.
        let path = self.frame.call.map(|(site, _)| Snippet::new(mark(site)));
        let definition = Rc::new(Definition { path, ..Definition::clone(&name.definition) });
        fields.push(Val::Name(Record { definition, ..name.clone() }.into()));
        Ok(Val::Tuple(fields))
    }

    /// The `items` of a grid, or its `shape`, with a `usize` for each extent.
    pub(in crate::front) fn grid_field(&mut self, grid: &Place, name: &str) -> Option<Val<'a>> {
        match name {
            "items" => Some(Val::Place(grid.then(ITEMS))),
            "shape" => {
                let shape = self.types.deep(self.place_ty(grid).record()?.arguments.last()?);
                self.shape(grid, &shape, &mut (0..))
            }
            _ => None,
        }
    }

    fn shape(&mut self, grid: &Place, shape: &Ty, axes: &mut std::ops::RangeFrom<usize>) -> Option<Val<'a>> {
        match shape {
            Ty::Tuple(parts) => {
                parts.iter().map(|part| self.shape(grid, part, axes)).collect::<Option<_>>().map(Val::Tuple)
            }
            Ty::Array(_, Length::Known(rank)) => {
                let extents = axes.take(*rank).map(|axis| Val::Value(self.b.extent(grid, axis))).collect();
                self.list_of(shape, extents, false).ok()
            }
            Ty::Array(..) | Ty::Var(_) => {
                self.doubts.missed.push(shape.clone());
                None
            }
            _ => Some(Val::Value(
                match (axes.next()?, shape.record().filter(|_| shape.fixed_extent().is_some())) {
                    (_, Some(fixed)) => self.length_of(&fixed.arguments[0]),
                    (axis, None) => self.b.extent(grid, axis),
                },
            )),
        }
    }
}
