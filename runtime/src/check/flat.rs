//! Shows a function of any signature as a map between flat vectors.
//!
//! Generated code hands over the active inputs, and takes back the outputs, as lists like `(x, (k, ()))`.

use super::differences::Precision;
use super::search::{Map, search};
use super::{Discrepancy, Kind};
use crate::Differentiable;
use crate::floats::{Floats, Part, Visitor};
use crate::real::Real;
use num_traits::{NumCast, ToPrimitive};
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Calls `visit` with the path, the value and the epsilon of each float.
struct Walk<F> {
    path: Vec<Part>,
    visit: F,
}

impl<F: FnMut(&[Part], &mut f64, f64)> Visitor for Walk<F> {
    fn float<T: Real>(&mut self, float: &mut T) {
        let [mut value, epsilon] =
            [*float, T::epsilon()].map(|x| ToPrimitive::to_f64(&x).unwrap_or(f64::NAN));
        (self.visit)(&self.path, &mut value, epsilon);
        *float = NumCast::from(value).unwrap_or(T::nan());
    }

    fn part<T: Floats + ?Sized>(&mut self, step: Part, part: &mut T) {
        self.path.push(step);
        part.walk(self);
        self.path.pop();
    }
}

/// A copy of `value`, as `visit` leaves it.
fn walked<T: Differentiable>(value: &T, visit: impl FnMut(&[Part], &mut f64, f64)) -> T {
    let mut copy = value.rebuilt::<false>();
    copy.walk(&mut Walk { path: Vec::new(), visit });
    copy
}

fn flatten(value: &impl Differentiable) -> Vec<f64> {
    let mut floats = Vec::new();
    walked(value, |_, float, _| floats.push(*float));
    floats
}

/// A value of the same shape, with other floats.
fn refill<T: Differentiable>(like: &T, floats: &[f64]) -> T {
    let mut floats = floats.iter();
    walked(like, |_, float, _| *float = *floats.next().expect("there is one for each"))
}

/// The path of float number `k` in a list whose members have these names.
fn name(list: &impl Differentiable, names: &[&str], k: usize) -> String {
    let (mut name, mut count) = (String::new(), 0);
    walked(list, |path, _, _| {
        if count == k {
            let member = path.iter().take_while(|&&step| step == Part::Field("1")).count();
            name += names[member];
            path[member + 1..].iter().for_each(|step| _ = write!(name, "{step}"));
        }
        count += 1;
    });
    name
}

struct Flat<'a, I, O> {
    inputs: I,
    outputs: O,
    names: [&'a [&'a str]; 2],
    plain: &'a dyn Fn(I) -> Option<O>,
    tangent: &'a dyn Fn(I, I) -> Option<(O, O)>,
    adjoint: &'a dyn Fn(I, O) -> Option<(O, I)>,
}

/// The floats of `value`, or NaNs if it does not have as many as `like`.
fn flatten_like<T: Differentiable>(like: &T, value: Option<T>) -> Vec<f64> {
    let len = flatten(like).len();
    value.as_ref().map(flatten).filter(|floats| floats.len() == len).unwrap_or_else(|| vec![f64::NAN; len])
}

impl<I: Differentiable, O: Differentiable> Map for Flat<'_, I, O> {
    fn rounded(&self, inputs: &[f64]) -> Vec<f64> {
        flatten(&refill(&self.inputs, inputs))
    }

    fn plain(&self, inputs: &[f64]) -> Vec<f64> {
        // A step may leave the domain that the function asserts.
        let outputs = catch_unwind(AssertUnwindSafe(|| (self.plain)(refill(&self.inputs, inputs))));
        flatten_like(&self.outputs, outputs.ok().flatten())
    }

    fn tangent(&self, direction: &[f64]) -> [Vec<f64>; 2] {
        let (values, tangents) =
            (self.tangent)(self.inputs.rebuilt::<false>(), refill(&self.inputs, direction)).unzip();
        [values, tangents].map(|outputs| flatten_like(&self.outputs, outputs))
    }

    fn adjoint(&self, seed: &[f64]) -> [Vec<f64>; 2] {
        let (values, adjoints) =
            (self.adjoint)(self.inputs.rebuilt::<false>(), refill(&self.outputs, seed)).unzip();
        [flatten_like(&self.outputs, values), flatten_like(&self.inputs, adjoints)]
    }

    fn input_name(&self, input: usize) -> String {
        name(&self.inputs, self.names[0], input)
    }

    fn output_name(&self, output: usize) -> String {
        name(&self.outputs, self.names[1], output)
    }
}

/// Checks a function at `inputs`. `names` are those of the inputs and of the outputs.
pub fn run<I: Differentiable, O: Differentiable>(
    names: [&[&str]; 2],
    inputs: I,
    plain: impl Fn(I) -> Option<O>,
    tangent: impl Fn(I, I) -> Option<(O, O)>,
    adjoint: impl Fn(I, O) -> Option<(O, I)>,
) -> Result<(), Discrepancy> {
    let (point, outputs) = (flatten(&inputs), plain(inputs.rebuilt::<false>()));
    let values = flatten(&outputs);
    let Some(outputs) = outputs.filter(|_| !point.is_empty() && values.iter().any(|value| value.is_finite()))
    else {
        let (input, output) = Default::default();
        return Err(Discrepancy { kind: Kind::Nothing, input, output, found: f64::NAN, expected: f64::NAN });
    };
    let mut epsilon = f64::EPSILON;
    walked(&inputs, |_, _, own| epsilon = epsilon.max(own));
    walked(&outputs, |_, _, own| epsilon = epsilon.max(own));
    let flat = Flat { inputs, outputs, names, plain: &plain, tangent: &tangent, adjoint: &adjoint };
    search(&flat, &point, &values, Precision { epsilon })
}
