//! Puts the forward and reverse sweeps into functions, in the conventions of [`Sweep`](crate::ir::Sweep).

use super::Form;
use super::early;
use super::linearise::{Linear, clear_shadow};
use super::plan::{Plan, plan};
use super::seeds::Seeds;
use super::transpose::{Adjoints, Transposer};
use crate::analysis::effects::Effects;
use crate::analysis::recorded::{is_kept, kept_places, overwritten};
use crate::ir::{Builder, Function, Id, InstId, Op, Pass, Pattern, Region, Set, Ty, Value, Zone, ZoneKind};

/// Ends the function by dropping its locals, so that the reverse sweep starts by bringing back what it needs of them.
/// Each task of a parallel loop does the same with its own.
pub fn with_drops(linear: &Linear, form: Form) -> Linear {
    let (mut f, old) = (linear.function.clone(), &linear.function);
    let locals = |region: &Region| {
        let written = Effects::of_region(old, region).written;
        old.all_zones().filter(move |&zone| {
            written.contains(zone) && old.zone(zone).is_managed() && !linear.zones.contains(zone)
        })
    };
    let drop = |b: &mut Builder, zone: Zone, clears: bool| {
        if let Some(&shadow) = linear.shadows.get(&zone).filter(|_| b.zone(zone).ty.has_vectors()) {
            // Zeroing would transpose to a loss of the adjoints that the forward sweep has already added.
            clear_shadow(b, &zone.into(), shadow, false);
        }
        if clears {
            b.clear(&zone.into());
        }
    };
    f.rewrite(|b, body| {
        let yields = b.replace_in(body, &mut |b, mut inst| {
            if inst.op.is_tasks()
                && let Some(depth) = old.body.task_depth(inst.id)
            {
                let is_own = |&zone: &Zone| {
                    old.zone(zone).task_depth >= depth || !is_used_outside(&old.body, inst.id, zone)
                };
                let task = std::mem::take(&mut inst.regions[0]);
                let own: Vec<_> = locals(&task).filter(is_own).collect();
                inst.regions[0] = b.region(task.params, |b| {
                    b.insts().extend(task.insts);
                    own.iter().for_each(|&zone| drop(b, zone, true));
                    task.yields
                });
                own.iter()
                    .for_each(|zone| b.zones[zone.index()].task_depth = depth.max(b.zone(*zone).task_depth));
            }
            b.push(inst);
        });
        locals(&old.body).for_each(|zone| drop(b, zone, form == Form::Split));
        yields
    });
    Linear { function: f, ..linear.clone() }
}

fn is_used_outside(region: &Region, id: InstId, zone: Zone) -> bool {
    region.insts.iter().filter(|inst| inst.id != id).any(|inst| {
        inst.places.iter().any(|place| place.zone == zone)
            || inst.regions.iter().any(|inner| is_used_outside(inner, id, zone))
    })
}

/// `ty` with mutable references to its floats.
fn writable(ty: &Ty) -> Ty {
    match ty {
        Ty::Ref(_, target) if target.has_floats() => Ty::Ref(true, writable(target).into()),
        Ty::Record(_) => ty.clone(),
        _ => ty.map(writable),
    }
}

/// A linearised function's parameters and results, taken apart.
struct Parts {
    zones: Vec<Zone>,
    shadows: Vec<Zone>,
    values: Vec<Value>,
    tangents: Vec<Value>,
    results: Vec<Value>,
    result_tangents: Vec<Value>,
}

impl Parts {
    fn of(linear: &Linear) -> Self {
        let f = &linear.function;
        let (zones, shadows) = f.zone_params.split_at(linear.pattern.zones.len());
        let (values, tangents) = f.body.params.split_at(linear.pattern.values.len());
        let floats = f.body.yields.iter().filter(|&&value| f.ty(value).is_float()).count() / 2;
        let (results, result_tangents) = f.body.yields.split_at(f.body.yields.len() - floats);
        let [values, tangents, results, result_tangents] =
            [values, tangents, results, result_tangents].map(<[Value]>::to_vec);
        Self { zones: zones.to_vec(), shadows: shadows.to_vec(), values, tangents, results, result_tangents }
    }

