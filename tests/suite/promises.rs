//! Panics, effects, shape checks and lints: a derivative behaves as the plain call does.

#![deny(warnings)]

use crate::oracle::{noise, panic_of};
use differentiate::differentiate;
use std::fmt::Write;

/// Checks that `fn f(x: &[f64], y: &mut [f64])` and its derivatives panic alike and leave the same `y`.
macro_rules! same_panic {
    ($x:expr, $y:expr) => {
        crate::oracle::at_each_width(|| {
            let (x, y) = (noise($x, 0), noise($y, 1));
            let (mut plain, mut forward, mut reverse) = (y.clone(), y.clone(), y.clone());
            let message = panic_of(|| f(&x, &mut plain));
            assert_eq!(panic_of(|| f_tangent(&x, &x, &mut forward, &mut y.clone())), message);
            assert_eq!(panic_of(|| f_adjoint(&x, &mut x.clone(), &mut reverse, &mut y.clone())), message);
            assert_eq!((&forward, &reverse), (&plain, &plain));
        })
    };
}

#[test]
fn read_out_of_bounds() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..y.len() {
            y[i] *= x[i];
        }
    }
    same_panic!(37, 70);
    same_panic!(0, 70);
}

#[test]
fn write_out_of_bounds() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..x.len() {
            y[i] = x[i] * x[i];
        }
    }
    same_panic!(70, 37);
}

#[test]
fn stencil_out_of_bounds() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..y.len() {
            y[i] = x[i];
            y[i] *= x[i + 1];
        }
    }
    same_panic!(64, 64);
}

#[test]
fn nested_loop_out_of_bounds() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for r in 0..3 {
            for i in 0..y.len() {
                y[i] += x[r * y.len() + i];
            }
        }
    }
    same_panic!(100, 40);
}

#[test]
fn unused_read_still_panics() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] = x[0];
        let _unused = x[3];
        y[1] = x[1];
    }
    same_panic!(3, 3);
}

#[test]
fn invariant_read_panics_in_its_turn() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..y.len() {
            y[i] += 1.0;
            y[i] *= x[5];
        }
    }
    same_panic!(3, 40);
}

#[test]
fn range_out_of_bounds() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] = x[0];
        let a = &x[2..];
        let b = &a[..4];
        y[1] = b[0];
    }
    same_panic!(3, 3);
    same_panic!(1, 3);
}

#[test]
fn backward_range() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let a = &x[4..y.len()];
        y[0] = a[0];
    }
    same_panic!(6, 3);
}

#[test]
fn copy_of_another_length() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] = x[0];
        y.copy_from_slice(x);
    }
    same_panic!(3, 4);
}

#[test]
fn split_past_the_end() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let (a, b) = y.split_at_mut(x.len());
        a[0] = b[0];
    }
    same_panic!(5, 4);
}

#[test]
fn swap_past_the_end() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] *= x[0];
        y.swap(0, x.len());
    }
    same_panic!(5, 4);
}

#[test]
fn pop_from_an_empty_vector() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let mut v = x.to_vec();
        for i in 0..y.len() {
            y[i] = v.pop().expect("too few inputs");
        }
    }
    same_panic!(2, 4);
}

#[test]
fn remove_past_the_end() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let mut v = x.to_vec();
        y[0] = v.remove(y.len());
    }
    same_panic!(2, 4);
}

#[test]
fn division_by_zero() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] = x[0];
        let _unused = 7 / (x.len() - y.len());
        y[1] = x[1];
    }
    same_panic!(3, 3);
}

#[test]
fn index_below_zero() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..y.len() {
            y[i] = x[i];
            y[i] -= x[i - 1];
        }
    }
    same_panic!(40, 40);
}

#[test]
fn step_of_zero() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in (0..y.len()).step_by(x.len()) {
            y[i] *= 2.0;
        }
    }
    same_panic!(0, 3);
}

#[test]
fn assertions() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        assert_eq!(x.len(), y.len(), "lengths differ");
        for i in 0..x.len() {
            y[i] *= x[i];
            assert!(x[i] > -0.99, "x[{i}] is {:.3}", x[i]);
        }
    }
    same_panic!(3, 4);
    same_panic!(40, 40);
}

#[test]
fn clamp_with_crossed_bounds() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..y.len() {
            y[i] = y[i].clamp(-0.9, x[i]);
        }
    }
    same_panic!(40, 40);
}

#[test]
fn effects_happen_once_and_in_order() {
    fn note(log: &mut String, i: usize) -> usize {
        log.push('|');
        i
    }
    #[differentiate(wrt(x))]
    fn f(x: &[f64], log: &mut String) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            s = (s * x[note(log, i)]).sin();
            write!(log, "{i}: {s:.3}").unwrap();
        }
        log.push('.');
        s
    }
    let x = noise(9, 0);
    let [mut plain, mut forward, mut reverse] = [const { String::new() }; 3];
    f(&x, &mut plain);
    f_tangent(&x, &x, &mut forward);
    f_adjoint(&x, &mut x.clone(), &mut reverse, 1.0);
    assert_eq!((&forward, &reverse), (&plain, &plain));
}

