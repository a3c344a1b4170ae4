//! What happens once inference is over: learning from it, settling the types, and expanding the operations that depend on them.

use super::infer::Inference;
use super::{Hints, Site};
use crate::ir::{Builder, Const, Function, Inst, Op, Place, Reach, Snippet, Ty, Use, Value, Zone, ZoneKind};
use proc_macro2::{Span, TokenStream};
use quote::quote;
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
    /// Those that turn out to be of another type.
    pub retyped: Vec<(Site, Ty)>,
    /// The complaint about what needed each of those that are iterators.
    pub culprits: Vec<(Site, String)>,
    /// See the fields of [`Hints`].
    pub literals: Vec<Site>,
    pub loose: Vec<String>,
    pub whole: Vec<String>,
    pub called: Vec<Site>,
    pub has_selective_calls: bool,
    /// A pattern that binds a `field` of a struct without the derive, and the type that we took that to have.
    pub typed: Vec<(TokenStream, Ty)>,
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
        let count = |hints: &Hints| hints.loose.len() + hints.whole.len() + hints.called.len();
        let known = count(hints);
        hints.has_selective_calls |= self.has_selective_calls;
        hints.literals.extend(self.literals);
        hints.loose.extend(self.loose);
        hints.whole.extend(self.whole);
        let mut learnt = count(hints) > known;
        if self.missed.iter().any(|ty| matches!(ty, Ty::Var(_)) && is_understood(ty))
            || self.slots.iter().any(is_split)
        {
            for (site, ty) in self.origins.iter().filter(|(_, ty)| is_understood(ty) || is_split(ty)) {
                learnt |= !hints.types.contains_key(site);
                hints.types.entry(*site).or_insert_with(|| types.deep(ty));
            }
        }
        for (site, ty) in self.retyped {
            learnt |= hints.collections.insert(site);
            hints.types.insert(site, types.deep(&ty));
        }
        if learnt {
            return true;
        }
        self.culprits.into_iter().for_each(|(site, why)| _ = hints.culprits.entry(site).or_insert(why));
        hints.called.extend(self.called);
        if count(hints) > known {
            return true;
        }
        let is_packable = |ty: &Ty| super::packed::is_packable(&types.settle(ty));
        hints.has_borrowing_collections |= self.containers.iter().any(|(_, ty)| is_packable(ty));
        let (containers, packs) = (self.containers.into_iter(), hints.packs);
        let containers =
            containers.filter(|(_, ty)| !(types.settle(ty).is_plain() || packs && is_packable(ty)));
        let options = self.options.into_iter().filter(|(_, ty)| types.settle(ty).any(&Ty::is_opaque));
        let known = hints.foreign.len();
        hints.foreign.extend(containers.chain(options).map(|(site, _)| site).chain(self.foreign));
        hints.foreign.len() > known
    }
}

pub fn assume_field_types(f: &mut Function, typed: Vec<(TokenStream, Ty)>, types: &Inference) {
    for (pattern, ty) in
        typed.into_iter().map(|(pattern, ty)| (pattern, types.settle(&ty))).filter(|(_, ty)| ty.is_scalar())
    {
        f.assumptions.push(Snippet::new(
            quote!(if false { match __rt::never() { #pattern => { let _: #ty = field; } _ => {} } }),
        ));
    }
}

/// Replaces type variables, and gives literals their values.
pub fn settle(f: &mut Function, types: &Inference) {
    let visible = |ty: Ty| {
        let is_hidden =
            |ty: &Ty| ty.is_early() || matches!(ty, Ty::Fallible(payload, _) if !payload.is_transparent());
        if ty.any(&is_hidden) { Ty::UNKNOWN } else { ty }
    };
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
            // Two uses could not share one vector.
            if opaque.reach == Reach::Pure && inst.results.iter().any(|&result| f.ty(result).has_heap()) {
                opaque.reach = Reach::Local;
            }
            for (usage, place) in opaque.uses.iter_mut().zip(&inst.places) {
                *usage = settled_use(f, place, *usage);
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

/// What pasted code does with a place, now that its type is known.
fn settled_use(f: &Function, place: &Place, usage: Use) -> Use {
    let ty = f.place_ty(place);
    let is_shared =
        matches!(f.zone(place.zone).kind, ZoneKind::Constant(_) | ZoneKind::Param(crate::ir::Pass::SHARED));
    match usage {
        Use::Move if ty.is_plain() && !ty.has_heap() && !ty.has_records() => Use::Read,
        // A record may or may not be `Copy`.
        Use::Move
            if ty.is_plain() && (is_shared || !ty.has_heap()) || f.is_sealed(place) && ty.is_opaque() =>
        {
            Use::Copy
        }
        _ if is_shared && !ty.has_heap() => Use::Read,
        usage => usage,
    }
}

fn canonical(f: &mut Function, value: Value) -> Value {
    let ty = f.ty(value).clone();
    match (f.constant(value).cloned(), ty.float()) {
        (Some(Const::Digits(digits)), Some(float))
            if !ty.is_named_float() || digits.parse::<f32>().map(f64::from).ok() == digits.parse().ok() =>
        {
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
            (Op::Reset, [place]) if plain => {
                touch(b, &inst, place);
                b.clear(place)
            }
            (Op::Resize, [vector]) => b.resize(vector, inst.args[0]),
            (Op::Reshape, [grid]) if b.place_ty(grid).rank().is_some() => b.reshape(grid, &inst.args),
            (Op::Reshape, _) => {}
            (Op::Enter(zones) | Op::Leave(zones), _) if !keeps_scope(b, zones) => {}
            _ => _ = b.push(inst),
        }
    });
}

/// Keeps the checks of the indices that `inst` has in `place`.
fn touch(b: &mut Builder, inst: &Inst, place: &Place) {
    if inst.may_panic && place.values().next().is_some() {
        b.effect(Op::Touch, &[], vec![place.clone()]).may_panic = true;
    }
}

fn transfer(b: &mut Builder, inst: &Inst, target: &Place, source: &Place) {
    [source, target].into_iter().for_each(|place| touch(b, inst, place));
    let ty = b.place_ty(source);
    let is_owned = b.zone(source.zone).is_managed()
        || b.zone(source.zone).kind == ZoneKind::Param(crate::ir::Pass::MUTABLE);
    let is_shadowed = !b.is_constant_part(source) && !b.is_constant_part(target);
    if inst.op == Op::Move && is_owned && is_shadowed && ty.is_plain() && ty.has_heap() {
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
