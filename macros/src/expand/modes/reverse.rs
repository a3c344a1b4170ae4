//! The modes that run the forward sweep once, and the reverse sweep later: `pullback`, and a Jacobian row by row.

use super::owned::{Sum, borrow, owned};
use super::passes::{count, reap, sow};
use super::{Modes, gradient_of};
use crate::analysis::recorded::is_kept;
use crate::emit::shape_check;
use crate::expand::public::local;
use crate::front::signature::is_returned_in_zone;
use crate::ir::Ty;
use proc_macro2::TokenStream;
use quote::quote;

impl Modes<'_> {
    /// Runs the forward sweep on a tape of its own, and leaves the parts of the result in variables.
    fn forward(&self) -> TokenStream {
        let (lease, call) = (local("lease"), self.call_with(&quote!(self.forward), &[], &[], &[], true));
        let (outputs, values) = (self.declare_outputs(), self.returned_values());
        quote! {
            let mut #lease = __rt::Lease::take();
            #outputs
            let (#(#values,)*) = #call;
            #lease.tape().turn();
        }
    }

    /// Runs the reverse sweep into [`Self::sums`], from the `seed` variables. What it puts back goes into copies.
    fn reverse(&self) -> TokenStream {
        let params = self.inputs().filter_map(|typed| {
            let (pass, ty) = typed.param.zone()?;
            is_kept(ty, pass, typed.param.has_shadow()).then(|| (ty, typed.primal(), pass.mutable))
        });
        let outputs = self.parts("out").into_iter().filter(|(part, _)| has_seed_zone(part));
        let kept = params.chain(outputs.map(|(part, name)| (part, quote!((&#name)), true)));
        let kept = kept.map(|(ty, primal, mutable)| match mutable {
            true => borrow(ty, &owned(ty, &primal, false), true),
            false => primal,
        });
        let shadows = self.shadowed(true).map(|typed| {
            let shadow = typed.sum("sum").lend();
            if typed.is_mutable() { shadow } else { quote!(__rt::on(#shadow)) }
        });
        let (zone_seeds, seeds) = (self.names("seed", has_seed_zone), self.names("seed", Ty::is_float));
        let (lease, sums) = (local("lease"), self.shadowed(false).map(|typed| typed.sum("sum").name));
        quote! {
            (#(#sums,)*) = self.reverse(#lease.tape(), #(#kept,)* #(#shadows,)* #(&mut #zone_seeds,)* #(#seeds),*);
        }
    }

    pub(super) fn pullback(&self) -> TokenStream {
        let (forward, reverse, sums) = (self.forward(), self.reverse(), self.sums("sum"));
        let value =
            self.assemble(self.parts("out").into_iter().map(|(part, name)| match has_seed_zone(part) {
                true => quote!(__rt::duplicate(&#name)),
                false => quote!(#name),
            }));
        let checks = self
            .parts("out")
            .into_iter()
            .zip(self.parts("seed"))
            .filter(|((part, _), _)| has_seed_zone(part));
        let checks = checks
            .map(|((part, name), (_, seed))| shape_check("result", part, &quote!(#name), &quote!(#seed)));
        let (dresult, seeds, declarations) =
            (local("dresult"), self.take_seed_apart(), sums.iter().map(Sum::declare));
        let (gradient, result) = (gradient_of(&sums), self.declaration.payload());
        let back =
            quote!(move |#dresult: #result| { #seeds #(#checks;)* #(#declarations)* #reverse #gradient });
        [forward, self.wrapped(&quote!((#value, #back)))].into_iter().collect()
    }

    /// Fills `buffer` with the Jacobian, by a reverse sweep for each row.
    pub(super) fn jacobian_by_rows(&self) -> TokenStream {
        let inputs = self.sums("sum");
        let parts =
            self.parts("out").into_iter().zip(self.parts("seed")).filter(|((part, _), _)| part.has_floats());
        let seeds: Vec<_> =
            parts.map(|((ty, out), (_, name))| Sum { name, ty, primal: quote!((&#out)) }).collect();
        let written: Vec<_> =
            self.shadowed(true).filter(|typed| typed.is_mutable()).map(|typed| typed.sum("sum")).collect();
        let [sown, reaped]: [Vec<_>; 2] = [
            written.iter().chain(&seeds).map(Sum::as_batch).collect(),
            inputs.iter().map(Sum::as_batch).collect(),
        ];
        let (rows, sow, reap) = (count(&sown), sow(&sown), reap(&reaped));
        let (outputs, all) =
            (written.iter().chain(&seeds).map(Sum::declare), inputs.iter().chain(&seeds).map(Sum::declare));
        let (forward, reverse, succeeded) = (self.forward(), self.reverse(), self.succeeded());
        let [lease, mark, passes, buffer] = ["lease", "mark", "passes", "buffer"].map(local);
        quote! {
            #forward
            if #succeeded {
                let #mark = #lease.tape().mark();
                let mut #passes = __rt::Dense::<_, true>::new(#buffer, { #(#outputs)* #rows }, 1);
                loop {
                    #(#all)* #sow #reverse #reap
                    if !__rt::Passes::advance(&mut #passes) { break; }
                    #lease.tape().rewind(&#mark);
                }
            }
        }
    }
}

/// Whether a part of the result has a shadow zone.
pub fn has_seed_zone(part: &Ty) -> bool {
    is_returned_in_zone(part) && part.has_floats()
}
