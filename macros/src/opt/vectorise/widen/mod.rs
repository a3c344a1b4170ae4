//! Writes the loop over blocks. Returns `None` on meeting anything that lanes cannot do.

mod memory;
mod sums;

use super::survey::Survey;
use crate::analysis::evolution::expand;
use crate::ir::methods::LIBRARY_CALL;
use crate::ir::{Binary, Builder, Carried, Cloner, Float, Function, Inst, Op, Region, Ty, Value, Zone};
use std::collections::HashMap;
use sums::Sum;

struct Widener<'s> {
    inst: &'s Inst,
    survey: &'s Survey<'s>,
    /// The block's first iteration, and how many it has.
    first: Value,
    count: Value,
    /// The lanes that have an iteration, unless all do.
    live: Option<Value>,
    /// Varying floats map to lanes, varying `bool`s to masks, and varying integers to their value in lane 0.
    values: Cloner,
    sums: HashMap<Value, Sum>,
    twins: HashMap<Zone, Zone>,
    packs: Vec<Zone>,
    /// The lanes of each load of each window.
    windows: Vec<Vec<Value>>,
    /// The scatters so far, each with the buffer that holds its lanes.
    scatters: Vec<(Inst, Zone)>,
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

/// Whether a variable of the loop `inst` is a float whose next value comes before its first use.
pub fn is_delayed(f: &Function, inst: &Inst, carried: Carried) -> bool {
    let uses = |inst: &Inst| {
        inst.any(&mut |inner| {
            inner.args.contains(&carried.param)
                || inner.regions.iter().any(|region| region.yields.contains(&carried.param))
        })
    };
    let mut before_use = inst.regions[0].insts.iter().take_while(|inner| !uses(inner));
    f.ty(carried.param).is_float() && before_use.any(|inner| inner.results.contains(&carried.next))
}

fn role(f: &Function, inst: &Inst, survey: &Survey, carried: Carried) -> Option<Role> {
    match f.ty(carried.param) {
        Ty::Float(_) => Some(if is_delayed(f, inst, carried) { Role::Delay } else { Role::Sum }),
        ty => (ty.is_int() && survey.stride(carried.param).is_some()).then_some(Role::Index),
    }
}

/// Appends the loop over the blocks of the first `done` iterations, and returns the variables' values after it.
/// `is_whole` says that those fill all their blocks.
pub fn blocks(
    b: &mut Builder,
    inst: &Inst,
    survey: &Survey,
    done: Value,
    is_whole: bool,
) -> Option<Vec<Value>> {
    let roles: Vec<_> =
        inst.carried().map(|carried| role(b, inst, survey, carried)).collect::<Option<_>>()?;
    let width = b.usize(survey.width.into());
    let mut widener = Widener::new(inst, survey, done, width);
    let (mut inits, mut nexts) = ([&inst.args[1..], &widener.prepare(b, done)].concat(), None);
    for (k, init) in inits.iter_mut().enumerate() {
        if roles.get(k).is_none_or(|&role| role == Role::Delay) {
            *init = widener.lanes(b, *init)?;
        }
    }
    let count = b.method("blocks", &[done, width]);
    let finals = b.fold(Op::FOR, count, &inits, |b, block, current| {
        widener.first = b.binary(Binary::Mul, block, width);
        if !is_whole {
            widener.leave_idle(b, done);
        }
        nexts = widener.block(b, &roles, current);
        nexts.clone().unwrap_or_else(|| current.to_vec())
    });
    nexts?;
    let finish = |((carried, role), last): ((Carried, Role), Value)| match role {
        Role::Index => widener.index_at(b, carried.param, done),
        Role::Sum => last,
        // With an `Edge` here too, LLVM would carry that one lane alone.
        Role::Delay => {
            let (mask, ty) = (b.int(1 << (survey.width - 1), Ty::Mask), b.ty(carried.param).clone());
            let only_last = sums::only_where(b, mask, last, true);
            b.compute(Op::Reduce, &[only_last], Vec::new(), ty)
        }
    };
    Some(inst.carried().zip(roles).zip(finals).map(finish).collect())
}

/// Appends the whole block at `first` of a loop that has no variables and only looks at memory. Returns the lanes of
/// `condition`. The values `old`, from outside the loop, are replaced by `new`.
pub fn mask(
    b: &mut Builder,
    inst: &Inst,
    survey: &Survey,
    first: Value,
    (old, new): (&[Value], &[Value]),
    condition: Value,
) -> Option<Value> {
    let mut widener = Widener::new(inst, survey, first, b.usize(survey.width.into()));
    widener.values.bind_all(old, new);
    widener.block(b, &[], &[])?;
    widener.lanes(b, condition)
}

/// `lanes` an iteration later, behind the last lane of `previous`. That lane is all that a tape has to keep.
fn delay(b: &mut Builder, previous: Value, lanes: Value) -> Value {
    let ty = b.ty(lanes).clone();
    let scalar = Ty::Float(ty.float().expect("lanes hold floats"));
    let last = b.compute(Op::Edge { last: true }, &[previous], Vec::new(), scalar);
    let before = b.compute(Op::Splat, &[last], Vec::new(), ty);
    b.op(Op::Slide { up: true }, &[before, lanes])
}

impl<'s> Widener<'s> {
    fn new(inst: &'s Inst, survey: &'s Survey, first: Value, count: Value) -> Self {
        Self {
            inst,
            survey,
            first,
            count,
            live: None,
            values: Cloner::default(),
            sums: HashMap::new(),
            twins: HashMap::new(),
            packs: Vec::new(),
            windows: Vec::new(),
            scatters: Vec::new(),
            mask: None,
            depth: 0,
        }
    }

