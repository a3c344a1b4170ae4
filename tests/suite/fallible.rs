//! `Option`, `Result` and `?`, as locals, as results and in iterators.

use crate::oracle::noise;
use differentiate::differentiate;

#[test]
fn running_best() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut best: Option<f64> = None;
        for &v in x {
            best = match best {
                Some(b) if b > v => Some(b * 0.99),
                _ => Some(v),
            };
        }
        best.unwrap_or(0.0)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn previous_item() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut previous = None;
        let mut s = 0.0;
        for &v in x {
            if let Some(p) = previous {
                s += p * v;
            }
            previous = Some(v);
        }
        s
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn combinators() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.get(7)
            .copied()
            .filter(|v| *v < 0.0)
            .or_else(|| x.first().copied())
            .map(f64::exp)
            .unwrap_or_default()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn then() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter().map(|&v| (v > 0.0).then(|| v.sqrt()).map_or(v * v, |r| r * v)).sum()
    }
    check!();
}

#[test]
fn unused_nan() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter()
            .map(|&v| {
                let root = (v > 0.0).then_some(v.sqrt());
                root.map_or(v, |r| r * v)
            })
            .sum()
    }
    check!();
}

#[test]
fn take_and_as_mut() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut o = Some(x[0]);
        if let Some(v) = o.as_mut() {
            *v *= x[1];
        }
        let a = o.take();
        a.unwrap() * o.unwrap_or(x[2])
    }
    check!();
}

#[test]
fn popping() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        let mut s = 0.0;
        while let Some(t) = v.pop() {
            s = s * t + 1.0;
        }
        s
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn question_mark_in_a_closure() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let g = |i: usize| -> Option<f64> { Some(x.get(i)? * x.get(i + 1)?) };
        (0..8).filter_map(g).sum()
    }
    check!();
}

