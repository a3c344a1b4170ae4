//! Loops that vectorise, and loops that only look as if they could, at every size and instruction set.

use crate::oracle::{bits, noise};
use differentiate::differentiate;

#[test]
fn sums_keep_their_order() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut a, mut b) = (0.1, 0.0);
        for i in 0..x.len() {
            a += x[i].exp();
            b -= x[i] * x[i];
            a += x[i] / 3.0;
        }
        (a * 0.1).sin() + b
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn product() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut p = 1.0;
        for i in 0..x.len() {
            p *= 1.0 + 0.1 * x[i];
        }
        p
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn invariant_inputs() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 2..x.len() {
            s += (x[0] * x[i] + i as f64).sin() * x[1];
        }
        s
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn element_wise() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..x.len() {
            y[i] = y[i] * x[i] + x[i].tanh() / (2.0 + y[i]);
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn stencil() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 2..x.len() {
            y[i - 1] = x[i - 2] * x[i] - 2.0 * x[i - 1] * y[i - 1];
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn reversed_and_strided() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let n = x.len();
        for i in (0..n).rev() {
            y[i] *= x[n - 1 - i];
        }
        for i in 0..n / 2 {
            y[2 * i] += x[2 * i + 1] * y[2 * i + 1];
        }
        for i in (0..n).step_by(3) {
            y[i] *= x[i / 2];
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn branches() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..x.len() {
            if x[i] > 0.0 {
                y[i] *= x[i].sqrt();
            } else if y[i] > 0.0 {
                y[i] = (-x[i]).ln();
            }
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn conditional_sum() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut s, mut count) = (0.0, 1);
        for i in 0..x.len() {
            if x[i] < 0.0 {
                continue;
            }
            s += x[i] * x[i];
            count += 1;
        }
        s / f64::from(count)
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn guarded_neighbours() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let n = x.len();
        for i in 0..n {
            let left = if i > 0 { x[i - 1] } else { 0.0 };
            let right = if i + 1 < n { x[i + 1] } else { 1.0 };
            y[i] = left * right;
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn inner_recurrence() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            let mut p = 0.0;
            for j in 0..x.len().min(5) {
                p = p * x[i] + x[j];
            }
            s += p * p;
        }
        s
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn scratch_array() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut t = [0.0; 3];
        let mut s = 0.0;
        for i in 0..x.len() {
            for j in 0..3 {
                t[j] = (x[i] * (j + 1) as f64).sin();
            }
            s += t[0] * t[1] + t[2];
        }
        s + t[1]
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn scratch_vector() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let m = x.len().min(4);
        let mut t = vec![0.0; m];
        let mut s = 0.0;
        for i in 0..x.len() {
            for j in 0..m {
                t[j] = x[i] - x[j];
            }
            for j in 0..m {
                s += t[j] * t[m - 1 - j];
            }
        }
        s
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn scratch_that_carries_over() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut t = vec![0.5; x.len().min(3) + 1];
        let mut s = 0.0;
        for i in 0..x.len() {
            for j in 1..t.len() {
                t[j] = x[i] * t[j - 1];
            }
            s += t[1];
            t[0] = x[i];
        }
        s
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn scratch_written_on_some_iterations() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut t = [0.5; 2];
        let mut s = 0.0;
        for i in 0..x.len() {
            if x[i] > 0.0 {
                t[0] = x[i];
            }
            t[1] = x[i];
            s += t[0] * t[1];
        }
        s
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn previous_and_last_values() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut previous, mut s) = (0.0, 0.0);
        for i in 0..x.len() {
            s += previous * x[i];
            previous = x[i].cos();
        }
        s * previous
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn running_sum_is_read() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let mut s = 0.0;
        for i in 0..x.len() {
            s += x[i];
            y[i] *= s;
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn recurrence_in_place() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 1..x.len() {
            y[i] += y[i - 1] * x[i];
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn reads_ahead_of_its_writes() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 1..x.len() {
            y[i - 1] = y[i] * x[i];
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn distant_dependence() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 7..x.len() {
            y[i] *= y[i - 7] + x[i];
        }
        let gap = x.len() / 3;
        for i in gap..x.len() {
            y[i] += y[i - gap] * x[i];
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn one_element_is_read_by_all() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..x.len() {
            y[i] = y[i] * y[x.len() / 2] + x[i];
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn mirrored_in_place() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let n = x.len();
        for i in 0..n {
            y[i] = y[n - 1 - i] * x[i];
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn overlapping_writes() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 1..x.len() {
            let flux = x[i] * x[i - 1];
            y[i - 1] -= flux;
            y[i] += flux;
        }
        for i in 1..x.len() {
            y[i] *= x[i];
            y[i - 1] += x[i].sin();
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn colliding_scatter() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..x.len() {
            y[i * i % 5] += x[i] * x[i / 3];
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn matrix_times_vector() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let n = x.len();
        for i in 0..n / 2 {
            let mut s = 0.0;
            for j in 0..n / 2 {
                s += x[i + j] * x[j];
            }
            y[i] = s.tanh();
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn all_pairs() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            for j in 0..i {
                s += 0.01 / (1.0 + (x[i] - x[j]).powi(2));
            }
        }
        s
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn iterations_of_differing_length() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..x.len() {
            let mut v = x[i].abs() + 0.1;
            while v < 2.0 {
                v *= 1.9;
            }
            y[i] *= v;
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn time_steps() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let mut t = vec![0.0; x.len()];
        for _ in 0..3 {
            for i in 2..x.len() {
                t[i] = y[i - 2] * y[i] - x[i] * y[i - 1];
            }
            for i in 0..x.len() {
                y[i] += 0.1 * t[i];
            }
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn early_exit() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            if x[i] < -0.995 {
                break;
            }
            s += x[i] * x[i];
        }
        s
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn running_extremes() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut high, mut low) = (-2.0_f64, 2.0);
        for i in 0..x.len() {
            high = high.max(x[i]);
            if x[i] < low {
                low = x[i];
            }
        }
        high * low
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn running_max_with_ties_and_nan() {
    #[differentiate(tangent, gradient)]
    fn f(x: &[f64]) -> f64 {
        let mut high = f64::NEG_INFINITY;
        for i in 0..x.len() {
            high = high.max(x[i]);
        }
        high
    }
    let mut x = noise(70, 0);
    (x[0], x[20], x[69]) = (f64::NAN, f64::NAN, f64::NAN);
    (x[3], x[35], x[66]) = (2.0, 2.0, 2.0);
    let mut expected = vec![0.0; 70];
    (expected[3], expected[35], expected[66]) = (0.25, 0.25, 0.5);
    let ramp: Vec<f64> = (0..70).map(f64::from).collect();
    crate::oracle::at_each_width(|| {
        assert_eq!(f_gradient(&x), (2.0, expected.clone()));
        assert_eq!(f_tangent(&x, &ramp), (2.0, 42.5));
    });
}

#[test]
fn negative_zero_survives_a_sum() {
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        let mut s = -0.0;
        for i in 0..x.len() {
            if x[i] > 0.0 {
                s += x[i] * x[i];
            }
        }
        s
    }
    sweep!(n => assert_eq!(bits(&[f_gradient(&vec![-1.0; n]).0]), bits(&[-0.0])));
}

#[test]
fn length_of_scratch_before_it_is_cleared() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let n = x.len();
        let mut w: Vec<f64> = Vec::new();
        for i in 0..n {
            let mut r = w.len() as f64;
            w.clear();
            w.resize(n % 5 + 1, 0.0);
            for j in 0..n % 5 {
                r += x[i] * x[j] * r.cos();
            }
            y[i] = r;
        }
    }
    check_update!(37);
}

#[test]
fn length_of_scratch_afterwards() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let n = x.len();
        let (mut w, mut s) = (vec![0.0f64; 2], 0.0);
        for i in 0..n {
            w.clear();
            w.resize(n % 5 + 1, 0.0);
            let mut r = 0.0;
            for j in 0..n % 5 {
                r += x[i] * x[j] * r;
                r += x[j];
            }
            s += r;
        }
        s + w.len() as f64 * x[0]
    }
    check!(noise(64, 0));
}

#[test]
fn range_from_a_wrapped_cast() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            for k in (i as i64 - 3) as usize..i {
                s += x[k] * x[i];
            }
        }
        s
    }
    check!();
}

#[test]
fn inner_counts_that_double() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut y, mut half) = (x.to_vec(), 1);
        while 2 * half <= y.len() {
            for group in 0..y.len() / (2 * half) {
                for k in 0..half {
                    let at = 2 * half * group + k;
                    y[at] = 0.5 * (y[at] * y[at + half] + x[k]);
                }
            }
            half *= 2;
        }
        y.iter().sum()
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn sums_along_short_and_long_rows() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (width, mut total) = (x.len() / 40 + 1, 0.0);
        for row in 0..x.len() / width {
            let mut dot = 0.0;
            for j in 0..width {
                dot += x[j] * x[row * width + j] * 0.5;
            }
            total += (dot * dot + 1.0).sqrt();
        }
        total
    }
    [100, 279, 280, 700].into_iter().for_each(|n| check!(noise(n, 0)));
}

