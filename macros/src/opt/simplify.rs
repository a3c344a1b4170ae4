//! One walk that folds, reuses equal computations and known memory, moves invariants out of loops, and turns
//! small branches into selects.

use super::fold::{Folded, cannot_panic, fold};
use crate::analysis::effects::{Effects, reshapes};
use crate::ir::{Binary, Builder, Check, Function, Inst, Op, Place, Region, Step, Ty, Value, Zone, methods};
use std::collections::HashMap;

/// The most that an arm may cost if it is to be evaluated whether it is taken or not.
const SPECULATION_LIMIT: u64 = 8;

/// An operation, with the version of the memory that it reads.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    args: Vec<Value>,
    place: Option<(Place, u32)>,
    ty: Option<Ty>,
}

#[derive(Default)]
struct Scope {
    /// The effects of the loop that this is the body of.
    effects: Option<Effects>,
    keys: Vec<Key>,
}

#[derive(Default)]
struct Simplifier {
    replaced: HashMap<Value, Value>,
    /// The result of each visible operation, and whether it was checked for panics.
    available: HashMap<Key, (Value, bool)>,
    origins: HashMap<Value, (Op, Vec<Value>)>,
    /// The depth of the region that defines each value. Constants and parameters have none.
    depths: HashMap<Value, usize>,
    scopes: Vec<Scope>,
    /// For each zone, a number that changes with its content, and one that changes with its shape.
    versions: HashMap<Zone, [u32; 2]>,
    /// The count of each counter's loop.
    counts: HashMap<Value, Value>,
}

pub fn run(f: &mut Function) {
    let mut simplifier = Simplifier { scopes: vec![Scope::default()], ..Simplifier::default() };
    f.rewrite(|b, body| simplifier.splice(b, body));
}

/// Whether evaluating `inst` where the user did not is harmless.
pub fn is_speculable(f: &Function, inst: &Inst) -> bool {
    let can_fail = match &inst.op {
        Op::Binary(Binary::Div | Binary::Rem) => f.ty(inst.args[0]).is_int() && !cannot_panic(f, inst),
        Op::Method(method) => method.may_panic && !cannot_panic(f, inst),
        Op::Len => {
            !inst.places[0].path.iter().all(|step| matches!(step, Step::Field(_)))
                || f.zone(inst.places[0].zone).ty.is_opaque()
        }
        op => matches!(op, Op::Load | Op::Opaque(_)),
    };
    f.is_pure(inst) && !inst.may_panic && !can_fail
}

impl Simplifier {
    fn get(&self, value: Value) -> Value {
        self.replaced.get(&value).copied().unwrap_or(value)
    }

    fn splice(&mut self, b: &mut Builder, region: Region) -> Vec<Value> {
        for mut inst in region.insts {
            inst.map_operands(|value| self.get(value));
            self.inst(b, inst);
        }
        region.yields.iter().map(|&value| self.get(value)).collect()
    }

    fn region(&mut self, b: &mut Builder, region: Region, effects: Option<Effects>) -> Region {
        self.depths.extend(region.params.iter().map(|&param| (param, self.scopes.len())));
        self.scopes.push(Scope { effects, keys: Vec::new() });
        let region = b.region(region.params.clone(), |b| self.splice(b, region));
        self.scopes
            .pop()
            .into_iter()
            .flat_map(|scope| scope.keys)
            .for_each(|key| _ = self.available.remove(&key));
        region
    }

    /// Simplifies a new operation, and returns its result.
    fn compute(&mut self, b: &mut Builder, op: Op, args: &[Value], ty: Ty) -> Value {
        let (mut inst, result) = (b.make(op, args, Vec::new()), b.new_value(ty));
        inst.results.push(result);
        self.inst(b, inst);
        self.get(result)
    }

