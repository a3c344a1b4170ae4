// ndarray's arrays, of up to four axes.
//
// Items are numbered row by row, wherever they are in memory. ndarray's order of operations depends on where that is, so
// an array's shape ends in a code for its order in memory, which is zero for the standard one.

#[stands_for(__rt::ndarray::Owned)]
pub struct Array<T, D> {
    items: [T],
    shape: (D, usize),
}

#[stands_for(__rt::ndarray::Axis)]
pub struct Axis(usize);

/// Some items of an array or a slice. Most models take one. A negative stride wraps round.
struct View<T, const N: usize> {
    grid: &_,
    start: usize,
    shape: [usize; N],
    strides: [usize; N],
}

struct Dim<const N: usize> {
    extents: [usize; N],
}

type Of<T, const N: usize> = Array<T, [usize; N]>;

pub type Ix1 = [usize; 1];
pub type Ix2 = [usize; 2];
pub type Ix3 = [usize; 3];
pub type Ix4 = [usize; 4];
pub type Array1<T> = Of<T, 1>;
pub type Array2<T> = Of<T, 2>;
pub type Array3<T> = Of<T, 3>;
pub type Array4<T> = Of<T, 4>;

// The ways of writing a shape or an index.

impl usize {
    fn extents(&self) -> [usize; 1] {
        [*self]
    }
}

impl (usize, usize) {
    fn extents(&self) -> [usize; 2] {
        [self.0, self.1]
    }
}

impl (usize, usize, usize) {
    fn extents(&self) -> [usize; 3] {
        [self.0, self.1, self.2]
    }
}

impl (usize, usize, usize, usize) {
    fn extents(&self) -> [usize; 4] {
        [self.0, self.1, self.2, self.3]
    }
}

impl<const N: usize> Dim<N> {
    fn extents(&self) -> [usize; N] {
        self.extents
    }
}

impl<const N: usize> [usize; N] {
    fn extents(&self) -> [usize; N] {
        *self
    }

    /// The same as ndarray hands it out.
    fn pattern(&self) -> impl Sized {
        if N == 1 {
            self[0]
        } else if N == 2 {
            (self[0], self[1])
        } else if N == 3 {
            (self[0], self[1], self[2])
        } else {
            (self[0], self[1], self[2], self[3])
        }
    }

    fn size(&self) -> usize {
        let mut size: usize = 1;
        model::unrolled(N, |axis| size *= self[axis]);
        size
    }

    fn equals(&self, other: &[usize; N]) -> bool {
        let mut is_equal = true;
        model::unrolled(N, |axis| is_equal &= self[axis] == other[axis]);
        is_equal
    }

    fn by_axis(&self, item: impl FnMut(usize) -> usize) -> [usize; N] {
        let mut items = [0; N];
        model::unrolled(N, |axis| items[axis] = item(axis));
        items
    }

    fn standard_strides(&self) -> [usize; N] {
        let mut strides = [1; N];
        model::unrolled(N - 1, |k| strides[N - 2 - k] = strides[N - 1 - k] * self[N - 1 - k]);
        strides
    }

    /// The number of the item at `index`, in this shape.
    fn position(&self, index: &[usize; N]) -> usize {
        let mut position: usize = 0;
        model::unrolled(N, |axis| position = position * self[axis] + index[axis]);
        position
    }

    fn without(&self, axis: usize) -> impl Sized {
        let pick = |k: usize| if k < axis { self[k] } else { self[k + 1] };
        if N == 2 {
            [pick(0)]
        } else if N == 3 {
            [pick(0), pick(1)]
        } else {
            [pick(0), pick(1), pick(2)]
        }
    }

    fn with(&self, axis: usize, new: usize) -> impl Sized {
        let (before, after) =
            (|k: usize| if k < N { self[k] } else { new }, |k: usize| if k > 0 { self[k - 1] } else { new });
        let pick = |k: usize| {
            if k < axis {
                before(k)
            } else if k == axis {
                new
            } else {
                after(k)
            }
        };
        if N == 1 {
            [pick(0), pick(1)]
        } else if N == 2 {
            [pick(0), pick(1), pick(2)]
        } else {
            [pick(0), pick(1), pick(2), pick(3)]
        }
    }

