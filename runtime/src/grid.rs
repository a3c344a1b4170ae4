//! Containers of other crates, which generated code sees as flat sequences with a shape.

use crate::lanes::Lanes;
use crate::real::Real;
use alloc::borrow::Cow;
use core::hint::cold_path;
use fearless_simd::Simd;

/// A container whose items are numbered, whatever their place in memory.
pub trait Grid {
    type Item;

    /// The items, if they stand one after another in the order of their numbers.
    fn contiguous(&self) -> Option<&[Self::Item]>;

    fn contiguous_mut(&mut self) -> Option<&mut [Self::Item]>;

    /// An item of a container that is not contiguous.
    fn scattered(&self, _number: usize) -> &Self::Item {
        panic!("{OUTSIDE}")
    }

    fn scattered_mut(&mut self, _number: usize) -> &mut Self::Item {
        panic!("{OUTSIDE}")
    }

    /// The items that can be reached without more ado: all or none. A bounds check then also tells which.
    #[inline(always)]
    fn near(&self) -> &[Self::Item] {
        self.contiguous().unwrap_or_default()
    }

    #[inline(always)]
    fn near_mut(&mut self) -> &mut [Self::Item] {
        self.contiguous_mut().unwrap_or_default()
    }

    /// What has the others. A cold call takes that, so that a `Lent` can stay in registers.
    #[inline(always)]
    fn whole(&self) -> &(impl Grid<Item = Self::Item> + ?Sized) {
        self
    }

    #[inline(always)]
    fn whole_mut(&mut self) -> &mut (impl Grid<Item = Self::Item> + ?Sized) {
        self
    }

    #[inline(always)]
    fn count(&self) -> usize {
        self.items().len()
    }

    fn extent(&self, _axis: usize) -> usize {
        unreachable!("its type fixes its shape")
    }

    #[inline(always)]
    fn items(&self) -> &[Self::Item] {
        self.contiguous().expect(NOT_CONTIGUOUS)
    }

    #[inline(always)]
    fn items_mut(&mut self) -> &mut [Self::Item] {
        self.contiguous_mut().expect(NOT_CONTIGUOUS)
    }

    #[inline(always)]
    fn item(&self, number: usize) -> &Self::Item {
        if let Some(item) = self.near().get(number) {
            return item;
        }
        cold_path();
        self.whole().scattered(number)
    }

    #[inline(always)]
    fn item_mut(&mut self, number: usize) -> &mut Self::Item {
        if number < self.near().len() {
            return &mut self.near_mut()[number];
        }
        cold_path();
        self.whole_mut().scattered_mut(number)
    }
}

const OUTSIDE: &str = "an index is out of bounds";

const NOT_CONTIGUOUS: &str = "the shadow of an array that is used as a slice must be in standard order too";

/// The items of a tangent, for a callee. It need not be laid out like its primal.
#[inline]
pub fn flat<G: Grid<Item: Clone>>(grid: &G) -> Cow<'_, [G::Item]> {
    let copy = || (0..grid.count()).map(|number| grid.scattered(number).clone()).collect();
    grid.contiguous().map_or_else(copy, Cow::Borrowed)
}

/// One that owns its items.
pub trait Reshape: Grid {
    /// Makes it zeros of these extents.
    fn renew(&mut self, extents: &[usize]);

    /// The same, unless it has them.
    #[inline]
    fn reshape(&mut self, extents: &[usize]) {
        if extents.iter().enumerate().any(|(axis, &extent)| self.extent(axis) != extent) {
            self.renew(extents);
        }
    }
}

impl<T> Grid for [T] {
    type Item = T;

    #[inline(always)]
    fn contiguous(&self) -> Option<&[T]> {
        Some(self)
    }

    #[inline(always)]
    fn contiguous_mut(&mut self) -> Option<&mut [T]> {
        Some(self)
    }
}

/// A grid that a loop only indexes: its items if it is contiguous, and otherwise itself.
pub struct Lent<Items, Whole>(Items, Option<Whole>);

#[inline(always)]
pub fn lent<G: Grid>(grid: &G) -> Lent<&[G::Item], &G> {
    grid.contiguous().map_or(Lent(&[], Some(grid)), |items| Lent(items, None))
}

