//! The intermediate representation.
//!
//! Control flow is a tree of regions. Scalars are SSA values, and a value is visible from its definition to the
//! end of its region. Everything else lives in zones, which never alias, and is reached through places.
//!
//! `front` alone may use the types and operations marked *early*; they are gone when it returns.

mod builder;
pub mod grid;
#[cfg(test)]
pub mod interpret;
pub mod methods;
mod op;
mod print;
mod record;
mod route;
mod service;
mod ty;
mod verify;

pub use builder::{Builder, Cloner};
pub use op::*;
#[cfg(test)]
pub use print::Printer;
pub use record::*;
pub use route::Route;
pub use service::{Provider, Service};
pub use ty::*;

use fixedbitset::FixedBitSet;
use proc_macro2::Span;
use std::collections::HashMap;
use std::marker::PhantomData;

/// A dense index.
pub trait Id: Copy {
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl Id for $name {
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A constant, a parameter of a region or a result of an instruction.
    Value
    /// A variable in memory.
    Zone
    /// Identifies an instruction in side tables.
    InstId
    /// A function of the annotated item.
    FuncId
}

impl Value {
    /// The first value of a function that is made from a signature: the index zero.
    pub const ZERO: Self = Self(0);
}

/// A set of ids, which grows as needed.
#[derive(Clone, Debug)]
pub struct Set<I>(FixedBitSet, PhantomData<I>);

impl<I> Default for Set<I> {
    fn default() -> Self {
        Self(FixedBitSet::new(), PhantomData)
    }
}

impl<I: Id> Set<I> {
    pub fn contains(&self, id: I) -> bool {
        self.0.contains(id.index())
    }

    /// Returns whether `id` is new.
    pub fn insert(&mut self, id: I) -> bool {
        let new = !self.contains(id);
        self.0.grow_and_insert(id.index());
        new
    }

    pub fn set(&mut self, id: I, present: bool) {
        if present {
            self.insert(id);
        } else if self.contains(id) {
            self.0.remove(id.index());
        }
    }

    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    /// Returns whether anything was added.
    pub fn union(&mut self, other: &Self) -> bool {
        let grows = !other.0.is_subset(&self.0);
        self.0.union_with(&other.0);
        grows
    }
}

impl<I: Id> FromIterator<I> for Set<I> {
    fn from_iter<T: IntoIterator<Item = I>>(ids: T) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| _ = set.insert(id));
        set
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Const {
    Bool(bool),
    Int(i128),
    /// The bits of an `f64`. An `f32` is widened.
    Float(u64),
    /// The digits of a float literal whose precision is not known.
    Digits(String),
    /// An expression over constants and statics that only rustc can evaluate.
    Expr(Snippet),
}

#[derive(Clone, Debug)]
pub struct ValueData {
    pub ty: Ty,
    pub constant: Option<Const>,
    /// The first variable of the user's that held it.
    pub name: Option<std::rc::Rc<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ZoneKind {
    Local,
    /// A local that is assigned on every path, though rustc may not see it once exits have become flags.
    Outcome,
    /// A parameter, passed by reference.
    Param(Pass),
    /// A constant or a static; the snippet borrows it.
    Constant(Snippet),
    /// The slots that one loop has claimed on the tape, a row for each iteration.
    Rows,
    /// The part of a sequence that one task has to itself.
    Window,
    /// *Early.* Stands for whichever place was last bound to it.
    Pointer,
}

#[derive(Clone, Debug)]
pub struct ZoneData {
    pub ty: Ty,
    pub kind: ZoneKind,
    pub name: Option<String>,
    /// Whether it has integers where the user's type has references.
    pub is_packed: bool,
    /// It is empty between the tasks of the parallel loops that are nested this deep or less, so each can have its own.
    pub task_depth: usize,
    /// The zone that this is the shadow of.
    pub primal: Option<Zone>,
}

impl ZoneData {
    /// Whether this is a local that we declare once, at the top of the function. Any other local is declared
    /// where the user did, and rustc's rules on moves and borrows apply to it.
    pub fn is_managed(&self) -> bool {
        matches!(self.kind, ZoneKind::Local | ZoneKind::Outcome) && self.ty.is_plain()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Index(Value),
    Field(u32),
    Deref,
    /// The elements `start..end`. Only ever the last step.
    Range(Value, Value),
    /// `start, stride, count`: the element at `start + lane * stride`, for each of the first `count` lanes.
    /// The other lanes load zero and store nothing.
    Strided(Value, Value, Value),
}

/// A part of a zone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub zone: Zone,
    pub path: Vec<Step>,
}

impl From<Zone> for Place {
    fn from(zone: Zone) -> Self {
        Self { zone, path: Vec::new() }
    }
}

impl Place {
    pub fn then(&self, step: Step) -> Self {
        let mut place = self.clone();
        place.path.push(step);
        place
    }

