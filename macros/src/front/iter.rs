//! Iterators, as the loops that they stand for: their shapes, their sources, and the loops that drive them.

use super::foreign::{FOREIGN_PART, Pasted};
use super::infer::Kind;
use super::val::{Range, Val};
use super::{Lower, Lowered, Site};
use crate::ir::{Binary, Op, Place, Reach, Ty, Use, Value};
use quote::quote;
use std::rc::Rc;

/// Lowers what is done with each item.
pub type Sink<'s, 'a> = &'s mut dyn FnMut(&mut Lower<'a>, Val<'a>) -> Lowered<()>;

/// Lowers the item at a position.
type Item<'a> = Rc<dyn Fn(&mut Lower<'a>, Value) -> Lowered<Val<'a>> + 'a>;

/// Appends the code that hands each item to a sink.
pub type Stream<'a> = Rc<dyn Fn(&mut Lower<'a>, Sink<'_, 'a>) -> Lowered<()> + 'a>;

/// Any item can be had by position, so the loop is a counted one.
#[derive(Clone)]
pub struct Indexed<'a> {
    /// `None` if there is no end.
    pub count: Option<Value>,
    pub item: Item<'a>,
    /// Whether getting an item runs the user's code, so that none may be passed over.
    pub runs_code: bool,
    /// Whether it cuts off items that run code. std runs those too when it starts from the other end.
    pub hides_code: bool,
}

#[derive(Clone)]
pub enum Shape<'a> {
    Indexed(Indexed<'a>),
    /// The same in a variable, with its position.
    Cursor(Indexed<'a>, Place),
    /// A foreign iterator, in this variable.
    Unseen(Box<Val<'a>>),
    /// With the same items from the other end, if they can be had so.
    Stream(Stream<'a>, Option<Rc<Shape<'a>>>),
    /// One of rayon's.
    Parallel(Rc<super::parallel::Parallel<'a>>),
}

#[derive(Clone)]
pub struct Iter<'a> {
    pub shape: Shape<'a>,
    /// The expression that made it, which is pasted instead if foreign code turns out to need the iterator.
    pub origin: Site,
}

pub fn indexed<'a>(
    count: Option<Value>,
    runs_code: bool,
    item: impl Fn(&mut Lower<'a>, Value) -> Lowered<Val<'a>> + 'a,
) -> Shape<'a> {
    Shape::Indexed(Indexed { count, item: Rc::new(item), runs_code, hides_code: false })
}

pub fn stream<'a>(run: impl Fn(&mut Lower<'a>, Sink<'_, 'a>) -> Lowered<()> + 'a) -> Shape<'a> {
    Shape::Stream(Rc::new(run), None)
}

pub const IN_STEP: &str = "cannot differentiate two filtered iterators in step; collect one first";

impl<'a> Lower<'a> {
    /// `IntoIterator::into_iter`. `origin` is the expression that asks.
    pub(super) fn iterate(&mut self, origin: Site, source: Val<'a>) -> Lowered<Iter<'a>> {
        let source = self
            .modelled_method(origin, ("IntoIterator", "into_iter"), std::slice::from_ref(&source))?
            .unwrap_or(source);
        let borrowed = self.deref(&source)?.map(|(mutable, _)| mutable);
        let target = self.autoderef(source.clone())?;
        let lend = move |item: Val<'a>| borrowed.map_or(item.clone(), |mutable| item.borrowed(mutable));
        let target = self.opened(target);
        let shape = match if borrowed.is_some() { self.as_table(target) } else { target } {
            Val::Iter(iter) => return Ok(iter),
            Val::Range(range) => self.count_through(&range)?,
            Val::Fallible(option) => stream(move |lower, sink| {
                let some = lower.scalar(option.ok.clone(), &Ty::Bool)?;
                lower.when(some, true, |lower| sink(lower, lend(option.payload()?)))
            }),
            target if self.type_of(&target).element().is_some() => {
                let view = self.view(target)?;
                indexed(Some(view.len), false, move |lower, position| {
                    let item = lend(Val::Place(lower.item(&view, position)));
                    // An owned item stays where it is, for `clone`, `cycle` and `peek` to come back to.
                    let owns_heap =
                        matches!(item, Val::Place(_)) && lower.types.deep(&lower.type_of(&item)).has_heap();
                    if owns_heap { lower.without_moving(|lower| lower.read(item)) } else { Ok(item) }
                })
            }
            _ => return self.adopt_iterator(origin, source, &quote!(::core::iter::IntoIterator::into_iter)),
        };
        Ok(Iter { shape, origin })
    }

    /// The foreign iterator that `convert` makes of `source`.
    pub(super) fn adopt_iterator(
        &mut self,
        origin: Site,
        source: Val<'a>,
        convert: &proc_macro2::TokenStream,
    ) -> Lowered<Iter<'a>> {
        let code = self.quote(source)?;
        let iterator = self.paste(quote!(#convert(#code)), Ty::UNKNOWN, Pasted::local(FOREIGN_PART));
        Ok(Iter { shape: Shape::Unseen(Box::new(iterator)), origin })
    }

    fn count_through(&mut self, range: &Range) -> Lowered<Shape<'a>> {
        let Some(start) = range.start else { return self.expected("a range with a start") };
        let (ty, int) = (self.b.ty(start).clone(), self.types.fresh(Kind::Int));
        self.unify(&ty, &int)?;
        let (count, end) =
            (range.end.map(|end| self.b.distance(start, end, range.inclusive)), range.end.unwrap_or(start));
        Ok(indexed(count, false, move |lower, k| {
            Ok(Val::Value(lower.b.compute(Op::Nth, &[start, end, k], Vec::new(), ty.clone())))
        }))
    }

    /// `iter::repeat`, `iter::repeat_n` and `iter::once`.
    pub(super) fn repetition(
        &mut self,
        origin: Site,
        item: Val<'a>,
        count: Option<Value>,
    ) -> Lowered<Val<'a>> {
        let item = self.read(item)?;
        Ok(Val::Iter(Iter {
            shape: indexed(count, false, move |lower, _| lower.cloned(item.clone())),
            origin,
        }))
    }

