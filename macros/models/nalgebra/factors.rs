// Inverses, determinants, triangular solves, and the Cholesky and LU decompositions.

/// A matrix, with constant factors that the runtime can solve with.
struct Factored<T> {
    matrix: Vec<T>,
    factors: Vec<T>,
    plan: Vec<usize>,
    is_regular: bool,
}

pub struct Cholesky<T, D> {
    parts: Factored<T>,
}

pub struct LU<T, R, C> {
    parts: Factored<T>,
    determinant: T,
}

impl<T> Factored<T> {
    fn side(&self) -> usize {
        self.plan[0]
    }

    fn solve<R, C>(&self, b: &View<T, R, C>, is_flipped: bool) -> OMatrix<T, R, C> {
        assert!(b.rows == self.side(), "the right-hand side does not fit the matrix");
        let x = solution(&self.matrix, &self.factors, &b.packed(), &self.plan, is_flipped);
        OMatrix::<T, R, C>::by_columns(b.rows, b.cols, &x)
    }

    fn try_solve<R, C>(&self, b: &View<T, R, C>, is_flipped: bool) -> impl Sized {
        assert!(b.rows == self.side(), "the right-hand side does not fit the matrix");
        if self.is_regular || b.cols == 0 { Some(self.solve(b, is_flipped)) } else { None }
    }

    fn identity<D>(&self) -> OMatrix<T, D, D> {
        OMatrix::<T, D, D>::diagonal_of(self.side(), self.side(), |_| 1.0)
    }
}

impl<T, R, C> View<T, R, C> {
    fn minor(&self, left: usize, right: usize) -> T {
        self.at(1, left) * self.at(2, right) - self.at(2, left) * self.at(1, right)
    }

    fn determinant(&self) -> T {
        let side = self.side();
        if R::is(2) {
            self.m11 * self.m22 - self.m21 * self.m12
        } else if R::is(3) {
            self.m11 * self.minor(1, 2) - self.m12 * self.minor(0, 2) + self.m13 * self.minor(0, 1)
        } else {
            determinant_of(&self.packed(), side)
        }
    }

    fn adjugate(&self) -> OMatrix<T, R, C> {
        if R::is(2) {
            OMatrix::<T, R, C>::new(self.m22, -self.m12, -self.m21, self.m11)
        } else {
            let cycle = |above: usize, below: usize, left: usize, right: usize| -> T {
                self.at(above, left) * self.at(below, right) - self.at(above, right) * self.at(below, left)
            };
            OMatrix::<T, R, C>::by_rows(
                3,
                3,
                &[
                    self.minor(1, 2),
                    cycle(2, 0, 1, 2),
                    cycle(0, 1, 1, 2),
                    -self.minor(0, 2),
                    cycle(2, 0, 2, 0),
                    cycle(0, 1, 2, 0),
                    self.minor(0, 1),
                    cycle(2, 0, 0, 1),
                    cycle(0, 1, 0, 1),
                ],
            )
        }
    }

    fn try_inverse(&self) -> Option<OMatrix<T, R, C>> {
        let side = self.side();
        if R::is(2) || R::is(3) {
            let determinant = self.determinant();
            if determinant == 0.0 { None } else { Some(self.adjugate() / determinant) }
        } else {
            let matrix = self.packed();
            let known: Vec<T> = __rt::nalgebra::inverse(stop_gradient(&matrix), side);
            (known.len() == matrix.len())
                .then(|| OMatrix::<T, R, C>::by_columns(side, side, &inverse(&matrix, &known, side)))
        }
    }

    fn triangular(&self, kind: usize) -> Factored<T> {
        let (matrix, side) = (self.packed(), self.side());
        let is_regular = (0..side).all(|k| *self.at(k, k) != 0.0);
        Factored { factors: stop_gradient(matrix.clone()), matrix, plan: vec![side, kind], is_regular }
    }

    fn solve_lower_triangular<R2, C2>(&self, b: &View<T, R2, C2>) -> impl Sized {
        self.lower_triangle().triangular(__rt::nalgebra::LOWER).try_solve(b, false)
    }

    fn solve_upper_triangular<R2, C2>(&self, b: &View<T, R2, C2>) -> impl Sized {
        self.upper_triangle().triangular(__rt::nalgebra::UPPER).try_solve(b, false)
    }

    fn tr_solve_lower_triangular<R2, C2>(&self, b: &View<T, R2, C2>) -> impl Sized {
        self.lower_triangle().triangular(__rt::nalgebra::LOWER).try_solve(b, true)
    }

    fn tr_solve_upper_triangular<R2, C2>(&self, b: &View<T, R2, C2>) -> impl Sized {
        self.upper_triangle().triangular(__rt::nalgebra::UPPER).try_solve(b, true)
    }

    /// The symmetric matrix with this lower triangle, which is all that nalgebra reads of one.
    fn mirrored(&self) -> Vec<T> {
        self.map_with_location(|row, col, _| -> T { *self.at(row.max(col), row.min(col)) }).packed()
    }

    fn cholesky(&self) -> impl Sized {
        let (side, matrix) = (self.side(), self.mirrored());
        let factors: Vec<T> = __rt::nalgebra::cholesky(stop_gradient(&matrix), side);
        let is_regular = factors.len() == matrix.len();
        let parts = Factored { matrix, factors, plan: vec![side, __rt::nalgebra::CHOLESKY], is_regular };
        if is_regular { Some(Cholesky::<T, R> { parts }) } else { None }
    }

    fn lu(&self) -> LU<T, R, C> {
        let (matrix, side) = (self.packed(), self.side());
        let (factors, plan, determinant): (Vec<T>, Vec<usize>, T) =
            __rt::nalgebra::lu(stop_gradient(&matrix), side);
        let is_regular = (0..side).all(|k| factors[k + k * side] != 0.0);
        LU { parts: Factored { matrix, factors, plan, is_regular }, determinant }
    }
}

impl<T, D> Cholesky<T, D> {
    fn new(matrix: &View<T, D, D>) -> impl Sized {
        matrix.cholesky()
    }

    fn solve<R, C>(&self, b: &View<T, R, C>) -> OMatrix<T, R, C> {
        self.parts.solve(b, false)
    }

    fn solve_mut<R, C>(&self, b: &mut View<T, R, C>) {
        b.copy_from(&self.solve(b));
    }

    fn inverse(&self) -> OMatrix<T, D, D> {
        self.solve(&self.parts.identity::<D>())
    }

    #[alias(unpack)]
    fn l(&self) -> OMatrix<T, D, D> {
        let side = self.parts.side();
        OMatrix::<T, D, D>::by_columns(side, side, &root(&self.parts.matrix, &self.parts.factors, side))
    }

    fn determinant(&self) -> T {
        let root = self.l().diagonal().product();
        root * root
    }

    fn ln_determinant(&self) -> T {
        self.l().diagonal().fold(0.0, |sum, item| sum + (item * item).ln())
    }
}

impl<T, R, C> LU<T, R, C> {
    fn new(matrix: &View<T, R, C>) -> Self {
        matrix.lu()
    }

    fn is_invertible(&self) -> bool {
        self.parts.is_regular
    }

    fn solve<R2, C2>(&self, b: &View<T, R2, C2>) -> impl Sized {
        self.parts.try_solve(b, false)
    }

    fn try_inverse(&self) -> impl Sized {
        self.solve(&self.parts.identity::<R>())
    }

    fn determinant(&self) -> T {
        determinant(&self.parts.matrix, self.determinant, self.parts.side())
    }
}