    /// The place that the first `steps` steps lead to.
    pub fn prefix(&self, steps: usize) -> Self {
        Self { zone: self.zone, path: self.path[..steps].to_vec() }
    }

    /// Whether one of two [parts](Function::part) is in the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.zone == other.zone && self.path.iter().zip(&other.path).all(|(a, b)| a == b)
    }

    /// The same path in another zone.
    pub fn within(&self, zone: Zone) -> Self {
        Self { zone, path: self.path.clone() }
    }

    /// For a strided place, how many lanes it has elements for.
    pub fn lane_count(&self) -> Option<Value> {
        self.path
            .iter()
            .find_map(|step| if let Step::Strided(.., count) = *step { Some(count) } else { None })
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.path
            .iter()
            .flat_map(|step| match *step {
                Step::Index(index) => [Some(index), None, None],
                Step::Range(a, b) => [Some(a), Some(b), None],
                Step::Strided(a, b, c) => [Some(a), Some(b), Some(c)],
                Step::Field(_) | Step::Deref => [None; 3],
            })
            .flatten()
    }

    pub fn map_values(&mut self, mut map: impl FnMut(Value) -> Value) {
        for step in &mut self.path {
            match step {
                Step::Index(index) => *index = map(*index),
                Step::Range(a, b) => (*a, *b) = (map(*a), map(*b)),
                Step::Strided(a, b, c) => (*a, *b, *c) = (map(*a), map(*b), map(*c)),
                Step::Field(_) | Step::Deref => {}
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub id: InstId,
    pub op: Op,
    pub args: Vec<Value>,
    pub places: Vec<Place>,
    pub regions: Vec<Region>,
    pub results: Vec<Value>,
    /// Set on the user's indexing and integer arithmetic: such an instruction stays where it is even if its
    /// result is unused. Without it, indices are known to be in bounds and integers wrap.
    pub may_panic: bool,
    pub span: Span,
}

/// One variable of a loop.
#[derive(Clone, Copy)]
pub struct Carried {
    pub init: Value,
    pub param: Value,
    pub next: Value,
    pub result: Value,
}

impl Inst {
    pub fn result(&self) -> Value {
        self.results[0]
    }

    pub fn is_loop(&self) -> bool {
        matches!(self.op, Op::For { .. } | Op::Loop)
    }

    /// The number of finished iterations, inside a loop.
    pub fn counter(&self) -> Value {
        self.regions[0].params[0]
    }

    /// Where a loop's variables start among its arguments, and among its yields and results.
    pub fn carried_offsets(&self) -> (usize, usize) {
        if self.op == Op::Loop { (0, 1) } else { (1, 0) }
    }

    pub fn carried(&self) -> impl Iterator<Item = Carried> {
        let ((first_arg, first_result), body) = (self.carried_offsets(), &self.regions[0]);
        (0..body.params.len() - 1).map(move |k| Carried {
            init: self.args[first_arg + k],
            param: body.params[1 + k],
            next: body.yields[first_result + k],
            result: self.results[first_result + k],
        })
    }

    /// Adds a variable to a loop.
    pub fn carry(&mut self, carried: Carried) {
        self.args.push(carried.init);
        self.regions[0].params.push(carried.param);
        self.regions[0].yields.push(carried.next);
        self.results.push(carried.result);
    }

    /// Replaces a loop's variables.
    pub fn set_carried(&mut self, variables: Vec<Carried>) {
        let (first_arg, first_result) = self.carried_offsets();
        self.args.truncate(first_arg);
        self.results.truncate(first_result);
        self.regions[0].params.truncate(1);
        self.regions[0].yields.truncate(first_result);
        variables.into_iter().for_each(|carried| self.carry(carried));
    }

    /// Keeps only some results of a branch, or some variables of a loop, by their parameters.
    pub fn retain_results(&mut self, is_kept: impl Fn(Value) -> bool) {
        if self.is_loop() {
            self.set_carried(self.carried().filter(|carried| is_kept(carried.param)).collect());
        } else if self.op == Op::If {
            let kept: Vec<_> = self.results.iter().map(|&result| is_kept(result)).collect();
            for values in self.regions.iter_mut().map(|arm| &mut arm.yields).chain([&mut self.results]) {
                let mut kept = kept.iter();
                values.retain(|_| kept.next() == Some(&true));
            }
        }
    }

    /// The values that the instruction itself reads, indices included.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.args.iter().copied().chain(self.places.iter().flat_map(Place::values))
    }

    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        self.args.iter_mut().for_each(|arg| *arg = map(*arg));
        self.places.iter_mut().for_each(|place| place.map_values(&mut map));
    }

    pub fn accesses(&self) -> impl Iterator<Item = (&Place, Access)> {
        self.places.iter().enumerate().map(|(k, place)| (place, self.op.access(k)))
    }

    /// Visits this instruction and all inside it, in order.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        visit(self);
        self.regions.iter().for_each(|region| region.walk(visit));
    }

