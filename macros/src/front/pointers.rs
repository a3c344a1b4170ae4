//! Removes references that are chosen at run time.
//!
//! A pointer becomes a selector among the places that it is ever bound to, and a variable for each index in them.
//! An instruction that goes through it is repeated for each of those places.

use crate::ir::{
    Binary, Builder, Cloner, Function, Inst, Length, Op, Place, Region, Set, Step, Ty, Value, Zone, ZoneKind,
};
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Default)]
struct Pointer {
    /// With a stand-in for each index.
    targets: Vec<Place>,
    /// The selector, then the indices.
    variables: Vec<Zone>,
}

/// In memory, a reference starts with the start and the length of a slice.
const RANGE_WORDS: usize = 2;

fn skeleton(place: &Place) -> Place {
    let mut place = place.clone();
    place.map_values(|_| Value(0));
    place
}

fn joined(mut base: Place, rest: &[Step]) -> Place {
    base.path.extend(rest);
    base
}

pub fn eliminate(f: &mut Function) {
    let mut pointers: BTreeMap<Zone, Pointer> = f
        .all_zones()
        .filter(|&zone| f.zone(zone).kind == ZoneKind::Pointer)
        .map(|zone| (zone, Pointer::default()))
        .collect();
    if pointers.is_empty() {
        return;
    }
    let mut packed = Vec::new();
    f.body.walk(&mut |inst| {
        if let Op::Pack(pointer) | Op::Unpack(pointer) = inst.op {
            packed.push((pointer, without_lengths(&f.place_ty(&inst.places[0])).to_string()));
        }
    });
    while find_targets(f, &mut pointers) | share_targets(&packed, &mut pointers) {}
    for pointer in pointers.values_mut() {
        let indices = pointer.targets.iter().map(|target| target.values().count()).max().unwrap_or(0);
        pointer.variables = (0..=indices).map(|_| f.new_zone(Ty::USIZE, ZoneKind::Local, None)).collect();
    }
    if let Some(words) =
        packed.iter().map(|(pointer, _)| RANGE_WORDS + pointers[pointer].variables.len()).max()
    {
        super::packed::lay_out(f, words);
    }
    f.replace_each(|b, inst| {
        if matches!(inst.op, Op::Pack(_) | Op::Unpack(_))
            || inst.places.iter().any(|place| pointers.contains_key(&place.zone))
        {
            let results = dispatch(b, &pointers, &inst);
            b.alias(&inst.results, &results);
        } else {
            b.push(inst);
        }
    });
    let targets = pointers.values().flat_map(|pointer| &pointer.targets).map(|target| target.zone);
    let targets: Set<_> = targets.filter(|&zone| f.zone(zone).is_managed()).collect();
    f.replace_each(|b, mut inst| {
        if inst.op.is_tasks() {
            let task = std::mem::take(&mut inst.regions[0]);
            inst.regions[0] = b.region(task.params.clone(), |b| declare_escaping(b, task, &targets));
        }
        b.push(inst);
    });
    f.rewrite(|b, body| declare_escaping(b, body, &targets));
}

/// Appends the body of a function or a task, having declared those `targets` that outlive their own declaration's region.
///
/// The temporary in `let r = if c { &[a, b] } else { .. }` is one.
fn declare_escaping(b: &mut Builder, body: Region, targets: &Set<Zone>) -> Vec<Value> {
    let (mut declared, mut escaping) = (Set::default(), BTreeSet::new());
    body.walk(&mut |inst| declaration(inst).into_iter().for_each(|zone| _ = declared.insert(zone)));
    find_undeclared(&body, &mut Set::default(), &mut escaping);
    for zone in escaping.into_iter().filter(|&zone| targets.contains(zone) && declared.contains(zone)) {
        b.effect(Op::Reset, &[], vec![zone.into()]);
    }
    b.insts().extend(body.insts);
    body.yields
}

fn declaration(inst: &Inst) -> Option<Zone> {
    inst.places.first().filter(|place| inst.op == Op::Reset && place.path.is_empty()).map(|place| place.zone)
}

fn find_undeclared(region: &Region, in_scope: &mut Set<Zone>, found: &mut BTreeSet<Zone>) {
    let mut own = Vec::new();
    for inst in &region.insts {
        own.extend(declaration(inst).filter(|&zone| in_scope.insert(zone)));
        found.extend(inst.places.iter().map(|place| place.zone).filter(|&zone| !in_scope.contains(zone)));
        inst.regions.iter().for_each(|inner| find_undeclared(inner, in_scope, found));
    }
    own.into_iter().for_each(|zone| in_scope.set(zone, false));
}

/// Returns whether any pointer gained a target.
fn find_targets(f: &Function, pointers: &mut BTreeMap<Zone, Pointer>) -> bool {
    let mut grew = false;
    f.body.walk(&mut |inst| {
        let (Op::Bind, [pointer, target]) = (&inst.op, &inst.places[..]) else { return };
        let target = skeleton(target);
        let found = match pointers.get(&target.zone) {
            Some(through) => through.targets.iter().map(|base| joined(base.clone(), &target.path)).collect(),
            None => vec![target],
        };
        let targets = &mut pointers.entry(pointer.zone).or_default().targets;
        for place in found {
            if !targets.contains(&place) {
                targets.push(place);
                grew = true;
            }
        }
    });
    grew
}

