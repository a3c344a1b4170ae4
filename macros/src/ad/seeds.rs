//! Adjoints that are known ahead of the reverse sweep.
//!
//! A value that reaches the result only through sums, and through products with what is already known, has an
//! adjoint that the forward sweep can work out.

use super::linearise::Linear;
use super::transpose::pull_back;
use crate::analysis::effects::Effects;
use crate::ir::{Binary, Builder, Cloner, Definitions, Id, Inst, InstId, Op, Region, Set, Value};
use crate::opt::simplify::is_speculable;
use std::collections::HashMap;

/// One use of a linear value.
#[derive(Clone, Copy)]
enum Route<'l> {
    /// It is the tangent of the function's float result with this number.
    Result(usize),
    /// It is a term of that value.
    Into(Value),
    /// It is this argument of an arithmetic instruction.
    Through(&'l Inst, usize),
}

const NEVER: usize = usize::MAX;

pub struct Seeds<'l> {
    linear: &'l Linear,
    definitions: Definitions<'l>,
    /// Each instruction's position in the text, from 1.
    order: HashMap<InstId, usize>,
    /// The position after which a primal value, or the adjoint of a linear one, can be computed.
    ready: Vec<usize>,
    routes: HashMap<Value, Vec<Route<'l>>>,
}

/// What has been worked out by some point of the forward sweep.
#[derive(Clone, Default)]
pub struct Known {
    of_results: Vec<Value>,
    adjoints: HashMap<Value, Value>,
    copies: Cloner,
}

impl Known {
    pub fn new(of_results: &[Value]) -> Self {
        Self { of_results: of_results.to_vec(), ..Self::default() }
    }
}

impl<'l> Seeds<'l> {
    /// `results` are the tangents that the function returns.
    pub fn new(linear: &'l Linear, results: &[Value]) -> Self {
        let f = &linear.function;
        let mut seeds = Self {
            linear,
            definitions: Definitions::new(f),
            order: HashMap::new(),
            ready: vec![0; f.values.len()],
            routes: HashMap::new(),
        };
        let reshaped = Effects::of_region(f, &f.body).reshaped;
        f.body.walk(&mut |inst| {
            let position = seeds.order.len() + 1;
            seeds.order.insert(inst.id, position);
            let can_move = is_speculable(f, inst) && !inst.places.iter().any(|at| reshaped.contains(at.zone));
            let ready = if can_move { seeds.operands_ready(inst) } else { position };
            let defined = inst.results.iter().chain(inst.regions.iter().flat_map(|region| &region.params));
            defined
                .filter(|&&value| !linear.values.contains(value))
                .for_each(|v| seeds.ready[v.index()] = ready);
        });
        seeds.trace(
            &f.body,
            results.iter().enumerate().map(|(k, &value)| (value, Some(Route::Result(k)))).collect(),
        );
        seeds
    }

    pub fn position(&self, inst: &Inst) -> usize {
        self.order[&inst.id]
    }

    /// Whether the adjoints of all that `inst` gives are known before it, and are the same in every iteration.
    pub fn precede(&self, inst: &Inst) -> bool {
        let is_linear = |value: Value| self.linear.values.contains(value);
        let sums =
            !inst.is_loop() || inst.carried().filter(|c| is_linear(c.param)).all(|c| is_sum(inst, c.param));
        sums && inst.results.iter().all(|&v| !is_linear(v) || self.ready[v.index()] < self.position(inst))
    }

    fn operands_ready(&self, inst: &Inst) -> usize {
        let primal = inst.operands().filter(|&value| !self.linear.values.contains(value));
        primal.map(|value| self.ready[value.index()]).max().unwrap_or(0)
    }

