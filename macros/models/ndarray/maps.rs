// What takes a closure. It meets the items in the order in which ndarray visits them.

impl<T, const N: usize> View<T, N> {
    fn map<U>(&self, map: impl FnMut(&T) -> U) -> Of<U, N> {
        tabulate_in_order(self.shape, self.order(), |index| map(self.at(index)))
    }

    #[alias(mapv_into)]
    fn mapv<U>(&self, map: impl FnMut(T) -> U) -> Of<U, N> {
        self.map(|item| map(*item))
    }

    #[alias(map_inplace)]
    fn for_each(&self, visit: impl FnMut(&T)) {
        self.shape.each_in_order(__rt::ndarray::order_of_visit(self.part()), |index| visit(self.at(index)));
    }

    fn mapv_inplace(&mut self, map: impl FnMut(T) -> T) {
        self.for_each(|item| *item = map(*item));
    }

    fn fold<U>(&self, first: U, step: impl FnMut(U, &T) -> U) -> U {
        let mut state = first;
        self.for_each(|item| state = step(state, item));
        state
    }

    fn accumulate_axis_inplace(&mut self, axis: Axis, step: impl FnMut(&T, &mut T)) {
        let count = self.len_of(axis).saturating_sub(1);
        Zip::from(self.stretch(axis.0, 0, count)).and(self.stretch(axis.0, 1, count)).for_each(step);
    }

    fn zip_mut_with<U, const M: usize>(&mut self, rhs: &View<U, M>, change: impl FnMut(&mut T, &U)) {
        let rhs = rhs.padded(&self.shape).stretched(&self.shape);
        self.shape.each_in_order(__rt::ndarray::order_of_update(self.part(), rhs.part()), |index| {
            change(self.at(index), rhs.at(index))
        });
    }
}

impl<T> View<T, 2> {
    fn map_axis<U>(&self, axis: Axis, map: impl FnMut) -> Array1<U> {
        model::check_index(axis.0, 2);
        tabulate(self.shape.without(axis.0), 0, |index| map(self.lane(axis.0, index)))
    }

    fn fold_axis<U>(&self, axis: Axis, first: U, step: impl FnMut(&U, &T) -> U) -> Array1<U> {
        let mut states = Array1::<U>::from_elem(self.shape.without(axis.0), first);
        self.axis_iter(axis)
            .for_each(|items| states.zip_mut_with(&items, |state, item| *state = step(state, item)));
        states
    }
}

/// Views of one shape, with the layout of each.
pub struct Zip<Parts, const N: usize> {
    parts: Parts,
    shape: [usize; N],
    layouts: Vec<[usize; N]>,
}

// What `Zip` needs of its parts.

impl<T, const N: usize> View<T, N> {
    fn producer(&self) -> Self {
        self.view()
    }

    fn span(&self) -> [usize; N] {
        self.shape
    }

    fn layout(&self) -> [usize; N] {
        if N == 1 { [1] } else { __rt::ndarray::real_strides(self.part()) }
    }
}

impl<T> [T] {
    fn producer(&self) -> View<T, 1> {
        aview1(self)
    }
}

impl<T, const N: usize> Along<T, N> {
    fn producer(&self) -> Self {
        Along { ..*self }
    }

    fn span(&self) -> [usize; 1] {
        [self.view.shape[self.axis]]
    }

    fn layout(&self) -> [usize; 1] {
        [1]
    }

    fn at(&self, index: &[usize; 1]) -> impl Sized {
        self.view.index_axis(Axis(self.axis), index[0])
    }
}

impl<T, const N: usize> Windows<T, N> {
    fn producer(&self) -> Self {
        Windows { ..*self }
    }

    fn span(&self) -> [usize; N] {
        self.corners.shape
    }

    fn layout(&self) -> [usize; N] {
        self.corners.layout()
    }

    fn at(&self, index: &[usize; N]) -> View<T, N> {
        View { start: self.corners.position(index), shape: self.size, ..self.corners }
    }
}

/// The index itself.
struct Indices<const N: usize> {
    shape: [usize; N],
}

impl<const N: usize> Indices<N> {
    fn at(&self, index: &[usize; N]) -> impl Sized {
        index.pattern()
    }
}

impl<Parts, const N: usize> Zip<Parts, N> {
    fn from<Source>(source: &Source) -> impl Sized {
        let part = source.producer();
        Zip::<_, _> { shape: part.span(), layouts: vec![part.layout()], parts: (part,) }
    }

