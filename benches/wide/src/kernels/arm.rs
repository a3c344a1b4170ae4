//! The potential energy of a chain of rigid links and its tip's distance from a target, by its joint angles.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(angles))]
    pub fn cost(angles: &[f64], axes: &[[f64; 3]], links: &[[f64; 3]]) -> f64 {
        let mut orientation = (1.0, [0.0; 3]);
        let mut tip = [0.0; 3];
        let mut potential = 0.0;
        for (k, &angle) in angles.iter().enumerate() {
            let (sin, cos) = ((0.5 * angle).sin(), (0.5 * angle).cos());
            orientation = compose(orientation, (cos, axes[k].map(|a| a * sin)));
            let link = rotate(orientation, links[k]);
            potential += 9.81 * (tip[2] + 0.5 * link[2]);
            tip = [tip[0] + link[0], tip[1] + link[1], tip[2] + link[2]];
        }
        potential + (tip[0] - 1.0).powi(2) + tip[1].powi(2) + tip[2].powi(2)
    }

    type Quaternion = (f64, [f64; 3]);

    fn compose((s, u): Quaternion, (t, v): Quaternion) -> Quaternion {
        let w = cross(u, v);
        (s * t - u[0] * v[0] - u[1] * v[1] - u[2] * v[2], std::array::from_fn(|i| s * v[i] + t * u[i] + w[i]))
    }

    fn rotate((s, u): Quaternion, v: [f64; 3]) -> [f64; 3] {
        let t = cross(u, v).map(|c| 2.0 * c);
        let w = cross(u, t);
        std::array::from_fn(|i| v[i] + s * t[i] + w[i])
    }

    fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
        [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
    }
}

pub fn case(size: Size) -> Case {
    let n = size.pick(7, 1000);
    let x = Random(2).vector(n, -1.5..1.5);
    let axes: Vec<_> = (0..n).map(|k| [[0.0, 0.6, 0.8], [1.0, 0.0, 0.0], [0.6, -0.8, 0.0]][k % 3]).collect();
    let links = Random(3).vector(3 * n, 0.0..0.3).as_chunks::<3>().0.to_vec();
    case!(format!("{n} joints"), arm::{cost, cost_tangent, cost_adjoint}(x, &axes, &links))
}
