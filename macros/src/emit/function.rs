//! A sweep as a Rust function.

use super::{Emitter, located};
use crate::ir::{Function, Id, Length, Op, Pass, Place, Set, Sweep, Ty, Zone, ZoneKind};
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
        Sweep::Joint => "joint",
    }
}

pub(super) fn sweep_name(key: &SweepKey, position: usize) -> Ident {
    format_ident!("__{}_{position}", method_name(key.sweep), span = Span::mixed_site())
}

/// The const parameter that says whether an optional shadow is there.
pub(super) fn flag_name(shadow: Zone) -> Ident {
    format_ident!("__ON{}", shadow.index(), span = Span::mixed_site())
}

/// What a sweep's callers see of it.
pub struct Header {
    vis: TokenStream,
    /// Lifetimes first.
    generics: Vec<TokenStream>,
    /// The arguments for those that are not lifetimes.
    turbofish: Vec<Ident>,
    names: Vec<Ident>,
    types: Vec<TokenStream>,
    result: TokenStream,
    bounds: Option<syn::WhereClause>,
}

impl Header {
    /// `generics` are the user's. A reverse sweep only has plain data, so it only takes the constants among them.
    pub fn new(f: &Function, sweep: Sweep, generics: &syn::Generics) -> Self {
        let word = |name: String| Ident::new(&name, Span::mixed_site());
        let is_kept = |param: &&syn::GenericParam| {
            sweep != Sweep::Reverse || matches!(param, syn::GenericParam::Const(_))
        };
        let results = f.body.yields.iter().map(|&value| f.ty(value));
        let mut header = Self {
            vis: TokenStream::new(),
            generics: generics.params.iter().filter(is_kept).map(ToTokens::to_token_stream).collect(),
            turbofish: generics
                .params
                .iter()
                .filter(is_kept)
                .filter_map(crate::public::generic_argument)
                .cloned()
                .collect(),
            names: Vec::new(),
            types: Vec::new(),
            result: if f.body.yields.is_empty() { quote!() } else { quote!(-> (#(#results,)*)) },
            bounds: generics.where_clause.clone().filter(|_| sweep != Sweep::Reverse),
        };
        if matches!(sweep, Sweep::Forward | Sweep::Reverse) {
            header.param(word("tape".into()), quote!(&mut __rt::Tape));
        }
        for &zone in &f.zone_params {
            let (data, flag) = (f.zone(zone), flag_name(zone));
            let ZoneKind::Param(Pass { mutable, optional }) = data.kind else {
                unreachable!("a parameter's zone")
            };
            let ty = Ty::Ref(mutable, data.ty.clone().into());
            header.param(
                word(format!("z{}", zone.index())),
                if optional { quote!(__rt::Optional<#ty, #flag>) } else { ty.into_token_stream() },
            );
            if optional {
                header.generics.push(quote!(const #flag: bool));
                header.turbofish.push(flag);
            }
        }
        f.body.params.iter().for_each(|&value| {
            header.param(word(format!("v{}", value.index())), f.ty(value).to_token_stream())
        });
        header
    }

    pub fn with_visibility(self, vis: TokenStream) -> Self {
        Self { vis, ..self }
    }

    fn param(&mut self, name: Ident, ty: TokenStream) {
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
        let Self { vis, generics, names, types, result, bounds, .. } = self;
        let allowance = crate::public::allow_many(names.len() + 1);
        quote!(#allowance #vis fn #name<#(#generics,)* #extra>(#first #(mut #names: #types),*) #result #bounds { #body })
    }

    /// A call that passes the parameters on.
    fn forward_to(&self, name: &Ident, first: &TokenStream, extra: &TokenStream) -> TokenStream {
        let Self { turbofish, names, .. } = self;
        quote!(#name::<#(#turbofish,)* #extra>(#first #(#names),*))
    }

    /// The method of a handle that runs the sweep at `position`.
    pub fn handle_method(&self, key: &SweepKey, position: usize) -> TokenStream {
        let call = self.forward_to(&sweep_name(key, position), &quote!(), &quote!());
        self.declare(&Ident::new(method_name(key.sweep), Span::call_site()), &quote!(self,), &quote!(), &call)
    }

    /// The same method, for a function that has been refused.
    pub fn refused_method(&self, sweep: Sweep) -> TokenStream {
        self.declare(
            &Ident::new(method_name(sweep), Span::call_site()),
            &quote!(self,),
            &quote!(),
            &quote!(::core::unreachable!()),
        )
    }
}

/// The sweep at `position`. One that has lanes is compiled for each instruction set, and chooses at run time.
pub fn sweep(program: &Program, position: usize) -> TokenStream {
    let (key, f) = &program.sweeps[position];
    let f = &mut f.clone();
    crate::opt::optional(f, "contract", crate::opt::contract::run);
    let item = program.unit.source(key.id).item;
    let (header, name) = (Header::new(f, key.sweep, &item.sig.generics), sweep_name(key, position));
    let body = Emitter {
        program,
        f,
        span: located(item.sig.ident.span()),
        predeclared: Set::default(),
        predeclared_zones: Set::default(),
    }
    .function(key.sweep);
    let (lints, nothing) = (crate::public::lint_attributes(&item.attrs), &quote!());
    if !crate::opt::contract::needs_simd(f, &f.body.insts) {
        let function = header.declare(&name, nothing, nothing, &body);
        return quote!(#(#lints)* #[inline] #function);
    }
    let (simd, inner) = (Ident::new("simd", Span::mixed_site()), format_ident!("{name}_with"));
    let with_simd = quote!(__rt::Simd::vectorize(#simd, #[inline(always)] move || { #body }));
    let cloned = header.declare(&inner, &quote!(#simd: __S,), &quote!(__S: __rt::Simd), &with_simd);
    let call = header.forward_to(&inner, &quote!(#simd,), &quote!(_));
    let function = header.declare(&name, nothing, nothing, &quote!(__rt::dispatch!(#simd => #call)));
    quote!(#(#lints)* #cloned #function)
}

impl Emitter<'_> {
    fn function(&mut self, sweep: Sweep) -> TokenStream {
        let (f, tape) = (self.f, self.word("tape"));
        let (mut used, mut needs_tape) = (Set::default(), false);
        f.body.walk(&mut |inst| {
            inst.places.iter().for_each(|place| _ = used.insert(place.zone));
            needs_tape |= inst.op.uses_tape()
                || inst.op == Op::Resize
                    && f.place_ty(&inst.places[0]).element().is_some_and(Ty::has_vectors);
        });
        let zones: Vec<_> = f.all_zones().filter(|&zone| used.contains(zone)).collect();
        let (mut prologue, mut recycling) = (TokenStream::new(), Vec::new());
        for &zone in &zones {
            let (name, data) = (self.zone(zone), f.zone(zone));
            let ty = &data.ty;
            prologue.extend(match &data.kind {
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
        let lease = ((needs_tape || !recycling.is_empty())
            && !matches!(sweep, Sweep::Forward | Sweep::Reverse))
        .then(|| {
            let lease = self.word("lease");
            quote_spanned!(self.span=> let mut #lease = __rt::Lease::take(); let #tape = #lease.tape();)
        });
        // In reverse order, so that the next call gives each vector the storage that it had.
        recycling.reverse();
        let (ties, (statements, yields)) = (self.tie_lengths(&zones), self.region(&f.body));
        let assumptions = f.assumptions.iter().filter(|_| sweep != Sweep::Reverse);
        let results = self.tuple(&yields);
        quote_spanned!(self.span=> #({ #assumptions })* #lease #prologue #ties #statements #(#recycling)* #results)
    }

    /// Tells rustc which of the arrays whose lengths we cannot name are equally long.
    fn tie_lengths(&self, zones: &[Zone]) -> TokenStream {
        fn collect(
            emitter: &Emitter,
            place: TokenStream,
            ty: &Ty,
            arrays: &mut BTreeMap<u32, Vec<TokenStream>>,
        ) {
            if let Ty::Array(_, Length::Inferred(number)) = ty {
                arrays.entry(*number).or_default().push(place.clone());
            }
            match ty {
                Ty::Tuple(fields) => fields.iter().enumerate().for_each(|(k, field)| {
                    let k = syn::Index::from(k);
                    collect(emitter, quote!(#place.#k), field, arrays);
                }),
                ty => ty.element().into_iter().for_each(|element| {
                    collect(
                        emitter,
                        quote_spanned!(emitter.span=> #place[__rt::never::<usize>()]),
                        element,
                        arrays,
                    )
                }),
            }
        }
        let mut arrays = BTreeMap::new();
        zones.iter().filter(|&&zone| self.f.zone(zone).is_managed()).for_each(|&zone| {
            collect(self, self.place(&Place::from(zone)), &self.f.zone(zone).ty, &mut arrays)
        });
        let pairs = arrays
            .values()
            .flat_map(|places| places.windows(2))
            .map(|pair| quote_spanned!(self.span=> if false { __rt::same_length(#(&#pair),*); }));
        pairs.collect()
    }
}
