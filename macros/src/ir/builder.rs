//! Appending instructions to a function, and copying them.

use super::*;
use std::ops::{Deref, DerefMut};

/// A function under construction. Instructions go to the end of the innermost open region.
pub struct Builder {
    function: Function,
    open: Vec<Vec<Inst>>,
    /// Given to each new instruction.
    pub span: Span,
}

impl Deref for Builder {
    type Target = Function;

    fn deref(&self) -> &Function {
        &self.function
    }
}

impl DerefMut for Builder {
    fn deref_mut(&mut self) -> &mut Function {
        &mut self.function
    }
}

impl Function {
    pub fn new_value(&mut self, ty: Ty) -> Value {
        self.values.push(ValueData { ty, constant: None, name: None });
        Value(self.values.len() as u32 - 1)
    }

    pub fn value_like(&mut self, value: Value) -> Value {
        self.values.push(ValueData { constant: None, ..self.values[value.0 as usize].clone() });
        Value(self.values.len() as u32 - 1)
    }

    pub fn name(&self, value: Value) -> Option<&str> {
        self.values[value.0 as usize].name.as_deref()
    }

    /// Gives `value` a name to be explained by, unless it has one or is a constant.
    pub fn christen(&mut self, value: Value, name: Option<std::rc::Rc<str>>) {
        let data = &mut self.values[value.0 as usize];
        if data.constant.is_none() && data.name.is_none() {
            data.name = name;
        }
    }

    pub fn new_zone(&mut self, ty: Ty, kind: ZoneKind, name: Option<String>) -> Zone {
        self.zones.push(ZoneData { ty, kind, name, is_packed: false, task_depth: 0, primal: None });
        Zone(self.zones.len() as u32 - 1)
    }

    pub fn add_zone_param(&mut self, ty: &Ty, pass: Pass, name: &str) {
        let zone = self.new_zone(ty.clone(), ZoneKind::Param(pass), Some(name.to_string()));
        self.zone_params.push(zone);
    }

    pub fn add_value_param(&mut self, ty: &Ty) {
        let value = self.new_value(ty.clone());
        self.body.params.push(value);
    }

    /// Equal constants are one value.
    pub fn intern(&mut self, constant: Const, ty: Ty) -> Value {
        let key = (constant, ty);
        if let Some(&value) = self.constants.get(&key) {
            return value;
        }
        let value = self.new_value(key.1.clone());
        self.values[value.index()].constant = Some(key.0.clone());
        self.constants.insert(key, value);
        value
    }

    pub fn bool(&mut self, truth: bool) -> Value {
        self.intern(Const::Bool(truth), Ty::Bool)
    }

    pub fn int(&mut self, int: i128, ty: Ty) -> Value {
        self.intern(Const::Int(int), ty)
    }

    pub fn usize(&mut self, int: usize) -> Value {
        self.int(int as i128, Ty::USIZE)
    }

    /// A float, or the same float in every lane.
    pub fn float(&mut self, float: f64, ty: Ty) -> Value {
        let rounded = ty.float().map_or(float, |precision| precision.round(float));
        self.intern(Const::Float(rounded.to_bits()), ty)
    }

    pub fn zero(&mut self, ty: Ty) -> Value {
        match ty {
            Ty::Bool => self.bool(false),
            Ty::Float(_) | Ty::Lanes(..) => self.float(0.0, ty),
            _ => self.int(0, ty),
        }
    }

    pub fn zero_like(&mut self, value: Value) -> Value {
        self.zero(self.ty(value).clone())
    }

    /// The same values and zones, with no body.
    pub fn tables(&self) -> Self {
        let (values, zones, constants) = (self.values.clone(), self.zones.clone(), self.constants.clone());
        Self {
            values,
            zones,
            constants,
            assumptions: self.assumptions.clone(),
            inst_count: self.inst_count,
            fast_math: self.fast_math,
            ..Self::default()
        }
    }

    /// Replaces the body by what `rebuild` appends and yields, given the old one.
    pub fn rewrite(&mut self, rebuild: impl FnOnce(&mut Builder, Region) -> Vec<Value>) {
        let body = std::mem::take(&mut self.body);
        let params = body.params.clone();
        let mut builder = Builder::new(std::mem::take(self));
        let yields = rebuild(&mut builder, body);
        *self = builder.finish(params, yields);
    }

