//! Everyday numerical code: the plain function, its derivatives, central differences and other crates, side by side.
//!
//! `cargo run --release -- heat fft` keeps only the kernels whose names contain one of those words.

#[macro_use]
mod case;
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
    let filters: Vec<_> = std::env::args().skip(1).collect();
    let is_chosen = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let chosen = KERNELS.iter().filter(|(name, _)| is_chosen(name));
    report::table(chosen.flat_map(|&(name, case)| {
        let mut cases = Vec::from([case::Size::Small, case::Size::Large].map(|size| (name, case(size))));
        // A formula has only one size.
        cases.dedup_by_key(|(_, case)| case.size.clone());
        cases
    }));
}
