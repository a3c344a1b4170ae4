//! The attribute: what it is put on, and what it adds.
//!
//! The item stays as written. Beside it go the public functions, handles and companions, which only need signatures,
//! and one anonymous constant with the sweeps, which may first have to look other functions up.

use crate::cfg::Configurer;
use crate::emit::function::{self, Header};
use crate::front::unit::{Source, Unit, has_cfg};
use crate::ir::{FuncId, Snippet, Sweep};
use crate::link::{self, Paused};
use crate::options::{Mode, Options};
use crate::program::{Program, SweepKey};
use crate::public::{self, Wrappers};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{Error, Item, ItemFn};

fn is_ours(attr: &syn::Attribute) -> bool {
    attr.path().segments.last().is_some_and(|last| last.ident == "differentiate")
}

/// Takes our attribute off an item inside a `mod`, and returns its arguments.
fn take_attribute(attrs: &mut Vec<syn::Attribute>) -> Option<TokenStream> {
    let attr = attrs.remove(attrs.iter().position(is_ours)?);
    Some(attr.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default())
}

/// A function, or the contents of a `mod`, without our attributes.
struct Subject {
    items: Vec<Item>,
    /// For each function among the items, the arguments of its attribute if it has one.
    arguments: Vec<Option<TokenStream>>,
    runtime: TokenStream,
    errors: Vec<Error>,
}

