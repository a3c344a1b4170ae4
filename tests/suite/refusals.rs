//! What the macro refuses, and how it says so. `TRYBUILD=overwrite` renews the snapshots.

#[test]
fn diagnostics() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/ui/*.rs");
    // With a case that passes, trybuild builds the others too rather than check them, and so meets the late errors.
    cases.pass("tests/ui/accepted/*.rs");
}
