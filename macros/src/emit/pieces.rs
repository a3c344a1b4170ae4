//! Cuts a long run of instructions into functions of their own.
//!
//! rustc's borrow checker takes time that is cubic in the loops of one body, LLVM's first passes quadratic in its
//! blocks, and an unoptimised frame has room for every variable at once. Closures would not do: an incremental
//! build hashes the types of the whole body once for each.

use super::Emitter;
use super::function::{Header, needs_tape, zone_type};
use crate::front::spelling::mentions;
use crate::ir::{Function, Inst, InstId, Op, Pass, Region, Ty, Value, Zone, ZoneKind};
use crate::opt::contract::needs_simd;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use std::collections::{BTreeSet, HashMap, HashSet};

/// The weight of a piece. The lesser lets tests cut short functions.
pub fn piece_weight() -> usize {
    if crate::opt::is_enabled("large_pieces") { 1000 } else { 8 }
}

/// How many pieces make a run worth cutting, which few functions reach.
const FEWEST_PIECES: usize = 4;

/// Types from different modules of the runtime.
pub const HOMES: [&str; 2] = ["Tape", "Variable"];

/// How much longer an instruction takes to compile if it has lanes, and is cloned.
const CLONED_COST: usize = 4;

fn weight(insts: &[Inst]) -> usize {
    let of = |inst: &Inst| match &inst.regions[..] {
        [] if matches!(inst.op, Op::Call(_)) => 10,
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

/// The instructions nested in those that use rows of the tape. No piece of them can borrow the whole tape.
pub fn beside_rows(region: &Region) -> Vec<InstId> {
    let mut ids = Vec::new();
    for unit in units(&region.insts) {
        for inner in unit.iter().flat_map(|inst| &inst.regions) {
            match unit {
                [_] => ids.extend(beside_rows(inner)),
                _ => inner.walk(&mut |inst| ids.push(inst.id)),
            }
        }
    }
    ids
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

fn is_spelt(ty: &Ty) -> bool {
    !mentions(ty, "_")
}

/// How often a piece is compiled.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Single,
    /// Once for each instruction set.
    Cloned,
}

/// What a run of instructions uses and does not define.
struct Inputs {
    values: Vec<Value>,
    zones: Vec<Zone>,
}

impl Inputs {
    fn of(f: &Function, insts: &[Inst]) -> Self {
        let (mut defined, mut claimed, mut zones) = (HashSet::new(), HashSet::new(), BTreeSet::new());
        let mut values = BTreeSet::new();
        let mut note = |inst: &Inst| {
            defined.extend(
                inst.results.iter().chain(inst.regions.iter().flat_map(|region| &region.params)).copied(),
            );
            values.extend(
                inst.operands().chain(inst.regions.iter().flat_map(|region| region.yields.iter().copied())),
            );
            claimed.extend(matches!(inst.op, Op::Claim | Op::Release).then(|| inst.places[0].zone));
            zones.extend(inst.places.iter().map(|place| place.zone));
        };
        insts.iter().for_each(|inst| inst.walk(&mut note));
        let is_input = |value: &Value| !defined.contains(value) && f.constant(*value).is_none();
        Self {
            values: values.into_iter().filter(is_input).collect(),
            zones: zones.into_iter().filter(|zone| !claimed.contains(zone)).collect(),
        }
    }
}

impl Emitter<'_> {
    pub(super) fn is_cut(&self, insts: &[Inst]) -> bool {
        weight(insts) / FEWEST_PIECES >= self.piece_weight
            && !insts.iter().any(|inst| matches!(inst.op, Op::Enter(_)))
    }

    /// The statements of a region that ends by giving `yields`.
    pub(super) fn pieces(&mut self, insts: &[Inst], yields: &[Value]) -> TokenStream {
        if !self.is_cut(insts) {
            return self.statements(insts);
        }
        let (uses, units) = (count_uses(insts), units(insts));
        let (mut code, mut units, mut rest) = (TokenStream::new(), units.into_iter().peekable(), insts);
        while let Some(first) = units.next() {
            if !self.can_enclose(first) {
                code.extend(self.statements(rest.split_off(..first.len()).expect("it is among them")));
                continue;
            }
            let (mut len, mut total, mut kind) = (first.len(), weight(first), self.kind(first));
            while let Some(next) = units.next_if(|next| {
                let is_alike = kind.zip(self.kind(next)).is_none_or(|(ours, theirs)| ours == theirs);
                is_alike && total + weight(next) <= self.piece_weight && self.can_enclose(next)
            }) {
                (len, total, kind) = (len + next.len(), total + weight(next), kind.or(self.kind(next)));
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

    /// What a piece with `insts` has to be, unless they are too light to matter.
    fn kind(&self, insts: &[Inst]) -> Option<Kind> {
        let has_loop = || insts.iter().any(|inst| inst.any(&mut |inner| inner.is_loop()));
        if needs_simd(self.f, insts) { Some(Kind::Cloned) } else { has_loop().then_some(Kind::Single) }
    }

    /// Whether all that `insts` share with the rest has a type that can be written, and none is a foreign variable.
    fn can_enclose(&self, insts: &[Inst]) -> bool {
        let Inputs { values, zones } = Inputs::of(self.f, insts);
        let is_lendable = |&zone: &Zone| {
            let data = self.f.zone(zone);
            match data.kind {
                ZoneKind::Constant(_) | ZoneKind::Rows => true,
                ZoneKind::Param(_) => is_spelt(&data.ty),
                _ => data.is_managed() && is_spelt(&data.ty),
            }
        };
        let is_number = |&value: &Value| self.f.ty(value).is_scalar() && !self.predeclared.contains(value);
        !(self.beside_rows.contains(insts[0].id) && needs_tape(self.f, insts))
            && zones.iter().all(is_lendable)
            && values.iter().all(|&value| self.f.ty(value).is_scalar())
            && insts.iter().all(|inst| inst.results.iter().all(is_number))
    }

    /// A function of `piece` that returns `results`, and its call.
    fn enclose(&mut self, piece: &[Inst], results: &[Value]) -> TokenStream {
        let (Inputs { values, zones }, f) = (Inputs::of(self.f, piece), self.f);
        let (mut header, mut args, mut constants) =
            (self.header.for_piece(f, results), Vec::new(), Vec::new());
        if needs_tape(f, piece) {
            header.param(self.word("tape"), quote!(&mut __rt::Tape));
            args.push(self.word("tape").into_token_stream());
        }
        for zone in zones {
            let name = self.zone(zone);
            if let ZoneKind::Constant(borrow) = &f.zone(zone).kind {
                constants.push(quote_spanned!(self.span=> let #name = #borrow;));
                continue;
            }
            let (ty, arg) = self.lend_zone(zone, piece);
            header.param(name, ty);
            args.push(arg);
        }
        for value in values {
            header.param(self.variable(value), f.ty(value).to_token_stream());
            args.push(self.value(value));
        }
        let outer = std::mem::replace(&mut self.is_in_piece, true);
        let (statements, tuple) = (self.statements(piece), self.tuple(&self.values(results)));
        self.is_in_piece = outer;
        let size = piece.iter().map(|inst| 1 + inst.regions.iter().map(Region::size).sum::<usize>()).sum();
        let body = quote!(#(#constants)* #statements #tuple);
        let call = self.apart(&header, &body, &args, (size, needs_simd(f, piece)));
        self.define_all(results, &call)
    }

    /// An expression that declares a function and calls it.
    fn apart(
        &mut self,
        header: &Header,
        body: &TokenStream,
        args: &[TokenStream],
        (size, has_simd): (usize, bool),
    ) -> TokenStream {
        let (name, nothing) = (self.word("run"), &quote!());
        let (function, call) = match has_simd {
            true => header.with_simd(&name, body, args),
            false => (header.declare(&name, nothing, nothing, body), header.forward_to(&name, args, nothing)),
        };
        // rustc compiles a method along with the module of its type, and modules in parallel.
        let lightest = (0..HOMES.len()).min_by_key(|&home| self.loads[home]).expect("there are homes");
        self.loads[lightest] += size * if has_simd { CLONED_COST } else { 1 };
        let (home, piece) = (self.word(HOMES[lightest]), self.word("__Piece"));
        quote_spanned! {self.span=> {
            trait #piece { #[inline(never)] #function }
            impl #piece for __rt::#home {}
            <__rt::#home as #piece>::#call
        }}
    }

    /// The type of the parameter through which `piece` reaches `zone`, and the argument for it.
    fn lend_zone(&self, zone: Zone, piece: &[Inst]) -> (TokenStream, TokenStream) {
        let (name, data) = (self.zone(zone), self.f.zone(zone));
        let (ty, place) = (&data.ty, self.place(&zone.into()));
        match data.kind {
            ZoneKind::Param(Pass { optional: true, .. }) => {
                let (ty, place) =
                    (zone_type(self.f, zone), if self.is_in_piece { place } else { quote!(#name) });
                (quote!(&mut #ty), quote!(&mut #place))
            }
            _ if self.slices.contains(zone) => {
                let element = ty.element();
                (quote!(&mut [#element]), quote!(&mut #name[..]))
            }
            ZoneKind::Param(Pass::SHARED) => (quote!(&#ty), quote!(&#place)),
            ZoneKind::Rows if let Some(Ty::Array(slot, columns)) = ty.element() => {
                let writes =
                    |inst: &Inst| inst.accesses().any(|(place, access)| place.zone == zone && access.writes);
                let mutable =
                    piece.iter().any(|inst| inst.any(&mut |inner| writes(inner))).then(|| quote!(mut));
                (quote!(&#mutable [[<#slot as __rt::Slot>::Packed; #columns]]), quote!(&#mutable #place))
            }
            _ => (quote!(&mut #ty), quote!(&mut #place)),
        }
    }
}
