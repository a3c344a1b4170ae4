//! Removes `break`, `continue` and `return`.
//!
//! Each label gets a flag. An exit sets it, whatever follows is guarded by it, and a loop that it leaves stops on it.
//! Where one arm of a branch always leaves and the other never does, what follows moves into the other arm instead.

use crate::ir::{Binary, Builder, Function, Inst, Label, Op, Region, Ty, Value, Zone, ZoneKind};
use std::collections::{BTreeSet, HashMap, VecDeque};

/// How control can leave some code, other than at its end.
#[derive(Default)]
struct Exits {
    labels: BTreeSet<Label>,
    /// Whether it never reaches its end.
    always: bool,
}

struct Normaliser {
    flags: HashMap<Label, Zone>,
}

/// Each exit can nest what follows it one level deeper.
const EXIT_LIMIT: usize = 500;

pub fn check_count(f: &Function) -> syn::Result<()> {
    let mut spans = Vec::new();
    f.body.walk(&mut |inst| spans.extend(matches!(inst.op, Op::Exit(_)).then_some(inst.span)));
    let message = format!(
        "a function can have at most {EXIT_LIMIT} of `return`, `break`, `continue` and `?`; split this one"
    );
    spans.get(EXIT_LIMIT).map_or(Ok(()), |&span| Err(syn::Error::new(span, message)))
}

pub fn eliminate(f: &mut Function) {
    f.rewrite(|b, body| {
        let mut normaliser = Normaliser { flags: HashMap::new() };
        normaliser.sequence(b, body.insts.into());
        body.yields
    });
}

/// Takes the mark of a fixed point out of a loop's body.
fn take_mark(region: &mut Region) -> Option<Inst> {
    match region.insts.iter().position(|inst| inst.op == Op::FixedPoint) {
        Some(position) => Some(region.insts.remove(position)),
        None => region
            .insts
            .iter_mut()
            .filter(|inst| !inst.is_loop())
            .flat_map(|inst| &mut inst.regions)
            .find_map(take_mark),
    }
}

/// Whether `region` always ends by leaving a loop, whose `own` labels are those inside it.
fn leaves(region: &Region, own: &BTreeSet<Label>) -> bool {
    region.insts.iter().any(|inst| match inst.op {
        Op::Exit(label) => !own.contains(&label),
        Op::If | Op::Block(_) => inst.regions.iter().all(|inner| leaves(inner, own)),
        _ => false,
    })
}

/// `region` of a loop, which takes no arm that leaves the loop if `is_forced`.
fn force(b: &mut Builder, region: Region, own: &BTreeSet<Label>, is_forced: Value) -> Region {
    b.region(region.params, |b| {
        for mut inst in region.insts {
            inst.regions = inst.regions.into_iter().map(|inner| force(b, inner, own, is_forced)).collect();
            if let [yes, no] = &inst.regions[..]
                && leaves(yes, own) != leaves(no, own)
            {
                let stays = b.bool(leaves(no, own));
                inst.args[0] = b.op(Op::Select, &[is_forced, stays, inst.args[0]]);
            }
            b.push(inst);
        }
        region.yields
    })
}

impl Normaliser {
    fn set_flag(&mut self, b: &mut Builder, label: Label, truth: bool) {
        let truth = b.bool(truth);
        b.store(self.flags[&label].into(), truth);
    }

    /// Whether none of `labels` has been taken.
    fn still_here(&self, b: &mut Builder, labels: &BTreeSet<Label>) -> Value {
        let none = b.bool(false);
        let any = labels.iter().fold(none, |any, label| {
            let taken = b.load(self.flags[label].into());
            b.binary(Binary::Or, any, taken)
        });
        b.op(Op::Not, &[any])
    }

    fn region(&mut self, b: &mut Builder, region: Region) -> (Region, Exits) {
        b.open();
        let exits = self.sequence(b, region.insts.into());
        (b.close(region.params, region.yields), exits)
    }

