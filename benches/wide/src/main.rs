//! Everyday numerical code: the plain function, its derivatives, central differences and other crates, side by side.
//!
//! `cargo run --release -- heat fft` keeps only the kernels whose names contain one of those words.
//! An argument that ends in `.svg` is a file to draw the chart in.

#[macro_use]
mod case;
mod chart;
#[path = "../../support/random.rs"]
mod random;
mod report;
#[cfg(feature = "rivals")]
mod rivals;
#[path = "../../support/timing.rs"]
mod timing;

macro_rules! kernels {
    ($($name:ident)*) => {
        mod kernels {
            $(pub mod $name;)*
        }

        const KERNELS: &[(&str, fn(case::Size) -> case::Case)] = &[$((stringify!($name), kernels::$name::case)),*];
    };
}

kernels! {
    arm cholesky conjugate convolution elastic factors fft formula heat hierarchical kalman molecules network paths
}

fn main() {
    let (charts, filters): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|arg| arg.ends_with(".svg"));
    let is_chosen = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let chosen = KERNELS.iter().filter(|(name, _)| is_chosen(name));
    let rows = report::table(chosen.flat_map(|&(name, case)| {
        let mut cases = Vec::from([case::Size::Small, case::Size::Large].map(|size| (name, case(size))));
        // A formula has only one size.
        cases.dedup_by_key(|(_, case)| case.size.clone());
        cases
    }));
    for path in charts {
        std::fs::write(&path, chart::svg(&rows).unwrap())
            .unwrap_or_else(|error| panic!("cannot write {path}: {error}"));
    }
}
