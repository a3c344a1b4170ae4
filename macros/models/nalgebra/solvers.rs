// The rules of square matrices, whose columns stand one after another. nalgebra does the factoring, on constants.

/// The solution for `a`, or for its transpose, given constant `factors` of `a`. `plan` says how to use those.
#[differentiate(rule(tangent = solution_tangent, forward = solution_forward, backward = solution_backward))]
fn solution<T: __rt::Element>(a: &[T], factors: &[T], b: &[T], plan: &[usize], is_flipped: bool) -> Vec<T> {
    __rt::nalgebra::solve(factors, b, plan, is_flipped)
}

/// The extents of `a` times `b`. A plan starts with the side of `a`.
fn sizes_of<T>(b: &[T], plan: &[usize]) -> [usize; 3] {
    [plan[0], plan[0], b.len() / plan[0].max(1)]
}

fn solution_tangent<T>(
    a: &[T],
    da: &[T],
    factors: &[T],
    _: &[T],
    b: &[T],
    db: &[T],
    plan: &[usize],
    is_flipped: bool,
) -> (Vec<T>, Vec<T>) {
    let (x, mut residual) = (solution(a, factors, b, plan, is_flipped), db.to_vec());
    add_scaled(&mut residual, -1.0, &product(da, &x, sizes_of(b, plan), [is_flipped, false]));
    (x, solution(a, factors, &residual, plan, is_flipped))
}

fn solution_forward<T>(
    a: &[T],
    factors: &[T],
    b: &[T],
    plan: &[usize],
    is_flipped: bool,
) -> (Vec<T>, (Vec<T>, Vec<usize>, bool)) {
    let x = solution(a, factors, b, plan, is_flipped);
    (x.clone(), (x, plan.to_vec(), is_flipped))
}

fn solution_backward<T>(
    (x, plan, is_flipped): &(Vec<T>, Vec<usize>, bool),
    a: &[T],
    da: &mut [T],
    factors: &[T],
    _: &mut [T],
    b: &[T],
    db: &mut [T],
    seed: Vec<T>,
) {
    let (multiplier, [side, _, cols]) = (solution(a, factors, &seed, plan, !*is_flipped), sizes_of(b, plan));
    add_scaled(db, 1.0, &multiplier);
    if *is_flipped {
        add_scaled(da, -1.0, &product(x, &multiplier, [side, cols, side], [false, true]));
    } else {
        add_scaled(da, -1.0, &product(&multiplier, x, [side, cols, side], [false, true]));
    }
}

/// The inverse of `a`, which is `known` as a constant.
#[differentiate(rule(tangent = inverse_tangent, forward = inverse_forward, backward = inverse_backward))]
fn inverse<T: __rt::Element>(a: &[T], known: &[T], side: usize) -> Vec<T> {
    known.to_vec()
}

fn inverse_tangent<T>(a: &[T], da: &[T], known: &[T], _: &[T], side: usize) -> (Vec<T>, Vec<T>) {
    let y = inverse(a, known, side);
    let change = product(&y, &product(da, &y, [side; 3], [false; 2]), [side; 3], [false; 2]);
    (y, change.iter().map(|item| -item).collect())
}

fn inverse_forward<T>(a: &[T], known: &[T], side: usize) -> (Vec<T>, usize) {
    (inverse(a, known, side), side)
}

fn inverse_backward<T>(&side: &usize, a: &[T], da: &mut [T], known: &[T], _: &mut [T], seed: Vec<T>) {
    let y = inverse(a, known, side);
    let half = product(&seed, &y, [side; 3], [false, true]);
    add_scaled(da, -1.0, &product(&y, &half, [side; 3], [true, false]));
}

/// The determinant of `a`, which is `known` as a constant.
#[differentiate(rule(tangent = determinant_tangent, forward = determinant_forward, backward = determinant_backward))]
fn determinant<T: __rt::Element>(a: &[T], known: T, side: usize) -> T {
    known
}

