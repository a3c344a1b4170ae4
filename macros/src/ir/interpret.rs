//! Runs the IR, so that tests can compare a function before and after a pass without compiling Rust.
//!
//! It is stricter than the emitted code: the tape is one typed stack, and only `may_panic` excuses a bad
//! index.

use super::*;
use crate::program::{Program, SweepKey};
use crate::tests::arithmetic::{add, operation};

/// A value, or the content of a zone.
#[derive(Clone, Debug, PartialEq)]
pub enum Datum {
    /// Also a `bool`, and the bits of a mask.
    Int(i128),
    /// An `f32` is widened.
    Float(f64),
    /// Elements, fields or lanes.
    List(Vec<Datum>),
    /// A shadow that the caller left out. It reads as zero and ignores writes.
    Absent,
    /// What has not been written yet.
    Unset,
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The program panics.
    Panic,
    /// The IR breaks its own rules, or holds code that only rustc can run.
    Fault(String),
}

pub type Outcome<T> = Result<T, Stop>;

pub fn fault<T>(what: impl Into<String>) -> Outcome<T> {
    Err(Stop::Fault(what.into()))
}

pub fn panic_unless(holds: bool) -> Outcome<()> {
    if holds { Ok(()) } else { Err(Stop::Panic) }
}

impl Datum {
    pub fn int(&self) -> i128 {
        if let Self::Int(int) = *self { int } else { panic!("{self:?} is no integer") }
    }

    pub fn float(&self) -> f64 {
        if let Self::Float(float) = *self { float } else { panic!("{self:?} is no float") }
    }

    pub fn list(&self) -> &[Datum] {
        if let Self::List(items) = self { items } else { panic!("{self:?} is no list") }
    }

    pub fn truth(holds: bool) -> Self {
        Self::Int(holds.into())
    }

    fn blank(ty: &Ty) -> Self {
        match ty {
            Ty::Bool | Ty::Int(_) | Ty::Mask => Self::Int(0),
            Ty::Float(_) => Self::Float(0.0),
            &Ty::Lanes(_, width) => Self::List(vec![Self::Float(0.0); width.into()]),
            Ty::Array(element, Length::Known(length)) => Self::List(vec![Self::blank(element); *length]),
            Ty::Vec(_) => Self::List(Vec::new()),
            Ty::Tuple(fields) => Self::List(fields.iter().map(Self::blank).collect()),
            _ => Self::Unset,
        }
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        let (Self::List(a), Self::List(b)) = (self, other) else { return true };
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.has_shape_of(b))
    }
}

pub struct Machine<'p> {
    /// Must already hold every sweep that is called.
    sweeps: &'p [(SweepKey, Function)],
    pub tape: Vec<(Ty, Datum)>,
}

struct Frame<'m, 'p> {
    machine: &'m mut Machine<'p>,
    f: &'m Function,
    values: Vec<Datum>,
    zones: Vec<Datum>,
    /// Where on the tape the claimed rows are.
    claimed: HashMap<Zone, usize>,
}

impl<'p> Machine<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { sweeps: &program.sweeps, tape: Vec::new() }
    }

    /// Calls `f`. Its writes reach `zones` even if it panics.
    pub fn run(&mut self, f: &Function, zones: &mut [Datum], args: &[Datum]) -> Outcome<Vec<Datum>> {
        if zones.len() != f.zone_params.len() || args.len() != f.body.params.len() {
            return fault(format!("{} zones and {} values are passed to {f}", zones.len(), args.len()));
        }
        let (values, locals) = (f.values.iter().map(constant), f.zones.iter().map(|z| Datum::blank(&z.ty)));
        let mut frame =
            Frame { machine: self, f, values: values.collect(), zones: locals.collect(), claimed: [].into() };
        // Zones never alias, so copying in and out is as good as a reference.
        f.zone_params.iter().zip(&*zones).for_each(|(zone, datum)| frame.zones[zone.index()] = datum.clone());
        let results = frame.region(&f.body, args.to_vec());
        f.zone_params.iter().zip(zones).for_each(|(zone, datum)| *datum = frame.zones[zone.index()].clone());
        results
    }

    fn pop(&mut self, ty: &Ty) -> Outcome<Datum> {
        match self.tape.pop() {
            Some((pushed, datum)) if pushed == *ty => Ok(datum),
            top => fault(format!("expected `{ty}` on the tape, found {top:?}")),
        }
    }
}

