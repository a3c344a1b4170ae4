//! The pipeline: lowers the functions of a unit, judges them, and makes each sweep that is asked for, once.

use crate::ad::linearise::{Linear, linearise};
use crate::ad::{fixed_point, sweeps};
use crate::analysis::activity::{Activity, Contact};
use crate::analysis::contact::{self, Dealing, Party};
use crate::analysis::refusal;
use crate::derived::INLINING_DEPTH;
use crate::expand::subject::Role;
use crate::explain::journal;
use crate::front::unit::Unit;
use crate::front::{self, Hints};
use crate::ir::{Callee, FuncId, Function, Op, Pattern, Snippet, Sweep};
use crate::opt;
use proc_macro2::Span;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

/// A visible function, specialised to an activity pattern.
pub type Variant = (FuncId, Pattern);

const RERUN_EFFECT: &str = "the derivative of a `fixed_point` loop calls this function again, but it has effects, which \
                            must happen once; move them into the loop itself";

/// Names a sweep.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SweepKey {
    pub id: FuncId,
    pub pattern: Pattern,
    pub sweep: Sweep,
}

impl SweepKey {
    /// The sweep that a call goes to, if its callee is visible.
    pub fn of(call: &crate::ir::Call) -> Option<Self> {
        let Callee::Visible(id) = call.callee else { return None };
        Some(Self {
            id,
            pattern: if call.sweep == Sweep::Primal { Pattern::default() } else { call.pattern.clone() },
            sweep: call.sweep,
        })
    }
}

/// What judging a variant has found, in itself and in its callees.
#[derive(Clone, Default)]
pub struct Findings {
    pub errors: Vec<syn::Error>,
    /// Functions to look up before anything can be said.
    pub wanted: Vec<Snippet>,
    /// A `fixed_point` loop, which some modes cannot have.
    pub fixed_point: Option<Span>,
}

impl From<syn::Error> for Findings {
    fn from(error: syn::Error) -> Self {
        Self { errors: vec![error], ..Self::default() }
    }
}

#[derive(Clone, Default)]
struct Judged {
    findings: Findings,
    contact: Contact,
    callees: Vec<Variant>,
    dealings: Vec<Dealing>,
    /// The calls that the derivatives of fixed points make again.
    rerun: Vec<Dealing>,
    function: Rc<Function>,
    /// The sweeps that a rule gives.
    given: Vec<(Sweep, Function)>,
}

pub struct Program<'u> {
    pub unit: &'u Unit<'u>,
    /// Whether adjoints keep their tape within the budget.
    pub has_budget: bool,
    judged: HashMap<Variant, Judged>,
    linearised: HashMap<Variant, Rc<Linear>>,
    /// In the order in which they were made.
    pub sweeps: Vec<(SweepKey, Function)>,
    pub positions: HashMap<SweepKey, usize>,
}

impl<'u> Program<'u> {
    pub fn new(unit: &'u Unit<'u>) -> Self {
        Self {
            unit,
            has_budget: true,
            judged: HashMap::new(),
            linearised: HashMap::new(),
            sweeps: Vec::new(),
            positions: HashMap::new(),
        }
    }

    /// What keeps function `id` from being differentiated as its signature says.
    pub fn findings(&mut self, id: FuncId) -> Findings {
        self.findings_of((id, self.unit.source(id).signature.pattern()))
    }

    /// What keeps a variant from being differentiated.
    pub fn findings_of(&mut self, variant: Variant) -> Findings {
        let (mut all, mut pending, mut seen) = (Findings::default(), vec![variant], HashSet::new());
        while let Some(variant) = pending.pop() {
            if seen.insert(variant.clone()) {
                let judged = self.judge(&variant);
                all.errors.extend(judged.findings.errors.iter().cloned());
                all.wanted.extend(judged.findings.wanted.iter().cloned());
                all.fixed_point = all.fixed_point.or(judged.findings.fixed_point);
                pending.extend(judged.callees.iter().cloned());
                let effects =
                    self.rerun_callees(&variant).into_iter().filter(|it| matches!(it.party, Party::Own(_)));
                all.errors.extend(effects.map(|effect| syn::Error::new(effect.span, RERUN_EFFECT)));
            }
        }
        all
    }

    /// The dealings of function `id` with the world, with those of its visible callees in their place.
    pub fn dealings(&mut self, id: FuncId) -> Vec<Dealing> {
        let (source, mut all) = (self.unit.source(id), Vec::new());
        // Nothing is known of what implements it.
        if matches!(source.role(), Role::Declared { .. }) {
            let span = source.item.sig.ident.span();
            all.push(Dealing { party: Party::Own(Contact::default()), matters: false, span });
        }
        let own = self.judge(&(id, self.unit.source(id).signature.pattern())).dealings.clone();
        [all, self.through_callees(own)].concat()
    }

    fn rerun_callees(&mut self, variant: &Variant) -> Vec<Dealing> {
        let calls = self.judge(variant).rerun.clone();
        self.through_callees(calls)
    }

