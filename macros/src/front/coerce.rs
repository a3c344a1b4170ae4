//! Rust's implicit conversions.

use super::foreign::{Foreign, Pasted};
use super::model::is_modelled;
use super::val::Val;
use super::{Lower, Lowered};
use crate::ir::{Layout, Record, Ty};
use quote::quote;

pub const STORED_UNSEEN: &str = "cannot differentiate a value kept in this type; use floats, slices, arrays, `Vec`s, \
                                 tuples, or types with `#[derive(Differentiable)]`";

impl<'a> Lower<'a> {
    /// Reads `val` as a `ty`, with Rust's implicit conversions.
    pub(super) fn coerce(&mut self, val: Val<'a>, ty: &Ty) -> Lowered<Val<'a>> {
        let (found, ty) = (self.type_of(&val), self.types.shallow(ty));
        if let (Val::Temp(place) | Val::Place(place), Ty::Vec(_)) = (&val, &ty) {
            self.doubts.collected.remove(&place.zone);
        }
        if let Val::Temp(place) = &val
            && (ty.record().is_some() || matches!(ty, Ty::Fallible(..)))
        {
            self.doubts
                .retyped
                .extend(self.doubts.collected.get(&place.zone).map(|&site| (site, ty.clone())));
        }
        let is_code = |val: &Val| val.is_lazy() || matches!(val, Val::Foreign(Foreign { path: Some(_), .. }));
        match &ty {
            Ty::Var(_) if self.types.is_unknown(&ty) && val.is_lazy() => Ok(val),
            Ty::Ref(_, target)
                if self.types.is_unknown(target) && matches!(&val, Val::Ref(_, inner) if is_code(inner)) =>
            {
                Ok(val)
            }
            Ty::Ref(mutable, target) => self.coerce_reference(val, *mutable, &self.types.shallow(target)),
            Ty::Opaque(spelt)
                if self.is_foreign(&val) && spelt.as_ref().is_none_or(crate::ir::Snippet::is_elsewhere) =>
            {
                self.read(val)
            }
            Ty::Opaque(_) => {
                let code = self.quote(val)?;
                Ok(self.paste(
                    quote!({ let typed: #ty = #code; typed }),
                    ty.clone(),
                    Pasted::local(STORED_UNSEEN),
                ))
            }
            Ty::Tuple(_) if is_modelled(&ty) && self.is_foreign(&val) => self.read(val),
            Ty::Tuple(types) if matches!(found, Ty::Tuple(_)) => {
                let fields = self.fields(val).unwrap_or_default().into_iter().zip(types.iter());
                Ok(Val::Tuple(fields.map(|(field, ty)| self.coerce(field, ty)).collect::<Lowered<_>>()?))
            }
            Ty::Fallible(payload, error) => self.coerce_fallible(val, payload, error.as_deref()),
            _ if found.is_opaque() && ty.is_plain() && !self.types.is_unknown(&ty) => {
                let code = self.quote(val)?;
                Ok(self.paste(code, ty, Pasted::local(STORED_UNSEEN)))
            }
            _ => {
                self.unify(&found, &ty)?;
                match self.read(val)? {
                    Val::Foreign(constant) if !self.types.is_unknown(&ty) => Ok(self.evaluate(constant)),
                    val => Ok(val),
                }
            }
        }
    }

    fn coerce_reference(&mut self, val: Val<'a>, mutable: bool, target: &Ty) -> Lowered<Val<'a>> {
        let mut inner = match self.deref(&val)? {
            Some((_, inner)) => inner,
            None if self.is_foreign(&val) => Val::Foreign(self.project(val, |base| quote!((*#base)))?),
            None => return self.expected("a reference"),
        };
        let keeps_box = target.has_layout(Layout::Box) || self.types.is_unknown(target);
        while !(matches!(target, Ty::Ref(..)) || keeps_box && self.type_of(&inner).has_layout(Layout::Box))
            && let Some(next) = self.deref_step(&inner)?
        {
            inner = next;
        }
        let is_other =
            |record: &Record| target.record().is_some_and(|wanted| wanted.definition != record.definition);
        if self.type_of(&inner).record().is_some_and(|record| {
            target.element().is_some() || is_other(record) && record.definition.is_model
        }) {
            inner = self.overloaded_deref(inner, mutable)?;
        }
        if matches!(target, Ty::Tuple(_)) && is_modelled(target) {
            inner = self.as_view(inner, self.frame.call.map_or(self.frame.context, |(site, _)| site))?;
            if self.is_foreign(&inner) {
                return Ok(inner.borrowed(mutable));
            }
        }
        let found = self.type_of(&inner);
        if self.is_foreign(&inner) && !self.types.is_unknown(target) || target.is_opaque() {
            self.doubts.missed.push(found);
            return self.adopt_reference(inner, mutable, target);
        }
        match (target, found.element()) {
            (Ty::Slice(element), Some(found_element)) => {
                self.unify(found_element, element)?;
                if !matches!(found, Ty::Slice(_)) {
                    inner = Val::View(self.view(inner)?);
                }
            }
            _ => self.unify(&found, target)?,
        }
        Ok(inner.borrowed(mutable))
    }
}
