//! The operations on zones and on the tape.

use super::Emitter;
use crate::ir::{Check, Float, Inst, Length, Op, Pass, Place, Route, Step, Ty, ZoneKind};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

/// An expression that panics, naming `name`, unless the place `shadow` is shaped like the place `primal`.
pub fn shape_check(name: &str, ty: &Ty, primal: &TokenStream, shadow: &TokenStream) -> TokenStream {
    match ty {
        _ if !ty.any(&Ty::is_dynamic) => quote!(__rt::check_shape(#name, &#primal, &#shadow)),
        Ty::Record(record) if ty.is_dynamic() => {
            let object = crate::expand::dispatch::hook_name(record.definition.key, false);
            quote!(#primal.#object().check_shape(#name, #shadow.#object()))
        }
        Ty::Record(record) => shape_check(name, &record.fields[0], &quote!((*#primal)), &quote!((*#shadow))),
        Ty::Ref(_, target) => shape_check(name, target, &quote!((*#primal)), &quote!((*#shadow))),
        _ => {
            let each = shape_check(name, &ty.element_or_unknown(), &quote!((*primal)), &quote!((*shadow)));
            quote!({
                __rt::check_shape(#name, &__rt::vec![(); #primal.len()], &__rt::vec![(); #shadow.len()]);
                for (primal, shadow) in ::core::iter::zip(#primal.iter(), #shadow.iter()) { #each }
            })
        }
    }
}

impl Emitter<'_> {
    pub(super) fn is_optional(&self, place: &Place) -> bool {
        matches!(self.f.zone(place.zone).kind, ZoneKind::Param(Pass { optional: true, .. }))
    }

    /// A statement for an instruction that has places or uses the tape.
    pub(super) fn memory(&self, inst: &Inst) -> TokenStream {
        let code = self.access(inst);
        let code = match (inst.places.first().filter(|place| self.is_optional(place)), inst.results.first()) {
            (None, _) => code,
            (Some(place), result) => {
                let (name, absent) = (
                    self.zone(place.zone),
                    result.map(|_| quote_spanned!(self.span=> else { __rt::Blank::blank() })),
                );
                quote_spanned!(self.span=> if let ::core::option::Option::Some(#name) = #name.get() { #code } #absent)
            }
        };
        inst.results
            .first()
            .map_or_else(|| quote_spanned!(self.span=> #code;), |&result| self.define(result, &code))
    }

    fn access(&self, inst: &Inst) -> TokenStream {
        let (args, tape) = (self.values(&inst.args), self.word("tape"));
        let Some(first) = inst.places.first() else {
            return match inst.op {
                Op::Push => quote_spanned!(self.span=> __rt::Slot::push(#(#args)*, #tape)),
                Op::Pop => quote_spanned!(self.span=> __rt::Slot::pop(#tape)),
                Op::Check(check) => self.check(check, &args),
                _ => quote_spanned!(self.span=> #tape.turn()),
            };
        };
        if first.path.iter().any(|step| matches!(step, Step::Strided(..))) {
            return self.strided(inst, &args);
        }
        if let Some(code) = self.variant_access(inst, &args) {
            return code;
        }
        let (place, zone, ty) = (self.operand(inst, 0), self.f.zone(first.zone), self.f.place_ty(first));
        let is_deferred = zone.kind == ZoneKind::Outcome && !zone.is_managed();
        match (&inst.op, &args[..]) {
            (Op::Load, _) if zone.kind == ZoneKind::Rows => {
                quote_spanned!(self.span=> __rt::Slot::unpack(#place))
            }
            (Op::Store, [value]) if zone.kind == ZoneKind::Rows => {
                quote_spanned!(self.span=> #place = __rt::Slot::pack(#value))
            }
            (Op::Load, _) if is_deferred => quote_spanned!(self.span=> #place.unwrap()),
            (Op::Store, [value]) if is_deferred => {
                quote_spanned!(self.span=> #place = ::core::option::Option::Some(#value))
            }
            (Op::Load, _) if !ty.is_scalar() && self.f.is_sealed(first) => {
                quote_spanned!(self.span=> ::core::clone::Clone::clone(&#place))
            }
            (Op::Load, _) => place,
            (Op::Store, [value]) => quote_spanned!(self.span=> #place = #value),
            (Op::Accumulate, [term]) if matches!(ty, Ty::Lanes(..)) => {
                let simd = self.word("simd");
                quote_spanned!(self.span=> #place = <#ty>::add(#simd, #place, #term))
            }
            (Op::Accumulate, [term]) => quote_spanned!(self.span=> #place += #term),
            (Op::Touch, _) => quote_spanned!(self.span=> let _ = &#place),
            (Op::Len, _) if let Some((grid, field)) = self.grid_field(first, first.path.len()) => {
                match (self.place(&grid), (field as usize).checked_sub(1)) {
                    (grid, Some(axis)) => quote_spanned!(self.span=> __rt::Grid::extent(&#grid, #axis)),
                    (grid, None) => quote_spanned!(self.span=> __rt::Grid::count(&#grid)),
                }
            }
            (Op::Reshape, extents) => {
                let new = &extents[..extents.len() / 2];
                quote_spanned!(self.span=> __rt::Reshape::reshape(&mut #place, &[#(#new),*]))
            }
            (Op::Len, _) => quote_spanned!(self.span=> #place.len()),
            (Op::Resize, [len, _]) if ty.element().is_some_and(Ty::has_vectors) => {
                quote_spanned!(self.span=> #tape.pool.resize(&mut #place, #len))
            }
            (Op::Resize, [len, _]) => quote_spanned!(self.span=> __rt::resize(&mut #place, #len)),
            (Op::Reset, _) if matches!(ty, Ty::Slice(_)) => {
                quote_spanned!(self.span=> #place.fill_with(__rt::Blank::blank))
            }
            (Op::Reset, _) => quote_spanned!(self.span=> #place = __rt::Blank::blank()),
            (Op::Swap, _) => self.swap(&inst.places[0], &inst.places[1]),
            (Op::Save, _) => quote_spanned!(self.span=> __rt::Record::save(&#place, #tape)),
            (Op::Restore, _) => quote_spanned!(self.span=> __rt::Record::restore(&mut #place, #tape)),
            (Op::Claim | Op::Release, [count]) => self.rows(inst, &ty, count),
            (Op::Convey(route), link) => {
                let (link, last) = (quote!((#(#link),*)), self.operand(inst, inst.places.len() - 1));
                match route {
                    Route::Give => quote_spanned!(self.span=> __rt::mpi::give(#link, &#place)),
                    Route::Gain => quote_spanned!(self.span=> __rt::mpi::gain(#link, &mut #place)),
                    _ => quote_spanned!(self.span=> __rt::mpi::convey(#route, #link, &#place, &mut #last)),
                }
            }
            (Op::CheckShape(name), _) => {
                let (name, shadow) = (&**name, self.place(&inst.places[1]));
                shape_check(name, &ty, &place, &shadow)
            }
            (op, _) => unreachable!("{op:?} is no access"),
        }
    }

    fn check(&self, check: Check, args: &[TokenStream]) -> TokenStream {
        let function = self.word(&format!("check_{check:?}").to_lowercase());
        quote_spanned!(self.span=> __rt::#function(#(#args),*))
    }

    /// Goes by way of a blank, since the two places may be in one zone, or even be one place.
    fn swap(&self, a: &Place, b: &Place) -> TokenStream {
        let (same_zone, a, b, held) =
            (a.zone == b.zone, self.place_as(a, true), self.place_as(b, true), self.word("held"));
        if !same_zone {
            return quote_spanned!(self.span=> ::core::mem::swap(&mut #a, &mut #b));
        }
        quote_spanned!(self.span=> if &raw const #a != &raw const #b {
            let #held = __rt::take(&mut #a);
            #a = ::core::mem::replace(&mut #b, #held);
        })
    }

    fn strided(&self, inst: &Inst, args: &[TokenStream]) -> TokenStream {
        let (place, simd, lane) = (&inst.places[0], self.word("simd"), self.word("lane"));
        let lanes = self.f.ty(inst.results.first().copied().unwrap_or_else(|| inst.args[0]));
        let count = self.value(place.lane_count().expect("the place is strided"));
        let (last, rest) = place.path.split_last().expect("a strided place has a step");
        if let Step::Strided(start, stride, _) = *last
            && self.f.as_int(stride) == Some(1)
            && !rest.iter().any(|step| matches!(step, Step::Strided(..)))
        {
            let (sequence, start) =
                (self.place_as(&place.prefix(rest.len()), inst.op != Op::Load), self.value(start));
            let (name, mutable) = (format!("{:?}", inst.op).to_lowercase(), inst.op != Op::Load);
            let (name, mutable) = (self.word(&name), mutable.then(|| quote_spanned!(self.span=> mut)));
            if let Some((grid, _)) = self.grid_field(place, rest.len()) {
                let (name, grid) =
                    (self.word(&format!("{name}_items")), self.place_as(&grid, inst.op != Op::Load));
                return quote_spanned!(self.span=> <#lanes>::#name(#simd, &#mutable #grid, #start, #count #(, #args)*));
            }
            return quote_spanned!(self.span=> <#lanes>::#name(#simd, &#mutable #sequence[..], #start, #count #(, #args)*));
        }
        let element = self.operand(inst, 0);
        match inst.op {
            Op::Load => quote_spanned!(self.span=> <#lanes>::gather(#count, |#lane| #element)),
            Op::Store => {
                quote_spanned!(self.span=> #(#args)*.scatter(#count, |#lane, value| #element = value))
            }
            _ => quote_spanned!(self.span=> #(#args)*.scatter(#count, |#lane, value| #element += value)),
        }
    }

    fn rows(&self, inst: &Inst, table: &Ty, count: &TokenStream) -> TokenStream {
        let Some(Ty::Array(slot, Length::Known(columns))) = table.element() else {
            unreachable!("rows are arrays")
        };
        let width = if let Ty::Lanes(_, width) = **slot { Some(usize::from(width)) } else { None };
        let stack = |name: &str| {
            let (tape, name) = (self.word("tape"), self.word(name));
            quote_spanned!(self.span=> #tape.#name)
        };
        let stack = match slot.float().map(Ty::Float) {
            Some(float) => {
                let [singles, doubles] =
                    if width.is_some() { ["single_lanes", "double_lanes"] } else { ["singles", "doubles"] }
                        .map(stack);
                match float.float() {
                    Some(Float::F32) => singles,
                    Some(Float::F64) => doubles,
                    _ => {
                        quote_spanned!(self.span=> <#float as __rt::Real>::stack(&mut #singles, &mut #doubles))
                    }
                }
            }
            None => stack(if **slot == Ty::Bool { "flags" } else { "words" }),
        };
        let method = format!(
            "{}{}",
            if inst.op == Op::Claim { "claim" } else { "release" },
            if width.is_some() { "_lanes" } else { "" }
        );
        let (method, name, width) = (self.word(&method), self.zone(inst.places[0].zone), width.into_iter());
        quote_spanned!(self.span=> let #name = #stack.#method::<#(#width,)* #columns>(#count))
    }
}
