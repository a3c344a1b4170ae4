//! Whether lanes pay: the arithmetic that they share, against the elements that must be moved one at a time.

use super::survey::Survey;
use crate::analysis::activity::Activity;
use crate::ir::methods::LIBRARY_CALL;
use crate::ir::{Function, Inst, Op, Region, Step, Value};

/// The trips that an inner loop is taken to have.
const TRIPS: f64 = 8.0;

/// In arithmetic operations, for one lane. An active element is moved again in reverse.
const PASSIVE_MOVE: f64 = 1.5;
const ACTIVE_MOVE: f64 = 3.0;

/// How much more a move costs if the loop around it could take lanes itself, and would not need it.
const MISSED_CHANCE: f64 = 8.0;

/// The most trips of an inner loop along a row, up to which lanes across rows are faster than lanes along them.
pub const SHORT_ROW: i128 = 7;

#[derive(Default)]
pub struct Estimate {
    arithmetic: f64,
    moves: f64,
    is_varied: bool,
    /// The trips of the inner loops that sum along a row, whose elements lanes must move one at a time.
    rows: Vec<Value>,
}

impl Estimate {
    pub fn pays(&self) -> bool {
        self.is_varied && self.is_cheap()
    }

    pub fn is_cheap(&self) -> bool {
        self.arithmetic >= self.moves
    }

    /// The trip counts that have to be short, as moving the rows' elements is most of the work.
    pub fn critical_rows(&self) -> &[Value] {
        if self.arithmetic < 2.0 * self.moves { &self.rows } else { &[] }
    }

    /// Whether adding up idle lanes would cost more than the others save, as in a dot product.
    pub fn is_light(&self) -> bool {
        self.arithmetic <= 3.0
    }
}

impl Survey<'_> {
    pub fn estimate(&self, f: &Function, inst: &Inst, activity: &Activity) -> Estimate {
        let mut estimate = Estimate::default();
        self.add_up(f, activity, (&inst.regions[0], None), 1.0, &mut estimate);
        estimate
    }

    /// `innermost` is the inner loop around `region`, and `weight` how often that runs.
    fn add_up(
        &self,
        f: &Function,
        activity: &Activity,
        (region, innermost): (&Region, Option<&Inst>),
        weight: f64,
        estimate: &mut Estimate,
    ) {
        for inst in &region.insts {
            let (around, times) =
                if inst.is_loop() { (Some(inst), TRIPS * weight) } else { (innermost, weight) };
            inst.regions.iter().for_each(|inner| self.add_up(f, activity, (inner, around), times, estimate));
            let value = inst.results.first().or(inst.args.first()).copied();
            let Some(value) = value.filter(|&value| inst.regions.is_empty() && f.ty(value).is_float()) else {
                continue;
            };
            let is_active = activity.is_active(value);
            estimate.is_varied |= activity.varied.contains(value)
                && (self.varying.contains(value) || inst.op == Op::Accumulate);
            match inst.places.first() {
                Some(place) if self.is_varying(place) => {
                    let times = match innermost {
                        _ if self.is_contiguous(place) => 0.0,
                        _ if self.reuse.packed_len(inst).is_some() => TRIPS,
                        Some(inner) if self.is_along(inner, inst) => {
                            let has_sums = inner.results.iter().any(|&result| f.ty(result).is_float());
                            estimate.rows.extend(has_sums.then_some(inner.args[0]));
                            if has_sums { weight } else { MISSED_CHANCE * weight }
                        }
                        _ => weight,
                    };
                    estimate.moves += times * if is_active { ACTIVE_MOVE } else { PASSIVE_MOVE };
                    estimate.arithmetic += if inst.op == Op::Accumulate { weight } else { 0.0 };
                }
                None if self.varying.contains(value) => estimate.arithmetic += weight * saving(f, &inst.op),
                _ => {}
            }
        }
    }

    /// Whether the loop `inner` goes through neighbouring elements at `access`.
    fn is_along(&self, inner: &Inst, access: &Inst) -> bool {
        let is_unit = |index| self.nest.evolution.of(index).step(inner.counter()).as_constant() == Some(1);
        matches!(access.places[0].path.last(), Some(&Step::Index(index)) if is_unit(index))
    }
}

/// The work that lanes share in an operation and its derivative.
fn saving(f: &Function, op: &Op) -> f64 {
    match op {
        Op::Method(method) if method.name == "exp" || f.fast_math && method.has_fast_form() => 6.0,
        _ if op.cost() >= LIBRARY_CALL => 1.0,
        _ => op.cost().min(3) as f64,
    }
}
