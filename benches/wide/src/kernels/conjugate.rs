//! The compliance of a sparse system that conjugate gradients solve, as a function of the matrix's entries.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(entries))]
    pub fn compliance(
        entries: &[f64],
        starts: &[usize],
        columns: &[usize],
        load: &[f64],
        steps: usize,
    ) -> f64 {
        let n = load.len();
        let (mut x, mut r, mut p, mut q) = (vec![0.0; n], load.to_vec(), load.to_vec(), vec![0.0; n]);
        let mut rr = dot(&r, &r);
        for _ in 0..steps {
            for row in 0..n {
                let mut sum = 0.0;
                for k in starts[row]..starts[row + 1] {
                    sum += entries[k] * p[columns[k]];
                }
                q[row] = sum;
            }
            let alpha = rr / dot(&p, &q);
            for i in 0..n {
                x[i] += alpha * p[i];
                r[i] -= alpha * q[i];
            }
            let previous = rr;
            rr = dot(&r, &r);
            for i in 0..n {
                p[i] = r[i] + rr / previous * p[i];
            }
        }
        dot(&x, load)
    }

    fn dot(a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).map(|(&a, &b)| a * b).sum::<f64>()
    }
}

pub fn case(size: Size) -> Case {
    let (side, steps) = size.pick((8usize, 10), (100, 20));
    let n = side * side;
    let (mut x, mut starts, mut columns) = (Vec::new(), vec![0usize], Vec::<usize>::new());
    for row in 0..n {
        for column in [row.wrapping_sub(side), row.wrapping_sub(1), row, row + 1, row + side] {
            if column < n {
                x.push(if column == row { 4.1 } else { -1.0 });
                columns.push(column);
            }
        }
        starts.push(columns.len());
    }
    let load = Random(2).vector(n, 0.0..1.0);
    case!(
        format!("{n} rows, {steps} steps"),
        conjugate::{compliance, compliance_tangent, compliance_adjoint}(x, &starts, &columns, &load; steps)
    )
}
