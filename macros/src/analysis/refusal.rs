//! The one place where a function is refused for what it computes. No later pass fails.

use super::activity::Activity;
use crate::ad::checkpoint::{can_save, mark};
use crate::ad::fixed_point;
use crate::ir::{
    Call, Callee, Function, Inst, Op, Pass, Pattern, Place, Reach, Snippet, Ty, Value, Zone, ZoneKind,
};
use proc_macro2::Span;

#[derive(Default)]
pub struct Verdict {
    pub refusals: Vec<(Span, String)>,
    /// Functions that get a varied argument, and so have to be looked up.
    pub wanted: Vec<Snippet>,
    /// The sites of linked calls that get none, and so can stay plain calls.
    pub passive_sites: Vec<u64>,
    /// The sites of refused method calls that the front end may be able to follow after all.
    pub retries: Vec<u64>,
    pub fixed_point: Option<Span>,
}

struct Judge<'a> {
    f: &'a Function,
    pattern: &'a Pattern,
    activity: &'a Activity,
    /// The calls that have handed a varied value to the world, and are not blamed yet.
    leaks: Vec<Span>,
    verdict: Verdict,
}

pub fn judge(f: &Function, pattern: &Pattern, activity: &Activity) -> Verdict {
    let mut judge = Judge { f, pattern, activity, leaks: Vec::new(), verdict: Verdict::default() };
    f.body.walk(&mut |inst| {
        if activity.points.get(&inst.id).is_some_and(|point| point.contact.leaks) {
            judge.leaks.push(inst.span);
        }
    });
    f.body.walk(&mut |inst| judge.inst(inst));
    judge.verdict
}

/// Whether unseen code that is given a record may well just look at it, as it returns an integer or a `bool`.
fn may_only_read(f: &Function, inst: &Inst) -> bool {
    let is_discrete = |&result: &Value| f.ty(result).is_scalar() && !f.ty(result).is_float();
    !inst.accesses().any(|(place, access)| access.writes && f.place_ty(place).record().is_some())
        || inst.results.iter().all(is_discrete)
        || matches!(&inst.op, Op::Opaque(opaque) if !opaque.uses.contains(&crate::ir::Use::Write))
}

