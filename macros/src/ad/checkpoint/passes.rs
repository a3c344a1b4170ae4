//! The code around the steps of a checkpointed loop.
//!
//! The forward sweep records some steps, and runs the rest in a first pass that only lays snapshots. Those are a stack
//! on the tape. The reverse sweep pops the latest, runs on from there while it lays new ones, and then records and
//! reverses one segment of steps. Last it reverses what the forward sweep has recorded.

use super::replay::Replay;
use super::{Checkpoint, Policy};
use crate::ad::Form;
use crate::ad::linearise::Linear;
use crate::ir::{Binary, Builder, Cloner, Inst, Op, Place, Region, Service, Ty, Value, Zone};

/// Appends the reverse of the `count` steps from `start`. It takes their adjoints, and returns those before them.
pub type Stretch<'s> = dyn FnMut(&mut Builder, Value, Value, &[Value]) -> Vec<Value> + 's;

/// The forward sweep of a loop, as parts to copy. Steps take the counter and the variables, and yield as the loop does.
pub struct Rerun {
    pub(super) checkpoint: Checkpoint,
    /// The loop without its tangents. Its step records nothing.
    pub(super) plain: Inst,
    /// Takes a number of steps, and makes room for what they record.
    claim: Region,
    /// The step that records. It takes its row in that room first.
    record: Region,
    /// The two steps as reruns take them, without the loop's test.
    pub(super) replays: [Region; 2],
    /// What those use from outside, and what the schedule needs, as the forward sweep knows them.
    pub(super) captured: Vec<Value>,
    pub(super) has_log: bool,
    /// The numbers that a budgeted schedule goes by.
    sizes: Sizes,
    /// How many steps the forward sweep has recorded, if the reverse sweep has that in scope.
    recorded: Option<Value>,
}

#[derive(Clone, Copy)]
struct Sizes {
    /// The tape's size when recording stops, and what one step adds.
    base: Value,
    step: Value,
    /// The steps in a segment.
    span: Value,
}

pub(super) fn push(b: &mut Builder, values: &[Value], zones: &[Zone]) {
    zones.iter().for_each(|&zone| _ = b.effect(Op::Save, &[], vec![zone.into()]));
    values.iter().for_each(|&value| _ = b.effect(Op::Push, &[value], Vec::new()));
}

/// Undoes [`push`], and returns values like `values`.
pub(super) fn pop(b: &mut Builder, values: &[Value], zones: &[Zone]) -> Vec<Value> {
    let popped: Vec<_> = values.iter().map(|&value| b.value_like(value)).collect();
    popped.iter().rev().for_each(|&value| b.effect(Op::Pop, &[], Vec::new()).results.push(value));
    zones.iter().rev().for_each(|&zone| _ = b.effect(Op::Restore, &[], vec![zone.into()]));
    popped
}

fn used(b: &mut Builder) -> Value {
    b.ask(Service::Used, &[], Ty::USIZE)
}

fn schedule(b: &mut Builder, name: &'static str, args: &[Value]) -> Value {
    b.ask(Service::Schedule(name), args, Ty::USIZE)
}

fn row_bytes(b: &Builder, table: Zone) -> usize {
    let (cell, columns) = crate::ad::untape::columns(b, table);
    cell.tape_bytes() as usize * columns
}

fn successor(b: &mut Builder, value: Value) -> Value {
    let one = b.usize(1);
    b.binary(Binary::Add, value, one)
}

impl Rerun {
    /// `inst` is the loop in `linear`.
    pub fn new(
        b: &mut Builder,
        (linear, replay, form): (&Linear, &Replay, Form),
        (inst, checkpoint): (&Inst, Checkpoint),
        [claim, record]: [Region; 2],
    ) -> Self {
        let mut plain = linear.primal_part(b, inst);
        let mut replays = [&plain.regions[0], &record].map(|step| replay.replaying(b, step));
        replays.iter_mut().for_each(|step| _ = step.yields.drain(..inst.carried_offsets().1));
        let has_log = replay.uses_log(b, &plain.regions[0]);
        // A forward sweep of its own gets its logging as a whole.
        if form == Form::Joint {
            let step = plain.regions.remove(0);
            plain.regions.push(replay.logging(b, step));
        }
        // Only a budgeted loop advances by recording, which spares it one more copy of its step.
        let needed = &replays[usize::from(checkpoint.policy == Policy::Budgeted)..];
        let captured = Region::free_values(needed, |value| b.constant(value).is_none());
        let (zero, one) = (b.usize(0), b.usize(1));
        let sizes = Sizes { base: zero, step: zero, span: one };
        Self { checkpoint, plain, claim, record, replays, captured, has_log, sizes, recorded: None }
    }

