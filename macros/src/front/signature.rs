//! A function's parameters and result, once their types are known, and how they are passed.

use super::convert::Converter;
use super::model::Viewed;
use super::spelling::{self, typed_inputs};
use crate::ir::{Const, Function, Layout, Pass, Pattern, Snippet, Ty};
use crate::options::{Options, Selection};
use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Error, ReturnType};

#[derive(Clone)]
pub struct Param {
    /// Its name, or a stand-in for a pattern.
    pub name: String,
    pub ty: Ty,
    pub active: bool,
    pub span: Span,
}

impl Param {
    /// The zone that stands for the parameter. Aggregates are lent even if the user takes them by value.
    /// Anything else is passed as a value.
    pub fn zone(&self) -> Option<(Pass, &Ty)> {
        match &self.ty {
            Ty::Ref(mutable, target) => Some((Pass { mutable: *mutable, optional: false }, target)),
            ty if ty.is_scalar() || ty.is_opaque() => None,
            ty => Some((Pass::SHARED, ty)),
        }
    }

    /// Whether it has a shadow that the sweeps use.
    pub fn has_shadow(&self) -> bool {
        self.active && self.ty.has_floats()
    }
}

#[derive(Clone)]
pub struct Signature {
    pub params: Vec<Param>,
    pub result: Ty,
    pub result_active: bool,
}

/// The parts of a result: tuples are split, and so is an `Option` or a `Result` around it all.
/// An aggregate is written to a zone that the caller lends.
pub fn result_parts(ty: &Ty) -> Vec<&Ty> {
    fn split(ty: &Ty) -> Vec<&Ty> {
        if let Ty::Tuple(fields) = ty { fields.iter().flat_map(split).collect() } else { vec![ty] }
    }
    match ty {
        Ty::Fallible(payload, error) => {
            [vec![&Ty::Bool], split(payload), error.as_deref().into_iter().collect()].concat()
        }
        _ => split(ty),
    }
}

pub fn is_returned_in_zone(part: &Ty) -> bool {
    part.is_plain() && !part.is_scalar()
}

impl Signature {
    pub fn new(sig: &syn::Signature, options: &Options, types: &mut Converter) -> Self {
        let params = spelling::params(sig, &options.selection).into_iter().map(|param| {
            let copy = Viewed::of(&param.input.ty).and_then(|viewed| {
                Some(Ty::Ref(viewed.is_mutable, types.record(viewed.owner, &viewed.arguments)?.into()))
            });
            let ty = copy.unwrap_or_else(|| types.in_memory(&param.input.ty));
            // A function that lists no mode takes what it can.
            let active = param.active && (ty.is_transparent() || !options.modes.is_empty());
            Param { name: param.name, ty, active, span: param.input.ty.span() }
        });
        let params = params.collect();
        let result = if let ReturnType::Type(_, ty) = &sig.output { types.convert(ty) } else { Ty::unit() };
        Self { params, result, result_active: spelling::active_result(sig).is_some() }
    }

    /// The same with other types, which are passed in the same way.
    pub fn map(&self, mut map: impl FnMut(&Ty) -> Ty) -> Self {
        let params = self.params.iter().map(|param| Param { ty: map(&param.ty), ..param.clone() }).collect();
        Self { params, result: map(&self.result), ..*self }
    }

    /// The activity of the function's zones and values, in the order of the IR's parameters.
    pub fn pattern(&self) -> Pattern {
        let (zones, values): (Vec<_>, Vec<_>) = self.params.iter().partition(|param| param.zone().is_some());
        let outputs = result_parts(&self.result).into_iter().filter(|part| is_returned_in_zone(part));
        Pattern {
            zones: zones.into_iter().map(Param::has_shadow).chain(outputs.map(Ty::has_floats)).collect(),
            values: values.into_iter().map(Param::has_shadow).collect(),
        }
    }

