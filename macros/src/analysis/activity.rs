//! Activity: a value is active if it is *varied* (it depends on an active input) and *useful* (an output depends on it).
//!
//! Zones are tracked at each point. Unseen code can keep a value and hand it back later, so one extra zone stands
//! for the rest of the world.

use super::effects::killed;
use super::flow::{self, Flow};
use crate::ir::{
    Call, Callee, FuncId, Function, Inst, InstId, Op, Pattern, Reach, Set, Ty, Value, Zone, ZoneKind,
};
use std::collections::HashMap;

/// How a function deals with the rest of the world.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Contact {
    /// It hands a varied value to unseen code.
    pub leaks: bool,
    /// An output depends on what unseen code returns.
    pub listens: bool,
}

/// Tells the contact of a visible callee, specialised to a pattern.
pub type Callees<'c> = dyn FnMut(FuncId, &Pattern) -> Contact + 'c;

/// What is known at one instruction that touches memory or unseen code.
#[derive(Clone, Default)]
pub struct Point {
    /// For each place, whether its zone is varied before the instruction.
    pub varied: Vec<bool>,
    /// For each place, whether its zone is useful after it.
    pub useful: Vec<bool>,
    /// Whether the world is varied before it.
    pub haunted: bool,
    pub contact: Contact,
}

#[derive(Default)]
pub struct Activity {
    pub varied: Set<Value>,
    pub useful: Set<Value>,
    pub points: HashMap<InstId, Point>,
    /// The zones that need a shadow.
    pub shadowed: Set<Zone>,
    pub contact: Contact,
}

impl Activity {
    pub fn new(f: &Function, pattern: &Pattern, callees: &mut Callees) -> Self {
        let active_zones: Set<Zone> = f
            .zone_params
            .iter()
            .zip(&pattern.zones)
            .filter(|(_, active)| **active)
            .map(|(&zone, _)| zone)
            .collect();
        let world = Zone(f.zones.len() as u32);
        let mut activity = Self {
            varied: f
                .body
                .params
                .iter()
                .zip(&pattern.values)
                .filter(|(_, active)| **active)
                .map(|(&value, _)| value)
                .collect(),
            useful: f.body.yields.iter().copied().filter(|&value| f.ty(value).is_float()).collect(),
            ..Self::default()
        };
        let escaped = escaped_zones(f);
        let outputs = f.zone_params.iter().copied().filter(|&zone| {
            active_zones.contains(zone) && f.zone(zone).kind == ZoneKind::Param(crate::ir::Pass::MUTABLE)
        });
        let at_exit = flow::solve(
            &mut Varied { f, activity: &mut activity, callees, world, escaped: &escaped },
            &f.body,
            &active_zones,
        );
        let at_entry = flow::solve(
            &mut Useful { f, activity: &mut activity, world, escaped: &escaped },
            &f.body,
            &outputs.collect(),
        );
        activity.contact = Contact { leaks: at_exit.contains(world), listens: at_entry.contains(world) };
        activity.find_shadows(f, active_zones);
        activity
    }

    pub fn is_active(&self, value: Value) -> bool {
        self.varied.contains(value) && self.useful.contains(value)
    }

    pub fn has_varied_input(&self, inst: &Inst) -> bool {
        inst.op.talks()
            || inst.args.iter().any(|&arg| self.varied.contains(arg))
            || self.points.get(&inst.id).is_some_and(|point| point.varied.contains(&true))
    }

    pub fn has_useful_output(&self, f: &Function, inst: &Inst) -> bool {
        let point = &self.points[&inst.id];
        let written = |k: usize| {
            inst.op.access(k).writes && point.useful[k] && f.place_ty(&inst.places[k]).may_hold_floats()
        };
        inst.op.talks()
            || attached_results(inst)
                .iter()
                .any(|&result| self.useful.contains(result) && f.ty(result).may_hold_floats())
            || (0..inst.places.len()).any(written)
    }

