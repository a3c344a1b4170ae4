//! Loads that lanes need not repeat.
//!
//! Elements that are far apart, and that an inner loop reads again and again, are *packed* side by side once for
//! each block. Neighbouring loads, as in a stencil, form a *window*: one is made, and the others slide along it.
//! Their adjoints then add up in registers, where they would stall on overlapping stores.

use super::survey::Survey;
use crate::analysis::activity::Activity;
use crate::analysis::polynomial::Polynomial;
use crate::ir::{Inst, InstId, Op, Place, Region, Step, Value};
use std::collections::{BTreeMap, HashMap};

/// In a pack's indices, the position in the pack.
pub const POSITION: Value = Value(u32::MAX);

/// A place whose indices are replaced by these polynomials.
#[derive(Clone)]
pub struct Pattern {
    pub place: Place,
    pub indices: Vec<Polynomial>,
}

#[derive(Default)]
pub struct Reuse {
    /// Each with its length.
    pub packs: Vec<(Pattern, Value)>,
    /// The pack of a load, and its position there.
    pub packed: HashMap<InstId, (usize, Value)>,
    /// The foremost load of each window, and how many follow it.
    pub windows: Vec<(Pattern, usize)>,
    /// The window of a load, and how far it is behind the foremost.
    pub windowed: HashMap<InstId, (usize, usize)>,
}

impl Pattern {
    /// The same without its indices.
    fn outline(&self) -> Place {
        let mut outline = self.place.clone();
        outline.map_values(|_| POSITION);
        outline
    }

    /// The element that is `lag` places earlier.
    pub fn behind(&self, lag: i128) -> Self {
        let mut earlier = self.clone();
        earlier.indices.last_mut().into_iter().for_each(|index| *index = &*index + -lag);
        earlier
    }
}

impl Reuse {
    pub fn new(inst: &Inst, survey: &Survey, activity: &Activity) -> Self {
        let mut reuse = Self::default();
        if crate::opt::is_enabled("packs") {
            reuse.find_packs(&inst.regions[0], survey, &mut Vec::new());
        }
        if crate::opt::is_enabled("windows") {
            reuse.find_windows(&inst.regions[0], survey, activity);
        }
        reuse
    }

    pub fn packed_len(&self, load: &Inst) -> Option<Value> {
        self.packed.get(&load.id).map(|&(pack, _)| self.packs[pack].1)
    }

    fn find_packs<'i>(&mut self, region: &'i Region, survey: &Survey, loops: &mut Vec<&'i Inst>) {
        for inst in &region.insts {
            loops.extend(inst.is_loop().then_some(inst));
            inst.regions.iter().for_each(|inner| self.find_packs(inner, survey, loops));
            loops.pop_if(|last| last.id == inst.id);
            let Some(mut pattern) =
                pattern(inst, survey).filter(|it| loops.len() > 1 && !survey.is_contiguous(&it.place))
            else {
                continue;
            };
            let moves = |inner: &&&Inst| pattern.indices.iter().any(|index| index.mentions(inner.counter()));
            let Some(inner) = loops.iter().find(moves) else { continue };
            let (counter, len) = (inner.counter(), inner.args[0]);
            pattern.indices.iter_mut().for_each(|index| *index = index.at(counter, &POSITION.into()));
            if is_closed(&pattern, survey) && !survey.nest.inside.contains(len) {
                let is_same = |(other, other_len): &(Pattern, Value)| {
                    (other.outline(), &other.indices, *other_len)
                        == (pattern.outline(), &pattern.indices, len)
                };
                let pack = self.packs.iter().position(is_same).unwrap_or_else(|| {
                    self.packs.push((pattern.clone(), len));
                    self.packs.len() - 1
                });
                self.packed.insert(inst.id, (pack, counter));
            }
        }
    }

    fn find_windows(&mut self, body: &Region, survey: &Survey, activity: &Activity) {
        // Each row of memory, with its loads by their offset.
        let mut rows: Vec<(Pattern, BTreeMap<i128, InstId>)> = Vec::new();
        for inst in &body.insts {
            let is_fit = |pattern: &Pattern| {
                activity.is_active(inst.result())
                    && survey.is_contiguous(&pattern.place)
                    && is_closed(pattern, survey)
            };
            let Some(pattern) = pattern(inst, survey).filter(is_fit) else { continue };
            let index = pattern.indices.last().filter(|index| index.denominator() == 1);
            let Some(offset) =
                index.map(|index| index.terms().find(|term| term.0.is_empty()).map_or(0, |term| term.1))
            else {
                continue;
            };
            let row = pattern.behind(offset);
            match rows
                .iter_mut()
                .find(|(other, _)| other.indices == row.indices && other.outline() == row.outline())
            {
                Some((_, loads)) => _ = loads.insert(offset, inst.id),
                None => rows.push((row, [(offset, inst.id)].into())),
            }
        }
        for (row, loads) in rows {
            let loads: Vec<_> = loads.into_iter().rev().collect();
            for run in loads.chunk_by(|a, b| a.0 == b.0 + 1).filter(|run| run.len() > 1) {
                self.windowed
                    .extend(run.iter().enumerate().map(|(lag, &(_, id))| (id, (self.windows.len(), lag))));
                self.windows.push((row.behind(-run[0].0), run.len() - 1));
            }
        }
    }
}

/// For a load that differs between lanes, from memory that the loop does not change.
fn pattern(inst: &Inst, survey: &Survey) -> Option<Pattern> {
    let place = inst.places.first().filter(|place| inst.op == Op::Load && survey.is_varying(place))?;
    let is_affine = |step: &Step| match *step {
        Step::Index(index) => survey.stride(index).is_some(),
        step => matches!(step, Step::Field(_) | Step::Deref),
    };
    let is_fit = !survey.effects.written.contains(place.zone) && !survey.indirect.contains(inst);
    (is_fit && place.path.iter().all(is_affine)).then(|| Pattern {
        place: place.clone(),
        indices: place.values().map(|index| survey.nest.evolution.of(index)).collect(),
    })
}

/// Whether the indices can be computed at the start of a block.
fn is_closed(pattern: &Pattern, survey: &Survey) -> bool {
    let mut atoms = pattern.indices.iter().flat_map(Polynomial::atoms);
    atoms.all(|atom| atom == survey.nest.counter || !survey.nest.inside.contains(atom))
}
