//! rayon's iterators and `join`, as loops over tasks. Each task runs a serial iterator over its share of the items.

use super::adapt::mapped;
use super::iter::{Indexed, Iter, Shape, indexed, stream};
use super::val::{Val, View};
use super::{Lower, Lowered, Site};
use crate::ir::{Binary, Check, Op, Place, Service, Step, Ty, Value};
use std::rc::Rc;

/// The adaptors after which an item can still be had by its position.
const INDEXED: &[&str] =
    &["map", "copied", "cloned", "inspect", "enumerate", "zip", "rev", "skip", "take", "step_by"];

/// Those that each task can apply on its own, with their serial names.
const STAGES: &[(&str, &str)] = &[
    ("map", "map"),
    ("copied", "copied"),
    ("cloned", "cloned"),
    ("inspect", "inspect"),
    ("filter", "filter"),
    ("filter_map", "filter_map"),
    ("flat_map", "flat_map"),
    ("flat_map_iter", "flat_map"),
    ("flatten", "flatten"),
    ("flatten_iter", "flatten"),
];

/// The consumers whose result does not depend on the tasks, and which run on one thread.
const SERIAL: &[&str] = &["len", "count", "min_by", "max_by", "any", "all", "unzip"];

type Stage<'a> = Rc<dyn Fn(&mut Lower<'a>, Shape<'a>) -> Lowered<Shape<'a>> + 'a>;

#[derive(Clone)]
pub struct Parallel<'a> {
    items: Indexed<'a>,
    count: Value,
    /// The fewest items that make a task.
    least: Value,
    stages: Vec<Stage<'a>>,
}

impl<'a> Parallel<'a> {
    fn then(&self, stage: impl Fn(&mut Lower<'a>, Shape<'a>) -> Lowered<Shape<'a>> + 'a) -> Self {
        Self { stages: [&self.stages[..], &[Rc::new(stage) as Stage]].concat(), ..self.clone() }
    }
}

impl<'a> From<Parallel<'a>> for Shape<'a> {
    fn from(parallel: Parallel<'a>) -> Self {
        Self::Parallel(parallel.into())
    }
}

/// The serial method that gives the same items as one of rayon's sources.
pub fn serial_source(name: &str) -> Option<&str> {
    let serial = if name == "into_par_iter" { "into_iter" } else { name.strip_prefix("par_")? };
    let is_known =
        serial.starts_with("chunks") || ["into_iter", "iter", "iter_mut", "windows"].contains(&serial);
    (cfg!(feature = "rayon") && is_known).then_some(serial)
}

