//! Convergence loops, whose derivative is that of the state where they end, however they got there.
//!
//! Such a loop becomes three pieces. The *search* is the loop itself, without derivatives. The *settling* loop takes one
//! step from the converged state, with no exit taken, and puts the values back but keeps their derivatives, until those
//! stand still. Then the search's last trip runs again, which leads to its exit.

mod step;

use super::checkpoint::mark;
use super::linearise::{Linear, clear_shadow, shape_shadow};
use crate::analysis::activity::Activity;
use crate::analysis::contact::{Dealing, dealing};
use crate::ir::{
    Binary, Builder, Carried, Cloner, Function, Inst, InstId, Op, Place, Region, Service, Ty, Value, Zone,
    ZoneKind,
};
use crate::opt;
use proc_macro2::Span;
use std::collections::HashMap;
use step::{Slice, is_active, written_parts};

/// Whether `inst` is a loop that the user has marked.
pub fn is_marked(inst: &Inst) -> bool {
    mark(inst, &Op::FixedPoint).is_some()
}

/// Whether `inst` is a settling loop.
pub fn settles(inst: &Inst) -> bool {
    mark(inst, &Op::Service(Service::Again)).is_some()
}

/// Why the marked loop `inst` cannot be differentiated.
pub fn faults(f: &Function, activity: &Activity, inst: &Inst) -> Vec<(Span, String)> {
    Slice::new(f, activity, inst).faults
}

/// The active calls in marked loops.
pub fn calls(f: &Function, activity: &Activity) -> Vec<Dealing> {
    let mut calls = Vec::new();
    let mut note = |inst: &Inst| {
        if matches!(&inst.op, Op::Call(call) if activity.call_pattern(f, inst, call).is_some()) {
            calls.extend(dealing(f, activity, inst));
        }
    };
    f.body.walk(&mut |inst| {
        if is_marked(inst) {
            inst.walk(&mut note);
        }
    });
    calls
}

/// Replaces the marked loops of a function without faults, the outer ones first.
pub fn run(f: &mut Function, activity: &mut dyn FnMut(&Function) -> Activity) {
    fn find(f: &Function, activity: &Activity, region: &Region, slices: &mut HashMap<InstId, Slice>) {
        for inst in &region.insts {
            if is_marked(inst) {
                slices.insert(inst.id, Slice::new(f, activity, inst));
            } else {
                inst.regions.iter().for_each(|inner| find(f, activity, inner, slices));
            }
        }
    }
    while f.body.any(&mut { is_marked }) {
        let (activity, mut slices, mut failures) = (activity(f), HashMap::new(), Vec::new());
        find(f, &activity, &f.body, &mut slices);
        f.replace_each(|b, inst| match slices.get(&inst.id) {
            Some(slice) => Expander::new(b, &inst, slice, &activity).expand(b, &mut failures),
            None => _ = b.push(inst),
        });
        report_at_the_end(f, &failures);
        opt::run(f, opt::promote::run);
        opt::tidy(f);
    }
}

/// A function that fails has no derivative, so its loops need not converge. Each of `failures` says whether one has not.
fn report_at_the_end(f: &mut Function, failures: &[(Zone, Span)]) {
    f.rewrite(|b, body| {
        failures.iter().for_each(|&(failed, _)| b.clear(&failed.into()));
        b.insts().extend(body.insts);
        for &(failed, span) in failures {
            let failed = b.load(failed.into());
            let matters = b.binary(Binary::And, body.yields[0], failed);
            let is_sound = b.op(Op::Not, &[matters]);
            b.span = span;
            b.serve(Service::RequireConvergence, &[is_sound]);
        }
        body.yields
    });
}