    fn seeds(&self, b: &mut Builder) -> Vec<Value> {
        self.result_tangents.iter().map(|&tangent| b.value_like(tangent)).collect()
    }

    /// Appends the reverse sweep, and returns the adjoints of the value parameters.
    fn reverse(&self, b: &mut Builder, transposer: &mut Transposer, seeds: &[Value]) -> Vec<Value> {
        let mut adjoints = Adjoints::new();
        self.result_tangents
            .iter()
            .zip(seeds)
            .for_each(|(&tangent, &seed)| transposer.add(b, &mut adjoints, tangent, seed));
        transposer.reverse(b, &mut adjoints);
        self.tangents.iter().map(|&tangent| Transposer::take(b, &mut adjoints, tangent)).collect()
    }

    /// A builder for the sweeps, in which every shadow parameter can be written.
    fn builder(&self, linear: &Linear, form: Form) -> Builder {
        let mut b = Builder::new(linear.function.tables());
        for shadow in &self.shadows {
            let zone = &mut b.zones[shadow.0 as usize];
            zone.ty = writable(&zone.ty);
            if let ZoneKind::Param(pass) = &mut zone.kind {
                *pass = Pass { mutable: true, optional: pass.optional && form == Form::Split };
            }
        }
        b
    }
}

/// The primal zone parameters that a reverse sweep takes.
pub fn kept_params(f: &Function, pattern: &Pattern) -> Vec<Zone> {
    let kept = f.zone_params.iter().zip(&pattern.zones).filter(|&(&zone, &active)| {
        matches!(f.zone(zone).kind, ZoneKind::Param(pass) if is_kept(&f.zone(zone).ty, pass, active))
    });
    kept.map(|(&zone, _)| zone).collect()
}

/// The forward and the reverse sweep, as two functions, and the replay of the first unless it can simply run again.
pub fn split(linear: &Linear) -> ([Function; 2], Option<Function>) {
    let linear = &with_drops(linear, Form::Split);
    let (parts, plan) = (Parts::of(linear), plan(linear, Form::Split, &Set::default()));
    let (mut b, mut transposer) =
        (parts.builder(linear, Form::Split), Transposer::new(linear, &plan, Form::Split));
    let forward = b.region(parts.values.clone(), |b| {
        transposer.forward(b);
        parts.results.clone()
    });
    let seeds = parts.seeds(&mut b);
    let adjoints = parts.reverse(&mut b, &mut transposer, &seeds);
    let (replay, ends) = (&transposer.replay, forward.params.iter().chain(&forward.yields));
    let is_idempotent = replay.is_idempotent(&b, &forward) && { ends }.all(|&value| b.ty(value).is_scalar());
    let replaying = replay.replaying(&mut b, &forward);
    let forward = replay.logging(&mut b, forward);
    let mut reverse = b.finish(seeds, adjoints);
    let kept = kept_params(&linear.function, &linear.pattern);
    reverse.zone_params = [&kept[..], &parts.shadows].concat();
    let sweep = |zone_params, body| {
        let mut f = reverse.tables();
        (f.zone_params, f.body) = (zone_params, body);
        f
    };
    let replay = (!is_idempotent || kept != parts.zones).then(|| sweep(kept, replaying));
    ([sweep(parts.zones, forward), declared(reverse)], replay)
}