#[test]
fn result_across_items() {
    #[differentiate]
    fn root(v: f64) -> Result<f64, String> {
        if v < 0.0 {
            return Err(format!("{v} is negative"));
        }
        Ok(v.sqrt())
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter()
            .map(|&v| match root(v) {
                Ok(r) => r * v,
                Err(_) => v,
            })
            .sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn failure_after_writing() {
    #[differentiate]
    fn step(y: &mut [f64], k: f64) -> Option<f64> {
        y[0] *= k;
        if k < 0.0 {
            return None;
        }
        Some(y[0] * y[1])
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut y = [x[0], x[1]];
        let mut s = 0.0;
        for &k in x {
            s += step(&mut y, k).unwrap_or(0.5);
        }
        s + y[0]
    }
    check!();
}

#[test]
fn recursion() {
    #[differentiate]
    fn tail(x: &[f64], i: usize) -> Option<f64> {
        if i == 0 {
            return Some(1.0);
        }
        let v = *x.get(i)?;
        Some(tail(x, i - 1)? * v + v.sin())
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        tail(x, 5).unwrap() * tail(x, 9).unwrap_or(x[0])
    }
    check!();
}

#[test]
fn recursion_fails_at_the_bottom() {
    #[differentiate]
    mod m {
        fn down(x: &[f64], i: usize, s: f64) -> Result<f64, usize> {
            if i == x.len() {
                return if s > 0.0 { Ok(s) } else { Err(i) };
            }
            Ok(down(x, i + 1, s * x[i])? * x[i])
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            down(x, 0, 1.0).unwrap_or(x[1]) + down(x, 0, -1.0).unwrap_or(x[2])
        }
    }
    use m::*;
    check!();
}

#[test]
fn converted_errors() {
    #[differentiate]
    fn scaled(v: f64, text: &str) -> Result<f64, Box<dyn std::error::Error>> {
        let k: u8 = text.parse()?;
        Ok(v * v * f64::from(k))
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        scaled(x[0], "3").unwrap() * scaled(x[1], "z").unwrap_or(x[2])
    }
    check!();
}

#[test]
fn unit_result() {
    #[differentiate]
    fn scale(y: &mut [f64], x: &[f64]) -> Result<(), &'static str> {
        for i in 0..x.len() {
            if x[i] < -0.99 {
                return Err("too low");
            }
            y[i] *= x[i];
        }
        Ok(())
    }
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        if scale(y, x).is_err() {
            y[0] *= 2.0;
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn every_mode() {
    #[derive(Debug, PartialEq)]
    enum Fault {
        Empty,
        Negative(f64),
    }
    #[differentiate(tangent, adjoint, gradient)]
    fn f(x: &[f64]) -> Result<f64, Fault> {
        let first = x.first().ok_or(Fault::Empty)?;
        let s = first * x[1];
        if s < 0.0 {
            return Err(Fault::Negative(s));
        }
        Ok(s)
    }
    assert_eq!(f_gradient(&[2.0, 3.0]), Ok((6.0, vec![3.0, 2.0])));
    assert_eq!(f_tangent(&[2.0, 3.0], &[1.0, 0.0]), Ok((6.0, 3.0)));
    assert_eq!(f_gradient(&[]), Err(Fault::Empty));
    let mut dx = [1.0, 1.0];
    assert_eq!(f_adjoint(&[2.0, -3.0], &mut dx, 1.0), Err(Fault::Negative(-6.0)));
    assert_eq!(dx, [1.0, 1.0]);
    assert_eq!(f_adjoint(&[2.0, 3.0], &mut dx, 1.0), Ok(6.0));
    assert_eq!(dx, [4.0, 3.0]);
}

#[test]
fn failure_changes_no_shadow() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) -> Option<f64> {
        let mut s = 0.0;
        for i in 0..y.len() {
            y[i] *= x.get(i)?;
            s += y[i];
        }
        Some(s)
    }
    let (mut dx, mut y, mut dy) = ([1.0], [2.0, 3.0], [4.0, 5.0]);
    assert_eq!(f_adjoint(&[3.0], &mut dx, &mut y, &mut dy, 1.0), None);
    assert_eq!((dx, y, dy), ([1.0], [6.0, 3.0], [4.0, 5.0]));
}

#[test]
fn optional_vector() {
    #[differentiate]
    fn unit(x: &[f64]) -> Option<Vec<f64>> {
        let norm = x.iter().map(|v| v * v).sum::<f64>().sqrt();
        (norm > 0.0).then(|| x.iter().map(|v| v / norm).collect())
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let Some(u) = unit(x) else { return 0.0 };
        u[0] * u[3] + unit(&x[..0]).map_or(1.0, |u| u[0])
    }
    check!();
}

#[test]
fn option_is_copied() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = Some(x[0]);
        let b = a;
        if let Some(v) = &mut a {
            *v *= x[1];
        }
        a.unwrap() + b.unwrap().sin()
    }
    check!();
}

#[test]
fn eager_and_lazy_defaults() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = x[0];
        let a = x.first().copied().unwrap_or({
            s *= x[1];
            s
        });
        let b = x.get(2).copied().unwrap_or_else(|| {
            s *= x[3];
            s
        });
        a * b + s
    }
    check!();
}

#[test]
fn failure_inside_try_fold() {
    #[differentiate]
    fn log(v: f64) -> Result<f64, String> {
        if v > 0.0 { Ok(v.ln()) } else { Err("negative".into()) }
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let g = |n: usize| x[..n].iter().try_fold(0.0, |s, &v| log(v).map(|l| s + l));
        g(1).unwrap() * g(6).unwrap_or(x[2])
    }
    check!();
}

#[test]
fn optional_pair() {
    #[differentiate]
    fn roots(b: f64, c: f64) -> Option<(f64, f64)> {
        let d = b * b - c;
        if d < 0.0 { None } else { Some((-b - d.sqrt(), -b + d.sqrt())) }
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.windows(2).filter_map(|w| roots(w[0], w[1])).map(|(p, q)| p * q.sin()).sum()
    }
    check!();
}

