//! Operators and casts.
//!
//! An operand of unknown type is taken to have the type of the other one. The emitted code has rustc check that.

use super::call::Declined;
use super::expr::span_of;
use super::foreign::{Foreign, Pasted};
use super::infer::Kind;
use super::resolve::Resolved;
use super::val::Val;
use super::verbatim::is_compound_assignment;
use super::{Lower, Lowered};
use crate::ir::{Binary, Const, Op, Reach, Ty, Use, Value};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, UnOp};

const OVERLOADED: &str = "cannot differentiate this operator: put `#[differentiate]` on its `impl`, and `#[derive(Differentiable)]` on its types";

/// The operation of an operator or of its compound assignment. `None` for `&&` and `||`.
pub fn convert(op: &BinOp) -> Option<Binary> {
    Some(match op {
        BinOp::Add(_) | BinOp::AddAssign(_) => Binary::Add,
        BinOp::Sub(_) | BinOp::SubAssign(_) => Binary::Sub,
        BinOp::Mul(_) | BinOp::MulAssign(_) => Binary::Mul,
        BinOp::Div(_) | BinOp::DivAssign(_) => Binary::Div,
        BinOp::Rem(_) | BinOp::RemAssign(_) => Binary::Rem,
        BinOp::BitAnd(_) | BinOp::BitAndAssign(_) => Binary::And,
        BinOp::BitOr(_) | BinOp::BitOrAssign(_) => Binary::Or,
        BinOp::BitXor(_) | BinOp::BitXorAssign(_) => Binary::Xor,
        BinOp::Shl(_) | BinOp::ShlAssign(_) => Binary::Shl,
        BinOp::Shr(_) | BinOp::ShrAssign(_) => Binary::Shr,
        BinOp::Lt(_) => Binary::Lt,
        BinOp::Le(_) => Binary::Le,
        BinOp::Gt(_) => Binary::Gt,
        BinOp::Ge(_) => Binary::Ge,
        BinOp::Eq(_) => Binary::Eq,
        BinOp::Ne(_) => Binary::Ne,
        _ => return None,
    })
}

/// The trait and the method of an operator. `suffix` is "Assign" for its compound assignment.
fn overload(binary: Binary, suffix: &str) -> (String, String) {
    let bit = if matches!(binary, Binary::And | Binary::Or | Binary::Xor) { "Bit" } else { "" };
    let name = format!("{bit}{binary:?}");
    (
        format!("{name}{suffix}"),
        format!("{name}{}{suffix}", if suffix.is_empty() { "" } else { "_" }).to_lowercase(),
    )
}

fn is_closed(val: &Val) -> bool {
    matches!(val, Val::Foreign(foreign) if foreign.closed)
}

