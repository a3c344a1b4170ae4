// Products in place, powers and Kronecker products.

/// BLAS does not read the `old` item if its factor `own` is zero.
fn blended<T>(new: T, own: T, old: T) -> T {
    model::tied(if own == 0.0 { new } else { new + own * old }, new + own * old)
}

impl<T, R, C> View<T, R, C> {
    fn axpy<R2>(&mut self, factor: T, other: &View<T, R2, U1>, own: T) {
        self.zip_apply(other, |item, term| *item = blended(factor * term, own, *item));
    }

    fn gemv<R2, C2, D>(&mut self, factor: T, a: &View<T, R2, C2>, x: &View<T, D, U1>, own: T) {
        assert!(a.cols == x.rows && a.rows == self.rows, "the shapes of two factors do not fit");
        if a.cols == 0 {
            self.apply(|item| *item = model::tied(if own == 0.0 { 0.0 } else { *item * own }, *item * own));
        } else {
            self.zip_apply(&a.column(0), |item, term| *item = blended(factor * term * x[0], own, *item));
        }
        for k in 1..a.cols {
            self.zip_apply(&a.column(k), |item, term| *item += factor * term * x[k]);
        }
    }

    fn gemv_tr<R2, C2, D>(&mut self, factor: T, a: &View<T, R2, C2>, x: &View<T, D, U1>, own: T) {
        assert!(a.rows == x.rows && a.cols == self.rows, "the shapes of two factors do not fit");
        (0..a.cols).for_each(|k| self[k] = blended(factor * a.column(k).dot(x), own, self[k]));
    }

    fn ger<R2, R3>(&mut self, factor: T, x: &View<T, R2, U1>, y: &View<T, R3, U1>, own: T) {
        assert!(x.rows == self.rows && y.rows == self.cols, "the shapes of two factors do not fit");
        (0..self.cols).for_each(|col| self.column(col).axpy(factor * y[col], x, own));
    }

    fn gemm<R2, C2, R3, C3>(&mut self, factor: T, a: &View<T, R2, C2>, b: &View<T, R3, C3>, own: T) {
        assert!(b.cols == self.cols, "the shapes of two factors do not fit");
        if R::is_fixed()
            && C::is_fixed()
            && R2::is_fixed()
            && C2::is_fixed()
            && R3::is_fixed()
            && C3::is_fixed()
            || a.is_small_beside(b)
        {
            (0..self.cols).for_each(|col| self.column(col).gemv(factor, a, &b.column(col), own));
        } else {
            let exact: Vec<T> = __rt::nalgebra::gemm(
                self.part(),
                stop_gradient(factor),
                a.part(),
                b.part(),
                stop_gradient(own),
            );
            let product = a * b;
            self.each(|row, col| {
                let model = factor * product[(row, col)] + own * *self.at(row, col);
                *self.at(row, col) = model::tied(exact[row + col * self.rows], model);
            });
        }
    }

    fn mul_to<R2, C2, R3, C3>(&self, rhs: &View<T, R2, C2>, out: &mut View<T, R3, C3>) {
        out.gemm(1.0, self, rhs, 0.0);
    }

    /// By squaring. An odd power starts from the matrix, and an even one from the identity.
    fn pow(&self, exponent: u32) -> OMatrix<T, R, C> {
        let (mut power, mut square, mut rest) = (self.into_owned(), self.into_owned(), exponent / 2);
        if exponent % 2 == 0 {
            power.fill_with_identity();
        }
        while rest > 0 {
            square = &square * &square;
            if rest % 2 == 1 {
                power = &power * &square;
            }
            rest /= 2;
        }
        power
    }
}

impl<T> View<T, Dyn, Dyn> {
    fn kronecker<R, C>(&self, rhs: &View<T, R, C>) -> DMatrix<T> {
        let mut all = DMatrix::<T>::zeros(self.rows * rhs.rows, self.cols * rhs.cols);
        self.each(|row, col| {
            let mut block = all.view((row * rhs.rows, col * rhs.cols), rhs.shape());
            block.zip_apply(rhs, |slot, item| *slot = self.at(row, col) * item);
        });
        all
    }
}