/// Takes the tangents out of the searches. What those write loses its derivative, and is saved whole if at all.
pub fn strip_searches(linear: &mut Linear) {
    if !linear.function.body.any(&mut |inst| inst.op == Op::Search) {
        return;
    }
    let mut f = std::mem::take(&mut linear.function);
    f.replace_each(|b, inst| {
        if mark(&inst, &Op::Search).is_none() {
            b.push(inst);
            return;
        }
        let search = linear.primal_part(b, &inst);
        let parts = written_parts(b, &search);
        let shadowed = || parts.iter().filter_map(|part| Some((part, *linear.shadows.get(&part.zone)?)));
        shadowed().for_each(|(part, shadow)| clear_shadow(b, part, shadow, true));
        for zone in b.all_zones().filter(|&zone| parts.iter().any(|part| part.zone == zone)) {
            if b.zone(zone).ty.is_plain() {
                b.effect(Op::Abandon, &[], vec![zone.into()]);
            }
        }
        b.push(search);
        shadowed().for_each(|(part, shadow)| shape_shadow(b, part, shadow));
    });
    linear.function = f;
}

/// The number `value`, with the derivative of `other`.
fn tie(b: &mut Builder, value: Value, other: Value) -> Value {
    let (value, ty) = (b.op(Op::Detach, &[value]), b.ty(value).clone());
    let one = b.float(1.0, ty);
    b.method("with_slope", &[value, other, one])
}

fn iterated(b: &mut Builder, value: Value, other: Value) -> Value {
    let tied = tie(b, value, other);
    b.op(Op::Service(Service::Iterate), &[tied])
}

/// Gives `target` the shape and the numbers of `head`. Its floats get what `join` makes of those and their own.
fn hold(b: &mut Builder, target: &Place, head: &Place, join: fn(&mut Builder, Value, Value) -> Value) {
    let ty = b.place_ty(target);
    if !ty.has_floats() || b.is_constant_part(target) {
        return b.copy(target, head);
    }
    if ty.is_float() {
        let (value, own) = (b.load(head.clone()), b.load(target.clone()));
        let joined = join(b, value, own);
        return b.store(target.clone(), joined);
    }
    if ty.is_enum() {
        // Setting a variant drops the old one, which must be empty by then.
        b.each_part(target, |b, variant| {
            let (len, zero) = (b.len(head.then(variant)), b.usize(0));
            let is_other = b.binary(Binary::Eq, len, zero);
            b.when(is_other, |b| b.clear(&target.then(variant)));
        });
    }
    b.take_sizes(target, head);
    b.each_part(head, |b, step| hold(b, &target.then(step), &head.then(step), join));
}

/// Makes false what `is_steady` holds, if a step has changed the length of a vector that was not empty in `head`.
fn compare_lengths(b: &mut Builder, place: &Place, head: &Place, is_steady: Zone) {
    let zero = b.usize(0);
    for (new, old) in b.sizes(place).into_iter().zip(b.sizes(head)) {
        let (is_same, was_empty) = (b.binary(Binary::Eq, new, old), b.binary(Binary::Eq, old, zero));
        let (so_far, fits) = (b.load(is_steady.into()), b.binary(Binary::Or, is_same, was_empty));
        let still = b.binary(Binary::And, so_far, fits);
        b.store(is_steady.into(), still);
    }
}

fn variable(b: &mut Builder, ty: Ty) -> Zone {
    let zone = b.new_zone(ty, ZoneKind::Local, None);
    b.clear(&zone.into());
    zone
}

struct Expander<'e> {
    inst: &'e Inst,
    slice: &'e Slice,
    /// The variables that the step needs, and whether each is active.
    variables: Vec<(Carried, bool)>,
    /// Each part of the memory that it needs, with what that held ahead of the last trip. The active ones come first.
    heads: Vec<(Place, Place)>,
    actives: usize,
    /// For each remembered value, where it is and whether it has been there.
    memory: HashMap<Value, [Zone; 2]>,
}

