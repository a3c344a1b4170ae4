//! The interpreter's arithmetic. It shares no code with constant folding, so that each checks the other.

use crate::ir::interpret::{Datum, Outcome, Stop, fault, panic_unless};
use crate::ir::{Binary, Float, Function, Guard, Inst, Int, Op, Ty, Value};

pub fn add(ty: &Ty, a: &Datum, b: &Datum) -> Datum {
    match (a, b) {
        (Datum::List(a), Datum::List(b)) => {
            Datum::List(a.iter().zip(b).map(|(a, b)| add(ty, a, b)).collect())
        }
        (Datum::Int(a), Datum::Int(b)) => fit(ty, a + b),
        _ => round(ty, a.float() + b.float()),
    }
}

/// Rounding twice is harmless for `+`, `-`, `*` and `/`, since an `f64` has over twice the digits of an
/// `f32`.
fn round(ty: &Ty, float: f64) -> Datum {
    Datum::Float(ty.float().expect("a float").round(float))
}

/// Wraps `int` into the range of `ty`.
fn fit(ty: &Ty, int: i128) -> Datum {
    let (low, high) = match ty {
        Ty::Int(kind) => kind.range().into_inner(),
        Ty::Bool => (0, 1),
        _ => (0, u64::MAX.into()),
    };
    Datum::Int(int.wrapping_sub(low).rem_euclid(high - low + 1) + low)
}

/// An instruction without places, on scalars or on lanes.
pub fn operation(f: &Function, inst: &Inst, args: &[Datum]) -> Outcome<Datum> {
    let (ty, operand) = (f.ty(inst.result()), f.ty(inst.args[0]));
    let width = |ty: &Ty| if let Ty::Lanes(_, width) = *ty { Some(usize::from(width)) } else { None };
    let Some(width) = width(ty).or(width(operand)) else { return scalar(inst, args, operand, ty) };
    let sum = |sum: Datum, term: &Datum| add(ty, &sum, term);
    let one_lane = |lane: usize| {
        let pick = |(arg, &value): (&Datum, &Value)| match f.ty(value) {
            Ty::Lanes(..) => arg.list()[lane].clone(),
            Ty::Mask => Datum::Int(arg.int() >> lane & 1),
            _ => arg.clone(),
        };
        let mut args: Vec<_> = args.iter().zip(&inst.args).map(pick).collect();
        if inst.op == Op::Ramp {
            args = vec![fit(operand, args[0].int() + args[1].int() * lane as i128)];
        }
        scalar(inst, &args, operand, ty)
    };
    Ok(match inst.op {
        Op::Reduce => args[0].list().iter().fold(Datum::Float(-0.0), sum),
        Op::Edge { last } => args[0].list()[if last { width - 1 } else { 0 }].clone(),
        Op::Slide { up } => {
            let both = [args[0].list(), args[1].list()].concat();
            Datum::List(both[if up { width - 1 } else { 1 }..][..width].to_vec())
        }
        _ if *ty == Ty::Mask => {
            Datum::Int((0..width).map(|lane| Ok(one_lane(lane)?.int() << lane)).sum::<Outcome<_>>()?)
        }
        _ => Datum::List((0..width).map(one_lane).collect::<Outcome<_>>()?),
    })
}

/// One lane of an operation from `operand` to `ty`.
fn scalar(inst: &Inst, args: &[Datum], operand: &Ty, ty: &Ty) -> Outcome<Datum> {
    use Datum::{Float as F, Int as I};
    Ok(match (&inst.op, args) {
        (Op::Detach | Op::Splat | Op::Wide, [a]) => a.clone(),
        (Op::Select, [condition, yes, no]) => if condition.int() == 0 { no } else { yes }.clone(),
        (Op::SumInOrder, [sum, terms @ ..]) => {
            let lanes = 0..terms.first().map_or(0, |term| term.list().len());
            let in_order = lanes.flat_map(|lane| terms.iter().map(move |term| &term.list()[lane]));
            in_order.fold(sum.clone(), |sum, term| add(ty, &sum, term))
        }
        (&Op::Binary(binary), &[F(a), F(b)]) if binary.is_comparison() => compare(binary, a, b),
        (&Op::Binary(binary), &[I(a), I(b)]) if binary.is_comparison() => compare(binary, a, b),
        (Op::Scale(Guard::Always), &[F(0.0), _]) => F(0.0),
        (&Op::MUL | Op::Scale(_), &[F(a), F(b)]) => round(ty, a * b),
        (&Op::ADD, &[F(a), F(b)]) => round(ty, a + b),
        (&Op::SUB, &[F(a), F(b)]) => round(ty, a - b),
        (Op::Binary(Binary::Div), &[F(a), F(b)]) => round(ty, a / b),
        (Op::Binary(Binary::Rem), &[F(a), F(b)]) => round(ty, a % b),
        (Op::Neg, &[F(a)]) => F(-a),
        (Op::Not, &[I(a)]) => fit(ty, !a),
        (Op::Cast, &[F(a)]) => match ty {
            Ty::Int(int) => I((a as i128).clamp(*int.range().start(), *int.range().end())),
            _ => round(ty, a),
        },
        (Op::Cast | Op::Ramp, &[I(a)]) => match ty.float() {
            Some(Float::F32) => F((a as f32).into()),
            Some(_) => F(a as f64),
            None => fit(ty, a),
        },
        (&Op::Distance { inclusive }, &[I(start), I(end)]) => {
            I((end - start + i128::from(inclusive)).clamp(0, u64::MAX.into()))
        }
        (Op::Nth, &[I(start), _, I(n)]) => fit(ty, start + n),
        (Op::Method(method), [F(_), ..]) if operand.float() == Some(Float::F32) => single(method.name, args)?,
        (Op::Method(method), [F(_), ..]) => double(method.name, args)?,
        _ => {
            let exact = integer(&inst.op, &args.iter().map(Datum::int).collect::<Vec<_>>(), operand, ty);
            let exact = exact.ok_or(Stop::Panic)?;
            panic_unless(!inst.may_panic || fit(ty, exact) == I(exact))?;
            fit(ty, exact)
        }
    })
}

