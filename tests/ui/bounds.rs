//! What rustc finds in the generated code, in our words.

use differentiate::{Differentiable, differentiate};

struct Plain(f64);

#[differentiate(gradient)]
fn first<T: num_traits::Float>(x: T) -> T {
    x
}

fn generic<T: num_traits::Float>(x: T) -> T {
    first_gradient(x).1
}

fn underived() {
    Differentiable::zero_like(&Plain(1.0));
}

mod units {
    #[derive(Clone, Copy)]
    pub struct Metres(pub f64);

    impl std::ops::Mul<Metres> for f64 {
        type Output = f64;

        fn mul(self, length: Metres) -> f64 {
            self * length.0
        }
    }

    pub const SPAN: Metres = Metres(2.0);
}

#[differentiate(tangent)]
fn guessed(x: f64) -> f64 {
    x * units::SPAN
}

#[differentiate(tangent)]
fn unseen_result(x: f64) -> f64 {
    std::hint::black_box::<f64>(x) as f32 as f64
}

fn main() {}
