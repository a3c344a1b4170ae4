//! Messages in callees, in types, and under checkpoints.

use crate::launch::on_ranks;
use crate::oracle::{World, hold, total};
use approx::assert_relative_eq;
use differentiate::{Differentiable, differentiate, tape};
use mpi::collective::SystemOperation;
use mpi::point_to_point::send_receive_into;
use mpi::traits::*;

/// These name things of their own module, and so are called rather than inlined.
mod roles {
    use differentiate::differentiate;
    use mpi::topology::SimpleCommunicator;
    use mpi::traits::*;

    fn last() -> i32 {
        SimpleCommunicator::world().size() - 1
    }

    #[differentiate]
    pub fn publish(x: &[f64]) {
        SimpleCommunicator::world().process_at_rank(last()).send(x);
    }

    #[differentiate]
    fn take(from: i32) -> Vec<f64> {
        assert!(from < last());
        SimpleCommunicator::world().process_at_rank(from).receive_vec().0
    }

    #[differentiate]
    pub fn norms() -> f64 {
        (0..last()).map(|from| take(from).iter().map(|x| x * x).sum::<f64>().sqrt()).product()
    }
}

/// It has no traits of MPI in scope. The last rank's own inputs play no part, and the others' results are constant.
mod distant {
    use super::roles::{norms, publish};
    use crate::oracle::World;

    fn is_last(world: &World) -> bool {
        use mpi::traits::Communicator;
        world.rank() + 1 == world.size()
    }

    #[differentiate::differentiate(tangent, adjoint, constant(world))]
    pub fn delegated(world: &World, x: &[f64]) -> f64 {
        if is_last(world) {
            return norms().sin();
        }
        publish(x);
        0.0
    }
}

#[differentiate]
mod tree {
    use crate::oracle::World;
    use mpi::traits::*;

    fn fold(world: &World, own: f64, stride: i32) -> f64 {
        let rank = world.rank();
        if stride >= world.size() {
            own
        } else if rank % (2 * stride) > 0 {
            world.process_at_rank(rank - stride).send(&own);
            1.0
        } else {
            let other: f64 = world.process_at_rank(rank + stride).receive().0;
            fold(world, (own * other).sin(), 2 * stride)
        }
    }

    #[differentiate(tangent, adjoint, constant(world))]
    pub fn recursive(world: &World, x: &[f64]) -> f64 {
        fold(world, x[0] * x[1], 1)
    }
}

#[derive(Differentiable)]
struct Field<'w> {
    #[differentiate(skip)]
    world: &'w World,
    cells: Vec<f64>,
}

#[differentiate]
impl Field<'_> {
    fn diffuse(&mut self, rate: f64) {
        let (rank, size, n) = (self.world.rank(), self.world.size(), self.cells.len());
        let (to, from) = (
            self.world.process_at_rank((rank + 1) % size),
            self.world.process_at_rank((rank + size - 1) % size),
        );
        let mut before = 0.0;
        send_receive_into(&self.cells[n - 1], &to, &mut before, &from);
        for cell in &mut self.cells {
            let old = *cell;
            *cell += rate * (before - old).sin();
            before = old;
        }
    }

    fn energy(&self) -> f64 {
        let mut all = 0.0;
        self.world.all_reduce_into(
            &self.cells.iter().map(|c| c * c).sum::<f64>(),
            &mut all,
            SystemOperation::sum(),
        );
        all
    }
}

#[differentiate(tangent, adjoint)]
fn relax(field: &mut Field) -> f64 {
    let start = field.energy();
    while field.energy() > 0.98 * start {
        field.diffuse(0.01);
    }
    field.energy()
}

#[test]
fn a_struct_holds_the_communicator() {
    on_ranks(&[3], |world| {
        let field = |cells: [f64; 2]| Field { world, cells: cells.into() };
        let (start, direction) = ([f64::from(world.rank()), 0.5], [1.0, f64::from(world.rank())]);
        let moved = |by: f64| relax(&mut field([0, 1].map(|k| start[k] + by * direction[k])));
        let (_, slope) = relax_tangent(&mut field(start), &mut field(direction));
        assert_relative_eq!(slope, (moved(1e-6) - moved(-1e-6)) / 2e-6, max_relative = 1e-7);
        let mut gradient = field([0.0; 2]);
        relax_adjoint(&mut field(start), &mut gradient, f64::from(world.rank() == 0));
        let own = gradient.cells[0] * direction[0] + gradient.cells[1] * direction[1];
        assert_relative_eq!(total(world, own), slope, max_relative = 1e-12);
    });
}

struct Moments<'w> {
    world: &'w World,
    scale: f64,
}

#[differentiate]
impl Moments<'_> {
    fn mean(&self, x: f64) -> f64 {
        let mut sum = 0.0;
        self.world.all_reduce_into(&(x * self.scale), &mut sum, SystemOperation::sum());
        sum / f64::from(self.world.size())
    }
}

#[differentiate(tangent, adjoint, constant(world))]
fn methods(world: &World, x: &[f64]) -> f64 {
    let moments = Moments { world, scale: x[0] };
    moments.mean((x[1] - moments.mean(x[2])).powi(2))
}

