//! Splits a loop over chunks into one over the whole chunks, and one for a last that is shorter.
//!
//! In the first, every chunk has the same length, which lanes across the chunks need.

use crate::analysis::activity::Activity;
use crate::analysis::evolution::{Evolution, expand};
use crate::analysis::polynomial::Polynomial;
use crate::ir::{Binary, Builder, Cloner, Function, Inst, Op, Region, Set, Ty, Value};

/// The most instructions in a loop that is worth having twice.
const SIZE_LIMIT: usize = 500;

/// A length `min(total - counter * size, size)`.
struct Chunk {
    length: Value,
    total: Polynomial,
    size: Value,
}

/// Returns whether anything changed.
pub fn run(f: &mut Function, activity: &Activity) -> bool {
    if !f.body.any(&mut |inst| inst.op.is_method("min") && *f.ty(inst.result()) == Ty::USIZE) {
        return false;
    }
    let (evolution, mut changed) = (Evolution::new(f), false);
    f.rewrite(|b, body| {
        splice(b, body, &mut |b, inst| {
            let chunks = chunks(b, inst, &evolution, activity);
            changed |= !chunks.is_empty();
            chunks
        })
    });
    changed
}

fn chunks(f: &Function, inst: &Inst, evolution: &Evolution, activity: &Activity) -> Vec<Chunk> {
    let Some(body) = inst.regions.first().filter(|_| inst.op == Op::FOR) else { return Vec::new() };
    let is_active = body.any(&mut |inner| inner.results.iter().any(|&result| activity.is_active(result)));
    let is_special = body.any(&mut |inner| {
        matches!(inner.op, Op::Checkpoint | Op::Search | Op::Service(_)) || inner.op.is_tasks()
    });
    let inside: Set<_> = body.definitions().into_iter().collect();
    let chunk = |inner: &Inst| {
        let &[left, size] = &inner.args[..] else { return None };
        (inner.op.is_method("min") && *f.ty(size) == Ty::USIZE && !inside.contains(size)).then_some(())?;
        let (left, counter) = (evolution.of(left), inst.counter());
        let total = left.at(counter, &0.into());
        let is_fixed = total.is_tame() && !total.atoms().any(|atom| inside.contains(atom));
        (is_fixed && left.step(counter) == -&evolution.of(size)).then_some(Chunk {
            length: inner.result(),
            total,
            size,
        })
    };
    let is_worth_it = is_active && !is_special && body.size() <= SIZE_LIMIT;
    body.insts.iter().filter(|_| is_worth_it).filter_map(chunk).collect()
}

fn splice(
    b: &mut Builder,
    region: Region,
    find: &mut dyn FnMut(&Builder, &Inst) -> Vec<Chunk>,
) -> Vec<Value> {
    for mut inst in region.insts {
        let (chunks, original) = (find(b, &inst), inst.is_loop().then(|| inst.clone()));
        for inner in inst.regions.iter_mut().filter(|inner| !inner.is_unlikely()) {
            let old = std::mem::take(inner);
            *inner = b.region(old.params.clone(), |b| splice(b, old, find));
        }
        b.span = inst.span;
        match original.filter(|_| !chunks.is_empty()) {
            Some(original) => split(b, &inst, &original, &chunks),
            None => _ = b.push(inst),
        }
    }
    region.yields
}

/// The last chunk is left to the `original` loop, whose inner loops are not split again.
fn split(b: &mut Builder, inst: &Inst, original: &Inst, chunks: &[Chunk]) {
    let (body, count, one) = (&inst.regions[0], inst.args[0], b.usize(1));
    let whole = chunks.iter().fold(count, |whole, chunk| {
        let (total, size) =
            (expand(b, &chunk.total, &Ty::USIZE, &|atom| atom), b.method("max", &[chunk.size, one]));
        let fitting = b.binary(Binary::Div, total, size);
        b.method("min", &[whole, fitting])
    });
    let variables = b.fold(Op::FOR, whole, &inst.args[1..], |b, counter, variables| {
        let mut cloner = Cloner::default();
        cloner.bind_all(&body.params, &[&[counter], variables].concat());
        for inner in &body.insts {
            match chunks.iter().find(|chunk| inner.results == [chunk.length]) {
                Some(chunk) => cloner.bind(chunk.length, chunk.size),
                None => _ = cloner.inst(b, inner),
            }
        }
        cloner.get_all(&body.yields)
    });
    let left = b.binary(Binary::Sub, count, whole);
    let finals = super::vectorise::stretch(b, original, [whole, left], &variables, false);
    b.alias(&inst.results, &finals);
}
