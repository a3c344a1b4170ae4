// Shapes, items, views and iterators.

/// The views across one axis, as `Zip` takes them.
struct Along<T, const N: usize> {
    view: View<T, N>,
    axis: usize,
}

/// The views of one size that start at each of the `corners`.
struct Windows<T, const N: usize> {
    corners: View<T, N>,
    size: [usize; N],
}

impl<T, const N: usize> Index for View<T, N> {
    fn index<At>(&self, at: At) -> &T {
        let index: [usize; N] = at.extents();
        model::unrolled(N, |axis| model::check_index(index[axis], self.shape[axis]));
        self.at(&index)
    }
}

impl<T, const N: usize> Of<T, N> {
    #[alias(iter_mut)]
    fn iter(&self) -> impl Iterator {
        (0..self.len()).map(|position| &self.items[position])
    }

    #[alias(as_slice_mut)]
    fn as_slice(&self) -> impl Sized {
        if self.shape.1 == 0 { Some(&self.items[..]) } else { None }
    }

    fn reversed_axes(&self) -> Self {
        self.t().to_owned()
    }

    fn permuted_axes<Axes>(&self, axes: Axes) -> Self {
        self.view().permuted_axes(axes).to_owned()
    }

    fn insert_axis(&self, axis: Axis) -> impl Sized {
        self.view().insert_axis(axis).to_owned()
    }
}

impl<T, const N: usize> IntoIterator for Of<T, N> {
    fn into_iter(self) -> impl Iterator {
        (0..self.len()).map(|position| self.items[position])
    }

    fn into_iter(&self) -> impl Iterator {
        self.iter()
    }
}

impl<T, const N: usize> IntoIterator for View<T, N> {
    fn into_iter(&self) -> impl Iterator {
        self.iter()
    }
}

impl<T, const N: usize> IntoIterator for Along<T, N> {
    fn into_iter(&self) -> impl Iterator {
        self.view.axis_iter(Axis(self.axis))
    }
}

impl<T, const N: usize> IntoIterator for Windows<T, N> {
    fn into_iter(&self) -> impl Iterator {
        (0..self.corners.len()).map(|position| self.at(&self.corners.unravelled(position)))
    }
}

