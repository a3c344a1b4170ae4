//! The misfit of a signal's power spectrum, by an in-place radix-2 transform.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(signal))]
    pub fn misfit(signal: &[f64], reversed: &[usize], cos: &[f64], sin: &[f64], power: &[f64]) -> f64 {
        let n = signal.len();
        let mut re: Vec<f64> = reversed.iter().map(|&k| signal[k]).collect();
        let mut im = vec![0.0; n];
        let mut half = 1;
        while half < n {
            let stride = n / (2 * half);
            for start in (0..n).step_by(2 * half) {
                for k in 0..half {
                    let (a, b) = (start + k, start + k + half);
                    let (c, s) = (cos[k * stride], sin[k * stride]);
                    let (x, y) = (c * re[b] - s * im[b], c * im[b] + s * re[b]);
                    re[b] = re[a] - x;
                    im[b] = im[a] - y;
                    re[a] += x;
                    im[a] += y;
                }
            }
            half *= 2;
        }
        (0..n).map(|k| (re[k] * re[k] + im[k] * im[k] - power[k]).powi(2)).sum::<f64>()
    }
}

pub fn case(size: Size) -> Case {
    let bits = size.pick(6, 14);
    let n = 1usize << bits;
    let reversed: Vec<_> = (0..n).map(|k| k.reverse_bits() >> (usize::BITS - bits)).collect();
    let (sin, cos): (Vec<_>, Vec<_>) =
        (0..n / 2).map(|k| (-std::f64::consts::TAU * k as f64 / n as f64).sin_cos()).unzip();
    let [x, power] = [2, 3].map(|seed| Random(seed).vector(n, -1.0..1.0));
    case!(format!("{n} points"), fft::{misfit, misfit_tangent, misfit_adjoint}(x, &reversed, &cos, &sin, &power))
}
