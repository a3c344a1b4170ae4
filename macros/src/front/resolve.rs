//! Finds the annotated method that a call or an operator means, in the order in which rustc does.

use super::call::Call;
use super::data::{loose, parent};
use super::infer::Kind;
use super::names::Origin;
use super::nested::split_name;
use super::spelling::{self, last_name, typed_inputs};
use super::unit::Loaded;
use super::val::Val;
use super::{Lower, Lowered, Site};
use crate::expand::desugar::{IMPLEMENTOR, Owner};
use crate::expand::subject::{Member, Role};
use crate::ir::{FuncId, Layout, Ty};
use crate::options::Mode;
use quote::quote;
use std::rc::Rc;

/// A function of an annotated `impl` or trait, with fresh types for its generic parameters.
struct Candidate<'a> {
    id: FuncId,
    member: &'a Member,
    owner: &'a Owner,
    /// The key of that `impl` or trait.
    owner_key: u128,
    origin: Rc<Origin>,
    this: Ty,
    params: Vec<Ty>,
}

impl Candidate<'_> {
    fn is_of_trait(&self, name: &str) -> bool {
        self.owner.of_trait.as_ref().is_some_and(|path| last_name(path) == name)
    }

    /// The key of its trait, if that is annotated.
    fn trait_key(&self) -> Option<u128> {
        match self.member.role {
            Role::Declared { .. } => Some(self.owner_key),
            _ => self.origin.key_of(self.owner.of_trait.as_ref()?),
        }
    }
}

/// What is known of the outcome: nothing if no annotated method fits.
pub enum Resolved<'a> {
    Called(Val<'a>),
    /// It has to be pasted after all.
    Declined(super::call::Declined),
    Unknown,
}

/// What a type is called, if it is the user's own.
fn type_name(ty: &Ty) -> Option<String> {
    match ty {
        Ty::Record(record) => Some(record.definition.name.clone()),
        Ty::Opaque(Some(spelt)) if spelt.is_elsewhere() => Some(spelt.text().into()),
        Ty::Opaque(Some(spelt)) => syn::parse2(spelt.tokens().clone()).ok().map(|path| last_name(&path)),
        _ => loose(ty).map(|definition| definition.name.clone()),
    }
}

