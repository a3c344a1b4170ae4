//! How stored values get from a region's forward sweep to its reverse sweep.

use crate::ir::{Builder, Length, Op, Place, Step, Ty, Value, Zone, ZoneKind};
use std::collections::HashMap;
use std::rc::Rc;

#[derive(Clone)]
pub enum Recorder {
    /// They are still in scope.
    InScope,
    /// The region runs at most once, so each waits in a variable.
    Variables(HashMap<Value, Zone>),
    /// They are pushed at the region's end, and popped at the start of its reverse.
    Stack(Vec<Value>),
    /// The region is the body of a counted loop with nothing else on the tape, so the tape is sized ahead of the loop.
    Rows(Rows),
}

/// A row for each iteration on each stack that is used, and a column for each value.
#[derive(Clone, Default)]
pub struct Rows {
    tables: Vec<Ty>,
    cells: HashMap<Value, (usize, usize)>,
    /// The tables that are claimed now, and the row of the current iteration.
    open: Vec<Zone>,
    row: Option<Value>,
}

/// The type that stands for a value on the tape.
fn slot_type(ty: &Ty) -> Ty {
    if matches!(ty, Ty::Int(_) | Ty::Mask) { Ty::Mask } else { ty.clone() }
}

impl Rows {
    /// `None` if two widths of lanes would need the same stack.
    pub fn new(b: &Builder, values: &[Value]) -> Option<Self> {
        let (mut slots, mut cells) = (Vec::<(Ty, usize)>::new(), HashMap::new());
        for &value in values {
            let ty = slot_type(b.ty(value));
            let table = slots.iter().position(|(other, _)| *other == ty).unwrap_or_else(|| {
                slots.push((ty, 0));
                slots.len() - 1
            });
            cells.insert(value, (table, slots[table].1));
            slots[table].1 += 1;
        }
        let lanes: Vec<_> =
            slots.iter().filter(|(ty, _)| matches!(ty, Ty::Lanes(..))).map(|(ty, _)| ty.float()).collect();
        let floats: Vec<_> = slots.iter().map(|(ty, _)| ty).filter(|ty| ty.is_float()).collect();
        // A named float may share the stack of any other.
        if floats.iter().any(|ty| ty.float() != floats[0].float())
            && floats.iter().any(|ty| ty.is_named_float())
        {
            return None;
        }
        let tables = slots
            .into_iter()
            .map(|(ty, columns)| Ty::Slice(Rc::new(Ty::Array(Rc::new(ty), Length::Known(columns)))));
        (1..lanes.len()).all(|k| !lanes[..k].contains(&lanes[k])).then(|| Self {
            tables: tables.collect(),
            cells,
            ..Self::default()
        })
    }

    fn cell(&self, b: &mut Builder, value: Value) -> Place {
        let (table, column) = self.cells[&value];
        Place {
            zone: self.open[table],
            path: vec![Step::Index(self.row.expect("inside the loop")), Step::Index(b.usize(column))],
        }
    }
}

impl Recorder {
    /// Before the region's loop of `count` iterations, in either sweep.
    pub fn before_loop(&mut self, b: &mut Builder, op: &Op, count: Value) {
        if let Self::Rows(rows) = self {
            rows.open = rows
                .tables
                .iter()
                .map(|ty| b.new_zone(ty.clone(), ZoneKind::Rows, Some("rows".into())))
                .collect();
            // Last in, first out, since the stacks are merged when a sweep is differentiated again.
            let mut tables = rows.open.clone();
            if *op == Op::Release {
                tables.reverse();
            }
            tables.into_iter().for_each(|table| _ = b.effect(op.clone(), &[count], vec![table.into()]));
        }
    }

    pub fn start_iteration(&mut self, counter: Value) {
        if let Self::Rows(rows) = self {
            rows.row = Some(counter);
        }
    }

    /// Right after a stored value is defined.
    pub fn defined(&self, b: &mut Builder, value: Value) {
        let place = match self {
            Self::Variables(zones) => zones[&value].into(),
            Self::Rows(rows) => rows.cell(b, value),
            Self::InScope | Self::Stack(_) => return,
        };
        b.store(place, value);
    }

    /// At the end of the forward region.
    pub fn finish(&self, b: &mut Builder) {
        if let Self::Stack(values) = self {
            values.iter().for_each(|&value| _ = b.effect(Op::Push, &[value], Vec::new()));
        }
    }

    /// At the start of the reverse region: the values that come back at once.
    pub fn resume(&self, b: &mut Builder) -> Vec<(Value, Value)> {
        let Self::Stack(values) = self else { return Vec::new() };
        let pop = |&value: &Value| {
            let ty = b.ty(value).clone();
            (value, b.compute(Op::Pop, &[], Vec::new(), ty))
        };
        values.iter().rev().map(pop).collect()
    }

    /// Any other stored value, when it is first needed.
    pub fn fetch(&self, b: &mut Builder, value: Value) -> Value {
        let place = match self {
            Self::Variables(zones) => zones[&value].into(),
            Self::Rows(rows) => rows.cell(b, value),
            Self::InScope | Self::Stack(_) => return value,
        };
        let ty = b.ty(value).clone();
        b.compute(Op::Load, &[], vec![place], ty)
    }
}
