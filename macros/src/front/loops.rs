//! Loops.

use super::control::Exit;
use super::infer::Kind;
use super::val::Val;
use super::{Lower, Lowered, Stop};
use crate::ir::{Op, Region, Ty, Value, ZoneKind};
use syn::{Block, Expr};

impl<'a> Lower<'a> {
    /// Appends a loop of `count` iterations, or one that only an exit ends. `body` takes the counter.
    pub(super) fn repeat(
        &mut self,
        count: Option<Value>,
        body: impl FnOnce(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let Some(count) = count else {
            let mut region = self.iteration(body)?;
            region.yields.push(self.b.bool(true));
            self.b.nest(Op::Loop, &[], vec![region]);
            return Err(Stop::Diverged);
        };
        self.counted(Op::FOR, count, body)
    }

    /// Appends a counted loop of the kind `op`.
    pub(super) fn counted(
        &mut self,
        op: Op,
        count: Value,
        body: impl FnOnce(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        self.iteration(body).map(|region| _ = self.b.nest(op, &[count], vec![region]))
    }

    fn iteration(&mut self, body: impl FnOnce(&mut Self, Value) -> Lowered<()>) -> Lowered<Region> {
        let (counter, span) = (self.b.new_value(Ty::USIZE), self.b.span);
        let (mut region, _) = self.region(|lower| body(lower, counter))?;
        region.params.push(counter);
        self.b.span = span;
        Ok(region)
    }

    /// A checkpointed expression, as a loop that runs once.
    pub(super) fn checkpointed(&mut self, expr: &'a Expr) -> Lowered<Val<'a>> {
        let (once, unlimited, mut slot) = (self.b.usize(1), self.b.usize(usize::MAX), None);
        let body = |lower: &mut Self, _| {
            lower.b.effect(Op::Checkpoint, &[unlimited], Vec::new());
            let val = lower.rvalue(expr)?;
            let own = lower.slot(&lower.type_of(&val), &ZoneKind::Outcome);
            lower.deliver(slot.insert(own).clone(), val)
        };
        let (region, _) = self.region(|lower| lower.repeat(Some(once), body))?;
        slot.iter().for_each(|slot| self.declare_slot(slot));
        self.b.insts().extend(region.insts);
        self.drain(slot.ok_or(Stop::Diverged)?)
    }

    fn loop_body(&mut self, name: Option<&'a syn::Label>, body: &'a Block) -> Lowered<Val<'a>> {
        self.target(Exit::Continue, name, Ty::unit(), |lower| lower.block(body))
    }

    /// `while` and `loop`.
    pub(super) fn open_loop(
        &mut self,
        name: Option<&'a syn::Label>,
        condition: Option<&'a Expr>,
        body: &'a Block,
    ) -> Lowered<Val<'a>> {
        let ty = if condition.is_some() { Ty::unit() } else { self.types.fresh(Kind::Any) };
        let iteration = |lower: &mut Self, _| {
            let Some(condition) = condition else { return lower.loop_body(name, body).map(drop) };
            let mut stop = |lower: &mut Self| lower.exit(|exit| exit == Exit::Break, None, Val::UNIT);
            lower.conditional(condition, &mut |lower| lower.loop_body(name, body), &mut stop).map(drop)
        };
        self.target(Exit::Break, name, ty, |lower| lower.repeat(None, iteration).map(|()| Val::UNIT))
    }

    pub(super) fn for_loop(&mut self, expr: &'a syn::ExprForLoop) -> Lowered<Val<'a>> {
        self.note_item_pattern(&expr.expr, &expr.pat);
        let (source, name) = (self.operand(&expr.expr)?, expr.label.as_ref());
        let iter = self.iterate(self.site(expr), source)?;
        self.target(Exit::Break, name, Ty::unit(), |lower| {
            lower.drive(&iter.shape, &mut |lower, item| {
                lower.with_variables(|lower| {
                    lower
                        .bind(&expr.pat, item, false)
                        .and_then(|()| lower.loop_body(name, &expr.body))
                        .map(drop)
                })
            })?;
            Ok(Val::UNIT)
        })
    }
}
