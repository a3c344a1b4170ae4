//! Iterator sources, adaptors and consumers, over active and passive data.

use crate::oracle::noise;
use differentiate::differentiate;

#[test]
fn dot_product() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter().zip(x.iter().rev()).map(|(a, b)| a * b.exp()).sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn variance() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let n = x.len().max(1) as f64;
        let mean = x.iter().sum::<f64>() / n;
        x.iter().map(|&v| (v - mean).powi(2)).sum::<f64>() / n
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn product_and_horner() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter().map(|v| 1.0 + 0.1 * v).product::<f64>() + x.iter().rev().fold(0.0, |s, c| s * 0.7 + c)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn log_sum_exp() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let top = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        top + x.iter().map(|v| (v - top).exp()).sum::<f64>().ln()
    }
    check!();
}

#[test]
fn windows() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.windows(2).map(|w| (w[1] - w[0] * w[0]).powi(2)).sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn chunks() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let a: f64 = x.chunks(3).rev().map(|c| c.iter().product::<f64>()).sum();
        a + x.chunks_exact(2).map(|c| c[0] * c[1]).sum::<f64>()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn reindexing() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter()
            .enumerate()
            .skip(1)
            .step_by(3)
            .take(9)
            .rev()
            .fold(0.0, |s, (i, v)| 0.5 * s + v * v * i as f64)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn chain_and_repeat() {
    use std::iter::{once, repeat};
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        once(1.0).chain(x.iter().copied()).zip(repeat(x.len() as f64)).map(|(a, b)| a * a * b).sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn flat_map() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter().enumerate().flat_map(|(i, a)| x[..i].iter().map(move |b| a * b)).take(40).sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn flatten() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let rows: Vec<Vec<f64>> = x.chunks(4).map(|c| c.iter().map(|v| v * v).collect()).collect();
        rows.iter().flatten().fold(0.0, |s, v| 0.5 * s + v)
    }
    check!();
}

#[test]
fn unzip_and_extend() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut a, b): (Vec<f64>, Vec<f64>) = x.iter().map(|v| (v.sin(), v * v)).unzip();
        a.extend(b.iter().map(|v| 2.0 * v));
        a.extend(x);
        a.into_iter().fold(0.0, |s, v| 0.9 * s + v)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn by_ref() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut it = x.iter();
        let a: f64 = it.by_ref().take(2).sum();
        a * it.sum::<f64>()
    }
    check!();
}

#[test]
fn axpy() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        y.iter_mut().zip(x).for_each(|(y, x)| *y = *y * x + x.sin());
    }
    sweep!(n => check_update!(n));
}

#[test]
fn mutable_chunks() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for (out, c) in y.chunks_mut(3).zip(x.chunks(3)) {
            let s: f64 = c.iter().sum();
            for v in out.iter_mut().rev() {
                *v *= s;
            }
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn take_stops_pulling() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let t: f64 = x
            .iter()
            .filter(|v| {
                s = s * 0.5 + **v;
                **v > 0.0
            })
            .take(2)
            .sum();
        s + t
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn bounds_are_read_once() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut n = 3;
        let it = x.iter().take(n);
        n += 1;
        it.map(|v| v * v).sum::<f64>() * n as f64
    }
    check!();
}

#[test]
fn passive_structs() {
    struct Sample {
        t: f64,
        y: f64,
    }
    const DATA: &[Sample] = &[Sample { t: 0.5, y: 1.0 }, Sample { t: 1.5, y: 2.0 }];
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        DATA.iter().map(|d| (x[0] * d.t + x[1] - d.y).powi(2)).sum()
    }
    check!();
}

#[test]
fn constant_table() {
    const W: [(f64, f64); 2] = [(0.3, 1.0), (0.7, 2.0)];
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        W.iter().zip(x).map(|(&(a, b), v)| a * (b * v).sin()).sum()
    }
    check!();
}

