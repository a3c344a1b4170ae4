//! Operations of all ranks.

use crate::launch::{launch, on_ranks};
use crate::oracle::{World, hold};
use differentiate::differentiate;
use mpi::collective::SystemOperation;
use mpi::traits::*;

#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn rooted(world: &World, x: &[f64]) -> f64 {
    let (size, root) = (world.size() as usize, world.process_at_rank(world.size() - 1));
    let (mut shared, mut share) = ([x[0] * x[1], x[2]], vec![0.0; 2]);
    root.broadcast_into(&mut shared);
    let (mut all, mut sum) = (vec![1.0; 2 * size], 0.0);
    if root.is_self() {
        root.scatter_into_root(&x[..2 * size], &mut share[..]);
    } else {
        root.scatter_into(&mut share[..]);
    }
    let own = [share[0] * shared[0] * x[3], (share[1] + shared[1] * x[0]).sin()];
    if root.is_self() {
        root.gather_into_root(&own[..], &mut all[..]);
        root.reduce_into_root(&(own[0] * own[1]), &mut sum, SystemOperation::sum());
    } else {
        root.gather_into(&own[..]);
        root.reduce_into(&(own[0] * own[1]), SystemOperation::sum());
    }
    sum * all.iter().zip(x).map(|(a, x)| a * x).sum::<f64>() + shared[0]
}

#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn unrooted(world: &World, x: &[f64]) -> f64 {
    let size = world.size() as usize;
    let (mut all, mut swapped, mut sums, mut part) = (vec![0.0; 2 * size], vec![0.0; size], [0.0; 3], 0.0);
    world.all_gather_into(&x[1..3], &mut all[..]);
    world.all_to_all_into(&x[..size], &mut swapped[..]);
    world.barrier();
    world.all_reduce_into(&[all[0] * x[0], swapped[size - 1], x[4].sin()], &mut sums, SystemOperation::sum());
    world.reduce_scatter_block_into(&swapped, &mut part, SystemOperation::sum());
    let (mut offset, count) = (0, x.len());
    world.exclusive_scan_into(&count, &mut offset, SystemOperation::sum());
    sums[0] * sums[1] * sums[2] * part
        + all[2 * size - 1] * x[0] * if world.rank() > 0 { offset as f64 } else { 1.0 }
}

#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn extremes(world: &World, x: &[f64]) -> f64 {
    let (mut highest, mut lowest, root) = (vec![0.0; x.len()], 0.0, world.process_at_rank(0));
    world.all_reduce_into(x, &mut highest[..], SystemOperation::max());
    let least = SystemOperation::min();
    if world.rank() == 0 {
        root.reduce_into_root(&(x[0] * x[1]), &mut lowest, least);
    } else {
        root.reduce_into(&(x[0] * x[1]), least);
    }
    highest.iter().zip(x).map(|(h, x)| h * h * x).sum::<f64>() * (1.0 + lowest)
}

#[test]
fn every_kind() {
    on_ranks(&[1, 2, 4], |world| {
        hold! { world, 8;
            rooted: rooted_tangent, rooted_adjoint, rooted_tangents, rooted_hvp;
            unrooted: unrooted_tangent, unrooted_adjoint, unrooted_tangents, unrooted_hvp;
            extremes: extremes_tangent, extremes_adjoint, extremes_tangents, extremes_hvp;
        }
    });
}

#[differentiate(gradient, pullback, wrt(x))]
fn combined<C: Communicator>(team: &C, x: f32, operation: SystemOperation) -> f32 {
    let mut all = 0.0;
    team.all_reduce_into(&(x * x), &mut all, operation);
    all
}

#[test]
fn seeds_add_up_and_a_tie_goes_to_the_first_rank() {
    on_ranks(&[4], |world| {
        let (rank, sum) = (world.rank(), SystemOperation::sum());
        assert_eq!(combined_gradient(world, 3.0, sum), (36.0, 24.0));
        let (_, pullback) = combined_pullback(world, 3.0, sum);
        assert_eq!(pullback(f32::from(rank == 2)), 6.0);
        let tied = combined_gradient(world, if rank == 0 { 1.0 } else { 3.0 }, SystemOperation::max());
        assert_eq!(tied, (9.0, if rank == 1 { 24.0 } else { 0.0 }));
        let pair = world.split_by_color(mpi::topology::Color::with_value(rank / 2)).unwrap();
        assert_eq!(combined_gradient(&pair, 3.0, sum), (18.0, 12.0));
        assert_eq!(combined_gradient(&pair.duplicate(), 1.0, sum), (2.0, 4.0));
    });
}

#[differentiate(gradient, constant(world))]
fn short_lived(world: &World, x: f64) -> f64 {
    let (mut sum, copy) = (0.0, world.duplicate());
    copy.all_reduce_into(&x, &mut sum, SystemOperation::sum());
    sum
}

fn assert_panics(message: &str, body: fn(&World)) {
    if let Some(output) = launch(2, body) {
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
}

#[test]
fn a_freed_communicator_is_not_used() {
    assert_panics("was freed before the reverse sweep", |world| _ = short_lived_gradient(world, 1.0));
}

#[test]
fn a_product_that_is_chosen_at_run_time_panics() {
    assert_panics("other than `sum`", |world| _ = combined_gradient(world, 1.0, SystemOperation::product()));
}
