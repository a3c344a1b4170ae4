//! Slices, arrays and vectors. Every operation on them becomes loads, stores and changes of length.

use super::fallible::Fallible;
use super::val::{Range, Val, View};
use super::{Lower, Lowered, Site};
use crate::ir::{Binary, Check, Op, Place, Step, Ty, Value};
use quote::quote;
use std::rc::Rc;

impl<'a> Lower<'a> {
    pub(super) fn check(&mut self, check: Check, args: &[Value]) {
        self.b.effect(Op::Check(check), args, Vec::new()).may_panic = true;
    }

    /// Panics with `code` unless `condition` holds.
    pub(super) fn require(&mut self, condition: Value, code: &proc_macro2::TokenStream) -> Lowered<()> {
        self.when(condition, false, |lower| lower.diverge(code.clone()))
    }

    pub(super) fn len(&mut self, sequence: &Place) -> Value {
        self.access(Op::Len, &[], vec![sequence.clone()], Some(Ty::USIZE)).expect("a length is a result")
    }

    pub(super) fn set_len(&mut self, vector: &Place, len: Value) {
        self.b.effect(Op::Resize, &[len], vec![vector.clone()]);
    }

    pub(super) fn plus(&mut self, value: Value, step: usize) -> Value {
        let step = self.b.usize(step);
        self.b.binary(Binary::Add, value, step)
    }

    pub(super) fn minus(&mut self, value: Value, step: usize) -> Value {
        let step = self.b.usize(step);
        self.b.binary(Binary::Sub, value, step)
    }

    /// All of a sequence.
    pub(super) fn view(&mut self, val: Val<'a>) -> Lowered<View> {
        let val = self.autoderef(val)?;
        match self.as_table(val) {
            Val::View(view) => Ok(view),
            Val::Place(base) | Val::Temp(base) if self.place_ty(&base).element().is_some() => {
                Ok(View { start: self.b.usize(0), len: self.len(&base), base })
            }
            _ => self.unsupported("cannot differentiate this: expected a slice, an array or a `Vec`"),
        }
    }

    /// An element that is known to be there.
    pub(super) fn item(&mut self, view: &View, index: Value) -> Place {
        view.base.then(Step::Index(self.b.binary(Binary::Add, view.start, index)))
    }

    /// `sequence[index]`
    pub(super) fn element(&mut self, sequence: Val<'a>, index: Value) -> Lowered<Place> {
        if let Val::Place(base) | Val::Temp(base) = &sequence {
            return Ok(base.then(Step::Index(index)));
        }
        let view = self.view(sequence)?;
        self.check(Check::Index, &[index, view.len]);
        Ok(self.item(&view, index))
    }

    pub(super) fn skip_items(&mut self, view: &View, count: Value) -> View {
        let (start, len) =
            (self.b.binary(Binary::Add, view.start, count), self.b.binary(Binary::Sub, view.len, count));
        View { base: view.base.clone(), start, len }
    }

    /// `sequence[range]`
    pub(super) fn subslice(&mut self, sequence: Val<'a>, range: &Range) -> Lowered<View> {
        let view = self.view(sequence)?;
        let zero = self.b.usize(0);
        let start = self.index_value(Val::Value(range.start.unwrap_or(zero)))?;
        let mut end = self.index_value(Val::Value(range.end.unwrap_or(view.len)))?;
        if range.inclusive {
            let one = self.b.usize(1);
            end = self.b.method("saturating_add", &[end, one]);
        }
        self.check(Check::Range, &[start, end, view.len]);
        Ok(View { len: self.b.binary(Binary::Sub, end, start), ..self.skip_items(&view, start) })
    }

