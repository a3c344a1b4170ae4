//! Searches the Jacobian of a map between flat vectors for a wrong entry.

use super::differences::{self, Precision, Rung};
use super::{Discrepancy, Kind};
use std::ops::Range;

/// Beyond this many inputs, neighbours are first screened together along one direction.
const DIRECTIONS: usize = 256;

/// A function and its derivatives on flat vectors. Each gives NaNs where the function has no value.
pub trait Map {
    /// `inputs`, as the float types of the parameters hold them.
    fn rounded(&self, inputs: &[f64]) -> Vec<f64>;
    fn plain(&self, inputs: &[f64]) -> Vec<f64>;
    /// The outputs and their tangents, at the point of the check.
    fn tangent(&self, direction: &[f64]) -> [Vec<f64>; 2];
    /// The outputs and the adjoints of the inputs, at the point of the check.
    fn adjoint(&self, seed: &[f64]) -> [Vec<f64>; 2];
    fn input_name(&self, input: usize) -> String;
    fn output_name(&self, output: usize) -> String;
}

struct Search<'m> {
    map: &'m dyn Map,
    precision: Precision,
    inputs: &'m [f64],
    outputs: &'m [f64],
    seed: Vec<f64>,
    /// For `seed`.
    adjoints: Vec<f64>,
    /// Whether the plain function gives the same bits each time.
    is_reproducible: bool,
}

/// Irregular weights between 1/2 and 1, which any float type holds exactly.
fn weight(k: usize) -> f64 {
    (512 + k.wrapping_mul(317) % 509) as f64 / 1024.0
}

fn unit(len: usize, k: usize) -> Vec<f64> {
    (0..len).map(|other| f64::from(other == k)).collect()
}

fn is_same(a: f64, b: f64) -> bool {
    a == b || a.is_nan() && b.is_nan()
}

/// Whether a derivative has run on several threads since the last call.
fn was_shared_out() -> bool {
    #[cfg(feature = "rayon")]
    return crate::tape::tasks::IS_SHARED_OUT.take();
    #[cfg(not(feature = "rayon"))]
    false
}

/// The first real mismatch, or else the first place where differences cannot judge.
pub fn search(
    map: &dyn Map,
    inputs: &[f64],
    outputs: &[f64],
    precision: Precision,
) -> Result<(), Discrepancy> {
    let seed: Vec<_> =
        (0..outputs.len()).map(|k| if outputs[k].is_finite() { weight(k) } else { 0.0 }).collect();
    was_shared_out();
    let [values, adjoints] = map.adjoint(&seed);
    let search =
        Search { map, precision, inputs, outputs, seed, adjoints, is_reproducible: !was_shared_out() };
    search.compare_values(&values)?;
    let (group, mut doubt) = (inputs.len().div_ceil(DIRECTIONS), None);
    for start in (0..inputs.len()).step_by(group) {
        let members = start..inputs.len().min(start + group);
        if search.screen(members.clone())? {
            continue;
        }
        for input in members {
            if !search.screen(input..input + 1)? {
                doubt = doubt.or(search.examine(input)?);
            }
        }
    }
    doubt.map_or(Ok(()), Err)
}

