//! The sweeps of a function with `rule(..)`, each of which calls one of the rule's functions.
//!
//! First derivatives paste those calls. Higher ones follow them like any other code, and the saved state then goes on
//! the tape as plain data.

use super::part;
use crate::analysis::recorded::is_kept;
use crate::expand::public::local;
use crate::front::expr::span_of;
use crate::front::foreign::{Foreign, Pasted};
use crate::front::signature::{Param, is_returned_in_zone, result_parts};
use crate::front::spelling::mentions;
use crate::front::unit::Source;
use crate::front::val::Val;
use crate::front::{Lower, Lowered};
use crate::ir::{Function, Op, Place, Reach, Service, Sweep, Ty, Value, Zone};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use std::cell::RefCell;

const TANGENT: usize = 0;
const FORWARD: usize = 1;
const BACKWARD: usize = 2;

/// One sweep to lower.
pub struct Request<'r> {
    pub sweep: Sweep,
    /// A function with the sweep's parameters.
    pub stand_in: Function,
    /// Which of the values have tangents.
    pub active: &'r [bool],
    /// Whether the rule's functions are inlined rather than pasted.
    pub follows: bool,
    /// Whether a checkpoint cannot run the forward sweep again, and needs its state from the log.
    pub logs_state: bool,
    /// The type of the state, which a forward sweep that follows leaves for its reverse sweep.
    pub state: &'r RefCell<Ty>,
}

fn reference(mutable: bool, ty: &Ty) -> Ty {
    Ty::Ref(mutable, ty.clone().into())
}

fn target(param: &Param) -> &Ty {
    param.zone().map_or(&param.ty, |(_, ty)| ty)
}

/// `result`, with `payload` in place of its own.
fn around(result: &Ty, payload: Ty) -> Ty {
    match result {
        Ty::Fallible(_, error) => Ty::Fallible(payload.into(), error.as_ref().map(|_| Ty::UNKNOWN.into())),
        _ => payload,
    }
}

/// The types of the parameters and of the result that one of a rule's functions must have.
fn expected(source: &Source, position: usize) -> (Vec<Ty>, Ty) {
    let signature = &source.signature;
    let (params, result, payload) = (signature.params.iter(), &signature.result, signature.payload());
    let with = |second: Ty| around(result, Ty::Tuple([payload.clone(), second].into()));
    match position {
        TANGENT => (
            params.flat_map(|param| vec![param.ty.clone(); 1 + usize::from(param.active)]).collect(),
            if signature.result_active { with(payload.clone()) } else { around(result, payload.clone()) },
        ),
        FORWARD => (params.map(|param| param.ty.clone()).collect(), with(Ty::UNKNOWN)),
        _ => {
            let pair = |ty: &Ty| {
                [if ty.is_scalar() { ty.clone() } else { reference(false, ty) }, reference(true, ty)]
            };
            let pairs = params.filter(|param| param.active).map(target).flat_map(pair);
            let seed = signature.result_active.then(|| payload.clone());
            ([reference(false, &Ty::UNKNOWN)].into_iter().chain(pairs).chain(seed).collect(), Ty::unit())
        }
    }
}

fn located(path: &syn::Expr) -> Span {
    Span::mixed_site().located_at(span_of(path))
}

