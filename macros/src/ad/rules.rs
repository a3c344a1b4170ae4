//! The partial derivatives of every operation on floats. Both modes come from this table.

use crate::ir::methods::Method;
use crate::ir::{Binary, Builder, Guard, Inst, Op, Ty, Value};
use std::f64::consts::{LN_2, LN_10, PI};

/// A partial derivative.
pub enum Slope {
    Zero,
    One,
    MinusOne,
    Times(Value, Guard),
    /// A slope where the condition holds. Elsewhere the argument is not used, and may be NaN.
    Where(Value, Value, Guard),
}

pub fn is_piecewise_constant(method: &Method) -> bool {
    matches!(method.name, "floor" | "ceil" | "round" | "round_ties_even" | "trunc" | "signum" | "div_euclid")
}

/// Writes arithmetic in one float type.
struct Calculator<'b> {
    b: &'b mut Builder,
    ty: Ty,
}

/// A value, or a number to become one.
trait Operand: Copy {
    fn value(self, calculator: &mut Calculator) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Calculator) -> Value {
        self
    }
}

impl Operand for f64 {
    fn value(self, calculator: &mut Calculator) -> Value {
        calculator.b.float(self, calculator.ty.clone())
    }
}

/// `calc!(c, 1.0 / (x * (hypot(x, 1.0))))`: one operator or call to each pair of parentheses.
macro_rules! calc {
    ($c:ident, if $test:tt { $($yes:tt)+ } else { $($no:tt)+ }) => {{
        let args = [calc!($c, $test), calc!($c, $($yes)+), calc!($c, $($no)+)];
        $c.b.op(Op::Select, &args)
    }};
    ($c:ident, ($($inner:tt)+)) => { calc!($c, $($inner)+) };
    ($c:ident, - $a:tt) => {{
        let a = calc!($c, $a);
        $c.b.op(Op::Neg, &[a])
    }};
    ($c:ident, $name:ident($($arg:tt),+)) => {{
        let args = [$(calc!($c, $arg)),+];
        $c.b.method(stringify!($name), &args)
    }};
    ($c:ident, $a:tt $operator:tt $b:tt) => {{
        let (a, b) = (calc!($c, $a), calc!($c, $b));
        $c.b.binary(operator!($operator), a, b)
    }};
    ($c:ident, $operand:tt) => { Operand::value($operand, $c) };
}

#[rustfmt::skip]
macro_rules! operator {
    (+) => { Binary::Add }; (-) => { Binary::Sub }; (*) => { Binary::Mul }; (/) => { Binary::Div }; (|) => { Binary::Or };
    (<) => { Binary::Lt }; (>) => { Binary::Gt }; (==) => { Binary::Eq }; (!=) => { Binary::Ne };
}

