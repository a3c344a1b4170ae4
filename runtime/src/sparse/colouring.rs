//! Which columns of a sparse matrix can share a direction.

use super::pattern::Pattern;
use alloc::{vec, vec::Vec};
use core::cmp::Reverse;

#[derive(Clone, Debug, Default)]
pub struct Colouring {
    /// The colour of each column.
    pub colours: Vec<u32>,
    /// The columns of each colour.
    pub classes: Vec<Vec<usize>>,
    /// Whether columns may share a row that has an earlier colour. Those entries are known by symmetry.
    pub is_mirrored: bool,
}

impl Colouring {
    /// Columns of one colour share no row.
    pub fn new(pattern: &Pattern) -> Self {
        Self::greedy(pattern, (0..pattern.ncols()).collect(), false)
    }

    /// Powell and Toint's direct method, for a symmetric matrix. The fullest columns go first, and take their rows
    /// with them, so a dense row costs one colour.
    pub fn mirrored(pattern: &Pattern) -> Self {
        let mut columns: Vec<_> = (0..pattern.ncols()).collect();
        columns.sort_by_key(|&column| Reverse(pattern.column(column).len()));
        Self::greedy(pattern, columns, true)
    }

    /// Each colour takes, in order, all the `waiting` columns that it can.
    fn greedy(pattern: &Pattern, mut waiting: Vec<usize>, is_mirrored: bool) -> Self {
        const NONE: u32 = u32::MAX;
        let (mut colours, mut classes) = (vec![NONE; pattern.ncols()], Vec::new());
        let mut taken_in = vec![NONE; pattern.nrows];
        while !waiting.is_empty() {
            let (colour, mut class) = (classes.len().try_into().expect("fewer than 2³² colours"), Vec::new());
            waiting.retain(|&column| {
                let rows = pattern.column(column);
                let clashes =
                    |&row: &usize| taken_in[row] == colour && !(is_mirrored && colours[row] < colour);
                if rows.iter().any(clashes) {
                    return true;
                }
                rows.iter().for_each(|&row| taken_in[row] = colour);
                colours[column] = colour;
                class.push(column);
                false
            });
            classes.push(class);
        }
        Self { colours, classes, is_mirrored }
    }
}
