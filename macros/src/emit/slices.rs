//! Borrows local vectors as slices, around the loops that only index them.
//!
//! LLVM then has their pointers and lengths in registers, and knows a shadow to be as long as its primal.

use super::Emitter;
use super::function::flag_name;
use crate::ir::grid::ITEMS;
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
        let mut borrows: TokenStream = borrows.collect();
        borrows.extend(self.lend_grids(inst));
        self.twins.clear();
        let code = write(self);
        self.slices = outer;
        if borrows.is_empty() { code } else { quote_spanned!(span=> { #borrows #code }) }
    }

    /// The same for the grids whose shapes can change, and of which the loop only takes single items.
    fn lend_grids(&mut self, inst: &Inst) -> TokenStream {
        let mut uses = BTreeMap::new();
        inst.walk(&mut |inner| {
            for (place, access) in
                inner.accesses().filter(|(place, _)| self.f.zone(place.zone).ty.rank().is_some())
            {
                let (is_indexed, writes) = uses.entry(place.zone).or_insert((true, false));
                *is_indexed &= matches!(place.path[..], [ITEMS, Step::Index(_) | Step::Strided(..), ..]);
                *writes |= access.writes;
            }
        });
        let is_worth_it = !inst.regions[0].is_unlikely()
            && !inst.any(&mut |inner| inner.regions.iter().any(|region| self.is_cut(&region.insts)));
        uses.retain(|&zone, &mut (is_indexed, _)| {
            is_indexed && is_worth_it && self.f.zone(zone).ty.is_plain() && self.slices.insert(zone)
        });
        let lend = |(zone, (_, writes)): (Zone, (bool, bool))| {
            let (name, grid) = (self.zone(zone), self.place(&zone.into()));
            let (lend, mutable) = (
                self.word(if writes { "lent_mut" } else { "lent" }),
                writes.then(|| quote_spanned!(self.span=> mut)),
            );
            if self.is_optional(&zone.into()) {
                let (flag, held) = (flag_name(zone), self.word("held"));
                let borrow = self.word(if writes { "as_mut" } else { "as_ref" });
                quote_spanned! {self.span=>
                    let mut #held = #name.get().map(|grid| __rt::#lend(grid));
                    let mut #name = __rt::part::<_, #flag>(#held.#borrow());
                }
            } else if self.f.zone(zone).is_managed() && !self.is_in_piece {
                quote_spanned!(self.span=> let #mutable #name = __rt::#lend(&#mutable #grid);)
            } else {
                quote_spanned!(self.span=> let #name = &#mutable __rt::#lend(&#mutable #grid);)
            }
        };
        uses.into_iter().map(lend).collect()
    }

    pub(super) fn indexed_vectors(&self, inst: &Inst) -> Vec<Zone> {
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
