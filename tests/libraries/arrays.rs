//! ndarray.

use crate::{check_hvp, noise};
use differentiate::{Differentiable, differentiate};
use ndarray::prelude::*;
use ndarray::{Zip, concatenate, stack};

/// The same items in the standard order, by columns, backward, and with gaps.
fn layouts(rows: usize, cols: usize, seed: u32) -> [Array2<f64>; 4] {
    let standard = Array2::from_shape_vec((rows, cols), noise(rows * cols, seed)).unwrap();
    let by_columns = Array2::zeros((rows, cols).f());
    let backward = Array2::zeros((rows, cols)).slice_move(s![..;-1, ..]);
    let gaps = Array2::zeros((rows, 2 * cols)).slice_move(s![.., ..;2]);
    [standard.clone(), by_columns, backward, gaps].map(|mut array| {
        array.assign(&standard);
        array
    })
}

/// For a test in which `check` would only see copies.
fn assert_same_bits(a: &[f64], b: &[f64]) {
    assert_eq!(
        a.iter().map(|x| x.to_bits()).collect::<Vec<_>>(),
        b.iter().map(|x| x.to_bits()).collect::<Vec<_>>()
    );
}

#[test]
fn arithmetic_broadcasts() {
    #[differentiate(check)]
    fn f(a: &Array2<f64>, row: &Array1<f64>, k: f64) -> (Array2<f64>, Array1<f64>) {
        let column = a.sum_axis(Axis(1)).insert_axis(Axis(1));
        let mut b = (a + row) * &column - k * a / 3.0 + (2.0 + row.exp()).recip();
        b += row;
        b *= k;
        b.scaled_add(k, &(-a));
        let c =
            &column * &row.view().insert_axis(Axis(0)) + Array2::from_elem(a.raw_dim(), k) / (b.pow2() + 1.0);
        (c, array![k, b.mean().unwrap(), b.var(1.0)] * Array::linspace(k, 2.0, 3) + Array1::<f64>::ones(3))
    }
    for (rows, cols) in [(1, 3), (3, 1), (4, 9), (2, 35)] {
        f_check(&layouts(rows, cols, 0)[0], &Array1::from(noise(cols, 1)), 0.7).unwrap();
    }
}

#[test]
fn every_layout_keeps_the_bits_of_sums_and_the_order_of_closures() {
    #[differentiate(check)]
    fn f(a: &Array2<f64>, b: &Array2<f64>) -> Vec<f64> {
        let mut count = 0.0;
        let numbered = a.mapv(|x| {
            count += 1.0;
            x * count
        });
        let (sum, gram) = (a + b, a.t().dot(b));
        let mut all = vec![
            a.sum(),
            numbered.sum(),
            sum.sum(),
            (numbered * b).sum(),
            gram.sum(),
            a.t().to_owned().sum(),
        ];
        all.extend([a.slice(s![1.., ..;2]).sum(), b.row(1).dot(&a.row(2)), b.column(1).dot(&a.column(0))]);
        all.extend([
            a.fold(0.0, |sum, x| 0.9 * sum + x),
            Zip::from(a).and(b).fold(0.0, |sum, x, y| 0.9 * sum + x * y),
        ]);
        all.extend(
            a.sum_axis(Axis(0)).iter().chain(&sum.mean_axis(Axis(1)).unwrap()).chain(&a.dot(&b.row(0))),
        );
        all.extend(a.column(0).dot(b));
        all
    }
    let (direction, [standard, ..]) = (layouts(9, 10, 2), layouts(9, 10, 0));
    f_check(&standard, &layouts(9, 10, 1)[1]).unwrap();
    let expected = |a: &Array2<f64>, b: &Array2<f64>| f_tangent(a, &direction[0], b, &direction[0]);
    for (a, da) in layouts(9, 10, 0).iter().zip(direction.iter().rev()) {
        for b in &layouts(9, 10, 1) {
            let (value, tangent) = f_tangent(a, da, b, da);
            assert_same_bits(&value, &f(a, b));
            assert_eq!(tangent, expected(a, b).1);
            let ([mut da, ..], [_, mut db, ..]) =
                (layouts(9, 10, 0).map(|a| a * 0.0), layouts(9, 10, 0).map(|a| a * 0.0));
            assert_same_bits(&f_adjoint(a, &mut da, b, &mut db, vec![1.0; value.len()]), &value);
            approx::assert_relative_eq!(
                ((da + db) * &direction[0]).sum(),
                tangent.iter().sum::<f64>(),
                max_relative = 1e-10
            );
        }
    }
}

