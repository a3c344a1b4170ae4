//! `Vec`: growing, shrinking, nesting and moving.

use differentiate::differentiate;
use std::mem;

#[test]
fn push() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = Vec::new();
        v.push(x[0]);
        for i in 1..x.len() {
            if x[i] > -0.4 {
                v.push(v[v.len() - 1] * x[i] + 1.0);
            }
        }
        v[v.len() - 1] * v[1]
    }
    check!();
}

#[test]
fn pop() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        while v.len() > 1 {
            let a = v.pop().unwrap();
            let b = v.pop().expect("two are left");
            v.push(a * b + a);
        }
        v[0]
    }
    check!();
}

#[test]
fn while_let_pop() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = vec![x[0], x[1] * x[2], x[3]];
        let mut s = 1.0;
        while let Some(top) = v.pop() {
            s = s * top + 1.0;
        }
        s
    }
    check!();
}

#[test]
fn clear_and_refill() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v: Vec<f64> = Vec::with_capacity(6);
        let mut s = 1.0;
        for i in 1..6 {
            v.clear();
            for j in 0..=i {
                v.push(s * x[j]);
            }
            s += v[0] * v[i];
        }
        s
    }
    check!();
}

#[test]
fn resize_and_truncate() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = vec![x[0]; 2];
        v.resize(5, x[1] * x[2]);
        let s = v[4] * v[3];
        v.resize(3, 0.0);
        v.truncate(1);
        v.resize(4, s);
        v[0] * v[3] + v[1]
    }
    check!();
}

#[test]
fn insert_and_remove() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        v.insert(1, v[2] * v[3]);
        let a = v.remove(3);
        let b = v.swap_remove(0);
        a * v[0] + b * v[1] * v[3]
    }
    check!();
}

#[test]
fn extend_from_slice() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = vec![x[5].sin()];
        v.extend_from_slice(&x[1..3]);
        v.extend_from_slice(&[2.0, x[0]]);
        v[0] * v[2] + v[3] * v[4]
    }
    check!();
}

#[test]
fn grid() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut g = vec![vec![0.0; 3]; 3];
        for i in 0..3 {
            for j in 0..3 {
                g[i][j] = if i == 0 || j == 0 { x[i + j] } else { g[i - 1][j] * g[i][j - 1] + x[i + j] };
            }
        }
        g[2][2]
    }
    check!();
}

#[test]
fn jagged_rows() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut rows: Vec<Vec<f64>> = Vec::new();
        for i in 0..4 {
            let mut row = vec![x[i]];
            for j in 0..i {
                row.push(rows[i - 1][j] * x[j] + row[j]);
            }
            rows.push(row);
        }
        rows.swap(0, 3);
        rows[1].push(x[5]);
        rows[0][3] * rows[1][2]
    }
    check!();
}

#[test]
fn nested_parameter() {
    #[differentiate(gradient)]
    fn f(m: &[Vec<f64>]) -> f64 {
        let mut p = 1.0;
        for i in 0..m.len() {
            for j in 0..m[i].len() {
                p *= m[i][j];
            }
        }
        p
    }
    assert_eq!(
        f_gradient(&[vec![2.0], vec![], vec![3.0, 4.0]]),
        (24.0, vec![vec![12.0], vec![], vec![8.0, 6.0]])
    );
}

#[test]
fn moved_each_step() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut u = x.to_vec();
        for _ in 0..3 {
            let mut next = vec![0.0; u.len() - 1];
            for i in 0..next.len() {
                next[i] = u[i] * u[i + 1] + 0.5;
            }
            u = next;
        }
        u[0] * u[2]
    }
    check!();
}

#[test]
fn swapped_each_step() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut u = x.to_vec();
        let mut v = u.clone();
        for _ in 0..3 {
            for i in 1..5 {
                v[i] = u[i - 1] * u[i + 1] + u[i];
            }
            mem::swap(&mut u, &mut v);
        }
        u[2] * v[3]
    }
    check!();
}

#[test]
fn taken_and_replaced() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut u = vec![x[0], x[1]];
        let a = mem::take(&mut u);
        u.push(a[0] * a[1]);
        let b = mem::replace(&mut u, a);
        let c = if x[2] > 0.0 { u } else { b };
        c[0] * x[3]
    }
    check!();
}

