// Sums and products. Their values come from ndarray itself, whose order of operations depends on memory.

impl<T, const N: usize> View<T, N> {
    fn sum_of(&self, term: impl Fn(&[usize; N]) -> T) -> T {
        let mut sum = 0.0;
        self.shape.each(|index| sum += term(index));
        sum
    }

    fn total(&self) -> T {
        self.sum_of(|index| *self.at(index))
    }

    fn sum(&self) -> T {
        model::tied(__rt::ndarray::sum(self.part()), self.total())
    }

    fn product(&self) -> T {
        let mut product = 1.0;
        self.shape.each(|index| product *= self.at(index));
        model::tied(__rt::ndarray::product(self.part()), product)
    }

    fn mean(&self) -> Option<T> {
        (self.len() > 0).then(|| self.sum() / self.len() as T)
    }

    fn var(&self, lost: T) -> T {
        let mean = self.total() / self.len() as T;
        let squares = self.sum_of(|index| (self.at(index) - mean) * (self.at(index) - mean));
        model::tied(__rt::ndarray::variance(self.part(), lost), squares / (self.len() as T - lost))
    }

    fn std(&self, lost: T) -> T {
        self.var(lost).norm_root()
    }

    fn sum_axis(&self, axis: Axis) -> impl Sized {
        let (exact, order): (Vec<T>, usize) = __rt::ndarray::sum_axis(self.part(), axis.0);
        let shape = self.shape.without(axis.0);
        tabulate(shape, order, |index| {
            model::tied(exact[shape.position(index)], self.lane(axis.0, index).total())
        })
    }

    /// Welford's recurrence.
    fn var_axis(&self, axis: Axis, lost: T) -> impl Sized {
        let count = self.len_of(axis) as T;
        assert!(!(lost < 0.0 || lost > count), "more degrees of freedom are lost than there are");
        tabulate(self.shape.without(axis.0), 0, |index| {
            let (mut mean, mut squares): (T, T) = (0.0, 0.0);
            for (k, &item) in self.lane(axis.0, index).iter().enumerate() {
                let step = item - mean;
                mean += step / (k + 1) as T;
                squares = (item - mean).mul_add(step, squares);
            }
            squares / (count - lost)
        })
    }

    fn std_axis(&self, axis: Axis, lost: T) -> impl Sized {
        self.var_axis(axis, lost).itemwise(|item| item.norm_root())
    }

    fn mean_axis(&self, axis: Axis) -> impl Sized {
        (self.len_of(axis) > 0).then(|| self.sum_axis(axis) / self.len_of(axis) as T)
    }
}

impl<T> View<T, 1> {
    fn inner(&self, rhs: &View<T, 1>) -> T {
        self.sum_of(|index| self.at(index) * rhs.at(index))
    }

    fn dot(&self, rhs: &View<T, 1>) -> T {
        model::tied(__rt::ndarray::inner(self.part(), rhs.part()), self.inner(rhs))
    }

    fn dot(&self, rhs: &View<T, 2>) -> Array1<T> {
        rhs.t().dot(self)
    }
}

impl<T> View<T, 2> {
    fn dot(&self, rhs: &View<T, 1>) -> Array1<T> {
        let exact: Vec<T> = __rt::ndarray::apply(self.part(), rhs.part());
        tabulate([self.nrows()], 0, |row| model::tied(exact[row[0]], self.lane(1, row).inner(rhs)))
    }

    fn transposed_layout(&self) -> [usize; 3] {
        [self.start, self.strides[1], self.strides[0]]
    }

    /// Row by row, a product is that of the transposes in the other order, column by column.
    fn dot(&self, rhs: &View<T, 2>) -> Array2<T> {
        assert!(self.ncols() == rhs.nrows(), "the shapes of two factors do not fit");
        let sizes = [rhs.ncols(), self.ncols(), self.nrows()];
        let is_direct: bool = __rt::ndarray::is_direct(self.part());
        let items = if is_direct && __rt::ndarray::is_direct(rhs.part()) {
            let plan = [rhs.transposed_layout(), self.transposed_layout(), sizes];
            product_in_place(&rhs.grid.items[..], &self.grid.items[..], plan)
        } else {
            product(&rhs.packed(), &self.packed(), sizes, [false, false])
        };
        let shape = [self.nrows(), rhs.ncols()];
        tabulate(shape, __rt::ndarray::order_of_product(self.part(), rhs.part()), |index| {
            items[shape.position(index)]
        })
    }
}

fn multiply<T>(target: &mut [T], layout: [usize; 3], a: &[T], b: &[T], plan: [[usize; 3]; 3], adds: bool) {
    __rt::ndarray::multiply(target, layout, a, b, plan, adds);
}
