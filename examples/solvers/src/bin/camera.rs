//! Finds a camera's lens and pose from one picture of known points, with levenberg-marquardt.

use differentiate::differentiate;
use levenberg_marquardt::{LeastSquaresProblem, LevenbergMarquardt};
use nalgebra::{Rotation3, Vector2, Vector3};
use nalgebra_0_34::{DMatrix, DVector, Dyn, Owned};

const NAMES: [&str; 10] = [
    "focal length",
    "centre x",
    "centre y",
    "distortion",
    "turn x",
    "turn y",
    "turn z",
    "shift x",
    "shift y",
    "shift z",
];

/// The pixel at which the camera sees `point`.
#[differentiate]
fn project(camera: &[f64], point: &Vector3<f64>) -> Vector2<f64> {
    let turn = Rotation3::new(Vector3::from_column_slice(&camera[4..7]));
    let seen = turn * point + Vector3::from_column_slice(&camera[7..]);
    let flat = Vector2::new(seen.x, seen.y) / seen.z;
    flat * camera[0] * (1.0 + camera[3] * flat.norm_squared()) + Vector2::new(camera[1], camera[2])
}

#[differentiate(jacobian, wrt(camera))]
fn errors(camera: &[f64], points: &[Vector3<f64>], pixels: &[Vector2<f64>]) -> Vec<f64> {
    let mut errors = Vec::new();
    for (point, pixel) in points.iter().zip(pixels) {
        let error = project(camera, point) - pixel;
        errors.extend([error.x, error.y]);
    }
    errors
}

struct Calibration {
    camera: DVector<f64>,
    points: Vec<Vector3<f64>>,
    pixels: Vec<Vector2<f64>>,
}

impl LeastSquaresProblem<f64, Dyn, Dyn> for Calibration {
    type ResidualStorage = Owned<f64, Dyn>;
    type JacobianStorage = Owned<f64, Dyn, Dyn>;
    type ParameterStorage = Owned<f64, Dyn>;

    fn set_params(&mut self, camera: &DVector<f64>) {
        self.camera.copy_from(camera);
    }

    fn params(&self) -> DVector<f64> {
        self.camera.clone()
    }

    fn residuals(&self) -> Option<DVector<f64>> {
        Some(errors(self.camera.as_slice(), &self.points, &self.pixels).into())
    }

    fn jacobian(&self) -> Option<DMatrix<f64>> {
        let (_, jacobian) = errors_jacobian(self.camera.as_slice(), &self.points, &self.pixels);
        // `into` would give the newer nalgebra's matrix.
        Some(DMatrix::from_vec(jacobian.nrows(), jacobian.ncols(), jacobian.into_vec()))
    }
}

fn main() {
    let truth = [820.0, 331.0, 236.0, -0.21, 0.3, -0.4, 0.1, 0.2, -0.1, 5.0];
    let lattice = |i: i32| Vector3::new(i % 4, i / 4 % 4, i / 16).map(|step| f64::from(step) - 1.5);
    let points: Vec<_> = (0..64).map(lattice).collect();
    let pixels = points.iter().map(|point| project(&truth, point)).collect();

    let camera = vec![500.0, 320.0, 240.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 4.0].into();
    let (found, report) = LevenbergMarquardt::new().minimize(Calibration { camera, points, pixels });
    println!("After {} evaluations:", report.number_of_evaluations);
    for ((name, found), truth) in NAMES.iter().zip(&found.camera).zip(truth) {
        println!("{name:<12} {found:>11.6}, and truly {truth}");
        assert!((found - truth).abs() < 1e-7);
    }
    assert!(report.termination.was_successful());
}