#[test]
fn index_loops_slices_and_zips() {
    #[differentiate(check)]
    fn f(u: &mut Array2<f64>, rate: f64) -> Array1<f64> {
        let (rows, cols) = u.dim();
        for _ in 0..2 {
            let mut next = u.clone();
            for i in 1..rows - 1 {
                for j in 1..cols - 1 {
                    next[[i, j]] += rate * (u[[i - 1, j]] + u[(i + 1, j)] + u[[i, j - 1]] * u[[i, j + 1]]);
                }
            }
            next.slice_mut(s![0, ..]).assign(&u.slice(s![-1, ..;-1]));
            let slope = &u.slice(s![.., 1..]) - &u.slice(s![.., ..=-2]);
            Zip::from(next.slice_mut(s![.., 1..]))
                .and(&slope)
                .for_each(|next, &slope| *next -= rate * slope.sin());
            *u = next;
        }
        let mut out = Array1::<f64>::zeros(rows);
        Zip::from(&mut out).and(u.rows()).for_each(|out, row| *out = row.dot(&row));
        azip!((out in &mut out, &first in u.column(0)) *out *= first);
        for (i, mut row) in u.outer_iter_mut().enumerate() {
            row.mapv_inplace(|x| x * out[i].cos());
        }
        out + u.map_axis(Axis(1), |row| row.sum())
            + u.rows().into_iter().map(|row| row[0] * rate).collect::<Array1<f64>>()
    }
    for (rows, cols) in [(2, 2), (4, 5), (3, 37)] {
        f_check(&mut layouts(rows, cols, 0)[0], 0.1).unwrap();
    }
}

#[test]
fn three_axes_and_constructors() {
    #[differentiate(check)]
    fn f(x: &[f64], k: f64) -> Array2<f64> {
        let cube = Array3::from_shape_fn((2, 3, 2), |(i, j, l)| x[i + j] * x[l])
            + Array::from_shape_vec((2, 3, 2), x.to_vec()).unwrap();
        let flat = arr1(x).into_shape_with_order((6, 2)).unwrap();
        let square = array![[k, 1.0], [x[0], k]]
            + Array2::<f64>::eye(2)
            + Array2::from_diag(&cube.slice(s![0, 1, ..]));
        cube.sum_axis(Axis(1)).dot(&square)
            + flat.t().dot(&flat) * cube.index_axis(Axis(2), 1).diag().product()
    }
    f_check(&noise(12, 0), 0.7).unwrap();
}

#[test]
fn a_network_in_every_mode() {
    #[derive(Clone, Debug, Differentiable)]
    struct Layer {
        weights: Array2<f64>,
        bias: Array1<f64>,
    }
    #[differentiate(check, gradient, hessian, pullback, wrt(layers))]
    fn loss(layers: &[Layer], batch: &Array2<f64>) -> f64 {
        let output = layers
            .iter()
            .fold(batch.clone(), |x, layer| (x.dot(&layer.weights) + &layer.bias).mapv_into(f64::tanh));
        output.mapv(|y| y * y).sum()
    }
    let layer = |seed| Layer { weights: layouts(3, 3, seed)[0].clone(), bias: Array1::from(noise(3, seed)) };
    let (layers, [batch, ..]) = ([layer(1), layer(2)], layouts(5, 3, 0));
    loss_check(&layers, &batch).unwrap();
    let ((_, gradient), (_, flat, hessian)) = (loss_gradient(&layers, &batch), loss_hessian(&layers, &batch));
    approx::assert_relative_eq!(gradient[1].weights[[0, 1]], flat[13], max_relative = 1e-12);
    approx::assert_relative_eq!(hessian[(2, 20)], hessian[(20, 2)], max_relative = 1e-10);
    approx::assert_relative_eq!(
        loss_pullback(&layers, &batch).1(2.0)[0].bias[1],
        2.0 * gradient[0].bias[1],
        max_relative = 1e-12
    );
}

