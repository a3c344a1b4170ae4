// Operators, and what works item by item.

impl<T, R, C> View<T, R, C> {
    fn map<U>(&self, map: impl FnMut(T) -> U) -> OMatrix<U, R, C> {
        self.map_with_location(|_, _, item| map(item))
    }

    fn map_with_location<U>(&self, map: impl FnMut(usize, usize, T) -> U) -> OMatrix<U, R, C> {
        OMatrix::<U, R, C>::tabulate(self.rows, self.cols, |row, col| map(row, col, *self.at(row, col)))
    }

    fn zip_map<T2, R2, C2, U>(
        &self,
        rhs: &View<T2, R2, C2>,
        map: impl FnMut(T, T2) -> U,
    ) -> OMatrix<U, R, C> {
        self.check_shape(rhs);
        self.map_with_location(|row, col, item| map(item, *rhs.at(row, col)))
    }

    fn apply(&mut self, change: impl FnMut(&mut T)) {
        self.each(|row, col| change(self.at(row, col)));
    }

    fn zip_apply<T2, R2, C2>(&mut self, rhs: &View<T2, R2, C2>, change: impl FnMut(&mut T, T2)) {
        self.check_shape(rhs);
        self.each(|row, col| change(self.at(row, col), *rhs.at(row, col)));
    }

    /// As `zip_map`, with the extents that either type fixes.
    fn combined<R2, C2>(&self, rhs: &View<T, R2, C2>, map: impl Fn(T, T) -> T) -> impl Sized {
        self.check_shape(rhs);
        let item = |row, col| map(*self.at(row, col), *rhs.at(row, col));
        if R::is_fixed() {
            if C::is_fixed() {
                OMatrix::<T, R, C>::tabulate(self.rows, self.cols, item)
            } else {
                OMatrix::<T, R, C2>::tabulate(self.rows, self.cols, item)
            }
        } else if C::is_fixed() {
            OMatrix::<T, R2, C>::tabulate(self.rows, self.cols, item)
        } else {
            OMatrix::<T, R2, C2>::tabulate(self.rows, self.cols, item)
        }
    }

    fn component_mul<R2, C2>(&self, rhs: &View<T, R2, C2>) -> impl Sized {
        self.combined(rhs, |a, b| a * b)
    }

    fn component_div<R2, C2>(&self, rhs: &View<T, R2, C2>) -> impl Sized {
        self.combined(rhs, |a, b| a / b)
    }

    fn component_mul_assign<R2, C2>(&mut self, rhs: &View<T, R2, C2>) {
        self.zip_apply(rhs, |a, b| *a *= b);
    }

    fn component_div_assign<R2, C2>(&mut self, rhs: &View<T, R2, C2>) {
        self.zip_apply(rhs, |a, b| *a /= b);
    }

    fn add_scalar(&self, term: T) -> OMatrix<T, R, C> {
        self.map(|item| item + term)
    }

    fn add_scalar_mut(&mut self, term: T) {
        self.apply(|item| *item += term);
    }

    fn scale(&self, factor: T) -> OMatrix<T, R, C> {
        self * factor
    }

    fn unscale(&self, divisor: T) -> OMatrix<T, R, C> {
        self / divisor
    }

    fn abs(&self) -> OMatrix<T, R, C> {
        self.map(|item| item.abs())
    }

    fn inf<R2, C2>(&self, rhs: &View<T, R2, C2>) -> OMatrix<T, R, C> {
        self.zip_map(rhs, |a, b| if a <= b { a } else { b })
    }

    fn sup<R2, C2>(&self, rhs: &View<T, R2, C2>) -> OMatrix<T, R, C> {
        self.zip_map(rhs, |a, b| if a >= b { a } else { b })
    }

    fn cast<U>(&self) -> OMatrix<U, R, C> {
        self.map(|item| item as U)
    }

    fn lerp<R2>(&self, rhs: &View<T, R2, U1>, share: T) -> OMatrix<T, R, C> {
        let mut blend = self.into_owned();
        blend.axpy(share, rhs, 1.0 - share);
        blend
    }

    fn symmetric_part(&self) -> OMatrix<T, C, R> {
        self.transpose().zip_map(self, |a, b| (a + b) * 0.5)
    }

    fn cross<R2, C2>(&self, rhs: &View<T, R2, C2>) -> impl Sized {
        assert!(self.len() == 3, "a cross product needs three components");
        let minor = |a: usize, b: usize| self.nth(a) * rhs.nth(b) - self.nth(b) * rhs.nth(a);
        let mut product = self.combined(rhs, |_, _| 0.0);
        (product.items[0], product.items[1], product.items[2]) = (minor(1, 2), minor(2, 0), minor(0, 1));
        product
    }

    fn perp<R2, C2>(&self, rhs: &View<T, R2, C2>) -> T {
        self.check_shape(rhs);
        assert!(self.rows == 2 && self.cols == 1, "a perpendicular product needs two components");
        self.nth(0) * rhs.nth(1) - self.nth(1) * rhs.nth(0)
    }

