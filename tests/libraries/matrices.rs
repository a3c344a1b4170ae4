//! nalgebra's matrices.

use crate::{check_hvp, noise};
use differentiate::{Differentiable, differentiate};
use nalgebra::{
    Cholesky, DMatrix, DVector, Matrix2, Matrix2x3, Matrix3, Matrix4, RowVector3, SMatrix, SVector, Vector2,
    Vector3, Vector4, dmatrix, dvector, matrix, vector,
};

fn dense(rows: usize, cols: usize, seed: u32) -> DMatrix<f64> {
    DMatrix::from_vec(rows, cols, noise(rows * cols, seed))
}

fn column(len: usize, seed: u32) -> DVector<f64> {
    DVector::from_vec(noise(len, seed))
}

#[test]
fn fixed_sizes() {
    #[differentiate(check)]
    fn f(m: &Matrix3<f64>, v: Vector3<f64>, k: f64) -> Vec<f64> {
        let w = vector![k, v.z, m.m12];
        let mut u = m * v + 2.0 * v.cross(&w) - w / k;
        u += m.column(1);
        u -= -m.row(2).transpose();
        u *= k;
        u.y = u[0] * m[(2, 1)];
        let square = m * m.transpose() + Matrix3::from_diagonal(&w) + v * w.transpose() + v.cross_matrix();
        let small = matrix![k, v.x; v.y, 2.0] * Matrix2::identity()
            + Matrix2x3::from_fn(|i, j| m[(j, i)]).fixed_columns::<2>(1);
        let (four, pair) = (v.push(k), Vector2::from([k, v.x]));
        let mut all = vec![
            u.norm(),
            square.norm(),
            square.trace(),
            square.determinant(),
            small.determinant(),
            four.dot(&four),
        ];
        all.extend([
            pair.perp(&w.xy()),
            pair.dot(&w.xy()),
            u.angle(&v),
            u.metric_distance(&v),
            u.lp_norm(3),
            square.variance(),
        ]);
        all.extend([
            square.max(),
            square.amin(),
            square.mean(),
            u.product(),
            (RowVector3::new(k, 1.0, k) * u).x,
        ]);
        all.extend(square.try_inverse().unwrap().iter().chain(&small.try_inverse().unwrap()));
        all.extend(
            u.normalize().lerp(&v, k).component_mul(&w).add_scalar(k).abs().cap_magnitude(0.5).as_slice(),
        );
        all.extend(
            (square.row_sum().transpose() + square.column_mean() + square.tr_mul(&u) + Vector3::y()).iter(),
        );
        all.extend(Matrix3::from_columns(&[u, v, w]).symmetric_part().map(f64::sin).iter());
        all
    }
    f_check(&Matrix3::from_vec(noise(9, 0)), Vector3::from_vec(noise(3, 1)), 0.7).unwrap();
}

#[test]
fn larger_fixed_sizes() {
    #[differentiate(check)]
    fn f(m: &SMatrix<f64, 9, 4>, v: &Vector4<f64>) -> (SVector<f64, 9>, Matrix4<f64>, [f64; 3]) {
        let (gram, image) = (m.transpose() * m, m * v);
        let head = image.fixed_rows::<6>(1);
        (
            image / image.norm(),
            gram.try_inverse().unwrap(),
            [gram.determinant(), head.norm(), gram.lu().determinant()],
        )
    }
    f_check(&SMatrix::from_vec(noise(36, 0)), &Vector4::from_vec(noise(4, 1))).unwrap();
}

#[test]
fn a_generic_size() {
    #[differentiate(check)]
    fn f<const N: usize>(m: &SMatrix<f64, N, N>, v: &SVector<f64, N>) -> f64 {
        let mut u = *v;
        for _ in 0..3 {
            u = (m * u).normalize() + SVector::<f64, N>::from_element(v[0]);
        }
        u.dot(v) * m.try_inverse().unwrap().trace()
    }
    f_check::<2>(&SMatrix::from_vec(noise(4, 0)), &SVector::from_vec(noise(2, 1))).unwrap();
    f_check::<4>(&SMatrix::from_vec(noise(16, 0)), &SVector::from_vec(noise(4, 1))).unwrap();
    f_check::<9>(&SMatrix::from_vec(noise(81, 0)), &SVector::from_vec(noise(9, 1))).unwrap();
}

