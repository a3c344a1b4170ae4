//! Makes a sweep an ordinary function, which can be differentiated again.
//!
//! The tape becomes two vectors, for floats and for everything else, and an array of their tops. The log becomes two
//! more, with a slot in either for each position. Loops run forward.

use crate::ir::grid::ITEMS;
use crate::ir::{
    Binary, Builder, Call, Function, Inst, Length, Op, Pass, Place, Provider, Service, Step, Sweep, Ty,
    Value, Zone, ZoneKind,
};
use std::collections::HashMap;
use std::rc::Rc;

const FLOATS: usize = 0;
const WORDS: usize = 1;
const TOPS: usize = 2;
/// Added to a stack's number, for the vector that has the same kind of values of the log.
const LOGGED: usize = 3;
/// After the two tops come the position in the log, and the number of first passes under way.
const POSITION: usize = 2;
const WRITERS: usize = 3;

/// A slot's size, with one tangent beside it.
const SLOT_BYTES: usize = 16;

struct Untaper {
    tape: [Zone; 5],
    /// For each table of rows, its first slot.
    bases: HashMap<Zone, Value>,
}

/// `f` is a `sweep`. One that takes a tape takes its zones instead, after all others, and so do its callees.
/// `redirect` gives each call of a sweep, with its instruction, the ordinary function to call instead.
pub fn untape(
    mut f: Function,
    sweep: Sweep,
    mut redirect: impl FnMut(&mut Builder, &mut Inst, &mut Call),
) -> Function {
    let is_lent = sweep.takes_tape();
    for zone in &mut f.zones {
        if let ZoneKind::Param(pass) = &mut zone.kind {
            pass.optional = false;
        }
    }
    let kind = if is_lent { ZoneKind::Param(Pass::MUTABLE) } else { ZoneKind::Local };
    let tape = [
        ("floats", Ty::Vec(Ty::F64.into())),
        ("words", Ty::Vec(Ty::I64.into())),
        ("tops", Ty::Array(Ty::USIZE.into(), Length::Known(4))),
        ("logged_floats", Ty::Vec(Ty::F64.into())),
        ("logged_words", Ty::Vec(Ty::I64.into())),
    ]
    .map(|(name, ty)| f.new_zone(ty, kind.clone(), Some(name.into())));
    if is_lent {
        f.zone_params.extend(tape);
    } else {
        f.rewrite(|b, body| {
            tape.iter().for_each(|&zone| b.clear(&zone.into()));
            b.insts().extend(body.insts);
            body.yields
        });
    }
    // Rows are claimed ahead of the loop that uses them, and so are met first.
    let mut untaper = Untaper { tape, bases: HashMap::new() };
    f.replace_each(|b, mut inst| {
        let uses_tape = inst.op.uses_tape();
        if let Op::Call(call) = &inst.op
            && call.sweep != Sweep::Primal
        {
            let mut call = Call::clone(call);
            if uses_tape {
                inst.places.extend(tape.map(Place::from));
                call.passes.extend(tape.map(|_| Pass::MUTABLE));
            }
            redirect(b, &mut inst, &mut call);
            call.passes.iter_mut().for_each(|pass| pass.optional = false);
            inst.op = Op::Call(Rc::new(Call { sweep: Sweep::Primal, ..call }));
        }
        untaper.inst(b, inst);
    });
    (f.outputs, f.is_fallible) = (0, false);
    f
}

/// The stack for a scalar of type `ty`, and the slots that it takes.
fn footprint(ty: &Ty) -> (usize, usize) {
    match *ty {
        Ty::Lanes(_, width) => (FLOATS, width.into()),
        Ty::Float(_) => (FLOATS, 1),
        _ => (WORDS, 1),
    }
}

/// The type of a cell in a table of rows, and the number of columns.
pub fn columns(b: &Builder, table: Zone) -> (Ty, usize) {
    match b.zone(table).ty.element() {
        Some(Ty::Array(cell, Length::Known(columns))) => (Ty::clone(cell), *columns),
        _ => unreachable!("rows are arrays"),
    }
}

fn times(b: &mut Builder, value: Value, factor: usize) -> Value {
    let factor = b.usize(factor);
    b.binary(Binary::Mul, value, factor)
}