impl Search<'_> {
    fn report(
        &self,
        kind: Kind,
        input: Option<usize>,
        output: usize,
        [found, expected]: [f64; 2],
    ) -> Discrepancy {
        let input = input.map(|input| self.map.input_name(input)).unwrap_or_default();
        Discrepancy { kind, input, output: self.map.output_name(output), found, expected }
    }

    fn compare_values(&self, values: &[f64]) -> Result<(), Discrepancy> {
        // The terms of a sum may be much larger than it is.
        let terms: f64 = self.inputs.iter().zip(&self.adjoints).map(|(x, slope)| (x * slope).abs()).sum();
        let is_near = |a: f64, b: f64| (a - b).abs() <= self.precision.tolerance() * (b.abs() + terms);
        let agree = |(&a, &b)| is_same(a, b) || !self.is_reproducible && is_near(a, b);
        match values.iter().zip(self.outputs).position(|pair| !agree(pair)) {
            Some(k) => Err(self.report(Kind::Value, None, k, [values[k], self.outputs[k]])),
            None => Ok(()),
        }
    }

    /// The inputs moved down and up.
    fn moved(&self, step: impl Fn(usize) -> f64) -> [Vec<f64>; 2] {
        [-1.0, 1.0].map(|sign| {
            self.map
                .rounded(&self.inputs.iter().enumerate().map(|(k, x)| x + sign * step(k)).collect::<Vec<_>>())
        })
    }

    /// The outputs that have a derivative to check.
    fn finite_outputs(&self) -> impl Iterator<Item = usize> {
        (0..self.outputs.len()).filter(|&k| self.outputs[k].is_finite())
    }

    /// Whether one central difference and the dot-product test pass, along a direction that moves `members`.
    fn screen(&self, members: Range<usize>) -> Result<bool, Discrepancy> {
        let step = self.precision.step();
        let is_moved = |k: usize| members.contains(&k) && self.inputs[k].is_finite();
        let [down, up] =
            self.moved(|k| if is_moved(k) { step * weight(k) * self.inputs[k].abs().max(1.0) } else { 0.0 });
        let along = |k: usize| if is_moved(k) { (up[k] - down[k]) / (2.0 * step) } else { 0.0 };
        let direction = self.map.rounded(&(0..self.inputs.len()).map(along).collect::<Vec<_>>());
        let ([values, tangents], below, above) =
            (self.map.tangent(&direction), self.map.plain(&down), self.map.plain(&up));
        self.compare_values(&values)?;
        let fits = |k: usize| {
            let allowed = self.precision.tolerance() * tangents[k].abs()
                + self.precision.rounding(self.outputs[k], step);
            ((above[k] - below[k]) / (2.0 * step) - tangents[k]).abs() <= allowed && tangents[k].is_finite()
        };
        let forward = self.finite_outputs().map(|k| self.seed[k] * tangents[k]);
        let terms: Vec<_> = forward.chain(members.map(|k| -self.adjoints[k] * direction[k])).collect();
        let size: f64 = terms.iter().map(|term| term.abs()).sum();
        Ok(self.finite_outputs().all(fits) && self.is_negligible(terms.iter().sum(), size))
    }

    /// Whether reordered arithmetic explains a gap between derivatives of about this size.
    fn is_negligible(&self, gap: f64, size: f64) -> bool {
        let scale = self
            .adjoints
            .iter()
            .chain(self.outputs)
            .map(|x| x.abs())
            .filter(|x| x.is_finite())
            .fold(0.0, f64::max);
        gap.abs() <= self.precision.epsilon.sqrt() * size + 16.0 * self.precision.epsilon * scale
    }

    /// Looks closely at one column. Returns a doubt, or fails with a mismatch.
    fn examine(&self, input: usize) -> Result<Option<Discrepancy>, Discrepancy> {
        let [_, tangents] = self.map.tangent(&unit(self.inputs.len(), input));
        self.compare_adjoints(input, &tangents)?;
        let ladder = self.precision.ladder(self.inputs[input]).map(|step| {
            let points = self.moved(|k| if k == input { step } else { 0.0 });
            (
                points.each_ref().map(|point| (point[input] - self.inputs[input]).abs()),
                points.map(|point| self.map.plain(&point)),
            )
        });
        let (ladder, mut doubt): (Vec<_>, _) = (ladder.collect(), None);
        for output in self.finite_outputs() {
            let rung = |(steps, sides): &([f64; 2], [Vec<f64>; 2])| Rung {
                steps: *steps,
                outputs: sides.each_ref().map(|side| side[output]),
            };
            let rungs: Vec<_> = ladder.iter().map(rung).collect();
            if let Some((kind, slope)) =
                differences::judge(tangents[output], self.outputs[output], &rungs, self.precision)
            {
                let found = self.report(kind, Some(input), output, [tangents[output], slope]);
                if found.is_mismatch() {
                    return Err(found);
                }
                doubt.get_or_insert(found);
            }
        }
        Ok(doubt)
    }

    /// If the dot-product test fails for this input, finds the output to blame.
    fn compare_adjoints(&self, input: usize, tangents: &[f64]) -> Result<(), Discrepancy> {
        let agree = |[a, b]: [f64; 2], size: f64| {
            is_same(a, b) || size.is_finite() && self.is_negligible(a - b, size)
        };
        let terms = || self.finite_outputs().map(|k| self.seed[k] * tangents[k]);
        let weighed = [self.adjoints[input], terms().sum()];
        if agree(weighed, terms().map(f64::abs).sum()) {
            return Ok(());
        }
        for output in self.finite_outputs() {
            let [_, adjoints] = self.map.adjoint(&unit(self.outputs.len(), output));
            let entries = [adjoints[input], tangents[output]];
            if !agree(entries, tangents[output].abs()) {
                return Err(self.report(Kind::Adjoint, Some(input), output, entries));
            }
        }
        let output = "(a weighted sum of the outputs)".into();
        Err(Discrepancy { output, ..self.report(Kind::Adjoint, Some(input), 0, weighed) })
    }
}
