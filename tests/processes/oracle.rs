//! Holds derivatives against differences of the plain function, in which all ranks move their inputs at once.

use approx::assert_relative_eq;
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

pub type World = SimpleCommunicator;

type Tangent = fn(&World, &[f64], &[f64]) -> (f64, f64);
type Tangents = fn(&World, &[f64], [&[f64]; 2]) -> (f64, [f64; 2]);
type Hvp = fn(&World, &[f64], &[f64]) -> (f64, Vec<f64>, Vec<f64>);

pub struct Case {
    pub name: &'static str,
    pub plain: fn(&World, &[f64]) -> f64,
    pub tangent: Tangent,
    pub adjoint: fn(&World, &[f64], &mut [f64], f64) -> f64,
    pub tangents: Option<Tangents>,
    pub hvp: Option<Hvp>,
}

/// Checks functions `fn(&World, &[f64]) -> f64`, each with the names of its derivatives.
macro_rules! hold {
    ($world:expr, $len:expr; $($plain:path: $tangent:path, $adjoint:path $(, $tangents:path, $hvp:path)?;)*) => {$(
        $crate::oracle::Case {
            name: stringify!($plain),
            plain: $plain,
            tangent: $tangent,
            adjoint: $adjoint,
            tangents: [$({ let it: fn(&_, &[f64], [&[f64]; 2]) -> _ = |w, x, dx| $tangents(w, x, dx); it })?].into_iter().next(),
            hvp: [$($hvp as fn(&_, &[f64], &[f64]) -> _)?].into_iter().next(),
        }
        .check($world, $len);
    )*};
}
pub(crate) use hold;

pub fn total(world: &World, term: f64) -> f64 {
    let mut sum = 0.0;
    world.all_reduce_into(&term, &mut sum, SystemOperation::sum());
    sum
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Case {
    /// Barriers keep a receive from any source within its call.
    pub fn check(&self, world: &World, len: usize) {
        println!("{}", self.name);
        let mut random = fastrand::Rng::with_seed(world.rank() as u64);
        let [x, dx] = [(); 2].map(|()| (0..len).map(|_| random.f64() + 0.25).collect::<Vec<_>>());
        let (seed, step) = (random.f64() + 0.5, 1e-6);
        let moved = |by: f64| x.iter().zip(&dx).map(|(x, dx)| x + by * dx).collect::<Vec<_>>();
        let plain = |x: &[f64]| ((self.plain)(world, x), world.barrier()).0;
        let adjoint = |x: &[f64], seed: f64| {
            let mut gradient = vec![0.0; len];
            ((self.adjoint)(world, x, &mut gradient, seed), gradient, world.barrier())
        };

        let ((value, slope), ()) = ((self.tangent)(world, &x, &dx), world.barrier());
        assert_eq!(value, plain(&x));
        let difference = (plain(&moved(step)) - plain(&moved(-step))) / (2.0 * step);
        assert_relative_eq!(slope, difference, max_relative = 1e-6, epsilon = 1e-8);
        assert!(total(world, slope.abs()) > 1e-3);

        let (again, gradient, ()) = adjoint(&x, seed);
        assert_eq!(again, value);
        assert_relative_eq!(
            total(world, dot(&gradient, &dx)),
            total(world, seed * slope),
            max_relative = 1e-12
        );

        if let Some(tangents) = self.tangents {
            let ((_, [first, second]), ()) = (tangents(world, &x, [&dx, &x]), world.barrier());
            assert_relative_eq!(first, slope, max_relative = 1e-12);
            assert_relative_eq!(
                total(world, seed * second),
                total(world, dot(&gradient, &x)),
                max_relative = 1e-12
            );
        }
        if let Some(hvp) = self.hvp {
            let ((_, _, product), ()) = (hvp(world, &x, &dx), world.barrier());
            let [above, below] = [step, -step].map(|by| adjoint(&moved(by), 1.0).1);
            for (product, (above, below)) in product.iter().zip(above.iter().zip(below)) {
                assert_relative_eq!(
                    *product,
                    (above - below) / (2.0 * step),
                    max_relative = 1e-5,
                    epsilon = 1e-6
                );
            }
        }
    }
}
