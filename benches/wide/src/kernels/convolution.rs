//! The squared error of a rectified filter, in single precision, as a function of its taps.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(taps))]
    pub fn error(taps: &[f32], signal: &[f32], wanted: &[f32]) -> f32 {
        let mut total = 0.0;
        for (window, &goal) in signal.windows(taps.len()).zip(wanted) {
            let response = window.iter().zip(taps).map(|(&s, &t)| s * t).sum::<f32>();
            let rectified = if response > 0.0 { response } else { 0.1 * response };
            total += (rectified - goal).powi(2);
        }
        total
    }
}

pub fn case(size: Size) -> Case {
    let (n, taps) = size.pick((100, 5), (20_000, 31));
    let singles =
        |seed, len| Random(seed).vector(len, -1.0..1.0).iter().map(|&draw| draw as f32).collect::<Vec<_>>();
    let (x, signal, wanted) = (singles(2, taps), singles(3, n), singles(4, n));
    case!(format!("{n} samples, {taps} taps"), convolution::{error, error_tangent, error_adjoint}(x, &signal, &wanted))
}
