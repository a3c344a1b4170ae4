//! Slices, arrays and vectors. Every operation on them becomes loads, stores and changes of length.

use super::fallible::Fallible;
use super::foreign::Pasted;
use super::val::{Range, Val, View};
use super::{Lower, Lowered};
use crate::ir::{Binary, Check, Length, Op, Place, Step, Ty, Use, Value};
use crate::link::registry::{OWN_CLONE, registry};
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

    /// The length of an array type.
    pub(super) fn length_of(&mut self, array: &Ty) -> Value {
        if let Ty::Array(_, Length::Known(length)) = self.types.shallow(array) {
            return self.b.usize(length);
        }
        let array = self.temporary(array.clone());
        self.len(&array)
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
            _ => self.expected("a slice, an array or a `Vec`"),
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
        let (start, end) = self.bounds(&view, range)?;
        self.check(Check::Range, &[start, end, view.len]);
        Ok(View { len: self.b.binary(Binary::Sub, end, start), ..self.skip_items(&view, start) })
    }

    /// The start of a range, and the index past its end.
    fn bounds(&mut self, view: &View, range: &Range) -> Lowered<(Value, Value)> {
        let zero = self.b.usize(0);
        let start = self.index_value(Val::Value(range.start.unwrap_or(zero)))?;
        let mut end = self.index_value(Val::Value(range.end.unwrap_or(view.len)))?;
        if range.inclusive {
            let one = self.b.usize(1);
            end = self.b.method("saturating_add", &[end, one]);
        }
        Ok((start, end))
    }

    pub(super) fn each_index(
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
                let has_own_clone = |ty: &Ty| {
                    let entry = ty.record().and_then(|record| registry().get(record.definition.key));
                    entry.is_some_and(|entry| entry.answers.contains_key(OWN_CLONE))
                };
                if self.types.deep(&self.place_ty(&source)).any(&has_own_clone) {
                    return self.unsupported("cannot differentiate a `Clone` that is written by hand; derive it, or annotate it and call `clone` on the value itself");
                }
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
            (ty @ Ty::Opaque(_), val) if self.is_foreign(&val) => {
                let original = self.quote_place(val, Use::Read)?;
                let pasted = Pasted::local(super::coerce::STORED_UNSEEN);
                Ok(self.paste(quote!(::core::clone::Clone::clone(&#original)), ty, pasted))
            }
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
                self.unsupported(
                    "cannot differentiate a clone of this type; borrow it, or derive its `Clone`",
                )
            }
            (_, Val::Fallible(option)) => {
                let some = self.scalar(option.ok.clone(), &Ty::Bool)?;
                self.optional(some, |lower| lower.cloned(option.payload()?))
            }
            (Ty::Slice(element), val) if self.is_storable(&element) => {
                let (source, copy) = (self.view(val)?, self.temporary(Ty::Vec(element)));
                self.extend(&copy, &source)?;
                Ok(Val::Temp(copy))
            }
            (ty, val @ (Val::Place(_) | Val::Temp(_)))
                if self.is_storable(&ty) && !self.types.is_scalar(&ty) && !matches!(ty, Ty::Ref(..)) =>
            {
                let copy = self.temporary(ty);
                self.clone_into(copy.clone(), val)?;
                Ok(Val::Temp(copy))
            }
            (_, val) => self.read(val),
        }
    }

    pub(super) fn extend(&mut self, vector: &Place, source: &View) -> Lowered<()> {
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
                return self.unsupported(super::coerce::STORED_UNSEEN);
            }
            (a, b) => {
                let (first, second) = (self.read(a.clone())?, self.read(b.clone())?);
                self.assign(a, second)?;
                self.assign(b, first)?;
            }
        }
        Ok(())
    }

    pub(super) fn swap_items(&mut self, a: &View, i: Value, b: &View, j: Value) -> Lowered<()> {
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
            ("get" | "get_mut", [Val::Range(range)]) => {
                let (start, end) = self.bounds(&view, range)?;
                let (is_ordered, is_inside) =
                    (self.b.binary(Binary::Le, start, end), self.b.binary(Binary::Le, end, view.len));
                let (some, len) = (
                    self.b.binary(Binary::And, is_ordered, is_inside),
                    self.b.binary(Binary::Sub, end, start),
                );
                let part = Val::View(View { len, ..self.skip_items(&view, start) }).borrowed(mutable);
                Fallible { ok: Val::Value(some), ty: self.type_of(&part), payload: Some(part), error: None }
                    .into()
            }
            ("repeat", [count]) => {
                let (count, whole) = (
                    self.index_value(count.clone())?,
                    self.temporary(Ty::Vec(self.type_of(&receiver).element_or_unknown().into())),
                );
                self.each_index(count, |lower, _| lower.extend(&whole, &view))?;
                Val::Temp(whole)
            }
            ("get" | "get_mut", [index]) => {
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
            ("split_at_checked" | "split_at_mut_checked", [middle]) => {
                let middle = self.index_value(middle.clone())?;
                let (fits, name) =
                    (self.b.binary(Binary::Le, middle, view.len), name.trim_end_matches("_checked"));
                self.optional(fits, |lower| {
                    Ok(lower.slice_method(receiver.clone(), name, args)?.expect("`split_at` is known"))
                })?
            }
            ("as_flattened", []) if self.types.deep(&self.type_of(&receiver)).has_floats() => {
                return Ok(self.slice_method(receiver, "concat", &[])?.map(|all| all.borrowed(false)));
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
            ("fill_with", [make]) => {
                self.tabulate(view, |lower, _| lower.apply_function(make, Vec::new()))?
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
    pub(super) fn slice_argument(&mut self, like: &View, arg: Val<'a>, mutable: bool) -> Lowered<View> {
        let ty = self.type_of(&Val::View(like.clone()));
        let arg = self.coerce(arg, &Ty::Ref(mutable, Rc::new(ty)))?;
        self.view(arg)
    }
}
