//! Blocks, branches and exits.

use super::infer::Kind;
use super::spelling::peel;
use super::unit::block_items;
use super::val::Val;
use super::{Lower, Lowered, Stop, alternatives};
use crate::ir::{Label, Op, Region, Ty, Value, Zone, ZoneKind};
use std::rc::Rc;
use syn::{Block, Expr, Pat, Stmt};

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Return,
    Break,
    Continue,
    /// A `break` that must name its label.
    BreakBlock,
}

/// Where an exit can lead.
#[derive(Clone)]
pub struct Target<'a> {
    exit: Exit,
    name: Option<&'a syn::Label>,
    label: Label,
    ty: Ty,
    /// Receives the value, once there is an exit.
    slot: Option<Val<'a>>,
}

/// `None` if control never gets there.
fn reached<T>(lowered: Lowered<T>) -> Lowered<Option<T>> {
    match lowered {
        Err(Stop::Diverged) => Ok(None),
        other => other.map(Some),
    }
}

impl<'a> Lower<'a> {
    /// Lowers `body` into a region of its own.
    pub(super) fn region<T>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<(Region, Option<T>)> {
        let owned = self.owned.len();
        self.b.open();
        let lowered = body(self);
        self.owned.truncate(owned);
        let region = self.b.close(Vec::new(), Vec::new());
        Ok((region, reached(lowered)?))
    }

