// Sums, inner products and norms.

impl<T, R, C> View<T, R, C> {
    fn sum_of(&self, term: impl Fn(usize, usize) -> T) -> T {
        let mut sum = 0.0;
        self.each(|row, col| sum += term(row, col));
        sum
    }

    fn sum(&self) -> T {
        self.sum_of(|row, col| *self.at(row, col))
    }

    fn product(&self) -> T {
        self.fold(1.0, |product, item| product * item)
    }

    fn fold<U>(&self, first: U, step: impl FnMut(U, T) -> U) -> U {
        let mut state = first;
        self.each(|row, col| state = step(state, *self.at(row, col)));
        state
    }

    fn mean_of(&self, sum: T) -> T {
        if self.is_empty() { 0.0 } else { sum / self.len() as T }
    }

    fn mean(&self) -> T {
        self.mean_of(self.sum())
    }

    fn variance(&self) -> T {
        let mean = self.mean();
        self.mean_of(self.sum_of(|row, col| (self.at(row, col) - mean) * (self.at(row, col) - mean)))
    }

    fn trace(&self) -> T {
        (0..self.side()).fold(0.0, |sum, k| sum + self.at(k, k))
    }

    fn row_sum(&self) -> OMatrix<T, U1, C> {
        OMatrix::<T, U1, C>::tabulate(1, self.cols, |_, col| self.column(col).sum())
    }

    fn row_mean(&self) -> OMatrix<T, U1, C> {
        OMatrix::<T, U1, C>::tabulate(1, self.cols, |_, col| self.column(col).mean())
    }

    fn row_variance(&self) -> OMatrix<T, U1, C> {
        OMatrix::<T, U1, C>::tabulate(1, self.cols, |_, col| self.column(col).variance())
    }

    fn column_sum(&self) -> OMatrix<T, R, U1> {
        OMatrix::<T, R, U1>::tabulate(self.rows, 1, |row, _| self.row(row).sum())
    }

    fn column_mean(&self) -> OMatrix<T, R, U1> {
        let share = 1.0 / self.cols as T;
        OMatrix::<T, R, U1>::tabulate(self.rows, 1, |row, _| {
            self.row(row).fold(0.0, |sum, item| share * item + sum)
        })
    }

    /// The first of the mapped items that `stays` against all later ones.
    fn extreme(&self, map: impl Fn(T) -> T, stays: impl Fn(T, T) -> bool) -> T {
        let first = if self.is_empty() { 0.0 } else { map(*self.at(0, 0)) };
        self.fold(first, |best, item| if stays(best, map(item)) { best } else { map(item) })
    }

    fn max(&self) -> T {
        self.extreme(|item| item, |best, item| best >= item)
    }

    fn min(&self) -> T {
        self.extreme(|item| item, |best, item| best <= item)
    }

    fn amax(&self) -> T {
        self.extreme(|item| item.abs(), |best, item| best >= item)
    }

    fn amin(&self) -> T {
        self.extreme(|item| item.abs(), |best, item| best <= item)
    }

    /// The first item of a vector that no later one `beats`, and its position.
    fn first_best(&self, beats: impl Fn(T, T) -> bool) -> (usize, T) {
        let position = (1..self.rows).fold(0, |best, k| if beats(self[k], self[best]) { k } else { best });
        (position, self[position])
    }

    fn argmax(&self) -> (usize, T) {
        self.first_best(|item, best| item > best)
    }

    fn argmin(&self) -> (usize, T) {
        self.first_best(|item, best| item < best)
    }

    fn imax(&self) -> usize {
        self.argmax().0
    }

    fn imin(&self) -> usize {
        self.argmin().0
    }

    fn iamax(&self) -> usize {
        self.first_best(|item, best| item.abs() > best.abs()).0
    }

    /// nalgebra has an order of its own for short vectors, and another from eight rows on.
    fn dot<R2, C2>(&self, rhs: &View<T, R2, C2>) -> T {
        self.check_shape(rhs);
        let term = |row: usize, col: usize| -> T { self.at(row, col) * rhs.at(row, col) };
        let is_vector = |rows: usize| (R::is(rows) || R2::is(rows)) && (C::is(1) || C2::is(1));
        if is_vector(2) {
            term(0, 0) + term(1, 0)
        } else if is_vector(3) {
            term(0, 0) + term(1, 0) + term(2, 0)
        } else if is_vector(4) {
            (term(0, 0) + term(2, 0)) + (term(1, 0) + term(3, 0))
        } else if R::is_fixed() && self.rows < 8 {
            self.sum_of(term)
        } else {
            model::tied(__rt::nalgebra::dot(self.part(), rhs.part()), self.sum_of(term))
        }
    }

    #[alias(magnitude_squared)]
    fn norm_squared(&self) -> T {
        if C::is(1) {
            self.dot(self)
        } else {
            self.column_iter().fold(0.0, |sum, column| sum + column.dot(&column))
        }
    }

    #[alias(magnitude)]
    fn norm(&self) -> T {
        self.norm_squared().norm_root()
    }

    fn lp_norm(&self, power: i32) -> T {
        self.sum_of(|row, col| self.at(row, col).abs().powi(power)).powf((1.0 / power as f64) as T)
    }

    fn metric_distance<R2, C2>(&self, rhs: &View<T, R2, C2>) -> T {
        self.check_shape(rhs);
        self.sum_of(|row, col| {
            (self.at(row, col) - rhs.at(row, col)) * (self.at(row, col) - rhs.at(row, col))
        })
        .norm_root()
    }

    fn normalize(&self) -> OMatrix<T, R, C> {
        self / self.norm()
    }

    fn normalize_mut(&mut self) -> T {
        let norm = self.norm();
        self.unscale_mut(norm);
        norm
    }

    fn try_normalize(&self, least: T) -> impl Sized {
        let norm = self.norm();
        if norm <= least { None } else { Some(self / norm) }
    }

    fn cap_magnitude(&self, most: T) -> OMatrix<T, R, C> {
        let norm = self.norm();
        if norm > most { self * (most / norm) } else { self.into_owned() }
    }

    fn angle<R2, C2>(&self, rhs: &View<T, R2, C2>) -> T {
        let (inner, own, other) = (self.dot(rhs), self.norm(), rhs.norm());
        if own == 0.0 || other == 0.0 { 0.0 } else { (inner / (own * other)).clamp(-1.0, 1.0).acos() }
    }
}
