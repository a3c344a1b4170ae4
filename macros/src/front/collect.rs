//! Filling a collection from an iterator or a closure.

use super::fallible::Fallible;
use super::foreign::{FOREIGN_PART, Pasted};
use super::iter::{Indexed, Iter, Shape};
use super::resolve::Resolved;
use super::val::{Val, View};
use super::{Lower, Lowered};
use crate::ir::{Binary, Length, Place, Step, Ty, Value};
use quote::quote;
use std::rc::Rc;

impl<'a> Lower<'a> {
    /// A consumer that makes collections, of the `written` type if that is known. `None` if we do not know it.
    pub(super) fn gather_into(
        &mut self,
        call: &'a syn::ExprMethodCall,
        shape: &Shape<'a>,
        written: Option<Ty>,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        Ok(Some(match (&*call.method.to_string(), args) {
            ("collect", []) if written.as_ref().is_none_or(|ty| matches!(ty, Ty::Vec(_))) => {
                self.collect(call, shape, written)?
            }
            ("collect_vec", []) => {
                let ty = Ty::Vec(Rc::new(self.types.fresh(super::infer::Kind::Any)));
                self.collect(call, shape, Some(ty))?
            }
            ("collect", [])
                if let Some(Ty::Fallible(inside, _)) = &written
                    && let Ty::Vec(_) = **inside =>
            {
                let vector = self.new_vector(&call.receiver)?;
                self.unify(&self.place_ty(&vector), inside)?;
                let outcome = self.try_fold(shape, Val::UNIT, |lower, _, item| {
                    let item = lower.fallible(item, matches!(written, Some(Ty::Fallible(_, Some(_)))))?;
                    let ok = lower.scalar(item.ok.clone(), &Ty::Bool)?;
                    lower.when(ok, true, |lower| lower.push(&vector, item.payload()?))?;
                    Ok(Fallible { payload: Some(Val::UNIT), ty: Ty::unit(), ..item }.into())
                })?;
                let (outcome, ty) = (self.fallible(outcome, false)?, self.place_ty(&vector));
                Fallible { payload: Some(Val::Temp(vector)), ty, ..outcome }.into()
            }
            ("collect", []) if written.as_ref().is_some_and(|ty| ty.record().is_some()) => {
                let items = Val::Iter(Iter { shape: shape.clone(), origin: self.site(call) });
                match self.overloaded(
                    self.site(&call.args),
                    ("FromIterator", "from_iter"),
                    written,
                    vec![items],
                )? {
                    Resolved::Called(collection) => collection,
                    _ => return Ok(None),
                }
            }
            ("partition", [test]) => {
                let sides = [self.new_vector(&call.receiver)?, self.new_vector(&call.method)?];
                self.drive(shape, &mut |lower, item| {
                    let item = lower.read(item)?;
                    let holds = lower.holds(test, item.clone().borrowed(false))?;
                    let element = lower.autoderef(item)?;
                    lower
                        .branch(holds, |lower, side| {
                            lower.push(&sides[usize::from(!side)], element.clone()).map(|()| Val::UNIT)
                        })
                        .map(drop)
                })?;
                Val::Tuple(sides.map(Val::Temp).into())
            }
            ("unzip", []) => {
                let [left, right] = [self.new_vector(&call.receiver)?, self.new_vector(&call.method)?];
                self.drive(shape, &mut |lower, pair| {
                    lower
                        .tuple_parts(pair, 2)?
                        .into_iter()
                        .zip([&left, &right])
                        .try_for_each(|(part, vector)| lower.push(vector, part))
                })?;
                Val::Tuple(vec![Val::Temp(left), Val::Temp(right)])
            }
            _ => return Ok(None),
        }))
    }

    /// An empty vector, for the expression `node`.
    pub(super) fn new_vector<T>(&mut self, node: &T) -> Lowered<Place> {
        let ty = Ty::Vec(Rc::new(self.learnt(node)));
        self.expect_plain(node, &ty)?;
        Ok(self.temporary(ty))
    }

    fn collect(
        &mut self,
        call: &'a syn::ExprMethodCall,
        shape: &Shape<'a>,
        written: Option<Ty>,
    ) -> Lowered<Val<'a>> {
        let vector = self.new_vector(&call.method)?;
        match written {
            Some(ty) => self.unify(&self.place_ty(&vector), &ty)?,
            // It is only a `Vec` unless the code that takes it says otherwise.
            None => _ = self.doubts.collected.insert(vector.zone, self.site(&call.method)),
        }
        match shape {
            Shape::Parallel(parallel) => self.collect_parallel(&vector, parallel)?,
            _ => self.extend_with(&vector, shape, false)?,
        }
        Ok(Val::Temp(vector))
    }

    /// `vector.extend(items)`, which also takes references to its elements if `dereferences`.
    pub(super) fn extend_with(
        &mut self,
        vector: &Place,
        items: &Shape<'a>,
        dereferences: bool,
    ) -> Lowered<()> {
        let element = |lower: &mut Self, item| if dereferences { lower.autoderef(item) } else { Ok(item) };
        let Shape::Indexed(Indexed { count: Some(count), item, .. }) = items else {
            return self.drive(items, &mut |lower, item| {
                element(lower, item).and_then(|item| lower.push(vector, item))
            });
        };
        let start = self.view(Val::Place(vector.clone()))?.len;
        let len = self.b.binary(Binary::Add, start, *count);
        self.set_len(vector, len);
        self.tabulate(&View { base: vector.clone(), start, len: *count }, |lower, k| {
            item(lower, k).and_then(|item| element(lower, item))
        })
    }

    pub(super) fn tabulate(
        &mut self,
        target: &View,
        item: impl Fn(&mut Self, Value) -> Lowered<Val<'a>>,
    ) -> Lowered<()> {
        self.repeat(Some(target.len), |lower, k| {
            let (item, place) = (item(lower, k)?, lower.item(target, k));
            lower.assign(Val::Place(place), item)
        })
    }

    /// `array::from_fn`, and `map` on an array.
    pub(super) fn build_array<T>(
        &mut self,
        node: &T,
        length: Length,
        item: impl Fn(&mut Self, Value) -> Lowered<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let ty = Ty::Array(Rc::new(self.learnt(node)), length);
        self.expect_plain(node, &ty)?;
        let array = self.temporary(ty);
        let whole = self.view(Val::Place(array.clone()))?;
        self.tabulate(&whole, item).map(|()| Val::Temp(array))
    }

    /// `sort_by` and its like: std finds the order, and we move the elements.
    pub(super) fn sort(&mut self, view: &View, name: &str, by: Val<'a>) -> Lowered<()> {
        let (function, mut pasted) = (
            syn::Ident::new(if name.ends_with("_key") { "order_by_key" } else { "order_by" }, self.b.span),
            Pasted::local(FOREIGN_PART),
        );
        let args = self.pasted_arguments(vec![Val::View(view.clone()).borrowed(false), by], &mut pasted)?;
        let order = self.paste(quote!(__rt::#function(#(#args),*)), Ty::Vec(Rc::new(Ty::USIZE)), pasted);
        let (order, unsorted) = (
            self.in_memory(order)?,
            self.cloned(Val::View(view.clone())).and_then(|copy| self.in_memory(copy))?,
        );
        self.tabulate(view, |lower, k| {
            let source = lower.load(order.then(Step::Index(k)));
            Ok(Val::Place(unsorted.then(Step::Index(source))))
        })
    }
}