    /// The first of them that passes a `test`.
    pub fn find(&self, test: &impl Fn(&Inst) -> bool) -> Option<&Inst> {
        let mut inside = self.regions.iter().flat_map(|region| &region.insts);
        if test(self) { Some(self) } else { inside.find_map(|inner| inner.find(test)) }
    }

    pub fn any(&self, test: &mut impl FnMut(&Inst) -> bool) -> bool {
        test(self) || self.regions.iter().any(|region| region.any(test))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub yields: Vec<Value>,
}

impl Region {
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        self.insts.iter().for_each(|inst| inst.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Inst)) {
        for inst in &mut self.insts {
            visit(inst);
            inst.regions.iter_mut().for_each(|region| region.walk_mut(visit));
        }
    }

    pub fn any(&self, test: &mut impl FnMut(&Inst) -> bool) -> bool {
        self.insts.iter().any(|inst| inst.any(test))
    }

    /// Visits every use of a value in the region.
    pub fn uses(&self, visit: &mut impl FnMut(Value)) {
        for inst in &self.insts {
            inst.operands().for_each(&mut *visit);
            inst.regions.iter().for_each(|region| region.uses(visit));
        }
        self.yields.iter().copied().for_each(visit);
    }

    /// How many loops over tasks are around the instruction `id`, itself included.
    pub fn task_depth(&self, id: InstId) -> Option<usize> {
        self.insts.iter().find_map(|inst| {
            let inside = if inst.id == id {
                Some(0)
            } else {
                inst.regions.iter().find_map(|inner| inner.task_depth(id))
            };
            Some(inside? + usize::from(inst.op.is_tasks()))
        })
    }

    /// Whether it ends in a panic.
    pub fn panics(&self) -> bool {
        matches!(self.insts.last().map(|inst| &inst.op), Some(Op::Opaque(opaque)) if opaque.reach == Reach::Diverges)
    }

    pub fn is_unlikely(&self) -> bool {
        self.insts.first().is_some_and(|first| first.op == Op::Unlikely)
    }

    /// The number of instructions, nested ones included.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }

    /// The values that `regions` use and do not define, in order, if they pass a `test`.
    pub fn free_values(regions: &[Self], test: impl Fn(Value) -> bool) -> Vec<Value> {
        let (mut seen, mut free): (Set<_>, _) =
            (regions.iter().flat_map(Self::definitions).collect(), Vec::new());
        for region in regions {
            region.uses(&mut |value| free.extend((test(value) && seen.insert(value)).then_some(value)));
        }
        free
    }

