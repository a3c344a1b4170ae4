//! Another crate's container, such as a matrix, which generated code reaches through the runtime's `Grid`.
//!
//! Its first field is its items, in a flat sequence. If its type does not fix their number, each other field is a
//! sequence of nothing whose length is one extent. Its last argument is the type of its shape.

use super::{Builder, Layout, Length, Op, Place, Record, Step, Ty, Value};

/// The most extents that a grid has.
pub const RANK_LIMIT: usize = 8;

pub const ITEMS: Step = Step::Field(0);

/// Each extent of a shape, with its length if that is in the type.
fn extents(shape: &Ty) -> Vec<Option<Length>> {
    match shape {
        Ty::Tuple(parts) => parts.iter().flat_map(extents).collect(),
        Ty::Array(_, Length::Known(rank)) => vec![None; *rank],
        _ => vec![shape.fixed_extent().cloned()],
    }
}

impl Ty {
    /// The length that an extent's type fixes, as nalgebra's `Const<3>` does.
    pub fn fixed_extent(&self) -> Option<&Length> {
        if let [Ty::Array(_, length)] = &self.record()?.arguments[..] { Some(length) } else { None }
    }

    /// The number of extents, if this is a grid that can change its shape.
    pub fn rank(&self) -> Option<usize> {
        let grid = self.record().filter(|record| record.layout() == Layout::Grid)?;
        Some(grid.fields.len() - 1).filter(|&rank| rank > 0)
    }
}

impl Record {
    /// The same grid, with the fields that its shape calls for.
    pub fn laid_out(self) -> Self {
        let (extents, item) =
            (self.arguments.last().map(extents).unwrap_or_default(), self.fields[0].element_or_unknown());
        let known = |extent: &Option<Length>| {
            if let Some(Length::Known(length)) = extent { Some(*length) } else { None }
        };
        let items = match extents.iter().map(known).product() {
            Some(count) => Ty::Array(item.into(), Length::Known(count)),
            None => Ty::Slice(item.into()),
        };
        let rank = if extents.contains(&None) { extents.len() } else { 0 };
        Self { fields: [vec![items], vec![Ty::Slice(Ty::unit().into()); rank]].concat(), ..self }
    }
}

impl Builder {
    pub fn extent(&mut self, grid: &Place, axis: usize) -> Value {
        self.len(grid.then(Step::Field(1 + axis as u32)))
    }

    /// The extents of a grid that can change its shape.
    pub fn extents(&mut self, grid: &Place) -> Vec<Value> {
        (0..self.place_ty(grid).rank().unwrap_or(0)).map(|axis| self.extent(grid, axis)).collect()
    }

    /// Those of an empty one.
    pub fn no_extents(&mut self, grid: &Place) -> Vec<Value> {
        vec![self.usize(0); self.place_ty(grid).rank().unwrap_or(0)]
    }

    /// Makes a grid zeros of a new shape, unless it has that shape.
    pub fn reshape(&mut self, grid: &Place, new: &[Value]) {
        let old = self.extents(grid);
        self.effect(Op::Reshape, &[new, &old].concat(), vec![grid.clone()]);
    }
}
