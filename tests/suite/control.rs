//! Branches, loops and every way out of them.

use crate::oracle::noise;
use differentiate::differentiate;

#[test]
fn else_if_chain() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            s += if x[i] > 0.5 {
                x[i] * s
            } else if x[i] < -0.5 {
                x[i].exp()
            } else {
                2.0
            };
        }
        s
    }
    check!();
}

#[test]
fn short_circuits_guard_an_index() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..9 {
            if i < x.len() && x[i] > 0.0 {
                s *= x[i];
            }
            if i >= x.len() || x[i] < 0.0 {
                s = s.sin();
            }
        }
        s
    }
    check!();
}

#[test]
fn reversed_and_stepped_ranges() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.3;
        let n = x.len();
        for i in (0..n).rev() {
            s = s * x[i] + 1.0;
        }
        for i in (1..n).step_by(2) {
            s = s * x[i] + 0.5;
        }
        for i in (0..n).step_by(4).rev() {
            s *= x[i];
        }
        for i in (0..n).rev().step_by(4) {
            s = s * x[i] - 1.0;
        }
        s
    }
    check!();
}

#[test]
fn inclusive_empty_and_signed_ranges() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = x[0];
        for i in 1..=5 {
            s = s * x[i] + 1.0;
        }
        for i in (2..=4).rev() {
            s *= x[i];
        }
        for i in x.len()..3 {
            s *= x[i];
        }
        for k in -2i32..=2 {
            s = s * x[(k + 2) as usize] + f64::from(k);
        }
        s
    }
    check!();
}

#[test]
fn inclusive_range_to_the_largest_value() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for k in 251u8..=255 {
            s = s * x[usize::from(k - 251)] + 1.0;
        }
        s
    }
    check!();
}

#[test]
fn open_range() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0.. {
            if i == x.len() {
                break;
            }
            s = s * x[i] + 0.2;
        }
        s
    }
    check!();
}

#[test]
fn while_on_an_active_value() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = x[0] * x[0];
        while s < 20.0 {
            s = s * 1.7 + x[1] * x[1];
        }
        s
    }
    check!();
}

#[test]
fn while_counting_down() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut i = x.len();
        let mut s = 0.0;
        while i > 0 {
            i -= 1;
            s = s * x[0] + x[i];
        }
        s
    }
    check!();
}

#[test]
fn while_with_two_cursors() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut lo, mut hi) = (0, x.len() - 1);
        let mut s = 1.0;
        while lo < hi {
            s = s * x[lo] + x[hi];
            if x[lo] > x[hi] {
                lo += 1;
            } else {
                hi -= 1;
            }
        }
        s
    }
    check!();
}

#[test]
fn loop_breaks_with_a_value() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let a = 2.0 + x[0];
        let mut r = a;
        loop {
            let next = 0.5 * (r + a / r);
            if (next - r).abs() < 1e-14 {
                break next * x[1];
            }
            r = next;
        }
    }
    check!();
}

#[test]
fn break_and_continue() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            s += x[i];
            if x[i] < 0.0 {
                continue;
            }
            s *= x[i];
            if i > 2 {
                break;
            }
            s = s.sin();
        }
        s
    }
    check!();
}

#[test]
fn labelled_exits() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.5;
        'rows: for i in 0..x.len() {
            for j in 0..x.len() {
                s = (s + x[j]).sin();
                if j > i {
                    continue 'rows;
                }
                if i + j == 7 {
                    break 'rows;
                }
                s *= x[i];
            }
            s += 1.0;
        }
        s
    }
    check!();
}

#[test]
fn labelled_block() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v = 'pick: {
            if x[0] > 0.5 {
                break 'pick x[1] * x[2];
            }
            let t = x[0].exp();
            if x[1] > 0.0 {
                break 'pick t;
            }
            t * x[2]
        };
        v * v
    }
    for seed in 0..8 {
        check!(noise(3, seed));
    }
}

