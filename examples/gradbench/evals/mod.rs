//! Each eval's input, its output and the calls that are timed.
//!
//! A timed call does what `compute` does in GradBench's C++ tools: it reuses its output buffer, zeroes the
//! gradient and makes the same allocations. Reading and writing JSON is outside it. Inputs are checked first,
//! so no objective panics.

mod jacobians;
mod orders;

use crate::objectives::{det, gmm, hello, llsq, lse, lstm, ode};
use crate::protocol::{Timer, field};
use orders::{FORWARD, REVERSE, particle, saddle};
use serde_json::{Value, json};

/// An output, or what is wrong with the input.
type Outcome = Result<Value, String>;
type Function = fn(&Value, &mut Timer) -> Outcome;

pub struct Module {
    name: &'static str,
    functions: &'static [(&'static str, Function)],
}

static MODULES: [Module; 12] = [
    Module { name: "hello", functions: &[("square", hello_square), ("double", hello_double)] },
    Module { name: "gmm", functions: &[("objective", gmm_objective), ("jacobian", gmm_jacobian)] },
    Module { name: "lse", functions: &[("primal", lse_primal), ("gradient", lse_gradient)] },
    Module { name: "llsq", functions: &[("primal", llsq_primal), ("gradient", llsq_gradient)] },
    Module { name: "ode", functions: &[("primal", ode_primal), ("gradient", ode_gradient)] },
    Module { name: "lstm", functions: &[("objective", lstm_objective), ("jacobian", lstm_jacobian)] },
    Module { name: "det", functions: &[("primal", det_primal), ("gradient", det_gradient)] },
    Module {
        name: "ba",
        functions: &[("objective", jacobians::ba_objective), ("jacobian", jacobians::ba_jacobian)],
    },
    Module {
        name: "ht",
        functions: &[("objective", jacobians::ht_objective), ("jacobian", jacobians::ht_jacobian)],
    },
    Module { name: "kmeans", functions: &[("cost", orders::kmeans_cost), ("dir", orders::kmeans_dir)] },
    Module {
        name: "particle",
        functions: &[
            ("ff", particle::<FORWARD, FORWARD>),
            ("fr", particle::<FORWARD, REVERSE>),
            ("rf", particle::<REVERSE, FORWARD>),
            ("rr", particle::<REVERSE, REVERSE>),
        ],
    },
    Module {
        name: "saddle",
        functions: &[
            ("ff", saddle::<FORWARD, FORWARD>),
            ("fr", saddle::<FORWARD, REVERSE>),
            ("rf", saddle::<REVERSE, FORWARD>),
            ("rr", saddle::<REVERSE, REVERSE>),
        ],
    },
];

pub fn module(name: &str) -> Result<&'static Module, String> {
    MODULES.iter().find(|module| module.name == name).ok_or_else(|| {
        let known = MODULES.each_ref().map(|module| module.name).join(", ");
        format!("unknown module `{name}`; the modules are {known}")
    })
}

impl Module {
    pub fn function(&self, name: &str) -> Result<Function, String> {
        let found = self.functions.iter().find(|(known, _)| *known == name);
        found.map(|&(_, function)| function).ok_or_else(|| {
            let known = self.functions.iter().map(|&(known, _)| known).collect::<Vec<_>>().join(", ");
            format!("unknown function `{name}`; {} has {known}", self.name)
        })
    }
}

fn hello_input(input: &Value) -> Result<f64, String> {
    input.as_f64().ok_or_else(|| "expected a number".into())
}

fn hello_square(input: &Value, timer: &mut Timer) -> Outcome {
    Ok(json!(timer.run(&hello_input(input)?, 0.0, |&x, y| *y = hello::square(x))))
}

fn hello_double(input: &Value, timer: &mut Timer) -> Outcome {
    Ok(json!(timer.run(&hello_input(input)?, 0.0, |&x, dx| {
        *dx = 0.0;
        hello::square_adjoint(x, dx, 1.0);
    })))
}

struct Gmm {
    alpha: Vec<f64>,
    mu: Vec<f64>,
    q: Vec<f64>,
    l: Vec<f64>,
    x: Vec<f64>,
    gamma: f64,
    m: usize,
}

