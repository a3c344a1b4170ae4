//! Runs iterations side by side, in the primal code. Both derivatives of the result are then vectorised too.
//!
//! A loop becomes one over blocks of lanes, of which the last may be partly idle, followed by the original for
//! iterations that are too few for a block. Bounds checks and the dependence test are hoisted into one guard. If
//! that fails there are no blocks, and the original loop does everything, panics included. Sums take their terms
//! in the original order, so no bit of the primal changes.

mod assertions;
mod cost;
mod guard;
mod indirect;
mod reuse;
mod skim;
mod survey;
mod widen;

use crate::analysis::activity::Activity;
use crate::analysis::dependence::Condition;
use crate::analysis::evolution::Evolution;
use crate::explain::journal::unless;
use crate::ir::methods::LIBRARY_CALL;
use crate::ir::{Binary, Builder, Cloner, Function, Inst, Op, Region, Set, Value};
use survey::Survey;

/// The deepest nest that is tried. The dependence test takes time that grows with the cube of the depth.
const DEPTH_LIMIT: usize = 6;

/// In a function of more instructions, what is left over from an outer loop gets no lanes for its inner ones.
/// They would take longer to compile than they are likely to save.
const LARGE: usize = 120;

/// The fewest lanes of any block.
const NARROWEST: u8 = 8;

const TANGLED: &str = "an iteration may use memory that another writes, or an index cannot be bounded ahead";
const CARRIED: &str =
    "a variable other than a sum goes from one iteration to the next, or control differs between them";

/// How deep the loops in `region` nest.
fn depth(region: &Region) -> usize {
    let of = |inst: &Inst| inst.regions.iter().map(depth).max().unwrap_or(0) + usize::from(inst.is_loop());
    region.insts.iter().map(of).max().unwrap_or(0)
}

/// Vectorises loops that have loops inside. Returns whether any was.
pub fn across_iterations(f: &mut Function, activity: &Activity) -> bool {
    run(f, activity, true)
}

/// Vectorises innermost loops. Returns whether any was.
pub fn element_wise(f: &mut Function, activity: &Activity) -> bool {
    run(f, activity, false)
}

/// Below this, a block costs more than the iterations do one at a time.
fn fewest_iterations(width: u8) -> u8 {
    width / 8 + 2
}

struct Vectoriser<'a> {
    evolution: Evolution,
    activity: &'a Activity,
    /// For each zone, in the whole function.
    readers: Vec<survey::Readers>,
    used: Set<Value>,
    outer: bool,
    is_large: bool,
    changed: bool,
    /// The variables of the loops around the current instruction.
    variables: Set<Value>,
}

fn run(f: &mut Function, activity: &Activity, outer: bool) -> bool {
    let mut used = Set::default();
    f.body.uses(&mut |value| _ = used.insert(value));
    let mut vectoriser = Vectoriser {
        used,
        evolution: Evolution::new(f),
        activity,
        readers: survey::readers(f, &f.body),
        outer,
        is_large: f.body.size() > LARGE,
        changed: false,
        variables: Set::default(),
    };
    f.rewrite(|b, body| vectoriser.splice(b, body));
    vectoriser.changed
}

