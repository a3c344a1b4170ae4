//! Messages between two ranks.

use crate::launch::on_ranks;
use crate::oracle::{World, hold};
use differentiate::differentiate;
use mpi::point_to_point as p2p;
use mpi::request::{self, WaitGuard};
use mpi::traits::*;

fn neighbours(world: &World) -> (i32, i32) {
    ((world.rank() + world.size() - 1) % world.size(), (world.rank() + 1) % world.size())
}

/// Each rank works on what the one before it sends.
#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn pipeline(world: &World, x: &[f64]) -> f64 {
    let (rank, mut state) = (world.rank(), x.to_vec());
    if rank > 0 {
        world.process_at_rank(rank - 1).receive_into(&mut state[1..]);
    }
    for (s, x) in state.iter_mut().zip(x) {
        *s = (*s * x).sin();
    }
    if rank + 1 < world.size() {
        // It is shorter than the buffer that takes it.
        world.process_at_rank(rank + 1).send(&state[..x.len() - 2]);
    }
    state.iter().sum()
}

#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn ring(world: &World, x: &[f64]) -> f64 {
    let (left, right) = neighbours(world);
    let (left, right) = (world.process_at_rank(left), world.process_at_rank(right));
    let (mut travelling, mut back) = (x.to_vec(), vec![0.0; x.len()]);
    let mut sum = 0.0;
    for step in 0..3 {
        p2p::send_receive_replace_into(&mut travelling, &right, &left);
        travelling[0] *= x[1];
        p2p::send_receive_into_with_tags(&travelling[..], &left, step, &mut back[..], &right, step);
        let (first, _): (f64, _) = p2p::send_receive(&(back[0] * x[0]), &right, &left);
        sum += first * back.iter().zip(&travelling).map(|(b, t)| b * t.cos()).sum::<f64>();
    }
    sum
}

/// Rank 0 hands out work, and takes the answers as they come.
#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn farm(world: &World, x: &[f64]) -> f64 {
    if world.rank() > 0 {
        let (job, status) = world.any_process().receive::<f64>();
        let answer: Vec<f64> = x[..world.rank() as usize].iter().map(|x| (x * job).exp()).collect();
        world.process_at_rank(status.source_rank()).send_with_tag(&answer, 7);
        return job * job;
    }
    for worker in 1..world.size() {
        world.process_at_rank(worker).send(&x[worker as usize]);
    }
    let mut parts = vec![x[0]; world.size() as usize];
    for _ in 1..world.size() {
        let (answer, status) = world.any_process().receive_vec::<f64>();
        assert_eq!((status.tag(), status.count(f64::equivalent_datatype())), (7, status.source_rank()));
        parts[status.source_rank() as usize] = answer.iter().product();
    }
    parts.iter().zip(x).map(|(part, x)| part * x).sum()
}

/// Rank 1 is in its reverse sweep, and has sent an adjoint, while rank 0 still waits for any source.
#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn overtaken(world: &World, x: &[f64]) -> f64 {
    let mut got = x[1];
    match world.rank() {
        0 => {
            world.process_at_rank(1).send(&x[0].sin());
            request::scope(|scope| {
                let mut requests = vec![world.any_process().immediate_receive_into(scope, &mut got)];
                while request::wait_any(&mut requests).is_some() {}
            });
        }
        1 => _ = world.process_at_rank(0).receive_into(&mut got),
        2 => {
            std::thread::sleep(std::time::Duration::from_millis(20));
            world.process_at_rank(0).send(&x[2].exp());
        }
        _ => {}
    }
    got * got * x[0]
}

#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn overlapped(world: &World, x: &[f64]) -> f64 {
    let ((left, right), half) = (neighbours(world), x.len() / 2);
    let (mut halo, mut inner) = (vec![0.0; 2 * half], 0.0);
    let (low, high) = halo.split_at_mut(half);
    mpi::request::scope(|scope| {
        let first = world.process_at_rank(left).immediate_receive_into_with_tag(scope, low, 1);
        let second = world.process_at_rank(right).immediate_receive_into_with_tag(scope, high, 2);
        let _up = WaitGuard::from(world.process_at_rank(right).immediate_send_with_tag(scope, &x[..half], 1));
        let down = world.process_at_rank(left).immediate_send_with_tag(scope, &x[half..2 * half], 2);
        inner = x.iter().map(|x| x * x).sum();
        world.barrier();
        second.wait();
        first.wait_without_status();
        down.wait();
    });
    inner * halo.iter().zip(x).map(|(h, x)| (h * x).sin()).sum::<f64>()
}

