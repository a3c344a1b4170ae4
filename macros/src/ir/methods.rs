//! The methods of numbers that the compiler knows. Their derivatives are in `ad::rules`.

use super::Ty;

/// The numbers that have a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Floats,
    Ints,
    /// A function of our runtime, which only generated code calls.
    Runtime,
}

/// The type of an argument or a result, given the receiver's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Like {
    Same,
    Unsigned,
    Bool,
    I32,
    U32,
    Usize,
    /// The instruction's result says which.
    Any,
}

impl Like {
    pub fn given(self, receiver: &Ty) -> Ty {
        match (self, receiver) {
            (Self::Unsigned, Ty::Int(int)) => Ty::Int(int.unsigned()),
            (Self::Same | Self::Unsigned, _) => receiver.clone(),
            (Self::Bool, Ty::Lanes(..)) => Ty::Mask,
            (Self::Bool, _) => Ty::Bool,
            (Self::I32, _) => Ty::I32,
            (Self::U32, _) => Ty::U32,
            (Self::Usize, _) => Ty::USIZE,
            (Self::Any, _) => Ty::UNKNOWN,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Method {
    pub name: &'static str,
    pub family: Family,
    /// After the receiver.
    pub params: &'static [Like],
    pub result: Like,
    /// Rough cycles.
    pub cost: u64,
    pub may_panic: bool,
}

impl Method {
    /// Whether `num_traits::Float` has this method of floats.
    pub fn is_generic(&self) -> bool {
        !["round_ties_even", "next_up", "next_down", "midpoint", "rem_euclid", "div_euclid"]
            .contains(&self.name)
    }
}

/// From this cost up, a method is a call into libm, which has no vector form.
pub const LIBRARY_CALL: u64 = 40;

impl Method {
    /// Whether lanes have a faster form of it under `fast_math`.
    pub fn has_fast_form(&self) -> bool {
        matches!(self.name, "exp" | "ln" | "tanh" | "sin" | "cos")
    }
}

macro_rules! methods {
    ($($family:ident $params:tt -> $result:ident, $cost:expr, $may_panic:literal: $($name:ident)*;)*) => {
        &[$($(Method {
            name: stringify!($name),
            family: Family::$family,
            params: &$params,
            result: $result,
            cost: $cost,
            may_panic: $may_panic,
        },)*)*]
    };
}

use Like::{Any, Bool, I32, Same, U32, Unsigned, Usize};

static METHODS: &[Method] = methods! {
    Floats [] -> Same, 1, false: abs signum to_degrees to_radians;
    Floats [] -> Same, 6, false: sqrt recip floor ceil round round_ties_even trunc fract next_up next_down;
    Floats [] -> Same, LIBRARY_CALL, false:
        exp exp2 exp_m1 ln log2 log10 ln_1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh;
    Floats [Same] -> Same, 2, false: max min copysign midpoint;
    Floats [Same] -> Same, LIBRARY_CALL, false: powf log hypot atan2 rem_euclid div_euclid;
    Floats [I32] -> Same, 8, false: powi;
    Floats [Same, Same] -> Same, 2, false: mul_add;
    Floats [Same, Same] -> Same, 2, true: clamp;
    Floats [] -> Bool, 1, false: is_nan is_finite is_infinite is_normal is_subnormal is_sign_positive is_sign_negative;

    Ints [] -> Same, 1, false: signum wrapping_neg;
    Ints [] -> Same, 1, true: abs isqrt next_power_of_two;
    Ints [] -> Unsigned, 1, false: unsigned_abs;
    Ints [] -> Bool, 1, false: is_power_of_two is_positive is_negative;
    Ints [] -> U32, 1, false: count_ones leading_zeros trailing_zeros;
    Ints [] -> U32, 1, true: ilog2;
    Ints [Same] -> Same, 1, false:
        max min midpoint saturating_add saturating_sub saturating_mul wrapping_add wrapping_sub wrapping_mul;
    Ints [Same] -> Same, 5, true: div_ceil div_euclid rem_euclid next_multiple_of;
    Ints [Same] -> Unsigned, 1, false: abs_diff;
    Ints [Same] -> Bool, 5, false: is_multiple_of;
    Ints [Same, Same] -> Same, 1, true: clamp;
    Ints [U32] -> Same, 5, true: pow;

    Runtime [] -> Same, 6, false: norm_root;
    Runtime [Same, Same] -> Same, 0, false: with_slope;
    Runtime [Same] -> Same, 10, false: tanh_slope unite;
    Runtime [] -> Bool, 1, false: is_reached;
    Runtime [Same, Same] -> Usize, 100, false: quadratic_trips;
    Runtime [Same] -> Same, 1, false: blocks occupied stretch;
    Runtime [Same, Same] -> Same, 10, false: first_of_task;
    Runtime [Bool] -> Same, 100, false: recalled;
    Runtime [] -> Same, 0, false: discrete epsilon max_value min_value min_positive_value;
    Runtime [] -> Any, 0, false: retraced;
};

pub fn find(family: Family, name: &str) -> Option<&'static Method> {
    METHODS.iter().find(|method| method.family == family && method.name == name)
}

/// A method that the compiler itself calls on a `receiver`.
pub fn known(receiver: &Ty, name: &str) -> &'static Method {
    let family = if receiver.is_float() { Family::Floats } else { Family::Ints };
    find(family, name).or_else(|| find(Family::Runtime, name)).expect("the method is in the table")
}

#[cfg(test)]
pub fn all() -> &'static [Method] {
    METHODS
}
