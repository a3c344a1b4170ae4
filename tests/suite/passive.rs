//! What is active, and the code around it that the macro cannot see into.

use crate::oracle::noise;
use differentiate::{differentiate, stop_gradient};
use std::collections::HashMap;

pub struct Generator(u64);

impl Generator {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 40) as f64 / f64::from(1 << 24)
    }
}

#[test]
fn wrt_and_constant() {
    #[differentiate(gradient, wrt(b))]
    fn f(a: f64, b: f64, c: &[f64]) -> f64 {
        a * b * c[0]
    }
    #[differentiate(gradient, constant(b))]
    fn g(a: f64, b: f64, c: &[f64]) -> f64 {
        a * b * c[0]
    }
    assert_eq!(f_gradient(2.0, 3.0, &[5.0]), (30.0, 10.0));
    assert_eq!(g_gradient(2.0, 3.0, &[5.0]), (30.0, (15.0, vec![6.0])));
}

#[test]
fn output_is_active_without_being_named() {
    #[differentiate(tangent, wrt(x))]
    fn f(x: f64, k: f64, y: &mut [f64]) {
        y[0] = k * x;
    }
    let mut dy = [9.0];
    f_tangent(2.0, 1.0, 3.0, &mut [0.0], &mut dy);
    assert_eq!(dy, [3.0]);
}

#[test]
fn inert_parameters_have_no_shadow() {
    #[differentiate(gradient)]
    fn f(x: &[f64], at: &[usize], square: bool, name: &str, limit: Option<usize>) -> f64 {
        let v = x[at[limit.unwrap_or(0)]];
        if square && name == "square" { v * v } else { v }
    }
    assert_eq!(f_gradient(&[2.0, 3.0], &[1], true, "square", None), (9.0, vec![0.0, 6.0]));
}

#[test]
fn unused_input_and_constant_result() {
    #[differentiate(tangent, gradient)]
    fn f(_x: &[f64], _k: f64) -> f64 {
        2.0
    }
    assert_eq!(f_gradient(&[1.0], 1.0), (2.0, (vec![0.0], 0.0)));
    assert_eq!(f_tangent(&[1.0], &[1.0], 1.0, 1.0), (2.0, 0.0));
}

#[test]
fn inert_result() {
    #[differentiate]
    fn f(y: &mut f64) -> usize {
        let mut steps = 0;
        while *y > 1.0 {
            *y *= 0.5;
            steps += 1;
        }
        steps
    }
    let mut dy = 1.0;
    assert_eq!((f_adjoint(&mut 7.0, &mut dy), dy), (3, 0.125));
}

#[test]
fn stopped_gradients() {
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        let frozen = stop_gradient([x[0], x[1]]);
        let view = stop_gradient(x);
        frozen[0] * x[1] + view[1] * x[0] + differentiate::stop_gradient(x[0] * x[1])
    }
    assert_eq!(f_gradient(&[2.0, 3.0]), (18.0, vec![3.0, 2.0]));
}

#[test]
fn stopped_value_enters_a_plain_function() {
    fn plain(v: f64) -> f64 {
        v + 1.0
    }
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        x * plain(stop_gradient(x))
    }
    assert_eq!(f_gradient(2.0), (6.0, 3.0));
}

#[test]
fn generator_parameter() {
    #[differentiate(gradient, wrt(x))]
    fn f(x: &[f64], rng: &mut Generator) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            s += x[i] * rng.uniform();
        }
        s
    }
    let (mut ours, mut theirs) = (Generator(1), Generator(1));
    let draws: Vec<f64> = (0..40).map(|_| theirs.uniform()).collect();
    assert_eq!(f_gradient(&noise(40, 0), &mut ours).1, draws);
    assert_eq!(ours.0, theirs.0);
}

#[test]
fn local_generator() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut rng = Generator(7);
        let mut s = 1.0;
        for i in 0..x.len() {
            let u = rng.uniform();
            if rng.uniform() < 0.7 {
                s = s * x[i] * u + (u * 2.0).sqrt();
            }
        }
        s
    }
    check!();
}

