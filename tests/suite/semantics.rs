//! Rules of Rust that a derivative has to follow: names, inference, drops and unseen changes.

use differentiate::differentiate;
use std::cell::Cell;

#[test]
fn passive_buffer_is_overwritten_unseen() {
    fn put(v: &mut [f64], i: usize) {
        v[0] = i as f64 + 1.0;
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = [0.0; 2];
        let mut s = 0.0;
        for i in 0..3 {
            put(&mut v, i);
            s += v[0] * x[i];
        }
        s
    }
    check!();
}

#[test]
fn option_in_a_variable() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut best = None;
        for i in 0..3 {
            if x[i] > 0.0 {
                best = Some(x[i]);
            }
        }
        best.unwrap_or(0.0) * x[1]
    }
    check!();
}

#[test]
fn printed_vector() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = vec![x[0], x[1]];
        v[0] *= x[2];
        println!("{v:?}");
        v[0] * v[1]
    }
    check!();
}

#[test]
fn asserted_array() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v = [x[0], x[1]];
        assert!(v.iter().all(|a| a.is_finite()));
        v[0] * v[1]
    }
    check!();
}

#[test]
fn array_handed_to_a_plain_function() {
    fn locate(v: &[f64]) -> usize {
        usize::from(v[0] > v[1])
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v = [x[0], x[1]];
        let k = locate(&v);
        v[k] * v[1]
    }
    check!();
}

#[test]
fn vector_is_read_in_one_branch() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v = vec![x[0], x[1]];
        if x[0] > 7.0 { 0.0 } else { v[0] * v[1] }
    }
    check!();
}

#[test]
fn assignment_in_a_format_argument() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = x[0];
        println!("{}", {
            s *= x[1];
            s
        });
        s
    }
    check!();
}

#[test]
fn pop_in_an_assertion() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = x.to_vec();
        assert!(v.pop().is_some());
        v[v.len() - 1] * x[0]
    }
    check!();
}

#[test]
fn index_from_a_cell() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let k = Cell::new(0usize);
        let mut s = 0.0;
        for _ in 0..3 {
            k.set(k.get() + 1);
            s += x[k.get()] * x[0];
        }
        s
    }
    check!();
}

#[test]
fn field_changes_after_it_is_read() {
    struct S {
        a: f64,
        k: usize,
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut p = S { a: 1.0, k: 0 };
        let mut s = 0.0;
        for _ in 0..3 {
            s += p.a * x[p.k];
            p.a += 1.0;
            p.k += 1;
        }
        s
    }
    check!();
}

#[test]
fn borrowed_field_changes_later() {
    struct S {
        a: Vec<f64>,
    }
    impl S {
        fn step(&mut self) {
            self.a[0] += 1.0;
        }
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut p = S { a: vec![1.0] };
        let mut s = 0.0;
        for i in 0..3 {
            let w: &[f64] = &p.a;
            s += w[0] * x[i];
            p.step();
        }
        s
    }
    check!();
}

#[test]
fn field_changes_after_a_callee_reads_it() {
    struct S {
        a: Vec<f64>,
    }
    impl S {
        fn step(&mut self) {
            self.a[0] += 1.0;
        }
    }
    #[differentiate]
    fn g(a: &[f64], b: f64) -> f64 {
        a[0] * b
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut p = S { a: vec![1.0] };
        let mut s = 0.0;
        for i in 0..3 {
            s += g(&p.a, x[i]);
            p.step();
        }
        s
    }
    check!();
}

#[test]
fn functions_named_like_those_of_mem() {
    #[differentiate]
    fn swap(a: &mut f64, b: &mut f64) {
        *a += *b;
    }
    #[differentiate]
    fn take(a: &mut f64) -> f64 {
        *a * 2.0
    }
    #[differentiate]
    fn replace(a: &mut f64, b: f64) -> f64 {
        *a * b
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let (mut a, mut b) = (x[0], x[1]);
        swap(&mut a, &mut b);
        take(&mut a) * replace(&mut b, x[2]) + a * b
    }
    check!();
}

#[test]
fn constant_as_a_pattern() {
    const TWO: usize = 2;
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 1.0;
        for i in 0..4 {
            match i {
                TWO => s *= x[i],
                _ => s += x[i],
            }
        }
        s
    }
    check!();
}

#[test]
fn upper_case_bindings() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        #[allow(non_snake_case)]
        let N = x.len();
        #[allow(non_snake_case)]
        let (A, B) = (x[0], x[1]);
        A * B * x[N - 1]
    }
    check!();
}

