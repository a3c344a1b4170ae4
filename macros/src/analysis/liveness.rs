//! Liveness: the code that results, effects or panics depend on.

use super::effects::{killed, reshapes};
use super::flow::{self, Flow};
use crate::ir::{Function, Inst, InstId, Op, Set, Value, Zone, ZoneKind};
use std::collections::HashMap;

#[derive(Default)]
pub struct Liveness {
    pub values: Set<Value>,
    pub insts: Set<InstId>,
    /// Instructions that only matter for their bounds checks.
    pub checked: Set<InstId>,
    /// Zones whose content is read.
    contents: Set<Zone>,
    /// Zones whose shape is read.
    shapes: Set<Zone>,
}

enum Work<'f> {
    Value(Value),
    Inst(&'f Inst),
}

struct Marker<'f> {
    f: &'f Function,
    live: Liveness,
    work: Vec<Work<'f>>,
    /// The instruction that defines a value, and the other values that it takes its own from.
    sources: Vec<(Option<&'f Inst>, Vec<Value>)>,
    parents: HashMap<InstId, &'f Inst>,
    writers: Vec<Vec<&'f Inst>>,
    /// For each zone, the instructions that are live as soon as any other mentions it.
    idle: Vec<Vec<&'f Inst>>,
}

impl Liveness {
    pub fn new(f: &Function) -> Self {
        let mut unread = Unread { f, stores: Set::default() };
        flow::solve(&mut unread, &f.body, &Set::default());
        let (sources, writers) = (vec![(None, Vec::new()); f.values.len()], vec![Vec::new(); f.zones.len()]);
        let mut marker = Marker {
            f,
            live: Self::default(),
            work: Vec::new(),
            sources,
            parents: HashMap::new(),
            idle: writers.clone(),
            writers,
        };
        let mut checks = Vec::new();
        f.body.walk(&mut |inst| {
            marker.index(inst);
            let written = || inst.accesses().filter(|(_, access)| access.writes).map(|(place, _)| place.zone);
            let only_writes = match &inst.op {
                Op::Call(call) => call.is_optional && !inst.op.uses_tape(),
                op => matches!(op, Op::Store | Op::Accumulate | Op::Reset | Op::Resize | Op::Reshape | Op::Swap),
            };
            let is_local_write = only_writes && written().all(|zone| f.zone(zone).is_managed());
            // A foreign variable that only ever gets constants must go if it is unused, as rustc could not type it.
            let is_idle = matches!((&inst.op, &inst.places[..]), (Op::Reset | Op::Store, [place])
                if f.zone(place.zone).kind == ZoneKind::Local && !f.zone(place.zone).is_managed() && inst.args.iter().all(|&arg| f.constant(arg).is_some()));
            if is_idle {
                return marker.idle[inst.places[0].zone.0 as usize].push(inst);
            }
            if is_local_write && !unread.stores.contains(inst.id) {
                written().for_each(|zone| marker.writers[zone.0 as usize].push(inst));
            }
            // A `For` or an `If` lives by what is in it. A `Loop` may never end, which is an effect.
            let is_optional = f.is_pure(inst)
                || is_local_write
                || matches!(inst.op, Op::If | Op::For { .. } | Op::Touch | Op::Unlikely);
            if inst.may_panic
                && is_optional
                && matches!(inst.op, Op::Load | Op::Store | Op::Accumulate | Op::Touch)
            {
                checks.push(inst);
            } else if inst.may_panic || !is_optional {
                marker.work.push(Work::Inst(inst));
            }
        });
        marker.work.extend(f.body.yields.iter().map(|&value| Work::Value(value)));
        for inst in checks {
            marker.live.checked.insert(inst.id);
            marker.locate(inst);
        }
        marker.run();
        marker.live
    }
}

/// Finds the stores after which nothing reads the zone.
struct Unread<'f> {
    f: &'f Function,
    stores: Set<InstId>,
}

impl Flow for Unread<'_> {
    const BACKWARD: bool = true;

    fn transfer(&mut self, inst: &Inst, read: &mut Set<Zone>) {
        if matches!(inst.op, Op::Store | Op::Accumulate) {
            self.stores
                .set(inst.id, !read.contains(inst.places[0].zone) && self.f.ty(inst.args[0]).is_scalar());
        } else if let Some(zone) = killed(self.f, inst) {
            read.set(zone, false);
        } else {
            inst.accesses()
                .filter(|(_, access)| access.reads)
                .for_each(|(place, _)| _ = read.insert(place.zone));
        }
    }
}

impl<'f> Marker<'f> {
    fn index(&mut self, inst: &'f Inst) {
        inst.results.iter().for_each(|result| self.sources[result.0 as usize].0 = Some(inst));
        self.parents
            .extend(inst.regions.iter().flat_map(|region| &region.insts).map(|child| (child.id, inst)));
        if inst.op == Op::If {
            for (k, result) in inst.results.iter().enumerate() {
                self.sources[result.0 as usize].1 = inst.regions.iter().map(|arm| arm.yields[k]).collect();
            }
        } else if inst.is_loop() {
            for carried in inst.carried() {
                self.sources[carried.result.0 as usize].1 = vec![carried.param];
                self.sources[carried.param.0 as usize] = (Some(inst), vec![carried.init, carried.next]);
            }
        }
    }

    /// Marks what is needed to get to an instruction and to find its places.
    fn locate(&mut self, inst: &'f Inst) {
        self.work.extend(self.parents.get(&inst.id).map(|&parent| Work::Inst(parent)));
        for place in &inst.places {
            self.work.extend(place.values().map(Work::Value));
            if self.live.shapes.insert(place.zone) {
                let reshapers = self.writers[place.zone.0 as usize].iter().filter(|writer| {
                    matches!(writer.op, Op::Resize | Op::Swap)
                        || (0..writer.places.len()).any(|k| reshapes(self.f, writer, k))
                });
                self.work.extend(
                    reshapers.chain(&self.idle[place.zone.0 as usize]).map(|&writer| Work::Inst(writer)),
                );
            }
        }
    }

    fn run(&mut self) {
        while let Some(work) = self.work.pop() {
            match work {
                Work::Value(value) if self.live.values.insert(value) => {
                    let (inst, sources) = &self.sources[value.0 as usize];
                    self.work.extend(
                        inst.map(Work::Inst)
                            .into_iter()
                            .chain(sources.iter().map(|&source| Work::Value(source))),
                    );
                }
                Work::Inst(inst) if self.live.insts.insert(inst.id) => self.mark(inst),
                _ => {}
            }
        }
    }

    fn mark(&mut self, inst: &'f Inst) {
        self.locate(inst);
        let needed = match inst.op {
            Op::For { .. } => &inst.args[..1],
            Op::Loop => &inst.regions[0].yields[..1],
            _ => &inst.args[..],
        };
        self.work.extend(needed.iter().map(|&value| Work::Value(value)));
        for (place, access) in inst.accesses() {
            if access.reads && inst.op != Op::Accumulate && self.live.contents.insert(place.zone) {
                self.work
                    .extend(self.writers[place.zone.0 as usize].iter().map(|&writer| Work::Inst(writer)));
            }
        }
    }
}