/// That function as a pointer of the expected type, so that rustc's one error shows both signatures.
fn checked(source: &Source, position: usize) -> TokenStream {
    let ((params, result), path) = (expected(source, position), part(source, position));
    let params = params.iter().map(|ty| if mentions(ty, "impl") { quote!(_) } else { ty.to_token_stream() });
    let arrow = (!result.is_unit()).then(|| quote!(-> #result));
    quote_spanned!(located(path)=> ({ let rule: fn(#(#params),*) #arrow = #path; rule }))
}

/// The zones that the reverse sweep has to put back.
fn overwritten_inputs(source: &Source) -> Vec<Place> {
    let zones = source.signature.params.iter().filter_map(|param| Some((param.zone()?, param.has_shadow())));
    let restored =
        zones.zip(0..).filter(|&(((pass, ty), active), _)| pass.mutable && is_kept(ty, pass, active));
    restored.map(|(_, zone)| Zone(zone).into()).collect()
}

impl<'a> Lower<'a> {
    /// Lowers a sweep into its stand-in, and returns its results.
    pub(in crate::front) fn rule_sweep(
        &mut self,
        source: &Source<'a>,
        request: &Request,
    ) -> Lowered<Vec<Value>> {
        self.b.needs_shadows = true;
        match request.sweep {
            Sweep::Tangent => self.rule_tangent(source, request),
            Sweep::Forward => self.rule_forward(source, request),
            Sweep::Reverse => self.rule_reverse(source, request),
            _ => {
                let (args, result) = (self.parameters(&source.signature), &source.signature.result);
                let value = self.plain_value(source, args, result)?;
                self.coerce(value, result).and_then(|value| self.deliver_result(value, &source.signature))
            }
        }
    }

    /// Calls one of the rule's functions. If that is pasted, `wrap` gets the code of the call.
    fn apply_rule(
        &mut self,
        source: &Source<'a>,
        (position, request): (usize, &Request),
        args: Vec<Val<'a>>,
        wrap: impl FnOnce(TokenStream) -> TokenStream,
    ) -> Lowered<Val<'a>> {
        let path = part(source, position);
        self.locate(span_of(path));
        let args = args.into_iter().zip(expected(source, position).0);
        let args = args.map(|(arg, ty)| if ty.is_transparent() { self.coerce(arg, &ty) } else { Ok(arg) });
        let args = args.collect::<Lowered<Vec<_>>>()?;
        if request.follows {
            let function = self.expr(path)?;
            self.rule_depth += 1;
            let result = self.apply_function(&function, args);
            self.rule_depth -= 1;
            return result;
        }
        let (mut pasted, function) = (Pasted::new(Reach::World, ""), checked(source, position));
        let (args, ty) = (self.pasted_arguments(args, &mut pasted)?, self.types.unseen());
        Ok(self.paste(wrap(quote!(#function(#(#args),*))), ty, pasted))
    }

    /// The shadow of a zone parameter, if this sweep takes one.
    fn shadow_of(&self, zone: Zone) -> Option<Place> {
        let shadow = self.b.zone_params.iter().find(|&&shadow| self.b.zone(shadow).primal == Some(zone));
        shadow.map(|&shadow| shadow.into())
    }

    /// The same, or else zeros.
    fn shadow_or_zeros(&mut self, zone: Zone) -> Lowered<Val<'a>> {
        if let Some(shadow) = self.shadow_of(zone) {
            return Ok(Val::Place(shadow));
        }
        let zeros = self.cloned(Val::Place(zone.into())).and_then(|copy| self.in_memory(copy))?;
        self.b.zero_floats(&zeros);
        Ok(Val::Place(zeros))
    }

    fn rule_tangent(&mut self, source: &Source<'a>, request: &Request) -> Lowered<Vec<Value>> {
        let signature = &source.signature;
        let mut tangents = self.b.body.params.clone().into_iter().skip(request.active.len());
        let (mut zones, mut active, mut args) = ((0..).map(Zone), request.active.iter(), Vec::new());
        for (param, arg) in signature.params.iter().zip(self.parameters(signature)) {
            args.push(arg);
            let zone = param.zone().and_then(|_| zones.next());
            let tangent = (zone.is_none() && active.next() == Some(&true)).then(|| tangents.next()).flatten();
            match (zone, &param.ty) {
                _ if !param.active => {}
                (Some(zone), &Ty::Ref(mutable, _)) => {
                    args.push(self.shadow_or_zeros(zone)?.borrowed(mutable))
                }
                (Some(zone), _) => args.push(self.shadow_or_zeros(zone)?),
                (None, ty) => args.push(Val::Value(tangent.unwrap_or_else(|| self.b.zero(ty.clone())))),
            }
        }
        let both = self.apply_rule(source, (TANGENT, request), args, |call| call)?;
        if !signature.result_active {
            return self
                .coerce(both, &signature.result)
                .and_then(|value| self.deliver_result(value, signature));
        }
        let payload = signature.payload();
        let (value, tangent) = self.split_pair(both, &signature.result, payload)?;
        let mut yields = self.deliver_result(value, signature)?;
        for (tangent, part) in self.flatten(tangent, payload).into_iter().zip(result_parts(payload)) {
            if part.is_float() {
                yields.push(self.by_value(tangent)?);
            } else if is_returned_in_zone(part)
                && let Some(shadow) = zones.next().and_then(|output| self.shadow_of(output))
            {
                self.assign(Val::Place(shadow), tangent)?;
            }
        }
        Ok(yields)
    }

    /// Takes a `result` whose payload is paired with a `second` apart into those two.
    fn split_pair(&mut self, both: Val<'a>, result: &Ty, second: &Ty) -> Lowered<(Val<'a>, Val<'a>)> {
        let Ty::Fallible(payload, error) = result else {
            let [first, rest] = &self.tuple_parts(both, 2)?[..] else { unreachable!("there are two") };
            return Ok((self.coerce(first.clone(), result)?, self.coerce(rest.clone(), second)?));
        };
        let pair = Ty::Tuple([Ty::clone(payload), second.clone()].into());
        let both = self.coerce_fallible(both, &pair, error.as_deref())?;
        let mut outcome = self.fallible(both, error.is_some())?;
        let inside = outcome.payload.take().unwrap_or_else(|| self.blank(&pair));
        let (first, second) = self.split_pair(inside, payload, second)?;
        (outcome.payload, outcome.ty) = (Some(first), Ty::clone(payload));
        Ok((outcome.into(), second))
    }

    fn rule_forward(&mut self, source: &Source<'a>, request: &Request) -> Lowered<Vec<Value>> {
        let (signature, tape) = (&source.signature, local("tape"));
        overwritten_inputs(source)
            .into_iter()
            .for_each(|place| _ = self.b.effect(Op::Save, &[], vec![place]));
        let (args, is_fallible) = (self.parameters(signature), matches!(signature.result, Ty::Fallible(..)));
        for (param, arg) in signature.params.iter().zip(&args) {
            if let (true, Val::Value(value)) = (param.active, arg) {
                self.b.effect(Op::Push, &[*value], Vec::new());
            }
        }
        // The call that never runs shows that `backward` takes the state that `forward` gives.
        let backward = checked(source, BACKWARD);
        let rest = expected(source, BACKWARD).0.into_iter().skip(1).map(|_| quote!(__rt::never()));
        let keep = quote_spanned!(located(part(source, BACKWARD))=> |(value, saved)| {
            #tape.states.push(saved, |saved| #backward(saved #(, #rest)*));
            value
        });
        let both = self.apply_rule(source, (FORWARD, request), args, |call| match is_fallible {
            true => quote!(#call.map(#keep)),
            false => quote!(__rt::apply(#call, #keep)),
        })?;
        let value = if request.follows {
            let ty = self.types.unseen();
            let (value, state) = self.split_pair(both, &signature.result, &ty)?;
            let state = self.in_memory(state)?;
            request.state.replace(self.types.settle(&ty));
            self.b.effect(Op::Save, &[], vec![state]);
            value
        } else {
            self.coerce(both, &signature.result)?
        };
        let yields = self.deliver_result(value, signature)?;
        if request.logs_state && !request.follows {
            let has_state = if is_fallible { yields[0] } else { self.b.bool(true) };
            self.b.when(has_state, |b| b.serve(Service::LogState, &[]));
        }
        if is_fallible {
            self.b.effect(Op::Push, &yields[..1], Vec::new());
        }
        Ok(yields)
    }

    fn pop_value(&mut self, ty: &Ty) -> Value {
        self.b.compute(Op::Pop, &[], Vec::new(), ty.clone())
    }

    fn rule_reverse(&mut self, source: &Source<'a>, request: &Request) -> Lowered<Vec<Value>> {
        let (signature, tape) = (&source.signature, local("tape"));
        let is_fallible = matches!(signature.result, Ty::Fallible(..));
        let succeeded = if is_fallible { self.pop_value(&Ty::Bool) } else { self.b.bool(true) };
        let state = if request.follows {
            let state = self.temporary(request.state.borrow().clone());
            self.b.effect(Op::Restore, &[], vec![state.clone()]);
            Val::Place(state)
        } else {
            Foreign::constant(quote!((*#tape.states.pop())), Ty::UNKNOWN).into()
        };
        let scalars = signature.params.iter().filter(|param| param.active && param.zone().is_none());
        let mut scalars: Vec<_> = scalars.rev().map(|param| self.pop_value(&param.ty)).collect();
        for place in overwritten_inputs(source).into_iter().rev() {
            self.b.effect(Op::Restore, &[], vec![place]);
        }
        let (mut zones, mut active) = ((0..).map(Zone), request.active.iter());
        let (mut args, mut adjoints) = (vec![state.borrowed(false)], Vec::new());
        for param in &signature.params {
            let zone = param.zone().and_then(|_| zones.next());
            let has_adjoint = zone.is_none() && active.next() == Some(&true);
            let (primal, shadow) = match zone {
                _ if !param.active => continue,
                Some(zone) => (Val::Place(zone.into()).borrowed(false), self.shadow_or_zeros(zone)?),
                None => {
                    let sum = self.temporary(param.ty.clone());
                    adjoints.extend(has_adjoint.then(|| sum.clone()));
                    (Val::Value(scalars.pop().expect("it was popped")), Val::Place(sum))
                }
            };
            args.extend([primal, shadow.borrowed(true)]);
        }
        let seed = self.take_seed(signature.payload(), zones)?;
        args.extend(signature.result_active.then_some(seed));
        self.when(succeeded, true, |lower| {
            lower.apply_rule(source, (BACKWARD, request), args.clone(), |call| call).map(drop)
        })?;
        Ok(adjoints.into_iter().map(|sum| self.load(sum)).collect())
    }

    /// The seed of a result, whose aggregate parts are in `outputs`. Their shadows are left blank.
    fn take_seed(&mut self, payload: &Ty, mut outputs: impl Iterator<Item = Zone>) -> Lowered<Val<'a>> {
        let (mut seeds, mut parts) = (self.b.body.params.clone().into_iter(), Vec::new());
        for part in result_parts(payload) {
            let output = is_returned_in_zone(part).then(|| outputs.next()).flatten();
            parts.push(match output.and_then(|output| self.shadow_of(output)) {
                Some(shadow) => {
                    let seed = self.read(Val::Place(shadow.clone()))?;
                    self.b.effect(Op::Reset, &[], vec![shadow]);
                    seed
                }
                None if part.is_float() => Val::Value(seeds.next().expect("each float has a seed")),
                None => self.blank(part),
            });
        }
        Ok(self.assemble(payload, &mut parts.into_iter()))
    }
}
