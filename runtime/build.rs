//! Tells the runtime whether it is being optimised.
//!
//! Lane operations must be inlined into the function that enables their instruction set, or they run
//! forty times slower. Without the optimiser, the same inlining makes stack frames of hundreds of kilobytes.

fn main() {
    println!("cargo::rerun-if-changed=runtime/build.rs");
    // The macro reads this variable, and cargo only rebuilds its users if this crate changes.
    println!("cargo::rerun-if-env-changed=DIFFERENTIATE_SKIP");
    println!("cargo::rustc-check-cfg=cfg(optimised)");
    if std::env::var("OPT_LEVEL").is_ok_and(|level| level != "0") {
        println!("cargo::rustc-cfg=optimised");
    }
}
