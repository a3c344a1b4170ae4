//! Fuses neighbouring loops that pass arrays to each other, so that the elements stay in registers.
//!
//! Each loop works at one *position* of the arrays in each iteration, and may read the position before it, which
//! becomes a loop variable. Iterations ahead of the common start are peeled, and run first with the statements
//! between the loops. Panics would come in another order, so a guard rules them out, and else the original runs.

use super::simplify::is_speculable;
use crate::analysis::dependence::{Condition, Nest};
use crate::analysis::effects::Effects;
use crate::analysis::evolution::{Evolution, expand};
use crate::analysis::polynomial::Polynomial;
use crate::ir::{Binary, Builder, Cloner, Function, Inst, Op, Place, Region, Set, Step, Ty, Value, Zone};

/// The most instructions in one group, and the most iterations to peel.
const SIZE_LIMIT: usize = 400;
const PEEL_LIMIT: i128 = 2;

/// Returns whether anything changed.
pub fn run(f: &mut Function) -> bool {
    let (evolution, mut changed) = (Evolution::new(f), false);
    f.rewrite(|b, body| splice(b, body, &evolution, &mut changed));
    changed
}

fn splice(b: &mut Builder, region: Region, evolution: &Evolution, changed: &mut bool) -> Vec<Value> {
    let mut rest = std::collections::VecDeque::from(region.insts);
    loop {
        if let Some(fused) =
            Group::longest(b, rest.make_contiguous(), evolution).and_then(|group| group.fuse(b))
        {
            rest.drain(..fused);
            *changed = true;
            continue;
        }
        let Some(mut inst) = rest.pop_front() else { return region.yields };
        let has_lanes = inst.regions.iter().any(|inner| inner.insts.iter().any(|child| b.has_lanes(child)));
        for inner in inst.regions.iter_mut().filter(|_| !has_lanes) {
            let old = std::mem::take(inner);
            *inner = b.region(old.params.clone(), |b| splice(b, old, evolution, changed));
        }
        b.push(inst);
    }
}

fn is_plain(f: &Function, inst: &Inst) -> bool {
    let is_access = matches!(inst.op, Op::Store | Op::Accumulate) && f.ty(inst.args[0]).is_scalar();
    is_access
        || matches!(inst.op, Op::Touch | Op::Check(_))
        || f.is_pure(inst) && !matches!(inst.op, Op::Opaque(_))
}

/// Loops, from the first instruction to the last, and the statements between them.
struct Group<'g> {
    insts: &'g [Inst],
    evolution: &'g Evolution,
    written: Set<Zone>,
    /// Each loop, with its position in its first iteration.
    loops: Vec<(&'g Inst, i128)>,
    /// The first position that all of them have.
    start: i128,
}

impl<'g> Group<'g> {
    fn longest(f: &Function, insts: &'g [Inst], evolution: &'g Evolution) -> Option<Self> {
        let (mut size, mut late, mut best) = (0, Set::default(), None);
        for (k, inst) in
            insts.first().filter(|first| first.op == Op::FOR).map(|_| insts.iter().enumerate())?
        {
            size += 1 + inst.regions.iter().map(Region::size).sum::<usize>();
            let is_simple = |inner: &Inst| (inner.op == Op::If || is_plain(f, inner)) && !f.has_lanes(inner);
            let fits = if inst.op == Op::FOR {
                !inst.regions[0].any(&mut |inner| !is_simple(inner))
            } else {
                is_plain(f, inst)
            };
            // A loop's results are only there once all the loops are done.
            let waits = inst.any(&mut |inner| {
                inner
                    .operands()
                    .chain(inner.regions.iter().flat_map(|region| region.yields.clone()))
                    .any(|value| late.contains(value))
            });
            if !fits || waits || size > SIZE_LIMIT {
                break;
            }
            if inst.op == Op::FOR {
                inst.results.iter().for_each(|&result| _ = late.insert(result));
                let Some(group) = Self::new(f, &insts[..=k], evolution) else { break };
                best = Some(group).filter(Self::last_loop_gains).or(best);
            }
        }
        best
    }