#[test]
fn guards_drop_at_the_end_of_their_block() {
    struct G<'a>(&'a Cell<usize>);
    impl Drop for G<'_> {
        fn drop(&mut self) {
            self.0.set(self.0.get() + 1);
        }
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let c = Cell::new(0usize);
        let mut s = 0.0;
        for _ in 0..2 {
            {
                let _g = G(&c);
                s += x[c.get()];
            }
            s *= x[c.get()];
        }
        s
    }
    check!();
}

#[test]
fn length_changes_inside_the_loop() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = vec![x[0]];
        let mut i = 0;
        while i < v.len() {
            if v.len() < 5 {
                v.push(v[i] * x[i + 1]);
            }
            i += 1;
        }
        for j in 0..v.len() {
            v.push(v[j] * 2.0);
        }
        v[9]
    }
    check!();
}

#[test]
fn row_length_changes_inside_the_loop() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut g: Vec<Vec<f64>> = vec![vec![]; 2];
        let mut s = 0.0;
        for i in 0..4 {
            g[i % 2].push(x[i]);
            for j in 0..g[0].len() {
                s += g[0][j] * x[j];
            }
        }
        s
    }
    check!();
}

#[test]
fn rows_are_replaced() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut g = vec![vec![x[0]; 2]; 2];
        let s = g[0][1] * g[1][0];
        g[0] = vec![s; 3];
        g[1] = g[0].clone();
        let r = g.pop().unwrap();
        r[2] * g[0][1] * x[1]
    }
    check!();
}

#[test]
fn array_from_a_branch() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let a = if x[0] > 0.0 { [x[1], x[2]] } else { [0.0; 2] };
        let mut b = a;
        for i in 0..3 {
            b = if i == 1 { a } else { [b[1] * x[i], b[0]] };
        }
        b[0] * b[1]
    }
    check!();
}

#[test]
fn array_is_fresh_each_iteration() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut s = 0.0;
        for i in 0..4 {
            let mut a = [1.0; 5];
            a[i] = x[i];
            a[i + 1] *= a[i] * s + 1.0;
            s += a[2] * a[3];
        }
        s
    }
    check!();
}

#[test]
fn printed_array_is_read_in_one_branch() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let v = [x[0], x[1]];
        println!("{v:?}");
        if x[0] > 7.0 { 0.0 } else { v[0] * v[1] }
    }
    check!();
}

#[test]
fn float_type_comes_from_a_plain_call() {
    fn g(v: f32) -> usize {
        v as usize
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let h = 0.1;
        let k = g(h);
        x[k] * (h * 3.0) as f64
    }
    check!();
}

#[test]
fn integer_type_comes_from_a_plain_call() {
    fn g(v: u8) -> usize {
        v as usize
    }
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let h = 200;
        let k = g(h) % 2;
        x[k] * (!h) as f64
    }
    check!();
}

#[test]
fn temporary_guards_drop_with_their_statement() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let m = std::sync::Mutex::new(1usize);
        let a = x[*m.try_lock().unwrap()];
        *m.try_lock().unwrap() += 1;
        let b = x[*m.try_lock().unwrap()];
        a * b
    }
    check!();
}

#[test]
fn written_through_chunks() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let mut v = [1.0; 4];
        for c in v.chunks_mut(2) {
            c[0] = x[0];
        }
        v[2] * x[1]
    }
    check!();
}

#[test]
fn a_guard_is_tried_on_each_alternative() {
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        match Some((x[0], x[1])) {
            Some((a, _) | (_, a)) if a > 0.0 => a * a,
            _ => 0.0,
        }
    }
    assert_eq!(f_gradient(&[-1.0, 3.0]), (9.0, vec![0.0, 6.0]));
    assert_eq!(f_gradient(&[1.0, 3.0]), (1.0, vec![2.0, 0.0]));
}

#[test]
fn an_underscore_moves_nothing() {
    #[differentiate(gradient)]
    fn f(x: &[f64]) -> f64 {
        let (pair, scale) = ((x.to_vec(), x[0]), 2.0);
        let first;
        (_, first) = pair;
        _ = pair.0;
        scale * first * pair.0.iter().sum::<f64>()
    }
    assert_eq!(f_gradient(&[1.0, 3.0]), (8.0, vec![10.0, 2.0]));
}

#[test]
fn the_rest_of_an_array_is_a_copy() {
    #[differentiate]
    fn f(x: &[f64]) -> f64 {
        let whole = [x[0], x[1], x[2]];
        let [first, mut rest @ ..] = whole;
        rest[0] *= x[3];
        first * rest[0] * rest[1] + whole[1]
    }
    check!();
}
