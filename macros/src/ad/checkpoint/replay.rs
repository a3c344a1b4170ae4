//! What cannot be run again: unseen code, and accesses to memory that the reverse sweep lacks.
//!
//! A first pass logs the numbers that such an instruction gives, and what it writes. A replay reads them back in its
//! place, so effects happen once. What is logged depends on the instruction alone, so all copies of a loop agree.

use crate::ad::Form;
use crate::ad::linearise::Linear;
use crate::ad::plan::{Plan, is_available};
use crate::analysis::recorded::is_kept;
use crate::ir::{
    Builder, Call, Function, Id, Inst, Op, Pass, Place, Region, Service, Set, Sweep, Ty, Value, Zone,
    ZoneKind,
};
use std::rc::Rc;

#[derive(Clone)]
pub struct Replay {
    /// The zones that a replay does without.
    missing: Set<Zone>,
    /// Those whose sealed fields it can read.
    unchanging: Set<Zone>,
}

/// Whether `inst` can be repeated, given its memory.
pub fn is_repeatable(f: &Function, inst: &Inst) -> bool {
    match &inst.op {
        Op::Store | Op::Accumulate | Op::Push => f.ty(inst.args[0]).is_scalar(),
        Op::Call(call) => call.sweep != Sweep::Primal,
        Op::Convey(_) => false,
        Op::Opaque(_) | Op::Enter(_) | Op::Leave(_) if !inst.op.is_pure() => false,
        op if op.is_pure() => {
            let is_simple = |&value: &Value| f.ty(value).is_scalar() || f.constant(value).is_some();
            f.is_pure(inst) && inst.args.iter().chain(&inst.results).all(is_simple)
        }
        _ => true,
    }
}

/// For each primal place of a differentiated call, whether its replay takes it.
fn replayed_places(f: &Function, inst: &Inst, call: &Call) -> Vec<bool> {
    let operands = inst.places.iter().zip(&call.passes).zip(&call.pattern.zones);
    operands.map(|((place, &pass), &active)| is_kept(&f.place_ty(place), pass, active)).collect()
}

impl Replay {
    pub fn new(linear: &Linear, plan: &Plan, form: Form) -> Self {
        let f = &linear.function;
        let [mut wanted, mut reloaded, mut foreign, mut escaped]: [Set<Zone>; 4] = Default::default();
        f.body.walk(&mut |inst| {
            let repeats = is_repeatable(f, inst);
            let lent = match &inst.op {
                Op::Call(call) if repeats => replayed_places(f, inst, call),
                _ => Vec::new(),
            };
            for (k, (place, access)) in inst.accesses().enumerate() {
                let is_there = repeats && lent.get(k) != Some(&false);
                if plan.undone.contains(inst.id)
                    || plan.reloaded.contains(inst.id)
                    || lent.get(k) == Some(&true)
                {
                    reloaded.insert(place.zone);
                } else if is_there && access.reads {
                    wanted.insert(place.zone);
                }
                if !is_there && access.writes {
                    foreign.insert(place.zone);
                    if inst.results.iter().any(|&result| f.ty(result).is_opaque()) {
                        escaped.insert(place.zone);
                    }
                }
            }
        });
        // A generator's state or a history is of no use to a replay, and would fill the log. What a foreign value
        // may still borrow is only safe to look at where the user does.
        let is_useless = |zone: Zone| {
            let is_lent = f.zone(zone).kind == ZoneKind::Param(Pass::MUTABLE);
            !reloaded.contains(zone)
                && !linear.shadows.contains_key(&zone)
                && !linear.zones.contains(zone)
                && (is_lent || escaped.contains(zone) || foreign.contains(zone) && !wanted.contains(zone))
        };
        let is_missing = |&zone: &Zone| !is_available(f, linear, form, &zone.into()) || is_useless(zone);
        let is_unchanging =
            |&zone: &Zone| form == Form::Joint && f.zones[zone.index()].kind == ZoneKind::Param(Pass::SHARED);
        Self {
            missing: f.all_zones().filter(is_missing).collect(),
            unchanging: f.all_zones().filter(is_unchanging).collect(),
        }
    }

