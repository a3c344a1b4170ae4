//! Methods, operators and traits, within one item and across modules.

use differentiate::{Differentiable, differentiate};

mod geometry {
    use differentiate::{Differentiable, differentiate};
    use std::iter::Sum;
    use std::ops::{Add, AddAssign, Deref, Index, IndexMut, Mul, Neg, Sub};

    static DAMPING: f64 = 0.9;

    #[derive(Clone, Copy, Debug, Default, PartialEq, Differentiable)]
    pub struct Vec2 {
        x: f64,
        y: f64,
    }

    #[differentiate]
    impl Vec2 {
        pub const UP: Self = Self { x: 0.0, y: 1.0 };

        pub fn new(x: f64, y: f64) -> Self {
            Self { x, y }
        }

        pub fn dot(self, other: Self) -> f64 {
            self.x * other.x + self.y * other.y
        }

        pub fn parts(&self) -> impl Iterator<Item = f64> {
            [self.x, self.y].into_iter()
        }

        pub fn x_mut(&mut self) -> &mut f64 {
            &mut self.x
        }

        /// Names a static of this module, so it is called rather than inlined.
        pub fn damp(&mut self, k: f64) -> f64 {
            *self = *self * (k * DAMPING);
            self.dot(*self)
        }

        pub fn damped(mut self) -> Self {
            self.damp(self.y * DAMPING);
            self
        }

        #[expect(clippy::boxed_local)]
        pub fn boxed(self: Box<Self>) -> f64 {
            self.x * self.y
        }
    }

    macro_rules! operators {
        ($($name:ident $method:ident $operator:tt),*) => {$(
            #[differentiate]
            impl $name for Vec2 {
                type Output = Self;

                fn $method(self, other: Self) -> Self::Output {
                    Self::new(self.x $operator other.x, self.y $operator other.y)
                }
            }
        )*};
    }
    operators!(Add add +, Sub sub -);

    #[differentiate]
    impl Mul<f64> for Vec2 {
        type Output = Vec2;

        fn mul(self, k: f64) -> Vec2 {
            Vec2 { x: self.x * k, y: self.y * k }
        }
    }

    #[differentiate]
    impl Mul for Vec2 {
        type Output = f64;

        fn mul(self, other: Self) -> f64 {
            self.dot(other)
        }
    }

    #[differentiate]
    impl<'a> Mul<&'a Vec2> for f64 {
        type Output = Vec2;

        fn mul(self, v: &'a Vec2) -> Vec2 {
            *v * self
        }
    }

    #[differentiate]
    impl Neg for Vec2 {
        type Output = Self;

        fn neg(self) -> Self {
            self * -1.0
        }
    }

    #[differentiate]
    impl AddAssign for Vec2 {
        fn add_assign(&mut self, other: Self) {
            *self = *self + other;
        }
    }

    #[differentiate]
    impl Sum for Vec2 {
        fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
            items.fold(Self::new(0.0, 0.0), Add::add)
        }
    }

    #[differentiate]
    impl From<[f64; 2]> for Vec2 {
        fn from([x, y]: [f64; 2]) -> Self {
            Self { x, y }
        }
    }

    #[derive(Clone, Differentiable)]
    pub struct Grid {
        columns: usize,
        cells: Vec<f64>,
    }

    #[differentiate]
    impl Grid {
        pub fn new(columns: usize, cells: &[f64]) -> Self {
            assert!(cells.len().is_multiple_of(columns), "ragged grid");
            Self { columns, cells: cells.to_vec() }
        }
    }

    impl Grid {
        pub fn rows(&self) -> usize {
            self.cells.len() / self.columns
        }
    }

    #[differentiate]
    impl Index<(usize, usize)> for Grid {
        type Output = f64;

        fn index(&self, (row, column): (usize, usize)) -> &f64 {
            &self.cells[row * self.columns + column]
        }
    }

    #[differentiate]
    impl IndexMut<(usize, usize)> for Grid {
        fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
            &mut self.cells[row * self.columns + column]
        }
    }

    #[differentiate]
    impl Deref for Grid {
        type Target = [f64];

        fn deref(&self) -> &[f64] {
            &self.cells
        }
    }
}

use geometry::{Grid, Vec2 as V};

#[test]
fn operators() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut at = V::default();
        for pair in x.windows(2) {
            let step: V = [pair[0], pair[1]].into();
            at += -(pair[0] * &step) + V::UP * (at * step) - at * 0.5;
        }
        at * at
    }
    check!();
}

#[test]
fn every_receiver() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut points: Vec<_> = x.chunks(2).map(|pair| V::new(pair[0], pair[1])).collect();
        let mut total = 0.0;
        for point in &mut points {
            total += point.damp(x[0]);
            *point.x_mut() += total;
        }
        let all: V = points.into_iter().map(V::damped).sum();
        total * all.parts().product::<f64>() + Box::new(all).boxed()
    }
    check!();
}

#[test]
fn indexing_and_deref() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut grid = Grid::new(2, x);
        for row in 1..grid.rows() {
            grid[(row, 0)] *= grid[(row - 1, 1)] + grid[(row - 1, 0)];
        }
        grid.iter().map(|cell| cell * cell).sum()
    }
    check!();
}

