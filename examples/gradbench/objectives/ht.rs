//! Hand tracking: how far a posed and skinned mesh is from measured points.

use differentiate::{Differentiable, differentiate};

/// The parameters of a pose: a rotation, a translation, and four angles for each finger.
pub const POSE: usize = 26;

/// The bones that a pose reaches.
pub const BONES: usize = 21;

pub type Transform = [[f64; 4]; 4];

#[derive(Differentiable)]
pub struct Model {
    /// A bone comes after its parent.
    pub parents: Vec<Option<usize>>,
    pub base_relatives: Vec<Transform>,
    pub inverse_base_absolutes: Vec<Transform>,
    pub base_positions: Vec<[f64; 4]>,
    /// For each vertex, the share of each bone.
    pub weights: Vec<f64>,
    pub triangles: Vec<[usize; 3]>,
    pub is_mirrored: bool,
}

#[differentiate]
mod tracking {
    use super::{Model, Transform};

    fn product(a: &Transform, b: &Transform) -> Transform {
        let mut c = [[0.0; 4]; 4];
        for i in 0..4 {
            for j in 0..4 {
                c[i][j] = a[i][0] * b[0][j] + a[i][1] * b[1][j] + a[i][2] * b[2][j] + a[i][3] * b[3][j];
            }
        }
        c
    }

    /// A turn about x, and then one about z.
    fn joint([bend, spread]: [f64; 2]) -> Transform {
        let ((sx, cx), (sz, cz)) = (bend.sin_cos(), spread.sin_cos());
        [[cz, -sz * cx, sz * sx, 0.0], [sz, cz * cx, -cz * sx, 0.0], [0.0, sx, cx, 0.0], [0.0, 0.0, 0.0, 1.0]]
    }

    fn rotation(vector: [f64; 3]) -> [[f64; 3]; 3] {
        let angle = (vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2]).sqrt();
        if angle < 1e-4 {
            return [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        }
        let ([x, y, z], (s, c)) = (vector.map(|part| part / angle), angle.sin_cos());
        [
            [x * x + (1.0 - x * x) * c, x * y * (1.0 - c) - z * s, x * z * (1.0 - c) + y * s],
            [x * y * (1.0 - c) + z * s, y * y + (1.0 - y * y) * c, y * z * (1.0 - c) - x * s],
            [x * z * (1.0 - c) - y * s, z * y * (1.0 - c) + x * s, z * z + (1.0 - z * z) * c],
        ]
    }

    /// For each bone, what takes its vertices from the base pose to `pose`.
    fn bone_transforms(pose: &[f64], model: &Model) -> Vec<Transform> {
        let mut angles = vec![[0.0; 2]; model.parents.len()];
        for finger in 0..5 {
            let (bone, at) = (2 + 4 * finger, 6 + 4 * finger);
            angles[bone] = [pose[at], pose[at + 1]];
            angles[bone + 1][0] = pose[at + 2];
            angles[bone + 2][0] = pose[at + 3];
        }
        let (mut absolutes, mut transforms) = (Vec::<Transform>::new(), Vec::new());
        for bone in 0..angles.len() {
            let mut absolute = product(&model.base_relatives[bone], &joint(angles[bone]));
            if let Some(parent) = model.parents[bone] {
                absolute = product(&absolutes[parent], &absolute);
            }
            absolutes.push(absolute);
            transforms.push(product(&absolute, &model.inverse_base_absolutes[bone]));
        }
        transforms
    }

    fn vertices(pose: &[f64], model: &Model) -> Vec<[f64; 3]> {
        let (transforms, turn) = (bone_transforms(pose, model), rotation([pose[0], pose[1], pose[2]]));
        let mut vertices = vec![[0.0; 3]; model.base_positions.len()];
        for vertex in 0..vertices.len() {
            let (base, mut skinned) = (model.base_positions[vertex], [0.0; 3]);
            for bone in 0..transforms.len() {
                let weight = model.weights[vertex * transforms.len() + bone];
                for i in 0..3 {
                    let row = &transforms[bone][i];
                    skinned[i] +=
                        weight * (row[0] * base[0] + row[1] * base[1] + row[2] * base[2] + row[3] * base[3]);
                }
            }
            if model.is_mirrored {
                skinned[0] = -skinned[0];
            }
            for i in 0..3 {
                vertices[vertex][i] =
                    turn[i][0] * skinned[0] + turn[i][1] * skinned[1] + turn[i][2] * skinned[2] + pose[3 + i];
            }
        }
        vertices
    }

    /// Each point less its place on the mesh: a triangle and the barycentric coordinates `us`, or without those a vertex.
    #[differentiate(tangents, wrt(pose, us))]
    pub fn residuals(
        pose: &[f64],
        us: &[[f64; 2]],
        model: &Model,
        matches: &[usize],
        points: &[[f64; 3]],
    ) -> Vec<f64> {
        let (vertices, mut residuals) = (vertices(pose, model), vec![0.0; 3 * points.len()]);
        for point in 0..points.len() {
            let place = if us.is_empty() {
                vertices[matches[point]]
            } else {
                let ([a, b, c], [u, v]) = (model.triangles[matches[point]], us[point]);
                [0, 1, 2].map(|i| u * vertices[a][i] + v * vertices[b][i] + (1.0 - u - v) * vertices[c][i])
            };
            for i in 0..3 {
                residuals[3 * point + i] = points[point][i] - place[i];
            }
        }
        residuals
    }
}

pub use tracking::*;
