//! The IR as text. Values and zones are numbered in order of appearance, so snapshots are stable.

use super::*;
use std::cell::RefCell;
use std::fmt;

/// Names the values and zones of one function.
pub struct Printer<'f> {
    function: &'f Function,
    values: RefCell<HashMap<Value, usize>>,
    zones: RefCell<Vec<Zone>>,
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

impl Printer<'_> {
    pub fn value(&self, value: Value) -> String {
        match self.function.constant(value) {
            Some(Const::Bool(truth)) => truth.to_string(),
            Some(Const::Int(int)) => int.to_string(),
            Some(&Const::Float(bits)) => format!("{:?}", f64::from_bits(bits)),
            Some(Const::Digits(digits)) => digits.clone(),
            Some(Const::Expr(expr)) => format!("`{}`", expr.text()),
            None => {
                let mut numbers = self.values.borrow_mut();
                let next = numbers.len();
                format!("v{}", numbers.entry(value).or_insert(next))
            }
        }
    }

    pub fn zone(&self, zone: Zone) -> String {
        let mut seen = self.zones.borrow_mut();
        if !seen.contains(&zone) {
            seen.push(zone);
        }
        let name = |zone: Zone| self.function.zone(zone).name.as_deref().unwrap_or("tmp");
        match seen
            .iter()
            .take_while(|&&other| other != zone)
            .filter(|&&other| name(other) == name(zone))
            .count()
        {
            0 => name(zone).to_string(),
            namesakes => format!("{}#{namesakes}", name(zone)),
        }
    }

    fn place(&self, place: &Place) -> String {
        let steps = place.path.iter().map(|step| match *step {
            Step::Index(index) => format!("[{}]", self.value(index)),
            Step::Field(k) => format!(".{k}"),
            Step::Deref => ".*".to_string(),
            Step::Range(start, end) => format!("[{}..{}]", self.value(start), self.value(end)),
            Step::Strided(start, stride, count) => {
                format!("[{} by {} for {}]", self.value(start), self.value(stride), self.value(count))
            }
        });
        self.zone(place.zone) + &steps.collect::<String>()
    }

    fn typed(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| format!("{}: {}", self.value(value), self.function.ty(value))))
    }

    fn op(op: &Op) -> String {
        match op {
            Op::Binary(binary) => binary.name(),
            Op::Method(method) => method.name.to_string(),
            Op::Distance { inclusive } => format!("distance{}", if *inclusive { "_inclusive" } else { "" }),
            Op::Scale(Guard::Never) => "scale".to_string(),
            Op::Scale(Guard::InReverse) => "scale?".to_string(),
            Op::Scale(Guard::Always) => "scale_guarded".to_string(),
            Op::Slide { up } => format!("slide_{}", if *up { "up" } else { "down" }),
            Op::Edge { last } => format!("{}_lane", if *last { "last" } else { "first" }),
            Op::SumInOrder => "sum_in_order".to_string(),
            Op::Check(check) => format!("check_{check:?}").to_lowercase(),
            Op::CheckShape(_) => "check_shape".to_string(),
            Op::For { backward, tasks } => {
                format!(
                    "{}{}",
                    if *tasks { "tasks" } else { "for" },
                    if *backward { "_backward" } else { "" }
                )
            }
            Op::Call(call) => match &call.callee {
                Callee::Visible(id) => format!("{:?} f{}", call.sweep, id.0).to_lowercase(),
                Callee::Linked { name, .. } => format!("{:?} {name}", call.sweep).to_lowercase(),
            },
            Op::Opaque(opaque) => format!("opaque `{}`", opaque.code.text()),
            Op::Service(service) => service.name(),
            Op::Enter(_) => "enter".to_string(),
            Op::Leave(_) => "leave".to_string(),
            other => format!("{other:?}").to_lowercase(),
        }
    }

    fn region(&self, region: &Region, indent: &str, note: &dyn Fn(&Self, &Inst) -> String, out: &mut String) {
        for inst in &region.insts {
            let results =
                if inst.results.is_empty() { String::new() } else { self.typed(&inst.results) + " = " };
            let places = inst.places.iter().map(|place| self.place(place));
            let operands = list(places.chain(inst.args.iter().map(|&arg| self.value(arg))));
            let line = format!(
                "{indent}{results}{}{} {operands}",
                Self::op(&inst.op),
                if inst.may_panic { "!" } else { "" }
            );
            *out += line.trim_end();
            for (k, inner) in inst.regions.iter().enumerate() {
                if !inner.params.is_empty() {
                    *out += &format!(" |{}|", list(inner.params.iter().map(|&param| self.value(param))));
                }
                *out += if k == 0 { " {" } else { " else {" };
                *out += &if k == 0 { self.remark(inst, note) } else { String::new() };
                out.push('\n');
                self.region(inner, &format!("{indent}  "), note, out);
                *out += &format!("{indent}}}");
            }
            if inst.regions.is_empty() {
                *out += &self.remark(inst, note);
            }
            out.push('\n');
        }
        if !region.yields.is_empty() {
            *out +=
                &format!("{indent}yield {}\n", list(region.yields.iter().map(|&value| self.value(value))));
        }
    }

    fn remark(&self, inst: &Inst, note: &dyn Fn(&Self, &Inst) -> String) -> String {
        let note = note(self, inst);
        if note.is_empty() { note } else { format!("  // {note}") }
    }
}

impl Function {
    /// The function as text, with what `note` says of each instruction as a comment.
    pub fn annotated(&self, note: &dyn Fn(&Printer, &Inst) -> String) -> String {
        let printer = Printer { function: self, values: RefCell::default(), zones: RefCell::default() };
        let zones = self.zone_params.iter().map(|&zone| {
            let mutable = matches!(self.zone(zone).kind, ZoneKind::Param(Pass { mutable: true, .. }));
            format!("{}: {}", printer.zone(zone), Ty::Ref(mutable, self.zone(zone).ty.clone().into()))
        });
        let values = (!self.body.params.is_empty()).then(|| printer.typed(&self.body.params));
        let mut out = format!("fn({}) {{\n", list(zones.chain(values)));
        printer.region(&self.body, "  ", note, &mut out);
        out + "}\n"
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.annotated(&|_, _| String::new()))
    }
}