    /// For a function whose reverse sweep is given, and takes only the parameters in `kept`.
    pub fn with_params(f: &Function, kept: &[Zone]) -> Self {
        let is_missing = |zone: &Zone| {
            !f.zone(*zone).ty.is_plain() || f.zone_params.contains(zone) && !kept.contains(zone)
        };
        Self { missing: f.all_zones().filter(is_missing).collect(), unchanging: Set::default() }
    }

    /// Whether a replay has `place`.
    pub fn has(&self, f: &Function, place: &Place) -> bool {
        !self.missing.contains(place.zone) && (self.unchanging.contains(place.zone) || !f.is_sealed(place))
    }

    /// Whether a replay leaves out `inst`, which has no regions.
    pub fn is_once(&self, f: &Function, inst: &Inst) -> bool {
        !is_repeatable(f, inst)
            || !matches!(inst.op, Op::Call(_)) && !inst.places.iter().all(|place| self.has(f, place))
    }

    /// The results of `inst` that go through the log, and the places.
    fn logged(&self, f: &Function, inst: &Inst) -> (Vec<Value>, Vec<Place>) {
        let (results, replayed) = match &inst.op {
            _ if !inst.regions.is_empty() => return Default::default(),
            _ if self.is_once(f, inst) => (&inst.results[..], Vec::new()),
            Op::Call(call) if call.sweep == Sweep::Forward => (&[][..], replayed_places(f, inst, call)),
            _ => return Default::default(),
        };
        let written = inst.accesses().enumerate().filter(|&(k, (place, access))| {
            access.writes && replayed.get(k) != Some(&true) && self.has(f, place)
        });
        (
            results.iter().copied().filter(|&result| f.ty(result).is_scalar()).collect(),
            written.map(|(_, (place, _))| place.clone()).collect(),
        )
    }

    /// Whether `region` or a callee may have something to log.
    pub fn uses_log(&self, f: &Function, region: &Region) -> bool {
        let logs = |inst: &Inst| {
            matches!(inst.op, Op::Call(_))
                || self.logged(f, inst) != Default::default()
                || inst.regions.iter().any(|inner| self.uses_log(f, inner))
        };
        !region.panics() && region.insts.iter().any(logs)
    }

    /// Whether running `region` again is the same as replaying it.
    pub fn is_idempotent(&self, f: &Function, region: &Region) -> bool {
        let is_free = |inst: &Inst| match &inst.regions[..] {
            [] => !matches!(inst.op, Op::Call(_)) && !self.is_once(f, inst),
            regions => regions.iter().all(|inner| self.is_idempotent(f, inner)),
        };
        region.panics() || region.insts.iter().all(is_free)
    }

    /// `region`, writing to the log whenever a first pass is under way.
    pub fn logging(&self, b: &mut Builder, region: Region) -> Region {
        if region.panics() {
            return region;
        }
        let log = |b: &mut Builder, results: Vec<Value>, places: Vec<Place>| {
            if !results.is_empty() || !places.is_empty() {
                let is_logging = b.ask(Service::IsLogging, &[], Ty::Bool);
                b.when(is_logging, |b| {
                    results.iter().for_each(|&result| b.serve(Service::Log, &[result]));
                    places.iter().for_each(|place| transcribe(b, place, false));
                });
            }
        };
        b.region(region.params, |b| {
            let mut written = Vec::new();
            for mut inst in region.insts {
                b.span = inst.span;
                let ((results, places), due) = (self.logged(b, &inst), take_due(b, &mut written, &inst));
                log(b, Vec::new(), due);
                inst.regions = inst.regions.into_iter().map(|inner| self.logging(b, inner)).collect();
                b.push(inst);
                log(b, results, Vec::new());
                written.extend(places);
            }
            log(b, Vec::new(), written);
            region.yields
        })
    }

