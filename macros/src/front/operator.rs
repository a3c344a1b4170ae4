//! Operators and casts.
//!
//! An operand of unknown type is taken to have the type of the other one. The emitted code has rustc check that.

use super::expr::span_of;
use super::foreign::{Foreign, Pasted};
use super::infer::Kind;
use super::signature::convert as convert_type;
use super::val::Val;
use super::verbatim::is_compound_assignment;
use super::{Lower, Lowered};
use crate::ir::{Binary, Const, Op, Reach, Ty, Use, Value};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, UnOp};

const OVERLOADED: &str = "cannot differentiate this operator: its operands are not plain numbers";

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
            if self.types.is_scalar(&ty) {
                left = self.read(left)?;
            }
            let right = self.expr(&link.right)?;
            self.b.span = link.op.span();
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
        let closed = is_closed(&left) && is_closed(&right);
        let mut side =
            |val| if binary.is_comparison() { self.quote_place(val, Use::Read) } else { self.quote(val) };
        let (left, right) = (side(left)?, side(right)?);
        let (code, ty) = (
            quote!((#left #operator #right)),
            if binary.is_comparison() { Ty::Bool } else { self.origin(expr) },
        );
        Ok(if closed {
            Val::Foreign(Foreign::constant(code, ty))
        } else {
            self.paste(code, ty, Pasted::local(OVERLOADED))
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
        let may_panic = binary.can_fail() && !self.types.is_float(&ty);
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
        let target = self.expr(&expr.left)?;
        if !matches!(target, Val::Foreign(_)) && self.are_numbers(&target, &right)? {
            let result =
                self.arithmetic(convert(&expr.op).expect("not a short circuit"), target.clone(), right)?;
            self.assign(target, Val::Value(result))?;
        } else {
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
        match self.deref(&operand)? {
            Some((_, target)) => Ok(target),
            None if self.is_foreign(&operand) => {
                Ok(self.project(operand, |reference| quote!((*#reference)))?.into())
            }
            // A reference of unknown type that an operator has already taken for a number.
            None if self.types.is_scalar(&self.type_of(&operand)) => Ok(operand),
            None => self.unsupported("cannot differentiate this dereference; borrow a slice with `&v[..]`"),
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
        let operand = self.autoderef(operand)?;
        let ty = self.type_of(&operand);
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
        let is_literal = matches!(super::signature::peel(&expr.expr), Expr::Lit(_));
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
        let (operand, target) = (self.expr(&expr.expr)?, convert_type(&expr.ty, self));
        let found = self.type_of(&operand);
        if matches!(target, Ty::Ref(..)) {
            return self.coerce(operand, &target);
        }
        if !self.types.is_scalar(&target) {
            let (operand, ty) = (self.quote(operand)?, &expr.ty);
            let complaint = "cannot differentiate this cast; cast to `f32` or `f64`";
            return Ok(self.paste(quote!((#operand as #ty)), target, Pasted::new(Reach::Local, complaint)));
        }
        // A literal takes the type that it is cast to, where it can.
        if matches!(super::signature::peel(&expr.expr), Expr::Lit(_)) && self.types.kind(&found).is_some() {
            self.types.unify(&found, &target);
        }
        self.b.span = span_of(&expr.expr);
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
                    _ => return self.unsupported("cannot differentiate this conversion"),
                }
            }
        };
        Ok(Val::Value(self.b.compute(Op::Cast, &[value], Vec::new(), target)))
    }
}
