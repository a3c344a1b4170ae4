//! What must hold, ahead of a loop, for its blocks to behave as the scalar loop does.

use super::survey::Survey;
use crate::analysis::dependence::Condition;
use crate::analysis::polynomial::Polynomial;
use crate::analysis::scratch::Scratch;
use crate::ir::{Builder, Inst, Op, Place, Region, Value, Zone};
use std::collections::BTreeMap;

/// The longest scratch vector that is given a copy for each lane.
const SCRATCH_LIMIT: i128 = 4096;

/// The most accesses to one written zone that are tested against each other.
const ACCESS_LIMIT: usize = 64;

/// Varying integers are compared as floats, which is exact far beyond this.
const COMPARISON_LIMIT: i128 = 1 << 30;

impl Survey<'_> {
    /// Appends the lengths that the guard mentions.
    pub fn guard(&self, b: &mut Builder, inst: &Inst) -> Option<Condition> {
        let body = &inst.regions[0];
        // A panic that all lanes share happens in the first block, and shows only if that has written to a parameter.
        let is_observed = body.any(&mut |inner| {
            inner.accesses().any(|(place, access)| access.writes && !b.zone(place.zone).is_managed())
        });
        let mut conditions = vec![Condition::NotNegative(inst.args[0].into())];
        self.rule_out_panics(b, body, is_observed, &mut conditions)?;
        for (&zone, &scratch) in &self.scratch {
            if let Scratch::Filled(count) = scratch {
                let len = Polynomial::from(b.len(zone.into()));
                conditions.extend([
                    self.nest.ordered(&len, &self.nest.evolution.of(count)),
                    self.fits_scratch(&len),
                ]);
            }
        }
        let mut insts = Vec::new();
        body.walk(&mut |inner| insts.extend((!self.indirect.contains(inner)).then_some(inner)));
        for inner in &insts {
            self.limits(b, inner, &mut conditions)?;
        }
        self.independence(&insts, &mut conditions)?;
        Some(Condition::all(conditions)).filter(|guard| *guard != Condition::NEVER)
    }

    fn fits_scratch(&self, len: &Polynomial) -> Condition {
        self.nest.ordered(len, &SCRATCH_LIMIT.into())
    }

    /// Adds the bounds on sizes that widening `inst` relies on.
    fn limits(&self, b: &mut Builder, inst: &Inst, conditions: &mut Vec<Condition>) -> Option<()> {
        let of = |value: Value| self.nest.evolution.of(value);
        match inst.op {
            Op::Resize if *self.scratch.get(&inst.places[0].zone)? == Scratch::Emptied => {
                conditions.push(self.fits_scratch(&of(inst.args[0])));
            }
            Op::Resize => return None,
            Op::Binary(binary) if binary.is_comparison() && b.ty(inst.args[0]).is_int() => {
                for &arg in inst.args.iter().filter(|&&arg| self.varying.contains(arg)) {
                    // As far as a polynomial goes, a huge unsigned number is negative.
                    let unsigned =
                        of(arg).atoms().filter(|&atom| !self.nest.inside.contains(atom)).collect::<Vec<_>>();
                    conditions.extend(unsigned.into_iter().map(|atom| Condition::NotNegative(atom.into())));
                    conditions.push(self.nest.ordered(&of(arg), &COMPARISON_LIMIT.into()));
                    conditions.push(self.nest.not_negative(&of(arg)));
                }
            }
            _ if self.reuse.windowed.contains_key(&inst.id) => conditions.push(self.nest.succeeds(b, inst)?),
            _ => {
                if let Some(len) = self.reuse.packed_len(inst) {
                    conditions.extend([self.nest.succeeds(b, inst)?, self.fits_scratch(&len.into())]);
                }
            }
        }
        Some(())
    }

    /// Adds the dependence test for each pair of accesses to shared memory.
    fn independence(&self, insts: &[&Inst], conditions: &mut Vec<Condition>) -> Option<()> {
        let mut accesses: BTreeMap<Zone, Vec<&Inst>> = BTreeMap::new();
        for &inst in insts.iter().filter(|inst| !matches!(inst.op, Op::Touch | Op::Len)) {
            if let Some(place) = inst.places.first().filter(|place| !self.scratch.contains_key(&place.zone)) {
                accesses.entry(place.zone).or_default().push(inst);
            }
        }
        for users in accesses.values().filter(|users| users.iter().any(|user| user.op.access(0).writes)) {
            if users.len() > ACCESS_LIMIT {
                return None;
            }
            for (k, first) in users.iter().enumerate() {
                // A sum into one fixed element keeps its order, so it does not conflict with itself.
                let is_sum = first.op == Op::Accumulate
                    && !first.places[0].values().any(|index| self.nest.inside.contains(index));
                let conflicts = users[k + usize::from(is_sum)..]
                    .iter()
                    .filter(|second| first.op.access(0).writes || second.op.access(0).writes);
                conditions.extend(conflicts.map(|second| {
                    self.nest.independent(&first.places[0], &second.places[0], self.width.into())
                }));
            }
        }
        Some(())
    }

    /// Adds the conditions under which no varying instruction panics, nor, if `strictly`, any other.
    fn rule_out_panics(
        &self,
        b: &mut Builder,
        region: &Region,
        strictly: bool,
        conditions: &mut Vec<Condition>,
    ) -> Option<()> {
        for inst in region.insts.iter().filter(|inst| !self.indirect.contains(inst)) {
            // Both arms of a varying branch run.
            let diverges = inst.op == Op::If && self.varying.contains(inst.args[0]);
            inst.regions
                .iter()
                .try_for_each(|inner| self.rule_out_panics(b, inner, strictly || diverges, conditions))?;
            let can_fail = inst.may_panic
                || inst.regions.is_empty()
                    && inst.op != Op::Resize
                    && !crate::opt::simplify::is_speculable(b, inst)
                    && strictly;
            if can_fail && (strictly || inst.operands().any(|operand| self.varying.contains(operand))) {
                let is_resized = |place: &Place| {
                    self.scratch.get(&place.zone) == Some(&Scratch::Emptied)
                        && b.zone(place.zone).ty.has_vectors()
                };
                if inst.places.iter().any(is_resized) {
                    return None;
                }
                conditions.push(self.nest.succeeds(b, inst)?);
            }
        }
        Some(())
    }
}
