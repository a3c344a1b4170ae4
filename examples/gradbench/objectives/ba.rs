//! Bundle adjustment: the residuals of one observation of a point by a camera.

use differentiate::differentiate;

#[differentiate]
mod residuals {
    fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    }

    fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
        [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
    }

    /// Rodrigues' formula, for a turn about `rotation` by its length.
    fn rotate(rotation: [f64; 3], point: [f64; 3]) -> [f64; 3] {
        let squared = dot(rotation, rotation);
        if squared == 0.0 {
            let across = cross(rotation, point);
            return [0, 1, 2].map(|i| point[i] + across[i]);
        }
        let angle = squared.sqrt();
        let ((sin, cos), inverse) = (angle.sin_cos(), 1.0 / angle);
        let axis = rotation.map(|part| part * inverse);
        let (across, along) = (cross(axis, point), dot(axis, point) * (1.0 - cos));
        [0, 1, 2].map(|i| point[i] * cos + across[i] * sin + axis[i] * along)
    }

    /// A camera is a rotation, a centre, a focal length, a principal point and two coefficients of radial distortion.
    #[differentiate(jacobian_into, constant(feature))]
    pub fn reprojection(camera: &[f64; 11], point: &[f64; 3], weight: f64, feature: &[f64; 2]) -> [f64; 2] {
        let seen = rotate([camera[0], camera[1], camera[2]], [0, 1, 2].map(|i| point[i] - camera[3 + i]));
        let flat = [seen[0] / seen[2], seen[1] / seen[2]];
        let squared = flat[0] * flat[0] + flat[1] * flat[1];
        let distortion = 1.0 + camera[9] * squared + camera[10] * squared * squared;
        [0, 1].map(|i| weight * (flat[i] * distortion * camera[6] + camera[7 + i] - feature[i]))
    }

    #[differentiate(gradient)]
    pub fn weight_penalty(weight: f64) -> f64 {
        1.0 - weight * weight
    }
}

pub use residuals::*;
