//! The constants and imports beside an item that mean the same anywhere. They go with its body wherever that is inlined.

use super::outline::Location;
use crate::front::each_word;
use crate::front::names::Names;
use crate::ir::Ty;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::BTreeMap;
use syn::ItemConst;
use syn::visit::{self, Visit};

const STD: [&str; 2] = ["std", "core"];

struct Finder<'l> {
    location: &'l Location,
    /// Those from std, which are only parsed if there is a constant.
    imports: String,
    /// `None` for one that names anything else than std, primitive types and others of its kind.
    constants: BTreeMap<String, Option<ItemConst>>,
}

/// The first name of each path. A macro may name anything.
#[derive(Default)]
struct Roots(Vec<String>);

impl Visit<'_> for Roots {
    fn visit_path(&mut self, path: &syn::Path) {
        self.0.extend(path.segments.first().map(|root| root.ident.to_string()));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, _: &syn::Macro) {
        self.0.push(String::new());
    }
}

impl Finder<'_> {
    fn has_constant(&mut self, name: &str) -> bool {
        if !self.constants.contains_key(name) {
            self.constants.insert(name.into(), None);
            let found = self.constant(name);
            self.constants.insert(name.into(), found);
        }
        self.constants[name].is_some()
    }

    fn constant(&mut self, name: &str) -> Option<ItemConst> {
        let mut item: ItemConst = self
            .location
            .statements("const", Some(name))
            .iter()
            .find_map(|text| syn::parse_str(text).ok())?;
        let (mut roots, mut names) = (Roots::default(), Names::default());
        roots.visit_item_const(&item);
        let imports = syn::parse_file(&self.imports).ok()?.items;
        imports.iter().for_each(|import| names.declare(import, false));
        let (imported, others): (Vec<_>, Vec<_>) =
            roots.0.iter().partition(|root| names.imports.contains_key(*root));
        if !imported.is_empty() {
            let value = &item.expr;
            item.expr = syn::parse_quote!({ #(#imports)* #value });
        }
        // An attribute, such as `cfg`, is among the roots too.
        let is_portable =
            |root: &String| STD.contains(&&**root) || Ty::named(root).is_some() || self.has_constant(root);
        others.into_iter().all(is_portable).then_some(item)
    }
}

/// Those that `item` may need, as text.
pub fn of(item: TokenStream, location: &Location) -> String {
    let is_from_std = |import: &String| {
        let root = import.strip_prefix("use").and_then(|tree| tree.split_once("::"));
        root.is_some_and(|(root, _)| STD.contains(&root.trim()))
    };
    let imports = location.statements("use", None).into_iter().filter(is_from_std).collect();
    let mut finder = Finder { location, imports, constants: BTreeMap::new() };
    let mut words = std::collections::BTreeSet::new();
    each_word(item, &mut |word| _ = words.insert(word.to_string()));
    for word in words.iter().filter(|word| !word.contains(char::is_lowercase)) {
        finder.has_constant(word);
    }
    let constants = finder.constants.into_values().flatten();
    finder.imports + &quote!(#(#constants)*).to_string()
}
