//! What cannot be run again: unseen code, and the memory that it writes or that the reverse sweep lacks.
//!
//! The first pass logs the numbers that come from there, and a replay reads them back, so effects happen once.

use crate::ad::Form;
use crate::ad::linearise::Linear;
use crate::ad::plan::is_available;
use crate::ir::{Binary, Builder, Function, Inst, InstId, Op, Place, Set, Step, Ty, Value, Zone, ZoneKind};

/// The logged numbers of one type, and how many of them have been written or read.
struct Log {
    ty: Ty,
    items: Zone,
    cursor: Zone,
}

pub struct Replay {
    /// The instructions that only the first pass has.
    once: Set<InstId>,
    /// The values that the others use.
    used: Set<Value>,
    logs: Vec<Log>,
}

/// Whether `inst` can be repeated, given its memory.
fn is_repeatable(f: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Store | Op::Accumulate => f.ty(inst.args[0]).is_scalar(),
        Op::Resize | Op::Reset | Op::Swap | Op::Unlikely | Op::Checkpoint => true,
        _ => {
            let is_simple = |&value: &Value| f.ty(value).is_scalar() || f.constant(value).is_some();
            f.is_pure(inst) && inst.args.iter().chain(&inst.results).all(is_simple)
        }
    }
}

impl Replay {
    pub fn new(f: &Function, linear: &Linear, form: Form, outer: &Inst) -> Self {
        let (mut once, mut lost) = (Set::default(), Set::<Zone>::default());
        let mut known = None;
        while known.replace(once.len()) != Some(once.len()) {
            outer.walk(&mut |inst| {
                let is_there =
                    |place: &Place| is_available(f, linear, form, place) && !lost.contains(place.zone);
                let is_primal = inst.regions.is_empty() && !linear.is_linear(inst);
                if is_primal && !(is_repeatable(f, inst) && inst.places.iter().all(is_there)) {
                    once.insert(inst.id);
                    let written =
                        inst.accesses().filter(|(place, access)| access.writes && !f.is_sealed(place));
                    written.for_each(|(place, _)| _ = lost.insert(place.zone));
                }
            });
        }
        let mut used = Set::default();
        outer.walk(&mut |inst| {
            let yields = inst.regions.iter().flat_map(|region| region.yields.iter().copied());
            inst.operands()
                .chain(yields)
                .filter(|_| !once.contains(inst.id))
                .for_each(|value| _ = used.insert(value));
        });
        Self { once, used, logs: Vec::new() }
    }

    /// The loop, writing the logs.
    pub fn logging(&mut self, b: &mut Builder, inst: &Inst) -> Inst {
        self.rewritten(b, inst, false)
    }

    /// The loop, reading them. It cannot panic, as the first pass has not.
    pub fn replaying(&mut self, b: &mut Builder, inst: &Inst) -> Inst {
        self.rewritten(b, inst, true)
    }

    /// Empties the logs, and returns them.
    pub fn start_logs(&self, b: &mut Builder) -> Vec<Zone> {
        self.logs.iter().flat_map(|log| [log.items, log.cursor]).for_each(|zone| b.clear(&zone.into()));
        self.logs.iter().map(|log| log.items).collect()
    }

    fn rewritten(&mut self, b: &mut Builder, inst: &Inst, replays: bool) -> Inst {
        let mut regions = Vec::new();
        for region in &inst.regions {
            regions.push(b.region(region.params.clone(), |b| {
                region.insts.iter().for_each(|inner| self.append(b, inner, replays));
                region.yields.clone()
            }));
        }
        Inst { regions, may_panic: inst.may_panic && !replays, ..inst.clone() }
    }

    fn append(&mut self, b: &mut Builder, inst: &Inst, replays: bool) {
        let is_once = self.once.contains(inst.id);
        if !(is_once && replays) {
            let inst = self.rewritten(b, inst, replays);
            b.push(inst);
        }
        for &result in &inst.results {
            if is_once && self.used.contains(result) {
                self.transfer(b, result, replays);
            }
        }
    }

    /// Writes `value` to its log, or defines it from there.
    fn transfer(&mut self, b: &mut Builder, value: Value, replays: bool) {
        let ty = b.ty(value).clone();
        if self.logs.iter().all(|log| log.ty != ty) {
            let items = b.new_zone(Ty::Vec(ty.clone().into()), ZoneKind::Local, Some("log".into()));
            let cursor = b.new_zone(Ty::USIZE, ZoneKind::Local, Some("logged".into()));
            self.logs.push(Log { ty: ty.clone(), items, cursor });
        }
        let log = self.logs.iter().find(|log| log.ty == ty).expect("it has been added");
        let (position, one) = (b.load(log.cursor.into()), b.usize(1));
        let (next, item) =
            (b.binary(Binary::Add, position, one), Place::from(log.items).then(Step::Index(position)));
        b.store(log.cursor.into(), next);
        if replays {
            b.effect(Op::Load, &[], vec![item]).results.push(value);
        } else {
            b.resize(&log.items.into(), next);
            b.store(item, value);
        }
    }
}
