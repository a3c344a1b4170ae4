//! The two sweeps of a checkpointed loop.
//!
//! Snapshots are a stack on the tape. To reverse an iteration, the reverse sweep pops the latest, runs on from there
//! while it lays new ones, and then records and reverses that one iteration.

use super::Checkpointed;
use crate::ad::Form;
use crate::ad::linearise::Linear;
use crate::ad::plan::plan;
use crate::ad::transpose::{Adjoints, Transposer};
use crate::ir::{Binary, Builder, Callee, Cloner, Function, Inst, Op, Set, Sweep, Ty, Value, Zone};

/// Replaces the calls that stand for `loops` in a sweep of `linear`.
pub fn expand(f: &mut Function, linear: &Linear, loops: &[Checkpointed]) {
    // A loop comes after those inside it, whose calls are in its code.
    for (number, checkpointed) in loops.iter().enumerate().rev() {
        f.replace_each(|b, inst| match &inst.op {
            Op::Call(call) if call.callee == Callee::Checkpointed(number) => {
                let is_forward = call.sweep == Sweep::Forward;
                let results = if is_forward {
                    checkpointed.forward(b)
                } else {
                    checkpointed.reverse(b, linear, &inst.args)
                };
                b.alias(&inst.results, &results);
            }
            _ => _ = b.push(inst),
        });
    }
}

fn push(b: &mut Builder, values: &[Value], zones: &[Zone]) {
    zones.iter().for_each(|&zone| _ = b.effect(Op::Save, &[], vec![zone.into()]));
    values.iter().for_each(|&value| _ = b.effect(Op::Push, &[value], Vec::new()));
}

/// Undoes [`push`], and so defines `values`.
fn pop(b: &mut Builder, values: &[Value], zones: &[Zone]) {
    values.iter().rev().for_each(|&value| b.effect(Op::Pop, &[], Vec::new()).results.push(value));
    zones.iter().rev().for_each(|&zone| _ = b.effect(Op::Restore, &[], vec![zone.into()]));
}

impl Checkpointed {
    /// Appends a snapshot of iteration `counter`, if that is the `due` one, and returns the next values of `due` and
    /// `free`. The run stops at `end`, if that is known.
    fn lay(
        &self,
        b: &mut Builder,
        counter: Value,
        variables: &[Value],
        [due, free]: [Value; 2],
        end: Option<Value>,
    ) -> Vec<Value> {
        let (is_due, one) = (b.binary(Binary::Eq, counter, due), b.usize(1));
        b.branch(is_due, |b, side| {
            if !side {
                return vec![due, free];
            }
            push(b, &[variables, &[counter, free]].concat(), &self.state);
            let stride = if let Some(end) = end {
                let steps = b.distance(counter, end, true);
                b.method("stride", &[steps, free])
            } else {
                // Without a limit there is one for each iteration. Otherwise they are laid once the count is known.
                let never = b.usize(usize::MAX);
                let is_unlimited = b.binary(Binary::Eq, self.snapshots, never);
                b.op(Op::Select, &[is_unlimited, one, never])
            };
            vec![b.method("saturating_add", &[counter, stride]), b.method("saturating_sub", &[free, one])]
        })
    }

    /// Appends the first pass, and returns the loop's results.
    fn forward(&self, b: &mut Builder) -> Vec<Value> {
        push(b, &[], &self.outputs);
        let Inst { op, args, regions, .. } = &self.first_pass;
        let (body, end, mut cloner) = (&regions[0], (*op != Op::Loop).then(|| args[0]), Cloner::default());
        let (own, schedule): (Vec<_>, _) = (
            body.params.iter().map(|&param| b.value_like(param)).collect(),
            [(); 2].map(|()| b.new_value(Ty::USIZE)),
        );
        cloner.bind_all(&body.params, &own);
        let region = b.region([&own[..], &schedule].concat(), |b| {
            let schedule = self.lay(b, own[0], &own[1..], schedule, end);
            [cloner.splice(b, body), schedule].concat()
        });
        let start = [b.usize(0), self.snapshots];
        let mut results = b.nest(op.clone(), &[&args[..], &start].concat(), vec![region]);
        results.truncate(results.len() - start.len());
        let captured = self.captured.iter().map(|&(outside, _)| outside);
        push(b, &captured.chain([end.unwrap_or_else(|| results[0])]).collect::<Vec<_>>(), &[]);
        results
    }

    /// Appends the reverse sweep, and returns the adjoints of the variables' first values and of `self.tangents`.
    fn reverse(&self, b: &mut Builder, linear: &Linear, seeds: &[Value]) -> Vec<Value> {
        let count = b.new_value(Ty::USIZE);
        pop(b, &self.captured.iter().map(|&(_, inside)| inside).chain([count]).collect::<Vec<_>>(), &[]);
        let zeros: Vec<_> =
            self.tangents.iter().map(|&tangent| Transposer::take(b, &mut Adjoints::new(), tangent)).collect();
        let adjoints =
            b.fold(Op::For { backward: true }, count, &[seeds, &zeros].concat(), |b, target, adjoints| {
                let variables = self.go_to(b, target);
                b.alias(&self.advance.params, &[&[target], &variables[..]].concat());
                self.record_and_reverse(b, linear, adjoints)
            });
        pop(b, &[], &self.outputs);
        self.logs.iter().for_each(|&log| b.clear(&log.into()));
        adjoints
    }

    /// Brings back the state before iteration `target`, and returns its variables.
    fn go_to(&self, b: &mut Builder, target: Value) -> Vec<Value> {
        let mut saved: Vec<_> = self.advance.params[1..].iter().map(|&param| b.value_like(param)).collect();
        let (start, free) = (b.new_value(Ty::USIZE), b.new_value(Ty::USIZE));
        saved.extend([start, free]);
        pop(b, &saved, &self.state);
        let steps = b.binary(Binary::Sub, target, start);
        let mut variables = b.fold(Op::FOR, steps, &saved, |b, done, carried| {
            let (variables, &schedule) = carried.split_last_chunk().expect("the schedule comes last");
            let (counter, mut cloner) = (b.binary(Binary::Add, start, done), Cloner::default());
            let schedule = self.lay(b, counter, variables, schedule, Some(target));
            cloner.bind_all(&self.advance.params, &[&[counter], variables].concat());
            [cloner.splice(b, &self.advance), schedule].concat()
        });
        variables.truncate(self.advance.yields.len());
        variables
    }

    /// Appends both sweeps of the step, whose primal parameters are defined. It takes the `adjoints` after the step, and
    /// returns those before.
    fn record_and_reverse(&self, b: &mut Builder, outer: &Linear, adjoints: &[Value]) -> Vec<Value> {
        let mut linear =
            Linear { function: b.tables(), pattern: crate::ir::Pattern::default(), ..outer.clone() };
        linear.function.body = self.step.clone();
        let plan = plan(&linear, Form::Joint, &Set::default());
        let mut transposer = Transposer::new(&linear, &plan, Form::Joint);
        transposer.forward(b);
        b.effect(Op::Turn, &[], Vec::new());
        let (firsts, nexts) =
            (&self.step.params[self.advance.params.len()..], &self.step.yields[self.advance.yields.len()..]);
        let mut sums = Adjoints::new();
        nexts
            .iter()
            .chain(&self.tangents)
            .zip(adjoints)
            .for_each(|(&value, &term)| transposer.add(b, &mut sums, value, term));
        transposer.reverse(b, &mut sums);
        firsts.iter().chain(&self.tangents).map(|&value| Transposer::take(b, &mut sums, value)).collect()
    }
}
