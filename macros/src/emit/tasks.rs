//! Loops over tasks. Each task has a tape of its own, whether or not they run at once.

use super::Emitter;
use crate::analysis::effects::Effects;
use crate::ir::{Inst, Op, Region, Set, Ty, Zone, ZoneKind};
use crate::opt::{contract::needs_simd, tasks::reads_log};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};

impl Emitter<'_> {
    /// The statement ahead of the loop `inst`, which readies its tasks' tapes.
    pub(super) fn muster(&self, inst: &Inst) -> TokenStream {
        let (tape, count) = (self.word("tape"), self.value(inst.args[0]));
        let (is_backward, reads_log) = (inst.op != Op::TASKS, reads_log(inst));
        quote_spanned!(self.span=> #tape.muster(#count, #is_backward, #reads_log);)
    }

    /// The statements that start a task which runs in its turn.
    pub(super) fn take_turn(&self, inst: &Inst) -> TokenStream {
        let (tape, member, task) = (self.word("tape"), self.word("member"), self.variable(inst.counter()));
        quote_spanned!(self.span=> let mut #member = #tape.member(#task); let #tape = #member.tape();)
    }

    /// The loop `inst`, if its tasks can run at once.
    pub(super) fn parallel(&mut self, inst: &Inst) -> Option<TokenStream> {
        let (marker @ Inst { op: Op::Task(may_overlap), .. }, insts) = inst.regions[0].insts.split_first()?
        else {
            return None;
        };
        let (span, [tape, phase]) = (self.span, ["tape", "phase"].map(|name| self.word(name)));
        let (mut tables, mut parts, mut pattern) = (
            Vec::new(),
            quote_spanned!(span=> #phase.tasks()),
            self.variable(inst.counter()).into_token_stream(),
        );
        for ((places, &start), may_overlap) in
            marker.places.chunks(3).zip(&marker.results).zip(&**may_overlap)
        {
            let (sequence, table) = (self.place_as(&places[0], true), self.place(&places[1]));
            let (start, window) = (self.variable(start), self.zone(places[2].zone));
            tables.push(quote_spanned!(span=> (&#table[..], #may_overlap)));
            parts = quote_spanned!(span=> ::core::iter::zip(#parts, #phase.windows(&mut #sequence[..], &#table[..])));
            pattern = quote_spanned!(span=> (#pattern, (#start, #window)));
        }
        let (muster, mut body) = (self.muster(inst), self.task(inst, insts));
        if needs_simd(self.f, insts) {
            let simd = self.word("simd");
            body = quote_spanned!(span=> __rt::Simd::vectorize(#simd, #[inline(always)] || { #body }));
        }
        Some(quote_spanned!(span=> #muster for #phase in #tape.phases(&[#(#tables),*]) {
            #tape.run_tasks(#phase, #parts, |#tape, #pattern| { #body });
        }))
    }

    /// The body of a task, which declares the locals that it writes.
    fn task(&mut self, inst: &Inst, insts: &[Inst]) -> TokenStream {
        let (f, span, outer) = (self.f, self.span, self.slices.clone());
        let body = Region { insts: insts.to_vec(), ..Region::default() };
        let (written, mut used) = (Effects::of_region(f, &body).written, Set::default());
        body.walk(&mut |inner| inner.places.iter().for_each(|place| _ = used.insert(place.zone)));
        let (own, shared): (Vec<Zone>, Vec<Zone>) = f
            .all_zones()
            .filter(|&zone| used.contains(zone))
            .partition(|&zone| written.contains(zone) && f.zone(zone).is_managed());
        // What a closure has captured is behind a pointer, which LLVM would read again after every store.
        let numbers = Region::free_values(&inst.regions, |value| {
            f.ty(value).is_scalar() && f.constant(value).is_none()
        });
        let numbers = numbers
            .into_iter()
            .chain(inst.regions[0].insts[0].results.iter().copied())
            .map(|value| self.variable(value));
        let mut code = quote_spanned!(span=> #(let #numbers = #numbers;)*);
        let indexed = self.indexed_vectors(&Inst { regions: vec![body], ..inst.clone() });
        for &zone in &shared {
            let (name, data) = (self.zone(zone), f.zone(zone));
            code.extend(match (&data.kind, &data.ty) {
                (ZoneKind::Window, _) if inst.regions[0].insts[0].places.contains(&zone.into()) => {
                    quote_spanned!(span=> let #name = &mut *#name;)
                }
                (ZoneKind::Param(_), Ty::Slice(_)) => quote_spanned!(span=> let #name = &*#name;),
                _ if indexed.contains(&zone) => quote_spanned!(span=> let #name = &#name[..];),
                _ => TokenStream::new(),
            });
            self.slices.insert(zone);
        }
        own.iter().for_each(|&zone| self.slices.set(zone, false));
        let (declarations, recycling) = self.locals(&own);
        let lent = own.iter().filter(|_| self.is_in_piece).map(|&zone| self.zone(zone));
        let lent = quote_spanned!(span=> #(let #lent = &mut #lent;)*);
        // A piece would borrow what the tasks share for itself.
        let piece_weight = std::mem::replace(&mut self.piece_weight, usize::MAX);
        let (ties, statements) = (self.tie_types(&own), self.statements(insts));
        (self.slices, self.span, self.piece_weight) = (outer, span, piece_weight);
        quote_spanned!(span=> #code #declarations { #lent #ties #statements } #recycling)
    }
}
