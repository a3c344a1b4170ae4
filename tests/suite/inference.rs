//! Values whose types are left to inference, or come from items that the macro cannot see.

use differentiate::differentiate;

#[test]
fn collected_zeros_become_active() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v: Vec<f64> = (0..3).map(|i| i as f64).collect();
        for i in 0..3 {
            v[i] *= x[i];
        }
        v[1] * v[2]
    }
    check!();
}

#[test]
fn plain_result_becomes_active() {
    fn grid(n: usize) -> Vec<f64> {
        vec![0.5; n]
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v: Vec<f64> = grid(3);
        for i in 1..3 {
            v[i] += v[i - 1] * x[i];
        }
        v[2]
    }
    check!();
}

#[test]
fn annotated_copy_of_a_table() {
    const START: [[f64; 2]; 2] = [[1.0, 0.0], [0.0, 1.0]];
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a: [[f64; 2]; 2] = START;
        a[0][1] += x[0];
        a[0][1] * x[1] * a[1][1]
    }
    check!();
}

#[test]
fn iterating_over_a_table() {
    const NODES: [(f64, f64); 2] = [(-0.577, 1.0), (0.577, 1.0)];
    const C: [f64; 3] = [1.0, 0.5, 0.25];
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for (t, w) in NODES {
            s += w * (x[0] * t).exp();
        }
        for &c in C.iter().rev() {
            s = s * x[1] + c;
        }
        for c in &C {
            s += c * x[2];
        }
        s
    }
    check!();
}

#[test]
fn constant_as_a_receiver() {
    const BASE: f64 = 1.5;
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        BASE.powf(x[0]) + BASE.max(x[1]) + BASE.mul_add(x[2], x[3]) + (BASE * 2.0).atan2(x[4]) - BASE
    }
    check!();
}

#[test]
fn default_values() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a: [f64; 2] = Default::default();
        let mut s = f64::default();
        a[0] += x[0];
        s += a[0] * x[1];
        s + a[1]
    }
    check!();
}

#[test]
fn conversions_with_into() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let n: f64 = 3u8.into();
        let k = usize::try_from(2i64).unwrap();
        let v: f64 = x[k] * n;
        v * f64::from(2.5f32)
    }
    check!();
}

#[test]
fn widths_inferred_late() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut k = 0;
        let mut big = 1;
        let mut s = 1.0;
        for _ in 0..3 {
            big *= 100_000;
            s = s * x[k] + 1.0;
            k += 2;
        }
        let total: u64 = big;
        s * (total % 7) as f64
    }
    check!();
}

#[test]
fn typed_literals() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        1e-3 * x[0] + 2f64 * x[1] + 1_000.0_f64.ln() * x[2] - -2. * x[3]
            + 0x10 as f64 * x[4]
            + f64::from(b'a') * x[5]
    }
    check!();
}

#[test]
fn destructuring_into_elements() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        (y[0], y[1]) = (y[1] * x[0], y[0] * x[1]);
        [y[2], y[3]] = [y[3], y[2] * y[0]];
        (y[4], _) = x[2].sin_cos();
    }
    check_update!(6);
}

#[differentiate]
fn checked_root(x: f64) -> Result<f64, String> {
    if x < 0.0 { Err("negative".into()) } else { Ok(x.sqrt()) }
}

#[differentiate]
fn first_of(a: f64, _b: f64) -> f64 {
    a
}

#[test]
fn the_result_type_of_another_item_is_found_before_a_refusal() {
    #[differentiate(gradient)]
    fn scaled(x: f64, k: f64) -> Result<f64, String> {
        checked_root(x).map(|root| root * k)
    }
    #[differentiate(gradient)]
    fn paired(k: f64) -> f64 {
        let pairs = vec![(k, first_of(k, k + 1.0)); 2];
        pairs[1].0 * 3.0
    }
    assert_eq!(scaled_gradient(4.0, 3.0), Ok((6.0, (0.75, 2.0))));
    assert_eq!(paired_gradient(2.0), (6.0, 3.0));
}

#[test]
fn an_element_is_lent_before_the_first_push() {
    #[differentiate]
    fn corner(square: &[[f64; 2]; 2]) -> f64 {
        square[0][1] * 2.0
    }
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        let (mut squares, mut product) = (Vec::new(), x);
        for i in 0..2 {
            if i > 0 {
                product *= corner(&squares[i - 1]);
            }
            squares.push([[product; 2]; 2]);
        }
        product
    }
    assert_eq!(f_gradient(3.0), (18.0, 12.0));
}

#[test]
fn items_that_are_not_copy_are_cloned() {
    #[differentiate(gradient)]
    fn f(x: &[f64], names: &[String]) -> f64 {
        x.iter().zip(names.iter().cloned()).map(|(x, name)| x * name.into_bytes().len() as f64).sum()
    }
    assert_eq!(f_gradient(&[1.0, 2.0], &["a".into(), "abc".into()]), (7.0, vec![1.0, 3.0]));
}

#[test]
fn only_a_plain_signature_gives_the_type() {
    fn weight(i: usize) -> f64 {
        i as f64
    }
    #[differentiate(gradient)]
    fn f(x: f64) -> f64 {
        let pairs = vec![(x, weight(2) % 0.7, weight(3)); 2];
        pairs[1].0 * weight(4)
    }
    assert_eq!(f_gradient(3.0), (12.0, 4.0));
}
