//! Calls and recursion, inside one annotated module and between separately annotated functions.

use crate::oracle::noise;
use differentiate::differentiate;

/// A body that names this is not handed to its callers, so they have to call its sweeps.
const FIRST: usize = 0;

#[differentiate]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let mut s = 0.0;
    for i in FIRST..a.len() {
        s += a[i] * b[i];
    }
    s
}

#[differentiate]
fn scale(y: &mut [f64], k: f64) {
    for i in FIRST..y.len() {
        y[i] *= k;
    }
}

mod library {
    #[differentiate::differentiate(gradient)]
    pub fn cube(x: f64) -> f64 {
        x * x * x
    }
}

#[test]
fn same_slice_twice() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        dot(x, x) * dot(&x[..4], &x[2..])
    }
    check!();
}

#[test]
fn constant_arguments() {
    const W: [f64; 3] = [1.0, -2.0, 0.5];
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut c = [1.0, 2.0];
        scale(&mut c, 3.0);
        dot(&W, x) * dot(&x[..2], &c) + dot(&[1.0], &[2.0]) * library::cube(2.0)
    }
    check!();
}

#[test]
fn callee_overwrites_in_a_loop() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..3 {
            let k = dot(x, y) + y[i];
            scale(&mut y[i..], k);
        }
    }
    check_update!(6);
}

#[test]
fn argument_overwritten_after_the_call() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        let a = dot(&v, &v);
        v.fill(a);
        scale(&mut v, x[0]);
        dot(&v, x)
    }
    check!();
}

#[test]
fn call_in_a_condition() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        while dot(&v, &v) > 0.5 {
            scale(&mut v, x[0]);
        }
        v[1]
    }
    check!();
}

#[test]
fn renamed_import() {
    use library::cube as third_power;
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        third_power(third_power(x[0]) + x[1])
    }
    check!();
}

#[test]
fn glob_import() {
    use library::*;
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        cube(x[0]) * self::library::cube(x[1]) * crate::calls::library::cube(x[2])
    }
    check!();
}

#[test]
fn import_inside_the_body() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        use library::cube;
        cube(x[0] * x[1])
    }
    check!();
}

#[test]
fn functions_named_like_macros() {
    #[differentiate]
    fn line(a: f64, t: f64) -> f64 {
        a * t + 1.0
    }
    #[differentiate]
    fn column(m: &[f64], j: usize) -> f64 {
        m[j] * m[j + 3]
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        line(x[0], column(x, 1)) + f64::from(line!() / 1000)
    }
    check!();
}

#[test]
fn variable_named_like_a_function() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let dot = dot(x, x);
        let scale = dot.sqrt();
        x[0] / scale
    }
    check!();
}

#[test]
fn recursion() {
    #[differentiate]
    fn product(x: &[f64]) -> f64 {
        if x.len() == 1 {
            return x[0];
        }
        let (a, b) = x.split_at(x.len() / 2);
        product(a) * product(b) + 0.5
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        product(x)
    }
    check!();
}

#[test]
fn mutual_recursion() {
    #[differentiate]
    fn even(x: f64, n: u32) -> f64 {
        if n == 0 { x } else { odd(x.sin(), n - 1) * x }
    }
    #[differentiate]
    fn odd(x: f64, n: u32) -> f64 {
        if n == 0 { 1.0 } else { even(x + 0.5, n - 1) + x }
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        even(x[0], 5) * odd(x[1], 3)
    }
    check!();
}

#[test]
fn recursion_in_place() {
    #[differentiate]
    fn butterfly(y: &mut [f64], k: f64) {
        if y.len() > 1 {
            let (a, b) = y.split_at_mut(y.len() / 2);
            butterfly(a, k);
            butterfly(b, k * a[0]);
            a[0] += k * b[0];
        }
    }
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        butterfly(y, x[0]);
    }
    check_update!(6);
}

#[test]
fn tuple_results_and_scalar_outputs() {
    #[differentiate]
    fn split(x: &[f64], total: &mut f64, count: &mut usize) -> (f64, usize) {
        *total *= x[*count];
        *count += 1;
        (*total + x[0], *count + 1)
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut total, mut count) = (2.0, 1);
        let (a, _) = split(x, &mut total, &mut count);
        let (b, k) = split(x, &mut total, &mut count);
        a * b * x[k] + total
    }
    check!();
}

#[test]
fn vectors_across_calls() {
    #[differentiate]
    fn grow(v: &mut Vec<f64>, k: f64) {
        v.push(v[v.len() - 1] * k);
    }
    #[differentiate]
    fn powers(k: f64, n: usize) -> Vec<f64> {
        let mut v = vec![1.0];
        for _ in 1..n {
            grow(&mut v, k);
        }
        v
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        dot(&powers(x[0], 6), x)
    }
    check!();
}

#[test]
fn callee_with_a_constant_parameter() {
    #[differentiate(wrt(x))]
    fn weigh(x: f64, w: &[f64]) -> f64 {
        x * x * w[0]
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        weigh(x[0], &[2.0]) * x[1]
    }
    check!();
}

#[test]
fn nested_function() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        fn square(v: f64) -> f64 {
            v * v
        }
        square(x[0]) * square(x[1] + 1.0)
    }
    check!();
}

