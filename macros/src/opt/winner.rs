//! Differentiates a running `max` or `min` only where it matters.
//!
//! Only the iterations that tie with the final value have a derivative. A passive loop finds the first and the
//! last of them, and the user's loop then runs over just that stretch, which is nearly always one iteration.

use crate::analysis::activity::Activity;
use crate::ir::{Binary, Builder, Cloner, Function, Inst, Op, Ty, Value};

/// Returns whether anything changed.
pub fn run(f: &mut Function, activity: &Activity) -> bool {
    let mut changed = false;
    f.replace_each(|b, inst| match contest(b, &inst, activity) {
        Some((candidate, loses)) => {
            narrow(b, &inst, candidate, loses);
            changed = true;
        }
        None => _ = b.push(inst),
    });
    changed
}

/// For a loop that does nothing but keep an extreme: each iteration's candidate, and the comparison by which it loses.
fn contest(f: &Function, inst: &Inst, activity: &Activity) -> Option<(Value, Binary)> {
    let [carried] =
        inst.regions.first().filter(|_| inst.op == Op::FOR).map(|_| inst.carried().collect::<Vec<_>>())?[..]
    else {
        return None;
    };
    let body = &inst.regions[0];
    let update = body.insts.iter().find(|inner| inner.results == [carried.next])?;
    let loses = match update.op {
        Op::Method(method) if method.name == "max" => Binary::Lt,
        Op::Method(method) if method.name == "min" => Binary::Gt,
        _ => return None,
    };
    let mut uses = 0;
    body.uses(&mut |value| uses += usize::from(value == carried.param || value == carried.next));
    let is_quiet = !body.any(&mut |inner| {
        !f.is_pure(inner) && !matches!(inner.op, Op::If | Op::For { .. } | Op::Check(_) | Op::Touch)
    });
    let qualifies = uses == 2
        && is_quiet
        && matches!(f.ty(carried.param), Ty::Float(_))
        && activity.is_active(carried.result);
    let position = update.args.iter().position(|&arg| arg == carried.param).filter(|_| qualifies)?;
    Some((update.args[1 - position], loses))
}

fn narrow(b: &mut Builder, inst: &Inst, candidate: Value, loses: Binary) {
    let (body, zero, one) = (&inst.regions[0], b.usize(0), b.usize(1));
    let iterate = |b: &mut Builder, counter, best| {
        let mut cloner = Cloner::default();
        cloner.bind_all(&body.params, &[counter, best]);
        (cloner.splice(b, body)[0], cloner.get(candidate))
    };
    let found = b.fold(Op::FOR, inst.args[0], &[inst.args[1], zero, zero], |b, counter, state| {
        let (&[best, first, _], (_, candidate)) =
            (state.try_into().expect("three variables"), iterate(b, counter, state[0]));
        let lost = b.binary(loses, candidate, best);
        b.branch(lost, |b, lost| {
            if lost {
                return state.to_vec();
            }
            b.effect(Op::Unlikely, &[], Vec::new());
            // A NaN neither wins nor loses, so it stays inside the stretch.
            let (won, best) = (b.binary(loses, best, candidate), iterate(b, counter, best).0);
            vec![best, b.op(Op::Select, &[won, counter, first]), b.binary(Binary::Add, counter, one)]
        })
    });
    let count = b.binary(Binary::Sub, found[2], found[1]);
    let best = b.fold(Op::FOR, count, &inst.args[1..], |b, offset, best| {
        let counter = b.binary(Binary::Add, found[1], offset);
        vec![iterate(b, counter, best[0]).0]
    });
    b.alias(&inst.results, &best);
}
