//! The stretch of a sequence that one task can reach, in terms of what is known before the task runs.
//!
//! A stretch that is too long only costs parallelism. Generated code checks its indices against it as ever.

use super::{Touch, by_task};
use crate::analysis::effects::Effects;
use crate::analysis::evolution::{Evolution, expand};
use crate::analysis::polynomial::Polynomial;
use crate::ir::{Binary, Builder, Cloner, Function, Inst, Length, Op, Place, Set, Step, Ty, Value};
use crate::opt::simplify::is_speculable;
use std::collections::{BTreeSet, HashMap};

/// The most polynomials of which a bound may be the extreme.
const CANDIDATE_LIMIT: usize = 16;

/// Where the `conditions` hold, the indices are between the least of `lows` and the greatest of `highs`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    conditions: Vec<(Value, bool)>,
    lows: Vec<Polynomial>,
    highs: Vec<Polynomial>,
}

pub struct Extents<'e> {
    f: &'e Function,
    evolution: &'e Evolution,
    /// For each value of the loop that cannot be worked out ahead of its task: its place in the text, and what gives it.
    late: HashMap<Value, (usize, &'e Inst)>,
    /// The others of the loop that depend on the task.
    moving: Set<Value>,
    /// The conditions that pick out one task, as in a `join`.
    selectors: Set<Value>,
}

/// The instructions of the loop `inst` that can run ahead of their task.
fn early_insts<'i>(f: &Function, inst: &'i Inst) -> Vec<&'i Inst> {
    let (body, written) = (&inst.regions[0], Effects::of(f, inst).written);
    let (mut late, mut early): (Set<Value>, _) = (body.definitions().into_iter().collect(), Vec::new());
    late.set(inst.counter(), false);
    for outer in &body.insts {
        outer.walk(&mut |inner| {
            let is_sure =
                inner.id == outer.id && f.is_pure(inner) && !inner.may_panic || is_speculable(f, inner);
            let is_discrete =
                inner.results.iter().all(|&result| f.ty(result).is_int() || *f.ty(result) == Ty::Bool);
            if is_sure
                && is_discrete
                && !inner.operands().any(|operand| late.contains(operand))
                && !inner.places.iter().any(|place| written.contains(place.zone))
            {
                inner.results.iter().for_each(|&result| late.set(result, false));
                early.push(inner);
            }
        });
    }
    early
}

impl<'e> Extents<'e> {
    pub fn new(f: &'e Function, inst: &'e Inst, evolution: &'e Evolution) -> Self {
        let (mut late, mut moving) = (HashMap::new(), [inst.counter()].into_iter().collect::<Set<_>>());
        inst.regions[0].walk(&mut |inner| {
            let values = inner.results.iter().chain(inner.regions.iter().flat_map(|region| &region.params));
            values.for_each(|&value| _ = late.insert(value, (late.len(), inner)));
        });
        let mut selectors = Set::default();
        for early in early_insts(f, inst) {
            selectors.set(
                early.result(),
                early.op == Op::Binary(Binary::Eq) && early.args.contains(&inst.counter()),
            );
            late.remove(&early.result());
            moving.set(early.result(), early.operands().any(|operand| moving.contains(operand)));
        }
        Self { f, evolution, late, moving, selectors }
    }

    /// The spans of the `touches` in the sequence `part`.
    pub fn of(&self, part: &Place, touches: &[Touch]) -> Option<BTreeSet<Span>> {
        let span = |touch: &Touch| {
            let of = |value| self.evolution.of(value);
            let (first, last, is_whole) = match *touch.place.path.get(part.path.len())? {
                Step::Index(index) => (vec![of(index)], vec![of(index)], false),
                Step::Range(start, end) => (vec![of(start)], vec![&of(end) + -1], false),
                Step::Strided(start, stride, count) => {
                    let ends = [of(start), &of(start) + &(&(&of(count) + -1) * &self.signed(stride))];
                    let forward = usize::from(self.sign(&self.signed(stride)) == Some(true));
                    (ends[..2 - forward].to_vec(), ends[forward..].to_vec(), self.f.as_int(count).is_some())
                }
                Step::Field(_) | Step::Deref => return None,
            };
            Some(Span {
                conditions: touch
                    .conditions
                    .iter()
                    .copied()
                    .filter(|(truth, _)| self.selectors.contains(*truth))
                    .collect(),
                lows: self.extremes(first, false, is_whole)?,
                highs: self.extremes(last, true, is_whole)?,
            })
        };
        touches.iter().map(span).collect()
    }

    /// Whether each task has a stretch of its own, or nearly.
    pub fn moves(&self, part: &Place, touches: &[Touch]) -> bool {
        let moves = |bound: &Polynomial| bound.atoms().any(|atom| self.moving.contains(atom));
        let is_own = |span: &Span| !span.conditions.is_empty() || span.lows.iter().all(moves);
        self.of(part, touches).is_some_and(|spans| spans.iter().all(is_own))
    }

