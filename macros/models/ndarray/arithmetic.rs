// Operators, which broadcast, and the functions of floats.

impl<T, const N: usize> View<T, N> {
    fn itemwise(&self, map: impl Fn(T) -> T) -> Of<T, N> {
        tabulate(self.shape, self.order(), |index| map(*self.at(index)))
    }

    /// The same items, repeated over the leading axes of `shape` that this lacks.
    fn padded<const M: usize>(&self, shape: &[usize; M]) -> View<T, M> {
        View {
            grid: self.grid,
            start: self.start,
            shape: shape.by_axis(|axis| if axis < M - N { shape[axis] } else { self.shape[axis - (M - N)] }),
            strides: shape.by_axis(|axis| if axis < M - N { 0 } else { self.strides[axis - (M - N)] }),
        }
    }

    /// The same items, repeated over the axes that have only one.
    fn stretched(&self, shape: &[usize; N]) -> View<T, N> {
        assert!(self.can_stretch(shape), "the shapes of two arrays do not fit");
        View {
            shape: *shape,
            strides: shape
                .by_axis(|axis| if self.shape[axis] == shape[axis] { self.strides[axis] } else { 0 }),
            ..*self
        }
    }

    /// ndarray puts the result in an operand that it owns and that is large enough: number `owned`, counting from one.
    fn combined<const M: usize>(
        &self,
        rhs: &View<T, M>,
        owned: usize,
        map: impl Fn(T, T) -> T,
    ) -> impl Sized {
        if N < M {
            self.padded(&rhs.shape).paired(rhs, owned, map)
        } else {
            self.paired(&rhs.padded(&self.shape), owned, map)
        }
    }

    // Equal shapes have a loop of their own, since its strides are known.
    fn paired(&self, rhs: &View<T, N>, owned: usize, map: impl Fn(T, T) -> T) -> Of<T, N> {
        let shape =
            self.shape.by_axis(|axis| if self.shape[axis] == 1 { rhs.shape[axis] } else { self.shape[axis] });
        let (left, right) = (self.stretched(&shape), rhs.stretched(&shape));
        let order: usize = __rt::ndarray::order_of_operation(left.part(), right.part(), owned);
        model::build::<Of<T, N>>((shape, order), |out| {
            let fill = |a: &View<T, N>, b: &View<T, N>| {
                shape.each(|index| out.items[shape.position(index)] = map(*a.at(index), *b.at(index)))
            };
            if self.shape.equals(&rhs.shape) { fill(self, rhs) } else { fill(&left, &right) }
        })
    }

    fn update<U, const M: usize>(&mut self, rhs: &View<U, M>, change: impl FnMut(&mut T, U)) {
        let rhs = rhs.padded(&self.shape);
        let visit = |source: &View<U, N>| self.shape.each(|index| change(self.at(index), *source.at(index)));
        if self.shape.equals(&rhs.shape) { visit(&rhs) } else { visit(&rhs.stretched(&self.shape)) }
    }

    fn scaled_add<const M: usize>(&mut self, factor: T, rhs: &View<T, M>) {
        self.update(rhs, |item, term| *item += factor * term);
    }

    fn pow2(&self) -> Of<T, N> {
        self.itemwise(|item| item * item)
    }

    fn powi(&self, exponent: i32) -> Of<T, N> {
        self.itemwise(|item| item.powi(exponent))
    }

    fn powf(&self, exponent: T) -> Of<T, N> {
        self.itemwise(|item| item.powf(exponent))
    }

    fn abs(&self) -> Of<T, N> {
        self.itemwise(|item| item.abs())
    }

    fn clamp(&self, least: T, most: T) -> Of<T, N> {
        assert!(least <= most, "the bounds are in the wrong order");
        self.itemwise(|item| item.clamp(least, most))
    }

    fn signum(&self) -> Of<T, N> {
        self.itemwise(|item| item.signum())
    }

    fn recip(&self) -> Of<T, N> {
        self.itemwise(|item| item.recip())
    }

    fn sqrt(&self) -> Of<T, N> {
        self.itemwise(|item| item.sqrt())
    }

    fn cbrt(&self) -> Of<T, N> {
        self.itemwise(|item| item.cbrt())
    }

    fn exp(&self) -> Of<T, N> {
        self.itemwise(|item| item.exp())
    }

    fn exp2(&self) -> Of<T, N> {
        self.itemwise(|item| item.exp2())
    }

    fn exp_m1(&self) -> Of<T, N> {
        self.itemwise(|item| item.exp_m1())
    }

    fn ln(&self) -> Of<T, N> {
        self.itemwise(|item| item.ln())
    }

    fn log2(&self) -> Of<T, N> {
        self.itemwise(|item| item.log2())
    }

    fn log10(&self) -> Of<T, N> {
        self.itemwise(|item| item.log10())
    }

    fn ln_1p(&self) -> Of<T, N> {
        self.itemwise(|item| item.ln_1p())
    }

    fn sin(&self) -> Of<T, N> {
        self.itemwise(|item| item.sin())
    }

    fn cos(&self) -> Of<T, N> {
        self.itemwise(|item| item.cos())
    }

    fn tan(&self) -> Of<T, N> {
        self.itemwise(|item| item.tan())
    }

    fn asin(&self) -> Of<T, N> {
        self.itemwise(|item| item.asin())
    }

