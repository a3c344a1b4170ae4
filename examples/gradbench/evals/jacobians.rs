//! The evals whose result is a Jacobian: bundle adjustment and hand tracking.

use super::{Outcome, count, vector};
use crate::objectives::{ba, ht};
use crate::protocol::{Timer, field};
use serde_json::{Value, json};
use std::array;

struct Bundle {
    cameras: Vec<[f64; 11]>,
    points: Vec<[f64; 3]>,
    observations: Vec<Observation>,
}

struct Observation {
    camera: usize,
    point: usize,
    weight: f64,
    feature: [f64; 2],
}

fn ba_input(input: &Value) -> Result<Bundle, String> {
    let (n, m, p) = (count(input, "n", 1)?, count(input, "m", 1)?, count(input, "p", 1)?);
    let (weight, feature) = (field(input, "w")?, field(input, "feat")?);
    Ok(Bundle {
        cameras: vec![field(input, "cam")?; n],
        points: vec![field(input, "x")?; m],
        observations: (0..p).map(|i| Observation { camera: i % n, point: i % m, weight, feature }).collect(),
    })
}

pub fn ba_objective(input: &Value, timer: &mut Timer) -> Outcome {
    let input = ba_input(input)?;
    let p = input.observations.len();
    let (errors, penalties) =
        timer.run(&input, (vec![[0.0; 2]; p], vec![0.0; p]), |bundle, (errors, penalties)| {
            for ((seen, error), penalty) in bundle.observations.iter().zip(errors).zip(penalties) {
                *error = ba::reprojection(
                    &bundle.cameras[seen.camera],
                    &bundle.points[seen.point],
                    seen.weight,
                    &seen.feature,
                );
                *penalty = ba::weight_penalty(seen.weight);
            }
        });
    Ok(json!({
        "reproj_error": { "elements": errors[0], "repeated": p },
        "w_err": { "element": penalties[0], "repeated": p },
    }))
}