    /// A stride, which wraps if it goes backward.
    fn signed(&self, stride: Value) -> Polynomial {
        self.f
            .as_int(stride)
            .map_or_else(|| self.evolution.of(stride), |stride| i128::from(stride as i64).into())
    }

    /// Whether `polynomial` is surely not negative, or surely not positive.
    fn sign(&self, polynomial: &Polynomial) -> Option<bool> {
        let is_unsigned = polynomial.atoms().all(|atom| self.is_unsigned(atom));
        [true, false]
            .into_iter()
            .find(|&sign| is_unsigned && polynomial.terms().all(|(_, factor)| (factor > 0) == sign))
    }

    fn is_unsigned(&self, atom: Value) -> bool {
        matches!(self.f.ty(atom), Ty::Int(int) if !int.is_signed()) && self.f.as_int(atom).is_none()
    }

    /// Polynomials without late values, whose extreme is beyond all of `pending`.
    fn extremes(
        &self,
        mut pending: Vec<Polynomial>,
        greatest: bool,
        is_whole: bool,
    ) -> Option<Vec<Polynomial>> {
        let mut found = BTreeSet::new();
        while let Some(next) = pending.pop() {
            if !next.is_tame() || found.len() + pending.len() > CANDIDATE_LIMIT {
                return None;
            }
            let Some(atom) =
                next.atoms().filter(|atom| self.late.contains_key(atom)).max_by_key(|atom| self.late[atom].0)
            else {
                found.insert(next);
                continue;
            };
            let slope = Some(next.step(atom)).filter(|slope| !slope.mentions(atom))?;
            let wants_ceiling = self.sign(&slope).map(|rises| rises == greatest);
            if wants_ceiling != Some(true) {
                pending.push(self.is_unsigned(atom).then(|| next.at(atom, &0.into()))?);
            }
            if wants_ceiling != Some(false) {
                pending.extend(self.ceilings(atom, is_whole)?.iter().map(|ceiling| next.at(atom, ceiling)));
            }
        }
        Some(found.into_iter().collect())
    }

    /// Polynomials whose greatest is at least the late value `atom`. `is_whole` says that blocks have no idle lanes.
    fn ceilings(&self, atom: Value, is_whole: bool) -> Option<Vec<Polynomial>> {
        let inst = self.late[&atom].1;
        let arg = |k: usize| self.evolution.of(inst.args[k]);
        Some(match &inst.op {
            Op::For { .. } if atom == inst.counter() => {
                vec![&self.last_block(inst.args[0], is_whole).unwrap_or_else(|| arg(0)) + -1]
            }
            Op::Select => vec![arg(1), arg(2)],
            &Op::Distance { inclusive } => vec![0.into(), &(&arg(1) - &arg(0)) + i128::from(inclusive)],
            Op::Binary(Binary::Rem) => vec![&arg(1) + -1],
            op if op.is_method("occupied") || op.is_method("first_of_task") => vec![arg(0)],
            op if op.is_method("min") => vec![arg(usize::from(self.late.contains_key(&inst.args[0])))],
            _ => return None,
        })
    }

    /// One more than the last block, as a fraction of the iterations, if `count` is a late number of blocks.
    fn last_block(&self, count: Value, is_whole: bool) -> Option<Polynomial> {
        let blocks = self.late.get(&count)?.1;
        let width = blocks.op.is_method("blocks").then(|| self.f.as_int(blocks.args[1]))??;
        let iterations = &self.evolution.of(blocks.args[0]) + if is_whole { 0 } else { width - 1 };
        Some((0..width.ilog2()).fold(iterations, |part, _| part.halved()))
    }
}

/// Appends a table with the first and the last index that each task of the loop `inst` can reach.
pub fn tabulate(b: &mut Builder, inst: &Inst, spans: &BTreeSet<Span>) -> Place {
    let table = by_task(b, Ty::Array(Ty::I64.into(), Length::Known(2)), inst.args[0]);
    let early = early_insts(b, inst);
    b.each(inst.args[0], |b, task| {
        let mut cloner = Cloner::default();
        cloner.bind(inst.counter(), task);
        early.iter().for_each(|inner| _ = cloner.inst(b, inner));
        for (end, (extreme, none)) in [("min", i64::MAX), ("max", -1)].into_iter().enumerate() {
            let none = b.int(none.into(), Ty::I64);
            let bound = spans.iter().fold(none, |so_far, span| {
                let widened = [&span.lows, &span.highs][end].iter().fold(so_far, |so_far, bound| {
                    let bound = expand(b, bound, &Ty::I64, &|atom| cloner.get(atom));
                    b.method(extreme, &[so_far, bound])
                });
                span.conditions.iter().fold(widened, |widened, &(truth, side)| {
                    let [yes, no] = if side { [widened, so_far] } else { [so_far, widened] };
                    b.op(Op::Select, &[cloner.get(truth), yes, no])
                })
            });
            let end = b.usize(end);
            b.store(table.then(Step::Index(task)).then(Step::Index(end)), bound);
        }
    });
    table
}
