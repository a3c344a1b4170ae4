//! nalgebra's points, rotations and isometries.

use crate::check_hvp;
use differentiate::differentiate;
use nalgebra::{
    self as na, Isometry2, Isometry3, Matrix3, Matrix4, Point2, Point3, Quaternion, Rotation2, Rotation3,
    Translation3, Unit, UnitQuaternion, Vector2, Vector3, point, vector,
};

#[test]
fn points_and_quaternions() {
    #[differentiate(check)]
    fn f(
        p: Point3<f64>,
        v: &Vector3<f64>,
        q: &UnitQuaternion<f64>,
        k: f64,
    ) -> (Vec<Point3<f64>>, Vec<Vector3<f64>>, Vec<f64>) {
        let (mut moved, axis) = (p + v * k - Vector3::new(k, p.x, 1.0), Unit::new_normalize(*v));
        moved += v;
        let turn =
            UnitQuaternion::from_axis_angle(&axis, k) * UnitQuaternion::from_euler_angles(k, p.y, v.z) / q;
        let free = Quaternion::new(k, p.x, p.y, v.x) * q.into_inner() * 0.5 + turn.quaternion().conjugate();
        let unit = UnitQuaternion::from_quaternion(free) * UnitQuaternion::from_scaled_axis(*v);
        let points = vec![
            turn * moved,
            na::center(&p, &moved),
            Point3::from(v * k),
            point![k, 0.0, v.y] * 2.0,
            unit.inverse_transform_point(&p),
        ];
        let vectors = vec![
            unit * v,
            moved - p,
            unit.scaled_axis(),
            (turn * axis).into_inner(),
            unit.to_rotation_matrix() * v,
            axis.cross(&p.coords),
        ];
        (points, vectors, vec![na::distance(&p, &moved), turn.angle_to(q), unit.w, free.norm(), axis.x])
    }
    f_check(
        point![0.3, -0.5, 0.9],
        &vector![0.7, 0.2, -0.4],
        &UnitQuaternion::from_euler_angles(0.1, 0.2, 0.3),
        0.6,
    )
    .unwrap();
}

#[test]
fn rotations_and_isometries() {
    #[differentiate(check)]
    fn f(
        pose: &Isometry3<f64>,
        r: &Rotation3<f64>,
        v: Vector3<f64>,
        k: f64,
    ) -> (Isometry3<f64>, Vec<Point3<f64>>, Point2<f64>, f64) {
        let (p, step) = (Point3::from(v), Isometry3::new(v, v * k));
        let rotation = Rotation3::new(v)
            * r
            * Rotation3::from_euler_angles(k, v.x, 0.3).inverse()
            * Rotation3::from_axis_angle(&Vector3::z_axis(), k);
        let chain = pose * step.inverse() * Translation3::new(k, 0.0, v.y) * pose.inv_mul(&step);
        let points = vec![
            chain * p,
            rotation * p,
            chain.inverse_transform_point(&p),
            rotation.inverse_transform_point(&p) + chain * v,
        ];
        let flat = Isometry2::new(Vector2::new(k, v.x), v.y);
        (
            chain,
            points,
            Rotation2::new(k) * (flat * flat.inverse().inverse() * p.xy()),
            flat.rotation.angle() + chain.translation.x + rotation[(0, 1)],
        )
    }
    let pose = Isometry3::new(vector![1.0, 2.0, 3.0], vector![0.3, -0.2, 0.1]);
    f_check(&pose, &Rotation3::from_euler_angles(0.4, 0.5, 0.6), vector![0.7, 0.2, -0.4], 0.6).unwrap();
}

#[test]
fn a_rotation_by_nothing_has_its_derivatives() {
    #[differentiate(check, hvp)]
    fn f(x: &[f64]) -> f64 {
        let (v, p) = (Vector3::from_column_slice(x), vector![1.0, 2.0, 3.0]);
        let q = UnitQuaternion::new(v);
        let about = Rotation3::from_axis_angle(&Vector3::y_axis(), x[0]);
        (q * p + Rotation3::new(v) * p + about * p + q.scaled_axis()).dot(&vector![0.5, -1.0, 2.0])
    }
    f_check(&[0.0; 3]).unwrap();
    check_hvp(&[0.0; 3], f_hvp);
}

