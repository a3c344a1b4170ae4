// Shapes, items, views and iterators.

impl<T, R, C> Index for OMatrix<T, R, C> {
    fn index(&self, position: usize) -> &T {
        model::check_index(position, self.len());
        &self.items[position]
    }
}

impl<T, R, C> Index for View<T, R, C> {
    fn index(&self, position: usize) -> &T {
        model::check_index(position, self.len());
        self.nth(position)
    }

    fn index(&self, (row, col): (usize, usize)) -> &T {
        model::check_index(row, self.rows);
        model::check_index(col, self.cols);
        self.at(row, col)
    }
}

impl<T, R, C> OMatrix<T, R, C> {
    #[alias(as_mut_slice)]
    fn as_slice(&self) -> &[T] {
        &self.items[..]
    }

    #[alias(iter_mut)]
    fn iter(&self) -> impl Iterator {
        (0..self.len()).map(|position| &self.items[position])
    }
}

impl<T, R, C> IntoIterator for OMatrix<T, R, C> {
    fn into_iter(&self) -> impl Iterator {
        self.iter()
    }
}

impl<T, R, C> IntoIterator for View<T, R, C> {
    fn into_iter(&self) -> impl Iterator {
        self.iter()
    }
}

impl<T, R, C> View<T, R, C> {
    fn nrows(&self) -> usize {
        self.rows
    }

    fn ncols(&self) -> usize {
        self.cols
    }

    fn shape(&self) -> (usize, usize) {
        (self.rows, self.cols)
    }

