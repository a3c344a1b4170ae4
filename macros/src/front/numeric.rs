//! The associated functions of numbers, and the vocabulary of num-traits.

use super::foreign::{FOREIGN_PART, Pasted};
use super::infer::Kind;
use super::spelling::{bounds, last_name, traits};
use super::val::Val;
use super::{Lower, Lowered};
use crate::expand::mentions::NUMERIC;
use crate::ir::methods::{self, Family};
use crate::ir::{Binary, Const, Op, Ty};
use quote::quote;
use std::f64::consts;

/// The digits of a constant that reads the same in either precision.
fn digits(name: &str) -> Option<String> {
    macro_rules! by_name {
        ($($name:ident)*) => {
            match name {
                $(stringify!($name) => consts::$name,)*
                "zero" => 0.0,
                "neg_zero" => -0.0,
                "one" => 1.0,
                "infinity" => f64::INFINITY,
                "neg_infinity" => f64::NEG_INFINITY,
                "nan" => f64::NAN,
                _ => return None,
            }
        };
    }
    let value: f64 = by_name!(E FRAC_1_PI FRAC_1_SQRT_2 FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8
        LN_10 LN_2 LOG10_E LOG2_E LOG10_2 LOG2_10 PI SQRT_2 TAU);
    Some(format!("{value:?}"))
}