#[test]
fn dynamic_sizes() {
    #[differentiate(check)]
    fn f(a: &DMatrix<f64>, b: &DMatrix<f64>, x: DVector<f64>) -> (DMatrix<f64>, DVector<f64>, f64) {
        let mut c = a * b - DMatrix::from_fn(a.nrows(), b.ncols(), |i, j| x[j] * i as f64);
        let mut y = DVector::zeros(c.nrows());
        for _ in 0..2 {
            y += &c * &x;
            c = &c * 0.5 + &y * x.transpose();
        }
        for (j, mut column) in c.column_iter_mut().enumerate() {
            column *= x[j].cos();
        }
        for i in 0..c.nrows() {
            for j in 0..c.ncols() {
                c[(i, j)] += y[i].sin() * x[j];
            }
        }
        let extra = (dmatrix![1.0, y.sum(); 2.0, x.mean()] * dvector![y.norm(), c.norm_squared()]).sum();
        (c, y.map(|y| y * extra.sin()), extra)
    }
    for (rows, inner, cols) in [(0, 0, 0), (2, 0, 3), (1, 1, 1), (3, 4, 2), (7, 6, 9), (35, 2, 3)] {
        let scaled = |m: DMatrix<f64>| m * 0.2;
        let outcome = f_check(&scaled(dense(rows, inner, 0)), &dense(inner, cols, 1), column(cols, 2) * 0.3);
        assert!(outcome.is_ok() || rows == 0 && !outcome.as_ref().unwrap_err().is_mismatch(), "{outcome:?}");
    }
}

#[test]
fn solves_and_decompositions() {
    #[differentiate(check)]
    fn f(a: &DMatrix<f64>, b: &DMatrix<f64>) -> Option<(Vec<DMatrix<f64>>, [f64; 4])> {
        let side = a.nrows();
        let (lu, shifted) = (a.clone().lu(), a + DMatrix::identity(side, side) * 3.0);
        let cholesky = Cholesky::new(shifted.clone() + DMatrix::identity(side, side) * 3.0)?;
        let mut all = vec![
            lu.solve(b)?,
            lu.try_inverse()?,
            a.clone().try_inverse()?,
            cholesky.solve(b),
            cholesky.l(),
            cholesky.inverse(),
        ];
        all.extend([shifted.solve_lower_triangular(b)?, shifted.solve_upper_triangular(b)?]);
        all.extend([shifted.tr_solve_lower_triangular(b)?, shifted.tr_solve_upper_triangular(b)?]);
        Some((all, [a.determinant(), lu.determinant(), cholesky.determinant(), cholesky.ln_determinant()]))
    }
    for side in [1, 2, 4, 7] {
        f_check(&dense(side, side, 3), &dense(side, 2, 1)).unwrap();
    }
    assert!(
        f_adjoint(
            &DMatrix::zeros(5, 5),
            &mut DMatrix::zeros(5, 5),
            &dense(5, 1, 0),
            &mut dense(5, 1, 0),
            (Vec::new(), [1.0; 4])
        )
        .is_none()
    );
}

#[test]
fn a_singular_matrix_has_a_determinant_with_a_slope() {
    #[differentiate(gradient)]
    fn f(a: &DMatrix<f64>) -> f64 {
        a.determinant()
    }
    let (value, gradient) = f_gradient(&DMatrix::from_diagonal(&dvector![2.0, 3.0, 0.0, 1.0, 4.0]));
    assert_eq!((value, gradient[(2, 2)], gradient.sum()), (0.0, 24.0, 24.0));
}

#[test]
fn second_derivatives_go_through_the_matrix_rules() {
    #[differentiate(hvp)]
    fn f(x: &[f64]) -> f64 {
        let a = DMatrix::from_column_slice(6, 6, x);
        let gram = &a * a.transpose() + DMatrix::identity(6, 6);
        let (y, cholesky) = (a.column(0).into_owned(), gram.clone().cholesky().unwrap());
        let inverse = gram.clone().try_inverse().unwrap();
        y.dot(&cholesky.solve(&y))
            + cholesky.ln_determinant()
            + inverse.trace()
            + a.determinant()
            + gram.lu().solve(&y).unwrap().norm()
    }
    check_hvp(&noise(36, 2), f_hvp);
}