#[test]
fn module_specialises_its_helpers() {
    #[differentiate]
    mod model {
        const K: f64 = 0.5;
        fn axpy(a: f64, x: &[f64], y: &mut [f64]) {
            for i in 0..y.len() {
                y[i] += a * x[i];
            }
        }
        fn dot(a: &[f64], b: &[f64]) -> f64 {
            let mut s = 0.0;
            for i in 0..a.len() {
                s += a[i] * b[i];
            }
            s
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            let mut y = [1.0; 3];
            axpy(K, &[1.0, 2.0, 3.0], &mut y);
            axpy(K, x, &mut y);
            axpy(y[0], &[1.0, 2.0, 3.0], &mut y);
            axpy(x[4], &x[3..], &mut y);
            dot(&y, &y) * self::dot(x, x)
        }
    }
    use model::*;
    check!();
}

#[test]
fn module_with_mutual_recursion() {
    #[differentiate]
    mod model {
        fn left(y: &mut [f64], k: f64, n: usize) -> f64 {
            if n == 0 {
                return k;
            }
            y[n] *= k;
            right(y, y[n - 1], n - 1) + y[n]
        }
        fn right(y: &mut [f64], k: f64, n: usize) -> f64 {
            match n {
                0 => 1.0,
                _ => k * left(y, 2.0, n - 1),
            }
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            let mut y = x.to_vec();
            left(&mut y, 1.5, 5) * y[3]
        }
    }
    use model::*;
    check!();
}

#[test]
fn module_returns_references() {
    #[differentiate]
    mod model {
        fn row(m: &[f64], i: usize) -> &[f64] {
            &m[2 * i..2 * i + 2]
        }
        fn larger<'a>(a: &'a mut f64, b: &'a mut f64) -> &'a mut f64 {
            if *a > *b { a } else { b }
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            let (mut a, mut b) = (row(x, 1)[0], row(x, 2)[1]);
            *larger(&mut a, &mut b) *= x[0];
            a + 2.0 * b
        }
    }
    use model::*;
    check!();
}

#[test]
fn module_with_const_generics() {
    #[differentiate]
    mod model {
        fn apply<const R: usize, const C: usize>(m: &[[f64; C]; R], v: &[f64; C]) -> [f64; R] {
            let mut y = [0.0; R];
            for i in 0..R {
                for j in 0..C {
                    y[i] += m[i][j] * v[j];
                }
            }
            y
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            let y = apply(&[[x[0]], [x[1]]], &[x[2]]);
            apply(&[[x[3], 2.0]], &y)[0]
        }
    }
    use model::*;
    check!();
}

#[test]
fn module_keeps_what_no_derivative_needs() {
    #[differentiate]
    mod model {
        pub fn parse(text: &str) -> f64 {
            text.parse().unwrap()
        }
        fn locate(x: f64) -> usize {
            usize::from(x > 0.0) + 2
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            x[locate(x[0])] * parse("2.5") * super::library::cube(x[1])
        }
    }
    use model::*;
    check!();
}

#[test]
fn helper_of_a_module_from_outside() {
    #[differentiate]
    mod model {
        pub fn bump(x: f64) -> f64 {
            inner(x) * x
        }
        fn inner(x: f64) -> f64 {
            (-x * x).exp()
        }
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        model::bump(x[0]) * x[1]
    }
    check!();
}

#[test]
fn callee_in_a_long_loop() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            s += library::cube(x[i]) * dot(&x[..i], x);
        }
        s
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn const_generics() {
    #[differentiate]
    fn squares<const N: usize>(a: [f64; N]) -> [f64; N] {
        let mut b = [0.0; N];
        for i in 0..N {
            b[i] = a[i] * a[N - 1 - i];
        }
        b
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        squares([x[0], x[1]])[0] * squares::<3>([x[2], x[3], 2.0])[2]
    }
    check!();
}

#[test]
fn self_contained_callee_is_inlined() {
    #[differentiate]
    fn valley(a: f64, b: f64) -> f64 {
        (b - a * a).powi(2)
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.windows(2).map(|pair| valley(pair[0], pair[1])).sum()
    }
    check!();
    differentiate::tape::release();
    f_adjoint(&noise(70, 1), &mut [0.0; 70], 1.0);
    // One float for each block of lanes, where a call would record in every iteration.
    assert!(differentiate::tape::peak_bytes() <= 9 * 8);
}

#[test]
fn callee_keeps_its_own_constants() {
    mod other {
        const SCALE: f64 = 3.0;
        #[differentiate::differentiate]
        pub fn scaled(x: f64) -> f64 {
            SCALE * x
        }
    }
    const SCALE: f64 = 5.0;
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        SCALE + other::scaled(x)
    }
    assert_eq!(f_gradient(2.0), (11.0, 3.0));
}

mod hiding {
    use super::library::*;

    fn cube(x: f64) -> f64 {
        x
    }

    #[differentiate::differentiate(gradient)]
    pub fn f(x: f64) -> f64 {
        cube(x)
    }
}

#[test]
#[should_panic(expected = "`cube` has no `#[differentiate]`")]
fn plain_function_hides_an_annotated_one() {
    hiding::f_gradient(2.0);
}

#[test]
fn two_elements_of_one_array_as_arguments() {
    #[differentiate]
    fn g(a: &mut f64, b: &mut f64) -> f64 {
        *a *= *b;
        *b *= *a;
        *a + FIRST as f64
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut p = [x[0], x[1]];
        let [a, b] = &mut p;
        g(a, b);
        p[0] * p[1]
    }
    check!();
}

#[test]
fn halves_of_a_vector_that_becomes_active() {
    #[differentiate]
    fn g(a: &[f64], b: &mut [f64]) -> f64 {
        b[0] *= a[0];
        b[0] * b[0]
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let n = x.len();
        let mut b = vec![0.7; n];
        let (l, r) = b.split_at_mut(n / 2);
        let s = g(&l[..], &mut r[..n / 2]);
        b[0] += x[0];
        s + b[0] * b[1]
    }
    check!();
}