    fn inst(&mut self, b: &mut Builder, mut inst: Inst) {
        b.span = inst.span;
        inst.may_panic = inst.may_panic && !cannot_panic(b, &inst);
        match (&inst.op, &inst.args[..]) {
            (Op::If, _) => return self.branch(b, inst),
            (Op::For { .. } | Op::Loop, _) => return self.repeat(b, inst),
            (Op::Check(Check::Index), [index, len]) if self.counts.get(index) == Some(len) => return,
            (Op::Touch, _) if !inst.may_panic => return,
            (Op::Nth, &[start, _, n]) if b.ty(start).is_int() => {
                let ty = b.ty(start).clone();
                let offset = self.compute(b, Op::Cast, &[n], ty.clone());
                let item = self.compute(b, Op::ADD, &[start, offset], ty);
                self.replaced.insert(inst.result(), item);
                return;
            }
            (Op::Binary(Binary::Div | Binary::Rem), _) if self.is_stuck_quotient(b, &inst) => {
                return self.free_quotient(b, inst);
            }
            (Op::Store, _) => self.recognise_accumulation(b, &mut inst),
            _ => {}
        }
        let is_foldable = b.is_pure(&inst)
            || matches!(inst.op, Op::Check(_))
            || inst.op == Op::Select && b.constant(inst.args[0]).is_some();
        match is_foldable.then(|| fold(b, &inst, &|value| self.origins.get(&value).cloned())).flatten() {
            Some(Folded::Value(value)) => _ = self.replaced.insert(inst.result(), value),
            Some(Folded::Op(op, args)) => self.inst(b, Inst { op, args, ..inst }),
            Some(Folded::Nothing) => {}
            None if b.is_pure(&inst) && inst.places.len() <= 1 && inst.results.len() == 1
                || matches!(inst.op, Op::Check(_)) =>
            {
                self.reuse_or_place(b, inst)
            }
            None => self.effect(b, inst),
        }
    }

    /// Whether an unsigned division would leave the loop around it, but that its divisor may be zero.
    fn is_stuck_quotient(&self, f: &Function, inst: &Inst) -> bool {
        let depth = self.scopes.len() - 1;
        matches!(f.ty(inst.result()), Ty::Int(int) if !int.is_signed())
            && self.scopes[depth].effects.is_some()
            && inst.args.iter().all(|arg| self.depths.get(arg).is_none_or(|&defined| defined < depth))
            && !cannot_panic(f, inst)
    }

    /// Divides by at least one ahead of the loop. The user's division stays, for its panic.
    fn free_quotient(&mut self, b: &mut Builder, inst: Inst) {
        let (ty, depth) = (b.ty(inst.result()).clone(), self.scopes.len() - 2);
        let (one, max) = (b.int(1, ty.clone()), Op::Method(methods::known(&ty, "max")));
        let is_safe = self.origins.get(&inst.args[1]).is_some_and(|(op, args)| *op == max && args[1] == one);
        let divisor =
            if is_safe { inst.args[1] } else { self.compute(b, max, &[inst.args[1], one], ty.clone()) };
        let key = self.key(inst.op.clone(), vec![inst.args[0], divisor], None, Some(ty.clone()));
        let quotient = self.available.get(&key).map(|&(known, _)| known).unwrap_or_else(|| {
            let needed = key.args.iter().filter_map(|arg| self.depths.get(arg).copied()).max().unwrap_or(0);
            let depth = (needed..=depth)
                .rev()
                .find(|&at| at == needed || self.scopes[at].effects.is_none())
                .unwrap_or(depth);
            let (mut hoisted, quotient) = (b.make(inst.op.clone(), &key.args, Vec::new()), b.new_value(ty));
            hoisted.results.push(quotient);
            b.insts_at(depth).push(hoisted);
            self.depths.insert(quotient, depth);
            self.remember(key.clone(), quotient, true, depth);
            quotient
        });
        self.replaced.insert(inst.result(), quotient);
        if inst.may_panic {
            let unused = b.value_like(quotient);
            self.place(b, Inst { results: vec![unused], ..inst });
        }
    }

