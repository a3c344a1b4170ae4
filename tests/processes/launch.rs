//! Runs programs on several ranks of this machine, over shared memory.

use mpi::topology::SimpleCommunicator;
use std::process::{Command, Output};

pub fn mpirun(ranks: usize) -> Command {
    let mut command = Command::new("mpirun");
    command.args(["--allow-run-as-root", "--oversubscribe", "--timeout", "120", "-n", &ranks.to_string()]);
    command.envs([
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ]);
    command.env("OMPI_MCA_btl_vader_single_copy_mechanism", "none");
    command
}

/// Runs `body` if this is one of the ranks. Otherwise, starts the current test on `ranks` of them.
pub fn launch(ranks: usize, body: fn(&SimpleCommunicator)) -> Option<Output> {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_none() {
        let (program, test) = (std::env::current_exe().unwrap(), std::thread::current());
        let output =
            mpirun(ranks).arg(program).args(["--exact", "--nocapture", test.name().unwrap()]).output();
        return Some(output.expect("Open MPI is installed"));
    }
    let universe = mpi::initialize().unwrap();
    // The other ranks would wait for one that unwinds.
    if std::panic::catch_unwind(|| body(&SimpleCommunicator::world())).is_err() {
        std::process::exit(1);
    }
    drop(universe);
    None
}

pub fn on_ranks(counts: &[usize], body: fn(&SimpleCommunicator)) {
    for &ranks in counts {
        let Some(output) = launch(ranks, body) else { return };
        let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "on {ranks} ranks:\n{printed}{errors}");
        assert_eq!(printed.matches("1 passed").count(), ranks);
    }
}
