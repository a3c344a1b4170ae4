//! Gives a sweep several directions, or several seeds, at once.
//!
//! Each shadow and each tangent becomes a sequence with an element for each direction. The primal runs once, and each
//! run of linear instructions between its branches and loops becomes a loop over the directions.

use crate::analysis::flow::{self, Flow};
use crate::ir::{
    Binary, Builder, Call, Callee, Cloner, Const, Function, Inst, Length, Op, Pass, Place, Provider, Region,
    Set, Snippet, Step, Ty, Value, Zone, ZoneKind,
};
use crate::program::SweepKey;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The const parameter of a sweep whose width is fixed.
pub const DIRECTIONS: &str = "DIRECTIONS";

/// How many directions a sweep has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// As many as its const parameter says, and at least one.
    Fixed,
    /// As many as its last parameter says. Nothing stays in registers.
    Any,
}

/// How many of a sweep's zones, values and results are the same for all directions. They come first.
///
/// The batched sweep takes a sequence of references for each other zone. After those it takes a sequence for each
/// other value, and one to fill for each other result.
#[derive(Clone, Copy)]
pub struct Shared {
    pub zones: usize,
    pub values: usize,
    pub results: usize,
}

/// What differs between the directions.
#[derive(Default)]
struct Varying {
    values: Set<Value>,
    zones: Set<Zone>,
}

impl Varying {
    fn touches(&self, inst: &Inst) -> bool {
        inst.args.iter().chain(&inst.results).any(|&value| self.values.contains(value))
            || inst.places.iter().any(|place| self.zones.contains(place.zone))
    }

    /// Whether a loop or a branch follows the shape of a shadow, as one that empties it does. Then all of it is linear.
    fn steers(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::FOR | Op::If) && self.values.contains(inst.args[0])
    }
}

impl Flow for Varying {
    const BACKWARD: bool = false;

    fn transfer(&mut self, inst: &Inst, _: &mut Set<Zone>) {
        if self.touches(inst) {
            assert!(!inst.op.uses_tape(), "the tape holds no derivatives");
            inst.results.iter().for_each(|&result| _ = self.values.insert(result));
            let written = inst.accesses().filter(|(_, access)| access.writes);
            written.for_each(|(place, _)| _ = self.zones.insert(place.zone));
        }
    }

    fn link(&mut self, from: Value, to: Value) {
        if self.values.contains(from) {
            self.values.insert(to);
        }
    }

    fn progress(&self) -> usize {
        self.values.len() + self.zones.len()
    }
}

struct Batcher {
    varying: Varying,
    width: Width,
    count: Value,
    /// The sequence that stands for each zone that varies.
    zones: BTreeMap<Zone, Zone>,
    /// The sequence that holds each value that varies, between runs.
    cells: BTreeMap<Value, Zone>,
    /// The parameters that receive the results.
    outputs: Vec<Zone>,
}

/// `f` with all directions in one pass. It must have no calls.
pub fn batch(mut f: Function, shared: Shared, width: Width) -> Function {
    let mut varying = Varying {
        values: f.body.params[shared.values..].iter().copied().collect(),
        zones: f.zone_params[shared.zones..].iter().copied().collect(),
    };
    // What another process sends differs between the directions, whatever this one has.
    f.body.walk(&mut |inst| {
        let shadows =
            inst.places.iter().filter(|place| inst.op.talks() && f.zone(place.zone).primal.is_some());
        shadows.for_each(|place| _ = varying.zones.insert(place.zone));
    });
    let mut known = 0;
    while known != varying.progress() {
        known = varying.progress();
        flow::solve(&mut varying, &f.body, &Set::default());
    }
    let mut batcher = Batcher::new(&mut f, shared, width, varying);
    let first_local = f.zones.len();
    f.rewrite(|b, mut body| {
        let results = body.yields.split_off(shared.results);
        let outputs: Vec<_> = results.into_iter().zip(batcher.outputs.clone()).collect();
        let body = b.region(Vec::new(), |b| batcher.splice(b, body, &outputs));
        for zone in b.all_zones().skip(first_local).filter(|_| width == Width::Any) {
            b.resize(&zone.into(), batcher.count);
        }
        b.insts().extend(body.insts);
        body.yields
    });
    f
}