    fn new(f: &Function, insts: &'g [Inst], evolution: &'g Evolution) -> Option<Self> {
        let mut group = Self { insts, evolution, written: Set::default(), loops: Vec::new(), start: 0 };
        insts.iter().for_each(|inst| _ = group.written.union(&Effects::of(f, inst).written));
        for inst in insts.iter().filter(|inst| inst.op == Op::FOR) {
            let offsets: Vec<_> = group
                .accesses(inst)
                .into_iter()
                .map(|access| Some((access, group.offset(access, inst)?)))
                .collect::<Option<_>>()?;
            let own = Effects::of(f, inst).written;
            let first = offsets
                .iter()
                .map(|&(_, offset)| offset)
                .max()
                .filter(|first| (0..=PEEL_LIMIT).contains(first))?;
            let is_delayed = |access: &Inst| access.op == Op::Load && !own.contains(access.places[0].zone);
            offsets
                .iter()
                .all(|&(access, offset)| offset == first || offset == first - 1 && is_delayed(access))
                .then_some(())?;
            group.start =
                group.start.max(first).max(i128::from(offsets.iter().any(|&(_, offset)| offset < first)));
            group.loops.push((inst, first));
        }
        let is_ahead = |access: &&Inst| matches!(access.places[0].path[..], [Step::Index(index)] if f.as_int(index).is_some_and(|index| index < group.start));
        insts
            .iter()
            .filter(|inst| inst.op != Op::FOR)
            .all(|inst| group.accesses(inst).iter().all(is_ahead))
            .then_some(group)
    }

