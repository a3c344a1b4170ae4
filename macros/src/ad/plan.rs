//! The storage plan: for each primal value that the reverse sweep needs, whether to store it or to compute it again,
//! and which writes to undo so that loads can be repeated.
//!
//! Scalars are decided by a minimum cut, weighted by bytes and loop depth. Memory is decided zone by zone.

use super::Form;
use super::linearise::Linear;
use super::min_cut::{INFINITE, Network, SINK, SOURCE};
use crate::analysis::effects::reshapes;
use crate::analysis::recorded::{is_kept, kept_places, overwritten, to_be_recorded};
use crate::ir::{Function, Id, Inst, InstId, Op, Pass, Region, Set, Ty, Value, Zone, ZoneKind};
use std::collections::HashMap;

#[derive(Default)]
pub struct Plan {
    pub stored: Set<Value>,
    pub undone: Set<InstId>,
    /// The instructions that have a counterpart in the reverse sweep.
    pub reversed: Set<InstId>,
    /// The instructions that are reversed on the spot.
    pub early: Set<InstId>,
    /// The reads whose memory is put back for them.
    pub reloaded: Set<InstId>,
}

impl Plan {
    /// Whether anything inside `inst` goes on the tape.
    pub fn records(&self, inst: &Inst) -> bool {
        let is_reversed_call =
            |inner: &Inst| matches!(inner.op, Op::Call(_)) && self.reversed.contains(inner.id);
        inst.regions.iter().any(|region| {
            region.definitions().into_iter().any(|value| self.stored.contains(value))
                || region.any(&mut |inner| is_reversed_call(inner) || self.undone.contains(inner.id))
        })
    }
}

/// Where a value is defined, or an instruction stands.
#[derive(Clone, Copy, Default)]
struct Position {
    /// In the order of the text.
    order: usize,
    /// How many regions are around it, and how many of those are loops.
    regions: usize,
    loops: u32,
    /// Whether one of those loops ends before its reverse starts.
    is_taped: bool,
    /// Where the outermost such loop starts, or else `order`. Anything from there on may come later.
    earliest: usize,
}

impl Position {
    fn weight(self) -> u64 {
        8u64.pow(self.loops.min(10))
    }
}