#[test]
fn fields_slices_and_outputs() {
    #[derive(Clone, Differentiable)]
    struct Filter {
        state: DVector<f64>,
        covariance: DMatrix<f64>,
        bias: Vector2<f64>,
    }
    #[differentiate]
    impl Filter {
        #[differentiate(check, jacobian, tangents)]
        fn update(&mut self, readings: &[Vector2<f64>], sensor: &DMatrix<f64>) -> Vector2<f64> {
            for reading in readings {
                let innovation = reading - self.bias - sensor * &self.state;
                let spread = sensor * &self.covariance * sensor.transpose() + DMatrix::identity(2, 2);
                let gain = &self.covariance * sensor.transpose() * spread.try_inverse().unwrap();
                self.state += &gain * innovation;
                self.covariance = &self.covariance - gain * sensor * &self.covariance;
            }
            readings.iter().map(|reading| reading * self.state[0]).sum()
        }
    }
    let mut filter =
        Filter { state: column(3, 0), covariance: DMatrix::identity(3, 3), bias: vector![0.1, 0.2] };
    let (readings, sensor) = ([vector![0.5, 1.0], vector![-0.3, 0.4]], dense(2, 3, 1));
    filter.update_check(&readings, &sensor).unwrap();
    let (_, jacobian) = filter.update_jacobian(&readings, &sensor);
    assert_eq!((jacobian.nrows(), jacobian.ncols(), jacobian[(12, 12)]), (16, 24, 1.0));
}

#[test]
fn constant_code_may_use_methods_that_have_no_model() {
    const GRAVITY: Vector3<f64> = Vector3::new(0.0, 0.0, -9.0);
    fn wind(time: f64) -> Vector3<f64> {
        Vector3::x() * time
    }
    #[differentiate(check, wrt(x))]
    fn f(x: &Vector3<f64>, data: &DMatrix<f64>) -> f64 {
        let largest: f64 = data.clone().svd(false, false).singular_values[0];
        let pivot = data.column(0).iamax();
        let upper: DMatrix<f64> = data.clone().lu().u();
        (upper * (x + GRAVITY - wind(2.0)))[pivot] * largest
    }
    f_check(&vector![0.1, 0.2, 0.3], &dense(3, 3, 0)).unwrap();
}

#[test]
fn a_norm_has_no_slope_at_zero() {
    #[differentiate(gradient)]
    fn f(v: Vector3<f64>, w: &DVector<f64>) -> f64 {
        v.norm() + w.norm()
    }
    assert_eq!(
        f_gradient(Vector3::zeros(), &DVector::zeros(9)),
        (0.0, (Vector3::zeros(), DVector::zeros(9)))
    );
}

#[test]
#[should_panic = "`a` has shape [2, 3], but its shadow has shape [3, 2]"]
fn shapes_are_checked() {
    #[differentiate]
    fn f(a: &DMatrix<f64>) -> f64 {
        a.sum()
    }
    f_adjoint(&dense(2, 3, 0), &mut dense(3, 2, 0), 1.0);
}

#[test]
fn matrices_are_snapshotted_by_checkpoints() {
    #[differentiate(check)]
    fn f(a: &DMatrix<f64>, start: &DVector<f64>) -> f64 {
        let mut state = start.clone();
        #[differentiate(checkpoint(snapshots = 2))]
        for _ in 0..6 {
            state = (a * &state).map(f64::sin);
        }
        state.norm()
    }
    f_check(&DMatrix::from_vec(7, 7, noise(49, 0)), &DVector::from_vec(noise(7, 1))).unwrap();
}

