//! Assertions that a loop makes of values from outside it, such as on the lengths of slices.
//!
//! They become part of the guard, and blocks leave them out.

use crate::ir::{Binary, Builder, Inst, Op, Region, Set, Value};

/// Each condition, and whether it has to be true.
pub struct Assertions(Vec<(Value, bool)>);

impl Assertions {
    /// Those of a loop, and the loop without them, if there are any.
    pub fn take(inst: &Inst) -> Option<(Self, Inst)> {
        inst.any(&mut |inner| inner.regions.iter().any(Region::panics)).then_some(())?;
        let inside = inst.regions[0].definitions().into_iter().collect();
        let (mut assertions, mut stripped) = (Self(Vec::new()), inst.clone());
        assertions.strip(&mut stripped.regions[0], &inside);
        Some((assertions, stripped))
    }

    fn strip(&mut self, region: &mut Region, inside: &Set<Value>) {
        region.insts.retain_mut(|inst| {
            if let (Op::If, [yes, no], []) = (&inst.op, &inst.regions[..], &inst.results[..])
                && (yes.insts.is_empty() && no.panics() || no.insts.is_empty() && yes.panics())
                && !inside.contains(inst.args[0])
            {
                self.0.push((inst.args[0], no.panics()));
                return false;
            }
            inst.regions.iter_mut().for_each(|inner| self.strip(inner, inside));
            true
        });
    }

    /// Appends the test that `guard` and all of them hold.
    pub fn hold(&self, b: &mut Builder, guard: Value) -> Value {
        self.0.iter().fold(guard, |guard, &(condition, truth)| {
            let holds = if truth { condition } else { b.op(Op::Not, &[condition]) };
            b.binary(Binary::And, guard, holds)
        })
    }
}
