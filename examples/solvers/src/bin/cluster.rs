//! Relaxes a cluster of thirteen atoms with argmin, by L-BFGS and by Newton's method in a trust region.

use argmin::core::{Error, Executor, State};
use argmin::solver::trustregion::{Steihaug, TrustRegion};
use argmin::solver::{linesearch::MoreThuenteLineSearch, quasinewton::LBFGS};
use differentiate::{argmin::Problem, differentiate};

/// The least energy that thirteen atoms can have, as an icosahedron with one at its centre.
const GROUND_STATE: f64 = -44.326_801;

/// The Lennard-Jones energy of atoms whose coordinates stand one after another.
#[differentiate(gradient, hessian)]
fn energy(positions: &[f64]) -> f64 {
    let mut total = 0.0;
    for (i, a) in positions.chunks_exact(3).enumerate() {
        for b in positions.chunks_exact(3).take(i) {
            let squared: f64 = a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum();
            total += 4.0 * (squared.powi(-6) - squared.powi(-3));
        }
    }
    total
}

/// A swollen and dented icosahedron.
fn start() -> Vec<f64> {
    let corners = [[0.7, 1.0], [0.7, -1.0], [-0.7, 1.0], [-0.7, -1.0]];
    let shell = corners.into_iter().flat_map(|[a, b]| [0.0, a, b, a, b, 0.0, b, 0.0, a]);
    shell.chain([0.0; 3]).zip(0..).map(|(x, i)| x + 0.1 * f64::from(i * i).sin()).collect()
}

fn main() -> Result<(), Error> {
    println!("At the start, the energy is {:.6}.", energy(&start()));
    let problem = Problem::new(energy, energy_gradient).with_hessian(energy_hessian);

    let solver = LBFGS::new(MoreThuenteLineSearch::new(), 7).with_tolerance_grad(1e-5)?;
    let lbfgs =
        Executor::new(problem, solver).configure(|state| state.param(start()).max_iters(200)).run()?;
    report("L-BFGS", lbfgs.state());

    let solver = TrustRegion::new(Steihaug::new()).with_radius(0.3)?;
    let newton = Executor::new(problem, solver)
        .configure(|state| state.param(start()).target_cost(GROUND_STATE).max_iters(20))
        .run()?;
    report("Newton", newton.state());
    Ok(())
}

fn report(method: &str, state: &impl State<Float = f64>) {
    println!("{method} reaches {:.6} in {} iterations.", state.get_best_cost(), state.get_iter());
    assert!((state.get_best_cost() - GROUND_STATE).abs() < 1e-6, "the ground state is at {GROUND_STATE}");
}
