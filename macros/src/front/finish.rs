//! What happens once inference is over: learning from it, settling the types, and expanding the operations that depend on them.

use super::infer::Inference;
use super::{Hints, Site};
use crate::ir::{Builder, Const, Function, Inst, Op, Place, Ty, Use, Value, Zone, ZoneKind};
use proc_macro2::Span;
use std::collections::HashMap;
use std::rc::Rc;

/// The choices that lowering made before it knew enough.
#[derive(Default)]
pub struct Doubts {
    /// The type given to each expression whose type was not known.
    pub origins: Vec<(Site, Ty)>,
    /// Types that were unknown where knowing them would have helped.
    pub missed: Vec<Ty>,
    /// The types of variables that were declared without one.
    pub slots: Vec<Ty>,
    /// Collections that we took for plain data.
    pub containers: Vec<(Site, Ty)>,
    /// The payloads of options that we took for our own.
    pub options: Vec<(Site, Ty)>,
    /// Expressions that foreign code turned out to need whole.
    pub foreign: Vec<Site>,
    /// The result of unseen code that each zone was made for.
    pub held: HashMap<Zone, Value>,
    /// Vectors from a `collect` that did not say what it collects into.
    pub collected: HashMap<Zone, Site>,
    /// The method that needed each of those that are iterators.
    pub culprits: Vec<(Site, String)>,
    /// A variable that only hygiene tells from another. We find variables by name.
    pub namesake: Option<syn::Ident>,
    pub too_deep: Option<Span>,
}

impl Doubts {
    /// Adds to `hints`, and returns whether lowering again would do better.
    pub fn teach(self, types: &Inference, hints: &mut Hints) -> bool {
        let is_understood =
            |ty: &Ty| !matches!(types.shallow(ty), Ty::Var(_)) && types.settle(ty).is_transparent();
        let is_split = |ty: &Ty| types.deep(ty).any(&|ty| matches!(ty, Ty::Ref(..) | Ty::Fallible(..)));
        let mut learnt = false;
        if self.missed.iter().any(|ty| matches!(ty, Ty::Var(_)) && is_understood(ty))
            || self.slots.iter().any(is_split)
        {
            for (site, ty) in self.origins.iter().filter(|(_, ty)| is_understood(ty) || is_split(ty)) {
                learnt |= !hints.types.contains_key(site);
                hints.types.entry(*site).or_insert_with(|| types.deep(ty));
            }
        }
        if learnt {
            return true;
        }
        let containers = self.containers.into_iter().filter(|(_, ty)| !types.settle(ty).is_plain());
        let options = self.options.into_iter().filter(|(_, ty)| types.settle(ty).any(&Ty::is_opaque));
        self.culprits.into_iter().for_each(|(site, method)| _ = hints.culprits.entry(site).or_insert(method));
        let known = hints.foreign.len();
        hints.foreign.extend(containers.chain(options).map(|(site, _)| site).chain(self.foreign));
        hints.foreign.len() > known
    }
}

/// Replaces type variables, and gives literals their values.
pub fn settle(f: &mut Function, types: &Inference) {
    let visible = |ty: Ty| if ty.any(&|ty| matches!(ty, Ty::Fallible(..))) { Ty::UNKNOWN } else { ty };
    f.values.iter_mut().for_each(|value| value.ty = visible(types.settle(&value.ty)));
    f.zones.iter_mut().for_each(|zone| zone.ty = visible(types.settle(&zone.ty)));
    let canonical: Vec<_> = (0..f.values.len() as u32).map(|value| canonical(f, Value(value))).collect();
    let mut body = std::mem::take(&mut f.body);
    body.yields.iter_mut().for_each(|value| *value = canonical[value.0 as usize]);
    body.walk_mut(&mut |inst| {
        inst.map_operands(|value| canonical[value.0 as usize]);
        inst.regions
            .iter_mut()
            .flat_map(|region| &mut region.yields)
            .for_each(|value| *value = canonical[value.0 as usize]);
        let is_scalar = |&value: &Value| f.ty(value).is_scalar();
        if let Op::Opaque(opaque) = &mut inst.op {
            let opaque = Rc::make_mut(opaque);
            opaque.guessed = opaque.guessed && inst.results.iter().all(is_scalar)
                || inst.results.iter().any(|&result| types.guessed.contains(result));
            for (usage, place) in opaque.uses.iter_mut().zip(&inst.places) {
                let ty = f.place_ty(place);
                let is_shared = matches!(
                    f.zone(place.zone).kind,
                    ZoneKind::Constant(_) | ZoneKind::Param(crate::ir::Pass::SHARED)
                );
                if *usage == Use::Move && ty.is_plain() && !ty.has_vectors() || is_shared && !ty.has_vectors()
                {
                    *usage = Use::Read;
                }
            }
        } else if inst.places.is_empty()
            && matches!(inst.op, Op::Binary(_) | Op::Neg)
            && f.ty(inst.args[0]).is_float()
        {
            inst.may_panic = false;
        }
    });
    f.body = body;
}

fn canonical(f: &mut Function, value: Value) -> Value {
    let ty = f.ty(value).clone();
    match (f.constant(value).cloned(), ty.float()) {
        (Some(Const::Digits(digits)), Some(float)) => {
            // Rounding twice would not always give the nearest `f32`.
            let parsed = if float == crate::ir::Float::F32 {
                digits.parse::<f32>().map(f64::from).ok()
            } else {
                digits.parse().ok()
            };
            f.float(parsed.unwrap_or(f64::NAN), ty)
        }
        (Some(constant), _) => f.intern(constant, ty),
        (None, _) => value,
    }
}

/// Expands the operations on whole aggregates into those on scalars and lengths.
pub fn expand_aggregates(f: &mut Function) {
    f.replace_each(|b, inst| {
        let plain = inst.places.first().is_some_and(|place| b.place_ty(place).is_plain());
        let keeps_scope = |b: &Builder, zones: &[Zone]| zones.iter().any(|&zone| !b.zone(zone).is_managed());
        match (&inst.op, &inst.places[..]) {
            (Op::Copy | Op::Move | Op::Detach, [target, source]) => transfer(b, &inst, target, source),
            (Op::Reset, [place]) if plain => b.clear(place),
            (Op::Resize, [vector]) => b.resize(vector, inst.args[0]),
            (Op::Enter(zones) | Op::Leave(zones), _) if !keeps_scope(b, zones) => {}
            _ => _ = b.push(inst),
        }
    });
}

fn transfer(b: &mut Builder, inst: &Inst, target: &Place, source: &Place) {
    for place in
        [source, target].into_iter().filter(|place| inst.may_panic && place.values().next().is_some())
    {
        b.effect(Op::Touch, &[], vec![place.clone()]).may_panic = true;
    }
    let ty = b.place_ty(source);
    let is_owned = b.zone(source.zone).is_managed()
        || b.zone(source.zone).kind == ZoneKind::Param(crate::ir::Pass::MUTABLE);
    if inst.op == Op::Move && is_owned && ty.is_plain() && ty.has_vectors() {
        b.clear(target);
        b.effect(Op::Swap, &[], vec![target.clone(), source.clone()]);
        return;
    }
    b.zip(target, source, &mut |b, target, source| {
        let value = b.load(source);
        let value = if inst.op == Op::Detach { b.op(Op::Detach, &[value]) } else { value };
        b.store(target, value);
    });
}