#[test]
fn homogeneous_coordinates() {
    #[differentiate(check)]
    fn f(p: Point3<f64>, v: Vector3<f64>, k: f64) -> Vec<f64> {
        let space = Matrix4::new_translation(&v)
            * Matrix4::from_euler_angles(k, v.x, 0.2)
            * Matrix4::new_rotation(v)
            * Matrix4::from_axis_angle(&Vector3::x_axis(), k)
            * Matrix4::new_nonuniform_scaling(&p.coords)
            * Isometry3::new(p.coords, v).to_homogeneous()
            * Translation3::from(v).to_homogeneous();
        let plane =
            Matrix3::new_rotation(k) * Matrix3::new_scaling(k) * Isometry2::new(v.xy(), k).to_matrix();
        let mut lens = space;
        lens.m43 = k;
        let back = Point3::from_homogeneous(lens * (p.to_homogeneous() + v.to_homogeneous())).unwrap();
        let mut all = Vec::new();
        all.extend(
            space.transform_point(&p).iter().chain(lens.transform_point(&p).iter()).chain(back.iter()),
        );
        all.extend(space.transform_vector(&v).iter().chain(&lens.transform_vector(&v)));
        all.extend(plane.transform_point(&p.xy()).iter());
        all
    }
    f_check(point![0.3, -0.8, 0.5], vector![0.9, 0.2, -0.4], 0.7).unwrap();
}

#[test]
fn orientations() {
    #[differentiate(check)]
    fn f(a: Vector3<f64>, b: Vector3<f64>, k: f64) -> Vec<f64> {
        let (matrix, q, up) = (Rotation3::new(a), UnitQuaternion::new(b), Vector3::y());
        let turns = [
            UnitQuaternion::from_rotation_matrix(&matrix),
            UnitQuaternion::rotation_between(&a, &b).unwrap(),
            UnitQuaternion::new(a).slerp(&q, k),
            UnitQuaternion::new(a).nlerp(&q, k),
        ];
        let (eye, target) = (Point3::from(a), Point3::from(b));
        let seen =
            Isometry3::look_at_rh(&eye, &target, &up) * (Isometry3::face_towards(&target, &-eye, &up) * eye);
        let (roll, pitch, yaw) = q.euler_angles();
        let mut all = vec![roll, pitch, yaw, matrix.angle(), q.axis().unwrap().x];
        turns.iter().for_each(|turn| all.extend(&turn.coords));
        all.extend(seen.iter().chain(&matrix.scaled_axis()));
        all.extend(Rotation3::rotation_between(&a, &b).unwrap().matrix());
        all
    }
    for a in [[0.3, -0.8, 0.5], [2.9, 0.2, 0.3], [0.2, 2.9, 0.3], [0.3, 0.2, -2.9]] {
        f_check(a.into(), vector![-0.9, 0.2, 0.4], 0.3).unwrap();
    }
}

#[test]
fn orientations_that_coincide_have_slopes() {
    #[differentiate(gradient, hvp)]
    fn f(x: &[f64]) -> f64 {
        let (v, z, p) = (Vector3::from_column_slice(x), Vector3::z(), vector![1.0, 2.0, 3.0]);
        let turned = Rotation3::rotation_between(&z, &(z + v)).unwrap() * p
            + UnitQuaternion::rotation_between(&(z + v), &z).unwrap() * z
            + UnitQuaternion::identity().slerp(&UnitQuaternion::new(v), 0.3) * p;
        (turned + Rotation3::new(v).scaled_axis()).dot(&vector![0.5, -1.0, 2.0])
    }
    // Wide steps, as nalgebra's values lose half their digits here.
    let at = |axis: usize, step: f64| Vector3::ith(axis, step);
    let slope = |axis: usize| (f(at(axis, 1e-3).as_slice()) - f(at(axis, -1e-3).as_slice())) / 2e-3;
    let (value, gradient, bend) = f_hvp(&[0.0; 3], &[1.0, 0.0, 0.0]);
    let [above, below] = [1e-3, -1e-3].map(|step| f_gradient(at(0, step).as_slice()).1);
    assert_eq!(value, f(&[0.0; 3]));
    for axis in 0..3 {
        approx::assert_abs_diff_eq!(gradient[axis], slope(axis), epsilon = 1e-5);
        approx::assert_abs_diff_eq!(bend[axis], (above[axis] - below[axis]) / 2e-3, epsilon = 1e-4);
    }
}
