//! Method calls: the dispatch on the receiver, and the methods of numbers.

use super::adapt::ADAPTORS;
use super::call::Declined;
use super::consume::CONSUMERS;
use super::fallible::OPTION_METHODS;
use super::foreign::{Foreign, Pasted};
use super::infer::Kind;
use super::model::{is_modelled, no_model, origin_of};
use super::parallel::serial_source;
use super::resolve::Resolved;
use super::val::Val;
use super::verbatim::{keeps_nothing, receiver_use};
use super::{Lower, Lowered};
use crate::ir::methods::{self, Family};
use crate::ir::{Binary, Layout, Op, Reach, Step, Ty, Use};
use quote::quote;
use std::rc::Rc;

impl<'a> Lower<'a> {
    pub(super) fn method_call(&mut self, call: &'a syn::ExprMethodCall) -> Lowered<Val<'a>> {
        self.note_closure_pattern(call);
        let (written, name, span) = (self.expr(&call.receiver)?, call.method.to_string(), self.b.span);
        let mut receiver = self.autoderef(written.clone())?;
        if matches!(name.as_str(), "len" | "iter" | "windows" | "par_iter") {
            receiver = self.as_table(receiver);
        }
        let ty = self.type_of(&receiver);
        if self.is_foreign(&receiver)
            && self.hints.native.contains(&self.site(call))
            && !self.is_left_to_rustc(call)
        {
            receiver = self.adopt_receiver(call, receiver, &name)?;
        }
        if matches!(&*name, "into_iter" | "into_par_iter")
            && (ty.element().is_some() && matches!(self.type_of(&written), Ty::Ref(..))
                || matches!(receiver, Val::Fallible(_)))
            && !self.is_left_to_rustc(call)
        {
            let items = self.iterate(self.site(call), written.clone()).map(Val::Iter)?;
            let is_parallel = serial_source(&name).is_some();
            if let Some(items) = if is_parallel {
                self.in_parallel(Some(items))
            } else {
                (name == "into_iter").then_some(items)
            } {
                return Ok(items);
            }
        }
        let mut read =
            if self.types.is_scalar(&ty) { self.read(receiver.clone())? } else { receiver.clone() };
        let args = self.operands(&call.args)?;
        self.b.span = span;
        // Only an iterator is zipped or chained with one.
        let joins = matches!((name.as_str(), &args[..]), ("zip" | "chain", [Val::Iter(_)]));
        if joins && self.is_foreign(&receiver) && !self.is_left_to_rustc(call) {
            read = self.adopt_receiver(call, read, &name)?;
        }
        // A type of the user's has its own methods ahead of std's, and any other behind them.
        let is_users = ty.record().is_some() || super::data::loose(&ty).is_some() || ty.is_opaque();
        if !is_users && let Some(val) = self.known_method(call, read.clone(), &name, &args)? {
            return Ok(val);
        }
        let this = if self.types.is_scalar(&self.type_of(&written)) { read.clone() } else { written.clone() };
        if let Some(val) = self.modelled_call(call, &this, &args)? {
            return Ok(val);
        }
        let declined = match self.annotated_method(call, this, &args)? {
            Resolved::Called(val) => return Ok(val),
            Resolved::Declined(declined) => declined,
            Resolved::Unknown
                if is_users && let Some(val) = self.provided_method(call, &written, read, &args)? =>
            {
                return Ok(val);
            }
            Resolved::Unknown if let Some(val) = self.mpi_method(call, &receiver, &args)? => return Ok(val),
            Resolved::Unknown => Declined::default(),
        };
        self.doubts.missed.push(ty);
        // `clone` of a reference to a foreign type may be the reference's own.
        let receiver = if self.is_foreign(&receiver) && name == "clone" { written } else { receiver };
        self.unseen_method(call, receiver, args, declined)
    }

    /// A method that std gives a type of the user's, or that it has through an annotated `Deref`.
    fn provided_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        written: &Val<'a>,
        receiver: Val<'a>,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let name = call.method.to_string();
        let receiver = if name == "clone" && self.type_of(written).has_layout(Layout::Box) {
            written.clone()
        } else {
            receiver
        };
        if let Some(val) = self.known_method(call, receiver.clone(), &name, args)? {
            return Ok(Some(val));
        }
        let target = self.overloaded_deref(receiver.clone(), false)?;
        if self.type_of(&target) == self.type_of(&receiver) {
            Ok(None)
        } else {
            self.known_method(call, target, &name, args)
        }
    }

