//! Derivatives of MPI programs. Each test starts itself again under `mpirun`.

mod collectives;
mod launch;
mod messages;
mod oracle;
mod programs;

#[test]
fn refusals() {
    trybuild::TestCases::new().compile_fail("tests/processes/refused/*.rs");
}
