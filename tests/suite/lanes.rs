//! Gathers, partial blocks and loops that are reversed on the spot, at every size and instruction set.

use crate::oracle::{at_each_width, noise, panic_of};
use differentiate::{differentiate, tape};

#[test]
fn colliding_gathers() {
    #[differentiate]
    fn f(x: &[f64], edges: &[[usize; 2]]) -> f64 {
        let mut s = 0.0;
        for &[a, b] in edges {
            let d = x[a] - 0.5 * x[b];
            s += (1.0 + d * d).sqrt() / (2.0 + d);
        }
        s
    }
    sweep!(n => check!(noise(5, 0), &(0..n).map(|k| [k % 5, k * k % 3]).collect::<Vec<_>>()));
}

#[test]
fn colliding_scatters() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..x.len() {
            let force = x[i] / (1.0 + x[i] * x[i]).sqrt();
            y[i / 3] += force;
            y[i * i % x.len()] = 0.5 * force;
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn a_bad_index_panics_where_the_plain_loop_does() {
    #[differentiate]
    fn f(x: &[f64], at: &[usize], y: &mut [f64]) {
        for i in 0..at.len() {
            y[i] = (1.0 + x[at[i]].powi(2)).sqrt() / x[i];
        }
    }
    let (x, mut at) = (noise(20, 0), vec![3; 20]);
    (at[11], at[12]) = (usize::MAX, 20);
    let (mut expected, mut y) = (vec![0.0; 20], vec![0.0; 20]);
    let message = panic_of(|| f(&x, &at, &mut expected));
    assert_eq!(panic_of(|| f_tangent(&x, &x, &at, &mut y, &mut [0.0; 20])), message);
    assert_eq!(y, expected);
}

#[test]
fn idle_lanes_divide_by_zero_unseen() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 1..x.len() {
            s += x[0] / x[i] * (x[i] * x[i]).ln() + x[i].abs().powf(x[0]) + x[i].powf(0.0);
        }
        s
    }
    sweep!(n => check!(noise(n, 0).iter().map(|x| x + 2.0).collect::<Vec<_>>()));
}

#[test]
fn a_partial_block_leaves_its_neighbours_alone() {
    #[differentiate]
    fn f(x: &[f32], y: &mut [f32], count: usize) {
        for i in 0..count {
            y[i] = x[i] * x[i];
        }
    }
    at_each_width(|| {
        for count in 0..40 {
            let (mut y, mut dy, mut dx) = ([7.0; 40], [1.0; 40], [0.0; 40]);
            f_adjoint(&[3.0; 40], &mut dx, &mut y, &mut dy, count);
            let split =
                |below: f32, above: f32| std::array::from_fn(|i| if i < count { below } else { above });
            assert_eq!([y, dy, dx], [split(9.0, 7.0), split(0.0, 1.0), split(6.0, 0.0)]);
        }
    });
}

#[test]
fn rows_are_packed_and_picked_by_label() {
    #[differentiate]
    fn f(x: &[f64], labels: &[usize], width: usize) -> f64 {
        let (weights, rows) = x.split_at(width * width);
        let (mut scores, mut s) = (vec![0.0; width], 0.0);
        for i in 0..labels.len() {
            for c in 0..width {
                scores[c] = (0..width).map(|j| weights[c * width + j] * rows[i * width + j].tanh()).sum();
            }
            s += scores.iter().map(|score| score.exp()).sum::<f64>().ln() - scores[labels[i]];
        }
        s
    }
    sweep!(n => check!(noise(4 + 2 * n, 0), &(0..n).map(|k| k % 3 % 2).collect::<Vec<_>>(), 2));
}

#[test]
fn a_known_seed_keeps_the_tape_to_one_iteration() {
    #[differentiate]
    fn f(x: &[f64], rounds: usize) -> f64 {
        let mut s = 0.0;
        for k in 0..rounds {
            s += x.iter().fold(k as f64, |y, x| (y * x).sin());
        }
        s / rounds as f64
    }
    check!(noise(6, 0), 40);
    let peak = |rounds| {
        tape::release();
        f_adjoint(&noise(6, 0), &mut [0.0; 6], rounds, 1.0);
        tape::peak_bytes()
    };
    assert!(peak(64) > 0 && peak(64) == peak(6400));
}

#[test]
fn a_failure_after_a_sum_changes_no_shadow() {
    #[differentiate]
    fn f(x: &[f64]) -> Option<f64> {
        let s: f64 = x.iter().map(|x| x * x).sum();
        (x.len() < 10).then_some(s)
    }
    let mut dx = [0.0; 20];
    assert_eq!((f_adjoint(&[1.0; 20], &mut dx, 1.0), dx), (None, [0.0; 20]));
}

#[test]
fn a_skimmed_maximum_finds_every_tie() {
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        x.iter().fold(f64::NEG_INFINITY, |best, &x| best.max(x))
    }
    at_each_width(|| {
        let (mut x, mut expected) = (noise(200, 0), vec![0.0; 200]);
        (x[40], x[70], x[130], x[195]) = (2.0, f64::NAN, 2.0, 2.0);
        (expected[40], expected[130], expected[195]) = (0.25, 0.25, 0.5);
        assert_eq!(f_gradient(&x), (2.0, expected));
    });
}

#[test]
fn fast_math_stays_close() {
    macro_rules! objective {
        ($name:ident $($option:ident)?) => {
            #[differentiate(gradient $(, $option)?)]
            fn $name(x: &[f64]) -> f64 {
                x.iter().map(|&x| (x.exp() + 2.0).ln() * x.sin() + (3.0 * x).tanh() * x.cos() + 4.0).sum()
            }
        };
    }
    objective!(exact);
    objective!(fast fast_math);
    sweep!(n => {
        let x = noise(n, 0);
        let ((value, slopes), (fast_value, fast_slopes)) = (exact_gradient(&x), fast_gradient(&x));
        assert_eq!(fast(&x), exact(&x), "the plain function is left as it is");
        approx::assert_relative_eq!(fast_value, value, max_relative = 1e-14);
        approx::assert_relative_eq!(fast_slopes[..], slopes[..], epsilon = 1e-14);
    });
}

#[test]
fn a_stride_of_zero_adds_every_lane_to_one_element() {
    #[differentiate]
    fn f(x: &[f64], stride: usize) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() / 2 {
            s += x[i * stride] * (2.0 + x[i]).sqrt() / (3.0 + x[i]);
        }
        s
    }
    sweep!(n => (0..3).for_each(|stride| check!(noise(n, 0), stride)));
}

#[test]
fn nearest_neighbours_share_a_tie() {
    #[differentiate(gradient, wrt(centres))]
    fn f(points: &[f64], centres: &[f64], width: usize) -> f64 {
        let distance = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
        let nearest =
            |point| centres.chunks_exact(width).fold(f64::INFINITY, |least, c| least.min(distance(point, c)));
        points.chunks_exact(width).map(nearest).sum()
    }
    sweep!(n => {
        let (value, slopes) = f_gradient(&vec![0.0; n], &[5.0, 1.0, 3.0, -1.0, 2.0], 1);
        assert_eq!((value, slopes), (n as f64, vec![0.0, n as f64, 0.0, -(n as f64), 0.0]));
    });
}
