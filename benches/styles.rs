//! Two objectives, each written in five styles, which should all cost the same to differentiate.

#[path = "support/timing.rs"]
mod timing;

use differentiate::{Differentiable, differentiate};
use num_traits::Float;
use std::hint::black_box;
use timing::{fastest, time};

/// The energy of a weighted chain of springs, whose joints move vertically.
mod chain {
    use super::{Differentiable, Float, differentiate};

    #[differentiate(constant(loads))]
    pub fn indexed(heights: &[f64], k: f64, loads: &[f64]) -> f64 {
        let mut total = 0.0;
        for i in 0..heights.len() - 1 {
            let rise = heights[i + 1] - heights[i];
            let stretch = (rise * rise + 1.0).sqrt() - 1.0;
            total += k * stretch * stretch + loads[i] * heights[i];
        }
        total
    }

    #[differentiate(constant(loads))]
    pub fn iterators(heights: &[f64], k: f64, loads: &[f64]) -> f64 {
        let links = heights.windows(2).zip(loads).map(|(ends, load)| {
            let rise = ends[1] - ends[0];
            let stretch = (rise * rise + 1.0).sqrt() - 1.0;
            k * stretch * stretch + load * ends[0]
        });
        links.sum()
    }

    #[differentiate(constant(loads))]
    pub fn generic<T: Float>(heights: &[T], k: T, loads: &[T]) -> T {
        heights.windows(2).zip(loads).fold(T::zero(), |total, (ends, &load)| {
            let rise = ends[1] - ends[0];
            let stretch = (rise * rise + T::one()).sqrt() - T::one();
            total + (k * stretch * stretch + load * ends[0])
        })
    }

    #[derive(Differentiable)]
    pub struct Model {
        pub values: Vec<f64>,
        pub k: f64,
    }

    #[differentiate]
    impl Model {
        #[differentiate(constant(loads))]
        pub fn method(&self, loads: &[f64]) -> f64 {
            let links = self.values.windows(2).zip(loads).map(|(ends, load)| {
                let rise = ends[1] - ends[0];
                let stretch = (rise * rise + 1.0).sqrt() - 1.0;
                self.k * stretch * stretch + load * ends[0]
            });
            links.sum()
        }
    }

    mod parts {
        const REST: f64 = 1.0;

        #[differentiate::differentiate]
        fn stretch(rise: f64) -> f64 {
            (rise * rise + REST * REST).sqrt() - REST
        }

        #[differentiate::differentiate]
        pub fn spring(ends: &[f64], k: f64) -> f64 {
            let stretch = stretch(ends[1] - ends[0]);
            k * stretch * stretch
        }
    }

    #[differentiate(constant(loads))]
    pub fn split(heights: &[f64], k: f64, loads: &[f64]) -> f64 {
        heights.windows(2).zip(loads).map(|(ends, load)| parts::spring(ends, k) + load * ends[0]).sum()
    }
}

/// A linear model's pseudo-Huber loss, over rows of data.
mod regression {
    use super::{Differentiable, Float, differentiate};

    #[differentiate(constant(data))]
    pub fn indexed(weights: &[f64], bias: f64, data: &[f64]) -> f64 {
        let (n, mut total) = (weights.len(), 0.0);
        for row in 0..data.len() / n {
            let mut dot = 0.0;
            for j in 0..n {
                dot += weights[j] * data[row * n + j];
            }
            let miss = dot + bias;
            total += (miss * miss + 1.0).sqrt();
        }
        total
    }

    #[differentiate(constant(data))]
    pub fn iterators(weights: &[f64], bias: f64, data: &[f64]) -> f64 {
        data.chunks_exact(weights.len())
            .map(|row| weights.iter().zip(row).map(|(w, x)| w * x).sum::<f64>() + bias)
            .map(|miss| (miss * miss + 1.0).sqrt())
            .sum()
    }

