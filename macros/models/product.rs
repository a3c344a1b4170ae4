// The product of large matrices, whose columns stand one after another. Each library gives its own `multiply`.

/// Of `a` and `b`, or of their transposes where a flag says so.
#[differentiate(rule(tangent = product_tangent, forward = product_forward, backward = product_backward))]
fn product<T: __rt::Element>(a: &[T], b: &[T], sizes: [usize; 3], flips: [bool; 2]) -> Vec<T> {
    multiply(a, b, sizes, flips)
}

fn product_tangent<T>(
    a: &[T],
    da: &[T],
    b: &[T],
    db: &[T],
    sizes: [usize; 3],
    flips: [bool; 2],
) -> (Vec<T>, Vec<T>) {
    let mut tangent = product(da, b, sizes, flips);
    add_scaled(&mut tangent, 1.0, &product(a, db, sizes, flips));
    (product(a, b, sizes, flips), tangent)
}

fn product_forward<T>(
    a: &[T],
    b: &[T],
    sizes: [usize; 3],
    flips: [bool; 2],
) -> (Vec<T>, ([usize; 3], [bool; 2])) {
    (product(a, b, sizes, flips), (sizes, flips))
}

fn product_backward<T>(
    saved: &([usize; 3], [bool; 2]),
    a: &[T],
    da: &mut [T],
    b: &[T],
    db: &mut [T],
    seed: Vec<T>,
) {
    let ([rows, inner, cols], [flips_a, flips_b]) = *saved;
    if flips_a {
        add_scaled(da, 1.0, &product(b, &seed, [inner, cols, rows], [flips_b, true]));
    } else {
        add_scaled(da, 1.0, &product(&seed, b, [rows, cols, inner], [false, !flips_b]));
    }
    if flips_b {
        add_scaled(db, 1.0, &product(&seed, a, [cols, rows, inner], [true, flips_a]));
    } else {
        add_scaled(db, 1.0, &product(a, &seed, [inner, rows, cols], [!flips_a, false]));
    }
}

fn add_scaled<T>(sum: &mut [T], factor: T, terms: &[T]) {
    for k in 0..terms.len() {
        sum[k] += factor * terms[k];
    }
}