    /// A function with this signature's parameters, and results that are never computed.
    pub fn empty_function(&self) -> Function {
        let mut f = Function::default();
        f.usize(0);
        f.is_fallible = matches!(self.result, Ty::Fallible(..));
        for param in &self.params {
            match param.zone() {
                Some((pass, ty)) => f.add_zone_param(ty, pass, &param.name),
                None => f.add_value_param(&param.ty),
            }
        }
        for part in result_parts(&self.result) {
            if is_returned_in_zone(part) {
                f.add_zone_param(part, Pass::MUTABLE, "result");
                f.outputs += 1;
            } else {
                let never = if part.is_scalar() {
                    f.zero(part.clone())
                } else {
                    f.intern(Const::Expr(Snippet::new(quote::quote!(__rt::never()))), part.clone())
                };
                f.body.yields.push(never);
            }
        }
        f
    }

    /// The result, less any `Option` or `Result` around it.
    pub fn payload(&self) -> &Ty {
        if let Ty::Fallible(payload, _) = &self.result { payload } else { &self.result }
    }

    pub fn result_faults(&self, sig: &syn::Signature) -> Vec<Error> {
        let is_refused = super::spelling::mentions(&sig.output, "impl")
            || self.result_active && !self.payload().is_plain()
            || self.payload().any(&|ty| matches!(ty, Ty::Ref(..)) || ty.has_layout(Layout::Abstract));
        let ReturnType::Type(_, ty) = &sig.output else { return Vec::new() };
        is_refused
            .then(|| {
                Error::new_spanned(ty, "this result cannot be differentiated; return owned data, with `#[derive(Differentiable)]` on its structs and enums")
            })
            .into_iter()
            .collect()
    }

    /// What keeps a function with this signature from having derivatives.
    pub fn faults(&self, sig: &syn::Signature, selection: &Selection) -> Vec<Error> {
        let mut faults = Vec::new();
        if let Selection::Wrt(names) | Selection::Constant(names) = selection {
            for name in names {
                let fault = match self.params.iter().find(|param| name.unraw() == param.name) {
                    None => {
                        let known: Vec<_> =
                            self.params.iter().map(|param| format!("`{}`", param.name)).collect();
                        format!(
                            "`{}` has no parameter `{name}`; it has {}",
                            sig.ident,
                            if known.is_empty() { "none".into() } else { known.join(", ") }
                        )
                    }
                    Some(param) if !param.active && matches!(selection, Selection::Wrt(_)) => {
                        format!("`{name}` holds no floats; remove it from `wrt(..)`")
                    }
                    Some(_) => continue,
                };
                faults.push(Error::new(name.span(), fault));
            }
        }
        for (param, typed) in self.params.iter().zip(typed_inputs(sig)).filter(|(param, _)| param.active) {
            let (name, is_mutable) = (&param.name, matches!(param.ty, Ty::Ref(true, _)));
            let owned = param.zone().map_or(&param.ty, |(_, ty)| ty);
            let fault = if !param.ty.is_transparent() {
                format!(
                    "`{name}` cannot be active: its type is not `Differentiable`; put `#[derive(Differentiable)]` on the \
                     type, leave it out with `constant({name})`, or name the active parameters with `wrt(..)`"
                )
            } else if owned.any(&|ty| matches!(ty, Ty::Ref(mutable, _) if *mutable || is_mutable)) {
                format!("`{name}` cannot be active while it writes through inner references; use owned rows")
            } else if owned.any(&|ty| matches!(ty, Ty::Ref(_, target) if target.has_layout(Layout::Abstract)))
            {
                format!(
                    "`{name}` cannot be active while it holds references to values that are only known by their trait; use `Box`es"
                )
            } else {
                continue;
            };
            faults.push(Error::new_spanned(&typed.ty, fault));
        }
        faults.extend(self.result_faults(sig));
        if let Some(token) = &sig.asyncness {
            faults.push(Error::new_spanned(
                token,
                "an `async` function cannot be differentiated; move the arithmetic to a plain one",
            ));
        }
        if let syn::Safety::Unsafe(token) = &sig.safety {
            faults.push(Error::new_spanned(
                token,
                "an `unsafe` function cannot be differentiated; move the arithmetic to a safe one",
            ));
        }
        faults
    }
}
