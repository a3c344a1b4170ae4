//! Writes the loop over blocks. Returns `None` on meeting anything that lanes cannot do.

use super::survey::Survey;
use crate::analysis::evolution::expand;
use crate::analysis::scratch::Scratch;
use crate::ir::methods::LIBRARY_CALL;
use crate::ir::{Binary, Builder, Carried, Cloner, Inst, Op, Place, Region, Step, Ty, Value, Zone, ZoneKind};
use std::collections::HashMap;

/// A loop's running sum in the middle of an iteration: which variable it is, and the terms added so far.
#[derive(Clone)]
struct Sum {
    variable: Value,
    terms: Vec<Value>,
}

struct Widener<'s> {
    survey: &'s Survey<'s>,
    /// Varying floats map to lanes, varying `bool`s to masks, and varying integers to their value in lane 0.
    values: Cloner,
    sums: HashMap<Value, Sum>,
    twins: HashMap<Zone, Zone>,
    /// The lanes that are in the current arm, under a varying branch.
    mask: Option<Value>,
    /// How many loops and uniform branches are around the current instruction.
    depth: usize,
}

/// What a loop variable is, given that lanes cannot wait for each other.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// An integer with a closed form.
    Index,
    /// A float that only has terms added to it.
    Sum,
    /// A float from the iteration before, which is worked out ahead of the variable's first use.
    Delay,
}

fn role(b: &Builder, body: &Region, survey: &Survey, carried: Carried) -> Option<Role> {
    if !b.ty(carried.param).is_float() {
        return (b.ty(carried.param).is_int() && survey.stride(carried.param).is_some())
            .then_some(Role::Index);
    }
    let uses = |inst: &Inst| {
        inst.any(&mut |inner| {
            inner.args.contains(&carried.param)
                || inner.regions.iter().any(|region| region.yields.contains(&carried.param))
        })
    };
    let is_early =
        body.insts.iter().take_while(|inst| !uses(inst)).any(|inst| inst.results.contains(&carried.next));
    Some(if is_early { Role::Delay } else { Role::Sum })
}

/// Appends the loop over `count` blocks, which cover `done` iterations, and returns the variables' values after it.
pub fn blocks(
    b: &mut Builder,
    inst: &Inst,
    survey: &Survey,
    count: Value,
    done: Value,
) -> Option<Vec<Value>> {
    let body = &inst.regions[0];
    let variables: Vec<_> = inst
        .carried()
        .map(|carried| Some((carried, role(b, body, survey, carried)?)))
        .collect::<Option<_>>()?;
    let mut widener = Widener {
        survey,
        values: Cloner::default(),
        sums: HashMap::new(),
        twins: HashMap::new(),
        mask: None,
        depth: 0,
    };
    survey.scratch.iter().for_each(|(&zone, &scratch)| widener.make_twin(b, zone, scratch, count));
    let inits = variables.iter().map(|&(carried, role)| {
        if role == Role::Delay { widener.lanes(b, carried.init) } else { Some(carried.init) }
    });
    let (inits, mut nexts) = (inits.collect::<Option<Vec<_>>>()?, None);
    let finals = b.fold(Op::FOR, count, &inits, |b, block, current| {
        nexts = widener.block(b, inst, block, &variables, current);
        nexts.clone().unwrap_or_else(|| current.to_vec())
    });
    nexts?;
    let finish = |(&(carried, role), last): (&(Carried, Role), Value)| match role {
        Role::Index => widener.index_at(b, carried.param, done),
        Role::Sum => last,
        Role::Delay => {
            let (mask, ty) = (b.int(1 << (survey.width - 1), Ty::Mask), b.ty(carried.param).clone());
            let only_last = only_where(b, mask, last, true);
            b.compute(Op::Reduce, &[only_last], Vec::new(), ty)
        }
    };
    Some(variables.iter().zip(finals).map(finish).collect())
}