#[test]
fn long_contests_with_a_sole_winner_ties_or_none() {
    #[differentiate(gradient, hvp, wrt(x, cap))]
    fn nearest(x: &[f64], cap: f64, d: usize) -> f64 {
        (0..x.len() / d).map(|row| (0..d).map(|k| x[row * d + k].powi(2)).sum()).fold(cap, f64::min)
    }
    let x = [1.0, 2.0, 3.0, 0.0];
    assert_eq!(nearest_gradient(&x, 9.0, 2), (5.0, (vec![2.0, 4.0, 0.0, 0.0], 0.0)));
    assert_eq!(nearest_gradient(&x, 5.0, 2), (5.0, (vec![1.0, 2.0, 0.0, 0.0], 0.5)));
    assert_eq!(nearest_gradient(&x, 4.0, 2), (4.0, (vec![0.0; 4], 1.0)));
    assert_eq!(nearest_gradient(&[1.0, -1.0], 9.0, 1), (1.0, (vec![1.0, -1.0], 0.0)));
    assert_eq!(nearest_gradient(&[3.0, 2.0], f64::NAN, 1), (4.0, (vec![0.0, 4.0], 0.0)));
    assert_eq!(nearest_hvp(&x, &[1.0; 4], 9.0, 1.0, 2).2, (vec![2.0, 2.0, 0.0, 0.0], 0.0));
}

