//! Carries out a storage plan: the primal part of a linearised function becomes the forward sweep, and its linear
//! part, transposed, becomes the reverse sweep.

mod on_the_spot;
mod rerun;

use super::Form;
use super::checkpoint::replay::Replay;
use super::checkpoint::{self, Checkpoint, Rerun};
use super::linearise::Linear;
use super::plan::{Plan, last_test};
use super::recorder::{Recorder, Rows};
use crate::analysis::recorded::{kept_places, overwritten};
use crate::ir::{
    Binary, Builder, Call, Definitions, Guard, Inst, InstId, Op, Pass, Place, Region, Service, Set, Step,
    Sweep, Value, Zone, ZoneKind,
};
use std::collections::HashMap;
use std::rc::Rc;

/// The adjoints gathered so far in one region. A value that is absent has a zero adjoint.
pub type Adjoints = HashMap<Value, Value>;

pub struct Transposer<'l> {
    linear: &'l Linear,
    plan: &'l Plan,
    form: Form,
    definitions: Definitions<'l>,
    /// What each undone store overwrote.
    old_values: HashMap<InstId, Value>,
    /// The recorder of each region that the forward sweep has been through, by the region's address.
    recorders: HashMap<*const Region, Recorder>,
    /// How many regions are around the definition of each primal value.
    homes: HashMap<Value, usize>,
    /// For each open region of the reverse sweep, its recorder and its depth in the builder.
    open: Vec<(Recorder, usize)>,
    /// The primal values that the reverse sweep has got hold of.
    recovered: HashMap<Value, Value>,
    foresight: Option<on_the_spot::Foresight<'l>>,
    /// What each instruction that was reversed on the spot adds to the adjoints of the values that it uses.
    pending: HashMap<InstId, Vec<(Value, Value)>>,
    /// The shadows that have been given their shape ahead of the reverse sweep.
    shaped_early: Set<Zone>,
    pub replay: Replay,
    /// The loops that may run again, and the steps of those that the forward sweep has been through.
    checkpoints: HashMap<InstId, Checkpoint>,
    reruns: HashMap<InstId, Rerun>,
}

impl<'l> Transposer<'l> {
    pub fn new(linear: &'l Linear, plan: &'l Plan, form: Form) -> Self {
        let replay = Replay::new(linear, plan, form);
        Self {
            linear,
            plan,
            form,
            definitions: Definitions::new(&linear.function),
            old_values: HashMap::new(),
            recorders: HashMap::new(),
            homes: HashMap::new(),
            open: Vec::new(),
            recovered: HashMap::new(),
            foresight: None,
            pending: HashMap::new(),
            shaped_early: Set::default(),
            checkpoints: checkpoint::choose(linear, plan, &replay),
            reruns: HashMap::new(),
            replay,
        }
    }

    fn is_linear(&self, value: Value) -> bool {
        self.linear.values.contains(value)
    }

    fn primal(&self, values: &[Value]) -> Vec<Value> {
        values.iter().copied().filter(|&value| !self.is_linear(value)).collect()
    }

    /// Those of `values` that stand where `results` has a primal value.
    fn primal_by(&self, values: &[Value], results: &[Value]) -> Vec<Value> {
        values
            .iter()
            .zip(results)
            .filter(|(_, result)| !self.is_linear(**result))
            .map(|(&value, _)| value)
            .collect()
    }

    fn saves_one_value(&self, b: &Builder, inst: &Inst) -> bool {
        self.plan.undone.contains(inst.id)
            && matches!(inst.op, Op::Store | Op::Accumulate)
            && b.ty(inst.args[0]).is_scalar()
    }

    /// Whether anything goes on the tape inside `inst`, or by it other than as a stored value.
    fn uses_tape(&self, b: &Builder, inst: &Inst) -> bool {
        let is_own = matches!(inst.op, Op::Call(_)) && self.plan.reversed.contains(inst.id)
            || self.plan.undone.contains(inst.id) && !self.saves_one_value(b, inst);
        is_own
            || self.plan.records(inst)
            || inst.any(&mut |inner| inner.op.uses_tape() || self.checkpoints.contains_key(&inner.id))
    }