    fn key(&self, op: Op, args: Vec<Value>, place: Option<&Place>, ty: Option<Ty>) -> Key {
        let version = |place: &Place| {
            self.versions.get(&place.zone).map_or(0, |versions| versions[usize::from(op == Op::Len)])
        };
        Key { place: place.map(|place| (place.clone(), version(place))), op, args, ty }
    }

    fn remember(&mut self, key: Key, value: Value, checked: bool, depth: usize) {
        self.scopes[depth].keys.push(key.clone());
        self.available.insert(key, (value, checked));
    }

    fn reuse_or_place(&mut self, b: &mut Builder, inst: Inst) {
        let result = inst.results.first().copied();
        let key = self.key(
            inst.op.clone(),
            inst.args.clone(),
            inst.places.first(),
            result.map(|result| b.ty(result).clone()),
        );
        if let Some(&(known, checked)) = self.available.get(&key)
            && (checked || !inst.may_panic || !inst.places.is_empty())
        {
            self.replaced.extend(result.map(|result| (result, known)));
            return;
        }
        let mut depth = self.scopes.len() - 1;
        if is_speculable(b, &inst) {
            let needed =
                inst.operands().filter_map(|value| self.depths.get(&value).copied()).max().unwrap_or(0);
            let keeps_shapes =
                |effects: &Effects| inst.places.iter().all(|place| !effects.reshaped.contains(place.zone));
            while depth > needed && self.scopes[depth].effects.as_ref().is_some_and(keeps_shapes) {
                depth -= 1;
            }
        }
        // A division checks its divisor whoever wrote it.
        let is_checked = inst.may_panic || matches!(inst.op, Op::Binary(Binary::Div | Binary::Rem));
        self.remember(key, result.unwrap_or(Value(0)), is_checked, depth);
        if let Some(result) = result {
            self.depths.insert(result, depth);
            self.origins.insert(result, (inst.op.clone(), inst.args.clone()));
        }
        b.insts_at(depth).push(inst);
    }

    /// Turns `place = place + term` into one operation, whose adjoint only reads.
    fn recognise_accumulation(&mut self, b: &mut Builder, store: &mut Inst) {
        let ty = b.ty(store.args[0]).clone();
        let key = self.key(Op::Load, Vec::new(), store.places.first(), Some(ty.clone()));
        let (Some(&(old, _)), Some((op, args))) =
            (self.available.get(&key), self.origins.get(&store.args[0]).cloned())
        else {
            return;
        };
        if !ty.is_float() || self.origins.get(&old).is_none_or(|(op, _)| *op != Op::Load) {
            return;
        }
        store.args[0] = match (op, &args[..]) {
            (Op::ADD, &[a, term] | &[term, a]) if a == old => term,
            (Op::SUB, &[a, term]) if a == old => self.compute(b, Op::Neg, &[term], ty),
            _ => return,
        };
        store.op = Op::Accumulate;
    }

    fn effect(&mut self, b: &mut Builder, inst: Inst) {
        for (k, (place, access)) in inst.accesses().enumerate() {
            self.invalidate(place.zone, access.writes, reshapes(b, &inst, k));
        }
        if let (Op::Store | Op::Resize, Some(&value)) = (&inst.op, inst.args.first())
            && b.ty(value).is_scalar()
        {
            let key = self.key(
                if inst.op == Op::Store { Op::Load } else { Op::Len },
                Vec::new(),
                inst.places.first(),
                Some(b.ty(value).clone()),
            );
            self.remember(key, value, true, self.scopes.len() - 1);
        }
        for (&extent, axis) in
            inst.args[..inst.args.len() / 2].iter().zip(1..).filter(|_| inst.op == Op::Reshape)
        {
            let key =
                self.key(Op::Len, Vec::new(), Some(&inst.places[0].then(Step::Field(axis))), Some(Ty::USIZE));
            self.remember(key, extent, true, self.scopes.len() - 1);
        }
        self.place(b, inst);
    }

