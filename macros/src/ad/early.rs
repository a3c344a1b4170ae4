//! Chooses the loops, branches and calls that are reversed on the spot, in the forward sweep.
//!
//! That takes adjoints that are known beforehand, and memory whose adjoints need not wait: whatever is read must
//! not change later, and whatever is written must be scratch. One iteration's tape then never leaves the cache,
//! and often there is none.

use super::linearise::Linear;
use super::seeds::Seeds;
use crate::analysis::effects::{Effects, killed, reshapes};
use crate::analysis::scratch::{Scratch, takeover};
use crate::ir::{Callee, Id, Inst, InstId, Length, Op, Region, Set, Sweep, Ty, Value, Zone};

/// How the whole function uses one zone. Positions are in the order of the text.
#[derive(Clone, Default)]
struct Usage {
    /// The first instruction that does more than empty it.
    first: Option<usize>,
    last: usize,
    last_write: usize,
    /// The lengths that it is given, other than zero. `None` is one that we cannot see.
    lengths: Vec<Option<Value>>,
}

struct Chooser<'l> {
    linear: &'l Linear,
    seeds: &'l Seeds<'l>,
    usages: Vec<Usage>,
    undone: &'l Set<InstId>,
    chosen: Set<InstId>,
}

/// Each chosen instruction is in the function's own region, or in that of another one.
/// `undone` are writes that the reverse sweep is known to undo.
pub fn choose(linear: &Linear, seeds: &Seeds, undone: &Set<InstId>) -> Set<InstId> {
    let f = &linear.function;
    let mut usages = vec![Usage::default(); f.zones.len()];
    f.body.walk(&mut |inst| {
        for (k, (place, access)) in inst.accesses().enumerate() {
            let (usage, position) = (&mut usages[place.zone.index()], seeds.position(inst));
            usage.last = position;
            usage.last_write = if access.writes { position } else { usage.last_write };
            if inst.op != Op::Len && killed(f, inst).is_none() {
                usage.first.get_or_insert(position);
                usage
                    .lengths
                    .extend(reshapes(f, inst, k).then(|| (inst.op == Op::Resize).then(|| inst.args[0])));
            }
        }
    });
    let mut chooser = Chooser { linear, seeds, usages, undone, chosen: Set::default() };
    chooser.region(&f.body, false);
    chooser.chosen
}

impl Chooser<'_> {
    fn region(&mut self, region: &Region, in_lanes: bool) {
        for inst in &region.insts {
            if self.is_candidate(inst) && self.seeds.precede(inst) && self.memory_allows(inst, in_lanes) {
                self.chosen.insert(inst.id);
                let f = &self.linear.function;
                for inner in &inst.regions {
                    let has_lanes = inst.is_loop() && inner.insts.iter().any(|child| f.has_lanes(child));
                    self.region(inner, in_lanes || has_lanes);
                }
            }
        }
    }

    fn is_candidate(&self, inst: &Inst) -> bool {
        let is_active = inst.results.iter().any(|&result| self.linear.values.contains(result));
        // Other processes expect the reverse of a message in its turn.
        is_active
            && !inst.any(&mut |inner| inner.op.talks())
            && match &inst.op {
                Op::Call(call) => {
                    matches!(call.callee, Callee::Visible(_))
                        && !call.is_ruled
                        && call.sweep == Sweep::Tangent
                }
                op => matches!(op, &Op::If | &Op::FOR | &Op::TASKS),
            }
    }

    fn memory_allows(&self, inst: &Inst, in_lanes: bool) -> bool {
        let (f, start) = (&self.linear.function, self.seeds.position(inst));
        let (effects, mut zones, mut restored, mut end) =
            (Effects::of(f, inst), Vec::new(), Set::default(), start);
        inst.walk(&mut |inner| {
            end += usize::from(inner.id != inst.id);
            for (place, access) in inner.accesses() {
                zones.push(place.zone);
                // A call is undone when the reverse sweep gets to it, as usual.
                if access.writes && self.undone.contains(inner.id) && inner.id != inst.id {
                    restored.insert(place.zone);
                }
            }
        });
        zones.sort();
        zones.dedup();
        zones.into_iter().filter(|&zone| !self.linear.zones.contains(zone)).all(|zone| {
            let usage = &self.usages[zone.index()];
            match self.linear.shadows.get(&zone) {
                None if !restored.contains(zone) => true,
                Some(&shadow) if !effects.written.contains(zone) && !effects.written.contains(shadow) => {
                    !effects.read.contains(shadow)
                        || usage.last_write.max(self.usages[shadow.index()].last_write) < start
                }
                _ => {
                    let is_confined =
                        !effects.reshaped.contains(zone) || usage.first.is_none_or(|first| first > start);
                    let is_dead = f.zone(zone).is_managed() && usage.last <= end && is_confined;
                    is_dead && (inst.op == Op::If || inst.is_loop() && self.is_scratch(inst, zone, in_lanes))
                }
            }
        })
    }

    /// Whether nothing passes from one iteration to the next through `zone`.
    fn is_scratch(&self, inst: &Inst, zone: Zone, in_lanes: bool) -> bool {
        let f = &self.linear.function;
        match (takeover(f, &inst.regions[0], zone), &f.zone(zone).ty) {
            (None, _) => false,
            (Some((Scratch::Emptied, _)), _) => true,
            // The vectoriser has checked that each block fills its lanes.
            (_, ty) if !in_lanes && ty.any(&|ty| matches!(ty, Ty::Lanes(..))) => true,
            (Some((Scratch::Filled(count), _)), &Ty::Array(_, Length::Known(len))) => {
                f.as_int(count) == Some(len as i128)
            }
            (Some((Scratch::Filled(count), _)), ty) => {
                matches!(ty, Ty::Vec(_)) && self.usages[zone.index()].lengths == [Some(count)]
            }
        }
    }
}
