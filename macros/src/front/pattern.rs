//! Patterns: testing a value against one, and binding its variables.

use super::data::loose;
use super::foreign::{FOREIGN_PART, Pasted};
use super::val::{Val, View};
use super::verbatim::is_binding;
use super::{Lower, Lowered};
use crate::ir::{Binary, Layout, Length, Op, Place, Reach, Snippet, Ty, Use, Value, ZoneKind};
use quote::{ToTokens, quote};
use syn::Pat;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};

/// How a variable binds once the pattern has looked through a reference: `Some(mutable)`.
type Through = Option<bool>;

fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. }) => is_rest(inner),
        other => matches!(other, Pat::Rest(_)),
    }
}

/// Whether a pattern is `Some(..)` or `Ok(..)`.
fn is_success(pattern: &Pat) -> bool {
    matches!(pattern, Pat::TupleStruct(variant) if variant.path.segments.last().is_some_and(|last| last.ident != "Err"))
}

/// The name of the struct or the variant that a pattern matches.
pub(super) fn constructor_name(pattern: &Pat) -> Option<String> {
    match pattern {
        Pat::Ident(unit) => Some(unit.ident.to_string()),
        Pat::Path(syn::PatPath { path, .. })
        | Pat::Struct(syn::PatStruct { path, .. })
        | Pat::TupleStruct(syn::PatTupleStruct { path, .. }) => Some(super::spelling::last_name(path)),
        _ => None,
    }
}

fn has_names(pattern: &Pat) -> bool {
    pattern.to_token_stream().into_iter().any(|tree| matches!(tree, proc_macro2::TokenTree::Ident(_)))
}

pub(super) fn bindings(pattern: &Pat, refutable: bool) -> Vec<&syn::PatIdent> {
    struct Collector<'p>(Vec<&'p syn::PatIdent>, bool);
    impl<'p> Visit<'p> for Collector<'p> {
        fn visit_pat_ident(&mut self, binding: &'p syn::PatIdent) {
            if (!self.1 || is_binding(binding)) && !self.0.iter().any(|other| other.ident == binding.ident) {
                self.0.push(binding);
            }
            syn::visit::visit_pat_ident(self, binding);
        }
    }
    let mut collector = Collector(Vec::new(), refutable);
    collector.visit_pat(pattern);
    collector.0
}

/// Rewrites a pattern for pasting: without `mut`, and perhaps without its variables.
struct Stripper {
    keep_variables: bool,
}

impl VisitMut for Stripper {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        visit_mut::visit_pat_mut(self, pattern);
        match pattern {
            Pat::Ident(binding) if self.keep_variables => {
                _ = binding.mutability.take_if(|_| binding.by_ref.is_none())
            }
            Pat::Ident(binding) if is_binding(binding) => {
                *pattern = binding.subpat.take().map_or(Pat::Verbatim(quote!(_)), |(_, inner)| *inner)
            }
            _ => {}
        }
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        if !self.keep_variables {
            field.colon_token.get_or_insert_default();
        }
        visit_mut::visit_field_pat_mut(self, field);
    }
}

fn stripped(pattern: &Pat, keep_variables: bool) -> Pat {
    let mut pattern = pattern.clone();
    Stripper { keep_variables }.visit_pat_mut(&mut pattern);
    pattern
}

