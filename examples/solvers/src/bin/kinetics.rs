//! Integrates Robertson's stiff reactions with diffsol, and finds how the yield depends on their rate constants.

use differentiate::differentiate;
use diffsol::{
    AdjointOdeSolverMethod, DenseMatrix, DiffsolError, NalgebraContext, NalgebraLU, NalgebraMat, NalgebraVec,
    OdeBuilder, OdeEquations, OdeEquationsImplicitAdjoint, OdeSolverMethod, OdeSolverProblem, OdeSolverState,
    Vector, find_jacobian_non_zeros,
};

type Dense = NalgebraMat<f64>;
type Lu = NalgebraLU<f64>;

const CONSTANTS: [f64; 3] = [0.04, 1e4, 3e7];
const END: f64 = 40.0;

/// The concentrations at the end, to seven digits.
const KNOWN: [f64; 3] = [0.715_827_1, 9.185_535e-6, 0.284_163_7];

#[differentiate(tangent, adjoint)]
fn rates(y: &[f64], k: &[f64], dy_dt: &mut [f64]) {
    let reactions = [k[0] * y[0], k[1] * y[1] * y[2], k[2] * y[1] * y[1]];
    dy_dt[0] = reactions[1] - reactions[0];
    dy_dt[1] = reactions[0] - reactions[1] - reactions[2];
    dy_dt[2] = reactions[2];
}

/// diffsol wants minus the transposed Jacobians times `v`, so the seed is `-v`. Returns that of `y` and that of `k`.
fn pulled_back(y: &[f64], k: &[f64], v: &[f64]) -> [[f64; 3]; 2] {
    let [mut dy, mut dk] = [[0.0; 3]; 2];
    rates_adjoint(y, &mut dy, k, &mut dk, &mut [0.0; 3], &mut [-v[0], -v[1], -v[2]]);
    [dy, dk]
}

fn problem(
    constants: [f64; 3],
) -> Result<
    OdeSolverProblem<
        impl OdeEquationsImplicitAdjoint<M = Dense, V = NalgebraVec<f64>, T = f64, C = NalgebraContext>,
    >,
    DiffsolError,
> {
    OdeBuilder::<Dense>::new()
        .p(constants)
        .rtol(1e-7)
        .atol([1e-9])
        .use_coloring(true)
        .rhs_adjoint_implicit(
            |y, k, _, out| rates(y, k, out),
            |y, k, _, v, out| rates_tangent(y, v, k, &[0.0; 3], &mut [0.0; 3], out),
            |y, k, _, v, out| out.copy_from_slice(&pulled_back(y, k, v)[0]),
            |y, k, _, v, out| out.copy_from_slice(&pulled_back(y, k, v)[1]),
        )
        .init_adjoint(|_, _, y| y.copy_from_slice(&[1.0, 0.0, 0.0]), |_, _, _, out| out.fill(0.0), 3)
        .build()
}

fn concentrations(constants: [f64; 3]) -> Result<[f64; 3], DiffsolError> {
    let (solution, _) = problem(constants)?.bdf::<Lu>()?.solve_dense(&[END])?;
    Ok([0, 1, 2].map(|species| solution.get_index(species, 0)))
}

/// The gradient of the last concentration, from one solve backwards in time.
fn gradient_of_yield() -> Result<Vec<f64>, DiffsolError> {
    let problem = problem(CONSTANTS)?;
    let mut solver = problem.bdf::<Lu>()?;
    let (path, ..) = solver.solve_dense_with_checkpointing(&[END], None)?;
    let seed = Dense::from_vec(3, 1, vec![0.0, 0.0, 1.0], NalgebraContext::default());
    let backwards = problem.bdf_solver_adjoint::<Lu, _>(path, Some(solver), Some(1))?;
    let (state, _) = backwards.solve_adjoint_backwards_pass(&[END], &[&seed])?;
    Ok(state.as_ref().sg.clone_as_vec())
}

fn main() -> Result<(), DiffsolError> {
    // diffsol finds the pattern from where a NaN seed comes out. Most of these entries are zero at the start.
    let start = Vector::from_vec(vec![1.0, 0.0, 0.0], NalgebraContext::default());
    let mut pattern = find_jacobian_non_zeros(&problem(CONSTANTS)?.eqn.rhs(), &start, 0.0);
    pattern.sort_unstable();
    assert_eq!(pattern, [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (2, 1)]);

    for (found, known) in concentrations(CONSTANTS)?.into_iter().zip(KNOWN) {
        println!("concentration at t = {END}: {found:.6e}, known to be {known:.6e}");
        assert!((found / known - 1.0).abs() < 1e-6);
    }

    let gradient = gradient_of_yield()?;
    for (i, constant) in CONSTANTS.into_iter().enumerate() {
        let scaled = |factor: f64| {
            let mut constants = CONSTANTS;
            constants[i] *= factor;
            concentrations(constants).map(|y| y[2])
        };
        let differences = (scaled(1.01)? - scaled(0.99)?) / (0.02 * constant);
        println!("d yield / d k{i}: {:+.4e}, and by differences {differences:+.4e}", gradient[i]);
        assert!((gradient[i] / differences - 1.0).abs() < 1e-3);
    }
    Ok(())
}