fn constant(value: &ValueData) -> Datum {
    match (&value.constant, &value.ty) {
        (&Some(Const::Bool(truth)), _) => Datum::truth(truth),
        (&Some(Const::Int(int)), _) => Datum::Int(int),
        (&Some(Const::Float(bits)), &Ty::Lanes(_, width)) => {
            Datum::List(vec![Datum::Float(f64::from_bits(bits)); width.into()])
        }
        (&Some(Const::Float(bits)), _) => Datum::Float(f64::from_bits(bits)),
        _ => Datum::Unset,
    }
}

impl Frame<'_, '_> {
    fn get(&self, values: &[Value]) -> Outcome<Vec<Datum>> {
        let get = |value: &Value| match &self.values[value.index()] {
            Datum::Unset => fault(format!("{value:?} has no value")),
            datum => Ok(datum.clone()),
        };
        values.iter().map(get).collect()
    }

    fn bind(&mut self, values: &[Value], data: Vec<Datum>) {
        assert_eq!(values.len(), data.len(), "in {}", self.f);
        values.iter().zip(data).for_each(|(value, datum)| self.values[value.index()] = datum);
    }

    fn region(&mut self, region: &Region, args: Vec<Datum>) -> Outcome<Vec<Datum>> {
        self.bind(&region.params, args);
        for inst in &region.insts {
            let results = self.inst(inst, self.get(&inst.args)?)?;
            self.bind(&inst.results, results);
        }
        self.get(&region.yields)
    }

    fn inst(&mut self, inst: &Inst, mut args: Vec<Datum>) -> Outcome<Vec<Datum>> {
        match &inst.op {
            Op::If => return self.region(&inst.regions[usize::from(args[0].int() == 0)], Vec::new()),
            &Op::For { backward, .. } => {
                let count = args.remove(0).int();
                return (0..count).try_fold(args, |mut variables, trip| {
                    variables.insert(0, Datum::Int(if backward { count - 1 - trip } else { trip }));
                    self.region(&inst.regions[0], variables)
                });
            }
            Op::Loop => return self.repeat(&inst.regions[0], args),
            Op::Call(call) => return self.call(inst, call, &args),
            Op::Opaque(opaque) if opaque.reach == Reach::Diverges => return Err(Stop::Panic),
            // The one piece of Rust that a pass writes: `counted` checks its trip count with it.
            Op::Opaque(opaque) if opaque.code.text().contains("check_ended") => {
                panic_unless(args[0].int() == 0)?
            }
            Op::Opaque(opaque) => return fault(format!("cannot run `{}`", opaque.code.text())),
            Op::Check(check) => panic_unless(passes(*check, &args))?,
            Op::Enter(_) | Op::Leave(_) | Op::Turn | Op::Unlikely | Op::Checkpoint => {}
            // The tape has no budget here, and nothing is logged.
            Op::Service(Service::Used | Service::Schedule("unquestioned")) => return Ok(vec![Datum::Int(0)]),
            Op::Service(Service::Schedule("keeps_recording")) => return Ok(vec![Datum::Int(1)]),
            Op::Service(Service::IsLogging) => return Ok(vec![Datum::Int(0)]),
            Op::Push => self.machine.tape.push((self.f.ty(inst.args[0]).clone(), args.remove(0))),
            Op::Pop => return Ok(vec![self.machine.pop(self.f.ty(inst.result()))?]),
            _ if inst.places.is_empty() => return Ok(vec![operation(self.f, inst, &args)?]),
            _ => return self.memory(inst, args),
        }
        Ok(Vec::new())
    }

    fn repeat(&mut self, body: &Region, variables: Vec<Datum>) -> Outcome<Vec<Datum>> {
        let mut state = [vec![Datum::Int(0)], variables].concat();
        for trips in 1..100_000 {
            state = self.region(body, state)?;
            if std::mem::replace(&mut state[0], Datum::Int(trips)).int() == 0 {
                return Ok(state);
            }
        }
        fault("a loop does not end")
    }