fn gmm_input(input: &Value) -> Result<Gmm, String> {
    let (d, k, n) = (count(input, "d", 1)?, count(input, "k", 1)?, count(input, "n", 0)?);
    let gamma = field(input, "gamma")?;
    if gamma <= 0.0 {
        return Err(format!("`gamma` is {gamma}, but must be positive"));
    }
    Ok(Gmm {
        alpha: vector(input, "alpha", k)?,
        mu: matrix(input, "mu", k, d)?,
        q: matrix(input, "q", k, d)?,
        l: matrix(input, "l", k, d * (d - 1) / 2)?,
        x: matrix(input, "x", n, d)?,
        gamma,
        m: count(input, "m", 0)?,
    })
}

fn gmm_objective(input: &Value, timer: &mut Timer) -> Outcome {
    Ok(json!(timer.run(&gmm_input(input)?, 0.0, |Gmm { alpha, mu, q, l, x, gamma, m }, y| {
        *y = gmm::log_posterior(alpha, mu, q, l, x, *gamma, *m);
    })))
}

fn gmm_jacobian(input: &Value, timer: &mut Timer) -> Outcome {
    let input = gmm_input(input)?;
    let shadows = [&input.alpha, &input.mu, &input.q, &input.l].map(|values| vec![0.0; values.len()]);
    let [dalpha, dmu, dq, dl] =
        timer.run(&input, shadows, |Gmm { alpha, mu, q, l, x, gamma, m }, shadows| {
            shadows.iter_mut().for_each(|shadow| shadow.fill(0.0));
            let [dalpha, dmu, dq, dl] = shadows;
            gmm::log_posterior_adjoint(alpha, dalpha, mu, dmu, q, dq, l, dl, x, *gamma, *m, 1.0);
        });
    let k = dalpha.len();
    Ok(json!({ "alpha": dalpha, "mu": rows(&dmu, k), "q": rows(&dq, k), "l": rows(&dl, k) }))
}

fn lse_primal(input: &Value, timer: &mut Timer) -> Outcome {
    Ok(json!(timer.run(&nonempty(input, "x")?, 0.0, |x, y| *y = lse::log_sum_exp(x))))
}

fn lse_gradient(input: &Value, timer: &mut Timer) -> Outcome {
    let x = nonempty(input, "x")?;
    Ok(json!(timer.run(&x, vec![0.0; x.len()], |x, dx| {
        dx.fill(0.0);
        lse::log_sum_exp_adjoint(x, dx, 1.0);
    })))
}

fn llsq_input(input: &Value) -> Result<(Vec<f64>, usize), String> {
    Ok((field(input, "x")?, count(input, "n", 2)?))
}

fn llsq_primal(input: &Value, timer: &mut Timer) -> Outcome {
    Ok(json!(timer.run(&llsq_input(input)?, 0.0, |(x, n), y| *y = llsq::misfit(x, *n))))
}

fn llsq_gradient(input: &Value, timer: &mut Timer) -> Outcome {
    let input = llsq_input(input)?;
    Ok(json!(timer.run(&input, vec![0.0; input.0.len()], |(x, n), dx| {
        dx.fill(0.0);
        llsq::misfit_adjoint(x, dx, *n, 1.0);
    })))
}

fn ode_input(input: &Value) -> Result<(Vec<f64>, usize), String> {
    Ok((nonempty(input, "x")?, count(input, "s", 1)?))
}

fn ode_primal(input: &Value, timer: &mut Timer) -> Outcome {
    let input = ode_input(input)?;
    Ok(json!(timer.run(&input, vec![0.0; input.0.len()], |(x, steps), y| ode::solve(x, *steps, y))))
}

fn ode_gradient(input: &Value, timer: &mut Timer) -> Outcome {
    let input = ode_input(input)?;
    Ok(json!(timer.run(&input, vec![0.0; input.0.len()], |(x, steps), dx| {
        dx.fill(0.0);
        // The C++ tools allocate the state and its seed on the clock too.
        let (mut y, mut dy) = (vec![0.0; x.len()], vec![0.0; x.len()]);
        dy[x.len() - 1] = 1.0;
        ode::solve_adjoint(x, dx, *steps, &mut y, &mut dy);
    })))
}