    /// Chooses how a region's stored values travel. `owner` is the instruction that has the region.
    fn recorder(
        &mut self,
        b: &mut Builder,
        region: &'l Region,
        owner: Option<&Inst>,
        in_loop: bool,
    ) -> Recorder {
        let mut values: Vec<_> =
            region.params.iter().copied().filter(|&param| self.plan.stored.contains(param)).collect();
        for inst in &region.insts {
            if self.saves_one_value(b, inst) {
                let old = b.value_like(inst.args[0]);
                self.old_values.insert(inst.id, old);
                values.push(old);
            }
            values.extend(inst.results.iter().filter(|&&result| self.plan.stored.contains(result)));
        }
        // Tasks borrow the whole tape, whether or not they record.
        let is_flat_loop = owner.is_some_and(|owner| owner.op == Op::FOR)
            && !region.insts.iter().any(|inst| self.uses_tape(b, inst))
            && !region.any(&mut |inst| inst.op.is_tasks());
        match (self.form, owner) {
            (Form::Joint, None) => Recorder::InScope,
            (Form::Joint, _) if !in_loop => {
                let zones: Vec<_> = values.iter().map(|&value| (value, b.ty(value).clone())).collect();
                let zones: Vec<_> = zones
                    .into_iter()
                    .map(|(value, ty)| (value, b.new_zone(ty, ZoneKind::Local, None)))
                    .collect();
                // Otherwise a loop that is reversed on the spot would carry them round.
                zones.iter().for_each(|&(_, zone)| b.clear(&zone.into()));
                Recorder::Variables(zones.into_iter().collect())
            }
            _ => is_flat_loop
                .then(|| Rows::new(b, &values))
                .flatten()
                .map_or(Recorder::Stack(values), Recorder::Rows),
        }
    }

    /// Appends the forward sweep of the function.
    pub fn forward(&mut self, b: &mut Builder) {
        let body = &self.linear.function.body;
        let recorder = self.recorder(b, body, None, false);
        self.forward_region(b, body, recorder, 0, false);
    }

    fn forward_region(
        &mut self,
        b: &mut Builder,
        region: &'l Region,
        recorder: Recorder,
        depth: usize,
        in_loop: bool,
    ) {
        let define = |this: &mut Self, b: &mut Builder, values: &[Value]| {
            this.homes.extend(values.iter().map(|&value| (value, depth)));
            values
                .iter()
                .filter(|&&value| this.plan.stored.contains(value))
                .for_each(|&value| recorder.defined(b, value));
        };
        define(self, b, &region.params);
        for inst in &region.insts {
            b.span = inst.span;
            if self.plan.early.contains(inst.id) {
                self.on_the_spot(b, inst, depth);
            } else if self.checkpoints.contains_key(&inst.id) {
                self.forward_rerun(b, inst, depth);
            } else if !inst.regions.is_empty() {
                self.forward_nested(b, inst, depth, in_loop);
            } else if !self.linear.is_linear(inst) {
                if let Some(&old) = self.old_values.get(&inst.id) {
                    let load = b.effect(Op::Load, &[], inst.places.clone());
                    (load.results, load.may_panic) = (vec![old], inst.may_panic);
                    self.homes.insert(old, depth);
                    recorder.defined(b, old);
                }
                self.forward_inst(b, inst);
            }
            define(self, b, &inst.results);
        }
        recorder.finish(b);
        self.recorders.insert(region, recorder);
    }

    fn forward_nested(&mut self, b: &mut Builder, inst: &'l Inst, depth: usize, in_loop: bool) {
        let (in_loop, mut regions) = (in_loop || inst.is_loop(), Vec::new());
        for region in &inst.regions {
            let mut recorder = self.recorder(b, region, Some(inst), in_loop);
            if inst.op == Op::FOR {
                recorder.before_loop(b, &Op::Claim, inst.args[0]);
                recorder.start_iteration(inst.counter());
            }
            regions.push(b.region(self.primal(&region.params), |b| {
                self.forward_region(b, region, recorder, depth + 1, in_loop);
                self.primal_by(&region.yields, &inst.results)
            }));
        }
        self.push_primal(b, inst, regions);
        if self.parks(b, inst) {
            b.serve(Service::Park, &[]);
        }
    }

    /// Whether `inst` is a loop whose tasks leave something on their tapes.
    fn parks(&self, b: &Builder, inst: &Inst) -> bool {
        inst.op.is_tasks() && self.plan.reversed.contains(inst.id) && self.uses_tape(b, inst)
    }