#[test]
fn passive_map() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut weights = std::collections::BTreeMap::new();
        weights.insert(1usize, 0.5);
        weights.insert(4, 2.5);
        weights.iter().map(|(&i, w)| w * x[i] * x[0]).sum()
    }
    check!();
}

#[test]
fn wholly_passive() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let picks: std::collections::HashSet<usize> =
            "1 3 3 z".split(' ').filter_map(|s| s.parse().ok()).collect();
        let top = picks.iter().copied().max().unwrap();
        let text: String = (0..top).map(|i| i.to_string()).collect();
        x[top] * x[text.len() - 1]
    }
    check!();
}

#[test]
fn passive_ranges() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v: Vec<usize> = (0..6).rev().filter(|i| i % 2 == 0).collect();
        let k = v.iter().map(|i| i + 1).max().unwrap();
        let mut p = v.iter().peekable();
        x[k] * x[**p.peek().unwrap()]
    }
    check!();
}

#[test]
fn arrays() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let a: [f64; 3] = std::array::from_fn(|i| x[i] * x[i + 3]);
        a.map(f64::exp).into_iter().zip(a).map(|(p, q)| p * q).sum()
    }
    check!();
}

#[test]
fn sorting() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        v.sort_by(f64::total_cmp);
        v.iter().enumerate().map(|(i, v)| v * i as f64).sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn sorting_indices() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut order: Vec<usize> = (0..x.len()).collect();
        order.sort_by(|&a, &b| x[a].total_cmp(&x[b]));
        order.iter().take(3).map(|&i| x[i]).product()
    }
    check!();
}

#[test]
fn reversed_zip() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter().zip(x.iter().skip(2)).rev().fold(0.0, |s, (a, b)| 0.5 * s + a * b)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn break_from_a_flat_map() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for (a, b) in x.iter().flat_map(|a| x.iter().map(move |b| (a, b))) {
            if a * b < -0.9 {
                break;
            }
            if *b < 0.0 {
                continue;
            }
            s = 0.5 * s + a * b;
        }
        s
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn moved_vector_is_reassigned() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        let old = v.into_iter();
        v = vec![x[0]; 2];
        old.map(|t| t * v[1]).sum()
    }
    check!();
}

#[test]
fn collected_into_itself() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        for _ in 0..3 {
            v = v.iter().zip(v.iter().rev()).map(|(a, b)| a * b + 0.1).collect();
        }
        v.iter().sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn array_copy_is_iterated() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = [x[0], x[1], x[2]];
        for (i, v) in a.into_iter().enumerate() {
            a[2 - i] *= v;
        }
        a[0] + a[1] * a[2]
    }
    check!();
}

#[test]
fn swapped_halves() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        let (a, b) = y.split_at_mut(x.len() / 2);
        for ((p, q), k) in a.iter_mut().zip(b.iter_mut()).zip(x) {
            (*p, *q) = (*q * k, *p + *q);
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn filtered_writes() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for v in y.iter_mut().filter(|v| **v > 0.0) {
            *v *= x[0];
        }
    }
    sweep!(n => check_update!(n));
}

#[test]
fn cycle() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter().zip([1.0, -1.0].iter().cycle()).map(|(v, s)| v * v * s).sum()
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn single_precision() {
    #[differentiate(gradient)]
    fn f(x: &[f32]) -> f32 {
        x.iter().map(|v| v * v).sum()
    }
    assert_eq!(f_gradient(&[1.5; 37]), (f(&[1.5; 37]), vec![3.0; 37]));
}

#[test]
fn passive_parameter() {
    struct Point {
        at: usize,
        weights: Vec<f64>,
    }
    #[differentiate(wrt(x))]
    fn f(x: &[f64], points: &[Point]) -> f64 {
        points
            .iter()
            .filter(|p| p.at < x.len())
            .map(|p| p.weights.iter().zip(x).map(|(w, v)| w * v).sum::<f64>() * x[p.at])
            .sum()
    }
    let points = [Point { at: 1, weights: noise(37, 1) }, Point { at: 90, weights: vec![] }];
    check!(noise(70, 0), &points);
}