    /// Finds the routes of the values that `region` itself defines. `exits` are those of its yields.
    fn trace(&mut self, region: &'l Region, exits: Vec<(Value, Option<Route<'l>>)>) {
        let own = region.insts.iter().flat_map(|inst| &inst.results).copied();
        let own: Set<Value> = own.filter(|&value| self.linear.values.contains(value)).collect();
        exits.into_iter().filter(|(value, _)| own.contains(*value)).for_each(|(v, route)| self.add(v, route));
        for inst in region.insts.iter().rev() {
            if inst.regions.is_empty() {
                let is_arithmetic = matches!(
                    inst.op,
                    Op::ADD | Op::Neg | Op::Cast | Op::Scale(_) | Op::Select | Op::Splat | Op::Reduce
                );
                for (k, &arg) in inst.args.iter().enumerate().filter(|(_, arg)| own.contains(**arg)) {
                    self.add(arg, is_arithmetic.then_some(Route::Through(inst, k)));
                }
                continue;
            }
            let (mut used, mut seen) = (inst.args.clone(), Set::default());
            inst.regions.iter().for_each(|inner| inner.uses(&mut |value| used.push(value)));
            for value in used.into_iter().filter(|&value| own.contains(value) && seen.insert(value)) {
                match passes_on(inst, &[value].into_iter().collect()) {
                    Some(sums) => sums.into_iter().for_each(|sum| self.add(value, Some(Route::Into(sum)))),
                    None => self.add(value, None),
                }
            }
            if inst.op != Op::Loop && self.precede(inst) {
                for inner in &inst.regions {
                    let exits = inner.yields.iter().zip(&inst.results);
                    self.trace(
                        inner,
                        exits.map(|(&value, &result)| (value, Some(Route::Into(result)))).collect(),
                    );
                }
            }
        }
    }

    /// Notes a use of `value`. `None` is one that only the reverse sweep can follow.
    fn add(&mut self, value: Value, route: Option<Route<'l>>) {
        let ready = match route {
            None => NEVER,
            Some(Route::Result(_)) => 0,
            Some(Route::Into(sum)) => self.ready[sum.index()],
            Some(Route::Through(inst, _)) => self.ready[inst.result().index()].max(self.operands_ready(inst)),
        };
        self.ready[value.index()] = self.ready[value.index()].max(ready);
        self.routes.entry(value).or_default().extend(route);
    }

    /// Appends the adjoint of `value`, ahead of the instruction at `position`.
    pub fn adjoint(&self, b: &mut Builder, known: &mut Known, value: Value, position: usize) -> Value {
        let mut pending = vec![value];
        while let Some(&next) = pending.last() {
            let routes = self.routes.get(&next).map_or(&[][..], Vec::as_slice);
            let targets = routes.iter().filter_map(|route| match route {
                Route::Result(_) => None,
                Route::Into(sum) => Some(*sum),
                Route::Through(inst, _) => Some(inst.result()),
            });
            if let Some(missing) = { targets }.find(|target| !known.adjoints.contains_key(target)) {
                pending.push(missing);
                continue;
            }
            let ty = b.ty(next).clone();
            let sum = routes.iter().fold(b.float(-0.0, ty), |sum, &route| {
                let term = match route {
                    Route::Result(k) => known.of_results[k],
                    Route::Into(sum) => known.adjoints[&sum],
                    Route::Through(inst, k) => {
                        let seed = known.adjoints[&inst.result()];
                        pull_back(b, inst, k, seed, &mut |b, value| self.primal(b, known, value, position))
                    }
                };
                b.binary(Binary::Add, sum, term)
            });
            known.adjoints.insert(next, sum);
            pending.pop();
        }
        known.adjoints[&value]
    }

    /// A primal value, computed ahead of its time if need be.
    fn primal(&self, b: &mut Builder, known: &mut Known, value: Value, position: usize) -> Value {
        let later = self.definitions.get(value).filter(|inst| self.position(inst) > position);
        if let Some(inst) = later.filter(|_| known.copies.get(value) == value) {
            inst.operands().for_each(|operand| _ = self.primal(b, known, operand, position));
            known.copies.inst(b, inst);
        }
        known.copies.get(value)
    }
}

/// Whether the variable `param` of a loop only has terms added to it.
pub fn is_sum(inst: &Inst, param: Value) -> bool {
    let body = &inst.regions[0];
    let own = inst.carried().position(|carried| carried.param == param);
    yields_with(body, [param].into_iter().collect()).is_some_and(|positions| positions == Vec::from_iter(own))
}

/// The positions of the yields that have a term in common with `sums`, if that term does nothing else.
fn yields_with(region: &Region, mut sums: Set<Value>) -> Option<Vec<usize>> {
    for inst in &region.insts {
        passes_on(inst, &sums)?.into_iter().for_each(|sum| _ = sums.insert(sum));
    }
    Some((0..region.yields.len()).filter(|&k| sums.contains(region.yields[k])).collect())
}

/// The results of `inst` that always have, exactly once, the term that `sums` have. `None` if it is used otherwise.
fn passes_on(inst: &Inst, sums: &Set<Value>) -> Option<Vec<Value>> {
    let count = inst.args.iter().filter(|&&arg| sums.contains(arg)).count();
    let mut is_used_inside = false;
    inst.regions.iter().for_each(|region| region.uses(&mut |value| is_used_inside |= sums.contains(value)));
    match (&inst.op, count, is_used_inside) {
        (_, 0, false) => Some(Vec::new()),
        (&Op::ADD, 1, _) | (Op::Select, 2, _) => Some(inst.results.clone()),
        (Op::If, ..) => {
            let [yes, no] = [0, 1].map(|side| yields_with(&inst.regions[side], sums.clone()));
            Some(yes.filter(|yes| Some(yes) == no.as_ref())?.into_iter().map(|k| inst.results[k]).collect())
        }
        (Op::For { .. }, _, false) => {
            let entered = inst.carried().filter(|carried| sums.contains(carried.init));
            entered.map(|carried| is_sum(inst, carried.param).then_some(carried.result)).collect()
        }
        _ => None,
    }
}