    fn len(&self) -> usize {
        self.rows * self.cols
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn is_square(&self) -> bool {
        self.rows == self.cols
    }

    fn nth(&self, position: usize) -> &T {
        if C::is(1) {
            self.at(position, 0)
        } else if R::is(1) {
            self.at(0, position)
        } else {
            self.at(position % self.rows, position / self.rows)
        }
    }

    #[alias(iter_mut)]
    fn iter(&self) -> impl Iterator {
        (0..self.len()).map(|position| self.nth(position))
    }

    #[alias(column_iter_mut)]
    fn column_iter(&self) -> impl Iterator {
        (0..self.cols).map(|col| self.column(col))
    }

    #[alias(row_iter_mut)]
    fn row_iter(&self) -> impl Iterator {
        (0..self.rows).map(|row| self.row(row))
    }

    fn block<R2, C2>(&self, row: usize, col: usize, rows: usize, cols: usize) -> View<T, R2, C2> {
        model::check_range(row, row + rows, self.rows);
        model::check_range(col, col + cols, self.cols);
        View { start: self.start + row * self.down + col * self.across, rows, cols, ..*self }
    }

    #[alias(as_view_mut)]
    fn as_view(&self) -> View<T, R, C> {
        View { ..*self }
    }

    #[alias(column_mut)]
    fn column(&self, col: usize) -> View<T, R, U1> {
        self.block(0, col, self.rows, 1)
    }

    #[alias(row_mut)]
    fn row(&self, row: usize) -> View<T, U1, C> {
        self.block(row, 0, 1, self.cols)
    }

    #[alias(columns_mut)]
    fn columns(&self, col: usize, cols: usize) -> View<T, R, Dyn> {
        self.block(0, col, self.rows, cols)
    }

    #[alias(rows_mut)]
    fn rows(&self, row: usize, rows: usize) -> View<T, Dyn, C> {
        self.block(row, 0, rows, self.cols)
    }

    #[alias(fixed_columns_mut)]
    fn fixed_columns<const N: usize>(&self, col: usize) -> View<T, R, Const<N>> {
        self.block(0, col, self.rows, N)
    }

    #[alias(fixed_rows_mut)]
    fn fixed_rows<const N: usize>(&self, row: usize) -> View<T, Const<N>, C> {
        self.block(row, 0, N, self.cols)
    }

    #[alias(view_mut)]
    fn view(&self, (row, col): (usize, usize), (rows, cols): (usize, usize)) -> View<T, Dyn, Dyn> {
        self.block(row, col, rows, cols)
    }

    #[alias(fixed_view_mut)]
    fn fixed_view<const M: usize, const N: usize>(
        &self,
        row: usize,
        col: usize,
    ) -> View<T, Const<M>, Const<N>> {
        self.block(row, col, M, N)
    }

    #[alias(clone_owned)]
    fn into_owned(&self) -> OMatrix<T, R, C> {
        self.map(|item| item)
    }

    fn transpose(&self) -> OMatrix<T, C, R> {
        OMatrix::<T, C, R>::tabulate(self.cols, self.rows, |row, col| *self.at(col, row))
    }

    fn diagonal(&self) -> OMatrix<T, R, U1> {
        OMatrix::<T, R, U1>::tabulate(self.side(), 1, |k, _| *self.at(k, k))
    }

    fn lower_triangle(&self) -> OMatrix<T, R, C> {
        self.map_with_location(|row, col, item| if row >= col { item } else { 0.0 })
    }

    fn upper_triangle(&self) -> OMatrix<T, R, C> {
        self.map_with_location(|row, col, item| if row <= col { item } else { 0.0 })
    }

    fn xy(&self) -> Vector2<T> {
        Vector2::new(self[0], self[1])
    }

    fn xyz(&self) -> Vector3<T> {
        Vector3::new(self[0], self[1], self[2])
    }

    fn fill(&mut self, item: T) {
        self.apply(|slot| *slot = item);
    }

    fn fill_diagonal(&mut self, item: T) {
        (0..self.rows.min(self.cols)).for_each(|k| *self.at(k, k) = item);
    }

    fn copy_from<R2, C2>(&mut self, source: &View<T, R2, C2>) {
        self.zip_apply(source, |slot, item| *slot = item);
    }

    fn copy_from_slice(&mut self, items: &[T]) {
        assert!(items.len() == self.len(), "the items do not fill the matrix");
        self.each(|row, col| *self.at(row, col) = items[row + col * self.rows]);
    }

    fn set_column<R2>(&mut self, col: usize, items: &View<T, R2, U1>) {
        self.column(col).copy_from(items);
    }

    fn set_row<C2>(&mut self, row: usize, items: &View<T, U1, C2>) {
        self.row(row).copy_from(items);
    }
}

impl<T> View<T, U2, U1> {
    fn push(&self, item: T) -> Vector3<T> {
        Vector3::new(self[0], self[1], item)
    }
}

impl<T> View<T, U3, U1> {
    fn push(&self, item: T) -> Vector4<T> {
        Vector4::new(self[0], self[1], self[2], item)
    }
}

impl<T, R, C> Fields for View<T, R, C> {
    fn x(&self) -> &T {
        &self[0]
    }

    fn y(&self) -> &T {
        &self[1]
    }

    fn z(&self) -> &T {
        &self[2]
    }

    fn w(&self) -> &T {
        &self[3]
    }

    fn a(&self) -> &T {
        &self[4]
    }

    fn b(&self) -> &T {
        &self[5]
    }

    fn m11(&self) -> &T {
        self.at(0, 0)
    }

    fn m12(&self) -> &T {
        self.at(0, 1)
    }

    fn m13(&self) -> &T {
        self.at(0, 2)
    }

    fn m14(&self) -> &T {
        self.at(0, 3)
    }

    fn m21(&self) -> &T {
        self.at(1, 0)
    }

    fn m22(&self) -> &T {
        self.at(1, 1)
    }

    fn m23(&self) -> &T {
        self.at(1, 2)
    }

    fn m24(&self) -> &T {
        self.at(1, 3)
    }

    fn m31(&self) -> &T {
        self.at(2, 0)
    }

    fn m32(&self) -> &T {
        self.at(2, 1)
    }

    fn m33(&self) -> &T {
        self.at(2, 2)
    }

    fn m34(&self) -> &T {
        self.at(2, 3)
    }

    fn m41(&self) -> &T {
        self.at(3, 0)
    }

    fn m42(&self) -> &T {
        self.at(3, 1)
    }

    fn m43(&self) -> &T {
        self.at(3, 2)
    }

    fn m44(&self) -> &T {
        self.at(3, 3)
    }
}
