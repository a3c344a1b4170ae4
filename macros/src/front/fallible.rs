//! `Option` and `Result`: a flag, a payload and perhaps an error, each a value of its own.

use super::control::Exit;
use super::foreign::{FOREIGN_PART, Foreign, Pasted};
use super::infer::Kind;
use super::val::Val;
use super::{Lower, Lowered, Stop};
use crate::ir::{Op, Ty, Use, Value, ZoneKind};
use proc_macro2::TokenStream;
use quote::quote;
use std::rc::Rc;

#[derive(Clone)]
pub struct Fallible<'a> {
    pub ok: Val<'a>,
    /// Absent if it is surely not `Some` or `Ok`. Otherwise it can be read either way.
    pub payload: Option<Val<'a>>,
    pub ty: Ty,
    /// For a `Result`: a foreign `Option` of its error.
    pub error: Option<Val<'a>>,
}

impl<'a> Fallible<'a> {
    pub fn parts(&self) -> impl Iterator<Item = &Val<'a>> {
        [Some(&self.ok), self.payload.as_ref(), self.error.as_ref()].into_iter().flatten()
    }

    pub fn try_map(self, mut map: impl FnMut(Val<'a>) -> Lowered<Val<'a>>) -> Lowered<Val<'a>> {
        let (ok, payload) = (map(self.ok)?, self.payload.map(&mut map).transpose()?);
        Ok(Self { ok, payload, ty: self.ty, error: self.error.map(map).transpose()? }.into())
    }

    /// The payload, in code that only runs if there is one.
    pub fn payload(&self) -> Lowered<Val<'a>> {
        self.payload.clone().ok_or(Stop::Diverged)
    }
}

impl<'a> From<Fallible<'a>> for Val<'a> {
    fn from(fallible: Fallible<'a>) -> Self {
        Self::Fallible(Box::new(fallible))
    }
}

/// The methods by which a foreign receiver is known to be an `Option`.
pub const OPTION_METHODS: &[&str] =
    &["unwrap_or", "unwrap_or_else", "map_or", "map_or_else", "and_then", "is_some_and"];

