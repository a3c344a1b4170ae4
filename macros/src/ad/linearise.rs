//! Linearisation: beside each active instruction, the linear one that carries its tangent.
//!
//! Slopes are ordinary primal code. A tangent that is known to be zero has no value at all.

use super::rules::{self, Slope};
use crate::analysis::activity::Activity;
use crate::analysis::recorded::is_kept;
use crate::ir::{
    Builder, Call, Carried, Function, Inst, Op, Pass, Pattern, Place, Region, Route, Service, Set, Sweep, Ty,
    Value, Zone, ZoneKind, methods,
};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// A function in the convention of [`Sweep::Tangent`], with its linear part marked.
#[derive(Clone)]
pub struct Linear {
    pub function: Function,
    pub pattern: Pattern,
    pub values: Set<Value>,
    /// Each tangent, by its primal value.
    pub tangents: Rc<HashMap<Value, Value>>,
    /// Each shadow, by its primal zone.
    pub shadows: BTreeMap<Zone, Zone>,
    pub zones: Set<Zone>,
    /// Whether its adjoint keeps the tape within the budget.
    pub has_budget: bool,
}

impl Linear {
    /// Whether an instruction without regions belongs to the linear part alone.
    pub fn is_linear(&self, inst: &Inst) -> bool {
        !matches!(inst.op, Op::Call(_))
            && (inst.results.iter().any(|&result| self.values.contains(result))
                || inst.places.iter().any(|place| self.zones.contains(place.zone)))
    }

    /// `inst` as a forward sweep has it, if it is a call. Tangents come last in every list.
    pub fn forward_call(&self, mut inst: Inst) -> Inst {
        if let Op::Call(call) = &mut inst.op
            && call.sweep == Sweep::Tangent
        {
            let call = Rc::make_mut(call);
            (call.sweep, call.absent) = (Sweep::Forward, Vec::new());
            call.passes.truncate(call.pattern.zones.len());
            inst.places.truncate(call.pattern.zones.len());
            inst.args.truncate(call.pattern.values.len());
            inst.results.retain(|&result| !self.values.contains(result));
        }
        inst
    }

    /// A loop or a branch without tangents or marks. What its callees record is dropped at once.
    pub fn primal_part(&self, b: &mut Builder, inst: &Inst) -> Inst {
        let regions = inst.regions.iter().map(|region| {
            b.region(region.params.clone(), |b| {
                region.insts.iter().for_each(|inner| self.append_primal(b, inner));
                region.yields.clone()
            })
        });
        let (op, args, results) = (inst.op.clone(), inst.args.clone(), inst.results.clone());
        let mut primal = Inst { op, args, places: Vec::new(), regions: regions.collect(), results, ..*inst };
        primal.retain_results(|value| !self.values.contains(value));
        primal
    }

    fn append_primal(&self, b: &mut Builder, inst: &Inst) {
        match &inst.op {
            Op::If | Op::For { .. } | Op::Loop => {
                let primal = self.primal_part(b, inst);
                b.push(primal);
            }
            Op::Call(call) if call.sweep == Sweep::Tangent => {
                let heights = vec![b.heights()];
                b.effect(Op::Service(Service::Measure), &[], heights.clone());
                b.push(self.forward_call(inst.clone()));
                b.effect(Op::Service(Service::Discard), &[], heights);
            }
            Op::Checkpoint | Op::Search => {}
            _ if self.is_linear(inst) => {}
            _ => _ = b.push(inst.clone()),
        }
    }
}

struct Lineariser<'a> {
    activity: &'a Activity,
    tangents: HashMap<Value, Value>,
    linear: Set<Value>,
    shadows: BTreeMap<Zone, Zone>,
}

pub fn linearise(primal: &Function, pattern: &Pattern, activity: &Activity) -> Linear {
    let mut f = primal.clone();
    let shadows: BTreeMap<_, _> = primal
        .all_zones()
        .filter(|&zone| activity.shadowed.contains(zone))
        .map(|zone| (zone, new_shadow(&mut f, zone)))
        .collect();
    let active_zones = primal.zone_params.iter().zip(&pattern.zones).filter(|(_, active)| **active);
    f.zone_params.extend(active_zones.map(|(zone, _)| shadows[zone]));
    let mut lineariser = Lineariser { activity, tangents: HashMap::new(), linear: Set::default(), shadows };
    for (&param, _) in primal.body.params.iter().zip(&pattern.values).filter(|(_, active)| **active) {
        let tangent = lineariser.new_tangent(&mut f, param);
        f.body.params.push(tangent);
    }
    f.rewrite(|b, body| {
        let mut yields = lineariser.splice(b, body);
        let floats: Vec<_> = yields.iter().copied().filter(|&value| b.ty(value).is_float()).collect();
        yields.extend(floats.into_iter().map(|value| lineariser.tangent_or_zero(b, value)));
        yields
    });
    let Lineariser { linear: values, shadows, tangents, .. } = lineariser;
    Linear {
        function: f,
        has_budget: false,
        pattern: pattern.clone(),
        values,
        tangents: tangents.into(),
        zones: shadows.values().copied().collect(),
        shadows,
    }
}

