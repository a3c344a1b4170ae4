//! Annotated items of other crates, reached through a crate that re-exports them.

use approx::assert_relative_eq;
use differentiate::{Differentiable, differentiate};
use facade::{Potential, Shape, Spring, V2, cube as third_power};

const POINT: V2 = V2 { x: 3.0, y: 1.0 };

fn spring() -> Spring {
    Spring::new(2.0, V2 { x: 1.0, y: 0.0 })
}

#[test]
fn functions_operators_and_methods() {
    #[differentiate(gradient)]
    fn length(x: f64, y: f64) -> f64 {
        facade::stretched(V2 { x, y }, 1.0).norm()
    }
    let (value, (dx, dy)) = length_gradient(3.0, 4.0);
    assert_relative_eq!([value, dx, dy][..], [10.0, 1.2, 1.6]);
    assert_eq!(V2 { x: 0.0, y: 2.0 }.norm_gradient(), (2.0, V2 { x: 0.0, y: 1.0 }));
}

#[test]
fn a_local_with_private_fields() {
    #[differentiate(gradient)]
    fn energy(k: f64, x: f64) -> f64 {
        let mut spring = Spring::new(k, V2 { x: 1.0, y: 0.0 });
        spring.stiffen(2.0);
        spring.twice(V2 { x, y: 0.0 }) + spring.k()
    }
    assert_eq!(energy_gradient(2.0, 3.0), (20.0, (10.0, 16.0)));
}

#[test]
fn renamed_generic_and_macro_made_items() {
    #[differentiate(gradient)]
    fn mixture(x: f64) -> f64 {
        let area = facade::shapes::area(&Shape::Rectangle { sides: V2 { x, y: x } });
        let units = facade::Metres(x).squared() + facade::Seconds(x).squared();
        area + units + third_power(x) + facade::square(x) + facade::softplus(x - 2.0)
    }
    assert_eq!(mixture_gradient(2.0).1, 28.5);
}

#[test]
fn a_rule_with_private_functions() {
    #[differentiate(gradient, tangent)]
    fn length(x: &[f64]) -> f64 {
        facade::squares(x).sqrt()
    }
    assert_relative_eq!(length_gradient(&[3.0, 4.0]).1[..], [0.6, 0.8]);
    assert_eq!(length_tangent(&[3.0, 4.0], &[3.0, 4.0]), (5.0, 5.0));
}

#[test]
fn a_closure_for_an_integrator() {
    #[differentiate(gradient)]
    fn ramp(k: f64, end: f64) -> f64 {
        facade::midpoint(|t| k * t, 0.0, end)
    }
    assert_eq!(ramp_gradient(1.5, 2.0), (3.0, (2.0, 3.0)));

    #[differentiate(gradient)]
    fn parabola(k: f64) -> f64 {
        facade::gauss(|t| k * t * t)
    }
    assert_relative_eq!(parabola_gradient(5.0).1, 2.0 / 3.0, epsilon = 1e-15);
}

#[derive(Clone, Debug, PartialEq, Differentiable)]
struct Slope {
    g: f64,
}

#[differentiate]
impl Potential for Slope {
    fn at(&self, point: V2) -> f64 {
        self.g * point.y
    }
}

#[test]
fn a_trait_with_implementors_in_both_crates() {
    #[differentiate(gradient)]
    fn both(spring: &Spring, slope: &Slope, points: &[V2]) -> f64 {
        facade::total(spring, points) + facade::total(slope, points)
    }
    #[differentiate(gradient, wrt(point))]
    fn doubled(potential: &dyn Potential, point: V2) -> f64 {
        potential.twice(point)
    }
    let (value, (dspring, dslope, dpoints)) = both_gradient(&spring(), &Slope { g: 4.0 }, &[POINT]);
    assert_eq!(
        (value, dspring.k(), dslope, dpoints),
        (9.0, 2.5, Slope { g: 1.0 }, vec![V2 { x: 4.0, y: 6.0 }])
    );
    assert_eq!(doubled_gradient(&spring(), POINT), (10.0, V2 { x: 8.0, y: 4.0 }));
    assert_eq!(doubled_gradient(&Slope { g: 4.0 }, POINT), (8.0, V2 { x: 0.0, y: 8.0 }));
}

#[test]
fn itertools_zip() {
    #[differentiate(gradient)]
    fn triple(x: &[f64], y: &[f64], z: &[f64]) -> f64 {
        itertools::izip!(x, y, z).map(|(a, b, c)| a * b * c).sum()
    }
    assert_eq!(triple_gradient(&[2.0], &[3.0], &[4.0, 5.0]), (24.0, (vec![12.0], vec![8.0], vec![6.0, 0.0])));
}