/// The same convention for a sweep like `f`, by one call of `callee` for each direction.
/// All but the first work on copies of what the primal writes.
pub fn repeat(mut f: Function, shared: Shared, callee: SweepKey) -> Function {
    let (zones, values) = (f.zone_params.clone(), f.body.params.clone());
    let passes: Vec<_> = zones.iter().map(|&zone| pass_of(&f, zone)).collect();
    let varying = Varying {
        values: values[shared.values..].iter().copied().collect(),
        zones: zones[shared.zones..].iter().copied().collect(),
    };
    let mut batcher = Batcher::new(&mut f, shared, Width::Fixed, varying);
    f.rewrite(|b, body| {
        let (SweepKey { id, pattern, sweep }, absent) = (callee, Vec::new());
        let call = Call {
            callee: Callee::Visible(id),
            sweep,
            pattern,
            passes: passes.clone(),
            absent,
            site: 0,
            is_optional: false,
            is_ruled: false,
            talks: false,
        };
        let call = Op::Call(Rc::new(call));
        let mut run = |b: &mut Builder, direction: Value, is_last: bool| {
            let lend = |(&zone, pass): (&Zone, &Pass)| match batcher.zones.contains_key(&zone) {
                false if pass.mutable && !is_last => b.duplicate(&zone.into()),
                _ => batcher.place(b, &zone.into(), direction),
            };
            let places = zones.iter().zip(&passes).map(lend).collect();
            let args: Vec<_> = values.iter().map(|&value| batcher.fetch(b, value, direction)).collect();
            let mut results: Vec<_> = body.yields.iter().map(|&value| b.value_like(value)).collect();
            b.effect(call.clone(), &args, places).results = results.clone();
            for (result, &output) in results.split_off(shared.results).into_iter().zip(&batcher.outputs) {
                b.store(Place::from(output).then(Step::Index(direction)), result);
            }
            results
        };
        let one = b.usize(1);
        let count = fixed_count(b);
        let last = b.binary(Binary::Sub, count, one);
        b.each(last, |b, direction| _ = run(b, direction, false));
        run(b, last, true)
    });
    f
}

fn pass_of(f: &Function, zone: Zone) -> Pass {
    if let ZoneKind::Param(pass) = f.zone(zone).kind { pass } else { unreachable!("it is a parameter") }
}

