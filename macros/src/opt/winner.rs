//! Differentiates a running `max` or `min` only where it matters.
//!
//! Only the iterations that tie with the final value have a derivative. A passive loop finds the first and the
//! last of them, and the user's loop then runs over just that stretch, which is nearly always one iteration.
//! Where iterations are long, a sole winner has a branch of its own, which takes its value from the search.

use crate::analysis::activity::Activity;
use crate::ir::{Binary, Builder, Cloner, Function, Inst, Op, Place, Region, Set, Step, Ty, Value, ZoneKind};

/// A loop that does nothing but keep an extreme.
struct Contest<'i> {
    inst: &'i Inst,
    /// Each iteration's candidate, and the comparison with the best so far by which it loses.
    candidate: Value,
    loses: Binary,
}

/// Returns whether anything changed.
pub fn run(f: &mut Function, activity: &Activity) -> bool {
    let (mut changed, mut stretches) = (false, Set::default());
    f.replace_each(|b, inst| {
        if inst.op.is_method("stretch") {
            stretches.insert(inst.result());
        }
        match Contest::new(b, &inst, activity).filter(|_| !stretches.contains(inst.args[0])) {
            Some(contest) => {
                let found = contest.search(b);
                contest.replay(b, found);
                changed = true;
            }
            None => _ = b.push(inst),
        }
    });
    changed
}

/// Where each iteration of a loop holds a long contest, as for a nearest neighbour, finds all the winners in a
/// loop ahead of it. That one is passive, and can take lanes. Returns whether anything changed.
pub fn in_advance(f: &mut Function, activity: &Activity) -> bool {
    let mut changed = false;
    f.replace_each(|b, mut outer| {
        let is_long = |inst: &Inst| Contest::new(b, inst, activity).is_some_and(|contest| contest.is_long());
        let position = Some(&outer)
            .filter(|outer| outer.op == Op::FOR && only_looks(b, outer))
            .and_then(|outer| outer.regions[0].insts.iter().position(is_long));
        if let Some(position) = position {
            let mut body = std::mem::take(&mut outer.regions[0]);
            let (after, inst) = (body.insts.split_off(position + 1), body.insts.pop().expect("it is there"));
            let contest = Contest::new(b, &inst, activity).expect("it was found");
            let types = [("bests", b.ty(inst.result()).clone()), ("firsts", Ty::F64), ("lasts", Ty::F64)];
            let lists = types.map(|(name, ty)| {
                let list = Place::from(b.new_zone(Ty::Vec(ty.into()), ZoneKind::Local, Some(name.into())));
                b.clear(&list);
                b.resize(&list, outer.args[0]);
                list
            });
            // It does all that the user's loop does, so it is the one to panic.
            b.fold(Op::FOR, outer.args[0], &outer.args[1..], |b, counter, variables| {
                let mut cloner = Cloner::default();
                cloner.bind_all(&body.params, &[&[counter], variables].concat());
                cloner.splice(b, &body);
                let found = contest.search_evenly(b, &cloner);
                lists
                    .iter()
                    .zip(found)
                    .for_each(|(list, value)| b.store(list.then(Step::Index(counter)), value));
                cloner.bind(inst.result(), found[0]);
                after.iter().for_each(|later| _ = cloner.inst(b, later));
                cloner.get_all(&body.yields)
            });
            let (params, yields) = (body.params.clone(), body.yields.clone());
            b.reopen(body);
            let [best, first, last] = lists.map(|list| b.load(list.then(Step::Index(params[0]))));
            let found = [best, b.cast(first, Ty::USIZE), b.cast(last, Ty::USIZE)];
            contest.replay(b, found);
            b.insts().extend(after);
            (outer.regions[0], changed) = (b.close(params, yields), true);
        }
        b.push(outer);
    });
    changed
}

/// Whether an instruction has no effect but its panics.
fn only_looks(f: &Function, inst: &Inst) -> bool {
    let is_quiet = |region: &Region| region.panics() || region.insts.iter().all(|inner| only_looks(f, inner));
    f.is_pure(inst)
        || matches!(inst.op, Op::If | Op::For { .. } | Op::Check(_) | Op::Touch)
            && inst.regions.iter().all(is_quiet)
}

