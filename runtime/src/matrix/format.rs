//! How dense and sparse matrices are printed. A precision, as in `{:.3}`, applies to each entry.

use crate::{Matrix, SparseMatrix};
use alloc::{format, string::String, vec::Vec};
use core::fmt::{self, Debug, Display, Formatter};

fn text(entry: &impl Display, f: &Formatter) -> String {
    f.precision().map_or_else(|| format!("{entry}"), |digits| format!("{entry:.digits$}"))
}

/// A line for each row, with the columns aligned.
impl<T: Display> Display for Matrix<T> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.data.is_empty() {
            return f.write_str("[]");
        }
        let texts = self.data.iter().map(|entry| text(entry, f)).collect();
        let texts = Matrix::from_column_major(self.nrows, self.ncols, texts);
        let widest = |column: &[String]| column.iter().map(|text| text.chars().count()).fold(0, usize::max);
        let widths: Vec<_> = texts.data.chunks(self.nrows).map(widest).collect();
        let line = |row| {
            let padded = texts.row(row).zip(&widths).map(|(text, &width)| format!("{text:>width$}"));
            format!("[{}]", padded.collect::<Vec<_>>().join("  "))
        };
        f.write_str(&(0..self.nrows).map(line).collect::<Vec<_>>().join("\n"))
    }
}

/// The shape, and then a list of the rows.
impl<T: Debug> Debug for Matrix<T> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "Matrix {}×{} ", self.nrows, self.ncols)?;
        f.debug_list().entries((0..self.nrows).map(|row| self.row(row).collect::<Vec<_>>())).finish()
    }
}

/// The shape, and then a line for each stored entry. A grid could be too large to print.
impl<T: Display> Display for SparseMatrix<T> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}×{}, {} stored", self.nrows(), self.ncols(), self.values().len())?;
        for (row, column, entry) in self.entries() {
            let entry = text(entry, f);
            write!(f, "\n({row}, {column})  {entry}")?;
        }
        Ok(())
    }
}

/// The shape, and then a map from positions to the stored entries.
impl<T: Debug> Debug for SparseMatrix<T> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "SparseMatrix {}×{} ", self.nrows(), self.ncols())?;
        let position = |row, column| fmt::from_fn(move |f| write!(f, "({row}, {column})"));
        f.debug_map()
            .entries(self.entries().map(|(row, column, entry)| (position(row, column), entry)))
            .finish()
    }
}
