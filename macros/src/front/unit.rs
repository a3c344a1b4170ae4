//! What the macro can see: one function, or the items of one `mod`.

use super::signature::{Signature, TypeScope, convert, literal_length, peel};
use crate::ir::{FuncId, Length, Snippet, Ty};
use crate::options::{Options, Selection};
use quote::{ToTokens, quote};
use std::collections::HashMap;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, Ident, Item, ItemFn, Token, UseTree};

/// Declarations whose meaning is visible, by name.
#[derive(Clone, Default)]
pub struct Names<'a> {
    pub functions: HashMap<String, FuncId>,
    pub aliases: HashMap<String, &'a syn::Type>,
    pub constants: HashMap<String, Constant<'a>>,
    /// The full path of each imported name.
    pub imports: HashMap<String, Vec<String>>,
    /// How many aliases are being expanded, to stop at a cyclic one.
    expanding: usize,
}

#[derive(Clone)]
pub struct Constant<'a> {
    pub ty: &'a syn::Type,
    /// `None` for a static.
    pub value: Option<&'a Expr>,
    /// The declaration of a constant that is local to a block, which has to go wherever the name does.
    pub local: Option<&'a syn::ItemConst>,
}

impl TypeScope for Names<'_> {
    fn alias(&mut self, name: &Ident) -> Option<Ty> {
        let target = *self.aliases.get(&name.to_string()).filter(|_| self.expanding < 32)?;
        self.expanding += 1;
        let ty = convert(target, self);
        self.expanding -= 1;
        Some(ty)
    }

    fn length(&mut self, length: &Expr) -> Length {
        let named = if let Expr::Path(path) = peel(length) { path.path.get_ident() } else { None };
        let known = named.and_then(|name| literal_length(self.constants.get(&name.to_string())?.value?));
        known.map_or_else(
            || Length::Expr(Snippet::new(self.with_local_constants(length.to_token_stream()))),
            Length::Known,
        )
    }
}

pub fn has_cfg(attrs: &[syn::Attribute]) -> bool {
    attrs.iter().any(|attr| attr.path().is_ident("cfg"))
}

impl<'a> Names<'a> {
    /// Learns what `item` declares. An item under `#[cfg]` may not exist, so it stays unknown.
    pub fn declare(&mut self, item: &'a Item, local: bool) {
        match item {
            Item::Type(alias) if alias.generics.params.is_empty() && !has_cfg(&alias.attrs) => {
                self.aliases.insert(alias.ident.to_string(), &alias.ty);
            }
            Item::Const(item) if !has_cfg(&item.attrs) => {
                let constant =
                    Constant { ty: &item.ty, value: Some(&item.expr), local: local.then_some(item) };
                self.constants.insert(item.ident.to_string(), constant);
            }
            Item::Static(item)
                if matches!(item.mutability, syn::StaticMutability::None) && !has_cfg(&item.attrs) =>
            {
                self.constants
                    .insert(item.ident.to_string(), Constant { ty: &item.ty, value: None, local: None });
            }
            Item::Use(import) if !has_cfg(&import.attrs) => self.import(&import.tree, &mut Vec::new()),
            _ => {}
        }
    }

    fn import(&mut self, tree: &UseTree, prefix: &mut Vec<String>) {
        let (original, name) = match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.import(&path.tree, prefix);
                prefix.pop();
                return;
            }
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.import(tree, prefix)),
            UseTree::Glob(_) => return,
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
        };
        self.functions.remove(&name.to_string());
        self.imports.insert(name.to_string(), [&prefix[..], &[original.to_string()]].concat());
    }

    /// An expression that means the same outside the block, by taking along the local constants that it needs.
    pub fn with_local_constants(&self, code: proc_macro2::TokenStream) -> proc_macro2::TokenStream {
        let mut needed: Vec<&syn::ItemConst> = Vec::new();
        let mut pending = vec![code.clone()];
        while let Some(tokens) = pending.pop() {
            super::foreign::each_word(tokens, &mut |word| {
                let item = self.constants.get(word).and_then(|constant| constant.local);
                if let Some(item) = item.filter(|&item| !needed.iter().any(|&seen| std::ptr::eq(seen, item)))
                {
                    needed.push(item);
                    pending.push(item.to_token_stream());
                }
            });
        }
        if needed.is_empty() { code } else { quote!({ #(#needed)* #code }) }
    }
}

/// A function whose body is visible.
pub struct Source<'a> {
    pub item: &'a ItemFn,
    pub options: Options,
    pub signature: Signature,
    /// What is in scope around it.
    pub names: std::rc::Rc<Names<'a>>,
}

impl Source<'_> {
    pub fn is_generic(&self) -> bool {
        self.item.sig.generics.params.iter().any(|param| !matches!(param, syn::GenericParam::Lifetime(_)))
    }
}

/// The arguments of a macro of std's.
pub enum MacroArguments {
    List(Vec<Expr>),
    /// `vec![element; length]`
    Repeat(Box<[Expr; 2]>),
}

