//! References in the function's own collections, such as `Vec<&[f64]>`.
//!
//! In memory, one is the few integers that [`pointers`](super::pointers) keeps for a variable. Only a function that is
//! refused without this is lowered with it, since unseen code cannot be given such a collection.

use super::val::Val;
use super::{Lower, Lowered};
use crate::ir::{Function, Length, Op, Place, Ty, Value, ZoneKind};

/// Whether `ty` would be plain data but for references.
pub fn is_packable(ty: &Ty) -> bool {
    ty.is_transparent() && !ty.is_plain() && !ty.any(&|ty| ty.record().is_some_and(|_| !ty.is_plain()))
}

impl<'a> Lower<'a> {
    /// Whether a local of this type lives in memory that we manage.
    pub(super) fn is_storable(&self, ty: &Ty) -> bool {
        ty.is_plain() || self.hints.packs && is_packable(ty)
    }

    pub(super) fn is_packed(&self, place: &Place) -> bool {
        self.hints.packs
            && matches!(self.place_ty(place), Ty::Ref(_, target) if target.is_transparent() && !self.types.is_unknown(&target))
            && !matches!(self.b.zone(place.zone).kind, ZoneKind::Param(_) | ZoneKind::Constant(_))
    }

    pub(super) fn pack(&mut self, place: Place, reference: Val<'a>) -> Lowered<()> {
        let variable = self.blank(&self.place_ty(&place));
        let Val::Pointer(pointer) = variable.clone() else { unreachable!("it is a reference") };
        self.assign(variable, reference)?;
        let range: Vec<_> = pointer.range.into_iter().flatten().map(|zone| self.load(zone.into())).collect();
        self.access(Op::Pack(pointer.target), &range, vec![place], None);
        Ok(())
    }

    pub(super) fn unpack(&mut self, place: Place) -> Lowered<Val<'a>> {
        let variable = self.blank(&self.place_ty(&place));
        let Val::Pointer(pointer) = variable.clone() else { unreachable!("it is a reference") };
        let range: Vec<Value> = pointer.range.iter().flatten().map(|_| self.b.new_value(Ty::USIZE)).collect();
        let unpacking = self.b.effect(Op::Unpack(pointer.target), &[], vec![place]);
        unpacking.results.clone_from(&range);
        pointer
            .range
            .into_iter()
            .flatten()
            .zip(range)
            .for_each(|(zone, value)| self.b.store(zone.into(), value));
        self.read(variable)
    }
}

/// Gives each reference in a local the type of `words` integers.
pub fn lay_out(f: &mut Function, words: usize) {
    fn packed(ty: &Ty, words: usize) -> Ty {
        match ty {
            Ty::Ref(..) => Ty::Array(Ty::USIZE.into(), Length::Known(words)),
            Ty::Record(_) => ty.clone(),
            _ => ty.map(|part| packed(part, words)),
        }
    }
    for zone in f.zones.iter_mut().filter(|zone| matches!(zone.kind, ZoneKind::Local | ZoneKind::Outcome)) {
        if is_packable(&zone.ty) {
            (zone.ty, zone.is_packed) = (packed(&zone.ty, words), true);
        }
    }
}

/// Refuses code that would take packed references for real ones, or real ones for packed.
pub fn check(f: &Function) -> syn::Result<()> {
    let mut faults = Vec::new();
    f.body.walk(&mut |inst| {
        let is_packed = |place: &Place| f.zone(place.zone).is_packed;
        let is_fault = match inst.op {
            Op::Opaque(_) | Op::Call(_) => inst.places.iter().any(is_packed),
            Op::Pack(_) | Op::Unpack(_) => true,
            Op::Load | Op::Store => is_packed(&inst.places[0]) && !f.place_ty(&inst.places[0]).is_scalar(),
            _ => {
                let [a, b] = &inst.places[..] else { return };
                is_packed(a) != is_packed(b) && f.place_ty(a) != f.place_ty(b)
            }
        };
        faults.extend(is_fault.then_some(inst.span));
    });
    let message =
        "cannot differentiate this use of a collection of references; collect indices or owned values";
    faults.first().map_or(Ok(()), |&span| Err(syn::Error::new(span, message)))
}
