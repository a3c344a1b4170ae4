//! The misfit of a plate's temperature after explicit diffusion steps, as a function of its initial state.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(initial))]
    pub fn misfit(initial: &[f64], observed: &[f64], n: usize, steps: usize) -> f64 {
        let mut u = initial.to_vec();
        let mut next = u.clone();
        for _ in 0..steps {
            for i in 1..n - 1 {
                for j in 1..n - 1 {
                    let c = i * n + j;
                    next[c] = u[c] + 0.2 * (u[c - 1] + u[c + 1] + u[c - n] + u[c + n] - 4.0 * u[c]);
                }
            }
            std::mem::swap(&mut u, &mut next);
        }
        u.iter().zip(observed).map(|(&a, &b)| (a - b) * (a - b)).sum::<f64>()
    }
}

pub fn case(size: Size) -> Case {
    let (n, steps) = (size.pick(20, 200), 50);
    let [x, observed] = [2, 3].map(|seed| Random(seed).vector(n * n, 0.0..1.0));
    case!(format!("{n}×{n}, {steps} steps"), heat::{misfit, misfit_tangent, misfit_adjoint}(x, &observed; n, steps))
}
