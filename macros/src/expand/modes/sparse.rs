//! The sparse modes: passes that survey the pattern, and then those that fill it.

use super::passes::{Batch, Spread};
use super::{Modes, direct};
use crate::derived::Form;
use crate::expand::public::local;
use crate::ir::Sweep;
use crate::options::Storage;
use crate::program::{Program, Variant};
use proc_macro2::TokenStream;
use quote::quote;

/// A traced sweep has one direction.
const TRACED: Spread = Spread::Exactly(1);

/// The traced sweep of a variant if it has one, and the runtime's name for what carries the marks.
fn traced(program: &mut Program, variant: Variant) -> (Option<TokenStream>, TokenStream) {
    match program.traced(variant) {
        Some((key, false)) => (Some(direct(program, &key)), quote!(Doubles)),
        Some((key, true)) => (Some(direct(program, &key)), quote!(Singles)),
        None => (None, quote!(Nans)),
    }
}

impl Modes<'_> {
    pub(super) fn sparse_jacobian(&self, program: &mut Program) -> TokenStream {
        let sweep = self.batched(program, Sweep::Tangent, Form::Logged);
        let fill = self.tangent_pass(&sweep, Spread::Repeated);
        let (sweep, medium) = traced(program, (self.id, self.source.signature.pattern()));
        let survey = sweep.map_or(fill.clone(), |sweep| self.tangent_pass(&sweep, TRACED));
        self.sparse([survey, fill], &medium, false, &self.wrapped(&self.value()))
    }

    pub(super) fn sparse_hessian(&self, program: &mut Program) -> TokenStream {
        let sweep = self.second_sweep(program, Form::Logged);
        let (fill, adjoint) =
            (self.second_pass(&sweep, Spread::Repeated, &[]), program.adjoint_to_trace(self.id));
        let ((sweep, medium), seed) =
            (traced(program, adjoint), Batch::of_seed(self.source.signature.payload()));
        let survey = sweep.map_or(fill.clone(), |sweep| self.second_pass(&sweep, TRACED, &[seed]));
        self.sparse([survey, fill], &medium, true, &self.with_gradient(Storage::Sparse))
    }

    fn sparse(
        &self,
        [survey, fill]: [TokenStream; 2],
        medium: &TokenStream,
        is_hessian: bool,
        returned: &TokenStream,
    ) -> TokenStream {
        let ([passes, matrix, log], count) = (["passes", "matrix", "log"].map(local), self.count_columns());
        let ([copies, resets], succeeded) = (self.initial_state(), self.succeeded());
        quote! {
            #copies
            let #log = __rt::Logging::begin();
            let mut #passes = __rt::Survey::new(&mut *#matrix, #count, __rt::Medium::#medium, #is_hessian);
            loop {
                #survey
                if !#succeeded { return #returned; }
                #resets #log.rewind();
                if !__rt::Passes::advance(&mut #passes) { break; }
            }
            let mut #passes = __rt::Fill::new(#matrix);
            loop {
                #fill
                if !__rt::Passes::advance(&mut #passes) { return #returned; }
                #resets #log.rewind();
            }
        }
    }
}