struct Lstm {
    layers: Vec<f64>,
    ends: Vec<f64>,
    initial: Vec<f64>,
    text: Vec<f64>,
}

fn lstm_input(input: &Value) -> Result<Lstm, String> {
    // No field gives the sizes, so they come from the shapes of two of the matrices.
    let text: Vec<Vec<f64>> = field(input, "sequence")?;
    if text.len() < 2 || text[0].is_empty() {
        return Err("`sequence` needs at least two rows and one column".into());
    }
    let width = text[0].len();
    let depth = field::<Vec<Vec<f64>>>(input, "main_params")?.len().div_ceil(2);
    Ok(Lstm {
        layers: matrix(input, "main_params", 2 * depth, 4 * width)?,
        ends: matrix(input, "extra_params", 3, width)?,
        initial: matrix(input, "state", 2 * depth, width)?,
        text: matrix(input, "sequence", text.len(), width)?,
    })
}

fn lstm_objective(input: &Value, timer: &mut Timer) -> Outcome {
    Ok(json!(timer.run(&lstm_input(input)?, 0.0, |Lstm { layers, ends, initial, text }, y| {
        *y = lstm::loss(layers, ends, initial, text);
    })))
}

fn lstm_jacobian(input: &Value, timer: &mut Timer) -> Outcome {
    let input = lstm_input(input)?;
    let gradient = vec![0.0; input.layers.len() + input.ends.len()];
    Ok(json!(timer.run(&input, gradient, |Lstm { layers, ends, initial, text }, gradient| {
        gradient.fill(0.0);
        let (dlayers, dends) = gradient.split_at_mut(layers.len());
        lstm::loss_adjoint(layers, dlayers, ends, dends, initial, text, 1.0);
    })))
}

fn det_input(input: &Value) -> Result<(Vec<f64>, usize), String> {
    let n = count(input, "ell", 1)?;
    Ok((vector(input, "A", n.saturating_mul(n))?, n))
}

fn det_primal(input: &Value, timer: &mut Timer) -> Outcome {
    Ok(json!(timer.run(&det_input(input)?, 0.0, |(a, n), y| *y = det::determinant(a, *n))))
}

fn det_gradient(input: &Value, timer: &mut Timer) -> Outcome {
    let input = det_input(input)?;
    Ok(json!(timer.run(&input, vec![0.0; input.0.len()], |(a, n), da| {
        da.fill(0.0);
        det::determinant_adjoint(a, da, *n, 1.0);
    })))
}

fn count(input: &Value, name: &str, least: usize) -> Result<usize, String> {
    let count = field(input, name)?;
    if count < least {
        return Err(format!("`{name}` is {count}, but must be at least {least}"));
    }
    Ok(count)
}

fn nonempty(input: &Value, name: &str) -> Result<Vec<f64>, String> {
    let values: Vec<f64> = field(input, name)?;
    if values.is_empty() {
        return Err(format!("`{name}` is empty"));
    }
    Ok(values)
}

fn vector(input: &Value, name: &str, len: usize) -> Result<Vec<f64>, String> {
    let values: Vec<f64> = field(input, name)?;
    if values.len() != len {
        return Err(format!("`{name}` has length {}, but must have length {len}", values.len()));
    }
    Ok(values)
}

/// Reads an array of rows into one row-major vector.
fn matrix(input: &Value, name: &str, height: usize, width: usize) -> Result<Vec<f64>, String> {
    let rows: Vec<Vec<f64>> = field(input, name)?;
    if rows.len() != height || rows.iter().any(|row| row.len() != width) {
        return Err(format!("`{name}` must be a {height} by {width} matrix"));
    }
    Ok(rows.concat())
}

/// The inverse of [`matrix`]. Unlike `chunks`, it allows empty rows, which `l` has in one dimension.
fn rows(values: &[f64], height: usize) -> Vec<&[f64]> {
    let width = values.len() / height;
    (0..height).map(|row| &values[row * width..][..width]).collect()
}