    /// The values defined anywhere in the region.
    pub fn definitions(&self) -> Vec<Value> {
        let mut values = self.params.clone();
        self.walk(&mut |inst| {
            values.extend(&inst.results);
            inst.regions.iter().for_each(|region| values.extend(&region.params));
        });
        values
    }
}

/// A function takes its zones, then the parameters of its body, and returns what its body yields.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub zone_params: Vec<Zone>,
    /// How many of the zone parameters, at the end, only receive the result.
    pub outputs: usize,
    /// Whether its first result says if it succeeded.
    pub is_fallible: bool,
    /// Whether sums may be reordered, and elementary functions approximated.
    pub fast_math: bool,
    /// Whether it runs on several processes, so that unseen code could send what it is given.
    pub is_distributed: bool,
    /// Whether a shadow that the caller leaves out has to be made up, as zeros.
    pub needs_shadows: bool,
    /// Statements that only compile, or else only pass, if the names in the function mean what `front` took them to.
    pub assumptions: Vec<Snippet>,
    pub body: Region,
    pub values: Vec<ValueData>,
    pub zones: Vec<ZoneData>,
    constants: HashMap<(Const, Ty), Value>,
    inst_count: u32,
}

impl Function {
    pub fn ty(&self, value: Value) -> &Ty {
        &self.values[value.index()].ty
    }

    pub fn zone(&self, zone: Zone) -> &ZoneData {
        &self.zones[zone.index()]
    }

    pub fn all_zones(&self) -> impl Iterator<Item = Zone> + use<> {
        (0..self.zones.len() as u32).map(Zone)
    }

    pub fn constant(&self, value: Value) -> Option<&Const> {
        self.values[value.index()].constant.as_ref()
    }

    pub fn as_int(&self, value: Value) -> Option<i128> {
        match self.constant(value) {
            Some(&Const::Int(int)) if !self.ty(value).is_opaque() => Some(int),
            _ => None,
        }
    }

    /// The value of a float constant, if that is the same in each precision that its type may have.
    pub fn as_float(&self, value: Value) -> Option<f64> {
        let &Const::Float(bits) = self.constant(value)? else { return None };
        let float = f64::from_bits(bits);
        (!self.ty(value).is_named_float() || Float::F32.round(float) == float).then_some(float)
    }

    pub fn as_bool(&self, value: Value) -> Option<bool> {
        match self.constant(value) {
            Some(&Const::Bool(truth)) => Some(truth),
            _ => None,
        }
    }

    /// The type of what is stored at `place`. For a strided place, that of one lane.
    pub fn place_ty(&self, place: &Place) -> Ty {
        place.path.iter().fold(self.zone(place.zone).ty.clone(), |ty, &step| ty.project(step))
    }

    /// Whether `inst` itself works on lanes.
    pub fn has_lanes(&self, inst: &Inst) -> bool {
        inst.args.iter().chain(&inst.results).any(|&value| matches!(self.ty(value), Ty::Lanes(..) | Ty::Mask))
    }

    /// Whether `inst` can be repeated, moved or dropped, panics and the memory that it reads aside.
    pub fn is_pure(&self, inst: &Inst) -> bool {
        // An operation on a value of unknown type may move it, or be what tells rustc the type.
        let known = |value: Value| !self.ty(value).is_opaque() || self.constant(value).is_some();
        inst.op.is_pure() && inst.args.iter().chain(&inst.results).copied().all(known)
    }
}

/// The instruction that gives each value.
pub struct Definitions<'f>(Vec<Option<&'f Inst>>);

impl<'f> Definitions<'f> {
    pub fn new(function: &'f Function) -> Self {
        let mut table = vec![None; function.values.len()];
        function
            .body
            .walk(&mut |inst| inst.results.iter().for_each(|result| table[result.index()] = Some(inst)));
        Self(table)
    }

    /// `None` for a constant or a region's parameter.
    pub fn get(&self, value: Value) -> Option<&'f Inst> {
        *self.0.get(value.index())?
    }
}
