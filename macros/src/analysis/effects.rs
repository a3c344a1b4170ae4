//! Which zones a piece of code reads, writes and reshapes.

use crate::ir::{Function, Inst, Op, Region, Set, Zone};

#[derive(Default)]
pub struct Effects {
    pub read: Set<Zone>,
    pub written: Set<Zone>,
    /// Zones in which the length of a vector may change.
    pub reshaped: Set<Zone>,
}

impl Effects {
    pub fn of(f: &Function, inst: &Inst) -> Self {
        let mut effects = Self::default();
        inst.walk(&mut |inst| effects.add(f, inst));
        effects
    }

    pub fn of_region(f: &Function, region: &Region) -> Self {
        let mut effects = Self::default();
        region.walk(&mut |inst| effects.add(f, inst));
        effects
    }

    fn add(&mut self, f: &Function, inst: &Inst) {
        for (k, (place, access)) in inst.accesses().enumerate() {
            for (set, holds) in [
                (&mut self.read, access.reads),
                (&mut self.written, access.writes),
                (&mut self.reshaped, reshapes(f, inst, k)),
            ] {
                if holds {
                    set.insert(place.zone);
                }
            }
        }
    }
}

/// Whether `inst` may change a length inside its place number `k`.
pub fn reshapes(f: &Function, inst: &Inst, k: usize) -> bool {
    let can_vary = || {
        f.place_ty(&inst.places[k]).any(&|ty| {
            ty.is_opaque() || ty.is_enum() || ty.rank().is_some() || matches!(ty, crate::ir::Ty::Vec(_))
        })
    };
    (inst.op.access(k).reshapes || inst.op == Op::Store) && can_vary()
}

/// The zone whose whole content `inst` discards, if any.
pub fn killed(f: &Function, inst: &Inst) -> Option<Zone> {
    let kills = inst.op == Op::Reset
        || matches!(inst.op, Op::Resize | Op::Reshape) && f.as_int(inst.args[0]) == Some(0);
    inst.places.first().filter(|place| kills && place.path.is_empty()).map(|place| place.zone)
}