    fn is_budgeted(&self) -> bool {
        self.checkpoint.policy == Policy::Budgeted
    }

    fn require_room(&self, b: &mut Builder) {
        if self.is_budgeted() {
            let used = used(b);
            b.effect(Op::Service(Service::RequireRoom), &[used], Vec::new()).span = self.plain.span;
        }
    }

    /// The loop's count, or the runtime's word for an unknown one.
    fn count(&self, b: &mut Builder) -> Value {
        if self.plain.op == Op::Loop { b.usize(usize::MAX) } else { self.plain.args[0] }
    }

    pub(super) fn inits(&self) -> Vec<Value> {
        self.plain.carried().map(|carried| carried.init).collect()
    }

    /// Appends the forward sweep, and returns the loop's primal results. `is_in_scope` if the reverse sweep sees its values.
    pub fn forward(&mut self, b: &mut Builder, is_in_scope: bool) -> Vec<Value> {
        if self.checkpoint.policy == Policy::Settling {
            return self.settle_forward(b);
        }
        let (zero, count) = (b.usize(0), self.count(b));
        let (before, recorded, goes_on, variables) = if self.is_budgeted() {
            let before = used(b);
            let results = self.record_within_budget(b, before, count);
            (before, results[0], results[1], results[2..].to_vec())
        } else {
            (zero, zero, b.binary(Binary::Lt, zero, count), self.inits())
        };
        let mut results = b.branch(goes_on, |b, goes_on| {
            if goes_on {
                self.first_pass(b, before, recorded, &variables)
            } else {
                [&[recorded], &variables[..]].concat()
            }
        });
        self.recorded = (is_in_scope || !self.is_budgeted()).then_some(recorded);
        push(b, Some(recorded).filter(|_| self.recorded.is_none()).as_slice(), &[]);
        results.split_off(1 - self.plain.carried_offsets().1)
    }

    /// Appends the steps that are recorded at once. Returns their number, whether more follow, and the variables.
    fn record_within_budget(&self, b: &mut Builder, before: Value, count: Value) -> Vec<Value> {
        let (zero, threshold) = (b.usize(0), schedule(b, "unquestioned", &[before]));
        let keeps_recording = |b: &mut Builder, used: Value, done: Value| {
            b.ask(Service::Schedule("keeps_recording"), &[threshold, before, used, done, count], Ty::Bool)
        };
        if !self.claim.insts.is_empty() {
            let row = self.claim.insts.iter().map(|claim| row_bytes(b, claim.places[0].zone)).sum();
            let (row, one) = (b.usize(row), b.usize(1));
            let bytes = b.method("saturating_mul", &[count, row]);
            let after = b.method("saturating_add", &[before, bytes]);
            let fits = keeps_recording(b, after, count);
            let steps = b.op(Op::Select, &[fits, count, one]);
            let variables =
                self.record_steps(b, &self.record, &Cloner::default(), [zero, steps], &self.inits());
            return [vec![steps, b.binary(Binary::Lt, steps, count)], variables].concat();
        }
        let (enters, inits) = (b.binary(Binary::Lt, zero, count), self.inits());
        let start = [&[enters], &inits[..]].concat();
        b.branch(enters, |b, enters| {
            if !enters {
                return [&[zero], &start[..]].concat();
            }
            b.repeat(&start, |b, counter, carried| {
                let mut yields = b.inline(&self.record, &[&[counter, counter], &carried[1..]].concat());
                let (done, used) = (successor(b, counter), used(b));
                if self.plain.op != Op::Loop {
                    yields.insert(0, b.binary(Binary::Lt, done, count));
                }
                let has_room = keeps_recording(b, used, done);
                [vec![b.binary(Binary::And, yields[0], has_room)], yields].concat()
            })
        })
    }

