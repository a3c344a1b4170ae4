//! What can be told from how types and signatures are spelt, with no lookups.

use crate::expand::mentions::{NUMERIC, WELL_KNOWN};
use crate::ir::Ty;
use crate::options::Selection;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Expr, FnArg, GenericArgument, Pat, PathArguments, ReturnType, Type, TypeParamBound};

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
    path.segments.len() == 1
        || ["std", "core", "alloc", "__rt"].iter().any(|root| path.segments[0].ident == root)
}

/// A type without the parentheses around it, visible or left by a macro.
pub fn peel_type(ty: &Type) -> &Type {
    match ty {
        Type::Group(syn::TypeGroup { elem, .. }) | Type::Paren(syn::TypeParen { elem, .. }) => {
            peel_type(elem)
        }
        _ => ty,
    }
}

/// The `T` of a type that is spelt `name<T, ..>`.
pub fn payload_of<'t>(ty: &'t Type, name: &str) -> Option<&'t Type> {
    let Type::Path(named) = peel_type(ty) else { return None };
    type_arguments(&named.path.segments.last().filter(|last| last.ident == name)?.arguments).first().copied()
}

/// Whether a type is spelt as a function or a closure.
pub fn is_function(ty: &Type) -> bool {
    match peel_type(ty) {
        Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
        | Type::TraitObject(syn::TypeTraitObject { bounds, .. }) => {
            bounds.iter().any(|bound| call_arguments(bound).is_some())
        }
        ty => matches!(ty, Type::FnPtr(_)),
    }
}

/// The traits that `generics` or the type itself ask of `ty`.
pub fn bounds<'g>(generics: &'g syn::Generics, ty: &'g Type) -> Vec<&'g TypeParamBound> {
    let name = ty.to_token_stream().to_string();
    let declared = generics.type_params().filter(|param| param.ident == name).map(|param| &param.bounds);
    let predicates =
        generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|predicate| {
            match predicate {
                syn::WherePredicate::Type(bounded)
                    if bounded.bounded_ty.to_token_stream().to_string() == name =>
                {
                    Some(&bounded.bounds)
                }
                _ => None,
            }
        });
    let written = match peel_type(ty) {
        Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
        | Type::TraitObject(syn::TypeTraitObject { bounds, .. }) => Some(bounds),
        _ => None,
    };
    declared.chain(predicates).chain(written).flatten().collect()
}

/// The paths among `bounds`.
pub fn traits<'g>(
    bounds: impl IntoIterator<Item = &'g TypeParamBound>,
) -> impl Iterator<Item = &'g syn::Path> {
    bounds
        .into_iter()
        .filter_map(|bound| if let TypeParamBound::Trait(bound) = bound { Some(&bound.path) } else { None })
}

pub fn last_name(path: &syn::Path) -> String {
    path.segments.last().map(|last| last.ident.unraw().to_string()).unwrap_or_default()
}

/// The `Fn` bound that `generics` put on `ty`, or on what it refers to.
pub fn call_bound<'g>(
    generics: &'g syn::Generics,
    ty: &'g Type,
) -> Option<&'g syn::ParenthesizedGenericArguments> {
    bounds(generics, crate::expand::desugar::core_type(ty)).into_iter().find_map(call_arguments)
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

/// Whether the spelling alone shows that a type holds no float.
pub fn is_plainly_inert(ty: &Type) -> bool {
    const LEAVES: &[&str] = &[
        "bool",
        "char",
        "str",
        "String",
        "u128",
        "i128",
        "Duration",
        "Instant",
        "Path",
        "PathBuf",
        "PhantomData",
    ];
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

pub fn mentions(tokens: &impl ToTokens, name: &str) -> bool {
    let mut found = false;
    super::foreign::each_word(tokens.to_token_stream(), &mut |word| found |= word == name);
    found
}

pub fn typed_inputs(sig: &syn::Signature) -> impl Iterator<Item = &syn::PatType> {
    sig.inputs.iter().filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None })
}

/// A parameter, as its spelling and the options have it.
pub struct Spelt<'s> {
    /// Its name, or a stand-in for a pattern.
    pub name: String,
    pub input: &'s syn::PatType,
    pub active: bool,
}

