//! Regions, control flow, calls and pasted code.

use super::function::sweep_name;
use super::{Emitter, located};
use crate::front::substitute;
use crate::ir::{
    Call, Callee, Inst, Op, Opaque, Pass, Place, Provider, Reach, Region, Service, Set, Step, Use, Value,
    Zone, ZoneKind,
};
use crate::program::SweepKey;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote_spanned};

impl Emitter<'_> {
    pub(super) fn statements(&mut self, insts: &[Inst]) -> TokenStream {
        let (mut code, mut rest) = (TokenStream::new(), insts);
        while let Some((inst, later)) = rest.split_first() {
            self.span = located(inst.span);
            rest = later;
            match &inst.op {
                Op::Enter(zones) => {
                    // Without its end in this region, the scope lasts as long as the region does.
                    if let Some(end) =
                        later.iter().position(|other| matches!(&other.op, Op::Leave(left) if left == zones))
                    {
                        code.extend(self.scope(&later[..end], zones));
                        rest = &later[end + 1..];
                    }
                }
                Op::Leave(_) => {}
                _ => code.extend(self.statement(inst)),
            }
            self.note_lengths(inst);
        }
        self.twins.clear();
        code
    }

    /// A Rust block that drops `zones`. Whatever else it defines is declared before it.
    fn scope(&mut self, insts: &[Inst], zones: &[Zone]) -> TokenStream {
        let (mut declarations, mut dropped) = (TokenStream::new(), zones.iter().copied().collect::<Set<_>>());
        for inst in insts {
            if let Op::Enter(inner) = &inst.op {
                inner.iter().for_each(|&zone| _ = dropped.insert(zone));
            }
            // A foreign result moves straight into its zone, and may borrow from inside the block.
            let outlives = inst.results.iter().any(|&result| self.f.ty(result).is_scalar())
                || inst.op.is_pure() && inst.places.is_empty()
                || !inst.regions.is_empty()
                || self.f.body.yields.iter().any(|value| inst.results.contains(value));
            for &result in inst.results.iter().filter(|_| outlives) {
                let (name, ty) = (self.variable(result), self.f.ty(result));
                declarations.extend(
                    self.predeclared.insert(result).then(|| quote_spanned!(self.span=> let mut #name: #ty;)),
                );
            }
            if let Some(zone) = self
                .declared_zone(inst)
                .filter(|&zone| !dropped.contains(zone) && self.predeclared_zones.insert(zone))
            {
                declarations.extend(self.declaration(zone));
            }
        }
        let (span, inside) = (self.span, self.statements(insts));
        quote_spanned!(span=> #declarations { #inside })
    }

    /// The unmanaged zone that `inst` declares.
    fn declared_zone(&self, inst: &Inst) -> Option<Zone> {
        let place = inst.places.first().filter(|place| inst.op == Op::Reset && place.path.is_empty())?;
        let zone = self.f.zone(place.zone);
        (matches!(zone.kind, ZoneKind::Local | ZoneKind::Outcome) && !zone.is_managed()).then_some(place.zone)
    }

    fn declaration(&self, zone: Zone) -> TokenStream {
        let (name, data) = (self.zone(zone), self.f.zone(zone));
        // `impl Trait` cannot be written here, and every other type is known from the first value.
        if data.kind == ZoneKind::Outcome {
            quote_spanned!(self.span=> let mut #name = ::core::option::Option::None;)
        } else {
            quote_spanned!(self.span=> let mut #name;)
        }
    }

    fn statement(&mut self, inst: &Inst) -> TokenStream {
        if let Some(zone) = self.declared_zone(inst) {
            return if self.predeclared_zones.contains(zone) {
                TokenStream::new()
            } else {
                self.declaration(zone)
            };
        }
        match &inst.op {
            Op::If => self.branch(inst),
            Op::Checkpoint | Op::Abandon => TokenStream::new(),
            Op::FixedPoint => self.define(inst.result(), &quote_spanned!(self.span=> false)),
            &Op::Service(service) => self.service(inst, service),
            Op::Unlikely => quote_spanned!(self.span=> ::core::hint::cold_path();),
            Op::For { .. } | Op::Loop => self.parallel(inst).unwrap_or_else(|| self.repeat(inst)),
            Op::Call(call) => self.define_all(&inst.results, &self.call(inst, call)),
            // Behind a test, so that what follows is not linted as unreachable.
            Op::Opaque(opaque) if opaque.reach == Reach::Diverges => {
                let panic = self.pasted(inst, opaque);
                quote_spanned!(self.span=> if true { #panic })
            }
            Op::Opaque(opaque) => self.pasted(inst, opaque),
            op if inst.places.is_empty() && op.is_pure() => self.compute(inst),
            _ => self.memory(inst),
        }
    }

    /// A region's statements, and its yields.
    pub(super) fn region(&mut self, region: &Region) -> (TokenStream, Vec<TokenStream>) {
        // Another copy of the region, as a checkpoint makes, declares its zones again.
        let (span, declared) = (self.span, self.predeclared_zones.clone());
        let statements = self.pieces(&region.insts, &region.yields);
        (self.span, self.predeclared_zones) = (span, declared);
        (statements, self.values(&region.yields))
    }

    fn branch(&mut self, inst: &Inst) -> TokenStream {
        let condition = self.value(inst.args[0]);
        let [yes, no] = [0, 1].map(|side| {
            match (inst.regions[side].insts.split_last(), inst.regions[1 - side].panics()) {
                // rustc has to see that this arm ends here, as the other may initialise or move something.
                (Some((last @ Inst { op: Op::Opaque(opaque), .. }, rest)), false)
                    if opaque.reach == Reach::Diverges =>
                {
                    let (statements, _) = self.region(&Region { insts: rest.to_vec(), ..Region::default() });
                    [statements, self.pasted(last, opaque)].into_iter().collect()
                }
                _ => {
                    let (statements, yields) = self.region(&inst.regions[side]);
                    [statements, self.tuple(&yields)].into_iter().collect::<TokenStream>()
                }
            }
        });
        self.define_all(&inst.results, &quote_spanned!(self.span=> if #condition { #yes } else { #no }))
    }

    /// A loop keeps its variables in its results.
    fn repeat(&mut self, inst: &Inst) -> TokenStream {
        let start = |result: Value, init: TokenStream| {
            let (name, ty) = (self.variable(result), self.f.ty(result));
            if self.predeclared.contains(result) {
                quote_spanned!(self.span=> #name = #init;)
            } else {
                quote_spanned!(self.span=> let mut #name: #ty = #init;)
            }
        };
        let (mut before, mut entry, mut exit) = (TokenStream::new(), TokenStream::new(), TokenStream::new());
        for carried in inst.carried() {
            let (result, param, next) =
                (self.variable(carried.result), self.variable(carried.param), self.value(carried.next));
            before.extend(start(carried.result, self.value(carried.init)));
            entry.extend(quote_spanned!(self.span=> let #param = #result;));
            exit.extend(quote_spanned!(self.span=> #result = #next;));
        }
        if inst.op.is_tasks() {
            before.extend(self.muster(inst));
            entry.extend(self.take_turn(inst));
        }
        let counter = self.variable(inst.counter());
        let trips = (inst.op == Op::Loop).then(|| inst.results[0]);
        before.extend(trips.map(|trips| start(trips, quote_spanned!(self.span=> 0))));
        before.extend(self.with_slices(inst, |this| {
            let ((statements, yields), span) = (this.region(&inst.regions[0]), this.span);
            if let Some(trips) = trips.map(|trips| this.variable(trips)) {
                let again = &yields[0];
                return quote_spanned!(span=> loop { let #counter = #trips; #entry #statements #exit #trips = #counter.wrapping_add(1); if !#again { break; } });
            }
            let count = this.value(inst.args[0]);
            let range = if matches!(inst.op, Op::For { backward: false, .. }) {
                quote_spanned!(span=> 0..#count)
            } else {
                quote_spanned!(span=> ::core::iter::Iterator::rev(0..#count))
            };
            quote_spanned!(span=> for #counter in #range { #entry #statements #exit })
        }));
        before
    }

    fn call(&self, inst: &Inst, call: &Call) -> TokenStream {
        let lend = |(place, pass): (&Place, &Pass)| {
            let (target, name, mutable) = (
                self.place_as(place, pass.mutable),
                self.zone(place.zone),
                pass.mutable.then(|| quote_spanned!(self.span=> mut)),
            );
            // The cast lets a trait object and its shadow have one lifetime.
            let ty = Some(self.f.place_ty(place))
                .filter(|ty| {
                    ty.is_dynamic() && ty.record().is_some_and(|record| record.definition.path.is_some())
                })
                .into_iter();
            let borrow = quote_spanned!(self.span=> &#mutable #target #(as &#mutable #ty)*);
            match (pass.optional, self.is_optional(place)) {
                _ if let Some(flat) = self.flat_tangent(place, *pass) => flat,
                (false, _) => borrow,
                (true, false) => quote_spanned!(self.span=> __rt::on(#borrow)),
                (true, true) => {
                    let flag = super::function::flag_name(place.zone);
                    // A closure would cost an incremental build the types of the whole body.
                    let some = quote_spanned!(self.span=> ::core::option::Option::Some);
                    let part = quote_spanned!(self.span=> if let #some(#name) = #name.get() { #some(#borrow) } else { ::core::option::Option::None });
                    quote_spanned!(self.span=> __rt::part::<_, #flag>(#part))
                }
            }
        };
        let mut args: Vec<_> = inst.places.iter().zip(&call.passes).map(lend).collect();
        call.absent
            .iter()
            .for_each(|&position| args.insert(position, quote_spanned!(self.span=> __rt::off())));
        if call.sweep.takes_tape() {
            args.insert(0, self.word("tape").into_token_stream());
        }
        args.extend(self.values(&inst.args));
        match (&call.callee, SweepKey::of(call)) {
            (Callee::Linked { handle, .. }, _) => {
                let method = proc_macro2::Ident::new(super::function::method_name(call.sweep), inst.span);
                quote_spanned!(self.span=> #handle.#method(#(#args),*))
            }
            (_, key) => {
                let key = key.expect("a visible callee has a key");
                let name = sweep_name(&key, self.positions[&key]);
                quote_spanned!(self.span=> #name(#(#args),*))
            }
        }
    }

    /// The argument for a range of the items of a grid's tangent, which may have to be copied.
    fn flat_tangent(&self, place: &Place, pass: Pass) -> Option<TokenStream> {
        let Some(&Step::Range(start, end)) = place.path.last().filter(|_| pass.optional && !pass.mutable)
        else {
            return None;
        };
        let (grid, _) = self.grid_field(place, place.path.len() - 1)?;
        self.f.place_ty(&grid).rank()?;
        let (name, grid, start, end) =
            (self.zone(place.zone), self.place(&grid), self.value(start), self.value(end));
        if !self.is_optional(place) {
            return Some(quote_spanned!(self.span=> __rt::on(&__rt::flat(&#grid)[#start..#end])));
        }
        let (flag, items) = (super::function::flag_name(place.zone), self.word("items"));
        Some(quote_spanned! {self.span=>
            __rt::part::<_, #flag>(#name.get().map(|#name| __rt::flat(&#grid)).as_deref().map(|#items| &#items[#start..#end]))
        })
    }

    fn service(&self, inst: &Inst, service: Service) -> TokenStream {
        let (name, tape, args) = (self.word(&service.name()), self.word("tape"), self.values(&inst.args));
        let places = inst.places.iter().map(|place| self.place(place));
        let call = match service.provider() {
            _ if service == Service::Iterate => args[0].clone(),
            Provider::Function => quote_spanned!(self.span=> __rt::#name(#(#args),*)),
            Provider::Tape => quote_spanned!(self.span=> #tape.#name(#(&mut #places)*)),
            Provider::Log => quote_spanned!(self.span=> #tape.log.#name(#(#args),*)),
            Provider::Solvers => quote_spanned!(self.span=> #tape.solvers.#name(#(#args),*)),
            // With the user's own span, the caller's location is that of the loop.
            Provider::Guard => {
                let (path, function) = (proc_macro2::Ident::new(&service.name(), inst.span), self.name);
                quote_spanned!(inst.span=> __rt::#path(#function, #(#args),*))
            }
        };
        match inst.results[..] {
            [result] => self.define(result, &call),
            _ => self.define_all(&inst.results, &call),
        }
    }

    fn pasted_place(&self, place: &Place, usage: Use) -> TokenStream {
        let (ty, shared) = (self.f.place_ty(place), self.place(place));
        let is_shared =
            matches!(self.f.zone(place.zone).kind, ZoneKind::Param(Pass::SHARED) | ZoneKind::Constant(_));
        match usage {
            Use::Read => shared,
            Use::Copy if ty.has_records() => quote_spanned!(self.span=> __rt::duplicate(&#shared)),
            Use::Copy => quote_spanned!(self.span=> ::core::clone::Clone::clone(&#shared)),
            Use::Move if ty.is_plain() => {
                let place = self.place_as(place, true);
                quote_spanned!(self.span=> __rt::take(&mut #place))
            }
            Use::Move | Use::Write => self.place_as(place, !is_shared),
        }
    }

    fn pasted(&self, inst: &Inst, opaque: &Opaque) -> TokenStream {
        let code = substitute(opaque.code.tokens().clone(), &mut |ident| {
            let name = ident.to_string();
            if let Some(k) = name.strip_prefix("__v") {
                return Some(self.value(inst.args[k.parse::<usize>().ok()?]));
            }
            let k: usize = name.strip_prefix("__p")?.parse().ok()?;
            Some(self.pasted_place(&inst.places[k], opaque.uses[k]))
        });
        let read = |result: Value, source: &TokenStream| {
            let ty = self.f.ty(result);
            if opaque.guessed && ty.is_scalar() {
                quote_spanned!(self.span=> __rt::guess!(#ty, #source))
            } else {
                source.clone()
            }
        };
        match inst.results[..] {
            [] => quote_spanned!(self.span=> #code;),
            [result] => self.define(result, &read(result, &code)),
            _ => {
                let parts: Vec<_> = (0..inst.results.len())
                    .map(|k| self.word(&format!("part{k}")).into_token_stream())
                    .collect();
                let reads = inst.results.iter().zip(&parts).map(|(&result, part)| read(result, part));
                self.define_all(
                    &inst.results,
                    &quote_spanned!(self.span=> match #code { (#(#parts,)*) => (#(#reads,)*) }),
                )
            }
        }
    }
}
