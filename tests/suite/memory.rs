//! Slices, arrays, tuples and references.

use crate::oracle::noise;
use differentiate::differentiate;
use std::mem;

#[test]
fn sub_slices() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (a, b, c) = (&x[..2], &x[2..], &x[1..=4]);
        let d = &c[1..][..2];
        a[1] * b[3] + d[0] * d[1] * c.len() as f64
    }
    check!();
}

#[test]
fn shrinking_slice() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut rest = x;
        let mut s = 1.0;
        while !rest.is_empty() {
            s = s * rest[0] + 1.0;
            rest = &rest[1..];
        }
        s
    }
    check!();
}

#[test]
fn split_at_mut() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let (lo, hi) = y.split_at_mut(3);
        let (a, b) = x.split_at(3);
        for i in 0..3 {
            lo[i] *= hi[2 - i] * a[i];
            hi[i] += lo[i] * b[i];
        }
    }
    check_update!(6);
}

#[test]
fn rows_of_a_flat_matrix() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for r in 0..2 {
            let row = &mut y[3 * r..3 * (r + 1)];
            for c in 0..3 {
                row[c] = row[(c + 1) % 3] * x[3 * r + c];
            }
        }
    }
    check_update!(6);
}

#[test]
fn nested_arrays() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let a = [[x[0], x[1]], [x[2], x[3]]];
        let mut p = [[1.0, 0.0], [0.0, 1.0]];
        for _ in 0..3 {
            let mut q = [[0.0; 2]; 2];
            for i in 0..2 {
                for j in 0..2 {
                    for k in 0..2 {
                        q[i][j] += p[i][k] * a[k][j];
                    }
                }
            }
            p = q;
        }
        p[0][1] * p[1][0]
    }
    check!();
}

#[test]
fn arrays_are_copied() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = [x[0], x[1], x[2]];
        let b = a;
        a[0] *= x[3];
        let mut m = [a; 2];
        m[1][1] *= x[4];
        m[0] = b;
        let [p, _, q] = m[1];
        p * q + m[0][0] * m[1][1] + a[1]
    }
    check!();
}

#[test]
fn array_parameters_and_result() {
    #[differentiate]
    fn f(mut a: [f64; 2], m: &[[f64; 2]; 2]) -> [f64; 2] {
        a[0] *= a[1];
        [m[0][0] * a[0], m[1][0] * a[1]]
    }
    let m = [[5.0, 0.0], [7.0, 0.0]];
    assert_eq!(f_tangent([2.0, 3.0], [1.0, 0.0], &m, &[[1.0; 2]; 2]), ([30.0, 21.0], [21.0, 3.0]));
    let (mut da, mut dm) = ([0.0; 2], [[0.0; 2]; 2]);
    assert_eq!(f_adjoint([2.0, 3.0], &mut da, &m, &mut dm, [1.0, 1.0]), [30.0, 21.0]);
    assert_eq!((da, dm), ([15.0, 17.0], [[6.0, 0.0], [3.0, 0.0]]));
}

#[test]
fn slice_of_points() {
    #[differentiate(gradient)]
    fn f(p: &[[f64; 2]]) -> f64 {
        let mut s = 0.0;
        for i in 1..p.len() {
            let (a, b) = (p[i - 1], &p[i]);
            s += a[0] * b[1];
        }
        s
    }
    assert_eq!(
        f_gradient(&[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]),
        (22.0, vec![[4.0, 0.0], [6.0, 1.0], [0.0, 3.0]])
    );
}

#[test]
fn tuples() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut t = (x[0], (x[1], 2usize), [x[2], x[3]]);
        for i in 0..3 {
            t.0 *= t.1.0;
            t.1 = (t.2[i % 2] + t.0, t.1.1 + 1);
        }
        let (a, (b, k), _) = t;
        a * b * x[k]
    }
    check!();
}

#[test]
fn tuple_parameter_and_result() {
    #[differentiate]
    fn f(p: (f64, f64)) -> (f64, usize, f64) {
        (p.0 * p.1, 7, p.1)
    }
    let (value, slope) = f_tangent((2.0, 3.0), (1.0, 2.0));
    assert_eq!((value, slope.0, slope.2), ((6.0, 7, 3.0), 7.0, 2.0));
    let mut dp = (0.0, 0.0);
    f_adjoint((2.0, 3.0), &mut dp, (1.0, 0, 10.0));
    assert_eq!(dp, (3.0, 12.0));
}

#[test]
fn scalar_chosen_at_run_time() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut a, mut b) = (1.0, 2.0);
        for i in 0..x.len() {
            let r = if x[i] > 0.0 { &mut a } else { &mut b };
            *r = *r * x[i] + 1.0;
        }
        a * b
    }
    check!();
}