impl Vectoriser<'_> {
    fn splice(&mut self, b: &mut Builder, region: Region) -> Vec<Value> {
        for mut inst in region.insts {
            b.span = inst.span;
            if inst.op == Op::FOR && self.try_loop(b, &inst) {
                self.changed = true;
                continue;
            }
            if inst.is_loop() {
                inst.carried().for_each(|carried| _ = self.variables.insert(carried.param));
            }
            let scalar = self.shared_count(&inst).map(|count| (count, inst.clone()));
            let was_changed = std::mem::take(&mut self.changed);
            for inner in inst.regions.iter_mut().filter(|inner| !inner.is_unlikely()) {
                let old = std::mem::take(inner);
                *inner = b.region(old.params.clone(), |b| self.splice(b, old));
            }
            match scalar.filter(|_| self.changed) {
                Some((count, scalar)) => unless_few(b, count, &inst, &scalar),
                None => _ = b.push(inst),
            }
            self.changed |= was_changed;
        }
        region.yields
    }

    /// For a small loop around just one other, the trips of that, if they are the same in all iterations but come from
    /// a variable of a loop further out. Such a count doubles or halves, as in a transform or a tree, so half of all
    /// the inner loops have a single trip, and cannot pay for a guard.
    fn shared_count(&self, inst: &Inst) -> Option<Value> {
        let is_wanted = inst.op == Op::FOR && !self.outer && !self.is_large && super::is_enabled("short");
        let body = inst.regions.first().filter(|body| is_wanted && depth(body) == 1)?;
        let mut loops = body.insts.iter().filter(|inner| inner.any(&mut |it| it.is_loop()));
        let count = loops.next().filter(|inner| inner.op == Op::FOR && loops.next().is_none())?.args[0];
        let changes = self.evolution.of(count).atoms().any(|atom| self.variables.contains(atom));
        (changes && !body.definitions().contains(&count)).then_some(count)
    }

    /// Appends the vectorised form of a loop, or nothing.
    fn try_loop(&self, b: &mut Builder, inst: &Inst) -> bool {
        let body = &inst.regions[0];
        if body.is_unlikely()
            || body.any(&mut |inner| inner.is_loop()) != self.outer
            || depth(body) >= DEPTH_LIMIT
        {
            return false;
        }
        let has_singles = body.any(&mut |inner| {
            inner
                .operands()
                .chain(inner.results.iter().copied())
                .any(|value| b.ty(value).float().is_some_and(|float| float != crate::ir::Float::F64))
        });
        // Several vectors hide the latency of inner loops, of values that slide from lane to lane, and of libm.
        let has_delays = inst.carried().any(|carried| widen::is_delayed(b, inst, carried));
        let calls =
            body.any(&mut |inner| matches!(inner.op, Op::Method(method) if method.cost >= LIBRARY_CALL));
        let width = match (self.outer || has_delays, has_singles || calls) {
            (true, _) => 32,
            (false, true) => 16,
            (false, false) => NARROWEST,
        };
        let start = b.insts().len();
        let done = b.as_int(inst.args[0]).is_none_or(|trips| trips >= fewest_iterations(width).into())
            && self.split(b, inst, width).is_some();
        if !done {
            b.insts().truncate(start);
        }
        done
    }

    fn split(&self, b: &mut Builder, inst: &Inst, width: u8) -> Option<()> {
        if let Some(watch) = skim::Watch::new(inst).filter(|_| !self.outer && super::is_enabled("skim")) {
            let (done, state) = watch.skim(b, self)?;
            self.remainder(b, inst, done, &state);
            return Some(());
        }
        let (original, assertions) = (inst, assertions::Assertions::take(inst));
        let inst = assertions.as_ref().map_or(inst, |(_, stripped)| stripped);
        let survey = Survey::new(b, inst, &self.evolution, self.activity, width, &self.readers);
        let survey = unless(survey, inst.span, "it has an operation that lanes lack")?;
        let estimate = Some(survey.estimate(b, inst, self.activity)).filter(cost::Estimate::pays);
        let estimate = unless(estimate, inst.span, "it has too little active arithmetic to pay for lanes")?;
        let (count, lanes, zero) = (inst.args[0], b.usize(width.into()), b.usize(0));
        // With long rows, all iterations are left over, and their inner loops take lanes.
        let rows = estimate
            .critical_rows()
            .iter()
            .filter(|&&trips| !self.is_large && !survey.nest.inside.contains(trips));
        let are_short =
            rows.map(|&trips| survey.nest.ordered(&self.evolution.of(trips), &cost::SHORT_ROW.into()));
        let guard = survey.guard(b, inst).map(|guard| Condition::all(are_short.chain([guard])));
        let guard = unless(guard, inst.span, TANGLED)?;
        let guard =
            unless(Some(guard).filter(|guard| *guard != Condition::NEVER), inst.span, "its rows are long")?
                .expand(b);
        let guard = assertions.as_ref().map_or(guard, |(assertions, _)| assertions.hold(b, guard));
        let guard = b.op(Op::Wide, &[guard]);
        let guard = unless(survey.indirect.scan(b, inst, guard), inst.span, TANGLED)?;
        // If scratch memory is read afterwards, the last iteration has to be a scalar one.
        let held_back = b.usize(usize::from(survey.scratch_outlives));
        let eligible = b.distance(held_back, count, false);
        // A delayed variable's final value is taken from the last lane.
        let needs_last_lane = inst.carried().any(|carried| {
            widen::is_delayed(b, inst, carried)
                && (self.used.contains(carried.result) || survey.scratch_outlives)
        });
        let is_whole = needs_last_lane
            || estimate.is_light() && !inst.results.is_empty() && !b.fast_math
            || !survey.scratch_outlives
                && b.as_int(count).is_some_and(|trips| trips % i128::from(width) == 0)
            || !super::is_enabled("tails");
        let fewest = b.usize(if is_whole { width } else { fewest_iterations(width) }.into());
        let rest = b.binary(Binary::Rem, eligible, lanes);
        let (is_few, rounded) = (b.binary(Binary::Lt, rest, fewest), b.binary(Binary::Sub, eligible, rest));
        let done = if is_whole { rounded } else { b.op(Op::Select, &[is_few, rounded, eligible]) };
        let done = b.op(Op::Select, &[guard, done, zero]);
        let inits = unless(widen::blocks(b, inst, &survey, done, is_whole), inst.span, CARRIED)?;
        self.remainder(b, original, done, &inits);
        Some(())
    }

    /// Appends the iterations from `done` on, which give the loop's results.
    fn remainder(&self, b: &mut Builder, inst: &Inst, done: Value, inits: &[Value]) {
        let left = b.binary(Binary::Sub, inst.args[0], done);
        let finals = stretch(b, inst, [done, left], inits, !self.outer || self.is_large);
        b.alias(&inst.results, &finals);
    }
}

/// Appends the loop `wide`, or else `scalar` if the `count` of their inner loop is too small for a block.
fn unless_few(b: &mut Builder, count: Value, wide: &Inst, scalar: &Inst) {
    let block = b.usize(NARROWEST.into());
    let is_enough = b.binary(Binary::Ge, count, block);
    let results = b.branch(is_enough, |b, is_enough| {
        Cloner::default().inst(b, if is_enough { wide } else { scalar }).results.clone()
    });
    b.alias(&wide.results, &results);
}

/// Appends `count` iterations of a loop, one at a time, and returns its variables after them.
pub(super) fn stretch(
    b: &mut Builder,
    inst: &Inst,
    [first, count]: [Value; 2],
    inits: &[Value],
    is_rare: bool,
) -> Vec<Value> {
    b.fold(Op::FOR, count, inits, |b, offset, variables| {
        if is_rare {
            b.effect(Op::Unlikely, &[], Vec::new());
        }
        let mut cloner = Cloner::default();
        cloner.bind(inst.counter(), b.binary(Binary::Add, first, offset));
        cloner.bind_all(&inst.regions[0].params[1..], variables);
        cloner.splice(b, &inst.regions[0])
    })
}