    /// Replaces every instruction, innermost first, by what `replace` appends.
    pub fn replace_each(&mut self, mut replace: impl FnMut(&mut Builder, Inst)) {
        self.rewrite(|b, body| b.replace_in(body, &mut replace));
    }
}

impl Builder {
    pub fn new(function: Function) -> Self {
        Self { function, open: vec![Vec::new()], span: Span::call_site() }
    }

    pub fn finish(mut self, params: Vec<Value>, yields: Vec<Value>) -> Function {
        self.function.body = self.close(params, yields);
        self.function
    }

    /// Appends what `replace` makes of each instruction of `old`, innermost first, and returns its yields.
    pub fn replace_in(&mut self, old: Region, replace: &mut impl FnMut(&mut Self, Inst)) -> Vec<Value> {
        for mut inst in old.insts {
            for inner in &mut inst.regions {
                let old = std::mem::take(inner);
                *inner = self.region(old.params.clone(), |b| b.replace_in(old, replace));
            }
            self.span = inst.span;
            replace(self, inst);
        }
        old.yields
    }

    pub fn open(&mut self) {
        self.open.push(Vec::new());
    }

    /// Opens a finished region again, to append to it.
    pub fn reopen(&mut self, region: Region) {
        self.open.push(region.insts);
    }

    pub fn close(&mut self, params: Vec<Value>, yields: Vec<Value>) -> Region {
        Region { params, insts: self.open.pop().expect("a region is open"), yields }
    }

    /// How many regions are open around the function's own.
    pub fn depth(&self) -> usize {
        self.open.len() - 1
    }

    /// The instructions so far of the open region at `depth`.
    pub fn insts_at(&mut self, depth: usize) -> &mut Vec<Inst> {
        &mut self.open[depth]
    }

    pub fn insts(&mut self) -> &mut Vec<Inst> {
        self.insts_at(self.depth())
    }

    pub fn region(&mut self, params: Vec<Value>, fill: impl FnOnce(&mut Self) -> Vec<Value>) -> Region {
        self.open();
        let yields = fill(self);
        self.close(params, yields)
    }

    pub fn push(&mut self, inst: Inst) -> &mut Inst {
        self.insts().push_mut(inst)
    }

    /// An instruction that is not appended yet.
    pub fn make(&mut self, op: Op, args: &[Value], places: Vec<Place>) -> Inst {
        self.function.inst_count += 1;
        let (id, span) = (InstId(self.function.inst_count), self.span);
        Inst {
            id,
            op,
            args: args.to_vec(),
            places,
            regions: Vec::new(),
            results: Vec::new(),
            may_panic: false,
            span,
        }
    }

    /// Appends an instruction without results.
    pub fn effect(&mut self, op: Op, args: &[Value], places: Vec<Place>) -> &mut Inst {
        let inst = self.make(op, args, places);
        self.push(inst)
    }

    /// Appends an instruction with one result.
    pub fn compute(&mut self, op: Op, args: &[Value], places: Vec<Place>, ty: Ty) -> Value {
        let result = self.new_value(ty);
        self.effect(op, args, places).results.push(result);
        result
    }

    /// Defines the `old` results of a replaced instruction as `new`. Simplification removes the step.
    pub fn alias(&mut self, old: &[Value], new: &[Value]) {
        let always = self.bool(true);
        old.iter().zip(new).for_each(|(&old, &new)| {
            self.effect(Op::Select, &[always, new, new], Vec::new()).results.push(old)
        });
    }

    /// Sets whether the last instruction can panic.
    pub fn last_may_panic(&mut self, may_panic: bool) {
        self.insts().last_mut().expect("an instruction was appended").may_panic = may_panic;
    }

