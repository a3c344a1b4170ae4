//! Sums across lanes, which take their terms in the order of the scalar loop, unless `fast_math` frees them.

use super::{Widener, select};
use crate::ir::{Binary, Builder, Inst, Op, Value};

/// A loop's running sum in the middle of an iteration: which variable it is, and the terms added so far.
#[derive(Clone)]
pub struct Sum {
    pub variable: Value,
    pub terms: Vec<Value>,
}

impl Widener<'_> {
    /// Adds the terms of the lanes that are in use to `total`.
    pub(super) fn sum_in_order(&self, b: &mut Builder, total: Value, terms: &[Value]) -> Value {
        let mut args = vec![total];
        args.extend(terms.iter().map(|&term| self.live.map_or(term, |live| only_where(b, live, term, true))));
        let ty = b.ty(total).clone();
        if terms.is_empty() {
            return total;
        }
        if !b.fast_math {
            return b.compute(Op::SumInOrder, &args, Vec::new(), ty);
        }
        let lanes = args[2..].iter().fold(args[1], |sum, &term| b.binary(Binary::Add, sum, term));
        let reduced = b.compute(Op::Reduce, &[lanes], Vec::new(), ty);
        b.binary(Binary::Add, total, reduced)
    }

    pub(super) fn extend_sum(&mut self, b: &mut Builder, inst: &Inst) -> Option<()> {
        let (sum, term) = match (&inst.op, &inst.args[..]) {
            _ if self.depth > 0 => return None,
            (Op::Select, &[condition, yes, no]) => {
                let mask = self.lanes(b, condition)?;
                return self.merge_sums(b, mask, [yes, no], inst.result());
            }
            (&Op::ADD, &[sum, term] | &[term, sum]) if self.sums.contains_key(&sum) => {
                (sum, self.lanes(b, term)?)
            }
            (&Op::SUB, &[sum, term]) => {
                let term = self.lanes(b, term)?;
                (sum, b.op(Op::Neg, &[term]))
            }
            _ => return None,
        };
        let mut sum = self.sums.get(&sum)?.clone();
        sum.terms.push(term);
        self.sums.insert(inst.result(), sum);
        Some(())
    }

    /// Makes `result` the sum that is `sides[0]` where `mask` is set, and `sides[1]` elsewhere.
    pub(super) fn merge_sums(
        &mut self,
        b: &mut Builder,
        mask: Value,
        sides: [Value; 2],
        result: Value,
    ) -> Option<()> {
        let (yes, no) = (self.sums.get(&sides[0])?, self.sums.get(&sides[1])?);
        let shared = yes.terms.iter().zip(&no.terms).take_while(|(a, b)| a == b).count();
        let mut terms = yes.terms[..shared].to_vec();
        for (side, truth) in [(yes, true), (no, false)] {
            terms.extend(side.terms[shared..].iter().map(|&term| only_where(b, mask, term, truth)));
        }
        let variable = Some(yes.variable).filter(|&variable| variable == no.variable)?;
        self.sums.insert(result, Sum { variable, terms });
        Some(())
    }
}

/// `term` where `mask` is `truth`, and elsewhere minus zero, which adds nothing to any float.
pub fn only_where(b: &mut Builder, mask: Value, term: Value, truth: bool) -> Value {
    let ty = b.ty(term).clone();
    let nothing = b.float(-0.0, ty);
    if truth { select(b, mask, term, nothing) } else { select(b, mask, nothing, term) }
}
