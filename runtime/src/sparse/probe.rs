//! The passes that fill a sparse matrix.
//!
//! The pattern is found by seeding NaN, which reaches every output that depends on an input, even through a slope
//! of zero. The search starts with all columns in one group, and each round splits every group in eight. Groups that
//! share no row are split in the same pass.
//!
//! A pattern from an earlier call is checked by one more direction, with a weight on every column: its result has to
//! be the weighted sum of the entries found.

use super::SparseMatrix;
use super::pattern::Pattern;
use crate::passes::Passes;
use crate::real::{Real, cast};

/// The directions of each pass, which generated code has too.
const WIDTH: usize = 8;

/// The roundings by which the weighted sum may be off.
const TOLERANCE: u32 = 256;

/// One round of the search.
struct Round {
    /// The rows of each group. Before the first pass, their number is not known.
    groups: Option<Pattern>,
    /// The columns in each part of a group.
    part: usize,
    /// The `(part, row)` entries so far.
    found: Vec<(usize, usize)>,
}

enum Stage {
    Search(Round),
    Check,
    Fill,
}

/// Fills a [`SparseMatrix`].
#[doc(hidden)]
pub struct Probe<'m, T> {
    matrix: &'m mut SparseMatrix<T>,
    nrows: usize,
    ncols: usize,
    stage: Stage,
    /// The passes of this stage or round so far.
    passes: usize,
}

/// A number from 1 to 2 that looks random.
#[inline(always)]
fn weight<T: Real>(column: usize) -> T {
    let hash = (column as u32).wrapping_mul(0x9e37_79b9);
    let hash = (hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b);
    cast(f32::from_bits(1f32.to_bits() | hash >> 9))
}

impl Stage {
    fn search(ncols: usize) -> Self {
        let mut part = 1;
        while part * WIDTH < ncols {
            part *= WIDTH;
        }
        Self::Search(Round { groups: None, part, found: Vec::new() })
    }
}

impl<'m, T: Real> Probe<'m, T> {
    pub fn new(matrix: &'m mut SparseMatrix<T>, ncols: usize) -> Self {
        let stage = if matrix.ncols() == ncols { Stage::Check } else { Stage::search(ncols) };
        Self { matrix, nrows: 0, ncols, stage, passes: 0 }
    }

    fn begin(&mut self, stage: Stage) -> bool {
        (self.stage, self.passes) = (stage, 0);
        true
    }

    /// Notes where the parts of one colour's groups have led.
    fn split(&mut self, mut round: Round) -> bool {
        let (nrows, old) = (self.nrows, &self.matrix.pattern);
        let groups =
            round.groups.get_or_insert_with(|| Pattern::new(nrows, vec![0, nrows], (0..nrows).collect()));
        for &group in &groups.classes[self.passes] {
            for direction in 0..WIDTH {
                let (part, results) =
                    (group * WIDTH + direction, &self.matrix.compressed[direction * nrows..]);
                let reached = groups.column(group).iter().filter(|&&row| results[row].is_nan());
                round
                    .found
                    .extend(reached.filter(|_| part * round.part < self.ncols).map(|&row| (part, row)));
            }
        }
        self.passes += 1;
        if self.passes < groups.classes.len() {
            self.stage = Stage::Search(round);
            return true;
        }
        let Round { part, mut found, .. } = round;
        if part > 1 {
            let groups = Some(Pattern::of_entries(nrows, self.ncols.div_ceil(part), found));
            return self.begin(Stage::Search(Round { groups, part: part / WIDTH, found: Vec::new() }));
        }
        // With the old entries kept, a function that goes back and forth between branches settles.
        if (old.nrows, old.ncols()) == (nrows, self.ncols) {
            found.extend(
                (0..self.ncols).flat_map(|column| old.column(column).iter().map(move |&row| (column, row))),
            );
        }
        self.matrix.pattern = Pattern::of_entries(nrows, self.ncols, found);
        self.matrix.values.resize(self.matrix.pattern.rows.len(), T::zero());
        self.begin(Stage::Fill)
    }

    /// Copies out the entries of this pass's colours, and returns whether there are more. The first direction of all
    /// is the weighted one.
    fn gather(&mut self, mut visit: impl FnMut(usize, usize, T)) -> bool {
        let SparseMatrix { pattern, values, compressed, .. } = &mut *self.matrix;
        let first = self.passes * WIDTH;
        let mut copy = |column: usize| {
            let results = &compressed[(pattern.colours[column] as usize + 1 - first) * self.nrows..];
            for (value, &row) in values[pattern.entries(column)].iter_mut().zip(pattern.column(column)) {
                *value = results[row];
                visit(row, column, *value);
            }
        };
        if pattern.classes.len() < WIDTH {
            (0..self.ncols).for_each(copy);
        } else {
            let classes =
                &pattern.classes[first.saturating_sub(1)..pattern.classes.len().min(first + WIDTH - 1)];
            classes.iter().flatten().for_each(|&column| copy(column));
        }
        self.passes += 1;
        self.passes * WIDTH <= pattern.classes.len()
    }

    fn check(&mut self) -> bool {
        if self.nrows != self.matrix.nrows() {
            return self.begin(Stage::search(self.ncols));
        }
        let mut rests = std::mem::take(&mut self.matrix.rests);
        if self.passes == 0 {
            rests.clear();
            rests.extend(self.matrix.compressed[..self.nrows].iter().map(|&sum| [sum, T::zero()]));
        }
        let has_more = self.gather(|row, column, value| {
            let ([rest, size], term) = (rests[row], value * weight(column));
            rests[row] = [rest - term, size + term.abs()];
        });
        let tolerance = T::epsilon() * cast(TOLERANCE);
        let is_met = |&[rest, size]: &[T; 2]| rest.abs() <= tolerance * size && size.is_finite();
        let holds = has_more || rests.iter().all(is_met);
        (self.matrix.rests, self.stage) = (rests, Stage::Check);
        has_more || !holds && self.begin(Stage::search(self.ncols))
    }
}

impl<T: Real> Passes for Probe<'_, T> {
    type Float = T;

    #[inline(always)]
    fn seed(&self, direction: usize, column: usize) -> T {
        let Stage::Search(Round { groups, part, .. }) = &self.stage else {
            return match self.passes * WIDTH + direction {
                0 => weight(column),
                number => cast(u8::from(self.matrix.pattern.colours[column] as usize + 1 == number)),
            };
        };
        let part = column >> part.trailing_zeros();
        let colour = groups.as_ref().map_or(0, |groups| groups.colours[part / WIDTH] as usize);
        if part % WIDTH == direction && colour == self.passes { T::nan() } else { T::zero() }
    }

    fn expect(&mut self, count: usize) {
        self.nrows = count;
        self.matrix.compressed.resize(count * WIDTH, T::zero());
    }

    #[inline(always)]
    fn put(&mut self, direction: usize, row: usize, value: T) {
        self.matrix.compressed[direction * self.nrows + row] = value;
    }

    fn advance(&mut self) -> bool {
        match std::mem::replace(&mut self.stage, Stage::Fill) {
            Stage::Search(round) => self.split(round),
            Stage::Check => self.check(),
            Stage::Fill => self.gather(|_, _, _| {}),
        }
    }
}
