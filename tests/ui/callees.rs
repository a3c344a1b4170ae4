//! Annotated functions that can be neither inlined nor called.

use differentiate::differentiate;

mod far {
    use differentiate::differentiate;

    static STEP: f64 = 0.1;

    #[differentiate]
    pub fn euler(rate: impl Fn(f64) -> f64, x: f64) -> f64 {
        x + STEP * rate(x)
    }

    #[differentiate]
    pub fn damped(x: f64) -> f64 {
        x * STEP
    }

    #[differentiate(second_order)]
    pub fn corner(rows: &[&[f64]], x: f64) -> f64 {
        rows[0][0] * x * STEP
    }
}

#[differentiate]
fn elsewhere(x: f64) -> f64 {
    far::euler(|t| t * x, x)
}

#[differentiate]
fn repeat(step: &impl Fn(f64) -> f64, x: f64, n: usize) -> f64 {
    if n == 0 { x } else { repeat(step, step(x), n - 1) }
}

#[differentiate]
fn recursive(x: f64) -> f64 {
    repeat(&|t| t * x, x, 3)
}

#[differentiate(hvp, partials(x = far::damped(x)))]
fn rule_with_a_call(x: f64) -> f64 {
    x
}

#[differentiate]
mod ruled {
    #[differentiate(partials(x = k), wrt(x))]
    fn scaled(x: f64, k: f64) -> f64 {
        x * k
    }

    #[differentiate]
    fn held_constant(x: f64) -> f64 {
        scaled(x, x)
    }
}

#[differentiate(partials(x = 1.0))]
fn unnamed(x: f64, _: usize) -> f64 {
    x
}

#[differentiate(hvp, wrt(x))]
fn constant_rows(rows: &[&[f64]], x: f64) -> f64 {
    far::corner(rows, x)
}

#[differentiate(tangent)]
fn root<T: differentiate::Real>(x: T) -> T {
    x.sqrt()
}

#[differentiate]
fn nested_generic(x: f64) -> f64 {
    root_tangent(x, 1.0).1
}

#[differentiate(tangent)]
fn first(rows: &[&[f64]]) -> f64 {
    rows[0][0]
}

#[differentiate]
fn nested_rows(rows: &[&[f64]]) -> f64 {
    first_tangent(rows, rows).1
}

#[differentiate]
mod hidden {
    use std::collections::VecDeque;

    fn queue(x: f64, n: usize) -> VecDeque<f64> {
        if n == 0 { VecDeque::from([x]) } else { queue(x, n - 1) }
    }

    #[differentiate]
    fn front(x: f64) -> f64 {
        queue(x, 2)[0]
    }
}

#[differentiate]
fn checked(x: f64, n: usize) -> Result<f64, std::num::Wrapping<f64>> {
    if n == 0 { Ok(x) } else { checked(x, n - 1).or_else(|error| Ok(error.0)) }
}

#[differentiate(tangents)]
fn repeated_effect(x: f64, n: usize) -> f64 {
    println!("{n}");
    far::damped(x)
}

#[derive(differentiate::Differentiable)]
#[differentiate(tangent)]
struct Options(f64);

trait Area {
    fn area(&self, x: f64) -> f64;
}

impl Area for usize {
    #[differentiate]
    fn area(&self, x: f64) -> f64 {
        x
    }
}

fn main() {}
