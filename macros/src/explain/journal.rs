//! What the passes note on their way, while a function is being explained. At other times it costs them nothing.

use crate::ir::Function;
use proc_macro2::Span;
use std::cell::RefCell;

#[derive(Default)]
pub struct Journal {
    /// The name of each pass that has run, and the IR that it left.
    pub passes: Vec<(String, String)>,
    /// What kept lanes from the loop at each span.
    pub obstacles: Vec<(Span, &'static str)>,
}

thread_local!(static OPEN: RefCell<Option<Journal>> = const { RefCell::new(None) });

pub fn keep<T>(work: impl FnOnce() -> T) -> (T, Journal) {
    OPEN.set(Some(Journal::default()));
    (work(), OPEN.take().unwrap_or_default())
}

pub fn is_open() -> bool {
    OPEN.with_borrow(Option::is_some)
}

/// `path` is the pass's name, or its function's.
pub fn pass(path: &str, f: &Function) {
    OPEN.with_borrow_mut(|journal| {
        let Some(journal) = journal else { return };
        let name = path.trim_end_matches("::run").rsplit("::").next().unwrap_or(path);
        journal.passes.push((name.into(), f.to_string()));
    });
}

/// Passes on the outcome of a step towards lanes, and notes `why` if there is none.
pub fn unless<T>(outcome: Option<T>, span: Span, why: &'static str) -> Option<T> {
    if outcome.is_none() {
        OPEN.with_borrow_mut(|journal| {
            journal.iter_mut().for_each(|journal| journal.obstacles.push((span, why)))
        });
    }
    outcome
}
