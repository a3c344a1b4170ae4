//! Compiles many programs into one executable with the real macro and rustc, and runs it.

use crate::{orders, twin};
use std::fmt::{self, Write};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// How a batch is compiled.
#[derive(Clone, Copy, Default)]
pub struct Setting {
    pub release: bool,
    /// Whether `f32` stands for `f64`.
    pub single: bool,
    /// The passes that are off.
    pub skip: &'static str,
    /// Whether Jacobians and second derivatives are checked too.
    pub orders: bool,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (profile, float) =
            (["debug", "release"][usize::from(self.release)], ["f64", "f32"][usize::from(self.single)]);
        let order = 1 + u8::from(self.orders);
        write!(f, "{profile}, {float}, order {order}, DIFFERENTIATE_SKIP={}", self.skip)
    }
}

#[derive(Clone)]
pub enum Verdict {
    /// With the number of inputs at which derivatives other than zero were compared.
    Passed(usize),
    /// The program itself does not compile.
    Invalid(String),
    /// The first word says which kind of fault it is.
    Failed(String),
}

impl Verdict {
    pub fn fault(&self) -> Option<&str> {
        if let Self::Failed(message) = self { message.split(' ').next() } else { None }
    }
}

pub struct Compiler {
    /// The builds of `CRATES`.
    libraries: Vec<PathBuf>,
    directory: PathBuf,
}

