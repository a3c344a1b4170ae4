//! The passes that make sure that a sparse matrix's pattern has every entry of this call.
//!
//! Each pass puts marks on the inputs, and reads at each output the union of the marks that it depends on. Slopes
//! play no part, so no entry is too small to be seen. There are three steps, of which each may be the last:
//!
//! 1. *Hash* how the outputs depend on the inputs. If that is as in the last call, so is the pattern.
//! 2. *Check* each colour. A column is marked with its number and that number's complement, so a row shows the marks of
//!    its one column only if it depends on no other.
//! 3. *Search*. All columns start in one group, and each round splits every group into one part for each mark. Groups
//!    that share no row are split in the same pass.

use super::colouring::Colouring;
use super::pattern::Pattern;
use super::{SparseMatrix, WIDTH, trace};
use crate::passes::Passes;
use crate::real::Real;
use alloc::vec::Vec;

/// What carries the marks through the function.
#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    /// A traced sweep that has only `f64`s.
    Doubles,
    /// Any other traced sweep.
    Singles,
    /// The ordinary tangents, with a direction for each mark. NaN is a mark, as it outlives any slope.
    Nans,
}

impl Medium {
    fn marks(self) -> u32 {
        match self {
            Self::Doubles => trace::capacity::<f64>(),
            Self::Singles => trace::capacity::<f32>(),
            Self::Nans => WIDTH as u32,
        }
    }
}

/// With more colours than this, checking takes more passes than searching.
const CHECKED_COLOURS: usize = 24;

/// One round of the search.
struct Round {
    /// The rows of each group. Before the first pass, their number is not known.
    groups: Option<(Pattern, Colouring)>,
    /// The columns in each part of a group.
    part: usize,
    /// The `(part, row)` entries so far.
    found: Vec<(usize, usize)>,
}

enum Stage {
    Hash,
    Check,
    Search(Round),
}

/// Brings the pattern of a [`SparseMatrix`] up to date.
#[doc(hidden)]
pub struct Survey<'m, T> {
    matrix: &'m mut SparseMatrix<T>,
    medium: Medium,
    is_hessian: bool,
    nrows: usize,
    ncols: usize,
    stage: Stage,
    /// The passes of this stage or round so far.
    passes: usize,
    hash: u64,
    /// The marks of each column and of each row, unless this pass hashes.
    sown: Vec<u64>,
    reaped: Vec<u64>,
}

