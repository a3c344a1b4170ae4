//! The dependence test: when neighbouring iterations of a loop can run in step without changing what any of them reads.
//!
//! What cannot be decided from the recurrences becomes a [`Condition`], to be evaluated ahead of the loop.

use super::evolution::{self, Evolution};
use super::polynomial::Polynomial;
use crate::ir::{Binary, Builder, Inst, Place, Set, Step, Ty, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    NotNegative(Polynomial),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub const ALWAYS: Self = Self::All(Vec::new());
    pub const NEVER: Self = Self::Any(Vec::new());

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut kept: Vec<Self> = Vec::new();
        for part in
            parts.into_iter().flat_map(|part| if let Self::All(inner) = part { inner } else { vec![part] })
        {
            if part == Self::NEVER {
                return part;
            }
            if !kept.iter().any(|other| other.implies(&part)) {
                kept.retain(|other| !part.implies(other));
                kept.push(part);
            }
        }
        Self::All(kept)
    }

    fn and(self, other: Self) -> Self {
        match (self, other) {
            (only, always) | (always, only) if always == Self::ALWAYS => only,
            (first, second) => Self::all([first, second]),
        }
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut parts: Vec<_> = parts.into_iter().filter(|part| *part != Self::NEVER).collect();
        parts.dedup();
        if parts.contains(&Self::ALWAYS) { Self::ALWAYS } else { Self::Any(parts) }
    }

    fn implies(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::NotNegative(a), Self::NotNegative(b)) => {
                (b - a).as_constant().is_some_and(|slack| slack >= 0)
            }
            _ => self == other,
        }
    }

    pub fn mentions(&self, test: &impl Fn(Value) -> bool) -> bool {
        match self {
            Self::NotNegative(polynomial) => polynomial.atoms().any(test),
            Self::All(parts) | Self::Any(parts) => parts.iter().any(|part| part.mentions(test)),
        }
    }

    /// Appends its evaluation.
    pub fn expand(&self, b: &mut Builder) -> Value {
        let (parts, binary) = match self {
            Self::NotNegative(polynomial) => {
                let (value, zero) =
                    (evolution::expand(b, polynomial, &Ty::I64, &|atom| atom), b.zero(Ty::I64));
                return b.binary(Binary::Ge, value, zero);
            }
            Self::All(parts) => (parts, Binary::And),
            Self::Any(parts) => (parts, Binary::Or),
        };
        let neutral = b.bool(binary == Binary::And);
        parts.iter().fold(neutral, |so_far, part| {
            let holds = part.expand(b);
            b.binary(binary, so_far, holds)
        })
    }
}

/// One counted loop, with all that is inside it.
pub struct Nest<'e> {
    pub evolution: &'e Evolution,
    pub counter: Value,
    /// The values defined inside.
    pub inside: Set<Value>,
}

impl<'e> Nest<'e> {
    pub fn new(evolution: &'e Evolution, inst: &Inst) -> Self {
        Self {
            evolution,
            counter: inst.counter(),
            inside: inst.regions[0].definitions().into_iter().collect(),
        }
    }

    /// The code around the loop, as a nest that runs once.
    pub fn once(&self) -> Self {
        Self { inside: Set::default(), ..*self }
    }

    /// That `polynomial` is not negative anywhere in the nest.
    pub fn not_negative(&self, polynomial: &Polynomial) -> Condition {
        let Some((least, proviso)) = self.extreme(polynomial, false, true) else { return Condition::NEVER };
        if self.evolution.is_nonnegative(&least) {
            proviso
        } else if self.evolution.is_nonnegative(&(&-&least + -1)) {
            Condition::NEVER
        } else {
            proviso.and(Condition::NotNegative(least))
        }
    }

    /// That `low <= high` everywhere in the nest.
    pub fn ordered(&self, low: &Polynomial, high: &Polynomial) -> Condition {
        self.not_negative(&(high - low))
    }