    /// Runs `body`, then drops the foreign values that it made and that its result does not need.
    pub(super) fn dropping(&mut self, body: impl FnOnce(&mut Self) -> Lowered<Val<'a>>) -> Lowered<Val<'a>> {
        let (start, outer) = (self.b.insts().len(), self.owned.len());
        let val = body(self)?;
        // An iterator's code may use any of them.
        if matches!(val, Val::Iter(_)) {
            return Ok(val);
        }
        let mut needed = Vec::new();
        val.zones(&mut needed);
        let (kept, dropped): (Vec<Zone>, Vec<Zone>) =
            self.owned.split_off(outer).into_iter().partition(|zone| needed.contains(zone));
        self.owned.extend(kept);
        if !dropped.is_empty() {
            let dropped: Rc<[Zone]> = dropped.into();
            let enter = self.b.make(Op::Enter(dropped.clone()), &[], Vec::new());
            self.b.insts().insert(start, enter);
            self.b.effect(Op::Leave(dropped), &[], Vec::new());
        }
        Ok(val)
    }

    pub(super) fn block(&mut self, block: &'a Block) -> Lowered<Val<'a>> {
        let outer_names = self.frame.names.clone();
        for item in block_items(block) {
            let names = Rc::make_mut(&mut self.frame.names);
            names.declare(item, true);
            if let syn::Item::Fn(function) = item {
                names
                    .functions
                    .extend(self.unit.id_of(function).map(|id| (function.sig.ident.to_string(), id)));
            }
        }
        let val = self.with_variables(|lower| lower.dropping(|lower| lower.statements(&block.stmts)));
        self.frame.names = outer_names;
        val
    }

    fn statements(&mut self, statements: &'a [Stmt]) -> Lowered<Val<'a>> {
        for (position, statement) in statements.iter().enumerate() {
            let is_last = position + 1 == statements.len();
            match statement {
                Stmt::Item(_) => {}
                // A stray `;`.
                Stmt::Expr(Expr::Verbatim(tokens), _) if tokens.is_empty() => {}
                Stmt::Local(local) => self.let_statement(local)?,
                Stmt::Expr(expr, None) if is_last => return self.rvalue(expr),
                Stmt::Macro(mac) if is_last && mac.semi_token.is_none() => return self.macro_call(&mac.mac),
                Stmt::Expr(expr, _) => _ = self.dropping(|lower| lower.rvalue(expr).map(|_| Val::UNIT))?,
                Stmt::Macro(mac) => {
                    _ = self.dropping(|lower| lower.macro_call(&mac.mac).map(|_| Val::UNIT))?
                }
            }
        }
        Ok(Val::UNIT)
    }

    fn let_statement(&mut self, local: &'a syn::Local) -> Lowered<()> {
        self.locate(local.let_token.span);
        let (pattern, ty) = match &local.pat {
            Pat::Type(typed) => (&*typed.pat, Some(self.convert(&typed.ty))),
            pattern => (pattern, None),
        };
        let Some(init) = &local.init else { return self.declare_unset(pattern, ty) };
        let val = self.dropping(|lower| {
            let val = lower.expr(&init.expr)?;
            match (&ty, pattern) {
                (Some(ty), _) => lower.coerce(val, ty),
                (None, Pat::Ident(binding)) if binding.by_ref.is_none() && binding.subpat.is_none() => {
                    lower.read(val)
                }
                (None, _) => Ok(val),
            }
        })?;
        if let Some((_, otherwise)) = &init.diverge {
            let matches = self.test(pattern, &val)?;
            self.branch(matches, |lower, side| {
                if side { Ok(Val::UNIT) } else { lower.expr(otherwise).and(Err(Stop::Diverged)) }
            })?;
        }
        self.bind(pattern, val, init.diverge.is_some())
    }

    /// `let x;`
    fn declare_unset(&mut self, pattern: &'a Pat, ty: Option<Ty>) -> Lowered<()> {
        match (pattern, ty) {
            (Pat::Ident(binding), ty) => {
                let ty = ty.unwrap_or_else(|| self.learnt(binding));
                self.doubts.slots.push(ty.clone());
                let slot = self.slot(&ty, &ZoneKind::Local);
                self.declare_slot(&slot);
                self.declare(&binding.ident, slot);
                Ok(())
            }
            (Pat::Tuple(tuple), None) => {
                tuple.elems.iter().try_for_each(|field| self.declare_unset(field, None))
            }
            (Pat::Tuple(tuple), Some(Ty::Tuple(types))) => tuple
                .elems
                .iter()
                .zip(types.iter())
                .try_for_each(|(field, ty)| self.declare_unset(field, Some(ty.clone()))),
            _ => self.unsupported("cannot differentiate this declaration; give it a value"),
        }
    }

    /// Appends an `If`, and merges the values of its arms.
    pub(super) fn branch(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Lowered<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        // The other arm need not make sense for these types.
        if let Some(side) = self.b.as_bool(condition).filter(|_| self.is_in_model()) {
            return arm(self, side).and_then(|val| self.read(val));
        }
        let span = self.b.span;
        let mut side = |side| self.region(|lower| arm(lower, side).and_then(|val| lower.read(val)));
        let mut arms = [side(true)?, side(false)?];
        let mut types: Vec<_> =
            arms.iter().filter_map(|(_, val)| Some(self.type_of(val.as_ref()?))).collect();
        // An arm without a value, beside one with a value, ends in a call that does not return.
        if types.iter().any(|ty| !ty.is_unit() && !self.types.is_unknown(ty)) {
            arms.iter_mut().for_each(|(_, val)| {
                _ = val.take_if(|val| matches!(val, Val::Tuple(fields) if fields.is_empty()))
            });
            types.retain(|ty| !ty.is_unit());
        }
        let slot = self.common_type(types).map(|ty| self.slot(&ty, &ZoneKind::Local));
        let mut regions = Vec::new();
        for (region, val) in arms {
            self.b.reopen(region);
            let assigned = slot.clone().zip(val).map_or(Ok(()), |(slot, val)| self.deliver(slot, val));
            regions.push(self.b.close(Vec::new(), Vec::new()));
            assigned?;
        }
        self.b.span = span;
        slot.iter().for_each(|slot| self.declare_slot(slot));
        self.b.nest(Op::If, &[condition], regions);
        self.drain(slot.ok_or(Stop::Diverged)?)
    }

    /// Appends `body` for when `condition` is `truth`.
    pub(super) fn when(
        &mut self,
        condition: Value,
        truth: bool,
        mut body: impl FnMut(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        self.branch(condition, |lower, side| {
            if side == truth { body(lower) } else { Ok(()) }.map(|()| Val::UNIT)
        })
        .map(drop)
    }

    /// Lowers `body`, which may [`escape`](Self::escape) to its end.
    pub(super) fn escapable(&mut self, body: impl FnOnce(&mut Self, Label) -> Lowered<()>) -> Lowered<()> {
        let label = Label(self.next_number());
        let (region, _) = self.region(|lower| body(lower, label))?;
        self.b.nest(Op::Block(label), &[], vec![region]);
        Ok(())
    }

    pub(super) fn escape<T>(&mut self, label: Label) -> Lowered<T> {
        self.b.effect(Op::Exit(label), &[], Vec::new());
        Err(Stop::Diverged)
    }

    /// The type that `return` takes here.
    pub(super) fn return_type(&self) -> Ty {
        let target = self.frame.targets.iter().rfind(|target| target.exit == Exit::Return);
        target.map_or(Ty::UNKNOWN, |target| self.types.shallow(&target.ty))
    }

    /// The type that the values of all arms convert to.
    pub(super) fn common_type(&mut self, types: Vec<Ty>) -> Option<Ty> {
        types.into_iter().reduce(|a, b| match (self.types.deep(&a), self.types.deep(&b)) {
            (Ty::Ref(first, a), Ty::Ref(second, b))
                if a != b
                    && a.element().is_some()
                    && b.element().is_some()
                    && !matches!((&*a, &*b), (Ty::Vec(_), Ty::Vec(_))) =>
            {
                Ty::Ref(first && second, Rc::new(Ty::Slice(Rc::new(a.element_or_unknown()))))
            }
            (a, b) => {
                if !self.types.is_unknown(&a) && !self.types.is_unknown(&b) {
                    self.types.unify(&a, &b);
                }
                let is_vague = self.types.is_unknown(&a) || a.is_opaque() && matches!(b, Ty::Fallible(..));
                if is_vague || b.is_opaque() && !matches!(a, Ty::Fallible(..)) { b } else { a }
            }
        })
    }

    /// Hands the value of an arm or an exit to its slot.
    pub(super) fn deliver(&mut self, slot: Val<'a>, val: Val<'a>) -> Lowered<()> {
        if self.type_of(&slot).is_unit() { Ok(()) } else { self.assign(slot, val) }
    }

    /// Lowers `then` where `condition` holds, which may bind variables, and else `otherwise`.
    pub(super) fn conditional(
        &mut self,
        condition: &'a Expr,
        then: &mut dyn FnMut(&mut Self) -> Lowered<Val<'a>>,
        otherwise: &mut dyn FnMut(&mut Self) -> Lowered<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        match peel(condition) {
            Expr::Let(test) => {
                let val = self.expr(&test.expr)?;
                let matches = self.test(&test.pat, &val)?;
                self.branch(matches, |lower, side| {
                    if !side {
                        return otherwise(lower);
                    }
                    lower.with_variables(|lower| {
                        lower.bind(&test.pat, val.clone(), true).and_then(|()| then(lower))
                    })
                })
            }
            Expr::Binary(chain) if binds_variables(condition) => {
                let otherwise = std::cell::RefCell::new(otherwise);
                // The `else` of a later link must not see the variables of an earlier one.
                let outer = self.frame.variables.clone();
                let mut unbound = |lower: &mut Self| {
                    let inner = std::mem::replace(&mut lower.frame.variables, outer.clone());
                    let val = otherwise.borrow_mut()(lower);
                    lower.frame.variables = inner;
                    val
                };
                self.conditional(
                    &chain.left,
                    &mut |lower| lower.conditional(&chain.right, then, &mut unbound),
                    &mut |lower| otherwise.borrow_mut()(lower),
                )
            }
            _ => {
                let holds = self.dropping(|lower| lower.scalar_expr(condition, &Ty::Bool).map(Val::Value))?;
                let holds = self.scalar(holds, &Ty::Bool)?;
                self.branch(holds, |lower, side| if side { then(lower) } else { otherwise(lower) })
            }
        }
    }

    pub(super) fn if_else(&mut self, expr: &'a syn::ExprIf) -> Lowered<Val<'a>> {
        match &expr.else_branch {
            Some((_, otherwise)) => {
                self.conditional(&expr.cond, &mut |lower| lower.block(&expr.then_branch), &mut |lower| {
                    lower.expr(otherwise)
                })
            }
            None => self.conditional(
                &expr.cond,
                &mut |lower| lower.block(&expr.then_branch).map(|_| Val::UNIT),
                &mut |_| Ok(Val::UNIT),
            ),
        }
    }

    pub(super) fn match_arms(&mut self, expr: &'a syn::ExprMatch) -> Lowered<Val<'a>> {
        if expr.arms.len() > super::NESTING_LIMIT {
            return self.unsupported(format!(
                "cannot differentiate a `match` of more than {} arms; use a table",
                super::NESTING_LIMIT
            ));
        }
        let val = self.expr(&expr.expr)?;
        let mut arms = Vec::new();
        for arm in &expr.arms {
            let Pat::Guard(guarded) = &arm.pat else {
                arms.push((&arm.pat, None, &*arm.body));
                continue;
            };
            let patterns = self.unit.alternatives(&guarded.pat);
            if patterns.len() > alternatives::LIMIT {
                return self.unsupported(format!(
                    "cannot differentiate a guard on more than {} alternatives that may overlap; test them in the guard",
                    alternatives::LIMIT
                ));
            }
            arms.extend(patterns.iter().map(|pattern| (pattern, Some(&*guarded.guard), &*arm.body)));
        }
        self.arms(&arms, &val)
    }

    /// Each has a pattern, perhaps a guard, and a body.
    fn arms(&mut self, arms: &[(&'a Pat, Option<&'a Expr>, &'a Expr)], val: &Val<'a>) -> Lowered<Val<'a>> {
        let Some((&(pattern, guard, body), rest)) = arms.split_first() else {
            return self.diverge(quote::quote!(::core::unreachable!()));
        };
        let bound = |lower: &mut Self| {
            lower.with_variables(|lower| {
                lower.bind(pattern, val.clone(), true).and_then(|()| lower.rvalue(body))
            })
        };
        if rest.is_empty() && guard.is_none() {
            return bound(self);
        }
        let mut matches = self.test(pattern, val)?;
        if let Some(guard) = guard {
            let passes = self.branch(matches, |lower, side| {
                if !side {
                    return Ok(Val::Value(lower.b.bool(false)));
                }
                lower.with_variables(|lower| {
                    lower.peek(pattern, val.clone()).and_then(|()| lower.rvalue(guard))
                })
            })?;
            matches = self.scalar(passes, &Ty::Bool)?;
        }
        self.branch(matches, |lower, side| if side { bound(lower) } else { lower.arms(rest, val) })
    }

    /// Lowers `body` as the target of one kind of exit, whose values have type `ty`.
    pub(super) fn target(
        &mut self,
        exit: Exit,
        name: Option<&'a syn::Label>,
        ty: Ty,
        body: impl FnOnce(&mut Self) -> Lowered<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let label = Label(self.next_number());
        self.frame.targets.push(Target { exit, name, label, ty: ty.clone(), slot: None });
        self.b.open();
        let mut val =
            body(self).and_then(|val| if ty.is_unit() { Ok(Val::UNIT) } else { self.coerce(val, &ty) });
        let slot = self.frame.targets.pop().and_then(|target| target.slot);
        if let Some(slot) = &slot {
            val = val.and_then(|val| self.deliver(slot.clone(), val)).map(|()| Val::UNIT);
        }
        let region = self.b.close(Vec::new(), Vec::new());
        let Some(slot) = slot else {
            self.b.insts().extend(region.insts);
            return val;
        };
        reached(val)?;
        self.declare_slot(&slot);
        self.b.nest(Op::Block(label), &[], vec![region]);
        self.drain(slot)
    }

    pub(super) fn exit(
        &mut self,
        fits: impl Fn(Exit) -> bool,
        name: Option<&syn::Lifetime>,
        val: Val<'a>,
    ) -> Lowered<Val<'a>> {
        let is_named = |target: &Target| {
            name.is_none_or(|name| target.name.is_some_and(|label| label.name.ident == name.ident))
        };
        let Some(position) =
            self.frame.targets.iter().rposition(|target| fits(target.exit) && is_named(target))
        else {
            return self.expected("a loop or a label to leave");
        };
        let Target { label, ty, slot, .. } = &self.frame.targets[position];
        let (label, ty, slot) = (*label, ty.clone(), slot.clone());
        let val = if ty.is_unit() { Val::UNIT } else { self.coerce(val, &ty)? };
        let slot = slot.unwrap_or_else(|| self.slot(&ty, &ZoneKind::Outcome));
        self.frame.targets[position].slot = Some(slot.clone());
        self.deliver(slot, val)?;
        self.escape(label)
    }

    pub(super) fn break_to(
        &mut self,
        name: Option<&syn::Lifetime>,
        value: Option<&'a Expr>,
    ) -> Lowered<Val<'a>> {
        let val = value.map_or(Ok(Val::UNIT), |value| self.expr(value))?;
        self.exit(|exit| exit == Exit::Break || exit == Exit::BreakBlock && name.is_some(), name, val)
    }

    pub(super) fn continue_to(&mut self, name: Option<&syn::Lifetime>) -> Lowered<Val<'a>> {
        self.exit(|exit| exit == Exit::Continue, name, Val::UNIT)
    }

    pub(super) fn return_with(&mut self, value: Option<&'a Expr>) -> Lowered<Val<'a>> {
        let val = value.map_or(Ok(Val::UNIT), |value| self.expr(value))?;
        self.exit(|exit| exit == Exit::Return, None, val)
    }

    pub(super) fn labelled_block(&mut self, expr: &'a syn::ExprBlock) -> Lowered<Val<'a>> {
        let Some(name) = &expr.label else { return self.block(&expr.block) };
        let ty = self.types.fresh(Kind::Any);
        self.target(Exit::BreakBlock, Some(name), ty, |lower| lower.block(&expr.block))
    }
}

/// Whether a condition is a chain with a `let` in it.
fn binds_variables(condition: &Expr) -> bool {
    match condition {
        Expr::Let(_) => true,
        Expr::Binary(chain) => {
            matches!(chain.op, syn::BinOp::And(_))
                && (binds_variables(&chain.right) || binds_variables(&chain.left))
        }
        _ => false,
    }
}
