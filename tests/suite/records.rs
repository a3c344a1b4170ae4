//! Structs, enums, options and boxes, as parameters, locals and results.

use differentiate::{Differentiable, differentiate};

#[derive(Clone, Copy, Debug, PartialEq, Differentiable)]
struct Point {
    x: f64,
    y: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    Long,
    Short,
}

#[derive(Clone, Debug, PartialEq, Differentiable)]
enum Shape {
    Empty,
    Disc(f64),
    Bar { width: f64, height: f64, copies: u32 },
    Path(Vec<Point>),
}

#[derive(Clone, Debug, PartialEq, Differentiable)]
struct Model {
    name: String,
    weights: Vec<f64>,
    origin: Point,
    #[differentiate(skip)]
    data: Vec<f64>,
    #[differentiate(skip)]
    scale: f64,
    floor: Option<f64>,
}

fn model() -> Model {
    let (weights, data) = (vec![0.5, -2.0], vec![3.0, 4.0, 5.0]);
    Model { name: "m".into(), weights, origin: Point { x: 1.0, y: 2.0 }, data, scale: 10.0, floor: Some(3.0) }
}

#[test]
fn locals_literals_and_updates() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut p = Point { y: x[1], x: x[0] };
        for &v in x {
            let old = p;
            p = Point { x: p.x * v.cos() + old.y, ..p };
            p.y *= old.x;
        }
        let Point { x: a, y } = p;
        a * y
    }
    check!();
}

#[test]
fn vectors_of_structs_that_grow_and_shrink() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut points: Vec<Point> = x.windows(2).map(|w| Point { x: w[0], y: w[1] }).collect();
        let mut total = 0.0;
        while let Some(last) = points.pop() {
            for p in &mut points {
                p.x = (p.x * last.y).sin() + last.x;
            }
            points.reverse();
            total += last.x * last.y;
        }
        total
    }
    check!();
}

#[test]
fn a_gradient_has_zeros_in_skipped_fields() {
    #[differentiate(tangent, gradient)]
    fn f(m: &Model) -> f64 {
        let fit: f64 = m.weights.iter().zip(&m.data).map(|(w, d)| w * d).sum();
        m.scale * fit * m.origin.y + m.floor.map_or(0.0, |floor| floor * floor) + m.name.len() as f64
    }
    let (value, gradient) = f_gradient(&model());
    let want = Model {
        weights: vec![60.0, 80.0],
        origin: Point { x: 0.0, y: -65.0 },
        floor: Some(6.0),
        ..model().zero_like()
    };
    assert_eq!((value, gradient), (-120.0, want));
    // Neither the value nor the shape of a skipped field's tangent matters.
    let direction = Model { scale: f64::NAN, data: Vec::new(), floor: Some(1.0), ..model().zero_like() };
    assert_eq!(f_tangent(&model(), &direction), (-120.0, 6.0));
}

#[test]
fn a_wrong_shape_names_the_field() {
    #[differentiate]
    fn f(m: &Model, shapes: &[Shape]) -> f64 {
        m.origin.x * shapes.len() as f64
    }
    let shapes = [Shape::Empty, Shape::Disc(1.0)];
    let message = |dm: Model, dshapes: [Shape; 2]| {
        crate::oracle::panic_of(|| f_tangent(&model(), &dm, &shapes, &dshapes))
    };
    assert_eq!(
        message(Model { weights: vec![0.0], ..model() }, shapes.clone()),
        "`m.weights` has length 2, but its shadow has length 1"
    );
    assert_eq!(
        message(Model { floor: None, ..model() }, shapes.clone()),
        "`m.floor` is `Some`, but its shadow is `None`"
    );
    assert_eq!(
        message(model(), [Shape::Empty, Shape::Empty]),
        "`shapes[1]` is `Disc`, but its shadow is `Empty`"
    );
}

#[test]
fn enums_are_built_replaced_and_matched() {
    #[differentiate]
    fn area(shape: &Shape) -> f64 {
        match shape {
            Shape::Empty => 0.0,
            Shape::Disc(r) | Shape::Bar { width: r, copies: 0, .. } => r * r,
            &Shape::Bar { width, height, copies } => width * height * f64::from(copies),
            Shape::Path(points) => points.iter().map(|p| p.x * p.y).sum(),
        }
    }

    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut shape, mut all, mut total) = (Shape::Empty, Vec::new(), 0.5);
        for (i, &v) in x.iter().enumerate() {
            shape = match shape {
                Shape::Empty => Shape::Disc(v),
                Shape::Disc(r) => Shape::Bar { width: r * total, height: v, copies: i as u32 % 5 },
                Shape::Bar { width, height, .. } => Shape::Path(vec![Point { x: width, y: height * v }; 2]),
                Shape::Path(points) if i > 6 => Shape::Path(points),
                Shape::Path(points) => Shape::Disc(points[1].y * v),
            };
            if let Shape::Disc(r) = &mut shape {
                *r *= v + 2.0;
            }
            total += area(&shape);
            all.push(shape.clone());
        }
        total * all.iter().filter(|shape| !matches!(shape, Shape::Disc(r) if *r < 0.0)).map(area).sum::<f64>()
    }
    check!(crate::oracle::noise(9, 0));
}

