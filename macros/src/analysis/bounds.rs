//! Hoisted checks: the condition, ahead of a loop nest, under which an instruction in it never panics.

use super::dependence::{Condition, Nest};
use super::polynomial::Polynomial;
use crate::ir::{Binary, Builder, Check, Inst, Length, Op, Place, Step, Ty, Value};

/// The chain of integers that a check wants in ascending order.
pub fn ascending_chain(check: Check, arg: impl Fn(usize) -> Polynomial) -> Vec<Polynomial> {
    match check {
        Check::Index => vec![1.into(), &arg(0) + 1, arg(1)],
        Check::Range => vec![0.into(), arg(0), arg(1), arg(2)],
        Check::Split => vec![0.into(), arg(0), arg(1)],
        Check::Copy => vec![arg(0), arg(1), arg(0)],
        Check::Step => vec![1.into(), arg(0)],
    }
}

impl Nest<'_> {
    fn ascending(&self, chain: &[Polynomial]) -> Condition {
        Condition::all(chain.windows(2).map(|pair| self.ordered(&pair[0], &pair[1])))
    }

    /// Appends the lengths that the condition mentions, so the nest must not change them.
    pub fn succeeds(&self, b: &mut Builder, inst: &Inst) -> Option<Condition> {
        Some(match inst.op {
            Op::Check(check) => self.ascending(&ascending_chain(check, |k| self.evolution.of(inst.args[k]))),
            Op::ADD | Op::SUB | Op::MUL | Op::Neg => {
                let (&Ty::Int(int), result) = (b.ty(inst.result()), self.evolution.of(inst.result())) else {
                    return None;
                };
                // Half the range of an `i32` is as far as polynomials go.
                let limit = i128::from(i32::MAX) / 2;
                match (int.bits(), int.is_signed()) {
                    (64, true) => Condition::ALWAYS,
                    (64, false) => self.not_negative(&result),
                    _ => self.ascending(&[
                        (*int.range().start()).max(-limit).into(),
                        result,
                        limit.min(*int.range().end()).into(),
                    ]),
                }
            }
            Op::Binary(Binary::Div | Binary::Rem) => {
                self.ordered(&1.into(), &self.evolution.of(inst.args[1]))
            }
            Op::Load | Op::Store | Op::Accumulate | Op::Touch | Op::Reset | Op::Len => {
                self.in_bounds(b, &inst.places[0])?
            }
            _ => return None,
        })
    }

    fn in_bounds(&self, b: &mut Builder, place: &Place) -> Option<Condition> {
        let mut conditions = Vec::new();
        for (depth, step) in place.path.iter().enumerate() {
            let Step::Index(index) = *step else { continue };
            let (container, index) = (place.prefix(depth), self.evolution.of(index));
            let len = match b.place_ty(&container) {
                Ty::Array(_, Length::Known(length)) => Polynomial::from(length as i128),
                _ if container.values().any(|outer| self.inside.contains(outer)) => return None,
                _ => or_zero(b, &container, &Ty::USIZE, &|b, container| b.len(container)).into(),
            };
            conditions.push(self.ascending(&ascending_chain(Check::Index, |k| [&index, &len][k].clone())));
        }
        Some(Condition::all(conditions))
    }
}

/// Appends the test that `inst`, where it stands, does not panic.
pub fn passes(b: &mut Builder, inst: &Inst) -> Option<Value> {
    let is_unsigned =
        inst.args.first().is_some_and(|&arg| matches!(b.ty(arg), Ty::Int(int) if !int.is_signed()));
    let ascending = |b: &mut Builder, chain: &[Value]| {
        let always = b.bool(true);
        chain.windows(2).fold(always, |so_far, pair| {
            let holds = b.binary(Binary::Le, pair[0], pair[1]);
            b.binary(Binary::And, so_far, holds)
        })
    };
    let is_positive = |b: &mut Builder, int: Value| {
        let ty = b.ty(int).clone();
        let zero = b.zero(ty);
        b.binary(Binary::Gt, int, zero)
    };
    Some(match (&inst.op, &inst.args[..]) {
        (Op::Check(Check::Index), &[index, len]) => b.binary(Binary::Lt, index, len),
        (Op::Check(Check::Range | Check::Split), chain) => ascending(b, chain),
        (&Op::SUB, &[x, y]) if is_unsigned => ascending(b, &[y, x]),
        (&Op::Binary(binary @ (Binary::Add | Binary::Mul)), &[x, y]) if is_unsigned => {
            let saturated = b.method(&format!("saturating_{}", binary.name()), &[x, y]);
            let room = b.op(Op::Not, &[saturated]);
            is_positive(b, room)
        }
        (Op::Binary(Binary::Div | Binary::Rem), &[_, divisor]) => is_positive(b, divisor),
        (Op::Load | Op::Store | Op::Accumulate | Op::Touch | Op::Len, _) => {
            or_zero(b, &inst.places[0], &Ty::Bool, &|b, _| b.bool(true))
        }
        _ => return None,
    })
}

/// What `read` gives for `place`, or zero if that is out of bounds.
pub fn or_zero(
    b: &mut Builder,
    place: &Place,
    ty: &Ty,
    read: &dyn Fn(&mut Builder, Place) -> Value,
) -> Value {
    fn from(
        checked: usize,
        b: &mut Builder,
        place: &Place,
        ty: &Ty,
        read: &dyn Fn(&mut Builder, Place) -> Value,
    ) -> Value {
        match place.path.get(checked) {
            None => read(b, place.clone()),
            Some(&Step::Index(index)) => {
                let len = b.len(place.prefix(checked));
                let within = b.binary(Binary::Lt, index, len);
                b.branch(within, |b, side| {
                    vec![if side { from(checked + 1, b, place, ty, read) } else { b.zero(ty.clone()) }]
                })[0]
            }
            Some(_) => from(checked + 1, b, place, ty, read),
        }
    }
    from(0, b, place, ty, read)
}
