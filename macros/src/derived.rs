//! Functions that the compiler makes from sweeps. Each has an id, and is called, judged and differentiated like any
//! other, so derivatives of any order are compositions of the first-order passes.

use crate::ad::batch::{self, Shared, Width};
use crate::ad::inline::inline;
use crate::ad::linearise::Linear;
use crate::ad::untape::untape;
use crate::ad::{once, trace};
use crate::analysis::activity::Activity;
use crate::analysis::recorded::is_kept;
use crate::front::signature::{is_returned_in_zone, result_parts};
use crate::front::unit::Source;
use crate::ir::{
    Builder, Call, Callee, FuncId, Function, Inst, Op, Pass, Pattern, Place, Snippet, Sweep, Ty, Zone,
};
use crate::opt;
use crate::program::{Findings, Program, SweepKey, Variant, derive_one};
use std::cell::RefCell;

/// What is made of a sweep.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// The same without a tape, to be differentiated in the same parameters. Its loops are tuned for those.
    Tuned,
    /// The same without a tape, to be differentiated in any parameters.
    Plain,
    /// That, after zeroing its shadows.
    Gradient,
    /// Several directions in one pass.
    Batched(Width),
    /// The same, with a fixed width and with effects logged.
    Logged,
    /// The same convention, by a call for each direction.
    Repeated,
    /// A tangent sweep that carries traces. Its effects are logged.
    Traced,
    /// That, in the convention of several directions.
    TracedBatch,
    /// The function itself, with the sweeps that its `rule(..)` gives.
    Rule,
}

#[derive(Clone, PartialEq)]
pub struct Derived {
    pub of: SweepKey,
    pub form: Form,
}

/// The derived functions of a unit.
#[derive(Default)]
pub struct Table(RefCell<Vec<Derived>>);

/// The sweeps whose tangents a function of second order gives to other items.
pub const EXPORTED: [Sweep; 3] = [Sweep::Forward, Sweep::Reverse, Sweep::Replay];

/// How many levels of calls between derived functions are inlined.
pub const INLINING_DEPTH: usize = 2;

/// The ids below are those of functions with source code.
const FIRST_ID: u32 = 1 << 30;

impl Table {
    pub fn id(&self, of: SweepKey, form: Form) -> FuncId {
        let (mut all, derived) = (self.0.borrow_mut(), Derived { of, form });
        let position = all.iter().position(|known| *known == derived).unwrap_or_else(|| {
            all.push(derived);
            all.len() - 1
        });
        FuncId(FIRST_ID + position as u32)
    }

    /// What the function `id` calls in place of its body, as it has a `rule(..)`.
    pub fn rule(&self, id: FuncId) -> FuncId {
        self.id(SweepKey { id, pattern: Pattern::default(), sweep: Sweep::Primal }, Form::Rule)
    }

    pub fn is_rule(&self, id: FuncId) -> bool {
        self.get(id).is_some_and(|derived| derived.form == Form::Rule)
    }

    pub fn get(&self, id: FuncId) -> Option<Derived> {
        Some(self.0.borrow()[id.0.checked_sub(FIRST_ID)? as usize].clone())
    }

    /// The function with source code that `id` stems from.
    pub fn origin(&self, id: FuncId) -> FuncId {
        self.get(id).map_or(id, |derived| self.origin(derived.of.id))
    }
}

