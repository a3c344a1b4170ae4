//! The types and traits that an item names, which have to be looked up before it is lowered.

use super::subject::Subject;
use crate::front::unit::{MacroArguments, block_items};
use crate::ir::Ty;
use crate::link::{self, Question};
use std::collections::HashSet;
use syn::visit::{self, Visit};
use syn::{Expr, Item, Path};

/// Names that are taken for std's or num-traits'.
pub const WELL_KNOWN: &[&str] = &[
    "Self",
    "Vec",
    "Box",
    "Option",
    "Some",
    "None",
    "Result",
    "Ok",
    "Err",
    "String",
    "str",
    "char",
    "u128",
    "i128",
    "Copy",
    "Clone",
    "Sized",
    "Send",
    "Sync",
    "Default",
    "Debug",
    "Display",
    "PartialEq",
    "PartialOrd",
    "Eq",
    "Ord",
    "Ordering",
    "From",
    "Into",
    "AsRef",
    "AsMut",
    "Fn",
    "FnMut",
    "FnOnce",
    "Iterator",
    "IntoIterator",
    "Index",
    "IndexMut",
    "Deref",
    "DerefMut",
    "Drop",
];

/// Traits of arithmetic, whose methods we know.
pub const NUMERIC: &[&str] = &[
    "Float",
    "FloatConst",
    "FloatCore",
    "Real",
    "Num",
    "NumCast",
    "NumAssign",
    "NumAssignOps",
    "FromPrimitive",
    "ToPrimitive",
    "Signed",
    "Zero",
    "ConstZero",
    "ConstOne",
    "One",
    "Sum",
    "Product",
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Rem",
    "Neg",
    "AddAssign",
    "SubAssign",
    "MulAssign",
    "DivAssign",
    "RemAssign",
];

#[derive(Default)]
struct Collector {
    found: Vec<Path>,
    /// Generic parameters, aliases of the `mod`, and items inside functions.
    declared: HashSet<String>,
}

impl Collector {
    /// Notes the first `len` segments of `path`.
    fn note(&mut self, path: &Path, len: usize) {
        let mut prefix = link::bare(path);
        prefix.segments = prefix.segments.into_iter().take(len).collect();
        let is_module =
            |last: &syn::PathSegment| ["crate", "self", "super"].iter().any(|word| last.ident == word);
        if !prefix.segments.last().is_some_and(is_module) {
            self.found.push(prefix);
        }
    }

    /// Notes the type that a path to a value goes through. It may also be that type, if it `constructs` one.
    fn note_value(&mut self, path: &Path, constructs: bool) {
        let is_type = |segment: &syn::PathSegment| segment.ident.to_string().starts_with(char::is_uppercase);
        if let Some(first) = path.segments.iter().position(is_type)
            && (constructs || first + 1 < path.segments.len())
        {
            self.note(path, first + 1);
        }
    }
}

impl Visit<'_> for Collector {
    fn visit_type_path(&mut self, named: &syn::TypePath) {
        let segments = named.path.segments.iter().rev().skip(1);
        if named.qself.is_none()
            && segments.into_iter().all(|module| !module.ident.to_string().starts_with(char::is_uppercase))
        {
            self.note(&named.path, usize::MAX);
        }
        visit::visit_type_path(self, named);
    }

    fn visit_trait_bound(&mut self, bound: &syn::TraitBound) {
        self.note(&bound.path, usize::MAX);
        visit::visit_trait_bound(self, bound);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Path(syn::ExprPath { qself: None, path, .. }) => {
                let is_constant = |name: String| name.len() > 1 && !name.contains(char::is_lowercase);
                self.note_value(
                    path,
                    path.segments.last().is_some_and(|last| !is_constant(last.ident.to_string())),
                )
            }
            Expr::Struct(literal) if literal.qself.is_none() => self.note_value(&literal.path, true),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }

    fn visit_generic_param(&mut self, param: &syn::GenericParam) {
        self.declared.extend(super::generic_argument(param).map(ToString::to_string));
        visit::visit_generic_param(self, param);
    }

    fn visit_block(&mut self, block: &syn::Block) {
        self.declared.extend(block_items(block).filter_map(|item| match item {
            Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. })
            | Item::Type(syn::ItemType { ident, .. })
            | Item::Trait(syn::ItemTrait { ident, .. })
            | Item::Mod(syn::ItemMod { ident, .. }) => Some(ident.to_string()),
            _ => None,
        }));
        visit::visit_block(self, block);
    }

    fn visit_macro(&mut self, mac: &syn::Macro) {
        MacroArguments::parse(mac)
            .iter()
            .flat_map(MacroArguments::expressions)
            .for_each(|expr| self.visit_expr(expr));
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}
}

pub fn types(subject: &Subject) -> Vec<Question> {
    let mut collector = Collector::default();
    for member in subject.members.iter().filter(|member| member.exists) {
        collector.visit_item_fn(&member.function);
        member.owner.iter().for_each(|owner| collector.visit_type(&owner.ty));
    }
    subject.aliases.iter().for_each(|(_, alias)| collector.visit_item_type(alias));
    for item in &subject.items {
        match item {
            Item::Type(alias) => {
                collector.declared.insert(alias.ident.to_string());
                collector.visit_item_type(alias);
            }
            Item::Const(syn::ItemConst { ty, .. }) | Item::Static(syn::ItemStatic { ty, .. }) => {
                collector.visit_type(ty)
            }
            Item::Impl(block) => {
                collector.visit_generics(&block.generics);
                collector.visit_type(&block.self_ty);
                block.trait_.iter().for_each(|(path, _)| collector.note(path, usize::MAX));
            }
            Item::Struct(_) | Item::Enum(_) if !subject.is_module => collector.visit_item(item),
            _ => {}
        }
    }
    let is_open = |path: &Path| {
        let root = path.segments[0].ident.to_string();
        // Users have aliases called `Real`.
        let is_known = WELL_KNOWN.contains(&&*root)
            || NUMERIC.contains(&&*root) && root != "Real"
            || Ty::named(&root).is_some()
            || path.is_ident("self");
        !is_known
            && !collector.declared.contains(&root)
            && !["std", "core", "alloc", "num_traits", "__rt"].contains(&&*root)
    };
    collector.found.iter().filter(|path| is_open(path)).cloned().map(Question::Path).collect()
}