#[derive(Default)]
pub struct Unit<'a> {
    pub sources: Vec<Source<'a>>,
    /// Items declared inside function bodies, other than constants. The sweeps declare them again.
    pub inner_items: Vec<&'a Item>,
    /// Parsed once, so that the address of an expression identifies it each time that it is lowered.
    macro_arguments: HashMap<*const syn::Macro, MacroArguments>,
}

impl<'a> Unit<'a> {
    /// `functions` are the first sources, in order. `items` are their neighbours.
    pub fn new(functions: Vec<(&'a ItemFn, Options)>, items: &'a [Item]) -> Self {
        let (mut unit, mut names) = (Self::default(), Names::default());
        items.iter().for_each(|item| names.declare(item, false));
        unit.add_all(functions, names);
        unit
    }

    /// Adds a function that sees nothing but its own body.
    pub fn add_alone(&mut self, item: &'a ItemFn) {
        let (options, mut names) = (Options::default(), Names::default());
        let signature = Signature::new(&item.sig, &options.selection, &mut names);
        self.sources.push(Source { item, options, signature, names: std::rc::Rc::new(names.clone()) });
        Scanner { unit: self, names: &names }.visit_block(&item.block);
    }

    fn add_all(&mut self, functions: Vec<(&'a ItemFn, Options)>, mut names: Names<'a>) {
        let first = self.sources.len();
        for (k, (item, _)) in functions.iter().enumerate().filter(|(_, (item, _))| !has_cfg(&item.attrs)) {
            names.functions.insert(item.sig.ident.to_string(), FuncId((first + k) as u32));
        }
        let shared = std::rc::Rc::new(names.clone());
        for (item, options) in functions {
            let signature = Signature::new(&item.sig, &options.selection, &mut names);
            self.sources.push(Source { item, options, signature, names: shared.clone() });
        }
        for id in first..self.sources.len() {
            let item = self.sources[id].item;
            Scanner { unit: self, names: &names }.visit_block(&item.block);
        }
    }

    pub fn source(&self, id: FuncId) -> &Source<'a> {
        &self.sources[id.0 as usize]
    }

    pub fn id_of(&self, item: &ItemFn) -> Option<FuncId> {
        self.sources.iter().position(|source| std::ptr::eq(source.item, item)).map(|id| FuncId(id as u32))
    }

    pub fn macro_arguments(&self, mac: &syn::Macro) -> Option<&MacroArguments> {
        self.macro_arguments.get(&std::ptr::from_ref(mac))
    }
}

pub fn block_items(block: &syn::Block) -> impl Iterator<Item = &Item> {
    block.stmts.iter().filter_map(|stmt| if let syn::Stmt::Item(item) = stmt { Some(item) } else { None })
}

/// Finds the items and macros in a function's body.
struct Scanner<'u, 'a> {
    unit: &'u mut Unit<'a>,
    names: &'u Names<'a>,
}

impl<'a> Visit<'a> for Scanner<'_, 'a> {
    fn visit_block(&mut self, block: &'a syn::Block) {
        if block_items(block).next().is_none() {
            return visit::visit_block(self, block);
        }
        let mut names = self.names.clone();
        block_items(block).for_each(|item| names.declare(item, true));
        self.unit.inner_items.extend(
            block_items(block)
                .filter(|item| !matches!(item, Item::Const(constant) if !has_cfg(&constant.attrs))),
        );
        let options = Options { selection: Selection::ByType, ..Options::default() };
        let functions = block_items(block)
            .filter_map(|item| if let Item::Fn(f) = item { Some((f, options.clone())) } else { None });
        self.unit.add_all(functions.collect(), names.clone());
        visit::visit_block(&mut Scanner { unit: self.unit, names: &names }, block);
    }

    fn visit_item(&mut self, _: &'a Item) {}

    fn visit_macro(&mut self, mac: &'a syn::Macro) {
        MacroParser(&mut self.unit.macro_arguments).visit_macro(mac);
    }
}

struct MacroParser<'m>(&'m mut HashMap<*const syn::Macro, MacroArguments>);

impl Visit<'_> for MacroParser<'_> {
    fn visit_macro(&mut self, mac: &syn::Macro) {
        let repeat = |input: ParseStream| {
            let (element, _, length): (Expr, Token![;], Expr) =
                (input.parse()?, input.parse()?, input.parse()?);
            Ok(MacroArguments::Repeat(Box::new([element, length])))
        };
        let list = |input: ParseStream| {
            Punctuated::<Expr, Token![,]>::parse_terminated(input)
                .map(|list| MacroArguments::List(list.into_iter().collect()))
        };
        if super::macros::std_name(mac).is_some()
            && let Ok(arguments) =
                list.parse2(mac.tokens.clone()).or_else(|_| repeat.parse2(mac.tokens.clone()))
        {
            match &arguments {
                MacroArguments::List(list) => list.iter().for_each(|expr| self.visit_expr(expr)),
                MacroArguments::Repeat(pair) => pair.iter().for_each(|expr| self.visit_expr(expr)),
            }
            self.0.insert(std::ptr::from_ref(mac), arguments);
        }
    }
}
