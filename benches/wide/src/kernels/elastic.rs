//! The neo-Hookean energy of a triangle mesh. Its gradient assembles the nodal forces.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(nodes))]
    pub fn energy(nodes: &[[f64; 2]], rest: &[[f64; 2]], triangles: &[[usize; 3]]) -> f64 {
        let mut total = 0.0;
        for &[a, b, c] in triangles {
            let (m, s) = (edges(rest[a], rest[b], rest[c]), edges(nodes[a], nodes[b], nodes[c]));
            let det = m[0][0] * m[1][1] - m[0][1] * m[1][0];
            let inverse = [[m[1][1] / det, -m[0][1] / det], [-m[1][0] / det, m[0][0] / det]];
            let mut f = [[0.0; 2]; 2];
            let mut stretch = 0.0;
            for i in 0..2 {
                for j in 0..2 {
                    f[i][j] = s[i][0] * inverse[0][j] + s[i][1] * inverse[1][j];
                    stretch += f[i][j] * f[i][j];
                }
            }
            let log_volume = (f[0][0] * f[1][1] - f[0][1] * f[1][0]).ln();
            total += 0.5 * det * (0.5 * (stretch - 2.0) - log_volume + 2.0 * log_volume * log_volume);
        }
        total
    }

    fn edges(a: [f64; 2], b: [f64; 2], c: [f64; 2]) -> [[f64; 2]; 2] {
        [[b[0] - a[0], c[0] - a[0]], [b[1] - a[1], c[1] - a[1]]]
    }
}

pub fn case(size: Size) -> Case {
    let n = size.pick(6, 150);
    let rest: Vec<_> = (0..n * n).map(|k| [(k % n) as f64, (k / n) as f64]).collect();
    let corners = (0..n * (n - 1)).filter(|k| k % n != n - 1);
    let triangles: Vec<_> = corners.flat_map(|k| [[k, k + 1, k + n], [k + 1, k + n + 1, k + n]]).collect();
    let mut x = Random(2).vector(2 * n * n, -0.1..0.1);
    x.iter_mut().zip(rest.as_flattened()).for_each(|(moved, at)| *moved += at);
    case!(format!("{} triangles", triangles.len()), elastic::{energy, energy_tangent, energy_adjoint}(x, &rest, &triangles))
}