#[test]
fn slice_chosen_at_run_time() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let mut t = x.to_vec();
        for i in 0..6 {
            let v = if x[i] > 0.0 { &t[..] } else { x }[5 - i];
            let target = if i % 2 == 0 { &mut *y } else { &mut t[..] };
            target[i] *= v;
        }
        y[1] += t[1] * t[3];
    }
    check_update!(6);
}

#[test]
fn active_or_constant_slice() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let ones = [1.0; 6];
        let mut s = 0.5;
        for i in 0..6 {
            let from: &[f64] = if i % 2 == 0 { x } else { &ones };
            s = s * from[i] + 1.0;
        }
        s
    }
    check!();
}

#[test]
fn reference_to_the_best_element() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut best = &x[0];
        for i in 1..x.len() {
            if x[i] < *best {
                best = &x[i];
            }
        }
        best * best + x[0]
    }
    check!();
}

#[test]
fn swapped_buffer_references() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut a, mut b) = ([x[0], x[1], x[2]], [0.0; 3]);
        let (mut from, mut to) = (&mut a, &mut b);
        for _ in 0..3 {
            for i in 0..3 {
                to[i] = from[i] * from[(i + 1) % 3] + x[3 + i];
            }
            mem::swap(&mut from, &mut to);
        }
        from[0] + to[1]
    }
    check!();
}

#[test]
fn scalar_output() {
    #[differentiate]
    fn f(x: f64, y: &mut f64) -> f64 {
        let old = *y;
        *y *= x * old;
        old * x
    }
    let (mut y, mut dy) = (3.0, 1.0);
    assert_eq!(f_tangent(2.0, 1.0, &mut y, &mut dy), (6.0, 5.0));
    assert_eq!((y, dy), (18.0, 21.0));
    let (mut dx, mut y, mut dy) = (100.0, 3.0, 1.0);
    f_adjoint(2.0, &mut dx, &mut y, &mut dy, 1.0);
    assert_eq!((dx, y, dy), (112.0, 18.0, 14.0));
}

#[test]
fn fill() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let first = y[0] * y[4];
        y[..2].fill(first * x[0]);
        y[4..].fill(0.0);
        y[2] *= y[1];
    }
    check_update!(6);
}

#[test]
fn constant_overwrites() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] = 1.0;
        y[1] = x[1];
        y[1] = y[1].sin();
        y[2] = y[0] * x[2];
    }
    check_update!(6);
}

#[test]
fn swaps() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..6 {
            y[i] *= x[i];
            y.swap(i, 2 * i % 6);
        }
        let mut t = x[0];
        mem::swap(&mut t, &mut y[3]);
        y[0] *= t;
        y.reverse();
    }
    check_update!(6);
}

#[test]
fn copies() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let mut t = [0.0; 3];
        t.copy_from_slice(&y[1..4]);
        y[..3].clone_from_slice(&x[3..]);
        y[5] *= t[0] * t[2] * y[1];
    }
    check_update!(6);
}

#[test]
fn overlapping_copies() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] *= y[1];
        y.copy_within(0..4, 2);
        y[3] *= x[0] * y[2];
        y.copy_within(1.., 0);
    }
    check_update!(6);
}

#[test]
fn swap_with_slice() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let (a, b) = y.split_at_mut(3);
        a[0] *= x[0];
        a.swap_with_slice(b);
        a[1] *= b[0];
    }
    check_update!(6);
}

#[test]
fn replace_and_take() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let mut carry = x[0];
        for i in 0..6 {
            carry = mem::replace(&mut y[i], carry * x[i]);
        }
        let t = mem::take(&mut y[2]);
        y[3] *= t * carry;
    }
    check_update!(6);
}

#[test]
fn gather_and_scatter() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let index = [2, 0, 2, 5, 5, 1];
        for i in 0..6 {
            y[index[i]] += x[index[5 - i]] * y[i];
        }
    }
    check_update!(6);
}

#[test]
fn elimination_with_pivoting() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = [[0.0; 3]; 3];
        for i in 0..9 {
            a[i / 3][i % 3] = x[i];
        }
        let mut det = 1.0;
        for k in 0..3 {
            let mut p = k;
            for i in k + 1..3 {
                if a[i][k].abs() > a[p][k].abs() {
                    p = i;
                }
            }
            if p != k {
                a.swap(p, k);
                det = -det;
            }
            det *= a[k][k];
            for i in k + 1..3 {
                let m = a[i][k] / a[k][k];
                for j in k..3 {
                    a[i][j] -= m * a[k][j];
                }
            }
        }
        det
    }
    check!(noise(9, 0).iter().map(|v| v.powi(5) + 0.1).collect::<Vec<_>>());
}
