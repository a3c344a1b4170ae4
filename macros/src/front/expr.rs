//! Expressions other than control flow, operators and calls.

use super::foreign::{FOREIGN_PART, Foreign, Pasted};
use super::infer::Kind;
use super::resolve::Resolved;
use super::spelling::peel;
use super::val::{Range, Val};
use super::{Lower, Lowered, NESTING_LIMIT, Stop};
use crate::ir::{Const, Length, Place, Reach, Snippet, Step, Ty};
use proc_macro2::Span;
use quote::{ToTokens, quote};
use std::rc::Rc;
use syn::spanned::Spanned;
use syn::{Expr, Lit, Member};

/// The token that stands for `expr` in errors. `Spanned` would print the whole expression each time.
pub fn span_of(expr: &Expr) -> Span {
    match expr {
        Expr::Binary(binary) => binary.op.span(),
        Expr::MethodCall(call) => call.method.span(),
        Expr::Call(call) => span_of(&call.func),
        Expr::Path(path) => path.path.segments.last().map_or_else(Span::call_site, |last| last.ident.span()),
        Expr::Index(index) => index.bracket_token.span.join(),
        Expr::Field(field) => field.member.span(),
        Expr::Assign(assign) => assign.eq_token.span,
        Expr::Cast(cast) => cast.as_token.span,
        Expr::Unary(unary) => unary.op.span(),
        Expr::Reference(reference) => reference.and_token.span,
        Expr::Paren(inner) => span_of(&inner.expr),
        Expr::Group(inner) => span_of(&inner.expr),
        Expr::Block(block) => block.block.brace_token.span.open(),
        Expr::If(branch) => branch.if_token.span,
        Expr::Match(choice) => choice.match_token.span,
        Expr::ForLoop(each) => each.for_token.span,
        Expr::While(repeat) => repeat.while_token.span,
        Expr::Loop(repeat) => repeat.loop_token.span,
        Expr::Try(attempt) => attempt.question_token.span,
        Expr::Macro(mac) => mac.mac.path.span(),
        other => other.span(),
    }
}