impl<'a> Lower<'a> {
    /// `Some(payload)`, or `Ok(payload)`.
    pub(super) fn success(&mut self, payload: Val<'a>, is_result: bool) -> Lowered<Val<'a>> {
        let (payload, error) = (
            self.read(payload)?,
            is_result.then(|| Foreign::constant(quote!(::core::option::Option::None), Ty::UNKNOWN).into()),
        );
        Ok(Fallible {
            ok: Val::Value(self.b.bool(true)),
            ty: self.type_of(&payload),
            payload: Some(payload),
            error,
        }
        .into())
    }

    /// `None`, or the `Err` whose error is in the foreign option `error`.
    pub(super) fn failure(&mut self, error: Option<Val<'a>>) -> Val<'a> {
        Fallible { ok: Val::Value(self.b.bool(false)), payload: None, ty: self.types.fresh(Kind::Any), error }
            .into()
    }

    /// `Err(error)`
    pub(super) fn error(&mut self, error: &TokenStream) -> Val<'a> {
        let error = self.paste(
            quote!(::core::option::Option::Some(#error)),
            Ty::UNKNOWN,
            Pasted::local(FOREIGN_PART),
        );
        self.failure(Some(error))
    }

    /// `Some` of what `payload` gives if `some` holds. It is only evaluated then.
    pub(super) fn optional(
        &mut self,
        some: Value,
        mut payload: impl FnMut(&mut Self) -> Lowered<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let option = self.branch(some, |lower, side| {
            if side {
                payload(lower).and_then(|val| lower.success(val, false))
            } else {
                Ok(lower.failure(None))
            }
        })?;
        Ok(if let Val::Fallible(option) = option {
            Fallible { ok: Val::Value(some), ..*option }.into()
        } else {
            option
        })
    }

    pub(super) fn fallible_slot(&mut self, payload: &Ty, is_result: bool, kind: &ZoneKind) -> Val<'a> {
        let error = is_result.then(|| self.slot(&Ty::UNKNOWN, kind));
        Fallible {
            ok: self.slot(&Ty::Bool, kind),
            payload: Some(self.slot(payload, &ZoneKind::Local)),
            ty: payload.clone(),
            error,
        }
        .into()
    }

    /// `val` as a `Fallible(payload, error)`.
    pub(super) fn coerce_fallible(
        &mut self,
        val: Val<'a>,
        payload: &Ty,
        error: Option<&Ty>,
    ) -> Lowered<Val<'a>> {
        let fallible = self.fallible(val, error.is_some())?;
        if fallible.payload.is_none() {
            self.types.unify(&fallible.ty, payload);
        }
        let (ok, inside) =
            (self.read(fallible.ok)?, fallible.payload.map(|val| self.coerce(val, payload)).transpose()?);
        let error = fallible.error.zip(error).map(|(val, ty)| self.coerce(val, ty)).transpose()?;
        Ok(Fallible { ok, payload: inside, ty: payload.clone(), error }.into())
    }

    /// Takes apart an `Option` or a `Result`, which may be a foreign one with a plain payload.
    pub(super) fn fallible(&mut self, val: Val<'a>, is_result: bool) -> Lowered<Fallible<'a>> {
        if let Val::Fallible(fallible) = val {
            return Ok(*fallible);
        }
        if matches!((&val, self.type_of(&val)), (Val::Place(_) | Val::Temp(_), Ty::Fallible(_, None))) {
            return self.read(val).and_then(|split| self.fallible(split, is_result));
        }
        let (whole, ok) = self.probe(val)?;
        let adopted = self.branch(ok, |lower, side| {
            if side {
                return lower
                    .foreign_payload(whole.clone())
                    .and_then(|payload| lower.success(payload, is_result));
            }
            let code = lower.quote(whole.clone())?;
            Ok(if is_result {
                lower.error(&quote!(__rt::Fallible::error(#code)))
            } else {
                lower.failure(None)
            })
        });
        adopted.and_then(|adopted| self.fallible(adopted, is_result))
    }

    /// A foreign `Option` or `Result`, held in place, and whether it has a payload.
    pub(super) fn probe(&mut self, val: Val<'a>) -> Lowered<(Val<'a>, Value)> {
        if !self.is_foreign(&val) {
            return self.expected("an `Option` or a `Result`");
        }
        let code = self.quote_place(val.clone(), Use::Read)?;
        Ok((
            val,
            self.paste_value(quote!(__rt::Fallible::is_ok(&#code)), Ty::Bool, Pasted::local(FOREIGN_PART)),
        ))
    }

    pub(super) fn foreign_payload(&mut self, whole: Val<'a>) -> Lowered<Val<'a>> {
        let (code, ty) = (self.quote(whole)?, self.types.unseen());
        let payload = self.paste(quote!(__rt::Fallible::payload(#code)), ty, Pasted::local(FOREIGN_PART));
        self.note_guess(&payload);
        Ok(payload)
    }

    pub(super) fn quote_fallible(&mut self, fallible: Fallible<'a>, usage: Use) -> Lowered<TokenStream> {
        let (success, failure) = match fallible.error {
            None => (quote!(::core::option::Option::Some), quote!(::core::option::Option::None)),
            Some(error) => {
                let error = self.quote_place(error, usage)?;
                let error = if usage == Use::Read { quote!(#error.as_ref()) } else { error };
                (quote!(::core::result::Result::Ok), quote!(::core::result::Result::Err(#error.unwrap())))
            }
        };
        let Some(payload) = fallible.payload else { return Ok(failure) };
        let (ok, payload) = (self.quote(fallible.ok)?, self.quote_part(payload, usage)?);
        Ok(quote!((if #ok { #success(#payload) } else { #failure })))
    }

    /// The error of a `Result` that has one.
    pub(super) fn error_of(&mut self, fallible: &Fallible<'a>, borrowed: bool) -> Lowered<Val<'a>> {
        let Some(error) = fallible.error.clone() else { return Ok(Val::UNIT) };
        if borrowed {
            return Ok(self.project(error, |error| quote!((*#error.as_ref().unwrap())))?.into());
        }
        let (code, ty) = (self.quote(error)?, self.types.unseen());
        Ok(self.paste(quote!(#code.unwrap()), ty, Pasted::local(FOREIGN_PART)))
    }

    /// `operand?`
    pub(super) fn propagate(&mut self, operand: &'a syn::Expr) -> Lowered<Val<'a>> {
        let val = self.expr(operand)?;
        let val = self.opened(val);
        let (whole, ok) = match &val {
            Val::Fallible(fallible) => (val.clone(), self.scalar(fallible.ok.clone(), &Ty::Bool)?),
            _ => self.probe(val)?,
        };
        self.when(ok, false, |lower| {
            let failure = match (&whole, lower.return_type()) {
                (Val::Fallible(fallible), _) if fallible.error.is_none() => lower.failure(None),
                (_, Ty::Fallible(_, None)) => lower.failure(None),
                (Val::Fallible(fallible), _) => {
                    let error = lower.error_of(fallible, false).and_then(|error| lower.quote(error))?;
                    lower.error(&quote!(::core::convert::From::from(#error)))
                }
                (_, returned) => {
                    let code = lower.quote(whole.clone())?;
                    match returned {
                        Ty::Fallible(..) => {
                            lower.error(&quote!(::core::convert::From::from(__rt::Fallible::error(#code))))
                        }
                        Ty::Opaque(_) => lower.paste(
                            quote!(__rt::Propagate::propagate(#code)),
                            Ty::UNKNOWN,
                            Pasted::local(FOREIGN_PART),
                        ),
                        _ => {
                            return lower.unsupported(
                                "cannot differentiate `?` here; write out the closure's return type",
                            );
                        }
                    }
                }
            };
            lower.exit(|exit| exit == Exit::Return, None, failure).map(drop)
        })?;
        match whole {
            Val::Fallible(fallible) => fallible.payload().and_then(|payload| self.read(payload)),
            whole => self.foreign_payload(whole),
        }
    }

    /// A method of `Option` or `Result`. `None` if we do not know it.
    pub(super) fn fallible_method(
        &mut self,
        this: &Fallible<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let (ok, is_result) = (self.scalar(this.ok.clone(), &Ty::Bool)?, this.error.is_some());
        let unchanged = |lower: &mut Self| Ok(lower.failure(this.error.clone()));
        let call =
            |lower: &mut Self, function: &Val<'a>| lower.apply_function(function, vec![this.payload()?]);
        let fall_back = |lower: &mut Self, function: &Val<'a>| {
            let args = is_result.then(|| lower.error_of(this, false)).transpose()?;
            lower.apply_function(function, args.into_iter().collect())
        };
        let mut either = |yes: &dyn Fn(&mut Self) -> Lowered<Val<'a>>,
                          no: &dyn Fn(&mut Self) -> Lowered<Val<'a>>| {
            self.branch(ok, |lower, side| if side { yes(lower) } else { no(lower) }).map(Some)
        };
        let (payload, whole) = (&|_: &mut Self| this.payload(), &|_: &mut Self| Ok(this.clone().into()));
        let as_result = &|lower: &mut Self| lower.success(this.payload()?, true);
        let wrap = |lower: &mut Self, error: Val<'a>| lower.quote(error).map(|error| lower.error(&error));
        match (name, args) {
            ("is_some" | "is_ok", []) => Ok(Some(Val::Value(ok))),
            ("is_none" | "is_err", []) => Ok(Some(Val::Value(self.b.op(Op::Not, &[ok])))),
            ("unwrap", []) | ("expect", [_]) => {
                self.when(ok, false, |lower| {
                    let message = args.iter().map(|message| lower.quote(message.clone())).collect::<Lowered<Vec<_>>>()?;
                    let (failure, method) = (unchanged(lower).and_then(|failure| lower.quote(failure))?, syn::Ident::new(name, lower.b.span));
                    lower.diverge(quote!({ let never: ::core::convert::Infallible = #failure.#method(#(#message)*); match never {} }))
                })?;
                self.read(this.payload()?).map(Some)
            }
            ("unwrap_or", [default]) => either(payload, &|_| Ok(default.clone())),
            ("unwrap_or_else", [default]) => either(payload, &|lower| fall_back(lower, default)),
            ("unwrap_or_default", []) => either(payload, &|lower| Ok(lower.default_of(&this.ty))),
            ("map", [f]) => {
                either(&|lower| call(lower, f).and_then(|val| lower.success(val, is_result)), &unchanged)
            }
            ("and_then", [f]) => either(&|lower| call(lower, f), &unchanged),
            ("map_or", [default, f]) => either(&|lower| call(lower, f), &|_| Ok(default.clone())),
            ("map_or_else", [default, f]) => {
                either(&|lower| call(lower, f), &|lower| fall_back(lower, default))
            }
            ("is_some_and" | "is_ok_and", [f]) => {
                either(&|lower| call(lower, f), &|lower| Ok(Val::Value(lower.b.bool(false))))
            }
            ("or", [other]) => either(whole, &|_| Ok(other.clone())),
            ("or_else", [other]) => either(whole, &|lower| fall_back(lower, other)),
            ("filter", [keep]) => either(
                &|lower| {
                    lower
                        .holds(keep, this.payload()?.borrowed(false))
                        .and_then(|kept| lower.optional(kept, |_| this.payload()))
                },
                &unchanged,
            ),
            ("zip", [Val::Fallible(other)]) => {
                let other_ok = self.scalar(other.ok.clone(), &Ty::Bool)?;
                let both = self.b.binary(crate::ir::Binary::And, ok, other_ok);
                self.optional(both, |_| Ok(Val::Tuple(vec![this.payload()?, other.payload()?]))).map(Some)
            }
            ("ok", []) => Ok(Some(Fallible { error: None, ..this.clone() }.into())),
            ("ok_or", [error]) => either(as_result, &|lower| wrap(lower, error.clone())),
            ("ok_or_else" | "map_err", [f]) => {
                either(as_result, &|lower| fall_back(lower, f).and_then(|error| wrap(lower, error)))
            }
            ("copied" | "cloned", []) => either(
                &|lower| {
                    lower
                        .autoderef(this.payload()?)
                        .and_then(|val| lower.cloned(val))
                        .and_then(|val| lower.success(val, is_result))
                },
                &unchanged,
            ),
            ("as_ref" | "as_mut" | "as_deref" | "as_deref_mut", []) if !is_result => {
                let (mutable, ty) = (name.ends_with("_mut"), Rc::new(this.ty.clone()));
                Ok(Some(
                    Fallible {
                        ok: Val::Value(ok),
                        payload: this.payload.clone().map(|val| val.borrowed(mutable)),
                        ty: Ty::Ref(mutable, ty),
                        error: None,
                    }
                    .into(),
                ))
            }
            ("get_or_insert" | "get_or_insert_with", [new]) if !is_result => {
                self.when(ok, false, |lower| {
                    let new = if name == "get_or_insert" {
                        new.clone()
                    } else {
                        lower.apply_function(new, Vec::new())?
                    };
                    lower.success(new, false).and_then(|new| lower.assign(this.clone().into(), new))
                })?;
                Ok(Some(this.payload()?.borrowed(true)))
            }
            ("take", []) | ("replace", [_]) if !is_result => {
                let old = self.read(this.clone().into())?;
                let new =
                    if let [new] = args { self.success(new.clone(), false)? } else { self.failure(None) };
                self.assign(this.clone().into(), new).map(|()| Some(old))
            }
            _ => Ok(None),
        }
    }
}
