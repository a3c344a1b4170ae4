//! The kernels on the number types of other crates. Constants and tangent inputs are converted off the clock.

use crate::case::{Run, outputs};

/// The most inputs for which forward mode is tried for a whole gradient, in one pass.
const FEW: usize = 8;

macro_rules! number_types {
    ($($module:ident: $real:ty, $constant:expr $(, $methods:path)?;)*) => {$(
        pub mod $module {
            $(use $methods;)?

            pub type Real = $real;

            #[inline(always)]
            pub fn constant(value: f64) -> Real {
                $constant(value)
            }

            include!(concat!(env!("OUT_DIR"), "/overloaded.rs"));
        }
    )*};
}

number_types! {
    echidna_dual: echidna::Dual<f64>, echidna::Dual::constant;
    echidna_vector: echidna::DualVec<f64, { super::FEW }>, echidna::DualVec::constant;
    echidna_reverse: echidna::Reverse<f64>, echidna::Reverse::constant, num_traits::Float;
    echidna_bytecode: echidna::BReverse<f64>, echidna::BReverse::constant, num_traits::Float;
    ad_trait_forward: ad_trait::forward_ad::adfn::adfn<1>, ad_trait::AD::constant, simba::scalar::ComplexField;
    ad_trait_reverse: ad_trait::reverse_ad::adr::adr, ad_trait::AD::constant, simba::scalar::ComplexField;
    num_dual_forward: num_dual::Dual64, num_dual::Dual64::from, num_dual::DualNum;
}

/// An element of a constant parameter, with its floats as `R`s.
pub trait Lift<R>: Copy {
    type Lifted;

    fn lift(self, constant: fn(f64) -> R) -> Self::Lifted;
}

macro_rules! lifts {
    ($($ty:ty => $lifted:ty, |$value:ident, $constant:pat_param| $body:expr;)*) => {$(
        impl<R> Lift<R> for $ty {
            type Lifted = $lifted;

            fn lift(self, $constant: fn(f64) -> R) -> $lifted {
                let $value = self;
                $body
            }
        }
    )*};
}

lifts! {
    f64 => R, |float, constant| constant(float);
    f32 => R, |float, constant| constant(float.into());
    usize => usize, |index, _| index;
}

impl<R, T: Lift<R>, const N: usize> Lift<R> for [T; N] {
    type Lifted = [T::Lifted; N];

    fn lift(self, constant: fn(f64) -> R) -> Self::Lifted {
        self.map(|element| element.lift(constant))
    }
}

/// A kernel on the numbers of one module, as a function of its active parameter alone.
macro_rules! on {
    ($module:ident, $kernel:ident::$function:ident($(&$data:ident),* $(; $($count:ident),*)?)) => {{
        use crate::rivals::$module::{Real, $kernel};
        $(let $data: Vec<_> = $data.iter().map(|&item| crate::rivals::Lift::lift(item, crate::rivals::$module::constant)).collect();)*
        move |x: &[Real]| $kernel::$function(View::of(black_box(x)) $(, &$data)* $($(, black_box($count))*)?)
    }};
}

/// Every rival's tangent, and every rival's gradient.
macro_rules! all {
    ($kernel:ident::$function:ident($x:ident, $direction:ident $(, &$data:ident)* $(; $($count:ident),*)?)) => {{
        use crate::rivals::*;
        macro_rules! kernel {
            ($module:ident) => { on!($module, $kernel::$function($(&$data),* $(; $($count),*)?)) };
        }
        let x: Vec<f64> = $x.iter().map(|&float| float.into()).collect();
        let dual = |value, slope| ad_trait::forward_ad::adfn::adfn::new(value, [slope]);
        let tangents = vec![
            ("echidna", forward(kernel!(echidna_dual), &x, &$direction, echidna::Dual::new, |y| y.eps)),
            ("ad_trait", forward(kernel!(ad_trait_forward), &x, &$direction, dual, |y| y.tangent()[0])),
            ("num-dual", forward(kernel!(num_dual_forward), &x, &$direction, num_dual::Dual64::new, |y| y.eps)),
        ];
        let mut gradients = vec![
            ("echidna", taped(kernel!(echidna_reverse), x.clone())),
            ("echidna replay", replayed(kernel!(echidna_bytecode), x.clone())),
            ("ad_trait", graphed(kernel!(ad_trait_reverse), x.clone())),
        ];
        gradients.extend(in_one_pass(kernel!(echidna_vector), &x).map(|run| ("echidna forward", run)));
        [tangents, gradients]
    }};
}

pub(crate) use {all, on};

/// A kernel as a function of its active parameter.
pub trait Kernel<R>: Fn(&[R]) -> R + 'static {}
impl<R, F: Fn(&[R]) -> R + 'static> Kernel<R> for F {}

pub fn forward<R: 'static>(
    kernel: impl Kernel<R>,
    x: &[f64],
    direction: &[f64],
    dual: fn(f64, f64) -> R,
    slope: impl Fn(&R) -> f64 + 'static,
) -> Run {
    let x: Vec<_> = x.iter().zip(direction).map(|(&value, &step)| dual(value, step)).collect();
    // The value is kept alive, since our tangent returns it too.
    Box::new(move |wanted| outputs(wanted, &[&[slope(&std::hint::black_box(kernel(&x)))]]))
}

pub fn in_one_pass(kernel: impl Kernel<echidna_vector::Real>, x: &[f64]) -> Option<Run> {
    let seed = |(lane, &value)| echidna::DualVec::with_tangent(value, lane);
    let x: Vec<_> = (x.len() <= FEW).then(|| x.iter().enumerate().map(seed).collect())?;
    Some(Box::new(move |wanted| outputs(wanted, &[&std::hint::black_box(kernel(&x)).eps[..x.len()]])))
}

pub fn taped(kernel: impl Kernel<echidna_reverse::Real>, x: Vec<f64>) -> Run {
    Box::new(move |wanted| outputs(wanted, &[&echidna::grad(&kernel, &x)]))
}

/// Records once, off the clock. That is only right while the branches stay the same, as they do here.
pub fn replayed(kernel: impl Kernel<echidna_bytecode::Real>, x: Vec<f64>) -> Run {
    let (mut tape, mut adjoints) = (echidna::record(&kernel, &x).0, Vec::new());
    Box::new(move |wanted| outputs(wanted, &[&tape.gradient_with_buf(&x, &mut adjoints)]))
}

pub fn graphed(kernel: impl Kernel<ad_trait_reverse::Real>, x: Vec<f64>) -> Run {
    Box::new(move |wanted| {
        let variable = |(k, &value)| ad_trait_reverse::Real::new_variable(value, k == 0);
        let inputs: Vec<_> = x.iter().enumerate().map(variable).collect();
        let adjoints = kernel(&inputs).get_backwards_mode_grad();
        outputs(wanted, &[&inputs.iter().map(|input| adjoints.wrt(input)).collect::<Vec<_>>()])
    })
}