impl Judge<'_> {
    fn refuse(&mut self, inst: &Inst, message: impl Into<String>) {
        self.verdict.refusals.push((inst.span, message.into()));
    }

    fn inst(&mut self, inst: &Inst) {
        let (f, activity) = (self.f, self.activity);
        let varied = activity.has_varied_input(inst);
        match &inst.op {
            op if op.route().is_some() => {}
            Op::Opaque(opaque) => {
                self.verdict.wanted.extend(opaque.callees.iter().filter(|_| varied || f.is_distributed).cloned());
                if varied {
                    self.verdict.retries.extend(opaque.retry.filter(|_| activity.has_useful_output(f, inst) && may_only_read(f, inst)));
                }
                let bits_matter = opaque.reach == Reach::Bits && activity.useful.contains(inst.result());
                if varied && (activity.has_useful_output(f, inst) || bits_matter) {
                    // What only passes a refused value on is not a fault of its own.
                    if self.verdict.refusals.is_empty() || inst.op.talks() || self.takes_varied_floats(inst) {
                        self.refuse(inst, &opaque.complaint);
                    }
                    return;
                }
                self.check_world(inst);
                self.check_sending(inst);
                if opaque.reach == Reach::Assigns
                    && inst.args.iter().any(|&arg| activity.varied.contains(arg) && f.ty(arg).is_float())
                {
                    self.check_writes(inst);
                }
            }
            Op::Call(call) => {
                self.check_call(inst, call, varied);
                self.check_world(inst);
            }
            Op::Store | Op::Accumulate
                if activity.varied.contains(inst.args[0]) && f.ty(inst.args[0]).is_float() =>
            {
                self.check_writes(inst)
            }
            Op::Store if activity.varied.contains(inst.args[0]) && f.is_sealed(&inst.places[0]) => self.refuse(
                inst,
                "cannot differentiate a copy of this value: the macro cannot see all of its type; borrow it instead",
            ),
            Op::Swap if varied => self.check_writes(inst),
            Op::For { tasks: true, .. } if let Some(talk) = inst.find(&|inner| inner.op.talks()) => {
                self.refuse(talk, "cannot differentiate messages in a parallel loop; pass them outside it")
            }
            _ if fixed_point::is_marked(inst) && let Some(talk) = inst.find(&|inner| inner.op.talks()) => self.refuse(
                talk,
                "a `fixed_point` loop cannot pass messages, as each rank would see its derivative converge alone; remove the directive",
            ),
            _ if fixed_point::is_marked(inst) => {
                self.verdict.fixed_point = Some(inst.span);
                self.verdict.refusals.extend(fixed_point::faults(f, activity, inst));
            }
            _ if mark(inst, &Op::Checkpoint).is_some() => inst.walk(&mut |inner| self.check_rerun(inner)),
            _ => {}
        }
    }

    /// A snapshot has to hold all that a checkpoint writes.
    fn check_rerun(&mut self, inst: &Inst) {
        let is_active = |place: &Place| self.activity.shadowed.contains(place.zone);
        if inst
            .accesses()
            .any(|(place, access)| access.writes && is_active(place) && !can_save(self.f, place.zone))
        {
            let message = "a checkpoint cannot take a snapshot of a value that is only known by its trait; \
                           borrow it shared, or name its type";
            self.refuse(inst, message);
        }
    }

    fn takes_varied_floats(&self, inst: &Inst) -> bool {
        let mut places = inst.places.iter().zip(&self.activity.points[&inst.id].varied);
        inst.args.iter().any(|&arg| self.activity.varied.contains(arg) && self.f.ty(arg).has_floats())
            || places.any(|(place, &varied)| varied && self.f.place_ty(place).has_floats())
    }

    fn check_world(&mut self, inst: &Inst) {
        let point = &self.activity.points[&inst.id];
        if point.haunted && point.contact.listens && self.activity.has_useful_output(self.f, inst) {
            let message = "this call could return an active value that was handed to unseen code before; \
                           wrap that value in `stop_gradient`, or annotate the function that gets it";
            self.refuse(inst, message);
            let message = "an active value goes to unseen code here, and could come back from a later call; wrap it in `stop_gradient`";
            self.verdict.refusals.extend(self.leaks.drain(..).map(|span| (span, message.to_string())));
        }
    }

    /// Whatever unseen code is given beside an active value may be a communicator.
    fn check_sending(&mut self, inst: &Inst) {
        let f = self.f;
        let is_foreign = |ty: &Ty| {
            !ty.is_plain() || ty.record().is_some_and(|record| !record.fields.iter().all(Ty::is_plain))
        };
        let has_means = inst.places.iter().any(|place| f.place_ty(place).any(&is_foreign));
        if f.is_distributed
            && has_means
            && self.verdict.refusals.is_empty()
            && self.activity.points[&inst.id].contact.leaks
        {
            let message = "unseen code could send this active value to another process; annotate the function that gets it, \
                           or wrap it in `stop_gradient`";
            self.refuse(inst, message);
        }
    }

    fn inactive_parameter(&self, zone: Zone) -> Option<&str> {
        let position = self.f.zone_params.iter().position(|&param| param == zone)?;
        let is_inactive =
            self.f.zone(zone).kind == ZoneKind::Param(Pass::MUTABLE) && !self.pattern.zones[position];
        self.f.zone(zone).name.as_deref().filter(|_| is_inactive)
    }

    fn check_writes(&mut self, inst: &Inst) {
        for (place, _) in inst.accesses().filter(|(_, access)| access.writes) {
            self.check_target(inst, place);
        }
    }

    fn check_target(&mut self, inst: &Inst, place: &Place) {
        if self.f.is_constant_part(place) {
            self.refuse(inst, "an active value is stored in a skipped field; remove the `skip`, or store `stop_gradient(..)`");
        } else if let Some(name) = self.inactive_parameter(place.zone) {
            self.refuse(inst, format!("an active value is stored in `{name}`, which is not active; make it active, or store `stop_gradient(..)`"));
        }
    }

    fn check_call(&mut self, inst: &Inst, call: &Call, varied: bool) {
        if matches!(call.callee, Callee::Linked { .. }) && !varied {
            return self.verdict.passive_sites.push(call.site);
        }
        let Some(pattern) = self.activity.call_pattern(self.f, inst, call) else {
            // Nothing here needs the derivative, but the caller may still find it in a parameter.
            let written = inst
                .accesses()
                .filter(|(place, access)| varied && access.writes && self.f.place_ty(place).has_floats());
            return written.for_each(|(place, _)| self.check_target(inst, place));
        };
        let varied_zones = self.activity.points[&inst.id].varied.iter().zip(&pattern.zones);
        let varied_values =
            inst.args.iter().map(|&arg| self.activity.varied.contains(arg)).zip(&pattern.values);
        let name = if let Callee::Linked { name, .. } = &call.callee {
            format!("`{name}`")
        } else {
            "this function".to_string()
        };
        if varied_zones
            .map(|(&varied, active)| (varied, active))
            .chain(varied_values)
            .any(|(varied, &active)| varied && !active)
            && self.activity.has_useful_output(self.f, inst)
        {
            self.refuse(inst, format!("an active value is passed for a parameter that {name} holds constant; make that parameter active, or use `stop_gradient`"));
        }
        if inst.results.iter().any(|&result| self.f.ty(result).is_opaque() && self.activity.is_active(result))
        {
            self.refuse(inst, format!("cannot differentiate the result of {name}; return floats, or arrays, `Vec`s and tuples of them"));
        }
        for ((place, access), active) in inst.accesses().zip(pattern.zones) {
            if access.writes && active {
                self.check_target(inst, place);
            }
        }
    }
}
