//! The short report: what is active, what each loop costs the tape and whether it has lanes, and branches on `==`.

use super::journal::Journal;
use super::{Listing, position};
use crate::analysis::activity::Activity;
use crate::ir::{Binary, Const, Function, Inst, Op, Place, Region, Step, Ty, Value, ZoneKind};
use crate::program::{Program, SweepKey};
use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

/// Writes the values of one function in the user's terms.
struct Speller<'f> {
    f: &'f Function,
    definitions: HashMap<Value, &'f Inst>,
}

impl<'f> Speller<'f> {
    fn new(f: &'f Function) -> Self {
        let mut definitions = HashMap::new();
        f.body.walk(&mut |inst| definitions.extend(inst.results.iter().map(|&result| (result, inst))));
        Self { f, definitions }
    }

    fn place(&self, place: &Place) -> String {
        let steps = place
            .path
            .iter()
            .map(|step| if let Step::Field(k) = step { format!(".{k}") } else { "[..]".into() });
        self.f.zone(place.zone).name.clone().unwrap_or("a temporary".into()) + &steps.collect::<String>()
    }

    /// Its name, or else how it is computed, down to `depth` operations.
    fn value(&self, value: Value, depth: usize) -> String {
        let inst = match (self.f.constant(value), self.f.name(value), self.definitions.get(&value)) {
            (Some(Const::Int(int)), ..) => return int.to_string(),
            (Some(&Const::Float(bits)), ..) => return format!("{:?}", f64::from_bits(bits)),
            (Some(Const::Expr(expr)), ..) => return expr.text().into(),
            (_, Some(name), _) => return name.into(),
            (.., Some(inst)) if depth > 0 => inst,
            _ => return "..".into(),
        };
        let args: Vec<_> = inst.args.iter().map(|&arg| self.value(arg, depth - 1)).collect();
        let grouped =
            |k: usize| if args[k].contains(' ') { format!("({})", args[k]) } else { args[k].clone() };
        match &inst.op {
            Op::Load => self.place(&inst.places[0]),
            Op::Len => self.place(&inst.places[0]) + ".len()",
            Op::Neg => format!("-{}", grouped(0)),
            Op::Cast | Op::Splat => args[0].clone(),
            Op::Binary(binary) => format!("{} {} {}", grouped(0), symbol(*binary), grouped(1)),
            Op::Distance { inclusive } => {
                format!("{} - {}{}", args[1], grouped(0), if *inclusive { " + 1" } else { "" })
            }
            Op::Method(method) => format!("{}({})", method.name, args.join(", ")),
            _ => format!("a value of line {}", position(inst.span).0),
        }
    }

    /// What one run of `region` puts on the tape outside its loops, with the bytes where they are fixed.
    fn taped(&self, region: &Region, found: &mut Vec<(String, Option<u64>)>) {
        for inst in region.insts.iter().filter(|inst| !inst.is_loop()) {
            let is_row =
                inst.places.first().is_some_and(|place| self.f.zone(place.zone).kind == ZoneKind::Rows);
            match &inst.op {
                Op::Push | Op::Store if is_row || inst.op == Op::Push => {
                    let scalar =
                        self.f.ty(inst.args[0]).float().map_or(self.f.ty(inst.args[0]).clone(), Ty::Float);
                    found.push((format!("`{}`", self.value(inst.args[0], 2)), Some(scalar.tape_bytes())));
                }
                Op::Save => found.push((format!("all of `{}`", self.place(&inst.places[0])), None)),
                Op::Call(call) if call.sweep == crate::ir::Sweep::Forward => {
                    found.push((format!("what the call on line {} records", position(inst.span).0), None));
                }
                _ => inst.regions.iter().for_each(|arm| self.taped(arm, found)),
            }
        }
    }

    fn tape(&self, region: &Region) -> String {
        let mut found = Vec::new();
        self.taped(region, &mut found);
        let (bytes, is_fixed) =
            (found.iter().filter_map(|part| part.1).sum::<u64>(), found.iter().all(|part| part.1.is_some()));
        let parts: Vec<_> = found.into_iter().map(|part| part.0).collect();
        match &parts[..] {
            [] => "nothing".into(),
            _ => format!("{bytes} bytes{}: {}", if is_fixed { "" } else { " and more" }, parts.join(", ")),
        }
    }
}

fn symbol(binary: Binary) -> String {
    let known = [
        (Binary::Add, "+"),
        (Binary::Sub, "-"),
        (Binary::Mul, "*"),
        (Binary::Div, "/"),
        (Binary::Rem, "%"),
        (Binary::Lt, "<"),
        (Binary::Gt, ">"),
    ];
    known.into_iter().find(|&(other, _)| other == binary).map_or(binary.name(), |(_, symbol)| symbol.into())
}

/// The widest lanes in a loop.
fn width(f: &Function, inst: &Inst) -> Option<u8> {
    let mut widest = None;
    inst.walk(&mut |inner| {
        for &value in inner.args.iter().chain(&inner.results) {
            widest = widest.max(if let Ty::Lanes(_, width) = *f.ty(value) { Some(width) } else { None });
        }
    });
    widest
}

struct Reporter<'r> {
    primal: Speller<'r>,
    adjoint: Speller<'r>,
    journal: &'r Journal,
    listing: &'r Listing<'r>,
    text: String,
}

