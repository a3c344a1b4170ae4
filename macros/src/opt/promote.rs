//! Turns variables into SSA values: scalars, and small arrays, tuples and structs that are only ever indexed by constants.

use crate::analysis::effects::Effects;
use crate::ir::{Binary, Builder, Carried, Function, Inst, Length, Op, Place, Region, Step, Ty, Value, Zone};
use std::collections::BTreeMap;

/// The most scalars that one zone is split into.
const LEAF_LIMIT: usize = 36;

/// The types of the scalars in `ty`, in order, if there are few.
fn leaves(ty: &Ty) -> Option<Vec<Ty>> {
    let leaves = match ty {
        Ty::Array(element, Length::Known(length)) if *length <= LEAF_LIMIT => {
            vec![leaves(element)?; *length].concat()
        }
        _ if let Some(fields) = ty.fields() => {
            fields.iter().map(leaves).collect::<Option<Vec<_>>>()?.concat()
        }
        _ => vec![Some(ty).filter(|ty| ty.is_scalar())?.clone()],
    };
    (leaves.len() <= LEAF_LIMIT).then_some(leaves)
}

/// Which of its zone's scalars a place covers, if its indices are constant and in bounds.
fn covered(f: &Function, place: &Place) -> Option<std::ops::Range<usize>> {
    let (mut ty, mut first) = (f.zone(place.zone).ty.clone(), 0);
    for &step in &place.path {
        first += match (&ty, step) {
            (Ty::Array(element, Length::Known(length)), Step::Index(index)) => {
                usize::try_from(f.as_int(index)?).ok().filter(|index| index < length)?
                    * leaves(element)?.len()
            }
            (_, Step::Field(k)) => leaves(&Ty::Tuple(ty.fields()?.get(..k as usize)?.into()))?.len(),
            _ => return None,
        };
        ty = ty.project(step);
    }
    Some(first..first + leaves(&ty)?.len())
}

struct Promoter {
    leaves: BTreeMap<Zone, Vec<Ty>>,
    /// The current values of the zones that have been declared.
    current: BTreeMap<Zone, Vec<Value>>,
    replaced: Vec<Value>,
}

/// Returns whether anything changed.
pub fn run(f: &mut Function) -> bool {
    let mut candidates = BTreeMap::new();
    f.body.walk(&mut |inst| {
        for place in &inst.places {
            let zone = f.zone(place.zone);
            let entry = candidates
                .entry(place.zone)
                .or_insert_with(|| leaves(&zone.ty).filter(|_| zone.is_managed()));
            let is_simple = match inst.op {
                Op::Load | Op::Store | Op::Accumulate => f.place_ty(place).is_scalar(),
                ref op => matches!(op, Op::Reset | Op::Touch),
            };
            entry.take_if(|_| !is_simple || covered(f, place).is_none());
        }
    });
    let leaves: BTreeMap<_, _> =
        candidates.into_iter().filter_map(|(zone, leaves)| Some((zone, leaves?))).collect();
    if leaves.is_empty() {
        return false;
    }
    let mut promoter = Promoter {
        leaves,
        current: BTreeMap::new(),
        replaced: (0..f.values.len() as u32).map(Value).collect(),
    };
    f.rewrite(|b, body| promoter.region(b, body));
    true
}

impl Promoter {
    fn region(&mut self, b: &mut Builder, region: Region) -> Vec<Value> {
        for mut inst in region.insts {
            inst.map_operands(|value| self.replaced[value.0 as usize]);
            b.span = inst.span;
            if inst.places.first().is_some_and(|place| self.leaves.contains_key(&place.zone)) {
                self.access(b, &inst);
            } else if inst.regions.is_empty() {
                b.push(inst);
            } else {
                self.nested(b, inst);
            }
        }
        region.yields.iter().map(|value| self.replaced[value.0 as usize]).collect()
    }

    fn access(&mut self, b: &mut Builder, inst: &Inst) {
        let (zone, range) = (inst.places[0].zone, covered(b, &inst.places[0]).expect("checked before"));
        let types = &self.leaves[&zone];
        let values =
            self.current.entry(zone).or_insert_with(|| types.iter().map(|ty| b.zero(ty.clone())).collect());
        match inst.op {
            Op::Load => self.replaced[inst.result().0 as usize] = values[range.start],
            Op::Store => {
                values[range.start] = inst.args[0];
                let name = b.zone(zone).name.as_deref().map(Into::into);
                b.christen(inst.args[0], name);
            }
            Op::Accumulate => values[range.start] = b.binary(Binary::Add, values[range.start], inst.args[0]),
            Op::Reset => range.for_each(|k| values[k] = b.zero(types[k].clone())),
            _ => {}
        }
    }

    fn nested(&mut self, b: &mut Builder, mut inst: Inst) {
        // A zone's declaration comes before all its uses, so one that is not declared yet is local to a region.
        let (effects, mut changed, mut locals) = (Effects::of(b, &inst), Vec::new(), Vec::new());
        inst.walk(&mut |inner| {
            for zone in
                inner.places.iter().map(|place| place.zone).filter(|zone| self.leaves.contains_key(zone))
            {
                if !self.current.contains_key(&zone) {
                    locals.push(zone);
                } else if effects.written.contains(zone) {
                    changed.push(zone);
                }
            }
        });
        changed.sort();
        changed.dedup();
        let before = self.values(&changed);
        let fresh = |b: &mut Builder| {
            let leaves = changed.iter().flat_map(|zone| self.leaves[zone].iter().map(move |ty| (*zone, ty)));
            let leaf = |(zone, ty): (Zone, &Ty)| {
                let (name, value) = (b.zone(zone).name.as_deref().map(Into::into), b.new_value(ty.clone()));
                b.christen(value, name);
                value
            };
            leaves.map(leaf).collect::<Vec<_>>()
        };
        let (params, results) = (if inst.is_loop() { fresh(b) } else { before.clone() }, fresh(b));
        let mut ends = Vec::new();
        for region in &mut inst.regions {
            self.set_values(&changed, &params);
            let old = std::mem::take(region);
            *region = b.region(old.params.clone(), |b| self.region(b, old));
            ends.push(self.values(&changed));
            locals.iter().for_each(|zone| _ = self.current.remove(zone));
        }
        let mut after = before.clone();
        for k in (0..before.len())
            .filter(|&k| ends.iter().any(|end| end[k] != params[k]) || inst.op != Op::If)
            .collect::<Vec<_>>()
        {
            after[k] = results[k];
            if inst.is_loop() {
                inst.carry(Carried {
                    init: before[k],
                    param: params[k],
                    next: ends[0][k],
                    result: results[k],
                });
            } else {
                inst.regions.iter_mut().zip(&ends).for_each(|(arm, end)| arm.yields.push(end[k]));
                inst.results.push(results[k]);
            }
        }
        self.set_values(&changed, &after);
        b.push(inst);
    }

    fn values(&self, zones: &[Zone]) -> Vec<Value> {
        zones.iter().flat_map(|zone| &self.current[zone]).copied().collect()
    }

    fn set_values(&mut self, zones: &[Zone], values: &[Value]) {
        let mut values = values.iter().copied();
        for zone in zones {
            self.current.insert(*zone, values.by_ref().take(self.leaves[zone].len()).collect());
        }
    }
}
