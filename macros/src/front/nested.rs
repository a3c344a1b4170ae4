//! Calls of `g_tangent`, `g_adjoint` and `g_gradient`. Each becomes a call of a sweep of `g`, as an ordinary function.

use super::call::Declined;
use super::fallible::Fallible;
use super::resolve::Resolved;
use super::signature::{Param, Signature, is_returned_in_zone, result_parts};
use super::unit::Source;
use super::val::Val;
use super::{Lower, Lowered, Site};
use crate::derived::Form;
use crate::expand::generic_argument;
use crate::ir::{Binary, Callee, FuncId, Sweep, Ty};
use crate::link::registry::Answer;
use crate::options::Mode;
use crate::program::SweepKey;

/// If `name` is spelt like a derivative: the name of its function, and the mode.
pub fn split_name(name: &str) -> Option<(&str, Mode)> {
    Mode::ALL
        .into_iter()
        .find_map(|(mode, suffix)| Some((name.strip_suffix(suffix)?.strip_suffix('_')?, mode)))
}

/// If `path` is spelt like a derivative: the path of its function, and the mode.
pub fn split_derivative(path: &syn::Path) -> Option<(syn::Path, Mode)> {
    let (mut plain, name) = (path.clone(), super::spelling::last_name(path));
    let (stem, mode) = split_name(&name)?;
    let last = &mut plain.segments.last_mut()?.ident;
    *last =
        syn::parse_str(stem).ok().map(|stem: syn::Ident| syn::Ident::new(&stem.to_string(), last.span()))?;
    Some((plain, mode))
}

/// The arguments of a sweep, as parameters that the conventions of calls apply to.
#[derive(Default)]
struct Arguments<'a> {
    params: Vec<Param>,
    vals: Vec<Val<'a>>,
}

impl<'a> Arguments<'a> {
    fn push(&mut self, ty: Ty, val: Val<'a>) {
        self.params.push(Param {
            name: String::new(),
            ty,
            active: true,
            span: proc_macro2::Span::call_site(),
        });
        self.vals.push(val);
    }
}

fn written(ty: &Ty) -> Ty {
    Ty::Ref(true, ty.clone().into())
}

fn target(val: Val) -> Val {
    if let Val::Ref(_, target) = val { *target } else { val }
}

