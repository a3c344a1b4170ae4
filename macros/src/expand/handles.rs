//! The handle of each function that other code can call: a type whose methods are its sweeps and its modes.

use super::dispatch::{self, SWEEPS};
use super::modes::{Modes, strategy};
use super::subject::{Member, Role, Subject};
use super::{generic_argument, quiet};
use crate::derived::{EXPORTED, export_name, exports_second_order};
use crate::emit::function::{self, Header};
use crate::front::spelling::{self, Bounded};
use crate::front::unit::Source;
use crate::ir::{FuncId, Sweep};
use crate::link::{self, contact::contact};
use crate::options::Mode;
use crate::program::{Findings, Program, SweepKey};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Error, Item};

/// A function that needs a handle, with what keeps it from being differentiated.
pub struct Judged {
    id: FuncId,
    pub findings: Findings,
    /// Whether its signature is at fault, so that callers do not look for its sweeps.
    is_unfit: bool,
}

pub fn judge(subject: &Subject, program: &mut Program) -> Vec<Judged> {
    let members =
        (0..).map(FuncId).zip(&subject.members).filter(|(_, member)| member.exists && member.is_exported);
    let judge = |(id, _)| {
        let source = program.unit.source(id);
        let faults = source.faults();
        let is_unfit = !faults.is_empty();
        let mut findings =
            if is_unfit { Findings { errors: faults, ..Findings::default() } } else { program.findings(id) };
        findings.errors.extend(strategy::faults(&source));
        if findings.errors.is_empty() {
            findings.errors = strategy::refusals(program, id);
        }
        Judged { id, findings, is_unfit }
    };
    members.map(judge).collect()
}

