//! Two functions that should not be followed, each with a rule: a linear solve and a bisection.
//!
//! A fin loses heat along its length. How does the point where it has cooled to half move with each cell's loss?

use differentiate::differentiate;

/// Solves `-u[i - 1] + diagonal[i] u[i] - u[i + 1] = right[i]`. The derivatives are one more solve each.
#[differentiate(check, rule(tangent = solve_ahead, forward = solve_and_keep, backward = solve_back))]
fn solve(diagonal: &[f64], right: &[f64]) -> Vec<f64> {
    let (mut pivots, mut u) = (diagonal.to_vec(), right.to_vec());
    for i in 1..u.len() {
        pivots[i] -= pivots[i - 1].recip();
        u[i] += u[i - 1] / pivots[i - 1];
    }
    for i in (0..u.len()).rev() {
        u[i] = (u[i] + u.get(i + 1).unwrap_or(&0.0)) / pivots[i];
    }
    u
}

fn solve_ahead(diagonal: &[f64], ddiagonal: &[f64], right: &[f64], dright: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let u = solve(diagonal, right);
    let moved: Vec<_> = (0..u.len()).map(|i| dright[i] - ddiagonal[i] * u[i]).collect();
    (u, solve(diagonal, &moved))
}

fn solve_and_keep(diagonal: &[f64], right: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let u = solve(diagonal, right);
    (u.clone(), u)
}

fn solve_back(
    u: &[f64],
    diagonal: &[f64],
    ddiagonal: &mut [f64],
    _: &[f64],
    dright: &mut [f64],
    du: Vec<f64>,
) {
    // The matrix is its own transpose.
    for (i, weight) in solve(diagonal, &du).into_iter().enumerate() {
        dright[i] += weight;
        ddiagonal[i] -= weight * u[i];
    }
}

/// Where a line from `near` at 0 to `far` at 1 passes one half. A bisection's own path has no derivative.
#[differentiate(check, partials(
    near = (1.0 - crossing(near, far)) / (near - far),
    far = crossing(near, far) / (near - far),
))]
fn crossing(near: f64, far: f64) -> f64 {
    let steps = (1..=52).map(|halvings| 0.5_f64.powi(halvings));
    steps.fold(0.0, |at, step| if near + (at + step) * (far - near) >= 0.5 { at + step } else { at })
}

#[differentiate(check, gradient)]
fn half_way(losses: &[f64]) -> f64 {
    let diagonal: Vec<f64> = losses.iter().map(|loss| 2.0 + loss).collect();
    let mut source = vec![0.0; losses.len()];
    source[0] = 1.0;
    let u = solve(&diagonal, &source);
    let cell = u.iter().position(|&heat| heat < 0.5).expect("the far end is cold") - 1;
    cell as f64 + crossing(u[cell], u[cell + 1])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let losses = [0.02; 12];
    solve_check(&[2.5, 3.0, 2.2], &[1.0, -0.5, 0.25])?;
    crossing_check(0.7, 0.2)?;
    half_way_check(&losses)?;

    let (position, slopes) = half_way_gradient(&losses);
    println!("half of the heat is left at cell {position:.3}, which moves with each cell's loss by");
    println!("{slopes:.2?}");
    Ok(())
}