#[test]
fn vector_of_tuples() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = Vec::new();
        for i in 0..3 {
            v.push((x[i] * x[i + 1], 5 - i));
        }
        let mut s = 0.0;
        for i in 0..v.len() {
            let (w, k) = v[i];
            s += w * x[k];
        }
        s
    }
    check!();
}

#[test]
fn vector_of_arrays() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = vec![[0.0; 2]; 3];
        v[0] = [x[0], x[1]];
        for i in 1..3 {
            v[i] = [v[i - 1][1] * x[i], v[i - 1][0] + x[i + 3]];
        }
        v[2][0] * v[2][1]
    }
    check!();
}

#[test]
fn stack_of_indices() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut stack = vec![0usize];
        let mut s = 1.0;
        while let Some(i) = stack.pop() {
            if i < x.len() {
                s = s * x[i] + 0.5;
                stack.push(2 * i + 1);
                stack.push(2 * i + 2);
            }
        }
        s
    }
    check!();
}

#[test]
fn owned_and_returned() {
    #[differentiate]
    fn f(mut v: Vec<f64>) -> Vec<f64> {
        v[0] *= v[1];
        v.push(v[0] * v[0]);
        v
    }
    assert_eq!(f_tangent(vec![2.0, 3.0], vec![1.0, 0.0]), (vec![6.0, 3.0, 36.0], vec![3.0, 0.0, 36.0]));
    let mut dv = vec![100.0, 0.0];
    assert_eq!(f_adjoint(vec![2.0, 3.0], &mut dv, vec![1.0; 3]), [6.0, 3.0, 36.0]);
    assert_eq!(dv, [139.0, 27.0]);
}

#[test]
fn output_grows() {
    #[differentiate]
    fn f(x: f64, v: &mut Vec<f64>) {
        v.push(v[0] * x);
    }
    let (mut v, mut dv) = (vec![3.0], vec![1.0]);
    f_tangent(2.0, 1.0, &mut v, &mut dv);
    assert_eq!((v, dv), (vec![3.0, 6.0], vec![1.0, 5.0]));
    let (mut dx, mut v, mut dv) = (0.0, vec![3.0], vec![1.0, 1.0]);
    f_adjoint(2.0, &mut dx, &mut v, &mut dv);
    assert_eq!((dx, v, dv), (3.0, vec![3.0, 6.0], vec![3.0]));
}

#[test]
fn output_shrinks() {
    #[differentiate]
    fn f(v: &mut Vec<f64>) {
        let top = v.pop().unwrap();
        v[0] *= top;
    }
    let (mut v, mut dv) = (vec![2.0, 3.0], vec![1.0]);
    f_adjoint(&mut v, &mut dv);
    assert_eq!((v, dv), (vec![6.0], vec![3.0, 2.0]));
}

#[test]
fn retained_split_drained_and_joined() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut kept = x.to_vec();
        kept.retain(|a| *a > -0.5);
        let tail = kept.split_off(kept.len() / 2);
        let middle: f64 = kept.drain(kept.len() / 3..kept.len() / 2).map(|a| a * a).sum();
        let first = tail.len().min(1);
        let mut rest = tail.clone();
        rest.drain(..first);
        [tail, kept, rest].concat().iter().fold(middle, |total, a| 0.9 * total + a.sin())
    }
    sweep!(n => check!(crate::oracle::noise(n, 0)));
}

#[test]
fn remainders_ranges_and_fillers() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut quads, mut total, mut made) = (x.chunks_exact(4), 0.0, x.repeat(2));
        for quad in &mut quads {
            total += quad[0] * quad[3];
        }
        made.resize_with(made.len() + 2, || {
            total = f64::cos(total);
            total
        });
        made[..1].fill_with(|| quads.remainder().iter().sum());
        let middle = x.get(1..=7).map_or(1.0, |middle| middle[0] * middle[6]);
        let squares: Option<Vec<f64>> = made.iter().map(|&a| (a < 9.0).then_some(a * a)).collect();
        squares.unwrap().iter().sum::<f64>() * middle
    }
    sweep!(n => check!(crate::oracle::noise(n, 0)));
}
