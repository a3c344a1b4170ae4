//! The part of a convergence loop's body that its active state depends on. It has no effects, so it can run again.

use crate::ad::checkpoint::replay::is_repeatable;
use crate::ad::checkpoint::{can_save, depends_on};
use crate::ad::seeds::is_sum;
use crate::analysis::activity::Activity;
use crate::analysis::effects::killed;
use crate::analysis::scratch::{Scratch, takeover};
use crate::ir::{Builder, Carried, Function, Inst, InstId, Op, Place, Region, Set, Value, Zone};
use proc_macro2::Span;
use std::collections::HashMap;

const UNSEEN: &str = "the step of a `fixed_point` loop runs again for its derivative, but what the macro cannot see must \
                      run once; work this out ahead of the loop, or annotate it";
const UNCOPIED: &str =
    "a `fixed_point` loop has to copy what its step writes, and the macro cannot see all of this";
const HISTORY: &str = "this keeps active values from each iteration of a `fixed_point` loop, whose derivative only knows \
                       the last; wrap them in `stop_gradient`, or remove the directive";

const SUM: &str = "this loop adds up active values from each iteration, but with `fixed_point` its derivative only knows \
                   the last; wrap them in `stop_gradient`, or remove the directive";

/// A condition, and one of its sides.
type Guard = (Value, bool);

#[derive(Default)]
pub struct Slice {
    insts: Set<InstId>,
    values: Set<Value>,
    /// The memory that passes from one step to the next, with derivatives and without.
    pub active: Vec<Place>,
    pub passive: Vec<Place>,
    /// The memory that does not.
    pub scratch: Vec<Zone>,
    /// The results of unseen code, which keep their last values.
    pub remembered: Vec<Value>,
    pub faults: Vec<(Span, String)>,
    /// The tests that would skip the whole step, and the sides that do not.
    guards: Vec<Guard>,
}

/// The parts that a loop writes, none inside another.
pub fn written_parts(f: &Function, inst: &Inst) -> Vec<Place> {
    let mut parts = Vec::<Place>::new();
    inst.walk(&mut |inner| {
        for new in inner.accesses().filter(|(_, access)| access.writes).map(|(place, _)| f.part(place)) {
            parts.retain(|old| !old.overlaps(&new) || old.path.len() <= new.path.len());
            if !parts.iter().any(|old| old.overlaps(&new)) {
                parts.push(new);
            }
        }
    });
    parts
}

pub fn is_active(f: &Function, activity: &Activity, carried: &Carried) -> bool {
    f.ty(carried.param).is_float()
        && (activity.is_active(carried.param) || activity.is_active(carried.result))
}

/// Where an instruction stands in the loop's body.
#[derive(Clone, Default)]
struct Position<'f> {
    parent: Option<&'f Inst>,
    guards: Vec<Guard>,
    is_nested: bool,
}

struct Slicer<'f> {
    f: &'f Function,
    activity: &'f Activity,
    insts: Vec<(&'f Inst, Position<'f>)>,
    /// The instruction that defines each value in the loop, and the values that it takes its own from.
    sources: HashMap<Value, (Option<&'f Inst>, Vec<Value>)>,
    unseen: Set<InstId>,
    written: Vec<Place>,
    /// Those of them that the step needs, and that it reads.
    needed: Vec<Place>,
    read: Vec<Place>,
    pending: Vec<Value>,
    slice: Slice,
}

impl Slice {
    /// `inst` is a marked loop in `f`.
    pub fn new(f: &Function, activity: &Activity, inst: &Inst) -> Self {
        let mut slicer = Slicer {
            f,
            activity,
            insts: Vec::new(),
            sources: inst.carried().map(|carried| (carried.param, (None, vec![carried.next]))).collect(),
            unseen: Set::default(),
            written: written_parts(f, inst),
            needed: Vec::new(),
            read: Vec::new(),
            pending: inst.carried().filter(|it| is_active(f, activity, it)).map(|it| it.param).collect(),
            slice: Self::default(),
        };
        slicer.survey(&inst.regions[0], &Position::default());
        let is_state = |part: &Place| {
            activity.shadowed.contains(part.zone)
                && f.place_ty(part).has_floats()
                && !f.is_constant_part(part)
        };
        slicer.needed = slicer
            .written
            .iter()
            .filter(|&part| is_state(part) && !is_scratch(f, inst, part.zone))
            .cloned()
            .collect();
        slicer.close();
        for part in std::mem::take(&mut slicer.needed) {
            match &mut slicer.slice {
                slice if is_scratch(f, inst, part.zone) => slice.scratch.push(part.zone),
                slice if is_state(&part) => slice.active.push(part),
                slice => slice.passive.push(part),
            }
        }
        slicer.refuse_histories(inst);
        Self { guards: slicer.common_guards(inst), ..slicer.slice }
    }

