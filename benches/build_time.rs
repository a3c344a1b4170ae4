//! What the attribute costs a build, in a project of its own with the default profiles.
//!
//! `cargo bench --bench build_time -- loops` keeps only the rows whose names contain that word.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use wait4::Wait4;

/// Makes the items of a module, of a given size. One is `f`, with `HEAD` before its body.
type Shape = fn(usize) -> String;

/// Each is measured at its size and at ten times that.
const SHAPES: [(&str, usize, Shape); 6] = [
    ("statements", 1000, statements),
    ("terms of one expression", 200, terms),
    ("loops in a row", 20, loops),
    ("nested loops", 3, nest),
    ("branches in a row", 100, branches),
    ("functions called", 100, calls),
];

const HEAD: &str = "#[differentiate] pub fn f(x: &[f64], y: &mut [f64], k: f64) -> f64";

fn repeat(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|i| line(i) + "\n").collect()
}

fn statements(count: usize) -> String {
    let line = |i| match i % 3 {
        0 => format!("a = a * b + x[{}];", i % 17),
        1 => format!("b = (b - a * {i}.0).sin();"),
        _ => format!("y[{}] *= a - b;", i % 13),
    };
    format!("{HEAD} {{ let (mut a, mut b) = (k, x[0]); {} a + b }}", repeat(count, line))
}

fn terms(count: usize) -> String {
    format!("{HEAD} {{ y[0] {} }}", repeat(count, |i| format!("+ x[{i}] * k")))
}

fn nest(depth: usize) -> String {
    let open = repeat(depth, |i| format!("for i{i} in 0..x.len() {{ y[i{i}] *= s; s = s * k + x[i{i}];"));
    format!("{HEAD} {{ let mut s = k; {open} {} s }}", "}".repeat(depth))
}

fn branches(count: usize) -> String {
    let line = |i| format!("if s > x[{i}] {{ s = s.sin(); }} else {{ y[{i}] *= s; }}");
    format!("{HEAD} {{ let mut s = k; {} s }}", repeat(count, line))
}

fn calls(count: usize) -> String {
    let callee = |i| format!("fn g{i}(x: &[f64], s: f64) -> f64 {{ (x[{i}] * s).sin() + s * x[0] }}");
    let calls = repeat(count, |i| format!("s = g{i}(x, s);"));
    format!("{} {HEAD} {{ let mut s = k * y[0]; {calls} s }}", repeat(count, callee))
}

/// The steps of a simulation, which take ten lines on average. Most of them vectorise.
fn loops(count: usize) -> String {
    let step = |i: usize| match i % 5 {
        0 => format!(
            "let rate = k * {i}.5;
            for i in 1..n - 1 {{
                let left = x[i] - x[i - 1];
                let right = x[i + 1] - x[i];
                let flux = rate * (right - left);
                y[i] += flux / (1.0 + s * s);
            }}
            y[0] = y[1];
            y[n - 1] = y[n - 2];"
        ),
        1 => format!(
            "let mut energy = 0.0;
            for (a, b) in x.iter().zip(y.iter()) {{
                let gap = (a - b).abs();
                if gap < {i}.0 {{
                    energy += 0.5 * gap * gap;
                }} else {{
                    energy += gap - 0.5;
                }}
            }}
            s += energy.sqrt();"
        ),
        2 => format!(
            "let mut root = s + {i}.0;
            let mut tries = 0;
            while tries < 20 {{
                let residual = root.exp() + root - k;
                if residual.abs() < 1e-12 {{
                    break;
                }}
                root -= residual / (root.exp() + 1.0);
                tries += 1;
            }}
            s *= root;"
        ),
        3 => format!(
            "let width = n / {i};
            let scale = 1.0 / (1.0 + s.abs());
            for i in 0..n {{
                let mut sum = 0.0;
                for j in 0..width {{
                    sum += x[j] * (y[i] - x[j]);
                }}
                y[i] = (sum * scale).tanh();
            }}
            s -= y[width];"
        ),
        _ => format!(
            "let (sine, cosine) = (s * {i}.0).sin_cos();
            let (u, v) = (y[0] * cosine - y[1] * sine, y[0] * sine + y[1] * cosine);
            let radius = u.hypot(v);
            y[0] = u / radius;
            y[1] = v / radius;
            for i in 2..n {{
                let carried = y[i - 1] * k;
                y[i] = y[i] * radius - carried;
            }}
            s += radius.ln();"
        ),
    };
    format!("{HEAD} {{ let (n, mut s) = (x.len(), k); {} s }}", repeat(count, step))
}

/// Prints how deep a recursive function with a loop, and its derivatives, can go on a stack of 2 MB.
const RECURSION: &str = r#"
    thread_local!(static FRAMES: std::cell::RefCell<Vec<usize>> = Default::default());
    fn mark() {
        let local = 0;
        FRAMES.with_borrow_mut(|frames| frames.push(&raw const local as usize));
    }
    #[differentiate::differentiate]
    fn f(x: &[f64], y: &mut [f64], k: f64, depth: usize) -> f64 {
        mark();
        for i in 0..x.len() {
            y[i] = y[i] * k + x[i].sin();
        }
        if depth == 0 { k } else { f(x, y, k * 0.9, depth - 1) * y[0] }
    }
    fn report<T>(name: &str, _: T) {
        let frames = FRAMES.take();
        println!("on 2 MB, the {name} recurses {} deep", (2 << 20) / frames[2].abs_diff(frames[3]));
    }
    fn main() {
        let x = [1.0; 40];
        report("plain function", f(&x, &mut { x }, 1.0, 5));
        report("tangent", f_tangent(&x, &x, &mut { x }, &mut { x }, 1.0, 1.0, 5));
        report("adjoint", f_adjoint(&x, &mut { x }, &mut { x }, &mut { x }, 1.0, &mut 0.0, 5, 1.0));
    }