#[test]
fn struct_of_settings() {
    struct Settings {
        steps: usize,
        dt: f64,
        weights: Vec<f64>,
        damping: Option<f64>,
    }
    #[differentiate(constant(settings))]
    fn f(x: &[f64], settings: &Settings) -> f64 {
        let mut s = x[0];
        for i in 0..settings.steps {
            s += settings.dt * (s * x[i]).sin() * settings.weights[i];
            if let Some(d) = settings.damping {
                s *= d;
            }
        }
        s
    }
    let settings = Settings { steps: 3, dt: 0.5, weights: noise(3, 1), damping: Some(0.9) };
    check!(noise(3, 0), &settings);
}

#[test]
fn enum_of_settings() {
    #[derive(Clone, Copy)]
    enum Loss {
        Square,
        Scaled(f64),
    }
    #[differentiate(wrt(x))]
    fn f(x: &[f64], loss: Loss) -> f64 {
        match loss {
            Loss::Square => x[0] * x[0],
            Loss::Scaled(k) => k * x[1],
        }
    }
    check!(noise(2, 0), Loss::Square);
    check!(noise(2, 0), Loss::Scaled(3.0));
}

#[test]
fn map_of_constants() {
    #[differentiate(wrt(x))]
    fn f(x: &[f64], table: &HashMap<&str, f64>) -> f64 {
        let gain = table["gain"];
        x[0] * gain + x[1] * x[0] * table.get("bias").copied().unwrap_or(0.5)
    }
    let table = HashMap::from([("gain", 2.0)]);
    check!(noise(2, 0), &table);
}

#[test]
fn local_map_of_counts() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut seen = HashMap::new();
        let mut s = 1.0;
        for i in 0..x.len() {
            *seen.entry(i % 2).or_insert(0usize) += 1;
            s = s * x[i] + x[seen[&(i % 2)]];
        }
        s
    }
    check!();
}

#[test]
fn plain_function_returns_an_index() {
    fn locate(x: &[f64], v: f64) -> usize {
        x.iter().filter(|&&other| other < v).count()
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x[locate(x, x[2])] * x[0]
    }
    check!();
}

#[test]
fn plain_function_fills_a_buffer() {
    fn basis(i: usize, out: &mut [f64]) {
        out.fill(i as f64 + 0.5);
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut w = [0.0; 2];
        let mut s = 1.0;
        for i in 0..x.len() {
            basis(i, &mut w);
            s = s * w[0] * x[i] + w[1];
        }
        s
    }
    check!();
}

#[test]
fn passive_iterators_and_closures() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let grid: Vec<f64> = (0..6).map(|i| f64::from(i) * 0.5).collect();
        let total: f64 = grid.iter().sum();
        let mut s = 0.0;
        for i in 0..x.len() {
            s += grid[i] * x[i] * x[i] / total;
        }
        s
    }
    check!();
}

#[test]
fn passive_function_parameter() {
    #[differentiate(gradient)]
    fn f(x: f64, weight: impl Fn(usize) -> f64) -> f64 {
        let mut s = 0.0;
        for i in 0..3 {
            s += weight(i) * x;
        }
        s
    }
    assert_eq!(f_gradient(2.0, |i| i as f64), (f(2.0, |i| i as f64), 3.0));
}

#[test]
fn optional_and_fallible_results() {
    #[differentiate(tangent, adjoint)]
    fn f(x: f64) -> Result<f64, String> {
        if x < 0.0 {
            return Err(format!("{x} is negative"));
        }
        Ok(x * x)
    }
    assert_eq!(f_tangent(3.0, 1.0), Ok((9.0, 6.0)));
    let mut dx = 1.0;
    assert_eq!((f_adjoint(-1.0, &mut dx, 1.0), dx), (f(-1.0), 1.0));
}

#[test]
fn only_the_derivative_of_a_generic_function_is_used() {
    #[differentiate(gradient)]
    fn f(x: f64, weight: impl Fn(usize) -> f64) -> f64 {
        weight(2) * x
    }
    assert_eq!(f_gradient(2.0, |i| i as f64), (4.0, 2.0));
}

#[test]
fn pasted_code_reads_what_it_has_just_written() {
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        let mut n = 1;
        let range = std::ops::Range {
            start: 0,
            end: {
                n += 2;
                n
            },
        };
        x * f64::from(range.end + n)
    }
    assert_eq!(f_gradient(2.0), (12.0, 6.0));
}