    /// Appends a branch or a loop without its linear results.
    fn push_primal<'b>(&self, b: &'b mut Builder, inst: &Inst, regions: Vec<Region>) -> &'b mut Inst {
        let results = self.primal(&inst.results);
        let args = inst.args.len() - if inst.is_loop() { inst.results.len() - results.len() } else { 0 };
        b.span = inst.span;
        let forward = b.effect(inst.op.clone(), &inst.args[..args], Vec::new());
        (forward.regions, forward.results) = (regions, results);
        forward
    }

    /// What has to be saved whole before `inst`.
    fn saved_places(&self, b: &Builder, inst: &Inst) -> Vec<Place> {
        match inst.op {
            _ if !self.plan.undone.contains(inst.id) || self.saves_one_value(b, inst) => Vec::new(),
            Op::Swap | Op::Resize => Vec::new(),
            _ => overwritten(b, inst).into_iter().cloned().collect(),
        }
    }

    /// The elements that a change of length from `old` to `new` drops.
    fn dropped(b: &mut Builder, vector: &Place, new: Value, old: Value) -> Place {
        vector.then(Step::Range(b.method("min", &[new, old]), old))
    }

    fn save(&self, b: &mut Builder, inst: &Inst) {
        let mut saved = self.saved_places(b, inst);
        if inst.op == Op::Resize && self.plan.undone.contains(inst.id) {
            saved.push(Self::dropped(b, &inst.places[0], inst.args[0], inst.args[1]));
        }
        saved.into_iter().for_each(|place| _ = b.effect(Op::Save, &[], vec![place]));
    }

    fn forward_inst(&mut self, b: &mut Builder, inst: &Inst) {
        self.save(b, inst);
        b.push(self.linear.forward_call(inst.clone()));
    }

    /// Appends the reverse sweep of the function.
    pub fn reverse(&mut self, b: &mut Builder, adjoints: &mut Adjoints) {
        let body = &self.linear.function.body;
        let recorder = self.recorders[&std::ptr::from_ref(body)].clone();
        self.reverse_region(b, body, recorder, adjoints);
    }

    fn reverse_region(
        &mut self,
        b: &mut Builder,
        region: &'l Region,
        recorder: Recorder,
        adjoints: &mut Adjoints,
    ) {
        if region.is_unlikely() && b.insts().is_empty() {
            b.effect(Op::Unlikely, &[], Vec::new());
        }
        self.recovered.extend(recorder.resume(b));
        self.open.push((recorder, b.depth()));
        for inst in region.insts.iter().rev().filter(|inst| self.plan.reversed.contains(inst.id)) {
            b.span = inst.span;
            match &inst.op {
                _ if self.plan.early.contains(inst.id) => {
                    self.pending[&inst.id]
                        .iter()
                        .for_each(|&(value, term)| self.add(b, adjoints, value, term));
                    self.undo(b, inst);
                }
                Op::If => self.reverse_branch(b, inst, adjoints),
                Op::For { .. } | Op::Loop => self.reverse_loop(b, inst, adjoints),
                Op::Call(call) if call.sweep == Sweep::Tangent => self.reverse_call(b, inst, call, adjoints),
                _ if self.linear.is_linear(inst) => self.transpose(b, inst, adjoints),
                _ => self.undo(b, inst),
            }
        }
        self.open.pop();
    }

    /// A primal value, in the reverse sweep. It is fetched or recomputed in the counterpart of its own region.
    fn recover(&mut self, b: &mut Builder, value: Value) -> Value {
        // Operands go first, from a stack of our own: a chain can be as long as the function.
        let mut pending = vec![(value, false)];
        while let Some((next, is_ready)) = pending.pop() {
            if is_ready {
                self.recover_one(b, next);
            } else if self.homes.contains_key(&next) && !self.recovered.contains_key(&next) {
                pending.push((next, true));
                let definition = self.definitions.get(next).filter(|_| !self.plan.stored.contains(next));
                let operands: Vec<_> = definition.into_iter().flat_map(|inst| inst.operands()).collect();
                pending.extend(operands.into_iter().rev().map(|operand| (operand, false)));
            }
        }
        self.recover_one(b, value)
    }

    fn recover_one(&mut self, b: &mut Builder, value: Value) -> Value {
        if let Some(&known) = self.recovered.get(&value) {
            return known;
        }
        let Some(&home) = self.homes.get(&value) else { return value };
        let definition = self.definitions.get(value).filter(|_| !self.plan.stored.contains(value));
        let copy = definition.map(|inst| {
            let mut copy = b.make(inst.op.clone(), &inst.args, inst.places.clone());
            copy.map_operands(|operand| self.recover_one(b, operand));
            Inst { results: vec![b.value_like(value)], span: inst.span, ..copy }
        });
        let (recorder, depth) = &self.open[home];
        b.open();
        let recovered = if let Some(copy) = copy { b.push(copy).result() } else { recorder.fetch(b, value) };
        let insts = b.close(Vec::new(), Vec::new()).insts;
        b.insts_at(*depth).extend(insts);
        self.recovered.insert(value, recovered);
        recovered
    }

    fn recover_place(&mut self, b: &mut Builder, place: &Place) -> Place {
        let mut place = place.clone();
        place.map_values(|index| self.recover(b, index));
        place
    }

    /// Adds to the adjoint of `value`, unless that is a constant zero.
    pub fn add(&self, b: &mut Builder, adjoints: &mut Adjoints, value: Value, term: Value) {
        if self.is_linear(value) {
            let sum = adjoints.get(&value).map_or(term, |&so_far| b.binary(Binary::Add, so_far, term));
            adjoints.insert(value, sum);
        }
    }

    /// Removes the adjoint of `value`, as a value even if it is zero.
    pub fn take(b: &mut Builder, adjoints: &mut Adjoints, value: Value) -> Value {
        // Minus zero is the one that simplification can drop from a sum.
        let ty = b.ty(value).clone();
        adjoints.remove(&value).unwrap_or_else(|| b.float(-0.0, ty))
    }

    fn transpose(&mut self, b: &mut Builder, inst: &Inst, adjoints: &mut Adjoints) {
        let seed = inst.results.first().and_then(|result| adjoints.remove(result));
        if seed.is_none() && !inst.results.is_empty() {
            return;
        }
        let places: Vec<_> = inst.places.iter().map(|place| self.recover_place(b, place)).collect();
        match (&inst.op, seed) {
            (Op::Load, Some(seed)) => _ = b.effect(Op::Accumulate, &[seed], places),
            (_, Some(seed)) => {
                for (k, &arg) in inst.args.iter().enumerate() {
                    if self.is_linear(arg) {
                        let term = pull_back(b, inst, k, seed, &mut |b, value| self.recover(b, value));
                        self.add(b, adjoints, arg, term);
                    }
                }
            }
            (Op::Store | Op::Accumulate, _) => {
                let (value, ty) = (inst.args[0], b.ty(inst.args[0]).clone());
                if self.is_linear(value) {
                    let term = b.compute(Op::Load, &[], places.clone(), ty.clone());
                    self.add(b, adjoints, value, term);
                }
                if inst.op == Op::Store {
                    let zero = b.zero(ty);
                    b.effect(Op::Store, &[zero], places);
                }
            }
            (Op::Resize, _) => {
                let mut lengths = [1, 0].map(|k| self.recover(b, inst.args[k]));
                if self.shaped_early.contains(places[0].zone) {
                    lengths[1] = b.len(places[0].clone());
                }
                b.effect(Op::Resize, &lengths, places);
            }
            (Op::Reshape, _) => {
                let mut extents: Vec<_> = inst.args.iter().map(|&extent| self.recover(b, extent)).collect();
                extents.rotate_left(inst.args.len() / 2);
                b.effect(Op::Reshape, &extents, places);
            }
            (Op::Convey(route), _) => {
                let link: Vec<_> = inst.args.iter().map(|&part| self.recover(b, part)).collect();
                b.effect(Op::Convey(route.transposed()), &link, places.into_iter().rev().collect());
            }
            (Op::Reset | Op::Swap, _) => _ = b.effect(inst.op.clone(), &[], places),
            (op, _) => unreachable!("{op:?} is not linear"),
        }
    }

    /// Puts back what a primal instruction overwrote.
    fn undo(&mut self, b: &mut Builder, inst: &Inst) {
        if !self.plan.undone.contains(inst.id) {
            return;
        }
        let mut saved: Vec<_> =
            self.saved_places(b, inst).iter().map(|place| self.recover_place(b, place)).collect();
        if self.saves_one_value(b, inst) {
            let old = self.old_values[&inst.id];
            let (place, old) = (self.recover_place(b, &inst.places[0]), self.recover(b, old));
            b.store(place, old);
        } else if matches!(inst.op, Op::Swap | Op::Resize) {
            let places: Vec<_> = inst.places.iter().map(|place| self.recover_place(b, place)).collect();
            let lengths: Vec<_> = inst.args.iter().rev().map(|&len| self.recover(b, len)).collect();
            b.effect(inst.op.clone(), &lengths, places.clone());
            if let [old, new] = lengths[..] {
                saved.push(Self::dropped(b, &places[0], new, old));
            }
        }
        saved.into_iter().rev().for_each(|place| _ = b.effect(Op::Restore, &[], vec![place]));
    }

    fn reverse_call(&mut self, b: &mut Builder, inst: &Inst, call: &Call, adjoints: &mut Adjoints) {
        let (kept, zones) = (kept_places(b, inst, call), call.pattern.zones.len());
        let (mut places, mut passes) = (Vec::new(), Vec::new());
        for (k, place) in inst.places.iter().enumerate().filter(|&(k, _)| k >= zones || kept[k]) {
            places.push(self.recover_place(b, place));
            passes.push(Pass { mutable: k >= zones || call.passes[k].mutable, ..call.passes[k] });
        }
        let left_out = kept.iter().filter(|kept| !**kept).count();
        let reverse = Call {
            sweep: Sweep::Reverse,
            passes,
            absent: call.absent.iter().map(|position| position - left_out).collect(),
            ..call.clone()
        };
        let seeds: Vec<_> = inst
            .results
            .iter()
            .filter(|&&result| self.is_linear(result))
            .map(|&result| Self::take(b, adjoints, result))
            .collect();
        let tangents = &inst.args[call.pattern.values.len()..];
        let results: Vec<_> = tangents.iter().map(|&tangent| b.value_like(tangent)).collect();
        b.effect(Op::Call(Rc::new(reverse)), &seeds, places).results = results.clone();
        tangents.iter().zip(results).for_each(|(&tangent, term)| self.add(b, adjoints, tangent, term));
        self.undo(b, inst);
    }

    /// The linear values that the regions of `inst` use and do not define.
    fn free_values(&self, inst: &Inst) -> Vec<Value> {
        Region::free_values(&inst.regions, |value| self.is_linear(value))
    }

    fn reverse_branch(&mut self, b: &mut Builder, inst: &'l Inst, adjoints: &mut Adjoints) {
        let (condition, free) = (self.recover(b, inst.args[0]), self.free_values(inst));
        let seeds: Vec<_> = inst.results.iter().map(|result| adjoints.remove(result)).collect();
        let before: Adjoints =
            free.iter().filter_map(|&value| Some((value, adjoints.remove(&value)?))).collect();
        let after = b.branch(condition, |b, side| {
            let (arm, mut inner) = (&inst.regions[usize::from(!side)], before.clone());
            arm.yields.iter().zip(&seeds).for_each(|(&value, seed)| {
                seed.iter().for_each(|&seed| self.add(b, &mut inner, value, seed))
            });
            self.reverse_region(b, arm, self.recorders[&std::ptr::from_ref(arm)].clone(), &mut inner);
            free.iter().map(|&value| Self::take(b, &mut inner, value)).collect()
        });
        adjoints.extend(free.into_iter().zip(after));
    }

    /// The adjoints of the `free` values as an iteration starts. A task keeps its terms apart from the `sums` so far.
    fn start_sums(inst: &Inst, free: &[Value], sums: &[Value]) -> Adjoints {
        free.iter().copied().zip(sums.iter().copied()).filter(|_| !inst.op.is_tasks()).collect()
    }

    fn finish_sums(
        &self,
        b: &mut Builder,
        inst: &Inst,
        adjoints: &mut Adjoints,
        free: &[Value],
        sums: &[Value],
    ) {
        free.iter()
            .zip(sums)
            .filter(|_| inst.op.is_tasks())
            .for_each(|(&value, &sum)| self.add(b, adjoints, value, sum));
    }

    fn reverse_loop(&mut self, b: &mut Builder, inst: &'l Inst, adjoints: &mut Adjoints) {
        let (body, free) = (&inst.regions[0], self.free_values(inst));
        let count = self.recover(b, if inst.op == Op::Loop { inst.results[0] } else { inst.args[0] });
        let variables: Vec<_> = inst.carried().filter(|carried| self.is_linear(carried.param)).collect();
        let inits: Vec<_> = variables
            .iter()
            .map(|carried| carried.result)
            .chain(free.iter().copied())
            .map(|value| Self::take(b, adjoints, value))
            .collect();
        if self.parks(b, inst) {
            b.serve(Service::Unpark, &[]);
        }
        let (rerun, linear, zero) = (self.reruns.remove(&inst.id), self.linear, b.usize(0));
        let mut stretch = |b: &mut Builder, start: Value, steps: Value, inits: &[Value]| {
            let mut recorder = self.recorders[&std::ptr::from_ref(body)].clone();
            recorder.before_loop(b, &Op::Release, steps);
            b.fold(Op::For { backward: true, tasks: inst.op.is_tasks() }, steps, inits, |b, row, carried| {
                let counter = if start == zero { row } else { b.binary(Binary::Add, start, row) };
                recorder.start_iteration(row);
                self.recovered.insert(inst.counter(), counter);
                if let Some(go) = last_test(b, inst) {
                    let one = b.usize(1);
                    let next = b.binary(Binary::Add, counter, one);
                    self.recovered.insert(go, b.binary(Binary::Lt, next, count));
                }
                let (seeds, sums) = carried.split_at(variables.len());
                let mut inner = Self::start_sums(inst, &free, sums);
                variables
                    .iter()
                    .zip(seeds)
                    .for_each(|(variable, &seed)| self.add(b, &mut inner, variable.next, seed));
                self.reverse_region(b, body, recorder, &mut inner);
                self.finish_sums(b, inst, &mut inner, &free, sums);
                let firsts = variables.iter().map(|variable| variable.param).chain(free.iter().copied());
                firsts.map(|value| Self::take(b, &mut inner, value)).collect()
            })
        };
        let finals = match rerun {
            Some(rerun) => rerun.reverse(b, (linear, inst), count, &inits, &mut stretch),
            None => stretch(b, zero, count, &inits),
        };
        adjoints.extend(free.into_iter().zip(finals[variables.len()..].iter().copied()));
        variables.iter().zip(finals).for_each(|(variable, term)| self.add(b, adjoints, variable.init, term));
    }
}

