//! The work of `f_check`: it shows the plain function, the tangent and the adjoint to the runtime's checker, as
//! closures over owned copies of the active parameters.

use super::desugar::ANONYMOUS;
use super::modes::owned::{lent, owned};
use super::public::{Declaration, Input, local, method_name};
use super::subject::Member;
use super::{generic_argument, quiet};
use crate::front::signature::Param;
use crate::front::spelling::{self, peel_type};
use crate::front::unit::Source;
use crate::ir::Ty;
use crate::options::Mode;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Type, parse_quote};

/// What has to be cloned for each call, if the parameter of type `ty` is inactive.
fn cloned_part(ty: &mut Type) -> Option<&mut Type> {
    *ty = peel_type(ty).clone();
    match ty {
        Type::Reference(reference) => reference.mutability.and(Some(&mut *reference.elem)),
        ty => Some(ty),
    }
}

/// The type that `f_check` has for a parameter. It makes copies, so what is only known by its traits needs one more, and
/// cannot stay a trait object.
pub fn copyable(ty: &Type, is_active: bool, runtime: &TokenStream) -> Type {
    let mut ty = peel_type(ty).clone();
    let (part, bound) = match (is_active, &mut ty) {
        (true, Type::Reference(reference)) => (Some(&mut *reference.elem), quote!(#runtime::Differentiable)),
        (true, _) => return ty,
        (false, ty) => (cloned_part(ty), quote!(::core::clone::Clone)),
    };
    if let Some(part) = part
        && let Type::ImplTrait(syn::TypeImplTrait { bounds, .. })
        | Type::TraitObject(syn::TypeTraitObject { bounds, .. }) = peel_type(part)
    {
        *part = parse_quote!((impl #bound + #bounds));
    }
    ty
}

/// `generics`, with `Clone` added to the types of inactive parameters.
pub fn with_clones(mut generics: syn::Generics, member: &Member) -> syn::Generics {
    let params = spelling::params(&member.function.sig, &member.options.selection);
    for param in params.iter().filter(|param| !param.active) {
        if let Some(Type::Path(named)) = cloned_part(&mut Type::clone(&param.input.ty))
            && let Some(name) = named.path.get_ident()
            && generics.type_params().any(|param| param.ident == *name)
        {
            spelling::add_bound(&mut generics, name, &quote!(::core::clone::Clone));
        }
    }
    generics
}

/// `(a, (b, ()))`, which unlike a tuple can be of any length.
fn list(members: impl IntoIterator<Item = TokenStream>) -> TokenStream {
    let members: Vec<_> = members.into_iter().collect();
    members.iter().rfold(quote!(()), |rest, member| quote!((#member, #rest)))
}

/// The argument for a parameter of type `ty`, from the variable that holds its owned form.
fn argument(ty: &Ty, variable: &impl ToTokens) -> TokenStream {
    match ty {
        Ty::Ref(true, _) => quote!(&mut #variable),
        Ty::Ref(false, target) if target.is_plain() => quote!(&#variable),
        Ty::Ref(false, target) => {
            let value = lent(target, &quote!((&#variable)), false);
            quote!(&#value)
        }
        _ => lent(ty, &quote!((&#variable)), false),
    }
}

fn target(param: &Param) -> &Ty {
    if let Ty::Ref(_, target) = &param.ty { target } else { &param.ty }
}

pub struct Checker<'s> {
    pub source: &'s Source<'s>,
    pub member: &'s Member,
    pub declaration: &'s Declaration<'s>,
}

impl Checker<'_> {
    fn inputs(&self) -> impl Iterator<Item = (&Input, &Param)> {
        self.declaration.inputs.iter().zip(&self.source.signature.params)
    }

    fn active(&self) -> impl Iterator<Item = (&Input, &Param)> {
        self.inputs().filter(|(input, _)| input.active)
    }

    fn written(&self) -> impl Iterator<Item = &Input> {
        self.active().filter(|(_, param)| matches!(param.ty, Ty::Ref(true, _))).map(|(input, _)| input)
    }

    /// The list of what `name` gives for each `&mut` parameter, followed by `result` if that is active.
    fn outputs(&self, name: impl Fn(&Input) -> TokenStream, result: &impl ToTokens) -> TokenStream {
        list(self.written().map(name).chain(self.source.signature.result_active.then(|| quote!(#result))))
    }

    /// A call of the plain function or of a derivative, which leaves the closure if that returns no value.
    fn call(&self, mode: Option<Mode>) -> TokenStream {
        let mut arguments = Vec::new();
        for (input @ Input { name, shadow, active, .. }, param) in self.inputs() {
            let given = match &param.ty {
                ty if *active => argument(ty, name),
                Ty::Ref(true, _) => quote!(&mut __rt::ToOwned::to_owned(&*#name)),
                _ => quote!(::core::clone::Clone::clone(&#name)),
            };
            arguments.push(
                input.viewed().filter(|_| mode.is_none()).map_or(given.clone(), |view| view.argument(&given)),
            );
            arguments.extend(mode.filter(|_| *active).map(|mode| match target(param) {
                _ if mode == Mode::Tangent => argument(&param.ty, shadow),
                ty if ty.is_plain() => quote!(&mut #shadow),
                ty => [quote!(&mut), lent(ty, &quote!((&mut #shadow)), true)].into_iter().collect(),
            }));
        }
        let (signature, sig) = (&self.source.signature, &self.source.item.sig);
        arguments.extend(
            (mode == Some(Mode::Adjoint) && signature.result_active)
                .then(|| local("dresult").into_token_stream()),
        );
        let callee = match mode.map(method_name) {
            Some(method) => {
                let generics = sig.generics.params.iter().filter_map(generic_argument);
                quote!(self.#method::<#(#generics),*>)
            }
            None => {
                let written = self.member.written.as_ref().unwrap_or(sig);
                let generics = written.generics.params.iter().filter_map(generic_argument);
                let generics = generics.filter(|name| !name.to_string().starts_with(ANONYMOUS));
                let path = self.member.path();
                quiet(quote!(#path::<#(#generics),*>))
            }
        };
        let unwrap = match signature.result {
            Ty::Fallible(_, Some(_)) => quote!(.ok()?),
            Ty::Fallible(_, None) => quote!(?),
            _ => quote!(),
        };
        quote!(#callee(#(#arguments),*) #unwrap)
    }

    pub fn body(&self) -> TokenStream {
        let (result, dresult, has_result) =
            (local("result"), local("dresult"), self.source.signature.result_active);
        let (name, shadow) =
            (|input: &Input| input.name.to_token_stream(), |input: &Input| input.shadow.to_token_stream());
        let each = |part: &dyn Fn(&Input) -> TokenStream| list(self.active().map(|(input, _)| part(input)));
        let (inputs, tangents) = (
            each(&|Input { name, .. }| quote!(mut #name)),
            each(&|Input { shadow, .. }| quote!(mut #shadow)),
        );
        let point = list(self.active().map(|(Input { name, .. }, param)| {
            let borrow = (!matches!(param.ty, Ty::Ref(..))).then(|| quote!(&));
            owned(target(param), &quote!((#borrow #name)), false)
        }));
        let unseeded = self.active().filter(|(_, param)| !matches!(param.ty, Ty::Ref(true, _)));
        let zeros = unseeded.map(|(Input { name, shadow, .. }, _)| quote!(let mut #shadow = __rt::Differentiable::zero_like(&#name);));
        let seeds = self.outputs(|Input { shadow, .. }| quote!(mut #shadow), &dresult);
        let (outputs, output_tangents, adjoints) =
            (self.outputs(name, &result), self.outputs(shadow, &dresult), each(&shadow));
        let (value, pair) =
            if has_result { (quote!(#result), quote!((#result, #dresult))) } else { (quote!(_), quote!(_)) };
        let [plain, tangent, adjoint] =
            [None, Some(Mode::Tangent), Some(Mode::Adjoint)].map(|mode| self.call(mode));
        let input_names = self.active().map(|(input, _)| &input.label);
        let output_names = self.written().map(|input| &*input.label).chain(has_result.then_some("result"));
        let some = quote!(::core::option::Option::Some);
        quote!(__rt::run_check(
            [&[#(#input_names),*], &[#(#output_names),*]],
            #point,
            |#inputs| { let #value = #plain; #some(#outputs) },
            |#inputs, #tangents| { let #pair = #tangent; #some((#outputs, #output_tangents)) },
            |#inputs, #seeds| { #(#zeros)* let #value = #adjoint; #some((#outputs, #adjoints)) },
        ))
    }
}
