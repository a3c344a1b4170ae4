//! Several iterations of a loop, side by side.
//!
//! The number of lanes is fixed when the macro runs and the instruction set is an argument of each operation,
//! so neither the tape nor the primal's bits depend on the processor.

mod partial;

use crate::real::Real;
use core::array;
use core::ops::{Index, IndexMut};
use fearless_simd::{Select, Simd, SimdBase, SimdMask};

/// One float for each of `W` iterations. `W` floats fill a whole number of 512-bit vectors.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Lanes<T, const W: usize>(pub(crate) [T; W]);

/// One bit for each lane.
pub type Mask = u64;

/// Runs `$body` on each native vector of the operands. `$at` is the vector's first lane.
macro_rules! each_vector {
    ($simd:ident, $at:ident, [$($name:ident = $lanes:expr),*] $body:block) => {
        let width = T::Native::<S>::LEN;
        let mut $at = 0;
        while $at < W {
            $(let $name = T::Native::<S>::from_slice($simd, &$lanes.0[$at..$at + width]);)*
            $body
            $at += width;
        }
    };
}

/// Makes `$body` a function with its own instruction set. It is then optimised once, rather than at every use.
macro_rules! kernel {
    ($simd:ident, $body:block) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}

macro_rules! map_vectors {
    ($simd:ident, $at:ident, [$($name:ident = $lanes:expr),*] $vector:expr) => {
        kernel!($simd, {
            let mut out = [T::zero(); W];
            each_vector!($simd, $at, [$($name = $lanes),*] {
                $vector.store_slice(&mut out[$at..$at + T::Native::<S>::LEN]);
            });
            Lanes(out)
        })
    };
}

macro_rules! arithmetic {
    ($($name:ident($simd:ident; $($operand:ident),*) = $vector:expr;)*) => {$(
        #[cfg_attr(optimised, inline(always))]
        pub fn $name<S: Simd>($simd: S, $($operand: Self),*) -> Self {
            map_vectors!($simd, at, [$($operand = $operand),*] $vector)
        }
    )*};
}

macro_rules! comparisons {
    ($($name:ident($($operand:ident),*) = $mask:expr;)*) => {$(
        #[cfg_attr(optimised, inline(always))]
        pub fn $name<S: Simd>(simd: S, $($operand: Self),*) -> Mask {
            kernel!(simd, {
                let mut bits = 0;
                each_vector!(simd, at, [$($operand = $operand),*] { bits |= $mask.to_bitmask() << at; });
                bits
            })
        }
    )*};
}

mod elementary;
mod fast;

impl<T: Real, const W: usize> Lanes<T, W> {
    arithmetic! {
        add(simd; a, b) = a + b;
        sub(simd; a, b) = a - b;
        mul(simd; a, b) = a * b;
        div(simd; a, b) = a / b;
        neg(simd; a) = -a;
        abs(simd; a) = a.abs();
        sqrt(simd; a) = T::roots::<S>(a);
        norm_root(simd; a) = T::roots::<S>(a);
        max(simd; a, b) = a.max_precise(b);
        min(simd; a, b) = a.min_precise(b);
        guarded_mul(simd; seed, slope) = seed.simd_ne(T::zero()).select(seed * slope, T::Native::<S>::splat(simd, T::zero()));
        contracted_mul_add(simd; seed, slope, sum) = T::fused::<S>(seed, slope, sum);
        guarded_mul_add(simd; seed, slope, sum) = seed.simd_ne(T::zero()).select(T::fused::<S>(seed, slope, sum), sum);
    }

