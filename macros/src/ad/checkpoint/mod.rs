//! Checkpoints: loops whose iterations are run again in the reverse sweep, from snapshots, instead of being recorded.
//!
//! Such a loop is planned and transposed like any other. Its reverse steps then find the same tape and the same memory,
//! whether the forward sweep left those or a rerun has just made them. A checkpointed block is a loop that runs once.

mod passes;
pub mod replay;
mod settling;
mod stepping;

pub use passes::Rerun;
pub use stepping::depends_on;

use super::Form;
use super::linearise::Linear;
use super::plan::Plan;
use crate::analysis::effects::{Effects, killed};
use crate::analysis::recorded::{kept_places, overwritten};
use crate::analysis::scratch::{Scratch, takeover};
use crate::ir::{Function, Id, Inst, InstId, Layout, Op, Region, Set, Ty, Value, Zone};
use replay::Replay;
use std::collections::HashMap;

/// When a loop's iterations run again.
#[derive(Clone, Copy, PartialEq)]
pub enum Policy {
    /// Always, from at most this many snapshots. `None` is one for each.
    Marked(Option<Value>),
    /// Once its tape is about to pass the budget.
    Budgeted,
    /// Its one iteration, until the adjoint of a fixed point has converged.
    Settling,
}

/// How a loop runs again.
#[derive(Clone)]
pub struct Checkpoint {
    policy: Policy,
    /// What a snapshot holds.
    state: Vec<Zone>,
    /// What the loop only reads, and later code overwrites for good.
    exposed: Vec<Zone>,
    /// What reruns change, though the reverse steps would not, and someone still looks at.
    borrowed: Vec<Zone>,
}

/// The instruction `op` in a loop, unless it belongs to an inner one.
pub fn mark<'i>(inst: &'i Inst, op: &Op) -> Option<&'i Inst> {
    fn find<'i>(inst: &'i Inst, op: &Op) -> Option<&'i Inst> {
        let mut inside =
            inst.regions.iter().flat_map(|region| &region.insts).filter(|inner| !inner.is_loop());
        inside.find_map(|inner| if inner.op == *op { Some(inner) } else { find(inner, op) })
    }
    inst.is_loop().then(|| find(inst, op))?
}

/// The reads of what marked loops do not write. The plan has those zones put back, once, rather than saved by each loop.
pub fn rereads(linear: &Linear, form: Form) -> Set<InstId> {
    let (f, mut reads) = (&linear.function, Set::default());
    f.body.walk(&mut |inst| {
        let Some(written) = mark(inst, &Op::Checkpoint).map(|_| Effects::of(f, inst).written) else { return };
        inst.walk(&mut |inner| {
            if let (Op::Load | Op::Len, [place]) = (&inner.op, &inner.places[..])
                && !linear.is_linear(inner)
                && !written.contains(place.zone)
                && super::plan::is_available(f, linear, form, place)
            {
                reads.insert(inner.id);
            }
        });
    });
    reads
}

/// Whether a snapshot can hold a zone. A value that is only known by its trait shows nothing of itself.
pub fn can_save(f: &Function, zone: Zone) -> bool {
    !f.zone(zone).ty.any(&|ty| ty.has_layout(Layout::Abstract))
}

/// Whether bringing a zone back could need the default of a sealed field, which the user has not had to give.
fn may_need_defaults(f: &Function, zone: Zone) -> bool {
    let is_sealing = |ty: &Ty| ty.record().is_some_and(|record| !record.fields.iter().all(Ty::is_plain));
    let can_grow = |ty: &Ty| matches!(ty, Ty::Vec(_)) || ty.is_enum();
    !f.zone(zone).is_managed() && f.zone(zone).ty.any(&|ty| can_grow(ty) && ty.any(&is_sealing))
}

struct Chooser<'l> {
    linear: &'l Linear,
    plan: &'l Plan,
    replay: &'l Replay,
    /// For each zone, the position in the text of its last write, and how many instructions do more than empty it.
    usages: Vec<(usize, usize)>,
    position: usize,
    chosen: HashMap<InstId, Checkpoint>,
}

/// The loops of a planned function that may run again.
pub fn choose(linear: &Linear, plan: &Plan, replay: &Replay) -> HashMap<InstId, Checkpoint> {
    let (f, mut position) = (&linear.function, 0);
    let mut usages = vec![(0, 0); f.zones.len()];
    f.body.walk(&mut |inst| {
        position += 1;
        for (place, access) in inst.accesses() {
            let (last_write, uses) = &mut usages[place.zone.index()];
            *last_write = if access.writes { position } else { *last_write };
            *uses += usize::from(killed(f, inst).is_none());
        }
    });
    let mut chooser = Chooser { linear, plan, replay, usages, position: 0, chosen: HashMap::new() };
    chooser.region(&f.body, Surroundings::default());
    chooser.chosen
}

