//! Chooses among the models of one name.
//!
//! The first that fits wins. An argument that fits none as it is may stand for what its `lend` method gives, as a matrix
//! does for a view of it. Fewer such steps win over more.

use super::is_modelled;
use crate::front::convert::Converter;
use crate::front::data::loose;
use crate::front::infer::Kind;
use crate::front::spelling::last_name;
use crate::front::unit::Source;
use crate::front::val::Val;
use crate::front::{Lower, Lowered, Site};
use crate::ir::{Float, FuncId, Length, Ty};
use std::collections::HashMap;
use syn::GenericArgument;

/// Traits whose methods are only called implicitly.
const IMPLICIT: [&str; 3] = ["Fields", "Lend", "Consuming"];

/// What is called.
pub struct Wanted<'w, 'a> {
    pub site: Site,
    pub name: &'w str,
    pub of_trait: Option<&'w str>,
    /// The type of an associated function.
    pub owner: Option<&'w Ty>,
    pub generics: &'w [&'a GenericArgument],
    pub is_method: bool,
}

impl<'w> Wanted<'w, '_> {
    pub fn new(site: Site, name: &'w str) -> Self {
        Self { site, name, of_trait: None, owner: None, generics: &[], is_method: false }
    }

    fn accepts(&self, source: &Source) -> bool {
        let member = source.member.expect("a model is a member");
        let of_trait = member.owner.as_ref().and_then(|owner| owner.of_trait.as_ref()).map(last_name);
        match self.of_trait {
            Some(wanted) => of_trait.as_deref() == Some(wanted),
            None => {
                (!self.is_method || member.has_receiver())
                    && !of_trait.is_some_and(|name| IMPLICIT.contains(&&*name))
            }
        }
    }
}

/// An argument without its references, and then all that it stands for.
struct Argument<'a> {
    position: usize,
    is_borrowed: bool,
    forms: Vec<Val<'a>>,
    is_complete: bool,
}

/// What a model's type parameters have been matched with.
pub type Bindings = HashMap<&'static str, Ty>;

/// The form in which a model takes each argument, and what its type parameters then are.
type Fit = (Vec<usize>, Bindings);

fn is_variadic(source: &Source) -> bool {
    source.item.attrs.iter().any(|attr| attr.path().is_ident("variadic"))
}

impl<'a> Lower<'a> {
    /// Whether `found` is an instance of the type `pattern` of a model's signature.
    fn fits(&self, found: &Ty, pattern: &Ty, bindings: &mut Bindings) -> bool {
        let all = |found: &[Ty], patterns: &[Ty], bindings: &mut Bindings| {
            found.len() == patterns.len()
                && found.iter().zip(patterns).all(|(found, pattern)| self.fits(found, pattern, bindings))
        };
        match (&self.types.shallow(found), pattern) {
            (_, Ty::Opaque(_)) => true,
            (found, Ty::Float(Float::Named(name))) => {
                let Some(earlier) = bindings.insert(name, found.clone()) else { return true };
                if self.types.is_unknown(found) {
                    bindings.insert(name, earlier.clone());
                }
                // Items of a type that is not known yet are most likely numbers.
                let is_guess = |unknown, other| self.types.is_unknown(unknown) && is_modelled(other);
                self.could_be(found, &earlier) && !is_guess(found, &earlier) && !is_guess(&earlier, found)
            }
            (found @ Ty::Var(_), _) => match self.types.kind(found) {
                Some(Kind::Float) => pattern.is_float(),
                Some(Kind::Int) => pattern.is_int(),
                _ => true,
            },
            (Ty::Array(_, found), Ty::Array(_, known @ Length::Known(_))) if found != known => false,
            (Ty::Array(found, _), Ty::Array(pattern, _))
            | (Ty::Array(found, _) | Ty::Vec(found) | Ty::Slice(found), Ty::Slice(pattern))
            | (Ty::Vec(found), Ty::Vec(pattern))
            | (Ty::Ref(_, found), Ty::Ref(_, pattern))
            | (Ty::Fallible(found, _), Ty::Fallible(pattern, _)) => self.fits(found, pattern, bindings),
            (found @ Ty::Tuple(fields), Ty::Tuple(patterns)) => match (loose(found), loose(pattern)) {
                (None, None) => all(fields, patterns, bindings),
                _ => all(
                    &fields[fields.len().saturating_sub(1)..],
                    &patterns[patterns.len().saturating_sub(1)..],
                    bindings,
                ),
            },
            (Ty::Record(found), Ty::Record(pattern)) => {
                let declared = found.definition.constants.len();
                found.definition == pattern.definition
                    && all(&found.arguments[..declared], &pattern.arguments[..declared], bindings)
            }
            (found, pattern) => found == pattern,
        }
    }