    /// The accesses in `inst` to the contents of what the group writes.
    fn accesses<'i>(&self, inst: &'i Inst) -> Vec<&'i Inst> {
        let mut accesses = Vec::new();
        inst.walk(&mut |inner| {
            if matches!(inner.op, Op::Load | Op::Store | Op::Accumulate)
                && self.written.contains(inner.places[0].zone)
            {
                accesses.push(inner);
            }
        });
        accesses
    }

    /// How far the index of `access` is ahead of the counter of `owner`.
    fn offset(&self, access: &Inst, owner: &Inst) -> Option<i128> {
        let [Step::Index(index)] = access.places[0].path[..] else { return None };
        (&self.evolution.of(index) - &owner.counter().into()).as_constant()
    }

    /// Whether the last loop reads what an earlier one writes.
    fn last_loop_gains(&self) -> bool {
        let Some((&(last, _), earlier)) = self.loops.split_last() else { return false };
        let is_written = |zone: Zone| {
            earlier.iter().any(|&(inst, _)| {
                self.accesses(inst)
                    .iter()
                    .any(|access| access.op != Op::Load && access.places[0].zone == zone)
            })
        };
        self.accesses(last).iter().any(|access| access.op == Op::Load && is_written(access.places[0].zone))
    }

    /// One more than the last position of a loop.
    fn end(&self, (inst, first): (&Inst, i128)) -> Option<Polynomial> {
        Some(&self.evolution.span(inst.counter())? + first)
    }

    /// The zones that a loop reads at the position before its own.
    fn delayed(&self, (inst, first): (&Inst, i128)) -> Vec<Zone> {
        let mut zones: Vec<_> = self
            .accesses(inst)
            .iter()
            .filter(|access| self.offset(access, inst) != Some(first))
            .map(|access| access.places[0].zone)
            .collect();
        zones.sort();
        zones.dedup();
        zones
    }

    /// That the loops end together, and that nothing panics.
    fn guard(&self, b: &mut Builder, statements: &[&Inst]) -> Option<Condition> {
        let (around, end) = (Nest::new(self.evolution, self.loops[0].0).once(), self.end(self.loops[0])?);
        let mut conditions = vec![around.ordered(&(self.start + 1).into(), &end)];
        for &member in &self.loops {
            let (nest, own_end) = (Nest::new(self.evolution, member.0), self.end(member)?);
            conditions.extend([around.ordered(&end, &own_end), around.ordered(&own_end, &end)]);
            conditions.extend(
                self.delayed(member).into_iter().map(|zone| around.ordered(&end, &b.len(zone.into()).into())),
            );
            let mut checked = Vec::new();
            member.0.walk(&mut |inner| checked.extend(inner.may_panic.then_some(inner)));
            conditions
                .extend(checked.into_iter().map(|inner| nest.succeeds(b, inner).unwrap_or(Condition::NEVER)));
        }
        conditions.extend(
            statements
                .iter()
                .filter(|inst| inst.may_panic)
                .map(|inst| around.succeeds(b, inst).unwrap_or(Condition::NEVER)),
        );
        let is_unknown_yet = |atom: Value| statements.iter().any(|inst| inst.results.contains(&atom));
        Some(Condition::all(conditions)).filter(|guard| {
            *guard != Condition::NEVER && !guard.mentions(&is_unknown_yet) && !end.atoms().any(is_unknown_yet)
        })
    }

    /// Appends the fused group and its fallback, and returns how many instructions they replace. Or else appends nothing.
    fn fuse(&self, b: &mut Builder) -> Option<usize> {
        let (start, mut guarded) = (b.insts().len(), Vec::<&Inst>::new());
        b.span = self.insts[0].span;
        for inst in self.insts {
            let is_free = is_speculable(b, inst)
                && !inst
                    .operands()
                    .any(|value| guarded.iter().any(|earlier| earlier.results.contains(&value)));
            if is_free { _ = b.push(inst.clone()) } else { guarded.push(inst) }
        }
        let Some(guard) = self.guard(b, &guarded) else {
            b.insts().truncate(start);
            return None;
        };
        let (guard, results): (_, Vec<_>) =
            (guard.expand(b), guarded.iter().flat_map(|inst| inst.results.clone()).collect());
        let merged = b.branch(guard, |b, holds| {
            let mut cloner = Cloner::default();
            if holds {
                self.fused(b, &guarded, &mut cloner);
            } else {
                b.effect(Op::Unlikely, &[], Vec::new());
                guarded.iter().for_each(|inst| _ = cloner.inst(b, inst));
            }
            cloner.get_all(&results)
        });
        b.alias(&results, &merged);
        Some(self.insts.len())
    }

    fn fused(&self, b: &mut Builder, guarded: &[&Inst], cloner: &mut Cloner) {
        let at = |zone: Zone, index: Value| Place::from(zone).then(Step::Index(index));
        // For each loop: its own variables, then its delayed elements.
        let (mut inits, mut loops) = (Vec::new(), self.loops.iter());
        for inst in guarded {
            let Some(&member) = (inst.op == Op::FOR).then(|| loops.next()).flatten() else {
                cloner.inst(b, inst).may_panic = false;
                continue;
            };
            inits.extend((member.1..self.start).fold(
                cloner.get_all(&inst.args[1..]),
                |variables, position| {
                    let counter = b.int(position - member.1, Ty::USIZE);
                    cloner.bind_all(&inst.regions[0].params, &[&[counter], &variables[..]].concat());
                    cloner.splice(b, &inst.regions[0])
                },
            ));
            let before = b.int((self.start - 1).max(0), Ty::USIZE);
            inits.extend(self.delayed(member).into_iter().map(|zone| b.load(at(zone, before))));
        }
        let count = expand(
            b,
            &(&self.end(self.loops[0]).expect("it was guarded") + -self.start),
            &Ty::USIZE,
            &|atom| atom,
        );
        let finals = b.fold(Op::FOR, count, &inits, |b, counter, variables| {
            let start = b.int(self.start, Ty::USIZE);
            let (position, mut variables) =
                (b.binary(Binary::Add, counter, start), variables.iter().copied());
            self.loops
                .iter()
                .flat_map(|&member| self.iteration(b, member, position, &mut variables, cloner))
                .collect()
        });
        let mut finals = finals.into_iter();
        for &member in &self.loops {
            let own: Vec<_> =
                finals.by_ref().take(member.0.results.len() + self.delayed(member).len()).collect();
            cloner.bind_all(&member.0.results, &own);
        }
    }

    /// Appends one loop's work at `position`, and returns the next values of the variables that it takes.
    fn iteration(
        &self,
        b: &mut Builder,
        member: (&Inst, i128),
        position: Value,
        variables: &mut impl Iterator<Item = Value>,
        cloner: &mut Cloner,
    ) -> Vec<Value> {
        let (mut body, first) = (member.0.regions[0].clone(), b.int(member.1, Ty::USIZE));
        let mut params = vec![b.binary(Binary::Sub, position, first)];
        params.extend(variables.by_ref().take(member.0.results.len()));
        cloner.bind_all(&body.params, &params);
        let delayed: Vec<_> = self.delayed(member).into_iter().zip(variables).collect();
        let current: Vec<_> =
            delayed.iter().map(|&(zone, _)| b.load(Place::from(zone).then(Step::Index(position)))).collect();
        let always = b.bool(true);
        body.walk_mut(&mut |inner| {
            inner.may_panic = false;
            if !inner.regions.is_empty() || self.accesses(inner).is_empty() {
                return;
            }
            match delayed
                .iter()
                .find(|(zone, _)| *zone == inner.places[0].zone)
                .filter(|_| self.offset(inner, member.0) != Some(member.1))
            {
                Some(&(_, previous)) => {
                    (inner.op, inner.args, inner.places) =
                        (Op::Select, vec![always, previous, previous], Vec::new())
                }
                None => inner.places[0].path = vec![Step::Index(position)],
            }
        });
        body.insts.retain(|inner| !matches!(inner.op, Op::Check(_)));
        [cloner.splice(b, &body), current].concat()
    }
}