#[derive(Clone, Copy, Default)]
struct Surroundings {
    /// Where the outermost loop starts.
    start: Option<usize>,
    /// Whether the forward sweep goes on after the reverse of this code.
    is_early: bool,
    /// How many loops around may run again.
    reruns: usize,
}

/// How deeply unmarked loops that may run again can nest. Each has a copy of all the code inside it.
const RERUN_DEPTH: usize = 3;

impl Chooser<'_> {
    fn region(&mut self, region: &Region, around: Surroundings) {
        for inst in &region.insts {
            self.position += 1;
            let is_early = self.plan.early.contains(inst.id);
            let mut inside = Surroundings { is_early: around.is_early || is_early, ..around };
            if inst.is_loop() {
                inside.start.get_or_insert(self.position);
                let checkpoint =
                    self.policy(inst, around).and_then(|policy| self.checkpoint(inst, policy, inside));
                inside.reruns += usize::from(checkpoint.is_some());
                self.chosen.extend(checkpoint.map(|checkpoint| (inst.id, checkpoint)));
            }
            inst.regions.iter().for_each(|inner| self.region(inner, inside));
        }
    }

    fn policy(&self, inst: &Inst, around: Surroundings) -> Option<Policy> {
        if self.plan.early.contains(inst.id) || inst.op.is_tasks() || !self.plan.reversed.contains(inst.id) {
            None
        } else if super::fixed_point::settles(inst) {
            Some(Policy::Settling)
        } else if let Some(mark) = mark(inst, &Op::Checkpoint) {
            Some(Policy::Marked(Some(mark.args[0]).filter(|n| !inst.regions[0].definitions().contains(n))))
        } else {
            let can_matter =
                || stepping::can_outgrow_its_data(self.linear, self.plan, inst, around.reruns > 0);
            (self.linear.has_budget && around.reruns < RERUN_DEPTH && can_matter())
                .then_some(Policy::Budgeted)
        }
    }

    fn checkpoint(&self, inst: &Inst, policy: Policy, inside: Surroundings) -> Option<Checkpoint> {
        let (f, written) = (&self.linear.function, Effects::of(&self.linear.function, inst).written);
        let (mut uses, mut put_back, mut undone) =
            (HashMap::<Zone, usize>::new(), Set::default(), Set::default());
        inst.walk(&mut |inner| {
            let kept = if let Op::Call(call) = &inner.op { kept_places(f, inner, call) } else { Vec::new() };
            for (k, (place, access)) in inner.accesses().enumerate() {
                let is_kept = kept.get(k) == Some(&true);
                if self.replay.has(f, place) && (access.writes || is_kept || !self.replay.is_once(f, inner)) {
                    *uses.entry(place.zone).or_default() += usize::from(killed(f, inner).is_none());
                }
                if is_kept || self.plan.reloaded.contains(inner.id) {
                    put_back.insert(place.zone);
                }
                if is_kept && access.writes {
                    undone.insert(place.zone);
                }
            }
            if self.plan.undone.contains(inner.id) {
                overwritten(f, inner).iter().for_each(|place| _ = undone.insert(place.zone));
            }
        });
        let used =
            || f.all_zones().filter(|zone| uses.contains_key(zone) && !self.linear.zones.contains(*zone));
        // The lengths of a vector count even so, as its shadow is given them in reverse.
        let is_scratch = |zone: Zone| {
            let is_confined = policy != Policy::Budgeted && uses[&zone] == self.usages[zone.index()].1;
            !f.zone(zone).ty.has_vectors()
                && takeover(f, &inst.regions[0], zone) == Some((Scratch::Emptied, true))
                && (is_confined && f.zone(zone).is_managed() || !undone.contains(zone))
        };
        let is_exposed = |zone: Zone| {
            !written.contains(zone)
                && !put_back.contains(zone)
                && Some(self.usages[zone.index()].0) > inside.start
        };
        let is_borrowed = |zone: Zone| {
            (written.contains(zone) || is_exposed(zone))
                && !undone.contains(zone)
                && (inside.is_early || !f.zone(zone).is_managed())
        };
        let checkpoint = Checkpoint {
            policy,
            state: used().filter(|&zone| written.contains(zone) && !is_scratch(zone)).collect(),
            exposed: used().filter(|&zone| is_exposed(zone)).collect(),
            borrowed: used().filter(|&zone| is_borrowed(zone)).collect(),
        };
        let mut saved = checkpoint.state.iter().chain(&checkpoint.exposed);
        let is_safe = saved.all(|&zone| can_save(f, zone) && !may_need_defaults(f, zone));
        (is_safe || policy != Policy::Budgeted).then_some(checkpoint)
    }
}
