//! A stack of LSTM layers with diagonal weights, which predicts each character of a text from earlier ones.

use differentiate::differentiate;

pub use annotated::*;

#[differentiate]
mod annotated {
    /// The mean cross-entropy of the predictions. Everything is made of rows with one element per bit:
    ///
    /// - `layers`: for each layer, the weights of its four gates, then their biases;
    /// - `ends`: the input weights, the output weights and the output biases;
    /// - `initial`: for each layer, its hidden state, then its cell state;
    /// - `text`: a row for each character.
    #[differentiate(tangent, adjoint, wrt(layers, ends))]
    pub fn loss(layers: &[f64], ends: &[f64], initial: &[f64], text: &[f64]) -> f64 {
        let width = ends.len() / 3;
        let predictions = text.len() / width - 1;
        let mut state = initial.to_vec();
        let mut scores = vec![0.0; width];

        let mut total = 0.0;
        for t in 0..predictions {
            predict(layers, ends, &text[t * width..(t + 1) * width], &mut state, &mut scores);
            let normaliser = log_normaliser(&scores);
            let actual = &text[(t + 1) * width..(t + 2) * width];
            for i in 0..width {
                total += actual[i] * (scores[i] - normaliser);
            }
        }
        -total / (predictions * width) as f64
    }

    /// Feeds one character through every layer, and leaves the scores for the next one in `signal`.
    fn predict(layers: &[f64], ends: &[f64], character: &[f64], state: &mut [f64], signal: &mut [f64]) {
        let width = character.len();
        for i in 0..width {
            signal[i] = character[i] * ends[i];
        }
        for layer in 0..state.len() / (2 * width) {
            let (weights, biases) = layers[8 * width * layer..8 * width * (layer + 1)].split_at(4 * width);
            let (hidden, cell) = state[2 * width * layer..2 * width * (layer + 1)].split_at_mut(width);
            update(weights, biases, signal, hidden, cell);
            signal.copy_from_slice(hidden);
        }
        for i in 0..width {
            signal[i] = signal[i] * ends[width + i] + ends[2 * width + i];
        }
    }

    fn update(weights: &[f64], biases: &[f64], input: &[f64], hidden: &mut [f64], cell: &mut [f64]) {
        let width = input.len();
        for i in 0..width {
            let keep = sigmoid(weights[i] * input[i] + biases[i]);
            let admit = sigmoid(weights[width + i] * hidden[i] + biases[width + i]);
            let emit = sigmoid(weights[2 * width + i] * input[i] + biases[2 * width + i]);
            let candidate = (weights[3 * width + i] * hidden[i] + biases[3 * width + i]).tanh();
            cell[i] = keep * cell[i] + admit * candidate;
            hidden[i] = emit * cell[i].tanh();
        }
    }

    fn sigmoid(x: f64) -> f64 {
        1.0 / (1.0 + (-x).exp())
    }

    /// The benchmark's softmax has an extra 2 in its denominator, and no shift by the maximum.
    fn log_normaliser(scores: &[f64]) -> f64 {
        let mut sum = 0.0;
        for i in 0..scores.len() {
            sum += scores[i].exp();
        }
        (sum + 2.0).ln()
    }
}
