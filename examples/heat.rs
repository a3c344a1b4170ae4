//! The gradient of a 2-D heat equation whose rows are shared out over MPI ranks, held against the serial one.
//!
//! `cargo build --release --features mpi --example heat`, and then `mpirun -n 4 target/release/examples/heat`.
//! With `plain`, `tangent` or `adjoint` as its argument it only runs that, so that its messages can be counted.

use differentiate::differentiate;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

const SIDE: usize = 256;
const STEPS: usize = 100;

/// One step for all rows but the first and the last. The conductivity grows with the temperature.
#[differentiate]
fn step(u: &[f64], next: &mut [f64]) {
    for row in 1..u.len() / SIDE - 1 {
        for at in row * SIDE + 1..(row + 1) * SIDE - 1 {
            let bend = u[at - SIDE] + u[at - 1] + u[at + 1] + u[at + SIDE] - 4.0 * u[at];
            next[at] = u[at] + 0.1 * (1.0 + u[at] * u[at]) * bend;
        }
    }
}

/// `rows`, between two more of zeros.
#[differentiate]
fn padded(rows: &[f64]) -> Vec<f64> {
    let mut u = vec![0.0; rows.len() + 2 * SIDE];
    u[SIDE..SIDE + rows.len()].copy_from_slice(rows);
    u
}

#[differentiate(adjoint)]
fn serial(start: &[f64]) -> f64 {
    let (mut u, mut next) = (padded(start), padded(start));
    for _ in 0..STEPS {
        step(&u, &mut next);
        std::mem::swap(&mut u, &mut next);
    }
    u[SIDE..SIDE + start.len()].iter().map(|u| u * u).sum()
}

/// Fills the first and the last row of `u` from the neighbouring ranks.
#[differentiate(constant(world))]
fn exchange(world: &SimpleCommunicator, u: &mut [f64]) {
    let (above, rest) = u.split_at_mut(SIDE);
    let (own, below) = rest.split_at_mut(rest.len() - SIDE);
    let rank = world.rank();
    mpi::request::scope(|scope| {
        let mut requests = Vec::new();
        for (side, edge, halo) in [(rank - 1, 0, above), (rank + 1, own.len() - SIDE, below)] {
            if (0..world.size()).contains(&side) {
                let neighbour = world.process_at_rank(side);
                requests.push(neighbour.immediate_receive_into(scope, halo));
                requests.push(neighbour.immediate_send(scope, &own[edge..edge + SIDE]));
            }
        }
        for request in requests {
            request.wait();
        }
    });
}

/// The sum of squares of the final temperatures of all ranks. `start` has this rank's rows.
#[differentiate(tangent, adjoint, constant(world))]
fn distributed(world: &SimpleCommunicator, start: &[f64]) -> f64 {
    let (mut u, mut next) = (padded(start), padded(start));
    for _ in 0..STEPS {
        exchange(world, &mut u);
        step(&u, &mut next);
        std::mem::swap(&mut u, &mut next);
    }
    let (own, mut all): (f64, f64) = (u[SIDE..SIDE + start.len()].iter().map(|u| u * u).sum(), 0.0);
    world.all_reduce_into(&own, &mut all, SystemOperation::sum());
    all
}

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let (rank, size) = (world.rank() as usize, world.size() as usize);
    let start: Vec<_> = (0..SIDE * SIDE)
        .map(|at| 0.4 + 0.4 * (0.05 * (at / SIDE * (at % SIDE + 9)) as f64 / 16.0).sin())
        .collect();
    let share = rank * SIDE / size * SIDE..(rank + 1) * SIDE / size * SIDE;
    let own = &start[share.clone()];

    // The seeds of all ranks add up, and all return the same sum, so only one of them has a seed.
    let (mut gradient, seed) = (vec![0.0; own.len()], if rank == 0 { 1.0 } else { 0.0 });
    let only = std::env::args().nth(1);
    let value = match only.as_deref() {
        Some("plain") => distributed(&world, own),
        Some("tangent") => distributed_tangent(&world, own, own).0,
        Some("adjoint") | None => distributed_adjoint(&world, own, &mut gradient, seed),
        Some(other) => return eprintln!("`{other}` is not `plain`, `tangent` or `adjoint`"),
    };
    if only.is_none() {
        let mut expected = vec![0.0; start.len()];
        serial_adjoint(&start, &mut expected, 1.0);
        let errors =
            gradient.iter().zip(&expected[share]).map(|(found, expected)| (found / expected - 1.0).abs());
        let worst = errors.max_by(f64::total_cmp).unwrap_or(0.0);
        println!("rank {rank} of {size}: value {value:.6}, gradient within {worst:.1e} of the serial one");
        assert!(worst <= 1e-12, "the two should agree");
    }
}
