//! What adjoints record, and the life of the tape between calls.

use crate::oracle::{noise, panic_of};
use differentiate::{differentiate, tape};

#[differentiate(gradient)]
fn iterate(mut x: f64, steps: usize) -> f64 {
    for _ in 0..steps {
        x = x.sin();
    }
    assert!(x > 0.0, "not positive");
    x
}

/// Checks `f`'s derivatives, and that its adjoint records nothing.
macro_rules! untaped {
    () => {
        tape::release();
        check!(noise(70, 0));
        assert_eq!(tape::peak_bytes(), 0);
    };
}

#[test]
fn linear_loop() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            s = 0.5 * s + 3.0 * x[i];
        }
        s
    }
    untaped!();
}

#[test]
fn linear_loop_in_place() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        for i in 1..v.len() {
            v[i] -= 0.5 * v[i - 1];
        }
        v[v.len() - 1]
    }
    untaped!();
}

#[test]
fn inputs_are_read_again() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 2..x.len() {
            s += x[i] * x[i - 2];
        }
        s * s
    }
    untaped!();
}

#[test]
fn stepped_and_reversed_control() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in (0..x.len()).step_by(3) {
            for j in (0..i).rev() {
                s = 0.5 * s + x[j];
            }
        }
        s
    }
    untaped!();
}

#[test]
fn counted_while() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        let mut i = 0;
        while i < x.len() {
            let mut j = i;
            while j > 0 {
                j -= 1;
                s = 0.5 * s + x[j];
            }
            i += 2;
        }
        s
    }
    untaped!();
}

#[test]
fn reused_and_released() {
    tape::release();
    let first = iterate_gradient(1.0, 1000);
    let held = tape::held_bytes();
    assert_eq!(tape::peak_bytes(), 8000);
    assert!(held >= 8000);
    iterate_gradient(1.0, 10);
    assert_eq!(iterate_gradient(1.0, 1000), first);
    assert_eq!((tape::peak_bytes(), tape::held_bytes()), (8000, held));
    tape::release();
    assert_eq!((tape::peak_bytes(), tape::held_bytes()), (0, 0));
    assert_eq!(iterate_gradient(1.0, 1000), first);
}

#[test]
fn each_thread_has_its_own() {
    let expected = iterate_gradient(1.0, 500);
    tape::release();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..50).for_each(|_| assert_eq!(iterate_gradient(1.0, 500), expected)));
        }
    });
    assert_eq!(tape::held_bytes(), 0);
}

#[test]
fn derivative_inside_a_derivative() {
    fn slope(steps: usize) -> f64 {
        tape::release();
        iterate_gradient(1.0, steps).1
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            s = (s * x[i]).sin() + slope(i);
        }
        s
    }
    check!();
}

#[test]
fn panic_leaves_nothing_behind() {
    let expected = iterate_gradient(1.0, 100);
    tape::release();
    assert_eq!(panic_of(|| iterate_gradient(-1.0, 1000)), "not positive");
    assert_eq!(iterate_gradient(1.0, 100), expected);
    assert_eq!(tape::peak_bytes(), 800);
}

#[test]
fn derivative_in_a_thread_local_destructor() {
    struct Last;
    impl Drop for Last {
        fn drop(&mut self) {
            assert_eq!(iterate_gradient(1.0, 1).1, 1.0_f64.cos());
        }
    }
    thread_local!(static LAST: Last = const { Last });
    std::thread::spawn(|| LAST.with(|_| iterate_gradient(1.0, 10))).join().unwrap();
}

#[test]
fn triangular_running_index() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut s, mut k) = (0.0, 0);
        for i in 0..x.len() / 7 {
            for j in 0..=i {
                s += x[k] * x[j];
                k += 1;
            }
        }
        s
    }
    untaped!();
}

#[test]
fn upper_triangular_running_index() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let n = x.len() / 7;
        let (mut s, mut k) = (0.0, 0);
        for i in 0..n {
            for j in i + 1..n {
                s += x[k] * x[j];
                k += 1;
            }
        }
        s
    }
    untaped!();
}

#[test]
fn while_with_a_quadratic_bound() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for n in 0..x.len() {
            let mut i = 0;
            while i * i < n {
                s = 0.5 * s + x[i * i];
                i += 1;
            }
        }
        s
    }
    untaped!();
}

#[test]
fn while_with_a_growing_step() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for n in 0..x.len() {
            let (mut k, mut step) = (0, 1);
            while k < n {
                s = 0.5 * s + x[k];
                k += step;
                step += 1;
            }
        }
        s
    }
    untaped!();
}

#[test]
fn range_from_a_constant() {
    const FIRST: usize = 1;
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in FIRST..x.len() {
            s += x[i] - x[i - 1] * 0.5;
        }
        s
    }
    untaped!();
}