#[test]
fn elimination_reads_a_pivot_row() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (n, mut a) = (x.len().isqrt(), x.to_vec());
        for k in 0..n {
            for i in k + 1..n {
                let factor = a[i * n + k] / (a[k * n + k] + 9.0);
                for j in k..n {
                    a[i * n + j] -= factor * a[k * n + j];
                }
            }
        }
        a.iter().map(|a| a.sin()).sum()
    }
    [1, 9, 169, 196, 400].into_iter().for_each(|n| check!(noise(n, 0)));
}

#[test]
fn a_pivot_row_that_is_also_written() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (n, mut a) = (x.len().isqrt(), x.to_vec());
        for k in [0, n / 2, n - 1] {
            for i in 0..n {
                let factor = 0.2 * a[i * n + k];
                for j in 0..n {
                    a[i * n + j] += factor * a[k * n + j];
                }
            }
        }
        a.iter().map(|a| a.sin()).sum()
    }
    [1, 9, 169, 400].into_iter().for_each(|n| check!(noise(n, 0)));
}

#[test]
fn chunks_with_a_shorter_last() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let width = x.len() / 40 + 2;
        x.chunks(width).map(|row| row.iter().zip(x).map(|(a, b)| a * b).sum::<f64>().sin()).sum()
    }
    sweep!(n => check!(noise(n, 0)));
    [279, 280, 283].into_iter().for_each(|n| check!(noise(n, 0)));
}
