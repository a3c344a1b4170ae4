//! Skims a search: a loop that only changes its variables in an unlikely arm, such as that for a running maximum.
//!
//! Lanes test a whole block against the variables as they are. Only a block that would change them is run.

use super::survey::Survey;
use super::{Vectoriser, stretch, widen};
use crate::ir::{Binary, Builder, Inst, Op, Region, Ty, Value};

const WIDTH: u8 = 32;

pub struct Watch<'i> {
    inst: &'i Inst,
    /// The loop up to its branch, with its variables taken for constants.
    test: Inst,
    /// The condition on which an iteration changes nothing.
    is_quiet: Value,
}

impl<'i> Watch<'i> {
    pub fn new(inst: &'i Inst) -> Option<Self> {
        let body = &inst.regions[0];
        let position = body.insts.iter().position(|inner| inner.op == Op::If)?;
        let (before, [branch, after @ ..]) = body.insts.split_at(position) else { return None };
        let [quiet, rare] = &branch.regions[..] else { return None };
        let only_looks = |inner: &Inst| inner.op.is_pure() || matches!(inner.op, Op::Check(_) | Op::Touch);
        let is_search = before.iter().all(only_looks)
            && after.iter().all(|inner| inner.op == Op::Select)
            && !rare.any(&mut |inner| !only_looks(inner) && inner.op != Op::Unlikely)
            && rare.is_unlikely()
            && quiet.insts.is_empty()
            && inst.carried().all(|variable| {
                let position = branch.results.iter().position(|&result| result == variable.next);
                let keeps = |select: &Inst| {
                    select.result() == variable.next && select.args[..2] == [branch.args[0], variable.param]
                };
                position.map_or_else(|| after.iter().any(keeps), |k| quiet.yields[k] == variable.param)
            });
        is_search.then(|| {
            let region = Region { params: vec![inst.counter()], insts: before.to_vec(), yields: Vec::new() };
            let test =
                Inst { args: vec![inst.args[0]], regions: vec![region], results: Vec::new(), ..inst.clone() };
            Self { inst, test, is_quiet: branch.args[0] }
        })
    }

    /// Appends the loop over blocks. Returns how many iterations they cover, and the variables after them.
    pub fn skim(&self, b: &mut Builder, vectoriser: &Vectoriser) -> Option<(Value, Vec<Value>)> {
        let Vectoriser { evolution, activity, readers, .. } = vectoriser;
        let variables = &self.inst.regions[0].params[1..];
        let uses_integer =
            self.test.any(&mut |inner| inner.operands().any(|v| variables.contains(&v) && b.ty(v).is_int()));
        let survey = Survey::new(b, &self.test, evolution, activity, WIDTH, readers).filter(|survey| {
            !uses_integer && survey.is_direct() && survey.estimate(b, &self.test, activity).is_cheap()
        })?;
        let guard = survey.guard(b, &self.test)?.expand(b);
        let (guard, width, zero) = (b.op(Op::Wide, &[guard]), b.usize(WIDTH.into()), b.usize(0));
        let rest = b.binary(Binary::Rem, self.inst.args[0], width);
        let done = b.binary(Binary::Sub, self.inst.args[0], rest);
        let done = b.op(Op::Select, &[guard, done, zero]);
        let (count, mut is_widened) = (b.method("blocks", &[done, width]), true);
        let finals = b.fold(Op::FOR, count, &self.inst.args[1..], |b, block, current| {
            let first = b.binary(Binary::Mul, block, width);
            let Some(quiet) = widen::mask(b, &self.test, &survey, first, (variables, current), self.is_quiet)
            else {
                is_widened = false;
                return current.to_vec();
            };
            let all = b.int((1 << WIDTH) - 1, Ty::Mask);
            let quiet = b.binary(Binary::And, quiet, all);
            let is_quiet = b.binary(Binary::Eq, quiet, all);
            b.branch(is_quiet, |b, is_quiet| {
                if is_quiet { current.to_vec() } else { stretch(b, self.inst, [first, width], current, true) }
            })
        });
        is_widened.then_some((done, finals))
    }
}