impl Untaper {
    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        let table =
            inst.places.first().map(|place| place.zone).filter(|&zone| b.zone(zone).kind == ZoneKind::Rows);
        match (&inst.op, table) {
            (Op::Turn | Op::Checkpoint | Op::Abandon, _) => {}
            (&Op::Service(service), _) if matches!(service.provider(), Provider::Tape | Provider::Log) => {
                let result = self.serve(b, service, &inst);
                b.alias(&inst.results, result.as_slice());
            }
            (Op::Push, _) => self.push(b, inst.args[0]),
            (Op::Pop, _) => {
                let value = self.pop(b, &b.ty(inst.result()).clone());
                b.alias(&inst.results, &[value]);
            }
            (Op::Save, _) => self.save(b, &inst.places[0]),
            (Op::Restore, _) => self.restore(b, &inst.places[0]),
            (Op::Claim | Op::Release, Some(table)) => {
                let (cell, columns) = columns(b, table);
                let (stack, slots) = footprint(&cell);
                let size = times(b, inst.args[0], columns * slots);
                let base = if inst.op == Op::Claim {
                    self.extend(b, stack, size)
                } else {
                    self.retract(b, stack, size)
                };
                self.bases.insert(table, base);
            }
            (Op::Store, Some(_)) => {
                let slot = self.cell(b, &inst.places[0]);
                self.write(b, FLOATS, slot, inst.args[0]);
            }
            (Op::Load, Some(_)) => {
                let slot = self.cell(b, &inst.places[0]);
                let value = self.read(b, FLOATS, slot, &b.ty(inst.result()).clone());
                b.alias(&inst.results, &[value]);
            }
            // A reverse sweep's old lengths may be stale.
            (Op::Resize, _) => b.resize(&inst.places[0], inst.args[0]),
            (Op::Reshape, _) => b.reshape(&inst.places[0], &inst.args[..inst.args.len() / 2]),
            (Op::CheckShape(_), _) if b.place_ty(&inst.places[0]).float_count().is_some() => {}
            (&Op::For { backward: true, tasks }, _) => {
                let (body, counter) = (inst.regions.remove(0), b.new_value(Ty::USIZE));
                inst.regions.push(b.region([&[counter], &body.params[1..]].concat(), |b| {
                    let reversed = b.count_down(inst.args[0], counter);
                    b.alias(&body.params[..1], &[reversed]);
                    b.insts().extend(body.insts);
                    body.yields
                }));
                b.push(Inst { op: Op::For { backward: false, tasks }, ..inst });
            }
            _ => _ = b.push(inst),
        }
    }

    fn serve(&self, b: &mut Builder, service: Service, inst: &Inst) -> Option<Value> {
        let ([position, writers], zero, one) =
            ([POSITION, WRITERS].map(|k| self.top(b, k)), b.usize(0), b.usize(1));
        let add = |b: &mut Builder, place: &Place, binary: Binary, term: Value| {
            let old = b.load(place.clone());
            let new = b.binary(binary, old, term);
            b.store(place.clone(), new);
            (old, new)
        };
        match service {
            Service::Used => {
                let [floats, words] = [FLOATS, WORDS].map(|stack| self.top(b, stack)).map(|top| b.load(top));
                let logs = [FLOATS, WORDS].map(|stack| b.len(self.tape[LOGGED + stack].into()));
                let slots = [words, logs[0], logs[1]]
                    .into_iter()
                    .fold(floats, |sum, it| b.binary(Binary::Add, sum, it));
                return Some(times(b, slots, SLOT_BYTES));
            }
            Service::Measure | Service::Discard => {
                for stack in [FLOATS, WORDS] {
                    let (top, height) =
                        (self.top(b, stack), inst.places[0].then(Step::Index(b.usize(stack))));
                    if service == Service::Measure { b.copy(&height, &top) } else { b.copy(&top, &height) }
                }
            }
            Service::Park | Service::Unpark => {}
            Service::StartLog => _ = add(b, &writers, Binary::Add, one),
            Service::StopLog => _ = add(b, &writers, Binary::Sub, one),
            Service::IsLogging => {
                let writers = b.load(writers);
                return Some(b.binary(Binary::Lt, zero, writers));
            }
            Service::Tell => return Some(b.load(position)),
            Service::Seek => b.store(position, inst.args[0]),
            Service::Log | Service::Recall => {
                let ty = b.ty(*inst.args.first().unwrap_or_else(|| &inst.results[0])).clone();
                let (stack, slots) = footprint(&ty);
                let slots = b.usize(slots);
                let (slot, end) = add(b, &position, Binary::Add, slots);
                if service == Service::Recall {
                    return Some(self.read(b, LOGGED, slot, &ty));
                }
                b.resize(&self.tape[LOGGED + stack].into(), end);
                self.write(b, LOGGED, slot, inst.args[0]);
            }
            _ => unreachable!("{service:?} does not use the tape"),
        }
        None
    }

    fn top(&self, b: &mut Builder, stack: usize) -> Place {
        Place::from(self.tape[TOPS]).then(Step::Index(b.usize(stack)))
    }

    /// Adds `size` slots to a stack, and returns the first.
    fn extend(&self, b: &mut Builder, stack: usize, size: Value) -> Value {
        let (top, vector) = (self.top(b, stack), Place::from(self.tape[stack]));
        let (base, len) = (b.load(top.clone()), b.len(vector.clone()));
        let end = b.binary(Binary::Add, base, size);
        b.store(top, end);
        let needed = b.method("max", &[len, end]);
        b.effect(Op::Resize, &[needed, len], vec![vector]);
        base
    }

    /// Takes `size` slots off a stack, and returns the first. They keep their content.
    fn retract(&self, b: &mut Builder, stack: usize, size: Value) -> Value {
        let top = self.top(b, stack);
        let end = b.load(top.clone());
        let base = b.binary(Binary::Sub, end, size);
        b.store(top, base);
        base
    }

    fn cell(&self, b: &mut Builder, place: &Place) -> Value {
        let [Step::Index(row), Step::Index(column)] = place.path[..] else {
            unreachable!("rows are read by cell")
        };
        let (cell, columns) = columns(b, place.zone);
        let start = times(b, row, columns);
        let number = b.binary(Binary::Add, start, column);
        let offset = times(b, number, footprint(&cell).1);
        b.binary(Binary::Add, self.bases[&place.zone], offset)
    }

    /// The place of a `ty` that starts at `slot`, and the type that it has there. `first` is the first of two vectors.
    fn slot(&self, b: &mut Builder, first: usize, slot: Value, ty: &Ty) -> (Place, Ty) {
        let (step, held) = match *ty {
            Ty::Lanes(_, width) => (
                Step::Strided(slot, b.usize(1), b.usize(width.into())),
                Ty::Lanes(crate::ir::Float::F64, width),
            ),
            Ty::Float(_) => (Step::Index(slot), Ty::F64),
            _ => (Step::Index(slot), Ty::I64),
        };
        (Place::from(self.tape[first + footprint(ty).0]).then(step), held)
    }

    fn write(&self, b: &mut Builder, first: usize, slot: Value, value: Value) {
        let (place, held) = self.slot(b, first, slot, &b.ty(value).clone());
        let packed = if *b.ty(value) == Ty::Bool {
            let (one, zero) = (b.int(1, held.clone()), b.zero(held));
            b.op(Op::Select, &[value, one, zero])
        } else {
            b.cast(value, held)
        };
        b.store(place, packed);
    }

    fn read(&self, b: &mut Builder, first: usize, slot: Value, ty: &Ty) -> Value {
        let (place, held) = self.slot(b, first, slot, ty);
        let (packed, zero) = (b.compute(Op::Load, &[], vec![place], held.clone()), b.zero(held));
        if *ty == Ty::Bool { b.binary(Binary::Ne, packed, zero) } else { b.cast(packed, ty.clone()) }
    }

    fn push(&self, b: &mut Builder, value: Value) {
        let (stack, slots) = footprint(b.ty(value));
        let size = b.usize(slots);
        let slot = self.extend(b, stack, size);
        self.write(b, FLOATS, slot, value);
    }

    fn pop(&self, b: &mut Builder, ty: &Ty) -> Value {
        let (stack, slots) = footprint(ty);
        let size = b.usize(slots);
        let slot = self.retract(b, stack, size);
        self.read(b, FLOATS, slot, ty)
    }

    fn save(&self, b: &mut Builder, place: &Place) {
        let ty = b.place_ty(place);
        if b.is_sealed(place) {
        } else if ty.is_scalar() {
            let value = b.load(place.clone());
            self.push(b, value);
        } else if ty.rank().is_some() {
            self.save(b, &place.then(ITEMS));
            b.extents(place).into_iter().rev().for_each(|extent| self.push(b, extent));
        } else if let Some(fields) = ty.fields() {
            (0..fields.len() as u32).for_each(|k| self.save(b, &place.then(Step::Field(k))));
        } else {
            b.each_element(place, false, |b, element| self.save(b, &element));
            if let Ty::Vec(_) = ty {
                let len = b.len(place.clone());
                self.push(b, len);
            }
        }
    }

    fn restore(&self, b: &mut Builder, place: &Place) {
        let ty = b.place_ty(place);
        if b.is_sealed(place) {
        } else if ty.is_scalar() {
            let value = self.pop(b, &ty);
            b.put_back(place, value);
        } else if let Some(rank) = ty.rank() {
            let extents: Vec<_> = (0..rank).map(|_| self.pop(b, &Ty::USIZE)).collect();
            b.reshape(place, &extents);
            self.restore(b, &place.then(ITEMS));
        } else if let Some(fields) = ty.fields() {
            if ty.is_enum() {
                // Setting a variant drops the old one, which must be empty by then.
                b.clear(place);
            }
            (0..fields.len() as u32).rev().for_each(|k| self.restore(b, &place.then(Step::Field(k))));
        } else {
            if let Ty::Vec(_) = ty {
                let len = self.pop(b, &Ty::USIZE);
                b.resize(place, len);
            }
            b.each_element(place, true, |b, element| self.restore(b, &element));
        }
    }
}
