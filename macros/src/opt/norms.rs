//! Finds square roots of sums of squares. Their slope at zero is zero, where that of any other root is infinite.

use crate::ir::{Binary, Function, Inst, Op, Set, Ty, Value, methods};

pub fn run(f: &mut Function) {
    let is_root = |inst: &Inst| matches!(inst.op, Op::Method(method) if method.name == "sqrt");
    if !f.body.any(&mut |inst| is_root(inst)) {
        return;
    }
    // Assume that every value is such a sum, and strike out those that are not, so that loops come out right.
    let mut others: Set<Value> = f.body.params.iter().copied().collect();
    let mut counts = Set::default();
    loop {
        let known = others.len();
        f.body.walk(&mut |inst| strike(f, inst, &mut others, &mut counts));
        if others.len() == known {
            break;
        }
    }
    let mut body = std::mem::take(&mut f.body);
    body.walk_mut(&mut |inst| {
        if is_root(inst) && f.ty(inst.args[0]).is_float() && is_sum(f, inst.args[0], &others) {
            inst.op = Op::Method(methods::known(&Ty::F64, "norm_root"));
        }
    });
    f.body = body;
}

fn is_sum(f: &Function, value: Value, others: &Set<Value>) -> bool {
    if f.constant(value).is_some() { f.as_float(value) == Some(0.0) } else { !others.contains(value) }
}

/// `counts` collects the floats that are cast from integers, by which a sum may be scaled to make a mean.
fn strike(f: &Function, inst: &Inst, others: &mut Set<Value>, counts: &mut Set<Value>) {
    let mut require = |value: Value, sources: &[Value]| {
        if !sources.iter().all(|&source| is_sum(f, source, others)) {
            others.insert(value);
        }
    };
    let is_factor = |value: Value| f.constant(value).is_some() || counts.contains(value);
    match (&inst.op, &inst.args[..]) {
        (&Op::MUL, [a, b]) if a == b => {}
        (Op::Method(method), &[_, exponent])
            if method.name == "powf" && f.as_float(exponent) == Some(2.0) => {}
        (Op::Method(method), &[a, b, rest]) if method.name == "mul_add" && a == b => {
            require(inst.result(), &[rest])
        }
        (&Op::ADD, sources) | (Op::Select, [_, sources @ ..]) => require(inst.result(), sources),
        (Op::Binary(Binary::Mul | Binary::Div), &[sum, factor]) | (&Op::MUL, &[factor, sum])
            if is_factor(factor) =>
        {
            require(inst.result(), &[sum])
        }
        (Op::Cast, &[source]) if f.ty(source).is_float() => require(inst.result(), &[source]),
        (Op::If, _) => inst.results.iter().enumerate().for_each(|(k, &result)| {
            require(result, &[inst.regions[0].yields[k], inst.regions[1].yields[k]])
        }),
        _ if inst.is_loop() => inst.carried().for_each(|c| {
            [c.param, c.result].into_iter().for_each(|value| require(value, &[c.init, c.next]))
        }),
        _ => {
            if inst.op == Op::Cast {
                counts.insert(inst.result());
            }
            inst.results.iter().for_each(|&result| _ = others.insert(result));
        }
    }
}