    /// The pattern with which a call is differentiated, if it is.
    pub fn call_pattern(&self, f: &Function, inst: &Inst, call: &Call) -> Option<Pattern> {
        match call.callee {
            Callee::Linked { .. } => Some(call.pattern.clone()),
            Callee::Visible(_) => (self.has_varied_input(inst) && self.has_useful_output(f, inst))
                .then(|| self.varied_pattern(f, inst)),
        }
    }

    pub fn varied_pattern(&self, f: &Function, inst: &Inst) -> Pattern {
        let varied = &self.points[&inst.id].varied;
        let carries = |ty: Ty| ty.has_floats() && ty.is_transparent();
        Pattern {
            zones: inst
                .accesses()
                .zip(varied)
                .map(|((place, access), &varied)| (varied || access.writes) && carries(f.place_ty(place)))
                .collect(),
            values: inst.args.iter().map(|&arg| self.varied.contains(arg) && f.ty(arg).is_float()).collect(),
        }
    }

    /// Whether a store changes its zone's shadow in a way that matters.
    pub fn is_mirrored(&self, inst: &Inst) -> bool {
        let point = &self.points[&inst.id];
        point.useful[0] && (self.varied.contains(inst.args[0]) || point.varied[0] && inst.op == Op::Store)
    }

    fn find_shadows(&mut self, f: &Function, mut shadowed: Set<Zone>) {
        let mut swaps = Vec::new();
        f.body.walk(&mut |inst| match &inst.op {
            Op::Load if self.is_active(inst.result()) && f.ty(inst.result()).is_float() => {
                _ = shadowed.insert(inst.places[0].zone)
            }
            Op::Swap if f.place_ty(&inst.places[0]).has_floats() => {
                swaps.push([inst.places[0].zone, inst.places[1].zone])
            }
            op if let Some(route) = op.route()
                && f.place_ty(&inst.places[0]).has_floats() =>
            {
                route.ends(&inst.places).iter().for_each(|place| _ = shadowed.insert(place.zone))
            }
            Op::Call(call) => {
                let pattern = self.call_pattern(f, inst, call).unwrap_or_default();
                for (((place, access), active), &varied) in
                    inst.accesses().zip(pattern.zones).zip(&self.points[&inst.id].varied)
                {
                    if active && (varied || access.writes) {
                        shadowed.insert(place.zone);
                    }
                }
            }
            _ => {}
        });
        while let Some(pair) = swaps.iter().find(|&&[a, b]| shadowed.contains(a) != shadowed.contains(b)) {
            pair.iter().for_each(|&zone| _ = shadowed.insert(zone));
        }
        self.shadowed = shadowed;
    }
}

/// The zones that foreign values may hold a mutable borrow of, and so may write to later.
fn escaped_zones(f: &Function) -> Vec<Zone> {
    let (mut holders, mut mentioned) = (HashMap::new(), Set::default());
    f.body.walk(&mut |inst| match inst.op {
        Op::Store => _ = holders.insert(inst.args[0], inst.places[0].zone),
        Op::Reset => {}
        _ => inst.places.iter().for_each(|place| _ = mentioned.insert(place.zone)),
    });
    let is_kept = |result: &Value| {
        f.ty(*result).is_opaque() && holders.get(result).is_none_or(|&holder| mentioned.contains(holder))
    };
    let mut escaped = Vec::new();
    f.body.walk(&mut |inst| {
        let written = || {
            inst.accesses()
                .filter(|(place, access)| access.writes && !f.is_constant_part(place))
                .map(|(place, _)| place.zone)
        };
        if matches!(inst.op, Op::Opaque(_))
            && (inst.results.iter().any(is_kept) || written().any(|zone| f.zone(zone).ty.is_opaque()))
        {
            escaped.extend(written().filter(|&zone| f.zone(zone).ty.has_floats()));
        }
    });
    escaped
}

/// The results of unseen code that a derivative could be wanted of.
fn attached_results(inst: &Inst) -> &[Value] {
    if matches!(&inst.op, Op::Opaque(opaque) if opaque.is_detached) { &[] } else { &inst.results }
}