impl<'a> Lower<'a> {
    /// Lowers `expr` without reading it, so the result may be a place. What fails is pasted instead.
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Lowered<Val<'a>> {
        let (outer_span, start, owned) = (self.b.span, self.b.insts().len(), self.owned.len());
        self.locate(span_of(expr));
        self.nesting += 1;
        let lowered = if self.nesting > NESTING_LIMIT {
            self.doubts.too_deep.get_or_insert(self.b.span);
            Err(Stop::Diverged)
        } else {
            self.understood(expr)
        };
        self.nesting -= 1;
        let lowered = match lowered {
            Err(Stop::Unsupported(span, complaint)) if !self.is_in_model() => {
                self.b.insts().truncate(start);
                self.owned.truncate(owned);
                self.verbatim(expr, span, complaint)
            }
            other => other,
        };
        self.b.span = outer_span;
        lowered
    }

    pub(super) fn rvalue(&mut self, expr: &'a Expr) -> Lowered<Val<'a>> {
        let val = self.expr(expr)?;
        self.read(val)
    }

    /// Lowers an argument or an operand. Only what we understand is read now; rustc sees to the rest.
    pub(super) fn operand(&mut self, expr: &'a Expr) -> Lowered<Val<'a>> {
        let val = self.expr(expr)?;
        if self.is_foreign(&val) { Ok(val) } else { self.read(val) }
    }

    pub(super) fn scalar_expr(&mut self, expr: &'a Expr, ty: &Ty) -> Lowered<crate::ir::Value> {
        let val = self.expr(expr)?;
        self.scalar(val, ty)
    }

    /// The type of something whose type we cannot work out, unless an earlier attempt found it.
    pub(super) fn origin<T>(&mut self, node: &T) -> Ty {
        let ty = self.learnt(node);
        self.types.escape(&ty);
        ty
    }

    /// A type that only later code reveals.
    pub(super) fn learnt<T>(&mut self, node: &T) -> Ty {
        self.learnt_at(self.site(node))
    }

    pub(super) fn learnt_at(&mut self, site: super::Site) -> Ty {
        fn renew(lower: &mut Lower, ty: &Ty) -> Ty {
            match ty {
                Ty::Var(_) => lower.types.fresh(Kind::Any),
                Ty::Array(element, Length::Inferred(_)) => {
                    Ty::Array(Rc::new(renew(lower, element)), lower.types.fresh_length())
                }
                // Its fields depend on its arguments.
                Ty::Record(_) if !ty.any(&|ty| matches!(ty, Ty::Var(_))) => ty.clone(),
                Ty::Record(_) => lower.types.fresh(Kind::Any),
                _ => ty.map(|inner| renew(lower, inner)),
            }
        }
        let known = self.hints.types.get(&site).cloned();
        let ty = renew(self, &known.unwrap_or(Ty::Var(0)));
        self.doubts.origins.push((site, ty.clone()));
        ty
    }

    /// Notes that `node` builds a `ty`, which we can only follow if all of it turns out to be plain data.
    pub(super) fn expect_plain<T>(&mut self, node: &T, ty: &Ty) -> Lowered<()> {
        if self.is_left_to_rustc(node) {
            return self.unsupported(
                "cannot differentiate a collection of these elements; use owned data, with `#[derive(Differentiable)]` on its structs and enums",
            );
        }
        self.doubts.containers.push((self.site(node), ty.clone()));
        Ok(())
    }

    /// Notes that `node` builds an `Option` or a `Result`, which we can only follow if we can follow its payload.
    pub(super) fn doubt_payload<T>(&mut self, node: &T, val: Val<'a>) -> Val<'a> {
        if let Val::Fallible(fallible) = &val {
            let learnt = self.learnt(node);
            self.types.unify(&fallible.ty, &learnt);
            self.doubts.slots.push(learnt);
            self.doubts.options.push((self.site(node), fallible.ty.clone()));
        }
        val
    }

    fn understood(&mut self, expr: &'a Expr) -> Lowered<Val<'a>> {
        match expr {
            Expr::Paren(inner) => self.expr(&inner.expr),
            Expr::Group(inner) => self.expr(&inner.expr),
            Expr::Lit(literal) => self.literal(&literal.lit),
            Expr::Path(path) => self.path(path),
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) => self.binary_chain(binary),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Assign(assign) => {
                // What goes to `_` stays where it is.
                let val = match super::spelling::mentions(&assign.left, "_") {
                    true => self.without_moving(|lower| lower.operand(&assign.right))?,
                    false => self.operand(&assign.right)?,
                };
                self.destructure(&assign.left, val).map(|()| Val::UNIT)
            }
            Expr::Reference(reference) => self.borrow(&reference.expr, reference.mutability.is_some()),
            Expr::Field(field) => self.field(field),
            Expr::Index(index) => self.index(index),
            Expr::Tuple(tuple) => Ok(Val::Tuple(tuple.elems.iter().map(|field| self.rvalue(field)).collect::<Lowered<_>>()?)),
            Expr::Array(array) => self.list(expr, array.elems.iter(), false),
            Expr::Repeat(repeat) => {
                let length = self.converter().length(&repeat.len);
                let element = self.rvalue(&repeat.expr)?;
                let ty = Ty::Array(Rc::new(self.type_of(&element)), length);
                self.expect_plain(expr, &ty)?;
                self.repeated(ty, element, None)
            }
            Expr::Range(range) => self.range(range),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Macro(mac) => self.macro_call(&mac.mac),
            Expr::Block(block) => self.labelled_block(block),
            Expr::If(branch) => self.if_else(branch),
            Expr::Match(choice) => self.match_arms(choice),
            Expr::ForLoop(each) => self.for_loop(each),
            Expr::While(repeat) => self.open_loop(repeat.label.as_ref(), Some(&repeat.cond), &repeat.body),
            Expr::Loop(repeat) => self.open_loop(repeat.label.as_ref(), None, &repeat.body),
            Expr::Break(exit) => self.break_to(exit.label.as_ref(), exit.expr.as_deref()),
            Expr::Continue(exit) => self.continue_to(exit.label.as_ref()),
            Expr::Return(exit) => self.return_with(exit.expr.as_deref()),
            Expr::Closure(closure) => self.closure(expr, closure),
            Expr::Struct(literal) => self.struct_literal(literal),
            Expr::Try(attempt) => self.propagate(&attempt.expr),
            Expr::Unsafe(_) => self.unsupported("cannot differentiate an `unsafe` block; write it with safe indexing"),
            _ => self.unsupported("cannot differentiate this kind of expression; wrap its inputs in `stop_gradient` if it is constant"),
        }
    }

    pub(super) fn literal(&mut self, literal: &Lit) -> Lowered<Val<'a>> {
        let mut typed = |suffix: &str, kind| {
            if suffix.is_empty() { Some(self.types.fresh(kind)) } else { Ty::named(suffix) }
        };
        let known = match literal {
            Lit::Bool(truth) => Some((Const::Bool(truth.value), Ty::Bool)),
            Lit::Int(int) if int.suffix().starts_with('f') => typed(int.suffix(), Kind::Float)
                .map(|ty| (Const::Digits(format!("{}.0", int.base10_digits())), ty)),
            Lit::Int(int) => int.base10_parse().ok().map(Const::Int).zip(typed(int.suffix(), Kind::Int)),
            Lit::Float(float) => {
                typed(float.suffix(), Kind::Float).map(|ty| (Const::Digits(float.base10_digits().into()), ty))
            }
            _ => None,
        };
        Ok(match known {
            Some((constant, ty)) => Val::Value(self.b.intern(constant, ty)),
            None => Val::Foreign(Foreign::constant(literal.to_token_stream(), Ty::UNKNOWN)),
        })
    }

    pub(super) fn path(&mut self, path: &'a syn::ExprPath) -> Lowered<Val<'a>> {
        let name = path.path.get_ident().map(ToString::to_string).unwrap_or_default();
        if let Some(binding) = self.variable(&name) {
            return Ok(binding.val.clone());
        }
        if name == "None" && !self.is_left_to_rustc(path) {
            let none = self.failure(None);
            return Ok(self.doubt_payload(path, none));
        }
        if let Some((ty, variant)) =
            self.constructor(&path.path).filter(|(ty, variant)| is_fieldless(ty, *variant))
        {
            return self.construct(ty, variant, Vec::new(), None);
        }
        if let Some(constant) = self.numeric_constant(&path.path) {
            return Ok(constant);
        }
        let associated = match self.associated_item(path, None)? {
            Resolved::Called(val) => return Ok(val),
            Resolved::Declined(declined) => declined.result,
            Resolved::Unknown => None,
        };
        let declared = self.frame.names.constants.get(&name).cloned();
        let code = match &declared {
            Some(constant) if constant.is_portable => {
                self.frame.names.with_local_constants(path.to_token_stream())
            }
            _ => self.std_path(path).unwrap_or_else(|| self.scoped(path.to_token_stream())),
        };
        let ty = match &declared {
            Some(constant) => self.convert(constant.ty),
            None => associated
                .clone()
                .or_else(|| primitive_constant(&self.resolve(&path.path)))
                .unwrap_or_else(|| self.constant_ty(path)),
        };
        if let Some(Expr::Lit(literal)) = declared.as_ref().and_then(|constant| constant.value).map(peel)
            && ty.is_scalar()
        {
            let literal = self.literal(&literal.lit)?;
            return self.coerce(literal, &ty);
        }
        Ok(match ty {
            Ty::Ref(false, target) if target.is_plain() => {
                Val::Place(self.constant_zone(code, Ty::clone(&target))).borrowed(false)
            }
            ty if (declared.is_some() || associated.is_some() || ty.has_records())
                && ty.is_plain()
                && !ty.is_scalar() =>
            {
                Val::Place(self.constant_zone(quote!(&#code), ty))
            }
            ty => Val::Foreign(Foreign {
                code,
                ty: if matches!(ty, Ty::Ref(..)) { Ty::UNKNOWN } else { ty },
                root: None,
                closed: true,
                path: Some((path, Rc::new(self.frame.without_variables()))),
            }),
        })
    }

    /// `path` in a form that means the same anywhere, if it leads into std.
    fn std_path(&self, path: &syn::ExprPath) -> Option<proc_macro2::TokenStream> {
        let root = path.path.segments.first().filter(|_| path.qself.is_none())?.ident.to_string();
        let imported =
            self.frame.names.imports.get(&root).filter(|imported| ["std", "core"].contains(&&*imported[0]));
        let Some(imported) = imported.filter(|_| self.frame.names.origin.is_elsewhere) else {
            return (["std", "core"].contains(&&*root) || Ty::named(&root).is_some())
                .then(|| path.to_token_stream());
        };
        let (imported, rest) =
            (imported.iter().map(|name| quote::format_ident!("{name}")), path.path.segments.iter().skip(1));
        Some(quote!(#(#imported)::* #(::#rest)*))
    }

    /// All uses of a constant share one type.
    fn constant_ty(&mut self, path: &syn::ExprPath) -> Ty {
        let key = Snippet::new(self.scoped(path.to_token_stream()));
        if let Some((ty, _)) = self.constants.get(&key) {
            return ty.clone();
        }
        let ty = self.origin(path);
        self.constants.insert(key, (ty.clone(), None));
        ty
    }

    /// Lowers a place that is assigned to or mutably borrowed.
    pub(super) fn written_place(&mut self, expr: &'a Expr) -> Lowered<Val<'a>> {
        let mut part = expr;
        loop {
            part = match peel(part) {
                Expr::Field(field) => &field.base,
                Expr::Index(index) => {
                    self.written.insert(index);
                    &index.expr
                }
                _ => return self.expr(expr),
            };
        }
    }

    fn borrow(&mut self, target: &'a Expr, mutable: bool) -> Lowered<Val<'a>> {
        let target = if mutable { self.written_place(target) } else { self.expr(target) }?;
        Ok(self.lendable(target, mutable)?.borrowed(mutable))
    }

    /// Assigns to a place, or to a tuple or an array of them.
    fn destructure(&mut self, target: &'a Expr, val: Val<'a>) -> Lowered<()> {
        let (targets, parts) = match peel(target) {
            Expr::Infer(_) => return Ok(()),
            Expr::Tuple(tuple) => (&tuple.elems, self.tuple_parts(val, tuple.elems.len())?),
            Expr::Array(array) => {
                let source = self.in_memory(val)?;
                let elements =
                    (0..array.elems.len()).map(|k| Val::Place(source.then(Step::Index(self.b.usize(k)))));
                (&array.elems, elements.collect())
            }
            _ => {
                let target = self.written_place(target)?;
                return self.assign(target, val);
            }
        };
        targets.iter().zip(parts).try_for_each(|(target, part)| self.destructure(target, part))
    }

    /// The `count` fields of a tuple, which may be foreign.
    pub(super) fn tuple_parts(&mut self, val: Val<'a>, count: usize) -> Lowered<Vec<Val<'a>>> {
        if self.is_foreign(&val) {
            let types: Vec<_> = (0..count).map(|_| self.types.unseen()).collect();
            let code = self.quote(val)?;
            let values = self.paste_values(code, &types, Pasted::local(FOREIGN_PART));
            return Ok(values.into_iter().map(|value| self.hold(value)).collect());
        }
        match self.fields(val) {
            Some(fields) if fields.len() == count => Ok(fields),
            _ => self.unsupported("cannot differentiate this pattern; name every field of the tuple"),
        }
    }

    fn field(&mut self, field: &'a syn::ExprField) -> Lowered<Val<'a>> {
        let base = self.expr(&field.base)?;
        let (base, member) = (self.autoderef(base)?, &field.member);
        if let Some(found) = self.named_field(base.clone(), &crate::link::spelling(member)) {
            return Ok(found);
        }
        if let Member::Unnamed(position) = member
            && let Some(mut fields) =
                self.fields(base.clone()).filter(|fields| (position.index as usize) < fields.len())
        {
            return Ok(fields.swap_remove(position.index as usize));
        }
        if let Some(part) = self.modelled_method(
            self.site(field),
            ("Fields", &crate::link::spelling(member)),
            &[base.clone().borrowed(false)],
        )? {
            return self.dereference(part);
        }
        let member = self.scoped(member.to_token_stream());
        let part = self.project(base, |base| quote!(#base.#member))?;
        Ok(Val::Foreign(Foreign { ty: self.origin(field), ..part }))
    }

    fn index(&mut self, expr: &'a syn::ExprIndex) -> Lowered<Val<'a>> {
        let base = self.expr(&expr.expr)?;
        let base = self.autoderef(base)?;
        let index = self.operand(&expr.index)?;
        let index_ty = self.type_of(&index);
        let base = if self.types.is_int(&index_ty) || matches!(index, Val::Range(_)) {
            self.as_table(base)
        } else {
            base
        };
        if self.types.is_scalar(&self.type_of(&base)) {
            return self.expected("a slice, an array or a `Vec`");
        }
        let (mut base, mutable) = (base, self.written.contains(&std::ptr::from_ref(expr)));
        if self.type_of(&base).element().is_none() {
            let (method, this) = (
                if mutable { ("IndexMut", "index_mut") } else { ("Index", "index") },
                base.clone().borrowed(mutable),
            );
            if let Resolved::Called(element) =
                self.overloaded(self.site(expr), method, None, vec![this, index.clone()])?
            {
                return self.dereference(element);
            }
            base = self.overloaded_deref(base, mutable)?;
        }
        if self.type_of(&base).element().is_none() {
            let closed = matches!(&index, Val::Foreign(foreign) if foreign.closed);
            let index = self.quote(index)?;
            let part = self.project(base, |base| quote!(#base[#index]))?;
            return Ok(Val::Foreign(Foreign {
                ty: self.origin(expr),
                closed: part.closed && closed,
                ..part
            }));
        }
        match index {
            Val::Range(range) => self.subslice(base, &range).map(Val::View),
            index => {
                let index = self.index_value(index)?;
                self.element(base, index).map(Val::Place)
            }
        }
    }

    /// Takes a constant that is used as a sequence to be one.
    pub(super) fn as_table(&mut self, val: Val<'a>) -> Val<'a> {
        if !self.types.is_unknown(&self.type_of(&val)) {
            return val;
        }
        let ty = Ty::Slice(Rc::new(self.types.unseen()));
        match val {
            Val::Foreign(Foreign { code, closed: true, .. }) => {
                Val::Place(self.constant_zone(quote!(&#code), ty))
            }
            Val::Place(place)
                if let Some(length) =
                    self.copied_constants.get(&place.zone).filter(|_| place.path.is_empty()) =>
            {
                let array = Ty::Array(Rc::new(ty.element_or_unknown()), Length::Expr(length.clone()));
                self.types.unify(&self.place_ty(&place), &array);
                Val::Place(place)
            }
            Val::Place(place) if matches!(self.b.zone(place.zone).kind, crate::ir::ZoneKind::Constant(_)) => {
                self.types.unify(&self.place_ty(&place), &ty);
                Val::Place(place)
            }
            val => val,
        }
    }

    fn range(&mut self, range: &'a syn::ExprRange) -> Lowered<Val<'a>> {
        let ty = self.types.fresh(Kind::Any);
        let mut bound = |bound: &'a Option<Box<Expr>>| {
            let Some(bound) = bound else { return Ok(None) };
            let val = self.expr(bound)?;
            let val = self.autoderef(val)?;
            if self.type_of(&val).is_opaque() {
                return self.expected("a range of integers");
            }
            self.scalar(val, &ty).map(Some)
        };
        let (start, end) = (bound(&range.start)?, bound(&range.end)?);
        Ok(Val::Range(Range { start, end, inclusive: matches!(range.limits, syn::RangeLimits::Closed(_)) }))
    }

    /// `[a, b, c]` or `vec![a, b, c]`.
    pub(super) fn list<T>(
        &mut self,
        node: &T,
        items: impl Iterator<Item = &'a Expr>,
        growable: bool,
    ) -> Lowered<Val<'a>> {
        let items = self.operands(items)?;
        self.list_of(node, items, growable)
    }

    pub(super) fn list_of<T>(&mut self, node: &T, items: Vec<Val<'a>>, growable: bool) -> Lowered<Val<'a>> {
        let element = Rc::new(self.types.fresh(Kind::Any));
        // References to sequences of different types become slices.
        let references =
            items.iter().map(|item| self.type_of(item)).filter(|ty| matches!(ty, Ty::Ref(..))).collect();
        self.common_type(references).map(|common| self.types.unify(&element, &common));
        let items = items.into_iter().map(|item| self.coerce(item, &element)).collect::<Lowered<Vec<_>>>()?;
        let ty = if growable { Ty::Vec(element) } else { Ty::Array(element, Length::Known(items.len())) };
        self.expect_plain(node, &ty)?;
        let place = self.temporary(ty);
        if growable {
            let len = self.b.usize(items.len());
            self.set_len(&place, len);
        }
        for (k, item) in items.into_iter().enumerate() {
            let index = self.b.usize(k);
            self.assign(Val::Place(place.then(Step::Index(index))), item)?;
        }
        Ok(Val::Temp(place))
    }

    /// `[element; N]`, or `vec![element; len]`.
    pub(super) fn repeated(
        &mut self,
        ty: Ty,
        element: Val<'a>,
        len: Option<crate::ir::Value>,
    ) -> Lowered<Val<'a>> {
        let place: Place = self.temporary(ty);
        if let Some(len) = len {
            self.set_len(&place, len);
        }
        if !self.is_zero(&element) {
            let view = self.view(Val::Place(place.clone()))?;
            self.fill(&view, element)?;
        }
        Ok(Val::Temp(place))
    }

    /// Whether `val` is what new memory holds anyway.
    pub(super) fn is_zero(&self, val: &Val) -> bool {
        let Val::Value(value) = val else { return false };
        match self.b.constant(*value) {
            Some(Const::Digits(digits)) => digits.chars().all(|c| c == '0' || c == '.'),
            Some(Const::Int(0) | Const::Bool(false)) => true,
            _ => false,
        }
    }

    /// Appends a panic, or another call that does not return.
    pub(super) fn diverge<T>(&mut self, code: proc_macro2::TokenStream) -> Lowered<T> {
        self.paste_values(code, &[], Pasted::new(Reach::Diverges, ""));
        Err(Stop::Diverged)
    }
}

/// Whether a constructor takes nothing.
fn is_fieldless(ty: &Ty, variant: Option<usize>) -> bool {
    let contents =
        variant.map_or(ty.clone(), |variant| ty.project(Step::Field(variant as u32)).element_or_unknown());
    contents.fields().is_some_and(|fields| fields.is_empty())
}

/// The type of `f64::MAX`, `std::f32::consts::PI`, `usize::BITS` and their like.
fn primitive_constant(names: &[String]) -> Option<Ty> {
    let (name, prefix) = names.split_last()?;
    let owner = prefix.iter().rev().find(|owner| *owner != "consts").and_then(|owner| Ty::named(owner))?;
    match name.as_str() {
        "BITS" | "RADIX" | "MANTISSA_DIGITS" | "DIGITS" => Some(Ty::U32),
        "MIN_EXP" | "MAX_EXP" | "MIN_10_EXP" | "MAX_10_EXP" => Some(Ty::I32),
        _ => name.starts_with(char::is_uppercase).then_some(owner),
    }
}
