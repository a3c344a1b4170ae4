//! The ways to write a parameter list.

use crate::oracle::noise;
use differentiate::differentiate;

#[test]
fn parameter_patterns() {
    #[differentiate(gradient)]
    fn f((a, b): (f64, f64), [c, _]: [f64; 2], &d: &f64, _: usize) -> f64 {
        a * b * c * d
    }
    assert_eq!(f_gradient((1.0, 2.0), [3.0, 9.0], &4.0, 0), (24.0, ((24.0, 12.0), [8.0, 0.0], 6.0)));
}

#[test]
fn reassigned_parameters() {
    #[differentiate(gradient)]
    fn f(mut x: &[f64], mut n: usize) -> f64 {
        let mut p = 1.0;
        while n > 0 {
            p *= x[0];
            x = &x[1..];
            n -= 1;
        }
        p
    }
    assert_eq!(f_gradient(&[2.0, 3.0, 4.0], 2), (6.0, vec![3.0, 2.0, 0.0]));
}

#[test]
fn borrowed_vector_parameter() {
    #[differentiate(gradient)]
    #[allow(clippy::ptr_arg)]
    fn f(x: &Vec<f64>) -> f64 {
        x[0] * x[1]
    }
    assert_eq!(f_gradient(&vec![2.0, 3.0]), (6.0, vec![3.0, 2.0]));
}

#[test]
fn nested_output() {
    #[differentiate]
    fn f(k: f64, m: &mut [Vec<f64>], p: &mut [f64; 2]) {
        m[1][0] *= k * m[0][0];
        *p = [p[1], m[1][0]];
    }
    let (mut dk, mut dm, mut dp) = (0.0, [vec![0.0], vec![1.0]], [1.0; 2]);
    f_adjoint(2.0, &mut dk, &mut [vec![3.0], vec![5.0]], &mut dm, &mut [0.0; 2], &mut dp);
    assert_eq!((dk, dm, dp), (30.0, [vec![20.0], vec![12.0]], [0.0, 1.0]));
}

#[test]
fn output_vector_is_replaced() {
    #[differentiate]
    fn f(k: f64, v: &mut Vec<f64>) {
        *v = vec![v[0] * k; 3];
    }
    let (mut dk, mut dv) = (0.0, vec![1.0; 3]);
    f_adjoint(2.0, &mut dk, &mut vec![5.0], &mut dv);
    assert_eq!((dk, dv), (15.0, vec![6.0]));
}

#[test]
fn const_function() {
    #[differentiate(gradient)]
    const fn f(x: f64) -> f64 {
        x * x
    }
    const NINE: f64 = f(3.0);
    assert_eq!(f_gradient(3.0), (NINE, 6.0));
}

#[test]
fn sparse_matrix() {
    #[differentiate(wrt(x))]
    fn f(x: &[f64], start: &[usize], column: &[u32], value: &[f64]) -> f64 {
        let mut s = 0.0;
        for r in 0..start.len() - 1 {
            let mut row = 0.0;
            for k in start[r]..start[r + 1] {
                row += value[k] * x[column[k] as usize];
            }
            s += row * row;
        }
        s
    }
    check!(noise(3, 0), &[0, 2, 2, 5], &[0, 2, 0, 1, 2], &noise(5, 1));
}

#[test]
fn prelude_names_are_shadowed() {
    #[allow(dead_code)]
    mod odd {
        struct Vec;
        struct Option;
        struct Some;
        type Result = ();
        mod core {}
        mod std {}
        #[differentiate::differentiate(gradient)]
        pub fn f(x: &[f64]) -> f64 {
            let mut p = 1.0;
            for i in 0..x.len() {
                p *= x[i];
            }
            p
        }
    }
    assert_eq!(odd::f_gradient(&[2.0, 3.0]), (6.0, vec![3.0, 2.0]));
}

#[test]
fn const_generic_entry() {
    #[differentiate(gradient)]
    fn f<const N: usize, const SQUARE: bool>(x: &[f64; N]) -> f64 {
        let mut s = 0.0;
        for i in 0..N {
            s += if SQUARE { x[i] * x[i] } else { x[i] };
        }
        s / N as f64
    }
    assert_eq!(f_gradient::<2, true>(&[1.0, 3.0]), (5.0, [1.0, 3.0]));
}