/// Appends what linear arithmetic, whose result has the adjoint `seed`, adds to the adjoint of its argument `k`.
/// `primal` gets hold of its other arguments.
pub fn pull_back(
    b: &mut Builder,
    inst: &Inst,
    k: usize,
    seed: Value,
    primal: &mut dyn FnMut(&mut Builder, Value) -> Value,
) -> Value {
    let ty = b.ty(inst.args[k]).clone();
    let zero = b.zero(ty.clone());
    let (op, args) = match inst.op {
        Op::ADD => return seed,
        Op::Neg | Op::Cast | Op::Service(_) => (inst.op.clone(), vec![seed]),
        Op::Splat => (Op::Reduce, vec![seed]),
        Op::Reduce => (Op::Splat, vec![seed]),
        Op::Scale(Guard::Never) => (inst.op.clone(), vec![seed, primal(b, inst.args[1])]),
        Op::Scale(_) => (Op::Scale(Guard::Always), vec![seed, primal(b, inst.args[1])]),
        Op::Select if k == 1 => (Op::Select, vec![primal(b, inst.args[0]), seed, zero]),
        Op::Select => (Op::Select, vec![primal(b, inst.args[0]), zero, seed]),
        Op::Slide { up } => (Op::Slide { up: !up }, if k == 0 { vec![zero, seed] } else { vec![seed, zero] }),
        Op::Edge { last } => {
            let seed = b.compute(Op::Splat, &[seed], Vec::new(), ty.clone());
            (Op::Slide { up: !last }, if last { vec![zero, seed] } else { vec![seed, zero] })
        }
        ref op => unreachable!("{op:?} is not linear"),
    };
    b.compute(op, &args, Vec::new(), ty)
}
