//! The functions and methods of std that are not those of sequences or iterators, and the dispatch to all of them.

use super::foreign::{Foreign, Pasted};
use super::infer::Kind;
use super::signature::{convert, type_arguments};
use super::val::Val;
use super::verbatim::receiver_use;
use super::{Lower, Lowered};
use crate::ir::methods::{self, Family};
use crate::ir::{Binary, Op, Reach, Ty, Use};
use quote::quote;
use std::rc::Rc;
use syn::Expr;

impl<'a> Lower<'a> {
    fn operands(&mut self, args: impl IntoIterator<Item = &'a Expr>) -> Lowered<Vec<Val<'a>>> {
        args.into_iter().map(|arg| self.operand(arg)).collect()
    }

    /// The segments of a path, after any visible import and without a leading `std`.
    fn resolve(&self, path: &syn::Path) -> Vec<String> {
        let mut names: Vec<_> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if let Some(imported) = self.frame.names.imports.get(&names[0]) {
            names.splice(..1, imported.iter().cloned());
        }
        if names.len() > 1 && ["std", "core", "alloc", "differentiate"].contains(&names[0].as_str()) {
            names.remove(0);
        }
        names
    }

    /// A call to a function that we know. `None` for any other.
    pub(super) fn library_call(
        &mut self,
        call: &'a syn::ExprCall,
        path: &'a syn::ExprPath,
    ) -> Lowered<Option<Val<'a>>> {
        if path.qself.is_some() {
            return Ok(None);
        }
        let (names, args) = (self.resolve(&path.path), call.args.iter().collect::<Vec<_>>());
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let val = match (&names[..], &args[..]) {
            ([.., "stop_gradient"], &[value]) => {
                let val = self.operand(value)?;
                self.detach(val)?
            }
            (["mem", "swap"], &[a, b]) => {
                let (a, b) = (self.referent(a)?, self.referent(b)?);
                self.swap(a, b).map(|()| Val::UNIT)?
            }
            (["mem", "replace"], &[target, new]) => {
                let (target, new) = (self.referent(target)?, self.rvalue(new)?);
                let old = self.read(target.clone())?;
                self.assign(target, new).map(|()| old)?
            }
            (["mem", "take"], &[target]) => {
                let Val::Place(target) = self.referent(target)? else {
                    return self.unsupported("cannot differentiate `take` of this type");
                };
                let old = self.read(Val::Place(target.clone()))?;
                self.b.effect(Op::Reset, &[], vec![target]);
                old
            }
            (["drop"] | ["mem", "drop"], &[value]) => {
                let val = self.operand(value)?;
                if self.is_foreign(&val) {
                    self.unsupported("cannot differentiate `drop`")?
                } else {
                    Val::UNIT
                }
            }
            ([.., "Vec", "new" | "default"], []) | ([.., "Vec", "with_capacity"], [_]) => {
                let written =
                    path.path.segments.iter().flat_map(|segment| type_arguments(&segment.arguments)).next();
                let element = if let Some(ty) = written { convert(ty, self) } else { self.learnt(call) };
                let ty = Ty::Vec(Rc::new(element));
                self.expect_plain(call, &ty)?;
                args.into_iter().try_for_each(|capacity| self.scalar_expr(capacity, &Ty::USIZE).map(drop))?;
                Val::Temp(self.temporary(ty))
            }
            (["Some"], &[payload]) if !self.hints.foreign.contains(&self.site(call)) => {
                let payload = self.rvalue(payload)?;
                let ty = self.type_of(&payload);
                self.doubts.options.push((self.site(call), ty.clone()));
                Val::Option(Box::new(Val::Value(self.b.bool(true))), Some(Box::new(payload)), ty)
            }
            (["cmp", name @ ("max" | "min")], [_, _]) => {
                let args = self.operands(args)?;
                return self.number_method(args[0].clone(), name, &args[1..]);
            }
            ([owner, name], [_, ..]) if Ty::named(owner).is_some() => {
                return self.associated(call, &Ty::named(owner).unwrap_or(Ty::UNKNOWN), name);
            }
            _ => return Ok(None),
        };
        Ok(Some(val))
    }

