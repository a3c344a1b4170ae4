//! Gives `while` loops a trip count where their condition is a recurrence, which makes them `For` loops.

use crate::analysis::evolution::{Evolution, expand};
use crate::analysis::polynomial::Polynomial;
use crate::ir::{
    Binary, Builder, Cloner, Function, Inst, Op, Opaque, Reach, Region, Set, Snippet, Ty, Value,
};
use quote::quote;
use std::collections::HashMap;
use std::rc::Rc;

/// Returns whether anything changed.
pub fn run(f: &mut Function) -> bool {
    let mut changed = false;
    // A loop's final values are only known once it is counted, so each round reaches one level further out.
    while f.body.any(&mut |inst| inst.op == Op::Loop) {
        let mut trial = f.clone();
        trial.replace_each(assume_entered);
        let evolution = Evolution::new(&trial);
        let mut plans = HashMap::new();
        f.body.walk(&mut |inst| {
            plans.extend(
                While::of(f, inst).and_then(|found| found.plan(f, &evolution)).map(|plan| (inst.id, plan)),
            )
        });
        if plans.is_empty() {
            break;
        }
        f.replace_each(|b, inst| match plans.get(&inst.id) {
            Some(plan) => While::of(b, &inst).expect("planned").count(b, plan),
            None => _ = b.push(inst),
        });
        super::tidy(f);
        changed = true;
    }
    changed
}

/// A loop that tests, and then either runs its body or changes nothing.
struct While<'i> {
    inst: &'i Inst,
    /// What comes before the branch, ending in the comparison.
    head: Vec<&'i Inst>,
    test: &'i Inst,
    /// Everything that one full iteration does.
    body: Region,
}

enum Plan {
    /// The side that is smaller gains this much on the other in each iteration.
    Linear { step: Polynomial, smaller: usize, inclusive: bool },
    /// The chain of recurrences of a margin that is positive while the loop goes on.
    Quadratic([Polynomial; 3]),
}

/// Rewrites a `while` loop as if its condition always held, for scalar evolution to follow.
fn assume_entered(b: &mut Builder, mut inst: Inst) {
    if let Some(found) = While::of(b, &inst) {
        let go = inst.regions[0].yields[0];
        inst.regions[0] = Region { yields: [&[go], &found.body.yields[..]].concat(), ..found.body };
    }
    b.push(inst);
}

impl<'i> While<'i> {
    fn of(f: &Function, inst: &'i Inst) -> Option<Self> {
        let region = inst.regions.first().filter(|_| inst.op == Op::Loop)?;
        let go = region.yields[0];
        let test = region.insts.iter().find(|inner| {
            inner.results == [go] && matches!(inner.args[..], [left, _] if f.ty(left).is_int())
        })?;
        let (mut head, mut body, mut taken) = (Vec::new(), Vec::new(), HashMap::new());
        let mut unchanged: Set<Value> = Set::default();
        for inner in &region.insts {
            let sides: Vec<_> = match &inner.op {
                Op::If if inner.args[0] == go && inner.regions[1].insts.is_empty() => {
                    body.extend(inner.regions[0].insts.iter().cloned());
                    inner.regions[0]
                        .yields
                        .iter()
                        .copied()
                        .zip(inner.regions[1].yields.iter().copied())
                        .collect()
                }
                Op::Select if inner.args[0] == go => vec![(inner.args[1], inner.args[2])],
                op if f.is_pure(inner)
                    && matches!(op, Op::Len) | inner.places.is_empty()
                    && inner.operands().all(|value| !taken.contains_key(&value)) =>
                {
                    head.push(inner);
                    body.push(inner.clone());
                    continue;
                }
                _ => return None,
            };
            for (&result, (yes, no)) in inner.results.iter().zip(sides) {
                taken.insert(result, taken.get(&yes).copied().unwrap_or(yes));
                unchanged
                    .set(result, inst.carried().all(|carried| carried.next != result || carried.param == no));
            }
        }
        let yields = inst
            .carried()
            .map(|carried| unchanged.contains(carried.next).then(|| taken[&carried.next]))
            .collect::<Option<_>>()?;
        let body = Region { params: region.params.clone(), insts: body, yields };
        let mut closed = true;
        body.uses(&mut |value| closed &= !taken.contains_key(&value));
        closed.then_some(Self { inst, head, test, body })
    }