    /// Visits each index of this shape, row by row.
    fn each(&self, visit: impl FnMut(&[usize; N])) {
        for i in 0..self[0] {
            if N == 1 {
                visit(&[i]);
            } else {
                for j in 0..self[1] {
                    if N == 2 {
                        visit(&[i, j]);
                    } else {
                        for k in 0..self[2] {
                            if N == 3 {
                                visit(&[i, j, k]);
                            } else {
                                (0..self[3]).for_each(|l| visit(&[i, j, k, l]));
                            }
                        }
                    }
                }
            }
        }
    }

    /// The same in an `order` of memory, which a closure with effects could tell.
    fn each_in_order(&self, order: usize, visit: impl FnMut(&[usize; N])) {
        if order == 0 {
            self.each(visit);
        } else {
            model::unlikely();
            for position in 0..self.size() {
                let index: [usize; N] = __rt::ndarray::unravel(position, *self, order);
                visit(&index);
            }
        }
    }
}

impl<T, const N: usize> Lend for Of<T, N> {
    fn lend(&self) -> View<T, N> {
        over(self, self.shape.0)
    }
}

/// The items of `grid`, row by row.
fn over<G, T, const N: usize>(grid: &G, shape: [usize; N]) -> View<T, N> {
    View { grid, start: 0, shape, strides: shape.standard_strides() }
}

impl<T, const N: usize> View<T, N> {
    fn position(&self, index: &[usize; N]) -> usize {
        let mut position = self.start;
        model::unrolled(N, |axis| position += index[axis] * self.strides[axis]);
        position
    }

    fn at(&self, index: &[usize; N]) -> &T {
        &self.grid.items[self.position(index)]
    }

    /// The form in which the runtime takes a view.
    fn part(&self) -> impl Sized {
        (self.grid, self.start, self.shape, self.strides)
    }

    /// The order in memory of a copy.
    fn order(&self) -> usize {
        __rt::ndarray::order_of_copy(self.part())
    }

    fn packed(&self) -> Vec<T> {
        let mut items = vec![0.0; self.len()];
        self.shape.each(|index| items[self.shape.position(index)] = *self.at(index));
        items
    }
}

/// An array whose items have no effects, and so can be made in any order.
fn tabulate<T, const N: usize>(
    shape: [usize; N],
    order: usize,
    item: impl FnMut(&[usize; N]) -> T,
) -> Of<T, N> {
    model::build::<Of<T, N>>((shape, order), |out| {
        shape.each(|index| out.items[shape.position(index)] = item(index))
    })
}

fn tabulate_in_order<T, const N: usize>(
    shape: [usize; N],
    order: usize,
    item: impl FnMut(&[usize; N]) -> T,
) -> Of<T, N> {
    model::build::<Of<T, N>>((shape, order), |out| {
        shape.each_in_order(order, |index| out.items[shape.position(index)] = item(index))
    })
}

// Pasted calls of these need the array itself, and not a reference.
impl<T, D> Consuming for Array<T, D> {
    #[alias(reversed_axes, permuted_axes, insert_axis, remove_axis, index_axis_move, slice_move, mapv_into)]
    fn consume(self) {}
}

pub type ArrayView1<T> = View<T, 1>;
pub type ArrayView2<T> = View<T, 2>;
pub type ArrayView3<T> = View<T, 3>;
pub type ArrayView4<T> = View<T, 4>;
pub type ArrayViewMut1<T> = View<T, 1>;
pub type ArrayViewMut2<T> = View<T, 2>;
pub type ArrayViewMut3<T> = View<T, 3>;
pub type ArrayViewMut4<T> = View<T, 4>;
pub type ArrayRef1<T> = View<T, 1>;
pub type ArrayRef2<T> = View<T, 2>;
pub type ArrayRef3<T> = View<T, 3>;
pub type ArrayRef4<T> = View<T, 4>;
