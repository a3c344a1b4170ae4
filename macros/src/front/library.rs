//! The free and associated functions of std that we know, and `stop_gradient`.

use super::iter::{Iter, indexed};
use super::spelling::type_arguments;
use super::val::Val;
use super::{Lower, Lowered};
use crate::ir::{Op, Ty};
use crate::link::registry::Answer;
use quote::quote;
use std::rc::Rc;

impl<'a> Lower<'a> {
    /// The segments of a path, after any visible import and without a leading `std`.
    pub(super) fn resolve(&self, path: &syn::Path) -> Vec<String> {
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
            "successors" => ("iter", quote!((), fn(&()) -> ::core::option::Option<()>)),
            "repeat_with" => ("iter", quote!((), fn())),
            "from_fn" => ("array", quote!((), 0, fn(usize))),
            _ => return,
        };
        if matches!(name, "stop_gradient" | "drop") || self.answer(&path.path) == Some(Answer::Nothing) {
            let (function, owner) = (quote::format_ident!("{name}"), quote::format_ident!("{module}"));
            let owner = if name == "stop_gradient" { quote!(__rt) } else { quote!(::core::#owner) };
            let (named, span) = (&path.path, self.b.span);
            if !self.frame.names.origin.is_elsewhere {
                self.assume(quote::quote_spanned!(span=> __rt::same_function(#owner::#function::<#generics>, #named);));
            }
            names.insert(0, module);
        }
    }

    /// A call to a function that we know. `None` for any other.
    pub(super) fn library_call(
        &mut self,
        path: &'a syn::ExprPath,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let names = self.resolve(&path.path);
        let (mut names, site): (Vec<_>, _) = (names.iter().map(String::as_str).collect(), self.site(path));
        if let (["model", _], true) = (&names[..], self.is_in_model()) {
            return self.intrinsic(&path.path, args).map(Some);
        }
        if let [name] = names[..] {
            self.complete(path, name, &mut names);
        }
        let val = match (&names[..], args) {
            _ if self.hints.foreign.contains(&site) => return Ok(None),
            ([.., "stop_gradient"], [value]) => self.detach(value.clone())?,
            (["__rt", "checkpoint"], [snapshots]) => {
                let snapshots = self.index_value(snapshots.clone())?;
                self.b.effect(Op::Checkpoint, &[snapshots], Vec::new());
                Val::UNIT
            }
            (["__rt", "fixed_point"], []) => {
                self.b.compute(Op::FixedPoint, &[], Vec::new(), Ty::Bool);
                Val::UNIT
            }
            (["rayon", "join"], [left, right]) if cfg!(feature = "rayon") => {
                self.join(path, [left, right])?
            }
            (["mem", "swap"], [a, b]) => {
                let (a, b) = (self.referent(a)?, self.referent(b)?);
                self.swap(a, b).map(|()| Val::UNIT)?
            }
            (["mem", "replace"], [target, _]) | (["mem", "take"], [target]) => {
                let target = self.referent(target)?;
                let (old, new) = (
                    self.read(target.clone())?,
                    args.get(1).cloned().unwrap_or_else(|| self.default_of(&self.type_of(&target))),
                );
                self.assign(target, new).map(|()| old)?
            }
            (["mem", "drop"], [value]) if !self.is_foreign(value) => Val::UNIT,
            ([.., "Vec", "new" | "default"], []) | ([.., "Vec", "with_capacity"], [_]) => {
                let vector = self.new_vector(path)?;
                if let Some(element) =
                    path.path.segments.iter().flat_map(|segment| type_arguments(&segment.arguments)).next()
                {
                    let written = Ty::Vec(Rc::new(self.convert(element)));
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
            (["to_vec"] | ["Vec" | "Clone", "clone"], [source])
                if (names.len() == 2 || path.qself.is_some())
                    && let Some((_, source)) = self.deref(source)?
                    && self.may_be_active(&source) =>
            {
                let source = if names.len() == 2 { source } else { Val::View(self.view(source)?) };
                self.cloned(source)?
            }
            ([.., "Box", "new"], [inside]) if self.may_be_active(inside) && !inside.is_lazy() => {
                self.expect_plain(path, &self.type_of(inside))?;
                self.boxed(inside.clone())?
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
                let length = self.types.fresh_length();
                self.build_array(path, length, |lower, index| {
                    lower.apply_function(f, vec![Val::Value(index)])
                })?
            }
            (["iter", "repeat"], [item]) => self.repetition(site, item.clone(), None)?,
            (["iter", "successors"], [first, successor]) => {
                self.successors(site, first.clone(), successor.clone())?
            }
            (["iter", "from_fn"], [next]) => {
                let next = next.clone();
                Self::generated(site, move |lower| lower.apply_function(&next, Vec::new()))
            }
            (["iter", "repeat_with"], [next]) => {
                let next = next.clone();
                let shape = indexed(None, true, move |lower, _| lower.apply_function(&next, Vec::new()));
                Val::Iter(Iter { shape, origin: site })
            }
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
            _ => return self.numeric_function(path, &names, args),
        };
        Ok(Some(val))
    }

    /// What a `&mut` argument refers to.
    fn referent(&mut self, reference: &Val<'a>) -> Lowered<Val<'a>> {
        match self.deref(reference)? {
            Some((_, target)) if !self.is_foreign(&target) => Ok(target),
            _ => self.unsupported(super::coerce::STORED_UNSEEN),
        }
    }

    /// `stop_gradient(val)`
    pub(super) fn detach(&mut self, val: Val<'a>) -> Lowered<Val<'a>> {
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
            Val::Name(_) => Ok(val),
            Val::Fallible(fallible) => fallible.try_map(|part| self.detach(part)),
            Val::Temp(place) | Val::Place(place) => {
                let copy = self.temporary(self.place_ty(&place));
                self.b.effect(Op::Detach, &[], vec![copy.clone(), place]);
                Ok(Val::Temp(copy))
            }
            _ => self.unsupported("cannot hold this constant; apply `stop_gradient` to the numbers in it"),
        }
    }
}
