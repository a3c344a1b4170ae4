// The eigenvalues and eigenvectors of a symmetric matrix. nalgebra finds them, on constants.

pub struct SymmetricEigen<T, D> {
    eigenvectors: OMatrix<T, D, D>,
    eigenvalues: OMatrix<T, D, U1>,
}

impl<T, D> View<T, D, D> {
    fn symmetric_eigenvalues(&self) -> OMatrix<T, D, U1> {
        let (side, matrix) = (self.side(), self.mirrored());
        let known: Vec<T> = __rt::nalgebra::eigen(stop_gradient(self.into_owned()));
        OMatrix::<T, D, U1>::by_columns(side, 1, &values(&matrix, &known, side))
    }

    fn symmetric_eigen(&self) -> SymmetricEigen<T, D> {
        let (side, matrix) = (self.side(), self.mirrored());
        let known: Vec<T> = __rt::nalgebra::eigen(stop_gradient(self.into_owned()));
        SymmetricEigen {
            eigenvectors: OMatrix::<T, D, D>::by_columns(side, side, &vectors(&matrix, &known, side)),
            eigenvalues: OMatrix::<T, D, U1>::by_columns(side, 1, &values(&matrix, &known, side)),
        }
    }
}

impl<T, D> SymmetricEigen<T, D> {
    fn new(matrix: &View<T, D, D>) -> Self {
        matrix.symmetric_eigen()
    }
}

/// The eigenvalues of `a`. They are `known` as constants, followed by the eigenvectors.
#[differentiate(rule(tangent = values_tangent, forward = values_forward, backward = values_backward))]
fn values<T: __rt::Element>(a: &[T], known: &[T], side: usize) -> Vec<T> {
    known[..side].to_vec()
}

/// `b` in the `basis`.
fn projected<T>(basis: &[T], b: &[T], side: usize) -> Vec<T> {
    product(basis, &product(b, basis, [side; 3], [false; 2]), [side; 3], [true, false])
}

fn values_tangent<T>(a: &[T], da: &[T], known: &[T], _: &[T], side: usize) -> (Vec<T>, Vec<T>) {
    let change = projected(&vectors(a, known, side), da, side);
    (values(a, known, side), (0..side).map(|k| change[k + k * side]).collect())
}

fn values_forward<T>(a: &[T], known: &[T], side: usize) -> (Vec<T>, usize) {
    (values(a, known, side), side)
}

fn values_backward<T>(&side: &usize, a: &[T], da: &mut [T], known: &[T], _: &mut [T], seed: Vec<T>) {
    let basis = vectors(a, known, side);
    let scaled: Vec<T> = (0..a.len()).map(|k| basis[k] * seed[k / side]).collect();
    add_scaled(da, 1.0, &product(&scaled, &basis, [side; 3], [false, true]));
}

#[differentiate(rule(tangent = vectors_tangent, forward = vectors_forward, backward = vectors_backward))]
fn vectors<T: __rt::Element>(a: &[T], known: &[T], side: usize) -> Vec<T> {
    known[side..].to_vec()
}

/// Each item of `b` over the gap between the eigenvalues of its column and its row, and zero on the diagonal.
fn over_gaps<T>(b: &[T], values: &[T], side: usize) -> Vec<T> {
    let item =
        |k: usize| if k / side == k % side { 0.0 } else { b[k] / (values[k / side] - values[k % side]) };
    (0..b.len()).map(item).collect()
}

fn vectors_tangent<T>(a: &[T], da: &[T], known: &[T], _: &[T], side: usize) -> (Vec<T>, Vec<T>) {
    let basis = vectors(a, known, side);
    let turn = over_gaps(&projected(&basis, da, side), &values(a, known, side), side);
    let change = product(&basis, &turn, [side; 3], [false; 2]);
    (basis, change)
}

fn vectors_forward<T>(a: &[T], known: &[T], side: usize) -> (Vec<T>, usize) {
    (vectors(a, known, side), side)
}

fn vectors_backward<T>(&side: &usize, a: &[T], da: &mut [T], known: &[T], _: &mut [T], seed: Vec<T>) {
    let basis = vectors(a, known, side);
    let turn = over_gaps(&product(&basis, &seed, [side; 3], [true, false]), &values(a, known, side), side);
    add_scaled(da, 1.0, &projected(&flipped(&basis, side), &turn, side));
}