    /// A bound over the inner loops, and over this one too if `whole`, that needs nothing else from inside.
    /// It holds on a condition.
    fn extreme(
        &self,
        polynomial: &Polynomial,
        greatest: bool,
        whole: bool,
    ) -> Option<(Polynomial, Condition)> {
        let runs = |atom: Value| self.inside.contains(atom) && (whole || atom != self.counter);
        let mut steps = Vec::new();
        let bound = self.evolution.extreme(polynomial, greatest, &runs, Some(&mut steps))?;
        let is_fixed =
            |step: &Polynomial| step.is_tame() && !step.atoms().any(|atom| self.inside.contains(atom));
        (bound.is_tame() && !bound.atoms().any(runs) && steps.iter().all(is_fixed))
            .then(|| (bound, Condition::all(steps.into_iter().map(Condition::NotNegative))))
    }

    /// That iterations fewer than `width` apart can run in step, as far as these two accesses to one zone go.
    /// `first` comes no later than `second` in the body, and at least one of them writes.
    pub fn independent(&self, first: &Place, second: &Place, width: usize) -> Condition {
        Condition::any(first.path.iter().zip(&second.path).map(|steps| match steps {
            (Step::Field(a), Step::Field(b)) if a != b => Condition::ALWAYS,
            (&Step::Index(a), &Step::Index(b)) => {
                let (a, b) = (self.evolution.of(a), self.evolution.of(b));
                Condition::any(
                    [self.apart(&a, &b), self.in_step(&a, &b, width as i128)].into_iter().flatten(),
                )
            }
            _ => Condition::NEVER,
        }))
    }

    /// That two indices never meet in the whole nest.
    fn apart(&self, a: &Polynomial, b: &Polynomial) -> Option<Condition> {
        // Two that move together stay apart only in a loop too short for lanes.
        if a.mentions(self.counter) && (a - b).as_constant().is_some() {
            return None;
        }
        let below = |low, high| {
            let ((top, rises), (bottom, falls)) =
                (self.extreme(low, true, true)?, self.extreme(high, false, true)?);
            Some(self.ordered(&(&top + 1), &bottom).and(rises).and(falls))
        };
        Some(Condition::any([below(a, b)?, below(b, a)?]))
    }

    /// That two indices with one stride only meet in the order of the scalar loop.
    fn in_step(&self, a: &Polynomial, b: &Polynomial, width: i128) -> Option<Condition> {
        let stride = Some(a.step(self.counter)).filter(|stride| {
            *stride == b.step(self.counter) && !stride.atoms().any(|atom| self.inside.contains(atom))
        })?;
        let (a, b, stride) = if self.evolution.is_nonnegative(&-&stride) {
            (-a, -b, -&stride)
        } else {
            (a.clone(), b.clone(), stride)
        };
        let mut safe = Vec::new();
        let mut bound = |index, greatest| {
            let (bound, proviso) = self.extreme(index, greatest, false)?;
            safe.push(proviso);
            Some(bound)
        };
        let mut bounds = |index| Some([bound(index, false)?, bound(index, true)?]);
        let ([a_low, a_high], [b_low, b_high]) = (bounds(&a)?, bounds(&b)?);
        // Running in step moves `first` of a later iteration ahead of `second` of an earlier one.
        let below_next = |high: &Polynomial, low: &Polynomial| self.ordered(&(high + 1), &(low + &stride));
        let far_behind = self.ordered(&(&a_high + &(&stride * &width.into())), &b_low);
        safe.extend([
            Condition::any([below_next(&b_high, &a_low), far_behind]),
            self.ordered(&1.into(), &stride),
        ]);
        if a_low != a_high || b_low != b_high {
            // An inner loop also moves `second` of a later iteration ahead of `first` of an earlier one.
            safe.push(below_next(&a_high, &b_low));
        }
        Some(Condition::all(safe))
    }
}
