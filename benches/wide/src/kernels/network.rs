//! The cross-entropy of a network with one hidden layer, on a batch.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(parameters))]
    pub fn loss(parameters: &[f64], inputs: &[f64], labels: &[usize], width: usize, classes: usize) -> f64 {
        let features = inputs.len() / labels.len();
        let (first, second) = parameters.split_at((features + 1) * width);
        let (mut hidden, mut scores) = (vec![0.0; width], vec![0.0; classes]);
        let mut total = 0.0;
        for (input, &label) in inputs.chunks_exact(features).zip(labels) {
            dense(first, input, &mut hidden);
            for h in &mut hidden {
                *h = h.tanh();
            }
            dense(second, &hidden, &mut scores);
            total += scores.iter().map(|s| s.exp()).sum::<f64>().ln() - scores[label];
        }
        total / labels.len() as f64
    }

    fn dense(layer: &[f64], input: &[f64], output: &mut [f64]) {
        let (weights, biases) = layer.split_at(input.len() * output.len());
        for i in 0..output.len() {
            let row = &weights[i * input.len()..(i + 1) * input.len()];
            output[i] = biases[i] + row.iter().zip(input).map(|(&w, &x)| w * x).sum::<f64>();
        }
    }
}

pub fn case(size: Size) -> Case {
    let (batch, features, width, classes) = size.pick((8, 4, 8, 3), (100, 64, 100, 10));
    let x = Random(2).vector((features + 1) * width + (width + 1) * classes, -0.3..0.3);
    let inputs = Random(3).vector(batch * features, -1.0..1.0);
    let labels: Vec<usize> = (0..batch).map(|k| k * 7 % classes).collect();
    case!(
        format!("{features}-{width}-{classes}, batch {batch}"),
        network::{loss, loss_tangent, loss_adjoint}(x, &inputs, &labels; width, classes)
    )
}