#[derive(Clone, Debug, PartialEq, Differentiable)]
struct Line {
    slope: f64,
    offset: f64,
}

impl Line {
    #[differentiate(gradient)]
    fn at(&self, x: f64) -> f64 {
        self.slope * x + self.offset
    }
}

#[test]
fn a_lone_method() {
    #[differentiate(gradient)]
    fn f(line: &Line) -> f64 {
        line.at(line.at(1.0))
    }
    let line = Line { slope: 2.0, offset: 3.0 };
    assert_eq!(line.at_gradient(5.0), (13.0, (Line { slope: 5.0, offset: 1.0 }, 2.0)));
    assert_eq!(f_gradient(&line), (13.0, Line { slope: 7.0, offset: 3.0 }));
}

#[test]
fn methods_of_a_constant_without_the_derive() {
    struct Table {
        values: std::collections::HashMap<u8, f64>,
    }

    #[differentiate]
    impl Table {
        fn scaled(&self, key: u8, x: f64) -> f64 {
            self.values[&key] * x * x
        }
    }

    #[differentiate(gradient, wrt(x))]
    fn f(table: &Table, x: f64) -> f64 {
        table.scaled(1, x)
    }
    assert_eq!(f_gradient(&Table { values: [(1, 5.0)].into() }, 3.0), (45.0, 30.0));
}

#[test]
fn an_extension_trait_on_floats() {
    trait Cube {
        fn cube(self) -> Self;
    }

    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x[0].cube() * x[1]
    }

    #[differentiate]
    impl Cube for f64 {
        fn cube(self) -> f64 {
            self * self * self
        }
    }
    check!();
}

mod traits {
    use super::*;

    #[differentiate]
    trait Model {
        fn predict(&self, x: &[f64]) -> f64;

        fn error(&self, x: &[f64], y: f64) -> f64 {
            (self.predict(x) - y).powi(2)
        }
    }

    #[differentiate]
    impl Model for Line {
        fn predict(&self, x: &[f64]) -> f64 {
            self.at(x[0])
        }
    }

    struct Product;

    #[differentiate]
    impl Model for Product {
        fn predict(&self, x: &[f64]) -> f64 {
            x[0] * x[1]
        }

        fn error(&self, x: &[f64], y: f64) -> f64 {
            self.predict(x) * y
        }
    }

    struct Plain;

    impl Model for Plain {
        fn predict(&self, x: &[f64]) -> f64 {
            x[0]
        }
    }

    #[differentiate(tangent, gradient)]
    fn generic<M: Model>(model: &M, x: &[f64]) -> f64 {
        model.error(x, 1.0)
    }

    #[differentiate(gradient, wrt(x))]
    fn in_inputs(models: &[Box<dyn Model>], x: &[f64]) -> f64 {
        models.iter().map(|model| model.error(x, x[1])).sum()
    }

    #[differentiate]
    fn dynamic(model: &dyn Model, x: f64) -> f64 {
        model.predict(&[x, 2.0])
    }

    const LINE: Line = Line { slope: 2.0, offset: 3.0 };

    #[test]
    fn through_a_type_parameter() {
        let (value, (dline, dx)) = generic_gradient(&LINE, &[4.0]);
        assert_eq!((value, dline, dx), (100.0, Line { slope: 80.0, offset: 20.0 }, vec![40.0]));
        assert_eq!(generic_tangent(&LINE, &LINE.zero_like(), &[4.0], &[1.0]), (100.0, 40.0));
    }

    #[test]
    fn through_trait_objects() {
        let models: Vec<Box<dyn Model>> = vec![Box::new(LINE), Box::new(Product)];
        assert_eq!(in_inputs_gradient(&models, &[1.0, 2.0]), (13.0, vec![16.0, -2.0]));
        let (mut dline, mut dx) = (LINE.zero_like(), 0.0);
        assert_eq!(dynamic_adjoint(&LINE, &mut dline, 5.0, &mut dx, 1.0), 13.0);
        assert_eq!((dline, dx), (Line { slope: 5.0, offset: 1.0 }, 2.0));
        let message = crate::oracle::panic_of(|| dynamic_tangent(&LINE, &Product, 5.0, 1.0));
        assert_eq!(message, "`model` and its shadow have different types");
    }

    #[test]
    fn with_a_known_type() {
        #[differentiate]
        fn f(x: &[f64]) -> f64 {
            let line = Line { slope: x[2], offset: x[3] };
            generic(&line, x) + dynamic(&line, x[4]) * line.error(&x[1..], x[5]) + Model::predict(&line, x)
        }
        check!();
    }

    #[test]
    fn an_impl_without_the_attribute_is_never_a_silent_zero() {
        let models: Vec<Box<dyn Model>> = vec![Box::new(Plain)];
        assert_eq!(in_inputs(&models, &[3.0, 1.0]), 4.0);
        let message = crate::oracle::panic_of(|| in_inputs_gradient(&models, &[3.0, 1.0]));
        assert_eq!(
            message,
            "cannot differentiate through `error`: the `impl` for this type has no `#[differentiate]`"
        );
    }
}