#[test]
fn filter_map() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter()
            .filter_map(|&v| {
                if v > 0.0 {
                    let r = v.sqrt();
                    Some(r * v)
                } else {
                    None
                }
            })
            .enumerate()
            .map(|(i, v)| v * i as f64)
            .sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn scan() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter()
            .scan(1.0, |s, v| {
                *s = *s * 0.5 + v * v;
                Some(*s)
            })
            .take_while(|s| *s < 1.7)
            .sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn extremes() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let top = x.iter().max_by(|a, b| a.total_cmp(b)).unwrap_or(&0.0);
        top * x.iter().cloned().min_by(|a, b| a.partial_cmp(b).unwrap()).unwrap_or(1.0)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn ties_keep_std_s_choice() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (_, a) = x.iter().enumerate().max_by(|a, b| (a.0 / 3).cmp(&(b.0 / 3))).unwrap();
        let (_, b) = x.iter().enumerate().min_by(|a, b| (a.0 / 3).cmp(&(b.0 / 3))).unwrap();
        a * b
    }
    check!();
}

#[test]
fn searches() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let i = x.iter().position(|v| *v < 0.0);
        let s = x.iter().copied().reduce(|a, b| a * 0.5 + b).unwrap_or(0.0);
        if x.iter().any(|v| *v > 0.9) && x.iter().all(|v| v.is_finite()) {
            s * i.map_or(1.0, |i| x[i])
        } else {
            s
        }
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn try_fold() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter().try_fold(0.0, |s, v| if *v < -0.95 { None } else { Some(s + v * v) }).unwrap_or(2.0)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn next_then_the_rest() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut it = x.iter();
        let Some(first) = it.next() else { return 0.0 };
        it.map(|v| v * first).sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn resumed_after_a_search() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut it = x.iter();
        let a = it.find(|v| **v < 0.0).copied().unwrap_or(1.0);
        a * it.sum::<f64>()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn accessors() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.first().zip(x.last()).map_or(0.0, |(a, b)| a * b)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn get_or_insert() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut first = None;
        x.iter().map(|&v| v * *first.get_or_insert(v)).sum()
    }
    check!();
}

#[test]
fn passive_options() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let k = "3".parse::<usize>().ok().xor(None).map(|k| k + 1).into_iter().max().unwrap_or_default();
        let mut o = Some(1usize);
        let old = o.replace(2);
        x[k] * x[old.unwrap()] * x[o.unwrap()]
    }
    check!();
}

#[test]
fn an_iteration_that_may_take_checkpoints_passes_on_a_callees_error() {
    #[differentiate]
    fn step(rates: &[f64], x: f64) -> Result<f64, String> {
        let mut next = x;
        for (position, rate) in rates.iter().enumerate() {
            if *rate < 0.0 {
                return Err(position.to_string());
            }
            next *= rate;
        }
        Ok(next)
    }
    #[differentiate(gradient, wrt(x))]
    fn decay(rates: &[f64], mut x: f64, limit: usize) -> Result<f64, String> {
        for _ in 0..limit {
            x = step(rates, x)?;
            if x < 1.0 {
                return Ok(x);
            }
        }
        Err("too slow".into())
    }
    assert_eq!(decay_gradient(&[0.5], 6.0, 9), Ok((0.75, 0.125)));
    assert_eq!(decay_gradient(&[0.5, -1.0], 6.0, 9), Err("1".into()));
}

#[test]
fn an_option_is_an_iterator() {
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        let mut root = (x > 0.0).then(|| x.sqrt());
        root.iter_mut().for_each(|root| *root *= x);
        root.iter().sum::<f64>() + root.into_iter().map(|root| root * root).sum::<f64>()
    }
    assert_eq!((f_gradient(4.0), f_gradient(-1.0)), ((72.0, 51.0), (0.0, 0.0)));
}
