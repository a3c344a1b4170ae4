//! The attribute and its options where they do not belong.

use differentiate::differentiate;

#[differentiate]
const ON_A_CONSTANT: f64 = 1.0;

#[differentiate(tangent)]
mod modes_on_a_module {}

#[differentiate]
trait Model {
    #[differentiate(tangent)]
    fn modes_in_a_trait(&self, x: f64) -> f64;
}

#[differentiate(explain(tape))]
fn unknown_topic(x: f64) -> f64 {
    x
}

fn main() {}
