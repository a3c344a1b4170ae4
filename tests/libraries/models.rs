//! Which names mean models, and models of the user's own.

use differentiate::differentiate;

mod hiding {
    use differentiate::differentiate;
    use libm::*;

    fn erf(x: f64) -> f64 {
        3.0 * x
    }

    struct Vector3(f64);

    #[test]
    fn the_users_own_items_hide_models() {
        #[differentiate(gradient, wrt(x))]
        fn f(x: f64, scale: &Vector3) -> f64 {
            (erf(1.0) * x + sin(x)) * scale.0
        }
        assert_eq!(f_gradient(0.0, &Vector3(2.0)), (0.0, 8.0));
    }
}

mod renamed {
    use differentiate::differentiate;
    use nalgebra as algebra;
    use nalgebra::Vector2 as Pair;

    type Triple = algebra::Vector3<f64>;

    #[test]
    fn models_follow_renames_and_aliases() {
        #[differentiate(gradient)]
        fn f(a: Pair<f64>, b: &Triple) -> f64 {
            a.dot(&b.xy())
        }
        let (a, b) = (Pair::new(1.0, 2.0), Triple::new(3.0, 4.0, 5.0));
        assert_eq!(f_gradient(a, &b), (11.0, (b.xy(), a.push(0.0))));
    }
}

#[differentiate(models(num_traits))]
mod traits {
    pub fn clamp_min<T>(input: T, least: T) -> T {
        if input < least { least } else { input }
    }

    #[differentiate(partials(value = if value > 0.0 { 1.0 } else { -1.0 }))]
    pub fn abs(value: f64) -> f64 {
        ::num_traits::abs(value)
    }
}

#[test]
fn another_crate_gets_models_from_outside() {
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        num_traits::clamp_min(x, 1.0) * 3.0
    }
    assert_eq!((f_gradient(0.5), f_gradient(2.0)), ((3.0, 0.0), (6.0, 3.0)));
}