    /// Appends `count` recording steps from `start`, and returns the variables after them.
    pub(super) fn record_steps(
        &self,
        b: &mut Builder,
        step: &Region,
        outside: &Cloner,
        [start, count]: [Value; 2],
        variables: &[Value],
    ) -> Vec<Value> {
        b.inline(&self.claim, &[count]);
        b.fold(Op::FOR, count, variables, |b, row, variables| {
            let counter = b.binary(Binary::Add, start, row);
            outside.clone().inline(b, step, &[&[row, counter], variables].concat())
        })
    }

    /// Appends the steps after the `recorded` ones, and returns the number of all steps and the variables.
    fn first_pass(
        &mut self,
        b: &mut Builder,
        before: Value,
        recorded: Value,
        variables: &[Value],
    ) -> Vec<Value> {
        let (zero, no, is_open) = (b.usize(0), b.bool(false), self.plain.op == Op::Loop);
        let steps = if is_open { self.count(b) } else { b.binary(Binary::Sub, self.plain.args[0], recorded) };
        if self.is_budgeted() {
            let base = used(b);
            let grown = b.binary(Binary::Sub, base, before);
            self.sizes = Sizes { base, step: b.method("div_ceil", &[grown, recorded]), span: zero };
        }
        let (heights, start) = (is_open.then(|| b.heights()), self.start_log(b));
        let inits = [variables, &[zero, zero, no, self.sizes.span]].concat();
        let step = |b: &mut Builder, done: Value, carried: &[Value]| {
            let (variables, &[due, held, restarts, span]) =
                carried.split_last_chunk().expect("they come last");
            let is_due = b.binary(Binary::Eq, done, due);
            let next = b.branch(is_due, |b, is_due| match is_due {
                true => self.lay_first(b, [done, steps, held, restarts, span], variables, heights.as_ref()),
                false => vec![due, held, restarts, span],
            });
            self.require_room(b);
            let counter = b.binary(Binary::Add, recorded, done);
            [b.inline(&self.plain.regions[0], &[&[counter], variables].concat()), next].concat()
        };
        let mut results = if is_open {
            b.repeat(&inits, step)
        } else {
            [vec![steps], b.fold(Op::FOR, steps, &inits, step)].concat()
        };
        let span = results.split_off(1 + variables.len())[3];
        results[0] = b.binary(Binary::Add, recorded, results[0]);
        match self.checkpoint.policy {
            Policy::Marked(limit) => {
                self.captured.extend(limit.filter(|limit| !self.captured.contains(limit)))
            }
            _ => {
                self.sizes.span = span;
                self.captured.extend([self.sizes.base, self.sizes.step, span]);
            }
        }
        self.end_first_pass(b, start);
        results
    }

    /// Turns the log on, and returns its position.
    pub(super) fn start_log(&self, b: &mut Builder) -> Option<Value> {
        self.has_log.then(|| {
            b.serve(Service::StartLog, &[]);
            b.ask(Service::Tell, &[], Ty::USIZE)
        })
    }

    /// Turns the log off, and leaves on the tape what [`Self::resume`] takes. The log's position at the `start` comes last.
    pub(super) fn end_first_pass(&mut self, b: &mut Builder, start: Option<Value>) {
        start.iter().for_each(|_| b.serve(Service::StopLog, &[]));
        self.captured.retain(|&value| b.constant(value).is_none());
        self.captured.extend(start);
        push(b, &self.captured, &self.checkpoint.exposed);
    }

