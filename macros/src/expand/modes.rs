//! The work of each public function: the way from its parameters to a sweep, and back to its result.

use super::check::{self, Checker};
use super::public::{Declaration, Input, local, method_name, tuple_or_one};
use super::subject::Member;
use super::{allow_many, generic_argument, quiet};
use crate::emit::shape_check;
use crate::front::signature::{Param, is_returned_in_zone, result_parts};
use crate::front::unit::Source;
use crate::ir::{Layout, Ty};
use crate::options::Mode;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};

/// Why a function cannot have the `gradient` that it lists.
fn gradient_faults(source: &Source) -> Vec<syn::Error> {
    let Some(&(_, span)) = source.options.modes.iter().find(|(mode, _)| *mode == Mode::Gradient) else {
        return Vec::new();
    };
    let signature = &source.signature;
    let mut faults = Vec::new();
    if !signature.payload().is_float() && signature.payload().is_plain() {
        faults.push(syn::Error::new(
            span,
            "`gradient` needs a result of type `f64` or `f32`; use `adjoint`, which takes a seed",
        ));
    }
    for param in signature.params.iter().filter(|param| param.active && matches!(param.ty, Ty::Ref(true, _)))
    {
        faults.push(syn::Error::new(
            param.span,
            format!("`gradient` allows no active `&mut` parameter such as `{}`; use `adjoint`", param.name),
        ));
    }
    faults
}

/// Why a function cannot have the modes that it lists.
pub fn faults(source: &Source) -> Vec<syn::Error> {
    let is_written_object = |param: &&Param| {
        param.active
            && !source.options.modes.is_empty()
            && matches!(&param.ty, Ty::Ref(true, target) if target.any(&|ty| ty.has_layout(Layout::Abstract)))
    };
    let written = source.signature.params.iter().filter(is_written_object).map(|param| {
        let message = "derivatives cannot write to a value that is only known by its trait; call this function from an annotated one that names the type";
        syn::Error::new(param.span, message)
    });
    written.chain(gradient_faults(source)).collect()
}

/// A parameter with its resolved type.
#[derive(Clone, Copy)]
struct Typed<'s> {
    input: &'s Input,
    param: &'s Param,
}