/// One length can have several spellings.
fn without_lengths(ty: &Ty) -> Ty {
    match ty {
        Ty::Array(element, _) => Ty::Array(without_lengths(element).into(), Length::Known(0)),
        _ => ty.map(without_lengths),
    }
}

/// Gives the `packed` pointers of one type the same targets, in one order. Returns whether any gained one.
fn share_targets(packed: &[(Zone, String)], pointers: &mut BTreeMap<Zone, Pointer>) -> bool {
    let mut shared: HashMap<&str, Vec<Place>> = HashMap::new();
    for (pointer, ty) in packed {
        let all = shared.entry(ty).or_default();
        let new: Vec<_> =
            pointers[pointer].targets.iter().filter(|target| !all.contains(target)).cloned().collect();
        all.extend(new);
    }
    let share = |(pointer, ty): &(Zone, String)| {
        let (own, all) = (&mut pointers.entry(*pointer).or_default().targets, &shared[ty.as_str()]);
        std::mem::replace(own, all.clone()).len() < all.len()
    };
    packed.iter().map(share).filter(|&has_grown| has_grown).count() > 0
}

/// Copies a pointer's variables to or from memory, and returns the range that is read.
fn transfer(b: &mut Builder, pointer: &Pointer, inst: &Inst) -> Vec<Value> {
    let word = |b: &mut Builder, k| inst.places[0].then(Step::Index(b.usize(k)));
    for (k, &variable) in (RANGE_WORDS..).zip(&pointer.variables) {
        let (word, variable) = (word(b, k), variable.into());
        if let Op::Pack(_) = inst.op { b.copy(&word, &variable) } else { b.copy(&variable, &word) }
    }
    for (k, &bound) in inst.args.iter().enumerate() {
        let word = word(b, k);
        b.store(word, bound);
    }
    let load = |k| {
        let word = word(b, k);
        b.load(word)
    };
    (0..inst.results.len()).map(load).collect()
}

fn dispatch(b: &mut Builder, pointers: &BTreeMap<Zone, Pointer>, inst: &Inst) -> Vec<Value> {
    let skipped = usize::from(inst.op == Op::Bind);
    let through = inst
        .places
        .iter()
        .skip(skipped)
        .position(|place| pointers.contains_key(&place.zone))
        .map(|k| k + skipped);
    match (through, &inst.op) {
        (None, Op::Bind) if inst.places.len() == 1 => {
            pointers[&inst.places[0].zone]
                .variables
                .iter()
                .for_each(|&zone| _ = b.effect(Op::Reset, &[], vec![zone.into()]));
        }
        (Some(k), _) => return choose(b, pointers, inst, k, 0),
        (None, Op::Bind) => {
            let (pointer, target) = (&pointers[&inst.places[0].zone], &inst.places[1]);
            let selector = b.usize(
                pointer
                    .targets
                    .iter()
                    .position(|known| *known == skeleton(target))
                    .expect("targets were collected"),
            );
            for (&zone, value) in pointer.variables.iter().zip([selector].into_iter().chain(target.values()))
            {
                b.store(zone.into(), value);
            }
        }
        (None, Op::Pack(pointer) | Op::Unpack(pointer)) if b.zone(inst.places[0].zone).is_packed => {
            b.effect(Op::Touch, &[], inst.places.clone()).may_panic = true;
            return transfer(b, &pointers[pointer], inst);
        }
        (None, _) => return Cloner::default().inst(b, inst).results.clone(),
    }
    Vec::new()
}

/// Appends `inst` for the targets of its place `k`, from number `first` on.
fn choose(
    b: &mut Builder,
    pointers: &BTreeMap<Zone, Pointer>,
    inst: &Inst,
    k: usize,
    first: usize,
) -> Vec<Value> {
    let pointer = &pointers[&inst.places[k].zone];
    let Some(target) = pointer.targets.get(first) else {
        // Nothing is ever bound, so this code cannot be reached.
        return inst
            .results
            .iter()
            .map(|&result| {
                let ty = b.ty(result).clone();
                b.zero(ty)
            })
            .collect();
    };
    let chosen = |b: &mut Builder| {
        let (mut inst, mut target, mut indices) =
            (inst.clone(), target.clone(), pointer.variables[1..].iter());
        target.map_values(|_| b.load((*indices.next().expect("a variable for each index")).into()));
        inst.places[k] = joined(target, &inst.places[k].path);
        dispatch(b, pointers, &inst)
    };
    if first + 1 == pointer.targets.len() {
        return chosen(b);
    }
    let (selector, number) = (b.load(pointer.variables[0].into()), b.usize(first));
    let is_chosen = b.binary(Binary::Eq, selector, number);
    b.branch(is_chosen, |b, side| if side { chosen(b) } else { choose(b, pointers, inst, k, first + 1) })
}