    /// Takes a foreign receiver for an `Option` or an iterator, which rustc then checks.
    fn adopt_receiver(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: Val<'a>,
        name: &str,
    ) -> Lowered<Val<'a>> {
        let is_spelt_option =
            matches!(self.type_of(&receiver), Ty::Opaque(Some(ty)) if ty.text().starts_with("Option"));
        let is_lookup = matches!(&*call.receiver, syn::Expr::MethodCall(inner) if ["get", "first", "last", "ok", "find"].iter().any(|name| inner.method == name));
        if is_spelt_option || is_lookup || OPTION_METHODS.contains(&name) {
            let option = self.fallible(receiver, false)?.into();
            return Ok(self.doubt_payload(call, option));
        }
        self.adopt_iterator(self.site(call), receiver, &quote!(__rt::iterator)).map(Val::Iter)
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
            _ if let Some(serial) = serial_source(name) => {
                self.known_method(call, receiver, serial, args).map(|items| self.in_parallel(items))
            }
            (_, _, Val::Iter(_) | Val::Range(_)) => self.iterator_method(call, receiver, name, args),
            _ if self.is_foreign(&receiver) => self.number_method(receiver, name, args),
            ("clone", [], Val::Closure(closure)) => self.clone_closure(closure).map(Some),
            ("clone" | "to_owned", [], _)
                if self.types.deep(&ty).is_transparent() || super::data::loose(&ty).is_some() =>
            {
                self.cloned(receiver).map(Some)
            }
            ("take" | "replace", _, Val::Place(_)) if matches!(ty, Ty::Fallible(_, None)) => {
                let variable = self.mutable(receiver.clone())?;
                let old = self.known_method(call, variable.clone(), name, args)?;
                self.assign(receiver, variable).map(|()| old)
            }
            (_, _, Val::Place(_) | Val::Temp(_))
                if matches!(ty, Ty::Fallible(_, None)) && !name.starts_with("get_or") =>
            {
                let opened = self.opened(receiver);
                self.known_method(call, opened, name, args)
            }
            ("iter" | "iter_mut", [], Val::Fallible(_)) if !self.is_left_to_rustc(call) => self
                .iterate(self.site(call), receiver.borrowed(name == "iter_mut"))
                .map(|it| Some(Val::Iter(it))),
            (_, _, Val::Fallible(fallible)) => self.fallible_method(fallible, name, args),
            ("clone_from", [source], _) => {
                let copy = self.autoderef(source.clone()).and_then(|source| self.cloned(source))?;
                self.assign(receiver, copy).map(|()| Some(Val::UNIT))
            }
            ("into", [], _) if self.types.deep(&ty).is_plain() => {
                let target = self.origin(call);
                self.doubts.missed.push(self.types.shallow(&target));
                self.converted(call, receiver, target)
            }
            ("then" | "then_some", [payload], &Val::Value(some)) if ty == Ty::Bool => self
                .optional(some, |lower| {
                    if name == "then" {
                        lower.apply_function(payload, Vec::new())
                    } else {
                        Ok(payload.clone())
                    }
                })
                .map(Some),
            _ if ty.element().is_some() => self.sequence_method(call, receiver, name, args),
            _ => self.number_method(receiver, name, args),
        }
    }

    /// `val.into()`, as a `target`.
    fn converted(
        &mut self,
        call: &'a syn::ExprMethodCall,
        val: Val<'a>,
        target: Ty,
    ) -> Lowered<Option<Val<'a>>> {
        let ty = self.type_of(&val);
        if self.types.is_scalar(&ty) && self.types.is_scalar(&target) {
            return self.convert_number(val, target).map(Some);
        }
        if self.types.deep(&ty) == self.types.deep(&target) {
            return self.read(val).map(Some);
        }
        if self.types.is_unknown(&target) {
            return Ok(None);
        }
        let converted = self.overloaded(self.site(&call.args), ("From", "from"), Some(target), vec![val])?;
        Ok(if let Resolved::Called(val) = converted { Some(val) } else { None })
    }

    fn sequence_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: Val<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let (ty, site) = (self.type_of(&receiver), self.site(call));
        let val = match (name, args, &ty) {
            _ if self.hints.foreign.contains(&site) => return Ok(None),
            ("iter" | "iter_mut", [], _) => {
                Val::Iter(self.iterate(site, receiver.borrowed(name == "iter_mut"))?)
            }
            ("into_iter", [], _) => {
                let source =
                    if matches!(ty, Ty::Slice(_)) { receiver.borrowed(false) } else { self.read(receiver)? };
                Val::Iter(self.iterate(site, source)?)
            }
            _ if let Some(val) = self.array_method(call, &receiver, args)? => val,
            (_, [size], _) if super::subslices::METHODS.contains(&name) => {
                let (view, size) = (self.view(receiver)?, self.index_value(size.clone())?);
                self.subslices(site, view, name, size)?
            }
            ("len", [], _) => Val::Value(self.view(receiver)?.len),
            ("map", [f], Ty::Array(_, length)) => {
                let source = self.read(receiver).and_then(|array| self.in_memory(array))?;
                self.build_array(call, length.clone(), |lower, index| {
                    lower.apply_function(f, vec![Val::Place(source.then(Step::Index(index)))])
                })?
            }
            _ if !self.types.deep(&ty).is_transparent() => return Ok(None),
            ("try_into", [], Ty::Slice(_)) => self.exact_array(call, receiver)?,
            _ => {
                if let (Ty::Vec(_), Val::Place(vector) | Val::Temp(vector)) = (&ty, &receiver)
                    && let Some(val) = self.vector_method(site, vector, name, args)?
                {
                    return Ok(Some(val));
                }
                return self.slice_method(receiver, name, args);
            }
        };
        Ok(Some(val))
    }

    /// `slice.try_into()`, to an array.
    fn exact_array(&mut self, call: &'a syn::ExprMethodCall, slice: Val<'a>) -> Lowered<Val<'a>> {
        let ty = Ty::Array(Rc::new(self.type_of(&slice).element_or_unknown()), self.types.fresh_length());
        self.expect_plain(call, &ty)?;
        let (array, source) = (self.temporary(ty), self.view(slice)?);
        let target = self.view(Val::Place(array.clone()))?;
        let fits = self.b.binary(Binary::Eq, target.len, source.len);
        self.branch(fits, |lower, side| match side {
            true => lower
                .copy_items(&target, &source)
                .and_then(|()| lower.success(Val::Temp(array.clone()), true)),
            false => Ok(lower.error(&quote!(<[(); 1]>::try_from(&[(); 0][..]).unwrap_err()))),
        })
    }

    /// A method of numbers. A receiver of unknown type is taken for one if it is a constant or an argument is one.
    pub(super) fn number_method(
        &mut self,
        receiver: Val<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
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
        let internal = || methods::find(Family::Runtime, name).filter(|_| self.is_in_model());
        let Some(method) =
            methods::find(family, name).or_else(internal).filter(|method| method.params.len() == args.len())
        else {
            return self.numeric_method(receiver, &ty, name, args);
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

    fn unseen_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: Val<'a>,
        args: Vec<Val<'a>>,
        declined: Declined,
    ) -> Lowered<Val<'a>> {
        let (ty, span, name) = (self.type_of(&receiver), self.b.span, &*call.method.to_string());
        let (is_number, is_foreign) = (self.types.is_scalar(&ty), self.is_foreign(&receiver));
        let mut pasted = match name {
            "to_bits" | "to_ne_bytes" | "to_le_bytes" | "to_be_bytes" if is_number => Pasted::new(
                Reach::Bits,
                "cannot differentiate through the bits of a float; use its methods, or `stop_gradient`",
            ),
            _ => Pasted::new(
                if ty.record().is_none() && (keeps_nothing(name) || !is_foreign && super::verbatim::only_reads(name)) {
                    Reach::Local
                } else {
                    Reach::World
                },
                declined.complaint.unwrap_or_else(|| match () {
                    () if is_modelled(&ty) => no_model(name),
                    () if ty.record().is_some() => format!("cannot differentiate through the method `{name}`; put `#[differentiate]` on its `impl`"),
                    () if is_foreign => format!(
                        "cannot differentiate through the method `{name}`; if it is your own, annotate its `impl` and write out the receiver's type, or else use `stop_gradient`"
                    ),
                    () => format!("cannot differentiate through the method `{name}`; write it as a loop or an annotated function, or use `stop_gradient`"),
                }),
            ),
        };
        let may_be_std =
            ADAPTORS.contains(&name) || CONSUMERS.contains(&name) || OPTION_METHODS.contains(&name);
        pasted.retry = (is_foreign && may_be_std || ty.record().is_some()).then(|| self.site(call));
        if let Val::Iter(iter) = &receiver {
            let complaint = format!(
                "cannot differentiate this iterator, because of its `{name}`; `collect` before that, or write a loop"
            );
            self.doubts.culprits.push((iter.origin, complaint));
        }
        self.doubts.culprits.extend(origin_of(&ty).map(|site| (site, no_model(name))));
        if let Some(culprit) = self.hints.culprits.get(&self.site(call)) {
            pasted.complaint.clone_from(culprit);
        }
        let usage = match receiver_use(name) {
            _ if is_modelled(&ty) && self.is_consumed_by(name, &ty) => Use::Move,
            _ if is_number && !name.ends_with("_assign") => Use::Read,
            // rustc checks that it does not need to write.
            Use::Write
                if ty.record().is_some()
                    && (declined.only_reads || self.hints.native.contains(&self.site(call))) =>
            {
                Use::Read
            }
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
            (&call.method, &call.turbofish, self.pasted_arguments(args, &mut pasted)?);
        let is_std = !is_foreign && ty.record().is_none() && keeps_nothing(name)
            || ["unwrap", "expect", "reverse", "is_lt", "is_gt"].contains(&name);
        let method = if is_std && turbofish.is_none() {
            quote!(#method)
        } else {
            self.scoped(quote!(#method #turbofish))
        };
        let ty = declined.result.unwrap_or_else(|| self.origin(call));
        self.doubts.missed.extend((name == "into").then(|| ty.clone()));
        self.b.span = span;
        Ok(self.paste(quote!(#code.#method(#(#args),*)), ty, pasted))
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
