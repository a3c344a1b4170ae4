//! Scalar helpers: slopes that need care, ranges of any integer type, and the panics of std's slices.

use crate::real::Real;
use alloc::vec;
use num_traits::{AsPrimitive, PrimInt, WrappingAdd};

/// `seed * slope`, except that a zero seed wins over an infinite or NaN slope.
#[inline(always)]
pub fn guarded_mul<T: Real>(seed: T, slope: T) -> T {
    let product = seed * slope;
    if seed == T::zero() { T::zero() } else { product }
}

/// `seed * slope + sum`, with one rounding where that is an instruction.
#[inline(always)]
pub fn contracted_mul_add<T: Real>(simd: impl fearless_simd::Simd, seed: T, slope: T, sum: T) -> T {
    if crate::simd::has_fma(simd) { seed.mul_add(slope, sum) } else { seed * slope + sum }
}

/// The same, except that a zero seed wins.
#[inline(always)]
pub fn guarded_mul_add<T: Real>(simd: impl fearless_simd::Simd, seed: T, slope: T, sum: T) -> T {
    let added = contracted_mul_add(simd, seed, slope, sum);
    if seed == T::zero() { sum } else { added }
}

/// The square root of a sum of squares, which has a rule of its own at zero.
#[inline(always)]
pub fn norm_root<T: Real>(squares: T) -> T {
    squares.sqrt()
}

/// The derivative of `y = tanh(x)`. In the tails `1 - y²` cancels, so it is formed from `x` there.
#[inline]
pub fn tanh_slope<T: Real>(x: T, y: T) -> T {
    let (one, two) = (T::one(), T::one() + T::one());
    let slope = (one - y) * (one + y);
    if slope > two.powi(-6) {
        return slope;
    }
    let decay = (-two * x.abs()).exp();
    two * two * decay / ((one + decay) * (one + decay))
}

/// The length of the stretch in which a running maximum is decided.
#[inline(always)]
#[must_use]
pub fn stretch(start: usize, end: usize) -> usize {
    end - start
}

/// How many of a block's lanes have an iteration, if `left` are still to be done.
#[inline(always)]
#[must_use]
pub fn occupied(left: usize, width: usize) -> usize {
    left.min(width)
}

/// How many blocks of `width` lanes hold `iterations`.
#[inline(always)]
#[must_use]
pub fn blocks(iterations: usize, width: usize) -> usize {
    iterations.div_ceil(width)
}

/// Where the share of one of several `tasks` starts among the `items`.
#[inline(always)]
#[must_use]
pub fn first_of_task(items: usize, task: usize, tasks: usize) -> usize {
    items / tasks * task + items % tasks * task / tasks
}

/// The number of items in `start..end`, or `usize::MAX` if there are more.
#[inline(always)]
pub fn distance<T: PrimInt + AsPrimitive<u128>>(start: T, end: T) -> usize {
    if start < end { usize::try_from(end.as_().wrapping_sub(start.as_())).unwrap_or(usize::MAX) } else { 0 }
}

/// The number of items in `start..=end`, or `usize::MAX` if there are more.
#[inline(always)]
pub fn distance_inclusive<T: PrimInt + AsPrimitive<u128>>(start: T, end: T) -> usize {
    distance(start, end).saturating_add(usize::from(start <= end))
}

/// Item `n` of a range. Its end is passed so that rustc infers one type for both bounds.
#[inline(always)]
pub fn nth<T: WrappingAdd + Copy + 'static>(start: T, _end: T, n: usize) -> T
where
    usize: AsPrimitive<T>,
{
    start.wrapping_add(&n.as_())
}

/// The least `k ≥ 0` at which `a + b·k + c·k·(k - 1)/2` is not positive.
/// `a` is taken as unsigned, since the loop is known to start, and `c` must be negative.
#[must_use]
pub fn quadratic_trips(a: i64, b: i64, c: i64) -> usize {
    let [a, b, c] = [i128::from(a.cast_unsigned()), b.into(), c.into()];
    let goes_on = |k: i128| (k * (k - 1) / 2).saturating_mul(c).saturating_add(a + b * k) > 0;
    if !goes_on(0) {
        return 0;
    }
    // The parabola opens downward and starts positive, so it changes sign exactly once.
    let (mut inside, mut outside) = (0, 1);
    while outside < 1 << 62 && goes_on(outside) {
        (inside, outside) = (outside, 2 * outside);
    }
    while outside - inside > 1 {
        let middle = i128::midpoint(inside, outside);
        *(if goes_on(middle) { &mut inside } else { &mut outside }) = middle;
    }
    usize::try_from(outside).unwrap_or(usize::MAX)
}

