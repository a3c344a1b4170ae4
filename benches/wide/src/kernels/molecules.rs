//! The Lennard-Jones energy of a cluster, with a cutoff.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint)]
    pub fn energy(atoms: &[[f64; 3]]) -> f64 {
        let mut total = 0.0;
        for i in 0..atoms.len() {
            for j in i + 1..atoms.len() {
                let mut r2 = 0.0;
                for k in 0..3 {
                    let d = atoms[i][k] - atoms[j][k];
                    r2 += d * d;
                }
                if r2 < 36.0 {
                    let s6 = 1.0 / (r2 * r2 * r2);
                    total += 4.0 * s6 * (s6 - 1.0);
                }
            }
        }
        total
    }
}

pub fn case(size: Size) -> Case {
    let side = size.pick(3usize, 10);
    let mut x = Random(2).vector(3 * side.pow(3), -0.1..0.1);
    for (k, coordinate) in x.iter_mut().enumerate() {
        *coordinate += 1.1 * (k / 3 / side.pow(k as u32 % 3) % side) as f64;
    }
    case!(format!("{} atoms", side.pow(3)), molecules::{energy, energy_tangent, energy_adjoint}(x))
}
