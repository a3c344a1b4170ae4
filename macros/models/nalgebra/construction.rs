// Making matrices. A constructor takes the extents that the type leaves open.

impl<T, R, C> OMatrix<T, R, C> {
    fn by_columns(rows: usize, cols: usize, items: &[T]) -> Self {
        assert!(items.len() == rows * cols, "the items do not fill the matrix");
        Self::tabulate(rows, cols, |row, col| items[row + col * rows])
    }

    fn by_rows(rows: usize, cols: usize, items: &[T]) -> Self {
        assert!(items.len() == rows * cols, "the items do not fill the matrix");
        Self::tabulate(rows, cols, |row, col| items[row * cols + col])
    }

    fn gathered(rows: usize, cols: usize, items: impl IntoIterator) -> Self {
        model::build::<Self>((rows, cols), |out| {
            let mut count = 0;
            for item in items {
                if count < rows * cols {
                    out.items[count] = item;
                }
                count += 1;
                if R::is_fixed() && C::is_fixed() && count == rows * cols {
                    break;
                }
            }
            assert!(count == rows * cols, "the items do not fill the matrix");
        })
    }

    fn diagonal_of(rows: usize, cols: usize, item: impl Fn(usize) -> T) -> Self {
        model::build::<Self>((rows, cols), |out| {
            for k in 0..rows.min(cols) {
                out.items[k + k * rows] = item(k);
            }
        })
    }

    fn from_diagonal<D>(diagonal: &View<T, D, U1>) -> OMatrix<T, D, D> {
        OMatrix::<T, D, D>::diagonal_of(diagonal.rows, diagonal.rows, |k| *diagonal.at(k, 0))
    }

    fn from_columns(columns: &[OMatrix<T, R, U1>]) -> Self {
        let rows = columns[0].nrows();
        assert!(columns.iter().all(|column| column.nrows() == rows), "the columns differ in length");
        let matrix = Self::tabulate(rows, columns.len(), |row, col| columns[col].items[row]);
        assert!(matrix.ncols() == columns.len(), "the columns do not fill the matrix");
        matrix
    }

    fn from_rows(rows: &[OMatrix<T, U1, C>]) -> Self {
        let cols = rows[0].ncols();
        assert!(rows.iter().all(|row| row.ncols() == cols), "the rows differ in length");
        let matrix = Self::tabulate(rows.len(), cols, |row, col| rows[row].items[col]);
        assert!(matrix.nrows() == rows.len(), "the rows do not fill the matrix");
        matrix
    }
}

impl<T, const R: usize, const C: usize> SMatrix<T, R, C> {
    fn zeros() -> Self {
        model::build::<Self>((R, C), |_| ())
    }

    #[alias(repeat)]
    fn from_element(item: T) -> Self {
        Self::tabulate(R, C, |_, _| item)
    }

    fn identity() -> Self {
        Self::diagonal_of(R, C, |_| 1.0)
    }

    fn from_diagonal_element(item: T) -> Self {
        Self::diagonal_of(R, C, |_| item)
    }

    fn from_fn(item: impl FnMut(usize, usize) -> T) -> Self {
        Self::tabulate(R, C, item)
    }

    fn from_iterator(items: impl IntoIterator) -> Self {
        Self::gathered(R, C, items)
    }

    #[alias(from_vec)]
    fn from_column_slice(items: &[T]) -> Self {
        Self::by_columns(R, C, items)
    }

    fn from_row_slice(items: &[T]) -> Self {
        Self::by_rows(R, C, items)
    }
}

impl<T, const C: usize> OMatrix<T, Dyn, Const<C>> {
    fn zeros(rows: usize) -> Self {
        model::build::<Self>((rows, C), |_| ())
    }

    #[alias(repeat)]
    fn from_element(rows: usize, item: T) -> Self {
        Self::tabulate(rows, C, |_, _| item)
    }

    fn identity(rows: usize) -> Self {
        Self::diagonal_of(rows, C, |_| 1.0)
    }

    fn from_diagonal_element(rows: usize, item: T) -> Self {
        Self::diagonal_of(rows, C, |_| item)
    }

    fn from_fn(rows: usize, item: impl FnMut(usize, usize) -> T) -> Self {
        Self::tabulate(rows, C, item)
    }

    fn from_iterator(rows: usize, items: impl IntoIterator) -> Self {
        Self::gathered(rows, C, items)
    }

    #[alias(from_vec)]
    fn from_column_slice(items: &[T]) -> Self {
        Self::by_columns(items.len() / C, C, items)
    }

    fn from_row_slice(items: &[T]) -> Self {
        Self::by_rows(items.len() / C, C, items)
    }
}

impl<T, const R: usize> OMatrix<T, Const<R>, Dyn> {
    fn zeros(cols: usize) -> Self {
        model::build::<Self>((R, cols), |_| ())
    }

    #[alias(repeat)]
    fn from_element(cols: usize, item: T) -> Self {
        Self::tabulate(R, cols, |_, _| item)
    }

    fn identity(cols: usize) -> Self {
        Self::diagonal_of(R, cols, |_| 1.0)
    }