impl<'a> Lower<'a> {
    /// The call of a derivative, if `path` names one.
    pub(super) fn derivative(&mut self, path: &'a syn::ExprPath, args: &[Val<'a>]) -> Lowered<Resolved<'a>> {
        let Some((plain, mode)) = split_derivative(&path.path) else { return Ok(Resolved::Unknown) };
        let linked =
            || if let Some(Answer::Item(key)) = self.answer(&plain) { self.unit.function(key) } else { None };
        let Some(id) = self.visible(&plain).or_else(linked).filter(|&id| self.lists(id, mode)) else {
            return Ok(Resolved::Unknown);
        };
        self.derivative_of(id, mode, args.to_vec(), self.site(path))
    }

    pub(super) fn lists(&self, id: FuncId, mode: Mode) -> bool {
        self.unit.source(id).options.modes.iter().any(|&(listed, _)| listed == mode)
    }

    /// The call of one of the derivatives that function `id` lists.
    pub(super) fn derivative_of(
        &mut self,
        id: FuncId,
        mode: Mode,
        args: Vec<Val<'a>>,
        site: Site,
    ) -> Lowered<Resolved<'a>> {
        if self.hints.foreign.contains(&site) {
            return Ok(Resolved::Declined(Declined::default()));
        }
        let source = self.unit.source(id);
        let signature = &source.signature;
        let is_plain = |param: &Param| param.zone().map_or(&param.ty, |(_, ty)| ty).is_plain();
        let obstacle = if !matches!(mode, Mode::Tangent | Mode::Adjoint | Mode::Gradient) {
            "only `tangent`, `adjoint` and `gradient` can be differentiated again"
        } else if source.names.origin.is_elsewhere {
            "put both functions in one annotated `mod`"
        } else if self.inlining.contains(&id) {
            "a function cannot call its own derivative"
        } else if !self.shares_generics(&source, mode, &args) {
            "its function may only be generic over floats, which the caller has and uses under the same names"
        } else if !source.faults().is_empty()
            || !signature.params.iter().filter(|param| param.active).all(is_plain)
        {
            "its active parameters must be owned data, or references to that"
        } else {
            return self.call_derivative(id, signature, mode, args, site).map(Resolved::Called);
        };
        let complaint =
            format!("cannot differentiate through `{}_{}`: {obstacle}", source.item.sig.ident, mode.name());
        Ok(Resolved::Declined(Declined { complaint: Some(complaint), ..Declined::default() }))
    }

    /// Whether the types in a function's sweeps mean the same in this call.
    fn shares_generics(&self, source: &Source, mode: Mode, args: &[Val]) -> bool {
        let params = source.item.sig.generics.params.iter();
        let is_shared = |name: String| {
            let ours = self.frame.generics.get(&name).map(|ty| self.types.deep(ty));
            ours.is_some_and(|ours| ours.is_float() && source.types.get(&name) == Some(&ours))
        };
        let stride = |param: &Param| 1 + usize::from(param.active && mode != Mode::Gradient);
        let declared =
            source.signature.params.iter().flat_map(|param| std::iter::repeat_n(&param.ty, stride(param)));
        let has_other_floats = |(arg, declared): (&Val, &Ty)| {
            let is_other = |part: &Ty| part.is_float() && !declared.any(&|own| own == part);
            self.types.deep(&self.type_of(arg)).any(&is_other)
        };
        !source.is_generic()
            || params.filter_map(generic_argument).all(|name| is_shared(name.to_string()))
                && !args.iter().zip(declared).any(has_other_floats)
    }

    fn call_derivative(
        &mut self,
        id: FuncId,
        signature: &Signature,
        mode: Mode,
        args: Vec<Val<'a>>,
        site: u64,
    ) -> Lowered<Val<'a>> {
        let (mut given, mut all, mut shadows) = (args.into_iter(), Arguments::default(), Vec::new());
        let mut next = |lower: &mut Self, ty: &Ty| match given.next() {
            Some(arg) => lower.coerce(arg, ty),
            None => lower.expected("an argument for each parameter"),
        };
        for param in &signature.params {
            let (arg, owned) = (next(self, &param.ty)?, param.zone().map_or(&param.ty, |(_, ty)| ty));
            let ty = if mode == Mode::Tangent { param.ty.clone() } else { written(owned) };
            if param.active {
                let shadow =
                    if mode == Mode::Gradient { self.like(arg.clone(), owned)? } else { next(self, &ty)? };
                shadows.push((param, ty, shadow));
            }
            all.push(param.ty.clone(), arg);
        }
        let (parts, payload) = (result_parts(&signature.result), signature.payload());
        let flags = usize::from(matches!(signature.result, Ty::Fallible(..)));
        let outputs = self.lend_results(&parts, is_returned_in_zone, &mut all);
        for (param, ty, shadow) in shadows.iter().filter(|(param, ..)| param.has_shadow()) {
            match (mode, param.zone()) {
                (Mode::Gradient, Some((_, Ty::Slice(_)))) => {
                    all.push(ty.clone(), Val::View(self.view(shadow.clone())?).borrowed(true));
                }
                (Mode::Gradient, Some(_)) => all.push(ty.clone(), shadow.clone().borrowed(true)),
                (Mode::Tangent, _) | (_, Some(_)) => all.push(ty.clone(), shadow.clone()),
                (_, None) => {}
            }
        }
        let has_shadow_zone = |part: &Ty| is_returned_in_zone(part) && part.has_floats();
        let output_shadows = self.lend_results(&parts, has_shadow_zone, &mut all);
        let sums: Vec<_> = shadows.iter().filter(|(param, ..)| param.ty.is_float()).collect();
        let mut returned: Vec<_> =
            parts.iter().copied().filter(|part| !is_returned_in_zone(part)).cloned().collect();
        let count = returned.len();
        if mode == Mode::Tangent {
            returned.extend(parts.iter().copied().filter(|part| part.is_float()).cloned());
        } else {
            returned.extend(sums.iter().map(|(param, ..)| param.ty.clone()));
            let seed = match mode {
                Mode::Gradient => Val::Value(self.b.float(1.0, payload.clone())),
                _ if signature.result_active => next(self, payload)?,
                _ => Val::Tuple(Vec::new()),
            };
            for ((seed, part), zone) in
                self.flatten(seed, payload).into_iter().zip(&parts[flags..]).zip(&output_shadows[flags..])
            {
                match zone {
                    Some(zone) => {
                        self.in_memory(zone.clone()).and_then(|zone| self.assign(Val::Place(zone), seed))?
                    }
                    None if part.is_float() => all.push(Ty::clone(part), seed),
                    None => {}
                }
            }
        }

        let sweep = if mode == Mode::Tangent { Sweep::Tangent } else { Sweep::Joint };
        let form = if mode == Mode::Gradient { Form::Gradient } else { Form::Plain };
        let callee =
            Callee::Visible(self.unit.derived.id(SweepKey { id, pattern: signature.pattern(), sweep }, form));
        let result = Ty::Tuple(returned.into());
        let convention = Signature { params: all.params, result: result.clone(), result_active: true };
        let results = self.call_sweep(callee, &convention, &result, all.vals, site)?;
        let mut values = self.flatten(results, &result);
        let mut linear = values.split_off(count).into_iter();
        let mut values = values.into_iter();
        let values: Vec<_> = outputs.into_iter().filter_map(|zone| zone.or_else(|| values.next())).collect();

        let second = match mode {
            Mode::Tangent if signature.result_active => {
                let tangents = values
                    .iter()
                    .zip(&parts)
                    .zip(output_shadows)
                    .skip(flags)
                    .take(result_parts(payload).len());
                let tangents = tangents.map(|((value, part), zone)| {
                    zone.or_else(|| part.is_float().then(|| linear.next())?)
                        .map_or_else(|| self.cloned(value.clone()), Ok)
                });
                let tangents = tangents.collect::<Lowered<Vec<_>>>()?;
                Some(self.assemble(payload, &mut tangents.into_iter()))
            }
            Mode::Gradient => {
                let part = |(param, _, shadow): (&Param, Ty, Val<'a>)| {
                    if param.ty.is_float() { linear.next() } else { Some(shadow) }
                };
                let mut gradient: Vec<_> = shadows.into_iter().filter_map(part).collect();
                if gradient.len() == 1 { gradient.pop() } else { Some(Val::Tuple(gradient)) }
            }
            Mode::Adjoint => {
                sums.into_iter()
                    .zip(linear)
                    .try_for_each(|((_, _, sum), term)| self.add_to(target(sum.clone()), term))?;
                None
            }
            _ => None,
        };
        Ok(self.returned(&signature.result, values, second))
    }

    /// What a derivative returns, from the `parts` of its function's `result` and what goes beside the value.
    fn returned(&mut self, result: &Ty, parts: Vec<Val<'a>>, second: Option<Val<'a>>) -> Val<'a> {
        let mut parts = parts.into_iter();
        let paired = |value: Val<'a>| second.map_or(value.clone(), |second| Val::Tuple(vec![value, second]));
        let Ty::Fallible(payload, _) = result else { return paired(self.assemble(result, &mut parts)) };
        let ok = self.assemble(&Ty::Bool, &mut parts);
        let inside = paired(self.assemble(payload, &mut parts));
        Fallible { ok, ty: self.type_of(&inside), payload: Some(inside), error: parts.next() }.into()
    }

    /// A temporary with the shape of `arg`, which is or refers to a `ty`.
    fn like(&mut self, arg: Val<'a>, ty: &Ty) -> Lowered<Val<'a>> {
        if ty.is_scalar() {
            return Ok(Val::Temp(self.temporary(ty.clone())));
        }
        self.cloned(target(arg)).and_then(|copy| self.in_memory(copy)).map(Val::Temp)
    }

    /// Lends a temporary for each of the `parts` of a result that passes `test`.
    fn lend_results(
        &mut self,
        parts: &[&Ty],
        test: fn(&Ty) -> bool,
        all: &mut Arguments<'a>,
    ) -> Vec<Option<Val<'a>>> {
        let lend = |&part: &&Ty| {
            let zone = test(part).then(|| Val::Temp(self.temporary(part.clone())))?;
            all.push(written(part), zone.clone().borrowed(true));
            Some(zone)
        };
        parts.iter().map(lend).collect()
    }

    fn add_to(&mut self, sum: Val<'a>, term: Val<'a>) -> Lowered<()> {
        let (old, term) = (self.by_value(sum.clone())?, self.by_value(term)?);
        let new = self.b.binary(Binary::Add, old, term);
        self.assign(sum, Val::Value(new))
    }
}