pub fn params<'s>(sig: &'s syn::Signature, selection: &Selection) -> Vec<Spelt<'s>> {
    let lists = |names: &[syn::Ident], name: &str| names.iter().any(|listed| listed.unraw() == name);
    let params = typed_inputs(sig).enumerate().map(|(position, input)| {
        let name = match &*input.pat {
            Pat::Ident(binding) => binding.ident.unraw().to_string(),
            _ => format!("arg{position}"),
        };
        let is_written = matches!(peel_type(&input.ty), Type::Reference(to) if to.mutability.is_some())
            || super::model::Viewed::of(&input.ty).is_some_and(|view| view.is_mutable);
        let is_output =
            is_written && name != "self" && ["f32", "f64"].iter().any(|float| mentions(&input.ty, float));
        let active = !is_plainly_inert(&input.ty)
            && call_bound(&sig.generics, &input.ty).is_none()
            && match selection {
                Selection::ByType => true,
                Selection::Wrt(names) => is_output || lists(names, &name),
                Selection::Constant(names) => !lists(names, &name),
            };
        Spelt { name, input, active }
    });
    params.collect()
}

/// The type of the result, if that is active.
pub fn active_result(sig: &syn::Signature) -> Option<&Type> {
    if let ReturnType::Type(_, ty) = &sig.output {
        Some(&**ty).filter(|ty| !is_plainly_inert(ty))
    } else {
        None
    }
}

/// Traits of functions, containers and the like.
pub const HOLDERS: &[&str] =
    &["Into", "AsRef", "AsMut", "Fn", "FnMut", "FnOnce", "Iterator", "IntoIterator", "Index", "Deref"];

/// What a type parameter's bounds say of it.
#[derive(Clone, Copy, PartialEq)]
pub enum Bounded {
    /// By arithmetic, or by nothing that a float lacks.
    Numeric,
    /// By a trait that we do not know, which may have `Float` as a supertrait.
    Unknown,
    /// As a function, a container or the like.
    Other,
}

/// The type parameters that active parameters or an active result mention.
pub fn active_generics<'s>(
    sig: &'s syn::Signature,
    selection: &Selection,
) -> Vec<(&'s syn::Ident, Bounded, Vec<syn::Path>)> {
    let params = params(sig, selection);
    let types: Vec<_> = params
        .iter()
        .filter(|param| param.active)
        .map(|param| &*param.input.ty)
        .chain(active_result(sig))
        .collect();
    let classify = |name: &'s syn::Ident| {
        let ty = syn::parse_quote!(#name);
        let paths: Vec<_> = traits(bounds(&sig.generics, &ty)).cloned().collect();
        let has = |names: &[&str]| paths.iter().any(|path| names.contains(&&*last_name(path)));
        let is_own = |path: &syn::Path| {
            !WELL_KNOWN.contains(&&*last_name(path)) && !NUMERIC.contains(&&*last_name(path))
        };
        let bounded = match () {
            () if has(&["Float"]) => Bounded::Numeric,
            () if paths.iter().any(is_own) || has(&["Real"]) => Bounded::Unknown,
            () if !has(NUMERIC) && has(HOLDERS) => Bounded::Other,
            () => Bounded::Numeric,
        };
        (name, bounded, paths)
    };
    let names = sig.generics.type_params().map(|param| &param.ident);
    names.filter(|name| types.iter().any(|ty| mentions(ty, &name.to_string()))).map(classify).collect()
}

/// Whether only an inlined copy of a function can be differentiated: an active parameter is known only as a container
/// or the like, or the result is known only by a trait.
pub fn needs_inlining(sig: &syn::Signature, selection: &Selection) -> bool {
    let is_holder = |param: &Spelt| {
        let ty = crate::expand::desugar::core_type(&param.input.ty);
        let has =
            |names: &[&str]| traits(bounds(&sig.generics, ty)).any(|path| names.contains(&&*last_name(path)));
        param.active && has(HOLDERS) && !has(NUMERIC)
    };
    mentions(&sig.output, "impl") || params(sig, selection).iter().any(is_holder)
}

/// Adds a bound to the type `name`. All its bounds go in the `where` clause, as clippy wants them in one place.
pub fn add_bound(generics: &mut syn::Generics, name: &syn::Ident, bound: &proc_macro2::TokenStream) {
    let param = generics.type_params_mut().find(|param| param.ident == *name);
    let inline = param.map(|param| std::mem::take(&mut param.bounds)).unwrap_or_default().into_iter();
    generics.make_where_clause().predicates.push(syn::parse_quote!(#name: #(#inline +)* #bound));
}
