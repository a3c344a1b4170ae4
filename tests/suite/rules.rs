//! Functions whose attribute gives their partial derivatives.

use crate::oracle::noise;
use differentiate::differentiate;
use num_traits::Float;

/// Through its bits, which no derivative can follow.
fn hidden(x: f64) -> f64 {
    f64::from_bits(x.to_bits())
}

mod waves {
    use super::{differentiate, hidden};

    #[differentiate(partials(x = cosine(x)))]
    pub fn sine(x: f64) -> f64 {
        hidden(x).sin()
    }

    #[differentiate(partials(x = -sine(x)))]
    pub fn cosine(x: f64) -> f64 {
        hidden(x).cos()
    }
}

#[differentiate(gradient, partials(base = exponent * power(base, exponent - 1.0), exponent = power(base, exponent) * hidden(base).ln()))]
fn power(base: f64, exponent: f64) -> f64 {
    hidden(base).powf(hidden(exponent))
}

#[test]
fn a_rule_gives_the_function_its_own_derivatives() {
    assert_eq!(power_gradient(2.0, 3.0), (8.0, (12.0, 8.0 * 2.0_f64.ln())));
    assert_eq!(waves::sine_tangent(0.0, 2.0), (0.0, 2.0));
}

#[test]
fn callers_use_rules_that_refer_to_each_other() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let terms =
            x.windows(2).map(|pair| power(2.0 + waves::sine(pair[0]), pair[1]) * waves::cosine(pair[1]));
        terms.sum::<f64>() * hidden(2.0)
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn a_rule_replaces_the_path_of_a_bisection() {
    #[differentiate(gradient, partials(x = 1.0 / (f64::from(n) * root(x, n).powi(n - 1))))]
    fn root(x: f64, n: i32) -> f64 {
        (1..60)
            .map(|k| 0.5_f64.powi(k - 4))
            .fold(0.0, |y, step| if (y + step).powi(n) <= x { y + step } else { y })
    }
    assert_eq!(root_gradient(8.0, 3), (2.0, 1.0 / 12.0));
}

#[test]
fn a_generic_rule_and_a_zero_seed_into_an_infinite_partial() {
    #[differentiate(partials(x = (root(x) + root(x)).recip()))]
    fn root<T: Float>(x: T) -> T {
        T::from(hidden(x.to_f64().unwrap()).sqrt()).unwrap()
    }
    assert_eq!(root_tangent(4.0_f32, 1.0), (2.0, 0.25));
    assert_eq!(root_tangent(0.0_f64, 0.0), (0.0, 0.0));
}

#[test]
fn a_rule_for_a_method_of_floats() {
    trait Hidden {
        fn cubed(self) -> Self;
    }
    #[differentiate]
    impl Hidden for f64 {
        #[differentiate(partials(self = 3.0 * self * self))]
        fn cubed(self) -> f64 {
            hidden(self).powi(3)
        }
    }
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        (x + 1.0).cubed()
    }
    assert_eq!(f_gradient(1.0), (8.0, 12.0));
}

#[test]
fn a_second_derivative_follows_the_partials() {
    #[differentiate(hessian)]
    fn f(base: f64) -> f64 {
        base * whole_power(base, 3)
    }
    #[differentiate(partials(base = f64::from(n) * whole_power(base, n - 1)))]
    fn whole_power(base: f64, n: i32) -> f64 {
        hidden(base).powi(n)
    }
    let (value, gradient, hessian) = f_hessian(2.0);
    assert_eq!((value, gradient, hessian[(0, 0)]), (16.0, vec![32.0], 48.0));
}
