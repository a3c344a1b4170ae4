//! Printing, comparing and converting matrices. These tests are here so that faer is built once.

use approx::{abs_diff_eq, relative_eq, ulps_eq};
use differentiate::{Matrix, SparseMatrix, differentiate};
use faer::sparse::{SparseColMat, SparseColMatRef};

#[differentiate(jacobian, sparse_jacobian)]
fn products(x: &[f64]) -> Vec<f64> {
    vec![x[0] * x[1], if x[0] > 0.0 { x[1] * x[2] } else { x[0] }]
}

const AT: [f64; 3] = [2.0, -30.0, 0.5];
const ROWS: [[f64; 3]; 2] = [[-30.0, 2.0, 0.0], [0.0, 0.5, -30.0]];

fn dense() -> Matrix<f64> {
    products_jacobian(&AT).1
}

/// The Jacobian at the last of `points`, in a pattern that covers them all.
fn sparse(points: &[[f64; 3]]) -> SparseMatrix<f64> {
    let mut matrix = SparseMatrix::new();
    for point in points {
        products_sparse_jacobian(point, &mut matrix);
    }
    matrix
}

#[test]
fn dense_matrices_print_by_rows() {
    assert_eq!(dense().to_string(), "[-30    2    0]\n[  0  0.5  -30]");
    assert_eq!(format!("{:.1}", dense()), "[-30.0  2.0    0.0]\n[  0.0  0.5  -30.0]");
    assert_eq!(format!("{:?}", dense()), "Matrix 2×3 [[-30.0, 2.0, 0.0], [0.0, 0.5, -30.0]]");
    let empty = Matrix::<f64>::from_column_major(0, 3, Vec::new());
    assert_eq!(format!("{empty} {empty:?}"), "[] Matrix 0×3 []");
}

#[test]
fn sparse_matrices_print_their_entries() {
    let matrix = sparse(&[AT]);
    assert_eq!(
        format!("{matrix:.1}"),
        "2×3, 4 stored\n(0, 0)  -30.0\n(0, 1)  2.0\n(1, 1)  0.5\n(1, 2)  -30.0"
    );
    assert_eq!(
        format!("{matrix:?}"),
        "SparseMatrix 2×3 {(0, 0): -30.0, (0, 1): 2.0, (1, 1): 0.5, (1, 2): -30.0}"
    );
}

#[test]
fn dense_comparisons_heed_tolerances_and_shapes() {
    let mut nudged = dense();
    nudged[(1, 2)] += 1e-6;
    assert!(abs_diff_eq!(dense(), nudged, epsilon = 2e-6) && !abs_diff_eq!(dense(), nudged, epsilon = 5e-7));
    assert!(relative_eq!(dense(), nudged, max_relative = 1e-7) && !relative_eq!(dense(), nudged));
    assert!(!ulps_eq!(dense(), nudged));
    nudged[(1, 2)] = (-30f64).next_up();
    assert!(ulps_eq!(dense(), nudged));
    assert!(!abs_diff_eq!(dense(), Matrix::from_column_major(3, 2, dense().into_vec()), epsilon = 1.0));
}

#[test]
fn sparse_comparisons_take_absent_entries_for_zero() {
    let (narrow, wide) = (sparse(&[AT]), sparse(&[[-1.0; 3], AT]));
    assert_eq!((narrow.values().len(), wide.values().len()), (4, 5));
    assert_eq!((&narrow, &wide), (&wide, &narrow));
    // These differ only in an entry that one of them lacks.
    let (lacking, having) = (sparse(&[[1e-300, 0.0, 0.0]]), sparse(&[[0.0; 3]]));
    assert!(!abs_diff_eq!(lacking, having, epsilon = 0.5) && !abs_diff_eq!(having, lacking, epsilon = 0.5));
    assert!(abs_diff_eq!(lacking, having, epsilon = 1.0));
    assert_ne!(narrow, SparseMatrix::new());
}

#[test]
fn dense_conversions_keep_rows_and_columns() {
    assert_eq!(
        nalgebra::DMatrix::from(dense()),
        nalgebra::DMatrix::from_row_slice(2, 3, ROWS.as_flattened())
    );
    assert_eq!(ndarray::Array2::from(dense()), ndarray::arr2(&ROWS));
    assert_eq!(faer::Mat::from(dense()), faer::Mat::from_fn(2, 3, |row, column| ROWS[row][column]));
    assert_eq!(Matrix::from(&sparse(&[AT])), dense());
}

#[test]
fn sparse_conversions_keep_rows_and_columns() {
    let (matrix, expected) = (sparse(&[AT]), faer::Mat::from(dense()));
    assert_eq!(SparseColMatRef::from(&matrix).to_dense(), expected);
    assert_eq!(SparseColMat::from(matrix.clone()).to_dense(), expected);
    let csc = nalgebra_sparse::CscMatrix::from(matrix);
    assert_eq!((csc.nnz(), nalgebra::DMatrix::from(&csc)), (4, dense().into()));
    assert_eq!(nalgebra_sparse::CscMatrix::from(SparseMatrix::<f64>::new()).nnz(), 0);
}
