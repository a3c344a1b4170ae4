//! Types as they are spelt, and what a signature's spelling says about activity.

use crate::ir::{Const, Function, Length, Pass, Pattern, Snippet, Ty};
use crate::options::Selection;
use proc_macro2::Span;
use quote::ToTokens;
use std::rc::Rc;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Error, Expr, FnArg, GenericArgument, Pat, PathArguments, ReturnType, Type};

/// What the names in a type stand for.
pub trait TypeScope {
    /// The target of a visible alias.
    fn alias(&mut self, name: &syn::Ident) -> Option<Ty>;
    /// An array length that is not a literal.
    fn length(&mut self, length: &Expr) -> Length;
    /// `_`
    fn inferred(&mut self) -> Ty {
        Ty::UNKNOWN
    }
    fn opaque(&mut self, ty: &Type) -> Ty {
        Ty::Opaque(Some(Snippet::new(ty.to_token_stream())))
    }
}

/// The expression inside any parentheses, visible or left by a macro.
pub fn peel(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => peel(&inner.expr),
        Expr::Group(inner) => peel(&inner.expr),
        _ => expr,
    }
}

pub fn literal_length(length: &Expr) -> Option<usize> {
    let Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(int), .. }) = peel(length) else { return None };
    int.base10_parse().ok()
}

pub fn type_arguments(arguments: &PathArguments) -> Vec<&Type> {
    let PathArguments::AngleBracketed(arguments) = arguments else { return Vec::new() };
    arguments
        .args
        .iter()
        .filter_map(|arg| if let GenericArgument::Type(ty) = arg { Some(ty) } else { None })
        .collect()
}

/// Whether `path` is a bare name or leads into the standard library.
pub fn is_bare_or_std(path: &syn::Path) -> bool {
    path.segments.len() == 1 || ["std", "core", "alloc"].iter().any(|root| path.segments[0].ident == root)
}

/// The `T` of a type that is spelt `name<T, ..>`.
pub fn payload_of<'t>(ty: &'t Type, name: &str) -> Option<&'t Type> {
    let Type::Path(named) = ty else { return None };
    type_arguments(&named.path.segments.last().filter(|last| last.ident == name)?.arguments).first().copied()
}

fn fallible(payload: Ty, error: Option<Rc<Ty>>, ty: &Type, scope: &mut impl TypeScope) -> Ty {
    if payload.is_transparent() { Ty::Fallible(Rc::new(payload), error) } else { scope.opaque(ty) }
}

/// Converts a type that is laid out in the user's memory, where an `Option` or a `Result` cannot be split.
fn in_memory(ty: &Type, scope: &mut impl TypeScope) -> Ty {
    Some(convert(ty, scope))
        .filter(|converted| !matches!(converted, Ty::Fallible(..)))
        .unwrap_or_else(|| scope.opaque(ty))
}

/// Whether a type is spelt as a function or a closure.
pub fn is_function(ty: &Type) -> bool {
    match ty {
        Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
        | Type::TraitObject(syn::TypeTraitObject { bounds, .. }) => {
            bounds.iter().any(|bound| call_arguments(bound).is_some())
        }
        ty => matches!(ty, Type::FnPtr(_)),
    }
}

/// The parameter types in the `Fn` bound that `sig` puts on `ty`.
pub fn call_inputs<'s>(sig: &'s syn::Signature, ty: &'s Type) -> Vec<&'s Type> {
    let name = ty.to_token_stream().to_string();
    let declared = sig.generics.type_params().filter(|param| param.ident == name).map(|param| &param.bounds);
    let predicates =
        sig.generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|predicate| {
            match predicate {
                syn::WherePredicate::Type(bounded)
                    if bounded.bounded_ty.to_token_stream().to_string() == name =>
                {
                    Some(&bounded.bounds)
                }
                _ => None,
            }
        });
    let written = if let Type::ImplTrait(bounded) = ty { Some(&bounded.bounds) } else { None };
    let call = declared.chain(predicates).chain(written).flatten().find_map(call_arguments);
    call.into_iter().flat_map(|call| &call.inputs).map(|input| &input.ty).collect()
}

