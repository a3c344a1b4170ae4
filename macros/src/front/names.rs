//! What the names in one scope are known to mean.

use crate::ir::{FuncId, Ty};
use crate::link;
use crate::link::outline::Location;
use crate::link::registry::{Answer, Answers};
use quote::{ToTokens, quote};
use std::collections::HashMap;
use std::rc::Rc;
use syn::{Expr, Item, UseTree};

/// The annotated item that a scope is in.
#[derive(Default)]
pub struct Origin {
    pub key: u128,
    pub answers: Answers,
    /// Whether it is another item than the one being expanded.
    pub is_foreign: bool,
    /// Whether its names may mean something else in our sweeps, so that its code cannot be pasted.
    pub is_elsewhere: bool,
    pub is_imported: bool,
    /// Whether it stands in for another crate's code, and is never compiled itself.
    pub is_model: bool,
    /// Whether it has looked up all that it will.
    pub is_settled: bool,
    pub is_module: bool,
    /// Only for an item of this crate.
    pub location: Option<Location>,
}

impl Origin {
    /// Whether `name`, which is that of a type without the derive, is known to mean the same here and in `other`.
    pub fn shares_type(&self, other: &Self, name: &str) -> bool {
        let [ours, theirs] = [self, other].map(|origin| Some((origin.location.as_ref()?, origin.is_module)));
        self.key == other.key
            || !self.is_elsewhere && !other.is_elsewhere
            || match (ours, theirs) {
                (Some(ours), Some(theirs)) => Location::is_one_type(name, [ours, theirs]),
                (Some((here, _)), None) | (None, Some((here, _))) => !here.package_declares(name),
                (None, None) => true,
            }
    }

    /// The result of the plain function `name` beside the item, if that is a number or a `bool`.
    pub fn plain_result(&self, name: &syn::Ident) -> Option<Ty> {
        let text = self.location.as_ref().filter(|_| !self.is_module)?.signature(&name.to_string())?;
        let syn::ReturnType::Type(_, ty) = syn::parse_str::<syn::Signature>(&text).ok()?.output else {
            return None;
        };
        Ty::named(&link::spelling(&ty))
    }

    /// The annotated item that `path` means.
    pub fn key_of(&self, path: &syn::Path) -> Option<u128> {
        (!self.answers.is_empty()).then(|| self.key_of_spelling(&link::spelling(&link::bare(path))))?
    }

    pub fn key_of_spelling(&self, spelling: &str) -> Option<u128> {
        if let Answer::Item(key) = self.answers.get(spelling)? { Some(*key) } else { None }
    }

    /// A path to the item `key`.
    pub fn spelling_of(&self, key: u128) -> Option<proc_macro2::TokenStream> {
        self.answers.iter().find(|(_, answer)| **answer == Answer::Item(key))?.0.parse().ok()
    }
}

/// Declarations whose meaning is visible, by name.
#[derive(Clone, Default)]
pub struct Names<'a> {
    pub functions: HashMap<String, FuncId>,
    pub aliases: HashMap<String, &'a syn::ItemType>,
    pub constants: HashMap<String, Constant<'a>>,
    /// The full path of each imported name.
    pub imports: HashMap<String, Vec<String>>,
    pub origin: Rc<Origin>,
}

#[derive(Clone)]
pub struct Constant<'a> {
    pub ty: &'a syn::Type,
    /// `None` for a static.
    pub value: Option<&'a Expr>,
    /// The declaration of a constant that is local to a block, which has to go wherever the name does.
    pub local: Option<&'a syn::ItemConst>,
    /// Whether that declaration means the same anywhere.
    pub is_portable: bool,
}

pub fn has_cfg(attrs: &[syn::Attribute]) -> bool {
    attrs.iter().any(|attr| attr.path().is_ident("cfg"))
}

impl<'a> Names<'a> {
    /// Learns what `item` declares. An item under `#[cfg]` may not exist, so it stays unknown.
    pub fn declare(&mut self, item: &'a Item, local: bool) {
        match item {
            Item::Type(alias) if !has_cfg(&alias.attrs) => {
                self.aliases.insert(alias.ident.to_string(), alias);
            }
            Item::Const(item) if !has_cfg(&item.attrs) => {
                let constant = Constant {
                    ty: &item.ty,
                    value: Some(&item.expr),
                    local: local.then_some(item),
                    is_portable: false,
                };
                self.constants.insert(item.ident.to_string(), constant);
            }
            Item::Static(item)
                if matches!(item.mutability, syn::StaticMutability::None) && !has_cfg(&item.attrs) =>
            {
                self.constants.insert(
                    item.ident.to_string(),
                    Constant { ty: &item.ty, value: None, local: None, is_portable: false },
                );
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
