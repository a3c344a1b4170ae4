//! Loads and stores of a slice that may be shorter than the lanes.
//!
//! x86-64 has masked instructions for that, which no safe interface reaches. They are the crate's only `unsafe`.

use crate::real::Real;
use fearless_simd::Simd;

/// The first `W` elements, and zeros if there are fewer.
#[cfg_attr(optimised, inline(always))]
pub fn load<S: Simd, T: Real, const W: usize>(simd: S, source: &[T]) -> [T; W] {
    #[cfg(target_arch = "x86_64")]
    if let Some(lanes) = masked::load(simd, source) {
        return lanes;
    }
    let _ = simd;
    source.first_chunk().copied().unwrap_or_else(|| {
        let mut lanes = [T::zero(); W];
        lanes[..source.len()].copy_from_slice(source);
        lanes
    })
}

/// Writes as many lanes as `target` has room for.
#[cfg_attr(optimised, inline(always))]
pub fn store<S: Simd, T: Real, const W: usize>(simd: S, target: &mut [T], lanes: [T; W]) {
    #[cfg(target_arch = "x86_64")]
    if masked::store(simd, target, lanes) {
        return;
    }
    let _ = simd;
    match target.first_chunk_mut() {
        Some(whole) => *whole = lanes,
        None => target.copy_from_slice(&{ lanes }[..target.len()]),
    }
}

/// Every block here is sound for three reasons:
///
/// - `simd` proves that the processor has the instructions.
/// - A masked instruction neither touches nor faults on the elements that its mask leaves out, and the mask has
///   only those below the slice's length. Pointers into the slice are offset with `wrapping_add`.
/// - The array of lanes is a whole number of vectors long, and any bits are a valid `f32` or `f64`.
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
mod masked {
    use super::{Real, Simd};
    use core::arch::x86_64::*;

    /// Runs `$body` with `$at` at the first lane of each vector of `$bytes` bytes.
    macro_rules! each_vector {
        ($at:ident, $bytes:literal, $body:expr) => {{
            const { assert!(W * size_of::<T>() % 64 == 0 && W < 64 && matches!(size_of::<T>(), 4 | 8)) };
            let mut $at = 0;
            while $at < W {
                $body;
                $at += $bytes / size_of::<T>();
            }
        }};
    }

    /// A bit for each of the first `len` lanes.
    #[inline(always)]
    fn bits<const W: usize>(len: usize) -> u64 {
        (1 << len.min(W)) - 1
    }

    /// For AVX2: the 32-bit words of the vector at lane `at` that belong to the first `len` lanes.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn words<T>(len: usize, at: usize) -> __m256i {
        let left = (len as i32 - at as i32) * (size_of::<T>() / 4) as i32;
        _mm256_cmpgt_epi32(_mm256_set1_epi32(left), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7))
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn load<S: Simd, T: Real, const W: usize>(simd: S, source: &[T]) -> Option<[T; W]> {
        let (mut lanes, len) = ([T::zero(); W], source.len());
        let (from, to) = (source.as_ptr(), lanes.as_mut_ptr());
        if simd.level().as_avx512().is_some() {
            each_vector!(at, 64, unsafe {
                let (mask, from, to) = (bits::<W>(len) >> at, from.wrapping_add(at), to.add(at));
                if size_of::<T>() == 8 {
                    _mm512_storeu_pd(to.cast(), _mm512_maskz_loadu_pd(mask as u8, from.cast()));
                } else {
                    _mm512_storeu_ps(to.cast(), _mm512_maskz_loadu_ps(mask as u16, from.cast()));
                }
            });
        } else if simd.level().as_avx2().is_some() {
            each_vector!(at, 32, unsafe {
                let vector = _mm256_maskload_ps(from.wrapping_add(at).cast(), words::<T>(len, at));
                _mm256_storeu_ps(to.add(at).cast(), vector);
            });
        } else {
            return None;
        }
        Some(lanes)
    }

    /// Returns whether it has stored them.
    #[cfg_attr(optimised, inline(always))]
    pub fn store<S: Simd, T: Real, const W: usize>(simd: S, target: &mut [T], lanes: [T; W]) -> bool {
        let (len, from, to) = (target.len(), lanes.as_ptr(), target.as_mut_ptr());
        if simd.level().as_avx512().is_some() {
            each_vector!(at, 64, unsafe {
                let (mask, from, to) = (bits::<W>(len) >> at, from.add(at), to.wrapping_add(at));
                if size_of::<T>() == 8 {
                    _mm512_mask_storeu_pd(to.cast(), mask as u8, _mm512_loadu_pd(from.cast()));
                } else {
                    _mm512_mask_storeu_ps(to.cast(), mask as u16, _mm512_loadu_ps(from.cast()));
                }
            });
        } else if simd.level().as_avx2().is_some() && len < W {
            // Some processors are slow at this one, so whole vectors do without it.
            each_vector!(at, 32, unsafe {
                let vector = _mm256_loadu_ps(from.add(at).cast());
                _mm256_maskstore_ps(to.wrapping_add(at).cast(), words::<T>(len, at), vector);
            });
        } else {
            return false;
        }
        true
    }
}
