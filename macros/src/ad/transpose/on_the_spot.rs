//! Both sweeps of a loop, a branch or a call in one pass, where [`early`](crate::ad::early) allows it.

use super::{Adjoints, Transposer};
use crate::ad::recorder::Recorder;
use crate::ad::seeds::{Known, Seeds};
use crate::analysis::effects::Effects;
use crate::ir::{Builder, Call, Inst, Op, Pass, Region, Set, Sweep, Value, Zone};
use std::rc::Rc;

/// What the forward sweep knows of the reverse one, in its current region.
#[derive(Clone)]
pub(super) struct Foresight<'l> {
    seeds: &'l Seeds<'l>,
    known: Known,
    /// The zones whose shadows have their shape.
    shaped: Set<Zone>,
}

impl<'l> Transposer<'l> {
    /// Gives the forward sweep the seed of each float result.
    pub fn foresee(&mut self, seeds: &'l Seeds<'l>, of_results: &[Value]) {
        self.foresight = Some(Foresight { seeds, known: Known::new(of_results), shaped: Set::default() });
    }

    pub(super) fn on_the_spot(&mut self, b: &mut Builder, inst: &'l Inst, depth: usize) {
        let mut outer = self.foresight.take().expect("the seeds were foreseen");
        let position = outer.seeds.position(inst);
        let results = inst.results.iter().filter(|&&result| self.is_linear(result));
        let seeds: Adjoints = results
            .map(|&result| (result, outer.seeds.adjoint(b, &mut outer.known, result, position)))
            .collect();

        let effects = Effects::of(b, inst);
        let is_used = |shadow: Zone| effects.read.contains(shadow) || effects.written.contains(shadow);
        let locals = self.linear.shadows.iter().filter(|&(&zone, &shadow)| {
            is_used(shadow) && b.zone(zone).is_managed() && b.zone(zone).ty.has_vectors()
        });
        let (changing, fixed): (Vec<_>, Vec<_>) =
            locals.map(|(&zone, _)| zone).partition(|&zone| effects.reshaped.contains(zone));
        fixed
            .into_iter()
            .filter(|&zone| outer.shaped.insert(zone))
            .for_each(|zone| self.shape_shadow(b, zone));

        self.open.push((Recorder::InScope, b.depth()));
        let terms = match &inst.op {
            Op::Call(call) => self.joint_call(b, inst, call, &seeds),
            _ => self.joint_regions(b, inst, depth, &seeds, (&outer, &changing)),
        };
        self.open.pop();
        self.pending.insert(inst.id, terms);
        self.foresight = Some(outer);
    }

    fn shape_shadow(&mut self, b: &mut Builder, zone: Zone) {
        let shadow = self.linear.shadows[&zone];
        self.shaped_early.insert(shadow);
        b.zip(&shadow.into(), &zone.into(), &mut |_, _, _| {});
    }

    /// Returns the terms for the adjoints of the arguments.
    fn joint_call(&self, b: &mut Builder, inst: &Inst, call: &Call, seeds: &Adjoints) -> Vec<(Value, Value)> {
        self.save(b, inst);
        let mut joint = Call { sweep: Sweep::Joint, ..call.clone() };
        joint.passes[call.pattern.zones.len()..].fill(Pass::MUTABLE);
        let (values, tangents) = inst.args.split_at(call.pattern.values.len());
        let seeds = inst.results.iter().filter_map(|result| seeds.get(result).copied());
        let args: Vec<_> = values.iter().copied().chain(seeds).collect();
        let terms: Vec<_> = tangents.iter().map(|&tangent| b.value_like(tangent)).collect();
        b.effect(Op::Call(Rc::new(joint)), &args, inst.places.clone()).results =
            [self.primal(&inst.results), terms.clone()].concat();
        tangents.iter().copied().zip(terms).collect()
    }

    /// Returns the terms for the adjoints of what a loop or a branch uses. The zones `changing` are resized in it.
    fn joint_regions(
        &mut self,
        b: &mut Builder,
        inst: &'l Inst,
        depth: usize,
        seeds: &Adjoints,
        (foresight, changing): (&Foresight<'l>, &[Zone]),
    ) -> Vec<(Value, Value)> {
        let free = self.free_values(inst);
        let fresh = |b: &mut Builder| free.iter().map(|&value| b.value_like(value)).collect::<Vec<_>>();
        let (sums, totals) = (if inst.is_loop() { fresh(b) } else { Vec::new() }, fresh(b));
        let mut regions = Vec::<Region>::new();
        for region in &inst.regions {
            self.foresight = Some(foresight.clone());
            regions.push(b.region([self.primal(&region.params), sums.clone()].concat(), |b| {
                let recorder = self.recorder(b, region, None, false);
                self.forward_region(b, region, recorder, depth + 1, false);
                if b.insts().iter().any(|inner| inner.any(&mut |inner| inner.op.uses_tape())) {
                    b.effect(Op::Turn, &[], Vec::new());
                }
                changing.iter().for_each(|&zone| self.shape_shadow(b, zone));
                let mut adjoints = Self::start_sums(inst, &free, &sums);
                for (&value, result) in region.yields.iter().zip(&inst.results) {
                    seeds.get(result).into_iter().for_each(|&seed| self.add(b, &mut adjoints, value, seed));
                }
                self.reverse_region(b, region, Recorder::InScope, &mut adjoints);
                self.finish_sums(b, inst, &mut adjoints, &free, &sums);
                let mut yields = self.primal_by(&region.yields, &inst.results);
                yields.extend(free.iter().map(|&value| Self::take(b, &mut adjoints, value)));
                yields
            }));
        }
        let zeros: Vec<_> = sums.iter().map(|&sum| Self::take(b, &mut Adjoints::new(), sum)).collect();
        let joint = self.push_primal(b, inst, regions);
        joint.args.extend(zeros);
        joint.results.extend(&totals);
        let mut terms: Vec<_> = free.into_iter().zip(totals).collect();
        if inst.is_loop() {
            terms.extend(inst.carried().filter_map(|sum| Some((sum.init, *seeds.get(&sum.result)?))));
        }
        terms
    }
}
