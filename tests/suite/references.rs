//! Local collections of references.

use crate::oracle::{noise, panic_of};
use differentiate::{Differentiable, differentiate};

#[test]
fn rows_and_an_array_of_slices() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (rows, (left, right)) = (x.chunks(3).collect::<Vec<&[f64]>>(), x.split_at(x.len() / 2));
        let mut total: f64 = rows.windows(2).map(|pair| pair[0][2] * pair[1][0]).sum();
        for half in [left, right] {
            total = total.sin() + half.iter().product::<f64>();
        }
        total
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn filtered_numbers_and_structs() {
    #[derive(Differentiable)]
    struct Body {
        mass: f64,
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let positive: Vec<_> = x.iter().filter(|a| **a > 0.0).collect();
        let bodies: Vec<_> = positive.iter().map(|&&mass| Body { mass }).collect();
        let heavy: Vec<&Body> = bodies.iter().filter(|body| body.mass > 0.5).collect();
        heavy.clone().into_iter().zip(&positive).map(|(body, a)| body.mass * *a).sum()
    }
    sweep!(n => check!(noise(n, 0)));
}

#[test]
fn writes_through_mutable_rows_of_two_owners() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut grid, mut spare) = (x.to_vec(), [x[0], x[1]]);
        let mut rows: Vec<&mut [f64]> = grid.chunks_mut(2).collect();
        rows.push(&mut spare);
        rows.swap(0, 3);
        for (k, row) in rows.iter_mut().enumerate() {
            row[0] *= row[1] + k as f64;
        }
        grid[0] * grid[2] + spare[0] * grid[4]
    }
    check!(noise(6, 0));
}

#[test]
fn a_reference_outlives_its_place_in_the_collection() {
    #[differentiate]
    fn corners(rows: &[&[f64]]) -> f64 {
        rows[0][0] * rows[rows.len() - 1][1]
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (squares, mut stack, mut best) = (x.iter().map(|a| a * a).collect::<Vec<_>>(), Vec::new(), x);
        for k in 0..3 {
            stack.clear();
            stack.extend([(k, &squares[2 * k..]), (7, &x[k..])].into_iter().map(|(k, row)| (k + 1, row)));
            if k == 1 {
                best = stack[0].1;
            }
        }
        let (weight, last) = stack.pop().unwrap();
        best[1] * last[0] * stack[0].1[0] + weight as f64 * corners(&[x, &squares, best])
    }
    check!(noise(6, 0));
}

#[test]
fn an_index_past_the_end_panics() {
    #[differentiate(gradient)]
    fn f(x: &[f64], k: usize) -> f64 {
        let rows: Vec<_> = x.chunks(1).collect();
        let _unused = rows[k];
        rows[0][0]
    }
    assert_eq!(panic_of(|| f_gradient(&[1.0], 1)), panic_of(|| f(&[1.0], 1)));
}

#[test]
fn arrays_of_two_lengths_and_single_numbers() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (rows, scaled): ([&[f64]; 2], _) = ([&[x[0]], &[x[1], x[2]]], 2.0 * x[0]);
        let mut factors = vec![&scaled, &rows[1][1], &1.5];
        factors.extend(x.iter().skip(4));
        factors.into_iter().product::<f64>() * x.chunks(2).map(<[f64]>::to_vec).collect::<Vec<_>>()[1][0]
    }
    check!(noise(6, 0));
}

#[test]
fn a_temporary_outlives_its_branch() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let pair = if x[0] < 9.0 { &[x[0], x[1]] } else { &[x[0], 1.0] };
        let (mut row, mut sum): (&[f64], _) = (&[1.0, 2.0], 0.0);
        for i in 0..4 {
            let term = if x[i] > 0.0 { &(x[i] * sum + 1.0) } else { &x[0] };
            sum += row[1] * term;
            row = if i % 2 == 0 { &[3.0, 4.0] } else { x };
        }
        sum * pair[0] * pair[1]
    }
    check!();
}

#[test]
fn pushes_to_a_vector_that_is_chosen() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut above, mut below) = (Vec::new(), vec![1.0]);
        for &x in x {
            let side = if x > 0.0 { &mut above } else { &mut below };
            side.push(x);
        }
        above.iter().sum::<f64>() * below.iter().product::<f64>()
    }
    check!();
}
