//! What the macro refuses, and how it says so. `TRYBUILD=overwrite` renews the snapshots.

#[test]
fn diagnostics() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
