//! Elementary functions for `fast_math`, each within 5 units in the last place of libm's.
//!
//! Vectors do the ordinary range. What is beyond it, and everything on a processor without FMA, goes to libm.

use super::Lanes;
use super::elementary::{LN_2_LOW, constant, horner, taylor};
use crate::real::Real;
use crate::simd::has_fma;
use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_PI_2, LN_2, LOG2_E};
use core::marker::PhantomData;
use fearless_simd::{Select, Simd, SimdFloat, SimdMask};

/// π/2 as a sum, to about 160 bits.
const HALF_PI: [f64; 3] = [FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];

/// The arithmetic of one native vector `V`, of either precision.
#[derive(Clone, Copy)]
struct Kernels<S, V>(S, PhantomData<V>);

impl<S: Simd, V: SimdFloat<S, Element: Real>> Kernels<S, V> {
    const IS_DOUBLE: bool = size_of::<V::Element>() == 8;
    const BITS: u32 = 8 * size_of::<V::Element>() as u32;
    const FRACTION_BITS: u32 = if Self::IS_DOUBLE { 52 } else { 23 };
    /// Adding this leaves a number's nearest integer in the low bits.
    const ROUNDER: f64 = (3u64 << (Self::FRACTION_BITS - 1)) as f64;

    #[cfg_attr(optimised, inline(always))]
    fn number(self, value: f64) -> V {
        constant::<S, V>(self.0, value)
    }

    #[inline(always)]
    fn pick<T>(double: T, single: T) -> T {
        if Self::IS_DOUBLE { double } else { single }
    }

    /// A series, of which single precision needs only the first `single` terms.
    #[cfg_attr(optimised, inline(always))]
    fn series(self, x: V, coefficients: &[f64], single: usize) -> V {
        horner(self.0, x, &coefficients[..Self::pick(coefficients.len(), single)])
    }

    /// `x - k * (parts[0] + parts[1] + parts[2])`, with the sum split again for this precision.
    #[cfg_attr(optimised, inline(always))]
    fn reduce(self, x: V, k: V, parts: [f64; 3]) -> V {
        let round = |value: f64| Self::pick(value, f64::from(value as f32));
        let high = round(parts[0]);
        let middle = round(parts[0] - high + parts[1]);
        let r = k.mul_add(self.number(-middle), k.mul_add(self.number(-high), x));
        if parts[2] == 0.0 {
            r
        } else {
            k.mul_add(self.number(-(parts[0] - high - middle + parts[1] + parts[2])), r)
        }
    }

    /// `2ᵏ` and `e`, such that `exp(x) = 2ᵏ (1 + e)`.
    #[cfg_attr(optimised, inline(always))]
    fn split_exp(self, x: V) -> (V, V) {
        let shifted = x.mul_add(self.number(LOG2_E), self.number(Self::ROUNDER));
        let r = self.reduce(x, shifted - self.number(Self::ROUNDER), [LN_2, LN_2_LOW, 0.0]);
        let square = r * r;
        let even = self.series(square, const { &taylor::<6>(2, 2) }, 3);
        let odd = self.series(square, const { &taylor::<6>(3, 2) }, 3);
        let power = V::from_bits(self.number(1.0).to_bits() + (shifted.to_bits() << Self::FRACTION_BITS));
        (power, odd.mul_add(r, even).mul_add(square, r))
    }

    /// Each function returns its value, and the lanes that libm has to do instead.
    #[cfg_attr(optimised, inline(always))]
    fn exp(self, x: V) -> (V, V::Mask) {
        let (power, excess) = self.split_exp(x);
        let vanishes = x.simd_lt(self.number(Self::pick(-750.0, -110.0)));
        let size = vanishes.select(self.number(0.0), x.abs());
        (
            vanishes.select(self.number(0.0), power.mul_add(excess, power)),
            size.simd_gt(self.number(Self::pick(700.0, 85.0))),
        )
    }

    #[cfg_attr(optimised, inline(always))]
    fn tanh(self, x: V) -> (V, V::Mask) {
        // From there on it is 1 in either precision.
        let size = x.abs().simd_gt(self.number(20.0)).select(self.number(20.0), x.abs());
        let (power, excess) = self.split_exp(size + size);
        let grown = power.mul_add(excess, power - self.number(1.0));
        ((grown / (grown + self.number(2.0))).copysign(x), V::Mask::splat(self.0, false))
    }

    #[cfg_attr(optimised, inline(always))]
    fn ln(self, x: V) -> (V, V::Mask) {
        // x = 2ᵏ (1 + f), where 1 + f is between √½ and √2.
        let one = self.number(1.0).to_bits();
        let biased = (x.to_bits() + one - self.number(FRAC_1_SQRT_2).to_bits()) >> Self::FRACTION_BITS;
        let f = V::from_bits(x.to_bits() - (biased << Self::FRACTION_BITS) + one) - self.number(1.0);
        let k = V::from_bits(self.number(Self::ROUNDER).to_bits() + biased)
            - self.number(Self::ROUNDER + Self::pick(1023.0, 127.0));
        // ln(1 + f) = 2 atanh(s) = f - s (f - 2s²/3 - 2s⁴/5 - ..)
        let s = f / (f + self.number(2.0));
        let square = s * s;
        let series = self.series(square, const { &atanh_series() }, 4);
        let logarithm = s.mul_add(square.mul_sub(series, f), f);
        let y = self.reduce(logarithm, -k, [LN_2, LN_2_LOW, 0.0]);
        let [least, most] =
            Self::pick([f64::MIN_POSITIVE, f64::MAX], [f32::MIN_POSITIVE.into(), f32::MAX.into()]);
        (x.simd_eq(x).select(y, x), x.simd_lt(self.number(least)) | x.simd_gt(self.number(most)))
    }