/// Two messages under one tag, which are waited for in the other order.
#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn listed(world: &World, x: &[f64]) -> f64 {
    let (left, right) = neighbours(world);
    let rows = [vec![x[0], x[1]], vec![x[2] * x[3], x[0]]];
    let mut halos = vec![vec![0.0; 2]; 2];
    request::scope(|scope| {
        let mut requests = Vec::new();
        for halo in halos.iter_mut() {
            requests.push(world.process_at_rank(left).immediate_receive_into(scope, &mut halo[..]));
        }
        for row in &rows {
            requests.push(world.process_at_rank(right).immediate_send(scope, &row[..]));
        }
        requests.remove(1).wait();
        for request in requests {
            request.wait();
        }
    });
    halos[0][0] * halos[1][0].sin() + halos[0][1].exp() * halos[1][1] * x[1]
}

#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn collected(world: &World, x: &[f64]) -> f64 {
    let (size, rank) = (world.size(), world.rank());
    let (mut theirs, mut ranks) = (vec![0.0; size as usize], vec![0; size as usize]);
    request::multiple_scope(2 * size as usize, |scope, requests| {
        for (other, slot) in theirs.iter_mut().enumerate() {
            let peer = world.process_at_rank(other as i32);
            requests.add(peer.immediate_send(scope, &x[other]));
            requests.add(peer.immediate_receive_into(scope, slot));
        }
        requests.wait_all(&mut Vec::new());
    });
    world.all_gather_into(&rank, &mut ranks[..]);
    theirs.iter().zip(&ranks).map(|(theirs, &rank)| (theirs * x[rank as usize]).powi(2)).sum()
}

/// The ends of a chain have one neighbour.
#[differentiate(tangent, adjoint, constant(world))]
fn chained(world: &World, x: &[f64]) -> f64 {
    let rank = world.rank();
    let sides = [(rank > 0).then(|| rank - 1), (rank + 1 < world.size()).then(|| rank + 1)];
    let (mut low, mut high) = (x[2], x[3]);
    request::scope(|scope| {
        let below = sides[0].map(|side| world.process_at_rank(side).immediate_receive_into(scope, &mut low));
        let above = match sides[1] {
            Some(side) => Some(world.process_at_rank(side).immediate_receive_into(scope, &mut high)),
            None => None,
        };
        let sends: Vec<_> = sides
            .iter()
            .flatten()
            .zip(x)
            .map(|(&side, x)| world.process_at_rank(side).immediate_send(scope, x))
            .collect();
        if let Some(mut request) = below {
            while let Err(unfinished) = request.test() {
                request = unfinished;
            }
        }
        above.into_iter().for_each(|request| request.wait_without_status());
        sends.into_iter().for_each(|request| request.wait_without_status());
    });
    (low * x[4]).sin() * high
}

#[test]
fn every_kind() {
    on_ranks(&[1, 2, 4], |world| {
        // The larger messages are past the size that MPI sends eagerly.
        for len in [6, 3000] {
            hold! { world, len;
                pipeline: pipeline_tangent, pipeline_adjoint, pipeline_tangents, pipeline_hvp;
                ring: ring_tangent, ring_adjoint, ring_tangents, ring_hvp;
                overlapped: overlapped_tangent, overlapped_adjoint;
            }
        }
        hold! { world, 6;
            farm: farm_tangent, farm_adjoint, farm_tangents, farm_hvp;
            overlapped: overlapped_tangent, overlapped_adjoint, overlapped_tangents, overlapped_hvp;
            chained: chained_tangent, chained_adjoint;
            listed: listed_tangent, listed_adjoint, listed_tangents, listed_hvp;
            collected: collected_tangent, collected_adjoint, collected_tangents, collected_hvp;
        }
    });
}

#[test]
fn any_source_does_not_catch_an_adjoint() {
    on_ranks(&[3], |world| {
        hold!(world, 3; overtaken: overtaken_tangent, overtaken_adjoint, overtaken_tangents, overtaken_hvp;);
    });
}

#[differentiate(gradient, constant(world))]
fn scaled(world: &World, x: f64) -> f64 {
    let (factor, _) = world.process_at_rank(1).receive::<f64>();
    world.process_at_rank(1).send(&3_usize);
    factor * x
}

#[test]
fn plain_code_sends_constants_and_receives_integers() {
    on_ranks(&[2], |world| {
        if world.rank() == 0 {
            return assert_eq!(scaled_gradient(world, 2.0), (10.0, 5.0));
        }
        world.process_at_rank(0).send(&5.0);
        assert_eq!(world.process_at_rank(0).receive::<usize>().0, 3);
    });
}
