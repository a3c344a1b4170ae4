//! What only fails once a derivative is compiled leaves the plain code alone.

use differentiate::differentiate;

#[differentiate]
trait Model {
    fn at(&self, x: f64) -> f64;
}

struct Plain;

impl Model for Plain {
    fn at(&self, x: f64) -> f64 {
        x
    }
}

#[differentiate(wrt(x))]
fn sample<M: Model>(model: &M, x: f64) -> f64 {
    model.at(x)
}

fn main() {
    let boxed: Box<dyn Model> = Box::new(Plain);
    assert_eq!(sample(&Plain, 2.0) + boxed.at(1.0), 3.0);
}
