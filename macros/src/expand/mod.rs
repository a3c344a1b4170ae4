//! The attribute and the derive: what they are put on, and what they add.
//!
//! The item stays as written. What needs only its spelling goes beside it at once: the public functions and the
//! companions. The rest goes into an anonymous constant, once the names in the item have been looked up.

pub mod cfg;
mod check;
mod derive;
pub mod desugar;
mod directives;
pub mod dispatch;
mod handles;
pub mod mentions;
mod modelled;
pub mod modes;
pub mod public;
pub mod subject;
mod waiting;

use crate::front::unit::{Arenas, Unit, body_imports};
use crate::link::outline::Location;
use crate::link::registry::{Answer, Entry, OWN_CLONE, Stage, registry};
use crate::link::{self, Question};
use crate::program::Program;
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use subject::{Role, Subject};
use syn::parse::Parser;
use syn::{Error, Item};
use waiting::{Paused, Wait};

/// The name that passes a generic parameter on, unless it is a lifetime.
pub fn generic_argument(param: &syn::GenericParam) -> Option<&Ident> {
    match param {
        syn::GenericParam::Type(param) => Some(&param.ident),
        syn::GenericParam::Const(param) => Some(&param.ident),
        syn::GenericParam::Lifetime(_) => None,
    }
}