impl<'a> Lower<'a> {
    /// Lowers `a + b + c + ..` in a loop, since a long sum is a deep tree.
    pub(super) fn binary_chain(&mut self, outermost: &'a syn::ExprBinary) -> Lowered<Val<'a>> {
        match outermost.op {
            BinOp::And(_) | BinOp::Or(_) => return self.short_circuit(outermost),
            _ if is_compound_assignment(&outermost.op) => return self.compound_assign(outermost),
            _ => {}
        }
        let mut chain = vec![outermost];
        while let Expr::Binary(inner) = &*chain[chain.len() - 1].left
            && convert(&inner.op).is_some()
        {
            chain.push(inner);
        }
        let mut left = self.expr(&chain[chain.len() - 1].left)?;
        for link in chain.into_iter().rev() {
            // The right operand may change the variable on the left.
            let ty = self.type_of(&left);
            if self.types.is_scalar(&ty)
                || ty.record().is_some() && convert(&link.op).is_some_and(|binary| !binary.is_comparison())
            {
                left = self.read(left)?;
            }
            let right = self.expr(&link.right)?;
            self.locate(link.op.span());
            left = self.apply(link, left, right)?;
        }
        Ok(left)
    }

    /// Whether the operands are numbers, or one is and the other can be taken for one.
    fn are_numbers(&mut self, left: &Val<'a>, right: &Val<'a>) -> Lowered<bool> {
        let [a, b] = [left, right].map(|val| {
            let mut ty = self.type_of(val);
            while let Ty::Ref(_, target) = &ty {
                ty = self.types.shallow(target);
            }
            ty
        });
        let (scalar, unknown) = (|ty| self.types.is_scalar(ty), |ty| self.types.is_unknown(ty));
        if unknown(&a) && unknown(&b) {
            self.doubts.missed.extend([a, b]);
            return Ok(false);
        }
        Ok((scalar(&a) || unknown(&a)) && (scalar(&b) || unknown(&b)))
    }

    fn apply(&mut self, expr: &'a syn::ExprBinary, left: Val<'a>, right: Val<'a>) -> Lowered<Val<'a>> {
        let (operator, binary) = (&expr.op, convert(&expr.op).expect("not a short circuit"));
        if self.are_numbers(&left, &right)? {
            return self.arithmetic(binary, left, right).map(Val::Value);
        }
        let (of_trait, name) = overload(binary, "");
        let declined = match self.overloaded(
            self.site(expr),
            (&of_trait, &name),
            None,
            vec![left.clone(), right.clone()],
        )? {
            Resolved::Called(val) => return Ok(val),
            Resolved::Declined(declined) => declined,
            Resolved::Unknown => Declined::default(),
        };
        let closed = is_closed(&left) && is_closed(&right);
        let mut side =
            |val| if binary.is_comparison() { self.quote_place(val, Use::Read) } else { self.quote(val) };
        let (left, right) = (side(left)?, side(right)?);
        let (code, ty) = (
            quote!((#left #operator #right)),
            if binary.is_comparison() {
                Ty::Bool
            } else {
                declined.result.unwrap_or_else(|| self.origin(expr))
            },
        );
        Ok(if closed {
            Val::Foreign(Foreign::constant(code, ty))
        } else {
            self.paste(code, ty, Pasted::local(declined.complaint.as_deref().unwrap_or(OVERLOADED)))
        })
    }

    pub(super) fn arithmetic(&mut self, binary: Binary, left: Val<'a>, right: Val<'a>) -> Lowered<Value> {
        let shifts = matches!(binary, Binary::Shl | Binary::Shr);
        let ty = self.types.fresh(if shifts { Kind::Int } else { Kind::Any });
        // The known operand goes first, so that a constant is read with its type.
        for val in [&left, &right].into_iter().take(if shifts { 1 } else { 2 }) {
            let val = self.autoderef(val.clone())?;
            if !self.is_foreign(&val) {
                self.unify(&self.type_of(&val), &ty)?;
            }
        }
        let right_ty = if shifts { self.types.fresh(Kind::Int) } else { ty.clone() };
        let args = [self.scalar(left, &ty)?, self.scalar(right, &right_ty)?];
        if let Some(known) = self.folded_in_model(binary, args) {
            return Ok(known);
        }
        let is_index = self.is_in_model() && self.types.shallow(&ty) == Ty::USIZE;
        let may_panic = binary.can_fail() && !self.types.is_float(&ty) && !is_index;
        let result = self.b.compute(
            Op::Binary(binary),
            &args,
            Vec::new(),
            if binary.is_comparison() { Ty::Bool } else { ty },
        );
        self.b.last_may_panic(may_panic);
        Ok(result)
    }

    fn compound_assign(&mut self, expr: &'a syn::ExprBinary) -> Lowered<Val<'a>> {
        // On numbers, Rust evaluates the right side first.
        let right = self.operand(&expr.right)?;
        let (target, binary) =
            (self.written_place(&expr.left)?, convert(&expr.op).expect("not a short circuit"));
        if !matches!(target, Val::Foreign(_)) && self.are_numbers(&target, &right)? {
            let result = self.arithmetic(binary, target.clone(), right)?;
            self.assign(target, Val::Value(result))?;
        } else {
            let ((of_trait, name), this) =
                (overload(binary, "Assign"), self.lendable(target.clone(), true)?.borrowed(true));
            self.doubts.missed.push(self.type_of(&target));
            if self.type_of(&right).record().is_some() && self.types.is_unknown(&self.type_of(&target)) {
                self.types.unify(&self.type_of(&target), &self.type_of(&right));
            }
            if let Resolved::Called(_) =
                self.overloaded(self.site(expr), (&of_trait, &name), None, vec![this, right.clone()])?
            {
                return Ok(Val::UNIT);
            }
            let target = self.project(target, |target| target)?;
            self.assign_foreign(&target, &expr.op.to_token_stream(), right)?;
        }
        Ok(Val::UNIT)
    }

    fn short_circuit(&mut self, expr: &'a syn::ExprBinary) -> Lowered<Val<'a>> {
        let left = self.scalar_expr(&expr.left, &Ty::Bool)?;
        let goes_on = matches!(expr.op, BinOp::And(_));
        self.branch(left, |lower, side| {
            let value = if side == goes_on {
                lower.dropping(|lower| lower.scalar_expr(&expr.right, &Ty::Bool).map(Val::Value))?
            } else {
                Val::Value(lower.b.bool(side))
            };
            Ok(value)
        })
    }

    /// `*operand`
    pub(super) fn dereference(&mut self, operand: Val<'a>) -> Lowered<Val<'a>> {
        match self.deref_step(&operand)? {
            Some(target) => Ok(target),
            None if self.type_of(&operand).record().is_some() => {
                let target = self.overloaded_deref(operand.clone(), false)?;
                if self.type_of(&target) == self.type_of(&operand) {
                    self.unsupported(OVERLOADED)
                } else {
                    Ok(target)
                }
            }
            None if self.is_foreign(&operand) => {
                Ok(self.project(operand, |reference| quote!((*#reference)))?.into())
            }
            // A reference of unknown type that an operator has already taken for a number.
            None if self.types.is_scalar(&self.type_of(&operand)) => Ok(operand),
            None => self.unsupported("cannot differentiate this dereference; borrow a slice with `&v[..]`"),
        }
    }

    /// What an annotated `Deref` makes of `val`, or else `val`.
    pub(super) fn overloaded_deref(&mut self, val: Val<'a>, mutable: bool) -> Lowered<Val<'a>> {
        let method = if mutable { ("DerefMut", "deref_mut") } else { ("Deref", "deref") };
        match self.overloaded(self.frame.context, method, None, vec![val.clone().borrowed(mutable)])? {
            Resolved::Called(target) => self.autoderef(target),
            _ => Ok(val),
        }
    }

    pub(super) fn unary(&mut self, expr: &'a syn::ExprUnary) -> Lowered<Val<'a>> {
        let (operand, operator) = (self.expr(&expr.expr)?, &expr.op);
        if let UnOp::Deref(_) = operator {
            return Ok(match self.dereference(operand)? {
                Val::Foreign(target) if self.types.is_unknown(&target.ty) => {
                    Foreign { ty: self.origin(expr), ..target }.into()
                }
                target => target,
            });
        }
        let method = if matches!(operator, UnOp::Neg(_)) { ("Neg", "neg") } else { ("Not", "not") };
        if let Resolved::Called(val) =
            self.overloaded(self.site(expr), method, None, vec![operand.clone()])?
        {
            return Ok(val);
        }
        let target = self.autoderef(operand.clone())?;
        let ty = self.type_of(&target);
        let operand = if ty.record().is_some() { operand } else { target };
        if !self.types.is_scalar(&ty) {
            self.doubts.missed.push(ty);
            let (closed, ty) = (is_closed(&operand), self.origin(expr));
            let operand = self.quote(operand)?;
            let code = quote!((#operator #operand));
            return Ok(if closed {
                Val::Foreign(Foreign::constant(code, ty))
            } else {
                self.paste(code, ty, Pasted::local(OVERLOADED))
            });
        }
        let value = self.scalar(operand, &ty)?;
        let is_literal = matches!(super::spelling::peel(&expr.expr), Expr::Lit(_));
        Ok(Val::Value(match (operator, self.b.constant(value)) {
            // `-128i8` is one literal.
            (UnOp::Neg(_), Some(&Const::Int(int))) if is_literal => self.b.int(-int, ty),
            (UnOp::Neg(_), _) => {
                let negated = self.b.op(Op::Neg, &[value]);
                self.b.last_may_panic(!self.types.is_float(&ty));
                negated
            }
            _ => self.b.op(Op::Not, &[value]),
        }))
    }

    pub(super) fn cast(&mut self, expr: &'a syn::ExprCast) -> Lowered<Val<'a>> {
        let (operand, target) = (self.expr(&expr.expr)?, self.convert(&expr.ty));
        let found = self.type_of(&operand);
        if matches!(target, Ty::Ref(..)) {
            return self.coerce(operand, &target);
        }
        if !self.types.is_scalar(&target) {
            let (operand, ty) = (self.quote(operand)?, self.scoped(expr.ty.to_token_stream()));
            let complaint = "cannot differentiate this cast; cast to `f32` or `f64`";
            return Ok(self.paste(quote!((#operand as #ty)), target, Pasted::new(Reach::Local, complaint)));
        }
        // A literal takes the type that it is cast to, where it can.
        if matches!(super::spelling::peel(&expr.expr), Expr::Lit(_)) && self.types.kind(&found).is_some() {
            self.types.unify(&found, &target);
        }
        self.locate(span_of(&expr.expr));
        self.convert_number(operand, target)
    }

    /// `as`, `From` and `Into`, from a number or a foreign value to a number.
    pub(super) fn convert_number(&mut self, operand: Val<'a>, target: Ty) -> Lowered<Val<'a>> {
        let value = match operand {
            Val::Foreign(Foreign { code, closed: true, ty, .. }) if self.types.is_unknown(&ty) => {
                self.doubts.missed.push(ty);
                return Ok(self.evaluate(Foreign::constant(quote!((#code as #target)), target)));
            }
            operand => {
                let ty = self.type_of(&operand);
                match self.read(operand)? {
                    Val::Value(value) => value,
                    Val::Temp(place) if ty.is_opaque() || self.types.is_unknown(&ty) => self.load(place),
                    _ => return self.expected("a number"),
                }
            }
        };
        Ok(Val::Value(self.b.compute(Op::Cast, &[value], Vec::new(), target)))
    }
}
