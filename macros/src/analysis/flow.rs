//! Dataflow over regions, for facts that hold of a set of zones at each point.

use crate::ir::{Inst, InstId, Op, Region, Set, Value, Zone};
use std::collections::HashMap;

/// A monotone problem, whose sets are joined by union.
pub trait Flow {
    const BACKWARD: bool;

    /// Steps `state` over an instruction without regions.
    fn transfer(&mut self, inst: &Inst, state: &mut Set<Zone>);

    /// The value `from` may become the value `to`, at the edge of a region.
    fn link(&mut self, _from: Value, _to: Value) {}

    /// Grows whenever the problem learns something about a value.
    fn progress(&self) -> usize {
        0
    }
}

/// Runs `flow` to its fixed point, and returns the state at the far end.
///
/// The whole function is repeated, rather than each loop, so that the work does not multiply with depth.
pub fn solve<F: Flow>(flow: &mut F, body: &Region, start: &Set<Zone>) -> Set<Zone> {
    let mut solver = Solver { flow, heads: HashMap::new(), changed: false };
    loop {
        let (mut state, progress) = (start.clone(), solver.flow.progress());
        solver.region(body, &mut state);
        let repeats = !solver.heads.is_empty() && solver.flow.progress() != progress;
        if !std::mem::take(&mut solver.changed) && !repeats {
            return state;
        }
    }
}

struct Solver<'f, F> {
    flow: &'f mut F,
    /// The state at the head of each loop.
    heads: HashMap<InstId, Set<Zone>>,
    changed: bool,
}

impl<F: Flow> Solver<'_, F> {
    fn region(&mut self, region: &Region, state: &mut Set<Zone>) {
        if F::BACKWARD {
            region.insts.iter().rev().for_each(|inst| self.inst(inst, state));
        } else {
            region.insts.iter().for_each(|inst| self.inst(inst, state));
        }
    }

    fn inst(&mut self, inst: &Inst, state: &mut Set<Zone>) {
        if inst.regions.is_empty() {
            return self.flow.transfer(inst, state);
        }
        self.links(inst);
        if inst.op == Op::If {
            let mut other = state.clone();
            self.region(&inst.regions[0], state);
            self.region(&inst.regions[1], &mut other);
            state.union(&other);
        } else {
            let mut head = self.heads.remove(&inst.id).unwrap_or_default();
            head.union(state);
            *state = head.clone();
            self.region(&inst.regions[0], state);
            self.changed |= head.union(state);
            *state = head.clone();
            self.heads.insert(inst.id, head);
        }
        self.links(inst);
    }

    fn links(&mut self, inst: &Inst) {
        if inst.op == Op::If {
            for arm in &inst.regions {
                arm.yields.iter().zip(&inst.results).for_each(|(&from, &to)| self.flow.link(from, to));
            }
            return;
        }
        for carried in inst.carried() {
            for from in [carried.init, carried.next] {
                self.flow.link(from, carried.param);
                self.flow.link(from, carried.result);
            }
        }
    }
}