/// The report on the function whose adjoint is the sweep `key`.
pub fn write(program: &mut Program, key: &SweepKey, journal: &Journal, listing: &Listing) -> String {
    let primal = program.primal(&(key.id, key.pattern.clone()));
    let (activity, source) = (program.activity(&primal, &key.pattern), program.unit.source(key.id));
    let adjoint = Speller::new(&program.sweeps[program.position(key)].1);
    let (active, mut text) = (active_names(&primal, &activity), format!("`{}`\n", source.item.sig.ident));
    let constant =
        source.signature.params.iter().map(|param| &*param.name).filter(|name| !active.contains(name));
    for (title, names) in
        [("active", active.iter().copied().collect::<Vec<_>>()), ("constant parameters", constant.collect())]
    {
        _ = writeln!(text, "  {title}: {}", if names.is_empty() { "none".into() } else { names.join(", ") });
    }
    _ = writeln!(text, "  taped outside loops: {}", adjoint.tape(&adjoint.f.body));
    let mut reporter = Reporter { primal: Speller::new(&primal), adjoint, journal, listing, text };
    reporter.loops(&primal.body, "  ", false);
    let mut equalities = BTreeSet::new();
    primal.body.walk(&mut |inst| {
        if matches!(inst.op, Op::Binary(Binary::Eq | Binary::Ne))
            && inst.args.iter().any(|&arg| activity.varied.contains(arg))
        {
            equalities.insert((position(inst.span).0, listing.quote(inst.span)));
        }
    });
    for (_, quote) in equalities {
        let warning = "tests an active float for equality; where that holds, the derivative is of the path taken, which may not be the formula's";
        _ = writeln!(reporter.text, "  {quote}\n    {warning}");
    }
    reporter.text
}

fn active_names<'f>(f: &'f Function, activity: &Activity) -> BTreeSet<&'f str> {
    let values = (0..f.values.len() as u32).map(Value).filter(|&value| activity.is_active(value));
    let zones = f.all_zones().filter(|&zone| activity.shadowed.contains(zone));
    values
        .filter_map(|value| f.name(value))
        .chain(zones.filter_map(|zone| f.zone(zone).name.as_deref()))
        .collect()
}

impl<'r> Reporter<'r> {
    fn loops(&mut self, region: &Region, indent: &str, is_in_lanes: bool) {
        for inst in &region.insts {
            if !inst.is_loop() {
                inst.regions.iter().for_each(|arm| self.loops(arm, indent, is_in_lanes));
                continue;
            }
            let trips = match inst.op {
                Op::Loop => "not known ahead, so counted as it runs".into(),
                _ => self.primal.value(inst.args[0], 4),
            };
            let copy = self.main_copy(inst);
            let lanes =
                copy.and_then(|copy| width(self.adjoint.f, copy)).filter(|_| self.obstacle(inst).is_none());
            let (tape, verdict) = match (copy, lanes) {
                (None, _) => ("nothing of its own".into(), "merged into other code, or not needed".into()),
                (Some(copy), lanes) => (
                    self.adjoint.tape(&copy.regions[0]),
                    match lanes {
                        _ if is_in_lanes => "runs inside the lanes of the loop around it".into(),
                        Some(width) => {
                            format!("{width} iterations at a time, if its bounds and overlaps check out")
                        }
                        None => format!(
                            "no: {}",
                            self.obstacle(inst).unwrap_or_else(|| "nothing in it would gain".into())
                        ),
                    },
                ),
            };
            let (quote, inner) = (self.listing.quote(inst.span), format!("{indent}  "));
            _ = writeln!(
                self.text,
                "{indent}{quote}\n{inner}trips: {trips}\n{inner}taped per iteration: {tape}\n{inner}vectorised: {verdict}"
            );
            self.loops(&inst.regions[0], &inner, is_in_lanes || lanes.is_some());
        }
    }

    /// Of the loops that `inst` has become in the adjoint's forward direction, the one that does the work.
    fn main_copy(&self, inst: &Inst) -> Option<&'r Inst> {
        let mut copies = Vec::new();
        self.adjoint.f.body.walk(&mut |copy| {
            if copy.is_loop() && position(copy.span) == position(inst.span) {
                copies.push(copy);
            }
        });
        let rank =
            |copy: &&Inst| (!matches!(copy.op, Op::For { backward: true, .. }), width(self.adjoint.f, copy));
        copies.into_iter().rev().max_by_key(rank)
    }

    /// Why a loop has no lanes of its own.
    fn obstacle(&self, inst: &Inst) -> Option<String> {
        let mut culprit = None;
        inst.walk(&mut |inner| {
            let what = match inner.op {
                Op::Loop if inner.id == inst.id => {
                    return culprit = Some("its trip count is not known ahead".into());
                }
                Op::Loop => "a loop of unknown length",
                Op::Call(_) => "a call that is not inlined",
                Op::Opaque(_) => "an assertion, or code that the macro cannot see into",
                _ => return,
            };
            culprit.get_or_insert(format!("line {} has {what}", position(inner.span).0));
        });
        let noted = self.journal.obstacles.iter().find(|(span, _)| position(*span) == position(inst.span));
        culprit.or(noted.map(|&(_, why)| why.into()))
    }
}
