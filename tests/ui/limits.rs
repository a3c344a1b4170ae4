//! Functions past the size limits, which macros write.

use differentiate::differentiate;

/// A function that has `$part` once, twice, four times and so on, for each `+`.
macro_rules! long {
    ($name:ident $x:ident $kind:tt [+ $($more:tt)*] $($part:tt)*) => {
        long!($name $x $kind [$($more)*] $($part)* $($part)*);
    };
    ($name:ident $x:ident statements [] $($part:tt)*) => {
        #[differentiate]
        fn $name($x: f64) -> f64 { $($part)* $x }
    };
    ($name:ident $x:ident calls [] $($part:tt)*) => {
        #[differentiate]
        fn $name($x: f64) -> f64 { $x $($part)* }
    };
    ($name:ident $x:ident arms [] $($part:tt)*) => {
        #[differentiate]
        fn $name($x: f64) -> f64 { match $x as usize { $($part)* _ => $x } }
    };
}

long!(exits x statements [+ + + + + + + + +] if x > 1.0 { return x; });
long!(nesting x calls [+ + + + + + + + +] .sin());
long!(arms x arms [+ + + + + + + + +] 0 if x > 1.0 => x,);

#[differentiate]
pub fn alternatives(x: f64, m: [u8; 3]) -> f64 {
    match m {
        [0..2 | 1..3 | 2..4, 0..2 | 1..3 | 2..4, 0..2 | 1..3 | 2..4] if x > 0.0 => x * x,
        _ => x,
    }
}

fn main() {}
