//! Elementary functions in vectors, with the bits that libm gives.

use super::{Lanes, Mask};
use crate::numbers::tanh_slope;
use crate::real::Real;
use crate::simd::has_fma;
use core::f64::consts::{LN_2, LOG2_E};
use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdMask};

/// Whether libm's `exp` is known to be within [`LIBM_ERROR`] of correct rounding. That of glibc and musl is.
const KNOWN_LIBM: bool = cfg!(all(target_os = "linux", any(target_env = "gnu", target_env = "musl")));

/// In units in the last place, beyond the half of correct rounding. Their stated bound is 0.511.
const LIBM_ERROR: f64 = 0.011;

/// What is left of ln 2 after `LN_2`.
pub(super) const LN_2_LOW: f64 = 2.319_046_813_846_299_6e-17;

/// Adding this leaves a number's nearest integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// `1 / n!` for `n = first, first + step, ..`
pub(super) const fn taylor<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let (mut coefficients, mut factorial, mut n) = ([0.0; N], 1.0, 0);
    while n < first + N * step {
        if n >= first && (n - first).is_multiple_of(step) {
            coefficients[(n - first) / step] = 1.0 / factorial;
        }
        n += 1;
        factorial *= n as f64;
    }
    coefficients
}

/// A polynomial, with its constant coefficient first.
#[cfg_attr(optimised, inline(always))]
pub(super) fn horner<S: Simd, V: SimdFloat<S, Element: Real>>(simd: S, x: V, coefficients: &[f64]) -> V {
    let (mut k, mut sum) =
        (coefficients.len() - 1, constant::<S, V>(simd, coefficients[coefficients.len() - 1]));
    while k > 0 {
        k -= 1;
        sum = sum.mul_add(x, constant::<S, V>(simd, coefficients[k]));
    }
    sum
}

#[cfg_attr(optimised, inline(always))]
pub(super) fn constant<S: Simd, V: SimdFloat<S, Element: Real>>(simd: S, value: f64) -> V {
    V::splat(simd, num_traits::cast(value).expect("a float converts to any other"))
}

/// `exp(x)`, correctly rounded, and the lanes in which that is not sure to be libm's result.
///
/// The sum before the last rounding is known to about 2⁻⁵⁹. Unless it is that close to the midpoint of two floats,
/// give or take libm's own error, both round the same way. About one argument in 25 is too close.
#[cfg_attr(optimised, inline(always))]
fn rounded_exp<S: Simd>(simd: S, x: S::f64s) -> (S::f64s, S::mask64s) {
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let k = shifted - ROUNDER;
    // x = k ln 2 + r + r_low, where r is exact.
    let (r, r_low) = (k.mul_add(-LN_2, x), k * -LN_2_LOW);
    let (half, square) = (r * 0.5, r * r);
    let (linear, quadratic) = (r + 1.0, half * r);
    let high = linear + quadratic;
    let lost = ((S::f64s::splat(simd, 1.0) - linear) + r)
        + ((linear - high) + quadratic)
        + half.mul_sub(r, quadratic);
    let even = horner(simd, square, const { &taylor::<6>(4, 2) });
    let odd = horner(simd, square, const { &taylor::<5>(5, 2) });
    let cubic = square * r * odd.mul_add(r, even).mul_add(r, 1.0 / 6.0);
    let low = cubic + r_low.mul_add(high + cubic, lost);
    // Six roundings are relative to the cubic term. The series is cut off at a thousandth of a unit.
    let unit =
        r.simd_lt(-1e-9).select(S::f64s::splat(simd, 0.5 * f64::EPSILON), S::f64s::splat(simd, f64::EPSILON));
    let error = cubic.abs().mul_add(3.5 * f64::EPSILON, unit * (LIBM_ERROR + 0.002));
    let (above, below) = (high + (low + error), high + (low - error));
    let y = S::f64s::from_bits(above.to_bits() + (shifted.to_bits() << 52));
    // Below the range in which that works, and for NaN, the result is plain.
    let (is_ordinary, zero) = (x.abs().simd_lt(700.0), S::f64s::splat(simd, 0.0));
    let doubt = is_ordinary.select(above - below, x.simd_gt(-750.0).select(x, zero));
    (is_ordinary.select(y, x.simd_eq(x).select(zero, x)), doubt.simd_ne(zero))
}

