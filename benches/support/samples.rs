//! Seeded inputs for GradBench's objectives, all behind one signature, for the benchmark and the tests.

// Only those with gradients have samples.
#[allow(dead_code, unused_imports)]
#[path = "../../examples/gradbench/objectives/mod.rs"]
pub mod objectives;
#[path = "random.rs"]
mod random;

use objectives::{det, gmm, hello, llsq, lse, lstm, ode};
use random::Random;

/// A function from all of an objective's active inputs, end to end in `x`, to its outputs `y`.
pub trait Objective {
    fn plain(&self, x: &[f64], y: &mut [f64]);
    fn tangent(&self, x: &[f64], dx: &[f64], y: &mut [f64], dy: &mut [f64]);
    /// Adds to `dx`, and may overwrite the seed `dy`.
    fn adjoint(&self, x: &[f64], dx: &mut [f64], y: &mut [f64], dy: &mut [f64]);
}

/// An objective, and a place at which to differentiate it.
pub struct Sample {
    pub name: String,
    pub objective: Box<dyn Objective>,
    pub x: Vec<f64>,
    /// For the tangent: an element for each input.
    pub direction: Vec<f64>,
    /// For the adjoint: an element for each output.
    pub seed: Vec<f64>,
}

/// Near the cube root of `f64::EPSILON`, where a central difference's two errors balance.
pub const STEP: f64 = 1e-5;

impl Sample {
    fn new(name: String, objective: impl Objective + 'static, x: Vec<f64>, outputs: usize) -> Self {
        let mut random = Random(1);
        let (direction, seed) = (random.vector(x.len(), -1.0..1.0), random.vector(outputs, 0.5..1.5));
        Self { name, objective: Box::new(objective), x, direction, seed }
    }

    /// Element `i` of the adjoint by a central difference. It leaves `x` as it was; `y` is scratch space.
    pub fn difference(&self, x: &mut [f64], i: usize, y: &mut [f64]) -> f64 {
        let centre = x[i];
        let [above, below] = [STEP, -STEP].map(|step| {
            x[i] = centre + step;
            self.objective.plain(x, y);
            y.iter().zip(&self.seed).map(|(y, seed)| y * seed).sum::<f64>()
        });
        x[i] = centre;
        (above - below) / (2.0 * STEP)
    }
}

pub fn hello() -> Sample {
    Sample::new("hello".into(), Hello, vec![1.5], 1)
}

struct Hello;

impl Objective for Hello {
    fn plain(&self, x: &[f64], y: &mut [f64]) {
        y[0] = hello::square(x[0]);
    }

    fn tangent(&self, x: &[f64], dx: &[f64], y: &mut [f64], dy: &mut [f64]) {
        (y[0], dy[0]) = hello::square_tangent(x[0], dx[0]);
    }

    fn adjoint(&self, x: &[f64], dx: &mut [f64], y: &mut [f64], dy: &mut [f64]) {
        y[0] = hello::square_adjoint(x[0], &mut dx[0], dy[0]);
    }
}

/// `n` points in `d` dimensions, and `k` components.
pub fn gmm(d: usize, k: usize, n: usize) -> Sample {
    let mut random = Random(2);
    let lengths = [k, k * d, k * d, k * d * (d - 1) / 2];
    let x = random.vector(lengths.iter().sum(), -0.5..0.5);
    let points = random.vector(n * d, -1.0..1.0);
    Sample::new(format!("gmm d={d} k={k} n={n}"), Gmm { lengths, points }, x, 1)
}

struct Gmm {
    /// Of `alpha`, `mu`, `q` and `l`.
    lengths: [usize; 4],
    points: Vec<f64>,
}

impl Gmm {
    // GradBench's defaults, 1 and 0, would hide mistakes in the prior.
    const GAMMA: f64 = 1.3;
    const M: usize = 2;

    fn split<'a>(&self, mut x: &'a [f64]) -> [&'a [f64]; 4] {
        self.lengths.map(|len| x.split_off(..len).unwrap())
    }
}

impl Objective for Gmm {
    fn plain(&self, x: &[f64], y: &mut [f64]) {
        let [alpha, mu, q, l] = self.split(x);
        y[0] = gmm::log_posterior(alpha, mu, q, l, &self.points, Self::GAMMA, Self::M);
    }

    fn tangent(&self, x: &[f64], dx: &[f64], y: &mut [f64], dy: &mut [f64]) {
        let [alpha, mu, q, l] = self.split(x);
        let [dalpha, dmu, dq, dl] = self.split(dx);
        let (points, gamma, m) = (&self.points, Self::GAMMA, Self::M);
        (y[0], dy[0]) = gmm::log_posterior_tangent(alpha, dalpha, mu, dmu, q, dq, l, dl, points, gamma, m);
    }

    fn adjoint(&self, x: &[f64], mut dx: &mut [f64], y: &mut [f64], dy: &mut [f64]) {
        let [alpha, mu, q, l] = self.split(x);
        let [dalpha, dmu, dq, dl] = self.lengths.map(|len| dx.split_off_mut(..len).unwrap());
        let (points, gamma, m) = (&self.points, Self::GAMMA, Self::M);
        y[0] = gmm::log_posterior_adjoint(alpha, dalpha, mu, dmu, q, dq, l, dl, points, gamma, m, dy[0]);
    }
}