impl<'a> Lower<'a> {
    /// A serial source as a parallel one. `None` unless it can be split.
    pub(super) fn in_parallel(&mut self, source: Option<Val<'a>>) -> Option<Val<'a>> {
        let Some(Val::Iter(Iter { shape, origin })) = source else { return None };
        let shape = match shape {
            Shape::Indexed(items) => {
                Parallel { count: items.count?, items, least: self.b.usize(1), stages: Vec::new() }.into()
            }
            Shape::Parallel(_) => shape,
            _ => return None,
        };
        Some(Val::Iter(Iter { shape, origin }))
    }

    /// The serial iterator over the items from `start` on.
    fn share(&mut self, parallel: &Parallel<'a>, start: Value, count: Value) -> Lowered<Shape<'a>> {
        let items = parallel
            .items
            .clone()
            .reindexed(Some(count), move |lower, k| lower.b.binary(Binary::Add, start, k));
        parallel.stages.iter().try_fold(items, |shape, stage| stage(self, shape))
    }

    /// The same over all of them.
    pub(super) fn serially(&mut self, parallel: &Parallel<'a>) -> Lowered<Shape<'a>> {
        let zero = self.b.usize(0);
        self.share(parallel, zero, parallel.count)
    }

    /// An adaptor. `None` if we do not know it.
    pub(super) fn adapt_parallel(
        &mut self,
        origin: Site,
        parallel: &Parallel<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Shape<'a>>> {
        let (mut args, serial) = (args.to_vec(), STAGES.iter().find(|(own, _)| *own == name));
        if let ("zip_eq", [other]) = (name, &args[..]) {
            let other = self.iterate(origin, other.clone())?;
            let count = match &other.shape {
                Shape::Parallel(other) => other.count,
                Shape::Indexed(Indexed { count: Some(count), .. }) => *count,
                _ => return Ok(None),
            };
            self.check(Check::Copy, &[parallel.count, count]);
            return self.adapt_parallel(origin, parallel, "zip", &[Val::Iter(other)]);
        }
        if let ("zip", [Val::Iter(other)]) = (name, &mut args[..])
            && let Shape::Parallel(both) = &other.shape
        {
            other.shape = self.serially(both)?;
        }
        let adapted = match (name, &args[..]) {
            ("with_min_len", [least]) => {
                Parallel { least: self.index_value(least.clone())?, ..parallel.clone() }
            }
            ("with_max_len", [_]) => parallel.clone(),
            ("map_init", [_, _]) => parallel.then(move |lower, items| {
                let scratch = lower.apply_function(&args[0], Vec::new()).and_then(|it| lower.mutable(it))?;
                let map = args[1].clone();
                Ok(mapped(items, true, move |lower, item, _| {
                    lower.apply_function(&map, vec![scratch.clone().borrowed(true), item])
                }))
            }),
            ("fold", [_, _]) => parallel.then(move |lower, items| {
                let folded = lower.fold_from(&items, &args[0], &args[1])?;
                let once = lower.b.usize(1);
                Ok(indexed(Some(once), false, move |_, _| Ok(folded.clone())))
            }),
            _ if parallel.stages.is_empty() && INDEXED.contains(&name) => {
                match self.adapt(origin, Shape::Indexed(parallel.items.clone()), name, &args)? {
                    Some(Shape::Indexed(items @ Indexed { count: Some(count), .. })) => {
                        Parallel { items, count, ..parallel.clone() }
                    }
                    _ => return Ok(None),
                }
            }
            _ if let Some(&(_, serial)) = serial => parallel.then(move |lower, items| {
                let adapted = lower.adapt(origin, items, serial, &args)?;
                adapted.map_or_else(|| lower.expected("the arguments of rayon's method"), Ok)
            }),
            _ => return Ok(None),
        };
        Ok(Some(adapted.into()))
    }

    /// rayon's `fold` of one task, whose first value comes from a closure.
    fn fold_from(&mut self, items: &Shape<'a>, identity: &Val<'a>, step: &Val<'a>) -> Lowered<Val<'a>> {
        let init = self.apply_function(identity, Vec::new())?;
        self.fold(items, init, |lower, so_far, item| lower.apply_function(step, vec![so_far, item]))
    }

    fn task_count(&mut self, parallel: &Parallel<'a>) -> Value {
        self.b.ask(Service::Schedule("task_count"), &[parallel.count, parallel.least], Ty::USIZE)
    }

    /// Appends the loop over `tasks`. `body` takes the task's number, the position of its first item, and its items.
    fn each_task(
        &mut self,
        parallel: &Parallel<'a>,
        tasks: Value,
        body: impl FnOnce(&mut Self, Value, Value, Shape<'a>) -> Lowered<()>,
    ) -> Lowered<()> {
        self.counted(Op::TASKS, tasks, |lower, task| {
            let [start, end] = [task, lower.plus(task, 1)]
                .map(|task| lower.b.method("first_of_task", &[parallel.count, task, tasks]));
            let count = lower.b.binary(Binary::Sub, end, start);
            lower.share(parallel, start, count).and_then(|items| body(lower, task, start, items))
        })
    }

    /// Fills the vector `parts` with what each task makes of its items, and iterates over that.
    fn by_task(
        &mut self,
        parallel: &Parallel<'a>,
        parts: Place,
        make: impl FnOnce(&mut Self, Shape<'a>) -> Lowered<Val<'a>>,
    ) -> Lowered<Indexed<'a>> {
        let tasks = self.task_count(parallel);
        self.set_len(&parts, tasks);
        self.each_task(parallel, tasks, |lower, task, _, items| {
            make(lower, items).and_then(|part| lower.assign(Val::Place(parts.then(Step::Index(task))), part))
        })?;
        let item = Rc::new(move |_: &mut Self, task| Ok(Val::Place(parts.then(Step::Index(task)))));
        Ok(Indexed { count: Some(tasks), item, runs_code: false, hides_code: false })
    }

    /// A consumer. `None` if we do not know it.
    pub(super) fn consume_parallel(
        &mut self,
        call: &'a syn::ExprMethodCall,
        parallel: &Rc<Parallel<'a>>,
        name: &'static str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let serial = move |lower: &mut Self, items: &Shape<'a>, args: &[Val<'a>]| {
            lower
                .consume(call, items, name, args)?
                .map_or_else(|| lower.expected("the arguments of rayon's method"), Ok)
        };
        Ok(Some(match (name, args) {
            ("for_each", [_]) => {
                let tasks = self.task_count(parallel);
                self.each_task(parallel, tasks, |lower, _, _, items| serial(lower, &items, args).map(drop))?;
                Val::UNIT
            }
            // Added as they come, so that their seeds are known ahead of the tasks.
            ("sum", []) => {
                let (parallel, tasks) = (parallel.clone(), self.task_count(parallel));
                let sums = stream(move |lower, sink| {
                    lower.each_task(&parallel, tasks, |lower, _, _, items| {
                        serial(lower, &items, &[]).and_then(|sum| sink(lower, sum))
                    })
                });
                serial(self, &sums, &[])?
            }
            ("product", []) => {
                let parts = self.new_vector(&call.paren_token)?;
                let products = self.by_task(parallel, parts, |lower, items| serial(lower, &items, &[]))?;
                serial(self, &Shape::Indexed(products), &[])?
            }
            ("reduce", [identity, step]) => {
                let parts = self.new_vector(&call.paren_token)?;
                let parts =
                    self.by_task(parallel, parts, |lower, items| lower.fold_from(&items, identity, step))?;
                let (first, others) = (self.b.usize(0), parts.count.map(|tasks| self.minus(tasks, 1)));
                let first = (parts.item)(self, first)?;
                let others = parts.reindexed(others, |lower, k| lower.plus(k, 1));
                self.fold(&others, first, |lower, left, right| lower.apply_function(step, vec![left, right]))?
            }
            ("reduce_with", [_]) => {
                let (parts, origin) = (self.new_vector(&call.paren_token)?, self.site(call));
                let reduce = |lower: &mut Self, items: &Shape<'a>| {
                    lower.consume(call, items, "reduce", args).map(|best| best.expect("`reduce` is known"))
                };
                let parts = self.by_task(parallel, parts, |lower, items| reduce(lower, &items))?;
                let found = self.adapt(origin, Shape::Indexed(parts), "flatten", &[])?;
                reduce(self, &found.expect("`flatten` is known"))?
            }
            ("collect_into_vec", [target]) => {
                let Val::Place(vector) = self.autoderef(target.clone())? else { return Ok(None) };
                self.b.clear(&vector);
                self.collect_parallel(&vector, parallel).map(|()| Val::UNIT)?
            }
            _ => return self.serially(parallel).and_then(|items| self.consume(call, &items, name, args)),
        }))
    }

    /// `collect` into the empty `vector`.
    pub(super) fn collect_parallel(&mut self, vector: &Place, parallel: &Parallel<'a>) -> Lowered<()> {
        if parallel.stages.is_empty() {
            let tasks = self.task_count(parallel);
            self.set_len(vector, parallel.count);
            return self.each_task(parallel, tasks, |lower, _, start, items| {
                let Shape::Indexed(Indexed { count: Some(len), item, .. }) = items else {
                    unreachable!("it has no stages")
                };
                lower.tabulate(&View { base: vector.clone(), start, len }, |lower, k| item(lower, k))
            });
        }
        let (ty, origin) = (self.place_ty(vector), self.site(vector));
        let parts = self.temporary(Ty::Vec(Rc::new(ty.clone())));
        let parts = self.by_task(parallel, parts, |lower, items| {
            let part = lower.temporary(ty);
            lower.extend_with(&part, &items, false).map(|()| Val::Temp(part))
        })?;
        self.drive(&Shape::Indexed(parts), &mut |lower, part| {
            lower.iterate(origin, part).and_then(|items| lower.extend_with(vector, &items.shape, false))
        })
    }

    /// `rayon::join`. Each side leaves its result in a vector, at its own position.
    pub(super) fn join(&mut self, path: &'a syn::ExprPath, sides: [&Val<'a>; 2]) -> Lowered<Val<'a>> {
        let results = [self.new_vector(&path.attrs)?, self.new_vector(&path.qself)?];
        let [zero, one, two] = [0, 1, 2].map(|number| self.b.usize(number));
        results.iter().for_each(|result| self.set_len(result, two));
        self.counted(Op::TASKS, two, |lower, task| {
            let is_first = lower.b.binary(Binary::Eq, task, zero);
            let side = |lower: &mut Self, is_first: bool| {
                let result = lower.apply_function(sides[usize::from(!is_first)], Vec::new())?;
                let slot = results[usize::from(!is_first)].then(Step::Index(task));
                lower.assign(Val::Place(slot), result).map(|()| Val::UNIT)
            };
            lower.branch(is_first, side).map(drop)
        })?;
        let results = results
            .iter()
            .zip([zero, one])
            .map(|(result, task)| self.read(Val::Place(result.then(Step::Index(task)))));
        results.collect::<Lowered<_>>().map(Val::Tuple)
    }
}

/// The name of a consumer that rayon has too.
pub fn consumer(name: &str) -> Option<&'static str> {
    ["for_each", "sum", "product", "reduce", "reduce_with", "collect_into_vec"]
        .iter()
        .chain(SERIAL)
        .copied()
        .find(|&known| known == name)
}
