//! Borrows local vectors as slices, around the loops that only index them.
//!
//! LLVM then has their pointers and lengths in registers, and knows a shadow to be as long as its primal.

use super::Emitter;
use crate::ir::{Inst, Op, Place, Step, Ty, Zone};
use proc_macro2::TokenStream;
use quote::quote_spanned;
use std::collections::BTreeMap;

impl Emitter<'_> {
    /// Notes what a statement tells the next one about lengths.
    pub(super) fn note_lengths(&mut self, inst: &Inst) {
        match (&inst.op, &inst.places[..]) {
            (Op::CheckShape(_), [shadow, primal]) if shadow.path.is_empty() && primal.path.is_empty() => {
                self.twins.insert(shadow.zone, primal.zone);
            }
            _ => self.twins.clear(),
        }
    }

    /// The loop `inst`, which `write` gives once its vectors have been borrowed.
    pub(super) fn with_slices(
        &mut self,
        inst: &Inst,
        write: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let (zones, outer, span) = (self.indexed_vectors(inst), self.slices.clone(), self.span);
        zones.iter().for_each(|&zone| _ = self.slices.insert(zone));
        let borrows = zones.iter().map(|&zone| {
            let primal = self.twins.get(&zone).filter(|&&primal| self.f.zone(primal).is_managed());
            let (name, primal) = (self.zone(zone), primal.map(|&primal| self.zone(primal)).into_iter());
            quote_spanned!(span=> let #name = &mut #name[.. #(#primal.len())*];)
        });
        let borrows: TokenStream = borrows.collect();
        self.twins.clear();
        let code = write(self);
        self.slices = outer;
        if zones.is_empty() { code } else { quote_spanned!(span=> { #borrows #code }) }
    }

    fn indexed_vectors(&self, inst: &Inst) -> Vec<Zone> {
        let mut only_indexed = BTreeMap::new();
        inst.walk(&mut |inner| {
            for Place { zone, path } in &inner.places {
                let is_indexed = match path.first() {
                    Some(step) => matches!(step, Step::Index(_) | Step::Strided(..)),
                    None => inner.op == Op::Len,
                };
                *only_indexed.entry(*zone).or_insert(true) &= is_indexed;
            }
        });
        only_indexed.retain(|&zone, &mut is_indexed| {
            let data = self.f.zone(zone);
            is_indexed && data.is_managed() && matches!(data.ty, Ty::Vec(_)) && !self.slices.contains(zone)
        });
        only_indexed.into_keys().filter(|_| !inst.regions[0].is_unlikely()).collect()
    }
}