    /// `iter::successors`, which works out each item's successor before it hands the item on.
    pub(super) fn successors(
        &mut self,
        origin: Site,
        first: Val<'a>,
        successor: Val<'a>,
    ) -> Lowered<Val<'a>> {
        let state = self.mutable(first)?;
        Ok(Self::generated(origin, move |lower| {
            let item = lower.read(state.clone()).and_then(|item| lower.fallible(item, false))?;
            let some = lower.scalar(item.ok.clone(), &Ty::Bool)?;
            lower.when(some, true, |lower| {
                let next = lower.apply_function(&successor, vec![item.payload()?.borrowed(false)])?;
                lower.assign(state.clone(), next)
            })?;
            Ok(item.into())
        }))
    }

    /// The items that `next` gives, up to the first `None`.
    pub(super) fn generated(origin: Site, next: impl Fn(&mut Self) -> Lowered<Val<'a>> + 'a) -> Val<'a> {
        let shape = stream(move |lower, sink| {
            lower.escapable(|lower, end| {
                lower.repeat(None, |lower, _| {
                    let item = next(lower).and_then(|item| lower.fallible(item, false))?;
                    let some = lower.scalar(item.ok.clone(), &Ty::Bool)?;
                    lower.when(some, false, |lower| lower.escape(end))?;
                    sink(lower, item.payload()?)
                })
            })
        });
        Val::Iter(Iter { shape, origin })
    }

    /// An iterator in a `mut` variable, which remembers how far it has got.
    pub(super) fn resumable(&mut self, iter: Iter<'a>) -> Lowered<Val<'a>> {
        match iter.shape {
            Shape::Indexed(items) => {
                Ok(Val::Iter(Iter { shape: Shape::Cursor(items, self.temporary(Ty::USIZE)), ..iter }))
            }
            Shape::Stream(..) => self.quote(Val::Iter(iter)).map(|_| Val::UNIT),
            _ => Ok(Val::Iter(iter)),
        }
    }

    /// Appends `Iterator::next`, and hands the item, if there is one, to `then`. Returns whether there was.
    pub(super) fn pull(&mut self, shape: &Shape<'a>, then: Sink<'_, 'a>) -> Lowered<Value> {
        match shape {
            Shape::Cursor(items, cursor) => {
                let position = self.load(cursor.clone());
                let some = if let Some(count) = items.count {
                    self.b.binary(Binary::Lt, position, count)
                } else {
                    self.b.bool(true)
                };
                self.when(some, true, |lower| {
                    let next = lower.plus(position, 1);
                    lower.b.store(cursor.clone(), next);
                    (items.item)(lower, position).and_then(|item| then(lower, item))
                })?;
                Ok(some)
            }
            Shape::Unseen(iterator) => {
                let code = self.quote_place(Val::clone(iterator), Use::Write)?;
                let next = self.paste(
                    quote!(::core::iter::Iterator::next(&mut #code)),
                    Ty::UNKNOWN,
                    Pasted::new(Reach::World, FOREIGN_PART),
                );
                let (next, some) = self.probe(next)?;
                self.when(some, true, |lower| {
                    lower.foreign_payload(next.clone()).and_then(|item| then(lower, item))
                })?;
                Ok(some)
            }
            Shape::Indexed(_) | Shape::Stream(..) | Shape::Parallel(_) => self.unsupported(IN_STEP),
        }
    }

    /// Appends the loop that hands each item to `sink`.
    pub(super) fn drive(&mut self, shape: &Shape<'a>, sink: Sink<'_, 'a>) -> Lowered<()> {
        match shape {
            Shape::Indexed(items) => self.repeat(items.count, |lower, position| {
                (items.item)(lower, position).and_then(|item| sink(lower, item))
            }),
            Shape::Stream(run, _) => run(self, sink),
            Shape::Parallel(parallel) => self.serially(parallel).and_then(|items| self.drive(&items, sink)),
            Shape::Cursor(..) | Shape::Unseen(_) => self.escapable(|lower, end| {
                lower.repeat(None, |lower, _| {
                    lower
                        .pull(shape, sink)
                        .and_then(|some| lower.when(some, false, |lower| lower.escape(end)))
                })
            }),
        }
    }

    /// The same, with each item's position.
    pub(super) fn drive_counting(
        &mut self,
        shape: &Shape<'a>,
        sink: &mut dyn FnMut(&mut Self, Val<'a>, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let counter = self.temporary(Ty::USIZE);
        self.drive(shape, &mut |lower, item| {
            let position = lower.load(counter.clone());
            let next = lower.plus(position, 1);
            lower.b.store(counter.clone(), next);
            sink(lower, item, position)
        })
    }
}