    fn each_index(
        &mut self,
        count: Value,
        body: impl FnOnce(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        self.repeat(Some(count), body)
    }

    /// Clones `source` into `target`.
    fn clone_into(&mut self, target: Place, source: Val<'a>) -> Lowered<()> {
        match source {
            Val::Place(source) | Val::Temp(source) => {
                self.unify(&self.place_ty(&target), &self.place_ty(&source))?;
                self.access(Op::Copy, &[], vec![target, source], None);
                Ok(())
            }
            Val::Tuple(fields) => (0..)
                .zip(fields)
                .try_for_each(|(k, field)| self.clone_into(target.then(Step::Field(k)), field)),
            source => self.cloned(source).and_then(|copy| self.assign(Val::Place(target), copy)),
        }
    }

    pub(super) fn fill(&mut self, view: &View, element: Val<'a>) -> Lowered<()> {
        let ty = self.place_ty(&view.base).project(Step::Index(view.start));
        let element = self.coerce(element, &ty)?;
        self.each_index(view.len, |lower, index| {
            let target = lower.item(view, index);
            lower.clone_into(target, element)
        })
    }

    /// Clones the elements of `source` to the start of `target`.
    pub(super) fn copy_items(&mut self, target: &View, source: &View) -> Lowered<()> {
        self.each_index(source.len, |lower, index| {
            let (target, source) = (lower.item(target, index), lower.item(source, index));
            lower.clone_into(target, Val::Place(source))
        })
    }

    /// An owned clone of `val`. That of a slice is a `Vec`.
    pub(super) fn cloned(&mut self, val: Val<'a>) -> Lowered<Val<'a>> {
        match (self.types.deep(&self.type_of(&val)), val) {
            (_, val) if self.is_foreign(&val) => self.read(val),
            (_, Val::Tuple(fields)) => {
                Ok(Val::Tuple(fields.into_iter().map(|field| self.cloned(field)).collect::<Lowered<_>>()?))
            }
            (_, name @ Val::Name(_)) => Ok(name),
            (ty, _)
                if !ty.is_transparent()
                    || !matches!(ty, Ty::Ref(..))
                        && ty.any(&|ty| ty.has_layout(crate::ir::Layout::Abstract)) =>
            {
                self.unsupported("cannot differentiate a clone of this type")
            }
            (_, Val::Fallible(option)) => {
                let some = self.scalar(option.ok.clone(), &Ty::Bool)?;
                self.optional(some, |lower| lower.cloned(option.payload()?))
            }
            (Ty::Slice(element), val) if element.is_plain() => {
                let (source, copy) = (self.view(val)?, self.temporary(Ty::Vec(element)));
                self.extend(&copy, &source)?;
                Ok(Val::Temp(copy))
            }
            (ty, val @ (Val::Place(_) | Val::Temp(_))) if ty.is_plain() && !self.types.is_scalar(&ty) => {
                let copy = self.temporary(ty);
                self.clone_into(copy.clone(), val)?;
                Ok(Val::Temp(copy))
            }
            (_, val) => self.read(val),
        }
    }

    fn extend(&mut self, vector: &Place, source: &View) -> Lowered<()> {
        let start = self.len(vector);
        let len = self.b.binary(Binary::Add, start, source.len);
        self.set_len(vector, len);
        self.copy_items(&View { base: vector.clone(), start, len: source.len }, source)
    }

    pub(super) fn push(&mut self, vector: &Place, element: Val<'a>) -> Lowered<()> {
        let len = self.len(vector);
        let longer = self.plus(len, 1);
        self.set_len(vector, longer);
        self.assign(Val::Place(vector.then(Step::Index(len))), element)
    }

    fn is_constant_part(&self, place: &Place) -> bool {
        (0..place.path.len()).any(|depth| {
            let (ty, Step::Field(k)) = (self.place_ty(&place.prefix(depth)), place.path[depth]) else {
                return false;
            };
            ty.record().is_some_and(|record| record.definition.fields[k as usize].is_constant)
        })
    }

    /// Exchanges the contents of two places or variables.
    pub(super) fn swap(&mut self, a: Val<'a>, b: Val<'a>) -> Lowered<()> {
        let ty = self.type_of(&a);
        self.unify(&ty, &self.type_of(&b))?;
        match (a, b) {
            (Val::Place(a), Val::Place(b))
                if self.types.deep(&ty).has_heap()
                    && [&a, &b].iter().all(|place| !self.is_constant_part(place)) =>
            {
                _ = self.access(Op::Swap, &[], vec![a, b], None)
            }
            (a, _) if self.is_foreign(&a) => {
                return self.unsupported("cannot differentiate a swap of this type");
            }
            (a, b) => {
                let (first, second) = (self.read(a.clone())?, self.read(b.clone())?);
                self.assign(a, second)?;
                self.assign(b, first)?;
            }
        }
        Ok(())
    }

    fn swap_items(&mut self, a: &View, i: Value, b: &View, j: Value) -> Lowered<()> {
        let (a, b) = (self.item(a, i), self.item(b, j));
        self.swap(Val::Place(a), Val::Place(b))
    }

    fn reverse(&mut self, view: &View) -> Lowered<()> {
        let (two, last) = (self.b.usize(2), self.minus(view.len, 1));
        let half = self.b.binary(Binary::Div, view.len, two);
        self.each_index(half, |lower, index| {
            let mirror = lower.b.binary(Binary::Sub, last, index);
            lower.swap_items(view, index, view, mirror)
        })
    }

    /// `Some(&view[index])` if it is there.
    fn get(&mut self, view: &View, index: Value, mutable: bool) -> Val<'a> {
        let (some, item) = (
            self.b.binary(Binary::Lt, index, view.len),
            Val::Place(self.item(view, index)).borrowed(mutable),
        );
        let ty = self.type_of(&item);
        Fallible { ok: Val::Value(some), payload: Some(item), ty, error: None }.into()
    }

    /// A method of slices. `None` if we do not know it.
    pub(super) fn slice_method(
        &mut self,
        receiver: Val<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let (view, mutable) =
            (self.view(receiver.clone())?, name.ends_with("_mut") || name == "as_mut_slice");
        let zero = self.b.usize(0);
        Ok(Some(match (name, args) {
            ("len", []) => Val::Value(view.len),
            ("is_empty", []) => Val::Value(self.b.binary(Binary::Eq, view.len, zero)),
            ("as_slice" | "as_mut_slice" | "as_ref" | "as_mut", []) => Val::View(view).borrowed(mutable),
            ("concat", [])
                if let Some(element) =
                    self.types.deep(&self.type_of(&receiver)).element().and_then(Ty::element) =>
            {
                let whole = self.temporary(Ty::Vec(element.clone().into()));
                self.each_index(view.len, |lower, index| {
                    let part = lower.item(&view, index);
                    lower.view(Val::Place(part)).and_then(|part| lower.extend(&whole, &part))
                })?;
                Val::Temp(whole)
            }
            ("to_vec", []) => self.cloned(Val::View(view))?,
            ("first" | "first_mut", []) => self.get(&view, zero, mutable),
            ("last" | "last_mut", []) => {
                let last = self.minus(view.len, 1);
                self.get(&view, last, mutable)
            }
            ("get" | "get_mut", [index]) if !matches!(index, Val::Range(_)) => {
                let index = self.index_value(index.clone())?;
                self.get(&view, index, mutable)
            }
            ("split_first" | "split_first_mut" | "split_last" | "split_last_mut", []) => {
                let (one, some, last) =
                    (self.b.usize(1), self.b.binary(Binary::Gt, view.len, zero), self.minus(view.len, 1));
                let (index, rest) = if name.contains("first") {
                    (zero, self.skip_items(&view, one))
                } else {
                    (last, View { len: last, ..view.clone() })
                };
                let parts = Val::Tuple(vec![
                    Val::Place(self.item(&view, index)).borrowed(mutable),
                    Val::View(rest).borrowed(mutable),
                ]);
                Fallible { ok: Val::Value(some), ty: self.type_of(&parts), payload: Some(parts), error: None }
                    .into()
            }
            ("split_at" | "split_at_mut", [middle]) => {
                let middle = self.index_value(middle.clone())?;
                self.check(Check::Split, &[middle, view.len]);
                let halves = [View { len: middle, ..view.clone() }, self.skip_items(&view, middle)];
                Val::Tuple(halves.map(|half| Val::View(half).borrowed(mutable)).into())
            }
            _ => return Ok(self.slice_update(receiver, &view, name, args)?.then_some(Val::UNIT)),
        }))
    }

    /// A method that changes a slice in place. Returns whether we know it.
    fn slice_update(
        &mut self,
        receiver: Val<'a>,
        view: &View,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<bool> {
        match (name, args) {
            ("fill", [element]) => self.fill(view, element.clone())?,
            ("sort_by" | "sort_unstable_by" | "sort_by_key" | "sort_unstable_by_key", [by])
                if self.types.deep(&self.type_of(&receiver)).has_floats() =>
            {
                self.sort(view, name, by.clone())?
            }
            ("reverse", []) => self.reverse(view)?,
            ("swap", [i, j]) => {
                let (i, j) = (self.index_value(i.clone())?, self.index_value(j.clone())?);
                [i, j].into_iter().for_each(|index| self.check(Check::Index, &[index, view.len]));
                self.swap_items(view, i, view, j)?;
            }
            ("copy_from_slice" | "clone_from_slice" | "swap_with_slice", [other]) => {
                let other = self.slice_argument(view, other.clone(), name == "swap_with_slice")?;
                self.check(Check::Copy, &[view.len, other.len]);
                if name == "swap_with_slice" {
                    self.each_index(view.len, |lower, index| lower.swap_items(view, index, &other, index))?;
                } else {
                    self.copy_items(view, &other)?;
                }
            }
            ("copy_within", [Val::Range(range), start]) => {
                let (source, start) = (self.subslice(receiver, range)?, self.index_value(start.clone())?);
                let room = self.b.binary(Binary::Sub, view.len, source.len);
                let fits = self.b.binary(Binary::Le, start, room);
                self.require(fits, &quote!(::core::panic!("dest is out of bounds")))?;
                let copy = self.cloned(Val::View(source))?;
                let (target, copy) = (self.skip_items(view, start), self.view(copy)?);
                self.copy_items(&target, &copy)?;
            }
            ("rotate_left" | "rotate_right", [count]) => {
                let count = self.index_value(count.clone())?;
                let fits = self.b.binary(Binary::Le, count, view.len);
                let message = format!(
                    "assertion failed: {} <= self.len()",
                    if name == "rotate_left" { "mid" } else { "k" }
                );
                self.require(fits, &quote!(::core::panic!(#message)))?;
                let middle =
                    if name == "rotate_left" { count } else { self.b.binary(Binary::Sub, view.len, count) };
                let parts =
                    [View { len: middle, ..view.clone() }, self.skip_items(view, middle), view.clone()];
                parts.iter().try_for_each(|part| self.reverse(part))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// An argument that is a slice of the same elements as `like`.
    fn slice_argument(&mut self, like: &View, arg: Val<'a>, mutable: bool) -> Lowered<View> {
        let ty = self.type_of(&Val::View(like.clone()));
        let arg = self.coerce(arg, &Ty::Ref(mutable, Rc::new(ty)))?;
        self.view(arg)
    }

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
                self.extend_with(vector, &items.shape, true)?;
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