    fn through_callees(&mut self, dealings: Vec<Dealing>) -> Vec<Dealing> {
        let mut all = Vec::new();
        for dealing in dealings {
            let (start, mut pending, mut seen) = (all.len(), vec![dealing.clone()], Vec::new());
            while let Some(next) = pending.pop() {
                match next.party {
                    Party::Visible(id, pattern) if !seen.contains(&(id, pattern.clone())) => {
                        seen.push((id, pattern.clone()));
                        pending.extend(self.judge(&(id, pattern)).dealings.iter().cloned());
                    }
                    Party::Visible(..) => {}
                    _ => all.push(Dealing {
                        matters: next.matters && dealing.matters,
                        span: dealing.span,
                        ..next
                    }),
                }
            }
            // A callee that is not inlined may be recursive, which is a loop.
            if !seen.is_empty() {
                all.extend_from_within(start..);
            }
        }
        all
    }

    fn judge(&mut self, variant: &Variant) -> &Judged {
        if !self.judged.contains_key(variant) {
            // A recursive call first finds this stand-in, and then each better estimate.
            let mut judged = Judged::default();
            loop {
                let assumed = judged.contact;
                self.judged.insert(variant.clone(), judged);
                judged = self.judge_afresh(variant);
                if judged.contact == assumed || judged.callees.is_empty() {
                    break;
                }
            }
            self.judged.insert(variant.clone(), judged);
        }
        &self.judged[variant]
    }

    pub fn activity(&mut self, f: &Function, pattern: &Pattern) -> Activity {
        Activity::new(f, pattern, &mut |id, pattern| self.judge(&(id, pattern.clone())).contact)
    }

    /// A rule has no effects, and nothing in it is refused. Only a model's functions are not compiled by rustc.
    fn judge_rule(&mut self, variant: &Variant) -> Judged {
        let sweeps = [Sweep::Tangent, Sweep::Forward, Sweep::Reverse, Sweep::Primal];
        let wanted = if variant.1 == Pattern::default() { &sweeps[3..] } else { &sweeps };
        match self.rule_sweeps(variant, wanted, self.unit.source(variant.0).names.origin.is_model) {
            Ok(mut given) => {
                let function = Rc::new(given.pop().expect("the primal is last").1);
                Judged { function, given, ..Judged::default() }
            }
            Err(findings) => Judged { findings, ..Judged::default() },
        }
    }

    fn judge_afresh(&mut self, variant @ (id, pattern): &Variant) -> Judged {
        if self.unit.derived.is_rule(*id) {
            return self.judge_rule(variant);
        }
        let mut hints = Hints::default();
        loop {
            let function = match self.normalised(*id, &mut hints) {
                Ok(function) => function,
                Err(_) if hints.reject() => continue,
                Err(findings) => return Judged { findings, ..Judged::default() },
            };
            let pattern = &padded(pattern, &function);
            let activity = self.activity(&function, pattern);
            let verdict = refusal::judge(&function, pattern, &activity);
            let known = hints.foreign.len() + hints.native.len();
            hints.native.extend(verdict.retries);
            if !verdict.refusals.is_empty() && hints.foreign.len() + hints.native.len() == known {
                hints.native.extend(&hints.literals);
            }
            hints.foreign.extend(verdict.passive_sites);
            hints.foreign.extend(self.needless_nestings(&function, &activity));
            if hints.foreign.len() + hints.native.len() == known
                && !if verdict.refusals.is_empty() { hints.accept() } else { hints.reject() }
            {
                let errors = verdict
                    .refusals
                    .into_iter()
                    .map(|(span, message)| syn::Error::new(span, message))
                    .collect();
                let callees = callees(&function, &activity);
                return Judged {
                    findings: Findings { errors, wanted: verdict.wanted, fixed_point: verdict.fixed_point },
                    contact: activity.contact,
                    callees,
                    dealings: contact::dealings(&function, &activity),
                    rerun: fixed_point::calls(&function, &activity),
                    function: Rc::new(function),
                    given: Vec::new(),
                };
            }
        }
    }

    fn normalised(&mut self, id: FuncId, hints: &mut Hints) -> Result<Function, Findings> {
        if let Some(derived) = self.unit.derived.get(id) {
            return self.derived(&derived);
        }
        let mut function = front::lower(self.unit, id, None, hints)?;
        journal::pass("lower", &function);
        opt::normalise(&mut function);
        Ok(function)
    }

    /// A variant as it is after normalisation.
    pub fn primal(&mut self, variant: &Variant) -> Function {
        Function::clone(&self.judge(variant).function)
    }

