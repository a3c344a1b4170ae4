//! Code that is left to rustc: building it around our values, and turning it into opaque operations.

use super::val::Val;
use super::{Hole, Lower, Lowered};
use crate::ir::{Const, Op, Opaque, Place, Reach, Snippet, Step, Ty, Use, Value, Zone, ZoneKind};
use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use std::rc::Rc;

/// An expression without effects that has not been evaluated: a constant, or a part of a foreign value.
#[derive(Clone)]
pub struct Foreign<'a> {
    pub code: TokenStream,
    pub ty: Ty,
    /// The zone that it is a part of.
    pub root: Option<Zone>,
    /// Whether the code has no holes.
    pub closed: bool,
    /// If it is a path, which may name a function: that, and what is in scope there.
    pub path: Option<(&'a syn::ExprPath, Rc<super::Frame<'a>>)>,
}

impl Foreign<'_> {
    pub fn constant(code: TokenStream, ty: Ty) -> Self {
        Self { code, ty, root: None, closed: true, path: None }
    }
}

impl<'a> From<Foreign<'a>> for Val<'a> {
    fn from(foreign: Foreign<'a>) -> Self {
        Self::Foreign(foreign)
    }
}

/// What is known of pasted code. See [`Opaque`].
pub struct Pasted {
    pub reach: Reach,
    pub complaint: String,
    pub callees: Vec<Snippet>,
    pub retry: Option<super::Site>,
    pub is_detached: bool,
}

impl Pasted {
    pub fn new(reach: Reach, complaint: impl Into<String>) -> Self {
        Self { reach, complaint: complaint.into(), callees: Vec::new(), retry: None, is_detached: false }
    }

    pub fn local(complaint: &str) -> Self {
        Self::new(Reach::Local, complaint)
    }
}

pub const FOREIGN_PART: &str = "cannot differentiate a part of a type that the macro cannot see into; put \
                                `#[derive(Differentiable)]` on it, or keep its nodes in a `Vec` if it holds itself";

/// Replaces each identifier for which `replace` has an answer.
pub fn substitute(
    tokens: TokenStream,
    replace: &mut impl FnMut(&Ident) -> Option<TokenStream>,
) -> TokenStream {
    let mut out = Vec::new();
    for tree in tokens {
        match tree {
            TokenTree::Ident(ident) => match replace(&ident) {
                Some(replacement) => out.extend(replacement),
                None => out.push(ident.into()),
            },
            TokenTree::Group(group) => {
                let mut rebuilt = Group::new(group.delimiter(), substitute(group.stream(), replace));
                rebuilt.set_span(group.span());
                out.push(rebuilt.into());
            }
            other => out.push(other),
        }
    }
    out.into_iter().collect()
}

