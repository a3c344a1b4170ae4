use differentiate::differentiate;

mod mpi {
    pub struct Process;

    impl Process {
        pub fn receive_into(&self, _: &mut f64) {}
    }
}

#[differentiate(adjoint, constant(source))]
fn scaled(source: &mpi::Process, x: f64) -> f64 {
    let mut factor = 0.0;
    source.receive_into(&mut factor);
    factor * x
}

fn main() {}
