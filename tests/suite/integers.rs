//! Integer arithmetic and loop control at their edges.

use differentiate::differentiate;

#[test]
fn signed_division() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for k in -5i32..5 {
            s += x[((k / 2) + 2) as usize] * (k % 3) as f64 * (k >> 1) as f64 * x[0];
        }
        s
    }
    check!();
}

#[test]
fn signed_steps() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for k in (-5i32..=4).rev().step_by(3) {
            s = s * x[(k + 5) as usize / 2] + k as f64;
        }
        let mut k = 5i64;
        while k >= 0 {
            s = s * x[k as usize] + 1.0;
            k -= 2;
        }
        s * k as f64
    }
    check!();
}

#[test]
fn wide_integers() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let mut h: u128 = 1 << 100;
        for i in 0..4 {
            h = h / 3 + i as u128;
            s = s * x[(h % 6) as usize] + (h >> 90) as f64 * 0.01 * x[i];
        }
        s
    }
    check!();
}

#[test]
fn wrapping_counter() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let mut h: u8 = 250;
        for i in 0..6 {
            h = h.wrapping_add(3);
            s = s * x[h as usize % 6] + x[i];
        }
        s
    }
    check!();
}

#[test]
fn range_longer_than_its_type_holds() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for k in -100i8..100 {
            s += x[(k as i32 + 100) as usize % 6] * x[0] * 0.01;
        }
        s
    }
    check!();
}

#[test]
fn while_with_other_comparisons() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        let mut i = 0;
        while i != 6 {
            s = s * x[i] + 1.0;
            i += 2;
        }
        let mut j = 1;
        while j <= 5 {
            s *= x[j];
            j += 3;
        }
        s * j as f64
    }
    check!();
}
