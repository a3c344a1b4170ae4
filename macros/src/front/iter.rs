//! Iterators, as the loops that they stand for: sources and adaptors.

use super::foreign::{FOREIGN_PART, Pasted};
use super::infer::Kind;
use super::val::{Range, Val, View};
use super::{Lower, Lowered, Site};
use crate::ir::{Binary, Check, Op, Place, Reach, Ty, Use, Value};
use quote::quote;
use std::rc::Rc;

/// Lowers what is done with each item.
pub type Sink<'s, 'a> = &'s mut dyn FnMut(&mut Lower<'a>, Val<'a>) -> Lowered<()>;

/// Lowers the item at a position.
type Item<'a> = Rc<dyn Fn(&mut Lower<'a>, Value) -> Lowered<Val<'a>> + 'a>;

/// Appends the code that hands each item to a sink.
type Stream<'a> = Rc<dyn Fn(&mut Lower<'a>, Sink<'_, 'a>) -> Lowered<()> + 'a>;

/// Any item can be had by position, so the loop is a counted one.
#[derive(Clone)]
pub struct Indexed<'a> {
    /// `None` if there is no end.
    pub count: Option<Value>,
    pub item: Item<'a>,
    /// Whether getting an item runs the user's code, so that none may be passed over.
    pub runs_code: bool,
}

#[derive(Clone)]
pub enum Shape<'a> {
    Indexed(Indexed<'a>),
    /// The same in a variable, with its position.
    Cursor(Indexed<'a>, Place),
    /// A foreign iterator, in this variable.
    Unseen(Box<Val<'a>>),
    Stream(Stream<'a>),
}

#[derive(Clone)]
pub struct Iter<'a> {
    pub shape: Shape<'a>,
    /// The expression that made it, which is pasted instead if foreign code turns out to need the iterator.
    pub origin: Site,
}

/// The adaptors that mark a foreign receiver as an iterator.
pub const ADAPTORS: &[&str] = &[
    "map",
    "zip",
    "chain",
    "filter",
    "filter_map",
    "flat_map",
    "scan",
    "take_while",
    "skip_while",
    "map_while",
    "enumerate",
    "skip",
    "take",
    "step_by",
];

fn indexed<'a>(
    count: Option<Value>,
    runs_code: bool,
    item: impl Fn(&mut Lower<'a>, Value) -> Lowered<Val<'a>> + 'a,
) -> Shape<'a> {
    Shape::Indexed(Indexed { count, item: Rc::new(item), runs_code })
}

fn stream<'a>(run: impl Fn(&mut Lower<'a>, Sink<'_, 'a>) -> Lowered<()> + 'a) -> Shape<'a> {
    Shape::Stream(Rc::new(run))
}

/// `inner`, with `step` deciding what becomes of each item. It gets the item's position and a way to end the stream.
fn stepwise<'a>(
    inner: Shape<'a>,
    step: impl Fn(&mut Lower<'a>, Val<'a>, Value, crate::ir::Label, Sink<'_, 'a>) -> Lowered<()> + 'a,
) -> Shape<'a> {
    stream(move |lower, sink| {
        lower.escapable(|lower, end| {
            lower.drive_counting(&inner, &mut |lower, item, position| step(lower, item, position, end, sink))
        })
    })
}

impl<'a> Indexed<'a> {
    fn reindexed(
        self,
        count: Option<Value>,
        position: impl Fn(&mut Lower<'a>, Value) -> Value + 'a,
    ) -> Shape<'a> {
        indexed(count, self.runs_code, move |lower, k| {
            let position = position(lower, k);
            (self.item)(lower, position)
        })
    }
}

