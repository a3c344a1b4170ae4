//! The positions of a sparse matrix's entries, and a colouring of its columns.

use std::ops::Range;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub nrows: usize,
    pub starts: Vec<usize>,
    pub rows: Vec<usize>,
    /// The colour of each column. Columns of one colour share no row.
    pub colours: Vec<u32>,
    /// The columns of each colour.
    pub classes: Vec<Vec<usize>>,
}

impl Pattern {
    pub fn new(nrows: usize, starts: Vec<usize>, rows: Vec<usize>) -> Self {
        let mut pattern = Self { nrows, starts, rows, colours: Vec::new(), classes: Vec::new() };
        pattern.colour();
        pattern
    }

    /// The pattern with these `(column, row)` entries, which may repeat.
    pub fn of_entries(nrows: usize, ncols: usize, mut entries: Vec<(usize, usize)>) -> Self {
        // They come in long sorted runs, which the stable sort merges.
        entries.sort();
        entries.dedup();
        let starts = starts_of(ncols, entries.iter().map(|&(column, _)| column));
        Self::new(nrows, starts, entries.into_iter().map(|(_, row)| row).collect())
    }

    pub fn ncols(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn entries(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    pub fn column(&self, column: usize) -> &[usize] {
        &self.rows[self.entries(column)]
    }

    /// Gives each column in turn the first colour that none of its rows has yet.
    fn colour(&mut self) {
        let row_starts = starts_of(self.nrows, self.rows.iter().copied());
        let (mut row_ends, mut row_colours) = (row_starts.clone(), vec![0; self.rows.len()]);
        let mut barred_for = Vec::new();
        for column in 0..self.ncols() {
            for &row in self.column(column) {
                row_colours[row_starts[row]..row_ends[row]]
                    .iter()
                    .for_each(|&colour| barred_for[colour] = column);
            }
            let colour = barred_for.iter().position(|&barred| barred != column).unwrap_or_else(|| {
                barred_for.push(column);
                self.classes.push(Vec::new());
                barred_for.len() - 1
            });
            for &row in self.column(column) {
                row_colours[row_ends[row]] = colour;
                row_ends[row] += 1;
            }
            self.colours.push(colour.try_into().expect("fewer than 2³² colours"));
            self.classes[colour].push(column);
        }
    }
}

/// Where each of `count` keys would start if `keys` were sorted, and then their number.
fn starts_of(count: usize, keys: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut starts = vec![0; count + 1];
    keys.for_each(|key| starts[key + 1] += 1);
    (0..count).for_each(|key| starts[key + 1] += starts[key]);
    starts
}