#[test]
fn an_enum_changes_variant_in_place() {
    #[differentiate]
    fn grow(shape: &mut Shape, k: f64) {
        *shape = match *shape {
            Shape::Disc(r) => Shape::Bar { width: r * k, height: r * r, copies: 1 },
            _ => Shape::Empty,
        };
    }
    let bar = |width, height, copies| Shape::Bar { width, height, copies };
    let (mut shape, mut dshape) = (Shape::Disc(3.0), Shape::Disc(1.0));
    grow_tangent(&mut shape, &mut dshape, 2.0, 10.0);
    assert_eq!((shape, dshape), (bar(6.0, 9.0, 1), bar(32.0, 6.0, 0)));
    let (mut shape, mut dshape, mut dk) = (Shape::Disc(3.0), bar(1.0, 10.0, 1), 0.0);
    grow_adjoint(&mut shape, &mut dshape, 2.0, &mut dk);
    assert_eq!((shape, dshape, dk), (bar(6.0, 9.0, 1), Shape::Disc(62.0), 3.0));
}

#[test]
fn options_in_vectors() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut memo: Vec<Option<f64>> = vec![None; 3];
        let mut total = 1.0;
        for (i, v) in x.iter().enumerate() {
            let old = memo[i % 3].replace(v * total);
            total += old.unwrap_or(0.5) * v;
            if i == 4 {
                total *= memo[0].take().unwrap();
            }
        }
        total + memo.iter().flatten().map(|v| v * v).sum::<f64>()
    }
    check!();
}

#[test]
fn an_optional_parameter() {
    #[differentiate(adjoint, gradient)]
    fn f(x: f64, cap: Option<f64>, weights: Option<&[f64]>) -> f64 {
        let weight = weights.map_or(1.0, |w| w[1]);
        weight * cap.map_or(x, |cap| cap * x)
    }
    assert_eq!(
        f_gradient(2.0, Some(3.0), Some(&[0.0, 5.0])),
        (30.0, (15.0, Some(10.0), Some(vec![0.0, 6.0])))
    );
    assert_eq!(f_gradient(2.0, None, None), (2.0, (1.0, None, None)));
}

#[test]
fn borrowed_rows() {
    #[differentiate(tangent, adjoint, gradient)]
    fn f(rows: &[&[f64]]) -> f64 {
        rows.iter().map(|row| row.iter().product::<f64>()).sum()
    }
    let rows: [&[f64]; 2] = [&[2.0, 3.0], &[5.0]];
    assert_eq!(f_gradient(&rows), (11.0, vec![vec![3.0, 2.0], vec![1.0]]));
    assert_eq!(f_tangent(&rows, &[&[1.0, 0.0], &[2.0]]), (11.0, 5.0));
}

#[test]
fn boxes() {
    #[derive(Clone, Differentiable)]
    struct Pair {
        first: Box<Point>,
        second: Box<f64>,
    }

    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut pair = Pair { first: Box::new(Point { x: x[0], y: x[1] }), second: Box::new(x[2]) };
        let before = pair.clone();
        for v in x {
            *pair.second *= v + pair.first.x;
            pair.first.x += *before.second * pair.first.y;
        }
        *pair.second
    }
    check!();
}

#[test]
fn generic_records() {
    #[derive(Clone, Copy, Debug, PartialEq, Differentiable)]
    struct Poly<T, const N: usize>([T; N]);

    #[differentiate(gradient)]
    fn f(p: &Poly<f32, 3>, x: f32) -> f32 {
        let Poly(coefficients) = *p;
        coefficients.iter().rev().fold(0.0, |sum, c| sum * x + c)
    }
    assert_eq!(f_gradient(&Poly([1.0, 2.0, 3.0]), 2.0), (17.0, (Poly([1.0, 2.0, 4.0]), 14.0)));
}

#[test]
fn a_small_enum_needs_no_derive() {
    #[derive(Clone, Copy, Debug, PartialEq, Differentiable)]
    struct Trade {
        side: Side,
        size: f64,
    }

    #[differentiate(gradient)]
    fn f(trades: &[Trade], price: f64) -> f64 {
        let mut total = 0.0;
        for &trade in trades {
            total += match trade.side {
                Side::Long => trade.size * price,
                Side::Short => -trade.size * price,
            };
        }
        total
    }
    let trades =
        |long, short| vec![Trade { side: Side::Long, size: long }, Trade { side: Side::Short, size: short }];
    assert_eq!(f_gradient(&trades(3.0, 1.0), 2.0), (4.0, (trades(2.0, -2.0), 2.0)));
}

