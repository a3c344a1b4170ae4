//! A warmed-up adjoint allocates no more than the plain function.

use crate::oracle::noise;
use allocation_counter::measure;
use differentiate::differentiate;

/// Counts the allocations of `fn f(x: &[f64]) -> f64` and of a second call to its adjoint.
macro_rules! frugal {
    () => {
        let (x, mut dx) = (noise(300, 0), noise(300, 1));
        let mut value = f_adjoint(&x, &mut dx, 1.0);
        let plain = measure(|| value += f(&x)).count_total;
        let adjoint = measure(|| value += f_adjoint(&x, &mut dx, 1.0)).count_total;
        assert!(adjoint <= plain, "{adjoint} allocations, against the plain function's {plain}");
    };
}

#[test]
fn taped_loop() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            if x[i] > 0.0 {
                s = (s * x[i]).cos();
            }
        }
        s
    }
    frugal!();
}

#[test]
fn vectorised_loop_with_scratch() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut t = vec![0.0; x.len() / 50];
        let mut s = 0.0;
        for i in 0..x.len() {
            for j in 0..t.len() {
                t[j] = (x[i] - x[j]).exp();
            }
            for j in 0..t.len() {
                s += t[j] * t[0];
            }
        }
        s
    }
    frugal!();
}

#[test]
fn vector_in_each_iteration() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut u = x.to_vec();
        for _ in 0..20 {
            let mut next = vec![0.0; u.len()];
            for i in 1..u.len() {
                next[i] = u[i] * u[i - 1];
            }
            u = next;
        }
        u[50]
    }
    frugal!();
}

#[test]
fn growing_vector() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = vec![x[0]];
        for i in 1..x.len() {
            v.push(v[i - 1].sin() + x[i]);
        }
        v[v.len() - 1]
    }
    frugal!();
}

#[test]
fn nested_vectors() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut g = vec![vec![1.0; 10]; 10];
        for i in 1..10 {
            for j in 1..10 {
                g[i][j] = g[i - 1][j] * g[i][j - 1] * x[i + j];
            }
        }
        g[9][9]
    }
    frugal!();
}

#[test]
fn separately_annotated_callee() {
    #[differentiate]
    fn smooth(x: &[f64]) -> f64 {
        let mut t = x.to_vec();
        for i in 1..t.len() {
            t[i] *= t[i - 1].cos();
        }
        t[t.len() - 1]
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 1..20 {
            s += smooth(&x[..i]) * smooth(&x[i..]);
        }
        s
    }
    frugal!();
}
