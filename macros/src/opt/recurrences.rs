//! Puts scalar evolution to use in the primal code.
//!
//! Loop variables that have a closed form are computed from the counter, so the reverse sweep need not tape them.
//! Integers that do not change in a loop are computed outside it, and checks that cannot fail are dropped.

use crate::analysis::bounds::ascending_chain;
use crate::analysis::evolution::{Evolution, expand};
use crate::analysis::polynomial::Polynomial;
use crate::ir::{Builder, Function, Inst, Op, Region, Set, Ty, Value};
use std::collections::HashMap;

struct Rewriter {
    evolution: Evolution,
    replaced: HashMap<Value, Value>,
    changed: bool,
}

/// Returns whether anything changed.
pub fn run(f: &mut Function) -> bool {
    let mut rewriter = Rewriter { evolution: Evolution::new(f), replaced: HashMap::new(), changed: false };
    f.rewrite(|b, body| rewriter.splice(b, body, &mut None));
    rewriter.changed
}

impl Rewriter {
    fn get(&self, value: Value) -> Value {
        self.replaced.get(&value).copied().unwrap_or(value)
    }

    /// Uses the closed form of `value` from here on. The instruction that gave it stays if it can overflow.
    fn close(&mut self, b: &mut Builder, value: Value) {
        let polynomial = self.evolution.of(value);
        if self.evolution.is_known(value) && polynomial.is_tame() {
            let ty = b.ty(value).clone();
            self.replaced.insert(value, expand(b, &polynomial, &ty, &|atom| atom));
            self.changed = true;
        }
    }

    /// `local` holds what the innermost loop has defined so far.
    fn splice(&mut self, b: &mut Builder, region: Region, local: &mut Option<Set<Value>>) -> Vec<Value> {
        for mut inst in region.insts {
            b.span = inst.span;
            if inst.may_panic && self.cannot_fail(b, &inst) {
                (inst.may_panic, self.changed) = (false, true);
                if matches!(inst.op, Op::Check(_)) {
                    continue;
                }
            }
            inst.map_operands(|value| self.get(value));
            let (is_loop, results) = (inst.is_loop(), inst.results.clone());
            for region in &mut inst.regions {
                let old = std::mem::take(region);
                *region = b.region(old.params.clone(), |b| {
                    if !is_loop {
                        return self.splice(b, old, local);
                    }
                    old.params[1..].iter().for_each(|&param| self.close(b, param));
                    let mut local = Some(old.params.iter().copied().collect());
                    self.splice(b, old, &mut local)
                });
            }
            b.push(inst);
            for result in results {
                let is_invariant = |local: &Set<Value>| {
                    self.evolution.is_known(result)
                        && !self.evolution.of(result).atoms().any(|atom| local.contains(atom))
                };
                if is_loop || local.as_ref().is_some_and(is_invariant) {
                    self.close(b, result);
                }
                local.iter_mut().for_each(|local| _ = local.insert(result));
            }
        }
        region.yields.iter().map(|&value| self.get(value)).collect()
    }

    fn cannot_fail(&self, f: &Function, inst: &Inst) -> bool {
        let arg = |k: usize| self.evolution.of(inst.args[k]);
        let ascending = |chain: &[Polynomial]| {
            chain.windows(2).all(|pair| self.evolution.is_nonnegative(&(&pair[1] - &pair[0])))
        };
        match inst.op {
            Op::Check(check) => ascending(&ascending_chain(check, arg)),
            Op::SUB => *f.ty(inst.result()) == Ty::USIZE && ascending(&[arg(1), arg(0)]),
            _ => false,
        }
    }
}
