//! Valid code for which the macro has inferred other types than rustc.

use differentiate::differentiate;

#[differentiate]
fn mixed(x: f64, y: f32) -> f64 {
    let scale = units::ONE * y;
    x * scale
}

mod units {
    pub struct Widen;

    pub const ONE: Widen = Widen;

    impl std::ops::Mul<f32> for Widen {
        type Output = f64;

        fn mul(self, y: f32) -> f64 {
            y.into()
        }
    }
}

fn main() {}
