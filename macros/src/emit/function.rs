//! A sweep as a Rust function.

use super::{Emitter, located};
use crate::expand::modes::owned::{borrow, owned};
use crate::expand::public::local;
use crate::front::spelling::mentions;
use crate::ir::{
    Const, Function, Id, Inst, Length, Op, Pass, Place, Provider, Set, Step, Sweep, Ty, Value, Zone, ZoneKind,
};
use crate::program::{Program, SweepKey};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use std::collections::BTreeMap;

pub fn method_name(sweep: Sweep) -> &'static str {
    match sweep {
        Sweep::Primal => "primal",
        Sweep::Tangent => "tangent",
        Sweep::Forward => "forward",
        Sweep::Reverse => "reverse",
        Sweep::Replay => "replay",
        Sweep::Joint => "joint",
    }
}

pub fn sweep_name(key: &SweepKey, position: usize) -> Ident {
    // A forward sweep may be its own replay.
    let sweep = if key.sweep == Sweep::Replay { Sweep::Forward } else { key.sweep };
    format_ident!("__{}_{position}", method_name(sweep), span = Span::mixed_site())
}

/// The const parameter that says whether an optional shadow is there.
pub(super) fn flag_name(shadow: Zone) -> Ident {
    format_ident!("__ON{}", shadow.index(), span = Span::mixed_site())
}

