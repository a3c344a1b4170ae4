//! Traces: floats whose bits say which inputs a value depends on, whatever the slopes are.
//!
//! A traced sweep is a tangent sweep that has [`unite`] for its sums and nothing for its products. Above two flags,
//! a trace holds either a set of marks or a hash of all the unions that led to it.

use crate::real::Real;

/// Set in the trace of everything that depends on any input, or on an adjoint's seed.
const REACHED: u64 = 1;
const HASHED: u64 = 2;
const FLAGS: u32 = 2;

/// The bits that a trace in a `T` has for marks or a hash.
pub const fn capacity<T>() -> u32 {
    8 * size_of::<T>() as u32 - FLAGS
}

#[inline(always)]
pub fn of_marks<T: Real>(marks: u64) -> T {
    T::from_word(marks << FLAGS | REACHED)
}

#[inline(always)]
pub fn of_hash<T: Real>(hash: u64) -> T {
    T::from_word(hash << FLAGS | HASHED | REACHED)
}

/// The marks or the hash.
#[inline(always)]
pub fn content(trace: impl Real) -> u64 {
    trace.to_word() >> FLAGS
}

/// The trace of what depends on both. Where only one hash changes, so does the result.
#[inline(always)]
pub fn unite<T: Real>(a: T, b: T) -> T {
    let union = a.to_word() | b.to_word();
    if union & HASHED == 0 {
        return T::from_word(union);
    }
    // The factor is one more than a multiple of four, which leaves both flags set.
    let flags = HASHED | REACHED;
    let product = (a.to_word() | flags).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let sum = T::from_word(product.wrapping_add(b.to_word() & !flags)).to_word();
    T::from_word(sum ^ sum >> (capacity::<T>() / 2) & !flags)
}

/// The same trace in another float type, as far as it fits.
#[inline(always)]
pub fn retraced<T: Real>(trace: impl Real) -> T {
    T::from_word(trace.to_word())
}

#[inline(always)]
pub fn is_reached(trace: impl Real) -> bool {
    trace.to_word() & REACHED != 0
}

/// The trace of an adjoint's seed.
#[inline(always)]
#[must_use]
pub fn reached<T: Real>() -> T {
    of_marks(0)
}
