// Rows and columns that are exchanged, picked, added or removed.

impl<T, R, C> View<T, R, C> {
    fn swap(&mut self, first: (usize, usize), second: (usize, usize)) {
        (self[first], self[second]) = (self[second], self[first]);
    }

    fn swap_rows(&mut self, first: usize, second: usize) {
        model::check_index(first.max(second), self.rows);
        (0..self.cols).for_each(|col| self.swap((first, col), (second, col)));
    }

    fn swap_columns(&mut self, first: usize, second: usize) {
        model::check_index(first.max(second), self.cols);
        (0..self.rows).for_each(|row| self.swap((row, first), (row, second)));
    }

    fn fill_row(&mut self, row: usize, item: T) {
        self.row(row).fill(item);
    }

    fn fill_column(&mut self, col: usize, item: T) {
        self.column(col).fill(item);
    }

    fn fill_with_identity(&mut self) {
        self.fill(0.0);
        self.fill_diagonal(1.0);
    }

    fn set_diagonal<D>(&mut self, items: &View<T, D, U1>) {
        assert!(items.rows == self.rows.min(self.cols), "the items do not fill the diagonal");
        (0..items.rows).for_each(|k| *self.at(k, k) = *items.at(k, 0));
    }

    fn select_rows(&self, rows: &[usize]) -> OMatrix<T, Dyn, C> {
        rows.iter().for_each(|&row| model::check_index(row, self.rows));
        OMatrix::<T, Dyn, C>::tabulate(rows.len(), self.cols, |row, col| *self.at(rows[row], col))
    }

    fn select_columns(&self, cols: &[usize]) -> OMatrix<T, R, Dyn> {
        cols.iter().for_each(|&col| model::check_index(col, self.cols));
        OMatrix::<T, R, Dyn>::tabulate(self.rows, cols.len(), |row, col| *self.at(row, cols[col]))
    }

    fn remove_rows(&self, first: usize, count: usize) -> OMatrix<T, Dyn, C> {
        model::check_range(first, first + count, self.rows);
        OMatrix::<T, Dyn, C>::tabulate(self.rows - count, self.cols, |row, col| {
            *self.at(if row < first { row } else { row + count }, col)
        })
    }

    fn remove_columns(&self, first: usize, count: usize) -> OMatrix<T, R, Dyn> {
        self.transpose().remove_rows(first, count).transpose()
    }

    fn insert_rows(&self, first: usize, count: usize, item: T) -> OMatrix<T, Dyn, C> {
        model::check_range(0, first, self.rows);
        let mut wider = OMatrix::<T, Dyn, C>::tabulate(self.rows + count, self.cols, |_, _| item);
        self.each(|row, col| wider[(if row < first { row } else { row + count }, col)] = *self.at(row, col));
        wider
    }

    fn insert_columns(&self, first: usize, count: usize, item: T) -> OMatrix<T, R, Dyn> {
        self.transpose().insert_rows(first, count, item).transpose()
    }

    fn resized<R2, C2>(&self, rows: usize, cols: usize, item: T) -> OMatrix<T, R2, C2> {
        OMatrix::<T, R2, C2>::tabulate(rows, cols, |row, col| {
            if row < self.rows && col < self.cols { *self.at(row, col) } else { item }
        })
    }

    fn resize(&self, rows: usize, cols: usize, item: T) -> DMatrix<T> {
        self.resized::<Dyn, Dyn>(rows, cols, item)
    }

    fn fixed_resize<const M: usize, const N: usize>(&self, item: T) -> SMatrix<T, M, N> {
        self.resized::<Const<M>, Const<N>>(M, N, item)
    }
}

impl<T, C> View<T, Dyn, C> {
    fn remove_row(&self, row: usize) -> OMatrix<T, Dyn, C> {
        self.remove_rows(row, 1)
    }

    fn insert_row(&self, row: usize, item: T) -> OMatrix<T, Dyn, C> {
        self.insert_rows(row, 1, item)
    }
}

impl<T, R> View<T, R, Dyn> {
    fn remove_column(&self, col: usize) -> OMatrix<T, R, Dyn> {
        self.remove_columns(col, 1)
    }

    fn insert_column(&self, col: usize, item: T) -> OMatrix<T, R, Dyn> {
        self.insert_columns(col, 1, item)
    }
}

impl<T> View<T, Dyn, U1> {
    fn push(&self, item: T) -> DVector<T> {
        self.insert_row(self.rows, item)
    }
}
