//! The `check` option: what it passes, and how it tells failures apart.

use crate::oracle::noise;
use differentiate::check::Kind;
use differentiate::{Differentiable, differentiate, stop_gradient};

#[derive(Clone, Differentiable)]
struct Body {
    position: [f64; 2],
    mass: f64,
    #[differentiate(skip)]
    drag: f64,
}

#[differentiate]
impl Body {
    #[differentiate(check)]
    fn advance(&mut self, force: &[f64], steps: usize) -> f64 {
        for _ in 0..steps {
            self.position[0] += self.drag * force[0] / self.mass;
            self.position[1] *= force[1].cos();
        }
        self.mass * self.position[0]
    }

    #[differentiate(check)]
    fn held(&mut self, k: f64) {
        self.position[0] *= k;
        self.position[1] += k * stop_gradient(self.mass);
    }
}

fn body() -> Body {
    Body { position: [0.3, -1.2], mass: 2.0, drag: 0.9 }
}

#[test]
fn a_method_passes_and_keeps_its_arguments() {
    let mut body = body();
    body.advance_check(&[0.5, 0.7], 3).unwrap();
    assert_eq!(body.position, [0.3, -1.2]);
}

#[test]
fn a_mismatch_names_both_components_and_both_values() {
    let failure = body().held_check(3.0).unwrap_err();
    assert_eq!(
        (failure.kind, &*failure.input, &*failure.output),
        (Kind::Tangent, "self.mass", "self.position[1]")
    );
    approx::assert_relative_eq!(failure.expected, 3.0, max_relative = 1e-9);
    let start = "mismatch in d self.position[1] / d self.mass: the tangent is 0.0, finite differences give ";
    assert!(failure.to_string().starts_with(start), "{failure}");
}

#[test]
fn other_signatures_pass() {
    #[differentiate(check)]
    fn grown(v: &mut Vec<f32>, (a, b): (f32, f32), name: String) -> Result<[f32; 2], String> {
        v.push(v[0] * a.exp());
        if b > 0.0 { Ok([a * b, b.ln()]) } else { Err(name) }
    }
    #[differentiate(check)]
    fn borrowed(rows: &[&[f64]], weights: Option<&[f64]>) -> f64 {
        rows[0][1] * rows[1][0] * weights.map_or(1.0, |weights| weights[0].sin())
    }
    #[differentiate(check, wrt(x))]
    fn generic<T: num_traits::Float, const N: usize>(
        x: [T; N],
        mut pick: impl FnMut() -> usize,
        calls: &mut u32,
    ) -> T {
        *calls += 1;
        x[pick()] * x[*calls as usize].tanh()
    }
    grown_check(&mut vec![0.5], (0.3, 1.5), "negative".into()).unwrap();
    borrowed_check(&[&[1.0, 2.0], &[3.0]], Some(&[0.4])).unwrap();
    generic_check([0.3, 0.6, 0.9], || 2, &mut 0).unwrap();
    assert_eq!(grown_check(&mut vec![0.5], (0.3, -1.0), "negative".into()).unwrap_err().kind, Kind::Nothing);
}

#[test]
fn awkward_scales_pass() {
    #[differentiate(check)]
    fn f(x: &[f64]) -> [f64; 5] {
        assert!(x[0] > 0.0);
        [x[0].ln(), 1e9 + x[1].sin(), (1e4 * x[1]).sin(), x[2].sqrt(), (x[3] - 1e-7).abs()]
    }
    f_check(&[1e-9, 0.7, 1e12, 0.0]).unwrap();
}

#[test]
fn one_small_error_among_many_inputs_is_found() {
    #[differentiate(check)]
    fn f(x: &[f64], error: usize) -> f64 {
        x.iter().map(|x| x.sin()).sum::<f64>() + 1e-4 * error as f64 * stop_gradient(x[777])
    }
    f_check(&noise(1000, 0), 0).unwrap();
    let failure = f_check(&noise(1000, 0), 1).unwrap_err();
    assert_eq!((failure.kind, &*failure.input), (Kind::Tangent, "x[777]"));
}

#[test]
fn kinks_and_jumps_are_no_mismatches() {
    #[differentiate(check)]
    fn clamped(x: f64) -> f64 {
        3.0 * x.clamp(0.0, 1.0)
    }
    #[differentiate(check)]
    fn saw(x: f64) -> f64 {
        x.fract()
    }
    let Kind::Kink { left, right } = clamped_check(1.0).unwrap_err().kind else { panic!("it is a kink") };
    assert_eq!((left, right), (3.0, 0.0));
    assert!(matches!(saw_check(2.0).unwrap_err().kind, Kind::Kink { right: 1.0, .. }));
}

#[test]
fn a_kink_does_not_hide_a_mismatch() {
    #[differentiate(check)]
    fn f(x: f64, k: f64) -> f64 {
        x.clamp(0.0, 1.0) + k * stop_gradient(k)
    }
    let failure = f_check(1.0, 2.0).unwrap_err();
    assert_eq!((failure.kind, &*failure.input), (Kind::Tangent, "k"));
}

#[test]
fn noise_is_no_mismatch() {
    #[differentiate(check)]
    fn f(x: f64) -> f64 {
        (30.0 * x).sin() + 1e-4 * (stop_gradient(x) * 1e13).sin()
    }
    for x in noise(20, 0) {
        let failure = f_check(x).unwrap_err();
        assert!(matches!(failure.kind, Kind::Noisy { .. }), "{failure}");
    }
}

/// The macro makes no wrong adjoint, so this goes to the runtime directly.
#[test]
fn a_wrong_adjoint_or_value_is_found() {
    type List = ([f64; 2], ());
    let check = |slope: f64, shift: f64| {
        let plain = |([a, b], ()): List| Some(([2.0 * a, a + 3.0 * b], ()));
        let tangent = |x, dx| plain(x).zip(plain(dx));
        let adjoint = |([a, b], ()): List, ([u, v], ()): List| {
            plain(([a, b + shift], ())).zip(Some(([2.0 * u + v, slope * v], ())))
        };
        differentiate::__private::run_check([&["x"], &["y"]], ([1.0, 2.0], ()), plain, tangent, adjoint)
    };
    check(3.0, 0.0).unwrap();
    assert_eq!(
        check(4.0, 0.0).unwrap_err().to_string(),
        "mismatch in d y[1] / d x[1]: the adjoint is 4.0, the tangent is 3.0"
    );
    assert_eq!(
        check(3.0, 1.0).unwrap_err().to_string(),
        "mismatch in y[1]: a derivative returns 10.0, the plain function 7.0"
    );
}

#[test]
fn values_that_are_known_by_their_trait() {
    #[differentiate]
    trait Curve {
        fn at(&self, t: f64) -> f64;
    }
    #[derive(Differentiable)]
    struct Line {
        slope: f64,
        held: f64,
    }
    #[differentiate]
    impl Curve for Line {
        fn at(&self, t: f64) -> f64 {
            self.slope * t + stop_gradient(self.held) * (t - 1.0)
        }
    }
    #[differentiate(check)]
    fn dynamic(curve: &dyn Curve, t: f64) -> f64 {
        curve.at(t)
    }
    #[differentiate(check)]
    fn anonymous(curve: &impl Curve, t: f64) -> f64 {
        curve.at(t)
    }
    let line = Line { slope: 2.0, held: 3.0 };
    dynamic_check(&line, 1.0).unwrap();
    anonymous_check(&line, 1.0).unwrap();
    assert_eq!(dynamic_check(&line, 2.0).unwrap_err().input, "curve.held");
}