/// Shadows double a function's parameters. The `allow` is only emitted where needed, since it fails under `forbid`.
pub fn allow_many(parameters: usize) -> Option<TokenStream> {
    (parameters > 7).then(|| quote!(#[allow(clippy::too_many_arguments)]))
}

/// Marks tokens as the macro's own, so that lints which fired on the user's function do not fire again.
pub fn quiet(tokens: TokenStream) -> TokenStream {
    let respan = |tree| match tree {
        TokenTree::Group(group) => {
            let mut rebuilt = Group::new(group.delimiter(), quiet(group.stream()));
            rebuilt.set_span(Span::call_site().located_at(group.span()));
            rebuilt.into()
        }
        TokenTree::Ident(ident) if ident == "$crate" => ident.into(),
        mut other => {
            other.set_span(Span::call_site().located_at(other.span()));
            other
        }
    };
    tokens.into_iter().map(respan).collect()
}

/// An item as text that parses to the same. The invisible group around a macro's argument does not print.
fn as_text(item: &Item) -> String {
    struct Grouper;
    fn grouped(tokens: TokenStream) -> TokenStream {
        let regroup = |tree| match tree {
            TokenTree::Group(group) if group.delimiter() != Delimiter::None => {
                Group::new(group.delimiter(), grouped(group.stream())).into()
            }
            TokenTree::Group(group)
                if matches!(
                    syn::parse2(group.stream()),
                    Ok(syn::Expr::Binary(_) | syn::Expr::Unary(_) | syn::Expr::Cast(_))
                ) =>
            {
                Group::new(Delimiter::Parenthesis, grouped(group.stream())).into()
            }
            other => other,
        };
        tokens.into_iter().map(regroup).collect()
    }
    impl syn::visit_mut::VisitMut for Grouper {
        fn visit_expr_mut(&mut self, expr: &mut syn::Expr) {
            syn::visit_mut::visit_expr_mut(self, expr);
            if let syn::Expr::Group(syn::ExprGroup { expr: inner, .. }) = expr {
                *expr = syn::parse_quote!((#inner));
            }
        }

        fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
            mac.tokens = grouped(std::mem::take(&mut mac.tokens));
        }
    }
    let mut item = item.clone();
    syn::visit_mut::VisitMut::visit_item_mut(&mut Grouper, &mut item);
    item.to_token_stream().to_string().replace("$crate", "crate")
}

/// Files an item, and returns its key.
fn register(subject: &Subject, arguments: &TokenStream, item: &Item, location: Option<Location>) -> u128 {
    let (text, scope) =
        (as_text(item), location.as_ref().filter(|_| !subject.is_module).and_then(Location::scope));
    let surroundings = location
        .as_ref()
        .filter(|_| scope.is_some())
        .map(|here| link::surroundings::of(item.to_token_stream(), here));
    let answers = link::talk::answer(item, location.as_ref()).into_iter().collect();
    let mut registry = registry();
    let key = registry.fresh_key(&text);
    let traits = subject.items.iter().enumerate().filter(|(_, item)| {
        let is_numeric = |path| mentions::NUMERIC.contains(&&*crate::front::spelling::last_name(path));
        matches!(item, Item::Trait(block) if !crate::front::spelling::traits(&block.supertraits).any(is_numeric))
    });
    let entry = Entry {
        options: arguments.to_string().replace("$crate", "crate"),
        text,
        surroundings: surroundings.unwrap_or_default(),
        is_type: matches!(item, Item::Struct(_) | Item::Enum(_)),
        traits: traits.map(|(position, _)| key + subject.item_number(position)).collect(),
        methods: subject.methods(),
        answers,
        location,
        scope,
        ..Entry::default()
    };
    registry.insert(key, entry);
    let is_private =
        matches!(item, Item::Fn(function) if !matches!(function.vis, syn::Visibility::Public(_)));
    registry.unexported.extend((!is_private).then_some(key));
    key
}

/// The items, with all that goes in or beside them and needs no lookups.
fn interface(subject: &Subject, key: u128, location: Option<&Location>) -> Vec<Item> {
    let (mut items, mut beside) = (subject.items.clone(), TokenStream::new());
    for (number, member) in (key..).zip(&subject.members) {
        let functions = public::functions(member, number, &subject.runtime, location);
        match &mut items[member.item] {
            Item::Impl(block) => block.items.push(syn::ImplItem::Verbatim(functions)),
            _ => beside.extend(functions),
        }
        if member.role == Role::Function && member.is_exported {
            let syn::ItemFn { sig, vis, attrs, .. } = &member.function;
            beside.extend(link::companion(&sig.ident, vis, attrs, number, &subject.runtime));
        }
    }
    for (position, item) in items.iter_mut().enumerate() {
        beside.extend(dispatch::prepare(item, key + subject.item_number(position), &subject.runtime));
    }
    beside.extend(subject.errors.iter().map(Error::to_compile_error));
    items.push(Item::Verbatim(beside));
    items
}

/// Expands `#[differentiate(arguments)] item`.
pub fn attribute(arguments: TokenStream, tokens: TokenStream, location: Option<Location>) -> TokenStream {
    // rustc reports an item that does not parse.
    let Ok(item) = syn::parse2::<Item>(tokens.clone()) else { return tokens };
    let expanded = match &item {
        Item::Mod(module) if let Ok(root) = modelled::root.parse2(arguments.clone()) => {
            modelled::register(&root, module)
        }
        Item::Fn(method) if method.sig.receiver().is_some() => lone_method(&arguments, method, location),
        _ => expand(arguments, item, location).map(|(early, late)| match early {
            Item::Mod(mut module) => {
                module.content.iter_mut().for_each(|(_, items)| items.push(Item::Verbatim(late.clone())));
                module.into_token_stream()
            }
            early => quote!(#early #late),
        }),
    };
    expanded.unwrap_or_else(|error| [tokens, error.to_compile_error()].into_iter().collect())
}

/// The item with its interface, and the code that leads to its sweeps.
fn expand(
    arguments: TokenStream,
    mut item: Item,
    location: Option<Location>,
) -> syn::Result<(Item, TokenStream)> {
    let subject = Subject::new(&arguments, item.clone())?;
    let key = register(&subject, &arguments, &item, location.clone());
    let paused = Paused::new(key, subject.runtime.clone(), arguments, item.to_token_stream());
    let items = interface(&subject, key, location.as_ref());
    match &mut item {
        Item::Mod(module) => module.content.iter_mut().for_each(|(_, inside)| inside.clone_from(&items)),
        _ => item = Item::Verbatim(quote!(#(#items)*)),
    }
    Ok((item, proceed(subject, &paused)))
}

/// A method is expanded as an `impl` of its own, and the results go back into the real one.
fn lone_method(
    arguments: &TokenStream,
    method: &syn::ItemFn,
    location: Option<Location>,
) -> syn::Result<TokenStream> {
    let header =
        location.as_ref().and_then(Location::header).and_then(|header| syn::parse_str(&(header + "{}")).ok());
    let Some(mut block) = header.filter(|block: &syn::ItemImpl| block.trait_.is_none()) else {
        return Err(Error::new(method.sig.ident.span(), "put `#[differentiate]` on the whole `impl` too"));
    };
    (block.attrs, block.items) = (Vec::new(), vec![syn::parse_quote!(#[differentiate(#arguments)] #method)]);
    let runtime = crate::options::Options::for_function(arguments.clone())?.krate.into_iter();
    let (early, late) = expand(quote!(#(crate = #runtime)*), Item::Impl(block), location)?;
    let early: syn::File = syn::parse2(early.into_token_stream())?;
    let inside =
        early.items.iter().flat_map(|item| if let Item::Impl(block) = item { &block.items[..] } else { &[] });
    let name =
        format_ident!("__SWEEPS_{}", method.sig.ident.to_string().trim_start_matches("r#").to_uppercase());
    Ok(quote!(#(#inside)* #[doc(hidden)] const #name: () = { #late };))
}

/// Expands `#[derive(Differentiable)]`.
pub fn derive(tokens: TokenStream, location: Option<Location>) -> syn::Result<TokenStream> {
    let input: syn::DeriveInput = syn::parse2(tokens.clone())?;
    let (runtime, item) = (derive::runtime(&input)?, Item::from(input.clone()));
    derive::check(&input)?;
    let subject = Subject::of_type(item.clone(), runtime.clone());
    let has_own_clone =
        location.as_ref().is_some_and(|here| here.implements("Clone", &input.ident.to_string()));
    let key = register(&subject, &TokenStream::new(), &item, location);
    registry()
        .update(key, |entry| entry.answers.extend(has_own_clone.then(|| (OWN_CLONE.into(), Answer::Holds))));
    let (companion, implementations) = (
        link::companion(&input.ident, &input.vis, &[], key, &runtime),
        derive::implementations(&input, key, &runtime),
    );
    let late = proceed(subject, &Paused::new(key, runtime, TokenStream::new(), tokens));
    Ok(quote!(#companion #implementations #late))
}

/// Goes on with an expansion that has paused.
pub fn resume(state: TokenStream) -> syn::Result<TokenStream> {
    let paused: Paused = syn::parse2(state)?;
    if let Some(code) = paused.keep_waiting() {
        return Ok(code);
    }
    let subject = match syn::parse2(paused.item.clone())? {
        item @ (Item::Struct(_) | Item::Enum(_)) => Subject::of_type(item, paused.runtime.clone()),
        item => Subject::new(&paused.options, item)?,
    };
    Ok(proceed(subject, &paused))
}

/// Those of `questions` that have not been asked. They count as answered with nothing until a better answer comes.
fn unasked(key: u128, mut questions: Vec<Question>) -> Vec<Question> {
    let (mut registry, mut asked) = (registry(), Vec::new());
    let Some(entry) = registry.get(key) else { return Vec::new() };
    questions.retain(|question| {
        let text = question.spelling();
        let is_new = !entry.answers.contains_key(&text) && !asked.contains(&text);
        asked.extend(is_new.then_some(text));
        is_new
    });
    if !asked.is_empty() {
        registry
            .update(key, |entry| entry.answers.extend(asked.into_iter().map(|text| (text, Answer::Nothing))));
    }
    questions
}

/// The next lookups that the names in the item need.
fn open_names(subject: &mut Subject, key: u128) -> Vec<Question> {
    loop {
        let entry = registry().get(key).unwrap_or_default();
        let predicates = unasked(key, subject.configure(&entry.answers));
        if !predicates.is_empty() {
            return predicates;
        }
        let types = mentions::types(subject);
        let alias = |question: &Question| {
            let (text, Question::Path(path)) = (question.spelling(), question) else { return None };
            let location = entry.location.as_ref().filter(|_| {
                entry.stage == Stage::Registered && entry.answers.get(&text) == Some(&Answer::Nothing)
            })?;
            Some((text, Answer::Alias(location.alias(&path.segments.last()?.ident.to_string())?)))
        };
        let aliases: crate::link::registry::Answers = types
            .iter()
            .map(|question| (question.spelling(), question))
            .collect::<std::collections::BTreeMap<_, _>>()
            .into_values()
            .filter_map(alias)
            .collect();
        let found = if aliases.is_empty() { modelled::answers(subject, &entry) } else { aliases };
        if found.is_empty() {
            return unasked(key, types);
        }
        registry().update(key, |entry| entry.answers.extend(found));
    }
}

/// The sweeps, or else the code that waits for what they need.
fn proceed(mut subject: Subject, paused: &Paused) -> TokenStream {
    let key = paused.key;
    let questions = open_names(&mut subject, key);
    let imports: TokenStream = subject
        .members
        .iter()
        .flat_map(|member| body_imports(&member.function))
        .map(|import| quiet(import.to_token_stream()))
        .collect();
    if !questions.is_empty() && paused.can_wait() {
        return paused.ask(&questions, &imports);
    }
    // Any item may turn out to talk, so all have to be filed.
    if cfg!(feature = "mpi") && paused.waited.is_none() {
        return paused.wait(Wait::Answers);
    }
    registry().advance(key, Stage::Named);
    let entry = registry().get(key).unwrap_or_default();
    let has_links = entry.answers.values().any(|answer| matches!(answer, Answer::Item(_)));
    if has_links && paused.waited == Some(Wait::Answers) && !registry().is_named() {
        return paused.wait(Wait::Names);
    }
    let arenas = Arenas::default();
    let unit = Unit::new(&subject, key, &entry, &arenas);
    let mut program = Program::new(&unit);
    let judged = handles::judge(&subject, &mut program);
    let checks =
        if entry.is_type { derive::field_checks(&subject.items[0], &unit) } else { TokenStream::new() };
    let wanted = judged
        .iter()
        .flat_map(|judged| &judged.findings.wanted)
        .filter_map(|path| syn::parse2(path.tokens().clone()).ok())
        // A derivative has no companion, but its function has.
        .flat_map(|path| {
            crate::front::split_derivative(&path).map(|(plain, _)| plain).into_iter().chain([path])
        });
    let has_refusals = judged.iter().any(|judged| !judged.findings.errors.is_empty());
    let questions = unasked(key, wanted.chain(unit.wanted(has_refusals)).map(Question::Path).collect());
    if !questions.is_empty() && paused.can_wait() {
        return paused.ask(&questions, &imports);
    }
    registry().advance(key, Stage::Settled);
    let may_improve =
        unit.has_met_unsettled() || has_refusals && (unit.has_sought_methods() || paused.waited.is_some());
    if may_improve && paused.waited != Some(Wait::Stragglers) && paused.can_wait() {
        return paused.wait(Wait::Stragglers);
    }
    let sweeps = handles::write(&subject, key, &mut program, judged);
    let runtime = &subject.runtime;
    quote!(const _: () = { use #runtime::__private::{self as __rt, Maths as _}; #checks #sweeps };)
}
