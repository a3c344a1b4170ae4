//! Spellings that people use without thinking.

use differentiate::differentiate;

#[test]
fn iterating_over_slices() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for v in x {
            s = s * v + 1.0;
        }
        for (i, &v) in x.iter().enumerate() {
            s += v * x[5 - i];
        }
        for (a, b) in x.iter().zip(&x[1..]) {
            s += a * b;
        }
        s
    }
    check!();
}

#[test]
fn iterating_mutably() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for v in y.iter_mut() {
            *v *= x[0];
        }
        for (v, w) in y.iter_mut().zip(x).rev() {
            *v *= w;
        }
    }
    check_update!(6);
}

#[test]
fn iterating_over_literals() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for k in [3, 1, 4] {
            s = s * x[k] + 1.0;
        }
        for w in [0.5, x[0]] {
            s *= w;
        }
        for (i, j) in [(0, 1), (2, 5)] {
            s += x[i] * x[j];
        }
        s
    }
    check!();
}

#[test]
fn range_in_a_variable() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let inner = 1..x.len() - 1;
        let a = &x[inner.clone()];
        let mut s = a[0];
        for i in inner {
            s = s * x[i] + 1.0;
        }
        s
    }
    check!();
}

#[test]
fn range_contains() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            if (0.0..0.9).contains(&x[i]) || matches!(i, 2 | 4) {
                s = s * x[i] + 1.0;
            }
        }
        s
    }
    check!();
}

#[test]
fn first_and_last() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v = [x[1], x[2] * x[3]];
        x.first().unwrap() * *x.last().unwrap() * v.last().copied().unwrap()
    }
    check!();
}

#[test]
fn last_mut() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        *y.last_mut().unwrap() *= x[0];
        if let Some(v) = y.first_mut() {
            *v *= x[1];
        }
    }
    check_update!(6);
}

#[test]
fn checked_access() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..8 {
            if let Some(&v) = x.get(i) {
                s = s * v + 1.0;
            }
            s += x.get(i + 3).copied().unwrap_or(0.5) * s;
        }
        s
    }
    check!();
}

#[test]
fn checked_subtraction() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            let Some(j) = i.checked_sub(2) else { continue };
            s = s * x[j] + x[i];
        }
        s
    }
    check!();
}

#[test]
fn slice_patterns() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let [a, b, rest @ ..] = x else { return 0.0 };
        let &[.., c] = rest else { panic!("too short") };
        a * b * c
    }
    check!();
}

#[test]
fn match_on_an_ordering() {
    use std::cmp::Ordering;
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            match i.cmp(&2) {
                Ordering::Less => s += x[i],
                Ordering::Equal => s = s.sin(),
                Ordering::Greater => s *= x[i],
            }
        }
        s
    }
    check!();
}

#[test]
fn comparing_floats_by_method() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        if x[0].total_cmp(&x[1]).is_lt() || x[2].partial_cmp(&x[3]).unwrap().is_gt() {
            x[0] * x[1]
        } else {
            x[2] * x[3]
        }
    }
    check!();
}

#[test]
fn capacity_calls() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = Vec::<f64>::new();
        v.push(x[0]);
        v.reserve(4);
        v.shrink_to_fit();
        let s = v[0] * x[1];
        drop(v);
        s
    }
    check!();
}

#[test]
fn clone_from() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = vec![0.0; 2];
        let b = x.to_vec();
        a.clone_from(&b);
        a[4] * b[1]
    }
    check!();
}

#[test]
fn rotation() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y[0] *= x[0];
        y.rotate_left(2);
        y[0] *= y[4];
        y.rotate_right(1);
    }
    check_update!(6);
}

#[test]
fn flags_and_counts_in_vectors() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut used = vec![false; x.len()];
        let mut order = Vec::new();
        let mut s = 1.0;
        for _ in 0..3 {
            let mut best = usize::MAX;
            for i in 0..x.len() {
                if !used[i] && (best == usize::MAX || x[i] > x[best]) {
                    best = i;
                }
            }
            used[best] = true;
            order.push(best);
            s = s * x[best] + 1.0;
        }
        s * x[order[0]]
    }
    check!();
}

#[test]
fn permutation_from_a_range() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut p: Vec<usize> = (0..x.len()).collect();
        let mut s = 1.0;
        for i in 0..x.len() {
            p.swap(i, 2 * i % 6);
            s = s * x[p[i]] + x[p[0]];
        }
        s
    }
    check!();
}

#[test]
fn indices_sorted_by_value() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut order: Vec<usize> = (0..x.len()).collect();
        order.sort_by(|&a, &b| x[a].total_cmp(&x[b]));
        x[order[0]] * x[order[3]]
    }
    check!();
}

#[test]
fn references_to_references() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let a = &x;
        let b = &a[1];
        let c = &&b;
        let d = &x[2];
        ***c * d * a[0]
    }
    check!();
}

#[test]
fn reference_to_a_temporary() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v = &mut [x[0]; 2];
        v[1] *= x[1];
        let w = &(v[1] + x[2]);
        w * w
    }
    check!();
}

#[test]
fn local_closure() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let at = |i: usize, j: usize| 3 * i + j;
        let mut s = 0.0;
        for i in 0..2 {
            for j in 0..3 {
                s += x[at(i, j)] * x[at(1 - i, j)];
            }
        }
        s
    }
    check!();
}

#[test]
fn let_chain() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let limit = Some(3);
        let mut s = 1.0;
        for i in 0..x.len() {
            if let Some(n) = limit
                && i < n
            {
                s = s * x[i] + 1.0;
            }
        }
        s
    }
    check!();
}

#[test]
fn strings_choose_the_branch() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for (i, c) in "+*+s".chars().enumerate() {
            match c {
                '+' => s += x[i],
                '*' => s *= x[i],
                _ => s = s.sin(),
            }
        }
        s
    }
    check!();
}

#[test]
fn timing_a_section() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let start = std::time::Instant::now();
        let s = x[0] * x[1];
        if start.elapsed().as_secs() > 3600 {
            eprintln!("slow: {s}");
        }
        s
    }
    check!();
}

#[test]
fn black_box_on_a_constant() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x[0] * std::hint::black_box(2.0) * x[1]
    }
    check!();
}

#[test]
fn comparing_slices() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v = [x[0], x[1]];
        if v == [0.0, 0.0] || x[..2] != v[..] || x.contains(&7.0) { 0.0 } else { v[0] * v[1] }
    }
    check!();
}

#[test]
fn array_from_a_slice() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let p: [f64; 3] = x[..3].try_into().unwrap();
        p[0] * p[1] * p[2]
    }
    check!();
}

#[test]
fn vector_conversions() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let a = Vec::from(x);
        let mut b = x[1..].to_owned();
        let c = [x[0], x[1]].to_vec();
        b.as_mut_slice()[0] *= a.as_slice()[2];
        b[0] * c[1]
    }
    check!();
}

#[test]
fn append_and_extend() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = vec![x[0]];
        let mut b = vec![x[1], x[2]];
        a.append(&mut b);
        a.extend([x[3], 1.0]);
        a.extend(&x[4..]);
        a[1] * a[3] * a[6] + b.len() as f64
    }
    check!();
}