    /// An operation whose result has the type of its last argument.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = self.ty(args[args.len() - 1]).clone();
        self.compute(op, args, Vec::new(), ty)
    }

    pub fn binary(&mut self, binary: Binary, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let ty = if binary.is_comparison() { methods::Like::Bool.given(ty) } else { ty.clone() };
        self.compute(Op::Binary(binary), &[a, b], Vec::new(), ty)
    }

    pub fn cast(&mut self, value: Value, ty: Ty) -> Value {
        if *self.ty(value) == ty { value } else { self.compute(Op::Cast, &[value], Vec::new(), ty) }
    }

    pub fn method(&mut self, name: &str, args: &[Value]) -> Value {
        let method = methods::known(self.ty(args[0]), name);
        let ty = method.result.given(self.ty(args[0]));
        self.compute(Op::Method(method), args, Vec::new(), ty)
    }

    /// The number of items in `start..end`.
    pub fn distance(&mut self, start: Value, end: Value, inclusive: bool) -> Value {
        self.compute(Op::Distance { inclusive }, &[start, end], Vec::new(), Ty::USIZE)
    }

    pub fn load(&mut self, place: Place) -> Value {
        let ty = self.place_ty(&place);
        self.compute(Op::Load, &[], vec![place], ty)
    }

    pub fn store(&mut self, place: Place, value: Value) {
        self.effect(Op::Store, &[value], vec![place]);
    }

    pub fn len(&mut self, sequence: Place) -> Value {
        self.compute(Op::Len, &[], vec![sequence], Ty::USIZE)
    }

    /// Sets the length of `vector`, first emptying any vectors in the elements that it drops.
    pub fn resize(&mut self, vector: &Place, new: Value) {
        let old = self.len(vector.clone());
        if self.place_ty(vector).element().is_some_and(Ty::has_vectors) {
            let dropped = self.distance(new, old, false);
            self.each(dropped, |b, k| {
                let index = b.binary(Binary::Add, new, k);
                b.clear(&vector.then(Step::Index(index)));
            });
        }
        self.effect(Op::Resize, &[new, old], vec![vector.clone()]);
    }

    /// Calls `visit` with the step to each element or field of `place`, inside a loop for elements.
    pub fn each_part(&mut self, place: &Place, mut visit: impl FnMut(&mut Self, Step)) {
        if self.place_ty(place).has_layout(Layout::Grid) {
            visit(self, grid::ITEMS);
        } else if let Some(fields) = self.place_ty(place).fields() {
            (0..fields.len() as u32).for_each(|k| visit(self, Step::Field(k)));
        } else {
            let len = self.len(place.clone());
            self.each(len, |b, index| visit(b, Step::Index(index)));
        }
    }

    /// Visits each element of a sequence, or of a range of it.
    pub fn each_element(&mut self, place: &Place, backward: bool, mut visit: impl FnMut(&mut Self, Place)) {
        let (whole, start, end) = match place.path.last() {
            Some(&Step::Range(start, end)) => (place.prefix(place.path.len() - 1), start, end),
            _ => (place.clone(), self.usize(0), self.len(place.clone())),
        };
        let count = self.binary(Binary::Sub, end, start);
        self.each(count, |b, k| {
            let index = if backward { b.count_down(end, k) } else { b.binary(Binary::Add, start, k) };
            visit(b, whole.then(Step::Index(index)));
        });
    }

    /// `end - 1 - k`
    pub fn count_down(&mut self, end: Value, k: Value) -> Value {
        let one = self.usize(1);
        let last = self.binary(Binary::Sub, end, one);
        self.binary(Binary::Sub, last, k)
    }

    /// Stores a value that has been kept among active ones. In a skipped field it is a constant again.
    pub fn put_back(&mut self, place: &Place, value: Value) {
        let value = if self.is_constant_part(place) { self.op(Op::Detach, &[value]) } else { value };
        self.store(place.clone(), value);
    }

    /// Each part of `place` with a new local for a copy of it. A struct goes by its fields, since sealed ones may have no blank.
    pub fn doubles(&mut self, place: Place) -> Vec<(Place, Place)> {
        let ty = match self.place_ty(&place) {
            _ if self.is_sealed(&place) => return Vec::new(),
            Ty::Record(record) if record.layout() == Layout::Struct => {
                let fields = (0..record.fields.len() as u32).map(Step::Field);
                return fields.flat_map(|field| self.doubles(place.then(field))).collect();
            }
            Ty::Slice(element) => Ty::Vec(element),
            ty => ty,
        };
        let double = self.new_zone(ty, ZoneKind::Local, Some("copy".into())).into();
        self.clear(&double);
        vec![(place, double)]
    }

    /// Zeroes the numbers and empties the vectors in `place`. Sealed fields stay as they are.
    pub fn clear(&mut self, place: &Place) {
        match self.place_ty(place) {
            Ty::Vec(_) => {
                let zero = self.usize(0);
                self.resize(place, zero);
            }
            _ if self.is_sealed(place) => {}
            ty if ty.rank().is_some() => {
                let none = self.no_extents(place);
                self.reshape(place, &none);
            }
            ty if !ty.is_reset_at_once() => self.each_part(place, |b, step| b.clear(&place.then(step))),
            _ => _ = self.effect(Op::Reset, &[], vec![place.clone()]),
        }
    }

    /// Visits each float in `place` that can vary.
    pub fn each_float(&mut self, place: &Place, visit: &mut impl FnMut(&mut Self, &Place)) {
        let ty = self.place_ty(place);
        if !ty.has_floats() || self.is_constant_part(place) || self.is_sealed(place) {
        } else if ty.is_float() {
            visit(self, place);
        } else {
            self.each_part(place, |b, step| b.each_float(&place.then(step), visit));
        }
    }

    /// Zeroes those, and keeps the shape.
    pub fn zero_floats(&mut self, place: &Place) {
        self.each_float(place, &mut |b, float| {
            let ty = b.place_ty(float);
            let zero = b.zero(ty);
            b.store(float.clone(), zero);
        });
    }

    /// What can change of the size of `place` itself: a vector's length, or a grid's extents.
    pub fn sizes(&mut self, place: &Place) -> Vec<Value> {
        if let Ty::Vec(_) = self.place_ty(place) {
            vec![self.len(place.clone())]
        } else {
            self.extents(place)
        }
    }

    pub fn set_sizes(&mut self, place: &Place, sizes: &[Value]) {
        match self.place_ty(place) {
            Ty::Vec(_) => self.resize(place, sizes[0]),
            ty if ty.rank().is_some() => self.reshape(place, sizes),
            _ => {}
        }
    }

    /// Sizes `target` like `source`, which may be a slice.
    pub fn take_sizes(&mut self, target: &Place, source: &Place) {
        let is_vector = matches!(self.place_ty(target), Ty::Vec(_));
        let sizes = if is_vector { vec![self.len(source.clone())] } else { self.extents(source) };
        self.set_sizes(target, &sizes);
    }

    /// Gives `target` the shape of `source`, and calls `leaf` on each pair of scalars.
    pub fn zip(&mut self, target: &Place, source: &Place, leaf: &mut impl FnMut(&mut Self, Place, Place)) {
        let ty = self.place_ty(target);
        if ty.is_scalar() || !ty.is_plain() {
            return leaf(self, target.clone(), source.clone());
        }
        if ty.is_enum() {
            // Setting a variant drops the old one, which must be empty by then.
            self.clear(target);
        }
        self.take_sizes(target, source);
        self.each_part(source, |b, step| b.zip(&target.then(step), &source.then(step), leaf));
    }

    /// Clones `source` into `target`.
    pub fn copy(&mut self, target: &Place, source: &Place) {
        self.zip(target, source, &mut |b, target, source| {
            let value = b.load(source);
            b.store(target, value);
        });
    }

    /// A new local with a copy of `source`, as a place of the same type.
    pub fn duplicate(&mut self, source: &Place) -> Place {
        let (ty, is_slice) = match self.place_ty(source) {
            Ty::Slice(element) => (Ty::Vec(element), true),
            ty => (ty, false),
        };
        let copy = Place::from(self.new_zone(ty, ZoneKind::Local, None));
        self.clear(&copy);
        self.copy(&copy, source);
        let (zero, len) = (self.usize(0), is_slice.then(|| self.len(copy.clone())));
        len.map_or(copy.clone(), |len| copy.then(Step::Range(zero, len)))
    }

    /// Appends an instruction with regions, and returns a result for each of `yields`.
    pub fn nest(&mut self, op: Op, args: &[Value], regions: Vec<Region>) -> Vec<Value> {
        let mut results: Vec<_> = regions[0].yields.iter().map(|&value| self.value_like(value)).collect();
        if op == Op::Loop {
            results[0] = self.new_value(Ty::USIZE);
        }
        let inst = self.effect(op, args, Vec::new());
        (inst.regions, inst.results) = (regions, results.clone());
        results
    }

    /// Appends a loop of `count` iterations. `body` takes the counter and the variables, and returns their next values.
    pub fn fold(
        &mut self,
        op: Op,
        count: Value,
        inits: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let region = self.loop_body(inits, body);
        self.nest(op, &[&[count], inits].concat(), vec![region])
    }

    /// Appends a loop without variables.
    pub fn each(&mut self, count: Value, body: impl FnOnce(&mut Self, Value)) {
        self.fold(Op::FOR, count, &[], |b, counter, _| {
            body(b, counter);
            Vec::new()
        });
    }

    /// Appends a `Loop`. `body` takes the counter and the variables, and returns whether to go on and their next values.
    pub fn repeat(
        &mut self,
        inits: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let region = self.loop_body(inits, body);
        self.nest(Op::Loop, inits, vec![region])
    }

    fn loop_body(
        &mut self,
        inits: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Region {
        let mut params = vec![self.new_value(Ty::USIZE)];
        params.extend(inits.iter().map(|&init| self.value_like(init)));
        let span = self.span;
        let region = self.region(params.clone(), |b| body(b, params[0], &params[1..]));
        self.span = span;
        region
    }

    /// Appends a copy of `region` with `args` for its parameters, and returns its yields.
    pub fn inline(&mut self, region: &Region, args: &[Value]) -> Vec<Value> {
        Cloner::default().inline(self, region, args)
    }

    /// Appends an `If` with one arm and no results.
    pub fn when(&mut self, condition: Value, arm: impl FnOnce(&mut Self)) {
        self.open();
        arm(self);
        let arm = self.close(Vec::new(), Vec::new());
        self.nest(Op::If, &[condition], vec![arm, Region::default()]);
    }

    /// Appends an `If`. `arm` is called for each side.
    pub fn branch(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        let regions = [true, false].map(|side| self.region(Vec::new(), |b| arm(b, side)));
        self.nest(Op::If, &[condition], regions.into())
    }
}

