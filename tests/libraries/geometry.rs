//! nalgebra's points, rotations and isometries.

use crate::check_hvp;
use differentiate::differentiate;
use nalgebra::{
    self as na, Isometry2, Isometry3, Point2, Point3, Quaternion, Rotation2, Rotation3, Translation3, Unit,
    UnitQuaternion, Vector2, Vector3, point, vector,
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