fn compare<T: PartialOrd>(binary: Binary, a: T, b: T) -> Datum {
    Datum::truth(match binary {
        Binary::Lt => a < b,
        Binary::Le => a <= b,
        Binary::Gt => a > b,
        Binary::Ge => a >= b,
        Binary::Eq => a == b,
        _ => a != b,
    })
}

/// The result before it is wrapped, or `None` where Rust panics for a reason other than its size.
fn integer(op: &Op, args: &[i128], operand: &Ty, ty: &Ty) -> Option<i128> {
    let kind = if let Ty::Int(int) = *operand { Some(int) } else { None };
    let (bits, wrap) = (kind.map_or(64, Int::bits), |int| fit(ty, int).int());
    let saturate = |int: i128| kind.map(|kind| int.clamp(*kind.range().start(), *kind.range().end()));
    let (a, b) = (args[0], args.get(1).copied().unwrap_or(0));
    let (unsigned, shift) = (a.rem_euclid(1 << bits), u32::try_from(b).ok().filter(|&shift| shift < bits));
    let name = match op {
        Op::Binary(binary) => &binary.name(),
        Op::Method(method) => method.name,
        Op::Neg => "neg",
        _ => panic!("{op:?} does not take {args:?}"),
    };
    Some(match name {
        "add" => a + b,
        "sub" => a - b,
        "mul" => a.wrapping_mul(b),
        "neg" => -a,
        "div" => a.checked_div(b)?,
        "rem" => a.checked_rem(b)?,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "shl" => wrap(a << shift?),
        "shr" => a >> shift?,
        "discrete" => a,
        "signum" => a.signum(),
        "abs" | "unsigned_abs" | "abs_diff" => (a - b).abs(),
        "isqrt" => a.checked_isqrt()?,
        "ilog2" => a.checked_ilog2()?.into(),
        "pow" => a.checked_pow(b as u32)?,
        "next_power_of_two" => (a as u128).next_power_of_two() as i128,
        "is_power_of_two" => (a.count_ones() == 1).into(),
        "is_positive" => (a > 0).into(),
        "is_negative" => (a < 0).into(),
        "is_multiple_of" => (a.checked_rem(b).unwrap_or(a) == 0).into(),
        "count_ones" => unsigned.count_ones().into(),
        "leading_zeros" => (unsigned.leading_zeros() + bits - 128).into(),
        "trailing_zeros" => unsigned.trailing_zeros().min(bits).into(),
        "max" => a.max(b),
        "min" | "occupied" => a.min(b),
        "clamp" => (b <= args[2]).then(|| a.clamp(b, args[2]))?,
        "midpoint" => (a + b) / 2,
        "saturating_add" => saturate(a + b)?,
        "saturating_sub" => saturate(a - b)?,
        "saturating_mul" => saturate(a.saturating_mul(b))?,
        "wrapping_add" => wrap(a + b),
        "wrapping_sub" => wrap(a - b),
        "wrapping_mul" => wrap(a.wrapping_mul(b)),
        "wrapping_neg" => wrap(-a),
        "div_euclid" => a.checked_div_euclid(b)?,
        "rem_euclid" => a.checked_rem_euclid(b)?,
        "stretch" => b - a,
        "div_ceil" | "blocks" => (a + b - 1).checked_div(b)?,
        "next_multiple_of" => (a + b - 1).checked_div(b)? * b,
        "quadratic_trips" => (0..).find(|k| a + b * k + args[2] * k * (k - 1) / 2 <= 0)?,
        _ => panic!("`{name}` is not interpreted on integers"),
    })
}

macro_rules! float_methods {
    ($function:ident, $ty:ty) => {
        float_methods!($function, $ty,
            [abs signum to_degrees to_radians sqrt recip floor ceil round round_ties_even trunc fract next_up
             next_down exp exp2 exp_m1 ln log2 log10 ln_1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh
             acosh atanh],
            [max min copysign midpoint powf log hypot atan2 rem_euclid div_euclid],
            [is_nan is_finite is_infinite is_normal is_subnormal is_sign_positive is_sign_negative]);
    };
    ($function:ident, $ty:ty, [$($unary:ident)*], [$($binary:ident)*], [$($test:ident)*]) => {
        fn $function(name: &str, args: &[Datum]) -> Outcome<Datum> {
            let arg = |k: usize| args[k].float() as $ty;
            Ok(Datum::Float(f64::from(match name {
                $(stringify!($unary) => arg(0).$unary(),)*
                $(stringify!($binary) => arg(0).$binary(arg(1)),)*
                $(stringify!($test) => return Ok(Datum::truth(arg(0).$test())),)*
                "powi" => arg(0).powi(args[1].int() as i32),
                "mul_add" => arg(0).mul_add(arg(1), arg(2)),
                "clamp" => panic_unless(arg(1) <= arg(2)).map(|()| arg(0).clamp(arg(1), arg(2)))?,
                "with_slope" => arg(0),
                "norm_root" => arg(0).sqrt(),
                "tanh_slope" => arg(0).cosh().powi(-2),
                _ => return fault(format!("`{name}` is not interpreted on floats")),
            })))
        }
    };
}
float_methods!(single, f32);
float_methods!(double, f64);