pub fn lse(n: usize) -> Sample {
    Sample::new(format!("lse n={n}"), Lse, Random(3).vector(n, 0.0..1.0), 1)
}

struct Lse;

impl Objective for Lse {
    fn plain(&self, x: &[f64], y: &mut [f64]) {
        y[0] = lse::log_sum_exp(x);
    }

    fn tangent(&self, x: &[f64], dx: &[f64], y: &mut [f64], dy: &mut [f64]) {
        (y[0], dy[0]) = lse::log_sum_exp_tangent(x, dx);
    }

    fn adjoint(&self, x: &[f64], dx: &mut [f64], y: &mut [f64], dy: &mut [f64]) {
        y[0] = lse::log_sum_exp_adjoint(x, dx, dy[0]);
    }
}

/// `n` points and `m` coefficients.
pub fn llsq(n: usize, m: usize) -> Sample {
    Sample::new(format!("llsq n={n} m={m}"), Llsq { points: n }, Random(4).vector(m, 0.0..1.0), 1)
}

struct Llsq {
    points: usize,
}

impl Objective for Llsq {
    fn plain(&self, x: &[f64], y: &mut [f64]) {
        y[0] = llsq::misfit(x, self.points);
    }

    fn tangent(&self, x: &[f64], dx: &[f64], y: &mut [f64], dy: &mut [f64]) {
        (y[0], dy[0]) = llsq::misfit_tangent(x, dx, self.points);
    }

    fn adjoint(&self, x: &[f64], dx: &mut [f64], y: &mut [f64], dy: &mut [f64]) {
        y[0] = llsq::misfit_adjoint(x, dx, self.points, dy[0]);
    }
}

/// `n` equations, twice: with GradBench's seed, which picks the last output, and with a dense one.
pub fn ode(n: usize, steps: usize) -> [Sample; 2] {
    let [mut last, dense] = ["last", "dense"].map(|seed| {
        Sample::new(
            format!("ode n={n} s={steps} seed={seed}"),
            Ode { steps },
            Random(5).vector(n, 0.0..1.0),
            n,
        )
    });
    last.seed.fill(0.0);
    last.seed[n - 1] = 1.0;
    [last, dense]
}

struct Ode {
    steps: usize,
}

impl Objective for Ode {
    fn plain(&self, x: &[f64], y: &mut [f64]) {
        ode::solve(x, self.steps, y);
    }

    fn tangent(&self, x: &[f64], dx: &[f64], y: &mut [f64], dy: &mut [f64]) {
        ode::solve_tangent(x, dx, self.steps, y, dy);
    }

    fn adjoint(&self, x: &[f64], dx: &mut [f64], y: &mut [f64], dy: &mut [f64]) {
        ode::solve_adjoint(x, dx, self.steps, y, dy);
    }
}

/// `l` layers, and `c` characters of `b` bits.
pub fn lstm(l: usize, c: usize, b: usize) -> Sample {
    let mut random = Random(6);
    let x = random.vector((8 * l + 3) * b, 0.0..1.0);
    // Fractions in place of bits, since a zero would leave its weights without a gradient.
    let (initial, text) = (random.vector(2 * l * b, 0.0..1.0), random.vector(c * b, 0.0..1.0));
    Sample::new(format!("lstm l={l} c={c} b={b}"), Lstm { layers_len: 8 * l * b, initial, text }, x, 1)
}

struct Lstm {
    layers_len: usize,
    initial: Vec<f64>,
    text: Vec<f64>,
}

impl Objective for Lstm {
    fn plain(&self, x: &[f64], y: &mut [f64]) {
        let (layers, ends) = x.split_at(self.layers_len);
        y[0] = lstm::loss(layers, ends, &self.initial, &self.text);
    }

    fn tangent(&self, x: &[f64], dx: &[f64], y: &mut [f64], dy: &mut [f64]) {
        let (layers, ends) = x.split_at(self.layers_len);
        let (dlayers, dends) = dx.split_at(self.layers_len);
        (y[0], dy[0]) = lstm::loss_tangent(layers, dlayers, ends, dends, &self.initial, &self.text);
    }

    fn adjoint(&self, x: &[f64], dx: &mut [f64], y: &mut [f64], dy: &mut [f64]) {
        let (layers, ends) = x.split_at(self.layers_len);
        let (dlayers, dends) = dx.split_at_mut(self.layers_len);
        y[0] = lstm::loss_adjoint(layers, dlayers, ends, dends, &self.initial, &self.text, dy[0]);
    }
}

/// An `n` by `n` matrix.
pub fn det(n: usize) -> Sample {
    Sample::new(format!("det n={n}"), Det { n }, Random(7).vector(n * n, -1.0..1.0), 1)
}

struct Det {
    n: usize,
}

impl Objective for Det {
    fn plain(&self, x: &[f64], y: &mut [f64]) {
        y[0] = det::determinant(x, self.n);
    }

    fn tangent(&self, x: &[f64], dx: &[f64], y: &mut [f64], dy: &mut [f64]) {
        (y[0], dy[0]) = det::determinant_tangent(x, dx, self.n);
    }

    fn adjoint(&self, x: &[f64], dx: &mut [f64], y: &mut [f64], dy: &mut [f64]) {
        y[0] = det::determinant_adjoint(x, dx, self.n, dy[0]);
    }
}
