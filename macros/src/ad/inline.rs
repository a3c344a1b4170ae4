//! Inlines one function of the IR into another. `front` does this for all that has source code.

use crate::ir::{Builder, Cloner, Function, Id, Inst, Op, Place, Step, Value, Zone, ZoneKind};

/// The most instructions in a function that is inlined.
const SIZE_LIMIT: usize = 1500;

/// Appends the body of `callee` in place of `call`, unless that is not possible or not worth it.
pub fn inline(b: &mut Builder, call: &Inst, callee: &Function) -> bool {
    let has_own_scopes = callee.body.any(&mut |inst| {
        let is_foreign = |place: &Place| {
            let zone = callee.zone(place.zone);
            matches!(zone.kind, ZoneKind::Local | ZoneKind::Outcome) && !zone.is_managed()
        };
        matches!(inst.op, Op::Call(_) | Op::Enter(_)) || inst.places.iter().any(is_foreign)
    });
    let takes_range = call.places.iter().any(|place| matches!(place.path.last(), Some(Step::Range(..))));
    if has_own_scopes || takes_range || callee.body.size() > SIZE_LIMIT {
        return false;
    }
    for place in &call.places {
        b.effect(Op::Touch, &[], vec![place.clone()]).may_panic = call.may_panic;
    }
    let mut places: Vec<Option<Place>> = vec![None; callee.zones.len()];
    callee
        .zone_params
        .iter()
        .zip(&call.places)
        .for_each(|(zone, place)| places[zone.index()] = Some(place.clone()));
    let mut values: Vec<Option<Value>> = vec![None; callee.values.len()];
    let mut value = |b: &mut Builder, old: Value| {
        *values[old.index()].get_or_insert_with(|| match callee.constant(old) {
            Some(constant) => b.intern(constant.clone(), callee.ty(old).clone()),
            None => b.new_value(callee.ty(old).clone()),
        })
    };
    let mut body = callee.body.clone();
    body.params.iter_mut().chain(&mut body.yields).for_each(|old| *old = value(b, *old));
    body.walk_mut(&mut |inst| {
        inst.map_operands(|old| value(b, old));
        let ends =
            inst.regions.iter_mut().flat_map(|region| region.params.iter_mut().chain(&mut region.yields));
        ends.chain(&mut inst.results).for_each(|old| *old = value(b, *old));
        for place in &mut inst.places {
            let root = places[place.zone.index()].get_or_insert_with(|| local(b, callee, place.zone));
            *place = Place { zone: root.zone, path: [&root.path[..], &place.path].concat() };
        }
    });
    b.assumptions.extend(callee.assumptions.iter().cloned());
    let mut cloner = Cloner::default();
    cloner.bind_all(&body.params, &call.args);
    let results = cloner.splice(b, &body);
    b.alias(&call.results, &results);
    true
}

/// A zone like one of the callee's own, as it is when the callee starts.
fn local(b: &mut Builder, callee: &Function, zone: Zone) -> Place {
    let data = callee.zone(zone);
    let place = b.new_zone(data.ty.clone(), data.kind.clone(), data.name.clone()).into();
    if data.is_managed() {
        b.clear(&place);
    }
    place
}
