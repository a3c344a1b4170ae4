//! The methods that change a vector's length.

use super::val::{Range, Val, View};
use super::{Lower, Lowered, Site};
use crate::ir::{Binary, Place, Step, Ty, Value};
use quote::quote;
use std::rc::Rc;

impl<'a> Lower<'a> {
    /// A method of `Vec` that slices lack. `None` if we do not know it.
    pub(super) fn vector_method(
        &mut self,
        site: Site,
        vector: &Place,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let (view, zero) = (self.view(Val::Place(vector.clone()))?, self.b.usize(0));
        match (name, args) {
            ("push", [element]) => self.push(vector, element.clone())?,
            ("clear", []) => self.set_len(vector, zero),
            ("reserve" | "reserve_exact", [_]) | ("shrink_to_fit", []) => {}
            ("pop", []) => {
                let some = self.b.binary(Binary::Gt, view.len, zero);
                return self.optional(some, |lower| lower.remove_last(&view)).map(Some);
            }
            ("extend", [items]) => {
                let items = self.iterate(0, items.clone())?;
                let holds_references = matches!(self.place_ty(&vector.then(Step::Index(zero))), Ty::Ref(..));
                self.extend_with(vector, &items.shape, !holds_references)?;
            }
            ("extend_from_within", [Val::Range(range)]) => {
                let source = self.subslice(Val::View(view), range)?;
                self.extend(vector, &source)?;
            }
            ("truncate", [len]) => {
                let len = self.index_value(len.clone())?;
                let len = self.b.method("min", &[view.len, len]);
                self.set_len(vector, len);
            }
            ("resize", [len, element]) => {
                let len = self.index_value(len.clone())?;
                self.unify(&self.type_of(element), &self.place_ty(vector).project(Step::Index(zero)))?;
                self.set_len(vector, len);
                if !self.is_zero(element) {
                    let added = View {
                        base: vector.clone(),
                        start: view.len,
                        len: self.b.distance(view.len, len, false),
                    };
                    self.fill(&added, element.clone())?;
                }
            }
            ("resize_with", [len, make]) => {
                let len = self.index_value(len.clone())?;
                self.set_len(vector, len);
                let added = View {
                    base: vector.clone(),
                    start: view.len,
                    len: self.b.distance(view.len, len, false),
                };
                self.tabulate(&added, |lower, _| lower.apply_function(make, Vec::new()))?;
            }
            ("retain" | "retain_mut", [test]) => {
                let kept = self.temporary(Ty::USIZE);
                self.each_index(view.len, |lower, index| {
                    let item = Val::Place(lower.item(&view, index)).borrowed(name == "retain_mut");
                    let holds = lower.holds(test, item)?;
                    lower.when(holds, true, |lower| {
                        let position = lower.load(kept.clone());
                        let next = lower.plus(position, 1);
                        lower.b.store(kept.clone(), next);
                        lower.swap_items(&view, position, &view, index)
                    })
                })?;
                let len = self.load(kept);
                self.set_len(vector, len);
            }
            ("split_off", [at]) => {
                let at = self.position(
                    &view,
                    at,
                    Binary::Le,
                    "`at` split index (is {}) should be <= len (is {})",
                )?;
                return self.cut(&view, &Range { start: Some(at), end: None, inclusive: false }).map(Some);
            }
            ("drain", [Val::Range(range)]) => {
                let removed = self.cut(&view, range)?;
                return Ok(Some(Val::Iter(self.iterate(site, removed)?)));
            }
            ("extend_from_slice", [other]) => {
                let other = self.slice_argument(&view, other.clone(), false)?;
                self.extend(vector, &other)?;
            }
            ("append", [other]) => {
                let other = self.coerce(other.clone(), &Ty::Ref(true, Rc::new(self.place_ty(vector))))?;
                let other = self.view(other)?;
                self.extend(vector, &other)?;
                self.set_len(&other.base, zero);
            }
            ("insert", [index, element]) => {
                let index = self.position(
                    &view,
                    index,
                    Binary::Le,
                    "insertion index (is {}) should be <= len (is {})",
                )?;
                self.push(vector, element.clone())?;
                let moved = self.b.binary(Binary::Sub, view.len, index);
                self.each_index(moved, |lower, k| {
                    let to = lower.b.binary(Binary::Sub, view.len, k);
                    let from = lower.minus(to, 1);
                    lower.swap_items(&view, from, &view, to)
                })?;
            }
            ("remove", [index]) => {
                let index =
                    self.position(&view, index, Binary::Lt, "removal index (is {}) should be < len (is {})")?;
                let tail = self.skip_items(&view, index);
                let moved = self.minus(tail.len, 1);
                self.each_index(moved, |lower, k| {
                    let next = lower.plus(k, 1);
                    lower.swap_items(&tail, k, &tail, next)
                })?;
                return self.remove_last(&view).map(Some);
            }
            ("swap_remove", [index]) => {
                let index = self.position(
                    &view,
                    index,
                    Binary::Lt,
                    "swap_remove index (is {}) should be < len (is {})",
                )?;
                let last = self.minus(view.len, 1);
                self.swap_items(&view, index, &view, last)?;
                return self.remove_last(&view).map(Some);
            }
            _ => return Ok(None),
        }
        Ok(Some(Val::UNIT))
    }

    /// Moves `range` of a whole vector to a new one.
    fn cut(&mut self, whole: &View, range: &Range) -> Lowered<Val<'a>> {
        let part = self.subslice(Val::View(whole.clone()), range)?;
        let (removed, end) =
            (self.cloned(Val::View(part.clone()))?, self.b.binary(Binary::Add, part.start, part.len));
        let (tail, len) = (self.skip_items(whole, end), self.b.binary(Binary::Sub, whole.len, part.len));
        self.each_index(tail.len, |lower, index| lower.swap_items(&part, index, &tail, index))?;
        self.set_len(&whole.base, len);
        Ok(removed)
    }

    /// An index that must stand in `relation` to the length.
    fn position(&mut self, view: &View, index: &Val<'a>, relation: Binary, message: &str) -> Lowered<Value> {
        let index = self.index_value(index.clone())?;
        let fits = self.b.binary(relation, index, view.len);
        let (shown, len) = (self.quote(Val::Value(index))?, self.quote(Val::Value(view.len))?);
        self.require(fits, &quote!(::core::panic!(#message, #shown, #len)))?;
        Ok(index)
    }

    fn remove_last(&mut self, whole: &View) -> Lowered<Val<'a>> {
        let last = self.minus(whole.len, 1);
        let element = self.read(Val::Place(whole.base.then(Step::Index(last))))?;
        self.set_len(&whole.base, last);
        Ok(element)
    }
}