    fn call(&mut self, inst: &Inst, call: &Call, args: &[Datum]) -> Outcome<Vec<Datum>> {
        let Some(key) = SweepKey::of(call) else { return fault("cannot run a linked call") };
        let sweeps = self.machine.sweeps;
        let mut zones: Vec<_> = inst.places.iter().map(|p| self.read(inst, p, 0)).collect::<Outcome<_>>()?;
        call.absent.iter().for_each(|&position| zones.insert(position, Datum::Absent));
        let (_, callee) = sweeps.iter().find(|(made, _)| *made == key).expect("the callee was made");
        let results = self.machine.run(callee, &mut zones, args);
        call.absent.iter().rev().for_each(|&position| _ = zones.remove(position));
        for ((place, pass), datum) in inst.places.iter().zip(&call.passes).zip(zones) {
            if pass.mutable {
                self.write(inst, place, 0, datum)?;
            }
        }
        results
    }

    /// What is at `place` for one lane, and which of its elements if the place is a range.
    fn locate(
        &mut self,
        inst: &Inst,
        place: &Place,
        lane: usize,
    ) -> Outcome<(&mut Datum, Option<[usize; 2]>)> {
        let index = |value: Value| self.values[value.index()].int() as usize;
        let outside = || {
            let is_excused = inst.may_panic || matches!(inst.op, Op::Call(_));
            if is_excused { Stop::Panic } else { Stop::Fault(format!("{:?} is out of bounds", inst.op)) }
        };
        let mut datum = match self.claimed.get(&place.zone) {
            Some(&position) => &mut self.machine.tape[position].1,
            None => &mut self.zones[place.zone.index()],
        };
        for step in &place.path {
            let position = match (*step, &*datum) {
                (Step::Deref, _) | (_, Datum::Absent) => continue,
                (Step::Field(k), _) => k as usize,
                (Step::Index(at), _) => index(at),
                (Step::Strided(at, stride, _), _) => index(at).wrapping_add(lane.wrapping_mul(index(stride))),
                (Step::Range(start, end), _) => {
                    datum.list().get(index(start)..index(end)).ok_or_else(outside)?;
                    return Ok((datum, Some([index(start), index(end)])));
                }
            };
            let Datum::List(items) = datum else { return fault(format!("cannot look into {place:?}")) };
            datum = items.get_mut(position).ok_or_else(outside)?;
        }
        Ok((datum, None))
    }

    fn read(&mut self, inst: &Inst, place: &Place, lane: usize) -> Outcome<Datum> {
        Ok(match self.locate(inst, place, lane)? {
            (datum, Some([start, end])) => Datum::List(datum.list()[start..end].to_vec()),
            (datum, None) => datum.clone(),
        })
    }

    fn write(&mut self, inst: &Inst, place: &Place, lane: usize, new: Datum) -> Outcome<()> {
        match self.locate(inst, place, lane)? {
            (Datum::Absent, _) => {}
            (Datum::List(items), Some([start, end])) => items[start..end].clone_from_slice(new.list()),
            (datum, _) => *datum = new,
        }
        Ok(())
    }

    /// A load, a store or an accumulation, for one lane if the place is strided.
    fn access(&mut self, inst: &Inst, lane: usize, value: Option<&Datum>) -> Outcome<Datum> {
        let place = &inst.places[0];
        let (old, ty) = (self.read(inst, place, lane)?, self.f.place_ty(place));
        match value {
            _ if old == Datum::Absent => return Ok(Datum::blank(&ty)),
            Some(term) if inst.op == Op::Accumulate => self.write(inst, place, lane, add(&ty, &old, term))?,
            Some(value) => self.write(inst, place, lane, value.clone())?,
            None => {}
        }
        Ok(old)
    }