/// Runs a command that a fault could make spin or swallow the memory.
fn confined(program: impl AsRef<Path>, seconds: u32) -> Command {
    let mut command = Command::new("sh");
    command
        .arg("-c")
        .arg(format!(r#"ulimit -t {seconds}; ulimit -v 8000000; exec "$0" "$@""#))
        .arg(program.as_ref());
    command.env("RUST_BACKTRACE", "0").env("RAYON_NUM_THREADS", "3");
    command
}

/// The crates that programs use.
const CRATES: &[&str] =
    if cfg!(feature = "rayon") { &["differentiate", "rayon"] } else { &["differentiate"] };

/// What each program starts with.
const IMPORTS: &str = match cfg!(feature = "rayon") {
    true => "use {differentiate::{*, __private::Float}, rayon::prelude::*};",
    false => "use differentiate::{*, __private::Float};",
};

/// The newest build of a library beside this test.
pub fn library(name: &str) -> PathBuf {
    let directory = std::env::current_exe().unwrap().with_file_name("");
    let is_library = |path: &PathBuf| {
        let file = path.file_name().unwrap().to_string_lossy();
        file.starts_with(&format!("lib{name}-")) && file.ends_with(".rlib")
    };
    let libraries = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).filter(is_library);
    libraries
        .max_by_key(|path| path.metadata().unwrap().modified().unwrap())
        .expect("cargo has built the library")
}

impl Compiler {
    /// Each concurrent user needs a `name` of its own.
    pub fn new(name: &str) -> Self {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random").join(name);
        fs::create_dir_all(&directory).unwrap();
        Self { libraries: CRATES.iter().map(|name| library(name)).collect(), directory }
    }

    pub fn judge(&self, programs: &[String], setting: Setting) -> Vec<Verdict> {
        let write = |name: &str, text: &str| {
            fs::write(
                self.directory.join(name),
                if setting.single { text.replace("f64", "f32") } else { text.into() },
            )
            .unwrap();
        };
        write(
            "harness.rs",
            &include_str!("harness/mod.rs").replace("pub mod dual;", r#"#[path = "dual.rs"] pub mod dual;"#),
        );
        write("dual.rs", include_str!("harness/dual.rs"));
        let mut verdicts = vec![None; programs.len()];
        for (k, source) in programs.iter().enumerate() {
            match syn::parse_file(source) {
                Ok(program) => {
                    let twin = twin::on_duals(&program);
                    let source = match setting.orders {
                        true => orders::extended(program),
                        false => format!("{source}\nconst ORDERS: Option<crate::harness::Orders> = None;"),
                    };
                    write(&format!("plain{k}.rs"), &format!("{IMPORTS} {source}\n{}", subject(k)));
                    write(
                        &format!("twin{k}.rs"),
                        &format!(
                            "use crate::harness::dual::{{Dual as f64, Dual as T, *}}; {twin}\npub const ORACLE: crate::harness::Plain<f64> = f;"
                        ),
                    );
                }
                Err(error) => verdicts[k] = Some(Verdict::Invalid(error.to_string())),
            }
        }
        self.settle(&(0..programs.len()).collect::<Vec<_>>(), setting, &mut verdicts);
        verdicts.into_iter().map(|verdict| verdict.expect("each is settled")).collect()
    }

    /// Finds a verdict for each of `members`, leaving out those that stop the rest from compiling.
    fn settle(&self, members: &[usize], setting: Setting, verdicts: &mut [Option<Verdict>]) {
        let members: Vec<_> = members.iter().copied().filter(|&k| verdicts[k].is_none()).collect();
        if members.is_empty() {
            return;
        }
        let output = self.compile(&members, setting);
        if output.status.success() {
            return members
                .iter()
                .zip(self.run(members.len()))
                .for_each(|(&k, verdict)| verdicts[k] = Some(verdict));
        }
        let errors = String::from_utf8_lossy(&output.stderr);
        let error_in =
            |file: String| errors.lines().find(|line| line.starts_with(&file) && line.contains(": error"));
        for &k in &members {
            let invalid = error_in(format!("twin{k}.rs")).map(|error| Verdict::Invalid(error.into()));
            verdicts[k] = invalid.or(error_in(format!("plain{k}.rs")).map(build_fault));
        }
        if members.iter().any(|&k| verdicts[k].is_some()) {
            self.settle(&members, setting, verdicts);
        } else if let [k] = members[..] {
            verdicts[k] = Some(Verdict::Failed(format!("rustc {}: {errors}", output.status)));
        } else {
            members.chunks(members.len().div_ceil(2)).for_each(|half| self.settle(half, setting, verdicts));
        }
    }

    fn compile(&self, members: &[usize], setting: Setting) -> Output {
        let (mut modules, mut subjects) = (String::new(), String::new());
        for k in members {
            writeln!(modules, "mod plain{k}; mod twin{k};").unwrap();
            write!(subjects, "plain{k}::SUBJECT,").unwrap();
        }
        let main = format!("mod harness;\n{modules}fn main() {{ harness::main(&[{subjects}]) }}");
        fs::write(self.directory.join("main.rs"), main).unwrap();
        confined(std::env::var("RUSTC").unwrap_or("rustc".into()), 60 + 10 * members.len() as u32)
            .args(["main.rs", "--edition=2024", "--error-format=short", "--cap-lints=allow"])
            .arg(format!("-Copt-level={}", if setting.release { 3 } else { 0 }))
            .args(
                CRATES
                    .iter()
                    .zip(&self.libraries)
                    .map(|(name, path)| format!("--extern={name}={}", path.display())),
            )
            .arg(format!("-Ldependency={}", self.libraries[0].with_file_name("").display()))
            .env("DIFFERENTIATE_SKIP", setting.skip)
            .current_dir(&self.directory)
            .output()
            .expect("rustc runs")
    }

    fn run(&self, count: usize) -> Vec<Verdict> {
        let mut verdicts = Vec::new();
        while verdicts.len() < count {
            let output =
                confined(self.directory.join("main"), 30).arg(verdicts.len().to_string()).output().unwrap();
            verdicts.extend(String::from_utf8_lossy(&output.stdout).lines().map(|line| {
                match line.strip_prefix("ok ") {
                    Some(compared) => Verdict::Passed(compared.parse().unwrap()),
                    None => Verdict::Failed(line.into()),
                }
            }));
            if !output.status.success() {
                verdicts.push(Verdict::Failed(format!("crash {}", output.status)));
            }
        }
        verdicts
    }
}

fn subject(k: usize) -> String {
    let fields = format!(
        "oracle: crate::twin{k}::ORACLE, plain: f, tangent: f_tangent, adjoint: f_adjoint, orders: ORDERS"
    );
    format!("pub const SUBJECT: crate::harness::Subject = crate::harness::Subject {{ {fields} }};")
}

/// Its kind is the error's code and first words, so that shrinking does not slip to another error.
fn build_fault(line: &str) -> Verdict {
    let (_, message) = line.split_once(": error").expect("it is an error");
    let words = message.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    Verdict::Failed(format!("build-{} {line}", words.take(3).collect::<Vec<_>>().join("-")))
}
