//! Lets the tasks of a parallel loop run at once. Until here, every pass has treated it as a serial loop.
//!
//! Each task gets a window of each sequence that the loop writes. A sum, in a variable or in a shadow that all tasks
//! add to, first becomes a sequence with an item for each task. A loop that writes anything else stays serial.

mod extent;

use crate::ad::seeds::is_sum;
use crate::analysis::effects::killed;
use crate::analysis::evolution::Evolution;
use crate::ir::{
    Binary, Builder, Call, Function, Id, Inst, Layout, Op, Pass, Place, Region, Service, Set, Step, Sweep,
    Ty, Value, Zone, ZoneKind,
};
use std::collections::HashMap;

/// One place of an instruction.
#[derive(Clone)]
struct Touch {
    place: Place,
    writes: bool,
    /// Whether it only adds, so that its order is free.
    adds: bool,
    /// The branches around it, with the side that it is on.
    conditions: Vec<(Value, bool)>,
}

pub fn run(f: &mut Function) {
    let mut tried = Set::default();
    // Outer loops first: an inner one then takes its windows from theirs.
    while let Some(original) = next_loop(f, &mut tried) {
        let mut attempt = f.clone();
        if divide(&mut attempt, &original).is_some() {
            *f = attempt;
        }
    }
}

fn next_loop(f: &Function, tried: &mut Set<crate::ir::InstId>) -> Option<Inst> {
    let mut found = None;
    f.body.any(&mut |inst| {
        found = (inst.op.is_tasks() && tried.insert(inst.id)).then(|| inst.clone());
        found.is_some()
    });
    found
}

/// Whether the loop `inst` reads what a first pass has logged, which it can only do in order.
pub fn reads_log(inst: &Inst) -> bool {
    inst.op == Op::TASKS
        && inst.any(&mut |inner| match &inner.op {
            Op::Call(call) => call.sweep == Sweep::Replay,
            op => matches!(op, Op::Service(Service::Recall | Service::RecallState)),
        })
}

fn divide(f: &mut Function, original: &Inst) -> Option<()> {
    let own = own_zones(f, original);
    [separate_sums, open_windows].into_iter().try_for_each(|step| {
        let (evolution, mut outcome) = (Evolution::new(f), Some(()));
        f.replace_each(|b, inst| {
            if inst.id == original.id { outcome = step(b, inst, &own, &evolution) } else { _ = b.push(inst) }
        });
        outcome
    })
}

/// The zones that each task has for itself.
fn own_zones(f: &Function, inst: &Inst) -> Set<Zone> {
    // For each zone, how many instructions use it, and how many others empty it.
    let tally = |region: &Region| {
        let mut counts = vec![[0; 2]; f.zones.len()];
        region.walk(&mut |inner| {
            let kind = usize::from(killed(f, inner).is_some());
            inner.places.iter().for_each(|place| counts[place.zone.index()][kind] += 1);
        });
        counts
    };
    let (all, inside, depth) = (tally(&f.body), tally(&inst.regions[0]), f.body.task_depth(inst.id));
    let is_own = |&zone: &Zone| {
        let (data, all, inside) = (f.zone(zone), all[zone.index()], inside[zone.index()]);
        let is_declared_inside = inside[1] > 0;
        match data.kind {
            _ if data.is_managed() => {
                Some(f.zone(data.primal.unwrap_or(zone)).task_depth) >= depth
                    || inside[0] == all[0] && (is_declared_inside || all[1] == 0)
            }
            ZoneKind::Local | ZoneKind::Outcome => is_declared_inside,
            ref kind => *kind == ZoneKind::Rows,
        }
    };
    f.all_zones().filter(is_own).collect()
}

/// Whether a call only adds to its place number `k`: the shadow of what it only reads.
fn only_adds(f: &Function, inst: &Inst, call: &Call, k: usize) -> bool {
    let primal = f.zone(inst.places[k].zone).primal;
    let mut passes =
        inst.places.iter().zip(&call.passes).filter(|(place, _)| Some(place.zone) == primal).peekable();
    matches!(call.sweep, Sweep::Reverse | Sweep::Joint)
        && passes.peek().is_some()
        && passes.all(|(_, pass)| !pass.mutable)
}

/// Whether `inst` asks for a length that no task can change.
fn is_fixed_length(f: &Function, inst: &Inst) -> bool {
    inst.op == Op::Len && f.part(&inst.places[0]) == inst.places[0]
}

