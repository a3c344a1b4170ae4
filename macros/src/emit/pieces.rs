//! Cuts a long run of instructions into closures that are called on the spot.
//!
//! rustc's borrow checker takes time that is cubic in the loops of one body, LLVM's first passes quadratic in its
//! blocks, and an unoptimised frame has room for every variable at once. A closure is a body of its own to all three.

use super::Emitter;
use crate::ir::{Inst, Op, Value, ZoneKind};
use proc_macro2::TokenStream;
use quote::quote_spanned;
use std::collections::HashMap;

/// The weight of a run that is worth cutting, which few functions reach.
const LONG: usize = 4000;

/// About how many pieces a run is cut into. An incremental build hashes the types of the whole body for each.
const PIECES: usize = 12;

fn weight(insts: &[Inst]) -> usize {
    let of = |inst: &Inst| match &inst.regions[..] {
        [] => 1,
        _ if inst.any(&mut |inner| inner.is_loop()) => 200,
        _ => 10,
    };
    insts.iter().map(of).sum()
}

/// The shortest runs that keep rows of the tape together with all their uses, since they borrow it.
fn units(insts: &[Inst]) -> Vec<&[Inst]> {
    let (mut last_uses, mut ends) = (HashMap::new(), vec![0; insts.len()]);
    for (position, inst) in insts.iter().enumerate().rev() {
        let rows = matches!(inst.op, Op::Claim | Op::Release).then(|| inst.places[0].zone);
        inst.any(&mut |inner| {
            inner.places.iter().for_each(|place| _ = last_uses.entry(place.zone).or_insert(position));
            false
        });
        ends[position] = rows.and_then(|rows| last_uses.remove(&rows)).unwrap_or(position);
    }
    let (mut position, mut end) = (0, 0);
    let is_last = |_: &Inst| {
        (end, position) = (end.max(ends[position]), position + 1);
        position > end
    };
    insts.split_inclusive(is_last).collect()
}

fn count_uses(insts: &[Inst]) -> HashMap<Value, usize> {
    let mut counts = HashMap::new();
    let mut note = |value| *counts.entry(value).or_default() += 1;
    for inst in insts {
        inst.operands().for_each(&mut note);
        inst.regions.iter().for_each(|region| region.uses(&mut note));
    }
    counts
}

impl Emitter<'_> {
    /// The statements of a region that ends by giving `yields`.
    pub(super) fn pieces(&mut self, insts: &[Inst], yields: &[Value]) -> TokenStream {
        let has_scopes = insts.iter().any(|inst| matches!(inst.op, Op::Enter(_)));
        if has_scopes || weight(insts) < LONG {
            return self.statements(insts);
        }
        let (uses, units, limit) = (count_uses(insts), units(insts), weight(insts) / PIECES);
        let (mut code, mut units, mut rest) = (TokenStream::new(), units.into_iter().peekable(), insts);
        while let Some(first) = units.next() {
            if !self.can_enclose(first) {
                code.extend(self.statements(rest.split_off(..first.len()).expect("it is among them")));
                continue;
            }
            let (mut len, mut total) = (first.len(), weight(first));
            while let Some(next) =
                units.next_if(|next| total + weight(next) <= limit && self.can_enclose(next))
            {
                (len, total) = (len + next.len(), total + weight(next));
            }
            let piece = rest.split_off(..len).expect("they are among them");
            let inside = count_uses(piece);
            let outlives = |value: &Value| uses.get(value) != inside.get(value) || yields.contains(value);
            let results: Vec<_> =
                piece.iter().flat_map(|inst| inst.results.iter().copied()).filter(outlives).collect();
            code.extend(self.enclose(piece, &results));
        }
        code
    }

    /// Whether `insts` neither define anything but numbers nor initialise what is declared elsewhere.
    fn can_enclose(&self, insts: &[Inst]) -> bool {
        let is_ready = |inner: &Inst| {
            let mut zones = inner.places.iter().map(|place| self.f.zone(place.zone));
            zones.all(|zone| zone.is_managed() || !matches!(zone.kind, ZoneKind::Local | ZoneKind::Outcome))
                && inner.operands().all(|value| !self.f.ty(value).is_opaque())
        };
        let is_number = |&value: &Value| self.f.ty(value).is_scalar() && !self.predeclared.contains(value);
        insts
            .iter()
            .all(|inst| inst.results.iter().all(is_number) && !inst.any(&mut |inner| !is_ready(inner)))
    }

    fn enclose(&mut self, piece: &[Inst], results: &[Value]) -> TokenStream {
        let statements = self.statements(piece);
        let tuple = self.tuple(&self.values(results));
        let call = if crate::opt::contract::needs_simd(self.f, piece) {
            let simd = self.word("simd");
            quote_spanned!(self.span=> __rt::Simd::vectorize(#simd, #[inline(always)] || { #statements #tuple }))
        } else {
            quote_spanned!(self.span=> __rt::apart(|| { #statements #tuple }))
        };
        self.define_all(results, &call)
    }
}