impl<'a> Lower<'a> {
    /// `f64::max(a, b)`, `T::zero()`, `NumCast::from(n)` and their like. `names` is the path.
    pub(super) fn numeric_function(
        &mut self,
        path: &'a syn::ExprPath,
        names: &[&str],
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let Some((&name, prefix)) = names.split_last() else { return Ok(None) };
        let of_trait = prefix.last().copied().filter(|owner| NUMERIC.contains(owner));
        let is_function = prefix.first() == Some(&"num_traits") && prefix.len() == 1;
        let written = match (&path.qself, super::data::parent(&path.path)) {
            (Some(owner), _) => Some(self.convert(&owner.ty)),
            (None, owner) => owner.and_then(|owner| self.named_type(&owner)),
        };
        let is_generic = of_trait.is_some() && (written.is_none() || path.qself.is_some())
            || is_function
            || self.frame.generics.contains_key(
                &path
                    .qself
                    .as_ref()
                    .map_or_else(|| names[0].to_string(), |owner| crate::link::spelling(&owner.ty)),
            );
        let is_conversion = name.starts_with("from") || name == "cast";
        let owner = match (written, args.first()) {
            (Some(owner), _) => self.types.shallow(&owner),
            (None, Some(receiver)) if is_generic && !is_conversion => {
                self.autoderef(receiver.clone()).map(|receiver| self.type_of(&receiver))?
            }
            (None, _) if is_generic => self.learnt(&path.path),
            _ => return Ok(None),
        };
        if !self.types.is_scalar(&owner) {
            // Code that stands in for the call lets later code reveal the type.
            let is_hopeful =
                self.types.is_unknown(&owner) && is_generic && (is_conversion || digits(name).is_some());
            self.doubts.missed.push(owner.clone());
            if !is_hopeful {
                return Ok(None);
            }
            let (call, args) =
                (self.scoped(quote!(#path)), self.pasted_arguments(args.to_vec(), &mut Pasted::local(""))?);
            let unwrap = is_conversion.then(|| quote!(.unwrap()));
            let value = self.paste(quote!(#call(#(#args),*)#unwrap), owner, Pasted::local(FOREIGN_PART));
            return if is_conversion { self.hopeful(path, value) } else { Ok(Some(value)) };
        }
        self.associated(path, &owner, name, args, is_generic)
    }

    /// `Some(value)`, unless its type never turns out to be a number.
    fn hopeful(&mut self, path: &'a syn::ExprPath, value: Val<'a>) -> Lowered<Option<Val<'a>>> {
        self.doubts.containers.push((self.site(path), self.type_of(&value)));
        self.success(value, false).map(Some)
    }

    fn associated(
        &mut self,
        path: &'a syn::ExprPath,
        owner: &Ty,
        name: &str,
        args: &[Val<'a>],
        is_generic: bool,
    ) -> Lowered<Option<Val<'a>>> {
        let is_float = self.types.is_float(owner);
        let source = name.strip_prefix("from_").and_then(Ty::named);
        let value = match (name, args) {
            ("zero" | "one" | "default", []) if self.types.is_int(owner) => {
                self.b.int((name == "one").into(), owner.clone())
            }
            ("default", []) if is_float => self.b.intern(Const::Digits("0.0".into()), owner.clone()),
            (_, []) if is_float && let Some(digits) = digits(name) => {
                self.b.intern(Const::Digits(digits), owner.clone())
            }
            ("epsilon" | "max_value" | "min_value" | "min_positive_value", []) if is_float => {
                let zero = self.b.intern(Const::Digits("0.0".into()), owner.clone());
                self.b.op(Op::Method(methods::known(&Ty::UNKNOWN, name)), &[zero])
            }
            ("from" | "cast", [number]) if is_generic && is_float && self.casts_fallibly(path) => {
                return self.checked_cast(number.clone(), None, owner);
            }
            (_, [number]) if is_float && source.is_some() => {
                return self.checked_cast(number.clone(), source, owner);
            }
            ("from", [number])
                if (is_float || !is_generic) && self.types.is_scalar(&self.type_of(number)) =>
            {
                return self.convert_number(number.clone(), owner.clone()).map(Some);
            }
            ("from", [foreign]) if !is_generic && self.is_foreign(foreign) => {
                self.doubts.missed.push(self.type_of(foreign));
                let operand = self.quote(foreign.clone())?;
                let complaint = FOREIGN_PART;
                return Ok(Some(self.paste(
                    quote!(<#owner>::from(#operand)),
                    owner.clone(),
                    Pasted::local(complaint),
                )));
            }
            (_, [receiver, rest @ ..])
                if name == "sin_cos"
                    || name == "is_zero"
                    || operator(name).is_some()
                    || methods::find(if is_float { Family::Floats } else { Family::Ints }, name)
                        .is_some() =>
            {
                let receiver = self.scalar(receiver.clone(), owner)?;
                return self.number_method(Val::Value(receiver), name, rest);
            }
            _ => return Ok(None),
        };
        Ok(Some(Val::Value(value)))
    }

    /// Whether a generic `from` is num-traits' rather than std's, as far as the bounds in sight tell.
    fn casts_fallibly(&self, path: &syn::ExprPath) -> bool {
        let Some(owner) = super::data::parent(&path.path).filter(|_| path.qself.is_none()) else {
            return !super::spelling::mentions(&path.path, "From");
        };
        !self.is_bounded_by(&owner, "From")
    }

    /// Whether the current function asks the trait `name` of the type `owner`.
    fn is_bounded_by(&self, owner: &syn::Path, name: &str) -> bool {
        let (ty, source) = (syn::parse_quote!(#owner), self.inlining.last().map(|&id| self.unit.source(id)));
        source.is_some_and(|source| {
            traits(bounds(&source.item.sig.generics, &ty)).any(|bound| last_name(bound) == name)
        })
    }

    /// `T::ZERO` or `T::ONE` of num-traits, for a float.
    pub(super) fn numeric_constant(&mut self, path: &syn::Path) -> Option<Val<'a>> {
        let (of_trait, digits) = match &*last_name(path) {
            "ZERO" => ("ConstZero", "0.0"),
            "ONE" => ("ConstOne", "1.0"),
            _ => return None,
        };
        let owner = super::data::parent(path).filter(|owner| self.is_bounded_by(owner, of_trait))?;
        let ty = self.named_type(&owner).filter(|ty| self.types.is_float(ty))?;
        Some(Val::Value(self.b.intern(Const::Digits(digits.into()), ty)))
    }

    /// A conversion to a float that returns an `Option`, which is never `None` for a primitive.
    fn checked_cast(&mut self, number: Val<'a>, from: Option<Ty>, to: &Ty) -> Lowered<Option<Val<'a>>> {
        let number = match from {
            Some(from) => Val::Value(self.scalar(number, &from)?),
            None if self.is_foreign(&number) => {
                self.doubts.missed.push(self.type_of(&number));
                let (is_constant, code) =
                    (matches!(&number, Val::Foreign(foreign) if foreign.closed), self.quote(number)?);
                let code = quote!(__rt::cast::<f64>(#code));
                if is_constant {
                    super::foreign::Foreign::constant(code, Ty::F64).into()
                } else {
                    self.paste(code, Ty::F64, Pasted::local(FOREIGN_PART))
                }
            }
            None => number,
        };
        self.convert_number(number, to.clone()).and_then(|number| self.success(number, false)).map(Some)
    }

    /// A method that num-traits or `std::ops` gives a number of type `ty`.
    pub(super) fn numeric_method(
        &mut self,
        receiver: Val<'a>,
        ty: &Ty,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let is_float = self.types.is_float(ty);
        let constant = |lower: &mut Self, digits: &str| {
            let ty = lower.types.fresh(Kind::Float);
            Val::Value(lower.b.intern(Const::Digits(digits.into()), ty))
        };
        let value = match (name, args) {
            ("to_f64" | "to_f32", []) => {
                return self.checked_cast(
                    receiver,
                    Some(ty.clone()),
                    &Ty::named(&name["to_".len()..]).expect("a float"),
                );
            }
            ("is_zero" | "is_one", []) if is_float => {
                let other = constant(self, if name == "is_one" { "1.0" } else { "0.0" });
                self.arithmetic(Binary::Eq, receiver, other)?
            }
            ("neg", []) if is_float => {
                let value = self.scalar(receiver, ty)?;
                self.b.op(Op::Neg, &[value])
            }
            (_, [other])
                if let Some(binary) = operator(name)
                    && self.types.is_scalar(&self.type_of(other)) =>
            {
                self.arithmetic(binary, receiver, other.clone())?
            }
            _ => return Ok(None),
        };
        Ok(Some(Val::Value(value)))
    }
}

fn operator(name: &str) -> Option<Binary> {
    [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div, Binary::Rem]
        .into_iter()
        .find(|binary| binary.name() == name)
}
