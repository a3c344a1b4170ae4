//! What the models of other crates need at run time: our traits for those crates' types, and the calls into them.

/// Our traits for a type that is made of `parts`, each of which has them.
#[cfg(any(feature = "num-complex", feature = "ndarray"))]
macro_rules! composite {
    ([$($generics:tt)*] $ty:ty, |$this:ident| { $($name:ident: $part:ty = $shared:expr, $mutable:expr;)+ } => $whole:expr) => {
        const _: () = {
            use $crate::__private::{Blank, Differentiable, Floats, Mismatch, Part, Record, Shadow, Tape, Visitor};

            impl<$($generics)*> Differentiable for $ty where $($part: Differentiable,)+ {
                #[inline]
                fn rebuilt<const ZERO: bool>(&self) -> Self {
                    let $this = self;
                    $(let $name = ($shared).rebuilt::<ZERO>();)+
                    $whole
                }
            }

            impl<$($generics)*> Floats for $ty where $($part: Floats,)+ {
                #[inline]
                fn walk(&mut self, visitor: &mut impl Visitor) {
                    let $this = self;
                    $(visitor.part(Part::Field(stringify!($name)), $mutable);)+
                }
            }

            impl<$($generics)*> Shadow<Self> for $ty where $($part: Shadow<$part>,)+ {
                const FIXED: bool = true $(&& <$part>::FIXED)+;

                #[inline]
                fn mismatch(&self, primal: &Self) -> Option<Mismatch> {
                    None$(.or_else(|| {
                        let [shadow, primal] = [self, primal].map(|$this| $shared);
                        shadow.mismatch(primal)
                    }))+
                }
            }

            impl<$($generics)*> Blank for $ty where $($part: Blank,)+ {
                type Twin = ($(<$part as Blank>::Twin,)+);

                #[inline(always)]
                fn blank() -> Self {
                    $(let $name = <$part as Blank>::blank();)+
                    $whole
                }
            }

            impl<$($generics)*> Record for $ty where $($part: Record,)+ {
                #[inline(always)]
                fn save(&self, tape: &mut Tape) {
                    let $this = self;
                    $(($shared).save(tape);)+
                }

                #[inline(always)]
                fn restore(&mut self, tape: &mut Tape) {
                    let $this = self;
                    composite!(@backward tape $($mutable;)+);
                }
            }
        };
    };
    (@backward $tape:ident) => {};
    (@backward $tape:ident $first:expr; $($rest:expr;)*) => {
        composite!(@backward $tape $($rest;)*);
        ($first).restore($tape);
    };
}

#[cfg(feature = "libm")]
pub mod libm;
#[cfg(feature = "mpi")]
pub mod mpi;
#[cfg(feature = "nalgebra")]
pub mod nalgebra;
#[cfg(feature = "ndarray")]
pub mod ndarray;

#[cfg(feature = "num-complex")]
pub mod num_complex {
    pub use num_complex::Complex;

    composite!([T] Complex<T>, |z| { re: T = &z.re, &mut z.re; im: T = &z.im, &mut z.im; } => Complex { re, im });
}

/// What the rules of large matrices ask of their floats, beyond `Real`.
#[cfg(feature = "nalgebra")]
pub use ::nalgebra::RealField as Element;
#[cfg(not(feature = "nalgebra"))]
pub use core::marker::Copy as Element;
