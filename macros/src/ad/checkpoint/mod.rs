//! Checkpoints: loops whose iterations are run again in the reverse sweep, from snapshots, instead of being recorded.
//!
//! To the storage plan such a loop is a call, and keeps a callee's promises. Once the sweeps exist, [`expand`] puts
//! code in the place of those calls. A checkpointed block is a loop that runs once.

mod replay;
mod schedule;

pub use schedule::expand;

use super::Form;
use super::linearise::Linear;
use super::plan::is_available;
use crate::analysis::effects::Effects;
use crate::analysis::scratch::{Scratch, takeover};
use crate::ir::{
    Builder, Call, Callee, Cloner, Function, Inst, Op, Pass, Pattern, Place, Region, Sweep, Value, Zone,
};
use replay::Replay;

/// What the sweeps of one checkpointed loop are made from.
pub struct Checkpointed {
    /// The primal loop, which logs what cannot be run again.
    first_pass: Inst,
    snapshots: Value,
    /// One iteration with its tangents. It takes the counter and the variables, and yields their next values.
    step: Region,
    /// The same without tangents or inner checkpoints.
    advance: Region,
    /// The primal values from outside that those two use, and what they call them.
    captured: Vec<(Value, Value)>,
    /// The linear values from outside.
    tangents: Vec<Value>,
    /// What a snapshot holds.
    state: Vec<Zone>,
    /// The parameters that the reverse sweep has to put back, and the logs, which it empties.
    outputs: Vec<Zone>,
    logs: Vec<Zone>,
}

/// The mark of a loop, if it has one of its own.
pub fn mark(inst: &Inst) -> Option<&Inst> {
    fn find(inst: &Inst) -> Option<&Inst> {
        let mut inside =
            inst.regions.iter().flat_map(|region| &region.insts).filter(|inner| !inner.is_loop());
        inside.find_map(|inner| if inner.op == Op::Checkpoint { Some(inner) } else { find(inner) })
    }
    inst.is_loop().then(|| find(inst))?
}

/// `linear` with calls for its checkpointed loops, and what those stand for.
pub fn outline(linear: &Linear, form: Form) -> (Linear, Vec<Checkpointed>) {
    let mut outliner = Outliner { linear: linear.clone(), form, loops: Vec::new() };
    let mut f = linear.function.clone();
    f.rewrite(|b, body| outliner.splice(b, body));
    (Linear { function: f, ..outliner.linear }, outliner.loops)
}

struct Outliner {
    /// Only for its marks, since its function lacks the newer values and zones.
    linear: Linear,
    form: Form,
    loops: Vec<Checkpointed>,
}

impl Outliner {
    fn splice(&mut self, b: &mut Builder, region: Region) -> Vec<Value> {
        for mut inst in region.insts {
            b.span = inst.span;
            let is_call = |inner: &Inst| matches!(&inner.op, Op::Call(call) if call.sweep == Sweep::Tangent);
            if mark(&inst).is_some()
                && inst.any(&mut |inner| self.linear.is_linear(inner))
                && !inst.any(&mut { is_call })
            {
                self.outline(b, &inst);
                continue;
            }
            for inner in &mut inst.regions {
                let old = std::mem::take(inner);
                *inner = b.region(old.params.clone(), |b| self.splice(b, old));
            }
            b.push(inst);
        }
        region.yields
    }

    fn outline(&mut self, b: &mut Builder, inst: &Inst) {
        let mut replay = Replay::new(b, &self.linear, self.form, inst);
        let (first_pass, mut again) = (replay.logging(b, inst), replay.replaying(b, inst));
        let logs = replay.start_logs(b);
        // The step has no use for a `Loop`'s test.
        again.regions[0].yields.drain(..inst.carried_offsets().1);
        let (tangents, outside): (Vec<_>, Vec<_>) = free_values(b, &again.regions[0])
            .into_iter()
            .partition(|&value| self.linear.values.contains(value));
        let captured: Vec<_> = outside.into_iter().map(|value| (value, b.value_like(value))).collect();
        let step = self.copy(b, &again.regions[0], &captured);
        let advance =
            self.primal_part(Inst { regions: vec![step.clone()], ..again.clone() }).regions.remove(0);

        let (first_pass, rerun) = (self.primal_part(first_pass), Effects::of_region(b, &advance));
        let is_scratch = |zone| {
            !b.zone(zone).ty.has_vectors() && takeover(b, &advance, zone) == Some((Scratch::Emptied, true))
        };
        let state: Vec<_> =
            b.all_zones().filter(|&zone| rerun.written.contains(zone) && !is_scratch(zone)).collect();
        let outputs: Vec<_> = state.iter().copied().filter(|&zone| !b.zone(zone).is_managed()).collect();
        let snapshots =
            mark(inst).map(|mark| mark.args[0]).filter(|n| !inst.regions[0].definitions().contains(n));
        let snapshots = snapshots.unwrap_or_else(|| b.usize(usize::MAX));

        let call = self.call(b, inst, &first_pass, &step, &[&outputs[..], &logs].concat());
        let inits = inst.carried().filter(|carried| self.linear.values.contains(carried.param));
        let args: Vec<_> = inits.map(|carried| carried.init).chain(tangents.iter().copied()).collect();
        let step = b.region(step.params.clone(), |b| self.splice(b, step));
        let (call, places) = (Call { callee: Callee::Checkpointed(self.loops.len()), ..call.0 }, call.1);
        b.span = inst.span;
        b.effect(Op::Call(call.into()), &args, places).results.clone_from(&inst.results);
        self.loops.push(Checkpointed {
            first_pass,
            snapshots,
            step,
            advance,
            captured,
            tangents,
            state,
            outputs,
            logs,
        });
    }