    fn acos(&self) -> Of<T, N> {
        self.itemwise(|item| item.acos())
    }

    fn atan(&self) -> Of<T, N> {
        self.itemwise(|item| item.atan())
    }

    fn sinh(&self) -> Of<T, N> {
        self.itemwise(|item| item.sinh())
    }

    fn cosh(&self) -> Of<T, N> {
        self.itemwise(|item| item.cosh())
    }

    fn tanh(&self) -> Of<T, N> {
        self.itemwise(|item| item.tanh())
    }
}

impl<T, const N: usize> Neg for View<T, N> {
    fn neg(&self) -> Of<T, N> {
        self.itemwise(|item| -item)
    }
}

impl<T, const N: usize> Add for View<T, N> {
    fn add(&self, rhs: T) -> Of<T, N> {
        self.itemwise(|item| item + rhs)
    }

    fn add(lhs: T, rhs: &Self) -> Of<T, N> {
        rhs.itemwise(|item| lhs + item)
    }

    fn add<const M: usize>(lhs: Of<T, N>, rhs: &View<T, M>) -> impl Sized {
        lhs.combined(rhs, 1, |a, b| a + b)
    }

    fn add<const M: usize>(&self, rhs: Of<T, M>) -> impl Sized {
        self.combined(&rhs, 2, |a, b| a + b)
    }

    fn add<const M: usize>(&self, rhs: &View<T, M>) -> impl Sized {
        self.combined(rhs, 0, |a, b| a + b)
    }
}

impl<T, const N: usize> AddAssign for View<T, N> {
    fn add_assign(&mut self, rhs: T) {
        self.shape.each(|index| *self.at(index) += rhs);
    }

    fn add_assign<const M: usize>(&mut self, rhs: &View<T, M>) {
        self.update(rhs, |a, b| *a += b);
    }
}

impl<T, const N: usize> Sub for View<T, N> {
    fn sub(&self, rhs: T) -> Of<T, N> {
        self.itemwise(|item| item - rhs)
    }

    fn sub(lhs: T, rhs: &Self) -> Of<T, N> {
        rhs.itemwise(|item| lhs - item)
    }

    fn sub<const M: usize>(lhs: Of<T, N>, rhs: &View<T, M>) -> impl Sized {
        lhs.combined(rhs, 1, |a, b| a - b)
    }

    fn sub<const M: usize>(&self, rhs: Of<T, M>) -> impl Sized {
        self.combined(&rhs, 2, |a, b| a - b)
    }

    fn sub<const M: usize>(&self, rhs: &View<T, M>) -> impl Sized {
        self.combined(rhs, 0, |a, b| a - b)
    }
}

impl<T, const N: usize> SubAssign for View<T, N> {
    fn sub_assign(&mut self, rhs: T) {
        self.shape.each(|index| *self.at(index) -= rhs);
    }

    fn sub_assign<const M: usize>(&mut self, rhs: &View<T, M>) {
        self.update(rhs, |a, b| *a -= b);
    }
}

impl<T, const N: usize> Mul for View<T, N> {
    fn mul(&self, rhs: T) -> Of<T, N> {
        self.itemwise(|item| item * rhs)
    }

    fn mul(lhs: T, rhs: &Self) -> Of<T, N> {
        rhs.itemwise(|item| lhs * item)
    }

    fn mul<const M: usize>(lhs: Of<T, N>, rhs: &View<T, M>) -> impl Sized {
        lhs.combined(rhs, 1, |a, b| a * b)
    }

    fn mul<const M: usize>(&self, rhs: Of<T, M>) -> impl Sized {
        self.combined(&rhs, 2, |a, b| a * b)
    }

    fn mul<const M: usize>(&self, rhs: &View<T, M>) -> impl Sized {
        self.combined(rhs, 0, |a, b| a * b)
    }
}

impl<T, const N: usize> MulAssign for View<T, N> {
    fn mul_assign(&mut self, rhs: T) {
        self.shape.each(|index| *self.at(index) *= rhs);
    }

    fn mul_assign<const M: usize>(&mut self, rhs: &View<T, M>) {
        self.update(rhs, |a, b| *a *= b);
    }
}

impl<T, const N: usize> Div for View<T, N> {
    fn div(&self, rhs: T) -> Of<T, N> {
        self.itemwise(|item| item / rhs)
    }

    fn div(lhs: T, rhs: &Self) -> Of<T, N> {
        rhs.itemwise(|item| lhs / item)
    }

    fn div<const M: usize>(lhs: Of<T, N>, rhs: &View<T, M>) -> impl Sized {
        lhs.combined(rhs, 1, |a, b| a / b)
    }

    fn div<const M: usize>(&self, rhs: Of<T, M>) -> impl Sized {
        self.combined(&rhs, 2, |a, b| a / b)
    }

    fn div<const M: usize>(&self, rhs: &View<T, M>) -> impl Sized {
        self.combined(rhs, 0, |a, b| a / b)
    }
}

impl<T, const N: usize> DivAssign for View<T, N> {
    fn div_assign(&mut self, rhs: T) {
        self.shape.each(|index| *self.at(index) /= rhs);
    }

    fn div_assign<const M: usize>(&mut self, rhs: &View<T, M>) {
        self.update(rhs, |a, b| *a /= b);
    }
}
