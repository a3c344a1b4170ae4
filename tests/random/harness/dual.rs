//! The oracle: dual numbers, with the documented conventions at kinks. It shares no code with the compiler.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, Sub, SubAssign};

/// A derivative.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rate {
    pub slope: f64,
    /// What `slope` would be if nothing cancelled, which is the scale of its rounding error. It is not finite
    /// after a singularity, or where another order of the products could overflow.
    pub scale: f64,
}

impl Rate {
    const ZERO: Self = Self::exactly(0.0);

    const fn exactly(slope: f64) -> Self {
        Self { slope, scale: slope.abs() }
    }

    /// Adds a term of the chain rule, for an operation that has given `value`.
    fn add(&mut self, value: f64, partial: Self, argument: Self) {
        let huge = f64::MAX.sqrt().sqrt();
        if argument.scale != 0.0 {
            self.slope += partial.slope * argument.slope;
            // The floor keeps a value varied where its partial is zero, and allows for underflow.
            self.scale += (partial.scale * argument.scale).max(1.0 / huge);
            if !(value.abs() < huge && partial.scale < huge && argument.scale < huge) {
                self.scale = f64::INFINITY;
            }
        }
    }
}

/// A value, its derivatives in two directions, and the second derivative in both.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dual {
    pub value: f64,
    pub along: Rate,
    across: Rate,
    pub mixed: Rate,
}

const ZERO: Dual = Dual::constant(0.0);
const HALF: Dual = Dual::constant(0.5);
const ONE: Dual = Dual::constant(1.0);

impl Dual {
    pub const fn constant(value: f64) -> Self {
        Self::input(value, 0.0, 0.0)
    }

    pub fn one() -> Self {
        ONE
    }

    pub const fn input(value: f64, along: f64, across: f64) -> Self {
        Self { value, along: Rate::exactly(along), across: Rate::exactly(across), mixed: Rate::ZERO }
    }

    /// The chain rule. The `partials` run on numbers of one order less, so they are differentiated too.
    fn chain<const N: usize>(value: f64, args: [Self; N], partials: impl Fn([Self; N]) -> [Self; N]) -> Self {
        let mut result = Self::constant(value);
        // A tangent that is zero only at run time still meets an infinite factor.
        if args.iter().any(|arg| !(arg.value.is_finite() && arg.along.scale.is_finite())) {
            (result.along.scale, result.mixed.scale) = (f64::INFINITY, f64::INFINITY);
        } else if args.iter().any(|arg| arg.along.scale != 0.0 || arg.across.scale != 0.0) {
            let lowered = args.map(|arg| Self { along: arg.across, ..Self::constant(arg.value) });
            for (arg, partial) in args.into_iter().zip(partials(lowered)) {
                result.along.add(value, Rate::exactly(partial.value), arg.along);
                result.across.add(value, Rate::exactly(partial.value), arg.across);
                result.mixed.add(value, Rate::exactly(partial.value), arg.mixed);
                result.mixed.add(value, partial.along, arg.along);
            }
        }
        result
    }

    fn choose(self, other: Self, value: f64) -> Self {
        match (self.value == value, other.value == value) {
            // Rust leaves open which of two zeros wins.
            (true, true) if self.value.to_bits() != other.value.to_bits() => give_up(),
            (true, true) => Self::chain(value, [self, other], |_| [HALF; 2]),
            (true, false) => self,
            (false, true) => other,
            (false, false) => self + other,
        }
    }

    pub fn max(self, other: Self) -> Self {
        self.choose(other, self.value.max(other.value))
    }

    pub fn min(self, other: Self) -> Self {
        self.choose(other, self.value.min(other.value))
    }

    pub fn clamp(self, low: Self, high: Self) -> Self {
        if self < low {
            low
        } else if self > high {
            high
        } else {
            self
        }
    }

    pub fn hypot(self, other: Self) -> Self {
        let length = self.value.hypot(other.value);
        Self::chain(length, [self, other], |[x, y]| {
            if length == 0.0 { [ZERO; 2] } else { [x, y].map(|side| side / x.hypot(y)) }
        })
    }