fn new_shadow(f: &mut Function, zone: Zone) -> Zone {
    let primal = f.zone(zone).clone();
    let kind = match primal.kind {
        ZoneKind::Param(Pass { mutable, .. }) => ZoneKind::Param(Pass { mutable, optional: !mutable }),
        _ => ZoneKind::Local,
    };
    let shadow = f.new_zone(primal.ty, kind, primal.name.map(|name| format!("d{name}")));
    f.zones[shadow.0 as usize].primal = Some(zone);
    shadow
}

/// Whether sweeps use the part of a shadow that stands for `place`.
fn has_shadow(f: &Function, place: &Place) -> bool {
    !f.is_constant_part(place) && !f.is_sealed(place)
}

/// Empties the part `primal` of a zone in its `shadow`. The lengths come from the primal, so this can be transposed.
/// The numbers outside its vectors are only cleared if `zeroes`.
pub fn clear_shadow(b: &mut Builder, primal: &Place, shadow: Zone, zeroes: bool) {
    let ty = b.place_ty(primal);
    if !has_shadow(b, primal) || !zeroes && !ty.has_vectors() {
        return;
    }
    if ty.rank().is_some() {
        let extents = [b.no_extents(primal), b.extents(primal)].concat();
        b.effect(Op::Reshape, &extents, vec![primal.within(shadow)]);
    } else if ty.is_reset_at_once() {
        b.effect(Op::Reset, &[], vec![primal.within(shadow)]);
    } else if ty.element().is_none_or(Ty::has_vectors) || !matches!(ty, Ty::Vec(_)) {
        b.each_part(primal, |b, step| clear_shadow(b, &primal.then(step), shadow, zeroes));
    }
    if let Ty::Vec(_) = ty {
        let (zero, len) = (b.usize(0), b.len(primal.clone()));
        b.effect(Op::Resize, &[zero, len], vec![primal.within(shadow)]);
    }
}

/// Gives a cleared shadow the shape of its primal.
pub fn shape_shadow(b: &mut Builder, primal: &Place, shadow: Zone) {
    let ty = b.place_ty(primal);
    if !has_shadow(b, primal) {
        return;
    }
    if let Ty::Vec(_) = ty {
        let (len, zero) = (b.len(primal.clone()), b.usize(0));
        b.effect(Op::Resize, &[len, zero], vec![primal.within(shadow)]);
    }
    if ty.rank().is_some() {
        let extents = [b.extents(primal), b.no_extents(primal)].concat();
        b.effect(Op::Reshape, &extents, vec![primal.within(shadow)]);
    } else if ty.has_vectors() && ty.element().is_none_or(Ty::has_vectors) {
        b.each_part(primal, |b, step| shape_shadow(b, &primal.then(step), shadow));
    }
}