    /// Appends a snapshot. Returns how many a schedule may have, and the steps in a segment if there are `steps` to go.
    fn lay(
        &self,
        b: &mut Builder,
        values: &[Value],
        held: Value,
        sizes: Sizes,
        steps: Option<Value>,
    ) -> [Value; 2] {
        let before = self.is_budgeted().then(|| used(b));
        let position = self.has_log.then(|| b.ask(Service::Tell, &[], Ty::USIZE));
        push(b, &[values, &[held], position.as_slice()].concat(), &self.checkpoint.state);
        let Some(before) = before else {
            let Policy::Marked(Some(limit)) = self.checkpoint.policy else {
                return [b.usize(usize::MAX), sizes.span];
            };
            return [limit, sizes.span];
        };
        let (after, zero) = (used(b), b.usize(0));
        let snapshot = b.binary(Binary::Sub, after, before);
        let span = steps.map_or(sizes.span, |steps| {
            let fresh = schedule(b, "span", &[sizes.base, sizes.step, snapshot, steps]);
            let is_first = b.binary(Binary::Eq, held, zero);
            b.op(Op::Select, &[is_first, fresh, sizes.span])
        });
        // The first pass leaves some room, for snapshots and logs that grow.
        let (segment, quarters) =
            (b.binary(Binary::Mul, span, sizes.step), b.usize(if steps.is_some() { 2 } else { 3 }));
        let (spare, laid) =
            (schedule(b, "spare", &[sizes.base, segment, snapshot, after, quarters]), successor(b, held));
        [b.binary(Binary::Add, laid, spare), span]
    }

    /// Appends a snapshot of the first pass, and returns the next values of its schedule. A loop that can end early
    /// has `heights`, for the tape above its first snapshot.
    fn lay_first(
        &self,
        b: &mut Builder,
        [done, steps, held, restarts, span]: [Value; 5],
        variables: &[Value],
        heights: Option<&Place>,
    ) -> Vec<Value> {
        let at_heights = |b: &mut Builder, condition: Value, service: Service| {
            let Some(heights) = heights else { return };
            b.when(condition, |b| _ = b.effect(Op::Service(service), &[], vec![heights.clone()]));
        };
        at_heights(b, restarts, Service::Discard);
        let [limit, span] =
            self.lay(b, &[variables, &[done]].concat(), held, Sizes { span, ..self.sizes }, Some(steps));
        let zero = b.usize(0);
        let is_first = b.binary(Binary::Eq, held, zero);
        at_heights(b, is_first, Service::Measure);
        let next = [Ty::USIZE, Ty::USIZE, Ty::Bool].map(|ty| b.new_value(ty));
        let service = Op::Service(Service::Schedule("next_in_first_pass"));
        b.effect(service, &[done, steps, span, held, limit], Vec::new()).results.extend(next);
        [&next[..], &[span]].concat()
    }

    /// Appends `reverse`, with what reruns need brought back if there are `any`. It gets the captured values.
    pub(super) fn resume(
        &self,
        b: &mut Builder,
        any: Value,
        reverse: impl FnOnce(&mut Builder, &Cloner) -> Vec<Value>,
    ) -> Vec<Value> {
        let aside: Vec<_> =
            self.checkpoint.borrowed.iter().flat_map(|&zone| b.doubles(zone.into())).collect();
        let values = b.branch(any, |b, any| {
            if !any {
                return self.captured.iter().map(|&value| b.zero_like(value)).collect();
            }
            aside.iter().for_each(|(place, double)| b.copy(double, place));
            pop(b, &self.captured, &self.checkpoint.exposed)
        });
        let mut outside = Cloner::default();
        outside.bind_all(&self.captured, &values);
        let adjoints = reverse(b, &outside);
        b.when(any, |b| {
            aside.iter().for_each(|(place, double)| b.copy(place, double));
            values
                .last()
                .filter(|_| self.has_log)
                .into_iter()
                .for_each(|&start| b.serve(Service::Seek, &[start]));
        });
        adjoints
    }

