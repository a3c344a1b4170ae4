//! Iterator adaptors. One that can keep its items indexed does, so that the loop stays a counted one.

use super::iter::{Indexed, Shape, Sink, Stream, indexed, stream};
use super::val::Val;
use super::{Lower, Lowered, Site};
use crate::ir::{Binary, Check, Op, Ty, Value};
use std::rc::Rc;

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

/// The adaptors that treat each item alone, and so work from either end.
const REVERSIBLE: &[&str] = &["map", "copied", "cloned", "inspect", "filter", "filter_map"];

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
    pub(super) fn reindexed(
        self,
        count: Option<Value>,
        position: impl Fn(&mut Lower<'a>, Value) -> Value + 'a,
    ) -> Shape<'a> {
        let inner = self.item.clone();
        let item = move |lower: &mut Lower<'a>, k| {
            let position = position(lower, k);
            inner(lower, position)
        };
        Shape::Indexed(Indexed { count, item: Rc::new(item), ..self })
    }
}

impl<'a> Lower<'a> {
    /// An adaptor. `None` if we do not know it.
    pub(super) fn adapt(
        &mut self,
        origin: Site,
        shape: Shape<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Shape<'a>>> {
        if let Shape::Parallel(parallel) = &shape {
            return self.adapt_parallel(origin, parallel, name, args);
        }
        let adapted = self.adapt_forward(origin, shape.clone(), name, args)?;
        let (Some(Shape::Stream(run, None)), true) = (&adapted, REVERSIBLE.contains(&name)) else {
            return Ok(adapted);
        };
        let backward = self
            .reversed(&shape)
            .map(|backward| self.adapt_forward(origin, backward, name, args))
            .transpose()?;
        Ok(Some(Shape::Stream(run.clone(), backward.flatten().map(Rc::new))))
    }

    pub(super) fn reversed(&mut self, shape: &Shape<'a>) -> Option<Shape<'a>> {
        match shape {
            Shape::Indexed(items) if !items.hides_code => {
                let last = self.minus(items.count?, 1);
                Some(
                    items
                        .clone()
                        .reindexed(items.count, move |lower, k| lower.b.binary(Binary::Sub, last, k)),
                )
            }
            Shape::Stream(_, backward) => backward.as_deref().cloned(),
            _ => None,
        }
    }

    fn adapt_forward(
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
            ("into_iter" | "by_ref" | "fuse" | "peekable", []) => shape,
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
            ("cycle", []) => return Ok(skippable.and_then(|items| self.cycled(items))),
            ("rev", []) => return Ok(self.reversed(&shape)),
            ("step_by" | "skip" | "take", [_]) => {
                let n = self.index_value(f)?;
                self.thin(shape, if name == "take" { by_position } else { skippable }, name, n)
            }
            ("zip", [_]) => {
                let other = self.iterate(origin, f)?.shape;
                // A stream cannot be paused, so it has to be the side that drives the loop.
                if matches!(other, Shape::Stream(..)) && skippable.is_none() {
                    return Ok(None);
                }
                self.zip(shape, other)
            }
            ("chain", [_]) => {
                let other = self.iterate(origin, f)?.shape;
                let backward = self.reversed(&other).zip(self.reversed(&shape));
                let backward =
                    backward.map(|(first, second)| Rc::new(Shape::Stream(chained(first, second), None)));
                Shape::Stream(chained(shape, other), backward)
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

    fn cycled(&mut self, items: Indexed<'a>) -> Option<Shape<'a>> {
        let (period, zero, endless) = (items.count?, self.b.usize(0), self.b.usize(usize::MAX));
        let is_empty = self.b.binary(Binary::Eq, period, zero);
        let count = self.b.branch(is_empty, |_, side| vec![if side { zero } else { endless }])[0];
        Some(items.reindexed(Some(count), move |lower, k| lower.b.binary(Binary::Rem, k, period)))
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
            (_, Some(items)) => Shape::Indexed(Indexed {
                count: self.shorter(count, Some(n)),
                hides_code: items.runs_code,
                ..items
            }),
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
            (Shape::Indexed(left), Shape::Indexed(right)) => {
                let (count, runs_code) =
                    (self.shorter(left.count, right.count), left.runs_code || right.runs_code);
                let item = move |lower: &mut Self, k| {
                    let (left, right) = ((left.item)(lower, k)?, (right.item)(lower, k)?);
                    pair(lower, left, right)
                };
                Shape::Indexed(Indexed { count, item: Rc::new(item), runs_code, hides_code: runs_code })
            }
            // The stream drives the loop, and is not asked for an item once the left side has run out.
            (Shape::Indexed(left), right @ Shape::Stream(..)) if !left.runs_code => {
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

    /// `izip!(sources)`
    pub(super) fn zip_all(&mut self, origin: Site, sources: Vec<Val<'a>>) -> Lowered<Val<'a>> {
        let Some((first, others)) = sources.split_first() else {
            return self.expected("an iterator");
        };
        let (mut shape, count) = (self.iterate(origin, first.clone())?.shape, others.len());
        for other in others {
            let Some(pairs) = self.adapt(origin, shape, "zip", std::slice::from_ref(other))? else {
                return self.unsupported(super::iter::IN_STEP);
            };
            shape = pairs;
        }
        let shape = mapped(shape, false, move |lower, mut nested, _| {
            let mut items = Vec::new();
            for _ in 0..count {
                let mut pair = lower.tuple_parts(nested, 2)?;
                items.insert(0, pair.remove(1));
                nested = pair.remove(0);
            }
            Ok(if count == 0 { nested } else { Val::Tuple([vec![nested], items].concat()) })
        });
        Ok(Val::Iter(super::iter::Iter { shape, origin }))
    }

    fn shorter(&mut self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        a.into_iter().chain(b).reduce(|a, b| self.b.method("min", &[a, b]))
    }
}

/// `shape` with each item replaced, given its position.
pub(super) fn mapped<'a>(
    shape: Shape<'a>,
    runs_code: bool,
    map: impl Fn(&mut Lower<'a>, Val<'a>, Value) -> Lowered<Val<'a>> + 'a,
) -> Shape<'a> {
    match shape {
        Shape::Indexed(items) => {
            let inner = items.item.clone();
            let item = move |lower: &mut Lower<'a>, k| inner(lower, k).and_then(|item| map(lower, item, k));
            Shape::Indexed(Indexed { item: Rc::new(item), runs_code: items.runs_code || runs_code, ..items })
        }
        shape => stepwise(shape, move |lower, item, position, _, sink| {
            map(lower, item, position).and_then(|item| sink(lower, item))
        }),
    }
}

fn chained<'a>(first: Shape<'a>, second: Shape<'a>) -> Stream<'a> {
    Rc::new(move |lower, sink| lower.drive(&first, sink).and_then(|()| lower.drive(&second, sink)))
}