fn touches(f: &Function, region: &Region, own: &Set<Zone>, conditions: &[(Value, bool)]) -> Vec<Touch> {
    let mut all = Vec::new();
    for inst in region.insts.iter().filter(|inst| !is_fixed_length(f, inst)) {
        for (k, (place, access)) in
            inst.accesses().enumerate().filter(|(_, (place, _))| !own.contains(place.zone))
        {
            // Unseen code is said to write whatever it is a method of, but rayon's closures cannot.
            let is_shared = match f.zone(place.zone).kind {
                ZoneKind::Param(Pass::SHARED) | ZoneKind::Constant(_) => true,
                _ => {
                    matches!(inst.op, Op::Opaque(_))
                        && !f.zone(place.zone).ty.is_plain()
                        && place.values().next().is_none()
                }
            };
            let adds = match &inst.op {
                Op::Call(call) => only_adds(f, inst, call, k),
                op => matches!(op, Op::Accumulate | Op::Touch),
            };
            all.push(Touch {
                place: place.clone(),
                writes: access.writes && !is_shared,
                adds,
                conditions: conditions.to_vec(),
            });
        }
        for (side, inner) in inst.regions.iter().enumerate() {
            let condition = (inst.op == Op::If).then(|| (inst.args[0], side == 0));
            all.extend(touches(f, inner, own, &[conditions, condition.as_slice()].concat()));
        }
    }
    all
}

/// The parts of shared memory that the loop writes, none inside another, each with all that touches it.
fn written_parts(f: &Function, inst: &Inst, own: &Set<Zone>) -> Vec<(Place, Vec<Touch>)> {
    let all = touches(f, &inst.regions[0], own, &[]);
    let mut parts: Vec<_> = all.iter().map(|touch| f.part(&touch.place)).collect();
    parts.sort_by_key(|part| part.path.len());
    let mut found: Vec<(Place, Vec<Touch>)> = Vec::new();
    for part in parts {
        if !found.iter().any(|(outer, _)| outer.overlaps(&part)) {
            let inside = all.iter().filter(|touch| part.overlaps(&touch.place)).cloned().collect();
            found.push((part, inside));
        }
    }
    found.retain(|(_, inside)| inside.iter().any(|touch| touch.writes));
    found
}

/// A vector with a blank `ty` for each task.
fn by_task(b: &mut Builder, ty: Ty, tasks: Value) -> Place {
    let ty = if let Ty::Slice(element) = ty { Ty::Vec(element) } else { ty };
    let vector = b.new_zone(Ty::Vec(ty.into()), ZoneKind::Local, Some("by_task".into())).into();
    b.clear(&vector);
    b.resize(&vector, tasks);
    vector
}

/// `place`, which is inside `old`, as the same inside `new`.
fn moved(place: &Place, old: &Place, new: &Place) -> Place {
    Place { zone: new.zone, path: [&new.path, &place.path[old.path.len()..]].concat() }
}

/// Appends the loop with sums of its own for each task, and then the loop that adds those up.
fn separate_sums(b: &mut Builder, mut inst: Inst, own: &Set<Zone>, evolution: &Evolution) -> Option<()> {
    let (tasks, task, variables): (_, _, Vec<_>) = (inst.args[0], inst.counter(), inst.carried().collect());
    if !variables.iter().all(|variable| is_sum(&inst, variable.param)) {
        return None;
    }
    let mut shadows = Vec::new();
    for (part, inside) in written_parts(b, &inst, own) {
        let ty = b.place_ty(&part);
        if inside.iter().all(|touch| touch.adds)
            && !extent::Extents::new(b, &inst, evolution).moves(&part, &inside)
        {
            shadows.push((part, by_task(b, Some(ty).filter(Ty::is_plain)?, tasks)));
        }
    }
    let sums: Vec<_> =
        variables.iter().map(|variable| by_task(b, b.ty(variable.param).clone(), tasks)).collect();
    inst.set_carried(Vec::new());
    let mut body = inst.regions.remove(0);
    body.walk_mut(&mut |inner| {
        for place in inner.places.iter_mut().filter(|_| inner.op != Op::Len) {
            if let Some((part, copies)) = shadows.iter().find(|(part, _)| part.overlaps(place)) {
                *place = moved(place, part, &copies.then(Step::Index(task)));
            }
        }
    });
    inst.regions.push(b.region(vec![task], |b| {
        shadows
            .iter()
            .for_each(|(part, copies)| b.zip(&copies.then(Step::Index(task)), part, &mut |_, _, _| {}));
        for variable in &variables {
            let ty = b.ty(variable.param).clone();
            let nothing = if ty.is_int() { b.zero(ty) } else { b.float(-0.0, ty) };
            b.alias(&[variable.param], &[nothing]);
        }
        b.insts().extend(body.insts);
        sums.iter()
            .zip(&variables)
            .for_each(|(sum, variable)| b.store(sum.then(Step::Index(task)), variable.next));
        Vec::new()
    }));
    b.push(inst);
    let inits: Vec<_> = variables.iter().map(|variable| variable.init).collect();
    let totals = b.fold(Op::FOR, tasks, &inits, |b, task, totals| {
        for (part, copies) in &shadows {
            b.each_float(part, &mut |b, float| {
                let term = b.load(moved(float, part, &copies.then(Step::Index(task))));
                b.effect(Op::Accumulate, &[term], vec![float.clone()]);
            });
        }
        let add = |(sum, &total): (&Place, &Value)| {
            let term = b.load(sum.then(Step::Index(task)));
            b.binary(Binary::Add, total, term)
        };
        sums.iter().zip(totals).map(add).collect()
    });
    b.alias(&variables.iter().map(|variable| variable.result).collect::<Vec<_>>(), &totals);
    Some(())
}

