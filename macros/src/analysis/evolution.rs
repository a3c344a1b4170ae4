//! Scalar evolution: each integer as a polynomial in loop counters and in values that we cannot see through.
//!
//! A loop variable whose step is at most linear in the counter is summed in closed form. Its final value feeds
//! the enclosing loop, which stitches nests together: the running index of a triangular loop is quadratic.
//!
//! A polynomial equals its value modulo 2⁶⁴, and exactly unless the user's arithmetic overflows.

use super::polynomial::Polynomial;
use crate::ir::{Binary, Builder, Function, Inst, Op, Region, Set, Ty, Value};
use std::collections::HashMap;

pub struct Evolution {
    known: HashMap<Value, Polynomial>,
    /// For each counter, one more than its last value. It is only the trip count if it is not negative.
    spans: HashMap<Value, Polynomial>,
    /// How many loops are around each counter.
    depths: HashMap<Value, usize>,
    /// The unclamped length of each range.
    distances: HashMap<Value, Polynomial>,
    unsigned: Set<Value>,
}

/// Whether integers of this type are followed. Narrower ones overflow too easily.
fn is_followed(ty: &Ty) -> bool {
    matches!(ty, Ty::Int(int) if int.bits() >= 32)
}

impl Evolution {
    pub fn new(f: &Function) -> Self {
        let unsigned = (0..f.values.len() as u32)
            .map(Value)
            .filter(|&value| matches!(f.ty(value), Ty::Int(int) if !int.is_signed()));
        let constants = (0..f.values.len() as u32)
            .map(Value)
            .filter_map(|value| Some((value, Polynomial::from(f.as_int(value)?))));
        let mut evolution = Self {
            known: constants.filter(|(_, constant)| constant.is_tame()).collect(),
            spans: HashMap::new(),
            depths: HashMap::new(),
            distances: HashMap::new(),
            unsigned: unsigned.collect(),
        };
        evolution.region(f, &f.body, 0);
        evolution
    }

    /// The polynomial of `value`, which is the value itself if nothing more is known.
    pub fn of(&self, value: Value) -> Polynomial {
        self.known.get(&value).map_or_else(|| value.into(), |known| self.resolved(known))
    }

    pub fn is_known(&self, value: Value) -> bool {
        self.known.contains_key(&value)
    }

    /// One more than the last value of `counter`, inside its loop. `None` if the loop is not counted.
    pub fn span(&self, counter: Value) -> Option<Polynomial> {
        self.spans.get(&counter).map(|span| self.resolved(span))
    }

    /// Substitutes the loop variables that were solved after `polynomial` was formed.
    fn resolved(&self, polynomial: &Polynomial) -> Polynomial {
        let solved = polynomial.atoms().filter(|atom| self.known.contains_key(atom));
        solved.fold(polynomial.clone(), |polynomial, atom| polynomial.at(atom, &self.of(atom)))
    }

    fn learn(&mut self, value: Value, polynomial: Polynomial) {
        if polynomial.is_tame() {
            self.known.insert(value, polynomial);
        }
    }

    fn region(&mut self, f: &Function, region: &Region, depth: usize) {
        for inst in &region.insts {
            if inst.is_loop() {
                self.repeat(f, inst, depth);
            } else if inst.op == Op::If {
                inst.regions.iter().for_each(|arm| self.region(f, arm, depth));
            } else if let [result] = inst.results[..]
                && is_followed(f.ty(result))
                && inst.args.iter().all(|&arg| is_followed(f.ty(arg)))
                && let Some(polynomial) = self.operation(f, inst)
            {
                self.learn(result, polynomial);
            }
        }
    }

    fn operation(&mut self, f: &Function, inst: &Inst) -> Option<Polynomial> {
        let arg = |k: usize| Some(self.of(inst.args[k])).filter(Polynomial::is_tame);
        Some(match inst.op {
            Op::ADD => &arg(0)? + &arg(1)?,
            Op::SUB => &arg(0)? - &arg(1)?,
            Op::MUL => &arg(0)? * &arg(1)?,
            Op::Neg => -&arg(0)?,
            // A product of neighbours, as in `i * (i + 1) / 2`, is even.
            Op::Binary(Binary::Div) if f.as_int(inst.args[1]) == Some(2) => {
                Some(arg(0)?.halved()).filter(is_integral)?
            }
            Op::Cast => {
                let (Ty::Int(from), Ty::Int(to)) = (f.ty(inst.args[0]), f.ty(inst.result())) else {
                    return None;
                };
                // A counter is far below any limit.
                let is_counter = self.depths.contains_key(&inst.args[0]) && !inst.may_panic;
                // A `usize` is taken to be a size, and so to fit an `i64`.
                let fits = match (from.is_signed(), to.is_signed()) {
                    (true, false) => self.is_nonnegative(&arg(0)?),
                    (false, true) => from.bits() < 64 || from.is_pointer_sized(),
                    _ => true,
                };
                arg(0).filter(|_| is_counter || to.bits() == 64 && fits)?
            }
            Op::Distance { inclusive } => {
                let distance = &(&arg(1)? - &arg(0)?) + i128::from(inclusive);
                self.distances.insert(inst.result(), distance.clone());
                Some(distance).filter(|distance| self.is_nonnegative(distance))?
            }
            Op::Method(method) if method.name == "min" => {
                let (a, b) = (arg(0)?, arg(1)?);
                if self.is_nonnegative(&(&b - &a)) {
                    a
                } else {
                    Some(b).filter(|b| self.is_nonnegative(&(&a - b)))?
                }
            }
            _ => return None,
        })
    }

