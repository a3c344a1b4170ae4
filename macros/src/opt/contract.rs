//! Merges the products of derivative arithmetic with the sums that they go into, just before emission.
//!
//! One masked multiply-add then does the work of a product, its guard and a sum.

use crate::ir::{Builder, Function, Guard, Id, Inst, Op, Region, Step, Ty, Value};
use std::collections::HashMap;

/// How many scalar products in loops justify compiling a function for each instruction set. Guarded ones gain nothing.
const SCALAR_THRESHOLD: usize = 12;

/// In a function of more instructions, each loop has to justify that by itself, as the others are compiled only once.
const LARGE: usize = 1000;

/// A product that has a single use, and may be negated on the way.
#[derive(Clone, Copy)]
struct Product {
    guard: Guard,
    factors: [Value; 2],
    is_negated: bool,
}

/// Whether some of a function's instructions have to be compiled for each instruction set.
pub fn needs_simd(f: &Function, insts: &[Inst]) -> bool {
    insts.iter().any(|inst| {
        inst.any(&mut |inner| f.has_lanes(inner) || matches!(inner.op, Op::ScaleAdd(_) | Op::Wide))
    })
}

/// The unguarded products in the loops among `insts`.
fn products_in_loops(insts: &[Inst]) -> usize {
    let mut count = 0;
    let mut note = |inst: &Inst| {
        let children = inst.regions.iter().filter(|_| inst.is_loop()).flat_map(|body| &body.insts);
        count +=
            children.filter(|child| matches!(child.op, Op::Scale(Guard::Never | Guard::InReverse))).count();
    };
    insts.iter().for_each(|inst| inst.walk(&mut note));
    count
}

fn is_worth_it(f: &Function, insts: &[Inst]) -> bool {
    // A recursion would choose its instruction set again in every call.
    let calls = || insts.iter().any(|inst| inst.any(&mut |inner| matches!(inner.op, Op::Call(_))));
    needs_simd(f, insts) || products_in_loops(insts) >= SCALAR_THRESHOLD && !calls()
}

/// Returns whether anything changed.
pub fn run(f: &mut Function) -> bool {
    if !is_worth_it(f, &f.body.insts) {
        return false;
    }
    let mut uses = vec![0; f.values.len()];
    f.body.uses(&mut |value| uses[value.index()] += 1);
    let is_large = f.body.size() > LARGE;
    f.rewrite(|b, body| splice(b, body, &uses, is_large));
    super::sweep::run(f);
    true
}

fn splice(b: &mut Builder, region: Region, uses: &[usize], is_large: bool) -> Vec<Value> {
    let mut products: HashMap<Value, Product> = HashMap::new();
    // For a last lane, and for a splat of one, the lanes that it came from.
    let mut sources: HashMap<Value, Value> = HashMap::new();
    for mut inst in region.insts {
        b.span = inst.span;
        let is_left = is_large && inst.is_loop() && !is_worth_it(b, std::slice::from_ref(&inst));
        for inner in inst.regions.iter_mut().filter(|inner| !inner.is_unlikely() && !is_left) {
            let old = std::mem::take(inner);
            *inner = b.region(old.params.clone(), |b| splice(b, old, uses, is_large));
        }
        match (&inst.op, &mut inst.args[..]) {
            (Op::Edge { last: true }, &mut [lanes]) => _ = sources.insert(inst.results[0], lanes),
            (Op::Splat, [last]) => sources.extend(sources.get(last).map(|&lanes| (inst.results[0], lanes))),
            // LLVM would pack lone lanes into one vector, and so make each wait for all the others.
            (Op::Slide { up: true }, [before, _]) => {
                *before = sources.get(before).copied().unwrap_or(*before)
            }
            _ => {}
        }
        let product = match (&inst.op, &inst.args[..]) {
            (&Op::Scale(guard), &[seed, slope]) => {
                Some(Product { guard, factors: [seed, slope], is_negated: false })
            }
            (Op::Neg, [arg]) => products.get(arg).map(|&it| Product { is_negated: !it.is_negated, ..it }),
            (&Op::ADD, &[x, y]) => {
                // The later product is merged, so that the earlier one can be under way.
                if let Some((&product, sum)) = [(x.max(y), x.min(y)), (x.min(y), x.max(y))]
                    .into_iter()
                    .find_map(|(term, sum)| Some((products.get(&term)?, sum)))
                {
                    (inst.op, inst.args) = product.added_to(b, sum);
                }
                None
            }
            (Op::Accumulate, [term]) if products.contains_key(term) && is_one_vector(b, &inst) => {
                inst = accumulation(b, products[term], inst);
                None
            }
            _ => None,
        };
        products.extend(product.filter(|_| uses[inst.result().index()] == 1).map(|it| (inst.result(), it)));
        b.push(inst);
    }
    region.yields
}

impl Product {
    fn added_to(self, b: &mut Builder, sum: Value) -> (Op, Vec<Value>) {
        let [seed, slope] = self.factors;
        let slope = if self.is_negated { b.op(Op::Neg, &[slope]) } else { slope };
        (Op::ScaleAdd(self.guard), vec![seed, slope, sum])
    }
}

/// Whether an accumulation adds lanes to elements that are side by side. Otherwise two lanes may share one.
fn is_one_vector(f: &Function, inst: &Inst) -> bool {
    let is_dense = |step: &Step| !matches!(*step, Step::Strided(_, stride, _) if f.as_int(stride) != Some(1));
    matches!(f.ty(inst.args[0]), Ty::Lanes(..)) && inst.places[0].path.iter().all(is_dense)
}

/// Appends the sum that an accumulation of `product` leaves, and returns the store of it.
fn accumulation(b: &mut Builder, product: Product, inst: Inst) -> Inst {
    let ty = b.ty(inst.args[0]).clone();
    let old = b.compute(Op::Load, &[], inst.places.clone(), ty);
    b.last_may_panic(inst.may_panic);
    let (op, args) = product.added_to(b, old);
    Inst { op: Op::Store, args: vec![b.op(op, &args)], ..inst }
}
