//! The adjoint of a fixed point: one step is recorded and reversed from the same snapshot, until its adjoints converge.

use super::passes::{Rerun, Stretch, pop, push};
use crate::ad::linearise::Linear;
use crate::analysis::effects::Effects;
use crate::ir::{Builder, Inst, Op, Region, Service, Ty, Value};

/// Takes out of a step what iterates its own tangents. That of the fixed points inside it stays.
fn unwatched(b: &mut Builder, region: &Region) -> Region {
    b.region(region.params.clone(), |b| {
        for inst in &region.insts {
            match inst.op {
                Op::Service(Service::Again) => {}
                Op::Service(Service::Iterate) => b.alias(&inst.results, &inst.args),
                _ if crate::ad::fixed_point::settles(inst) => _ = b.push(inst.clone()),
                _ => {
                    let regions = inst.regions.iter().map(|inner| unwatched(b, inner)).collect();
                    b.push(Inst { regions, ..inst.clone() });
                }
            }
        }
        region.yields.clone()
    })
}

impl Rerun {
    /// Appends the loop, which ends at once unless it is differentiated again, and a snapshot. Returns its results.
    pub(super) fn settle_forward(&mut self, b: &mut Builder) -> Vec<Value> {
        let start = self.start_log(b);
        let results = b.repeat(&self.inits(), |b, counter, variables| {
            start.iter().for_each(|&start| b.serve(Service::Seek, &[start]));
            b.inline(&self.plain.regions[0], &[&[counter], variables].concat())
        });
        push(b, &results[1..], &self.checkpoint.state);
        self.end_first_pass(b, start);
        results
    }

    pub(super) fn settle_reverse(
        &self,
        b: &mut Builder,
        linear: &Linear,
        inst: &Inst,
        adjoints: &[Value],
        stretch: &mut Stretch,
    ) -> Vec<Value> {
        let (yes, zero, one, state) = (b.bool(true), b.usize(0), b.usize(1), &self.checkpoint.state);
        let (step, effects) = (unwatched(b, &self.replays[1]), Effects::of(b, inst));
        let carried = inst.carried().filter(|carried| linear.values.contains(carried.param)).count();
        let is_read = |&(&zone, &shadow): &(&_, &_)| {
            linear.function.zone(zone).ty.is_plain()
                && effects.read.contains(shadow)
                && !effects.written.contains(shadow)
        };
        self.resume(b, yes, |b, outside| {
            b.serve(Service::Begin, &[yes]);
            let results = b.repeat(adjoints, |b, _, adjoints| {
                let variables = pop(b, &self.inits(), state);
                push(b, &variables, state);
                if let Some(&start) = self.captured.last().filter(|_| self.has_log) {
                    b.serve(Service::Seek, &[outside.get(start)]);
                }
                self.record_steps(b, &step, outside, [zero, one], &variables);
                b.effect(Op::Turn, &[], Vec::new());
                let adjoints = stretch(b, zero, one, adjoints);
                // A state that stands still may yet add the same to its parameters for ever.
                for &sum in &adjoints[carried..] {
                    let sum = match *b.ty(sum) {
                        Ty::Lanes(float, _) => b.compute(Op::Reduce, &[sum], Vec::new(), Ty::Float(float)),
                        _ => sum,
                    };
                    b.serve(Service::Watch, &[sum]);
                }
                for (&zone, &shadow) in linear.shadows.iter().filter(is_read) {
                    b.each_float(&zone.into(), &mut |b, float| {
                        let sum = b.load(float.within(shadow));
                        b.serve(Service::Watch, &[sum]);
                    });
                }
                [vec![b.ask(Service::Again, &[], Ty::Bool)], adjoints].concat()
            });
            pop(b, &self.inits(), state);
            b.span = inst.span;
            let has_converged = b.ask(Service::End, &[], Ty::Bool);
            b.serve(Service::RequireConvergence, &[has_converged]);
            results[1..].to_vec()
        })
    }
}
