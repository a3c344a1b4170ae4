//! GradBench's messages, and its rule for how often a function is run.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::hint::black_box;
use std::time::{Duration, Instant};

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", expecting = "an object with a `kind`")]
pub enum Request {
    Start,
    Define {
        module: String,
    },
    Evaluate {
        module: String,
        function: String,
        input: Value,
    },
    /// An `analysis`, or a kind from a later version of the protocol: its id is reply enough.
    #[serde(other)]
    Other,
}

#[derive(Default, Serialize)]
pub struct Reply {
    pub id: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timings: Vec<Timing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Reply {
    pub fn success() -> Self {
        Self { success: Some(true), ..Self::default() }
    }

    pub fn failure(error: String) -> Self {
        Self { success: Some(false), error: Some(error), ..Self::default() }
    }

    pub fn evaluated(output: Value, timer: Timer) -> Result<Self, String> {
        if !is_finite(&output) {
            return Err("the output holds an infinity or a NaN, which JSON cannot carry".into());
        }
        Ok(Self { output: Some(output), timings: timer.timings, ..Self::success() })
    }
}

/// serde_json turns infinities and NaNs into `null`.
fn is_finite(value: &Value) -> bool {
    match value {
        Value::Array(elements) => elements.iter().all(is_finite),
        Value::Object(fields) => fields.values().all(is_finite),
        scalar => !scalar.is_null(),
    }
}

/// Reads one field of an input, and names it in the error.
pub fn field<T: DeserializeOwned>(input: &Value, name: &str) -> Result<T, String> {
    let value = input.get(name).ok_or_else(|| format!("`{name}` is missing"))?;
    T::deserialize(value).map_err(|error| format!("`{name}`: {error}"))
}

#[derive(Serialize)]
pub struct Timing {
    name: &'static str,
    nanoseconds: u128,
}

/// Repeats a computation as often as its input asks, and keeps the time of every run.
pub struct Timer {
    min_runs: usize,
    min_seconds: f64,
    timings: Vec<Timing>,
}

impl Timer {
    /// An input that names no minimum, as hello's bare number cannot, is run once.
    pub fn for_input(input: &Value) -> Result<Self, String> {
        let min_runs = input.get("min_runs").map_or(Ok(1), |_| field(input, "min_runs"))?;
        let min_seconds = input.get("min_seconds").map_or(Ok(0.0), |_| field(input, "min_seconds"))?;
        Ok(Self { min_runs, min_seconds, timings: Vec::new() })
    }

    /// Times `compute`, and returns the `output` that its runs share.
    pub fn run<I, O>(&mut self, input: &I, mut output: O, compute: impl Fn(&I, &mut O)) -> O {
        let mut total = Duration::ZERO;
        loop {
            let start = Instant::now();
            compute(black_box(input), &mut output);
            black_box(&mut output);
            let elapsed = start.elapsed();

            total += elapsed;
            self.timings.push(Timing { name: "evaluate", nanoseconds: elapsed.as_nanos() });
            if self.timings.len() >= self.min_runs && total.as_secs_f64() >= self.min_seconds {
                return output;
            }
        }
    }
}
