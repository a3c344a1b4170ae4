//! Closures that capture, mutate and move active values, and functions used as values.
//!
//! Under iterator adaptors they must run for the same items as in std, and in the same order.

use crate::oracle::noise;
use differentiate::differentiate;

/// An effect that records which items were seen, and in what order.
#[differentiate]
fn advance(state: &mut f64, item: f64) -> f64 {
    *state = *state * 0.5 + item;
    *state
}

#[test]
fn captures() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let k = x.iter().sum::<f64>();
        let g = |t: f64| (k * t).sin();
        x.iter().map(|&v| g(g(v))).sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn mutates() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let mut add = |t: f64| {
            s = s * t + 1.0;
            s
        };
        let a = add(x[0]) * add(x[1]);
        a + s
    }
    check!();
}

#[test]
fn move_takes_a_copy() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut k = x[0];
        let g = move |t: f64| k * t;
        k *= x[1];
        g(x[2]) + k
    }
    check!();
}

#[test]
fn move_keeps_its_own_state() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = x[0];
        let mut g = move |t: f64| {
            s = s * t + 1.0;
            s
        };
        g(x[1]) + g(x[2]) * s
    }
    check!();
}

#[test]
fn shadowed_capture() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let k = x[0];
        let g = |t: f64| k * t;
        let k = x[1];
        g(k) * k
    }
    check!();
}

#[test]
fn early_return() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let g = |t: f64| -> f64 {
            if t < 0.0 {
                return t * t;
            }
            t.sqrt()
        };
        g(x[0]) * g(x[1])
    }
    check!();
}

#[test]
fn curried() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let scale = |a: f64| move |b: f64| a * b;
        let (g, h) = (scale(x[0]), scale(x[1]));
        g(h(x[2]))
    }
    check!();
}

#[test]
fn mutable_argument() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let turn = |v: &mut [f64; 2], t: f64| *v = [v[1] * t, v[0] + t];
        let mut v = [x[0], x[1]];
        turn(&mut v, x[2]);
        turn(&mut v, x[3]);
        v[0] * v[1]
    }
    check!();
}

#[test]
fn pushes() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = Vec::new();
        let mut keep = |t: f64| v.push(t * x[0]);
        keep(x[1]);
        keep(x[2]);
        v.iter().product()
    }
    check!();
}

#[test]
fn functions_as_values() {
    #[differentiate]
    fn huber(r: f64) -> f64 {
        if r.abs() < 0.5 { r * r } else { r.abs() - 0.25 }
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let g = huber;
        x.iter().copied().map(huber).map(f64::sin).sum::<f64>() + g(x.len() as f64)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn passive_closure_for_foreign_code() {
    fn twice(mut g: impl FnMut(usize)) {
        g(1);
        g(2);
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut n = 0;
        twice(|i| n += i);
        x[n] * x[0]
    }
    check!();
}

#[test]
fn boxed_passive_closure() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let g: Box<dyn Fn(usize) -> usize> = Box::new(|i| i + 1);
        x[g(1)] * x[0]
    }
    check!();
}

#[test]
fn passive_closure_with_foreign_code() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let size = |s: &str| s.trim().chars().filter(|c| c.is_alphabetic()).count();
        x[size(" ab ")] * x[size("a1")]
    }
    check!();
}

#[test]
fn effects_run_once() {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    fn tick() {
        CALLS.fetch_add(1, Ordering::Relaxed);
    }
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        x.iter()
            .map(|v| {
                tick();
                v.sin()
            })
            .product()
    }
    f_gradient(&noise(37, 0));
    assert_eq!(CALLS.load(Ordering::Relaxed), 37);
}

#[test]
fn imported_functions() {
    use std::{
        array::from_fn,
        iter::zip,
        mem::{replace, swap},
    };
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut a, mut b) = (x[0], x[1]);
        swap(&mut a, &mut b);
        let c = replace(&mut a, b * b);
        let v: [f64; 2] = from_fn(|i| x[i] * c);
        zip(v, x).map(|(p, q)| p * q * a).sum()
    }
    check!();
}

#[test]
fn configured_statements() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = x[0];
        #[cfg(test)]
        {
            s *= x[1];
        }
        #[cfg(not(test))]
        {
            s *= missing();
        }
        #[cfg(test)]
        let k = x[2];
        #[cfg(not(test))]
        let k = x[3];
        s * k
    }
    check!();
}

#[test]
fn move_copies_an_array() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = [x[0], x[1]];
        let g = move |i: usize| a[i] * a[0];
        a[0] *= x[2];
        g(1) + a[0]
    }
    check!();
}

#[test]
fn move_takes_a_vector() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        let g = move |i: usize| v[i] * v[0];
        v = vec![x[3]];
        g(1) * v[0]
    }
    check!();
}

#[test]
fn argument_is_a_copy() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let g = |mut a: [f64; 2]| {
            a[0] *= a[1];
            a[0]
        };
        let a = [x[0], x[1]];
        g(a) + a[0]
    }
    check!();
}

