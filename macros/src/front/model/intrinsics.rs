//! What only models can do: the functions `model::..`, and arithmetic on constants as they are lowered.

use crate::front::call::explicit_generics;
use crate::front::infer::Kind;
use crate::front::spelling::last_name;
use crate::front::val::Val;
use crate::front::{Lower, Lowered};
use crate::ir::{Binary, Check, Const, Length, Op, Step, Ty, Value, methods};

impl<'a> Lower<'a> {
    pub(in crate::front) fn intrinsic(&mut self, path: &syn::Path, args: &[Val<'a>]) -> Lowered<Val<'a>> {
        let name = &*last_name(path);
        match (name, args) {
            // Zeros of a shape, which a closure then fills.
            ("build", [shape, fill])
                if let [syn::GenericArgument::Type(ty)] = explicit_generics(path)[..] =>
            {
                let (ty, mut extents) = (self.convert(ty), Vec::new());
                self.extents_of(shape.clone(), &mut extents)?;
                let grid = self.temporary(ty);
                self.b.effect(Op::Reshape, &extents, vec![grid.clone()]);
                self.apply_function(fill, vec![Val::Place(grid.clone()).borrowed(true)])?;
                return Ok(Val::Temp(grid));
            }
            ("check_index", [_, _]) | ("check_range", [_, _, _]) => {
                let args =
                    args.iter().map(|arg| self.index_value(arg.clone())).collect::<Lowered<Vec<_>>>()?;
                self.check(if name == "check_index" { Check::Index } else { Check::Range }, &args);
            }
            // The value of one float, with the derivatives of another that equals it but for rounding.
            ("tied", [exact, model]) => {
                let ty = self.types.fresh(Kind::Float);
                let (model, exact) = (self.scalar(model.clone(), &ty)?, self.scalar(exact.clone(), &ty)?);
                let args =
                    [self.b.op(Op::Detach, &[exact]), model, self.b.intern(Const::Digits("1.0".into()), ty)];
                return Ok(Val::Value(self.b.op(Op::Method(methods::known(&Ty::F64, "with_slope")), &args)));
            }
            ("unrolled", [count, body]) => {
                let count = self.index_value(count.clone())?;
                let Some(count) = self.b.as_int(count) else {
                    return self.unsupported(
                        "the number of this array's axes is not known here; write out its type",
                    );
                };
                for position in 0..count {
                    let position = Val::Value(self.b.int(position, Ty::USIZE));
                    self.apply_function(body, vec![position])?;
                }
            }
            ("each", [Val::Tuple(parts), body]) => {
                for part in parts {
                    self.apply_function(body, vec![part.clone().borrowed(false)])?;
                }
            }
            ("unlikely", []) => _ = self.b.effect(Op::Unlikely, &[], Vec::new()),
            _ => {
                return self
                    .unsupported(format!("models have no function `model::{name}` of these arguments"));
            }
        }
        Ok(Val::UNIT)
    }

    fn extents_of(&mut self, shape: Val<'a>, extents: &mut Vec<Value>) -> Lowered<()> {
        match (self.type_of(&shape), shape) {
            (_, Val::Tuple(parts)) => parts.into_iter().try_for_each(|part| self.extents_of(part, extents)),
            (Ty::Array(_, Length::Known(rank)), Val::Place(array) | Val::Temp(array)) => (0..rank)
                .try_for_each(|axis| {
                    let extent = Val::Place(array.then(Step::Index(self.b.usize(axis))));
                    self.extents_of(extent, extents)
                }),
            (_, extent) => self.index_value(extent).map(|extent| extents.push(extent)),
        }
    }

    /// The result of an operation on sizes that are known.
    pub(in crate::front) fn folded_in_model(&mut self, binary: Binary, [a, b]: [Value; 2]) -> Option<Value> {
        if !self.is_in_model() || self.types.shallow(self.b.ty(a)) != Ty::USIZE {
            return None;
        }
        let (x, y) = self.b.as_int(a).zip(self.b.as_int(b))?;
        let int = match binary {
            Binary::Add => x + y,
            Binary::Sub if x >= y => x - y,
            Binary::Mul => x.checked_mul(y)?,
            Binary::Lt => return Some(self.b.bool(x < y)),
            Binary::Le => return Some(self.b.bool(x <= y)),
            Binary::Gt => return Some(self.b.bool(x > y)),
            Binary::Eq => return Some(self.b.bool(x == y)),
            _ => return None,
        };
        Some(self.b.usize(usize::try_from(int).ok()?))
    }
}