#[test]
fn passive_collections() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let names = ["a", "bb"].iter().map(|s| s.to_uppercase()).collect::<Vec<_>>().join("-");
        let seen = (0..4).map(|i| (i, i * i)).collect::<std::collections::HashMap<usize, usize>>();
        let span: std::time::Duration = (0..3).map(std::time::Duration::from_secs).sum();
        x[names.len()] * x[seen[&1]] * span.as_secs_f64()
    }
    check!();
}

#[test]
fn passive_effects_before_a_foreign_consumer() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut n = 0;
        let k = (0..4usize)
            .map(|i| {
                n += 1;
                i % 3
            })
            .max()
            .unwrap();
        x[k] * x[n]
    }
    check!();
}

#[test]
fn passive_cursor_goes_to_foreign_code() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut it = [0usize, 1, 2, 3].into_iter();
        let a = it.next().unwrap();
        let b = it.min().unwrap();
        x[a] * x[b].sin()
    }
    check!();
}

#[test]
fn passive_iterator_is_made_once() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut n = 0usize;
        let it = ({
            n += 1;
            n
        }..5)
            .map(|i| i + 1);
        let k = it.min().unwrap();
        x[k] * x[n]
    }
    check!();
}

#[test]
fn passive_iterator_reads_its_bounds_early() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut n = 3usize;
        let it = (0..n).map(|i| i + 1);
        n += 2;
        let k = it.max().unwrap();
        x[k] * x[n]
    }
    check!();
}

#[test]
fn reversed_filter() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter().filter(|v| **v > 0.0).rev().fold(0.0, |s, v| 0.5 * s + v * v)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn reversed_chain() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        x.iter().chain(x.iter().take(2)).rev().fold(0.0, |s, v| 0.5 * s + v * v)
    }
    sweep!(n => check!(noise(n,0)));
}

#[test]
fn cloned_cursor() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut it = x.iter();
        it.next();
        let rest = it.clone();
        it.next();
        rest.zip(it).map(|(a, b)| a * b).sum()
    }
    check!();
}

#[test]
fn hash_map_values() {
    use std::collections::HashMap;
    #[differentiate(wrt(x))]
    fn f(x: &[f64], w: &HashMap<usize, f64>) -> f64 {
        let total: f64 = w.values().sum();
        x.iter().enumerate().filter_map(|(i, v)| w.get(&i).map(|w| w * v * v / total)).sum()
    }
    let w = HashMap::from([(1, 0.5), (3, 2.0)]);
    check!(noise(6, 0), &w);
}

#[test]
fn peeking() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut items, mut total) = (x.iter().peekable(), 0.0);
        while let Some(a) = items.next() {
            if let Some(&&b) = items.peek() {
                total += a * b;
            }
        }
        total
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn cycles() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let around: f64 = x.iter().zip(x.iter().cycle().skip(1)).map(|(a, b)| a * b).sum();
        let mut total = around * x.iter().cycle().take(5).product::<f64>();
        for (k, a) in x.iter().cycle().enumerate() {
            if k == 11 {
                break;
            }
            total += a.sin();
        }
        total
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn generators() {
    use std::iter::{self, repeat_with, successors};
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut calls, mut state) = (0.0, x[1]);
        let powers = successors(Some(x[0]), |power| {
            calls += x[2];
            (power.abs() > 0.6).then(|| power * x[0])
        });
        let series: f64 = powers.take(30).sum();
        let orbit: f64 = repeat_with(|| {
            state = state.cos();
            state
        })
        .take(3)
        .product();
        let halves: f64 = iter::from_fn(|| {
            state *= 0.5;
            (state > 0.01).then_some(state)
        })
        .sum();
        series * orbit + halves * calls + state
    }
    check!();
}