    fn widened(&self, ty: &Ty) -> Ty {
        match *ty {
            Ty::Float(float) => Ty::Lanes(float, self.survey.width),
            Ty::Bool => Ty::Mask,
            _ => ty.map(|inner| self.widened(inner)),
        }
    }

    fn index_at(&self, b: &mut Builder, variable: Value, iteration: Value) -> Value {
        let (ty, nest) = (b.ty(variable).clone(), &self.survey.nest);
        expand(b, &nest.evolution.of(variable), &ty, &|atom| {
            if atom == nest.counter { iteration } else { atom }
        })
    }

    /// Keeps the block to the iterations before `done`. The other lanes compute what they will, and their adjoints
    /// are zero.
    fn leave_idle(&mut self, b: &mut Builder, done: Value) {
        let left = b.binary(Binary::Sub, done, self.first);
        self.count = b.method("occupied", &[left, self.count]);
        let one = b.int(1, Ty::named("u64").expect("a primitive"));
        let bit = b.binary(Binary::Shl, one, self.count);
        let bits = b.binary(Binary::Sub, bit, one);
        self.live = Some(b.cast(bits, Ty::Mask));
    }

    /// Appends one block, and returns the next values of the variables: the loop's own, then those of the windows.
    fn block(&mut self, b: &mut Builder, roles: &[Role], current: &[Value]) -> Option<Vec<Value>> {
        let variables: Vec<_> = self.inst.carried().zip(roles.iter().copied()).collect();
        self.values.bind(self.inst.counter(), self.first);
        for &(Carried { param, .. }, role) in &variables {
            match role {
                Role::Index => self.values.bind(param, self.index_at(b, param, self.first)),
                Role::Sum => _ = self.sums.insert(param, Sum { variable: param, terms: Vec::new() }),
                Role::Delay => {}
            }
        }
        let (own, behind) = current.split_at(roles.len());
        let mut next = [own, &self.fetch(b, behind)?].concat();
        for inner in &self.inst.regions[0].insts {
            b.span = inner.span;
            self.inst(b, inner)?;
            for (&(carried, role), next) in variables.iter().zip(&mut next) {
                if role == Role::Delay && inner.results.contains(&carried.next) {
                    let lanes = self.lanes(b, carried.next)?;
                    self.values.bind(carried.param, delay(b, std::mem::replace(next, lanes), lanes));
                }
            }
        }
        self.scatter(b);
        for (&(carried, _), next) in
            variables.iter().zip(&mut next).filter(|((_, role), _)| *role == Role::Sum)
        {
            let sum = self.sums.get(&carried.next).filter(|sum| sum.variable == carried.param)?;
            *next = self.sum_in_order(b, *next, &sum.terms);
        }
        Some(next)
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

    fn insts(&mut self, b: &mut Builder, region: &Region) -> Option<()> {
        region.insts.iter().try_for_each(|inst| {
            b.span = inst.span;
            self.inst(b, inst)
        })
    }

    fn inst(&mut self, b: &mut Builder, inst: &Inst) -> Option<()> {
        let varies = inst.operands().chain(inst.results.iter().copied()).any(|value| self.is_varying(value));
        match inst.op {
            _ if self.survey.indirect.contains(inst) => self.indirect(b, inst),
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

    /// An integer, as floats.
    fn ramp(&self, b: &mut Builder, int: Value, ty: Ty) -> Option<Value> {
        let int_ty = Some(b.ty(int).clone()).filter(Ty::is_int)?;
        let stride = if self.is_varying(int) { self.stride(b, int, &int_ty)? } else { b.zero(int_ty) };
        Some(b.compute(Op::Ramp, &[self.values.get(int), stride], Vec::new(), ty))
    }

    fn arithmetic(&mut self, b: &mut Builder, inst: &Inst) -> Option<Value> {
        let ty = self.widened(b.ty(inst.result()));
        let args = match (&inst.op, &inst.args[..]) {
            (Op::Cast, &[int]) if b.ty(int).is_int() && ty.is_float() => return self.ramp(b, int, ty),
            (Op::Select, &[condition, yes, no]) => {
                let (yes, no) = (self.lanes(b, yes)?, self.lanes(b, no)?);
                return Some(select(b, self.values.get(condition), yes, no));
            }
            // The runtime makes no call for a NaN.
            (op, args) if op.cost() >= LIBRARY_CALL => {
                let both = self.mask.zip(self.live).map(|(mask, live)| b.binary(Binary::And, mask, live));
                let (needed, nan) = (both.or(self.mask).or(self.live), b.float(f64::NAN, ty.clone()));
                let spared = |&arg: &Value| {
                    let lanes = self.lanes(b, arg)?;
                    Some(
                        needed
                            .filter(|_| b.constant(arg).is_none())
                            .map_or(lanes, |mask| select(b, mask, lanes, nan)),
                    )
                };
                args.iter().map(spared).collect::<Option<_>>()?
            }
            (Op::Method(_), &[base, exponent]) if b.ty(exponent).is_int() => {
                vec![self.lanes(b, base)?, self.uniform(exponent)?]
            }
            (Op::Binary(binary), args) if binary.is_comparison() && !b.ty(args[0]).is_float() => {
                let ty = Ty::Lanes(Float::F64, self.survey.width);
                args.iter().map(|&int| self.ramp(b, int, ty.clone())).collect::<Option<_>>()?
            }
            (Op::Cast, &[source]) if !b.ty(source).is_float() => return None,
            (Op::Binary(_) | Op::Neg | Op::Not | Op::Cast | Op::Method(_) | Op::Detach, args) => {
                args.iter().map(|&arg| self.lanes(b, arg)).collect::<Option<_>>()?
            }
            _ => return None,
        };
        Some(b.compute(inst.op.clone(), &args, Vec::new(), ty))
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