impl<T, const N: usize> View<T, N> {
    fn len(&self) -> usize {
        self.shape.size()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn ndim(&self) -> usize {
        N
    }

    fn dim(&self) -> impl Sized {
        self.shape.pattern()
    }

    fn raw_dim(&self) -> Dim<N> {
        Dim { extents: self.shape }
    }

    fn shape(&self) -> &[usize] {
        &self.shape
    }

    fn nrows(&self) -> usize {
        self.shape[0]
    }

    fn ncols(&self) -> usize {
        self.shape[1]
    }

    fn len_of(&self, axis: Axis) -> usize {
        model::check_index(axis.0, N);
        self.shape[axis.0]
    }

    fn unravelled(&self, position: usize) -> [usize; N] {
        let strides = self.shape.standard_strides();
        if N == 1 {
            [position]
        } else {
            self.shape.by_axis(|axis| position / strides[axis] % self.shape[axis])
        }
    }

    #[alias(iter_mut)]
    fn iter(&self) -> impl Iterator {
        (0..self.len()).map(|position| self.at(&self.unravelled(position)))
    }

    #[alias(indexed_iter_mut)]
    fn indexed_iter(&self) -> impl Iterator {
        (0..self.len())
            .map(|position| self.unravelled(position))
            .map(|index| (index.pattern(), self.at(&index)))
    }

    #[alias(view_mut, reborrow)]
    fn view(&self) -> View<T, N> {
        View { ..*self }
    }

    #[alias(reversed_axes)]
    fn t(&self) -> View<T, N> {
        View {
            shape: self.shape.by_axis(|axis| self.shape[N - 1 - axis]),
            strides: self.shape.by_axis(|axis| self.strides[N - 1 - axis]),
            ..*self
        }
    }

    fn permuted_axes<Axes>(&self, axes: Axes) -> View<T, N> {
        let axes: [usize; N] = axes.extents();
        model::unrolled(N, |axis| assert!(axes.contains(&axis), "an axis is not listed"));
        View {
            shape: axes.by_axis(|k| self.shape[axes[k]]),
            strides: axes.by_axis(|k| self.strides[axes[k]]),
            ..*self
        }
    }

    #[alias(get_mut)]
    fn get<At>(&self, at: At) -> impl Sized {
        let (index, mut is_inside): ([usize; N], _) = (at.extents(), true);
        model::unrolled(N, |axis| is_inside &= index[axis] < self.shape[axis]);
        is_inside.then(|| self.at(&index))
    }

    #[alias(first_mut)]
    fn first(&self) -> impl Sized {
        self.get([0usize; N])
    }

    #[alias(last_mut)]
    fn last(&self) -> impl Sized {
        self.get(self.shape.by_axis(|axis| self.shape[axis].saturating_sub(1)))
    }

    fn swap<At>(&mut self, first: At, second: At) {
        (self[first], self[second]) = (self[second], self[first]);
    }

    fn can_stretch(&self, shape: &[usize; N]) -> bool {
        let mut fits = true;
        model::unrolled(N, |axis| fits &= self.shape[axis] == shape[axis] || self.shape[axis] == 1);
        fits
    }

    fn broadcast<Shape>(&self, shape: Shape) -> impl Sized {
        let extents = shape.extents();
        let padded = self.padded(&extents);
        padded.can_stretch(&extents).then(|| padded.stretched(&extents))
    }

    /// `count` slices along `axis`, from number `first` on.
    fn stretch(&self, axis: usize, first: usize, count: usize) -> View<T, N> {
        View {
            start: self.start + first * self.strides[axis],
            shape: self.shape.by_axis(|k| if k == axis { count } else { self.shape[k] }),
            ..*self
        }
    }

    fn split_at(&self, axis: Axis, index: usize) -> impl Sized {
        model::check_range(0, index, self.len_of(axis));
        (self.stretch(axis.0, 0, index), self.stretch(axis.0, index, self.len_of(axis) - index))
    }

    #[alias(axis_chunks_iter_mut)]
    fn axis_chunks_iter(&self, axis: Axis, size: usize) -> impl Iterator {
        let extent = self.len_of(axis);
        (0..extent.div_ceil(size)).map(|k| self.stretch(axis.0, k * size, size.min(extent - k * size)))
    }

    fn windows<Shape>(&self, size: Shape) -> Windows<T, N> {
        let size: [usize; N] = size.extents();
        assert!(size.size() > 0, "a window is empty");
        let shape = size.by_axis(|axis| (self.shape[axis] + 1).saturating_sub(size[axis]));
        Windows { corners: View { shape, ..*self }, size }
    }

    #[alias(index_axis_mut, index_axis_move)]
    fn index_axis(&self, axis: Axis, index: usize) -> impl Sized {
        model::check_index(index, self.len_of(axis));
        let start = self.start + index * self.strides[axis.0];
        View::<T, _> {
            grid: self.grid,
            start,
            shape: self.shape.without(axis.0),
            strides: self.strides.without(axis.0),
        }
    }

    fn insert_axis(&self, axis: Axis) -> impl Sized {
        model::check_index(axis.0, N + 1);
        View::<T, _> {
            grid: self.grid,
            start: self.start,
            shape: self.shape.with(axis.0, 1),
            strides: self.strides.with(axis.0, 1),
        }
    }

    #[alias(row_mut)]
    fn row(&self, row: usize) -> View<T, 1> {
        self.index_axis(Axis(0), row)
    }

    #[alias(column_mut)]
    fn column(&self, column: usize) -> View<T, 1> {
        self.index_axis(Axis(1), column)
    }

    #[alias(axis_iter_mut)]
    fn axis_iter(&self, axis: Axis) -> impl Iterator {
        (0..self.len_of(axis)).map(|index| self.index_axis(axis, index))
    }

    #[alias(outer_iter_mut)]
    fn outer_iter(&self) -> impl Iterator {
        self.axis_iter(Axis(0))
    }

    /// The items along `axis` that have `index` on the others.
    fn lane<Rest>(&self, axis: usize, index: &Rest) -> View<T, 1> {
        let (whole, mut start) = (index.with(axis, 0), self.start);
        model::unrolled(N, |k| start += whole[k] * self.strides[k]);
        View { grid: self.grid, start, shape: [self.shape[axis]], strides: [self.strides[axis]] }
    }

    #[alias(slice_mut)]
    fn slice<Selections>(&self, selections: Slicing<Selections>) -> impl Sized {
        selections.parts.pick(self)
    }

    fn fill(&mut self, item: T) {
        self.shape.each(|index| *self.at(index) = item);
    }

    fn assign<const M: usize>(&mut self, source: &View<T, M>) {
        self.update(source, |slot, item| *slot = item);
    }
}

impl<T> View<T, 2> {
    #[alias(rows_mut)]
    fn rows(&self) -> Along<T, 2> {
        Along { view: self.view(), axis: 0 }
    }

