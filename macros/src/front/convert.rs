//! From types as they are spelt to types of the IR.

use super::infer::{Inference, Kind};
use super::model::is_modelled;
use super::names::Names;
use super::records::object;
use super::spelling::{self, is_bare_or_std, last_name, literal_length, payload_of, peel};
use super::unit::Unit;
use crate::expand::desugar::core_type;
use crate::ir::{Length, Record, Snippet, Ty};
use crate::link;
use quote::{ToTokens, quote};
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;
use syn::{Expr, GenericArgument, Type};

/// What generic parameters stand for. A constant one is the length of an array type.
pub type Generics = HashMap<String, Ty>;

/// How deeply aliases and records may nest. A cyclic alias ends here.
const DEPTH_LIMIT: usize = 32;

/// Converts the types of one scope.
pub struct Converter<'s, 'a> {
    pub unit: &'s Unit<'a>,
    pub names: &'s Names<'a>,
    pub generics: &'s Generics,
    /// While a body is lowered, what is left out is inferred.
    pub inference: Option<&'s mut Inference>,
    /// The keys of the records that are being converted, and a zero for each alias.
    pub enclosing: Vec<u128>,
    /// A path in an expression with no arguments has them all inferred, whatever their defaults.
    pub takes_defaults: bool,
}

pub fn constant_argument(length: Length) -> Ty {
    Ty::Array(Rc::new(Ty::Bool), length)
}

impl<'s, 'a> Converter<'s, 'a> {
    pub fn new(unit: &'s Unit<'a>, names: &'s Names<'a>, generics: &'s Generics) -> Self {
        Self { unit, names, generics, inference: None, enclosing: Vec::new(), takes_defaults: true }
    }