impl<'a> Lower<'a> {
    /// Whether a value of type `found` could be passed for a `wanted`, with no conversion.
    pub(super) fn could_be(&self, found: &Ty, wanted: &Ty) -> bool {
        match (&self.types.shallow(found), &self.types.shallow(wanted)) {
            (var @ Ty::Var(_), other) | (other, var @ Ty::Var(_)) => match self.types.kind(var) {
                _ if self.types.is_unknown(other) => true,
                Some(Kind::Float) => self.types.is_float(other),
                Some(Kind::Int) => self.types.is_int(other),
                _ => true,
            },
            (Ty::Ref(a, found), Ty::Ref(b, wanted)) => a == b && self.could_be(found, wanted),
            (Ty::Array(a, _), Ty::Array(b, _))
            | (Ty::Slice(a), Ty::Slice(b))
            | (Ty::Vec(a), Ty::Vec(b))
            | (Ty::Fallible(a, _), Ty::Fallible(b, _)) => self.could_be(a, b),
            (Ty::Record(a), Ty::Record(b)) => {
                a.definition == b.definition
                    && a.arguments.iter().zip(&b.arguments).all(|(a, b)| self.could_be(a, b))
            }
            (Ty::Opaque(None), _) => true,
            // We would see into a derived type wherever it is named, as we do here.
            (Ty::Record(record), Ty::Opaque(_)) if record.definition.key != 0 => false,
            (a, b) if a.is_opaque() || b.is_opaque() => {
                type_name(a).is_some() && type_name(a) == type_name(b)
            }
            (Ty::Tuple(a), Ty::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| self.could_be(a, b))
            }
            (a, b) => a == b,
        }
    }

    /// The annotated functions called `name` that concern any of `types`. Inherent ones come first, and a trait that
    /// one of them is known by comes before other traits.
    fn candidates(&mut self, name: &str, types: &[Ty]) -> Vec<Candidate<'a>> {
        let keys = std::cell::RefCell::new(Vec::new());
        for ty in types {
            self.types.deep(ty).any(&|ty| {
                keys.borrow_mut()
                    .extend(ty.record().map(|record| record.definition.key).filter(|&key| key != 0));
                false
            });
        }
        let (keys, mut found) = (keys.take(), Vec::new());
        for loaded in self.unit.with_method(name, &keys) {
            for (member, &id) in loaded.subject.members.iter().zip(&loaded.members) {
                let Some(owner) =
                    member.owner.as_deref().filter(|_| member.exists && member.function.sig.ident == name)
                else {
                    continue;
                };
                let frame = self.instantiate(id, 0, &[]);
                let (this, params) = self.within(frame, |lower| {
                    // A struct without the derive is told by its name alone.
                    let loose = std::mem::take(&mut lower.types.loose);
                    let types = (
                        lower.convert(&owner.ty),
                        typed_inputs(&member.function.sig).map(|input| lower.convert(&input.ty)).collect(),
                    );
                    lower.types.loose = loose;
                    types
                });
                let owner_key = loaded.names.origin.key + loaded.subject.item_number(member.item);
                let origin = loaded.names.origin.clone();
                found.push(Candidate { id, member, owner, owner_key, origin, this, params });
            }
        }
        found.sort_by_cached_key(|candidate| {
            let is_declared = matches!(candidate.member.role, Role::Declared { .. });
            let is_named = self.frame.names.origin.spelling_of(candidate.owner_key).is_some();
            let is_doubtful = types.iter().any(|ty| self.may_be_namesake(candidate, ty));
            let is_known_by = keys.contains(&candidate.owner_key);
            (is_doubtful, candidate.owner.of_trait.is_some(), is_declared, !is_known_by, !is_named)
        });
        found
    }

    /// Those, or else the inherent functions that have a derivative called `name`, with its mode.
    fn candidates_or_stems(&mut self, name: &str, types: &[Ty]) -> (Vec<Candidate<'a>>, Option<Mode>) {
        let found = self.candidates(name, types);
        let Some((stem, mode)) = split_name(name).filter(|_| found.is_empty()) else { return (found, None) };
        let mut found = self.candidates(stem, types);
        found.retain(|candidate| {
            candidate.owner.of_trait.is_none()
                && self.lists(candidate.id, mode)
                && !types.iter().any(|ty| self.may_be_namesake(candidate, ty))
        });
        (found, Some(mode))
    }

    /// Whether `ty` has only its name to tell it by, and that may mean another type in the candidate's module.
    fn may_be_namesake(&self, candidate: &Candidate, ty: &Ty) -> bool {
        let (ty, this) = (self.core_of(ty), self.core_of(&candidate.this));
        let origin = &self.frame.names.origin;
        let is_by_name = ty.record().is_none() || this.record().is_none();
        type_name(&ty).filter(|name| is_by_name && type_name(&this).as_ref() == Some(name)).is_some_and(
            |name| {
                let key = candidate.origin.key_of_spelling(&candidate.owner.head());
                let is_derived = key.is_some() && key == origin.key_of_spelling(&name);
                !is_derived && !origin.shares_type(&candidate.origin, &name)
            },
        )
    }

    /// `ty` without the references around it.
    pub(super) fn core_of(&self, ty: &Ty) -> Ty {
        match self.types.shallow(ty) {
            Ty::Ref(_, target) => self.core_of(&target),
            ty => ty,
        }
    }

    /// Whether a candidate's `impl` or trait can be that of `this`, which is not a reference.
    fn applies(&mut self, candidate: &Candidate<'a>, this: &Ty) -> bool {
        let Role::Declared { has_default } = candidate.member.role else {
            let is_checked = || {
                self.named_method(candidate, this).is_some()
                    && candidate.member.function.sig.generics.params.is_empty()
                    && !self.frame.names.origin.is_elsewhere
            };
            // The bounds of an `impl` for any type cannot be checked.
            return !self.types.is_unknown(&candidate.this)
                && (!self.may_be_namesake(candidate, this) || is_checked());
        };
        if this.has_layout(Layout::Abstract) {
            return true;
        }
        let name = candidate.owner.of_trait.as_ref().map(last_name).unwrap_or_default();
        let own_name = type_name(this).unwrap_or_else(|| this.to_string());
        let keys: Vec<_> =
            this.record().map(|record| record.definition.key).filter(|&key| key != 0).into_iter().collect();
        let implements = |loaded: &Loaded| {
            loaded.subject.items.iter().any(|item| {
                let syn::Item::Impl(block @ syn::ItemImpl { trait_: Some((path, _)), .. }) = item else {
                    return false;
                };
                let (origin, head) = (&loaded.names.origin, Owner::of_impl(block).head());
                origin.key_of(path) == Some(candidate.owner_key)
                    && match keys[..] {
                        [key] => origin.key_of_spelling(&head) == Some(key),
                        _ => {
                            head.rsplit("::").next() == Some(&own_name)
                                && (type_name(this).is_none()
                                    || self.frame.names.origin.shares_type(origin, &own_name))
                        }
                    }
            })
        };
        has_default && self.unit.with_method(&format!("impl {name}"), &keys).iter().any(implements)
    }

    /// The best of `candidates` for arguments of these types. One whose type is not known is most likely a float.
    fn best<'c>(
        &self,
        candidates: impl Iterator<Item = &'c Candidate<'a>>,
        types: &[Ty],
    ) -> Option<&'c Candidate<'a>> {
        let misfits = |candidate: &&Candidate| {
            let pairs = || types.iter().zip(&candidate.params);
            let guesses = pairs()
                .filter(|(found, wanted)| self.types.is_unknown(found) && !self.types.is_float(wanted));
            (pairs().filter(|(found, wanted)| !self.could_be(found, wanted)).count(), guesses.count())
        };
        candidates.filter(|candidate| candidate.params.len() == types.len()).min_by_key(misfits)
    }

    /// The same, unless it is the derivative in a `mode` that is called, whose arguments are not the function's.
    fn best_in_mode<'c>(
        &self,
        mut candidates: impl Iterator<Item = &'c Candidate<'a>>,
        types: &[Ty],
        mode: Option<Mode>,
    ) -> Option<&'c Candidate<'a>> {
        if mode.is_some() { candidates.next() } else { self.best(candidates, types) }
    }

    fn call_candidate(
        &mut self,
        candidate: &Candidate<'a>,
        mode: Option<Mode>,
        call: Call<'a>,
    ) -> Lowered<Resolved<'a>> {
        if let Some(mode) = mode {
            return self.derivative_of(candidate.id, mode, call.args, call.site);
        }
        let unknown: Vec<_> =
            call.args.iter().map(|arg| self.type_of(arg)).filter(|ty| self.types.is_unknown(ty)).collect();
        self.doubts.missed.extend(unknown);
        Ok(self.call_source(candidate.id, call)?.map_or_else(Resolved::Declined, Resolved::Called))
    }

    /// `receiver.name(args)`
    pub(super) fn annotated_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: Val<'a>,
        args: &[Val<'a>],
    ) -> Lowered<Resolved<'a>> {
        let mut steps = vec![receiver];
        while let Some(next) = self.deref_step(&steps[steps.len() - 1])? {
            steps.push(next);
        }
        let (name, core) = (call.method.to_string(), self.type_of(&steps[steps.len() - 1]));
        let (mut candidates, mode) = self.candidates_or_stems(&name, &[self.type_of(&steps[0])]);
        candidates.retain(|candidate| {
            candidate.member.has_receiver()
                && !self.types.is_unknown(&core)
                && core != Ty::UNKNOWN
                && self.applies(candidate, &core)
        });
        if !candidates.is_empty() && matches!(core, Ty::Vec(_) | Ty::Array(..)) {
            steps.push(Val::View(self.view(steps[steps.len() - 1].clone())?));
        }
        for (step, borrow) in
            steps.iter().flat_map(|step| [None, Some(false), Some(true)].map(|borrow| (step, borrow)))
        {
            let ty = self.type_of(step);
            let types: Vec<_> = [borrow.map_or(ty.clone(), |mutable| Ty::Ref(mutable, Rc::new(ty.clone())))]
                .into_iter()
                .chain(args.iter().map(|arg| self.type_of(arg)))
                .collect();
            let is_own = |candidate: &&Candidate| {
                candidate.owner.head() != IMPLEMENTOR
                    || ty == core && borrow.is_some() == matches!(candidate.params[0], Ty::Ref(..))
            };
            let fitting = candidates
                .iter()
                .filter(is_own)
                .filter(|candidate| self.could_be(&types[0], &candidate.params[0]));
            let Some(candidate) = self.best_in_mode(fitting, &types, mode) else { continue };
            let this = match borrow {
                Some(mutable) => self.lendable(step.clone(), mutable)?.borrowed(mutable),
                None => step.clone(),
            };
            let generics = call.turbofish.iter().flat_map(|turbofish| &turbofish.args).collect();
            let (args, plain) = ([&[this], args].concat(), self.named_method(candidate, &core));
            return self.call_candidate(
                candidate,
                mode,
                Call { site: self.site(call), generics, args, plain, owner: None },
            );
        }
        Ok(Resolved::Unknown)
    }

    /// A path by which rustc finds the method that it calls, where that could be another than `candidate`.
    fn named_method(&self, candidate: &Candidate, this: &Ty) -> Option<proc_macro2::TokenStream> {
        let is_simple = |path: &syn::Path| {
            path.segments.iter().all(|segment| segment.arguments.is_none())
                && !crate::expand::mentions::NUMERIC.contains(&&*last_name(path))
        };
        let is_doubtful = candidate.owner.of_trait.as_ref().map_or(this.is_opaque(), is_simple);
        let (name, spelt) = (&candidate.member.function.sig.ident, quote!(#this));
        let is_same = self.could_be(this, &candidate.this)
            && !this.has_layout(Layout::Abstract)
            && this.is_transparent() == candidate.this.is_transparent();
        (is_doubtful && is_same && loose(this).is_none() && !spelling::mentions(&spelt, "_"))
            .then(|| quote!(<#spelt>::#name))
    }

    /// The operator or other method `name` of the trait `of_trait`, on exactly these operands.
    pub(super) fn overloaded(
        &mut self,
        site: Site,
        (of_trait, name): (&str, &str),
        owner: Option<Ty>,
        args: Vec<Val<'a>>,
    ) -> Lowered<Resolved<'a>> {
        if let Some(val) = self.modelled_operator(site, (of_trait, name), owner.as_ref(), &args)? {
            return Ok(Resolved::Called(val));
        }
        let types: Vec<_> = args.iter().map(|arg| self.type_of(arg)).collect();
        let concerned: Vec<_> = types.iter().chain(&owner).map(|ty| self.types.deep(ty)).collect();
        if !concerned.iter().any(|ty| ty.any(&|ty| type_name(ty).is_some())) {
            return Ok(Resolved::Unknown);
        }
        let candidates = self.candidates(name, &concerned);
        let fits = |candidate: &&Candidate| {
            candidate.is_of_trait(of_trait)
                && !self.types.is_unknown(&candidate.this)
                && !concerned.iter().any(|ty| self.may_be_namesake(candidate, ty))
                && owner.as_ref().is_none_or(|owner| self.could_be(owner, &candidate.this))
                && args
                    .iter()
                    .zip(types.iter().zip(&candidate.params))
                    .all(|(arg, (found, wanted))| arg.is_lazy() || self.could_be(found, wanted))
        };
        let Some(candidate) = self.best(candidates.iter().filter(fits), &types) else {
            return Ok(Resolved::Unknown);
        };
        self.call_candidate(candidate, None, Call { site, generics: Vec::new(), args, plain: None, owner })
    }

    /// `Type::name(args)` or `Trait::name(args)`. Without `args`, an associated constant.
    pub(super) fn associated_item(
        &mut self,
        path: &'a syn::ExprPath,
        args: Option<&[Val<'a>]>,
    ) -> Lowered<Resolved<'a>> {
        let (name, prefix) = (last_name(&path.path), parent(&path.path));
        let owner = match (&path.qself, &prefix) {
            (Some(owner), _) => self.convert(&owner.ty),
            (None, Some(prefix)) => self
                .named_type(prefix)
                .filter(Ty::is_transparent)
                .unwrap_or_else(|| self.convert(&syn::parse_quote!(#prefix))),
            (None, None) => return Ok(Resolved::Unknown),
        };
        let trait_key = prefix.as_ref().and_then(|prefix| self.unit.trait_key(&self.frame.names, prefix));
        if let Some(val) = args.map(|args| self.modelled_function(path, &owner, args)).transpose()?.flatten()
        {
            return Ok(Resolved::Called(val));
        }
        let types: Vec<_> = args.unwrap_or_default().iter().map(|arg| self.type_of(arg)).collect();
        let (prefix, (mut candidates, mode)) = (
            prefix.as_ref().map(last_name).unwrap_or_default(),
            self.candidates_or_stems(&name, &[&types[..], std::slice::from_ref(&owner)].concat()),
        );
        let is_trait =
            path.qself.is_none() && candidates.iter().any(|candidate| candidate.is_of_trait(&prefix));
        let this = self.core_of(types.first().filter(|_| is_trait).unwrap_or(&owner));
        // The name of a struct without the derive may stand for an inferred type.
        let named = if self.types.is_unknown(&this) {
            Ty::Opaque(Some(crate::ir::Snippet::elsewhere(&prefix)))
        } else {
            this
        };
        candidates.retain(|candidate| {
            let fits = match is_trait {
                true => {
                    candidate.is_of_trait(&prefix)
                        && !self.may_be_namesake(candidate, &named)
                        && types
                            .first()
                            .zip(candidate.params.first())
                            .is_some_and(|(found, wanted)| self.could_be(found, wanted))
                }
                false => {
                    self.could_be(&named, &candidate.this)
                        && (path.qself.is_none() || prefix.is_empty() || candidate.is_of_trait(&prefix))
                }
            };
            let is_other_trait =
                trait_key.zip(candidate.trait_key()).is_some_and(|(ours, theirs)| ours != theirs);
            fits && !is_other_trait
                && (candidate.member.role == Role::Constant) == args.is_none()
                && self.applies(candidate, &named)
        });
        let Some(candidate) = self.best_in_mode(candidates.iter(), &types, mode) else {
            return Ok(Resolved::Unknown);
        };
        let (plain, owner) = (
            self.named_method(candidate, &named).filter(|_| !is_trait && path.qself.is_none()),
            Some(owner).filter(|owner| !is_trait && !owner.is_opaque()),
        );
        let args = args.unwrap_or_default().to_vec();
        self.call_candidate(
            candidate,
            mode,
            Call {
                site: self.site(path),
                generics: super::call::explicit_generics(&path.path),
                args,
                plain,
                owner,
            },
        )
    }
}
