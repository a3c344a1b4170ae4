//! Scratch memory: zones that each iteration of a loop makes its own before it uses them.

use super::effects::killed;
use crate::ir::{Function, Inst, Op, Region, Step, Value, Zone};

/// How an iteration makes a scratch zone its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Scratch {
    /// It starts by emptying it.
    Emptied,
    /// It starts by storing this many elements in order, which at run time must be all of them.
    Filled(Value),
}

fn mentions(inst: &Inst, zone: Zone) -> bool {
    inst.any(&mut |inner| inner.places.iter().any(|place| place.zone == zone) && inner.op != Op::Len)
}

/// How `region` takes over `zone` before any other use, if it does, and whether it does so in every iteration alike.
pub fn takeover(f: &Function, region: &Region, zone: Zone) -> Option<(Scratch, bool)> {
    let mut users = region.insts.iter().filter(|inst| mentions(inst, zone));
    let first = users.next()?;
    if killed(f, first) == Some(zone) {
        return Some((Scratch::Emptied, true));
    }
    if first.op == Op::FOR {
        let mut inner = first.regions[0].insts.iter().filter(|inst| mentions(inst, zone));
        let is_fill =
            |store: &Inst| store.op == Op::Store && store.places[0].path == [Step::Index(first.counter())];
        if inner.next().is_some_and(is_fill) && inner.next().is_none() {
            return Some((Scratch::Filled(first.args[0]), true));
        }
    }
    let mut arms = first.regions.iter().filter(|arm| arm.insts.iter().any(|inst| mentions(inst, zone)));
    let (scratch, always) =
        takeover(f, arms.next()?, zone).filter(|_| users.next().is_none() && arms.next().is_none())?;
    Some((scratch, always && first.op != Op::If))
}