    /// Appends the reverse sweep of `count` steps. It takes their `adjoints`, and returns those before them.
    pub fn reverse(
        &self,
        b: &mut Builder,
        (linear, inst): (&Linear, &Inst),
        count: Value,
        adjoints: &[Value],
        stretch: &mut Stretch,
    ) -> Vec<Value> {
        if self.checkpoint.policy == Policy::Settling {
            return self.settle_reverse(b, linear, inst, adjoints, stretch);
        }
        let recorded = self.recorded.unwrap_or_else(|| pop(b, &[count], &[])[0]);
        let (any, zero) = (b.binary(Binary::Lt, recorded, count), b.usize(0));
        self.resume(b, any, |b, outside| {
            let results = b.repeat(&[&[count], adjoints].concat(), |b, _, carried| {
                let (end, is_rerun) = (carried[0], b.binary(Binary::Lt, recorded, carried[0]));
                let start = b.branch(is_rerun, |b, is_rerun| {
                    vec![if is_rerun { self.record_last_segment(b, outside, recorded, end) } else { zero }]
                })[0];
                let steps = b.binary(Binary::Sub, end, start);
                let adjoints = stretch(b, start, steps, &carried[1..]);
                [vec![b.binary(Binary::Lt, zero, start), start], adjoints].concat()
            });
            results[2..].to_vec()
        })
    }

    /// Goes from the latest snapshot to the segment that ends at step `end`, records that, and returns its first step.
    fn record_last_segment(&self, b: &mut Builder, outside: &Cloner, recorded: Value, end: Value) -> Value {
        let sizes = Sizes {
            base: outside.get(self.sizes.base),
            step: outside.get(self.sizes.step),
            span: outside.get(self.sizes.span),
        };
        let layout = [&self.inits()[..], &[end; 3][..2 + usize::from(self.has_log)]].concat();
        let mut variables = pop(b, &layout, &self.checkpoint.state);
        variables
            .pop_if(|_| self.has_log)
            .into_iter()
            .for_each(|position| b.serve(Service::Seek, &[position]));
        let (from, end) = (variables[variables.len() - 2], b.binary(Binary::Sub, end, recorded));
        let heights = self.is_budgeted().then(|| b.heights());
        let results = b.repeat(&[&variables[..], &[from]].concat(), |b, _, carried| {
            let (variables, &[due, held, done]) = carried.split_last_chunk().expect("they come last");
            let left = b.binary(Binary::Sub, end, done);
            let (goes_on, is_due) = (b.binary(Binary::Lt, sizes.span, left), b.binary(Binary::Eq, done, due));
            let lays = b.binary(Binary::And, goes_on, is_due);
            let next = b.branch(lays, |b, lays| {
                if !lays {
                    return vec![due, held];
                }
                let [limit, span] = self.lay(b, &[variables, &[done]].concat(), held, sizes, None);
                vec![
                    schedule(b, "next_in_reverse", &[done, end, span, held, outside.get(limit)]),
                    successor(b, held),
                ]
            });
            let segment = [b.binary(Binary::Add, recorded, done), b.method("min", &[sizes.span, left])];
            let variables = self.run_segment(b, outside, segment, variables, (goes_on, heights.as_ref()));
            let after = b.binary(Binary::Add, done, sizes.span);
            [vec![goes_on], variables, next, vec![b.op(Op::Select, &[goes_on, after, done])]].concat()
        });
        b.effect(Op::Turn, &[], Vec::new());
        self.require_room(b);
        b.binary(Binary::Add, recorded, results[results.len() - 1])
    }

    /// Appends one segment, which leaves no record if the rerun `goes_on`. With `heights` it makes one, and drops that.
    fn run_segment(
        &self,
        b: &mut Builder,
        outside: &Cloner,
        segment: [Value; 2],
        variables: &[Value],
        (goes_on, heights): (Value, Option<&Place>),
    ) -> Vec<Value> {
        let [advance, record] = &self.replays;
        let Some(heights) = heights else {
            return b.branch(goes_on, |b, goes_on| match goes_on {
                true => outside.clone().inline(b, advance, &[&segment[..1], variables].concat()),
                false => self.record_steps(b, record, outside, segment, variables),
            });
        };
        b.effect(Op::Service(Service::Measure), &[], vec![heights.clone()]);
        let variables = self.record_steps(b, record, outside, segment, variables);
        b.when(goes_on, |b| _ = b.effect(Op::Service(Service::Discard), &[], vec![heights.clone()]));
        variables
    }
}