#[test]
fn return_from_nested_loops() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        if x[0] > 0.9 {
            return x[1];
        }
        let mut s = 1.0;
        for i in 0..x.len() {
            let mut j = 0;
            while j < i {
                s = s * x[j] + x[i];
                if s < -0.6 {
                    return s * s;
                }
                j += 1;
            }
        }
        s
    }
    for seed in 0..8 {
        check!(noise(4, seed));
    }
}

#[test]
fn early_return_leaves_outputs() {
    #[differentiate]
    fn f(x: &[f64], y: &mut [f64]) {
        for i in 0..x.len() {
            y[i] *= x[i];
            if i == 3 {
                return;
            }
            y[i + 1] += y[i];
        }
    }
    check_update!(6);
}

#[test]
fn match_on_integers() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            s = match i {
                0 => x[i],
                1 | 3 => s * x[i],
                k @ 4..=9 if x[k] > 0.0 => s + x[k].sin(),
                2 => continue,
                _ => s * s,
            };
        }
        s
    }
    check!();
}

#[test]
fn match_on_a_tuple() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..x.len() {
            match (i % 2, x[i] > 0.0) {
                (0, true) => s *= x[i],
                (_, false) => s += x[i] * s,
                _ => {}
            }
        }
        s
    }
    check!();
}

#[test]
fn deferred_initialisation() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (a, b);
        if x[0] > x[1] {
            a = x[2] * x[3];
            b = x[4];
        } else {
            a = x[5];
            b = a * a;
        }
        a * b
    }
    check!();
}

#[test]
fn shadowing_and_blocks() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let a = x[0];
        let b = {
            let a = a * x[1];
            let x = a.sin();
            x * a
        };
        let a = a + b;
        a * x[2]
    }
    check!();
}

#[test]
fn operands_are_evaluated_in_order() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut a = x[0];
        let b = a * {
            a = a.sin() * x[1];
            a
        } + a;
        a += {
            a *= x[2];
            b
        };
        a
    }
    check!();
}

#[test]
fn bound_is_read_once() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut n = 4;
        let mut s = 1.0;
        let end = &mut n;
        for i in 0..*end {
            *end -= 1;
            s = s * x[i] + x[*end];
        }
        s
    }
    check!();
}

#[test]
fn loop_variable_is_changed() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for mut i in 0..3 {
            s *= x[i];
            i += 2;
            s += x[i];
        }
        s
    }
    check!();
}

#[test]
fn values_rotate_through_a_loop() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut a, mut b, mut c) = (x[0], 1.0, 2.0);
        for i in 1..x.len() {
            (a, b, c) = (c, a * x[i], b + 1.0);
        }
        a * b * c
    }
    check!();
}

#[test]
fn euclid_and_doubling() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut a, mut b) = (34usize, 21);
        let mut s = 1.0;
        while b != 0 {
            s = s * x[a % 6] + 1.0;
            (a, b) = (b, a % b);
        }
        let mut k = 1;
        while k < x.len() {
            s *= x[k];
            k *= 2;
        }
        s
    }
    check!();
}

#[test]
fn insertion_sort() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        for i in 1..v.len() {
            let key = v[i];
            let mut j = i;
            while j > 0 && v[j - 1] > key {
                v[j] = v[j - 1];
                j -= 1;
            }
            v[j] = key;
        }
        v[0] * v[1] + v[4].sin()
    }
    check!();
}

#[test]
fn data_dependent_trip_count() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..x.len() {
            let steps = (x[i].abs() * 5.0) as usize;
            for _ in 0..steps {
                s = (s + x[i]).cos();
            }
        }
        s
    }
    check!();
}

#[test]
fn counter_read_after_a_break() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut k = 0;
        let mut s = 1.0;
        while k < x.len() {
            if x[k] < -0.3 {
                break;
            }
            s *= x[k];
            k += 1;
        }
        s * x[k] * k as f64
    }
    check!();
}
