//! The instruction set that vectorised derivatives run on.
//!
//! Each call picks the widest one that the processor has, or without `std` that the build's target features
//! allow. The primal's bits do not depend on the choice.

use fearless_simd::{Level, Simd};

/// A cap on the instruction set, from narrowest to widest. It only has an effect on x86-64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    /// What every processor of the target has. On x86-64, loops then run one iteration at a time.
    Baseline,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512, as in Ice Lake, Zen 4 and their successors.
    #[default]
    Avx512,
}

#[cfg(feature = "std")]
thread_local!(static LIMIT: core::cell::Cell<Width> = const { core::cell::Cell::new(Width::Avx512) });

/// Keeps this thread's derivatives to `width` or less, for tests and comparisons. Returns the previous cap.
#[cfg(feature = "std")]
pub fn limit(width: Width) -> Width {
    LIMIT.replace(width)
}

/// Whether loops take lanes. With SSE2 alone they do not.
#[doc(hidden)]
#[must_use]
pub const fn is_wide<S: Simd>() -> bool {
    !cfg!(target_arch = "x86_64") || <S::f64s as fearless_simd::SimdBase<S>>::LEN > 2
}

/// The cap on this thread.
#[doc(hidden)]
#[inline]
#[must_use]
pub fn current_limit() -> Width {
    core::cfg_select! {
        feature = "std" => { LIMIT.get() }
        _ => { Width::default() }
    }
}

/// The widest instruction set of the processor, or without `std` of the target.
#[inline]
fn widest() -> Level {
    core::cfg_select! {
        feature = "std" => { Level::new() }
        _ => { Level::baseline() }
    }
}

/// Whether `mul_add` rounds once, and is an instruction.
#[inline(always)]
pub(crate) fn has_fma<S: Simd>(simd: S) -> bool {
    #[cfg(target_arch = "x86_64")]
    return simd.level().as_avx2().is_some();
    #[cfg(not(target_arch = "x86_64"))]
    return cfg!(target_arch = "aarch64") && !simd.level().is_fallback();
}

#[cfg(target_arch = "x86_64")]
mod target {
    use super::Width;
    use fearless_simd::{Avx2, Avx512, Sse2};

    /// SSE4.2 is left out: every level is another copy of the user's function to compile.
    #[doc(hidden)]
    pub enum Chosen {
        Avx512(Avx512),
        Avx2(Avx2),
        Baseline(Sse2),
    }

    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub fn choose(limit: Width) -> Chosen {
        let level = super::widest();
        match (level.as_avx512(), level.as_avx2()) {
            (Some(simd), _) if limit >= Width::Avx512 => Chosen::Avx512(simd),
            (_, Some(simd)) if limit >= Width::Avx2 => Chosen::Avx2(simd),
            _ => Chosen::Baseline(level.as_sse2().expect("x86-64 has SSE2")),
        }
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __dispatch {
        ($simd:ident $(for $tape:ident)? => $call:expr) => {
            match $crate::__private::choose($crate::__limit!($($tape)?)) {
                $crate::__private::Chosen::Avx512($simd) => $call,
                $crate::__private::Chosen::Avx2($simd) => $call,
                $crate::__private::Chosen::Baseline($simd) => $call,
            }
        };
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod target {
    #[doc(hidden)]
    pub use fearless_simd::{Level as Chosen, dispatch};

    #[doc(hidden)]
    #[inline]
    #[must_use]
    pub fn choose(_: super::Width) -> Chosen {
        super::widest()
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __dispatch {
        ($simd:ident $(for $tape:ident)? => $call:expr) => {
            $crate::simd::dispatch!($crate::__private::choose($crate::__limit!($($tape)?)), $simd => $call)
        };
    }
}

#[doc(hidden)]
pub use target::*;

/// The cap for one sweep. Those that share a tape have to agree on which loops take lanes.
#[doc(hidden)]
#[macro_export]
macro_rules! __limit {
    () => {
        $crate::simd::current_limit()
    };
    ($tape:ident) => {
        $tape.limit
    };
}
