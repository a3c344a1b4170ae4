//! Hands the steps of a loop to [`checkpoint`](crate::ad::checkpoint), which writes the loops around them.

use super::Transposer;
use crate::ad::Form;
use crate::ad::checkpoint::Rerun;
use crate::ir::{Builder, Inst, Op, Ty};

impl<'l> Transposer<'l> {
    pub(super) fn forward_rerun(&mut self, b: &mut Builder, inst: &'l Inst, depth: usize) {
        let (body, [count, row]) = (&inst.regions[0], [(); 2].map(|()| b.new_value(Ty::USIZE)));
        let mut recorder = self.recorder(b, body, Some(inst), true);
        let claim = b.region(vec![count], |b| {
            recorder.before_loop(b, &Op::Claim, count);
            Vec::new()
        });
        recorder.start_iteration(row);
        let record = b.region([vec![row], self.primal(&body.params)].concat(), |b| {
            self.forward_region(b, body, recorder, depth + 1, true);
            self.primal_by(&body.yields, &inst.results)
        });
        let (context, checkpoint) =
            ((self.linear, &self.replay, self.form), self.checkpoints[&inst.id].clone());
        let mut rerun = Rerun::new(b, context, (inst, checkpoint), [claim, record]);
        b.span = inst.span;
        let results = rerun.forward(b, self.form == Form::Joint && depth == 0);
        b.alias(&self.primal(&inst.results), &results);
        self.reruns.insert(inst.id, rerun);
    }
}
