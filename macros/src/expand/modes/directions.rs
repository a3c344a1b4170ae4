//! The modes with several directions: `tangents`, and the Jacobians and Hessians that are made of such passes.

use super::owned::{Sum, owned};
use super::passes::{Batch, Spread, count, lend_all, reap, reap_batches, slices, sow};
use super::reverse::has_seed_zone;
use super::strategy::{Side, Traits};
use super::{Modes, Typed, direct};
use crate::ad::batch::{DIRECTIONS, Width};
use crate::derived::Form;
use crate::expand::public::local;
use crate::ir::{Sweep, Ty};
use crate::options::Storage;
use crate::program::{Program, SweepKey};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

impl<'s> Modes<'s> {
    pub(super) fn batched(&self, program: &mut Program, sweep: Sweep, form: Form) -> TokenStream {
        let key =
            program.batched(SweepKey { id: self.id, pattern: self.source.signature.pattern(), sweep }, form);
        direct(program, &key)
    }

    fn result_batches(&self, prefix: &str, mutable: bool) -> Vec<Batch<'_>> {
        let parts = self.parts(prefix).into_iter().filter(|(part, _)| part.is_float() || has_seed_zone(part));
        parts.map(|part| Batch::of_result(part, mutable)).collect()
    }

    /// A batch for each parameter that has a shadow. `mutable` tells which ones the sweep writes.
    fn param_batches(&self, prefix: &str, mutable: impl Fn(Typed) -> bool) -> Vec<Batch<'_>> {
        let shadowed = self.inputs().filter(|typed| typed.param.has_shadow());
        shadowed
            .map(|typed| Batch::of_param(typed.sum(prefix), typed.param.zone().is_some(), mutable(typed)))
            .collect()
    }

    /// The batches, among `params`, of the `&mut` parameters, and then those of `results`.
    fn outputs<'b>(&self, params: &'b [Batch], results: &'b [Batch]) -> Vec<&'b Batch<'b>> {
        let written = self
            .inputs()
            .filter(|typed| typed.param.has_shadow())
            .zip(params)
            .filter(|(typed, _)| typed.is_mutable());
        written.map(|(_, batch)| batch).chain(results).collect()
    }

    pub(super) fn tangents(&self, program: &mut Program) -> TokenStream {
        let (directions, k) = (format_ident!("{DIRECTIONS}"), local("direction"));
        let checks = self.shadowed(true).map(|typed| {
            let shadow = &typed.input.shadow;
            typed.check_shape(&if matches!(typed.param.ty, Ty::Ref(..)) {
                quote!((*#shadow[#k]))
            } else {
                quote!(#shadow[#k])
            })
        });
        let zones = self.shadowed(true).map(|typed| match (&typed.input.shadow, &typed.param.ty) {
            (shadow, Ty::Ref(true, _)) => quote!(&mut { #shadow }),
            (shadow, Ty::Ref(false, _)) => quote!(&#shadow),
            (shadow, _) => quote!(&#shadow.each_ref()),
        });
        let values = self.shadowed(false).map(|typed| &typed.input.shadow);
        let (result_zones, result_values) =
            (self.names("dout", has_seed_zone), self.names("dout", Ty::is_float));
        let shadows: Vec<_> = zones
            .chain(result_zones.iter().map(|name| quote!(&mut #name.each_mut())))
            .chain(values.map(|name| quote!(&#name)))
            .chain(result_values.iter().map(|name| quote!(&mut #name)))
            .collect();
        let call = self.call(
            &self.batched(program, Sweep::Tangent, Form::Batched(Width::Fixed)),
            &shadows,
            &[],
            &[quote!(#directions)],
        );
        let tangent = self.result_tangent(|name| quote!(__rt::take(&mut #name[#k])));
        let returned = self.with_tangent(&quote!(::core::array::from_fn(|#k| #tangent)));
        let (outputs, values) = (self.declare_outputs(), self.returned_values());
        let results = result_zones.iter().chain(&result_values);
        quote! {
            const { ::core::assert!(#directions > 0, "`tangents` needs at least one direction") };
            for #k in 0..#directions { #(#checks;)* }
            #outputs
            #(let mut #results: [_; #directions] = __rt::Blank::blank();)*
            let (#(#values,)*) = #call;
            #returned
        }
    }

    pub(super) fn jacobian(&self, program: &mut Program, traits: &Traits, storage: Storage) -> TokenStream {
        let (matrix, value) = (local("matrix"), self.value());
        let returned =
            self.wrapped(&if storage == Storage::Matrix { quote!((#value, #matrix)) } else { value });
        let (buffer, by_rows) = (declare_buffer(storage), || self.jacobian_by_rows());
        let body = match traits.side() {
            Side::Adjoints(rows) => self.adjoint_pass(program, rows),
            Side::Rows => by_rows(),
            Side::Tangents(spread) => {
                let can_turn = spread == Spread::Repeated;
                let pass = self.tangent_pass(&self.batched(program, Sweep::Tangent, spread.form()), spread);
                let columns = self.columns(&pass, spread, &returned, can_turn);
                if !can_turn {
                    return quote!(#buffer #columns);
                }
                [columns, by_rows()].into_iter().collect()
            }
        };
        quote!(#buffer #body #returned)
    }

    /// Runs `pass` until all columns are done, and then returns. If it `can_turn`, it may instead give up.
    fn columns(
        &self,
        pass: &TokenStream,
        spread: Spread,
        returned: &TokenStream,
        can_turn: bool,
    ) -> TokenStream {
        let [total, passes, buffer] = ["total", "passes", "buffer"].map(local);
        let (count, directions) = (self.count_columns(), spread.directions());
        let start = quote! {
            let #total = #count;
            let mut #passes = __rt::Dense::<_, false>::new(&mut *#buffer, #total, #directions);
        };
        if spread != Spread::Repeated {
            return quote!(#start #pass #returned);
        }
        let ([copies, resets], succeeded) = (self.initial_state(), self.succeeded());
        let turn = can_turn.then(|| quote!(if #passes.is_wasteful() { break; }));
        quote! {
            #start
            #copies
            loop {
                #pass
                if !(#succeeded && __rt::Passes::advance(&mut #passes)) { return #returned; }
                #resets
                #turn
            }
        }
    }

    pub(super) fn count_columns(&self) -> TokenStream {
        let sums = self.sums("sum");
        let (zeros, count) =
            (sums.iter().map(Sum::declare), count(&sums.iter().map(Sum::as_batch).collect::<Vec<_>>()));
        quote!({ #(#zeros)* #count })
    }

    /// The statements that copy the `&mut` parameters, and those that put them back for another pass.
    pub(super) fn initial_state(&self) -> [TokenStream; 2] {
        let (copies, resets) = self
            .inputs()
            .filter(|typed| typed.is_mutable())
            .map(|typed| {
                let (Sum { name: copy, ty, primal }, name) = (typed.sum("initial"), &typed.input.name);
                let (initial, again) = (owned(ty, &primal, false), owned(ty, &quote!((&#copy)), false));
                let reset = match ty {
                    Ty::Slice(_) => quote!(#name.swap_with_slice(&mut #again);),
                    _ => quote!(*#name = #again;),
                };
                (quote!(let #copy = #initial;), reset)
            })
            .unzip();
        [copies, resets]
    }

    /// Declares `batches`, seeds the `sown` ones, runs `call`, and reads the `reaped` ones.
    fn pass(
        &self,
        batches: &[&[Batch]],
        spread: Spread,
        [sown, reaped]: [Vec<&Batch>; 2],
        call: &TokenStream,
    ) -> TokenStream {
        let all = || batches.iter().copied().flatten();
        let (declarations, borrows) =
            (all().map(|batch| batch.declare(spread)), all().map(|batch| batch.borrow_inside(spread)));
        let (sow, reap, outputs, succeeded) =
            (sow(&slices(&sown)), reap_batches(&reaped, spread), self.declare_outputs(), self.succeeded());
        let releases = all().rev().map(|batch| batch.release(spread));
        quote!(#(#declarations)* #sow #(#borrows)* #outputs #call if #succeeded { #reap } #(#releases)*)
    }

    pub(super) fn tangent_pass(&self, sweep: &TokenStream, spread: Spread) -> TokenStream {
        let (params, results) =
            (self.param_batches("along", |typed| typed.is_mutable()), self.result_batches("dout", true));
        let (generics, last) = spread.arguments();
        let call = self.call(sweep, &lend_all(params.iter().chain(&results), spread), &last, &generics);
        let (sides, values) =
            ([params.iter().collect(), self.outputs(&params, &results)], self.returned_values());
        self.pass(&[&params, &results], spread, sides, &quote!(let (#(#values,)*) = #call;))
    }

    fn adjoint_pass(&self, program: &mut Program, rows: usize) -> TokenStream {
        let (spread, sweep) =
            (Spread::Exactly(rows), self.batched(program, Sweep::Joint, Form::Batched(Width::Fixed)));
        let (params, seeds) = (self.param_batches("sum", |_| true), self.result_batches("seed", false));
        let (zones, values): (Vec<_>, Vec<_>) = params.iter().partition(|batch| batch.is_zone);
        let call = self.call(
            &sweep,
            &lend_all(zones.into_iter().chain(&seeds).chain(values), spread),
            &[],
            &[quote!(#rows)],
        );
        let (sides, values) =
            ([self.outputs(&params, &seeds), params.iter().collect()], self.returned_values());
        let pass = self.pass(&[&params, &seeds], spread, sides, &quote!(let (#(#values,)*) = #call;));
        let (passes, buffer) = (local("passes"), local("buffer"));
        quote!(let mut #passes = __rt::Dense::<_, true>::new(#buffer, #rows, #rows); #pass)
    }

    /// The tangents of the adjoint.
    pub(super) fn second_sweep(&self, program: &mut Program, form: Form) -> TokenStream {
        let (id, pattern) = program.adjoint_as_function(self.id);
        let key = program.batched(SweepKey { id, pattern, sweep: Sweep::Tangent }, form);
        direct(program, &key)
    }

    pub(super) fn hessian(&self, program: &mut Program, traits: &Traits, storage: Storage) -> TokenStream {
        let spread = traits.spread();
        let pass = self.second_pass(&self.second_sweep(program, spread.form()), spread, &[]);
        let columns = self.columns(&pass, spread, &self.with_gradient(storage), false);
        [declare_buffer(storage), columns].into_iter().collect()
    }

    /// A pass that gives columns of the Hessian. `seeds` has a batch if the sweep takes one for the adjoint's seed.
    pub(super) fn second_pass(&self, sweep: &TokenStream, spread: Spread, seeds: &[Batch]) -> TokenStream {
        let (along, products) =
            (self.param_batches("along", |_| false), self.param_batches("product", |_| true));
        let results = self.result_batches("dout", true);
        let sums = self.shadowed(true).map(|typed| typed.sum("sum").lend());
        let shadows: Vec<_> = sums
            .chain(lend_all(along.iter().chain(seeds).chain(&results).chain(&products), spread))
            .collect();
        let ((generics, last), seed) = (spread.arguments(), self.unit_seed());
        let call = self.call(sweep, &shadows, &[vec![seed], last].concat(), &generics);
        let (sums, values) = (self.sums("sum"), self.returned_values());
        let (zeros, terms) =
            (sums.iter().map(Sum::declare), self.shadowed(false).map(|typed| typed.sum("sum").name));
        let call = quote!(#(#zeros)* let (#(#values,)* #(mut #terms,)*) = #call;);
        self.pass(
            &[&along, seeds, &results, &products],
            spread,
            [along.iter().collect(), products.iter().collect()],
            &call,
        )
    }

    /// What a Hessian's function returns, after a pass.
    pub(super) fn with_gradient(&self, storage: Storage) -> TokenStream {
        let sums = self.sums("sum");
        let [passes, gradient, matrix] = ["passes", "gradient", "matrix"].map(local);
        let (reap, value) = (reap(&sums.iter().map(Sum::as_batch).collect::<Vec<_>>()), self.value());
        let flatten = |buffer| quote!(let mut #passes = __rt::Dense::<_, false>::new(#buffer, 1, 1); #reap);
        let (into_caller, into_own) = (flatten(quote!(#gradient)), flatten(quote!(&mut #gradient)));
        let flat = quote!({ let mut #gradient = __rt::Vec::new(); #into_own #gradient });
        self.wrapped(&match storage {
            Storage::Matrix => quote!((#value, #flat, #matrix)),
            Storage::Buffer => quote!({ #into_caller #value }),
            Storage::Sparse => quote!((#value, #flat)),
        })
    }
}

/// Makes `buffer` refer to where the `matrix` goes.
fn declare_buffer(storage: Storage) -> TokenStream {
    let (matrix, buffer) = (local("matrix"), local("buffer"));
    match storage {
        Storage::Matrix => quote!(let mut #matrix = __rt::Matrix::default(); let #buffer = &mut #matrix;),
        _ => quote!(let #buffer = #matrix;),
    }
}