    /// `region`, reading the log. It cannot panic, as the first pass has not. It shares its values with the original.
    pub fn replaying(&self, b: &mut Builder, region: &Region) -> Region {
        let scalars = |b: &Builder, values: &[Value]| -> Vec<_> {
            values.iter().copied().filter(|&value| b.ty(value).is_scalar()).collect()
        };
        b.region(scalars(b, &region.params), |b| {
            let yields = scalars(b, &region.yields);
            if region.panics() {
                return yields.into_iter().map(|value| b.zero_like(value)).collect();
            }
            let mut written = Vec::new();
            for inst in &region.insts {
                b.span = inst.span;
                take_due(b, &mut written, inst).iter().for_each(|place| transcribe(b, place, true));
                let (results, places) = self.logged(b, inst);
                match &inst.op {
                    Op::Service(Service::StartLog | Service::StopLog | Service::Log) => {}
                    Op::Service(Service::LogState) => b.serve(Service::RecallState, &[]),
                    Op::Service(Service::IsLogging) => {
                        let no = b.bool(false);
                        b.alias(&inst.results, &[no]);
                    }
                    _ if inst.regions.is_empty() && self.is_once(b, inst) => {}
                    Op::Call(call) if call.sweep == Sweep::Forward => {
                        let replay = replayed_call(b, inst, call);
                        b.push(Inst {
                            args: scalars(b, &inst.args),
                            results: scalars(b, &inst.results),
                            ..replay
                        });
                    }
                    _ if inst.regions.is_empty() => _ = b.push(Inst { may_panic: false, ..inst.clone() }),
                    op => {
                        let regions = inst.regions.iter().map(|inner| self.replaying(b, inner)).collect();
                        let (args, results) = (scalars(b, &inst.args), scalars(b, &inst.results));
                        let nested = b.effect(op.clone(), &args, Vec::new());
                        (nested.regions, nested.results) = (regions, results);
                    }
                }
                for result in results {
                    b.effect(Op::Service(Service::Recall), &[], Vec::new()).results.push(result);
                }
                written.extend(places);
            }
            written.iter().for_each(|place| transcribe(b, place, true));
            yields
        })
    }
}

/// Takes out of `written` what has to go through the log ahead of `inst`. Until its next use, foreign code may still hold it.
fn take_due(f: &Function, written: &mut Vec<Place>, inst: &Inst) -> Vec<Place> {
    let is_used = |place: &mut Place| {
        let part = f.part(place);
        inst.any(&mut |inner| inner.places.iter().any(|other| f.part(other).overlaps(&part)))
    };
    written.extract_if(.., is_used).collect()
}

fn replayed_call(f: &Function, inst: &Inst, call: &Call) -> Inst {
    let lent =
        inst.places.iter().cloned().zip(call.passes.iter().copied()).zip(replayed_places(f, inst, call));
    let (places, passes) = lent.filter_map(|(lent, is_replayed)| is_replayed.then_some(lent)).unzip();
    let call = Call { sweep: Sweep::Replay, passes, ..call.clone() };
    Inst { op: Op::Call(Rc::new(call)), places, ..inst.clone() }
}

/// Writes all of `place` to the log, or else `recalls` it from there.
fn transcribe(b: &mut Builder, place: &Place, recalls: bool) {
    let ty = b.place_ty(place);
    match (&ty, recalls) {
        _ if b.is_sealed(place) => return,
        (_, true) if ty.is_scalar() => {
            let value = b.ask(Service::Recall, &[], ty);
            return b.put_back(place, value);
        }
        (_, false) if ty.is_scalar() => {
            let value = b.load(place.clone());
            return b.serve(Service::Log, &[value]);
        }
        (Ty::Vec(_), true) => {
            let len = b.ask(Service::Recall, &[], Ty::USIZE);
            b.resize(place, len);
        }
        (_, true) if let Some(rank) = ty.rank() => {
            let extents: Vec<_> = (0..rank).map(|_| b.ask(Service::Recall, &[], Ty::USIZE)).collect();
            b.reshape(place, &extents);
        }
        (_, false) => b.sizes(place).into_iter().for_each(|size| b.serve(Service::Log, &[size])),
        // Setting a variant drops the old one, which must be empty by then.
        (_, true) if ty.is_enum() => b.clear(place),
        _ => {}
    }
    if ty.fields().is_some() {
        b.each_part(place, |b, step| transcribe(b, &place.then(step), recalls));
    } else {
        b.each_element(place, false, |b, element| transcribe(b, &element, recalls));
    }
}