/// The names that a format string may capture: `{name}`, `{:width$}`.
pub fn captured_names(literal: &str) -> impl Iterator<Item = &str> {
    let specs = literal
        .split("{{")
        .flat_map(|text| text.split('{').skip(1))
        .filter_map(|spec| Some(spec.split_once('}')?.0));
    specs.flat_map(|spec| {
        let (argument, format) = spec.split_once(':').unwrap_or((spec, ""));
        let counts = format.split_inclusive('$').filter_map(|part| part.strip_suffix('$'));
        let counts = counts.filter_map(|part| part.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
        counts.map(|name| name.trim_start_matches(|c: char| c.is_ascii_digit())).chain([argument.trim()])
    })
}

/// Visits each identifier, and each name that a string may capture.
pub fn each_word(tokens: TokenStream, visit: &mut impl FnMut(&str)) {
    for tree in tokens {
        match tree {
            TokenTree::Ident(ident) => visit(&ident.to_string()),
            TokenTree::Group(group) => each_word(group.stream(), visit),
            TokenTree::Literal(literal) => captured_names(&literal.to_string()).for_each(&mut *visit),
            TokenTree::Punct(_) => {}
        }
    }
}

/// Stands for code that cannot be pasted, from the function that is inlined at `site`.
pub fn mark(site: super::Site) -> TokenStream {
    format_ident!("__elsewhere{site}").into_token_stream()
}

pub fn marked_site(word: &str) -> Option<super::Site> {
    word.strip_prefix("__elsewhere")?.parse().ok()
}

fn is_absolute(path: &TokenStream) -> bool {
    path.clone().into_iter().next().is_some_and(|first| matches!(&*first.to_string(), ":" | "__rt"))
}

fn hole_number(ident: &Ident) -> Option<usize> {
    ident.to_string().strip_prefix("__hole")?.parse().ok()
}

impl<'a> Lower<'a> {
    fn hole(&mut self, hole: Hole) -> TokenStream {
        let name = format_ident!("__hole{}", self.holes.len());
        self.holes.push(hole);
        quote!(#name)
    }

    pub(super) fn is_read_only(&self, zone: Zone) -> bool {
        matches!(self.b.zone(zone).kind, ZoneKind::Constant(_) | ZoneKind::Param(crate::ir::Pass::SHARED))
    }

    fn is_writable(&self, zone: Zone) -> bool {
        !self.frozen.contains(zone)
            && match self.b.zone(zone).kind {
                ZoneKind::Param(pass) => pass.mutable,
                ZoneKind::Constant(_) => false,
                _ => true,
            }
    }

    /// Code that passes `val` on, by value.
    pub(super) fn quote(&mut self, val: Val<'a>) -> Lowered<TokenStream> {
        let ty = self.type_of(&val);
        self.types.escape(&ty);
        if let Val::Place(place) | Val::Temp(place) = &val {
            self.doubts
                .foreign
                .extend(self.doubts.collected.get(&place.zone).filter(|_| place.path.is_empty()));
        }
        match val {
            Val::Temp(_) => self.quote_place(val, Use::Move),
            // A foreign variable stays where it is, so that rustc can reborrow it.
            Val::Place(_) | Val::Foreign(_) if self.is_foreign(&val) => self.quote_place(val, Use::Move),
            Val::Place(ref place) if ty.record().is_some() && self.is_read_only(place.zone) => {
                self.quote_place(val, Use::Move)
            }
            Val::Place(_) | Val::Pointer(_) => {
                let val = self.read(val)?;
                self.quote(val)
            }
            _ => self.quote_place(val, Use::Move),
        }
    }

    /// Code that names `val` without reading it.
    pub(super) fn quote_place(&mut self, val: Val<'a>, usage: Use) -> Lowered<TokenStream> {
        let ty = self.type_of(&val);
        Ok(match val {
            Val::Value(value) => self.hole(Hole::Value(value)),
            Val::Place(place) if usage != Use::Write && self.types.is_scalar(&ty) => {
                let value = self.load(place);
                self.hole(Hole::Value(value))
            }
            Val::Place(place) | Val::Temp(place) => {
                // A foreign variable without `mut` can still be a mutable reference.
                let writable = self.is_writable(place.zone)
                    || usage == Use::Move
                    || (ty.is_opaque() || self.types.is_unknown(&ty))
                        && self.b.zone(place.zone).kind == ZoneKind::Local;
                self.hole(Hole::Place(place, if writable { usage } else { Use::Read }))
            }
            Val::View(view) => {
                let end = self.b.binary(crate::ir::Binary::Add, view.start, view.len);
                self.quote_place(Val::Place(view.base.then(Step::Range(view.start, end))), usage)?
            }
            Val::Ref(true, target) if usage != Use::Read => {
                let target = self.quote_place(*target, Use::Write)?;
                quote!((&mut #target))
            }
            Val::Ref(_, target) => {
                let target = self.quote_place(*target, Use::Read)?;
                quote!((&#target))
            }
            Val::Pointer(_) => {
                let reference = self.read(val)?;
                self.quote_place(reference, usage)?
            }
            Val::Tuple(_) | Val::Fallible(_) if usage == Use::Write && self.is_variable(&val) => {
                self.doubts.whole.extend(super::data::loose(&ty).map(|definition| definition.name.clone()));
                return self
                    .unsupported("cannot differentiate code that changes this tuple or option unseen; assign to it instead");
            }
            Val::Tuple(_) if super::data::loose(&ty).is_some_and(|definition| definition.path.is_none()) => {
                return self.unsupported("cannot differentiate this use of a view; use a copy of it");
            }
            Val::Tuple(fields) => {
                let fields = fields
                    .into_iter()
                    .map(|field| self.quote_part(field, usage))
                    .collect::<Lowered<Vec<_>>>()?;
                super::data::loose(&ty).map_or_else(
                    || quote!((#(#fields,)*)),
                    |definition| super::data::quote_loose(definition, &fields),
                )
            }
            Val::Name(_) => TokenStream::new(),
            Val::Fallible(fallible) => self.quote_fallible(*fallible, usage)?,
            Val::Closure(closure) => {
                let code = self.quote_closure(&closure)?.code;
                quote!((#code))
            }
            Val::Range(range) => {
                let [start, end] = [range.start, range.end]
                    .map(|bound| bound.map(|bound| self.quote(Val::Value(bound))).transpose());
                let (start, end) = (start?, end?);
                if range.inclusive { quote!((#start..=#end)) } else { quote!((#start..#end)) }
            }
            Val::Iter(iter) => {
                self.doubts.foreign.push(iter.origin);
                let complaint = "cannot differentiate this use of an iterator; `collect` it first";
                self.doubts.culprits.push((iter.origin, complaint.into()));
                return self.unsupported(complaint);
            }
            Val::Foreign(foreign) if usage == Use::Read => foreign.code,
            Val::Foreign(foreign) => self.for_writing(foreign),
        })
    }

    /// A field of a tuple or an option that is being put together, which must not empty a variable that is only read.
    pub(super) fn quote_part(&mut self, part: Val<'a>, usage: Use) -> Lowered<TokenStream> {
        if usage == Use::Read && self.types.deep(&self.type_of(&part)).has_heap() {
            let part = self.quote_place(part, usage)?;
            return Ok(quote!(__rt::duplicate(&#part)));
        }
        self.quote(part)
    }

    pub(super) fn is_variable(&self, val: &Val) -> bool {
        match val {
            Val::Place(place) => self.is_writable(place.zone),
            Val::Pointer(_) => true,
            Val::Tuple(fields) => fields.iter().any(|field| self.is_variable(field)),
            Val::Fallible(fallible) => self.is_variable(&fallible.ok),
            _ => false,
        }
    }

    /// The code of `foreign`, with its root marked as written.
    fn for_writing(&mut self, foreign: Foreign<'a>) -> TokenStream {
        substitute(foreign.code, &mut |ident| match self.holes[hole_number(ident)?].clone() {
            Hole::Place(place, _) if Some(place.zone) == foreign.root => {
                self.quote_place(Val::Place(place), Use::Write).ok()
            }
            _ => None,
        })
    }

    /// A part of a foreign value.
    pub(super) fn project(
        &mut self,
        base: Val<'a>,
        part: impl FnOnce(TokenStream) -> TokenStream,
    ) -> Lowered<Foreign<'a>> {
        let mut roots = Vec::new();
        base.zones(&mut roots);
        self.doubts.missed.push(self.type_of(&base));
        let closed = matches!(&base, Val::Foreign(foreign) if foreign.closed);
        let code = part(self.quote_place(base, Use::Read)?);
        Ok(Foreign { code, ty: self.types.unseen(), root: roots.pop(), closed, path: None })
    }

    /// Appends an opaque operation with a result of each of `types`.
    pub(super) fn paste_values(&mut self, code: TokenStream, types: &[Ty], mut pasted: Pasted) -> Vec<Value> {
        self.forbid_talk(&code, &mut pasted);
        let (mut args, mut places, mut uses) = (Vec::new(), Vec::new(), Vec::new());
        let code = substitute(self.portable(code), &mut |ident| {
            let name = match self.holes[hole_number(ident)?].clone() {
                Hole::Value(value) => {
                    args.push(value);
                    format_ident!("__v{}", args.len() - 1)
                }
                Hole::Place(place, usage) => {
                    places.push(place);
                    uses.push(usage);
                    format_ident!("__p{}", places.len() - 1)
                }
            };
            Some(quote!(#name))
        });
        let Pasted { reach, complaint, mut callees, retry, is_detached } = pasted;
        let is_partial = self.rule_depth > 0
            && matches!((reach, types), (Reach::World | Reach::Local, [_]))
            && !uses.contains(&Use::Write);
        let reach = match reach {
            _ if is_partial => Reach::Pure,
            Reach::World if self.is_in_model() => Reach::Local,
            _ => reach,
        };
        callees.retain(|_| !self.frame.names.origin.is_elsewhere);
        let opaque = Opaque {
            code: Snippet::new(code),
            uses,
            reach,
            complaint,
            callees,
            retry,
            guessed: reach == Reach::Pure,
            is_detached,
        };
        let results: Vec<_> = types.iter().map(|ty| self.b.new_value(ty.clone())).collect();
        let inst = self.b.effect(Op::Opaque(Rc::new(opaque)), &args, places);
        (inst.results, inst.may_panic) = (results.clone(), !is_partial);
        results
    }

    pub(super) fn paste_value(&mut self, code: TokenStream, ty: Ty, pasted: Pasted) -> Value {
        self.paste_values(code, &[ty], pasted)[0]
    }

    /// Appends an opaque operation and holds on to its result.
    pub(super) fn paste(&mut self, code: TokenStream, ty: Ty, pasted: Pasted) -> Val<'a> {
        let value = self.paste_value(code, ty, pasted);
        self.hold(value)
    }

    /// A result as a `Val`. What is not a number goes to a zone, so that it can be borrowed.
    pub(super) fn hold(&mut self, value: Value) -> Val<'a> {
        if self.types.is_scalar(self.b.ty(value)) {
            return Val::Value(value);
        }
        let place = self.spill(value);
        self.doubts.held.insert(place.zone, value);
        Val::Temp(place)
    }

    pub(super) fn constant_value(&mut self, constant: Foreign<'a>) -> Value {
        let code = Snippet::new(self.portable(constant.code));
        self.b.intern(Const::Expr(code), constant.ty)
    }

    pub(super) fn evaluate(&mut self, foreign: Foreign<'a>) -> Val<'a> {
        if foreign.closed && self.types.is_scalar(&foreign.ty) {
            return Val::Value(self.constant_value(foreign));
        }
        self.paste(foreign.code, foreign.ty, Pasted::new(Reach::Pure, FOREIGN_PART))
    }

    /// Records that the type of a foreign value was guessed from an operator, so it may be a reference to that type.
    pub(super) fn note_guess(&mut self, val: &Val) {
        if let Val::Place(place) | Val::Temp(place) = val
            && let Some(&value) = self.doubts.held.get(&place.zone)
        {
            self.types.guessed.insert(value);
        }
    }

    /// `target = val`, or a compound assignment.
    pub(super) fn assign_foreign(
        &mut self,
        target: &Foreign<'a>,
        operator: &TokenStream,
        val: Val<'a>,
    ) -> Lowered<()> {
        let (value, target) = (self.quote(val)?, self.for_writing(target.clone()));
        self.paste_values(quote!(#target #operator #value), &[], Pasted::new(Reach::Assigns, FOREIGN_PART));
        Ok(())
    }

    /// The zone through which a constant is indexed. `borrow` is a reference to it.
    pub(super) fn constant_zone(&mut self, borrow: TokenStream, ty: Ty) -> Place {
        let borrow = Snippet::new(self.portable(borrow));
        let known = self.constants.get(&borrow).and_then(|&(_, zone)| zone);
        let zone = known.unwrap_or_else(|| {
            self.b.new_zone(ty.clone(), ZoneKind::Constant(borrow.clone()), Some("table".into()))
        });
        self.constants.insert(borrow, (ty, Some(zone)));
        zone.into()
    }

    /// A reference to `inner` as one to `target`, where one of the two is foreign.
    pub(super) fn adopt_reference(&mut self, inner: Val<'a>, mutable: bool, target: &Ty) -> Lowered<Val<'a>> {
        let (ty, target) = (Ty::Ref(mutable, Rc::new(self.types.deep(target))), self.types.deep(target));
        let closed = matches!(&inner, Val::Foreign(foreign) if foreign.closed);
        let code = self.quote(inner.borrowed(mutable))?;
        let typed = quote!(::core::convert::identity::<#ty>(#code));
        if !target.is_plain() {
            let reference = self.paste(typed, Ty::UNKNOWN, Pasted::local(FOREIGN_PART));
            return Ok(Val::Foreign(self.project(reference, |base| quote!((*#base)))?).borrowed(mutable));
        }
        if mutable {
            return self.unsupported(
                "cannot differentiate writes to memory that the macro cannot see; use a slice or a `Vec`",
            );
        }
        if closed {
            return Ok(Val::Place(self.constant_zone(typed, target)).borrowed(false));
        }
        // The reverse sweep may read it after its owner has gone.
        let owned = if let Ty::Slice(element) = &target { Ty::Vec(element.clone()) } else { target.clone() };
        let copy =
            if target.record().is_some() { quote!(__rt::duplicate) } else { quote!(__rt::ToOwned::to_owned) };
        let copy = self.paste(quote!(#copy(#typed)), owned, Pasted::local(FOREIGN_PART));
        self.coerce(copy.borrowed(false), &ty)
    }

    /// The user's `code`, which has names from the current scope. If that is not the sweeps' own, the code is a mark that
    /// keeps the function from being inlined, should it ever be pasted.
    pub(super) fn scoped(&self, code: TokenStream) -> TokenStream {
        match self.frame.call {
            _ if self.is_in_model() && is_absolute(&code) => code,
            Some((site, _)) if self.frame.names.origin.is_elsewhere => mark(site),
            _ => code,
        }
    }

    /// Code that means the same in a sweep: with the local constants that it needs, and without generic parameters of an inlined function.
    pub(super) fn portable(&mut self, code: TokenStream) -> TokenStream {
        let code = self.frame.names.with_local_constants(code);
        substitute(code, &mut |ident| {
            let name = ident.to_string();
            self.doubts.called.extend(marked_site(&name));
            let ty =
                self.types.deep(self.frame.generics.get(&name).filter(|_| self.variable(&name).is_none())?);
            self.doubts.missed.push(ty.clone());
            // It may start a path.
            let named = syn::parse2(quote!(#ty)).ok().filter(|ty| matches!(ty, syn::Type::Path(_)));
            Some(named.map_or_else(|| quote!(#ty), |named| crate::expand::desugar::prefix(&named)))
        })
    }
}