impl Lineariser<'_> {
    fn new_tangent(&mut self, f: &mut Function, primal: Value) -> Value {
        let tangent = f.new_value(f.ty(primal).clone());
        f.christen(tangent, f.name(primal).map(|name| format!("d{name}").into()));
        self.tangents.insert(primal, tangent);
        self.linear.insert(tangent);
        tangent
    }

    fn tangent_or_zero(&self, b: &mut Builder, primal: Value) -> Value {
        let ty = b.ty(primal).clone();
        self.tangents.get(&primal).copied().unwrap_or_else(|| b.zero(ty))
    }

    fn linear(&mut self, b: &mut Builder, op: Op, args: &[Value], ty: &Ty) -> Value {
        let value = b.compute(op, args, Vec::new(), ty.clone());
        self.linear.insert(value);
        value
    }

    fn is_active(&self, f: &Function, value: Value) -> bool {
        self.activity.is_active(value) && f.ty(value).is_float()
    }

    fn splice(&mut self, b: &mut Builder, region: Region) -> Vec<Value> {
        for mut inst in region.insts {
            b.span = inst.span;
            match &inst.op {
                Op::If | Op::For { .. } | Op::Loop => self.nested(b, inst),
                Op::Call(call) => self.call(b, &call.clone(), inst),
                Op::Opaque(_) if let Some(route) = inst.op.route() => self.message(b, route, inst),
                Op::Opaque(_) => self.unseen_write(b, inst),
                Op::Store if !b.ty(inst.args[0]).is_scalar() => self.unseen_write(b, inst),
                _ if !inst.places.is_empty() => self.access(b, inst),
                Op::Cast
                    if b.ty(inst.args[0]).is_opaque()
                        && self.activity.varied.contains(inst.args[0])
                        && self.activity.useful.contains(inst.result()) =>
                {
                    inst.args[0] = b.op(Op::Method(methods::known(&Ty::UNKNOWN, "discrete")), &inst.args);
                    b.push(inst);
                }
                _ => {
                    b.push(inst.clone());
                    if inst.results.first().is_some_and(|&result| self.is_active(b, result)) {
                        let tangent = self.arithmetic(b, &inst);
                        self.tangents.extend(tangent.map(|tangent| (inst.result(), tangent)));
                    }
                }
            }
        }
        region.yields
    }

    fn arithmetic(&mut self, b: &mut Builder, inst: &Inst) -> Option<Value> {
        let ty = b.ty(inst.result()).clone();
        let active: Vec<_> =
            inst.args.iter().enumerate().filter_map(|(k, arg)| Some((k, *self.tangents.get(arg)?))).collect();
        active.first()?;
        let terms: Vec<_> = match inst.op {
            Op::Cast | Op::Splat | Op::Reduce | Op::Edge { .. } => {
                vec![self.linear(b, inst.op.clone(), &[active[0].1], &ty)]
            }
            _ if inst.op.is_iterated() => {
                vec![self.linear(b, Op::Service(Service::Relax), &[active[0].1], &ty)]
            }
            Op::Select => {
                let args = [
                    inst.args[0],
                    self.tangent_or_zero(b, inst.args[1]),
                    self.tangent_or_zero(b, inst.args[2]),
                ];
                vec![self.linear(b, Op::Select, &args, &ty)]
            }
            Op::Slide { .. } => {
                let args = [0, 1].map(|k| self.tangent_or_zero(b, inst.args[k]));
                vec![self.linear(b, inst.op.clone(), &args, &ty)]
            }
            Op::SumInOrder => active
                .into_iter()
                .map(
                    |(k, tangent)| if k == 0 { tangent } else { self.linear(b, Op::Reduce, &[tangent], &ty) },
                )
                .collect(),
            _ => active.into_iter().filter_map(|(k, tangent)| self.term(b, inst, k, tangent)).collect(),
        };
        terms.into_iter().reduce(|sum, term| self.linear(b, Op::ADD, &[sum, term], &ty))
    }

    /// The tangent of argument `k` times its slope.
    fn term(&mut self, b: &mut Builder, inst: &Inst, k: usize, tangent: Value) -> Option<Value> {
        let ty = &b.ty(tangent).clone();
        let is_other_active =
            inst.args.iter().enumerate().any(|(j, arg)| j != k && self.tangents.contains_key(arg));
        Some(match rules::slope(b, inst, k, is_other_active) {
            Slope::Zero => return None,
            Slope::One => tangent,
            Slope::MinusOne => self.linear(b, Op::Neg, &[tangent], ty),
            Slope::Times(slope, guard) => self.linear(b, Op::Scale(guard), &[tangent, slope], ty),
            Slope::Where(condition, slope, guard) => {
                let (scaled, zero) =
                    (self.linear(b, Op::Scale(guard), &[tangent, slope], ty), b.zero(ty.clone()));
                self.linear(b, Op::Select, &[condition, scaled, zero], ty)
            }
        })
    }

    fn access(&mut self, b: &mut Builder, inst: Inst) {
        let shadow = |place: &Place| {
            Some(place.within(*self.shadows.get(&place.zone).filter(|_| has_shadow(b, place))?))
        };
        let shadows: Option<Vec<_>> = inst.places.iter().map(shadow).collect();
        let (mut mirror, id) = (
            Inst {
                places: shadows.unwrap_or_default(),
                may_panic: false,
                results: Vec::new(),
                ..inst.clone()
            },
            b.make(Op::Turn, &[], Vec::new()).id,
        );
        mirror.id = id;
        let is_mirrored = !mirror.places.is_empty()
            && match inst.op {
                Op::Load => self.is_active(b, inst.result()),
                Op::Store | Op::Accumulate => {
                    b.ty(inst.args[0]).is_float() && self.activity.is_mirrored(&inst)
                }
                Op::Resize | Op::Reshape | Op::Reset | Op::Swap | Op::Convey(_) => true,
                _ => false,
            };
        if is_mirrored && inst.op == Op::Load {
            mirror.results.push(self.new_tangent(b, inst.result()));
        } else if is_mirrored && matches!(inst.op, Op::Store | Op::Accumulate) {
            mirror.args[0] = self.tangent_or_zero(b, inst.args[0]);
        }
        // The primal goes first, so that it is the one to panic.
        b.push(inst);
        if is_mirrored {
            b.push(mirror);
        }
    }

    /// Code without a derivative writes constants, but may change shapes.
    fn unseen_write(&mut self, b: &mut Builder, inst: Inst) {
        let written = inst
            .accesses()
            .filter(|(_, access)| access.writes)
            .filter_map(|(place, _)| Some((place.clone(), *self.shadows.get(&place.zone)?)));
        let written: Vec<_> =
            written.filter(|(place, _)| b.place_ty(place).has_vectors() || inst.op == Op::Store).collect();
        written.iter().for_each(|(place, shadow)| clear_shadow(b, place, *shadow, true));
        b.push(inst);
        written.iter().for_each(|(place, shadow)| shape_shadow(b, place, *shadow));
    }

    /// The tangents of a message go the same way, after it.
    fn message(&mut self, b: &mut Builder, route: Route, inst: Inst) {
        let shadow = |place: &Place| Some(place.within(*self.shadows.get(&place.zone)?));
        let (shadows, link): (Option<Vec<_>>, _) =
            (route.ends(&inst.places).iter().map(shadow).collect(), inst.results.clone());
        self.unseen_write(b, inst);
        shadows.into_iter().for_each(|shadows| _ = b.effect(Op::Convey(route), &link, shadows));
    }

    fn call(&mut self, b: &mut Builder, call: &Call, mut inst: Inst) {
        let Some(pattern) = self.activity.call_pattern(b, &inst, call) else {
            return self.unseen_write(b, inst);
        };
        let mut call = Call { sweep: Sweep::Tangent, pattern: pattern.clone(), ..call.clone() };
        for (k, &active) in pattern.zones.iter().enumerate() {
            let (place, mutable) = (inst.places[k].clone(), call.passes[k].mutable);
            if is_kept(&b.place_ty(&place), call.passes[k], active) {
                inst.places[k] = self.keepable(b, place.clone());
            }
            match self.shadows.get(&place.zone) {
                _ if !active => {}
                Some(&shadow) if mutable || self.activity.points[&inst.id].varied[k] => {
                    inst.places.push(place.within(shadow));
                    call.passes.push(Pass { mutable, optional: !mutable });
                }
                _ => call.absent.push(inst.places.len() + call.absent.len()),
            }
        }
        let active_args: Vec<_> = inst
            .args
            .iter()
            .zip(&pattern.values)
            .filter(|(_, active)| **active)
            .map(|(&arg, _)| arg)
            .collect();
        inst.args.extend(active_args.into_iter().map(|arg| self.tangent_or_zero(b, arg)));
        let floats: Vec<_> = inst.results.iter().copied().filter(|&result| b.ty(result).is_float()).collect();
        inst.results.extend(floats.into_iter().map(|result| self.new_tangent(b, result)));
        inst.op = Op::Call(Rc::new(call));
        b.push(inst);
    }

    /// `place`, or a copy of it if our own reverse sweep would not have its zone to pass on.
    fn keepable(&self, b: &mut Builder, place: Place) -> Place {
        let zone = b.zone(place.zone);
        let is_there = match zone.kind {
            _ if b.is_sealed(&place) => false,
            ZoneKind::Param(pass) => is_kept(&zone.ty, pass, self.shadows.contains_key(&place.zone)),
            ZoneKind::Constant(_) => true,
            _ => zone.is_managed(),
        };
        if is_there { place } else { b.duplicate(&place) }
    }

    fn nested(&mut self, b: &mut Builder, mut inst: Inst) {
        let is_active = |c: &Carried| self.is_active(b, c.param) || self.is_active(b, c.result);
        let variables: Vec<_> =
            if inst.is_loop() { inst.carried().filter(is_active).collect() } else { Vec::new() };
        let params: Vec<_> = variables.iter().map(|carried| self.new_tangent(b, carried.param)).collect();
        for region in &mut inst.regions {
            let old = std::mem::take(region);
            *region = b.region(old.params.clone(), |b| self.splice(b, old));
        }
        for (primal, param) in variables.into_iter().zip(params) {
            let (init, next) = (self.tangent_or_zero(b, primal.init), self.tangent_or_zero(b, primal.next));
            inst.carry(Carried { init, param, next, result: self.new_tangent(b, primal.result) });
        }
        for k in (0..inst.results.len())
            .filter(|&k| inst.op == Op::If && self.is_active(b, inst.results[k]))
            .collect::<Vec<_>>()
        {
            for arm in &mut inst.regions {
                arm.yields.push(self.tangent_or_zero(b, arm.yields[k]));
            }
            inst.results.push(self.new_tangent(b, inst.results[k]));
        }
        b.push(inst);
    }
}