/// Copies instructions, with fresh values for all that they define.
#[derive(Clone, Default)]
pub struct Cloner(HashMap<Value, Value>);

impl Cloner {
    pub fn bind(&mut self, old: Value, new: Value) {
        self.0.insert(old, new);
    }

    pub fn bind_all(&mut self, old: &[Value], new: &[Value]) {
        self.0.extend(old.iter().copied().zip(new.iter().copied()));
    }

    pub fn get(&self, old: Value) -> Value {
        self.0.get(&old).copied().unwrap_or(old)
    }

    pub fn get_all(&self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.get(value)).collect()
    }

    fn fresh(&mut self, b: &mut Builder, old: &[Value]) -> Vec<Value> {
        let new: Vec<_> = old.iter().map(|&value| b.value_like(value)).collect();
        self.bind_all(old, &new);
        new
    }

    pub fn inst<'b>(&mut self, b: &'b mut Builder, old: &Inst) -> &'b mut Inst {
        let mut new = b.make(old.op.clone(), &old.args, old.places.clone());
        new.map_operands(|value| self.get(value));
        for region in &old.regions {
            let params = self.fresh(b, &region.params);
            new.regions.push(b.region(params, |b| self.splice(b, region)));
        }
        (new.results, new.may_panic, new.span) = (self.fresh(b, &old.results), old.may_panic, old.span);
        b.push(new)
    }

    /// Binds the parameters of a region, and splices it.
    pub fn inline(&mut self, b: &mut Builder, region: &Region, args: &[Value]) -> Vec<Value> {
        self.bind_all(&region.params, args);
        self.splice(b, region)
    }

    /// Appends the instructions of a region whose parameters are bound, and returns its yields.
    pub fn splice(&mut self, b: &mut Builder, region: &Region) -> Vec<Value> {
        region.insts.iter().for_each(|inst| _ = self.inst(b, inst));
        self.get_all(&region.yields)
    }
}
