//! Constant folding and identities that hold bit for bit.

use crate::ir::{Binary, Check, Function, Guard, Inst, Length, Op, Ty, Value};

pub enum Folded {
    Value(Value),
    /// A simpler operation with the same result.
    Op(Op, Vec<Value>),
    /// The instruction has no result and does nothing.
    Nothing,
}

/// The operation and arguments that gave a value.
pub type Origin<'o> = &'o dyn Fn(Value) -> Option<(Op, Vec<Value>)>;

pub fn fold(f: &mut Function, inst: &Inst, origin: Origin) -> Option<Folded> {
    let ty = inst.results.first().map_or(Ty::Bool, |&result| f.ty(result).clone());
    let (int, float) = (|k: usize| f.as_int(inst.args[k]), |k: usize| f.as_float(inst.args[k]));
    let value = match (&inst.op, &inst.args[..]) {
        (&Op::Binary(binary), &[a, b]) if f.ty(a).is_int() => fold_ints(f, binary, a, b, ty)
            .or_else(|| cancel(binary, a, b, origin).filter(|_| !inst.may_panic))?,
        (Op::Binary(Binary::And), &[so_far, part]) if has_conjunct(so_far, part, origin) => so_far,
        // The sign of a derivative that is zero means nothing.
        (&Op::ADD, &[term, zero] | &[zero, term])
            if f.as_float(zero) == Some(0.0) && is_product(term, origin) =>
        {
            term
        }
        (&Op::Binary(binary), &[a, b]) if ty.is_float() => fold_floats(f, binary, a, b, ty)?,
        (&Op::Binary(binary @ (Binary::And | Binary::Or)), &[a, b]) => {
            let (known, other) = f.as_bool(a).map(|known| (known, b)).or_else(|| Some((f.as_bool(b)?, a)))?;
            if known == (binary == Binary::And) { other } else { f.bool(known) }
        }
        (Op::Not, &[a]) if f.as_bool(a).is_some() => f.bool(f.as_bool(a) == Some(false)),
        (Op::Neg, _) if float(0).is_some() => f.float(-float(0)?, ty),
        (Op::Not | Op::Neg, &[a]) if !inst.may_panic => origin(a).filter(|(op, _)| *op == inst.op)?.1[0],
        (Op::Cast, &[a]) if *f.ty(a) == ty => a,
        (Op::Cast, _) if ty.is_float() => {
            f.float(int(0).filter(|int| int.abs() < 1 << 53).map(|int| int as f64).or(float(0))?, ty)
        }
        (Op::Cast, _) => fitting(f, int(0)?, ty)?,
        (Op::Detach, &[a]) if f.constant(a).is_some() => a,
        (Op::Splat, _) => f.float(float(0)?, ty),
        (Op::Reduce, &[lanes]) => {
            let (_, args) = origin(lanes).filter(|(op, _)| *op == Op::Slide { up: false })?;
            return (f.as_float(args[0]) == Some(0.0))
                .then(|| Folded::Op(Op::Edge { last: false }, vec![args[1]]));
        }
        (Op::Select, &[condition, yes, no]) => return fold_select(f, condition, yes, no, origin),
        (&Op::Distance { inclusive }, &[start, end]) => match (int(0), int(1)) {
            (Some(start), Some(end)) => fitting(f, (end - start + i128::from(inclusive)).max(0), ty)?,
            (Some(0), None) if !inclusive && *f.ty(start) == ty => end,
            _ if start == end && !inclusive => f.usize(0),
            _ => return None,
        },
        (Op::Scale(guard), &[seed, slope]) => match float(1) {
            Some(1.0) => seed,
            _ if float(0) == Some(0.0) => seed,
            _ if float(0) == Some(1.0) => slope,
            Some(known) if known.is_finite() && *guard != Guard::Never => {
                return Some(Folded::Op(Op::Scale(Guard::Never), vec![seed, slope]));
            }
            _ => return None,
        },
        (Op::Method(method), &[a, b]) => match (method.name, int(0), int(1)) {
            ("powi", _, Some(1)) => a,
            ("powi", _, Some(2)) => return Some(Folded::Op(Op::MUL, vec![a, a])),
            ("min" | "max", ..) if a == b && ty.is_int() => a,
            ("min", Some(x), Some(y)) => f.int(x.min(y), ty),
            ("saturating_sub", Some(x), Some(y)) => fitting(f, x - y, ty)?,
            ("div_ceil" | "blocks", Some(x), Some(y @ 1..)) => f.int((x + y - 1) / y, ty),
            _ => return None,
        },
        (Op::Len, _) if !inst.may_panic || is_in_bounds(f, inst) => {
            let Ty::Array(_, Length::Known(length)) = f.place_ty(&inst.places[0]) else { return None };
            f.usize(length)
        }
        (Op::Check(check), _) => {
            let holds = match check {
                Check::Index => int(0)? < int(1)?,
                Check::Range => {
                    int(0)? <= int(1)? && (inst.args[1] == inst.args[2] && int(0)? == 0 || int(1)? <= int(2)?)
                }
                Check::Split => int(0)? <= int(1)?,
                Check::Copy => inst.args[0] == inst.args[1],
                Check::Step => int(0)? > 0,
            };
            return holds.then_some(Folded::Nothing);
        }
        _ => return None,
    };
    Some(Folded::Value(value))
}