#[inline(always)]
pub fn lent_mut<G: Grid>(grid: &mut G) -> Lent<&mut [G::Item], &mut G> {
    if grid.contiguous().is_some() { Lent(grid.items_mut(), None) } else { Lent(&mut [], Some(grid)) }
}

macro_rules! lent {
    ($($mutable:ident)?; $($methods:tt)*) => {
        impl<G: Grid> Grid for Lent<&$($mutable)? [G::Item], &$($mutable)? G> {
            type Item = G::Item;

            fn contiguous(&self) -> Option<&[G::Item]> {
                self.1.is_none().then_some(self.near())
            }

            fn contiguous_mut(&mut self) -> Option<&mut [G::Item]> {
                None
            }

            #[inline(always)]
            fn near(&self) -> &[G::Item] {
                self.0
            }

            #[inline(always)]
            fn whole(&self) -> &(impl Grid<Item = G::Item> + ?Sized) {
                self.1.as_deref().expect(OUTSIDE)
            }

            $($methods)*
        }
    };
}

lent! {;}

lent! {mut;
    #[inline(always)]
    fn near_mut(&mut self) -> &mut [G::Item] {
        self.0
    }

    #[inline(always)]
    fn whole_mut(&mut self) -> &mut (impl Grid<Item = G::Item> + ?Sized) {
        self.1.as_deref_mut().expect(OUTSIDE)
    }
}

/// A grid, the number of a first item, a shape, and the step in numbers along each axis.
#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
pub type Part<'g, G, const N: usize> = (&'g G, usize, [usize; N], [usize; N]);

/// As `load`, `store` and `accumulate`.
impl<T: Real, const W: usize> Lanes<T, W> {
    #[cfg_attr(optimised, inline(always))]
    pub fn load_items<S: Simd>(simd: S, grid: &impl Grid<Item = T>, start: usize, count: usize) -> Self {
        // The two ways meet in a pointer, which keeps the lanes out of memory.
        let gathered;
        let items = if let Some(items) = grid.near().get(Self::range(start, count)) {
            items
        } else {
            gathered = Self::gather_items(grid.whole(), start, count);
            &gathered.0[..count.min(W)]
        };
        Self::load(simd, items, 0, count)
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn store_items<S: Simd>(
        simd: S,
        grid: &mut impl Grid<Item = T>,
        start: usize,
        count: usize,
        value: Self,
    ) {
        if Self::range(start, count).end <= grid.near().len() {
            Self::store(simd, grid.near_mut(), start, count, value);
        } else {
            let mut spilt = [T::zero(); W];
            Self::store(simd, &mut spilt, 0, W, value);
            Self(spilt).scatter_items(grid.whole_mut(), start, count);
        }
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn accumulate_items<S: Simd>(
        simd: S,
        grid: &mut impl Grid<Item = T>,
        start: usize,
        count: usize,
        value: Self,
    ) {
        let sum = Self::add(simd, Self::load_items(simd, grid, start, count), value);
        Self::store_items(simd, grid, start, count, sum);
    }

    #[cold]
    #[inline(never)]
    fn gather_items(grid: &(impl Grid<Item = T> + ?Sized), start: usize, count: usize) -> Self {
        Self::gather(count, |lane| *grid.scattered(start + lane))
    }

    #[cold]
    #[inline(never)]
    fn scatter_items(self, grid: &mut (impl Grid<Item = T> + ?Sized), start: usize, count: usize) {
        self.scatter(count, |lane, value| *grid.scattered_mut(start + lane) = value);
    }
}

/// A view of a matrix or an array. Sweeps work on an owned copy of one.
pub trait View {
    type Owned;

    fn copy(&self) -> Self::Owned;
}

/// One that can be changed.
pub trait ViewMut: View {
    fn assign(&mut self, copy: &Self::Owned);
}

/// The copy of a view, which is written back to it in the end.
pub struct Staged<'v, V: ViewMut + ?Sized> {
    view: &'v mut V,
    pub copy: V::Owned,
}

impl<'v, V: ViewMut + ?Sized> Staged<'v, V> {
    pub fn new(view: &'v mut V) -> Self {
        Self { copy: view.copy(), view }
    }
}

impl<V: ViewMut + ?Sized> Drop for Staged<'_, V> {
    fn drop(&mut self) {
        self.view.assign(&self.copy);
    }
}