/// Panics as indexing a slice of length `len` does.
#[inline(always)]
#[track_caller]
pub fn check_index(index: usize, len: usize) {
    let () = vec![(); len][index];
}

/// Panics as slicing `start..end` out of a slice of length `len` does.
#[inline(always)]
#[track_caller]
pub fn check_range(start: usize, end: usize, len: usize) {
    if start > end || end > len {
        let _ = &vec![(); len][start..end];
    }
}

/// Panics as `split_at` does.
#[inline(always)]
#[track_caller]
pub fn check_split(middle: usize, len: usize) {
    if middle > len {
        let _ = vec![(); len].split_at(middle);
    }
}

/// Panics as `copy_from_slice` does.
#[inline(always)]
#[track_caller]
pub fn check_copy(target: usize, source: usize) {
    if target != source {
        vec![(); target].copy_from_slice(&vec![(); source]);
    }
}

/// Panics as `step_by` does.
#[inline(always)]
#[track_caller]
pub fn check_step(step: usize) {
    let _ = (0..0).step_by(step);
}

/// Panics if a `while` loop would go on after the trips that were worked out for it.
#[inline(always)]
#[track_caller]
pub fn check_ended(goes_on: bool) {
    assert!(!goes_on, "attempt to step a loop with overflow");
}

/// A primitive `T`, or a reference to one.
#[diagnostic::on_unimplemented(
    message = "expected `{T}` in differentiated arithmetic, found `{Self}`",
    note = "convert it to `{T}` first"
)]
pub trait Number<T> {
    fn get(&self) -> T;
}

/// A type that holds no float.
#[diagnostic::on_unimplemented(
    message = "cannot differentiate through the call that gave this `{Self}`",
    note = "put `#[differentiate]` on the function, or wrap its arguments in `stop_gradient`"
)]
pub trait Discrete {}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        impl Number<$ty> for $ty {
            #[inline(always)]
            fn get(&self) -> $ty {
                *self
            }
        }
    )*};
}
macro_rules! discrete {
    ($($ty:ty)*) => {
        numbers!($($ty)*);
        $(impl Discrete for $ty {})*
    };
}
numbers!(f32 f64);
discrete!(bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

impl<T, N: Number<T>> Number<T> for &N {
    #[inline(always)]
    fn get(&self) -> T {
        N::get(self)
    }
}

impl<T, N: Number<T>> Number<T> for &mut N {
    #[inline(always)]
    fn get(&self) -> T {
        N::get(self)
    }
}

/// Reads a number whose type the macro could only guess. A wrong guess does not compile.
#[inline(always)]
pub fn number<T, N: Number<T>>(value: &N) -> T {
    value.get()
}

/// The same for an expression whose type rustc may only learn from this use.
#[doc(hidden)]
#[macro_export]
macro_rules! __guess {
    ($ty:ty, $value:expr) => {
        match &$value {
            value => {
                let _: &$ty = value;
                $crate::__private::number::<$ty, _>(value)
            }
        }
    };
}

/// Compiles only if `value` holds no float.
#[inline(always)]
pub fn discrete<T: Discrete>(value: T) -> T {
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quadratic_trips_match_the_loop() {
        for (a, b, c) in (0..40).flat_map(|a| (-5..9).flat_map(move |b| (-4..0).map(move |c| (a, b, c)))) {
            let want = (0..).find(|k| a + b * k + c * k * (k - 1) / 2 <= 0).unwrap();
            assert_eq!(quadratic_trips(a, b, c) as i64, want, "{a} {b} {c}");
        }
    }

    #[test]
    fn quadratic_trips_reach_the_largest_bound() {
        // `while i * i < u64::MAX`
        assert_eq!(quadratic_trips(u64::MAX.cast_signed(), -1, -2) as u64, 1 << 32);
    }

    #[test]
    fn distances_span_the_whole_type() {
        assert_eq!((distance(i8::MIN, i8::MAX), distance_inclusive(0, u8::MAX)), (255, 256));
        assert_eq!((distance(5, 2), distance_inclusive(5, 4), distance_inclusive(-3, -3)), (0, 0, 1));
        assert_eq!(nth(i8::MIN, 0, 200), 72);
    }
}
