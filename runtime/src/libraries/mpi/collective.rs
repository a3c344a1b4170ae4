//! Operations of a whole communicator. Each is linear, so its tangent is itself and its adjoint is another of them.

use super::foreign::communicator;
use super::{Link, Peer, add_floats, floats_of};
use crate::differentiable::{Differentiable, rebuilt_all};
use crate::tape::pool::Blank;
use mpi::Rank;
use mpi::collective::{Operation, SystemOperation};
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives, Equivalence, Root};

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Broadcast,
    Reduce,
    AllReduce,
    ReduceScatter,
    Gather,
    AllGather,
    Scatter,
    AllToAll,
}

/// Runs a collective on `sent`, for a buffer of `room` items, and gives those that it writes on this rank.
pub fn collective<T: Equivalence + Differentiable + Blank>(
    route: Route,
    (number, root): Peer,
    sent: &[T],
    (room, received): (usize, &mut Vec<T>),
    operation: impl Operation,
) -> Link {
    let team = communicator(number);
    let (is_root, size, process) = (team.rank() == root, team.size() as usize, team.process_at_rank(root));
    let count = match route {
        Route::Reduce | Route::Gather if !is_root => 0,
        Route::Reduce | Route::AllReduce | Route::AllToAll => sent.len(),
        Route::Gather | Route::AllGather => sent.len() * size,
        Route::Broadcast | Route::Scatter | Route::ReduceScatter => room,
    };
    // With any other sizes, MPI would leave gaps, which the adjoint knows nothing of.
    let is_whole = match route {
        Route::Gather | Route::AllGather => count == 0 || room / size == sent.len(),
        Route::Scatter => !is_root || sent.len() == room * size,
        Route::AllToAll => count.is_multiple_of(size) && room == count,
        _ => count <= room,
    };
    assert!(
        is_whole,
        "a collective of {size} ranks cannot send {} items into a buffer of {room}",
        sent.len()
    );
    received.resize_with(count, T::blank);
    match route {
        Route::Broadcast => {
            if is_root {
                *received = rebuilt_all::<false, _>(sent);
            }
            process.broadcast_into(received);
        }
        Route::Reduce if is_root => process.reduce_into_root(sent, received, operation),
        Route::Reduce => process.reduce_into(sent, operation),
        Route::AllReduce => team.all_reduce_into(sent, received, operation),
        Route::ReduceScatter => team.reduce_scatter_block_into(sent, received, operation),
        Route::Gather if is_root => process.gather_into_root(sent, received),
        Route::Gather => process.gather_into(sent),
        Route::AllGather => team.all_gather_into(sent, received),
        Route::Scatter if is_root => process.scatter_into_root(sent, received),
        Route::Scatter => process.scatter_into(received),
        Route::AllToAll => team.all_to_all_into(sent, received),
    }
    (number, root, 0)
}

/// Adds to `target` what a collective that sums makes of the derivatives in `source`.
pub fn convey<T: Differentiable>(route: Route, (number, root, _): Link, source: &[T], target: &mut [T]) {
    let (room, mut terms) = (floats_of(target).len(), Vec::new());
    collective(route, (number, root), &floats_of(source), (room, &mut terms), SystemOperation::sum());
    if !terms.is_empty() {
        add_floats(target, &terms);
    }
}

/// The positions of the items that have no part in a reduction. An extreme comes from the first rank that has it.
pub fn losers<T: Differentiable>((number, _): Peer, operation: impl Operation, items: &[T]) -> Vec<usize> {
    let is = |known: SystemOperation| known.as_raw() == operation.as_raw();
    let own = if is(SystemOperation::sum()) { Vec::new() } else { floats_of(items) };
    if own.is_empty() {
        return Vec::new();
    }
    let has_rule = is(SystemOperation::min()) || is(SystemOperation::max());
    assert!(has_rule, "cannot differentiate a reduction of floats other than `sum`, `min` and `max`");
    let (team, mut extremes, mut winners) = (communicator(number), own.clone(), vec![0; own.len()]);
    team.all_reduce_into(&own, &mut extremes, &operation);
    let claim = |(own, extreme): (&f64, f64)| if *own == extreme { team.rank() } else { Rank::MAX };
    let claims: Vec<_> = own.iter().zip(extremes).map(claim).collect();
    team.all_reduce_into(&claims, &mut winners, SystemOperation::min());
    (0..own.len()).filter(|&position| winners[position] != team.rank()).collect()
}
