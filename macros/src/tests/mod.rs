//! Tests of the compiler's passes: source text in, and a snapshot or an interpreted result out.
//!
//! In a snapshot, `!` marks an instruction that may panic. `UPDATE_EXPECT=1 cargo test -p
//! differentiate-macros` rewrites the snapshots.

pub mod arithmetic;

mod activity;
mod counted;
mod dependence;
mod effects;
mod evolution;
mod explain;
mod front;
mod fuse;
mod hoist;
mod interpreter;
mod linearise;
mod mutation;
mod programs;
mod recurrences;
mod rules;
mod scalars;
mod semantics;
mod simplify;
mod speed;
mod storage;
mod transpose;
mod vectorise;
mod verify;

use crate::analysis::activity::Activity;
use crate::expand::subject::Subject;
use crate::front::unit::{Arenas, Unit};
use crate::front::{Hints, lower};
use crate::ir::{FuncId, Function, Pattern, Sweep};
use crate::link::registry::Entry;
use crate::opt;
use crate::program::{Program, SweepKey};
use expect_test::Expect;
use std::fmt::Display;

/// One function, at whichever stage of the pipeline a test asks for.
struct Case<'u> {
    program: Program<'u>,
    id: FuncId,
    pattern: Pattern,
}

/// Gives `test` the function called `name` among the items in `source`.
fn with_case<T>(source: &str, name: &str, test: impl FnOnce(&mut Case) -> T) -> T {
    let file = syn::parse_file(source).expect("the source parses");
    let items = &file.items;
    let subject = Subject::new(&quote::quote!(), syn::parse_quote!(mod cases { #(#items)* })).unwrap();
    let arenas = Arenas::default();
    let unit = Unit::new(&subject, 0, &Entry::default(), &arenas);
    let position = subject.members.iter().position(|member| member.function.sig.ident == name);
    let id = FuncId(position.expect("the function is in the source") as u32);
    let pattern = unit.source(id).signature.pattern();
    test(&mut Case { program: Program::new(&unit), id, pattern })
}

/// Compares what `show` makes of the function `f` in `source` with a snapshot.
fn snapshot<T: Display>(source: &str, show: impl FnOnce(&mut Case) -> T, expect: Expect) {
    let without_budget = |case: &mut Case| {
        case.program.has_budget = false;
        show(case)
    };
    expect.assert_eq(&with_case(source, "f", without_budget).to_string());
}

impl Case<'_> {
    /// Straight from the front end.
    fn lowered(&self) -> Function {
        let mut f = lower(self.program.unit, self.id, None, &mut Hints::default()).unwrap();
        opt::run(&mut f, |_| ());
        f
    }

    /// After just these passes.
    fn after(&self, passes: &[fn(&mut Function)]) -> Function {
        let mut f = self.lowered();
        passes.iter().for_each(|pass| opt::run(&mut f, pass));
        f
    }

    /// As the analyses expect it.
    fn normal(&self) -> Function {
        self.after(&[opt::normalise])
    }

    fn activity(&mut self, f: &Function) -> Activity {
        self.program.activity(f, &self.pattern)
    }

    /// Normalised, and then tuned by one pass. "unchanged" if that finds nothing to do.
    fn tuned(&mut self, pass: fn(&mut Function, &Activity) -> bool) -> String {
        let mut f = self.normal();
        let activity = self.activity(&f);
        if !opt::run(&mut f, |f| pass(f, &activity)) {
            return "unchanged".into();
        }
        opt::tidy(&mut f);
        f.to_string()
    }

    /// As it would be emitted. Everything that it calls is in `program` afterwards.
    fn sweep(&mut self, sweep: Sweep) -> Function {
        let errors = self.program.findings(self.id).errors;
        assert!(errors.is_empty(), "refused: {}", errors[0]);
        let position = self.program.request(&SweepKey { id: self.id, pattern: self.pattern.clone(), sweep });
        self.program.sweeps[position].1.clone()
    }
}

/// The names whose condition holds, as a note.
fn flags<S: Into<String>>(names: impl IntoIterator<Item = (bool, S)>) -> String {
    let held = names.into_iter().filter(|(holds, _)| *holds).map(|(_, name)| name.into());
    held.collect::<Vec<String>>().join(", ")
}
mod spans;
