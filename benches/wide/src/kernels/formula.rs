//! A scalar formula: the drain current of a transistor.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint)]
    pub fn current(inputs: &[f64; 5]) -> f64 {
        let [gate, drain, threshold, gain, slope] = *inputs;
        let pinch = (gate - threshold) / slope;
        let forward = (1.0 + (pinch / 0.052).exp()).ln();
        let reverse = (1.0 + ((pinch - drain) / 0.052).exp()).ln();
        let mobility = gain / (1.0 + 0.1 * (pinch * pinch + 0.01).sqrt());
        2.0 * slope * mobility * (forward * forward - reverse * reverse)
    }
}

pub fn case(_: Size) -> Case {
    let x = Random(2).vector(5, 0.5..1.5);
    case!("one point".to_string(), formula::{current, current_tangent, current_adjoint}(x))
}