/// Appends the partial derivative of `inst` with respect to its argument number `k`. Its form may depend on whether
/// that of another argument is needed too.
pub fn slope(b: &mut Builder, inst: &Inst, k: usize, is_other_active: bool) -> Slope {
    let (x, y) = (inst.args[k], inst.result());
    let other = if k == 0 { inst.args.get(1).copied().unwrap_or(x) } else { inst.args[0] };
    let c = &mut Calculator { ty: b.ty(y).clone(), b };
    let name = match &inst.op {
        Op::Method(method) => method.name.to_string(),
        Op::Binary(binary) => binary.name(),
        Op::Scale(Guard::Always) => "guarded_mul".to_string(),
        Op::Scale(_) => "mul".to_string(),
        _ => "neg".to_string(),
    };
    let (finite, bounded, singular) = (
        |v| Slope::Times(v, Guard::Never),
        |v| Slope::Times(v, Guard::InReverse),
        |v| Slope::Times(v, Guard::Always),
    );
    let (degrees, radians) = (180.0 / PI, PI / 180.0);
    match (name.as_str(), k) {
        ("add" | "fract" | "next_up" | "next_down", _)
        | ("sub" | "rem" | "rem_euclid", 0)
        | ("mul_add", 2) => Slope::One,
        ("sub" | "neg", _) => Slope::MinusOne,
        ("mul", 0) if x == other => bounded(calc!(c, x + x)),
        ("mul", _) if x == other => Slope::Zero,
        ("mul" | "mul_add", _) => bounded(other),
        ("guarded_mul", 0) => singular(other),
        ("guarded_mul", _) => Slope::Where(calc!(c, other != 0.0), other, Guard::InReverse),
        ("div", 0) => singular(calc!(c, 1.0 / other)),
        ("div", _) => singular(quotient_slope(c, [other, x, y], is_other_active)),
        ("recip", _) => singular(calc!(c, -(y * y))),
        ("rem" | "rem_euclid", _) => singular(calc!(c, round(((y - other) / x)))),
        ("midpoint", _) => finite(calc!(c, 0.5)),
        ("to_degrees", _) => finite(calc!(c, degrees)),
        ("to_radians", _) => finite(calc!(c, radians)),

        ("abs", _) => finite(sign(c, x)),
        ("copysign", 0) => {
            let sign = sign(c, x);
            finite(calc!(c, sign * (copysign(1.0, other))))
        }
        ("max" | "min", _) => {
            Slope::Where(calc!(c, x == y), calc!(c, if (x == other) { 0.5 } else { 1.0 }), Guard::Never)
        }
        ("clamp", _) => {
            let [value, low, high] = [0, 1, 2].map(|k| inst.args[k]);
            let outside = calc!(c, (value < low) | (value > high));
            let taken = [c.b.op(Op::Not, &[outside]), calc!(c, value < low), calc!(c, value > high)][k];
            Slope::Where(taken, calc!(c, 1.0), Guard::Never)
        }

        // The function often needs that reciprocal too.
        ("sqrt", _) => singular(calc!(c, 0.5 * (1.0 / y))),
        ("norm_root", _) => singular(calc!(c, if (y == 0.0) { 0.0 } else { 0.5 * (1.0 / y) })),
        ("hypot", _) => singular(calc!(c, if (y == 0.0) { 0.0 } else { x / y })),
        ("cbrt", _) => singular(calc!(c, 1.0 / (3.0 * (y * y)))),
        ("powi", _) => singular(integer_power(c, x, other)),
        // A branch for the zero would lose the mixed second derivative there.
        ("powf", _) => {
            let factors =
                if k == 0 { [other, calc!(c, powf(x, (other - 1.0)))] } else { [y, calc!(c, ln(other))] };
            singular(c.b.op(Op::Scale(Guard::Always), &factors))
        }

        ("exp", _) => singular(y),
        ("exp2", _) => singular(calc!(c, y * LN_2)),
        ("exp_m1", _) => singular(calc!(c, exp(x))),
        ("ln", _) => singular(calc!(c, 1.0 / x)),
        ("ln_1p", _) => singular(calc!(c, 1.0 / (1.0 + x))),
        ("log2", _) => singular(calc!(c, (1.0 / LN_2) / x)),
        ("log10", _) => singular(calc!(c, (1.0 / LN_10) / x)),
        ("log", 0) => singular(calc!(c, (1.0 / (ln(other))) / x)),
        ("log", _) => singular(calc!(c, -((y / (ln(x))) / x))),

        ("sin", _) => bounded(calc!(c, cos(x))),
        ("cos", _) => bounded(calc!(c, -(sin(x)))),
        ("tan", _) => bounded(calc!(c, 1.0 + (y * y))),
        ("asin", _) => singular(calc!(c, 1.0 / (sqrt(((1.0 - x) * (1.0 + x)))))),
        ("acos", _) => singular(calc!(c, -(1.0 / (sqrt(((1.0 - x) * (1.0 + x))))))),
        ("atan", _) => singular(calc!(c, 1.0 / (1.0 + (x * x)))),
        ("atan2", _) => {
            let (rise, run) = (inst.args[0], inst.args[1]);
            let radius = calc!(c, hypot(rise, run));
            singular(if k == 0 {
                calc!(c, (run / radius) / radius)
            } else {
                calc!(c, -((rise / radius) / radius))
            })
        }

        ("sinh", _) => singular(calc!(c, cosh(x))),
        ("cosh", _) => singular(calc!(c, sinh(x))),
        ("tanh", _) => bounded(calc!(c, tanh_slope(x, y))),
        // It is 1 - y², and only looks at `x` for accuracy.
        ("tanh_slope", 0) => Slope::Zero,
        ("tanh_slope", _) => bounded(calc!(c, -(x + x))),
        ("asinh", _) => bounded(calc!(c, 1.0 / (hypot(x, 1.0)))),
        ("acosh", _) => singular(calc!(c, (1.0 / (sqrt((x - 1.0)))) / (sqrt((x + 1.0))))),
        ("atanh", _) => singular(calc!(c, 1.0 / ((1.0 - x) * (1.0 + x)))),

        ("with_slope", 0) => Slope::One,
        ("with_slope", 1) => singular(inst.args[2]),

        ("copysign" | "with_slope", _) => Slope::Zero,
        // Floats have no such operators, which rustc says of the plain function.
        ("and" | "or" | "xor", _) => Slope::Zero,
        (name, _) => unreachable!("`{name}` is active, but has no rule"),
    }
}

/// `-quotient / divisor`, without another division where the reciprocal is at hand.
fn quotient_slope(
    c: &mut Calculator,
    [dividend, divisor, quotient]: [Value; 3],
    is_dividend_active: bool,
) -> Value {
    let slope = match c.b.as_float(dividend) {
        Some(1.0) => calc!(c, quotient * quotient),
        _ if is_dividend_active => {
            let reciprocal = calc!(c, 1.0 / divisor);
            c.b.op(Op::Scale(Guard::Always), &[quotient, reciprocal])
        }
        _ => calc!(c, quotient / divisor),
    };
    calc!(c, -slope)
}

/// -1, 0 or 1.
fn sign(c: &mut Calculator, x: Value) -> Value {
    calc!(c, if (x > 0.0) { 1.0 } else { if (x < 0.0) { -1.0 } else { 0.0 } })
}

/// `n·xⁿ⁻¹`, which is zero for `n = 0` even at `x = 0`.
fn integer_power(c: &mut Calculator, x: Value, n: Value) -> Value {
    let (zero, one, float) =
        (c.b.zero(Ty::I32), c.b.int(1, Ty::I32), c.ty.float().expect("a power is a float"));
    let (lower, is_zero) = (c.b.method("saturating_sub", &[n, one]), c.b.binary(Binary::Eq, n, zero));
    let mut factor = c.b.cast(n, Ty::Float(float));
    if c.ty != Ty::Float(float) {
        factor = c.b.compute(Op::Splat, &[factor], Vec::new(), c.ty.clone());
    }
    calc!(c, if is_zero { 0.0 } else { factor * (powi(x, lower)) })
}