impl Typed<'_> {
    /// `name` as the argument for the parameter's zone.
    fn lend(self, name: &Ident) -> TokenStream {
        if matches!(self.param.ty, Ty::Ref(..)) { quote!(#name) } else { quote!(&#name) }
    }

    fn is_mutable(self) -> bool {
        matches!(self.param.ty, Ty::Ref(true, _))
    }
}

/// The owned form of the `ty` that `value` refers to, with zeros if `zeroed`.
pub fn owned(ty: &Ty, value: &TokenStream, zeroed: bool) -> TokenStream {
    let inner = local("inner");
    match ty {
        Ty::Ref(_, target) => owned(target, &quote!((*#value)), zeroed),
        Ty::Slice(element) if element.is_plain() && zeroed => quote!(__rt::zeros_like(#value)),
        _ if ty.is_plain() && !matches!(ty, Ty::Slice(_)) => {
            quote!(__rt::Differentiable::rebuilt::<#zeroed>(#value))
        }
        _ => map_inside(ty, value, false, |ty| owned(ty, &quote!(#inner), zeroed)),
    }
}

/// A `ty`, or its adjoint's shadow if `mutable`, borrowed from the owned form to which `owned` refers.
pub fn lent(ty: &Ty, owned: &TokenStream, mutable: bool) -> TokenStream {
    let (inner, access) = (local("inner"), mutable.then(|| quote!(mut)));
    match ty {
        Ty::Ref(_, target) if matches!(**target, Ty::Slice(_)) => quote!((&#access #owned[..])),
        Ty::Ref(..) => owned.clone(),
        _ if ty.is_plain() => quote!(__rt::duplicate(#owned)),
        _ => map_inside(ty, owned, mutable, |ty| lent(ty, &quote!(#inner), mutable)),
    }
}

/// A container like `value`, with what `map` makes of a reference, called `inner`, to each part.
fn map_inside(ty: &Ty, value: &TokenStream, mutable: bool, map: impl Fn(&Ty) -> TokenStream) -> TokenStream {
    let (inner, pick) = (local("inner"), |shared: &str, other: &str| {
        format_ident!("{}", if mutable { other } else { shared })
    });
    let (method, part, end) = match ty {
        Ty::Fallible(payload, _) => (pick("as_ref", "as_mut"), map(payload), quote!()),
        Ty::Array(element, _) => (pick("each_ref", "each_mut"), map(element), quote!()),
        Ty::Tuple(fields) => {
            let (parts, positions, mutable) = (
                fields.iter().map(map),
                (0..fields.len()).map(syn::Index::from),
                mutable.then(|| quote!(mut)),
            );
            return quote!((#({ let #inner = &#mutable #value.#positions; #parts },)*));
        }
        _ => (
            pick("iter", "iter_mut"),
            map(&ty.element_or_unknown()),
            quote!(.collect::<::std::vec::Vec<_>>()),
        ),
    };
    quote!(#value.#method().map(|#inner| #part)#end)
}

/// Writes the methods that the public functions of one annotated function call.
pub struct Modes<'s> {
    source: &'s Source<'s>,
    member: &'s Member,
    declaration: Declaration<'s>,
}

impl<'s> Modes<'s> {
    pub fn new(source: &'s Source<'s>, member: &'s Member) -> Self {
        Self { source, member, declaration: Declaration::new(member) }
    }

    /// `instead` replaces their bodies, if there are no sweeps to call.
    pub fn methods(&self, instead: Option<&TokenStream>) -> TokenStream {
        let method = |&(mode, _): &(Mode, _)| {
            let (names, types): (Vec<_>, Vec<_>) = self.declaration.params(mode).into_iter().unzip();
            let body = instead.cloned().unwrap_or_else(|| match mode {
                Mode::Tangent => self.tangent(),
                Mode::Adjoint => [self.adjoint(), self.wrapped(&self.value())].into_iter().collect(),
                Mode::Gradient => self.gradient(),
                Mode::Check => {
                    Checker { source: self.source, member: self.member, declaration: &self.declaration }
                        .body()
                }
            });
            let generics = if instead.is_some() {
                self.source.item.sig.generics.clone()
            } else {
                self.source.shadowing_generics()
            };
            let generics =
                if mode == Mode::Check { check::with_clones(generics, self.member) } else { generics };
            let [bounds, generics] = [&generics.where_clause as &dyn ToTokens, &generics]
                .map(|part| quiet(part.to_token_stream()));
            let (name, allowance, arrow) =
                (method_name(mode), allow_many(names.len() + 1), self.declaration.arrow(mode, &quote!(__rt)));
            quote!(#[inline] #allowance pub fn #name #generics(self, #(#names: #types),*) #arrow #bounds { #body })
        };
        self.source.options.modes.iter().map(method).collect()
    }

    fn inputs(&self) -> impl Iterator<Item = Typed<'_>> + Clone {
        self.declaration
            .inputs
            .iter()
            .zip(&self.source.signature.params)
            .map(|(input, param)| Typed { input, param })
    }

    fn shadowed(&self, in_zone: bool) -> impl Iterator<Item = Typed<'_>> {
        self.inputs().filter(move |typed| typed.param.has_shadow() && typed.param.zone().is_some() == in_zone)
    }

    /// A call of one of the handle's sweeps. `shadows` and `seeds` follow the zones and the values.
    fn call(
        &self,
        method: &str,
        shadows: &[TokenStream],
        seeds: &[TokenStream],
        flags: usize,
    ) -> TokenStream {
        let zones = self
            .inputs()
            .filter(|typed| typed.param.zone().is_some())
            .map(|typed| typed.lend(&typed.input.name));
        let values =
            self.inputs().filter(|typed| typed.param.zone().is_none()).map(|typed| &typed.input.name);
        let outputs: Vec<_> = self
            .parts("out")
            .into_iter()
            .filter(|(part, _)| is_returned_in_zone(part))
            .map(|(_, name)| name)
            .collect();
        let generics = self.source.item.sig.generics.params.iter().filter_map(generic_argument);
        let (method, flags) = (format_ident!("{method}"), std::iter::repeat_n(quote!(_), flags));
        quote!({
            self.#method::<#(#generics,)* #(#flags),*>(#(#zones,)* #(&mut #outputs,)* #(#shadows,)* #(#values,)* #(#seeds),*)
        })
    }

    /// Each part of the result, with a name for it.
    fn parts(&self, prefix: &str) -> Vec<(&Ty, Ident)> {
        result_parts(&self.source.signature.result)
            .into_iter()
            .enumerate()
            .map(|(k, part)| (part, local(&format!("{prefix}{k}"))))
            .collect()
    }

    fn names(&self, prefix: &str, test: impl Fn(&Ty) -> bool) -> Vec<Ident> {
        self.parts(prefix).into_iter().filter(|(part, _)| test(part)).map(|(_, name)| name).collect()
    }

    /// The payload's shape as an expression or a pattern, given its parts.
    fn assemble(&self, parts: impl IntoIterator<Item = TokenStream>) -> TokenStream {
        fn build(ty: &Ty, parts: &mut dyn Iterator<Item = TokenStream>) -> TokenStream {
            let Ty::Tuple(fields) = ty else { return parts.next().unwrap_or_default() };
            let fields: Vec<_> = fields.iter().map(|field| build(field, parts)).collect();
            quote!((#(#fields,)*))
        }
        let signature = &self.source.signature;
        build(
            signature.payload(),
            &mut parts.into_iter().skip(usize::from(matches!(signature.result, Ty::Fallible(..)))),
        )
    }

    /// `payload` inside the `Option` or `Result` that the function returns, if it does.
    fn wrapped(&self, payload: &TokenStream) -> TokenStream {
        let parts = self.parts("out");
        let (Ty::Fallible(_, error), [(_, ok), .., (_, last)] | [(_, ok @ last)]) =
            (&self.source.signature.result, &parts[..])
        else {
            return if self.source.signature.result.is_unit() { TokenStream::new() } else { payload.clone() };
        };
        match error {
            Some(_) => {
                quote!(if #ok { ::core::result::Result::Ok(#payload) } else { ::core::result::Result::Err(#last.unwrap()) })
            }
            None => {
                quote!(if #ok { ::core::option::Option::Some(#payload) } else { ::core::option::Option::None })
            }
        }
    }

    fn value(&self) -> TokenStream {
        self.assemble(self.parts("out").into_iter().map(|(_, name)| name.into_token_stream()))
    }

    fn tangent(&self) -> TokenStream {
        let checks = self.shadowed(true).map(|typed| {
            let [name, shadow] = [&typed.input.name, &typed.input.shadow].map(|name| typed.lend(name));
            let ty = typed.param.zone().map_or(&typed.param.ty, |(_, ty)| ty);
            shape_check(&typed.param.name, ty, &quote!((*#name)), &quote!((*#shadow)))
        });
        let lend = |typed: Typed| {
            let shadow = typed.lend(&typed.input.shadow);
            if typed.is_mutable() { shadow } else { quote!(__rt::on(#shadow)) }
        };
        let (zones, zone_tangents) = (
            self.names("out", is_returned_in_zone),
            self.names("dout", |part| is_returned_in_zone(part) && part.has_floats()),
        );
        let shadows: Vec<_> = self
            .shadowed(true)
            .map(lend)
            .chain(zone_tangents.iter().map(|name| quote!(&mut #name)))
            .collect();
        let seeds: Vec<_> = self.shadowed(false).map(|typed| typed.input.shadow.to_token_stream()).collect();
        let call = self.call(
            "tangent",
            &shadows,
            &seeds,
            self.shadowed(true).filter(|typed| !typed.is_mutable()).count(),
        );
        let (values, tangents, value) = (
            self.names("out", |part| !is_returned_in_zone(part)),
            self.names("dout", Ty::is_float),
            self.value(),
        );
        let parts = self.parts("out").into_iter().zip(self.parts("dout"));
        let tangent = self.assemble(parts.map(|((part, name), (_, tangent))| match part {
            _ if part.has_floats() => quote!(#tangent),
            _ if part.has_records() => quote!(__rt::duplicate(&#name)),
            _ => quote!(::core::clone::Clone::clone(&#name)),
        }));
        let dresult = local("dresult");
        let returned = if self.source.signature.result_active {
            quote!({ let #dresult = #tangent; (#value, #dresult) })
        } else {
            value
        };
        let returned = self.wrapped(&returned);
        quote! {
            #(#checks;)*
            #(let mut #zones = __rt::Blank::blank();)*
            #(let mut #zone_tangents = __rt::Blank::blank();)*
            let (#(#values,)* #(#tangents,)*) = #call;
            #returned
        }
    }

    /// The statements that run the adjoint, and leave the parts of the result in variables.
    fn adjoint(&self) -> TokenStream {
        let (zones, zone_seeds) = (
            self.names("out", is_returned_in_zone),
            self.names("seed", |part| is_returned_in_zone(part) && part.has_floats()),
        );
        let shadows: Vec<_> = self
            .shadowed(true)
            .map(|typed| typed.input.shadow.to_token_stream())
            .chain(zone_seeds.iter().map(|name| quote!(&mut #name)))
            .collect();
        let seeds: Vec<_> = self.names("seed", Ty::is_float).iter().map(ToTokens::to_token_stream).collect();
        let (call, dresult) = (self.call("joint", &shadows, &seeds, 0), local("dresult"));
        let pattern = self.assemble(self.parts("seed").into_iter().map(|(_, name)| quote!(mut #name)));
        let take_apart = self.source.signature.result_active.then(|| quote!(let #pattern = #dresult;));
        let (values, sums) = (
            self.names("out", |part| !is_returned_in_zone(part)),
            self.shadowed(false).map(|typed| &typed.input.shadow),
        );
        let terms: Vec<_> = (0..self.shadowed(false).count()).map(|k| local(&format!("term{k}"))).collect();
        quote! {
            #take_apart
            #(let mut #zones = __rt::Blank::blank();)*
            let (#(#values,)* #(#terms,)*) = #call;
            #(*#sums += #terms;)*
        }
    }

    fn gradient(&self) -> TokenStream {
        let active: Vec<_> = self.inputs().filter(|typed| typed.param.active).collect();
        let parts: Vec<_> = (0..active.len()).map(|k| local(&format!("part{k}"))).collect();
        let zeroed = active.iter().zip(&parts).map(|(typed, part)| {
            let (ty, name, shadow) = (
                typed.param.zone().map_or(&typed.param.ty, |(_, ty)| ty),
                typed.lend(&typed.input.name),
                &typed.input.shadow,
            );
            let (zero, lent) = (
                owned(ty, &quote!((#name)), true),
                if ty.is_plain() { quote!(#part) } else { lent(ty, &quote!((&mut #part)), true) },
            );
            quote!(let mut #part = #zero; let #shadow = &mut #lent;)
        });
        let (adjoint, dresult, value, result) =
            (self.adjoint(), local("dresult"), self.value(), self.source.signature.payload());
        let gradient = tuple_or_one(parts.iter().map(ToTokens::to_token_stream).collect());
        let returned = self.wrapped(&quote!((#value, #gradient)));
        quote!(#(#zeroed)* let #dresult = __rt::cast::<#result>(1); #adjoint #returned)
    }
}