    fn sequence(&mut self, b: &mut Builder, mut rest: VecDeque<Inst>) -> Exits {
        while let Some(mut inst) = rest.pop_front() {
            b.span = inst.span;
            let mut exits = match inst.op {
                Op::Exit(label) => {
                    self.set_flag(b, label, true);
                    Exits { labels: [label].into(), always: true }
                }
                Op::Block(label) => {
                    let flag = b.new_zone(Ty::Bool, ZoneKind::Local, Some("exited".into()));
                    self.flags.insert(label, flag);
                    b.effect(Op::Reset, &[], vec![flag.into()]);
                    let mut exits = self.sequence(b, inst.regions.remove(0).insts.into());
                    exits.always &= !exits.labels.remove(&label);
                    exits
                }
                Op::If => self.branch(b, inst, &mut rest),
                Op::For { .. } | Op::Loop => self.repeat(b, inst),
                _ => {
                    b.push(inst);
                    Exits::default()
                }
            };
            if exits.labels.is_empty() {
                continue;
            }
            if !exits.always && !rest.is_empty() {
                let here = self.still_here(b, &exits.labels);
                let (guarded, later) = self.region(b, Region { insts: rest.into(), ..Region::default() });
                b.nest(Op::If, &[here], vec![guarded, Region::default()]);
                exits.labels.extend(later.labels);
                exits.always = later.always;
            }
            return exits;
        }
        Exits::default()
    }

    fn branch(&mut self, b: &mut Builder, mut inst: Inst, rest: &mut VecDeque<Inst>) -> Exits {
        let (mut regions, mut exits): (Vec<_>, Vec<_>) =
            std::mem::take(&mut inst.regions).into_iter().map(|arm| self.region(b, arm)).unzip();
        if let Some(open) =
            (0..2).find(|&k| exits[k].labels.is_empty() && exits[1 - k].always && !regions[k].panics())
        {
            b.reopen(std::mem::take(&mut regions[open]));
            exits[open] = self.sequence(b, std::mem::take(rest));
            regions[open] = b.close(Vec::new(), Vec::new());
        }
        inst.regions = regions;
        b.push(inst);
        Exits {
            always: exits.iter().all(|arm| arm.always),
            labels: exits.into_iter().flat_map(|arm| arm.labels).collect(),
        }
    }

    fn repeat(&mut self, b: &mut Builder, mut inst: Inst) -> Exits {
        let mark = take_mark(&mut inst.regions[0]);
        let is_forced = mark.as_ref().map(Inst::result);
        let mut body = inst.regions.remove(0);
        if let Some(is_forced) = is_forced {
            let mut own = BTreeSet::new();
            body.walk(&mut |inner| {
                own.extend(if let Op::Block(label) = inner.op { Some(label) } else { None })
            });
            body = force(b, body, &own, is_forced);
        }
        let (mut body, exits) = self.region(b, body);
        if exits.labels.is_empty() {
            body.insts.splice(..0, mark);
            inst.regions.push(body);
            b.push(inst);
            return Exits::default();
        }
        let counter = body.params.remove(0);
        body.yields.clear();
        let body = b.region(vec![counter], |b| {
            b.insts().extend(mark);
            // The flags are clear here anyway. Saying so keeps them from being carried round the loop.
            exits.labels.iter().for_each(|&label| self.set_flag(b, label, false));
            let Some(&count) = inst.args.first() else {
                b.insts().extend(body.insts);
                return vec![self.still_here(b, &exits.labels)];
            };
            let (within, no) = (b.binary(Binary::Lt, counter, count), b.bool(false));
            let within = is_forced.map_or(within, |is_forced| b.binary(Binary::Or, within, is_forced));
            b.reopen(body);
            let here = self.still_here(b, &exits.labels);
            let arms =
                vec![b.close(Vec::new(), vec![here]), Region { yields: vec![no], ..Region::default() }];
            b.nest(Op::If, &[within], arms)
        });
        b.span = inst.span;
        b.nest(Op::Loop, &[], vec![body]);
        Exits { always: inst.op == Op::Loop, ..exits }
    }
}