impl<'a> Lower<'a> {
    /// Whether `val` matches.
    pub(super) fn test(&mut self, pattern: &'a Pat, val: &Val<'a>) -> Lowered<Value> {
        let yes = self.b.bool(true);
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => return Ok(yes),
            Pat::Paren(syn::PatParen { pat, .. }) | Pat::Type(syn::PatType { pat, .. }) => {
                return self.test(pat, val);
            }
            Pat::Ident(binding) if is_binding(binding) => {
                return binding.subpat.as_ref().map_or(Ok(yes), |(_, inner)| self.test(inner, val));
            }
            _ => {}
        }
        let target = self.autoderef(val.clone())?;
        let target = self.opened(target);
        let is_variant = self.variant(pattern, &target).is_some();
        match (pattern, &target) {
            (_, target) if self.is_foreign(target) => self.test_pasted(pattern, val),
            (Pat::Reference(reference), _) => self.test(&reference.pat, &target),
            (Pat::Or(cases), _) => {
                let no = self.b.bool(false);
                cases.cases.iter().try_fold(no, |any, case| {
                    self.test(case, val).map(|matches| self.b.binary(Binary::Or, any, matches))
                })
            }
            (Pat::Lit(literal), _) if self.types.is_scalar(&self.type_of(&target)) => {
                let literal = self.literal(&literal.lit)?;
                self.arithmetic(Binary::Eq, target, literal)
            }
            (Pat::Ident(_) | Pat::Path(_), Val::Fallible(_)) => self.test_shape(pattern, &target),
            (Pat::Ident(_) | Pat::Path(_), _) if is_variant => self.test_shape(pattern, &target),
            (Pat::Tuple(_) | Pat::TupleStruct(_) | Pat::Struct(_) | Pat::Slice(_), _) => {
                let shaped = self.test_shape(pattern, &target)?;
                let all = self.branch(shaped, |lower, side| {
                    let parts = if side { lower.parts(pattern, target.clone(), true)? } else { Vec::new() };
                    let first = lower.b.bool(side);
                    let all = parts.into_iter().try_fold(first, |all, (inner, part)| {
                        lower.test(inner, &part).map(|matches| lower.b.binary(Binary::And, all, matches))
                    });
                    all.map(Val::Value)
                })?;
                self.scalar(all, &Ty::Bool)
            }
            _ => self.test_pasted(pattern, val),
        }
    }

    /// The enum that `val` is, and the variant of it that `pattern` names.
    fn variant(&self, pattern: &Pat, val: &Val<'a>) -> Option<(Place, usize)> {
        let (Val::Place(place) | Val::Temp(place)) = val else { return None };
        let ty = Some(self.place_ty(place)).filter(|ty| ty.has_layout(Layout::Enum))?;
        Some((place.clone(), ty.record()?.position(&constructor_name(pattern)?)?))
    }

    /// Whether `val` has the variant or the length that the pattern needs.
    fn test_shape(&mut self, pattern: &Pat, val: &Val<'a>) -> Lowered<Value> {
        let ty = self.type_of(val);
        let name = loose(&ty).map(|definition| definition.name.clone());
        match (pattern, val) {
            _ if let Some((place, variant)) = self.variant(pattern, val) => {
                Ok(self.has_variant(&place, variant))
            }
            _ if ty.has_layout(Layout::Enum) || name.is_some() && name != constructor_name(pattern) => {
                self.unsupported("cannot differentiate this pattern; name the variant as its enum does")
            }
            (_, Val::Fallible(fallible)) => {
                let ok = self.scalar(fallible.ok.clone(), &Ty::Bool)?;
                Ok(if is_success(pattern) { ok } else { self.b.op(Op::Not, &[ok]) })
            }
            (Pat::Slice(slice), _) => {
                let named = slice.elems.iter().filter(|element| !is_rest(element)).count();
                let (len, needed) = (self.view(val.clone())?.len, self.b.usize(named));
                Ok(self.b.binary(
                    if named == slice.elems.len() { Binary::Eq } else { Binary::Ge },
                    len,
                    needed,
                ))
            }
            _ => Ok(self.b.bool(true)),
        }
    }

    fn test_pasted(&mut self, pattern: &Pat, val: &Val<'a>) -> Lowered<Value> {
        let ty = self.type_of(val);
        self.types.escape(&ty);
        let (code, pattern) = (self.quote_place(val.clone(), Use::Read)?, stripped(pattern, false));
        let pattern = if !has_names(&pattern) && matches!(pattern, Pat::Lit(_) | Pat::Range(_)) {
            quote!(#pattern)
        } else {
            self.scoped(quote!(#pattern))
        };
        let reach = if self.is_foreign(val) { Reach::Local } else { Reach::Pure };
        Ok(self.paste_value(
            quote!(::core::matches!(#code, #pattern)),
            Ty::Bool,
            Pasted::new(reach, FOREIGN_PART),
        ))
    }

    /// The inner patterns of a tuple, slice or `Some` pattern, each with its part of `val`.
    fn parts(&mut self, pattern: &'a Pat, val: Val<'a>, borrowed: bool) -> Lowered<Vec<(&'a Pat, Val<'a>)>> {
        let val = self
            .variant(pattern, &val)
            .map_or(val, |(place, variant)| Val::Place(self.contents(&place, variant)));
        match (pattern, self.opened(val)) {
            (Pat::TupleStruct(variant), Val::Fallible(fallible)) => {
                let inside = if is_success(pattern) {
                    fallible.payload()?
                } else {
                    self.error_of(&fallible, borrowed)?
                };
                Ok(variant.elems.iter().zip([inside]).collect())
            }
            (Pat::Struct(named), val) => self.named_parts(
                &val,
                named.fields.iter().map(|field| (&*field.pat, crate::link::spelling(&field.member))),
            ),
            (Pat::TupleStruct(numbered), val) => {
                let ty = self.type_of(&val);
                let count = ty.fields().map_or(0, |fields| fields.len() - usize::from(loose(&ty).is_some()));
                let rest = numbered.elems.iter().position(is_rest).unwrap_or(usize::MAX);
                let fields = numbered.elems.iter().enumerate().filter(|&(k, _)| k != rest);
                let position =
                    |k: usize| if k < rest { k } else { (count + k).saturating_sub(numbered.elems.len()) };
                self.named_parts(&val, fields.map(|(k, inner)| (inner, position(k).to_string())))
            }
            (Pat::Tuple(tuple), val) => {
                let Some(mut fields) = self.fields(val) else {
                    return self.expected("a tuple");
                };
                if let Some(rest) = tuple.elems.iter().position(is_rest) {
                    let skipped = (fields.len() + 1).saturating_sub(tuple.elems.len());
                    fields.splice(rest.min(fields.len())..(rest + skipped).min(fields.len()), [Val::UNIT]);
                }
                Ok(tuple.elems.iter().zip(fields).collect())
            }
            (Pat::Slice(slice), val) => {
                let (ty, view) = (self.types.deep(&self.type_of(&val)), self.view(val)?);
                let rest = slice.elems.iter().position(is_rest).unwrap_or(usize::MAX);
                if let (Ty::Array(element, Length::Inferred(_)), usize::MAX) = (&ty, rest) {
                    self.unify(&ty, &Ty::Array(element.clone(), Length::Known(slice.elems.len())))?;
                }
                let parts = slice.elems.iter().enumerate().map(|(k, inner)| {
                    let (from_start, from_end) = (self.b.usize(k), self.b.usize(slice.elems.len() - k));
                    let index =
                        if k <= rest { from_start } else { self.b.binary(Binary::Sub, view.len, from_end) };
                    if k != rest {
                        return Ok((inner, Val::Place(self.item(&view, index))));
                    }
                    let named = self.b.usize(slice.elems.len() - 1);
                    let len = self.b.binary(Binary::Sub, view.len, named);
                    let others = View { len, ..self.skip_items(&view, index) };
                    let is_by_value =
                        !borrowed && matches!(inner, Pat::Ident(binding) if binding.by_ref.is_none());
                    let (true, Ty::Array(element, Length::Known(all))) = (is_by_value, &ty) else {
                        return Ok((inner, Val::View(others)));
                    };
                    let length = Length::Known((all + 1).saturating_sub(slice.elems.len()));
                    let array = self.temporary(Ty::Array(element.clone(), length));
                    let target = self.view(Val::Place(array.clone()))?;
                    self.copy_items(&target, &others).map(|()| (inner, Val::Temp(array)))
                });
                parts.collect()
            }
            _ => self.expected("a value that fits the pattern"),
        }
    }

    fn named_parts(
        &mut self,
        val: &Val<'a>,
        fields: impl Iterator<Item = (&'a Pat, String)>,
    ) -> Lowered<Vec<(&'a Pat, Val<'a>)>> {
        let parts: Option<_> =
            fields.map(|(inner, name)| Some((inner, self.named_field(val.clone(), &name)?))).collect();
        parts.map_or_else(|| self.expected("a value with these fields"), Ok)
    }

    /// The values that the first of `cases` to match gives `variables`, as a tuple.
    fn first_case(
        &mut self,
        cases: &[&'a Pat],
        variables: &[&syn::PatIdent],
        val: &Val<'a>,
    ) -> Lowered<Val<'a>> {
        let bound = |lower: &mut Self| {
            lower.with_variables(|lower| {
                lower.bind(cases[0], val.clone(), true)?;
                let values = variables
                    .iter()
                    .filter_map(|variable| Some(lower.variable(&variable.ident.to_string())?.val.clone()));
                let values = Val::Tuple(values.collect());
                if lower.is_peeking { lower.cloned(values) } else { lower.read(values) }
            })
        };
        if cases.len() == 1 {
            return bound(self);
        }
        let matches = self.test(cases[0], val)?;
        self.branch(
            matches,
            |lower, side| if side { bound(lower) } else { lower.first_case(&cases[1..], variables, val) },
        )
    }

    /// Declares the variables of a pattern that `val` is known to match. In a refutable one, a name in capitals is a constant.
    pub(super) fn bind(&mut self, pattern: &'a Pat, val: Val<'a>, refutable: bool) -> Lowered<()> {
        self.bind_through(pattern, val, refutable, None)
    }

    /// The same for a guard, which may fail, and so must move nothing.
    pub(super) fn peek(&mut self, pattern: &'a Pat, val: Val<'a>) -> Lowered<()> {
        self.is_peeking = true;
        let bound = self.bind(pattern, val, true);
        self.is_peeking = false;
        bound
    }

    fn bind_through(
        &mut self,
        pattern: &'a Pat,
        mut val: Val<'a>,
        refutable: bool,
        mut through: Through,
    ) -> Lowered<()> {
        if bindings(pattern, refutable).is_empty() {
            return Ok(());
        }
        match pattern {
            Pat::Paren(inner) => self.bind_through(&inner.pat, val, refutable, through),
            Pat::Type(typed) => {
                let ty = self.convert(&typed.ty);
                let val = self.coerce(val, &ty)?;
                self.bind_through(&typed.pat, val, refutable, through)
            }
            Pat::Ident(binding) => {
                if refutable && !self.frame.names.origin.is_foreign {
                    let name = crate::expand::quiet(binding.ident.to_token_stream());
                    self.assume(quote!(let #name: __rt::Variable;));
                }
                if let Some((_, inner)) = &binding.subpat {
                    self.bind_through(inner, val.clone(), refutable, through)?;
                }
                let borrowed = binding.by_ref.map(|_| binding.mutability.is_some()).or(through);
                let val = borrowed.map_or(val.clone(), |mutable| val.borrowed(mutable));
                self.bind_variable(
                    &binding.ident,
                    val,
                    binding.mutability.is_some() && binding.by_ref.is_none(),
                )
            }
            _ if self.is_foreign(&val) => self.bind_pasted(
                pattern,
                through.map_or(val.clone(), |mutable| val.borrowed(mutable)),
                refutable,
            ),
            Pat::Or(or) => {
                let (variables, val) =
                    (bindings(pattern, true), through.map_or(val.clone(), |mutable| val.borrowed(mutable)));
                let values = self.first_case(&or.cases.iter().collect::<Vec<_>>(), &variables, &val)?;
                let values = self.tuple_parts(values, variables.len())?;
                variables.into_iter().zip(values).try_for_each(|(variable, val)| {
                    self.bind_variable(
                        &variable.ident,
                        val,
                        variable.mutability.is_some() && variable.by_ref.is_none(),
                    )
                })
            }
            Pat::Reference(reference) => match self.deref(&val)? {
                Some((_, target)) => self.bind_through(&reference.pat, target, refutable, None),
                None => self.bind_through(&reference.pat, val, refutable, None),
            },
            _ => {
                if let Some((mutable, target)) = self.deref(&val)? {
                    (val, through) = (target, Some(mutable && through != Some(false)));
                    return self.bind_through(pattern, val, refutable, through);
                }
                let parts = self.parts(pattern, val, through.is_some())?;
                parts
                    .into_iter()
                    .try_for_each(|(inner, part)| self.bind_through(inner, part, refutable, through))
            }
        }
    }

    fn bind_pasted(&mut self, pattern: &'a Pat, val: Val<'a>, refutable: bool) -> Lowered<()> {
        let variables = bindings(pattern, refutable);
        let types: Vec<_> = variables.iter().map(|&variable| self.origin(variable)).collect();
        let (code, pattern, names) =
            (self.quote(val)?, stripped(pattern, true), variables.iter().map(|variable| &variable.ident));
        let is_anonymous = |part: &Pat| matches!(part, Pat::Ident(_) | Pat::Wild(_));
        let is_portable = matches!(&pattern, Pat::Tuple(tuple) if tuple.elems.iter().all(is_anonymous));
        let pattern = if is_portable { quote!(#pattern) } else { self.scoped(quote!(#pattern)) };
        let code = quote!(match #code { #pattern => (#(#names),*), _ => ::core::unreachable!() });
        let values = self.paste_values(code, &types, Pasted::local(FOREIGN_PART));
        variables.into_iter().zip(values).try_for_each(|(variable, value)| {
            // Whether the variable is a reference depends on types that we cannot see.
            self.types.guessed.insert(value);
            let val = self.hold(value);
            self.bind_variable(
                &variable.ident,
                val,
                variable.mutability.is_some() && variable.by_ref.is_none(),
            )
        })
    }

    fn bind_variable(&mut self, ident: &syn::Ident, val: Val<'a>, mutable: bool) -> Lowered<()> {
        if self.is_peeking && self.types.deep(&self.type_of(&val)).has_heap() {
            self.declare(ident, val);
            return Ok(());
        }
        let val = self.read(val)?;
        let val = self.house(val, mutable, ident)?;
        self.declare(ident, val);
        Ok(())
    }

    /// A mutable variable without a name, which starts as `val`.
    pub(super) fn mutable(&mut self, val: Val<'a>) -> Lowered<Val<'a>> {
        let val = self.read(val)?;
        self.house(val, true, &syn::Ident::new("state", self.b.span))
    }

    /// Gives a variable's first value the storage that it needs.
    pub(super) fn house(&mut self, val: Val<'a>, mutable: bool, ident: &syn::Ident) -> Lowered<Val<'a>> {
        let housed = match val {
            Val::Temp(place) => Val::Place(place),
            Val::Foreign(constant) if mutable => {
                let (code, val) = (constant.code.clone(), self.evaluate(constant));
                if let Val::Temp(place) = &val {
                    let length = Snippet::new(self.portable(quote!({ #code.len() })));
                    self.copied_constants.insert(place.zone, length);
                }
                return self.house(val, mutable, ident);
            }
            Val::Tuple(fields) => {
                // A model's view keeps what is known of its shape, and cannot be assigned to.
                let is_view =
                    matches!(fields.last(), Some(Val::Name(name)) if super::model::is_modelled(name));
                let mutable = mutable && !is_view;
                return Ok(Val::Tuple(
                    fields
                        .into_iter()
                        .map(|field| self.house(field, mutable, ident))
                        .collect::<Lowered<_>>()?,
                ));
            }
            Val::Fallible(fallible) if !mutable => {
                fallible.try_map(|part| self.house(part, mutable, ident))?
            }
            Val::Range(_) | Val::Iter(_) if mutable => {
                let iter = self.iterate(0, val)?;
                self.resumable(iter)?
            }
            Val::Closure(_) => val,
            // Unseen code may yet decide the type of a literal, for all its uses.
            val if mutable
                || matches!(val, Val::Value(_)) && self.types.kind(&self.type_of(&val)).is_some() =>
            {
                let slot = self.slot(&self.type_of(&val), &ZoneKind::Local);
                self.declare_slot(&slot);
                self.assign(slot.clone(), val)?;
                slot
            }
            val => val,
        };
        if let Val::Place(place) = &housed
            && !self.is_read_only(place.zone)
        {
            self.frozen.set(place.zone, !mutable);
            self.b.zones[place.zone.0 as usize].name.get_or_insert_with(|| ident.to_string());
        }
        Ok(housed)
    }
}
