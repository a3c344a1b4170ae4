//! Calls of another crate's functions and methods, by way of their [models](crate::link::library).
//!
//! A model is always inlined. rustc never sees it, so it can be looser than Rust: it is overloaded by the types of its
//! arguments, it takes them by value or by reference alike, and a branch on constants lowers one arm only. If a model
//! cannot be followed, or unseen code needs a value that only exists in models, the user's call is pasted instead.

mod intrinsics;
mod macros;
mod overload;
mod types;
mod views;

pub use macros::macro_argument;
pub use views::Viewed;

use super::call::explicit_generics;
use super::convert::constant_argument;
use super::data::loose;
use super::foreign::{Pasted, marked_site};
use super::rule::RULE_DEPTH;
use super::spelling::last_name;
use super::val::Val;
use super::{Frame, Lower, Lowered, Site};
use crate::ir::{FuncId, Ty};
use overload::{Bindings, Wanted};
use syn::GenericArgument;

/// Whether this is a type that a model declares.
pub fn is_modelled(ty: &Ty) -> bool {
    ty.record().map(|record| &record.definition).or(loose(ty)).is_some_and(|definition| definition.is_model)
}

/// The user's call that has made a value which only exists in models.
pub fn origin_of(ty: &Ty) -> Option<Site> {
    marked_site(loose(ty).filter(|definition| definition.is_model)?.path.as_ref()?.text())
}

pub const UNSEEN_VIEW: &str =
    "cannot differentiate a view that code the macro cannot see also uses; give that code a copy";

pub fn no_model(method: &str) -> String {
    format!(
        "there is no derivative of the method `{method}` for these types; wrap it in a function with a rule, or use `stop_gradient`"
    )
}

impl<'a> Lower<'a> {
    /// `receiver.name(args)`
    pub(super) fn modelled_call(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: &Val<'a>,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let generics: Vec<_> = call.turbofish.iter().flat_map(|turbofish| &turbofish.args).collect();
        let (name, args) = (call.method.to_string(), [std::slice::from_ref(receiver), args].concat());
        self.overload(
            &Wanted { generics: &generics, is_method: true, ..Wanted::new(self.site(call), &name) },
            &args,
        )
    }

    /// A method of a trait that Rust calls without naming it.
    pub(super) fn modelled_method(
        &mut self,
        site: Site,
        method: (&str, &str),
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        self.modelled_operator(site, method, None, args)
    }

    /// The same, for any `owner`.
    pub(super) fn modelled_operator(
        &mut self,
        site: Site,
        (of_trait, name): (&str, &str),
        owner: Option<&Ty>,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let name = if of_trait.ends_with("Mut") { name.trim_end_matches("_mut") } else { name };
        self.overload(
            &Wanted { of_trait: Some(of_trait.trim_end_matches("Mut")), owner, ..Wanted::new(site, name) },
            args,
        )
    }

    /// `Owner::name(args)`
    pub(super) fn modelled_function(
        &mut self,
        path: &'a syn::ExprPath,
        owner: &Ty,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let (name, generics) = (last_name(&path.path), explicit_generics(&path.path));
        let named = super::data::parent(&path.path).filter(|_| path.qself.is_none() && owner.is_opaque());
        let loose = named.and_then(|prefix| self.named_type(&prefix)).filter(is_modelled);
        let owner = loose.as_ref().unwrap_or(owner);
        if !is_modelled(&self.types.shallow(owner)) {
            return Ok(None);
        }
        self.overload(
            &Wanted { owner: Some(owner), generics: &generics, ..Wanted::new(self.site(path), &name) },
            args,
        )
    }

    /// A free function.
    pub(super) fn call_function_model(
        &mut self,
        id: FuncId,
        site: Site,
        generics: &[&'a GenericArgument],
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        self.first_fit(&Wanted { generics, ..Wanted::new(site, "") }, &[id], args)
    }

    /// `val` where a view is wanted. A view of unseen code's stays as it is.
    pub(super) fn as_view(&mut self, val: Val<'a>, site: Site) -> Lowered<Val<'a>> {
        if self.type_of(&val).record().is_none() {
            return Ok(val);
        }
        Ok(self.modelled_method(site, ("Lend", "lend"), &[val.clone().borrowed(false)])?.unwrap_or(val))
    }

    /// The view that a parameter is, given a reference to its owned copy.
    pub(super) fn view_parameter(
        &mut self,
        input: &'a syn::PatType,
        viewed: &Viewed,
        copy: Val<'a>,
    ) -> Lowered<Val<'a>> {
        if let Some(view) =
            self.modelled_method(self.site(input), ("Lend", "lend"), std::slice::from_ref(&copy))?
        {
            return Ok(if viewed.is_borrowed { view.borrowed(viewed.is_mutable) } else { view });
        }
        let (copy, ty) = (self.quote(copy)?, self.types.unseen());
        let complaint =
            self.hints.culprits.get(&self.site(input)).map_or(UNSEEN_VIEW.into(), |method| no_model(method));
        Ok(self.paste(viewed.argument(&copy), ty, Pasted::local(&complaint)))
    }

    /// Inlines a model whose arguments have been made to fit.
    fn call_model(
        &mut self,
        id: FuncId,
        wanted: &Wanted<'_, 'a>,
        bindings: &Bindings,
        args: Vec<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let (source, site, is_outermost) = (self.unit.source(id), wanted.site, !self.is_in_model());
        let member = source.member.expect("a model is a member");
        let own = member.written.as_ref().unwrap_or(&source.item.sig);
        let mut generics = super::convert::Generics::new();
        if !wanted.generics.is_empty() {
            generics.extend(
                self.converter().bind(&own.generics, wanted.generics).into_iter().take(wanted.generics.len()),
            );
        }
        for param in &source.item.sig.generics.params {
            let name = crate::expand::generic_argument(param).map(ToString::to_string);
            if let Some(name) = name.filter(|name| !generics.contains_key(name)) {
                let ty = match param {
                    syn::GenericParam::Const(_) => constant_argument(self.types.fresh_length()),
                    _ if let Some(known) = bindings.get(&*name).filter(|ty| !self.types.is_unknown(ty)) => {
                        known.clone()
                    }
                    _ => self.learnt_at(self.site_in(site, param)),
                };
                generics.insert(name, ty);
            }
        }
        let call = self.frame.call.filter(|_| !is_outermost).or(Some((site, self.b.span)));
        let frame = Frame { names: source.names.clone(), context: site, generics, call, ..Frame::default() };
        let (values, counted) = (self.b.values.len(), self.modelled_values);
        let result = self.within(frame, |lower| {
            if let Some((owner, declared)) = wanted.owner.zip(member.owner.as_ref()) {
                let this = lower.convert(&declared.ty);
                lower.unify(owner, &this)?;
            }
            if !source.options.partials.is_empty() && lower.rule_depth > RULE_DEPTH {
                return lower.plain_value(&source, args, &source.signature.result);
            }
            lower.inline(id, &source, args)
        });
        self.modelled_values = counted + (self.b.values.len() - values);
        result
    }
}
