//! What has to be known of a loop before it is widened: which values differ between lanes, which memory each
//! iteration has to itself, whether lanes pay, and what must hold at run time.

use crate::analysis::activity::Activity;
use crate::analysis::dependence::{Condition, Nest};
use crate::analysis::effects::Effects;
use crate::analysis::evolution::Evolution;
use crate::analysis::polynomial::Polynomial;
use crate::analysis::scratch::{Scratch, takeover};
use crate::ir::methods::LIBRARY_CALL;
use crate::ir::{Builder, Function, Inst, Op, Place, Region, Set, Step, Value, Zone};
use std::collections::BTreeMap;

/// The longest scratch vector that is given a copy for each lane.
const SCRATCH_LIMIT: i128 = 4096;

/// The most accesses to one written zone that are tested against each other.
const ACCESS_LIMIT: usize = 64;

pub struct Survey<'e> {
    pub nest: Nest<'e>,
    pub width: u8,
    pub varying: Set<Value>,
    pub scratch: BTreeMap<Zone, Scratch>,
    pub scratch_outlives: bool,
}

/// How many instructions depend on what earlier ones left in a zone.
#[derive(Clone, Copy, Default)]
pub struct Readers {
    of_content: usize,
    of_shape: usize,
}

/// For each zone, its readers in `region`.
pub fn readers(f: &Function, region: &Region) -> Vec<Readers> {
    let mut readers = vec![Readers::default(); f.zones.len()];
    region.walk(&mut |inst| {
        for (place, access) in inst.accesses() {
            readers[place.zone.0 as usize].of_content += usize::from(access.reads);
            readers[place.zone.0 as usize].of_shape += usize::from(f.zone(place.zone).ty.has_vectors());
        }
    });
    readers
}

/// Whether `region` uses a length in `zone` for anything but the next change of it.
fn observes_length(region: &Region, zone: Zone) -> bool {
    let (mut lengths, mut resizes, mut uses) = (Vec::new(), 0, 0);
    region.walk(&mut |inst| match inst.op {
        Op::Len if inst.places[0].zone == zone => lengths.push(inst.result()),
        Op::Resize => resizes += usize::from(lengths.contains(&inst.args[1])),
        _ => {}
    });
    region.uses(&mut |value| uses += usize::from(lengths.contains(&value)));
    uses > resizes
}

impl<'e> Survey<'e> {
    pub fn new(
        f: &Function,
        inst: &Inst,
        evolution: &'e Evolution,
        width: u8,
        all_readers: &[Readers],
    ) -> Option<Self> {
        let body = &inst.regions[0];
        let is_supported = |inner: &Inst| {
            let is_memory = matches!(
                inner.op,
                Op::Store | Op::Accumulate | Op::Touch | Op::Reset | Op::Resize | Op::Check(_)
            );
            (f.is_pure(inner) || is_memory || inner.op == Op::If || inner.op == Op::FOR)
                && !f.has_lanes(inner)
        };
        if body.any(&mut |inner| !is_supported(inner)) {
            return None;
        }
        let mut survey = Self {
            nest: Nest::new(evolution, inst),
            width,
            varying: body.params.iter().copied().collect(),
            scratch: BTreeMap::new(),
            scratch_outlives: false,
        };
        let (effects, own_readers) = (Effects::of(f, inst), readers(f, body));
        for zone in f.all_zones().filter(|&zone| effects.written.contains(zone) && f.zone(zone).is_managed())
        {
            let holds_floats = !f.zone(zone).ty.any(&|ty| ty.is_scalar() && !ty.is_float());
            let Some((scratch, always)) = takeover(f, body, zone).filter(|_| holds_floats) else { continue };
            let (own, all, is_emptied) =
                (own_readers[zone.0 as usize], all_readers[zone.0 as usize], scratch == Scratch::Emptied);
            let outlives = own.of_content < all.of_content || is_emptied && own.of_shape < all.of_shape;
            if (always || !outlives) && !(is_emptied && observes_length(body, zone)) {
                survey.scratch.insert(zone, scratch);
                survey.scratch_outlives |= outlives;
            }
        }
        loop {
            let known = survey.varying.len();
            survey.spread(body);
            if survey.varying.len() == known {
                return Some(survey);
            }
        }
    }