    /// Whether the step uses a value of the loop.
    pub fn needs(&self, value: Value) -> bool {
        self.values.contains(value)
    }

    /// `region` without what is not needed. `recall` defines a remembered value. If it `is_forced`, no test skips the step.
    pub fn of(
        &self,
        b: &mut Builder,
        region: &Region,
        is_forced: bool,
        recall: &mut impl FnMut(&mut Builder, Value),
    ) -> Region {
        b.region(region.params.clone(), |b| {
            for inst in &region.insts {
                inst.results
                    .iter()
                    .filter(|result| self.remembered.contains(result))
                    .for_each(|&it| recall(b, it));
                let is_mark = inst.op == Op::FixedPoint
                    || inst.op == Op::Checkpoint
                        && (self.needs(inst.args[0]) || b.constant(inst.args[0]).is_some());
                if !self.insts.contains(inst.id) && !is_mark {
                    continue;
                }
                let regions = inst.regions.iter().map(|inner| self.of(b, inner, is_forced, recall)).collect();
                let mut inst = Inst { regions, ..inst.clone() };
                inst.retain_results(|value| self.needs(value));
                let guard = self.guards.iter().find(|guard| inst.args.first() == Some(&guard.0));
                if let (Op::If | Op::Select, Some(&(_, side)), true) = (&inst.op, guard, is_forced) {
                    inst.args[0] = b.bool(side);
                }
                b.push(inst);
            }
            region.yields.clone()
        })
    }
}

/// Whether each step empties `zone` before it uses it, and nothing else in the function uses it.
fn is_scratch(f: &Function, inst: &Inst, zone: Zone) -> bool {
    fn is_used_outside(f: &Function, region: &Region, inst: &Inst, zone: Zone) -> bool {
        region.insts.iter().filter(|other| other.id != inst.id).any(|other| {
            other.places.iter().any(|place| place.zone == zone)
                && other.op != Op::Len
                && killed(f, other).is_none()
                || other.regions.iter().any(|inner| is_used_outside(f, inner, inst, zone))
        })
    }
    f.zone(zone).is_managed()
        && matches!(takeover(f, &inst.regions[0], zone), Some((Scratch::Emptied, _)))
        && !is_used_outside(f, &f.body, inst, zone)
}

impl<'f> Slicer<'f> {
    fn survey(&mut self, region: &'f Region, position: &Position<'f>) {
        for inst in &region.insts {
            self.insts.push((inst, position.clone()));
            for (k, &result) in inst.results.iter().enumerate() {
                let arms = inst.regions.iter().filter(|_| inst.op == Op::If).map(|arm| arm.yields[k]);
                self.sources.insert(result, (Some(inst), arms.collect()));
            }
            for carried in inst.is_loop().then(|| inst.carried()).into_iter().flatten() {
                self.sources.insert(carried.result, (Some(inst), vec![carried.param]));
                self.sources.insert(carried.param, (Some(inst), vec![carried.init, carried.next]));
            }
            for (side, inner) in inst.regions.iter().enumerate() {
                let mut guards = position.guards.clone();
                guards.extend((inst.op == Op::If && !position.is_nested).then(|| (inst.args[0], side == 0)));
                let is_nested = position.is_nested || inst.is_loop();
                self.survey(inner, &Position { parent: Some(inst), guards, is_nested });
            }
            let is_unseen = inst.regions.is_empty() && !self.can_repeat(inst);
            self.unseen.set(inst.id, is_unseen);
        }
    }

    fn can_copy(&self, place: &Place) -> bool {
        let zone = self.f.zone(place.zone);
        zone.ty.is_plain() && can_save(self.f, place.zone) && !self.f.is_sealed(place)
    }

    fn can_repeat(&self, inst: &Inst) -> bool {
        let is_lost = |arg: &Value| {
            let source = self.sources.get(arg).and_then(|(source, _)| *source);
            !self.f.ty(*arg).is_scalar() && source.is_some_and(|source| self.unseen.contains(source.id))
        };
        let is_steady = |place: &Place| !self.written.iter().any(|other| other.overlaps(&self.f.part(place)));
        let is_visible = match &inst.op {
            Op::Call(call) => self.activity.call_pattern(self.f, inst, call).is_some(),
            op => op.is_pure() || is_repeatable(self.f, inst),
        };
        is_visible
            && !inst.args.iter().any(is_lost)
            && inst.places.iter().all(|at| is_steady(at) || self.can_copy(at))
    }