impl<'i> Contest<'i> {
    fn new(f: &Function, inst: &'i Inst, activity: &Activity) -> Option<Self> {
        let body = inst.regions.first().filter(|_| inst.op == Op::FOR && inst.results.len() == 1)?;
        let (carried, definition) =
            (inst.carried().next()?, |value| body.insts.iter().find(|inner| inner.results == [value]));
        let (update, best) = (definition(carried.next)?, carried.param);
        let (candidate, loses, mentions) = match (&update.op, &update.args[..]) {
            (Op::Method(method), &[other, own] | &[own, other])
                if own == best && matches!(method.name, "max" | "min") =>
            {
                (other, if method.name == "max" { Binary::Lt } else { Binary::Gt }, 2)
            }
            (Op::Select, &[wins, other, own]) if own == best => {
                let test = definition(wins)?;
                let is_greatest = match test.op {
                    Op::Binary(Binary::Gt | Binary::Ge) => test.args[0] == other,
                    Op::Binary(Binary::Lt | Binary::Le) => test.args[0] == best,
                    _ => return None,
                };
                let mut uses = 0;
                body.uses(&mut |value| uses += usize::from(value == wins));
                (uses == 1 && test.args.contains(&other) && test.args.contains(&best)).then_some(())?;
                (other, if is_greatest { Binary::Lt } else { Binary::Gt }, 3)
            }
            _ => return None,
        };
        let mut uses = 0;
        body.uses(&mut |value| uses += usize::from(value == best || value == carried.next));
        let is_active = matches!(f.ty(best), Ty::Float(_)) && activity.is_active(carried.result);
        (uses == mentions && is_active && only_looks(f, inst)).then_some(Self { inst, candidate, loses })
    }

    fn is_long(&self) -> bool {
        self.inst.regions[0].any(&mut |inner| inner.is_loop())
    }

    /// Appends one iteration. Returns the best value after it, and its candidate.
    fn iterate(&self, b: &mut Builder, outside: &Cloner, counter: Value, best: Value) -> (Value, Value) {
        let (body, mut cloner) = (&self.inst.regions[0], outside.clone());
        cloner.bind_all(&body.params, &[counter, best]);
        (cloner.splice(b, body)[0], cloner.get(self.candidate))
    }

    /// Appends the search, and returns the best value, and the start and the end of the stretch.
    /// A NaN neither wins nor loses, so it stays inside.
    fn search(&self, b: &mut Builder) -> [Value; 3] {
        let (zero, one, outside) = (b.usize(0), b.usize(1), &Cloner::default());
        let found =
            b.fold(Op::FOR, self.inst.args[0], &[self.inst.args[1], zero, zero], |b, counter, state| {
                let (best, first) = (state[0], state[1]);
                let (next, candidate) = self.iterate(b, outside, counter, best);
                let lost = b.binary(self.loses, candidate, best);
                b.branch(lost, |b, lost| {
                    if lost {
                        return state.to_vec();
                    }
                    b.effect(Op::Unlikely, &[], Vec::new());
                    let won = b.binary(self.loses, best, candidate);
                    vec![next, b.op(Op::Select, &[won, counter, first]), b.binary(Binary::Add, counter, one)]
                })
            });
        [found[0], found[1], found[2]]
    }

    /// The same without a branch, and in floats, as lanes need it.
    fn search_evenly(&self, b: &mut Builder, outside: &Cloner) -> [Value; 3] {
        let (zero, one, args) = (b.zero(Ty::F64), b.float(1.0, Ty::F64), outside.get_all(&self.inst.args));
        let found = b.fold(Op::FOR, args[0], &[args[1], zero, zero], |b, counter, state| {
            let (next, candidate) = self.iterate(b, outside, counter, state[0]);
            let (lost, won) =
                (b.binary(self.loses, candidate, state[0]), b.binary(self.loses, state[0], candidate));
            let here = b.cast(counter, Ty::F64);
            let past = b.binary(Binary::Add, here, one);
            vec![next, b.op(Op::Select, &[won, here, state[1]]), b.op(Op::Select, &[lost, state[2], past])]
        });
        [found[0], found[1], found[2]]
    }

    /// Appends the user's loop over a stretch, in place of the whole.
    fn replay(&self, b: &mut Builder, [found, start, end]: [Value; 3]) {
        let (count, init) = (b.method("stretch", &[start, end]), self.inst.args[1]);
        let all = |b: &mut Builder| {
            b.fold(Op::FOR, count, &[init], |b, offset, best| {
                let counter = b.binary(Binary::Add, start, offset);
                vec![self.iterate(b, &Cloner::default(), counter, best[0]).0]
            })
        };
        if !self.is_long() {
            let best = all(b);
            return b.alias(&self.inst.results, &best);
        }
        let (one, found) = (b.usize(1), b.op(Op::Detach, &[found]));
        let (is_one, has_won) = (b.binary(Binary::Eq, count, one), b.binary(self.loses, init, found));
        let is_sole = b.binary(Binary::And, is_one, has_won);
        let best = b.branch(is_sole, |b, is_sole| {
            if !is_sole {
                b.effect(Op::Unlikely, &[], Vec::new());
                return all(b);
            }
            let (candidate, ty) = (self.iterate(b, &Cloner::default(), start, init).1, b.ty(found).clone());
            // The search has made these checks, and without them only the derivative is left to compute.
            for inst in b.insts() {
                inst.may_panic = false;
                inst.regions
                    .iter_mut()
                    .for_each(|region| region.walk_mut(&mut |inner| inner.may_panic = false));
            }
            let unit = b.float(1.0, ty);
            vec![b.method("with_slope", &[found, candidate, unit])]
        });
        b.alias(&self.inst.results, &best);
    }
}