impl Program<'_> {
    /// The generic parameters of a sweep.
    pub fn generics(&self, key: &SweepKey) -> syn::Generics {
        let Some(Derived { of, form }) = self.unit.derived.get(key.id) else {
            return self.unit.source(key.id).generics_of(key.sweep);
        };
        let (mut generics, name) = (self.generics(&of), quote::format_ident!("{}", batch::DIRECTIONS));
        if matches!(form, Form::Batched(Width::Fixed) | Form::Logged | Form::Repeated | Form::TracedBatch) {
            generics.params.push(syn::parse_quote!(const #name: usize));
        }
        generics
    }

    /// The variant whose tangent is a Hessian-vector product of function `id`: its adjoint, with a constant seed.
    pub fn adjoint_as_function(&mut self, id: FuncId) -> Variant {
        self.adjoint_in_form(id, Form::Tuned, false)
    }

    /// The variant whose traces give the pattern of the Hessian of function `id`. They also follow its seed.
    pub fn adjoint_to_trace(&mut self, id: FuncId) -> Variant {
        self.adjoint_in_form(id, Form::Plain, true)
    }

    fn adjoint_in_form(&mut self, id: FuncId, form: Form, is_seed_active: bool) -> Variant {
        let first = self.unit.source(id).signature.pattern();
        let shadows = first.zones.iter().copied().filter(|&active| active);
        let pattern = Pattern {
            zones: first.zones.iter().copied().chain(shadows).collect(),
            values: [&first.values[..], &[is_seed_active]].concat(),
        };
        (self.unit.derived.id(SweepKey { id, pattern: first, sweep: Sweep::Joint }, form), pattern)
    }

    /// The sweep `of`, with several directions: in `form`, unless it has calls.
    pub fn batched(&mut self, of: SweepKey, form: Form) -> SweepKey {
        let form = if self.has_calls(&(of.id, of.pattern.clone())) { Form::Repeated } else { form };
        SweepKey { id: self.unit.derived.id(of, form), pattern: Pattern::default(), sweep: Sweep::Primal }
    }

    /// The traced sweep of a variant, if it can have one, and whether its traces may have to fit an `f32`.
    pub fn traced(&mut self, variant: Variant) -> Option<(SweepKey, bool)> {
        let findings = self.findings_of(variant.clone());
        if !findings.errors.is_empty() || !findings.wanted.is_empty() || findings.fixed_point.is_some() {
            return None;
        }
        let (mut all, mut done, mut has_singles) = (vec![variant], 0, false);
        while let Some(next) = all.get(done).cloned() {
            let linear = Some(self.untuned(&next))
                .filter(|linear| trace::is_possible(linear) && self.has_one_path(&next))?;
            linear.function.body.walk(&mut |inst| {
                let key = if let Op::Call(call) = &inst.op { SweepKey::of(call) } else { None };
                let callee = key.filter(|key| key.sweep == Sweep::Tangent).map(|key| (key.id, key.pattern));
                all.extend(callee.filter(|callee| !all.contains(callee)));
            });
            (done, has_singles) = (done + 1, has_singles || trace::has_singles(&linear));
        }
        let (id, pattern) = all.swap_remove(0);
        let id = self.unit.derived.id(SweepKey { id, pattern, sweep: Sweep::Tangent }, Form::TracedBatch);
        Some((SweepKey { id, pattern: Pattern::default(), sweep: Sweep::Primal }, has_singles))
    }

    /// Whether all sweeps of a variant take the same branches. They may round `fast_math` and derivatives differently.
    fn has_one_path(&mut self, (id, pattern): &Variant) -> bool {
        let table = &self.unit.derived;
        if let Some(Derived { of, .. }) = table.get(*id) {
            return self.has_one_path(&(of.id, of.pattern));
        }
        let is_derivative = |call: &Call| SweepKey::of(call).is_some_and(|key| table.get(key.id).is_some());
        let mut nests = |inst: &Inst| matches!(&inst.op, Op::Call(call) if is_derivative(call));
        !self.unit.source(*id).options.fast_math && !self.primal(&(*id, pattern.clone())).body.any(&mut nests)
    }

    /// A variant, linearised as it was written.
    fn untuned(&mut self, variant: &Variant) -> Linear {
        let mut primal = self.primal(variant);
        self.inline_derived(&mut primal, INLINING_DEPTH);
        self.linearise(&primal, &variant.1)
    }

    /// Whether the derivatives of a variant call those of another function.
    pub fn has_calls(&mut self, variant: &Variant) -> bool {
        self.linear(variant)
            .function
            .body
            .any(&mut |inst| matches!(&inst.op, Op::Call(call) if call.sweep != Sweep::Primal))
    }

    /// The sites at which `f` calls a derivative on constants, though that could not be differentiated again.
    pub fn needless_nestings(&mut self, f: &Function, activity: &Activity) -> Vec<u64> {
        let mut sites = Vec::new();
        f.body.walk(&mut |inst| {
            if let Op::Call(call) = &inst.op
                && let Callee::Visible(id) = call.callee
                && self.unit.derived.get(id).is_some()
                && activity.call_pattern(f, inst, call).is_none()
                && !self.findings_of((id, Pattern::default())).errors.is_empty()
            {
                sites.push(call.site);
            }
        });
        sites
    }

    /// Inlines the small derived functions that `f` calls. Tuning has to come before, as it does not know their code.
    pub fn inline_derived(&mut self, f: &mut Function, depth: usize) {
        let table = &self.unit.derived;
        let callee = |inst: &Inst| match &inst.op {
            Op::Call(call) if let Callee::Visible(id) = call.callee => {
                table.get(id).filter(|derived| !matches!(derived.form, Form::Tuned | Form::Rule)).map(|_| id)
            }
            _ => None,
        };
        if depth == 0 || !f.body.any(&mut |inst| callee(inst).is_some()) {
            return;
        }
        f.replace_each(|b, inst| {
            let is_inlined = callee(&inst).is_some_and(|id| {
                let mut body = self.primal(&(id, Pattern::default()));
                self.inline_derived(&mut body, depth - 1);
                inline(b, &inst, &body)
            });
            if !is_inlined {
                b.push(inst);
            }
        });
        tidy_and_promote(f);
    }

    /// The body of a derived function.
    pub(crate) fn derived(&mut self, Derived { of, form }: &Derived) -> Result<Function, Findings> {
        let variant = (of.id, of.pattern.clone());
        let findings = self.findings_of(variant.clone());
        if !findings.errors.is_empty() {
            return Err(findings);
        }
        // A derivative's iterations are counted before any adjoint of it is known, and could be too few for that.
        if let Some(span) = findings.fixed_point.filter(|_| matches!(form, Form::Plain | Form::Gradient)) {
            let message =
                "annotated code cannot call the derivative of a `fixed_point` loop; use `hvp` or `hessian`";
            return Err(syn::Error::new(span, message).into());
        }
        let (primal, table) = (self.primal(&variant), &self.unit.derived);
        let traced = || table.id(of.clone(), Form::Traced);
        let mut f = match form {
            _ if self.unit.derived.is_rule(of.id) => self.followed_rule(&variant, of.sweep)?,
            Form::Plain | Form::Gradient => derive_one(&self.untuned(&variant), of.sweep),
            Form::Traced => trace::trace(&self.untuned(&variant)),
            Form::TracedBatch => self.primal(&(traced(), Pattern::default())),
            _ => derive_one(&self.linear(&variant), of.sweep),
        };
        opt::polish(&mut f);
        let shared = Shared {
            zones: primal.zone_params.len(),
            values: primal.body.params.len(),
            results: primal.body.yields.len(),
        };
        if of.sweep == Sweep::Tangent && *form == Form::Plain {
            check_shapes(&mut f, &of.pattern);
        }
        let mut f = match *form {
            Form::Batched(width) => batch::batch(f, shared, width),
            Form::Logged => batch::batch(f, shared, Width::Fixed),
            Form::Repeated => batch::repeat(f, shared, of.clone()),
            Form::TracedBatch if !f.body.any(&mut |inst| matches!(inst.op, Op::Call(_))) => {
                trace::drop_results(&mut f, shared.zones - primal.outputs..shared.zones);
                batch::batch(f, shared, Width::Fixed)
            }
            Form::TracedBatch => batch::repeat(
                f,
                shared,
                SweepKey { id: traced(), pattern: Pattern::default(), sweep: Sweep::Primal },
            ),
            Form::Gradient => {
                let shadows = f.zone_params[shared.zones..].to_vec();
                self.untaped(zeroing(f, &shadows), of.sweep, Form::Plain)?
            }
            Form::Tuned | Form::Plain | Form::Traced => self.untaped(f, of.sweep, *form)?,
            Form::Rule => unreachable!("a rule is not made from a sweep"),
        };
        tidy_and_promote(&mut f);
        if matches!(form, Form::Logged | Form::Traced) {
            once::log_effects(&mut f);
        }
        Ok(f)
    }

    /// The variant of a split sweep of function `id` whose tangent other items call.
    pub fn exported(&mut self, id: FuncId, sweep: Sweep) -> Variant {
        let first = self.unit.source(id).signature.pattern();
        let derived = self.unit.derived.id(SweepKey { id, pattern: first.clone(), sweep }, Form::Tuned);
        let f = self.primal(&(derived, Pattern::default()));
        let types: Vec<_> = f.zone_params.iter().map(|&zone| f.zone(zone).ty.clone()).collect();
        (derived, exported_pattern(&first, sweep, &types, f.body.params.iter().map(|&value| f.ty(value))))
    }

    fn untaped(&self, f: Function, sweep: Sweep, form: Form) -> syn::Result<Function> {
        let mut outcome = Ok(());
        let f = untape(f, sweep, |b, inst, call| match SweepKey::of(call) {
            Some(key) => call.callee = Callee::Visible(self.unit.derived.id(key, form)),
            None => outcome = outcome.clone().and(self.relink(b, inst, call, form)),
        });
        outcome.map(|()| f)
    }

    /// Turns a call of another item's sweep into one of the ordinary function that the item exports for it.
    fn relink(
        &self,
        b: &mut Builder,
        Inst { places, args, .. }: &mut Inst,
        call: &mut Call,
        form: Form,
    ) -> syn::Result<()> {
        let Callee::Linked { name, key, handle } = &mut call.callee else {
            unreachable!("it is not visible")
        };
        let span = b.span;
        let refusal = |advice| {
            syn::Error::new(span, format!("a second derivative cannot reach into `{name}`; {advice}"))
        };
        let source = self.unit.function(*key).map(|id| self.unit.source(id)).filter(|_| form == Form::Tuned);
        let source = source.ok_or_else(|| refusal("put both functions in one annotated `mod`"))?;
        if is_abstract(&source) {
            return Err(refusal(
                "it cannot go through `M: Trait` or `dyn Trait`, so call it from code that names the type",
            ));
        }
        if !exports_second_order(&source) {
            return Err(refusal(if source.is_generic() {
                "list `second_order` in its attribute"
            } else {
                "list `second_order` in its attribute, or put both functions in one annotated `mod`"
            }));
        }
        // The export takes every shadow. What is added to a stand-in is never read.
        let zones =
            source.signature.params.iter().filter_map(|param| Some((param.zone()?, param.has_shadow())));
        let mut kept = 0..;
        let positions = zones
            .map(|((pass, ty), active)| (is_kept(ty, pass, active).then(|| kept.next()).flatten(), active));
        let primals: Vec<_> = positions.filter_map(|(position, active)| active.then_some(position)).collect();
        let outputs = result_parts(&source.signature.result).into_iter();
        let first_shadow =
            kept.start + outputs.filter(|part| is_returned_in_zone(part) && part.has_floats()).count();
        for position in std::mem::take(&mut call.absent) {
            let primal = primals[position - first_shadow]
                .ok_or_else(|| refusal("pass its constant arguments as owned rows"))?;
            places.insert(position, b.duplicate(&places[primal]));
            call.passes.insert(position, Pass::MUTABLE);
        }
        let (types, method): (Vec<_>, _) =
            (places.iter().map(|place| b.place_ty(place)).collect(), export_name(call.sweep));
        call.pattern = exported_pattern(&call.pattern, call.sweep, &types, args.iter().map(|&arg| b.ty(arg)));
        *handle = Snippet::new(quote::quote!(#handle.#method()));
        Ok(())
    }
}

fn tidy_and_promote(f: &mut Function) {
    opt::tidy(f);
    if opt::run(f, opt::promote::run) {
        opt::tidy(f);
    }
}

/// Whether a function has a type parameter that is no float, or an active trait object.
fn is_abstract(source: &Source) -> bool {
    let is_float = |name: &syn::Ident| source.types.get(&name.to_string()).is_some_and(Ty::is_float);
    source.item.sig.generics.type_params().any(|param| !is_float(&param.ident))
        || source.signature.params.iter().any(|param| param.active && param.ty.any(&Ty::is_dynamic))
}

/// Whether other items' second derivatives can call a function.
pub fn exports_second_order(source: &Source) -> bool {
    !is_abstract(source)
        && (source.options.is_second_order
            || source.options.modes.iter().any(|(mode, _)| mode.is_second_order()))
}

/// The method of a handle that leads to the export of a split sweep.
pub fn export_name(sweep: Sweep) -> proc_macro2::Ident {
    quote::format_ident!("of_{}", crate::emit::function::method_name(sweep))
}

/// What is active in an exported sweep, whose zones and `values` have these types. In a late sweep, all floats are.
fn exported_pattern<'t>(
    first: &Pattern,
    sweep: Sweep,
    types: &[Ty],
    values: impl Iterator<Item = &'t Ty>,
) -> Pattern {
    let mut zones: Vec<_> = types.iter().map(Ty::has_floats).collect();
    if sweep.is_late() {
        return Pattern { zones, values: values.map(Ty::is_float).collect() };
    }
    zones.iter_mut().zip(&first.zones).for_each(|(zone, &active)| *zone = active);
    Pattern { zones, values: first.values.clone() }
}

/// `f`, starting by zeroing the floats in `zones`.
fn zeroing(mut f: Function, zones: &[Zone]) -> Function {
    f.rewrite(|b, body| {
        zones.iter().for_each(|&zone| b.zero_floats(&zone.into()));
        b.insts().extend(body.insts);
        body.yields
    });
    f
}

/// Starts a tangent sweep with the checks that its public function makes.
fn check_shapes(f: &mut Function, pattern: &Pattern) {
    let (zones, shadows) = f.zone_params.split_at(pattern.zones.len());
    let active = zones.iter().zip(&pattern.zones).filter(|(_, active)| **active);
    let pairs: Vec<_> = active.zip(shadows).map(|((&zone, _), &shadow)| [zone, shadow]).collect();
    f.rewrite(|b, body| {
        for pair in pairs {
            let name = b.zone(pair[0]).name.as_deref().unwrap_or_default().into();
            b.effect(Op::CheckShape(name), &[], pair.map(Place::from).into());
        }
        b.insts().extend(body.insts);
        body.yields
    });
}
