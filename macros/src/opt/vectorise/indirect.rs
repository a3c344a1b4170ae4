//! Gathers and scatters: accesses whose indices are no recurrences, such as those that come from an array.
//!
//! They run in short scalar loops over a block's lanes, which compute the indices as the user did. So indices may
//! collide, in either sweep. A scan ahead of the loop makes sure that none of it panics.

use super::survey::Survey;
use crate::analysis::bounds::{or_zero, passes};
use crate::ir::{Binary, Builder, Cloner, Function, Inst, InstId, Op, Set, Ty, Value};

/// All of it stands directly in the loop's body.
#[derive(Default)]
pub struct Indirect {
    /// The instructions that give or use an irregular index.
    insts: Set<InstId>,
    /// The instructions that those indices are computed by.
    addressing: Set<InstId>,
}

fn is_discrete(ty: &Ty) -> bool {
    ty.is_int() || *ty == Ty::Bool
}

/// What an instruction needs to find its elements.
fn addresses(inst: &Inst) -> impl Iterator<Item = Value> {
    inst.operands().skip(usize::from(matches!(inst.op, Op::Store | Op::Accumulate)))
}

impl Indirect {
    /// `None` if an irregular index is used in a way that lanes cannot follow.
    pub fn new(f: &Function, inst: &Inst, survey: &Survey) -> Option<Self> {
        let (body, mut indirect, mut irregular) = (&inst.regions[0], Self::default(), Set::default());
        for inner in &body.insts {
            let mut uses_irregular = inner.operands().any(|value| irregular.contains(value));
            inner
                .regions
                .iter()
                .for_each(|region| region.uses(&mut |v| uses_irregular |= irregular.contains(v)));
            let is_irregular = |&result: &Value| {
                f.ty(result).is_int() && survey.varying.contains(result) && survey.stride(result).is_none()
            };
            if uses_irregular || inner.results.iter().any(is_irregular) {
                (inner.regions.is_empty() && crate::opt::is_enabled("gathers")).then_some(())?;
                indirect.insts.insert(inner.id);
                inner
                    .results
                    .iter()
                    .filter(|&&v| is_discrete(f.ty(v)))
                    .for_each(|&v| _ = irregular.insert(v));
            }
        }
        let mut needed = irregular;
        for inner in body.insts.iter().rev() {
            if inner.results.iter().any(|&result| needed.contains(result)) {
                let changed =
                    if inner.op == Op::Len { &survey.effects.reshaped } else { &survey.effects.written };
                let is_repeatable = f.is_pure(inner)
                    && is_discrete(f.ty(inner.result()))
                    && !inner.places.iter().any(|place| changed.contains(place.zone));
                is_repeatable.then_some(())?;
                indirect.addressing.insert(inner.id);
            } else if indirect.contains(inner) {
                indirect.is_access(f, inner, survey, inst).then_some(())?;
            } else {
                continue;
            }
            addresses(inner).for_each(|value| _ = needed.insert(value));
        }
        (!body.params[1..].iter().any(|&param| needed.contains(param))).then_some(indirect)
    }

    /// Whether `inst` is a gather, a scatter or a check that can be made for all lanes at once.
    fn is_access(&self, f: &Function, inst: &Inst, survey: &Survey, owner: &Inst) -> bool {
        let zone = inst.places.first().map(|place| place.zone);
        let is_float =
            inst.results.first().or(inst.args.first()).is_some_and(|&value| f.ty(value).is_float());
        match (&inst.op, zone) {
            (Op::Check(_), _) => true,
            (_, Some(zone)) if survey.effects.reshaped.contains(zone) => false,
            (Op::Touch, _) => true,
            (Op::Cast, _) => is_float && f.ty(inst.args[0]).is_int(),
            (Op::Load, Some(zone)) => {
                is_float && (!survey.effects.written.contains(zone) || survey.scratch.contains_key(&zone))
            }
            // Scatters wait until the end of the block, so nothing else may use their zone.
            (Op::Store | Op::Accumulate, Some(zone)) => {
                let interferes = |other: &Inst| {
                    let is_scatter = matches!(other.op, Op::Store | Op::Accumulate) && self.contains(other);
                    !is_scatter
                        && !matches!(other.op, Op::Len | Op::Touch)
                        && other.places.iter().any(|at| at.zone == zone)
                };
                is_float && !owner.any(&mut |other| interferes(other))
            }
            _ => false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.insts.len() == 0
    }

    pub fn contains(&self, inst: &Inst) -> bool {
        self.insts.contains(inst.id)
    }

    /// Appends the indices of one `iteration` of the loop `inst`, and returns what they are bound to.
    pub fn address(&self, b: &mut Builder, inst: &Inst, iteration: Value) -> Cloner {
        let mut cloner = Cloner::default();
        cloner.bind(inst.counter(), iteration);
        for inner in inst.regions[0].insts.iter().filter(|inner| self.addressing.contains(inner.id)) {
            cloner.inst(b, inner).may_panic = false;
        }
        cloner
    }

    /// Appends the test that `guard` holds, and that no index of the loop `inst` fails.
    pub fn scan(&self, b: &mut Builder, inst: &Inst, guard: Value) -> Option<Value> {
        let is_scanned = |inner: &&Inst| self.contains(inner) || self.addressing.contains(inner.id);
        let scanned: Vec<_> = inst.regions[0].insts.iter().filter(is_scanned).collect();
        // Gathers move ahead of the checks that vouch for them, so all accesses are tested.
        let is_tested = |inner: &Inst| inner.may_panic || !inner.places.is_empty();
        if !scanned.iter().any(|inner| is_tested(inner)) {
            return Some(guard);
        }
        let (zero, mut is_understood) = (b.usize(0), true);
        let count = b.op(Op::Select, &[guard, inst.args[0], zero]);
        let holds = b.fold(Op::FOR, count, &[guard], |b, counter, holds| {
            let (mut cloner, mut holds) = (Cloner::default(), holds[0]);
            cloner.bind(inst.counter(), counter);
            for inner in scanned {
                let mut copy = inner.clone();
                copy.map_operands(|value| cloner.get(value));
                if is_tested(inner) {
                    let passes = passes(b, &copy);
                    is_understood &= passes.is_some();
                    holds = passes.map_or(holds, |passes| b.binary(Binary::And, holds, passes));
                }
                if self.addressing.contains(inner.id) {
                    cloner.bind(inner.result(), harmless(b, copy));
                }
            }
            vec![holds]
        });
        is_understood.then_some(holds[0])
    }
}

/// Appends what `inst` computes, or else anything, if that would panic.
fn harmless(b: &mut Builder, mut inst: Inst) -> Value {
    let ty = b.ty(inst.result()).clone();
    if let [place] = &inst.places[..] {
        return or_zero(b, place, &ty, &|b, place| b.compute(inst.op.clone(), &[], vec![place], ty.clone()));
    }
    if matches!(inst.op, Op::Binary(Binary::Div | Binary::Rem)) && inst.may_panic {
        let one = b.int(1, ty.clone());
        inst.args[1] = b.method("max", &[inst.args[1], one]);
    }
    b.compute(inst.op, &inst.args, Vec::new(), ty)
}
