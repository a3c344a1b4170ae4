//! Tells whether a path means an item of a crate that has models. Such items have no companion, so this goes by the
//! `use` declarations in the user's files: the nearest ones that have anything to say of the name.

use super::library;
use super::outline::{Location, Vicinity};
use super::registry::Answer;
use syn::{Item, UseTree};

const LOCAL_ROOTS: [&str; 3] = ["crate", "self", "super"];

/// The name that an import gives, or `None` for a glob, and its path.
type Import = (Option<String>, Vec<String>);

fn flatten(tree: &UseTree, prefix: &[String], imports: &mut Vec<Import>) {
    let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, &with(&path.ident), imports),
        UseTree::Group(group) => group.items.iter().for_each(|tree| flatten(tree, prefix, imports)),
        UseTree::Glob(_) => imports.push((None, prefix.to_vec())),
        UseTree::Name(name) => imports.push((Some(name.ident.to_string()), with(&name.ident))),
        UseTree::Rename(rename) => imports.push((Some(rename.rename.to_string()), with(&rename.ident))),
    }
}

fn imports<'i>(items: impl IntoIterator<Item = &'i Item>) -> Vec<Import> {
    let mut imports = Vec::new();
    for item in items {
        if let Item::Use(import) = item {
            flatten(&import.tree, &[], &mut imports);
        }
    }
    imports
}

/// The model that a whole path names.
fn named(path: &[String]) -> Option<Answer> {
    let (name, modules) = path.split_last()?;
    let crates = modules.iter().take(if LOCAL_ROOTS.contains(&&*path[0]) { 0 } else { 2 });
    crates.filter_map(|root| library::names(root)).find_map(|mut names| names.remove(name))
}

/// Looks up the paths of one item.
pub struct Provenance<'l> {
    location: Option<&'l Location>,
    /// The imports of the item itself, and then of each vicinity that has been needed.
    levels: Vec<Vec<Import>>,
}

impl<'l> Provenance<'l> {
    pub fn new<'i>(location: Option<&'l Location>, own: impl IntoIterator<Item = &'i Item>) -> Self {
        Self { location, levels: vec![imports(own)] }
    }

    fn level(&mut self, level: usize) -> &[Import] {
        if level == self.levels.len() {
            let texts = self.location.map(|here| here.imports(Vicinity::ALL[level - 1])).unwrap_or_default();
            let items: Vec<Item> = texts.iter().flat_map(|text| syn::parse_str(text)).collect();
            self.levels.push(imports(&items));
        }
        &self.levels[level]
    }

    /// Whether anything of the crate `root` is in scope, or may be by way of a local glob.
    pub fn imports_from(&mut self, root: &str) -> bool {
        for level in 1..=Vicinity::ALL.len() {
            let imports = self.level(level);
            if imports.iter().any(|(_, path)| path.first().is_some_and(|first| first == root)) {
                return true;
            }
            let is_local =
                |path: &[String]| path.first().is_some_and(|first| LOCAL_ROOTS.contains(&&**first));
            if !imports.iter().any(|(name, path)| name.is_none() && is_local(path)) {
                break;
            }
        }
        false
    }

    /// The model that `path` means.
    pub fn find(&mut self, path: &[String]) -> Option<Answer> {
        let is_through_crate = LOCAL_ROOTS.contains(&&*path[0]);
        let path = if is_through_crate { &path[path.len() - 1..] } else { path };
        let (root, rest) = path.split_first()?;
        let (location, is_local) = (self.location, |path: &[String]| {
            path.first().is_some_and(|root| LOCAL_ROOTS.contains(&&**root))
        });
        let is_declared = |is_far: bool| {
            location.is_some_and(|here| here.file_declares(root) || is_far && here.package_declares(root))
        };
        for level in 0..=Vicinity::ALL.len() {
            // Imports past those of the item's module only count by way of a local import.
            let (imports, is_far) = (self.level(level), level > 1);
            let (local, explicit): (Vec<_>, Vec<_>) = imports
                .iter()
                .filter(|(name, _)| name.as_ref() == Some(root))
                .partition(|(_, path)| is_local(path));
            let mut answers = explicit.iter().map(|(_, imported)| named(&[imported, rest].concat()));
            if let Some(first) = answers.next() {
                return first.filter(|first| {
                    answers.all(|other| other.as_ref() == Some(first)) && !(is_far && is_declared(true))
                });
            }
            let mut globs = imports.iter().filter(|(name, _)| name.is_none()).map(|(_, module)| module);
            let globbed = || globs.clone().find_map(|module| named(&[module, path].concat()));
            if let Some(answer) = named(path).filter(|_| level > 0).or_else(globbed) {
                return Some(answer).filter(|_| !rest.is_empty() || !is_declared(is_far));
            }
            if level > 0 && !is_through_crate && local.is_empty() && !globs.any(|module| is_local(module)) {
                break;
            }
        }
        None
    }
}