    pub fn linear(&mut self, variant: &Variant) -> Rc<Linear> {
        if let Some(linear) = self.linearised.get(variant) {
            return linear.clone();
        }
        let mut f = self.primal(variant);
        f.fast_math = self.unit.source(variant.0).options.fast_math;
        let assumptions = self.rerun_callees(variant).into_iter().filter_map(|dealing| match dealing.party {
            Party::Linked(key) => Some(quote::quote_spanned!(dealing.span=>
                const { ::core::assert!(__rt::contact::<#key, __rt::FullDepth, _>() & __rt::ACTS == 0, #RERUN_EFFECT) };)),
            _ => None,
        });
        f.assumptions.extend(assumptions.map(Snippet::new));
        fixed_point::run(&mut f, &mut |f| self.activity(f, &variant.1));
        // The passes that tune know only what users write.
        if self.unit.derived.get(variant.0).is_none() {
            if opt::optional(&mut f, "recursion", |f| opt::recursion::run(f, variant.0)) {
                opt::tidy(&mut f);
            }
            opt::tune(&mut f, &mut |f| self.activity(f, &variant.1));
        }
        self.inline_derived(&mut f, INLINING_DEPTH);
        let mut linear = self.linearise(&f, &variant.1);
        linear.has_budget = self.has_budget;
        fixed_point::strip_searches(&mut linear);
        let linear = Rc::new(linear);
        journal::pass("linearise", &linear.function);
        self.linearised.insert(variant.clone(), linear.clone());
        linear
    }

    pub fn linearise(&mut self, f: &Function, pattern: &Pattern) -> Linear {
        linearise(f, pattern, &self.activity(f, pattern))
    }

    /// Makes a sweep of a function without findings, and all that it calls. Returns its position in `sweeps`.
    pub fn request(&mut self, key: &SweepKey) -> usize {
        let mut pending = vec![key.clone()];
        while let Some(key) = pending.pop() {
            if self.positions.contains_key(&key) {
                continue;
            }
            for (sweep, mut function) in self.make(&key) {
                journal::pass(&format!("making the {sweep:?} sweep").to_lowercase(), &function);
                if sweep != Sweep::Primal {
                    opt::polish(&mut function);
                }
                function.body.walk(&mut |inst| {
                    pending.extend(if let Op::Call(call) = &inst.op { SweepKey::of(call) } else { None })
                });
                self.positions.insert(SweepKey { sweep, ..key.clone() }, self.sweeps.len());
                if sweep == Sweep::Forward {
                    self.positions
                        .insert(SweepKey { sweep: Sweep::Replay, ..key.clone() }, self.sweeps.len());
                }
                self.sweeps.push((SweepKey { sweep, ..key.clone() }, function));
            }
        }
        self.position(key)
    }

    pub fn position(&self, key: &SweepKey) -> usize {
        self.positions[key]
    }

    fn make(&mut self, key: &SweepKey) -> Vec<(Sweep, Function)> {
        let variant = (key.id, key.pattern.clone());
        if key.sweep == Sweep::Primal {
            vec![(Sweep::Primal, self.primal(&variant))]
        } else if self.unit.derived.is_rule(key.id) {
            let is_tangent = |sweep: Sweep| sweep == Sweep::Tangent;
            let given = self.judge(&variant).given.iter();
            given.filter(|(sweep, _)| is_tangent(*sweep) == is_tangent(key.sweep)).cloned().collect()
        } else {
            derive(&self.linear(&variant), key.sweep)
        }
    }

    /// A function with the parameters and results of a sweep, and no body.
    pub fn stand_in(&mut self, signature: &front::signature::Signature, sweep: Sweep) -> Function {
        let (empty, pattern) = (signature.empty_function(), signature.pattern());
        derive_one(&self.linearise(&empty, &pattern), sweep)
    }
}

/// One sweep, not yet polished.
pub fn derive_one(linear: &Linear, sweep: Sweep) -> Function {
    let mut made = derive(linear, sweep);
    made.swap_remove(made.iter().position(|(made, _)| *made == sweep).unwrap_or(0)).1
}

/// A sweep, and any that is made along with it. A forward sweep comes first, and may be its own replay.
fn derive(linear: &Linear, sweep: Sweep) -> Vec<(Sweep, Function)> {
    match sweep {
        Sweep::Joint => vec![(sweep, sweeps::joint(linear))],
        Sweep::Forward | Sweep::Reverse | Sweep::Replay => {
            let (both, replay) = sweeps::split(linear);
            let both = [Sweep::Forward, Sweep::Reverse].into_iter().zip(both);
            both.chain(replay.map(|replay| (Sweep::Replay, replay))).collect()
        }
        Sweep::Primal | Sweep::Tangent => {
            let mut f = linear.function.clone();
            opt::optional(&mut f, "lengths", |f| opt::lengths::run(f, &linear.shadows));
            vec![(sweep, f)]
        }
    }
}

/// `pattern` for all of a function's parameters. The empty pattern means that none is active.
pub fn padded(pattern: &Pattern, f: &Function) -> Pattern {
    let mut pattern = pattern.clone();
    pattern.zones.resize(f.zone_params.len(), false);
    pattern.values.resize(f.body.params.len(), false);
    pattern
}

/// The variants that the derivatives of `f` call.
fn callees(f: &Function, activity: &Activity) -> Vec<Variant> {
    let mut callees = Vec::new();
    f.body.walk(&mut |inst| {
        if let Op::Call(call) = &inst.op
            && let Callee::Visible(id) = call.callee
        {
            callees.push((id, activity.call_pattern(f, inst, call).unwrap_or_default()));
        }
    });
    callees
}