#[test]
fn matrices_are_the_state_of_a_fixed_point_and_are_logged() {
    fn drawn(step: usize) -> DVector<f64> {
        DVector::from_fn(step % 3 + 1, |row, _| (row + step) as f64)
    }
    #[differentiate(check)]
    fn f(a: &DMatrix<f64>, b: &DVector<f64>) -> f64 {
        let mut state = DVector::zeros(b.len());
        #[differentiate(fixed_point)]
        for _ in 0..80 {
            state = (a * &state * 0.1 + b).map(f64::sin);
        }
        #[differentiate(checkpoint(snapshots = 2))]
        for step in 0..5 {
            let push: DVector<f64> = drawn(step);
            state = (&state * push.sum()).map(f64::sin);
        }
        state.norm()
    }
    f_check(&DMatrix::from_vec(7, 7, noise(49, 0)), &DVector::from_vec(noise(7, 1))).unwrap();
}

#[test]
fn rows_and_columns_move() {
    #[differentiate(check)]
    fn f(a: &DMatrix<f64>, v: &DVector<f64>, k: f64) -> Vec<f64> {
        let mut b = a.clone().remove_row(1).insert_column(2, k).remove_columns(0, 2).insert_rows(1, 2, k * k);
        b.swap_rows(0, 3);
        b.swap_columns(0, 1);
        b.swap((0, 1), (2, 0));
        b.fill_row(1, v[0]);
        b.set_diagonal(&v.rows(1, 3));
        let mut c = b.clone().resize(3, 4, k).remove_column(0).insert_row(3, 1.0);
        c.fill_column(1, k.sin());
        let (fixed, (most, top)) = (a.clone().fixed_resize::<2, 5>(k), v.argmax());
        let mut all = vec![top * v[most], v.argmin().1, v[v.imax()], v[v.imin()], v[v.iamax()]];
        all.extend(b.iter().chain(&c).chain(&fixed).chain(&v.push(k)).chain(&a.row_variance()));
        all.extend(a.select_rows(&[2, 0, 2]).select_columns(&[3, 1]).iter().chain(&a.kronecker(v)));
        all.extend(a.inf(&a.map(|x| x * k)).iter().chain(&a.sup(&-a).cast::<f64>()));
        all
    }
    f_check(&dense(4, 4, 0), &column(4, 1), 0.7).unwrap();
}

#[test]
fn products_in_place_and_powers() {
    #[differentiate(check)]
    fn f(a: &DMatrix<f64>, v: &DVector<f64>, k: f64, own: f64) -> Vec<f64> {
        let (mut y, mut z, mut b, mut c) = (v.clone(), v.clone(), a.transpose(), a.clone());
        y.gemv(k, a, v, own);
        z.gemv_tr(k, a, &y, own);
        b.ger(k, &y, &z, own);
        c.gemm(k, a, &b, own);
        c.mul_to(a, &mut b);
        let small = a.fixed_view::<2, 2>(0, 0).into_owned();
        let powers = [0, 1, 2, 5, 6].map(|exponent| small.pow(exponent).sum());
        b.iter().chain(&c).chain(&a.pow(3)).chain(&powers).copied().collect()
    }
    for (side, own) in [(2, 0.4), (3, 0.0), (9, 0.4), (7, 0.0)] {
        f_check(&(dense(side, side, 0) * 0.5), &column(side, 1), 0.7, own).unwrap();
    }
}

#[test]
fn symmetric_eigenproblems() {
    #[differentiate(check, hvp)]
    fn f(x: &[f64]) -> f64 {
        let side = x.len().isqrt();
        let eigen = DMatrix::from_column_slice(side, side, x).symmetric_eigen();
        let waves = DMatrix::from_diagonal(&eigen.eigenvalues.map(f64::sin));
        let small = Matrix3::from_column_slice(&x[..9]).symmetric_eigenvalues();
        (&eigen.eigenvectors * waves * eigen.eigenvectors.transpose())[(0, 1)] + small.max() * small.min()
    }
    for side in [3, 4, 9] {
        f_check(&noise(side * side, 0)).unwrap();
        check_hvp(&noise(side * side, 0), f_hvp);
    }

    #[differentiate(gradient)]
    fn squares(a: &Matrix2<f64>) -> f64 {
        a.symmetric_eigenvalues().norm_squared()
    }
    assert_eq!(squares_gradient(&(Matrix2::identity() * 3.0)), (18.0, Matrix2::identity() * 6.0));
}
