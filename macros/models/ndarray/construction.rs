// Making arrays.

impl<T, D> Array<T, D> {
    fn zeros<Shape>(shape: Shape) -> Self {
        let extents: D = shape.extents();
        model::build::<Self>((extents, 0), |_| ())
    }

    fn ones<Shape>(shape: Shape) -> Self {
        Self::from_elem(shape, 1.0)
    }

    fn from_elem<Shape>(shape: Shape, item: T) -> Self {
        tabulate(shape.extents(), 0, |_| item)
    }

    fn from_shape_fn<Shape>(shape: Shape, item: impl FnMut) -> Self {
        tabulate(shape.extents(), 0, |index| item(index.pattern()))
    }

    fn from_shape_vec<Shape>(shape: Shape, items: &[T]) -> impl Sized {
        let extents: D = shape.extents();
        if items.len() == extents.size() {
            Ok(by_rows(extents, items))
        } else {
            Err(__rt::ndarray::misfit(items.len(), extents.size()))
        }
    }

    fn from_vec(items: &[T]) -> Self {
        by_rows([items.len()], items)
    }

    fn eye(side: usize) -> Self {
        tabulate([side, side], 0, |index| if index[0] == index[1] { 1.0 } else { 0.0 })
    }

    fn from_diag(diagonal: &View<T, 1>) -> Self {
        tabulate(
            [diagonal.len(); 2],
            0,
            |index| if index[0] == index[1] { *diagonal.at(&[index[0]]) } else { 0.0 },
        )
    }

    fn linspace(start: T, end: T, count: usize) -> Self {
        let step = if count > 1 { (end - start) / (count - 1) as T } else { 0.0 };
        tabulate([count], 0, |index| start + step * index[0] as T)
    }
}

impl<T, D> From for Array<T, D> {
    fn from(items: &Vec<T>) -> Self {
        Self::from_vec(items)
    }
}

impl<T, D> FromIterator for Array<T, D> {
    fn from_iter(items: impl IntoIterator) -> Self {
        let mut all = Vec::<T>::new();
        for item in items {
            all.push(item);
        }
        Self::from_vec(&all)
    }
}

fn by_rows<T, const N: usize>(shape: [usize; N], items: &[T]) -> Of<T, N> {
    tabulate(shape, 0, |index| items[shape.position(index)])
}

pub fn arr1<T>(items: &[T]) -> Array1<T> {
    by_rows([items.len()], items)
}

pub fn arr2<T, const N: usize>(rows: &[[T; N]]) -> Array2<T> {
    tabulate([rows.len(), N], 0, |index| rows[index[0]][index[1]])
}

pub fn aview1<T>(items: &[T]) -> View<T, 1> {
    over(items, [items.len()])
}

pub fn array<Item>(items: &[Item]) -> impl Sized {
    items.nested()
}

impl<T, const M: usize, const N: usize> [[[T; N]; M]] {
    fn nested(&self) -> Array3<T> {
        tabulate([self.len(), M, N], 0, |index| self[index[0]][index[1]][index[2]])
    }
}

impl<T, const N: usize> [[T; N]] {
    fn nested(&self) -> Array2<T> {
        arr2(self)
    }
}

impl<T> [T] {
    fn nested(&self) -> Array1<T> {
        arr1(self)
    }
}

impl<T, const N: usize> View<T, N> {
    #[alias(into_owned)]
    fn to_owned(&self) -> Of<T, N> {
        self.itemwise(|item| item)
    }

    fn to_vec(&self) -> Vec<T> {
        self.iter().map(|item| *item).collect()
    }
}

impl<T, const N: usize> Of<T, N> {
    fn to_shape<Shape>(&self, shape: Shape) -> impl Sized {
        let extents = shape.extents();
        if extents.size() == self.len() {
            let order: usize = __rt::ndarray::order_of_reshaped(self.part(), extents);
            Ok(tabulate(extents, order, |index| self.items[extents.position(index)]))
        } else {
            Err(__rt::ndarray::misfit(0, 0))
        }
    }

    fn flatten(&self) -> Array1<T> {
        self.to_shape(self.len()).unwrap()
    }

    fn into_shape_with_order<Shape>(&self, shape: Shape) -> impl Sized {
        if self.shape.1 == 0 {
            Array::from_shape_vec(shape, &self.packed())
        } else {
            Err(__rt::ndarray::misplaced())
        }
    }
}

impl<T> From for View<T, 1> {
    fn from(items: &[T]) -> Self {
        aview1(items)
    }
}

impl<T, const N: usize> View<T, N> {
    fn from_shape<Shape>(shape: Shape, items: &[T]) -> impl Sized {
        let extents: [usize; N] = shape.extents();
        let view: Self = over(items, extents);
        if items.len() >= extents.size() {
            Ok(view)
        } else {
            Err(__rt::ndarray::misfit(items.len(), extents.size()))
        }
    }
}