    pub fn atan2(self, run: Self) -> Self {
        Self::chain(self.value.atan2(run.value), [self, run], |[y, x]| {
            [x, -y].map(|side| side / (y * y + x * x))
        })
    }

    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self { value: self.value.mul_add(factor.value, term.value), ..self * factor + term }
    }

    pub fn powi(self, n: i32) -> Self {
        Self::chain(self.value.powi(n), [self], |[x]| {
            [if n == 0 { ZERO } else { from_integer(n) * x.powi(n - 1) }]
        })
    }

    pub fn powf(self, exponent: Self) -> Self {
        Self::chain(self.value.powf(exponent.value), [self, exponent], |[x, p]| {
            [p * x.powf(p - ONE), x.powf(p) * x.ln()]
        })
    }

    pub fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    pub fn fract(self) -> Self {
        Self::chain(self.value.fract(), [self], |_| [ONE])
    }

    pub fn floor(self) -> Self {
        Self::constant(self.value.floor())
    }

    pub fn signum(self) -> Self {
        Self::constant(self.value.signum())
    }

    pub fn total_cmp(&self, other: &Self) -> Ordering {
        // Rust leaves the sign of a NaN open, and so the order.
        if self.value.is_nan() || other.value.is_nan() {
            give_up();
        }
        self.value.total_cmp(&other.value)
    }
}

macro_rules! functions {
    ($x:ident; $($name:ident => $partial:expr,)*) => {
        impl Dual {$(
            pub fn $name(self) -> Self {
                Self::chain(self.value.$name(), [self], |[$x]| [$partial])
            }
        )*}
    };
}
functions! { x;
    abs => if x == ZERO { ZERO } else { x.signum() },
    recip => -ONE / (x * x),
    sqrt => HALF / x.sqrt(),
    cbrt => x.cbrt() / (from_integer(3) * x),
    exp => x.exp(),
    exp2 => x.exp2() * from_integer(2).ln(),
    exp_m1 => x.exp(),
    ln => ONE / x,
    ln_1p => ONE / (ONE + x),
    log2 => ONE / (x * from_integer(2).ln()),
    log10 => ONE / (x * from_integer(10).ln()),
    sin => x.cos(),
    cos => -x.sin(),
    tan => x.cos().powi(-2),
    asin => ONE / ((ONE - x) * (ONE + x)).sqrt(),
    acos => -ONE / ((ONE - x) * (ONE + x)).sqrt(),
    atan => ONE / (ONE + x * x),
    sinh => x.cosh(),
    cosh => x.sinh(),
    tanh => x.cosh().powi(-2),
    asinh => ONE / (ONE + x * x).sqrt(),
    atanh => ONE / ((ONE - x) * (ONE + x)),
}

macro_rules! operators {
    ($($Trait:ident $name:ident $($Assign:ident $assign:ident)? => $partials:expr,)*) => {$(
        impl<B: std::borrow::Borrow<Dual>> $Trait<B> for Dual {
            type Output = Dual;
            fn $name(self, other: B) -> Dual {
                Dual::chain(self.value.$name(other.borrow().value), [self, *other.borrow()], $partials)
            }
        }
        impl<B: std::borrow::Borrow<Dual>> $Trait<B> for &Dual {
            type Output = Dual;
            fn $name(self, other: B) -> Dual {
                (*self).$name(other)
            }
        }
        $(impl $Assign for Dual {
            fn $assign(&mut self, other: Dual) {
                *self = (*self).$name(other);
            }
        })?
    )*};
}
operators! {
    Add add AddAssign add_assign => |_| [ONE, ONE],
    Sub sub SubAssign sub_assign => |_| [ONE, -ONE],
    Mul mul MulAssign mul_assign => |[a, b]| [b, a],
    Div div DivAssign div_assign => |[a, b]| [ONE / b, -a / b / b],
    Rem rem => |[a, b]| [ONE, Dual::constant(-(a.value / b.value).trunc())],
}

impl Neg for Dual {
    type Output = Self;
    fn neg(self) -> Self {
        let [along, across, mixed] =
            [self.along, self.across, self.mixed].map(|rate| Rate { slope: -rate.slope, ..rate });
        Self { value: -self.value, along, across, mixed }
    }
}

impl PartialEq for Dual {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl PartialOrd for Dual {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.value.partial_cmp(&other.value)
    }
}

impl std::iter::Sum for Dual {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::constant(-0.0), Add::add)
    }
}

impl std::iter::Product for Dual {
    fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
        factors.fold(Self::constant(1.0), Mul::mul)
    }
}

pub fn stop_gradient(x: Dual) -> Dual {
    Dual::constant(x.value)
}

/// Stands for `integer as f64`.
pub fn from_integer(integer: impl TryInto<i64>) -> Dual {
    Dual::constant(integer.try_into().unwrap_or_else(|_| give_up()) as f64)
}

/// The panic with which the oracle declines an input.
pub struct GaveUp;

fn give_up() -> ! {
    std::panic::panic_any(GaveUp)
}

thread_local!(pub static FUEL: Cell<u32> = const { Cell::new(0) });

/// Starts every loop body, closure and function, so that an input that takes long is declined.
pub fn burn_fuel() {
    FUEL.set(FUEL.get().checked_sub(1).unwrap_or_else(|| give_up()));
}
