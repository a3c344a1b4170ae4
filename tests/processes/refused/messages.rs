use differentiate::differentiate;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator as World;
use mpi::traits::*;

#[differentiate(adjoint, constant(world))]
fn scan(world: &World, x: f64) -> f64 {
    let mut sum = 0.0;
    world.scan_into(&x, &mut sum, SystemOperation::sum());
    sum
}

#[differentiate(adjoint, constant(world))]
fn product(world: &World, x: f64) -> f64 {
    let mut all = 0.0;
    world.all_reduce_into(&x, &mut all, SystemOperation::product());
    all
}

#[differentiate(adjoint, constant(world))]
fn future(world: &World, x: f64) -> f64 {
    let (other, _) = world.any_process().immediate_receive::<f64>().get();
    other * x
}

fn publish(world: &World, x: f64) {
    world.process_at_rank(0).send(&x);
}

#[differentiate(adjoint, constant(world))]
fn unseen(world: &World, x: f64) -> f64 {
    if world.rank() > 0 {
        publish(world, x);
    }
    x
}

fn twice(mut job: impl FnMut()) {
    job();
    job();
}

#[differentiate(adjoint, constant(world))]
fn hidden(world: &World, x: f64) -> f64 {
    let mut other = 0.0;
    twice(|| _ = world.any_process().receive_into(&mut other));
    other * x
}

#[differentiate(jacobian, constant(world))]
fn by_columns(world: &World, x: &[f64]) -> Vec<f64> {
    let mut sums = x.to_vec();
    world.all_reduce_into(x, &mut sums[..], SystemOperation::sum());
    sums
}

#[differentiate(adjoint, constant(world))]
fn settled(world: &World, x: f64) -> f64 {
    let mut y = 0.0;
    #[differentiate(fixed_point)]
    loop {
        let old = y;
        world.all_reduce_into(&(0.1 * (x * old).cos()), &mut y, SystemOperation::sum());
        if (y - old).abs() < 1e-12 {
            break;
        }
    }
    y
}

fn main() {}