    fn memory(&mut self, inst: &Inst, args: Vec<Datum>) -> Outcome<Vec<Datum>> {
        let (place, ty) = (&inst.places[0], self.f.place_ty(&inst.places[0]));
        let blanks = |count| vec![ty.element().map_or(Datum::Unset, Datum::blank); count];
        match inst.op {
            Op::Load | Op::Store | Op::Accumulate => {
                let count = place.lane_count().map(|count| self.values[count.index()].int() as usize);
                let old =
                    match (self.f.ty(inst.args.first().copied().unwrap_or_else(|| inst.result())), count) {
                        (&Ty::Lanes(_, width), Some(count)) => {
                            let each =
                                |lane| self.access(inst, lane, args.first().map(|arg| &arg.list()[lane]));
                            let mut lanes: Vec<_> = (0..count).map(each).collect::<Outcome<_>>()?;
                            lanes.resize(width.into(), Datum::Float(0.0));
                            Datum::List(lanes)
                        }
                        _ => self.access(inst, 0, args.first())?,
                    };
                return Ok(if inst.op == Op::Load { vec![old] } else { Vec::new() });
            }
            Op::Touch => _ = self.locate(inst, place, 0)?,
            Op::Len => return Ok(vec![Datum::Int(self.read(inst, place, 0)?.list().len() as i128)]),
            Op::Resize => {
                let (new, old) = (args[0].int() as usize, args[1].int() as usize);
                match self.locate(inst, place, 0)?.0 {
                    Datum::List(items) if items.len() == old => items.resize(new, blanks(1).remove(0)),
                    other => return fault(format!("{other:?} should have length {old}")),
                }
            }
            Op::Reset => {
                let blank = match (&ty, self.read(inst, place, 0)?) {
                    (Ty::Slice(_), Datum::List(items)) => Datum::List(blanks(items.len())),
                    _ => Datum::blank(&ty),
                };
                self.write(inst, place, 0, blank)?;
            }
            Op::Swap => {
                let (first, second) = (self.read(inst, place, 0)?, self.read(inst, &inst.places[1], 0)?);
                self.write(inst, place, 0, second)?;
                self.write(inst, &inst.places[1], 0, first)?;
            }
            Op::CheckShape(_) => panic_unless(self.read(inst, place, 0)?.has_shape_of(&self.read(
                inst,
                &inst.places[1],
                0,
            )?))?,
            _ => self.record(inst, ty, &args)?,
        }
        Ok(Vec::new())
    }

    /// Moves memory to or from the tape.
    fn record(&mut self, inst: &Inst, ty: Ty, args: &[Datum]) -> Outcome<()> {
        let place = &inst.places[0];
        match (&inst.op, ty.element()) {
            (Op::Save, _) => {
                let saved = self.read(inst, place, 0)?;
                self.machine.tape.push((ty, saved));
            }
            (Op::Restore, _) => {
                let saved = self.machine.pop(&ty)?;
                self.write(inst, place, 0, saved)?;
            }
            (Op::Claim, Some(&Ty::Array(_, Length::Known(columns)))) => {
                let rows = vec![Datum::List(vec![Datum::Unset; columns]); args[0].int() as usize];
                self.claimed.insert(place.zone, self.machine.tape.len());
                self.machine.tape.push((ty, Datum::List(rows)));
            }
            (Op::Release, _) => {
                // The tables of one loop are on different stacks at run time, so they come back in any order.
                let tape = &mut self.machine.tape;
                match tape.iter().rposition(|(pushed, _)| *pushed == ty).map(|at| tape.remove(at).1) {
                    Some(rows) if rows.list().len() as i128 == args[0].int() => {
                        self.zones[place.zone.index()] = rows
                    }
                    rows => return fault(format!("expected {:?} rows, found {rows:?}", args[0])),
                }
            }
            (op, _) => return fault(format!("{op:?} is early")),
        }
        Ok(())
    }
}

fn passes(check: Check, args: &[Datum]) -> bool {
    let arg = |k: usize| args[k].int();
    match check {
        Check::Index => arg(0) < arg(1),
        Check::Range => arg(0) <= arg(1) && arg(1) <= arg(2),
        Check::Split => arg(0) <= arg(1),
        Check::Copy => arg(0) == arg(1),
        Check::Step => arg(0) != 0,
    }
}
