// The product of large matrices. Each library gives its own `multiply`.
//
// A layout is where a matrix starts in its slice, and the steps down a column and across a row. `sizes` are the rows,
// the inner extent and the columns.

fn by_column(rows: usize) -> [usize; 3] {
    [0, 1, rows]
}

fn flipped_layout([start, down, across]: [usize; 3]) -> [usize; 3] {
    [start, across, down]
}

/// Of matrices whose columns stand one after another, or of their transposes where a flag says so.
fn product<T>(a: &[T], b: &[T], sizes: [usize; 3], flips: [bool; 2]) -> Vec<T> {
    let layout =
        |rows: usize, cols: usize, is_flipped: bool| if is_flipped { [0, cols, 1] } else { [0, 1, rows] };
    product_in_place(
        a,
        b,
        [layout(sizes[0], sizes[1], flips[0]), layout(sizes[1], sizes[2], flips[1]), sizes],
    )
}

/// The plan has the layouts of the factors, and the sizes.
#[differentiate(rule(tangent = product_tangent, forward = product_forward, backward = product_backward))]
fn product_in_place<T: __rt::Element>(a: &[T], b: &[T], plan: [[usize; 3]; 3]) -> Vec<T> {
    let mut items = vec![0.0; plan[2][0] * plan[2][2]];
    multiply(&mut items, by_column(plan[2][0]), a, b, plan, false);
    items
}

fn product_tangent<T>(a: &[T], da: &[T], b: &[T], db: &[T], plan: [[usize; 3]; 3]) -> (Vec<T>, Vec<T>) {
    let mut tangent = product_in_place(da, b, plan);
    add_product(&mut tangent, by_column(plan[2][0]), a, db, plan);
    (product_in_place(a, b, plan), tangent)
}

fn product_forward<T>(a: &[T], b: &[T], plan: [[usize; 3]; 3]) -> (Vec<T>, ([[usize; 3]; 3],)) {
    (product_in_place(a, b, plan), (plan,))
}

fn product_backward<T>(
    saved: &([[usize; 3]; 3],),
    a: &[T],
    da: &mut [T],
    b: &[T],
    db: &mut [T],
    seed: Vec<T>,
) {
    pull_product(&seed, by_column(saved.0[2][0]), a, da, b, db, saved.0);
}

fn pull_product<T>(
    seed: &[T],
    layout: [usize; 3],
    a: &[T],
    da: &mut [T],
    b: &[T],
    db: &mut [T],
    plan: [[usize; 3]; 3],
) {
    let [rows, inner, cols] = plan[2];
    add_product(da, plan[0], seed, b, [layout, flipped_layout(plan[1]), [rows, cols, inner]]);
    add_product(db, plan[1], a, seed, [flipped_layout(plan[0]), layout, [inner, rows, cols]]);
}

#[differentiate(rule(tangent = add_product_tangent, forward = add_product_forward, backward = add_product_backward))]
fn add_product<T: __rt::Element>(sum: &mut [T], layout: [usize; 3], a: &[T], b: &[T], plan: [[usize; 3]; 3]) {
    multiply(sum, layout, a, b, plan, true)
}

fn add_product_tangent<T>(
    sum: &mut [T],
    dsum: &mut [T],
    layout: [usize; 3],
    a: &[T],
    da: &[T],
    b: &[T],
    db: &[T],
    plan: [[usize; 3]; 3],
) {
    add_product(dsum, layout, da, b, plan);
    add_product(dsum, layout, a, db, plan);
    add_product(sum, layout, a, b, plan);
}

fn add_product_forward<T>(
    sum: &mut [T],
    layout: [usize; 3],
    a: &[T],
    b: &[T],
    plan: [[usize; 3]; 3],
) -> ((), ([usize; 3], [[usize; 3]; 3])) {
    (add_product(sum, layout, a, b, plan), (layout, plan))
}

fn add_product_backward<T>(
    saved: &([usize; 3], [[usize; 3]; 3]),
    _: &[T],
    dsum: &mut [T],
    a: &[T],
    da: &mut [T],
    b: &[T],
    db: &mut [T],
) {
    pull_product(dsum, saved.0, a, da, b, db, saved.1);
}

fn add_scaled<T>(sum: &mut [T], factor: T, terms: &[T]) {
    for k in 0..terms.len() {
        sum[k] += factor * terms[k];
    }
}
