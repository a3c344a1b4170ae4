//! Judges one slope from finite differences over a ladder of step sizes.

use super::Kind;

/// A gap of this many times the estimated error is no accident of noise.
const CLEARLY: f64 = 100.0;

/// How closely numbers of one float type can be expected to agree.
#[derive(Clone, Copy)]
pub struct Precision {
    pub epsilon: f64,
}

impl Precision {
    /// The best relative step for a central difference of a well-scaled function.
    pub fn step(self) -> f64 {
        self.epsilon.cbrt()
    }

    /// The relative error that a central difference is allowed.
    pub fn tolerance(self) -> f64 {
        self.epsilon.powf(0.4)
    }

    /// What rounding can do to a difference of outputs of this size.
    pub fn rounding(self, output: f64, step: f64) -> f64 {
        4.0 * self.epsilon * output.abs() / step
    }

    /// Steps from large down to those that suit an input however small.
    pub fn ladder(self, input: f64) -> impl Iterator<Item = f64> {
        let least = self.step().powi(2) * if input == 0.0 { 1.0 } else { input.abs() };
        let steps = std::iter::successors(Some(input.abs().max(1.0) / 16.0), |step| Some(step / 4.0));
        steps.take_while(move |&step| step >= least).take(64)
    }
}

/// One output, when one input is moved down and up. It is NaN where the function has no value.
#[derive(Clone, Copy)]
pub struct Rung {
    pub steps: [f64; 2],
    pub outputs: [f64; 2],
}

#[derive(Clone, Copy)]
struct Estimate {
    slope: f64,
    /// The distance to the slopes of the steps on either side.
    spread: f64,
    rounding: f64,
}

impl Estimate {
    fn error(self) -> f64 {
        self.spread + self.rounding
    }
}

/// The steadiest of slopes that are paired with their rounding errors.
fn steadiest(slopes: &[(f64, f64)]) -> Estimate {
    // Two neighbours can agree by chance.
    let estimates = slopes.windows(3).map(|three| Estimate {
        slope: three[1].0,
        spread: (three[1].0 - three[0].0).abs() + (three[1].0 - three[2].0).abs(),
        rounding: three[1].1,
    });
    let best = estimates
        .filter(|estimate| estimate.error().is_finite())
        .min_by(|a, b| a.error().total_cmp(&b.error()));
    best.unwrap_or(Estimate { slope: f64::NAN, spread: f64::INFINITY, rounding: 0.0 })
}

/// Leaves out the small steps that are lost in a coarser rounding than the float type's, if there are others.
fn resolved(slopes: &[(f64, f64)]) -> &[(f64, f64)] {
    let count = slopes.iter().take_while(|(slope, _)| *slope != 0.0).count();
    if count >= 4 { &slopes[..count] } else { slopes }
}

/// What is wrong with `tangent`, with the best estimate of the slope. `output` is the value at the point itself.
pub fn judge(tangent: f64, output: f64, rungs: &[Rung], precision: Precision) -> Option<(Kind, f64)> {
    let slopes = |rise_and_run: &dyn Fn(&Rung) -> (f64, f64)| -> Vec<_> {
        rungs
            .iter()
            .map(rise_and_run)
            .map(|(rise, run)| (rise / run, precision.rounding(output, run)))
            .collect()
    };
    let central = slopes(&|rung| (rung.outputs[1] - rung.outputs[0], rung.steps[0] + rung.steps[1]));
    let (best, allowed) = (steadiest(&central), precision.tolerance() * tangent.abs());
    let fits = |&(slope, _): &(f64, f64)| (slope - tangent).abs() < allowed;
    if tangent.is_finite()
        && (central.iter().any(fits) || (best.slope - tangent).abs() <= allowed + best.rounding)
    {
        return None;
    }
    let left = slopes(&|rung| (output - rung.outputs[0], rung.steps[0]));
    let right = slopes(&|rung| (rung.outputs[1] - output, rung.steps[1]));
    let [central, left, right] = [central, left, right].map(|slopes| steadiest(resolved(&slopes)));
    let slack = |side: Estimate| 4.0 * side.error() + allowed;
    let is_steady =
        |side: Estimate| side.error() <= precision.tolerance().sqrt() * side.slope.abs().max(tangent.abs());
    let fits = |side: Estimate| is_steady(side) && (side.slope - tangent).abs() <= slack(side);
    let is_between = (left.slope < tangent) != (right.slope < tangent);
    let is_kink = if is_steady(left) && is_steady(right) {
        (left.slope - right.slope).abs() > CLEARLY * (left.error() + right.error()) + allowed
            && (is_between || fits(left) || fits(right))
    } else {
        [left, right].into_iter().any(|side| fits(side) && central.error() > CLEARLY * side.error())
    };
    let is_within_noise = (central.slope - tangent).abs() <= 10.0 * central.error();
    let kind = if is_kink {
        Kind::Kink { left: left.slope, right: right.slope }
    } else if is_within_noise || central.error() > central.slope.abs().max(tangent.abs()) / 10.0 {
        Kind::Noisy { spread: central.error() }
    } else {
        Kind::Tangent
    };
    Some((kind, central.slope))
}
