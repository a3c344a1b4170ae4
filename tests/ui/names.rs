//! Names that do not mean what the macro has to take them for.

#![allow(non_upper_case_globals)]

use differentiate::differentiate;

const two: usize = 2;

fn stop_gradient(x: f64) -> f64 {
    x * x
}

#[differentiate]
pub fn lower_case_constant_as_a_pattern(x: f64, n: usize) -> f64 {
    match n {
        two => x * x,
        _ => x,
    }
}

#[differentiate(tangent)]
pub fn own_stop_gradient(x: f64) -> f64 {
    x * stop_gradient(x)
}

macro_rules! with_a_variable_of_its_own {
    ($x:ident) => {
        #[differentiate]
        pub fn told_apart_by_hygiene($x: f64) -> f64 {
            let x = 2.0;
            x * $x
        }
    };
}
with_a_variable_of_its_own!(x);

fn main() {}