impl<'e> Expander<'e> {
    fn new(b: &mut Builder, inst: &'e Inst, slice: &'e Slice, activity: &Activity) -> Self {
        let needed = inst.carried().filter(|carried| slice.needs(carried.param));
        let variables = needed.map(|carried| (carried, is_active(b, activity, &carried))).collect();
        let mut heads: Vec<_> = slice.active.iter().flat_map(|part| b.doubles(part.clone())).collect();
        let actives = heads.len();
        heads.extend(slice.passive.iter().flat_map(|part| b.doubles(part.clone())));
        let memory =
            slice.remembered.iter().map(|&it| (it, [b.ty(it).clone(), Ty::Bool].map(|ty| variable(b, ty))));
        Self { inst, slice, variables, heads, actives, memory: memory.collect() }
    }

    /// Appends the three pieces. In a function that can fail, a derivative that has not converged goes into `failures`.
    fn expand(&self, b: &mut Builder, failures: &mut Vec<(Zone, Span)>) {
        let inst = self.inst;
        if self.variables.is_empty() && self.heads.is_empty() {
            let region = unmarked(b, &inst.regions[0], false);
            b.push(Inst { regions: vec![region], ..inst.clone() });
            return;
        }
        // What no step writes keeps the derivative that it had.
        let starts: Vec<_> =
            self.heads[..self.actives].iter().flat_map(|(part, _)| b.doubles(part.clone())).collect();
        starts.iter().for_each(|(part, start)| b.copy(start, part));
        let (mut results, counter, heads) = self.search(b);
        starts.iter().for_each(|(part, start)| b.copy(part, start));
        let inits: Vec<_> = self.variables.iter().map(|(carried, _)| carried.init).collect();
        let mut variables = self.hold_all(b, &heads, &inits, tie);

        let (no, yes, is_steady) = (b.bool(false), b.bool(true), variable(b, Ty::Bool));
        b.store(is_steady.into(), yes);
        b.span = inst.span;
        b.serve(Service::Begin, &[no]);
        variables = b
            .repeat(&variables, |b, _, variables| {
                let stepped = self.trip(b, counter, variables, true);
                self.heads[..self.actives]
                    .iter()
                    .for_each(|(part, head)| compare_lengths(b, part, head, is_steady));
                let held = self.hold_all(b, &heads, &stepped, iterated);
                b.span = inst.span;
                [vec![b.ask(Service::Again, &[], Ty::Bool)], held].concat()
            })
            .split_off(1);
        let (has_converged, is_steady) = (b.ask(Service::End, &[], Ty::Bool), b.load(is_steady.into()));
        let is_sound = b.binary(Binary::And, has_converged, is_steady);
        if b.is_fallible {
            let failed = b.new_zone(Ty::Bool, ZoneKind::Local, None);
            let has_failed = b.op(Op::Not, &[is_sound]);
            b.when(has_failed, |b| b.store(failed.into(), yes));
            failures.push((failed, inst.span));
        } else {
            b.serve(Service::RequireConvergence, &[is_sound]);
        }

        if inst.op == Op::Loop {
            variables = self.trip(b, counter, &variables, false);
        }
        for ((carried, _), value) in
            self.variables.iter().zip(variables).filter(|((_, is_active), _)| *is_active)
        {
            results[inst.results.iter().position(|&it| it == carried.result).expect("it is the loop's")] =
                value;
        }
        b.alias(&inst.results, &results);
    }

    /// Appends the loop itself. Returns its results, and the counter and the variables ahead of its last trip.
    fn search(&self, b: &mut Builder) -> (Vec<Value>, Value, Vec<Value>) {
        let (inst, one) = (self.inst, b.usize(1));
        let copy_heads = |b: &mut Builder| self.heads.iter().for_each(|(part, head)| b.copy(head, part));
        let body = unmarked(b, &inst.regions[0], false);
        let body = self.remembering(b, body);
        let mut search = Inst { regions: Vec::new(), ..inst.clone() };
        search.regions.push(b.region(body.params, |b| {
            b.effect(Op::Search, &[], Vec::new());
            if inst.op == Op::Loop {
                copy_heads(b);
            }
            b.insts().extend(body.insts);
            body.yields
        }));
        let head = |(carried, _): &(Carried, bool)| {
            if inst.op != Op::Loop {
                return carried.result;
            }
            let [param, result] = [(); 2].map(|()| b.value_like(carried.param));
            search.carry(Carried { init: carried.init, param, next: carried.param, result });
            result
        };
        let (heads, mut cloner): (Vec<_>, _) = (self.variables.iter().map(head).collect(), Cloner::default());
        cloner.inst(b, &search);
        if inst.op != Op::Loop {
            copy_heads(b);
        }
        let trips = if inst.op == Op::Loop { cloner.get(inst.results[0]) } else { inst.args[0] };
        (cloner.get_all(&inst.results), b.method("saturating_sub", &[trips, one]), cloner.get_all(&heads))
    }