    /// `f64::max(a, b)`, `f64::from(n)` and their like.
    fn associated(&mut self, call: &'a syn::ExprCall, owner: &Ty, name: &str) -> Lowered<Option<Val<'a>>> {
        let family = if owner.is_float() { Family::Floats } else { Family::Ints };
        if !matches!(name, "from" | "sin_cos") && methods::find(family, name).is_none() {
            return Ok(None);
        }
        let args = self.operands(&call.args)?;
        if name != "from" {
            let receiver = self.scalar(args[0].clone(), owner)?;
            return self.number_method(Val::Value(receiver), name, &args[1..]);
        }
        if !self.is_foreign(&args[0]) {
            // rustc has `From<f32>` and `From<f64>` to choose from, and so leaves a literal its default.
            return self.convert_number(args[0].clone(), owner.clone()).map(Some);
        }
        self.doubts.missed.push(self.type_of(&args[0]));
        let (function, operand) = (&call.func, self.quote(args[0].clone())?);
        Ok(Some(self.paste(
            quote!(#function(#operand)),
            owner.clone(),
            Pasted::local("cannot differentiate this conversion; use `as`"),
        )))
    }

    /// What a `&mut` argument refers to.
    fn referent(&mut self, arg: &'a Expr) -> Lowered<Val<'a>> {
        let reference = self.expr(arg)?;
        match self.deref(&reference)? {
            Some((_, target)) if !self.is_foreign(&target) => Ok(target),
            _ => self.unsupported("cannot differentiate this on a type that the macro cannot see"),
        }
    }

    /// `stop_gradient(val)`
    fn detach(&mut self, val: Val<'a>) -> Lowered<Val<'a>> {
        match val {
            Val::Value(value) => Ok(Val::Value(self.b.op(Op::Detach, &[value]))),
            Val::Tuple(fields) => {
                Ok(Val::Tuple(fields.into_iter().map(|field| self.detach(field)).collect::<Lowered<_>>()?))
            }
            Val::Ref(false, target) if !self.is_foreign(&target) => {
                let copy = self.cloned(*target.clone())?;
                let copy = self.detach(copy)?;
                self.coerce(copy.borrowed(false), &Ty::Ref(false, Rc::new(self.type_of(&target))))
            }
            val if self.is_foreign(&val) => {
                let val = self.read(val)?;
                let place = self.in_memory(val)?;
                let value = self.load(place);
                let detached = self.b.op(Op::Detach, &[value]);
                Ok(self.hold(detached))
            }
            Val::Temp(place) => {
                let copy = self.temporary(self.place_ty(&place));
                self.b.effect(Op::Detach, &[], vec![copy.clone(), place]);
                Ok(Val::Temp(copy))
            }
            _ => self.unsupported("cannot hold this constant; apply `stop_gradient` to the numbers in it"),
        }
    }

    pub(super) fn method_call(&mut self, call: &'a syn::ExprMethodCall) -> Lowered<Val<'a>> {
        let (written, name, span) = (self.expr(&call.receiver)?, call.method.to_string(), self.b.span);
        let mut receiver = self.autoderef(written.clone())?;
        if matches!(name.as_str(), "len" | "iter") {
            receiver = self.as_table(receiver);
        }
        let ty = self.type_of(&receiver);
        let takes_closure =
            call.args.iter().any(|arg| matches!(super::signature::peel(arg), Expr::Closure(_)));
        let maybe_number = self.types.is_unknown(&ty)
            && methods::find(Family::Floats, &name).or(methods::find(Family::Ints, &name)).is_some();
        let (start, owned) = (self.b.insts().len(), self.owned.len());
        if !takes_closure && (!self.is_foreign(&receiver) || maybe_number) {
            let receiver =
                if self.types.is_scalar(&ty) { self.read(receiver.clone())? } else { receiver.clone() };
            let args = self.operands(&call.args)?;
            self.b.span = span;
            if let Some(val) = self.known_method(call, receiver, &name, &args)? {
                return Ok(val);
            }
            self.b.insts().truncate(start);
            self.owned.truncate(owned);
        }
        self.doubts.missed.push(ty.clone());
        // `clone` of a reference to a foreign type may be the reference's own.
        self.unseen_method(
            call,
            if self.is_foreign(&receiver) && name == "clone" { written } else { receiver },
            &name,
        )
    }

    fn known_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: Val<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let ty = self.type_of(&receiver);
        match (name, args, &receiver) {
            (_, _, Val::Iter(_) | Val::Range(_)) => self.iterator_method(call, receiver, name, args),
            (_, _, Val::Option(..)) => self.option_method(receiver, name, args),
            ("clone" | "to_owned", [], _) => self.cloned(receiver).map(Some),
            ("clone_from", [source], _) => {
                let source = self.autoderef(source.clone())?;
                let copy = self.cloned(source)?;
                self.assign(receiver, copy).map(|()| Some(Val::UNIT))
            }
            ("into", [], _) if self.types.is_scalar(&ty) => {
                let target = self.origin(&call.method);
                self.doubts.conversions.push((target.clone(), self.site(call)));
                if self.types.is_scalar(&target) {
                    self.convert_number(receiver, target).map(Some)
                } else {
                    Ok(None)
                }
            }
            ("iter" | "iter_mut", [], _) if ty.element().is_some() => {
                self.iterate(call, receiver.borrowed(name == "iter_mut")).map(|iter| Some(Val::Iter(iter)))
            }
            _ if ty.element().is_some() && self.types.deep(&ty).is_transparent() => {
                if let (Ty::Vec(_), Val::Place(vector) | Val::Temp(vector)) = (&ty, &receiver)
                    && let Some(val) = self.vector_method(vector, name, args)?
                {
                    return Ok(Some(val));
                }
                self.slice_method(receiver, name, args)
            }
            ("len", [], _) if ty.element().is_some() => Ok(Some(Val::Value(self.view(receiver)?.len))),
            _ => self.number_method(receiver, name, args),
        }
    }

    /// A method of numbers. A receiver of unknown type is taken for one if it is a constant or an argument is one.
    fn number_method(&mut self, receiver: Val<'a>, name: &str, args: &[Val<'a>]) -> Lowered<Option<Val<'a>>> {
        let mut ty = self.type_of(&receiver);
        if self.types.is_unknown(&ty) {
            let like_receiver = !matches!(name, "powi" | "pow");
            let argument =
                args.iter().map(|arg| self.type_of(arg)).find(|ty| like_receiver && self.types.is_scalar(ty));
            let is_constant = matches!(&receiver, Val::Foreign(foreign) if foreign.closed);
            match argument {
                Some(argument) => ty = argument,
                None if is_constant && methods::find(Family::Ints, name).is_none() => {
                    ty = self.types.fresh(Kind::Float)
                }
                None => return Ok(None),
            }
        }
        let family = match () {
            () if self.types.is_float(&ty) => Family::Floats,
            () if self.types.is_int(&ty) => Family::Ints,
            () => return Ok(None),
        };
        if name == "sin_cos" && family == Family::Floats {
            let parts = ["sin", "cos"].map(|name| self.number_method(receiver.clone(), name, args));
            return Ok(parts.into_iter().collect::<Lowered<Option<_>>>()?.map(Val::Tuple));
        }
        let Some(method) = methods::find(family, name).filter(|method| method.params.len() == args.len())
        else {
            return Ok(None);
        };
        if method.result == methods::Like::Unsigned && !self.types.shallow(&ty).is_int() {
            return Ok(None);
        }
        let mut values = vec![self.scalar(receiver, &ty)?];
        for (arg, like) in args.iter().zip(method.params) {
            values.push(self.scalar(arg.clone(), &like.given(&ty))?);
        }
        let result = self.b.compute(
            Op::Method(method),
            &values,
            Vec::new(),
            method.result.given(&self.types.shallow(&ty)),
        );
        self.b.last_may_panic(method.may_panic);
        Ok(Some(Val::Value(result)))
    }

    fn option_method(&mut self, receiver: Val<'a>, name: &str, args: &[Val<'a>]) -> Lowered<Option<Val<'a>>> {
        let Val::Option(some, payload, ty) = receiver else { return Ok(None) };
        let some = self.scalar(*some, &Ty::Bool)?;
        let payload = payload.map(|payload| *payload).ok_or(super::Stop::Diverged);
        Ok(Some(match (name, args) {
            ("is_some", []) => Val::Value(some),
            ("is_none", []) => Val::Value(self.b.op(Op::Not, &[some])),
            ("unwrap", []) | ("expect", [_]) => {
                let message =
                    args.iter().map(|message| self.quote(message.clone())).collect::<Lowered<Vec<_>>>()?;
                let method = syn::Ident::new(name, self.b.span);
                self.require(some, &quote!(match ::core::option::Option::<::core::convert::Infallible>::None.#method(#(#message)*) {}))?;
                self.read(payload?)?
            }
            ("unwrap_or", [default]) => {
                let mut payload = Some(payload);
                self.branch(some, |lower, side| {
                    payload.take_if(|_| side).unwrap_or_else(|| lower.coerce(default.clone(), &ty))
                })?
            }
            ("copied" | "cloned", []) => {
                let Ty::Ref(_, target) = self.types.shallow(&ty) else { return Ok(None) };
                self.optional(some, &target, |lower| {
                    let target = lower.autoderef(payload?)?;
                    lower.cloned(target)
                })?
            }
            _ => return Ok(None),
        }))
    }

    fn unseen_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: Val<'a>,
        name: &str,
    ) -> Lowered<Val<'a>> {
        let (ty, span) = (self.type_of(&receiver), self.b.span);
        let (is_number, is_foreign) = (self.types.is_scalar(&ty), self.is_foreign(&receiver));
        let mut pasted = match name {
            "to_bits" | "to_ne_bytes" | "to_le_bytes" | "to_be_bytes" if is_number => Pasted::new(
                Reach::Bits,
                "cannot differentiate through the bits of a float; use its methods, or `stop_gradient`",
            ),
            _ => Pasted::new(
                if !is_foreign && call.args.is_empty() && super::verbatim::only_reads(name) {
                    Reach::Local
                } else {
                    Reach::World
                },
                format!(
                    "cannot differentiate through the method `{name}`; write it as a loop or an annotated function, or use `stop_gradient`"
                ),
            ),
        };
        let usage = match receiver_use(name) {
            _ if is_number && !name.ends_with("_assign") => Use::Read,
            // A foreign receiver is named, and rustc decides whether to borrow it.
            Use::Write if is_foreign && matches!(&receiver, Val::Foreign(Foreign { closed: true, .. })) => {
                Use::Read
            }
            usage => usage,
        };
        let mut code = self.quote_place(receiver, usage)?;
        if is_number && ty.is_scalar() && usage == Use::Read {
            code = quote!(::core::convert::identity::<#ty>(#code));
        } else if !is_number {
            self.types.escape(&ty);
        }
        let (method, turbofish, args) =
            (&call.method, &call.turbofish, self.pasted_arguments(call.args.iter(), &mut pasted)?);
        let ty = self.origin(call);
        self.b.span = span;
        Ok(self.paste(quote!(#code.#method #turbofish(#(#args),*)), ty, pasted))
    }

    /// `range.contains(&item)`
    pub(super) fn range_contains(&mut self, range: &super::val::Range, item: &Val<'a>) -> Lowered<Val<'a>> {
        let below = if range.inclusive { Binary::Le } else { Binary::Lt };
        let mut inside = self.b.bool(true);
        for (bound, relation) in [(range.start, Binary::Ge), (range.end, below)] {
            if let Some(bound) = bound {
                let holds = self.arithmetic(relation, item.clone(), Val::Value(bound))?;
                inside = self.b.binary(Binary::And, inside, holds);
            }
        }
        Ok(Val::Value(inside))
    }
}
