//! The functions and methods of std that are not those of sequences or iterators, and the dispatch to all of them.

use super::consume::CONSUMERS;
use super::fallible::OPTION_METHODS;
use super::foreign::{Foreign, Pasted};
use super::infer::Kind;
use super::iter::{ADAPTORS, Iter};
use super::signature::{convert, type_arguments};
use super::val::Val;
use super::verbatim::{keeps_nothing, receiver_use};
use super::{Lower, Lowered};
use crate::ir::methods::{self, Family};
use crate::ir::{Binary, Const, Length, Op, Reach, Step, Ty, Use};
use quote::{ToTokens, quote};
use std::rc::Rc;

impl<'a> Lower<'a> {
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

    /// Takes a bare `name` for std's function or ours, which rustc then checks. Where users often have functions of
    /// that name, a lookup must first have shown that it is not an annotated one.
    fn complete(&mut self, path: &syn::ExprPath, name: &str, names: &mut Vec<&str>) {
        let (module, generics) = match name {
            "stop_gradient" | "drop" | "swap" | "replace" | "take" => ("mem", quote!(())),
            "once" | "repeat" | "repeat_n" => ("iter", quote!(())),
            "zip" => ("iter", quote!([(); 0], [(); 0])),
            "from_fn" => ("array", quote!((), 0, fn(usize))),
            _ => return,
        };
        if matches!(name, "stop_gradient" | "drop") || matches!(self.answers.get(name), Some(None)) {
            let (function, owner) = (quote::format_ident!("{name}"), quote::format_ident!("{module}"));
            let owner = if name == "stop_gradient" { quote!(__rt) } else { quote!(::core::#owner) };
            let (named, span) = (&path.path, self.b.span);
            self.assume(
                quote::quote_spanned!(span=> __rt::same_function(#owner::#function::<#generics>, #named);),
            );
            names.insert(0, module);
        }
    }

    /// A call to a function that we know. `None` for any other.
    pub(super) fn library_call(
        &mut self,
        path: &'a syn::ExprPath,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let mut names = self.resolve(&path.path);
        names.splice(..0, path.qself.iter().map(|owner| owner.ty.to_token_stream().to_string()));
        let (mut names, site): (Vec<_>, _) = (names.iter().map(String::as_str).collect(), self.site(path));
        if let [name] = names[..] {
            self.complete(path, name, &mut names);
        }
        let val = match (&names[..], args) {
            _ if self.hints.foreign.contains(&site) => return Ok(None),
            ([.., "stop_gradient"], [value]) => self.detach(value.clone())?,
            (["mem", "swap"], [a, b]) => {
                let (a, b) = (self.referent(a)?, self.referent(b)?);
                self.swap(a, b).map(|()| Val::UNIT)?
            }
            (["mem", "replace"], [target, _]) | (["mem", "take"], [target]) => {
                let target = self.referent(target)?;
                let (old, new) = (
                    self.read(target.clone())?,
                    args.get(1).cloned().unwrap_or_else(|| self.blank(&self.type_of(&target))),
                );
                self.assign(target, new).map(|()| old)?
            }
            (["mem", "drop"], [value]) if !self.is_foreign(value) => Val::UNIT,
            ([.., "Vec", "new" | "default"], []) | ([.., "Vec", "with_capacity"], [_]) => {
                let vector = self.new_vector(path)?;
                if let Some(element) =
                    path.path.segments.iter().flat_map(|segment| type_arguments(&segment.arguments)).next()
                {
                    let written = Ty::Vec(Rc::new(convert(element, self)));
                    self.unify(&self.place_ty(&vector), &written)?;
                }
                args.iter().try_for_each(|capacity| self.index_value(capacity.clone()).map(drop))?;
                Val::Temp(vector)
            }
            ([.., "Vec", "from"], [items])
                if self
                    .autoderef(items.clone())
                    .is_ok_and(|items| self.type_of(&items).element().is_some()) =>
            {
                let view = self.view(items.clone())?;
                self.cloned(Val::View(view))?
            }
            ([name @ ("Some" | "Ok")], [payload]) => {
                let val = self.success(payload.clone(), *name == "Ok")?;
                self.doubt_payload(path, val)
            }
            (["Err"], [error]) => {
                let val = self.quote(error.clone()).map(|error| self.error(&error))?;
                self.doubt_payload(path, val)
            }
            (["array", "from_fn"], [f]) => {
                let length = Length::Inferred(self.next_number());
                self.build_array(path, length, |lower, index| {
                    lower.apply_function(f, vec![Val::Value(index)])
                })?
            }
            (["iter", "repeat"], [item]) => self.repetition(site, item.clone(), None)?,
            (["iter", "once"], [item]) | (["iter", "repeat_n"], [item, _]) => {
                let one = Val::Value(self.b.usize(1));
                let count = self.index_value(args.get(1).cloned().unwrap_or(one))?;
                self.repetition(site, item.clone(), Some(count))?
            }
            (["iter", "zip"], [left, right]) => {
                let left = self.iterate(site, left.clone())?;
                return Ok(self
                    .adapt(site, left.shape, "zip", std::slice::from_ref(right))?
                    .map(|shape| Val::Iter(Iter { shape, origin: site })));
            }
            (["cmp", name @ ("max" | "min")], [a, rest @ ..]) => {
                return self.number_method(a.clone(), name, rest);
            }
            ([owner, name], _) => {
                let owner = self
                    .frame
                    .generics
                    .get(*owner)
                    .map(|generic| self.types.shallow(generic))
                    .or_else(|| Ty::named(owner));
                return owner
                    .filter(|owner| self.types.is_scalar(owner))
                    .map_or(Ok(None), |owner| self.associated(path, &owner, name, args));
            }
            _ => return Ok(None),
        };
        Ok(Some(val))
    }

    /// `f64::max(a, b)`, `f64::from(n)` and their like, and num-traits' constructors for a generic float.
    fn associated(
        &mut self,
        path: &'a syn::ExprPath,
        owner: &Ty,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let is_generic = path
            .path
            .segments
            .first()
            .is_some_and(|first| self.frame.generics.contains_key(&first.ident.to_string()));
        match (name, args) {
            ("zero" | "one", []) if self.types.is_float(owner) => Ok(Some(Val::Value(
                self.b.intern(Const::Digits(if name == "one" { "1.0" } else { "0.0" }.into()), owner.clone()),
            ))),
            ("from" | "from_f64" | "from_f32" | "from_usize" | "from_i32" | "from_u32", [number])
                if !self.is_foreign(number) && self.types.is_float(owner) && is_generic =>
            {
                self.convert_number(number.clone(), owner.clone())
                    .and_then(|number| self.success(number, false))
                    .map(Some)
            }
            ("from", [number]) if !self.is_foreign(number) && !is_generic => {
                self.convert_number(number.clone(), owner.clone()).map(Some)
            }
            ("from", [foreign]) if !is_generic => {
                self.doubts.missed.push(self.type_of(foreign));
                let operand = self.quote(foreign.clone())?;
                Ok(Some(self.paste(
                    quote!(#path(#operand)),
                    owner.clone(),
                    Pasted::local("cannot differentiate this conversion; use `as`"),
                )))
            }
            (_, [receiver, rest @ ..])
                if name == "sin_cos"
                    || methods::find(if owner.is_int() { Family::Ints } else { Family::Floats }, name)
                        .is_some() =>
            {
                let receiver = self.scalar(receiver.clone(), owner)?;
                self.number_method(Val::Value(receiver), name, rest)
            }
            _ => Ok(None),
        }
    }

    /// What a `&mut` argument refers to.
    fn referent(&mut self, reference: &Val<'a>) -> Lowered<Val<'a>> {
        match self.deref(reference)? {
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
        if matches!(name.as_str(), "len" | "iter" | "windows") {
            receiver = self.as_table(receiver);
        }
        let ty = self.type_of(&receiver);
        if self.is_foreign(&receiver)
            && self.hints.native.contains(&self.site(call))
            && !self.hints.foreign.contains(&self.site(call))
        {
            receiver = self.adopt_receiver(call, receiver, &name)?;
        }
        if name == "into_iter"
            && ty.element().is_some()
            && matches!(self.type_of(&written), Ty::Ref(..))
            && !self.hints.foreign.contains(&self.site(call))
        {
            return self.iterate(self.site(call), written).map(Val::Iter);
        }
        let read = if self.types.is_scalar(&ty) { self.read(receiver.clone())? } else { receiver.clone() };
        let args = self.operands(&call.args)?;
        self.b.span = span;
        if let Some(val) = self.known_method(call, read, &name, &args)? {
            return Ok(val);
        }
        self.doubts.missed.push(ty);
        // `clone` of a reference to a foreign type may be the reference's own.
        self.unseen_method(
            call,
            if self.is_foreign(&receiver) && name == "clone" { written } else { receiver },
            &name,
            args,
        )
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
        if is_spelt_option || OPTION_METHODS.contains(&name) {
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
            (_, _, Val::Iter(_) | Val::Range(_)) => self.iterator_method(call, receiver, name, args),
            _ if self.is_foreign(&receiver) => self.number_method(receiver, name, args),
            ("clone", [], Val::Closure(_)) => Ok(Some(receiver)),
            ("clone" | "to_owned", [], _) if self.types.deep(&ty).is_transparent() => {
                self.cloned(receiver).map(Some)
            }
            (_, _, Val::Fallible(fallible)) => self.fallible_method(fallible, name, args),
            ("clone_from", [source], _) => {
                let copy = self.autoderef(source.clone()).and_then(|source| self.cloned(source))?;
                self.assign(receiver, copy).map(|()| Some(Val::UNIT))
            }
            ("into", [], _) if self.types.is_scalar(&ty) => {
                let target = self.origin(call);
                self.doubts.missed.push(self.types.shallow(&target));
                if self.types.is_scalar(&target) {
                    self.convert_number(receiver, target).map(Some)
                } else {
                    Ok(None)
                }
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
            ("windows" | "chunks" | "chunks_mut" | "chunks_exact" | "chunks_exact_mut", [size], _) => {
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
                    && let Some(val) = self.vector_method(vector, name, args)?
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
        let ty = Ty::Array(
            Rc::new(self.type_of(&slice).project(Step::Index(crate::ir::Value(0)))),
            Length::Inferred(self.next_number()),
        );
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

    fn unseen_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: Val<'a>,
        name: &str,
        args: Vec<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let (ty, span) = (self.type_of(&receiver), self.b.span);
        let (is_number, is_foreign) = (self.types.is_scalar(&ty), self.is_foreign(&receiver));
        let mut pasted = match name {
            "to_bits" | "to_ne_bytes" | "to_le_bytes" | "to_be_bytes" if is_number => Pasted::new(
                Reach::Bits,
                "cannot differentiate through the bits of a float; use its methods, or `stop_gradient`",
            ),
            _ => Pasted::new(
                if keeps_nothing(name) || !is_foreign && super::verbatim::only_reads(name) {
                    Reach::Local
                } else {
                    Reach::World
                },
                format!(
                    "cannot differentiate through the method `{name}`; write it as a loop or an annotated function, or use `stop_gradient`"
                ),
            ),
        };
        let may_be_std =
            ADAPTORS.contains(&name) || CONSUMERS.contains(&name) || OPTION_METHODS.contains(&name);
        pasted.retry = (is_foreign && may_be_std).then(|| self.site(call));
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
            (&call.method, &call.turbofish, self.pasted_arguments(args, &mut pasted)?);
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