#[differentiate(constant(world))]
fn step(world: &World, u: &mut [f64], rate: f64) {
    let (rank, size, n) = (world.rank(), world.size(), u.len());
    let (mut before, mut peak) = ([0.0], 0.0);
    mpi::request::scope(|scope| {
        let receive = world.any_process().immediate_receive_into(scope, &mut before[..]);
        world.process_at_rank((rank + 1) % size).send(&u[n - 1..]);
        receive.wait();
    });
    world.all_reduce_into(&u[0], &mut peak, SystemOperation::max());
    for i in (0..n).rev() {
        let left = if i == 0 { before[0] } else { u[i - 1] };
        u[i] += rate * (left * peak - u[i]).sin();
    }
}

/// Each rank has its own schedule, so a message that was sent again would find nobody to take it.
#[differentiate(tangent, adjoint, tangents, hvp, constant(world))]
fn marked(world: &World, x: &[f64]) -> f64 {
    let (mut u, snapshots) = (x.to_vec(), 1 + 3 * world.rank() as usize);
    #[differentiate(checkpoint(snapshots = snapshots))]
    for _ in 0..12 {
        step(world, &mut u, 0.1 * x[0]);
    }
    u.iter().map(|u| u * u).sum()
}

#[differentiate(tangent, adjoint, constant(world))]
fn unmarked(world: &World, x: &[f64]) -> f64 {
    let mut u = x.to_vec();
    for _ in 0..x.len() {
        step(world, &mut u, 0.01);
    }
    u.iter().map(|u| u * u).sum()
}

#[differentiate]
mod nested {
    use crate::oracle::World;
    use mpi::collective::SystemOperation;
    use mpi::traits::*;

    #[differentiate(gradient, constant(world))]
    fn potential(world: &World, x: f64) -> f64 {
        let mut sum = 0.0;
        world.all_reduce_into(&x.sin(), &mut sum, SystemOperation::sum());
        let next = world.process_at_rank((world.rank() + 1) % world.size());
        let (other, _): (f64, _) = mpi::point_to_point::send_receive(&(sum * x), &next, &world.any_process());
        other * x * x
    }

    #[differentiate(tangent, adjoint, constant(world))]
    pub fn force(world: &World, x: &[f64]) -> f64 {
        potential_gradient(world, x[0] * x[1]).1 * x[2]
    }
}

#[test]
fn callees() {
    on_ranks(&[2, 4], |world| {
        hold! { world, 5;
            distant::delegated: distant::delegated_tangent, distant::delegated_adjoint;
            tree::recursive: tree::recursive_tangent, tree::recursive_adjoint;
            methods: methods_tangent, methods_adjoint;
        }
    });
}

#[test]
fn derivatives_of_derivatives() {
    on_ranks(&[3], |world| {
        let (x, dx) = ([0.5, f64::from(1 + world.rank()), 2.0], [1.0, -0.5, f64::from(world.rank())]);
        let moved = |by: f64| nested::force(world, &[0, 1, 2].map(|k| x[k] + by * dx[k]));
        let (_, slope) = nested::force_tangent(world, &x, &dx);
        assert_relative_eq!(slope, (moved(1e-6) - moved(-1e-6)) / 2e-6, max_relative = 1e-7);
        let mut gradient = [0.0; 3];
        nested::force_adjoint(world, &x, &mut gradient, 1.0);
        let own = gradient.iter().zip(dx).map(|(g, dx)| g * dx).sum();
        assert_relative_eq!(total(world, own), total(world, slope), max_relative = 1e-12);
    });
}

#[test]
fn checkpoints_replay_messages() {
    on_ranks(&[1, 3], |world| {
        hold!(world, 5; marked: marked_tangent, marked_adjoint, marked_tangents, marked_hvp;);
        let budget = 400_000;
        tape::set_budget((world.rank() == 0).then_some(budget));
        tape::release();
        hold!(world, 300; unmarked: unmarked_tangent, unmarked_adjoint;);
        assert_eq!(tape::peak_bytes() <= budget, world.rank() == 0);
    });
}

#[derive(Clone, Default, Differentiable, Equivalence)]
struct Body {
    position: [f64; 2],
    label: i32,
    mass: f32,
}

#[differentiate(gradient, constant(world))]
fn moment(world: &World, x: f64) -> f64 {
    let own = Body { position: [x, x * x], label: world.rank(), mass: x as f32 };
    let mut all = vec![Body::default(); 2];
    world.all_gather_into(&own, &mut all[..]);
    let other = world.process_at_rank(1 - world.rank());
    other.send(&all[..1]);
    other.receive_into(&mut all[0]);
    all.iter().map(|body| body.position[1] * f64::from(body.mass) * f64::from(1 + body.label)).sum()
}

#[test]
fn structs_travel_whole() {
    on_ranks(&[2], |world| {
        let (x, slope) = [(2.0, 24.0), (3.0, 108.0)][world.rank() as usize];
        assert_eq!(moment_gradient(world, x), (62.0, slope));
    });
}