/// Whether Rust lets `part` be borrowed while other fields of its zone are in use.
fn is_borrowed_alone(f: &Function, part: &Place) -> bool {
    f.steps(part).all(|(ty, step)| match (ty.record(), step) {
        (Some(record), Step::Field(k)) => {
            record.layout() != Layout::Grid && record.definition.fields[k as usize].is_visible.get()
        }
        _ => true,
    })
}

/// Appends the code that finds each task's windows, and the loop, which then writes only to those.
fn open_windows(b: &mut Builder, mut inst: Inst, own: &Set<Zone>, evolution: &Evolution) -> Option<()> {
    let (parts, all) = (written_parts(b, &inst, own), touches(b, &inst.regions[0], own, &[]));
    let (mut marker, mut windows) = (Vec::new(), Vec::new());
    for (part, inside) in &parts {
        let shares_zone =
            all.iter().any(|touch| touch.place.zone == part.zone && !part.overlaps(&touch.place));
        let element =
            b.place_ty(part).element().filter(|_| !shares_zone || is_borrowed_alone(b, part))?.clone();
        let spans = extent::Extents::new(b, &inst, evolution).of(part, inside)?;
        let bounds = extent::tabulate(b, &inst, &spans);
        let window = b.new_zone(Ty::Slice(element.into()), ZoneKind::Window, None);
        b.zones[window.index()].primal = b.zone(part.zone).primal;
        marker.extend([part.clone(), bounds, window.into()]);
        windows.push((part, window, b.new_value(Ty::USIZE)));
    }
    supply_shadows(b, &inst)?;
    let mut lengths = HashMap::new();
    inst.walk(&mut |inner| {
        if is_fixed_length(b, inner) && parts.iter().any(|(part, _)| part.zone == inner.places[0].zone) {
            lengths.insert(inner.id, b.len(inner.places[0].clone()));
        }
    });
    let may_overlap = parts.iter().map(|(_, inside)| inside.iter().all(|touch| touch.adds)).collect();
    let body = inst.regions.remove(0);
    inst.regions.push(b.region(body.params.clone(), |b| {
        b.effect(Op::Task(may_overlap), &[], marker).results =
            windows.iter().map(|&(.., start)| start).collect();
        b.replace_in(body, &mut |b, mut inner| {
            if let Some(&len) = lengths.get(&inner.id) {
                return b.alias(&inner.results, &[len]);
            }
            for place in &mut inner.places {
                if let Some(&(part, window, start)) = windows.iter().find(|(part, ..)| part.overlaps(place)) {
                    *place = moved(place, part, &window.into());
                    place.path[0] = shifted(b, place.path[0], start);
                }
            }
            b.push(inner);
        })
    }));
    b.push(inst);
    Some(())
}

fn shifted(b: &mut Builder, step: Step, start: Value) -> Step {
    let mut shift = |index| b.binary(Binary::Sub, index, start);
    match step {
        Step::Index(index) => Step::Index(shift(index)),
        Step::Range(first, end) => Step::Range(shift(first), shift(end)),
        Step::Strided(first, stride, count) => Step::Strided(shift(first), stride, count),
        Step::Field(_) | Step::Deref => unreachable!("it has an extent"),
    }
}

/// Has zeros made up for the shadows that a caller leaves out, if the loop uses one. That takes their primals.
fn supply_shadows(f: &mut Function, inst: &Inst) -> Option<()> {
    let is_optional = |zone: Zone| matches!(f.zone(zone).kind, ZoneKind::Param(Pass { optional: true, .. }));
    let has_primal = |zone: Zone| f.zone(zone).primal.is_some_and(|primal| f.zone_params.contains(&primal));
    if inst.any(&mut |inner| inner.places.iter().any(|place| is_optional(place.zone))) {
        f.needs_shadows = f.zone_params.iter().all(|&zone| !is_optional(zone) || has_primal(zone));
        return f.needs_shadows.then_some(());
    }
    Some(())
}