    fn cross_matrix(&self) -> Matrix3<T> {
        let (x, y, z) = (self[0], self[1], self[2]);
        Matrix3::new(0.0, -z, y, z, 0.0, -x, -y, x, 0.0)
    }

    fn tr_mul<R2, C2>(&self, rhs: &View<T, R2, C2>) -> OMatrix<T, C, C2> {
        assert!(self.rows == rhs.rows, "the shapes of two factors do not fit");
        OMatrix::<T, C, C2>::tabulate(self.cols, rhs.cols, |row, col| self.column(row).dot(&rhs.column(col)))
    }

    /// nalgebra multiplies by blocks if any extent is dynamic, and none is as small as this.
    fn is_small_beside<R2, C2>(&self, rhs: &View<T, R2, C2>) -> bool {
        rhs.cols <= 5 || self.rows <= 5 || self.cols <= 5
    }

    /// A product as a sum of scaled columns.
    fn times<R2, C2>(&self, rhs: &View<T, R2, C2>) -> OMatrix<T, R, C2> {
        let rows = self.rows;
        model::build::<OMatrix<T, R, C2>>((rows, rhs.cols), |out| {
            for col in 0..rhs.cols {
                if self.cols > 0 {
                    for row in 0..rows {
                        out.items[row + col * rows] = self.at(row, 0) * rhs.at(0, col);
                    }
                }
                for k in 1..self.cols {
                    let factor = *rhs.at(k, col);
                    for row in 0..rows {
                        out.items[row + col * rows] += self.at(row, k) * factor;
                    }
                }
            }
        })
    }
}

impl<T, R, C> Neg for View<T, R, C> {
    fn neg(&self) -> OMatrix<T, R, C> {
        self.map(|item| -item)
    }
}

impl<T, R, C> Add for View<T, R, C> {
    fn add<R2, C2>(&self, rhs: &View<T, R2, C2>) -> impl Sized {
        self.combined(rhs, |a, b| a + b)
    }
}

impl<T, R, C> Sub for View<T, R, C> {
    fn sub<R2, C2>(&self, rhs: &View<T, R2, C2>) -> impl Sized {
        self.combined(rhs, |a, b| a - b)
    }
}

impl<T, R, C> Mul for View<T, R, C> {
    fn mul(&self, factor: T) -> OMatrix<T, R, C> {
        self.map(|item| item * factor)
    }

    fn mul(factor: T, rhs: &Self) -> OMatrix<T, R, C> {
        rhs * factor
    }

    fn mul<R2, C2>(&self, rhs: &View<T, R2, C2>) -> OMatrix<T, R, C2> {
        assert!(self.cols == rhs.rows, "the shapes of two factors do not fit");
        if R::is_fixed() && C::is_fixed() && R2::is_fixed() && C2::is_fixed() || self.is_small_beside(rhs) {
            self.times(rhs)
        } else {
            let plan = [self.layout(), rhs.layout(), [self.rows, self.cols, rhs.cols]];
            let items = product_in_place(&self.grid.items[..], &rhs.grid.items[..], plan);
            OMatrix::<T, R, C2>::by_columns(self.rows, rhs.cols, &items)
        }
    }
}

fn multiply<T>(target: &mut [T], layout: [usize; 3], a: &[T], b: &[T], plan: [[usize; 3]; 3], adds: bool) {
    __rt::nalgebra::multiply(target, layout, a, b, plan, adds);
}

impl<T, R, C> Div for View<T, R, C> {
    fn div(&self, divisor: T) -> OMatrix<T, R, C> {
        self.map(|item| item / divisor)
    }
}

impl<T, R, C> AddAssign for View<T, R, C> {
    fn add_assign<R2, C2>(&mut self, rhs: &View<T, R2, C2>) {
        self.zip_apply(rhs, |a, b| *a += b);
    }
}

impl<T, R, C> SubAssign for View<T, R, C> {
    fn sub_assign<R2, C2>(&mut self, rhs: &View<T, R2, C2>) {
        self.zip_apply(rhs, |a, b| *a -= b);
    }
}

impl<T, R, C> MulAssign for View<T, R, C> {
    #[alias(scale_mut)]
    fn mul_assign(&mut self, factor: T) {
        self.apply(|item| *item *= factor);
    }
}

impl<T, R, C> MulAssign for OMatrix<T, R, C> {
    fn mul_assign<R2>(&mut self, rhs: &OMatrix<T, R2, C>) {
        *self = &*self * rhs;
    }
}

impl<T, R, C> DivAssign for View<T, R, C> {
    #[alias(unscale_mut)]
    fn div_assign(&mut self, divisor: T) {
        self.apply(|item| *item /= divisor);
    }
}

impl<T, const R: usize, const C: usize> Sum for SMatrix<T, R, C> {
    fn sum(terms: impl Iterator) -> Self {
        terms.fold(Self::zeros(), |sum, term| sum + term)
    }
}
