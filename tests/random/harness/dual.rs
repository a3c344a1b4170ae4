//! The oracle: dual numbers, with the documented conventions at kinks. It shares no code with the compiler.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Rem, Sub, SubAssign};

/// A value and its derivative along one direction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dual {
    pub value: f64,
    pub slope: f64,
    /// What `slope` would be if nothing cancelled, which is the scale of its rounding error. It is not finite
    /// after a singularity, or where another order of the products could overflow.
    pub scale: f64,
}

impl Dual {
    pub const fn constant(value: f64) -> Self {
        Self { value, slope: 0.0, scale: 0.0 }
    }

    pub fn one() -> Self {
        Self::constant(1.0)
    }

    pub fn input(value: f64, slope: f64) -> Self {
        Self { value, slope, scale: slope.abs() }
    }

    /// The chain rule, from each argument and the partial derivative with respect to it.
    fn chain<const N: usize>(value: f64, partials: [(Self, f64); N]) -> Self {
        let (mut result, huge) = (Self::constant(value), f64::MAX.sqrt().sqrt());
        for (argument, partial) in partials {
            // A tangent that is zero only at run time still meets an infinite factor.
            if !argument.value.is_finite() {
                result.scale = f64::INFINITY;
            }
            if argument.scale != 0.0 {
                result.slope += partial * argument.slope;
                // The floor keeps a value varied where its partial is zero, and allows for underflow.
                result.scale += (partial.abs() * argument.scale).max(1.0 / huge);
                if !(value.abs() < huge && partial.abs() < huge && argument.scale < huge) {
                    result.scale = f64::INFINITY;
                }
            }
        }
        result
    }

    fn choose(self, other: Self, value: f64) -> Self {
        match (self.value == value, other.value == value) {
            // Rust leaves open which of two zeros wins.
            (true, true) if self.value.to_bits() != other.value.to_bits() => give_up(),
            (true, true) => Self::chain(value, [(self, 0.5), (other, 0.5)]),
            (true, false) => self,
            (false, true) => other,
            (false, false) => Self::chain(value, [(self, f64::NAN), (other, f64::NAN)]),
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
        Self::chain(
            length,
            [self, other].map(|side| (side, if length == 0.0 { 0.0 } else { side.value / length })),
        )
    }

    pub fn atan2(self, run: Self) -> Self {
        let square = self.value * self.value + run.value * run.value;
        Self::chain(self.value.atan2(run.value), [(self, run.value / square), (run, -self.value / square)])
    }

    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self { value: self.value.mul_add(factor.value, term.value), ..self * factor + term }
    }

    pub fn powi(self, n: i32) -> Self {
        Self::chain(
            self.value.powi(n),
            [(self, if n == 0 { 0.0 } else { n as f64 * self.value.powi(n - 1) })],
        )
    }

    pub fn powf(self, exponent: Self) -> Self {
        let (x, p) = (self.value, exponent.value);
        Self::chain(x.powf(p), [(self, p * x.powf(p - 1.0)), (exponent, x.powf(p) * x.ln())])
    }

    pub fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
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
                let $x = self.value;
                Self::chain($x.$name(), [(self, $partial)])
            }
        )*}
    };
}
functions! { x;
    abs => if x == 0.0 { 0.0 } else { x.signum() },
    fract => 1.0,
    recip => -1.0 / (x * x),
    sqrt => 0.5 / x.sqrt(),
    cbrt => x.cbrt() / (3.0 * x),
    exp => x.exp(),
    exp2 => x.exp2() * f64::ln(2.0),
    exp_m1 => x.exp(),
    ln => 1.0 / x,
    ln_1p => 1.0 / (1.0 + x),
    log2 => 1.0 / (x * f64::ln(2.0)),
    log10 => 1.0 / (x * f64::ln(10.0)),
    sin => x.cos(),
    cos => -x.sin(),
    tan => x.cos().powi(-2),
    asin => 1.0 / ((1.0 - x) * (1.0 + x)).sqrt(),
    acos => -1.0 / ((1.0 - x) * (1.0 + x)).sqrt(),
    atan => 1.0 / (1.0 + x * x),
    sinh => x.cosh(),
    cosh => x.sinh(),
    tanh => x.cosh().powi(-2),
    asinh => 1.0 / (1.0 + x * x).sqrt(),
    atanh => 1.0 / ((1.0 - x) * (1.0 + x)),
}

macro_rules! operators {
    ($a:ident, $b:ident; $($Trait:ident $name:ident $($Assign:ident $assign:ident)? => $partials:expr,)*) => {$(
        impl<B: std::borrow::Borrow<Dual>> $Trait<B> for Dual {
            type Output = Dual;
            fn $name(self, other: B) -> Dual {
                let ($a, $b) = (self.value, other.borrow().value);
                let (left, right) = $partials;
                Dual::chain($a.$name($b), [(self, left), (*other.borrow(), right)])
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
operators! { a, b;
    Add add AddAssign add_assign => (1.0, 1.0),
    Sub sub SubAssign sub_assign => (1.0, -1.0),
    Mul mul MulAssign mul_assign => (b, a),
    Div div DivAssign div_assign => (1.0 / b, -a / b / b),
    Rem rem => (1.0, -(a / b).trunc()),
}

impl Neg for Dual {
    type Output = Self;
    fn neg(self) -> Self {
        Self { value: -self.value, slope: -self.slope, ..self }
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
