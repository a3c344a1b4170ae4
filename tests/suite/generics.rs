//! Generic functions, and the closures passed to them, inside one annotated module.

use differentiate::differentiate;

#[test]
fn lent_closure() {
    #[differentiate]
    mod m {
        fn once<F: Fn(f64) -> f64>(g: &F, t: f64) -> f64 {
            g(t)
        }
        fn twice(g: &dyn Fn(f64) -> f64, t: f64) -> f64 {
            g(once(&g, t))
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            let g = |t: f64| t * x[0] + 1.0;
            twice(&g, x[1]) * once(&g, x[2])
        }
    }
    use m::*;
    check!();
}

#[test]
fn function_pointer() {
    #[differentiate]
    mod m {
        fn square(t: f64) -> f64 {
            t * t
        }
        fn apply(g: fn(f64) -> f64, t: f64) -> f64 {
            g(t) * t
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            apply(square, x[0]) + apply(f64::sin, x[1])
        }
    }
    use m::*;
    check!();
}

#[test]
fn operator_bounds() {
    #[differentiate]
    mod m {
        fn square<T: Copy + std::ops::Mul<Output = T>>(t: T) -> T {
            t * t
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            square(x[0]) * x[square(2usize)]
        }
    }
    use m::*;
    check!();
}

#[test]
fn two_lengths() {
    #[differentiate]
    mod m {
        fn norm<const N: usize>(v: [f64; N]) -> f64 {
            v.iter().map(|v| v * v).sum::<f64>() / N as f64
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            norm([x[0], x[1]]) * norm::<3>([x[2], x[3], x[4]])
        }
    }
    use m::*;
    check!();
}

#[test]
fn iterator_parameter() {
    #[differentiate]
    mod m {
        fn total(items: impl IntoIterator<Item = f64>) -> f64 {
            items.into_iter().fold(0.0, |s, v| 0.5 * s + v)
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            total(x.iter().map(|v| v * v)) * total([x[0], x[1]])
        }
    }
    use m::*;
    check!();
}

#[test]
fn returned_iterator() {
    #[differentiate]
    mod m {
        fn steps(x: &[f64]) -> impl Iterator<Item = f64> {
            x.windows(2).map(|w| w[1] - w[0])
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            steps(x).map(|d| d * d).sum()
        }
    }
    use m::*;
    check!();
}

#[test]
fn returned_closure() {
    #[differentiate]
    mod m {
        fn line(a: f64, b: f64) -> impl Fn(f64) -> f64 {
            move |t| a * t + b
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            let (g, h) = (line(x[0], x[1]), line(x[2], x[3]));
            g(h(x[4]))
        }
    }
    use m::*;
    check!();
}

#[test]
fn newton() {
    #[differentiate]
    mod m {
        fn solve(g: impl Fn(f64) -> (f64, f64), mut t: f64) -> Option<f64> {
            for _ in 0..50 {
                let (v, slope) = g(t);
                t -= v / slope;
                if v.abs() < 1e-13 {
                    return Some(t);
                }
            }
            None
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            solve(|t| (t * t - x[0], 2.0 * t), 1.0).expect("a root")
        }
    }
    use m::*;
    check!();
}

#[test]
fn passive_function_parameter() {
    #[differentiate]
    fn f(x: &[f64], pick: impl Fn(usize) -> usize) -> f64 {
        (0..3).map(|i| x[pick(i)]).product()
    }
    check!(crate::oracle::noise(6, 0), |i| 2 * i);
}

#[test]
fn midpoint_rule() {
    #[differentiate]
    mod m {
        fn integrate(g: impl Fn(f64) -> f64, b: f64, n: usize) -> f64 {
            let h = b / n as f64;
            (0..n).map(|i| g(h * (i as f64 + 0.5))).sum::<f64>() * h
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            integrate(|t| (x[0] * t).sin(), x[1], 37) * integrate(f64::exp, x[3], 70)
        }
    }
    use m::*;
    check!();
}

#[test]
fn euler_steps() {
    #[differentiate]
    mod m {
        fn euler<F: FnMut(&[f64], &mut [f64])>(mut rate: F, y: &mut [f64]) {
            let mut k = vec![0.0; y.len()];
            for _ in 0..5 {
                rate(y, &mut k);
                y.iter_mut().zip(&k).for_each(|(y, k)| *y += 0.1 * k);
            }
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            let (mut y, mut work) = (x[..2].to_vec(), 0.0);
            euler(
                |y, k| {
                    work += y[0];
                    k[0] = y[1];
                    k[1] = -x[2] * y[0].sin();
                },
                &mut y,
            );
            y[0] * work
        }
    }
    use m::*;
    check!();
}

#[test]
fn quadrature() {
    #[differentiate]
    mod m {
        fn integrate(g: impl Fn(f64) -> f64, a: f64, b: f64, n: usize) -> f64 {
            let h = (b - a) / n as f64;
            (0..n).map(|i| g(a + h * (i as f64 + 0.5))).sum::<f64>() * h
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            integrate(|t| (x[0] * t).sin(), x[1], x[2], 37) * integrate(f64::exp, 0.0, x[3], 70)
                + integrate(|t| integrate(|u| u * t * x[4], 0.0, t, 3), 0.0, x[5], 3)
        }
    }
    use m::*;
    check!();
}

#[test]
fn integrator() {
    #[differentiate]
    mod m {
        fn midpoint<F, const N: usize>(mut rate: F, mut y: [f64; N], h: f64) -> [f64; N]
        where
            F: FnMut(&[f64; N]) -> [f64; N],
        {
            for _ in 0..9 {
                let k = rate(&y);
                let k = rate(&std::array::from_fn(|i| y[i] + 0.5 * h * k[i]));
                for i in 0..N {
                    y[i] += h * k[i];
                }
            }
            y
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            let mut work = 0.0;
            let y = midpoint(
                |y| {
                    work += y[0] * y[1];
                    [y[1], -x[2] * y[0].sin()]
                },
                [x[0], x[1]],
                0.1,
            );
            y[0] + work
        }
    }
    use m::*;
    check!();
}

#[test]
fn as_ref_parameter() {
    #[differentiate]
    mod m {
        fn total<V: AsRef<[f64]>>(v: V) -> f64 {
            v.as_ref().iter().product()
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            total(x) + total([x[0], x[1]])
        }
    }
    use m::*;
    check!();
}

#[test]
fn state_is_copied_into_the_callee() {
    #[differentiate]
    mod m {
        fn twice(mut g: impl FnMut() -> f64) -> f64 {
            g() * g()
        }
        #[differentiate]
        pub fn f(x: &[f64]) -> f64 {
            let mut s = x[0];
            let g = move || {
                s *= x[1];
                s
            };
            twice(g) + twice(g)
        }
    }
    use m::*;
    check!();
}