fn determinant_of<T>(a: &[T], side: usize) -> T {
    determinant(a, __rt::nalgebra::determinant(stop_gradient(a), side), side)
}

/// The gradient of the determinant. A singular matrix has one too, which takes a determinant for each item.
fn cofactors<T>(a: &[T], known: T, side: usize) -> Vec<T> {
    let fixed: Vec<T> = __rt::nalgebra::inverse(stop_gradient(a), side);
    if fixed.len() == a.len() && known != 0.0 {
        let (y, whole) = (inverse(a, &fixed, side), determinant(a, known, side));
        return flipped(&y, side).iter().map(|item| whole * item).collect();
    }
    let (rest, mut all) = (side - 1, vec![0.0; a.len()]);
    for k in 0..a.len() {
        let past = |index: usize, left_out: usize| if index < left_out { index } else { index + 1 };
        let minor: Vec<T> =
            (0..rest * rest).map(|m| a[past(m % rest, k % side) + past(m / rest, k / side) * side]).collect();
        all[k] = determinant_of(&minor, rest) * if (k % side + k / side) % 2 == 0 { 1.0 } else { -1.0 };
    }
    all
}

fn determinant_tangent<T>(a: &[T], da: &[T], known: T, _: T, side: usize) -> (T, T) {
    (
        determinant(a, known, side),
        cofactors(a, known, side).iter().zip(da).map(|(slope, change)| slope * change).sum::<T>(),
    )
}

fn determinant_forward<T>(a: &[T], known: T, side: usize) -> (T, usize) {
    (determinant(a, known, side), side)
}

fn determinant_backward<T>(&side: &usize, a: &[T], da: &mut [T], known: T, _: &mut T, seed: T) {
    add_scaled(da, seed, &cofactors(a, known, side));
}

/// The Cholesky factor of a symmetric `a`, which is `known` as a constant.
#[differentiate(rule(tangent = root_tangent, forward = root_forward, backward = root_backward))]
fn root<T: __rt::Element>(a: &[T], known: &[T], side: usize) -> Vec<T> {
    known.to_vec()
}

fn flipped<T>(a: &[T], side: usize) -> Vec<T> {
    let mut transpose = vec![0.0; a.len()];
    for col in 0..side {
        for row in 0..side {
            transpose[row + col * side] = a[col + row * side];
        }
    }
    transpose
}

/// The lower triangle, with half of the diagonal.
fn halved<T>(a: &[T], side: usize) -> Vec<T> {
    let mut half = vec![0.0; a.len()];
    for col in 0..side {
        half[col + col * side] = 0.5 * a[col + col * side];
        for row in col + 1..side {
            half[row + col * side] = a[row + col * side];
        }
    }
    half
}

/// The transpose of `b`, divided on both sides by a lower triangle, or by its transpose.
fn between<T>(lower: &[T], known: &[T], b: &[T], side: usize, is_flipped: bool) -> Vec<T> {
    let plan: [usize; 2] = [side, __rt::nalgebra::LOWER];
    solution(lower, known, &flipped(&solution(lower, known, b, &plan, is_flipped), side), &plan, is_flipped)
}

fn root_tangent<T>(a: &[T], da: &[T], known: &[T], _: &[T], side: usize) -> (Vec<T>, Vec<T>) {
    let lower = root(a, known, side);
    let change =
        product(&lower, &halved(&between(&lower, known, da, side, false), side), [side; 3], [false; 2]);
    (lower, change)
}

fn root_forward<T>(a: &[T], known: &[T], side: usize) -> (Vec<T>, usize) {
    (root(a, known, side), side)
}

fn root_backward<T>(&side: &usize, a: &[T], da: &mut [T], known: &[T], _: &mut [T], seed: Vec<T>) {
    let lower = root(a, known, side);
    let half = halved(&product(&lower, &seed, [side; 3], [true, false]), side);
    add_scaled(da, 1.0, &between(&lower, known, &half, side, true));
}