    fn plan(&self, f: &Function, evolution: &Evolution) -> Option<Plan> {
        let counter = self.inst.counter();
        let difference = &evolution.of(self.test.args[1]) - &evolution.of(self.test.args[0]);
        let inside: Set<Value> = self.inst.regions[0].definitions().into_iter().collect();
        if !difference.is_tame() || difference.atoms().any(|atom| atom != counter && inside.contains(atom)) {
            return None;
        }
        let (smaller, inclusive) = match self.test.op {
            Op::Binary(Binary::Lt) => (0, false),
            Op::Binary(Binary::Le) => (0, true),
            Op::Binary(Binary::Gt) => (1, false),
            Op::Binary(Binary::Ge) => (1, true),
            // An unsigned count down to zero cannot miss it.
            Op::Binary(Binary::Ne)
                if f.as_int(self.test.args[1]) == Some(0)
                    && difference.step(counter).as_constant() == Some(1) =>
            {
                matches!(f.ty(self.test.args[0]), Ty::Int(int) if !int.is_signed()).then_some((1, false))?
            }
            _ => return None,
        };
        let margin = &(if smaller == 0 { difference } else { -&difference }) + i128::from(inclusive);
        match &margin.chain(counter)[..] {
            [_, step] if evolution.is_nonnegative(&(&-step + -1)) => {
                Some(Plan::Linear { step: -step, smaller, inclusive })
            }
            [a, b, c] if c.as_constant()? < 0 => Some(Plan::Quadratic([a.clone(), b.clone(), c.clone()])),
            _ => None,
        }
    }

    /// Appends the head for given values of the variables, and returns the comparison's operands and result.
    fn evaluate(&self, b: &mut Builder, counter: Value, variables: &[Value]) -> ([Value; 2], Value) {
        let mut cloner = Cloner::default();
        cloner.bind_all(&self.body.params, &[&[counter], variables].concat());
        self.head.iter().for_each(|inst| _ = cloner.inst(b, inst));
        ([0, 1].map(|k| cloner.get(self.test.args[k])), cloner.get(self.test.result()))
    }

    fn count(&self, b: &mut Builder, plan: &Plan) {
        let zero = b.usize(0);
        let (sides, enters) = self.evaluate(b, zero, &self.inst.args);
        let (count, exact) = match plan {
            &Plan::Linear { ref step, smaller, inclusive } => {
                let distance = b.distance(sides[smaller], sides[1 - smaller], inclusive);
                let is_unit = step.as_constant() == Some(1);
                let step = expand(b, step, &Ty::USIZE, &|atom| atom);
                (
                    if is_unit { distance } else { b.method("div_ceil", &[distance, step]) },
                    is_unit && !inclusive,
                )
            }
            Plan::Quadratic(chain) => {
                let chain = chain.each_ref().map(|link| expand(b, link, &Ty::I64, &|atom| atom));
                let trips = b.method("quadratic_trips", &chain);
                (b.op(Op::Select, &[enters, trips, zero]), false)
            }
        };
        let finals = b.fold(Op::FOR, count, &self.inst.args, |b, counter, variables| {
            let mut cloner = Cloner::default();
            cloner.bind_all(&self.body.params, &[&[counter], variables].concat());
            cloner.splice(b, &self.body)
        });
        let (_, goes_on) = self.evaluate(b, count, &finals);
        if !exact {
            // The count assumes that nothing wraps. If something did, the user's loop overflowed.
            let code = Snippet::new(quote!(__rt::check_ended(__v0)));
            let check = Opaque {
                code,
                uses: Vec::new(),
                reach: Reach::Local,
                complaint: String::new(),
                callees: Vec::new(),
                retry: None,
                guessed: false,
                is_detached: false,
            };
            b.effect(Op::Opaque(Rc::new(check)), &[goes_on], Vec::new());
        }
        let one = b.usize(1);
        let trips = b.binary(Binary::Add, count, one);
        b.alias(&self.inst.results, &[&[trips], &finals[..]].concat());
    }
}