    #[alias(columns_mut)]
    fn columns(&self) -> Along<T, 2> {
        Along { view: self.view(), axis: 1 }
    }

    #[alias(lanes_mut)]
    fn lanes(&self, axis: Axis) -> Along<T, 2> {
        model::check_index(axis.0, 2);
        Along { view: self.view(), axis: 1 - axis.0 }
    }

    #[alias(diag_mut)]
    fn diag(&self) -> View<T, 1> {
        View {
            grid: self.grid,
            start: self.start,
            shape: [self.shape[0].min(self.shape[1])],
            strides: [self.strides[0] + self.strides[1]],
        }
    }
}

/// What `s![..]` selects on each axis.
struct Slicing<Selections> {
    parts: Selections,
}

pub fn s<Selections>(parts: Selections) -> Slicing<Selections> {
    Slicing { parts }
}

// Later axes go first, so that dropping one leaves the numbers of the others.

impl<A> (A,) {
    fn pick<T, const N: usize>(&self, view: &View<T, N>) -> impl Sized {
        view.picked(0, self.0)
    }
}

impl<A, B> (A, B) {
    fn pick<T, const N: usize>(&self, view: &View<T, N>) -> impl Sized {
        view.picked(1, self.1).picked(0, self.0)
    }
}

impl<A, B, C> (A, B, C) {
    fn pick<T, const N: usize>(&self, view: &View<T, N>) -> impl Sized {
        (self.0, self.1).pick(&view.picked(2, self.2))
    }
}

impl<A, B, C, D> (A, B, C, D) {
    fn pick<T, const N: usize>(&self, view: &View<T, N>) -> impl Sized {
        (self.0, self.1, self.2).pick(&view.picked(3, self.3))
    }
}

/// A negative index counts from the end.
fn absolute(index: isize, extent: usize) -> usize {
    if index < 0 { extent + index as usize } else { index as usize }
}

impl<T, const N: usize> View<T, N> {
    fn picked(&self, axis: usize, index: isize) -> impl Sized {
        self.index_axis(Axis(axis), absolute(index, self.shape[axis]))
    }

    fn picked(
        &self,
        axis: usize,
        (start, (has_end, end, is_closed), step): (isize, (bool, isize, bool), isize),
    ) -> View<T, N> {
        let extent = self.shape[axis];
        let start = absolute(start, extent);
        let end = if has_end && (end != -1 || !is_closed) {
            absolute(end + is_closed as isize, extent)
        } else {
            extent
        };
        model::check_range(0, start, extent);
        model::check_range(0, end, extent);
        assert!(step != 0, "the step of a slice is zero");
        let span = end.saturating_sub(start);
        let first = if step < 0 && span > 0 { end - 1 } else { start };
        View {
            grid: self.grid,
            start: self.start + first * self.strides[axis],
            shape: self
                .shape
                .by_axis(|k| if k == axis { span.div_ceil(step.unsigned_abs()) } else { self.shape[k] }),
            strides: self
                .shape
                .by_axis(|k| if k == axis { self.strides[k] * step as usize } else { self.strides[k] }),
        }
    }
}
