//! What has to be known of a loop before it is widened: which values differ between lanes, which memory each
//! iteration has to itself, and how the rest of memory is reached.

use super::indirect::Indirect;
use super::reuse::Reuse;
use crate::analysis::activity::Activity;
use crate::analysis::dependence::Nest;
use crate::analysis::effects::Effects;
use crate::analysis::evolution::Evolution;
use crate::analysis::polynomial::Polynomial;
use crate::analysis::scratch::{Scratch, takeover};
use crate::ir::{Function, Inst, Op, Place, Region, Set, Step, Ty, Value, Zone};
use std::collections::BTreeMap;

pub struct Survey<'e> {
    pub nest: Nest<'e>,
    pub width: u8,
    pub varying: Set<Value>,
    pub scratch: BTreeMap<Zone, Scratch>,
    pub scratch_outlives: bool,
    pub effects: Effects,
    pub indirect: Indirect,
    pub reuse: Reuse,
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
        activity: &Activity,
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
                && !inner
                    .places
                    .iter()
                    .any(|place| f.zone(place.zone).ty.any(&|ty| matches!(ty, Ty::Lanes(..))))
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
            effects: Effects::of(f, inst),
            indirect: Indirect::default(),
            reuse: Reuse::default(),
        };
        let own_readers = readers(f, body);
        for zone in
            f.all_zones().filter(|&zone| survey.effects.written.contains(zone) && f.zone(zone).is_managed())
        {
            let holds_floats = !f
                .zone(zone)
                .ty
                .any(&|ty| ty.is_scalar() && !ty.is_float() || ty.record().is_some() || ty.is_enum());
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
                break;
            }
        }
        survey.indirect = Indirect::new(f, inst, &survey)?;
        survey.reuse = Reuse::new(inst, &survey, activity);
        Some(survey)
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

    /// Whether every load is made where it stands.
    pub fn is_direct(&self) -> bool {
        self.reuse.packs.is_empty() && self.reuse.windows.is_empty() && self.indirect.is_empty()
    }

    /// Whether the lanes of a varying place are neighbours in memory.
    pub fn is_contiguous(&self, place: &Place) -> bool {
        let (last, rest) = place.path.split_last().expect("a varying place has an index");
        let is_unit = |index: Value| self.stride(index).and_then(|stride| stride.as_constant()) == Some(1);
        matches!(*last, Step::Index(index) if is_unit(index)) && !self.is_varying(&place.prefix(rest.len()))
    }
}
