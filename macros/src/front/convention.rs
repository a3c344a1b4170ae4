//! Calls that are not inlined: how arguments are lent, and how results come back.

use super::fallible::Fallible;
use super::foreign::Pasted;
use super::signature::{Signature, is_returned_in_zone, result_parts};
use super::val::Val;
use super::{Lower, Lowered};
use crate::ir::{Call, Callee, Op, Pass, Place, Step, Sweep, Ty, Use, ZoneKind};
use std::rc::Rc;

impl<'a> Lower<'a> {
    /// Appends a call that follows the conventions of [`Signature::pattern`]. `result` is the result's type in this call.
    pub(super) fn call_sweep(
        &mut self,
        callee: Callee,
        signature: &Signature,
        result: &Ty,
        args: Vec<Val<'a>>,
        site: u64,
    ) -> Lowered<Val<'a>> {
        let (mut values, mut lent) = (Vec::new(), Vec::new());
        for (param, arg) in signature.params.iter().zip(args) {
            match (param.zone(), arg) {
                (None, arg) => values.push(self.by_value(arg)?),
                (Some((pass, _)), Val::Ref(_, target)) => lent.push((pass, *target)),
                (Some((pass, _)), arg) => lent.push((pass, arg)),
            }
        }
        let (mut places, mut passes, mut copies) = (Vec::<Place>::new(), Vec::new(), Vec::new());
        for (pass, val) in lent {
            let val = match val {
                Val::Tuple(_) | Val::Fallible(_) if pass.mutable => self.stand_in(val, true, &mut copies)?,
                val => val,
            };
            let place = self.lend(val.clone(), pass)?;
            // Zones never alias, and a pointer may lead to any.
            let is_pointer = |place: &Place| self.b.zone(place.zone).kind == ZoneKind::Pointer;
            let shares = places
                .iter()
                .any(|other| other.zone == place.zone || is_pointer(other) || is_pointer(&place));
            places.push(if shares && !self.is_foreign(&val) {
                let whole = self.stand_in(val, pass.mutable, &mut copies)?;
                self.lend(whole, pass)?
            } else {
                place
            });
            passes.push(pass);
        }
        let (mut results, mut parts) = (Vec::new(), Vec::new());
        for (declared, part) in result_parts(&signature.result).into_iter().zip(result_parts(result)) {
            parts.push(if is_returned_in_zone(declared) {
                places.push(self.temporary(part.clone()));
                passes.push(Pass::MUTABLE);
                Val::Temp(places[places.len() - 1].clone())
            } else {
                results.push(self.b.new_value(part.clone()));
                Val::Value(results[results.len() - 1])
            });
        }
        let id = match callee {
            Callee::Visible(id) => Some(id),
            Callee::Linked { key, .. } => self.unit.function(key),
        };
        let call = Call {
            talks: id.is_some_and(|id| self.unit.talks(id)),
            is_ruled: matches!(callee, Callee::Visible(id) if self.unit.derived.is_rule(id)),
            callee,
            sweep: Sweep::Primal,
            pattern: signature.pattern(),
            passes,
            absent: Vec::new(),
            site,
            is_optional: self.rule_depth > 0,
        };
        self.b.effect(Op::Call(Rc::new(call)), &values, places).results = results;
        copies.into_iter().try_for_each(|(original, copy)| self.copy_back(original, copy))?;
        let mut parts = parts.into_iter();
        let Ty::Fallible(payload, error) = result else { return Ok(self.assemble(result, &mut parts)) };
        let (ok, inside) = (self.assemble(&Ty::Bool, &mut parts), self.assemble(payload, &mut parts));
        let error = error.as_ref().map(|error| self.assemble(error, &mut parts));
        Ok(Fallible { ok, payload: Some(inside), ty: Ty::clone(payload), error }.into())
    }

    /// The place to pass for a borrowed argument.
    fn lend(&mut self, val: Val<'a>, pass: Pass) -> Lowered<Place> {
        match val {
            Val::View(view) => {
                let end = self.b.binary(crate::ir::Binary::Add, view.start, view.len);
                Ok(view.base.then(Step::Range(view.start, end)))
            }
            Val::Foreign(_) => {
                let code = self.quote_place(val.borrowed(pass.mutable), Use::Move)?;
                let reference = self.paste(code, Ty::UNKNOWN, Pasted::local(super::foreign::FOREIGN_PART));
                Ok(self.in_memory(reference)?.then(Step::Deref))
            }
            val => self.in_memory(val),
        }
    }

    /// A copy to lend instead of `val`, whose zone is lent already. `copies` gets it if it has to be copied back.
    fn stand_in(
        &mut self,
        val: Val<'a>,
        mutable: bool,
        copies: &mut Vec<(Val<'a>, Val<'a>)>,
    ) -> Lowered<Val<'a>> {
        let copy = Val::Temp(self.cloned(val.clone()).and_then(|copy| self.in_memory(copy))?);
        copies.extend(mutable.then(|| (val.clone(), copy.clone())));
        if matches!(self.type_of(&val), Ty::Slice(_)) { self.view(copy).map(Val::View) } else { Ok(copy) }
    }

    /// Replaces the sub-slices that rustc would see as conflicting borrows of one zone, and returns what to copy back.
    pub(super) fn separate(&mut self, args: &mut [Val<'a>]) -> Lowered<Vec<(Val<'a>, Val<'a>)>> {
        let (mut lent, mut copies) = (Vec::new(), Vec::new());
        for arg in args {
            let Val::Ref(mutable, target) = arg else { continue };
            let Val::View(view) = &**target else { continue };
            let zone = view.base.zone;
            if lent.iter().any(|&(other, writes)| other == zone && (writes || *mutable)) {
                **target = self.stand_in(Val::clone(target), *mutable, &mut copies)?;
            } else {
                lent.push((zone, *mutable));
            }
        }
        Ok(copies)
    }

    pub(super) fn copy_back(&mut self, original: Val<'a>, copy: Val<'a>) -> Lowered<()> {
        if !matches!(self.type_of(&original), Ty::Slice(_)) {
            return self.assign(original, copy);
        }
        let (target, source) = (self.view(original)?, self.view(copy)?);
        self.copy_items(&target, &source)
    }

    pub(super) fn assemble(&mut self, ty: &Ty, parts: &mut impl Iterator<Item = Val<'a>>) -> Val<'a> {
        match ty {
            Ty::Tuple(fields) => Val::Tuple(fields.iter().map(|field| self.assemble(field, parts)).collect()),
            _ => match parts.next().expect("a part for each leaf") {
                Val::Value(value) => self.hold(value),
                part => part,
            },
        }
    }
}