    fn place(&mut self, b: &mut Builder, inst: Inst) {
        self.depths.extend(inst.results.iter().map(|&result| (result, self.scopes.len() - 1)));
        b.push(inst);
    }

    fn invalidate(&mut self, zone: Zone, content: bool, shape: bool) {
        let versions = self.versions.entry(zone).or_default();
        versions[0] += u32::from(content);
        versions[1] += u32::from(shape);
    }

    fn invalidate_all(&mut self, inst: &Inst, effects: &Effects) {
        inst.walk(&mut |inner| {
            inner.places.iter().for_each(|place| {
                self.invalidate(
                    place.zone,
                    effects.written.contains(place.zone),
                    effects.reshaped.contains(place.zone),
                )
            });
        });
    }

    fn branch(&mut self, b: &mut Builder, mut inst: Inst) {
        let mut condition = inst.args[0];
        if let Some((Op::Not, args)) = self.origins.get(&condition) {
            condition = args[0];
            inst.regions.reverse();
        }
        let (results, mut arms) = (std::mem::take(&mut inst.results), std::mem::take(&mut inst.regions));
        if let Some(truth) = b.as_bool(condition) {
            let yields = self.splice(b, arms.swap_remove(usize::from(!truth)));
            return self.replaced.extend(results.into_iter().zip(yields));
        }
        let mut arms: Vec<_> = arms.into_iter().map(|arm| self.region(b, arm, None)).collect();
        let is_cheap = |arm: &Region| {
            arm.insts.iter().all(|inst| is_speculable(b, inst))
                && arm.insts.iter().map(|inst| inst.op.cost()).sum::<u64>() <= SPECULATION_LIMIT
        };
        if arms.iter().all(is_cheap) {
            for arm in &mut arms {
                arm.yields = self.splice(b, std::mem::take(arm));
            }
        }
        let depth = self.scopes.len() - 1;
        let yields = [0, 1].map(|side| std::mem::take(&mut arms[side].yields));
        let mut selects = Vec::new();
        for (k, result) in results.into_iter().enumerate() {
            let pair = [yields[0][k], yields[1][k]];
            if b.ty(result).is_scalar()
                && pair.iter().all(|value| self.depths.get(value).is_none_or(|&defined| defined <= depth))
            {
                selects.push((result, pair));
            } else {
                inst.results.push(result);
                arms.iter_mut().zip(pair).for_each(|(arm, value)| arm.yields.push(value));
            }
        }
        if arms.iter().any(|arm| !arm.insts.is_empty() || !arm.yields.is_empty()) {
            (inst.args[0], inst.regions) = (condition, arms);
            self.place(b, inst);
        }
        for (result, [yes, no]) in selects {
            let chosen = self.compute(b, Op::Select, &[condition, yes, no], b.ty(result).clone());
            self.replaced.insert(result, chosen);
        }
    }

    fn repeat(&mut self, b: &mut Builder, mut inst: Inst) {
        let never_runs = inst.op != Op::Loop && b.as_int(inst.args[0]) == Some(0);
        let (constant, variables): (Vec<_>, Vec<_>) = inst.carried().partition(|carried| {
            never_runs || carried.next == carried.param || self.get(carried.next) == carried.init
        });
        self.replaced.extend(
            constant
                .iter()
                .flat_map(|carried| [(carried.param, carried.init), (carried.result, carried.init)]),
        );
        if never_runs {
            return;
        }
        inst.set_carried(variables);
        if inst.op != Op::Loop {
            self.counts.insert(inst.counter(), inst.args[0]);
        }
        let effects = Effects::of(b, &inst);
        self.invalidate_all(&inst, &effects);
        let body = self.region(b, inst.regions.remove(0), Some(effects));
        inst.regions.push(body);
        self.place(b, inst);
    }
}