/// Compressed rows, with the C++ tools' 32-bit indices.
#[derive(Default)]
struct Rows {
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Rows {
    fn with_capacity(rows: usize, entries: usize) -> Self {
        let mut starts = Vec::with_capacity(rows + 1);
        starts.push(0);
        Self { starts, columns: Vec::with_capacity(entries), values: Vec::with_capacity(entries) }
    }

    fn push<const N: usize>(&mut self, columns: [usize; N], values: [f64; N]) {
        self.columns.extend(columns.iter().map(|&column| column as u32));
        self.values.extend(values);
        self.starts.push(self.values.len() as u32);
    }
}

pub fn ba_jacobian(input: &Value, timer: &mut Timer) -> Outcome {
    let rows =
        timer.run(&ba_input(input)?, Rows::default(), |Bundle { cameras, points, observations }, rows| {
            *rows = Rows::with_capacity(3 * observations.len(), 31 * observations.len());
            let (first_point, mut block) = (11 * cameras.len(), [0.0; 30]);
            let first_weight = first_point + 3 * points.len();
            for (i, seen) in observations.iter().enumerate() {
                ba::reprojection_jacobian_into(
                    &cameras[seen.camera],
                    &points[seen.point],
                    seen.weight,
                    &seen.feature,
                    &mut block,
                );
                let columns: [_; 15] = array::from_fn(|k| match k {
                    ..11 => 11 * seen.camera + k,
                    11..14 => first_point + 3 * seen.point + k - 11,
                    _ => first_weight + i,
                });
                (0..2).for_each(|row| rows.push(columns, array::from_fn(|k| block[2 * k + row])));
            }
            for (i, seen) in observations.iter().enumerate() {
                rows.push([first_weight + i], [ba::weight_penalty_gradient(seen.weight).1]);
            }
        });
    Ok(
        json!({ "rows": excerpt(&rows.starts), "cols": excerpt(&rows.columns), "vals": excerpt(&rows.values) }),
    )
}

/// The first thirty and the last, which is all that the eval asks for.
fn excerpt<T>(all: &[T]) -> Vec<&T> {
    all.iter().take(30).chain(all.last()).collect()
}

struct Hand {
    pose: Vec<f64>,
    us: Vec<[f64; 2]>,
    model: ht::Model,
    matches: Vec<usize>,
    points: Vec<[f64; 3]>,
}

fn ht_model(input: &Value) -> Result<ht::Model, String> {
    let parents: Vec<i64> = field(input, "parents")?;
    let base_positions: Vec<_> = field(input, "base_positions")?;
    let (bones, vertices) = (parents.len(), base_positions.len());
    let model = ht::Model {
        parents: parents.into_iter().map(|parent| parent.try_into().ok()).collect(),
        base_relatives: field(input, "base_relatives")?,
        inverse_base_absolutes: field(input, "inverse_base_absolutes")?,
        base_positions,
        weights: super::matrix(input, "weights", vertices, bones)?,
        triangles: field(input, "triangles")?,
        is_mirrored: field(input, "is_mirrored")?,
    };
    let is_sound = bones >= ht::BONES
        && [model.base_relatives.len(), model.inverse_base_absolutes.len()] == [bones; 2]
        && model.parents.iter().enumerate().all(|(bone, &parent)| parent < Some(bone))
        && model.triangles.iter().flatten().all(|&vertex| vertex < vertices);
    is_sound
        .then_some(model)
        .ok_or_else(|| "the bones or the triangles of `model` do not fit together".into())
}

fn ht_input(input: &Value) -> Result<Hand, String> {
    let data = &input["data"];
    let hand = Hand {
        pose: vector(input, "theta", ht::POSE)?,
        us: field(input, "us")?,
        model: ht_model(&data["model"])?,
        matches: field(data, "correspondences")?,
        points: field(data, "points")?,
    };
    let places =
        if hand.us.is_empty() { hand.model.base_positions.len() } else { hand.model.triangles.len() };
    let is_sound = hand.matches.len() == hand.points.len()
        && [0, hand.points.len()].contains(&hand.us.len())
        && hand.matches.iter().all(|&place| place < places);
    is_sound.then_some(hand).ok_or_else(|| "each point needs one place on the mesh".into())
}

pub fn ht_objective(input: &Value, timer: &mut Timer) -> Outcome {
    Ok(json!(timer.run(
        &ht_input(input)?,
        Vec::new(),
        |Hand { pose, us, model, matches, points }, residuals| {
            *residuals = ht::residuals(pose, us, model, matches, points);
        }
    )))
}

/// A point's residual depends on its own `us` alone, so two columns hold all of those. The pose's come after them.
pub fn ht_jacobian(input: &Value, timer: &mut Timer) -> Outcome {
    const COLUMNS: usize = 2 + ht::POSE;
    let hand = ht_input(input)?;
    let columns = timer.run(
        &hand,
        array::from_fn(|_| Vec::new()),
        |Hand { pose, us, model, matches, points }, columns| {
            let dpose: [[f64; ht::POSE]; COLUMNS] =
                array::from_fn(|j| array::from_fn(|i| f64::from(i + 2 == j)));
            let dus = [[1.0, 0.0], [0.0, 1.0], [0.0, 0.0]].map(|du| vec![du; us.len()]);
            let (dpose, dus) =
                (dpose.each_ref().map(|dpose| &dpose[..]), array::from_fn(|j| &dus[j.min(2)][..]));
            *columns = ht::residuals_tangents(pose, dpose, us, dus, model, matches, points).1;
        },
    );
    let columns = &columns[if hand.us.is_empty() { 2 } else { 0 }..];
    let row = |i: usize| columns.iter().map(|column| column[i]).collect::<Vec<_>>();
    Ok(json!((0..3 * hand.points.len()).map(row).collect::<Vec<_>>()))
}
