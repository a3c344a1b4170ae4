//! The `explain` option: a report on one function, its generated code, or its IR after each pass.
//!
//! It makes the sweeps a second time, so it cannot change what is emitted.

mod code;
pub mod journal;
mod report;

use crate::front::unit::Unit;
use crate::ir::{FuncId, Sweep};
use crate::options::Topic;
use crate::program::{Program, SweepKey};
use proc_macro2::Span;

/// The line and the column at which a span starts.
type Position = (usize, usize);

#[cfg(not(test))]
fn position(span: Span) -> Position {
    (span.unwrap().line(), span.unwrap().column())
}

#[cfg(test)]
fn position(span: Span) -> Position {
    (span.start().line, span.start().column)
}

/// The text of the user's file.
struct Listing<'t>(Vec<&'t str>);

impl Listing<'_> {
    /// "line 7: for i in 0..n {"
    fn quote(&self, span: Span) -> String {
        let (line, _) = position(span);
        let text = self.0.get(line.wrapping_sub(1)).map(|text| format!(": {}", text.trim()));
        format!("line {line}{}", text.unwrap_or_default())
    }
}

/// Prints what the options of function `id` ask for. It must have no findings.
pub fn print<'u>(unit: &'u Unit<'u>, id: FuncId) {
    let source = unit.source(id);
    for &topic in source.options.explain.iter().filter(|_| proc_macro::is_available()) {
        let file = source.item.sig.ident.span().unwrap().local_file();
        let text = file.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        eprintln!("{}", explain(unit, id, topic, &text));
    }
}

/// `text` is that of the file which the function is in.
pub fn explain<'u>(unit: &'u Unit<'u>, id: FuncId, topic: Topic, text: &str) -> String {
    let (mut program, listing) = (Program::new(unit), Listing(text.lines().collect()));
    // The report is of a run that is recorded whole.
    program.has_budget = !matches!(topic, Topic::Report);
    let key = |sweep| SweepKey { id, pattern: unit.source(id).signature.pattern(), sweep };
    let (_, journal) =
        journal::keep(|| [Sweep::Tangent, Sweep::Joint].map(|sweep| program.request(&key(sweep))));
    match topic {
        Topic::Report => report::write(&mut program, &key(Sweep::Joint), &journal, &listing),
        Topic::Code => code::write(&program, &listing),
        Topic::Ir => {
            let mut passes = journal.passes;
            passes.dedup_by(|later, earlier| later.1 == earlier.1);
            passes.iter().map(|(name, ir)| format!("// after {name}\n{ir}\n")).collect()
        }
    }
}
