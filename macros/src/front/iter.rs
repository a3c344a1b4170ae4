//! Iterators, as the loops that they stand for.

use super::control::Exit;
use super::foreign::{FOREIGN_PART, Pasted};
use super::infer::Kind;
use super::val::{Range, Val};
use super::{Lower, Lowered, Site};
use crate::ir::{Binary, Check, Op, Reach, Ty, Use, Value};
use quote::quote;
use std::rc::Rc;

/// Lowers the item at a position.
type Item<'a> = Rc<dyn Fn(&mut Lower<'a>, Value) -> Lowered<Val<'a>> + 'a>;

#[derive(Clone)]
enum Shape<'a> {
    /// Any item can be had by position. There is no end if there is no count.
    Indexed(Option<Value>, Item<'a>),
    /// A foreign iterator, in this variable.
    Unseen(Box<Val<'a>>),
}

#[derive(Clone)]
pub struct Iter<'a> {
    shape: Shape<'a>,
    /// The expression that made it, which is pasted instead if foreign code turns out to need the iterator.
    pub origin: Site,
}

impl<'a> Lower<'a> {
    /// `IntoIterator::into_iter`, for the expression `node`.
    pub(super) fn iterate<T>(&mut self, node: &T, source: Val<'a>) -> Lowered<Iter<'a>> {
        let origin = self.site(node);
        let borrowed = self.deref(&source)?.map(|(mutable, _)| mutable);
        let target = self.autoderef(source.clone())?;
        let target = if borrowed.is_some() { self.as_table(target) } else { target };
        let shape = match target {
            Val::Iter(iter) if borrowed.is_none() => return Ok(iter),
            _ if self.hints.foreign.contains(&origin) => {
                return self.unsupported("cannot differentiate this iterator; write it as a `for` loop");
            }
            Val::Range(range) => self.count_through(&range)?,
            target if self.type_of(&target).element().is_some() => {
                let view = self.view(target)?;
                let count = view.len;
                let item = move |lower: &mut Self, position| {
                    let item = Val::Place(lower.item(&view, position));
                    Ok(borrowed.map_or(item.clone(), |mutable| item.borrowed(mutable)))
                };
                Shape::Indexed(Some(count), Rc::new(item))
            }
            _ => {
                let code = self.quote(source)?;
                let iterator = self.paste(
                    quote!(::core::iter::IntoIterator::into_iter(#code)),
                    Ty::UNKNOWN,
                    Pasted::local(FOREIGN_PART),
                );
                Shape::Unseen(Box::new(iterator))
            }
        };
        Ok(Iter { shape, origin })
    }

    fn count_through(&mut self, range: &Range) -> Lowered<Shape<'a>> {
        let Some(start) = range.start else { return self.unsupported("this range has no start") };
        let (ty, int) = (self.b.ty(start).clone(), self.types.fresh(Kind::Int));
        self.unify(&ty, &int)?;
        let count = range.end.map(|end| self.b.distance(start, end, range.inclusive));
        let end = range.end.unwrap_or(start);
        let item = move |lower: &mut Self, position| {
            Ok(Val::Value(lower.b.compute(Op::Nth, &[start, end, position], Vec::new(), ty.clone())))
        };
        Ok(Shape::Indexed(count, Rc::new(item)))
    }

    /// Appends the loop that hands each item to `sink`.
    pub(super) fn drive(
        &mut self,
        iter: &Iter<'a>,
        sink: &mut dyn FnMut(&mut Self, Val<'a>) -> Lowered<()>,
    ) -> Lowered<()> {
        match &iter.shape {
            Shape::Indexed(count, item) => self.repeat(*count, |lower, position| {
                let item = item(lower, position)?;
                sink(lower, item)
            }),
            Shape::Unseen(iterator) => self.repeat(None, |lower, _| {
                let code = lower.quote_place(Val::clone(iterator), Use::Write)?;
                let next = lower.paste(
                    quote!(::core::iter::Iterator::next(&mut #code)),
                    Ty::UNKNOWN,
                    Pasted::new(Reach::World, FOREIGN_PART),
                );
                let code = lower.quote_place(next.clone(), Use::Read)?;
                let some = lower.paste_value(quote!(#code.is_some()), Ty::Bool, Pasted::local(FOREIGN_PART));
                let step = lower.branch(some, |lower, side| {
                    if !side {
                        return lower.exit(|exit| exit == Exit::Break, None, Val::UNIT);
                    }
                    let (code, ty) = (lower.quote(next.clone())?, lower.types.unseen());
                    let item = lower.paste(quote!(#code.unwrap()), ty, Pasted::local(FOREIGN_PART));
                    sink(lower, item).map(|()| Val::UNIT)
                });
                step.map(drop)
            }),
        }
    }

    /// A method of ranges or iterators. `None` if we do not know it.
    pub(super) fn iterator_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: Val<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        match (name, args, &receiver) {
            ("contains", [item], Val::Range(range)) => return self.range_contains(range, item).map(Some),
            ("clone", [], _) => return Ok(Some(receiver)),
            _ if self.hints.foreign.contains(&self.site(call)) => return Ok(None),
            _ => {}
        }
        let Iter { shape: Shape::Indexed(count, item), origin } = self.iterate(call, receiver)? else {
            return Ok(None);
        };
        let shape = match (name, args, count) {
            ("into_iter", [], _) => Shape::Indexed(count, item),
            ("len" | "count", [], Some(count)) => return Ok(Some(Val::Value(count))),
            ("rev", [], Some(count)) => {
                let last = self.minus(count, 1);
                Shape::Indexed(
                    Some(count),
                    reindexed(item, move |lower, k| lower.b.binary(Binary::Sub, last, k)),
                )
            }
            ("step_by", [step], _) => {
                let step = self.index_value(step.clone())?;
                self.check(Check::Step, &[step]);
                let count = count.map(|count| self.b.method("div_ceil", &[count, step]));
                Shape::Indexed(count, reindexed(item, move |lower, k| lower.b.binary(Binary::Mul, k, step)))
            }
            ("skip", [skipped], _) => {
                let skipped = self.index_value(skipped.clone())?;
                let count = count.map(|count| self.b.distance(skipped, count, false));
                Shape::Indexed(
                    count,
                    reindexed(item, move |lower, k| lower.b.binary(Binary::Add, k, skipped)),
                )
            }
            ("take", [taken], _) => {
                let taken = self.index_value(taken.clone())?;
                Shape::Indexed(self.shorter(count, Some(taken)), item)
            }
            ("enumerate", [], _) => Shape::Indexed(
                count,
                Rc::new(move |lower, k| Ok(Val::Tuple(vec![Val::Value(k), item(lower, k)?]))),
            ),
            ("copied" | "cloned", [], _) => Shape::Indexed(
                count,
                Rc::new(move |lower, k| {
                    let reference = item(lower, k)?;
                    let target = lower.autoderef(reference)?;
                    lower.cloned(target)
                }),
            ),
            ("zip", [other], _) => {
                let Shape::Indexed(other_count, other) = self.iterate(&call.args, other.clone())?.shape
                else {
                    return Ok(None);
                };
                Shape::Indexed(
                    self.shorter(count, other_count),
                    Rc::new(move |lower, k| Ok(Val::Tuple(vec![item(lower, k)?, other(lower, k)?]))),
                )
            }
            _ => return Ok(None),
        };
        Ok(Some(Val::Iter(Iter { shape, origin })))
    }

    fn shorter(&mut self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        a.into_iter().chain(b).reduce(|a, b| self.b.method("min", &[a, b]))
    }
}

fn reindexed<'a>(item: Item<'a>, position: impl Fn(&mut Lower<'a>, Value) -> Value + 'a) -> Item<'a> {
    Rc::new(move |lower, k| {
        let position = position(lower, k);
        item(lower, position)
    })
}
