//! What nalgebra and ndarray cost: matrix rules beside the plain call, and library types beside std's.

#[path = "support/timing.rs"]
mod timing;

use differentiate::{Differentiable, differentiate};
use nalgebra::{DMatrix, DVector, Matrix3, Vector3};
use ndarray::Array2;
use std::hint::black_box;
use timing::{fastest, time};

#[differentiate]
fn product(a: &DMatrix<f64>, b: &DMatrix<f64>) -> f64 {
    (a * b).norm_squared()
}

#[differentiate]
fn dot(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    a.dot(b).mapv(|x| x * x).sum()
}

#[differentiate]
fn lu(a: &DMatrix<f64>, b: &DVector<f64>) -> f64 {
    a.clone().lu().solve(b).unwrap().norm_squared()
}

#[differentiate]
fn cholesky(a: &DMatrix<f64>, b: &DVector<f64>) -> f64 {
    a.clone().cholesky().unwrap().solve(b).norm_squared()
}

/// The elastic energy of a strip of triangles under a linear map.
mod strip {
    use super::differentiate;
    use nalgebra::{Matrix3, Vector3};

    #[differentiate]
    pub fn typed(points: &[Vector3<f64>], map: &Matrix3<f64>) -> f64 {
        let mut total = 0.0;
        for i in 2..points.len() {
            let (u, v) = (map * (points[i] - points[i - 2]), map * (points[i - 1] - points[i - 2]));
            total += (u.cross(&v).norm() - 1.0).powi(2) + u.dot(&v);
        }
        total
    }

    #[differentiate]
    pub fn plain(points: &[[f64; 3]], map: &[[f64; 3]; 3]) -> f64 {
        let dot = |u: [f64; 3], v: [f64; 3]| u[0] * v[0] + u[1] * v[1] + u[2] * v[2];
        let edge = |to: [f64; 3], from: [f64; 3]| {
            let step = [to[0] - from[0], to[1] - from[1], to[2] - from[2]];
            [dot(map[0], step), dot(map[1], step), dot(map[2], step)]
        };
        let mut total = 0.0;
        for i in 2..points.len() {
            let (u, v) = (edge(points[i], points[i - 2]), edge(points[i - 1], points[i - 2]));
            let normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
            total += (dot(normal, normal).sqrt() - 1.0).powi(2) + dot(u, v);
        }
        total
    }
}

/// The area of a surface over a grid, by index loops.
mod surface {
    use super::differentiate;
    use ndarray::Array2;

    #[differentiate]
    pub fn typed(z: &Array2<f64>) -> f64 {
        let mut total = 0.0;
        for i in 1..z.nrows() {
            for j in 1..z.ncols() {
                let (down, across) = (z[[i, j]] - z[[i - 1, j]], z[[i, j]] - z[[i, j - 1]]);
                total += (1.0 + down * down + across * across).sqrt();
            }
        }
        total
    }

    #[differentiate]
    pub fn plain(z: &[f64], n: usize) -> f64 {
        let mut total = 0.0;
        for i in 1..n {
            for j in 1..n {
                let (down, across) = (z[i * n + j] - z[(i - 1) * n + j], z[i * n + j] - z[i * n + j - 1]);
                total += (1.0 + down * down + across * across).sqrt();
            }
        }
        total
    }
}

fn noise(len: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.f64() - 0.5).collect()
}

/// Prints the baseline's time, and the others as multiples of it.
fn row(name: &str, baseline: f64, others: &[f64]) {
    print!("{name:32}{:>10}", time(baseline));
    others.iter().for_each(|other| print!("{:>9.2}x", other / baseline));
    println!();
}

macro_rules! rule {
    ($plain:ident, $tangent:ident, $adjoint:ident, $n:expr, $a:expr, $b:expr) => {{
        let (a, b) = black_box((&$a, &$b));
        let (mut da, mut db) = (a.zero_like(), b.zero_like());
        let plain = fastest(|| _ = black_box($plain(a, b)));
        let tangent = fastest(|| _ = black_box($tangent(a, a, b, b)));
        let adjoint = fastest(|| _ = black_box($adjoint(a, &mut da, b, &mut db, 1.0)));
        row(&format!("{} {}", stringify!($plain), $n), plain, &[tangent, adjoint]);
    }};
}

fn rules(n: usize) {
    let (square, column) = (DMatrix::from_vec(n, n, noise(n * n)), DVector::from_vec(noise(n)));
    let definite = &square * square.transpose() + DMatrix::identity(n, n);
    let array = Array2::from_shape_vec((n, n), noise(n * n)).unwrap();
    rule!(product, product_tangent, product_adjoint, n, square, definite);
    rule!(dot, dot_tangent, dot_adjoint, n, array, array);
    rule!(lu, lu_tangent, lu_adjoint, n, square, column);
    rule!(cholesky, cholesky_tangent, cholesky_adjoint, n, definite, column);
}

fn small_vectors(n: usize) {
    let arrays: Vec<_> = noise(3 * n).chunks(3).map(|xyz| [xyz[0], xyz[1], xyz[2]]).collect();
    let vectors: Vec<_> = arrays.iter().map(|&xyz| Vector3::from(xyz)).collect();
    let rows = [arrays[0], arrays[1], arrays[2]];
    let matrix = Matrix3::from(rows).transpose();
    let (x, m, y, k) = black_box((&arrays, &rows, &vectors, &matrix));
    let (mut dx, mut dm, mut dy, mut dk) = (x.zero_like(), m.zero_like(), y.zero_like(), k.zero_like());
    row(
        &format!("Vector3 {n} tangent"),
        fastest(|| _ = black_box(strip::plain_tangent(x, x, m, m))),
        &[fastest(|| _ = black_box(strip::typed_tangent(y, y, k, k)))],
    );
    row(
        &format!("Vector3 {n} adjoint"),
        fastest(|| _ = black_box(strip::plain_adjoint(x, &mut dx, m, &mut dm, 1.0))),
        &[fastest(|| _ = black_box(strip::typed_adjoint(y, &mut dy, k, &mut dk, 1.0)))],
    );
}

fn index_loops(n: usize) {
    let array = Array2::from_shape_vec((n, n), noise(n * n)).unwrap();
    let (x, y, n) = black_box((array.as_slice().unwrap(), &array, n));
    let (mut dx, mut dy) = (vec![0.0; n * n], y.zero_like());
    row(
        &format!("Array2 {n} tangent"),
        fastest(|| _ = black_box(surface::plain_tangent(x, x, n))),
        &[fastest(|| _ = black_box(surface::typed_tangent(y, y)))],
    );
    row(
        &format!("Array2 {n} adjoint"),
        fastest(|| _ = black_box(surface::plain_adjoint(x, &mut dx, n, 1.0))),
        &[fastest(|| _ = black_box(surface::typed_adjoint(y, &mut dy, 1.0)))],
    );
}

fn main() {
    // `cargo test --all-targets` runs this too, unoptimised and without the flag.
    if std::env::args().all(|arg| arg != "--bench") {
        return;
    }
    println!("{:32}{:>10}{:>10}{:>10}", "matrix rules", "plain", "tangent", "adjoint");
    [7, 61, 500].into_iter().for_each(rules);
    println!("\n{:32}{:>10}{:>10}", "the same code", "on std", "library");
    [3, 50, 10_007].into_iter().for_each(small_vectors);
    [5, 43, 1001].into_iter().for_each(index_loops);
}