fn sum_in_order(b: &mut Builder, total: Value, terms: &[Value]) -> Value {
    let ty = b.ty(total).clone();
    if terms.is_empty() {
        total
    } else {
        b.compute(Op::SumInOrder, &[&[total], terms].concat(), Vec::new(), ty)
    }
}

impl Widener<'_> {
    fn widened(&self, ty: &Ty) -> Ty {
        match *ty {
            Ty::Float(float) => Ty::Lanes(float, self.survey.width),
            Ty::Bool => Ty::Mask,
            _ => ty.map(|inner| self.widened(inner)),
        }
    }

    fn make_twin(&mut self, b: &mut Builder, zone: Zone, scratch: Scratch, blocks: Value) {
        let (ty, name) = (self.widened(&b.zone(zone).ty), b.zone(zone).name.clone());
        let twin = b.new_zone(ty.clone(), ZoneKind::Local, name);
        self.twins.insert(zone, twin);
        b.clear(&twin.into());
        if scratch != Scratch::Emptied && matches!(ty, Ty::Vec(_)) {
            let (len, zero) = (b.len(zone.into()), b.usize(0));
            let runs = b.binary(Binary::Gt, blocks, zero);
            let len = b.op(Op::Select, &[runs, len, zero]);
            b.resize(&twin.into(), len);
        }
    }

    fn index_at(&self, b: &mut Builder, variable: Value, iteration: Value) -> Value {
        let (ty, nest) = (b.ty(variable).clone(), &self.survey.nest);
        expand(b, &nest.evolution.of(variable), &ty, &|atom| {
            if atom == nest.counter { iteration } else { atom }
        })
    }

    /// Appends one block, and returns the next values of the variables.
    fn block(
        &mut self,
        b: &mut Builder,
        inst: &Inst,
        block: Value,
        variables: &[(Carried, Role)],
        current: &[Value],
    ) -> Option<Vec<Value>> {
        let width = b.usize(self.survey.width.into());
        let first = b.binary(Binary::Mul, block, width);
        self.values.bind(inst.counter(), first);
        for &(Carried { param, .. }, role) in variables {
            match role {
                Role::Index => self.values.bind(param, self.index_at(b, param, first)),
                Role::Sum => _ = self.sums.insert(param, Sum { variable: param, terms: Vec::new() }),
                Role::Delay => {}
            }
        }
        for inner in &inst.regions[0].insts {
            b.span = inner.span;
            self.inst(b, inner)?;
            for (&(carried, role), &previous) in variables.iter().zip(current) {
                if role == Role::Delay && inner.results.contains(&carried.next) {
                    let next = self.lanes(b, carried.next)?;
                    self.values.bind(carried.param, b.op(Op::Slide { up: true }, &[previous, next]));
                }
            }
        }
        let next = |(&(carried, role), &current): (&(Carried, Role), &Value)| match role {
            Role::Index => Some(current),
            Role::Sum => Some(sum_in_order(
                b,
                current,
                &self.sums.get(&carried.next).filter(|sum| sum.variable == carried.param)?.terms,
            )),
            Role::Delay => self.lanes(b, carried.next),
        };
        variables.iter().zip(current).map(next).collect()
    }

    fn is_varying(&self, value: Value) -> bool {
        self.survey.varying.contains(value)
    }

    /// A value that is the same in all lanes.
    fn uniform(&self, value: Value) -> Option<Value> {
        (!self.is_varying(value)).then(|| self.values.get(value))
    }

    /// A float or a `bool`, for each lane.
    fn lanes(&self, b: &mut Builder, value: Value) -> Option<Value> {
        let (scalar, ty) = (self.values.get(value), self.widened(b.ty(value)));
        match ty {
            _ if self.sums.contains_key(&value) || !matches!(ty, Ty::Lanes(..) | Ty::Mask) => None,
            _ if self.is_varying(value) => Some(scalar),
            Ty::Mask => {
                let (all, none) = (b.int(u64::MAX.into(), Ty::Mask), b.int(0, Ty::Mask));
                Some(b.op(Op::Select, &[scalar, all, none]))
            }
            ty => Some(b.compute(Op::Splat, &[scalar], Vec::new(), ty)),
        }
    }

    /// `value` in the form that `like` has.
    fn like(&self, b: &mut Builder, value: Value, like: Value) -> Option<Value> {
        if self.is_varying(like) && !b.ty(like).is_int() {
            self.lanes(b, value)
        } else {
            Some(self.values.get(value))
        }
    }

    fn stride(&self, b: &mut Builder, value: Value, ty: &Ty) -> Option<Value> {
        Some(expand(b, &self.survey.stride(value)?, ty, &|atom| self.values.get(atom)))
    }

    fn place(&self, b: &mut Builder, place: &Place) -> Option<Place> {
        let twin = self.twins.get(&place.zone).copied();
        let path = place.path.iter().map(|&step| match step {
            Step::Index(index) if !self.is_varying(index) => Some(Step::Index(self.values.get(index))),
            Step::Index(index) if twin.is_none() => {
                Some(Step::Strided(self.values.get(index), self.stride(b, index, &Ty::USIZE)?))
            }
            Step::Field(_) | Step::Deref => Some(step),
            _ => None,
        });
        Some(Place { path: path.collect::<Option<_>>()?, zone: twin.unwrap_or(place.zone) })
    }

    fn insts(&mut self, b: &mut Builder, region: &Region) -> Option<()> {
        region.insts.iter().try_for_each(|inst| {
            b.span = inst.span;
            self.inst(b, inst)
        })
    }

    fn inst(&mut self, b: &mut Builder, inst: &Inst) -> Option<()> {
        let varies = inst.operands().chain(inst.results.iter().copied()).any(|value| self.is_varying(value));
        match inst.op {
            Op::If
                if self.is_varying(inst.args[0])
                    || inst.any(&mut |inner| inner.args.iter().any(|arg| self.sums.contains_key(arg))) =>
            {
                self.masked(b, inst)
            }
            Op::If | Op::For { .. } => self.nested(b, inst),
            // The guard has made these checks.
            Op::Check(_) | Op::Touch if varies => Some(()),
            Op::Load | Op::Store | Op::Accumulate | Op::Reset | Op::Resize | Op::Len | Op::Touch => {
                self.access(b, inst)
            }
            _ if !varies => {
                self.values.inst(b, inst);
                Some(())
            }
            _ if inst.args.iter().any(|arg| self.sums.contains_key(arg)) => self.extend_sum(b, inst),
            _ if b.ty(inst.result()).is_int() => {
                self.survey.stride(inst.result())?;
                self.values.inst(b, inst).may_panic = false;
                Some(())
            }
            _ => self.arithmetic(b, inst).map(|result| self.values.bind(inst.result(), result)),
        }
    }

    fn arithmetic(&mut self, b: &mut Builder, inst: &Inst) -> Option<Value> {
        let ty = self.widened(b.ty(inst.result()));
        let args = match (&inst.op, &inst.args[..]) {
            (Op::Cast, &[int]) if b.ty(int).is_int() && ty.is_float() => {
                let int_ty = b.ty(int).clone();
                let args = [self.values.get(int), self.stride(b, int, &int_ty)?];
                return Some(b.compute(Op::Ramp, &args, Vec::new(), ty));
            }
            (Op::Select, &[condition, yes, no]) => {
                let (yes, no) = (self.lanes(b, yes)?, self.lanes(b, no)?);
                return Some(select(b, self.values.get(condition), yes, no));
            }
            // Calling libm for lanes that the scalar loop skips would cost more than lanes gain.
            (op, _) if self.mask.is_some() && op.cost() >= LIBRARY_CALL => return None,
            (Op::Method(_), &[base, exponent]) if b.ty(exponent).is_int() => {
                vec![self.lanes(b, base)?, self.uniform(exponent)?]
            }
            (Op::Binary(binary), &[a, _]) if binary.is_comparison() && !b.ty(a).is_float() => return None,
            (Op::Cast, &[source]) if !b.ty(source).is_float() => return None,
            (Op::Binary(_) | Op::Neg | Op::Not | Op::Cast | Op::Method(_) | Op::Detach, args) => {
                args.iter().map(|&arg| self.lanes(b, arg)).collect::<Option<_>>()?
            }
            _ => return None,
        };
        Some(b.compute(inst.op.clone(), &args, Vec::new(), ty))
    }

    fn access(&mut self, b: &mut Builder, inst: &Inst) -> Option<()> {
        let (place, is_scratch) =
            (self.place(b, &inst.places[0])?, self.twins.contains_key(&inst.places[0].zone));
        let is_wide = is_scratch || self.survey.is_varying(&inst.places[0]);
        let (op, args, ty) = match inst.op {
            Op::Load if is_wide => (
                Op::Load,
                Vec::new(),
                Some(self.widened(Some(b.ty(inst.result())).filter(|ty| ty.is_float())?)),
            ),
            Op::Load | Op::Len if !self.survey.is_varying(&inst.places[0]) => {
                (inst.op.clone(), Vec::new(), Some(b.ty(inst.result()).clone()))
            }
            Op::Touch => (Op::Touch, Vec::new(), None),
            Op::Reset | Op::Resize if is_scratch && self.mask.is_none() => (
                inst.op.clone(),
                inst.args.iter().map(|&arg| self.uniform(arg)).collect::<Option<_>>()?,
                None,
            ),
            Op::Store if is_wide && b.ty(inst.args[0]).is_float() => {
                let mut value = self.lanes(b, inst.args[0])?;
                if let Some(mask) = self.mask {
                    let ty = b.ty(value).clone();
                    let old = b.compute(Op::Load, &[], vec![place.clone()], ty);
                    value = select(b, mask, value, old);
                }
                (Op::Store, vec![value], None)
            }
            Op::Accumulate => {
                let term = self.lanes(b, inst.args[0])?;
                let term = self.mask.map_or(term, |mask| only_where(b, mask, term, true));
                if is_wide {
                    (Op::Accumulate, vec![term], None)
                } else {
                    let total = b.load(place.clone());
                    b.last_may_panic(inst.may_panic);
                    (Op::Store, vec![(self.depth == 0).then(|| sum_in_order(b, total, &[term]))?], None)
                }
            }
            _ => return None,
        };
        let results: Vec<_> = ty.map(|ty| b.new_value(ty)).into_iter().collect();
        self.values.bind_all(&inst.results, &results);
        let new = b.effect(op, &args, vec![place]);
        (new.results, new.may_panic) = (results, inst.may_panic && !self.survey.is_varying(&inst.places[0]));
        Some(())
    }

    fn extend_sum(&mut self, b: &mut Builder, inst: &Inst) -> Option<()> {
        let (sum, term) = match (&inst.op, &inst.args[..]) {
            _ if self.depth > 0 => return None,
            (Op::Select, &[condition, yes, no]) => {
                let mask = self.lanes(b, condition)?;
                return self.merge_sums(b, mask, [yes, no], inst.result());
            }
            (&Op::ADD, &[sum, term] | &[term, sum]) if self.sums.contains_key(&sum) => {
                (sum, self.lanes(b, term)?)
            }
            (&Op::SUB, &[sum, term]) => {
                let term = self.lanes(b, term)?;
                (sum, b.op(Op::Neg, &[term]))
            }
            _ => return None,
        };
        let mut sum = self.sums.get(&sum)?.clone();
        sum.terms.push(term);
        self.sums.insert(inst.result(), sum);
        Some(())
    }

    /// Makes `result` the sum that is `sides[0]` where `mask` is set, and `sides[1]` elsewhere.
    fn merge_sums(&mut self, b: &mut Builder, mask: Value, sides: [Value; 2], result: Value) -> Option<()> {
        let (yes, no) = (self.sums.get(&sides[0])?, self.sums.get(&sides[1])?);
        let shared = yes.terms.iter().zip(&no.terms).take_while(|(a, b)| a == b).count();
        let mut terms = yes.terms[..shared].to_vec();
        for (side, truth) in [(yes, true), (no, false)] {
            terms.extend(side.terms[shared..].iter().map(|&term| only_where(b, mask, term, truth)));
        }
        let variable = Some(yes.variable).filter(|&variable| variable == no.variable)?;
        self.sums.insert(result, Sum { variable, terms });
        Some(())
    }

    /// Runs both arms of a branch, and chooses between their results.
    fn masked(&mut self, b: &mut Builder, inst: &Inst) -> Option<()> {
        let is_uniform = !self.is_varying(inst.args[0]);
        if inst.any(&mut |inner| {
            inner.is_loop()
                || is_uniform && inner.regions.is_empty() && !crate::opt::simplify::is_speculable(b, inner)
        }) {
            return None;
        }
        let (condition, outer) = (self.lanes(b, inst.args[0])?, self.mask);
        for (arm, taken) in inst.regions.iter().zip([condition, b.op(Op::Not, &[condition])]) {
            self.mask = Some(outer.map_or(taken, |outer| b.binary(Binary::And, outer, taken)));
            self.insts(b, arm)?;
        }
        self.mask = outer;
        for (k, &result) in inst.results.iter().enumerate() {
            let sides = [0, 1].map(|side| inst.regions[side].yields[k]);
            if sides.iter().any(|side| self.sums.contains_key(side)) {
                self.merge_sums(b, condition, sides, result)?;
            } else {
                let (yes, no) = (self.like(b, sides[0], result)?, self.like(b, sides[1], result)?);
                let chosen = select(b, self.values.get(inst.args[0]), yes, no);
                self.values.bind(result, (is_uniform || !b.ty(result).is_int()).then_some(chosen)?);
            }
        }
        Some(())
    }

    /// Copies an inner loop or a branch that all lanes take together.
    fn nested(&mut self, b: &mut Builder, inst: &Inst) -> Option<()> {
        let mut args = vec![self.uniform(inst.args[0])?];
        for (&init, &result) in inst.args[1..].iter().zip(&inst.results) {
            args.push(self.like(b, init, result)?);
        }
        if inst.results.iter().any(|&result| {
            b.ty(result).is_int() && self.is_varying(result) && self.survey.stride(result).is_none()
        }) {
            return None;
        }
        self.depth += 1;
        let mut regions = Vec::new();
        for region in &inst.regions {
            let params: Vec<_> =
                args.iter().take(region.params.len()).map(|&arg| b.value_like(arg)).collect();
            self.values.bind_all(&region.params, &params);
            b.open();
            let yields = self.insts(b, region).and_then(|()| {
                region
                    .yields
                    .iter()
                    .zip(&inst.results)
                    .map(|(&value, &result)| self.like(b, value, result))
                    .collect()
            });
            let body = b.close(params, Vec::new());
            regions.push(Region { yields: yields?, ..body });
        }
        self.depth -= 1;
        let results = b.nest(inst.op.clone(), &args, regions);
        self.values.bind_all(&inst.results, &results);
        Some(())
    }
}

fn select(b: &mut Builder, condition: Value, yes: Value, no: Value) -> Value {
    if *b.ty(condition) != Ty::Mask || *b.ty(yes) != Ty::Mask {
        return b.op(Op::Select, &[condition, yes, no]);
    }
    let inverse = b.op(Op::Not, &[condition]);
    let (yes, no) = (b.binary(Binary::And, condition, yes), b.binary(Binary::And, inverse, no));
    b.binary(Binary::Or, yes, no)
}

/// `term` where `mask` is `truth`, and elsewhere minus zero, which adds nothing to any float.
fn only_where(b: &mut Builder, mask: Value, term: Value, truth: bool) -> Value {
    let ty = b.ty(term).clone();
    let nothing = b.float(-0.0, ty);
    if truth { select(b, mask, term, nothing) } else { select(b, mask, nothing, term) }
}