    fn spread(&mut self, region: &Region) {
        for inst in &region.insts {
            inst.regions.iter().for_each(|inner| self.spread(inner));
            let mut flows = Vec::new();
            if inst.is_loop() {
                flows.extend(
                    inst.carried().flat_map(|c| [(c.init, c.param), (c.next, c.param), (c.param, c.result)]),
                );
            } else {
                flows.extend(
                    inst.regions
                        .iter()
                        .flat_map(|arm| arm.yields.iter().copied().zip(inst.results.iter().copied())),
                );
                flows.extend(
                    inst.operands()
                        .flat_map(|operand| inst.results.iter().map(move |&result| (operand, result))),
                );
            }
            if inst.op == Op::Load && self.scratch.contains_key(&inst.places[0].zone) {
                self.varying.insert(inst.result());
            }
            for (from, to) in flows {
                if self.varying.contains(from) {
                    self.varying.insert(to);
                }
            }
        }
    }

    /// How much an integer grows from lane to lane, if that is the same for all lanes.
    pub fn stride(&self, value: Value) -> Option<Polynomial> {
        let polynomial = self.nest.evolution.of(value);
        let is_uniform = |atom: Value| !self.varying.contains(atom);
        let is_affine = polynomial.is_tame()
            && polynomial.atoms().all(|atom| atom == self.nest.counter || is_uniform(atom));
        is_affine.then(|| polynomial.step(self.nest.counter)).filter(|stride| stride.atoms().all(is_uniform))
    }

    pub fn is_varying(&self, place: &Place) -> bool {
        place.values().any(|index| self.varying.contains(index))
    }

    /// Whether there is active arithmetic, and enough of it to pay for the lanes that must be moved one by one.
    pub fn pays(&self, f: &Function, inst: &Inst, activity: &Activity) -> bool {
        let (mut arithmetic, mut gathers, mut is_active) = (0.0, 0.0, false);
        walk_weighted(&inst.regions[0], 1.0, &mut |inner, weight| match inner.places.first() {
            Some(place) if inner.op != Op::Touch && self.is_varying(place) => {
                let is_contiguous =
                    |index: Value| self.stride(index).and_then(|stride| stride.as_constant()) == Some(1);
                let (last, rest) = place.path.split_last().expect("a varying place has an index");
                let is_fixed = !self.is_varying(&place.prefix(rest.len()));
                gathers += if matches!(*last, Step::Index(index) if is_fixed && is_contiguous(index)) {
                    0.0
                } else {
                    weight
                };
                arithmetic += if inner.op == Op::Accumulate { weight } else { 0.0 };
            }
            None if inner.op.is_pure()
                && self.varying.contains(inner.result())
                && f.ty(inner.result()).is_float() =>
            {
                arithmetic += if inner.op.cost() < LIBRARY_CALL { weight } else { 0.0 };
                is_active |= activity.is_active(inner.result());
            }
            _ => {}
        });
        let accumulates =
            inst.regions[0].any(&mut |inner| inner.op == Op::Accumulate && activity.is_active(inner.args[0]));
        (is_active || accumulates) && arithmetic >= 4.0 * gathers
    }

    /// What must hold for blocks to behave as the scalar loop does. Appends the lengths that it mentions.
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
                    self.nest.ordered(&len, &SCRATCH_LIMIT.into()),
                ]);
            }
        }
        let mut accesses: BTreeMap<Zone, Vec<&Inst>> = BTreeMap::new();
        body.walk(&mut |inner| match inner.places.first() {
            Some(place)
                if !self.scratch.contains_key(&place.zone) && !matches!(inner.op, Op::Touch | Op::Len) =>
            {
                accesses.entry(place.zone).or_default().push(inner)
            }
            Some(place) if inner.op == Op::Resize => {
                let keeps_filling = self.scratch[&place.zone] == Scratch::Emptied;
                conditions.push(if keeps_filling {
                    self.nest.ordered(&self.nest.evolution.of(inner.args[0]), &SCRATCH_LIMIT.into())
                } else {
                    Condition::NEVER
                });
            }
            _ => {}
        });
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
        Some(Condition::all(conditions)).filter(|guard| *guard != Condition::NEVER)
    }

    /// Adds the conditions under which no varying instruction panics, nor, if `strictly`, any other.
    fn rule_out_panics(
        &self,
        b: &mut Builder,
        region: &Region,
        strictly: bool,
        conditions: &mut Vec<Condition>,
    ) -> Option<()> {
        for inst in &region.insts {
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

/// Visits each instruction with an estimate of how often it runs.
fn walk_weighted(region: &Region, weight: f64, visit: &mut impl FnMut(&Inst, f64)) {
    for inst in &region.insts {
        visit(inst, weight);
        inst.regions.iter().for_each(|inner| {
            walk_weighted(inner, if inst.is_loop() { 8.0 * weight } else { weight }, visit)
        });
    }
}