mod integrators {
    use differentiate::differentiate;

    #[differentiate]
    pub fn euler<F: FnMut(f64) -> f64>(mut slope: F, mut y: f64, steps: usize) -> f64 {
        for _ in 0..steps {
            y += slope(y) / steps as f64;
        }
        y
    }
}

#[test]
fn closures_across_items() {
    fn weight(k: usize) -> f64 {
        1.0 / (1.0 + k as f64)
    }

    #[differentiate]
    fn quadrature(g: impl Fn(f64) -> f64, end: f64) -> f64 {
        (0..4).map(|k| weight(k) * g(end * k as f64)).sum()
    }

    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        integrators::euler(|y| x[0] * y.sin() + quadrature(|t| t * y, x[1]), x[2], 3)
    }
    check!();
}

#[test]
fn anonymous_types_and_lifetimes() {
    #[differentiate]
    trait Curve {
        fn height(&self, x: f64) -> f64;
    }
    #[derive(Clone, Debug, PartialEq, Differentiable)]
    struct Ramp(f64);
    #[differentiate]
    impl Curve for Ramp {
        fn height(&self, x: f64) -> f64 {
            self.0 * x
        }
    }
    #[derive(Clone, Debug, PartialEq, Differentiable)]
    struct Weighted<'a>(f64, #[differentiate(skip)] &'a [f64]);
    #[differentiate(gradient, wrt(x))]
    fn slope(curve: &impl Curve, x: f64) -> f64 {
        curve.height(x)
    }
    #[differentiate(gradient)]
    fn total(curve: &impl Curve, points: &Weighted<'_>) -> f64 {
        points.1.iter().map(|&x| points.0 * curve.height(x)).sum()
    }
    assert_eq!(slope_gradient(&Ramp(2.0), 3.0), (6.0, 2.0));
    let (value, (dcurve, dpoints)) = total_gradient(&Ramp(2.0), &Weighted(0.5, &[1.0, 3.0]));
    assert_eq!((value, dcurve, dpoints.0), (4.0, Ramp(2.0), 8.0));
}

#[test]
fn two_traits_have_a_method_of_one_name() {
    #[differentiate]
    trait Cost {
        fn rate(&self, x: f64) -> f64;
    }
    #[differentiate]
    trait Growth {
        const ROUNDS: usize;

        fn rate(&self, x: f64) -> f64;
    }
    #[derive(Differentiable)]
    struct Farm(f64);
    #[differentiate]
    impl Cost for Farm {
        fn rate(&self, x: f64) -> f64 {
            self.0 + x
        }
    }
    #[differentiate]
    impl Growth for Farm {
        const ROUNDS: usize = 2;

        fn rate(&self, x: f64) -> f64 {
            self.0 * x
        }
    }
    #[differentiate(gradient, wrt(x))]
    fn net<C: Cost, G: Growth>(cost: &C, growth: &G, x: f64) -> f64 {
        (0..G::ROUNDS).fold(x, |x, _| growth.rate(x)) - cost.rate(x)
    }
    assert_eq!(net_gradient(&Farm(1.0), &Farm(3.0), 2.0), (15.0, 8.0));
}

#[test]
fn a_constant_of_a_generic_type_and_collecting_into_one() {
    #[derive(Clone, Copy, Differentiable)]
    struct Bins<const N: usize>([f64; N]);
    #[differentiate]
    impl<const N: usize> Bins<N> {
        const EMPTY: Self = Self([0.0; N]);
    }
    #[differentiate]
    impl<const N: usize> FromIterator<f64> for Bins<N> {
        fn from_iter<I: IntoIterator<Item = f64>>(items: I) -> Self {
            let mut bins = Self::EMPTY;
            items.into_iter().enumerate().for_each(|(k, item)| bins.0[k % N] += item);
            bins
        }
    }
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        let bins: Bins<2> = x.iter().copied().collect();
        bins.0[0] * bins.0[1]
    }
    assert_eq!(f_gradient(&[1.0, 2.0, 3.0]), (8.0, vec![2.0, 4.0, 2.0]));
}

#[test]
fn two_modules_have_a_trait_and_a_type_of_one_name() {
    macro_rules! module {
        ($name:ident, $factor:literal) => {
            mod $name {
                use differentiate::{Differentiable, differentiate};

                #[differentiate]
                trait Scale {
                    fn scaled(&self, x: f64) -> f64 {
                        $factor * x
                    }
                }
                #[derive(Differentiable)]
                struct Unit(f64);
                #[differentiate]
                impl Scale for Unit {}
                #[differentiate(gradient)]
                pub fn f(x: f64) -> f64 {
                    Unit(x).scaled(x)
                }
            }
        };
    }
    module!(doubling, 2.0);
    module!(tripling, 3.0);
    assert_eq!([doubling::f_gradient(1.0), tripling::f_gradient(1.0)], [(2.0, 2.0), (3.0, 3.0)]);
}