    comparisons! {
        lt(a, b) = a.simd_lt(b);
        le(a, b) = a.simd_le(b);
        gt(a, b) = a.simd_gt(b);
        ge(a, b) = a.simd_ge(b);
        eq(a, b) = a.simd_eq(b);
        ne(a, b) = a.simd_ne(b);
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn select<S: Simd>(simd: S, mask: Mask, yes: Self, no: Self) -> Self {
        map_vectors!(simd, at, [yes = yes, no = no] {
            <T::Native<S> as SimdBase<S>>::Mask::from_bitmask(simd, mask >> at).select(yes, no)
        })
    }

    /// The last lane of `before`, then all but the last of `after`.
    #[cfg_attr(optimised, inline(always))]
    pub fn slide_up<S: Simd>(simd: S, before: Self, after: Self) -> Self {
        let mut previous = T::Native::<S>::from_slice(simd, &before.0[W - T::Native::<S>::LEN..]);
        map_vectors!(simd, at, [vector = after] {
            let lower = core::mem::replace(&mut previous, vector);
            match T::Native::<S>::LEN {
                2 => lower.slide::<1>(vector),
                4 => lower.slide::<3>(vector),
                8 => lower.slide::<7>(vector),
                _ => lower.slide::<15>(vector),
            }
        })
    }

    /// All but the first lane of `before`, then the first of `after`.
    #[cfg_attr(optimised, inline(always))]
    pub fn slide_down<S: Simd>(simd: S, before: Self, after: Self) -> Self {
        let width = T::Native::<S>::LEN;
        map_vectors!(simd, at, [vector = before] {
            let higher = if at + width < W { &before.0[at + width..] } else { &after.0[..] };
            vector.slide::<1>(T::Native::<S>::from_slice(simd, &higher[..width]))
        })
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn splat<S: Simd>(simd: S, value: T) -> Self {
        map_vectors!(simd, at, [] T::Native::<S>::splat(simd, value))
    }

    /// The `count` elements from `start` on, and zeros after them.
    #[cfg_attr(optimised, inline(always))]
    pub fn load<S: Simd>(simd: S, slice: &[T], start: usize, count: usize) -> Self {
        let source = &slice[Self::range(start, count)];
        kernel!(simd, { Self(partial::load(simd, source)) })
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn store<S: Simd>(simd: S, slice: &mut [T], start: usize, count: usize, value: Self) {
        let target = &mut slice[Self::range(start, count)];
        kernel!(simd, { partial::store(simd, target, value.0) });
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn accumulate<S: Simd>(simd: S, slice: &mut [T], start: usize, count: usize, value: Self) {
        let sum = Self::add(simd, Self::load(simd, slice, start, count), value);
        Self::store(simd, slice, start, count, sum);
    }

    /// Formed so that it cannot wrap round, which leaves one bounds check of the two.
    #[inline(always)]
    pub(crate) fn range(start: usize, count: usize) -> core::ops::Range<usize> {
        let start = start & usize::MAX >> 1;
        start..start + count.min(W)
    }

    /// The first `count` lanes one by one, and zeros after them.
    #[cfg_attr(optimised, inline(always))]
    pub fn gather(count: usize, mut element: impl FnMut(usize) -> T) -> Self {
        // Unrolled, this stays in registers. A vector that is loaded from several stores has to wait for them.
        if W <= 16 && count == W {
            return Self::from_fn(element);
        }
        let mut out = [T::zero(); W];
        for (lane, slot) in out.iter_mut().enumerate().take(count) {
            *slot = element(lane);
        }
        Self(out)
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn scatter(self, count: usize, mut write: impl FnMut(usize, T)) {
        for (lane, &value) in self.0.iter().enumerate().take(count) {
            write(lane, value);
        }
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn first<S: Simd>(_: S, value: Self) -> T {
        value.0[0]
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn last<S: Simd>(_: S, value: Self) -> T {
        value.0[W - 1]
    }

    /// A call into libm for each lane, but for those that are NaN and so stay NaN. Idle lanes are.
    #[cfg_attr(optimised, inline(always))]
    pub fn call_unary<S: Simd, const N: usize>(
        simd: S,
        inputs: [Self; N],
        call: impl Fn(usize) -> T,
    ) -> Self {
        Self::splat(simd, T::nan()).patched(Self::numbers(simd, inputs), call)
    }

    /// The same for a function that may make a number of NaNs. One call serves all lanes that have nothing else.
    #[cfg_attr(optimised, inline(always))]
    pub fn call<S: Simd, const N: usize>(simd: S, inputs: [Self; N], call: impl Fn(usize) -> T) -> Self {
        let numbers = Self::numbers(simd, inputs);
        let idle = numbers.trailing_ones() as usize;
        Self::splat(simd, if idle < W { call(idle) } else { T::zero() }).patched(numbers, call)
    }

    /// The lanes in which any input is not NaN.
    #[cfg_attr(optimised, inline(always))]
    fn numbers<S: Simd, const N: usize>(simd: S, inputs: [Self; N]) -> Mask {
        let mut numbers = 0;
        for input in inputs {
            numbers |= Self::eq(simd, input, input);
        }
        numbers
    }

    /// With the lanes of `mask` replaced, one by one.
    #[cfg_attr(optimised, inline(always))]
    fn patched(self, mut mask: Mask, lane: impl Fn(usize) -> T) -> Self {
        if mask == 0 {
            return self;
        }
        let mut patched = self;
        while mask != 0 {
            let at = mask.trailing_zeros() as usize % W;
            patched.0[at] = lane(at);
            mask &= mask - 1;
        }
        patched
    }

    /// The sum of the lanes, in whatever order is fastest.
    #[cfg_attr(optimised, inline(always))]
    pub fn reduce<S: Simd>(simd: S, value: Self) -> T {
        kernel!(simd, {
            let mut sum = T::Native::<S>::splat(simd, T::neg_zero());
            each_vector!(simd, at, [value = value] { sum += value; });
            sum.reduce_sum()
        })
    }

    /// Adds the terms to `sum` as the scalar loop would: all of lane 0, then all of lane 1, and so on.
    #[cfg_attr(optimised, inline(always))]
    pub fn sum_in_order<const N: usize>(mut sum: T, terms: [Self; N]) -> T {
        for lane in 0..W {
            for term in &terms {
                sum += term.0[lane];
            }
        }
        sum
    }

    /// For work that has no vector instruction.
    #[cfg_attr(optimised, inline(always))]
    pub fn from_fn(mut lane: impl FnMut(usize) -> T) -> Self {
        let mut out = [T::zero(); W];
        for (at, slot) in out.iter_mut().enumerate() {
            *slot = lane(at);
        }
        Self(out)
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn mask_from_fn(lane: impl FnMut(usize) -> bool) -> Mask {
        array::from_fn::<_, W, _>(lane).iter().rev().fold(0, |bits, &set| bits << 1 | Mask::from(set))
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn lane(&self, lane: usize) -> T {
        self.0[lane]
    }
}

impl<T, const W: usize> Index<usize> for Lanes<T, W> {
    type Output = T;

    #[inline(always)]
    fn index(&self, lane: usize) -> &T {
        &self.0[lane]
    }
}

impl<T, const W: usize> IndexMut<usize> for Lanes<T, W> {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut T {
        &mut self.0[lane]
    }
}

/// The stretch of a sequence that `count` lanes are spread over. Its bounds check stands for all of theirs.
#[inline(always)]
#[must_use]
pub fn spread(start: usize, stride: usize, count: usize) -> core::ops::Range<usize> {
    let start = start & usize::MAX >> 1;
    start..start + (count.min(Mask::BITS as usize) * stride).saturating_sub(stride - 1)
}