impl Subject {
    fn new(arguments: &TokenStream, item: Item) -> syn::Result<Self> {
        let (options, mut items, is_lone) = match item {
            Item::Fn(_) => (Options::for_function(arguments.clone())?, vec![item], true),
            Item::Mod(syn::ItemMod { content: Some((_, items)), .. }) => {
                (Options::for_module(arguments.clone())?, items, false)
            }
            Item::Mod(module) => {
                return Err(Error::new(
                    module.ident.span(),
                    "the macro cannot see into another file; annotate the functions there",
                ));
            }
            _ => {
                return Err(Error::new(
                    proc_macro2::Span::call_site(),
                    "`#[differentiate]` goes on a free function or an inline `mod`",
                ));
            }
        };
        let mut subject = Self {
            items: Vec::new(),
            arguments: Vec::new(),
            runtime: options.krate.map_or(quote!(::differentiate), ToTokens::into_token_stream),
            errors: Vec::new(),
        };
        for item in &mut items {
            match item {
                Item::Fn(function) => {
                    if let Some(receiver) = function.sig.receiver() {
                        return Err(Error::new_spanned(
                            receiver,
                            "a method cannot be differentiated; move its arithmetic to a free function",
                        ));
                    }
                    subject.arguments.push(if is_lone {
                        Some(arguments.clone())
                    } else {
                        take_attribute(&mut function.attrs)
                    });
                    Misplaced(&mut subject.errors).visit_block_mut(&mut function.block);
                }
                Item::Mod(inner) if inner.content.is_some() => {
                    let (runtime, _) = (&subject.runtime, take_attribute(&mut inner.attrs));
                    inner.attrs.insert(0, syn::parse_quote!(#[#runtime::differentiate(crate = #runtime)]));
                }
                other => Misplaced(&mut subject.errors).visit_item_mut(other),
            }
        }
        Ok(Self { items, ..subject })
    }

    fn functions(&self) -> impl Iterator<Item = (&ItemFn, &Option<TokenStream>)> {
        self.items
            .iter()
            .filter_map(|item| if let Item::Fn(function) = item { Some(function) } else { None })
            .zip(&self.arguments)
    }

    /// The visible functions, and what is wrong with their options.
    fn unit(&self) -> (Unit<'_>, Vec<Error>) {
        let mut errors = Vec::new();
        let mut options = |arguments: &TokenStream| {
            Options::for_function(arguments.clone()).map_err(|error| errors.push(error)).ok()
        };
        let functions = self.functions().map(|(function, arguments)| {
            (function, arguments.as_ref().and_then(&mut options).unwrap_or_default())
        });
        (Unit::new(functions.collect(), &self.items), errors)
    }

    /// The functions that other items can call, with their keys.
    fn exported<'u>(
        &self,
        unit: &'u Unit,
        key: u128,
    ) -> impl Iterator<Item = (FuncId, &'u Source<'u>, u128)> {
        let has_children = self.items.iter().any(|item| matches!(item, Item::Mod(_)));
        let sources = (0..).map(FuncId).zip(&unit.sources[..self.arguments.len()]);
        let is_reachable = move |source: &Source| {
            has_children
                || source.is_generic()
                || has_cfg(&source.item.attrs)
                || !matches!(source.item.vis, syn::Visibility::Inherited)
                || !source.options.modes.is_empty()
        };
        sources
            .filter(move |(_, source)| is_reachable(source))
            .map(move |(id, source)| (id, source, key + u128::from(id.0)))
    }

    /// Everything that needs only signatures.
    fn interface(&self, key: u128) -> TokenStream {
        let (unit, mut errors) = self.unit();
        let (mut code, aliases): (_, Vec<_>) =
            (TokenStream::new(), self.items.iter().filter(|item| matches!(item, Item::Type(_))).collect());
        for (id, source, key) in self.exported(&unit, key) {
            let (faults, handle) = (signature_faults(source), link::handle_name(key));
            let arguments = self.arguments[id.0 as usize]
                .clone()
                .filter(|_| !source.options.modes.is_empty())
                .unwrap_or_default();
            code.extend(configured(
                source,
                link::declare(source.item, &arguments, key, &aliases, &self.runtime),
            ));
            code.extend(Wrappers::new(source, &self.runtime, faults.is_empty().then_some(&handle)).all());
            errors.extend(faults.into_iter().filter(|_| !source.options.modes.is_empty()));
        }
        errors.extend(self.errors.iter().cloned());
        code.extend(errors.iter().map(Error::to_compile_error));
        code
    }

    /// The sweeps, or else the lookups that they wait for.
    fn sweeps(mut self, paused: &Paused) -> TokenStream {
        let mut configurer = Configurer { known: &|predicate| paused.holds(predicate), unknown: Vec::new() };
        self.items
            .iter_mut()
            .filter(|item| matches!(item, Item::Fn(_)))
            .for_each(|item| configurer.visit_item_mut(item));
        let mut unknown: Vec<_> = configurer.unknown.into_iter().map(Snippet::new).collect();
        unknown.sort_by(|a, b| a.text().cmp(b.text()));
        unknown.dedup();
        if unknown.is_empty() { self.configured_sweeps(paused) } else { paused.ask(&unknown, &self.runtime) }
    }

    fn configured_sweeps(&self, paused: &Paused) -> TokenStream {
        let (answers, runtime) = (paused.answers(), &self.runtime);
        let (mut unit, _) = self.unit();
        answers
            .values()
            .flatten()
            .filter(|linked| !linked.item.block.stmts.is_empty())
            .for_each(|linked| unit.add_alone(&linked.item));
        let mut program = Program::new(&unit, &answers);
        let exported = self.exported(&unit, paused.key).filter(|(_, source, _)| {
            source.signature.faults(&source.item.sig, &source.options.selection).is_empty()
        });
        let judged: Vec<_> =
            exported.map(|(id, source, key)| (id, source, key, program.findings(id))).collect();
        let mut wanted = Vec::new();
        for path in judged.iter().flat_map(|(.., findings)| &findings.wanted) {
            if !wanted.contains(path) {
                wanted.push(path.clone());
            }
        }
        let (mut code, mut errors) = (TokenStream::new(), Vec::new());
        if paused.lookups() + wanted.len() > link::LOOKUP_LIMIT {
            let message = format!(
                "more than {} separately annotated functions are called from one item; put some of them in its `mod`",
                link::LOOKUP_LIMIT
            );
            errors.push(Error::new_spanned(&wanted[wanted.len() - 1], message));
        } else if !wanted.is_empty() {
            let (imports, ask) = (inner_items(&unit, true), paused.ask(&wanted, runtime));
            return quote!(const _: () = { #imports #ask };);
        }
        for (id, source, key, findings) in judged {
            let is_asked_for = !source.options.modes.is_empty();
            code.extend(configured(
                source,
                handle_methods(
                    &mut program,
                    id,
                    key,
                    findings.errors.first().filter(|_| !is_asked_for),
                    findings.errors.is_empty(),
                ),
            ));
            errors.extend(findings.errors.into_iter().filter(|_| is_asked_for));
        }
        program.dump();
        let functions = (0..program.sweeps.len()).map(|position| {
            configured(unit.source(program.sweeps[position].0.id), function::sweep(&program, position))
        });
        let (items, errors) = (inner_items(&unit, false), distinct(errors));
        quote!(const _: () = { use #runtime::__private as __rt; #items #(#functions)* #code #errors };)
    }
}

/// Removes our attribute from places where it means nothing, with an error for each.
struct Misplaced<'e>(&'e mut Vec<Error>);

impl VisitMut for Misplaced<'_> {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<syn::Attribute>) {
        let message = "`#[differentiate]` goes on a free function or an inline `mod`, not here";
        self.0
            .extend(attrs.extract_if(.., |attr| is_ours(attr)).map(|attr| Error::new_spanned(attr, message)));
    }

    // A function inside a function is visible anyway, and may have an attribute of its own.
    fn visit_item_fn_mut(&mut self, _: &mut ItemFn) {}
}

fn signature_faults(source: &Source) -> Vec<Error> {
    let mut faults = source.signature.faults(&source.item.sig, &source.options.selection);
    faults.extend(public::mode_faults(source));
    faults
}

/// `items` under the function's `#[cfg]`.
fn configured(source: &Source, items: TokenStream) -> TokenStream {
    if !has_cfg(&source.item.attrs) {
        return items;
    }
    let conditions: Vec<_> = source.item.attrs.iter().filter(|attr| attr.path().is_ident("cfg")).collect();
    let items = syn::parse2::<syn::File>(items).map(|file| file.items).unwrap_or_default();
    items.iter().map(|item| quote!(#(#conditions)* #item)).collect()
}

/// The items that are declared inside function bodies, once each.
fn inner_items(unit: &Unit, only_imports: bool) -> TokenStream {
    let mut seen = Vec::new();
    let items = unit
        .inner_items
        .iter()
        .filter(|item| !only_imports || matches!(item, Item::Use(_)))
        .map(ToTokens::to_token_stream);
    let is_new = |item: &TokenStream| {
        !seen.contains(&item.to_string()) && {
            seen.push(item.to_string());
            true
        }
    };
    items.filter(is_new).map(public::quiet).collect()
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

/// The methods of a function's handle. Those of a refused function do nothing, and if it was only refused in
/// silence, they carry a bound that reports `deferred` to whoever calls them.
fn handle_methods(
    program: &mut Program,
    id: FuncId,
    key: u128,
    deferred: Option<&Error>,
    is_sound: bool,
) -> TokenStream {
    let (source, handle) = (program.unit.source(id), link::handle_name(key));
    let (pattern, vis) = (source.signature.pattern(), public::quiet(source.item.vis.to_token_stream()));
    let has_joint = source.options.modes.iter().any(|(mode, _)| *mode != Mode::Tangent);
    let sweeps =
        [Sweep::Tangent, Sweep::Forward, Sweep::Reverse].into_iter().chain(has_joint.then_some(Sweep::Joint));
    let mut generics = source.item.sig.generics.clone();
    let refusal = deferred.map(|error| {
        let (refused, message) = (
            quote::format_ident!("__Refused{key:x}"),
            format!("cannot differentiate through `{}`: {error}", source.item.sig.ident)
                .replace('{', "{{")
                .replace('}', "}}"),
        );
        generics.make_where_clause().predicates.push(syn::parse_quote!(for<'never> &'never (): #refused));
        quote!(#[diagnostic::on_unimplemented(message = #message)] pub trait #refused {})
    });
    let methods = sweeps.map(|sweep| {
        let key = SweepKey { id, pattern: pattern.clone(), sweep };
        if !is_sound {
            return Header::new(&program.stand_in(id, sweep), sweep, &generics)
                .with_visibility(vis.clone())
                .refused_method(sweep);
        }
        let position = program.request(&key);
        Header::new(&program.sweeps[position].1, sweep, &generics)
            .with_visibility(vis.clone())
            .handle_method(&key, position)
    });
    let methods: Vec<_> = methods.collect();
    let contact = link::contact(key, &if is_sound { program.dealings(id) } else { Vec::new() });
    quote!(#contact #refusal impl #handle { #(#[inline] #methods)* })
}

/// Expands `#[differentiate(arguments)] item`.
pub fn attribute(arguments: TokenStream, tokens: TokenStream) -> TokenStream {
    // rustc reports an item that does not parse.
    let Ok(mut item) = syn::parse2::<Item>(tokens.clone()) else { return tokens };
    let subject = match Subject::new(&arguments, item.clone()) {
        Ok(subject) => subject,
        Err(error) => return [tokens, error.to_compile_error()].into_iter().collect(),
    };
    let key = link::unique_key(&tokens);
    let plain = subject.items.clone();
    let added = [subject.interface(key), subject.sweeps(&Paused::new(key, arguments, tokens))];
    match &mut item {
        Item::Mod(syn::ItemMod { content: Some((_, items)), .. }) => {
            *items = plain.into_iter().chain(added.map(Item::Verbatim)).collect();
            item.into_token_stream()
        }
        _ => plain.iter().map(ToTokens::to_token_stream).chain(added).collect(),
    }
}

/// Goes on with an expansion once its lookups are answered.
pub fn resume(state: TokenStream) -> syn::Result<TokenStream> {
    let paused: Paused = syn::parse2(state)?;
    Ok(Subject::new(&paused.options, syn::parse2(paused.item.clone())?)?.sweeps(&paused))
}