    /// The sine, `quarters` quarter turns further on.
    #[cfg_attr(optimised, inline(always))]
    fn wave(self, x: V, quarters: f64) -> (V, V::Mask) {
        let shifted = x.mul_add(self.number(FRAC_2_PI), self.number(Self::ROUNDER));
        let r = self.reduce(x, shifted - self.number(Self::ROUNDER), HALF_PI);
        let square = -(r * r);
        let sine = (square * r).mul_add(self.series(square, const { &taylor::<8>(3, 2) }, 4), r);
        let cosine = self.series(square, const { &taylor::<9>(0, 2) }, 6);
        let quadrant = (shifted + self.number(quarters)).to_bits();
        let y = V::from_bits(quadrant << (Self::BITS - 1)).is_sign_negative().select(cosine, sine);
        let y = V::from_bits(y.to_bits() ^ (quadrant >> 1 << (Self::BITS - 1)));
        (y, x.abs().simd_gt(self.number(Self::pick(1e6, 1e4))))
    }

    #[cfg_attr(optimised, inline(always))]
    fn sin(self, x: V) -> (V, V::Mask) {
        let (y, beyond) = self.wave(x, 0.0);
        (x.simd_eq(self.number(0.0)).select(x, y), beyond)
    }

    #[cfg_attr(optimised, inline(always))]
    fn cos(self, x: V) -> (V, V::Mask) {
        self.wave(x, 1.0)
    }
}

/// `2/3, 2/5, ..`
const fn atanh_series() -> [f64; 10] {
    let (mut coefficients, mut n) = ([0.0; 10], 0);
    while n < 10 {
        coefficients[n] = 2.0 / (2 * n + 3) as f64;
        n += 1;
    }
    coefficients
}

macro_rules! functions {
    ($($name:ident = $plain:ident;)*) => {
        impl<T: Real, const W: usize> Lanes<T, W> {$(
            #[cfg_attr(optimised, inline(always))]
            pub fn $name<S: Simd>(simd: S, x: Self) -> Self {
                if !has_fma(simd) {
                    return Self::call_unary(simd, [x], |lane| x.0[lane].$plain());
                }
                let (y, beyond) = if size_of::<T>() == 8 {
                    x.attempt(simd, #[inline(always)] |x: S::f64s| Kernels(simd, PhantomData).$plain(x))
                } else {
                    x.attempt(simd, #[inline(always)] |x: S::f32s| Kernels(simd, PhantomData).$plain(x))
                };
                y.patched(beyond, |lane| x.0[lane].$plain())
            }
        )*}
    };
}

functions! {
    fast_exp = exp;
    fast_ln = ln;
    fast_tanh = tanh;
    fast_sin = sin;
    fast_cos = cos;
}

#[cfg(test)]
mod tests {
    use super::super::elementary::tests::arguments;
    use super::*;
    use crate::simd::{Width, limit};

    macro_rules! within_five_units {
        ($($test:ident: $float:ident, $fast:ident, $plain:ident;)*) => {$(
            #[test]
            fn $test() {
                let count = if cfg!(optimised) { 1 << 21 } else { 1 << 11 };
                let multiples = (1..count / 4).map(|k| f64::from(k) * FRAC_PI_2);
                let powers = arguments(760.0, count).map(f64::exp);
                let spread = [1e-5, 1.5, 30.0, 760.0, 2e6].into_iter().flat_map(|reach| arguments(reach, count));
                let all: Vec<_> = spread.chain(multiples).chain(powers).map(|x| x as $float).collect();
                for width in [Width::Baseline, Width::Avx2, Width::Avx512] {
                    limit(width);
                    for chunk in all.chunks(16) {
                        let x = Lanes::<$float, 16>::gather(chunk.len(), |lane| chunk[lane]);
                        let y = crate::__dispatch!(simd => simd.vectorize(#[inline(always)] || Lanes::$fast(simd, x)));
                        for (x, y) in x.0.into_iter().zip(y.0) {
                            let (exact, units) = (x.$plain(), y.to_bits().abs_diff(x.$plain().to_bits()));
                            let allowed = if exact.is_normal() { 5 } else { 0 };
                            assert!(units <= allowed || y.is_nan() && exact.is_nan(), "{y:e} for {exact:e} at {x:e}");
                        }
                    }
                }
            }
        )*};
    }

    within_five_units! {
        exp: f64, fast_exp, exp;
        ln: f64, fast_ln, ln;
        tanh: f64, fast_tanh, tanh;
        sin: f64, fast_sin, sin;
        cos: f64, fast_cos, cos;
        single_exp: f32, fast_exp, exp;
        single_ln: f32, fast_ln, ln;
        single_tanh: f32, fast_tanh, tanh;
        single_sin: f32, fast_sin, sin;
        single_cos: f32, fast_cos, cos;
    }
}
