//! One kernel on one input, behind closures that all have the same signature.

#[derive(Clone, Copy)]
pub enum Size {
    Small,
    Large,
}

impl Size {
    pub fn pick<T>(self, small: T, large: T) -> T {
        if let Self::Small = self { small } else { large }
    }
}

/// Computes something and, if asked to, returns it as `f64`s. Only the computation is timed.
pub type Run = Box<dyn FnMut(bool) -> Vec<f64>>;

/// A whole gradient by differences could take hours.
pub const SAMPLED: usize = 4;

pub struct Case {
    pub size: String,
    pub direction: Vec<f64>,
    /// Gives the value.
    pub plain: Run,
    /// Gives the value and its derivative along `direction`.
    pub tangent: Run,
    /// Gives the value and the gradient.
    pub gradient: Run,
    /// Gives central differences along the first [`SAMPLED`] inputs.
    pub differences: Run,
    /// Other crates' derivatives, without the value.
    pub rival_tangents: Vec<(&'static str, Run)>,
    pub rival_gradients: Vec<(&'static str, Run)>,
}

/// What a run returns.
#[inline]
pub fn outputs<T: Copy + Into<f64>>(wanted: bool, parts: &[&[T]]) -> Vec<f64> {
    let parts = std::hint::black_box(parts);
    if wanted { parts.concat().into_iter().map(Into::into).collect() } else { Vec::new() }
}

/// A kernel's active parameter, as a view of a flat slice.
pub trait View<T> {
    fn of(flat: &[T]) -> &Self;
    fn of_mut(flat: &mut [T]) -> &mut Self;
}

impl<T> View<T> for [T] {
    fn of(flat: &[T]) -> &Self {
        flat
    }

    fn of_mut(flat: &mut [T]) -> &mut Self {
        flat
    }
}

impl<T, const N: usize> View<T> for [[T; N]] {
    fn of(flat: &[T]) -> &Self {
        flat.as_chunks().0
    }

    fn of_mut(flat: &mut [T]) -> &mut Self {
        flat.as_chunks_mut().0
    }
}

impl<T, const N: usize> View<T> for [T; N] {
    fn of(flat: &[T]) -> &Self {
        flat.try_into().unwrap()
    }

    fn of_mut(flat: &mut [T]) -> &mut Self {
        flat.try_into().unwrap()
    }
}

/// The case of a kernel's three functions. `x` is the active parameter, and the constant ones follow it:
/// first the vectors, then the counts.
macro_rules! case {
    ($size:expr, $kernel:ident::{$plain:ident, $tangent:ident, $adjoint:ident}($x:ident $(, &$data:ident)* $(; $($count:ident),*)?)) => {{
        use crate::case::{Case, Run, View, outputs};
        use std::hint::black_box;

        let size = $size;
        let direction = crate::random::Random(1).vector($x.len(), -1.0..1.0);
        let (mut shadow, mut along) = ($x.clone(), $x.clone());
        along.iter_mut().zip(&direction).for_each(|(slot, &step)| *slot = step as _);
        #[cfg(feature = "rivals")]
        let [rival_tangents, rival_gradients] =
            crate::rivals::all!($kernel::$plain($x, direction $(, &$data)* $(; $($count),*)?));
        #[cfg(not(feature = "rivals"))]
        let [rival_tangents, rival_gradients] = [Vec::new(), Vec::new()];
        let plain: Run = {
            let ($x, $($data,)*) = ($x.clone(), $($data.clone(),)*);
            Box::new(move |wanted| {
                let value = model::$plain(View::of(black_box(&$x[..])) $(, &$data)* $($(, black_box($count))*)?);
                outputs(wanted, &[&[value]])
            })
        };
        let differences: Run = {
            let (mut $x, $($data,)*) = ($x.clone(), $($data.clone(),)*);
            Box::new(move |wanted| {
                let slopes: [_; crate::case::SAMPLED] = std::array::from_fn(|k| {
                    let centre = $x[k];
                    let [above, below] = [1e-4, -1e-4].map(|step| {
                        $x[k] = centre + step;
                        model::$plain(View::of(black_box(&$x[..])) $(, &$data)* $($(, black_box($count))*)?)
                    });
                    $x[k] = centre;
                    (above - below) / 2e-4
                });
                outputs(wanted, &[&slopes])
            })
        };
        let tangent: Run = {
            let ($x, $($data,)*) = ($x.clone(), $($data.clone(),)*);
            Box::new(move |wanted| {
                let (x, dx) = (View::of(black_box(&$x[..])), View::of(&along[..]));
                let (value, slope) = model::$tangent(x, dx $(, &$data)* $($(, black_box($count))*)?);
                outputs(wanted, &[&[value, slope]])
            })
        };
        let gradient: Run = Box::new(move |wanted| {
            shadow.fill(0.0);
            let (x, dx) = (View::of(black_box(&$x[..])), View::of_mut(&mut shadow[..]));
            let value = model::$adjoint(x, dx $(, &$data)* $($(, black_box($count))*)?, black_box(1.0));
            outputs(wanted, &[&[value], &shadow])
        });
        Case { size, direction, plain, tangent, gradient, differences, rival_tangents, rival_gradients }
    }};
}