/// The sweeps and the handles of the item `key`, and its errors.
pub fn write(subject: &Subject, key: u128, program: &mut Program, judged: Vec<Judged>) -> TokenStream {
    let (mut code, mut errors) = (TokenStream::new(), Vec::new());
    let mut tables = vec![TokenStream::new(); subject.items.len()];
    for judged in judged {
        let (member, own) = (&subject.members[judged.id.0 as usize], key + u128::from(judged.id.0));
        let source = program.unit.source(judged.id);
        // An integrator, say, whose bare attribute only makes it callable.
        let takes_function = spelling::typed_inputs(&source.item.sig).any(|input| {
            spelling::call_bound(&source.item.sig.generics, &input.ty).is_some()
                || spelling::is_function(super::desugar::core_type(&input.ty))
        });
        let is_integrator = takes_function
            && member.options.is_bare
            && judged.findings.errors.iter().any(|error| error.to_string() == crate::front::FUNCTION_VALUE);
        let mismatch =
            judged.findings.errors.iter().find(|error| error.to_string().starts_with(crate::front::MISMATCH));
        let is_asked_for = !member.options.modes.is_empty() && !is_integrator && mismatch.is_none();
        let instead = match mismatch.or(judged.findings.errors.first()) {
            // Lints are capped in dependencies. An inline `const` would be evaluated in spite of type errors.
            Some(error) if mismatch.is_some() => {
                let message = error.to_string();
                Some(quote!(::core::panic!("{}", #message)))
            }
            Some(_) if is_integrator => Some(quote!(__rt::only_callable())),
            Some(_) => Some(quote!(::core::unreachable!())),
            None => None,
        };
        code.extend(mismatch.filter(|_| !member.options.modes.is_empty()).map(after_type_checks));
        let mut methods = Modes::new(judged.id, &source, member).methods(program, instead.as_ref());
        let refusal = judged.findings.errors.first().filter(|_| !is_asked_for);
        if !judged.is_unfit {
            let of_trait = key + subject.item_number(member.item);
            code.extend(
                Sweeps { program, member, source: &source, judged: &judged, key: own, of_trait }
                    .write(refusal, &mut methods),
            );
        }
        if has_table(&subject.items[member.item], program) {
            tables[member.item].extend(dispatch::table_arms(
                program,
                member,
                judged.id,
                &link::handle_name(own),
                refusal,
            ));
        }
        if judged.findings.errors.is_empty() {
            crate::explain::print(program.unit, judged.id);
        }
        code.extend(handle(own, plain_function(member), &methods));
        errors.extend(judged.findings.errors.into_iter().filter(|_| is_asked_for));
    }
    for (position, (item, arms)) in subject.items.iter().zip(tables).enumerate() {
        if let (Item::Impl(block), true) = (item, has_table(item, program)) {
            code.extend(handle(
                key + subject.item_number(position),
                None,
                &dispatch::object_method(&block.self_ty, &arms),
            ));
        }
    }
    let functions = (0..program.sweeps.len()).map(|position| function::sweep(program, position));
    let (items, errors) = (inner_items(subject, program), distinct(errors));
    quote!(#items #(#functions)* #code #errors)
}

/// An item that reports `error` as a lint, which a crate with a type error never gets to.
fn after_type_checks(error: &Error) -> TokenStream {
    let message = error.to_string();
    // In a tuple, rustc does not suggest ignoring it.
    quote::quote_spanned! {error.span()=>
        #[deny(unused_must_use)]
        const _: () = {
            #[must_use = #message]
            struct CannotDifferentiate;
            (CannotDifferentiate,);
        };
    }
}

/// Whether `item` implements an annotated trait, and its methods can be called through that.
fn has_table(item: &Item, program: &Program) -> bool {
    matches!(item, Item::Impl(block) if dispatch::is_erasable(block)
        && block.trait_.as_ref().is_some_and(|(path, _)| program.unit.home().key_of(path).is_some()))
}

/// The path of a member's plain function, if that has a `TypeId`.
fn plain_function(member: &Member) -> Option<TokenStream> {
    let sig = &member.function.sig;
    let is_generic = !sig.generics.params.is_empty() || spelling::mentions(&sig.inputs, "impl");
    let is_deprecated = member.function.attrs.iter().any(|attr| attr.path().is_ident("deprecated"));
    (!is_generic && !is_deprecated).then(|| quiet(member.path()))
}

fn handle(key: u128, plain: Option<TokenStream>, methods: &TokenStream) -> TokenStream {
    let (handle, plain) =
        (link::handle_name(key), plain.map_or(quote!(None), |plain| quote!(Some(__rt::type_of(&#plain)))));
    quote! {
        #[derive(Clone, Copy)]
        pub struct #handle;

        impl __rt::Link<#handle> for __rt::Key<#key> {
            const HANDLE: #handle = #handle;

            #[inline]
            fn plain() -> ::core::option::Option<::core::any::TypeId> {
                ::core::option::Option::#plain
            }
        }

        impl #handle { #methods }
    }
}

struct Sweeps<'s, 'u> {
    program: &'s mut Program<'u>,
    member: &'s Member,
    source: &'s Source<'u>,
    judged: &'s Judged,
    key: u128,
    /// The key of the item that the member is in.
    of_trait: u128,
}

impl Sweeps<'_, '_> {
    /// Adds the sweeps to `methods`, and returns the items that they need. Those of a refused function do nothing, and
    /// if it was only refused in silence, they carry a bound that reports `deferred` to whoever calls them.
    fn write(self, deferred: Option<&Error>, methods: &mut TokenStream) -> TokenStream {
        let Self { program, member, source, judged, key, of_trait } = self;
        let (is_sound, is_declared) =
            (judged.findings.errors.is_empty(), matches!(member.role, Role::Declared { .. }));
        let message = deferred
            .map(|error| format!("cannot differentiate through `{}`: {error}", source.item.sig.ident));
        let mut generics = source.generics.clone();
        let refusal = message.as_ref().filter(|_| !is_declared).map(|message| {
            let (refused, message) =
                (format_ident!("__Refused{key:x}"), message.replace('{', "{{").replace('}', "}}"));
            generics.make_where_clause().predicates.push(syn::parse_quote!(for<'never> &'never (): #refused));
            quote!(#[diagnostic::on_unimplemented(message = #message)] pub trait #refused {})
        });
        let has_joint = is_sound
            && source.options.modes.iter().any(|(mode, _)| matches!(mode, Mode::Adjoint | Mode::Gradient));
        let floats = float_check(source);
        for sweep in SWEEPS.into_iter().chain(has_joint.then_some(Sweep::Joint)) {
            let generics = if sweep == Sweep::Joint { source.shadowing_generics() } else { generics.clone() };
            let wanted = SweepKey { id: judged.id, pattern: source.signature.pattern(), sweep };
            let (header, mut body) = if is_sound && member.role != (Role::Declared { has_default: false }) {
                let position = program.request(&wanted);
                let (made, function) = &program.sweeps[position];
                let header = Header::new(function, made.sweep, &generics);
                let call = header.call(&wanted, position);
                (header, call)
            } else {
                let header = Header::new(&program.stand_in(&source.signature, sweep), sweep, &generics);
                let message = message.as_deref().unwrap_or("this sweep does not exist");
                (header, quote!(::core::panic!("{}", #message)))
            };
            if is_declared {
                body = dispatch::dispatcher(program, judged.id, of_trait, sweep, &header, &body);
            }
            let floats = floats.as_ref().filter(|_| !sweep.is_late());
            methods.extend(header.method(sweep, &quote!(#floats #body)));
        }
        let contact = contact(key, &if is_sound { program.dealings(judged.id) } else { Vec::new() });
        let exported = EXPORTED.into_iter().filter(|_| is_sound && exports_second_order(source));
        let exports: TokenStream =
            exported.map(|sweep| export(program, judged.id, key, sweep, methods)).collect();
        quote!(#contact #refusal #exports)
    }
}

/// A handle with the tangent of one split sweep, and the method that leads to it.
fn export(
    program: &mut Program,
    id: FuncId,
    key: u128,
    sweep: Sweep,
    methods: &mut TokenStream,
) -> TokenStream {
    let (id, pattern) = program.exported(id, sweep);
    let wanted = SweepKey { id, pattern, sweep: Sweep::Tangent };
    let position = program.request(&wanted);
    let header = Header::new(&program.sweeps[position].1, Sweep::Tangent, &program.generics(&wanted));
    let tangent = header.method(Sweep::Tangent, &header.call(&wanted, position));
    let (method, handle) = (export_name(sweep), format_ident!("__{}{key:x}", format!("{sweep:?}")));
    methods.extend(quote!(#[inline] pub fn #method(self) -> #handle { #handle }));
    quote!(pub struct #handle; impl #handle { #tangent })
}

/// Has rustc check that the user's own bounds make `Float`s of the parameters that we took for such, so that their
/// methods are the ones that we know.
pub(super) fn float_check(source: &Source) -> Option<TokenStream> {
    let (sig, generics) = (&source.item.sig, &source.item.sig.generics);
    let doubtful =
        spelling::active_generics(sig, &source.options.selection).into_iter().filter(|(name, bounded, _)| {
            *bounded == Bounded::Unknown
                && source.types.get(&name.to_string()).is_some_and(|ty| ty.is_float())
        });
    let names: Vec<_> = doubtful.map(|(name, ..)| name).collect();
    let (bounds, arguments) = (&generics.where_clause, generics.params.iter().filter_map(generic_argument));
    let message =
        format!("`{}` can only be differentiated if its bounds include `num_traits::Float`", sig.ident);
    (!names.is_empty()).then(|| {
        quiet(quote! {
            const fn are_floats #generics() -> bool #bounds {
                use __rt::Carried as _;
                #(<__rt::Field<#names>>::IS_FLOAT)&&*
            }
            const { ::core::assert!(are_floats::<#(#arguments),*>(), #message) };
        })
    })
}

/// The items that are declared inside function bodies, and the traits that are in scope in their `impl`s, once each.
fn inner_items(subject: &Subject, program: &Program) -> TokenStream {
    let owners = subject
        .members
        .iter()
        .filter(|member| member.exists)
        .filter_map(|member| member.owner.as_ref()?.of_trait.as_ref());
    let traits = owners.map(link::bare).map(|path| quote!(use #path as _;));
    let mut seen = std::collections::HashSet::new();
    let items = program.unit.inner_items().into_iter().map(ToTokens::to_token_stream).chain(traits);
    items.filter(|item| seen.insert(item.to_string())).map(quiet).collect()
}

/// One error for each place and message. Inlined copies of a function have the same faults.
fn distinct(errors: Vec<Error>) -> TokenStream {
    let mut seen = std::collections::HashSet::new();
    errors
        .iter()
        .filter(|error| seen.insert((format!("{:?}", error.span()), error.to_string())))
        .map(Error::to_compile_error)
        .collect()
}