struct Planner<'l> {
    linear: &'l Linear,
    f: &'l Function,
    form: Form,
    definitions: Vec<(Option<&'l Inst>, Position)>,
    insts: Vec<(&'l Inst, Position)>,
    /// For each zone, the instructions that write it.
    writers: Vec<Vec<(&'l Inst, Position)>>,
    /// The values that every reverse loop has anyway.
    free: Set<Value>,
    /// Reads of memory that can be repeated.
    repeatable: Set<InstId>,
    /// Those of them that rely on writes being undone.
    fragile: Set<InstId>,
    early: &'l Set<InstId>,
}

pub fn plan(linear: &Linear, form: Form, early: &Set<InstId>) -> Plan {
    let f = &linear.function;
    let mut planner = Planner {
        linear,
        f,
        form,
        definitions: vec![(None, Position::default()); f.values.len()],
        insts: Vec::new(),
        writers: vec![Vec::new(); f.zones.len()],
        free: Set::default(),
        repeatable: Set::default(),
        fragile: Set::default(),
        early,
    };
    planner.survey(&f.body, Position::default());
    planner.choose_repeatable();
    let inputs = linear.pattern.zones.len() - f.outputs;
    let is_promised = |zone: &Zone| {
        form == Form::Split
            && linear.shadows.contains_key(zone)
            && f.zone(*zone).kind == ZoneKind::Param(Pass::MUTABLE)
    };
    let promised = f.zone_params[..inputs].iter().copied().filter(is_promised).collect();
    // Undoing a write needs its indices, which may need more loads, which may need more writes undone.
    let mut plan = Plan { early: early.clone(), ..Plan::default() };
    let rereads = super::checkpoint::rereads(linear, form);
    loop {
        let needs = planner.needs(&mut plan);
        plan.reloaded = planner.cut(&needs, &mut plan);
        plan.reloaded.union(&rereads);
        if !plan.undone.union(&to_be_recorded(f, &plan.reloaded, &promised)) {
            return plan;
        }
    }
}

impl<'l> Planner<'l> {
    fn survey(&mut self, region: &'l Region, outer: Position) {
        region.params.iter().for_each(|param| self.definitions[param.index()] = (None, outer));
        for inst in &region.insts {
            let order = self.insts.len();
            let position =
                Position { order, earliest: if outer.is_taped { outer.earliest } else { order }, ..outer };
            self.insts.push((inst, position));
            inst.results.iter().for_each(|result| self.definitions[result.index()] = (Some(inst), position));
            inst.accesses()
                .filter(|(_, access)| access.writes)
                .for_each(|(place, _)| self.writers[place.zone.index()].push((inst, position)));
            if inst.is_loop() {
                self.free.insert(inst.counter());
            }
            if let Some(go) = last_test(self.f, inst) {
                self.free.insert(go);
            }
            let inner = Position {
                regions: position.regions + 1,
                loops: position.loops + u32::from(inst.is_loop()),
                is_taped: position.is_taped || inst.is_loop() && !self.early.contains(inst.id),
                ..position
            };
            inst.regions.iter().for_each(|region| self.survey(region, inner));
        }
    }

    /// The primal values that the transpose or the undoing of `inst` uses.
    fn uses(&self, inst: &'l Inst, undone: bool) -> Vec<Value> {
        let indices = inst.places.iter().flat_map(|place| place.values());
        match &inst.op {
            Op::If | Op::For { .. } => vec![inst.args[0]],
            Op::Loop => vec![inst.results[0]],
            _ if self.linear.is_linear(inst) => {
                inst.operands().filter(|&value| !self.linear.values.contains(value)).collect()
            }
            Op::Resize if undone => inst.operands().collect(),
            Op::Call(call) if undone || call.sweep == crate::ir::Sweep::Tangent => indices.collect(),
            _ if undone => indices.collect(),
            _ => Vec::new(),
        }
    }

    fn needs(&self, plan: &mut Plan) -> Vec<Value> {
        let mut needs = Vec::new();
        for &(inst, _) in self.insts.iter().rev() {
            let is_call = matches!(&inst.op, Op::Call(call) if call.sweep == crate::ir::Sweep::Tangent);
            let has_reversed = inst
                .regions
                .iter()
                .flat_map(|region| &region.insts)
                .any(|inner| plan.reversed.contains(inner.id));
            if is_call || has_reversed || self.linear.is_linear(inst) || plan.undone.contains(inst.id) {
                plan.reversed.insert(inst.id);
                needs.extend(self.uses(inst, plan.undone.contains(inst.id)));
            }
        }
        needs
    }

    /// Decides which loads are repeated rather than stored.
    fn choose_repeatable(&mut self) {
        let mut threatened: HashMap<Zone, Vec<(&Inst, Position)>> = HashMap::new();
        let last_uses = self.last_uses();
        for &(inst, position) in self.insts.iter().filter(|(inst, _)| {
            self.f.is_pure(inst) && !inst.places.is_empty() && !self.linear.is_linear(inst)
        }) {
            let Some(&last_use) = last_uses.get(&inst.result()).filter(|_| {
                inst.places.iter().all(|place| is_available(self.f, self.linear, self.form, place))
            }) else {
                continue;
            };
            let changes = |&&(writer, _): &&(&Inst, Position)| {
                inst.op != Op::Len || (0..writer.places.len()).any(|k| reshapes(self.f, writer, k))
            };
            let written_in = |from: usize, to: usize| {
                inst.places.iter().any(|place| {
                    let writers = &self.writers[place.zone.index()];
                    let later = &writers[writers.partition_point(|(_, at)| at.order < from)..];
                    later.iter().take_while(|(_, at)| at.order <= to).any(|writer| changes(&writer))
                })
            };
            if !written_in(position.earliest, usize::MAX) {
                self.repeatable.insert(inst.id);
            } else if inst.op == Op::Load && !written_in(position.order, last_use) {
                threatened.entry(inst.places[0].zone).or_default().push((inst, position));
            }
        }
        let mut passed_on = Set::default();
        for (inst, _) in &self.insts {
            let Op::Call(call) = &inst.op else { continue };
            inst.places
                .iter()
                .zip(kept_places(self.f, inst, call))
                .filter(|(_, kept)| *kept)
                .for_each(|(place, _)| _ = passed_on.insert(place.zone));
        }
        for (zone, loads) in threatened {
            let first = loads.iter().map(|(_, at)| at.earliest).min().unwrap_or(0);
            let writers = self.writers[zone.index()].iter().filter(|(_, at)| at.order >= first);
            // An undone write costs a load and a store on top of its slot. One that is no `Store` saves a whole range.
            let undoing: u64 = writers
                .map(|(writer, at)| {
                    2 * at.weight() * if matches!(writer.op, Op::Store | Op::Accumulate) { 1 } else { 4 }
                })
                .sum();
            let is_undone_anyway = passed_on.contains(zone)
                || self.form == Form::Split && matches!(self.f.zone(zone).kind, ZoneKind::Param(_));
            if is_undone_anyway || undoing <= loads.iter().map(|(_, at)| at.weight()).sum() {
                loads.iter().for_each(|(load, _)| _ = self.fragile.insert(load.id));
            }
        }
        self.repeatable.union(&self.fragile);
    }

    /// For each value that the reverse sweep may need, the end of the last instruction in its own region that leads to a use.
    /// It would be recomputed there.
    fn last_uses(&self) -> HashMap<Value, usize> {
        let mut last_uses = HashMap::new();
        self.note_uses(&self.f.body, &mut self.insts.len(), &mut Vec::new(), &mut last_uses);
        last_uses
    }

    /// Walks backward. `ends` holds the end of each enclosing instruction.
    fn note_uses(
        &self,
        region: &'l Region,
        order: &mut usize,
        ends: &mut Vec<usize>,
        last_uses: &mut HashMap<Value, usize>,
    ) {
        for inst in region.insts.iter().rev() {
            ends.push(*order - 1);
            inst.regions.iter().rev().for_each(|inner| self.note_uses(inner, order, ends, last_uses));
            *order -= 1;
            let may_be_undone = inst.regions.is_empty() && !overwritten(self.f, inst).is_empty();
            let mut uses: Vec<_> =
                self.uses(inst, may_be_undone).into_iter().map(|value| (value, 0)).collect();
            if let Some(&later) =
                inst.results.first().and_then(|result| last_uses.get(result)).filter(|_| self.f.is_pure(inst))
            {
                uses.extend(inst.operands().map(|value| (value, later)));
            }
            for (value, later) in uses {
                let end =
                    ends.get(self.definitions[value.index()].1.regions).copied().unwrap_or(0).max(later);
                last_uses.entry(value).and_modify(|last| *last = end.max(*last)).or_insert(end);
            }
            ends.pop();
        }
    }

    /// Chooses the values to store, and returns the fragile loads that are repeated for the others.
    fn cut(&self, needs: &[Value], plan: &mut Plan) -> Set<InstId> {
        let mut network = Network::new();
        // Each value has two nodes: on the source's side they mean "is needed" and "is recomputed".
        let mut nodes: HashMap<Value, [usize; 2]> = HashMap::new();
        let mut pending: Vec<_> = needs.iter().map(|&value| (SOURCE, value)).collect();
        while let Some((user, value)) = pending.pop() {
            if self.f.constant(value).is_some() || self.free.contains(value) {
                continue;
            }
            let [needed, _] = *nodes.entry(value).or_insert_with(|| {
                let (needed, recomputed) = (network.node(), network.node());
                let (inst, position) = self.definitions[value.index()];
                let inst = inst.filter(|inst| {
                    self.f.is_pure(inst) && (inst.places.is_empty() || self.repeatable.contains(inst.id))
                });
                network.edge(needed, recomputed, self.storing_cost(value, position));
                network.edge(
                    recomputed,
                    SINK,
                    inst.map_or(INFINITE, |inst| recomputing_cost(self.f, inst) * position.weight()),
                );
                pending
                    .extend(inst.into_iter().flat_map(Inst::operands).map(|operand| (recomputed, operand)));
                [needed, recomputed]
            });
            network.edge(user, needed, INFINITE);
        }
        let sides = network.cut();
        plan.stored = nodes
            .iter()
            .filter(|(_, pair)| sides[pair[0]] && !sides[pair[1]])
            .map(|(&value, _)| value)
            .collect();
        let recomputed = nodes
            .iter()
            .filter(|(_, pair)| sides[pair[1]])
            .filter_map(|(value, _)| self.definitions[value.index()].0);
        recomputed.map(|inst| inst.id).filter(|&id| self.fragile.contains(id)).collect()
    }

    fn storing_cost(&self, value: Value, position: Position) -> u64 {
        match self.f.ty(value) {
            ty if !ty.is_scalar() => INFINITE,
            // It simply stays in its variable.
            _ if self.form == Form::Joint && !position.is_taped => 0,
            ty => (4 + ty.tape_bytes() / 2) * TICKS * position.weight(),
        }
    }
}

/// Whether the reverse sweep has the place at all.
pub fn is_available(f: &Function, linear: &Linear, form: Form, place: &crate::ir::Place) -> bool {
    let (zone, data) = (place.zone, f.zone(place.zone));
    match data.kind {
        // Nothing puts a sealed field back.
        _ if f.is_sealed(place) => form == Form::Joint && data.kind == ZoneKind::Param(Pass::SHARED),
        ZoneKind::Param(pass) if form == Form::Split => {
            is_kept(&data.ty, pass, linear.shadows.contains_key(&zone))
        }
        ZoneKind::Param(pass) => data.ty.is_plain() || !pass.mutable,
        ZoneKind::Constant(_) => true,
        _ => data.is_managed(),
    }
}

/// Costs are in this many parts of a cycle.
const TICKS: u64 = 64;

/// Integers and conditions count for next to nothing, so that no loop's control is taped.
/// Lanes do eight operations in the time of one, but move eight times the bytes.
fn recomputing_cost(f: &Function, inst: &Inst) -> u64 {
    let cost = inst.op.cost() * TICKS;
    match *f.ty(inst.result()) {
        Ty::Lanes(_, width) if inst.op.cost() >= crate::ir::methods::LIBRARY_CALL || is_gather(f, inst) => {
            cost.max(2 * TICKS) * u64::from(width)
        }
        Ty::Lanes(_, width) => cost * u64::from(width) / 4,
        _ if inst.args.iter().chain(&inst.results).any(|&value| f.ty(value).is_float()) => cost,
        _ => 1,
    }
}

fn is_gather(f: &Function, inst: &Inst) -> bool {
    inst.places
        .iter()
        .flat_map(|place| &place.path)
        .any(|step| matches!(*step, crate::ir::Step::Strided(_, stride, _) if f.as_int(stride) != Some(1)))
}

/// A `Loop`'s own test, which holds in every iteration but the last.
pub fn last_test(f: &Function, inst: &Inst) -> Option<Value> {
    let body = inst.regions.first().filter(|_| inst.op == Op::Loop)?;
    Some(body.yields[0])
        .filter(|&go| f.constant(go).is_none() && body.insts.iter().any(|inner| inner.results.contains(&go)))
}
