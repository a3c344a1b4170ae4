//! The work of each public function: the way from its parameters to a sweep, and back to its result.

mod directions;
pub mod owned;
mod passes;
mod reverse;
mod sparse;
pub mod strategy;

use super::check::Checker;
use super::handles::float_check;
use super::public::{Declaration, Input, for_mode, local, method_name, tuple_or_one};
use super::subject::Member;
use super::{allow_many, generic_argument, quiet};
use crate::emit::function::sweep_name;
use crate::emit::shape_check;
use crate::front::signature::{Param, is_returned_in_zone, result_parts};
use crate::front::unit::Source;
use crate::ir::{FuncId, Sweep, Ty};
use crate::options::{Mode, Storage};
use crate::program::{Program, SweepKey};
use owned::Sum;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use reverse::has_seed_zone;
use strategy::Traits;

/// A parameter with its resolved type.
#[derive(Clone, Copy)]
struct Typed<'s> {
    input: &'s Input,
    param: &'s Param,
}

impl<'s> Typed<'s> {
    /// `name` as the argument for the parameter's zone.
    fn lend(self, name: &Ident) -> TokenStream {
        if matches!(self.param.ty, Ty::Ref(..)) { quote!(#name) } else { quote!(&#name) }
    }

    /// A shared reference to the parameter's [`Self::target`].
    fn primal(self) -> TokenStream {
        let lent = self.lend(&self.input.name);
        quote!((&*#lent))
    }

    fn target(self) -> &'s Ty {
        self.param.zone().map_or(&self.param.ty, |(_, ty)| ty)
    }

    fn is_mutable(self) -> bool {
        matches!(self.param.ty, Ty::Ref(true, _))
    }

    /// A variable like the parameter, whose name starts with `prefix`.
    fn sum(self, prefix: &str) -> Sum<'s> {
        Sum {
            name: local(&format!("{prefix}_{}", self.input.label)),
            ty: self.target(),
            primal: self.primal(),
        }
    }

    /// Panics unless the place `shadow` is shaped like the parameter.
    fn check_shape(self, shadow: &TokenStream) -> TokenStream {
        let name = self.lend(&self.input.name);
        shape_check(&self.param.name, self.target(), &quote!((*#name)), shadow)
    }
}

/// The value of type `G`.
fn gradient_of(sums: &[Sum]) -> TokenStream {
    tuple_or_one(sums.iter().map(Sum::finish).collect())
}

/// The name of a sweep that is no method of the handle.
fn direct(program: &mut Program, key: &SweepKey) -> TokenStream {
    sweep_name(key, program.request(key)).into_token_stream()
}

/// Writes the methods that the public functions of one annotated function call.
pub struct Modes<'s> {
    id: FuncId,
    source: &'s Source<'s>,
    member: &'s Member,
    declaration: Declaration<'s>,
}

impl<'s> Modes<'s> {
    pub fn new(id: FuncId, source: &'s Source<'s>, member: &'s Member) -> Self {
        Self { id, source, member, declaration: Declaration::new(member) }
    }

    /// `instead` replaces their bodies, if there are no sweeps to call.
    pub fn methods(&self, program: &mut Program, instead: Option<&TokenStream>) -> TokenStream {
        let method = |&(mode, _): &(Mode, _)| {
            let (names, types): (Vec<_>, Vec<_>) =
                self.declaration.params(mode, &quote!(__rt)).into_iter().unzip();
            let body = instead.cloned().unwrap_or_else(|| self.body(program, mode));
            let generics = if instead.is_some() {
                self.source.item.sig.generics.clone()
            } else {
                self.source.shadowing_generics()
            };
            let generics = for_mode(generics, mode, self.member);
            let [bounds, generics] = [&generics.where_clause as &dyn ToTokens, &generics]
                .map(|part| quiet(part.to_token_stream()));
            let (name, allowance) = (method_name(mode), allow_many(names.len() + 1));
            let arrow = self.declaration.arrow(mode, &quote!(__rt), instead.is_some());
            quote!(#[inline] #allowance pub fn #name #generics(self, #(#names: #types),*) #arrow #bounds { #body })
        };
        self.source.options.modes.iter().map(method).collect()
    }

    fn body(&self, program: &mut Program, mode: Mode) -> TokenStream {
        let traits = mode.has_directions().then(|| Traits::of(program, self.id));
        let body = match (mode, &traits) {
            (Mode::Tangent, _) => return self.tangent(),
            (Mode::Adjoint, _) => return self.adjoint(),
            (Mode::Gradient, _) => return self.gradient(),
            (Mode::Check, _) => {
                return Checker { source: self.source, member: self.member, declaration: &self.declaration }
                    .body();
            }
            (Mode::Pullback, _) => return self.pullback(),
            (Mode::Jacobian(Storage::Sparse), _) => self.sparse_jacobian(program),
            (Mode::Hessian(Storage::Sparse), _) => self.sparse_hessian(program),
            (Mode::Jacobian(storage), Some(traits)) => self.jacobian(program, traits, storage),
            (Mode::Hessian(storage), Some(traits)) => self.hessian(program, traits, storage),
            (Mode::Tangents, _) => self.tangents(program),
            _ => self.hvp(program),
        };
        let (floats, callees) = (float_check(self.source), traits.map(|traits| traits.check_callees(mode)));
        quote!(#floats #callees #body)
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

    /// A variable for the adjoint of each active parameter.
    fn sums(&self, prefix: &str) -> Vec<Sum<'_>> {
        self.inputs().filter(|typed| typed.param.active).map(|typed| typed.sum(prefix)).collect()
    }

    /// A call of a sweep. `shadows` and `seeds` follow the zones and the values, and `extra` the generic arguments.
    fn call(
        &self,
        sweep: &TokenStream,
        shadows: &[TokenStream],
        seeds: &[TokenStream],
        extra: &[TokenStream],
    ) -> TokenStream {
        self.call_with(sweep, shadows, seeds, extra, false)
    }

    /// The same, with the tape of the `lease` variable first if it `is_taped`.
    fn call_with(
        &self,
        sweep: &TokenStream,
        shadows: &[TokenStream],
        seeds: &[TokenStream],
        extra: &[TokenStream],
        is_taped: bool,
    ) -> TokenStream {
        let zones = self
            .inputs()
            .filter(|typed| typed.param.zone().is_some())
            .map(|typed| typed.lend(&typed.input.name));
        let values =
            self.inputs().filter(|typed| typed.param.zone().is_none()).map(|typed| &typed.input.name);
        let (outputs, lease) =
            (self.names("out", is_returned_in_zone), is_taped.then(|| local("lease")).into_iter());
        let generics = self.source.item.sig.generics.params.iter().filter_map(generic_argument);
        quote!({
            #sweep::<#(#generics,)* #(#extra),*>(#(#lease.tape(),)* #(#zones,)* #(&mut #outputs,)* #(#shadows,)* #(#values,)* #(#seeds),*)
        })
    }

    /// Declares the parts of the result that a sweep writes.
    fn declare_outputs(&self) -> TokenStream {
        let zones = self.names("out", is_returned_in_zone);
        quote!(#(let mut #zones = __rt::Blank::blank();)*)
    }

    /// The parts that it returns.
    fn returned_values(&self) -> Vec<Ident> {
        self.names("out", |part| !is_returned_in_zone(part))
    }

    /// Whether the result is neither `None` nor an `Err`.
    fn succeeded(&self) -> TokenStream {
        let is_fallible = matches!(self.source.signature.result, Ty::Fallible(..));
        if is_fallible { self.parts("out")[0].1.to_token_stream() } else { quote!(true) }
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
            return if payload.to_string() == "()" { TokenStream::new() } else { payload.clone() };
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

    /// The result's tangent, given how to `read` each `dout` variable.
    fn result_tangent(&self, read: impl Fn(&Ident) -> TokenStream) -> TokenStream {
        let parts = self.parts("out").into_iter().zip(self.parts("dout"));
        self.assemble(parts.map(|((part, name), (_, tangent))| match part {
            _ if part.has_floats() => read(&tangent),
            _ if part.has_records() => quote!(__rt::duplicate(&#name)),
            _ => quote!(::core::clone::Clone::clone(&#name)),
        }))
    }

    /// What a tangent mode returns.
    fn with_tangent(&self, tangent: &TokenStream) -> TokenStream {
        let (dresult, value) = (local("dresult"), self.value());
        let is_active = self.source.signature.result_active;
        self.wrapped(&if is_active { quote!({ let #dresult = #tangent; (#value, #dresult) }) } else { value })
    }

    /// Checks the shapes of the tangents that the caller gives. Also returns them as arguments, and the generic
    /// arguments that say that they are there.
    fn given_tangents(&self) -> (TokenStream, Vec<TokenStream>, Vec<TokenStream>) {
        let checks = self.shadowed(true).map(|typed| {
            let shadow = typed.lend(&typed.input.shadow);
            typed.check_shape(&quote!((*#shadow)))
        });
        let lend = |typed: Typed| {
            let shadow = typed.lend(&typed.input.shadow);
            if typed.is_mutable() { shadow } else { quote!(__rt::on(#shadow)) }
        };
        let flags = self.shadowed(true).filter(|typed| !typed.is_mutable()).map(|_| quote!(_));
        (quote!(#(#checks;)*), self.shadowed(true).map(lend).collect(), flags.collect())
    }

    fn given_values(&self) -> Vec<TokenStream> {
        self.shadowed(false).map(|typed| typed.input.shadow.to_token_stream()).collect()
    }

    fn tangent(&self) -> TokenStream {
        let ((checks, mut shadows, flags), zone_tangents) =
            (self.given_tangents(), self.names("dout", has_seed_zone));
        shadows.extend(zone_tangents.iter().map(|name| quote!(&mut #name)));
        let call = self.call(&quote!(self.tangent), &shadows, &self.given_values(), &flags);
        let (outputs, values, tangents) =
            (self.declare_outputs(), self.returned_values(), self.names("dout", Ty::is_float));
        let returned = self.with_tangent(&self.result_tangent(ToTokens::to_token_stream));
        quote! {
            #checks
            #outputs
            #(let mut #zone_tangents = __rt::Blank::blank();)*
            let (#(#values,)* #(#tangents,)*) = #call;
            #returned
        }
    }

    /// Moves the parts of `dresult` to the `seed` variables.
    fn take_seed_apart(&self) -> Option<TokenStream> {
        let (dresult, parts) = (local("dresult"), self.parts("seed").into_iter());
        let pattern = self.assemble(parts.map(|(_, name)| quote!(mut #name)));
        self.source.signature.result_active.then(|| quote!(let #pattern = #dresult;))
    }

    fn unit_seed(&self) -> TokenStream {
        let result = self.source.signature.payload();
        quote!(__rt::cast::<#result>(1))
    }

    /// Runs the joint sweep from `dresult`, and leaves the parts of the result in variables. `shadow` refers to a
    /// parameter's shadow.
    fn joint(&self, shadow: impl Fn(Typed) -> TokenStream) -> TokenStream {
        let zone_seeds = self.names("seed", has_seed_zone).into_iter().map(|name| quote!(&mut #name));
        let shadows: Vec<_> = self.shadowed(true).map(&shadow).chain(zone_seeds).collect();
        let seeds: Vec<_> = self.names("seed", Ty::is_float).iter().map(ToTokens::to_token_stream).collect();
        let (call, take_apart) =
            (self.call(&quote!(self.joint), &shadows, &seeds, &[]), self.take_seed_apart());
        let (outputs, values, sums) =
            (self.declare_outputs(), self.returned_values(), self.shadowed(false).map(&shadow));
        let terms: Vec<_> = self.shadowed(false).map(|typed| typed.sum("term").name).collect();
        quote! {
            #take_apart
            #outputs
            let (#(#values,)* #(#terms,)*) = #call;
            #(*#sums += #terms;)*
        }
    }

    fn adjoint(&self) -> TokenStream {
        [self.joint(|typed| typed.input.shadow.to_token_stream()), self.wrapped(&self.value())]
            .into_iter()
            .collect()
    }

    fn gradient(&self) -> TokenStream {
        let (sums, joint) = (self.sums("sum"), self.joint(|typed| typed.sum("sum").lend()));
        let (zeros, dresult, seed) = (sums.iter().map(Sum::declare), local("dresult"), self.unit_seed());
        let (value, gradient) = (self.value(), gradient_of(&sums));
        let returned = self.wrapped(&quote!((#value, #gradient)));
        quote!(#(#zeros)* let #dresult = #seed; #joint #returned)
    }

    /// The tangent of the adjoint.
    fn hvp(&self, program: &mut Program) -> TokenStream {
        let (id, pattern) = program.adjoint_as_function(self.id);
        let (sweep, (checks, given, flags)) =
            (direct(program, &SweepKey { id, pattern, sweep: Sweep::Tangent }), self.given_tangents());
        let lent = |prefix| self.shadowed(true).map(move |typed| typed.sum(prefix).lend());
        let shadows: Vec<_> = lent("sum").chain(given).chain(lent("product")).collect();
        let call =
            self.call(&sweep, &shadows, &[vec![self.unit_seed()], self.given_values()].concat(), &flags);
        let [sums, products] = ["sum", "product"].map(|prefix| self.sums(prefix));
        let [terms, product_terms] =
            ["sum", "product"].map(|prefix| self.shadowed(false).map(move |typed| typed.sum(prefix).name));
        let (zeros, outputs, values) =
            (sums.iter().chain(&products).map(Sum::declare), self.declare_outputs(), self.returned_values());
        let (value, gradient, product) = (self.value(), gradient_of(&sums), gradient_of(&products));
        let returned = self.wrapped(&quote!((#value, #gradient, #product)));
        quote!(#checks #(#zeros)* #outputs let (#(#values,)* #(#terms,)* _, #(#product_terms,)*) = #call; #returned)
    }
}