    fn indexed<Source>(source: &Source) -> impl Sized {
        let part = source.producer();
        Zip::<_, _> {
            shape: part.span(),
            layouts: vec![part.layout()],
            parts: (Indices { shape: part.span() }, part),
        }
    }

    fn and<Source>(&self, source: &Source) -> impl Sized {
        let (part, mut layouts) = (source.producer(), self.layouts.clone());
        assert!(self.shape.equals(&part.span()), "the shapes of two parts of a `Zip` differ");
        layouts.push(part.layout());
        Zip::<_, N> { shape: self.shape, layouts, parts: self.parts.joined(part) }
    }

    fn order(&self) -> usize {
        if N == 1 { 0 } else { __rt::ndarray::order_of_zip(self.shape, &self.layouts) }
    }

    fn for_each(&self, visit: impl FnMut) {
        self.shape.each_in_order(self.order(), |index| self.parts.call(index, &visit));
    }

    fn map_collect<U>(&self, map: impl FnMut) -> Of<U, N> {
        tabulate_in_order(self.shape, self.order(), |index| self.parts.call(index, &map))
    }

    fn fold<U>(&self, first: U, step: impl FnMut) -> U {
        let mut state = first;
        self.shape.each_in_order(self.order(), |index| state = self.parts.call_after(state, index, &step));
        state
    }
}

pub fn azip<Sources>((sources, visit): (Sources, impl FnMut)) {
    sources.zipped().for_each(visit);
}

impl<A> (A,) {
    fn joined<New>(&self, new: New) -> impl Sized {
        (self.0, new)
    }

    fn zipped(&self) -> impl Sized {
        Zip::from(self.0)
    }

    fn call<At>(&self, at: &At, function: impl FnMut) -> impl Sized {
        function(self.0.at(at))
    }

    fn call_after<U, At>(&self, state: U, at: &At, function: impl FnMut) -> U {
        function(state, self.0.at(at))
    }
}

impl<A, B> (A, B) {
    fn joined<New>(&self, new: New) -> impl Sized {
        (self.0, self.1, new)
    }

    fn zipped(&self) -> impl Sized {
        Zip::from(self.0).and(self.1)
    }

    fn call<At>(&self, at: &At, function: impl FnMut) -> impl Sized {
        function(self.0.at(at), self.1.at(at))
    }

    fn call_after<U, At>(&self, state: U, at: &At, function: impl FnMut) -> U {
        function(state, self.0.at(at), self.1.at(at))
    }
}

impl<A, B, C> (A, B, C) {
    fn joined<New>(&self, new: New) -> impl Sized {
        (self.0, self.1, self.2, new)
    }

    fn zipped(&self) -> impl Sized {
        Zip::from(self.0).and(self.1).and(self.2)
    }

    fn call<At>(&self, at: &At, function: impl FnMut) -> impl Sized {
        function(self.0.at(at), self.1.at(at), self.2.at(at))
    }

    fn call_after<U, At>(&self, state: U, at: &At, function: impl FnMut) -> U {
        function(state, self.0.at(at), self.1.at(at), self.2.at(at))
    }
}

impl<A, B, C, D> (A, B, C, D) {
    fn joined<New>(&self, new: New) -> impl Sized {
        (self.0, self.1, self.2, self.3, new)
    }

    fn zipped(&self) -> impl Sized {
        Zip::from(self.0).and(self.1).and(self.2).and(self.3)
    }

    fn call<At>(&self, at: &At, function: impl FnMut) -> impl Sized {
        function(self.0.at(at), self.1.at(at), self.2.at(at), self.3.at(at))
    }

    fn call_after<U, At>(&self, state: U, at: &At, function: impl FnMut) -> U {
        function(state, self.0.at(at), self.1.at(at), self.2.at(at), self.3.at(at))
    }
}

impl<A, B, C, D, E> (A, B, C, D, E) {
    fn joined<New>(&self, new: New) -> impl Sized {
        (self.0, self.1, self.2, self.3, self.4, new)
    }

    fn zipped(&self) -> impl Sized {
        Zip::from(self.0).and(self.1).and(self.2).and(self.3).and(self.4)
    }

    fn call<At>(&self, at: &At, function: impl FnMut) -> impl Sized {
        function(self.0.at(at), self.1.at(at), self.2.at(at), self.3.at(at), self.4.at(at))
    }

    fn call_after<U, At>(&self, state: U, at: &At, function: impl FnMut) -> U {
        function(state, self.0.at(at), self.1.at(at), self.2.at(at), self.3.at(at), self.4.at(at))
    }
}
