//! Copies a row that each iteration of a loop reads while it writes other rows, as an elimination does its pivot's.
//!
//! An adjoint would otherwise record that row again for each of the others, since its zone changes.

use crate::analysis::activity::Activity;
use crate::analysis::dependence::{Condition, Nest};
use crate::analysis::evolution::{Evolution, expand};
use crate::analysis::polynomial::Polynomial;
use crate::ir::{Builder, Cloner, Function, Inst, Op, Place, Region, Step, Ty, Value, ZoneKind};

/// With fewer iterations, the copy costs more than it saves.
const FEWEST_TRIPS: i128 = 12;

/// A load in an inner loop that goes along the same elements in each iteration of the outer one.
struct Row<'i> {
    inner: &'i Inst,
    load: &'i Inst,
    indices: Vec<Polynomial>,
}

/// Returns whether anything changed.
pub fn run(f: &mut Function, activity: &Activity) -> bool {
    let (evolution, mut changed) = (Evolution::new(f), false);
    f.rewrite(|b, body| splice(b, body, &evolution, activity, &mut changed));
    changed
}

fn splice(
    b: &mut Builder,
    region: Region,
    evolution: &Evolution,
    activity: &Activity,
    changed: &mut bool,
) -> Vec<Value> {
    for mut inst in region.insts {
        b.span = inst.span;
        let start = b.insts().len();
        if version(b, &inst, evolution, activity).is_some() {
            *changed = true;
            continue;
        }
        b.insts().truncate(start);
        for inner in inst.regions.iter_mut().filter(|inner| !inner.is_unlikely()) {
            let old = std::mem::take(inner);
            *inner = b.region(old.params.clone(), |b| splice(b, old, evolution, activity, changed));
        }
        b.push(inst);
    }
    region.yields
}

/// The instructions in `inst` that write the zone of `load`.
fn writers<'i>(inst: &'i Inst, load: &Inst) -> Vec<&'i Inst> {
    let mut writers = Vec::new();
    inst.walk(&mut |inner| {
        let writes =
            inner.accesses().any(|(place, access)| access.writes && place.zone == load.places[0].zone);
        writers.extend(writes.then_some(inner));
    });
    writers
}

/// The rows of the loop `inst` that are factors, and so are needed in reverse.
fn rows<'i>(f: &Function, inst: &'i Inst, nest: &Nest, activity: &Activity) -> Vec<Row<'i>> {
    let row = |inner: &'i Inst, load: &'i Inst| {
        let is_factor = |user: &Inst| user.op == Op::MUL && user.args.contains(&load.result());
        let is_wanted = load.op == Op::Load
            && matches!(f.ty(load.result()), Ty::Float(_))
            && activity.is_active(load.result())
            && inner.regions[0].insts.iter().any(is_factor)
            && !writers(inst, load).is_empty();
        let indices: Vec<_> =
            is_wanted.then(|| load.places[0].values().map(|it| nest.evolution.of(it)).collect())?;
        let is_closed = |atom: Value| atom == inner.counter() || !nest.inside.contains(atom);
        let is_row = indices.iter().all(|index| index.is_tame() && index.atoms().all(is_closed))
            && indices.iter().any(|index| index.mentions(inner.counter()));
        is_row.then_some(Row { inner, load, indices })
    };
    let is_fixed = |inner: &&Inst| inner.op == Op::FOR && !nest.inside.contains(inner.args[0]);
    let loops = inst.regions[0].insts.iter().filter(is_fixed);
    loops.flat_map(|inner| inner.regions[0].insts.iter().filter_map(move |load| row(inner, load))).collect()
}

/// Appends the loop `inst` on copies of its rows, and as it is for when it may write them.
fn version(b: &mut Builder, inst: &Inst, evolution: &Evolution, activity: &Activity) -> Option<()> {
    let body = inst.regions.first().filter(|_| inst.op == Op::FOR)?;
    let is_innermost = |inner: &Inst| !inner.regions.iter().any(|region| region.any(&mut |it| it.is_loop()));
    let is_simple = |inner: &Inst| !matches!(inner.op, Op::Checkpoint | Op::Search | Op::Service(_));
    (body.insts.iter().any(Inst::is_loop) && body.insts.iter().all(is_innermost)).then_some(())?;
    let nest = Nest::new(evolution, inst);
    let rows = Some(rows(b, inst, &nest, activity))
        .filter(|rows| !rows.is_empty() && body.insts.iter().all(is_simple))?;
    let mut conditions = vec![Condition::NotNegative(&Polynomial::from(inst.args[0]) + -FEWEST_TRIPS)];
    for Row { inner, load, .. } in &rows {
        conditions.extend([Condition::NotNegative(inner.args[0].into()), nest.succeeds(b, load)?]);
        for writer in writers(inst, load) {
            let is_scalar =
                matches!(writer.op, Op::Store | Op::Accumulate) && b.ty(writer.args[0]).is_scalar();
            let moves = writer.places[0].values().any(|it| nest.evolution.of(it).mentions(inst.counter()));
            conditions
                .push((is_scalar && moves).then(|| nest.independent(&load.places[0], &writer.places[0], 1))?);
        }
    }
    let guard = Some(Condition::all(conditions)).filter(|guard| *guard != Condition::NEVER)?.expand(b);
    let results = b.branch(guard, |b, is_apart| {
        let mut inst = inst.clone();
        for row in rows.iter().filter(|_| is_apart) {
            let copy = copy(b, row).then(Step::Index(row.inner.counter()));
            inst.regions[0].walk_mut(&mut |inner| {
                if inner.id == row.load.id {
                    (inner.places, inner.may_panic) = (vec![copy.clone()], false);
                }
            });
        }
        Cloner::default().inst(b, &inst).results.clone()
    });
    b.alias(&inst.results, &results);
    Some(())
}

fn copy(b: &mut Builder, Row { inner, load, indices }: &Row) -> Place {
    let ty = Ty::Vec(b.ty(load.result()).clone().into());
    let copy = Place::from(b.new_zone(ty, ZoneKind::Local, Some("pivot".into())));
    b.clear(&copy);
    b.resize(&copy, inner.args[0]);
    b.each(inner.args[0], |b, position| {
        let (mut source, mut indices) = (load.places[0].clone(), indices.iter());
        let rename = |atom| if atom == inner.counter() { position } else { atom };
        source.map_values(|_| expand(b, indices.next().expect("one for each index"), &Ty::USIZE, &rename));
        let item = b.load(source);
        b.store(copy.then(Step::Index(position)), item);
    });
    copy
}