#[test]
fn partitions_and_searches() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (above, below): (Vec<f64>, Vec<f64>) = x.iter().partition(|a| **a > 0.0);
        let found = x.iter().find_map(|a| (*a < -0.5).then(|| a * a)).unwrap_or(1.0);
        above.iter().sum::<f64>() * below.iter().rfold(found, |total, a| 0.5 * total + a)
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn collecting_results_stops_at_the_first_error() {
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> Result<f64, String> {
        let squares = x.iter().map(|&a| if a > 0.0 { Ok(a * a) } else { Err(format!("{a}")) });
        let (squares, mut total) = (squares.collect::<Result<Vec<f64>, _>>()?, 0.0);
        squares.iter().try_for_each(|square| {
            total += square;
            if total < 100.0 { Ok(()) } else { Err("large".to_string()) }
        })?;
        Ok(total)
    }
    assert_eq!(f_gradient(&[1.0, 3.0]), Ok((10.0, vec![2.0, 6.0])));
    assert_eq!(f_gradient(&[1.0, -3.0, -4.0]), Err("-3".into()));
    assert_eq!(f_gradient(&[1.0, 30.0]), Err("large".into()));
}

#[test]
fn extremes_by_key_and_searches_from_the_back() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let most = x.iter().max_by_key(|x| x.is_sign_positive()).unwrap();
        let (least, at) = x.iter().zip(0..).min_by_key(|&(_, at)| at % 3).unwrap();
        most * least.sin() + f64::from(at) + x.iter().rfind(|&&x| x < 0.0).unwrap_or(&x[0]).exp()
    }
    check!();
}

#[test]
fn chunks_from_the_back_and_as_arrays() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let ragged = x.rchunks(4).fold(0.0, |sum, chunk| 0.5 * sum + chunk[0] * chunk[1]);
        let (([a, b], rest), [c]) = (x.split_first_chunk().unwrap(), x.last_chunk::<1>().unwrap());
        let (fours, left) = x.as_chunks::<4>();
        let steps: f64 = x.array_windows().map(|[a, b]| (a - b).powi(2)).sum();
        let (head, tail) = x.split_at_checked(9).unwrap_or(x.split_at_checked(2).unwrap());
        let mut all = vec![[head[1], tail[0]], *x.first_chunk().unwrap()].as_flattened().to_vec();
        all.extend_from_within(1..3);
        ragged * a + b * c * rest[1] + fours[0][3] * left[1] + steps * all.iter().product::<f64>()
    }
    check!();
}

#[test]
fn itertools_tuples() {
    use itertools::Itertools;
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let bends = x.iter().tuple_windows().map(|(a, b, c)| (a - 2.0 * b + c).powi(2)).collect_vec();
        let mut sum: f64 = x.iter().circular_tuple_windows().map(|(a, b)| a * b.sin()).sum();
        for (a, b) in x.iter().tuple_combinations() {
            sum = 0.9 * sum + a / (2.0 + b);
        }
        let pairs = x.iter().copied().tuples::<(_, _)>().cartesian_product(&bends);
        sum + pairs.fold(0.0, |sum, ((a, b), c)| 0.9 * sum + a * b * c)
            + x.iter().zip_eq(x).map(|(a, b)| a * b).sum::<f64>()
    }
    [1, 2, 3, 7].into_iter().for_each(|n| check!(noise(n, 0)));
}

#[test]
fn owned_items_that_are_read_again() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let rows = vec![vec![x[0]], vec![x[1], x[2]]].into_iter();
        let mut ahead = rows.clone().peekable();
        let first = ahead.peek().unwrap()[0];
        let squares = rows.clone().cycle().take(5).map(|mut row| {
            row[0] *= row[0];
            row[0]
        });
        first * squares.sum::<f64>() + ahead.flatten().product::<f64>() * rows.flatten().sum::<f64>()
    }
    check!();
}