fn reach(inst: &Inst) -> Option<Reach> {
    if let Op::Opaque(opaque) = &inst.op { Some(opaque.reach) } else { None }
}

/// Whether `inst` may write through a borrow that a foreign value holds.
fn writes_unseen(f: &Function, inst: &Inst) -> bool {
    matches!(reach(inst), Some(Reach::World | Reach::Assigns))
        && inst.places.iter().any(|place| f.zone(place.zone).ty.is_opaque())
}

struct Varied<'a, 'c> {
    f: &'a Function,
    activity: &'a mut Activity,
    callees: &'a mut Callees<'c>,
    world: Zone,
    escaped: &'a [Zone],
}

impl Varied<'_, '_> {
    /// Whether a derivative passes from the varied `arg` to the result of a pure operation.
    fn passes(&self, inst: &Inst, arg: Value) -> bool {
        let (from, to) = (self.f.ty(arg), self.f.ty(inst.result()));
        match &inst.op {
            Op::Detach => false,
            // Linearisation has rustc check that a foreign value which is cast is no float.
            Op::Cast if from.is_opaque() => false,
            Op::Method(method) if crate::ad::rules::is_piecewise_constant(method) => false,
            // An integer is only ever varied if it holds the bits of a float.
            _ => to.may_hold_floats() || to.is_int() && from.is_int(),
        }
    }

    fn unseen(&mut self, inst: &Inst, state: &mut Set<Zone>) {
        let mut tainted = self.activity.has_varied_input(inst);
        let contact = match &inst.op {
            Op::Call(call) => match call.callee {
                Callee::Visible(id) => (self.callees)(id, &self.activity.varied_pattern(self.f, inst)),
                Callee::Linked { .. } => Contact::default(),
            },
            _ => Contact {
                leaks: tainted && matches!(reach(inst), Some(Reach::World | Reach::Assigns)),
                listens: reach(inst) == Some(Reach::World),
            },
        };
        self.activity.points.entry(inst.id).or_default().contact = contact;
        if tainted && writes_unseen(self.f, inst) {
            self.escaped.iter().for_each(|&zone| _ = state.insert(zone));
        }
        tainted |= contact.listens && state.contains(self.world);
        if contact.leaks {
            state.insert(self.world);
        }
        if tainted {
            let carries =
                |result: &&Value| self.f.ty(**result).may_hold_floats() || reach(inst) == Some(Reach::Bits);
            attached_results(inst)
                .iter()
                .filter(carries)
                .for_each(|&result| _ = self.activity.varied.insert(result));
            let written = inst
                .accesses()
                .filter(|(place, access)| access.writes && self.f.place_ty(place).may_hold_floats());
            written.for_each(|(place, _)| _ = state.insert(place.zone));
        }
    }
}

impl Flow for Varied<'_, '_> {
    const BACKWARD: bool = false;

    fn transfer(&mut self, inst: &Inst, state: &mut Set<Zone>) {
        let f = self.f;
        if !inst.places.is_empty() || matches!(inst.op, Op::Call(_) | Op::Opaque(_)) {
            let point = self.activity.points.entry(inst.id).or_default();
            // The integers beside the floats of a zone are not varied.
            let is_varied = |place: &crate::ir::Place| {
                state.contains(place.zone)
                    && !f.is_constant_part(place)
                    && (f.place_ty(place).may_hold_floats() || !f.zone(place.zone).ty.has_floats())
            };
            (point.varied, point.haunted) =
                (inst.places.iter().map(is_varied).collect(), state.contains(self.world));
        }
        match inst.op {
            Op::Call(_) | Op::Opaque(_) | Op::Convey(_) => self.unseen(inst, state),
            Op::Load if self.activity.has_varied_input(inst) => {
                _ = self.activity.varied.insert(inst.result())
            }
            Op::Store | Op::Accumulate if self.activity.varied.contains(inst.args[0]) => {
                _ = state.insert(inst.places[0].zone)
            }
            Op::Swap if self.activity.has_varied_input(inst) => {
                inst.places.iter().for_each(|place| _ = state.insert(place.zone))
            }
            _ if inst.places.is_empty() && (inst.op.is_pure() || inst.op.is_iterated()) => {
                if inst.args.iter().any(|&arg| self.activity.varied.contains(arg) && self.passes(inst, arg)) {
                    self.activity.varied.insert(inst.result());
                }
            }
            _ => killed(f, inst).into_iter().for_each(|zone| state.set(zone, false)),
        }
    }