fn call_arguments(bound: &syn::TypeParamBound) -> Option<&syn::ParenthesizedGenericArguments> {
    let syn::TypeParamBound::Trait(bound) = bound else { return None };
    if let PathArguments::Parenthesized(call) = &bound.path.segments.last()?.arguments {
        Some(call)
    } else {
        None
    }
}

/// A type with `'_` for each named lifetime but `'static`, for use outside the function that declares them.
pub fn without_lifetimes(tokens: proc_macro2::TokenStream) -> proc_macro2::TokenStream {
    struct Eraser;
    impl syn::visit_mut::VisitMut for Eraser {
        fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
            if lifetime.ident != "static" {
                *lifetime = syn::Lifetime::new("'_", lifetime.span());
            }
        }
    }
    let Ok(mut ty) = syn::parse2::<Type>(tokens.clone()) else { return tokens };
    syn::visit_mut::VisitMut::visit_type_mut(&mut Eraser, &mut ty);
    ty.into_token_stream()
}

/// Converts a type. Whatever owns something opaque is opaque as a whole.
pub fn convert(ty: &Type, scope: &mut impl TypeScope) -> Ty {
    let converted = match ty {
        Type::Paren(inner) if !matches!(*inner.elem, Type::TraitObject(_) | Type::ImplTrait(_)) => {
            convert(&inner.elem, scope)
        }
        Type::Group(inner) => convert(&inner.elem, scope),
        Type::Infer(_) => return scope.inferred(),
        Type::Reference(to) => return Ty::Ref(to.mutability.is_some(), Rc::new(in_memory(&to.elem, scope))),
        Type::Slice(slice) => return Ty::Slice(Rc::new(in_memory(&slice.elem, scope))),
        Type::Tuple(tuple) => Ty::Tuple(tuple.elems.iter().map(|field| convert(field, scope)).collect()),
        Type::Array(array) => {
            let length = literal_length(&array.len).map_or_else(|| scope.length(&array.len), Length::Known);
            Ty::Array(Rc::new(convert(&array.elem, scope)), length)
        }
        Type::Path(_) if let Some(payload) = payload_of(ty, "Result") => {
            let error =
                scope.opaque(&syn::parse_quote!(::core::option::Option<<#ty as __rt::Fallible>::Error>));
            return fallible(convert(payload, scope), Some(Rc::new(error)), ty, scope);
        }
        Type::Path(named) if named.qself.is_none() && is_bare_or_std(&named.path) => {
            let last = &named.path.segments[named.path.segments.len() - 1];
            match (last.ident.to_string().as_str(), &type_arguments(&last.arguments)[..]) {
                ("Vec", [element]) => Ty::Vec(Rc::new(convert(element, scope))),
                ("Option", [payload]) => return fallible(convert(payload, scope), None, ty, scope),
                (name, []) => scope.alias(&last.ident).or_else(|| Ty::named(name)).unwrap_or(Ty::UNKNOWN),
                _ => Ty::UNKNOWN,
            }
        }
        _ => Ty::UNKNOWN,
    };
    if converted.is_transparent() { converted } else { scope.opaque(ty) }
}

/// Whether the spelling alone shows that a type holds no float.
fn is_plainly_inert(ty: &Type) -> bool {
    const LEAVES: &[&str] = &["bool", "char", "str", "String", "u128", "i128"];
    const CONTAINERS: &[&str] = &[
        "Vec",
        "VecDeque",
        "LinkedList",
        "BinaryHeap",
        "HashMap",
        "HashSet",
        "BTreeMap",
        "BTreeSet",
        "Option",
        "Result",
        "Box",
        "Rc",
        "Arc",
        "Cow",
        "Cell",
        "RefCell",
        "Range",
        "RangeInclusive",
    ];
    match ty {
        Type::Paren(syn::TypeParen { elem, .. })
        | Type::Group(syn::TypeGroup { elem, .. })
        | Type::Reference(syn::TypeReference { elem, .. })
        | Type::Slice(syn::TypeSlice { elem, .. })
        | Type::Array(syn::TypeArray { elem, .. }) => is_plainly_inert(elem),
        Type::Tuple(tuple) => tuple.elems.iter().all(is_plainly_inert),
        Type::Never(_) => true,
        Type::Path(named) => named.path.segments.last().is_some_and(|last| {
            let (name, arguments) = (last.ident.to_string(), type_arguments(&last.arguments));
            // An error is never differentiated, whatever its type.
            let held = if name == "Result" { &arguments[..arguments.len().min(1)] } else { &arguments[..] };
            Ty::named(&name).is_some_and(|ty| ty.is_int())
                || LEAVES.contains(&name.as_str())
                || CONTAINERS.contains(&name.as_str()) && held.iter().copied().all(is_plainly_inert)
        }),
        other => is_function(other),
    }
}

fn spells_float(ty: &Type) -> bool {
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_ident(&mut self, ident: &syn::Ident) {
            self.0 |= ident == "f32" || ident == "f64";
        }
    }
    let mut finder = Finder(false);
    finder.visit_type(ty);
    finder.0
}

const SUPPORTED: &str = "floats, and slices, arrays, `Vec`s and tuples of them";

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

/// The parts of a result: tuples are split. An aggregate is written to a zone that the caller lends.
pub fn result_parts(ty: &Ty) -> Vec<&Ty> {
    match ty {
        Ty::Tuple(fields) => fields.iter().flat_map(result_parts).collect(),
        Ty::Fallible(payload, error) => {
            [vec![&Ty::Bool], result_parts(payload), error.as_deref().into_iter().collect()].concat()
        }
        _ => vec![ty],
    }
}

pub fn is_returned_in_zone(part: &Ty) -> bool {
    part.is_plain() && !part.is_scalar()
}

pub fn typed_inputs(sig: &syn::Signature) -> impl Iterator<Item = &syn::PatType> {
    sig.inputs.iter().filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None })
}