/// Whether `value` is a product of derivative arithmetic, or the sum or the negative of one.
fn is_product(value: Value, origin: Origin) -> bool {
    let is_scaled = |value| matches!(origin(value), Some((Op::Scale(_), _)));
    is_scaled(value)
        || matches!(origin(value), Some((Op::Neg | Op::ADD, args)) if args.iter().all(|&arg| is_scaled(arg)))
}

/// Whether an instruction that the user wrote cannot panic after all.
pub fn cannot_panic(f: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Binary(Binary::Div | Binary::Rem) => f.as_int(inst.args[1]).is_some_and(|divisor| divisor > 0),
        Op::Method(method) if method.name == "clamp" => {
            f.as_float(inst.args[1]).zip(f.as_float(inst.args[2])).is_some_and(|(low, high)| low <= high)
        }
        Op::Load | Op::Store | Op::Accumulate | Op::Touch | Op::Len => is_in_bounds(f, inst),
        _ => false,
    }
}

fn is_in_bounds(f: &Function, inst: &Inst) -> bool {
    let (place, mut ty) = (&inst.places[0], f.zone(inst.places[0].zone).ty.clone());
    place.path.iter().all(|&step| {
        let holds = match (&ty, step) {
            (Ty::Array(_, Length::Known(length)), crate::ir::Step::Index(index)) => {
                f.as_int(index).is_some_and(|index| index < *length as i128)
            }
            (_, step) => matches!(step, crate::ir::Step::Field(_)),
        };
        ty = ty.project(step);
        holds
    })
}

fn fitting(f: &mut Function, int: i128, ty: Ty) -> Option<Value> {
    matches!(ty, Ty::Int(kind) if kind.always_holds(int)).then(|| f.int(int, ty))
}

fn fold_ints(f: &mut Function, binary: Binary, a: Value, b: Value, ty: Ty) -> Option<Value> {
    match (binary, f.as_int(a), f.as_int(b)) {
        (_, Some(x), Some(y)) => {
            let int = match binary {
                Binary::Add => x + y,
                Binary::Sub => x - y,
                Binary::Mul => x.checked_mul(y)?,
                Binary::Div => x.checked_div(y)?,
                Binary::Rem if y > 0 => x % y,
                Binary::Lt => return Some(f.bool(x < y)),
                Binary::Le => return Some(f.bool(x <= y)),
                Binary::Gt => return Some(f.bool(x > y)),
                Binary::Ge => return Some(f.bool(x >= y)),
                Binary::Eq => return Some(f.bool(x == y)),
                Binary::Ne => return Some(f.bool(x != y)),
                _ => return None,
            };
            fitting(f, int, ty)
        }
        (Binary::Add | Binary::Sub, _, Some(0))
        | (Binary::Mul | Binary::Div, _, Some(1))
        | (Binary::Mul, Some(0), _) => Some(a),
        (Binary::Add, Some(0), _) | (Binary::Mul, Some(1), _) | (Binary::Mul, _, Some(0)) => Some(b),
        (Binary::Sub, ..) if a == b => Some(f.zero(ty)),
        _ => None,
    }
}

/// `a - b + b` and `a + b - b`, in wrapping arithmetic.
fn cancel(binary: Binary, first: Value, second: Value, origin: Origin) -> Option<Value> {
    let (op, args) = origin(first)?;
    (matches!((op, binary), (Op::SUB, Binary::Add) | (Op::ADD, Binary::Sub)) && args[1] == second)
        .then(|| args[0])
}

/// Whether `part` is among the last few conditions that `all` is the conjunction of.
fn has_conjunct(all: Value, part: Value, origin: Origin) -> bool {
    let split = |value| origin(value).filter(|(op, _)| *op == Op::Binary(Binary::And)).map(|(_, args)| args);
    std::iter::successors(split(all), |args| split(args[0])).take(16).any(|args| args.contains(&part))
}

fn fold_floats(f: &mut Function, binary: Binary, a: Value, b: Value, ty: Ty) -> Option<Value> {
    let is_neutral = |value: Option<f64>| value.is_some_and(|value| value.to_bits() == (-0.0f64).to_bits());
    let (x, y) = match (f.as_float(a), f.as_float(b)) {
        (Some(x), Some(y)) => (x, y),
        (x, _) if binary == Binary::Add && is_neutral(x) => return Some(b),
        (_, y) if binary == Binary::Add && is_neutral(y) => return Some(a),
        _ => return None,
    };
    // An `f64` has enough digits that rounding its result again gives the `f32` one.
    let result = match binary {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x * y,
        Binary::Div => x / y,
        _ => return None,
    };
    (!result.is_nan()).then(|| f.float(result, ty))
}

fn fold_select(f: &Function, condition: Value, yes: Value, no: Value, origin: Origin) -> Option<Folded> {
    Some(match (f.as_bool(condition), f.as_bool(yes), f.as_bool(no)) {
        (Some(truth), ..) => Folded::Value(if truth { yes } else { no }),
        _ if yes == no => Folded::Value(yes),
        (_, Some(true), Some(false)) => Folded::Value(condition),
        (_, Some(false), Some(true)) => Folded::Op(Op::Not, vec![condition]),
        (_, _, Some(false)) => Folded::Op(Op::Binary(Binary::And), vec![condition, yes]),
        (_, Some(true), _) => Folded::Op(Op::Binary(Binary::Or), vec![condition, no]),
        _ => Folded::Op(Op::Select, vec![origin(condition).filter(|(op, _)| *op == Op::Not)?.1[0], no, yes]),
    })
}