impl<T: Real, const W: usize> Lanes<T, W> {
    #[cfg_attr(optimised, inline(always))]
    pub fn exp<S: Simd>(simd: S, x: Self) -> Self {
        if size_of::<T>() != 8 || !KNOWN_LIBM || !has_fma(simd) {
            return Self::call_unary(simd, [x], |lane| x.0[lane].exp());
        }
        let (y, unsure) = x.attempt(
            simd,
            #[inline(always)]
            |x| rounded_exp(simd, x),
        );
        y.patched(unsure, |lane| x.0[lane].exp())
    }

    /// Applies `function` to each vector, whose elements must be `T`s. It also tells the lanes that it cannot do.
    #[cfg_attr(optimised, inline(always))]
    pub(super) fn attempt<S: Simd, V: SimdBase<S, Element: Real>>(
        self,
        simd: S,
        function: impl Fn(V) -> (V, V::Mask),
    ) -> (Self, Mask) {
        let (mut y, mut left, mut at) = (self.convert::<V::Element>(), 0, 0);
        while at < W {
            let lanes = &mut y.0[at..at + V::LEN];
            let (vector, mask) = function(V::from_slice(simd, lanes));
            vector.store_slice(lanes);
            left |= mask.to_bitmask() << at;
            at += V::LEN;
        }
        (y.convert(), left)
    }

    /// For code that is generic, though only one type gets there.
    #[cfg_attr(optimised, inline(always))]
    fn convert<U: Real>(self) -> Lanes<U, W> {
        let same = (&self as &dyn core::any::Any).downcast_ref();
        *same.expect("the types are the same")
    }

    /// As the scalar [`tanh_slope`].
    #[cfg_attr(optimised, inline(always))]
    pub fn tanh_slope<S: Simd>(simd: S, x: Self, y: Self) -> Self {
        let one = Self::splat(simd, T::one());
        let slope = Self::mul(simd, Self::sub(simd, one, y), Self::add(simd, one, y));
        let cancels = Self::le(simd, slope, Self::splat(simd, (T::one() + T::one()).powi(-6)));
        slope.patched(cancels, |lane| tanh_slope(x.0[lane], y.0[lane]))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::simd::{Width, limit};

    /// `count` numbers spread over `-reach..reach`, then those that are special.
    pub fn arguments(reach: f64, count: u32) -> impl Iterator<Item = f64> {
        let special =
            [0.0, 5e-324, 1e-310, 1e-40, 1e-300, 1e-9, 1.0, 699.9, 709.7, 709.8, 745.0, 749.0, 1e300];
        let special = special.into_iter().chain([f64::MAX, f64::INFINITY, f64::NAN]);
        let spread =
            (0..count).map(move |k| reach * (2.0 * (f64::from(k) * 0.618_033_988_749_895).fract() - 1.0));
        spread.chain(special.flat_map(|x| [x, -x]))
    }

    #[test]
    fn exp_has_the_bits_of_libm() {
        let count = if cfg!(optimised) { 1 << 25 } else { 1 << 14 };
        for width in [Width::Baseline, Width::Avx2, Width::Avx512] {
            limit(width);
            for reach in [1e-6, 0.35, 3.0, 760.0] {
                let mut all = arguments(reach, count).peekable();
                while all.peek().is_some() {
                    let x = Lanes::<f64, 16>::from_fn(|_| all.next().unwrap_or(0.0));
                    let y =
                        crate::__dispatch!(simd => simd.vectorize(#[inline(always)] || Lanes::exp(simd, x)));
                    for (x, y) in x.0.into_iter().zip(y.0) {
                        assert!(
                            y.to_bits() == x.exp().to_bits() || x.is_nan() && y.is_nan(),
                            "exp({x:e}) is not {y:e}"
                        );
                    }
                }
            }
        }
    }
}