    fn from_diagonal_element(cols: usize, item: T) -> Self {
        Self::diagonal_of(R, cols, |_| item)
    }

    fn from_fn(cols: usize, item: impl FnMut(usize, usize) -> T) -> Self {
        Self::tabulate(R, cols, item)
    }

    fn from_iterator(cols: usize, items: impl IntoIterator) -> Self {
        Self::gathered(R, cols, items)
    }

    #[alias(from_vec)]
    fn from_column_slice(items: &[T]) -> Self {
        Self::by_columns(R, items.len() / R, items)
    }

    fn from_row_slice(items: &[T]) -> Self {
        Self::by_rows(R, items.len() / R, items)
    }
}

impl<T> DMatrix<T> {
    fn zeros(rows: usize, cols: usize) -> Self {
        model::build::<Self>((rows, cols), |_| ())
    }

    #[alias(repeat)]
    fn from_element(rows: usize, cols: usize, item: T) -> Self {
        Self::tabulate(rows, cols, |_, _| item)
    }

    fn identity(rows: usize, cols: usize) -> Self {
        Self::diagonal_of(rows, cols, |_| 1.0)
    }

    fn from_diagonal_element(rows: usize, cols: usize, item: T) -> Self {
        Self::diagonal_of(rows, cols, |_| item)
    }

    fn from_fn(rows: usize, cols: usize, item: impl FnMut(usize, usize) -> T) -> Self {
        Self::tabulate(rows, cols, item)
    }

    fn from_iterator(rows: usize, cols: usize, items: impl IntoIterator) -> Self {
        Self::gathered(rows, cols, items)
    }

    #[alias(from_vec)]
    fn from_column_slice(rows: usize, cols: usize, items: &[T]) -> Self {
        Self::by_columns(rows, cols, items)
    }

    fn from_row_slice(rows: usize, cols: usize, items: &[T]) -> Self {
        Self::by_rows(rows, cols, items)
    }
}

impl<T, const R: usize, const C: usize> SMatrix<T, R, C> {
    #[variadic]
    fn new<const N: usize>(items: [T; N]) -> Self {
        Self::tabulate(R, C, |row, col| items[row * C + col])
    }

    fn zero() -> Self {
        Self::zeros()
    }

    fn ith(axis: usize, item: T) -> Self {
        model::build::<Self>((R, C), |out| out[axis] = item)
    }

    fn x() -> Self {
        Self::ith(0, 1.0)
    }

    fn y() -> Self {
        Self::ith(1, 1.0)
    }

    fn z() -> Self {
        Self::ith(2, 1.0)
    }

    fn x_axis() -> Unit<Self> {
        Unit::new_unchecked(Self::x())
    }

    fn y_axis() -> Unit<Self> {
        Unit::new_unchecked(Self::y())
    }

    fn z_axis() -> Unit<Self> {
        Unit::new_unchecked(Self::z())
    }
}

impl<T, const R: usize, const C: usize> From for SMatrix<T, R, C> {
    fn from(columns: &[[T; R]; C]) -> Self {
        Self::tabulate(R, C, |row, col| columns[col][row])
    }

    fn from<const N: usize>(items: &[T; N]) -> Self {
        Self::by_columns(R, C, items)
    }
}

impl<T> From for DVector<T> {
    fn from(items: &Vec<T>) -> Self {
        Self::from_vec(items)
    }
}

impl<T, R, C> From for OMatrix<T, R, C> {
    fn from(view: &View<T, R, C>) -> Self {
        view.into_owned()
    }
}

impl<T, const N: usize> From for [T; N] {
    fn from(vector: &SVector<T, N>) -> Self {
        std::array::from_fn(|k| vector.items[k])
    }
}

pub fn vector<T, const N: usize>(items: [T; N]) -> SVector<T, N> {
    SVector::<T, N>::by_columns(N, 1, &items)
}

pub fn dvector<T>(items: &[T]) -> DVector<T> {
    DVector::<T>::from_vec(items)
}

pub fn matrix<T, const R: usize, const C: usize>(rows: [[T; C]; R]) -> SMatrix<T, R, C> {
    SMatrix::<T, R, C>::tabulate(R, C, |row, col| rows[row][col])
}

pub fn dmatrix<T, const R: usize, const C: usize>(rows: [[T; C]; R]) -> DMatrix<T> {
    DMatrix::<T>::tabulate(R, C, |row, col| rows[row][col])
}

impl<T, R, C> View<T, R, C> {
    fn over(items: &[T], rows: usize, cols: usize) -> Self {
        assert!(items.len() >= rows * cols, "the items do not fill the matrix");
        View { grid: items, start: 0, rows, cols, down: 1, across: rows }
    }

    fn from_slice(items: &[T]) -> Self {
        Self::over(items, R::value(), C::value())
    }

    fn from_slice(items: &[T], rows: usize) -> Self {
        Self::over(items, rows, 1)
    }

    fn from_slice(items: &[T], rows: usize, cols: usize) -> Self {
        Self::over(items, rows, cols)
    }
}