    /// A call, with its places, that does to memory what the loop does, and whose reverse sweep puts back `promised`.
    fn call(
        &self,
        f: &Function,
        inst: &Inst,
        first_pass: &Inst,
        step: &Region,
        promised: &[Zone],
    ) -> (Call, Vec<Place>) {
        let (written, mut needed) = (Effects::of(f, first_pass).written, crate::ir::Set::default());
        step.walk(&mut |inner| inner.places.iter().for_each(|place| _ = needed.insert(place.zone)));
        let is_listed = |&zone: &Zone| {
            needed.contains(zone)
                || written.contains(zone) && is_available(f, &self.linear, self.form, &zone.into())
        };
        let (shadows, zones): (Vec<_>, Vec<_>) =
            f.all_zones().filter(is_listed).partition(|&zone| self.linear.zones.contains(zone));
        let pattern =
            Pattern { zones: zones.iter().map(|zone| promised.contains(zone)).collect(), values: Vec::new() };
        let (places, changed) = ([zones, shadows].concat(), Effects::of(f, inst).written);
        let pass = |&zone: &Zone| {
            if written.contains(zone) || changed.contains(zone) { Pass::MUTABLE } else { Pass::SHARED }
        };
        let passes = places.iter().map(pass).collect();
        let call = Call {
            callee: Callee::Checkpointed(0),
            sweep: Sweep::Tangent,
            pattern,
            passes,
            absent: Vec::new(),
            site: 0,
        };
        (call, places.into_iter().map(Place::from).collect())
    }

    /// `region` with values of its own, and with the `captured` ones renamed.
    fn copy(&mut self, b: &mut Builder, region: &Region, captured: &[(Value, Value)]) -> Region {
        let (mut cloner, params): (_, Vec<_>) =
            (Cloner::default(), region.params.iter().map(|&param| b.value_like(param)).collect());
        cloner.bind_all(&region.params, &params);
        captured.iter().for_each(|&(old, new)| cloner.bind(old, new));
        let copy = b.region(params, |b| cloner.splice(b, region));
        for old in region.definitions() {
            self.linear.values.set(cloner.get(old), self.linear.values.contains(old));
        }
        copy
    }

    /// `inst` without its tangents, which come last in every list, and without marks.
    fn primal_part(&self, mut inst: Inst) -> Inst {
        let count = inst.results.iter().filter(|&&result| self.linear.values.contains(result)).count();
        let (shorten, is_loop) =
            (|values: &mut Vec<Value>| values.truncate(values.len() - count), inst.is_loop());
        shorten(&mut inst.results);
        for region in &mut inst.regions {
            shorten(&mut region.yields);
            if is_loop {
                shorten(&mut region.params);
                shorten(&mut inst.args);
            }
            let is_primal = |inner: &Inst| {
                inner.op != Op::Checkpoint && !(inner.regions.is_empty() && self.linear.is_linear(inner))
            };
            region.insts =
                region.insts.drain(..).filter(is_primal).map(|inner| self.primal_part(inner)).collect();
        }
        inst
    }
}

/// The values, other than constants, that `region` uses and does not define.
fn free_values(f: &Function, region: &Region) -> Vec<Value> {
    let (mut seen, mut free): (crate::ir::Set<_>, _) =
        (region.definitions().into_iter().collect(), Vec::new());
    region
        .uses(&mut |value| free.extend((f.constant(value).is_none() && seen.insert(value)).then_some(value)));
    free
}