    fn link(&mut self, from: Value, to: Value) {
        if self.activity.varied.contains(from) {
            self.activity.varied.insert(to);
        }
    }

    fn progress(&self) -> usize {
        self.activity.varied.len()
    }
}

struct Useful<'a> {
    f: &'a Function,
    activity: &'a mut Activity,
    world: Zone,
    escaped: &'a [Zone],
}

impl Useful<'_> {
    fn use_args(&mut self, inst: &Inst) {
        inst.args
            .iter()
            .filter(|&&arg| *self.f.ty(arg) != Ty::Bool)
            .for_each(|&arg| _ = self.activity.useful.insert(arg));
    }

    fn unseen(&mut self, inst: &Inst, state: &mut Set<Zone>) {
        let contact = self.activity.points[&inst.id].contact;
        let bits_matter = reach(inst) == Some(Reach::Bits) && self.activity.useful.contains(inst.result());
        let matters = self.activity.has_useful_output(self.f, inst) || bits_matter;
        let is_linked = matches!(&inst.op, Op::Call(call) if matches!(call.callee, Callee::Linked { .. }));
        let leak_matters = contact.leaks && state.contains(self.world)
            || writes_unseen(self.f, inst) && self.escaped.iter().any(|&zone| state.contains(zone));
        if matters || is_linked || leak_matters {
            self.use_args(inst);
            inst.places.iter().for_each(|place| _ = state.insert(place.zone));
        }
        if writes_unseen(self.f, inst) && self.escaped.iter().any(|&zone| state.contains(zone)) {
            self.activity.points.entry(inst.id).or_default().useful.fill(true);
        }
        if matters && contact.listens {
            state.insert(self.world);
        }
    }
}

impl Flow for Useful<'_> {
    const BACKWARD: bool = true;

    fn transfer(&mut self, inst: &Inst, state: &mut Set<Zone>) {
        if let Some(point) = self.activity.points.get_mut(&inst.id) {
            point.useful = inst.places.iter().map(|place| state.contains(place.zone)).collect();
        }
        let is_useful = |value: &Value| self.activity.useful.contains(*value);
        match &inst.op {
            Op::Call(_) | Op::Opaque(_) | Op::Convey(_) => self.unseen(inst, state),
            Op::Load if is_useful(&inst.result()) => _ = state.insert(inst.places[0].zone),
            Op::Store | Op::Accumulate if state.contains(inst.places[0].zone) => self.use_args(inst),
            Op::Swap if inst.places.iter().any(|place| state.contains(place.zone)) => {
                inst.places.iter().for_each(|place| _ = state.insert(place.zone))
            }
            Op::Detach => {}
            op if op.is_tie() && is_useful(&inst.result()) => {
                inst.args[..2].iter().for_each(|&arg| _ = self.activity.useful.insert(arg));
            }
            Op::Method(method) if crate::ad::rules::is_piecewise_constant(method) => {}
            Op::Cast if !self.f.ty(inst.result()).may_hold_floats() && !self.f.ty(inst.args[0]).is_int() => {}
            Op::Cast if self.f.ty(inst.args[0]).is_opaque() => {}
            _ if inst.places.is_empty() && inst.results.iter().any(is_useful) => self.use_args(inst),
            _ => killed(self.f, inst).into_iter().for_each(|zone| state.set(zone, false)),
        }
    }

    fn link(&mut self, from: Value, to: Value) {
        if self.activity.useful.contains(to) {
            self.activity.useful.insert(from);
        }
    }

    fn progress(&self) -> usize {
        self.activity.useful.len()
    }
}
