//! An annotated item, taken apart. Its methods become free functions, so that no later stage knows of `Self`.

use super::cfg::Configurer;
use super::desugar::Owner;
use super::directives;
use crate::front::rule;
use crate::link::registry::{Answer, Answers, Entry};
use crate::link::{self, Question};
use crate::options::Options;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use std::rc::Rc;
use syn::visit_mut::VisitMut;
use syn::{Block, Error, ImplItem, Item, ItemFn, TraitItem};

pub const PLACES: &str =
    "`#[differentiate]` goes on a function, a method, an `impl`, a trait or an inline `mod`";

pub fn is_ours(attr: &syn::Attribute) -> bool {
    attr.path().segments.last().is_some_and(|last| last.ident == "differentiate")
}

/// Takes our attribute off an inner item, and returns its arguments.
fn take_attribute(attrs: &mut Vec<syn::Attribute>) -> Option<TokenStream> {
    let attr = attrs.remove(attrs.iter().position(is_ours)?);
    Some(attr.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Function,
    /// Of an `impl`, with or without a receiver.
    Method,
    /// An associated constant, as a function without parameters.
    Constant,
    /// A method of a trait, for whichever type implements it.
    Declared {
        has_default: bool,
    },
}

/// A function of the item.
pub struct Member {
    pub function: ItemFn,
    /// The signature of a method as it is written.
    pub written: Option<syn::Signature>,
    pub options: Options,
    pub role: Role,
    pub owner: Option<Rc<Owner>>,
    /// The position of the item that it is, or is in.
    pub item: usize,
    /// Whether other items can call it.
    pub is_exported: bool,
    /// Whether its `#[cfg]`s hold.
    pub exists: bool,
}

impl Member {
    /// The path of the plain function, from beside the item.
    pub fn path(&self) -> TokenStream {
        let name = &self.function.sig.ident;
        self.owner.as_ref().map_or(quote!(#name), |owner| owner.method(name))
    }

    pub fn has_receiver(&self) -> bool {
        self.written.as_ref().is_some_and(|sig| sig.receiver().is_some())
    }
}

#[derive(Default)]
pub struct Subject {
    /// The item, or the contents of a `mod`, without our attributes.
    pub items: Vec<Item>,
    pub members: Vec<Member>,
    /// The aliases from outside that it uses, by the path that it uses.
    pub aliases: Vec<(String, syn::ItemType)>,
    pub is_module: bool,
    pub is_model: bool,
    pub runtime: TokenStream,
    pub errors: Vec<Error>,
}

impl Subject {
    pub fn new(arguments: &TokenStream, item: Item) -> syn::Result<Self> {
        let (options, is_module) = match &item {
            Item::Fn(_) => (Options::for_function(arguments.clone())?, false),
            Item::Impl(_) | Item::Trait(_) => (Options::for_module(arguments.clone())?, false),
            Item::Mod(module) if module.content.is_some() => (Options::for_module(arguments.clone())?, true),
            Item::Mod(module) => {
                let message = "the macro cannot see into another file; annotate the functions there";
                return Err(Error::new(module.ident.span(), message));
            }
            Item::Struct(_) | Item::Enum(_) => {
                return Err(Error::new(
                    Span::call_site(),
                    "a type takes `#[derive(Differentiable)]` instead",
                ));
            }
            _ => return Err(Error::new(Span::call_site(), PLACES)),
        };
        let items =
            if let Item::Mod(module) = item { module.content.unwrap_or_default().1 } else { vec![item] };
        let runtime =
            options.krate.map_or(quote!(::differentiate), |path| super::quiet(path.into_token_stream()));
        let mut subject = Self { is_module, runtime, ..Self::default() };
        // Only a function's own module and those inside it can call a private one.
        let is_open = !is_module || items.iter().any(|item| matches!(item, Item::Mod(_)));
        for mut item in items {
            subject.take_apart(&mut item, (!is_module).then_some(arguments), is_open);
            subject.items.push(item);
        }
        Ok(subject)
    }

    /// A type with the derive.
    pub fn of_type(item: Item, runtime: TokenStream) -> Self {
        Self { items: vec![item], runtime, ..Self::default() }
    }

    /// The item of another expansion, as that has configured it.
    pub fn of_entry(entry: &Entry) -> Option<Self> {
        let mut item = syn::parse_str(&entry.text).ok()?;
        if entry.is_model {
            let mut subject = Self { is_model: true, ..Self::default() };
            subject.take_apart(&mut item, None, false);
            return Some(Self { items: vec![item], ..subject });
        }
        let mut subject = match entry.is_type {
            true => Self::of_type(item, TokenStream::new()),
            false => Self::new(&entry.options.parse().ok()?, item).ok()?,
        };
        subject.configure(&entry.answers);
        Some(subject)
    }

    fn take_apart(&mut self, item: &mut Item, outer: Option<&TokenStream>, is_open: bool) {
        let position = self.items.len();
        let add = |this: &mut Self,
                   mut function: ItemFn,
                   arguments: Option<TokenStream>,
                   role,
                   owner: Option<&Rc<Owner>>| {
            let is_traits = owner.is_some_and(|owner| owner.of_trait.is_some());
            let parse = if is_traits { Options::for_trait_method } else { Options::for_function };
            let options = arguments.map(parse).transpose().map_err(|error| this.errors.push(error));
            let mut options = options.ok().flatten().unwrap_or_default();
            let is_exported = role != Role::Constant
                && !this.is_model
                && (is_open
                    || is_traits
                    || !options.modes.is_empty()
                    || !matches!(function.vis, syn::Visibility::Inherited)
                    || !function.sig.generics.params.is_empty());
            rule::adopt(&mut function, &options, this.is_model);
            if !is_traits {
                super::desugar::name_anonymous(&mut function.sig);
            }
            let written = owner.map(|_| function.sig.clone());
            let function = owner.into_iter().fold(function, |function, owner| owner.desugar(function));
            if options.is_bare && crate::front::spelling::needs_inlining(&function.sig, &options.selection) {
                options.modes.clear();
            }
            this.errors.extend(rule::check_partials(&function, &options).err());
            this.members.push(Member {
                function,
                written,
                options,
                role,
                owner: owner.cloned(),
                item: position,
                is_exported,
                exists: true,
            });
        };
        let function =
            |attrs: &[_], vis: &syn::Visibility, sig: &syn::Signature, block: &syn::Block| ItemFn {
                attrs: attrs.to_vec(),
                vis: vis.clone(),
                modifiers: syn::FnModifiers::default(),
                sig: sig.clone(),
                block: Box::new(block.clone()),
            };
        match item {
            Item::Fn(free) => {
                let arguments = outer.cloned().or_else(|| take_attribute(&mut free.attrs));
                let block = Box::new(directives::take(&mut free.block, &mut self.errors));
                add(self, ItemFn { block, ..free.clone() }, arguments, Role::Function, None);
            }
            Item::Impl(block) => {
                self.take_options(&mut block.attrs);
                let owner = Rc::new(Owner::of_impl(block));
                for inner in &mut block.items {
                    match inner {
                        ImplItem::Fn(method) => {
                            let arguments = take_attribute(&mut method.attrs);
                            let body = directives::take(&mut method.block, &mut self.errors);
                            add(
                                self,
                                function(&method.attrs, &method.vis, &method.sig, &body),
                                arguments,
                                Role::Method,
                                Some(&owner),
                            );
                        }
                        ImplItem::Const(syn::ImplItemConst { attrs, ident, ty, expr, .. }) => {
                            add(
                                self,
                                syn::parse_quote!(#(#attrs)* fn #ident() -> #ty { #expr }),
                                None,
                                Role::Constant,
                                Some(&owner),
                            );
                        }
                        _ => {}
                    }
                }
            }
            Item::Trait(block) => {
                self.take_options(&mut block.attrs);
                let (owner, never) =
                    (Rc::new(Owner::of_trait(block)), syn::parse_quote!({ ::core::unreachable!() }));
                for inner in &mut block.items {
                    if let TraitItem::Fn(method) = inner {
                        let (arguments, has_default) =
                            (take_attribute(&mut method.attrs), method.default.is_some());
                        let declared = function(
                            &method.attrs,
                            &block.vis,
                            &method.sig,
                            &method.default.as_mut().map_or_else(
                                || Block::clone(&never),
                                |body| directives::take(body, &mut self.errors),
                            ),
                        );
                        add(self, declared, arguments, Role::Declared { has_default }, Some(&owner));
                    }
                }
            }
            Item::Mod(inner) if inner.content.is_some() => {
                let (runtime, _) = (&self.runtime, take_attribute(&mut inner.attrs));
                inner.attrs.insert(0, syn::parse_quote!(#[#runtime::differentiate(crate = #runtime)]));
            }
            // Its fields may have the derive's attribute.
            Item::Struct(_) | Item::Enum(_) => {}
            other => directives::refuse(other, &mut self.errors),
        }
    }

    /// An `impl` or a trait inside an annotated `mod` may repeat the attribute.
    fn take_options(&mut self, attrs: &mut Vec<syn::Attribute>) {
        self.errors.extend(take_attribute(attrs).and_then(|arguments| Options::for_module(arguments).err()));
    }

    /// The number, within its key, of the item at `position`.
    pub fn item_number(&self, position: usize) -> u128 {
        (self.members.len() + position) as u128
    }

    /// Each method's name with the path of its type. An `impl` of a trait also lists the trait.
    pub fn methods(&self) -> Vec<(String, String)> {
        let methods = self.members.iter().filter_map(|member| {
            Some((member.function.sig.ident.to_string(), member.owner.as_ref()?.head()))
        });
        let implemented = self.items.iter().filter_map(|item| {
            let Item::Impl(block) = item else { return None };
            Some((
                format!("impl {}", block.trait_.as_ref()?.0.segments.last()?.ident),
                Owner::of_impl(block).head(),
            ))
        });
        methods.chain(implemented).collect()
    }

    /// Takes in the aliases among `answers`, and removes what is configured out. Returns the predicates that are not known.
    pub fn configure(&mut self, answers: &Answers) -> Vec<Question> {
        let known =
            |predicate: &TokenStream| Some(*answers.get(&link::spelling(predicate))? == Answer::Holds);
        let mut configurer = Configurer { known: &known, unknown: Vec::new() };
        for member in &mut self.members {
            member.exists &= configurer.holds(&mut member.function.attrs);
            configurer.visit_block_mut(&mut member.function.block);
        }
        for item in &mut self.items {
            let (Item::Const(syn::ItemConst { attrs, .. })
            | Item::Static(syn::ItemStatic { attrs, .. })
            | Item::Type(syn::ItemType { attrs, .. })
            | Item::Impl(syn::ItemImpl { attrs, .. })
            | Item::Use(syn::ItemUse { attrs, .. })) = item
            else {
                continue;
            };
            if !configurer.holds(attrs) {
                *item = Item::Verbatim(TokenStream::new());
            }
        }
        self.aliases.clear();
        for (path, answer) in answers {
            let Answer::Alias(text) = answer else { continue };
            for item in syn::parse_file(text).map(|file| file.items).unwrap_or_default() {
                if let Item::Type(mut alias) = item
                    && configurer.holds(&mut alias.attrs)
                {
                    self.aliases.push((path.clone(), alias));
                }
            }
        }
        configurer.unknown.into_iter().map(Question::Predicate).collect()
    }
}