"#;

#[derive(Clone, Copy)]
struct Cost {
    wall: f64,
    cpu: f64,
    megabytes: f64,
}

struct Project(PathBuf);

impl Project {
    fn new() -> Self {
        let (root, library) =
            (Path::new(env!("CARGO_TARGET_TMPDIR")).join("build_time"), env!("CARGO_MANIFEST_DIR"));
        fs::create_dir_all(root.join("src")).unwrap();
        let package = "[workspace]\n[package]\nname = \"user\"\nedition = \"2024\"";
        let manifest = format!("{package}\n[dependencies]\ndifferentiate = {{ path = {library:?} }}");
        fs::write(root.join("Cargo.toml"), manifest).unwrap();
        fs::copy(Path::new(library).join("Cargo.lock"), root.join("Cargo.lock")).unwrap();
        Self(root)
    }

    fn cargo(&self, arguments: &[&str], main: &str) -> Cost {
        fs::write(self.0.join("src/main.rs"), main).unwrap();
        // Nothing is to be left from the last source.
        _ = fs::remove_dir_all(self.0.join("target/debug/incremental"));
        let (mut cargo, start) = (Command::new(env!("CARGO")), Instant::now());
        cargo
            .args(arguments)
            .args(["--quiet", "--target-dir=target"])
            .current_dir(&self.0)
            .stdin(Stdio::null());
        let ended = cargo.spawn().unwrap().wait4().unwrap();
        assert!(ended.status.success(), "the build failed in {}", self.0.display());
        Cost {
            wall: start.elapsed().as_secs_f64(),
            cpu: (ended.rusage.utime + ended.rusage.stime).as_secs_f64(),
            megabytes: ended.rusage.maxrss as f64 / 1e6,
        }
    }

    /// The cheapest of a few builds, unless one is long enough for noise not to matter.
    fn best(&self, arguments: &[&str], main: &str) -> Cost {
        let first = self.cargo(arguments, main);
        let repeats = (0..if first.cpu < 5.0 { 2 } else { 0 }).map(|_| self.cargo(arguments, main));
        repeats.fold(first, |best, next| if next.cpu < best.cpu { next } else { best })
    }

    /// The cost of `items` without the attribute and with it.
    fn compare(&self, arguments: &[&str], items: &str) -> [Cost; 2] {
        let mut plain = format!("mod unit {{ {} }}", items.replace("#[differentiate]", ""));
        let mut annotated = format!("#[differentiate::differentiate] mod unit {{ {items} }}");
        let keep = |name: &str| format!("std::hint::black_box(unit::{name} as *const ());");
        write!(plain, "fn main() {{ {} }}", keep("f")).unwrap();
        write!(annotated, "fn main() {{ {} }}", ["f", "f_tangent", "f_adjoint"].map(keep).concat()).unwrap();
        [plain, annotated].map(|main| self.best(arguments, &main))
    }
}

fn main() {
    let (flags, filters): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.starts_with('-'));
    // `cargo test --all-targets` runs this too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return;
    }
    let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let (project, empty) = (Project::new(), "fn main() {}");
    let commands: [&[&str]; 3] = [&["check"], &["build"], &["build", "--release"]];
    for command in commands.into_iter().filter(|_| is_wanted("cold")) {
        _ = fs::remove_dir_all(project.0.join("target"));
        let Cost { wall, cpu, .. } = project.cargo(command, empty);
        println!("cold `cargo {}`: {wall:.1} s, {cpu:.1} s of CPU", command.join(" "));
    }
    for command in commands.into_iter().filter(|_| is_wanted("200 lines")) {
        project.cargo(command, empty);
        let [plain, annotated] = project.compare(command, &loops(20));
        let (wall, cpu) = (annotated.wall - plain.wall, annotated.cpu - plain.cpu);
        println!("200 lines add to `cargo {}`: {wall:.2} s, {cpu:.2} s of CPU", command.join(" "));
    }
    if is_wanted("stack") {
        project.cargo(&["run"], RECURSION);
    }
    project.cargo(&["check"], empty);
    let base = project.best(&["check"], empty);
    println!(
        "\nCPU time and memory of `cargo check`, over those of an empty project; the plain code's in brackets"
    );
    for (name, size, shape) in SHAPES.into_iter().filter(|(name, ..)| is_wanted(name)) {
        let [small, large] = [size, 10 * size].map(|size| {
            let costs = project.compare(&["check"], &shape(size));
            let [plain, annotated] = costs.map(|cost| (cost.cpu - base.cpu, cost.megabytes - base.megabytes));
            println!(
                "{size:>6} {name:25}{:6.2} s ({:5.2}){:6.0} MB ({:4.0})",
                annotated.0, plain.0, annotated.1, plain.1
            );
            annotated
        });
        println!("{:32}{:6.1} ×{:14.1} ×", "", large.0 / small.0, large.1 / small.1);
    }
}
