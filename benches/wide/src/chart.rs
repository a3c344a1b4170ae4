//! The cost of each gradient as a chart.

use std::fmt::Write;

const LEFT: f64 = 250.0;
const DECADE: f64 = 130.0;
const ROW: f64 = 18.0;
const TOP: f64 = 50.0;
const COLOURS: [&str; 2] = ["#1f6fb2", "#d9822b"];

/// An SVG with a row for each label: our time and the fastest rival's, as multiples of the plain function's.
pub fn svg(rows: &[(String, Vec<f64>)]) -> Result<String, std::fmt::Error> {
    let x = |ratio: f64| LEFT + DECADE * (ratio.log10() + 1.0);
    let bottom = TOP + ROW * rows.len() as f64;
    let mut out = String::new();
    let size = format!("width='{}' height='{}'", x(200.0).round(), bottom + 30.0);
    writeln!(out, "<svg xmlns='http://www.w3.org/2000/svg' {size} font-family='sans-serif' font-size='12'>")?;
    writeln!(out, "<rect {size} fill='white'/>")?;
    writeln!(
        out,
        "<text x='10' y='20' font-weight='bold'>Time of a gradient, over the plain function's</text>"
    )?;
    for (k, name) in ["differentiate", "fastest other Rust crate"].into_iter().enumerate() {
        writeln!(out, "<text x='{}' y='38' fill='{}'>● {name}</text>", LEFT + 120.0 * k as f64, COLOURS[k])?;
    }
    for ratio in [0.1, 1.0, 10.0, 100.0] {
        writeln!(out, "<path d='M{:.0} {TOP}V{bottom}' stroke='#ccc'/>", x(ratio))?;
        writeln!(
            out,
            "<text x='{:.0}' y='{}' text-anchor='middle'>{ratio}×</text>",
            x(ratio),
            bottom + 18.0
        )?;
    }
    for (k, (label, ratios)) in rows.iter().enumerate() {
        let y = TOP + ROW * (k as f64 + 0.5);
        writeln!(out, "<text x='10' y='{}'>{label}</text>", y + 4.0)?;
        let ends = [ratios[0], ratios[ratios.len() - 1]].map(x);
        writeln!(out, "<path d='M{:.0} {y}H{:.0}' stroke='#999'/>", ends[0], ends[1])?;
        for (&ratio, colour) in ratios.iter().zip(COLOURS) {
            writeln!(out, "<circle cx='{:.0}' cy='{y}' r='4' fill='{colour}'/>", x(ratio))?;
        }
    }
    Ok(out + "</svg>\n")
}
