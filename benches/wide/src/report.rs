//! Checks every answer, times every run and prints the table.

use crate::case::{Case, Run, SAMPLED};
use crate::timing::{fastest, time};

const COLUMNS: [&str; 4] = ["tangent/plain", "gradient/plain", "rival/tangent", "rival/gradient"];

/// Returns the rows of the chart.
pub fn table<'a>(cases: impl Iterator<Item = (&'a str, Case)>) -> Vec<(String, Vec<f64>)> {
    println!("| Kernel | Size | Inputs | Plain | {} | differences/plain |", COLUMNS.join(" | "));
    println!("|{}", " --- |".repeat(9));
    let rows: Vec<_> =
        cases.map(|(name, case)| (format!("{name}, {}", case.size), row(name, case))).collect();
    for (k, column) in COLUMNS.iter().enumerate() {
        let ratios: Vec<f64> = rows.iter().filter_map(|(_, row)| row[k]).collect();
        if !ratios.is_empty() {
            let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            let [least, most] = [f64::min, f64::max].map(|pick| ratios.iter().copied().fold(mean, pick));
            println!("{column}: {mean:.2} in geometric mean, from {least:.2} to {most:.2}");
        }
    }
    let costs =
        |[_, ours, _, rival]: [Option<f64>; 4]| ours.into_iter().chain(ours.zip(rival).map(|(a, b)| a * b));
    rows.into_iter().map(|(label, row)| (label, costs(row).collect())).collect()
}

/// Prints one row, and returns its ratios.
fn row(name: &str, mut case: Case) -> [Option<f64>; 4] {
    check(name, &mut case);
    let seconds = |run: &mut Run| fastest(|| _ = run(false));
    let [plain, tangent, gradient] = [&mut case.plain, &mut case.tangent, &mut case.gradient].map(seconds);
    let best = |rivals: &mut [(&'static str, Run)], ours: f64| {
        rivals.iter_mut().map(|(name, run)| (seconds(run) / ours, *name)).min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let cells = [
        Some((tangent / plain, "")),
        Some((gradient / plain, "")),
        best(&mut case.rival_tangents, tangent),
        best(&mut case.rival_gradients, gradient),
    ];
    let texts = cells
        .map(|cell| cell.map_or(String::new(), |(ratio, who)| format!("{ratio:.2} {who}").trim().into()));
    let (size, inputs) = (&case.size, case.direction.len());
    let differences = seconds(&mut case.differences) / plain * inputs as f64 / SAMPLED as f64;
    println!("| {name} | {size} | {inputs} | {} | {} | {differences:.0} |", time(plain), texts.join(" | "));
    cells.map(|cell| Some(cell?.0))
}

/// Panics unless the values are the plain function's, and all the derivatives agree.
fn check(name: &str, case: &mut Case) {
    let (plain, tangent, gradient) = ((case.plain)(true)[0], (case.tangent)(true), (case.gradient)(true));
    assert!(plain.is_finite() && tangent[0] == plain && gradient[0] == plain, "{name}: the values differ");
    let scale: f64 = gradient[1..].iter().map(|slope| slope.abs()).sum();
    let is_single = plain == f64::from(plain as f32);
    let tolerance = scale * if is_single { 1e-4 } else { 1e-10 };
    let agree = |who: &str, ours: &[f64], theirs: &[f64]| {
        let error: f64 = ours.iter().zip(theirs).map(|(a, b)| (a - b).abs()).sum();
        assert!(
            ours.len() == theirs.len() && error < tolerance,
            "{name}: {who} is off by {error:e} in {scale:e}"
        );
    };
    let along = gradient[1..].iter().zip(&case.direction).map(|(slope, step)| slope * step).sum();
    agree("the gradient", &tangent[1..], &[along]);
    case.rival_tangents.iter_mut().for_each(|(who, run)| agree(who, &tangent[1..], &run(true)));
    case.rival_gradients.iter_mut().for_each(|(who, run)| agree(who, &gradient[1..], &run(true)));
}