    /// The search's `region`, keeping what the step takes from unseen code. Inner loops are plain ones there.
    fn remembering(&self, b: &mut Builder, region: Region) -> Region {
        b.region(region.params, |b| {
            for mut inst in region.insts {
                let inner =
                    |inner: Region| if inst.op == Op::If { inner } else { unmarked(b, &inner, false) };
                let regions: Vec<_> = inst.regions.drain(..).map(inner).collect();
                inst.regions = regions.into_iter().map(|inner| self.remembering(b, inner)).collect();
                for result in b.push(inst).results.clone() {
                    let Some(&[zone, is_set]) = self.memory.get(&result) else { continue };
                    let yes = b.bool(true);
                    b.store(zone.into(), result);
                    b.store(is_set.into(), yes);
                }
            }
            region.yields
        })
    }

    /// Appends what the state needs of one trip, and returns the variables after it. If it `is_forced`, it takes no exit.
    fn trip(&self, b: &mut Builder, counter: Value, variables: &[Value], is_forced: bool) -> Vec<Value> {
        let mut recall = |b: &mut Builder, value: Value| {
            let args = self.memory[&value].map(|zone| b.load(zone.into()));
            let recalled = b.method("recalled", &args);
            b.alias(&[value], &[recalled]);
        };
        let sliced = self.slice.of(b, &self.inst.regions[0], is_forced, &mut recall);
        let mut step = unmarked(b, &sliced, is_forced);
        step.params =
            [self.inst.counter()].into_iter().chain(self.variables.iter().map(|(it, _)| it.param)).collect();
        step.yields = self.variables.iter().map(|(carried, _)| carried.next).collect();
        b.inline(&step, &[&[counter], variables].concat())
    }

    /// Puts all the state back as it was ahead of the last trip. Returns the variables, which are `own` so far.
    fn hold_all(
        &self,
        b: &mut Builder,
        heads: &[Value],
        own: &[Value],
        join: fn(&mut Builder, Value, Value) -> Value,
    ) -> Vec<Value> {
        let (active, passive) = self.heads.split_at(self.actives);
        active.iter().for_each(|(part, head)| hold(b, part, head, join));
        passive.iter().for_each(|(part, head)| {
            b.zip(part, head, &mut |b, part, head| {
                let value = b.load(head);
                let value = if b.ty(value).is_float() { b.op(Op::Detach, &[value]) } else { value };
                b.store(part, value);
            })
        });
        self.slice.scratch.iter().for_each(|&zone| b.clear(&zone.into()));
        let held = self.variables.iter().zip(heads).zip(own);
        held.map(|(((_, is_active), &head), &own)| if *is_active { join(b, head, own) } else { head })
            .collect()
    }
}

/// The body of a marked loop, with `is_forced` in the place of its mark.
fn unmarked(b: &mut Builder, region: &Region, is_forced: bool) -> Region {
    b.region(region.params.clone(), |b| {
        for inst in &region.insts {
            if inst.op == Op::FixedPoint {
                let is_forced = b.bool(is_forced);
                b.alias(&inst.results, &[is_forced]);
            } else {
                b.push(inst.clone());
            }
        }
        region.yields.clone()
    })
}