fn directions() -> Snippet {
    let name = quote::format_ident!("{DIRECTIONS}");
    Snippet::new(quote::quote!(#name))
}

fn fixed_count(f: &mut Function) -> Value {
    f.intern(Const::Expr(directions()), Ty::USIZE)
}

/// Whether `inst` is a loop over a fixed number of directions.
pub fn is_over_directions(f: &Function, inst: &Inst) -> bool {
    inst.op == Op::FOR
        && matches!(f.constant(inst.args[0]), Some(Const::Expr(count)) if count.text() == DIRECTIONS)
}

impl Batcher {
    /// Changes the parameters of `f`.
    fn new(f: &mut Function, shared: Shared, width: Width, varying: Varying) -> Self {
        let count = if width == Width::Fixed { fixed_count(f) } else { f.new_value(Ty::USIZE) };
        let (zones, values) = (f.zone_params.split_off(shared.zones), f.body.params.split_off(shared.values));
        f.body.params.extend((width == Width::Any).then_some(count));
        let results = f.body.yields[shared.results..].to_vec();
        let add = |f: &mut Function, element: Ty, mutable: bool| {
            let ty = match width {
                Width::Fixed => Ty::Array(element.into(), Length::Expr(directions())),
                Width::Any => Ty::Slice(element.into()),
            };
            f.add_zone_param(&ty, Pass { mutable, optional: false }, "directions");
            f.zone_params[f.zone_params.len() - 1]
        };
        let zones = zones.into_iter().map(|zone| {
            let mutable = pass_of(f, zone).mutable;
            (zone, add(f, Ty::Ref(mutable, f.zone(zone).ty.clone().into()), mutable))
        });
        let zones = zones.collect();
        let cells = values.into_iter().map(|value| (value, add(f, f.ty(value).clone(), false))).collect();
        let outputs = results.into_iter().map(|value| add(f, f.ty(value).clone(), true)).collect();
        Self { varying, width, count, zones, cells, outputs }
    }

    fn local(&self, f: &mut Function, element: Ty) -> Zone {
        let ty = match self.width {
            Width::Fixed => Ty::Array(element.into(), Length::Expr(directions())),
            Width::Any => Ty::Vec(element.into()),
        };
        f.new_zone(ty, ZoneKind::Local, None)
    }

    fn cell(&mut self, f: &mut Function, value: Value) -> Zone {
        if !self.cells.contains_key(&value) {
            let cell = self.local(f, f.ty(value).clone());
            self.cells.insert(value, cell);
        }
        self.cells[&value]
    }

    fn place(&mut self, f: &mut Function, place: &Place, direction: Value) -> Place {
        if !self.varying.zones.contains(place.zone) {
            return place.clone();
        }
        if !self.zones.contains_key(&place.zone) {
            let all = self.local(f, f.zone(place.zone).ty.clone());
            self.zones.insert(place.zone, all);
        }
        let is_lent = matches!(f.zone(place.zone).kind, ZoneKind::Param(_));
        let path = [Step::Index(direction)].into_iter().chain(is_lent.then_some(Step::Deref));
        Place { zone: self.zones[&place.zone], path: path.chain(place.path.iter().copied()).collect() }
    }

    /// What `value` is in one direction.
    fn fetch(&mut self, b: &mut Builder, value: Value, direction: Value) -> Value {
        if !self.varying.values.contains(value) {
            return value;
        }
        let cell = self.cell(b, value);
        b.load(Place::from(cell).then(Step::Index(direction)))
    }

    /// Appends a region, which ends by putting values into `sinks`. Returns its yields.
    fn splice(&mut self, b: &mut Builder, region: Region, sinks: &[(Value, Zone)]) -> Vec<Value> {
        let mut run = Vec::new();
        for inst in region.insts {
            if !inst.any(&mut |inner| self.varying.touches(inner)) {
                // A fixed point's solver is asked about all that it has been shown.
                if inst.any(
                    &mut |inner| matches!(inner.op, Op::Service(it) if it.provider() == Provider::Solvers),
                ) {
                    self.flush(b, &mut run, &[]);
                }
                // It goes ahead of the pending run, which reads no memory but its own.
                b.push(inst);
            } else if !inst.regions.is_empty() && !self.varying.steers(&inst) {
                self.nested(b, inst, &mut run);
            } else if matches!(inst.op, Op::CheckShape(_) | Op::Convey(_)) {
                run.push(inst);
                self.flush(b, &mut run, &[]);
            } else {
                run.push(inst);
            }
        }
        self.flush(b, &mut run, sinks);
        region.yields
    }

    fn flush(&mut self, b: &mut Builder, run: &mut Vec<Inst>, sinks: &[(Value, Zone)]) {
        if run.is_empty() && sinks.is_empty() {
            return;
        }
        b.each(self.count, |b, direction| {
            let (mut cloner, element) =
                (Cloner::default(), |cell| Place::from(cell).then(Step::Index(direction)));
            let bring = |this: &mut Self, b: &mut Builder, cloner: &mut Cloner, value: Value| {
                if cloner.get(value) == value {
                    cloner.bind(value, this.fetch(b, value, direction));
                }
                cloner.get(value)
            };
            for mut inst in run.drain(..) {
                let inside: Set<_> = inst.regions.iter().flat_map(Region::definitions).collect();
                let mut used: Vec<_> = inst.operands().collect();
                inst.regions.iter().for_each(|region| region.uses(&mut |value| used.push(value)));
                for value in used.into_iter().filter(|&value| !inside.contains(value)) {
                    bring(self, b, &mut cloner, value);
                }
                let mut redirect = |inst: &mut Inst| {
                    inst.places = inst.places.iter().map(|place| self.place(b, place, direction)).collect();
                };
                redirect(&mut inst);
                inst.regions.iter_mut().for_each(|region| region.walk_mut(&mut redirect));
                cloner.inst(b, &inst);
                // Tidying drops the cells that no later run reads.
                for &result in &inst.results {
                    let cell = self.cell(b, result);
                    b.store(element(cell), cloner.get(result));
                }
            }
            let values: Vec<_> = sinks.iter().map(|&(value, _)| bring(self, b, &mut cloner, value)).collect();
            sinks.iter().zip(values).for_each(|(&(_, sink), value)| b.store(element(sink), value));
        });
    }

    fn nested(&mut self, b: &mut Builder, mut inst: Inst, run: &mut Vec<Inst>) {
        let (mut entry, mut exits) = (Vec::new(), vec![Vec::new(); inst.regions.len()]);
        if inst.is_loop() {
            let (varying, shared): (Vec<_>, Vec<_>) =
                inst.carried().partition(|carried| self.varying.values.contains(carried.param));
            inst.set_carried(shared);
            for carried in varying {
                let cell = self.cell(b, carried.param);
                self.cells.insert(carried.result, cell);
                entry.push((carried.init, cell));
                exits[0].push((carried.next, cell));
            }
        } else {
            for k in (0..inst.results.len()).rev() {
                if self.varying.values.contains(inst.results[k]) {
                    let cell = self.cell(b, inst.results.remove(k));
                    let arms = inst.regions.iter_mut().zip(&mut exits);
                    arms.for_each(|(arm, exit)| exit.push((arm.yields.remove(k), cell)));
                }
            }
        }
        self.flush(b, run, &entry);
        for (region, exit) in inst.regions.iter_mut().zip(exits) {
            let old = std::mem::take(region);
            // What would follow a panic must not hide it.
            let exit = if old.panics() { &[] } else { &exit[..] };
            *region = b.region(old.params.clone(), |b| self.splice(b, old, exit));
        }
        b.push(inst);
    }
}