/// A bijection whose results look random.
#[inline(always)]
fn scrambled(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

impl<'m, T: Real> Survey<'m, T> {
    pub fn new(matrix: &'m mut SparseMatrix<T>, ncols: usize, medium: Medium, is_hessian: bool) -> Self {
        let (stage, sown, reaped) = (Stage::Hash, Vec::new(), Vec::new());
        let mut survey =
            Self { matrix, medium, is_hessian, nrows: 0, ncols, stage, passes: 0, hash: 0, sown, reaped };
        if medium == Medium::Nans {
            survey.check_or_search();
        }
        survey
    }

    /// Whether the kept pattern can belong to this call.
    fn fits(&self) -> bool {
        (self.matrix.nrows(), self.matrix.ncols()) == (self.nrows, self.ncols)
    }

    fn check_or_search(&mut self) -> bool {
        let Colouring { classes, is_mirrored, .. } = &self.matrix.colouring;
        if self.matrix.ncols() == self.ncols && !is_mirrored && (1..=CHECKED_COLOURS).contains(&classes.len())
        {
            self.begin(Stage::Check)
        } else {
            self.search()
        }
    }

    fn search(&mut self) -> bool {
        let ways = self.medium.marks() as usize;
        let part = ways.pow(self.ncols.saturating_sub(1).checked_ilog(ways).unwrap_or(0));
        self.begin(Stage::Search(Round { groups: None, part, found: Vec::new() }))
    }

    fn begin(&mut self, stage: Stage) -> bool {
        (self.stage, self.passes) = (stage, 0);
        self.mark()
    }

    /// The columns that this pass of the check is for, with their marks. A number may take several passes.
    fn checked(&self) -> Option<impl Iterator<Item = (usize, u64)> + use<'_, T>> {
        let (classes, half) = (&self.matrix.colouring.classes, self.medium.marks() / 2);
        let digits = |class: &Vec<usize>| 1 + (class.len() - 1).checked_ilog2().unwrap_or(0) / half;
        let mut passes = classes.iter().flat_map(|class| (0..digits(class)).map(move |digit| (class, digit)));
        let ((class, digit), all) = (passes.nth(self.passes)?, (1 << half) - 1);
        let marks = move |number: u64| number & all | (!number & all) << half;
        Some(class.iter().zip(0u64..).map(move |(&column, number)| (column, marks(number >> (digit * half)))))
    }

    /// Marks the columns for the next pass. Returns whether this stage or round has one.
    fn mark(&mut self) -> bool {
        let (mut sown, ways) = (core::mem::take(&mut self.sown), self.medium.marks() as usize);
        sown.clear();
        sown.resize(self.ncols, 0);
        let has_pass = match &self.stage {
            Stage::Search(Round { groups, part, .. }) => {
                let class = groups.as_ref().map_or(Some(&[0][..]), |(_, colouring)| {
                    colouring.classes.get(self.passes).map(Vec::as_slice)
                });
                for group in class.into_iter().flatten() {
                    let parts = sown[group * ways * part..].chunks_mut(*part).take(ways);
                    parts.enumerate().for_each(|(mark, columns)| columns.fill(1 << mark));
                }
                class.is_some()
            }
            _ => self.checked().map(|all| all.for_each(|(column, marks)| sown[column] = marks)).is_some(),
        };
        self.sown = sown;
        has_pass
    }

    fn after_hash(&mut self) -> bool {
        self.passes += 1;
        if self.medium == Medium::Singles && self.passes == 1 {
            return true;
        }
        !(self.fits() && self.matrix.hash == Some(self.hash)) && self.check_or_search()
    }

    fn after_check(&mut self) -> bool {
        if !self.fits() {
            return self.search();
        }
        let mut reaped = core::mem::take(&mut self.reaped);
        for (column, marks) in self.checked().into_iter().flatten() {
            self.matrix.pattern.column(column).iter().for_each(|&row| reaped[row] &= !marks);
        }
        let holds = reaped.iter().all(|&strays| strays == 0);
        (self.reaped, self.passes) = (reaped, self.passes + 1);
        if holds { self.mark() || self.finish() } else { self.search() }
    }

    /// Notes where the parts of one colour's groups have led.
    fn after_split(&mut self, mut round: Round) -> bool {
        let (nrows, ways) = (self.nrows, self.medium.marks() as usize);
        let coloured = |groups: Pattern| {
            let colouring = Colouring::new(&groups);
            (groups, colouring)
        };
        let (groups, colouring) = round
            .groups
            .get_or_insert_with(|| coloured(Pattern::of_entries(nrows, 1, (0..nrows).map(|row| (0, row)))));
        let parts = self.ncols.div_ceil(round.part);
        for &group in &colouring.classes[self.passes] {
            for &row in groups.column(group) {
                let mut marks = self.reaped[row];
                while marks != 0 {
                    let part = group * ways + marks.trailing_zeros() as usize;
                    // A NaN of the function's own looks like any mark.
                    round.found.extend((part < parts).then_some((part, row)));
                    marks &= marks - 1;
                }
            }
        }
        self.passes += 1;
        if self.passes < colouring.classes.len() {
            self.stage = Stage::Search(round);
            return self.mark();
        }
        let found = round.found.iter().copied();
        if round.part > 1 {
            let groups = Some(coloured(Pattern::of_entries(nrows, parts, found)));
            return self.begin(Stage::Search(Round { groups, part: round.part / ways, found: Vec::new() }));
        }
        // With the old entries kept, a function that goes back and forth between branches settles.
        let old = self.fits().then(|| self.matrix.pattern.entries()).into_iter().flatten();
        self.matrix.adopt(Pattern::of_entries(nrows, self.ncols, found.chain(old)), self.is_hessian);
        self.finish()
    }

    fn finish(&mut self) -> bool {
        self.matrix.hash = (self.medium != Medium::Nans).then_some(self.hash);
        false
    }
}

impl<T: Real> Passes for Survey<'_, T> {
    #[inline(always)]
    fn seed<F: Real>(&self, direction: usize, column: usize) -> F {
        match (&self.stage, self.medium) {
            (Stage::Hash, _) => trace::of_hash(scrambled((2 * column + self.passes + 1) as u64)),
            (_, Medium::Nans) if self.sown[column] >> direction & 1 == 1 => F::nan(),
            (_, Medium::Nans) => F::zero(),
            _ => trace::of_marks(self.sown[column]),
        }
    }

    fn expect(&mut self, count: usize) {
        self.nrows = count;
        self.reaped.clear();
        self.reaped.resize(if matches!(self.stage, Stage::Hash) { 0 } else { count }, 0);
    }

    #[inline(always)]
    fn put<F: Real>(&mut self, direction: usize, row: usize, value: F) {
        match (&self.stage, self.medium) {
            (Stage::Hash, _) => {
                let place = (row as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                self.hash = self.hash.wrapping_add(scrambled(trace::content(value) ^ place));
            }
            (_, Medium::Nans) => self.reaped[row] |= u64::from(value.is_nan()) << direction,
            _ => self.reaped[row] = trace::content(value),
        }
    }

    fn advance(&mut self) -> bool {
        // A Jacobian cannot use a colouring that a Hessian has left.
        if self.matrix.colouring.is_mirrored && !self.is_hessian {
            *self.matrix = SparseMatrix::new();
        }
        match &self.stage {
            Stage::Hash => self.after_hash(),
            Stage::Check => self.after_check(),
            Stage::Search(_) => {
                let Stage::Search(round) = core::mem::replace(&mut self.stage, Stage::Check) else {
                    unreachable!()
                };
                self.after_split(round)
            }
        }
    }
}