impl Signature {
    pub fn new(sig: &syn::Signature, selection: &Selection, scope: &mut impl TypeScope) -> Self {
        let lists = |names: &[syn::Ident], name: &str| names.iter().any(|listed| listed.unraw() == name);
        let params = typed_inputs(sig).enumerate().map(|(position, typed)| {
            let name = match &*typed.pat {
                Pat::Ident(binding) => binding.ident.unraw().to_string(),
                _ => format!("arg{position}"),
            };
            let ty = in_memory(&typed.ty, scope);
            let is_output = matches!(ty, Ty::Ref(true, _)) && spells_float(&typed.ty);
            let active = !is_plainly_inert(&typed.ty)
                && match selection {
                    Selection::ByType => true,
                    Selection::Wrt(names) => is_output || lists(names, &name),
                    Selection::Constant(names) => !lists(names, &name),
                };
            Param { name, ty, active, span: typed.ty.span() }
        });
        let params = params.collect();
        match &sig.output {
            ReturnType::Default => Self { params, result: Ty::unit(), result_active: false },
            ReturnType::Type(_, ty) => {
                Self { params, result: convert(ty, scope), result_active: !is_plainly_inert(ty) }
            }
        }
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
        let is_refused = self.result_active && !self.payload().is_plain()
            || self.payload().any(&|ty| matches!(ty, Ty::Ref(..)));
        let ReturnType::Type(_, ty) = &sig.output else { return Vec::new() };
        is_refused
            .then(|| {
                Error::new_spanned(ty, format!("this result cannot be differentiated; return {SUPPORTED}"))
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
            let owned = param.zone().map_or(&param.ty, |(_, ty)| ty);
            let name = &param.name;
            if !param.ty.is_transparent() {
                let fault = format!(
                    "`{name}` cannot be active: derivatives can be taken of {SUPPORTED}; \
                     leave it out with `constant({name})`, or name the active parameters with `wrt(..)`"
                );
                faults.push(Error::new_spanned(&typed.ty, fault));
            } else if owned.any(&|ty| matches!(ty, Ty::Ref(..))) {
                let fault = format!(
                    "`{name}` cannot be active while it holds references; use owned rows, or `constant({name})`"
                );
                faults.push(Error::new_spanned(&typed.ty, fault));
            }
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