impl<'a> Lower<'a> {
    /// `IntoIterator::into_iter`. `origin` is the expression that asks.
    pub(super) fn iterate(&mut self, origin: Site, source: Val<'a>) -> Lowered<Iter<'a>> {
        let borrowed = self.deref(&source)?.map(|(mutable, _)| mutable);
        let target = self.autoderef(source.clone())?;
        let lend = move |item: Val<'a>| borrowed.map_or(item.clone(), |mutable| item.borrowed(mutable));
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
                    Ok(lend(Val::Place(lower.item(&view, position))))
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
        let Some(start) = range.start else { return self.unsupported("this range has no start") };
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

    /// `windows`, `chunks` and `chunks_exact`, mutable or not.
    pub(super) fn subslices(
        &mut self,
        origin: Site,
        view: View,
        name: &str,
        size: Value,
    ) -> Lowered<Val<'a>> {
        let (zero, is_windows, is_ragged, mutable) = (
            self.b.usize(0),
            name == "windows",
            matches!(name, "chunks" | "chunks_mut"),
            name.ends_with("_mut"),
        );
        let (is_sized, message) = (
            self.b.binary(Binary::Ne, size, zero),
            format!("{} size must be non-zero", if is_windows { "window" } else { "chunk" }),
        );
        self.require(is_sized, &quote!(::core::panic!(#message)))?;
        let count = match () {
            () if is_windows => self.b.distance(size, view.len, true),
            () if is_ragged => self.b.method("div_ceil", &[view.len, size]),
            () => self.b.binary(Binary::Div, view.len, size),
        };
        let shape = indexed(Some(count), false, move |lower, k| {
            let start = if is_windows { k } else { lower.b.binary(Binary::Mul, k, size) };
            let rest = lower.skip_items(&view, start);
            Ok(Val::View(View {
                len: if is_ragged { lower.b.method("min", &[rest.len, size]) } else { size },
                ..rest
            })
            .borrowed(mutable))
        });
        Ok(Val::Iter(Iter { shape, origin }))
    }

    /// An iterator in a `mut` variable, which remembers how far it has got.
    pub(super) fn resumable(&mut self, iter: Iter<'a>) -> Lowered<Val<'a>> {
        match iter.shape {
            Shape::Indexed(items) => {
                Ok(Val::Iter(Iter { shape: Shape::Cursor(items, self.temporary(Ty::USIZE)), ..iter }))
            }
            Shape::Stream(_) => self.quote(Val::Iter(iter)).map(|_| Val::UNIT),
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
            Shape::Indexed(_) | Shape::Stream(_) => {
                self.unsupported("cannot differentiate this iterator in step with another; collect it first")
            }
        }
    }

    /// Appends the loop that hands each item to `sink`.
    pub(super) fn drive(&mut self, shape: &Shape<'a>, sink: Sink<'_, 'a>) -> Lowered<()> {
        match shape {
            Shape::Indexed(items) => self.repeat(items.count, |lower, position| {
                (items.item)(lower, position).and_then(|item| sink(lower, item))
            }),
            Shape::Stream(run) => run(self, sink),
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

    /// An adaptor. `None` if we do not know it.
    pub(super) fn adapt(
        &mut self,
        origin: Site,
        shape: Shape<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Shape<'a>>> {
        let by_position = if let Shape::Indexed(items) = &shape { Some(items.clone()) } else { None };
        let skippable = by_position.clone().filter(|items| !items.runs_code);
        let f = args.last().cloned().unwrap_or(Val::UNIT);
        Ok(Some(match (name, args) {
            ("into_iter" | "by_ref" | "fuse", []) => shape,
            ("map", [_]) => mapped(shape, true, move |lower, item, _| lower.apply_function(&f, vec![item])),
            ("enumerate", []) => {
                mapped(shape, false, |_, item, position| Ok(Val::Tuple(vec![Val::Value(position), item])))
            }
            ("copied" | "cloned", []) => mapped(shape, false, |lower, item, _| {
                let target = lower.dereference(item)?;
                lower.cloned(target)
            }),
            ("inspect", [_]) => mapped(shape, true, move |lower, item, _| {
                lower.apply_function(&f, vec![item.clone().borrowed(false)]).map(|_| item)
            }),
            ("rev", []) => {
                let Some((items, count)) = by_position.and_then(|items| Some((items.clone(), items.count?)))
                else {
                    return Ok(None);
                };
                let last = self.minus(count, 1);
                items.reindexed(Some(count), move |lower, k| lower.b.binary(Binary::Sub, last, k))
            }
            ("step_by" | "skip" | "take", [_]) => {
                let n = self.index_value(f)?;
                self.thin(shape, if name == "take" { by_position } else { skippable }, name, n)
            }
            ("zip", [_]) => {
                let other = self.iterate(origin, f)?.shape;
                self.zip(shape, other)
            }
            ("chain", [_]) => {
                let other = self.iterate(origin, f)?.shape;
                stream(move |lower, sink| lower.drive(&shape, sink).and_then(|()| lower.drive(&other, sink)))
            }
            ("flatten", []) | ("flat_map" | "filter_map", [_]) => {
                stepwise(shape, move |lower, item, _, _, sink| {
                    let inner = if matches!(f, Val::Tuple(_)) {
                        item
                    } else {
                        lower.apply_function(&f, vec![item])?
                    };
                    lower.iterate(origin, inner).and_then(|inner| lower.drive(&inner.shape, sink))
                })
            }
            ("filter" | "take_while", [_]) => {
                let stops = name == "take_while";
                stepwise(shape, move |lower, item, _, end, sink| {
                    let item = lower.read(item)?;
                    let kept = lower.holds(&f, item.clone().borrowed(false))?;
                    lower.when(kept, false, |lower| if stops { lower.escape(end) } else { Ok(()) })?;
                    lower.when(kept, true, |lower| sink(lower, item.clone()))
                })
            }
            ("skip_while", [_]) => {
                let started = self.temporary(Ty::Bool);
                stepwise(shape, move |lower, item, _, _, sink| {
                    let (item, was_started) = (lower.read(item)?, lower.load(started.clone()));
                    lower.when(was_started, false, |lower| {
                        let skipped = lower.holds(&f, item.clone().borrowed(false))?;
                        let starts = lower.b.op(Op::Not, &[skipped]);
                        lower.assign(Val::Place(started.clone()), Val::Value(starts))
                    })?;
                    let is_started = lower.load(started.clone());
                    lower.when(is_started, true, |lower| sink(lower, item.clone()))
                })
            }
            ("map_while", [_]) | ("scan", [_, _]) => {
                let state =
                    args[..args.len() - 1].first().map(|init| self.mutable(init.clone())).transpose()?;
                stepwise(shape, move |lower, item, _, end, sink| {
                    let args = state.clone().map(|state| state.borrowed(true)).into_iter().chain([item]);
                    let next = lower
                        .apply_function(&f, args.collect())
                        .and_then(|next| lower.fallible(next, false))?;
                    let some = lower.scalar(next.ok.clone(), &Ty::Bool)?;
                    lower.when(some, false, |lower| lower.escape(end))?;
                    sink(lower, next.payload()?)
                })
            }
            _ => return Ok(None),
        }))
    }

    /// `step_by(n)`, `skip(n)` or `take(n)`. `items` is there if the others need not be evaluated.
    fn thin(&mut self, shape: Shape<'a>, items: Option<Indexed<'a>>, name: &str, n: Value) -> Shape<'a> {
        if name == "step_by" {
            self.check(Check::Step, &[n]);
        }
        let count = items.as_ref().and_then(|items| items.count);
        match (name, items) {
            ("step_by", Some(items)) => items
                .reindexed(count.map(|count| self.b.method("div_ceil", &[count, n])), move |lower, k| {
                    lower.b.binary(Binary::Mul, k, n)
                }),
            ("skip", Some(items)) => items
                .reindexed(count.map(|count| self.b.distance(n, count, false)), move |lower, k| {
                    lower.b.binary(Binary::Add, k, n)
                }),
            (_, Some(items)) => Shape::Indexed(Indexed { count: self.shorter(count, Some(n)), ..items }),
            ("take", None) => {
                let numbers = indexed(Some(n), false, |_, _| Ok(Val::UNIT));
                mapped(self.zip(numbers, shape), false, |lower, pair, _| {
                    Ok(lower.tuple_parts(pair, 2)?.remove(1))
                })
            }
            (_, None) => {
                let skips = name == "skip";
                stepwise(shape, move |lower, item, position, _, sink| {
                    let kept = if skips {
                        lower.b.binary(Binary::Ge, position, n)
                    } else {
                        lower.b.method("is_multiple_of", &[position, n])
                    };
                    lower.when(kept, true, |lower| sink(lower, item.clone()))
                })
            }
        }
    }

    fn zip(&mut self, left: Shape<'a>, right: Shape<'a>) -> Shape<'a> {
        let pair =
            |lower: &mut Self, left: Val<'a>, right: Val<'a>| lower.read(Val::Tuple(vec![left, right]));
        match (left, right) {
            (Shape::Indexed(left), Shape::Indexed(right)) => indexed(
                self.shorter(left.count, right.count),
                left.runs_code || right.runs_code,
                move |lower, k| {
                    let (left, right) = ((left.item)(lower, k)?, (right.item)(lower, k)?);
                    pair(lower, left, right)
                },
            ),
            // The stream drives the loop, and is not asked for an item once the left side has run out.
            (Shape::Indexed(left), right @ Shape::Stream(_)) => {
                let count = left.count.unwrap_or_else(|| self.b.usize(u32::MAX as usize));
                let pairs =
                    stepwise(right, move |lower, right, position, end, sink| {
                        let item = (left.item)(lower, position).and_then(|left| pair(lower, left, right))?;
                        sink(lower, item)?;
                        let next = lower.plus(position, 1);
                        let is_last = lower.b.binary(Binary::Eq, next, count);
                        lower.when(is_last, true, |lower| {
                            if left.count.is_some() { lower.escape(end) } else { Ok(()) }
                        })
                    });
                stream(move |lower, sink| {
                    let zero = lower.b.usize(0);
                    let has_any = lower.b.binary(Binary::Gt, count, zero);
                    lower.when(has_any, true, |lower| lower.drive(&pairs, sink))
                })
            }
            (left, right) => {
                let right = if let Shape::Indexed(items) = right {
                    Shape::Cursor(items, self.temporary(Ty::USIZE))
                } else {
                    right
                };
                stepwise(left, move |lower, left, _, end, sink| {
                    let some = lower.pull(&right, &mut |lower, right| {
                        pair(lower, left.clone(), right).and_then(|item| sink(lower, item))
                    })?;
                    lower.when(some, false, |lower| lower.escape(end))
                })
            }
        }
    }

    fn shorter(&mut self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        a.into_iter().chain(b).reduce(|a, b| self.b.method("min", &[a, b]))
    }
}

/// `shape` with each item replaced, given its position.
fn mapped<'a>(
    shape: Shape<'a>,
    runs_code: bool,
    map: impl Fn(&mut Lower<'a>, Val<'a>, Value) -> Lowered<Val<'a>> + 'a,
) -> Shape<'a> {
    match shape {
        Shape::Indexed(items) => indexed(items.count, items.runs_code || runs_code, move |lower, k| {
            (items.item)(lower, k).and_then(|item| map(lower, item, k))
        }),
        shape => stepwise(shape, move |lower, item, position, _, sink| {
            map(lower, item, position).and_then(|item| sink(lower, item))
        }),
    }
}