/// Both sweeps in one function, which checks its shadows' shapes and leaves its outputs as the plain function does.
pub fn joint(linear: &Linear) -> Function {
    let parts = Parts::of(linear);
    let foreseen = Seeds::new(linear, &parts.result_tangents);
    let (linear, plan) = &joint_plan(linear, &foreseen);
    let (mut b, mut transposer) =
        (parts.builder(linear, Form::Joint), Transposer::new(linear, plan, Form::Joint));
    let f = &linear.function;
    let reshaped = Effects::of_region(f, &f.body).reshaped;
    let check_shapes = |b: &mut Builder, decided_by_call: bool| {
        let shadowed = parts.zones.iter().filter_map(|zone| Some((*zone, *linear.shadows.get(zone)?)));
        for (zone, shadow) in shadowed.filter(|&(zone, _)| reshaped.contains(zone) == decided_by_call) {
            let name = b.zone(zone).name.as_deref().unwrap_or_default().into();
            b.effect(Op::CheckShape(name), &[], vec![zone.into(), shadow.into()]);
        }
    };
    check_shapes(&mut b, false);
    let seeds = parts.seeds(&mut b);
    transposer.foresee(&foreseen, &seeds);
    let forward: Region = b.region(Vec::new(), |b| {
        transposer.forward(b);
        Vec::new()
    });
    let uses_tape = forward.any(&mut |inst| inst.op.uses_tape());
    b.insts().extend(forward.insts);
    let succeeded = if f.is_fallible { parts.results[0] } else { b.bool(true) };
    let adjoints = b.branch(succeeded, |b, side| {
        if !side {
            return parts
                .tangents
                .iter()
                .map(|&tangent| Transposer::take(b, &mut Adjoints::new(), tangent))
                .collect();
        }
        check_shapes(b, true);
        if uses_tape {
            b.effect(Op::Turn, &[], Vec::new());
        }
        let outputs: Vec<_> = restored_outputs(linear, plan, &parts.zones)
            .into_iter()
            .flat_map(|zone| b.doubles(zone.into()))
            .collect();
        outputs.iter().for_each(|(output, copy)| b.copy(copy, output));
        let adjoints = parts.reverse(b, &mut transposer, &seeds);
        outputs.iter().for_each(|(output, copy)| b.copy(output, copy));
        adjoints
    });
    let mut function = b.finish([parts.values, seeds].concat(), [parts.results, adjoints].concat());
    function.zone_params = f.zone_params.clone();
    declared(function)
}

/// The function with its drops, and a plan that reverses as much as it can on the spot.
fn joint_plan(linear: &Linear, seeds: &Seeds) -> (Linear, Plan) {
    let (f, dropping) = (&linear.function, with_drops(linear, Form::Joint));
    // No shadow may change before the function has succeeded, and all shapes have been checked.
    let reshaped = Effects::of_region(f, &f.body).reshaped;
    let must_wait = f.is_fallible
        || f.zone_params.iter().any(|&zone| reshaped.contains(zone) && linear.zones.contains(zone));
    let choose = |undone: &Set<_>| {
        if must_wait || !crate::opt::is_enabled("early") {
            Set::default()
        } else {
            early::choose(linear, seeds, undone)
        }
    };
    let mut undone = Set::default();
    let mut early = choose(&undone);
    loop {
        let plan = plan(&dropping, Form::Joint, &early);
        if undone.union(&plan.undone) {
            early = choose(&undone);
        }
        if early.len() == plan.early.len() {
            return (dropping, plan);
        }
    }
}

/// Declares the fixed-size locals at the top. A reverse sweep meets their own declarations last.
fn declared(mut f: Function) -> Function {
    let written = Effects::of_region(&f, &f.body).written;
    f.rewrite(|b, body| {
        for zone in b.all_zones().filter(|&zone| written.contains(zone)) {
            if b.zone(zone).is_managed() && !b.zone(zone).ty.has_vectors() {
                b.clear(&zone.into());
            }
        }
        b.insts().extend(body.insts);
        body.yields
    });
    f
}

/// The parameters that the reverse sweep puts back as they were on entry.
fn restored_outputs(linear: &Linear, plan: &Plan, params: &[Zone]) -> Vec<Zone> {
    let (f, mut restored) = (&linear.function, Vec::new());
    f.body.walk(&mut |inst| {
        if plan.undone.contains(inst.id) {
            restored.extend(overwritten(f, inst).iter().map(|place| place.zone));
        }
        if let Op::Call(call) = &inst.op {
            let kept = inst.accesses().zip(kept_places(f, inst, call));
            restored.extend(
                kept.filter(|((_, access), kept)| access.writes && *kept).map(|((at, _), _)| at.zone),
            );
        }
    });
    params
        .iter()
        .copied()
        .filter(|zone| restored.contains(zone) && linear.function.zone(*zone).ty.is_plain())
        .collect()
}