#[test]
fn second_derivatives() {
    #[differentiate(hvp)]
    fn f(x: &[f64]) -> f64 {
        let a = Array2::from_shape_vec((3, 4), x.to_vec()).unwrap();
        a.dot(&a.t()).dot(&a.column(0)).mapv(f64::sin).sum()
    }
    check_hvp(&noise(12, 0), f_hvp);
}

#[test]
fn joining_picking_and_reshaping_keep_the_layout() {
    #[differentiate(check)]
    fn f(a: &Array2<f64>, b: &Array2<f64>) -> Vec<f64> {
        let visited = |all: ArrayView2<f64>| all.fold(0.0, |sum, x| 0.9 * sum + x);
        let cube = stack![Axis(1), *a, *b, a * b];
        vec![
            visited(concatenate![Axis(0), *a, b.slice(s![1.., ..])].view()),
            visited(concatenate(Axis(1), &[a.view(), b.view(), a.view()]).unwrap().view()),
            visited(ndarray::stack(Axis(1), &[a.row(0), b.row(2)]).unwrap().view()),
            f64::from(concatenate(Axis(0), &[a.view(), b.t()]).is_err()),
            cube.fold(0.0, |sum, x| 0.9 * sum + x),
            cube.clone().permuted_axes([2, 0, 1]).mapv(f64::sin)[[4, 2, 1]],
            visited(a.select(Axis(0), &[2, 0, 2]).view()),
            visited(b.select(Axis(1), &[4, 1]).view()),
            visited((a * b).to_shape((5, 4)).unwrap().view()),
            (a + b).flatten().slice(s![3..]).sum(),
            visited(a.row(1).broadcast((2, 5)).unwrap()),
            a.var_axis(Axis(0), 1.0).dot(&b.std_axis(Axis(0), 0.0)),
        ]
    }
    in_all_layouts(f, f_tangent);
    f_check(&layouts(4, 5, 0)[0], &layouts(4, 5, 1)[1]).unwrap();
}

#[test]
fn windows_chunks_and_single_items() {
    #[differentiate(check)]
    fn f(a: &Array2<f64>, b: &Array2<f64>) -> Vec<f64> {
        let (mut c, mut blurred, (top, rest)) = (a * b, Array2::zeros((3, 3)), a.view().split_at(Axis(0), 1));
        c.swap([0, 1], [2, 3]);
        c.accumulate_axis_inplace(Axis(1), |&before, item| *item += before.sin());
        Zip::from(&mut blurred).and(b.windows((2, 3))).for_each(|item, window| *item = window.sum());
        let mut all =
            vec![top.sum() * rest.sum(), c.first().unwrap() * c.last().unwrap(), blurred.pow2().sum()];
        all.extend([
            *b.get((1, 2)).unwrap(),
            b.get((4, 0)).copied().unwrap_or(2.0),
            c.clamp(-0.3, 0.4).sum(),
        ]);
        all.extend(a.windows((3, 2)).into_iter().map(|window| window.product()));
        all.extend(a.lanes(Axis(0)).into_iter().map(|lane| lane.dot(&lane)));
        all.extend(b.axis_chunks_iter(Axis(1), 2).map(|chunk| chunk.sum()));
        all
    }
    in_all_layouts(f, f_tangent);
    f_check(&layouts(4, 5, 0)[0], &layouts(4, 5, 1)[1]).unwrap();
}

/// Holds the values that a tangent returns against the plain function's.
fn in_all_layouts<A>(
    plain: fn(&Array2<f64>, &Array2<f64>) -> Vec<f64>,
    tangent: impl Fn(&Array2<f64>, &Array2<f64>, &Array2<f64>, &Array2<f64>) -> (Vec<f64>, A),
) {
    for (a, b) in itertools::iproduct!(&layouts(4, 5, 0), &layouts(4, 5, 1)) {
        assert_same_bits(&tangent(a, b, b, a).0, &plain(a, b));
    }
}