#[test]
fn effects_of_callees_happen_once() {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    #[differentiate]
    fn counted(x: f64) -> f64 {
        let k = CALLS.fetch_add(1, Ordering::Relaxed);
        x * x * k as f64
    }
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        let mut s = 0.0;
        for _ in 0..4 {
            s += counted(x);
        }
        counted(x);
        s
    }
    assert_eq!(f_gradient(1.0), (6.0, 12.0));
    assert_eq!(CALLS.load(Ordering::Relaxed), 5);
}

#[test]
fn dbg_passes_its_value_on() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        dbg!(x[0] * x[1]) * x[2]
    }
    check!();
}

#[test]
fn wrong_shadow_lengths_change_nothing() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] *= x[0];
    }
    let (x, mut y, mut dx) = ([1.0; 3], [2.0; 2], [3.0; 3]);
    let message = panic_of(|| f_adjoint(&x, &mut dx, &mut y, &mut [1.0; 5]));
    assert!(["y`", "2", "5"].iter().all(|part| message.contains(part)), "{message}");
    let mut dy = [4.0; 2];
    let message = panic_of(|| f_tangent(&x, &[1.0; 7], &mut y, &mut dy));
    assert!(["x`", "3", "7"].iter().all(|part| message.contains(part)), "{message}");
    assert_eq!((y, dx, dy), ([2.0; 2], [3.0; 3], [4.0; 2]));
}

#[test]
fn wrong_inner_length() {
    #[differentiate]
    fn f(rows: &[Vec<f64>]) -> f64 {
        rows[0][0]
    }
    let message = panic_of(|| f_tangent(&[vec![1.0], vec![1.0; 2]], &[vec![1.0], vec![1.0; 3]]));
    assert!(message.contains("rows"), "{message}");
}

#[test]
fn wrong_seed_length_changes_no_shadow() {
    #[differentiate]
    fn f(x: f64, y: &mut f64) -> Vec<f64> {
        *y *= x;
        vec![x; 2]
    }
    let (mut dx, mut dy) = (1.0, 1.0);
    let message = panic_of(|| f_adjoint(2.0, &mut dx, &mut 3.0, &mut dy, vec![1.0; 3]));
    assert!(message.contains("result"), "{message}");
    assert_eq!((dx, dy), (1.0, 1.0));
}

#[test]
fn names_do_not_collide() {
    #[differentiate(tangent, adjoint, gradient)]
    fn f(x: f64, dx: f64, dresult: f64, tape: f64, r#type: f64) -> f64 {
        let (result, simd, v0) = (x * dx, dresult * tape, r#type);
        result + simd * v0
    }
    assert_eq!(f_gradient(1.0, 2.0, 3.0, 4.0, 5.0), (62.0, (2.0, 1.0, 20.0, 15.0, 12.0)));
}

#[test]
fn lint_attributes_carry_over() {
    #[differentiate(gradient)]
    #[allow(non_snake_case)]
    #[inline]
    #[must_use]
    fn f(A: f64) -> f64 {
        #[expect(unused_mut)]
        let mut B = A * A;
        B
    }
    assert_eq!(f_gradient(3.0), (9.0, 6.0));
}

#[test]
fn pedantic_lints_stay_quiet() {
    #[deny(clippy::pedantic, missing_docs, unused_results, unused_qualifications)]
    mod strict {
        #[differentiate::differentiate(tangent, adjoint, gradient)]
        pub fn f(x: &[f64], k: f64) -> f64 {
            let mut s = 0.0;
            for i in 1..x.len() {
                s += (k * x[i]).max(x[i - 1]);
            }
            s
        }
    }
    assert_eq!(strict::f_gradient(&[1.0, 2.0], 3.0), (6.0, (vec![0.0, 3.0], 2.0)));
}

#[test]
fn assertion_without_a_message() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        debug_assert!(!x.is_empty());
        assert_ne!(x[0], x[1]);
        assert!(x[0] * y[0] > 2.0 && x.len() > 1);
    }
    same_panic!(3, 3);
}

#[test]
fn explicit_panics() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] *= x[0];
        let v = y[0];
        y[1] = match x.len() {
            1 => panic!("got {v} in {y:?}"),
            2 => unreachable!(),
            _ => v,
        };
    }
    same_panic!(1, 3);
    same_panic!(2, 3);
}

#[test]
fn printing() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v = vec![x[0] * x[1], x[2]];
        let width = 8;
        println!("{v:?} {:width$.2} {first}", v[0], first = x[0]);
        eprintln!("{x:?} {:?}", &x[1..3]);
        v[0] * v[1]
    }
    check!();
}

#[test]
fn conditional_statements() {
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        let mut s = x;
        #[cfg(not(test))]
        {
            s *= 100.0;
        }
        #[cfg(test)]
        {
            s *= x;
        }
        if cfg!(test) { s } else { x }
    }
    assert_eq!(f_gradient(3.0), (9.0, 6.0));
}