#[test]
fn arguments_in_order() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = x[0];
        let g = |a: f64, b: f64| a * b.sin();
        g(s, {
            s *= x[1];
            s
        })
    }
    check!();
}

#[test]
fn fresh_state_each_round() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut t = 0.0;
        for &v in x {
            let mut s = v;
            let mut g = move || {
                s *= v;
                s
            };
            t += g() + g();
        }
        t
    }
    check!();
}

#[test]
fn passive_closure_in_sort() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut order = vec![2usize, 0, 1];
        let mut calls = 0usize;
        order.sort_by_key(|i| {
            calls += 1;
            *i
        });
        order.retain(|i| *i > 0);
        x[order[0]] * calls as f64
    }
    check!();
}

#[test]
fn skipped_items_run() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let t: f64 = x.iter().map(|v| advance(&mut s, *v)).skip(2).step_by(2).take(3).sum();
        s + t
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn reversed_effects() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let t: f64 = x.iter().map(|v| advance(&mut s, *v)).rev().take(3).sum();
        s + t
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn zip_with_a_shorter_range() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let t: f64 = x.iter().map(|v| advance(&mut s, *v)).zip(0..2).map(|(a, i)| a * i as f64).sum();
        s + t
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn zip_with_a_shorter_slice() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let t: f64 =
            x.iter().map(|v| advance(&mut s, *v)).zip(x[..x.len() / 2].iter()).map(|(a, b)| a * b).sum();
        s + t
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn zip_with_effects_second() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let t: f64 = (0..3).zip(x.iter().map(|v| advance(&mut s, *v))).map(|(i, a)| a * i as f64).sum();
        s + t
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn skip_past_the_end() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let t: f64 = x.iter().map(|v| advance(&mut s, *v)).skip(8).sum();
        s + t
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn steps_with_effects() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let t: f64 = x.iter().map(|v| advance(&mut s, *v)).step_by(3).sum();
        s + t
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn skip_then_take_none() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let t: f64 = x.iter().map(|v| advance(&mut s, *v)).skip(2).take(0).sum();
        s + t
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn last_and_nth() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let a = x.iter().map(|v| advance(&mut s, *v)).last().unwrap_or(0.0);
        let b = x.iter().map(|v| advance(&mut s, *v)).nth(7).unwrap_or(1.0);
        a * b + s
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn copies_have_separate_state() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = x[0];
        let mut g = move || {
            s *= 1.5;
            s
        };
        let mut h = g;
        g() * g() + h()
    }
    check!();
}

#[test]
fn passive_closure_used_both_ways() {
    fn apply(g: &mut dyn FnMut() -> usize) -> usize {
        g()
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut n = 0;
        let mut next = || {
            n += 1;
            n
        };
        let a = next();
        let b = apply(&mut next);
        x[a] * x[b] * x[next()]
    }
    check!();
}

#[test]
fn state_passed_by_copy() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let g = move |v: &f64| {
            s = s * 0.5 + v;
            s
        };
        x.iter().map(g).sum::<f64>() * x.iter().map(g).sum::<f64>()
    }
    check!();
}

#[test]
fn callees_that_take_any_container_or_return_a_closure() {
    #[differentiate]
    fn mean(items: impl IntoIterator<Item = f64>) -> f64 {
        let (sum, count) = items.into_iter().fold((0.0, 0.0), |(sum, count), item| (sum + item, count + 1.0));
        sum / count
    }
    #[differentiate]
    fn norm<A: AsRef<[f64]>>(items: A) -> f64 {
        items.as_ref().iter().map(|item| item * item).sum::<f64>().sqrt()
    }
    #[differentiate]
    fn growth(rate: impl Into<f64>) -> impl Fn(f64) -> f64 {
        let rate = rate.into();
        move |t| (rate * t).exp()
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        mean(x.iter().copied().map(growth(x[0]))) * norm(x) + norm([x[1], x[2]])
    }
    check!();
}

#[test]
fn move_leaves_what_it_does_not_capture() {
    #[derive(differentiate::Differentiable)]
    struct Pair {
        scale: f64,
        y: Vec<f64>,
    }
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        let (y, z, pair) = (x.to_vec(), x.to_vec(), Pair { scale: x[0], y: x.to_vec() });
        let square = move |y: f64| y * y;
        let scaled = move |t: f64| [t].map(|z| z * pair.scale)[0];
        square(x[1]) + scaled(x[1]) + y.iter().chain(&z).chain(&pair.y).sum::<f64>()
    }
    assert_eq!(f_gradient(&[2.0, 3.0]), (30.0, vec![6.0, 11.0]));
}

#[test]
fn a_clone_has_variables_of_its_own() {
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        let mut items = x.to_vec();
        let mut pop = move || items.pop().unwrap();
        let mut other = pop.clone();
        let fixed = x.to_vec();
        let take = || fixed;
        let again = take.clone();
        pop() * other() + pop() + take()[0] * again()[0]
    }
    assert_eq!(f_gradient(&[2.0, 3.0]), (15.0, vec![5.0, 6.0]));
}