    /// A converter for the inside of the record `key`, or of an alias.
    pub fn inside<'t>(
        &'t mut self,
        key: u128,
        names: &'t Names<'a>,
        generics: &'t Generics,
    ) -> Converter<'t, 'a> {
        let enclosing = [&self.enclosing[..], &[key]].concat();
        Converter {
            unit: self.unit,
            names,
            generics,
            inference: self.inference.as_deref_mut(),
            enclosing,
            takes_defaults: true,
        }
    }

    /// Converts a type. Whatever owns something opaque is opaque as a whole.
    pub fn convert(&mut self, ty: &Type) -> Ty {
        let converted = match spelling::peel_type(ty) {
            Type::Infer(_) => return self.inferred(),
            Type::Reference(to) => {
                return Ty::Ref(to.mutability.is_some(), Rc::new(self.in_memory(&to.elem)));
            }
            Type::Slice(slice) => return Ty::Slice(Rc::new(self.in_memory(&slice.elem))),
            Type::Tuple(tuple) => Ty::Tuple(tuple.elems.iter().map(|field| self.convert(field)).collect()),
            Type::Array(array) => Ty::Array(Rc::new(self.convert(&array.elem)), self.length(&array.len)),
            // Whatever is passed for these keeps its own type.
            Type::ImplTrait(_) | Type::FnPtr(_) if self.inference.is_some() => return self.inferred(),
            Type::TraitObject(dynamic) => match spelling::traits(&dynamic.bounds)
                .find_map(|path| self.unit.trait_key(self.names, path))
            {
                Some(_) if self.inference.is_some() && self.enclosing.is_empty() => return self.inferred(),
                Some(key) => object(
                    key,
                    &format!("dyn {}", dynamic.bounds.to_token_stream()),
                    self.is_here(ty).then(|| quote!((#dynamic))),
                ),
                None if self.inference.is_some() && spelling::is_function(ty) => return self.inferred(),
                None => Ty::UNKNOWN,
            },
            Type::Path(_) if let Some(payload) = payload_of(ty, "Result") => {
                let error =
                    self.opaque(&syn::parse_quote!(::core::option::Option<<#ty as __rt::Fallible>::Error>));
                let payload = self.convert(payload);
                return if payload.is_transparent() {
                    Ty::Fallible(Rc::new(payload), Some(Rc::new(error)))
                } else {
                    self.opaque(ty)
                };
            }
            Type::Path(named) if named.qself.is_none() => match self.named(&named.path) {
                Some(generic)
                    if self.generics.contains_key(&link::spelling(&named.path))
                        || generic.is_early()
                        || self.names.origin.is_model
                        || self.inference.is_some() && self.enclosing.is_empty() && is_modelled(&generic) =>
                {
                    return generic;
                }
                Some(found) => found,
                None if self
                    .inference
                    .as_ref()
                    .is_some_and(|types| types.loose.contains(&last_name(&named.path))) =>
                {
                    return self.inferred();
                }
                None => Ty::UNKNOWN,
            },
            _ => Ty::UNKNOWN,
        };
        let is_models_own = self.names.origin.is_model && matches!(converted, Ty::Tuple(_));
        if converted.is_transparent() || is_models_own { converted } else { self.opaque(ty) }
    }

    /// Converts a type that is laid out in the user's memory, where a `Result` cannot be split.
    pub fn in_memory(&mut self, ty: &Type) -> Ty {
        Some(self.convert(ty))
            .filter(|converted| !matches!(converted, Ty::Fallible(_, Some(_))))
            .unwrap_or_else(|| self.opaque(ty))
    }

    /// The type that `path` names, if we know it.
    pub fn named(&mut self, path: &syn::Path) -> Option<Ty> {
        let (spelt, last) = (link::spelling(&link::bare(path)), path.segments.last()?);
        let arguments: Vec<_> = match &last.arguments {
            syn::PathArguments::AngleBracketed(given) => {
                given.args.iter().filter(|arg| !matches!(arg, GenericArgument::Lifetime(_))).collect()
            }
            _ => Vec::new(),
        };
        if let Some(generic) = self.generics.get(&spelt) {
            return Some(generic.clone());
        }
        if let Some(&alias) = self.names.aliases.get(&spelt).filter(|_| self.enclosing.len() < DEPTH_LIMIT) {
            let (generics, names) =
                (self.bind(&alias.generics, &arguments).into_iter().collect(), self.names);
            return Some(self.inside(0, names, &generics).convert(&alias.ty));
        }
        if let Some(key) = self.names.origin.key_of(path).filter(|_| self.enclosing.len() < DEPTH_LIMIT) {
            return self.record(key, &arguments);
        }
        let is_function =
            matches!(arguments[..], [GenericArgument::Type(inside)] if spelling::is_function(inside));
        let mut only =
            || if let [GenericArgument::Type(ty)] = arguments[..] { Some(self.convert(ty)) } else { None };
        match &*last_name(Some(path).filter(|path| is_bare_or_std(path))?) {
            "Vec" => Some(Ty::Vec(Rc::new(only()?))),
            "Option" => Some(Ty::Fallible(Rc::new(only()?), None)),
            "Box" if is_function => None,
            "Box" => only()
                .filter(|inside| inside.is_plain() && !matches!(inside, Ty::Slice(_)))
                .map(Record::boxed),
            name => Ty::named(name),
        }
    }

    /// What each of `generics` stands for, given a path's `arguments`.
    pub fn bind(&mut self, generics: &syn::Generics, arguments: &[&GenericArgument]) -> Vec<(String, Ty)> {
        let (mut arguments, mut bound) = (arguments.iter(), Vec::<(String, Ty)>::new());
        for param in &generics.params {
            let Some(name) = crate::expand::generic_argument(param) else { continue };
            let ty = match (param, arguments.next()) {
                (syn::GenericParam::Type(_), Some(GenericArgument::Type(given))) => self.convert(given),
                (syn::GenericParam::Type(_), Some(_)) => Ty::UNKNOWN,
                (syn::GenericParam::Type(param), None) => {
                    match param.default.as_ref().filter(|_| self.takes_defaults) {
                        Some((_, default)) => {
                            self.inside(0, self.names, &bound.iter().cloned().collect()).convert(default)
                        }
                        None => self.inferred(),
                    }
                }
                (_, given) => constant_argument(
                    self.length(
                        &given
                            .and_then(|given| syn::parse2(given.to_token_stream()).ok())
                            .unwrap_or_else(|| syn::parse_quote!(_)),
                    ),
                ),
            };
            bound.push((name.to_string(), ty));
        }
        bound
    }

    pub fn length(&mut self, length: &Expr) -> Length {
        let (length, text) = (peel(length), link::spelling(peel(length)));
        let constant = self.names.constants.get(&text).and_then(|constant| constant.value);
        match (self.generics.get(&text), literal_length(constant.unwrap_or(length))) {
            (Some(Ty::Array(_, length)), ..) => length.clone(),
            (_, Some(known)) => Length::Known(known),
            _ if text == "_"
                && let Some(types) = &mut self.inference =>
            {
                types.fresh_length()
            }
            _ if self.is_here(length) => {
                Length::Expr(Snippet::new(self.names.with_local_constants(length.to_token_stream())))
            }
            _ => {
                let mut generics: Vec<_> =
                    self.generics.iter().filter(|(name, _)| spelling::mentions(length, name)).collect();
                generics.sort_by_key(|&(name, _)| name);
                let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one((
                    self.names.origin.key,
                    text,
                    generics,
                ));
                Length::Inferred(hash as u32 | 1 << 31)
            }
        }
    }

    fn inferred(&mut self) -> Ty {
        self.inference.as_mut().map_or(Ty::UNKNOWN, |types| types.fresh(Kind::Any))
    }

    /// Whether `code` means the same in the sweeps.
    fn is_here(&self, code: &impl ToTokens) -> bool {
        let is_replaced =
            |(name, ty): (&String, &Ty)| ty.to_string() != *name && spelling::mentions(code, name);
        !self.names.origin.is_elsewhere && !self.generics.iter().any(is_replaced)
    }

    pub fn opaque(&mut self, ty: &Type) -> Ty {
        let is_inside = self.inference.is_some() || !self.enclosing.is_empty();
        let is_nameless = is_inside && ["impl", "Self"].iter().any(|word| spelling::mentions(ty, word));
        if is_nameless || !self.is_here(ty) {
            let name =
                if let Type::Path(named) = core_type(ty) { last_name(&named.path) } else { "_".into() };
            return Ty::Opaque(Some(Snippet::elsewhere(&name)));
        }
        let spelt = Ty::Opaque(Some(Snippet::new(ty.to_token_stream())));
        if is_inside { spelt.without_lifetimes() } else { spelt }
    }
}