    #[differentiate(constant(data))]
    pub fn generic<T: Float + std::iter::Sum>(weights: &[T], bias: T, data: &[T]) -> T {
        data.chunks_exact(weights.len())
            .map(|row| weights.iter().zip(row).map(|(&w, &x)| w * x).sum::<T>() + bias)
            .map(|miss| (miss * miss + T::one()).sqrt())
            .sum()
    }

    #[derive(Differentiable)]
    pub struct Model {
        pub values: Vec<f64>,
        pub k: f64,
    }

    #[differentiate]
    impl Model {
        #[differentiate(constant(data))]
        pub fn method(&self, data: &[f64]) -> f64 {
            data.chunks_exact(self.values.len())
                .map(|row| self.values.iter().zip(row).map(|(w, x)| w * x).sum::<f64>() + self.k)
                .map(|miss| (miss * miss + 1.0).sqrt())
                .sum()
        }
    }

    mod parts {
        #[differentiate::differentiate(wrt(weights))]
        pub fn dot(weights: &[f64], row: &[f64]) -> f64 {
            weights.iter().zip(row).map(|(w, x)| w * x).sum()
        }

        #[differentiate::differentiate]
        pub fn loss(miss: f64) -> f64 {
            (miss * miss + 1.0).sqrt()
        }
    }

    #[differentiate(constant(data))]
    pub fn split(weights: &[f64], bias: f64, data: &[f64]) -> f64 {
        data.chunks_exact(weights.len()).map(|row| parts::loss(parts::dot(weights, row) + bias)).sum()
    }
}

fn noise(len: usize) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| rng.f64() - 0.5).collect()
}

/// Prints the time of the index loops, and the others' as multiples of it.
fn row(name: &str, times: [f64; 5]) {
    print!("{name:34}{:>10}", time(times[0]));
    times[1..].iter().for_each(|other| print!("{:>10.2}x", other / times[0]));
    println!();
}

macro_rules! measure {
    ($objective:ident, $inputs:expr, $constants:expr) => {{
        use $objective::*;
        let (x, data, name) = (
            noise($inputs),
            noise($constants),
            format!("{} {}, {}", stringify!($objective), $inputs, $constants),
        );
        let (x, data, mut dx, mut dk) = (black_box(&x[..]), black_box(&data[..]), x.zero_like(), 0.0);
        let model = black_box(Model { values: x.to_vec(), k: 0.5 });
        let (k, mut dmodel) = (model.k, model.zero_like());
        let tangents = [
            fastest(|| _ = black_box(indexed_tangent(x, x, k, k, data))),
            fastest(|| _ = black_box(iterators_tangent(x, x, k, k, data))),
            fastest(|| _ = black_box(generic_tangent(x, x, k, k, data))),
            fastest(|| _ = black_box(model.method_tangent(&model, data))),
            fastest(|| _ = black_box(split_tangent(x, x, k, k, data))),
        ];
        row(&format!("{name} tangent"), tangents);
        let adjoints = [
            fastest(|| _ = black_box(indexed_adjoint(x, &mut dx, k, &mut dk, data, 1.0))),
            fastest(|| _ = black_box(iterators_adjoint(x, &mut dx, k, &mut dk, data, 1.0))),
            fastest(|| _ = black_box(generic_adjoint(x, &mut dx, k, &mut dk, data, 1.0))),
            fastest(|| _ = black_box(model.method_adjoint(&mut dmodel, data, 1.0))),
            fastest(|| _ = black_box(split_adjoint(x, &mut dx, k, &mut dk, data, 1.0))),
        ];
        black_box((&dx, dk, &dmodel));
        row(&format!("{name} adjoint"), adjoints);
    }};
}

fn main() {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if std::env::args().all(|arg| arg != "--bench") {
        return;
    }
    println!(
        "{:34}{:>10}{:>11}{:>11}{:>11}{:>11}",
        "inputs, constants", "indexed", "iterators", "generic", "struct", "split"
    );
    for n in [21, 1003, 100_003] {
        measure!(chain, n, n);
    }
    for (n, rows) in [(3, 50), (19, 1001), (301, 1001)] {
        measure!(regression, n, n * rows);
    }
}