#[test]
fn a_struct_as_the_result() {
    #[differentiate]
    fn f(x: f64) -> Model {
        Model {
            name: format!("{}", 7),
            weights: vec![x, x * x],
            origin: Point { x: 3.0 * x, y: 1.0 },
            data: vec![1.0],
            scale: 2.0,
            floor: (x > 0.0).then_some(-x),
        }
    }
    let (value, tangent) = f_tangent(2.0, 1.0);
    assert_eq!(value, f(2.0));
    assert_eq!(
        (&tangent.weights[..], tangent.origin, tangent.floor),
        (&[1.0, 4.0][..], Point { x: 3.0, y: 0.0 }, Some(-1.0))
    );
    let mut dx = 0.0;
    assert_eq!(f_adjoint(2.0, &mut dx, tangent), value);
    assert_eq!(dx, 27.0);
}

#[test]
fn structs_without_the_derive_as_locals() {
    struct View<'a> {
        head: &'a [f64],
        tail: &'a [f64],
    }
    struct Sums {
        count: u8,
        scale: f32,
        total: f64,
    }
    struct Metres(f64);

    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let view = View { head: &x[..2], tail: &x[2..] };
        let mut sums = Sums { count: 0u8, scale: 0.1f32, total: 0.0 };
        for v in view.tail {
            sums.total += v * view.head[1];
            sums.count += 1;
        }
        let Metres(length) = Metres(view.head[0]);
        length * sums.total * f64::from(sums.scale) / f64::from(sums.count)
    }
    check!();
}

#[test]
fn borrowed_constant_data() {
    #[derive(Differentiable)]
    struct Fit<'a> {
        slope: f64,
        #[differentiate(skip)]
        data: &'a [f64],
    }

    #[differentiate(gradient)]
    fn f<'a>(fit: &Fit<'a>) -> f64 {
        fit.data.iter().map(|d| (fit.slope * d).powi(2)).sum()
    }
    let (value, gradient) = f_gradient(&Fit { slope: 2.0, data: &[1.0, 3.0] });
    assert_eq!((value, gradient.slope, gradient.data), (40.0, 40.0, &[1.0, 3.0][..]));
}

mod aliases {
    use super::Point;
    use differentiate::differentiate;

    #[cfg(test)]
    type Real = f32;
    #[cfg(not(test))]
    type Real = f64;
    type Square<T> = [[T; 2]; 2];
    type Corner = Point;

    #[differentiate(gradient)]
    fn f(m: Square<Real>, at: &Corner) -> Real {
        let copy = m;
        copy[0][0] * m[1][1] * at.y as Real
    }

    #[test]
    fn from_outside_the_item() {
        let (value, (dm, dat)) = f_gradient([[2.0, 0.0], [0.0, 3.0]], &Point { x: 0.0, y: 4.0 });
        assert_eq!((value, dm, dat), (24.0, [[12.0, 0.0], [0.0, 8.0]], Point { x: 0.0, y: 6.0 }));
    }
}

#[test]
fn defaults_of_type_parameters_apply_to_types_and_not_to_expressions() {
    #[derive(Clone, Copy, Debug, PartialEq, Differentiable)]
    struct Mixed<A, B = A> {
        a: A,
        b: B,
    }
    #[differentiate(gradient)]
    fn product(same: Mixed<f32>, wide: f64) -> f64 {
        let mixed = Mixed { a: same.a * same.b, b: wide };
        f64::from(mixed.a) * mixed.b
    }
    assert_eq!(product_gradient(Mixed { a: 2.0, b: 3.0 }, 4.0), (24.0, (Mixed { a: 12.0, b: 8.0 }, 6.0)));
}

#[test]
fn a_branch_that_is_reversed_on_the_spot_reads_a_field_beside_a_vector() {
    #[derive(Default, Differentiable)]
    struct Tally {
        sum: f64,
        seen: Vec<f64>,
    }
    #[differentiate(gradient)]
    fn mean(x: f64, count: usize) -> f64 {
        let mut tally = Tally::default();
        for _ in 0..count {
            tally.sum += x * x;
            tally.seen.push(x);
        }
        if count > 0 { tally.sum / tally.seen.len() as f64 } else { 0.0 }
    }
    assert_eq!(mean_gradient(3.0, 2), (9.0, 6.0));
}

#[test]
fn a_default_that_is_not_zero() {
    #[derive(Differentiable)]
    struct Gain(f64);
    impl Default for Gain {
        fn default() -> Self {
            Self(3.0)
        }
    }
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        let (mut gain, spare) = (Gain(x), (x < 0.0).then_some(Gain(x)));
        let taken = std::mem::take(&mut gain);
        taken.0 * gain.0 * spare.unwrap_or_default().0
    }
    assert_eq!(f_gradient(2.0), (18.0, 9.0));
}