/// The type of the parameter that a zone is.
pub(super) fn zone_type(f: &Function, zone: Zone) -> TokenStream {
    let (data, flag) = (f.zone(zone), flag_name(zone));
    let ZoneKind::Param(Pass { mutable, optional }) = data.kind else { unreachable!("a parameter's zone") };
    let ty = Ty::Ref(mutable, data.ty.clone().into());
    if optional { quote!(__rt::Optional<#ty, #flag>) } else { ty.into_token_stream() }
}

fn result_type(f: &Function, results: &[Value]) -> TokenStream {
    let types = results.iter().map(|&value| f.ty(value));
    if results.is_empty() { quote!() } else { quote!(-> (#(#types,)*)) }
}

pub(super) fn needs_tape(f: &Function, insts: &[Inst]) -> bool {
    let mut needs = |inst: &Inst| match &inst.op {
        Op::Resize => f.place_ty(&inst.places[0]).element().is_some_and(Ty::has_vectors),
        Op::Service(service) if matches!(service.provider(), Provider::Log | Provider::Solvers) => true,
        op => op.uses_tape() || op.is_tasks(),
    };
    insts.iter().any(|inst| inst.any(&mut needs))
}

/// What a sweep's callers see of it.
#[derive(Clone)]
pub struct Header {
    visibility: TokenStream,
    /// Lifetimes first.
    generics: Vec<TokenStream>,
    /// The arguments for those that are not lifetimes.
    turbofish: Vec<Ident>,
    pub names: Vec<Ident>,
    pub types: Vec<TokenStream>,
    pub result: TokenStream,
    bounds: Option<syn::WhereClause>,
}

/// The user's generic parameters that a late sweep takes. It only has plain data, so it could not infer the others.
fn late_generics(f: &Function, generics: &syn::Generics) -> syn::Generics {
    let types = f
        .zone_params
        .iter()
        .map(|&zone| &f.zone(zone).ty)
        .chain(f.body.params.iter().chain(&f.body.yields).map(|&value| f.ty(value)));
    let mut types = quote!(#(#types)*);
    if generics.type_params().next().is_some() {
        let mut seen = Set::default();
        f.body.uses(&mut |value| match f.constant(value) {
            _ if !seen.insert(value) => {}
            Some(Const::Expr(expr)) => expr.to_tokens(&mut types),
            _ if f.ty(value).is_named_float() => f.ty(value).to_tokens(&mut types),
            _ => {}
        });
    }
    let dropped: Vec<_> = generics
        .type_params()
        .map(|param| param.ident.to_string())
        .filter(|name| !mentions(&types, name))
        .collect();
    let is_kept = |part: &dyn ToTokens| !dropped.iter().any(|name| mentions(&part, name));
    let mut kept = generics.clone();
    kept.type_params_mut().for_each(|param| {
        param.bounds = param.bounds.iter().filter(|bound| is_kept(bound)).cloned().collect()
    });
    kept.params = kept.params.into_iter().filter(|param| is_kept(param)).collect();
    kept.where_clause.iter_mut().for_each(|clause| {
        clause.predicates = clause.predicates.iter().filter(|predicate| is_kept(predicate)).cloned().collect()
    });
    kept
}

impl Header {
    pub fn new(f: &Function, sweep: Sweep, generics: &syn::Generics) -> Self {
        let word = |name: String| Ident::new(&name, Span::mixed_site());
        let generics = &if sweep.is_late() { late_generics(f, generics) } else { generics.clone() };
        let mut header = Self {
            visibility: quote!(pub),
            generics: generics.params.iter().map(ToTokens::to_token_stream).collect(),
            turbofish: generics.params.iter().filter_map(crate::expand::generic_argument).cloned().collect(),
            names: Vec::new(),
            types: Vec::new(),
            result: result_type(f, &f.body.yields),
            bounds: generics.where_clause.clone(),
        };
        if sweep.takes_tape() {
            header.param(word("tape".into()), quote!(&mut __rt::Tape));
        }
        for &zone in &f.zone_params {
            header.param(word(format!("z{}", zone.index())), zone_type(f, zone));
            if matches!(f.zone(zone).kind, ZoneKind::Param(Pass { optional: true, .. })) {
                let flag = flag_name(zone);
                header.generics.push(quote!(const #flag: u8));
                header.turbofish.push(flag);
            }
        }
        f.body.params.iter().for_each(|&value| {
            header.param(word(format!("v{}", value.index())), f.ty(value).to_token_stream())
        });
        header
    }

    /// The header of a trait's function with the same generic parameters and no others.
    pub(super) fn for_piece(&self, f: &Function, results: &[Value]) -> Self {
        Self {
            visibility: quote!(),
            names: Vec::new(),
            types: Vec::new(),
            result: result_type(f, results),
            ..self.clone()
        }
    }

    pub(super) fn param(&mut self, name: Ident, ty: TokenStream) {
        self.names.push(name);
        self.types.push(ty);
    }

    /// A function with this header. `first` is any parameter that goes before the others, and `extra` any generic one that goes last.
    pub fn declare(
        &self,
        name: &Ident,
        first: &TokenStream,
        extra: &TokenStream,
        body: &TokenStream,
    ) -> TokenStream {
        let Self { visibility, generics, names, types, result, bounds, .. } = self;
        let allowance = crate::expand::allow_many(names.len() + 1);
        quote!(#allowance #visibility fn #name<#(#generics,)* #extra>(#first #(mut #names: #types),*) #result #bounds { #body })
    }

    /// A call that passes the generic parameters on.
    pub(super) fn forward_to(
        &self,
        name: &Ident,
        args: &[impl ToTokens],
        extra: &TokenStream,
    ) -> TokenStream {
        let turbofish = &self.turbofish;
        quote!(#name::<#(#turbofish,)* #extra>(#(#args),*))
    }

    /// A function that is compiled for the instruction set of a first parameter `simd`, and a call that passes that on.
    pub(super) fn with_simd(
        &self,
        name: &Ident,
        body: &TokenStream,
        args: &[impl ToTokens],
    ) -> (TokenStream, TokenStream) {
        let simd = Ident::new("simd", Span::mixed_site());
        let body = quote!(__rt::Simd::vectorize(#simd, #[inline(always)] move || { #body }));
        let args: Vec<_> =
            [quote!(#simd)].into_iter().chain(args.iter().map(ToTokens::to_token_stream)).collect();
        (
            self.declare(name, &quote!(#simd: __S,), &quote!(__S: __rt::Simd), &body),
            self.forward_to(name, &args, &quote!(_)),
        )
    }

    /// A call of the sweep at `position` with this header's parameters.
    pub fn call(&self, key: &SweepKey, position: usize) -> TokenStream {
        self.forward_to(&sweep_name(key, position), &self.names, &quote!())
    }

    /// The method of a handle.
    pub fn method(&self, sweep: Sweep, body: &TokenStream) -> TokenStream {
        let method =
            self.declare(&Ident::new(method_name(sweep), Span::call_site()), &quote!(self,), &quote!(), body);
        quote!(#[inline] #method)
    }
}

/// The user's `allow`s, which have to cover the pieces of their code that we paste.
fn lint_attributes(attrs: &[syn::Attribute]) -> Vec<TokenStream> {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident("allow") || attr.path().is_ident("expect"));
    lists
        .filter_map(|attr| attr.meta.require_list().ok())
        .map(|list| &list.tokens)
        .map(|lints| quote!(#[allow(#lints)]))
        .collect()
}

/// If `f` needs all its shadows, the statements that put zeros for those that are left out. None is optional after them.
fn supply_shadows(f: &mut Function) -> TokenStream {
    let (name, mut code) = (|zone: Zone| local(&format!("z{}", zone.index())), TokenStream::new());
    for &shadow in f.zone_params.iter().filter(|_| f.needs_shadows) {
        let data = &mut f.zones[shadow.index()];
        if let (ZoneKind::Param(pass @ Pass { optional: true, .. }), Some(primal)) =
            (&mut data.kind, data.primal)
        {
            let (shadow, primal, zeros) = (name(shadow), name(primal), local("zeros"));
            let made = owned(&data.ty, &quote!((&*#primal)), true);
            let lent = borrow(&data.ty, &quote!(#zeros), pass.mutable);
            code.extend(quote! {
                let mut #zeros;
                let #shadow = if let ::core::option::Option::Some(#shadow) = #shadow.get() { #shadow } else { #zeros = #made; #lent };
            });
            pass.optional = false;
        }
    }
    code
}

/// The sweep at `position`. One that has lanes is compiled for each instruction set, and chooses at run time.
pub fn sweep(program: &Program, position: usize) -> TokenStream {
    let (key, f) = &program.sweeps[position];
    let f = &mut f.clone();
    crate::opt::finish(f);
    let source = program.unit.source(key.id);
    let item = source.item;
    let (header, name) = (Header::new(f, key.sweep, &program.generics(key)), sweep_name(key, position));
    let shadows = supply_shadows(f);
    let body = Emitter {
        positions: &program.positions,
        f,
        name: &item.sig.ident.to_string(),
        span: located(item.sig.ident.span()),
        predeclared: Set::default(),
        predeclared_zones: Set::default(),
        slices: Set::default(),
        twins: Default::default(),
        header: &header,
        is_in_piece: false,
        loads: Default::default(),
        beside_rows: super::pieces::beside_rows(&f.body).into_iter().collect(),
        piece_weight: super::pieces::piece_weight(),
    }
    .function(key.sweep);
    let body = quote!(#shadows #body);
    let (lints, nothing) = (lint_attributes(&item.attrs), &quote!());
    if !crate::opt::contract::needs_simd(f, &f.body.insts) {
        let function = header.declare(&name, nothing, nothing, &body);
        return quote!(#(#lints)* #[inline] #function);
    }
    let (simd, inner) = (Ident::new("simd", Span::mixed_site()), format_ident!("{name}_with"));
    let (cloned, call) = header.with_simd(&inner, &body, &header.names);
    let tape = header.names.first().filter(|first| *first == "tape").into_iter();
    let function =
        header.declare(&name, nothing, nothing, &quote!(__rt::dispatch!(#simd #(for #tape)* => #call)));
    quote!(#(#lints)* #cloned #[inline] #function)
}

impl Emitter<'_> {
    fn function(&mut self, sweep: Sweep) -> TokenStream {
        let (f, tape) = (self.f, self.word("tape"));
        let mut used = Set::default();
        f.body.walk(&mut |inst| inst.places.iter().for_each(|place| _ = used.insert(place.zone)));
        let zones: Vec<_> = f.all_zones().filter(|&zone| used.contains(zone)).collect();
        let (prologue, recycling) = self.locals(&zones);
        let lease =
            ((needs_tape(f, &f.body.insts) || !recycling.is_empty()) && !sweep.takes_tape()).then(|| {
                let lease = self.word("lease");
                quote_spanned!(self.span=> let mut #lease = __rt::Lease::take(); let #tape = #lease.tape();)
            });
        let (ties, (statements, yields)) = (self.tie_types(&zones), self.region(&f.body));
        let assumptions = f.assumptions.iter().filter(|_| !sweep.is_late());
        let results = self.tuple(&yields);
        let talks = f.body.any(&mut |inst| inst.op.talks());
        let call = talks.then(
            || quote_spanned!(self.span=> use __rt::mpi::Request as _; let _call = __rt::mpi::Call::enter();),
        );
        quote_spanned!(self.span=> #({ #assumptions })* #call #lease #prologue #ties #statements #recycling #results)
    }

    /// The statements that declare the constants and the managed locals among `zones`, and those that end them.
    pub(super) fn locals(&self, zones: &[Zone]) -> (TokenStream, TokenStream) {
        let (mut declarations, mut recycling, tape) = (TokenStream::new(), Vec::new(), self.word("tape"));
        for &zone in zones {
            let (name, data) = (self.zone(zone), self.f.zone(zone));
            let ty = &data.ty;
            declarations.extend(match &data.kind {
                ZoneKind::Constant(borrow) => quote_spanned!(self.span=> let #name = #borrow;),
                _ if !data.is_managed() => continue,
                _ if !ty.has_vectors() => {
                    quote_spanned!(self.span=> let mut #name: #ty = __rt::Blank::blank();)
                }
                _ => {
                    recycling.push(quote_spanned!(self.span=> __rt::Blank::recycle(#name, &mut #tape.pool);));
                    quote_spanned!(self.span=> let mut #name: #ty = __rt::Blank::borrowed(&mut #tape.pool);)
                }
            });
        }
        // In reverse order, so that the next call gives each vector the storage that it had.
        (declarations, recycling.into_iter().rev().collect())
    }

    /// Tells rustc the types and lengths in `zones` that cannot be named here.
    pub(super) fn tie_types(&self, zones: &[Zone]) -> TokenStream {
        let is_nameless = |ty: &Ty| {
            ty.record().is_some_and(|record| record.definition.path.is_none() && record.definition.key != 0)
        };
        let is_vague = |ty: &Ty| is_nameless(ty) || matches!(ty, Ty::Array(_, Length::Inferred(_)));
        let (mut code, mut arrays) = (TokenStream::new(), BTreeMap::<_, Vec<_>>::new());
        let is_declared = |&&zone: &&Zone| {
            self.f.zone(zone).is_managed()
                || matches!(self.f.zone(zone).kind, ZoneKind::Param(Pass { optional: false, .. }))
        };
        let mut pending: Vec<_> = zones.iter().filter(is_declared).map(|&zone| Place::from(zone)).collect();
        while let Some(place) = pending.pop() {
            let ty = self.f.place_ty(&place);
            if !ty.is_plain() || !ty.any(&is_vague) {
                continue;
            }
            match &ty {
                Ty::Array(_, Length::Inferred(number)) => {
                    arrays.entry(*number).or_default().push(self.place(&place))
                }
                Ty::Record(record) if is_nameless(&ty) && self.f.zone(place.zone).is_managed() => {
                    let (key, place) = (record.definition.key, self.place(&place));
                    code.extend(quote_spanned!(self.span=> if false { __rt::is::<#key, _>(&#place); }));
                }
                _ => {}
            }
            let fields = (0..ty.fields().map_or(0, |fields| fields.len()) as u32).map(Step::Field);
            pending.extend(
                fields.chain(ty.element().map(|_| Step::Index(Value::ZERO))).map(|step| place.then(step)),
            );
        }
        let pairs = arrays.values().flat_map(|places| places.windows(2));
        code.extend(
            pairs.map(|pair| quote_spanned!(self.span=> if false { __rt::same_length(#(&#pair),*); })),
        );
        code
    }
}