    fn repeat(&mut self, f: &Function, inst: &Inst, depth: usize) {
        let (counter, body) = (inst.counter(), &inst.regions[0]);
        self.depths.insert(counter, depth);
        if inst.op != Op::Loop {
            let span = self.distances.get(&inst.args[0]).cloned().unwrap_or_else(|| self.of(inst.args[0]));
            self.spans.insert(counter, span);
        }
        self.region(f, body, depth + 1);
        let mut open: Vec<_> = inst.carried().filter(|carried| is_followed(f.ty(carried.param))).collect();
        if open.is_empty() || matches!(inst.op, Op::For { backward: true, .. }) {
            return;
        }
        let inside: Set<Value> = body.definitions().into_iter().collect();
        let trips = self.of(if inst.op == Op::Loop { inst.results[0] } else { inst.args[0] });
        while let Some((position, closed)) = open.iter().enumerate().find_map(|(position, carried)| {
            let step = &self.of(carried.next) - &carried.param.into();
            Some((position, sum(&self.of(carried.init), &step, counter, &inside)?))
        }) {
            let carried = open.remove(position);
            self.learn(carried.result, closed.at(counter, &trips));
            self.learn(carried.param, closed);
        }
    }

    /// Whether `polynomial` is surely not negative, inside the loops of the counters that it mentions.
    pub fn is_nonnegative(&self, polynomial: &Polynomial) -> bool {
        self.extreme(polynomial, false, &|_| true, None).is_some_and(|least| {
            least.terms().all(|(product, numerator)| {
                numerator > 0 && product.iter().all(|&atom| self.unsigned.contains(atom))
            })
        })
    }

    /// The greatest or least value of `polynomial` as the chosen counters run, if it is monotone in each.
    /// Given `assumed`, a step of unknown sign is taken to have that of its leading term, and its size is added to that.
    pub fn extreme(
        &self,
        polynomial: &Polynomial,
        greatest: bool,
        chosen: &dyn Fn(Value) -> bool,
        mut assumed: Option<&mut Vec<Polynomial>>,
    ) -> Option<Polynomial> {
        let counters = polynomial.atoms().filter(|&atom| self.depths.contains_key(&atom) && chosen(atom));
        let Some(counter) = counters.max_by_key(|counter| self.depths[counter]) else {
            return Some(polynomial.clone());
        };
        let step = Some(polynomial).filter(|polynomial| polynomial.is_tame())?.step(counter);
        let mut rises = self.is_nonnegative(&step);
        if !rises && !self.is_nonnegative(&-&step) {
            rises = step.terms().max_by_key(|(product, _)| product.len())?.1 > 0;
            assumed.as_mut().filter(|_| !step.atoms().any(chosen))?.push(if rises { step } else { -&step });
        }
        let end = if rises == greatest { &self.span(counter)? + -1 } else { Polynomial::from(0) };
        self.extreme(&polynomial.at(counter, &end), greatest, chosen, assumed)
    }
}

/// Whether a polynomial with denominator 2 is a whole number whatever its atoms are.
fn is_integral(half: &Polynomial) -> bool {
    // Modulo 2 a power of an atom is the atom, so the odd terms must cancel in pairs.
    let mut odd: Vec<Vec<Value>> = half
        .terms()
        .filter(|(_, numerator)| numerator % 2 != 0)
        .map(|(product, _)| product.to_vec())
        .collect();
    odd.iter_mut().for_each(Vec::dedup);
    odd.sort();
    half.denominator() == 1
        || half.denominator() == 2 && odd.chunks(2).all(|pair| pair.len() == 2 && pair[0] == pair[1])
}

/// `init` plus the sum of `step` over the iterations before `counter`, if that is at most quadratic.
fn sum(init: &Polynomial, step: &Polynomial, counter: Value, inside: &Set<Value>) -> Option<Polynomial> {
    if !step.is_tame() || step.atoms().any(|atom| atom != counter && inside.contains(atom)) {
        return None;
    }
    let k = Polynomial::from(counter);
    match &step.chain(counter)[..] {
        [first] => Some(init + &(first * &k)),
        [first, second] => Some(&(init + &(first * &k)) + &(second * &(&k * &(&k + -1)).halved())),
        _ => None,
    }
}

/// The expander: appends code for `polynomial`, as a `ty`, wherever its atoms are visible as `rename` has them.
pub fn expand(b: &mut Builder, polynomial: &Polynomial, ty: &Ty, rename: &dyn Fn(Value) -> Value) -> Value {
    // Only the fractions need the division, and an inner loop often changes none of them.
    let (whole, fractions) = polynomial.split_whole();
    if whole.terms().next().is_some() && fractions.terms().next().is_some() {
        let [fractions, whole] = [fractions, whole].map(|part| expand(b, &part, ty, rename));
        return b.binary(Binary::Add, fractions, whole);
    }
    // A sum may pass through negative values, and an exact division has to know that.
    let working = if polynomial.denominator() == 1 && *ty == Ty::USIZE { Ty::USIZE } else { Ty::I64 };
    let mut terms: Vec<_> = polynomial.terms().collect();
    // Older values first, so that the part that an inner loop does not change can leave it.
    terms.sort_by_key(|(product, _)| product.last().copied());
    let mut sum = b.zero(working.clone());
    for (product, numerator) in terms {
        let coefficient = b.int(numerator.abs(), working.clone());
        let term = product.iter().fold(coefficient, |term, &atom| {
            let factor = b.cast(rename(atom), working.clone());
            b.binary(Binary::Mul, term, factor)
        });
        sum = b.binary(if numerator < 0 { Binary::Sub } else { Binary::Add }, sum, term);
    }
    let denominator = b.int(polynomial.denominator(), working);
    let quotient = b.binary(Binary::Div, sum, denominator);
    b.cast(quotient, ty.clone())
}