    fn position(&self, inst: &Inst) -> &Position<'f> {
        &self.insts.iter().find(|(other, _)| other.id == inst.id).expect("it is in the loop").1
    }

    /// Follows what is needed back to all that leads to it.
    fn close(&mut self) {
        let mut done = 0;
        loop {
            if let Some(value) = self.pending.pop() {
                self.need_value(value);
            } else if let Some(needed) = self.needed.get(done).cloned() {
                let writes = |inst: &&Inst| {
                    inst.accesses().any(|(at, access)| access.writes && needed.overlaps(&self.f.part(at)))
                };
                let writers: Vec<_> = self.insts.iter().map(|&(inst, _)| inst).filter(writes).collect();
                writers.into_iter().for_each(|writer| self.need(writer));
                done += 1;
            } else {
                return;
            }
        }
    }

    fn need_value(&mut self, value: Value) {
        let is_new = self.slice.values.insert(value);
        let Some((source, others)) = self.sources.get(&value).cloned().filter(|_| is_new) else {
            return;
        };
        self.pending.extend(others);
        let Some(source) = source else { return };
        let Position { parent, is_nested, .. } = *self.position(source);
        let is_constant = self.f.ty(value).is_scalar() && !self.activity.varied.contains(value);
        if self.unseen.contains(source.id) && !is_nested && is_constant {
            self.slice.remembered.push(value);
            parent.into_iter().for_each(|parent| self.need(parent));
        } else {
            self.need(source);
        }
    }

    fn need(&mut self, inst: &'f Inst) {
        if !self.slice.insts.insert(inst.id) {
            return;
        }
        if self.unseen.contains(inst.id) {
            let is_visible =
                !matches!(inst.op, Op::Opaque(_)) && !inst.places.iter().all(|at| self.can_copy(at));
            return self.slice.faults.push((inst.span, if is_visible { UNCOPIED } else { UNSEEN }.into()));
        }
        match inst.op {
            Op::If | Op::For { .. } => self.pending.push(inst.args[0]),
            Op::Loop => self.pending.push(inst.regions[0].yields[0]),
            _ => self.pending.extend(inst.operands()),
        }
        self.pending.extend(crate::ad::checkpoint::mark(inst, &Op::Checkpoint).map(|mark| mark.args[0]));
        for (place, access) in inst.accesses() {
            for written in self.written.iter().filter(|&other| other.overlaps(&self.f.part(place))) {
                self.read.extend(access.reads.then(|| written.clone()));
                if !self.needed.contains(written) {
                    self.needed.push(written.clone());
                }
            }
        }
        self.position(inst).parent.into_iter().for_each(|parent| self.need(parent));
    }

    /// Refuses sums over the iterations, and stores that move along with them.
    fn refuse_histories(&mut self, inst: &Inst) {
        let activity = self.activity;
        let sums = || inst.carried().filter(|carried| is_sum(inst, carried.param));
        let mut active = sums().filter(|carried| is_active(self.f, activity, carried));
        self.slice.faults.extend(active.next().map(|_| (inst.span, SUM.into())));
        let counters = sums().map(|carried| carried.param).filter(|&param| self.f.ty(param).is_int());
        let moving = depends_on(self.f, &inst.regions[0], counters.chain([inst.counter()]).collect());
        for &(inner, _) in &self.insts {
            if matches!(inner.op, Op::Store | Op::Accumulate)
                && self.slice.insts.contains(inner.id)
                && activity.varied.contains(inner.args[0])
                && inner.places[0].values().any(|index| moving.contains(index))
            {
                self.slice.faults.push((inner.span, HISTORY.into()));
            }
        }
    }

    /// The conditions without which `value` is the variable `param` as it was.
    fn guards_of(&self, value: Value, param: Value) -> Vec<Guard> {
        let (condition, sides) = match self.sources.get(&value) {
            Some((Some(source), _)) if source.op == Op::Select => (source.args[0], &source.args[1..]),
            Some((Some(source), arms)) if source.op == Op::If => (source.args[0], &arms[..]),
            _ => return Vec::new(),
        };
        let Some(idle) = sides.iter().position(|&side| side == param) else { return Vec::new() };
        [vec![(condition, idle == 1)], self.guards_of(sides[1 - idle], param)].concat()
    }

    /// The conditions without which nothing changes that the next step would read.
    fn common_guards(&self, inst: &Inst) -> Vec<Guard> {
        let needed = || self.insts.iter().filter(|(inner, _)| self.slice.insts.contains(inner.id));
        let is_read = |carried: &Carried| {
            let uses = |inner: &Inst| inner.args.contains(&carried.param) && inner.op != Op::Select;
            is_active(self.f, self.activity, carried) && needed().any(|(inner, _)| uses(inner))
        };
        let is_state = |place: &Place| {
            self.slice
                .active
                .iter()
                .any(|state| self.read.contains(state) && state.overlaps(&self.f.part(place)))
        };
        let writers =
            needed().filter(|(inner, _)| inner.accesses().any(|(at, access)| access.writes && is_state(at)));
        let of_variables =
            inst.carried().filter(is_read).map(|carried| self.guards_of(carried.next, carried.param));
        let all = of_variables.chain(writers.map(|(_, position)| position.guards.clone()));
        all.reduce(|common, own| common.into_iter().filter(|guard| own.contains(guard)).collect())
            .unwrap_or_default()
    }
}
