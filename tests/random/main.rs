//! Random programs through the real macro and rustc, held against the same source on dual numbers.
//!
//! `docs/testing.md` says how to run a long batch, and what to do with a failure.

#![cfg(unix)]

mod batch;
mod generate;
// Only the batches call it. Here it is compiled so that the lints see it.
#[allow(dead_code)]
mod harness;
mod orders;
mod shrink;
mod twin;

use batch::{Compiler, Setting, Verdict};
use std::fs;
use std::ops::Range;
use std::path::Path;

/// The passes that users' debug builds go without.
const UNOPTIMISED: &str = "outer_lanes,inner_lanes,contract";

/// The values of `DIFFERENTIATE_SKIP` that a long batch takes in turn.
const SKIPS: &[&str] = &[
    "all",
    UNOPTIMISED,
    "counted",
    "unroll",
    "recurrences",
    "outer_lanes",
    "fuse",
    "winner",
    "hoist",
    "chunks",
    "pivots",
    "inner_lanes",
    "recursion",
    "tails",
    "packs",
    "windows",
    "gathers",
    "early",
    "reductions",
    "contract",
    "skim",
    "peel",
    "lengths",
    "short",
    "large_pieces",
];

const BATCH: u64 = 100;

const RELEASE: Setting = Setting { release: true, single: false, skip: "", orders: false };

/// Named programs.
type Programs = Vec<(String, String)>;

fn generated(seeds: Range<u64>) -> Programs {
    seeds.map(|seed| (format!("seed{seed}"), generate::program(seed))).collect()
}

struct Hunt {
    compiler: Compiler,
    passed: usize,
    /// Those of `passed` that had a derivative other than zero to compare.
    compared: usize,
    failures: Vec<String>,
    /// How many more failures to shrink.
    shrinks: u64,
}

impl Hunt {
    fn new(name: &str) -> Self {
        let shrinks = number("SHRINK", 1);
        Self { compiler: Compiler::new(name), passed: 0, compared: 0, failures: Vec::new(), shrinks }
    }

    fn check(&mut self, programs: &Programs, setting: Setting) {
        let sources: Vec<_> = programs.iter().map(|(_, source)| source.clone()).collect();
        for ((name, source), verdict) in programs.iter().zip(self.compiler.judge(&sources, setting)) {
            match &verdict {
                Verdict::Passed(compared) => {
                    self.passed += 1;
                    self.compared += usize::from(*compared > 0);
                }
                Verdict::Invalid(error) => {
                    self.fail(name, setting, &format!("not valid Rust: {error}"), source)
                }
                Verdict::Failed(message) if self.shrinks == 0 => self.fail(name, setting, message, source),
                Verdict::Failed(message) => {
                    self.shrinks -= 1;
                    let mut message = message.clone();
                    let small = shrink::shrink(source, |candidates| {
                        let verdicts = self.compiler.judge(candidates, setting);
                        let position = verdicts.iter().position(|other| other.fault() == verdict.fault())?;
                        if let Verdict::Failed(latest) = &verdicts[position] {
                            message.clone_from(latest);
                        }
                        Some(position)
                    });
                    self.fail(name, setting, &message, &small);
                }
            }
        }
    }

    /// Saves the program, and notes where.
    fn fail(&mut self, name: &str, setting: Setting, message: &str, source: &str) {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("random/{name}.rs"));
        let source = syn::parse_file(source).map_or(source.into(), |file| prettyplease::unparse(&file));
        fs::write(&path, source).unwrap();
        let failure = format!("{} ({setting}): {message:.400}", path.display());
        println!("{failure}");
        self.failures.push(failure);
    }

    fn finish(self) {
        assert!(self.failures.is_empty(), "{}", self.failures.join("\n"));
        assert!(
            self.compared * 10 >= self.passed * 9,
            "only {} of {} were compared",
            self.compared,
            self.passed
        );
    }
}

fn number(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("a number"))
}

#[test]
fn quick_debug() {
    let mut hunt = Hunt::new("debug");
    hunt.check(&generated(0..100), Setting::default());
    hunt.finish();
}

#[test]
fn quick_variants() {
    let mut hunt = Hunt::new("variants");
    hunt.check(&generated(100..110), RELEASE);
    hunt.check(&generated(110..130), Setting { single: true, ..Setting::default() });
    hunt.check(&generated(130..140), Setting { skip: "all", ..Setting::default() });
    hunt.check(&generated(140..150), Setting { skip: UNOPTIMISED, ..Setting::default() });
    hunt.finish();
}

#[test]
fn quick_orders() {
    let (mut hunt, first) = (Hunt::new("orders"), number("FIRST", 150));
    hunt.check(
        &generated(first..first + number("PROGRAMS", 10)),
        Setting { orders: true, ..Setting::default() },
    );
    hunt.finish();
}

/// The programs that once failed.
#[test]
fn found() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/random/found")).unwrap();
    let read =
        |path: &Path| (path.file_stem().unwrap().to_string_lossy().into(), fs::read_to_string(path).unwrap());
    let mut hunt = Hunt::new("found");
    let programs = files.map(|file| read(&file.unwrap().path())).collect();
    hunt.check(&programs, Setting { orders: true, ..Setting::default() });
    hunt.check(&programs, Setting { skip: "large_pieces", ..Setting::default() });
    hunt.finish();
}

#[test]
#[ignore = "takes hours"]
fn long() {
    let (first, count, thorough) = (number("FIRST", 0), number("PROGRAMS", 20_000), number("THOROUGH", 1));
    let mut hunt = Hunt::new(&format!("long{first}"));
    for start in (first..first + count).step_by(BATCH as usize) {
        let (end, turn) = ((start + BATCH).min(first + count), start / BATCH);
        let (programs, single) = (generated(start..end), turn % 7 == 6);
        hunt.check(&programs, Setting { single, ..Setting::default() });
        if turn % thorough == 0 {
            hunt.check(&programs, Setting { single, ..RELEASE });
            hunt.check(&programs, Setting { orders: true, ..Setting::default() });
            let skip = SKIPS[(turn / thorough) as usize % SKIPS.len()];
            hunt.check(&programs, Setting { single, skip, ..Setting::default() });
        }
        println!(
            "to seed {end}: {} builds passed, {} compared, {} failed",
            hunt.passed,
            hunt.compared,
            hunt.failures.len()
        );
    }
    hunt.finish();
}
