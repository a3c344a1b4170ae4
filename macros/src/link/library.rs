//! Models: Rust that stands in for another crate's types and functions, and that only the macro reads.
//!
//! Each type, function and method is an entry of its own, so that an expansion parses only what it uses.

use super::registry::{Answer, Answers, Entry, Stage, hash, later_key, registry};
use crate::front::names::Names;
use crate::front::{each_word, substitute};
use quote::{ToTokens, format_ident};
use syn::visit_mut::VisitMut;
use syn::{Ident, ImplItem, Item};

macro_rules! models {
    ($($file:literal)*) => { concat!($(include_str!(concat!("../../models/", $file, ".rs"))),*) };
}

/// The models that come with this crate: whether their feature is on, the names under which their crate is usually
/// imported, and their text.
const BUILT_IN: [(bool, &[&str], &str); 4] = [
    (cfg!(feature = "libm"), &["libm"], models!("libm")),
    (cfg!(feature = "num-complex"), &["num_complex", "num"], models!("complex")),
    (
        cfg!(feature = "nalgebra"),
        &["nalgebra", "na"],
        models!("nalgebra/types" "nalgebra/construction" "nalgebra/access" "nalgebra/arithmetic" "nalgebra/reductions"
            "nalgebra/edition" "nalgebra/blas" "nalgebra/solvers" "nalgebra/factors" "nalgebra/spectra" "nalgebra/points"
            "nalgebra/rotations" "nalgebra/orientation" "nalgebra/homogeneous" "product"),
    ),
    (
        cfg!(feature = "ndarray"),
        &["ndarray"],
        models!("ndarray/types" "ndarray/construction" "ndarray/access" "ndarray/arithmetic" "ndarray/maps"
            "ndarray/reductions" "ndarray/joining" "product"),
    ),
];

fn built_in() -> impl Iterator<Item = (&'static [&'static str], &'static str)> {
    BUILT_IN.into_iter().filter_map(|(is_on, roots, text)| is_on.then_some((roots, text)))
}

fn first_key(root: &str) -> u128 {
    u128::from(hash(root)) << 64
}

/// Whether any crate has models.
pub fn any() -> bool {
    built_in().next().is_some() || !registry().libraries.is_empty()
}

/// The public names in the models of the crate that is imported as `root`.
pub fn names(root: &str) -> Option<Answers> {
    let built_in = built_in().find(|(roots, _)| roots.contains(&root));
    let root = built_in.map_or(root, |(roots, _)| roots[0]);
    if let Some((_, text)) = built_in.filter(|_| !registry().libraries.contains_key(root)) {
        let mut items = syn::parse_file(text).expect("the models parse").items;
        items.extend(if root == "libm" { in_single_precision(&items) } else { Vec::new() });
        register(root, &items);
    }
    registry().libraries.get(root).cloned()
}

/// Files the built-in models that `key` is among, which another crate's entry may lead to.
pub fn ensure(key: u128) {
    built_in()
        .filter(|(roots, _)| first_key(roots[0]) >> 64 == key >> 64)
        .for_each(|(roots, _)| _ = names(roots[0]));
}

/// libm has each function again for `f32`, with an `f` after its name.
fn in_single_precision(items: &[Item]) -> Vec<Item> {
    struct Renamer<'n>(Vec<&'n Ident>);
    impl VisitMut for Renamer<'_> {
        fn visit_ident_mut(&mut self, word: &mut Ident) {
            if word == "f64" {
                *word = format_ident!("f32");
            } else if self.0.contains(&&*word) {
                *word = format_ident!("{word}f");
            }
        }

        fn visit_expr_method_call_mut(&mut self, call: &mut syn::ExprMethodCall) {
            call.args
                .iter_mut()
                .chain([&mut *call.receiver])
                .for_each(|operand| self.visit_expr_mut(operand));
        }

        fn visit_meta_list_mut(&mut self, list: &mut syn::MetaList) {
            list.tokens = substitute(list.tokens.clone(), &mut |word| {
                let mut word = word.clone();
                self.visit_ident_mut(&mut word);
                Some(word.into_token_stream())
            });
        }
    }
    let (mut renamer, mut twins) =
        (Renamer(items.iter().filter_map(|item| Some(declared(item)?.0)).collect()), items.to_vec());
    twins.iter_mut().for_each(|twin| renamer.visit_item_mut(twin));
    twins
}

/// The name of an item, and whether it is the crate's own rather than a helper's.
fn declared(item: &Item) -> Option<(&Ident, bool)> {
    let (name, vis) = match item {
        Item::Fn(item) => (&item.sig.ident, &item.vis),
        Item::Struct(syn::ItemStruct { ident, vis, .. }) | Item::Type(syn::ItemType { ident, vis, .. }) => {
            (ident, vis)
        }
        _ => return None,
    };
    Some((name, matches!(vis, syn::Visibility::Public(_))))
}

/// `items`, with an `impl` for each method.
fn split(items: &[Item]) -> Vec<Item> {
    let parts = |item: &Item| {
        let Item::Impl(block) = item else { return vec![item.clone()] };
        let empty = syn::ItemImpl { items: Vec::new(), ..block.clone() };
        let alone =
            |method: &ImplItem| Item::Impl(syn::ItemImpl { items: vec![method.clone()], ..empty.clone() });
        block.items.iter().map(alone).collect()
    };
    items.iter().flat_map(parts).collect()
}

/// Files `items` as models of the crate `root`.
pub fn register(root: &str, items: &[Item]) {
    let (mut all, mut public, mut imports) = (Answers::new(), Answers::new(), Names::default());
    items.iter().for_each(|item| imports.declare(item, false));
    for (name, path) in imports.imports {
        public.extend(
            names(&path[0]).and_then(|names| names.get(path.last()?).cloned()).map(|answer| (name, answer)),
        );
    }
    all.clone_from(&public);
    let first = registry().next_key(first_key(root));
    let items: Vec<_> = split(items).into_iter().zip((0..).map(|number| later_key(first, number))).collect();
    for (item, key) in &items {
        if let Some((name, is_public)) = declared(item) {
            all.insert(name.to_string(), Answer::Item(*key));
            public.extend(is_public.then(|| (name.to_string(), Answer::Item(*key))));
        }
    }
    let mut registry = registry();
    for (item, key) in items {
        let (tokens, mut answers) = (item.to_token_stream(), Answers::new());
        each_word(tokens.clone(), &mut |word| {
            answers.extend(all.get(word).map(|answer| (word.to_string(), answer.clone())))
        });
        if let Item::Impl(block) = &item
            && let [ImplItem::Fn(method)] = &block.items[..]
        {
            let mut file = |name: &str| registry.models.entry(name.into()).or_default().push(key);
            file(&method.sig.ident.to_string());
            let aliases = method.attrs.iter().filter(|attr| attr.path().is_ident("alias"));
            aliases
                .flat_map(|attr| attr.meta.require_list())
                .for_each(|list| each_word(list.tokens.clone(), &mut file));
        }
        let (text, is_type) = (tokens.to_string(), matches!(item, Item::Struct(_) | Item::Type(_)));
        registry.insert(
            key,
            Entry { text, is_type, answers, is_model: true, stage: Stage::Settled, ..Entry::default() },
        );
    }
    registry.libraries.entry(root.into()).or_default().extend(public);
}
