//! What depends on the types that a derivative is used with.

use differentiate::{Differentiable, differentiate};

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

struct Power<const N: usize>;

#[differentiate]
impl<const N: usize> Model for Power<N> {
    fn at(&self, x: f64) -> f64 {
        x.powi(N as i32)
    }
}

#[differentiate(tangent, wrt(x))]
fn sample<M: Model>(model: &M, x: f64) -> f64 {
    model.at(x)
}

#[differentiate(tangents)]
fn square(x: f64) -> f64 {
    x * x
}

#[differentiate]
fn twice(step: impl Fn(f64) -> f64, x: f64) -> f64 {
    step(step(x))
}

#[derive(Differentiable)]
struct Guard(f64);

impl Drop for Guard {
    fn drop(&mut self) {}
}

#[differentiate(tangent)]
fn guarded(x: &[f64]) -> f64 {
    let guards: Vec<_> = x.iter().map(|&x| Guard(x)).collect();
    guards[0].0
}

#[derive(Clone)]
struct Tag;

#[derive(Differentiable)]
struct Tagged(f64, #[differentiate(skip)] Tag);

#[differentiate(tangent, wrt(x))]
fn tagged(x: f64, tag: &Tag) -> Tagged {
    Tagged(x, tag.clone())
}

trait Scalar: Copy + std::ops::Mul<Output = Self> {}

impl Scalar for f64 {}

#[differentiate(tangent)]
fn own_bound<T: Scalar>(x: T) -> T {
    x * x
}

#[derive(Differentiable)]
struct Shared<T: Clone>(f64, std::rc::Rc<T>);

fn main() {
    sample_tangent(&Plain, 1.0, 1.0);
    sample_tangent(&Power::<2>, 1.0, 1.0);
    square_tangents(1.0, []);
    twice_tangent(f64::sin, 1.0, 1.0);
    guarded_tangent(&[1.0], &[1.0]);
    tagged_tangent(1.0, 1.0, &Tag);
    own_bound_tangent(1.0, 1.0);
    _ = Shared(1.0, std::rc::Rc::new(1.0)).zero_like();
}