    fn concerns_models(&self, ty: &Ty) -> bool {
        match self.types.shallow(ty) {
            Ty::Ref(_, target) => self.concerns_models(&target),
            ty => is_modelled(&ty),
        }
    }

    /// Calls the model that fits `args`, if there is one.
    pub(super) fn overload(&mut self, wanted: &Wanted<'_, 'a>, args: &[Val<'a>]) -> Lowered<Option<Val<'a>>> {
        let relevant = &args[..if wanted.is_method { 1 } else { args.len() }];
        let mut types = relevant.iter().map(|arg| self.type_of(arg)).chain(wanted.owner.cloned());
        if !(self.is_in_model() && wanted.is_method || types.any(|ty| self.concerns_models(&ty))) {
            return Ok(None);
        }
        let mut models = self.unit.models(wanted.name);
        models.retain(|&id| wanted.accepts(&self.unit.source(id)));
        self.first_fit(wanted, &models, args)
    }

    pub(super) fn first_fit(
        &mut self,
        wanted: &Wanted<'_, 'a>,
        models: &[FuncId],
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        if models.is_empty()
            || self.hints.called.contains(&wanted.site)
            || self.hints.foreign.contains(&wanted.site)
        {
            return Ok(None);
        }
        let mut arguments = Vec::new();
        for (position, arg) in args.iter().enumerate() {
            let (is_borrowed, ty) =
                (matches!(self.type_of(arg), Ty::Ref(..)), self.types.deep(&self.type_of(arg)));
            self.note_unknown(&ty);
            arguments.push(Argument {
                position,
                is_borrowed,
                forms: vec![self.autoderef(arg.clone())?],
                is_complete: false,
            });
        }
        let mut best = self.best_fit(wanted, models, &mut arguments)?;
        if best.is_none() && self.guess(&mut arguments)? {
            best = self.best_fit(wanted, models, &mut arguments)?;
        }
        let Some((id, (forms, bindings))) = best else { return Ok(None) };
        let source = self.unit.source(id);
        let mut vals: Vec<_> =
            arguments.iter().zip(forms).map(|(argument, form)| argument.forms[form].clone()).collect();
        if is_variadic(&source) {
            vals = vec![self.list_of(source.item, vals, false)?];
        }
        let mut passed = Vec::new();
        for ((val, param), written) in vals.into_iter().zip(&source.signature.params).zip(args.iter().cycle())
        {
            passed.push(match param.ty {
                Ty::Ref(mutable, _) => self.lendable(val, false)?.borrowed(mutable),
                Ty::Opaque(_) => written.clone(),
                _ => val,
            });
        }
        self.call_model(id, wanted, &bindings, passed).map(Some)
    }

    fn best_fit(
        &mut self,
        wanted: &Wanted<'_, 'a>,
        models: &[FuncId],
        arguments: &mut [Argument<'a>],
    ) -> Lowered<Option<(FuncId, Fit)>> {
        let mut best: Option<(FuncId, Fit)> = None;
        for &id in models {
            let steps = |(forms, _): &Fit| forms.iter().sum::<usize>();
            if best.as_ref().is_some_and(|(_, forms)| steps(forms) == 0) {
                break;
            }
            let forms = self.fitting_forms(&self.unit.source(id), wanted, arguments)?;
            let is_better = |forms: &_| best.as_ref().is_none_or(|(_, best)| steps(forms) < steps(best));
            best = forms.filter(is_better).map(|forms| (id, forms)).or(best);
        }
        Ok(best)
    }

    fn note_unknown(&mut self, ty: &Ty) {
        self.doubts.missed.extend(self.types.is_unknown(ty).then(|| ty.clone()));
        ty.map(|inner| {
            self.note_unknown(inner);
            Ty::UNKNOWN
        });
    }

    fn fitting_forms(
        &mut self,
        source: &Source<'a>,
        wanted: &Wanted<'_, 'a>,
        arguments: &mut [Argument<'a>],
    ) -> Lowered<Option<Fit>> {
        let (params, mut bindings) = (&source.signature.params, Bindings::new());
        let declared = source.member.and_then(|member| member.owner.as_ref());
        let owns = |(owner, declared): (&Ty, &std::rc::Rc<crate::expand::desugar::Owner>)| {
            let pattern = Converter::new(self.unit, &source.names, &source.types).convert(&declared.ty);
            self.fits(owner, &pattern, &mut bindings)
        };
        if !wanted.owner.zip(declared).is_none_or(owns)
            || params.len() != arguments.len() && !is_variadic(source)
        {
            return Ok(None);
        }
        bindings.retain(|_, ty| !self.types.is_unknown(ty));
        let mut forms = vec![0; arguments.len()];
        for (position, param) in params.iter().enumerate().filter(|_| !is_variadic(source)) {
            let (pattern, is_owned) = match &param.ty {
                Ty::Ref(_, target) => (&**target, false),
                ty => (ty, ty.has_heap()),
            };
            if is_owned && arguments[position].is_borrowed {
                return Ok(None);
            }
            if is_modelled(pattern) && self.is_foreign(&arguments[position].forms[0]) {
                return Ok(None);
            }
            loop {
                let Some(val) = self.form(wanted, &mut arguments[position], forms[position])? else {
                    return Ok(None);
                };
                let (found, mut trial) = (self.type_of(&val), bindings.clone());
                let is_code = val.is_lazy() && !pattern.is_opaque();
                if !is_code && self.fits(&found, pattern, &mut trial) {
                    bindings = trial;
                    break;
                }
                forms[position] += 1;
            }
        }
        Ok(Some((forms, bindings)))
    }

    /// Takes an argument of unknown type to have that of another one, which rustc then checks. Returns whether it has.
    fn guess(&mut self, arguments: &mut [Argument<'a>]) -> Lowered<bool> {
        let types: Vec<_> = arguments.iter().map(|argument| self.type_of(&argument.forms[0])).collect();
        let known = types.iter().find(|ty| ty.record().is_some());
        let Some((position, ty)) = types.iter().position(|ty| self.types.is_unknown(ty)).zip(known) else {
            return Ok(false);
        };
        let argument = &mut arguments[position];
        let guessed =
            self.coerce(argument.forms[0].clone().borrowed(false), &Ty::Ref(false, ty.clone().into()))?;
        (argument.forms, argument.is_complete) = (vec![self.autoderef(guessed)?], false);
        Ok(true)
    }

    /// Form number `form` of an argument.
    fn form(
        &mut self,
        wanted: &Wanted<'_, 'a>,
        argument: &mut Argument<'a>,
        form: usize,
    ) -> Lowered<Option<Val<'a>>> {
        if form == argument.forms.len() && !argument.is_complete && wanted.of_trait != Some("Lend") {
            let (site, last) = (
                wanted.site.wrapping_add((argument.position * 8 + form) as Site),
                argument.forms[form - 1].clone(),
            );
            match self.modelled_method(site, ("Lend", "lend"), &[last.borrowed(false)])? {
                Some(lent) => argument.forms.push(self.autoderef(lent)?),
                None => argument.is_complete = true,
            }
        }
        Ok(argument.forms.get(form).cloned())
    }

    /// Whether the method `name`, which is pasted, takes a `ty` by value.
    pub(in crate::front) fn is_consumed_by(&self, name: &str, ty: &Ty) -> bool {
        let wanted = Wanted { of_trait: Some("Consuming"), ..Wanted::new(0, name) };
        self.unit.models(name).into_iter().map(|id| self.unit.source(id)).any(|source| {
            wanted.accepts(&source) && self.fits(ty, &source.signature.params[0].ty, &mut Bindings::new())
        })
    }
}
