//! No input makes the macro panic or hang: the annotated items of the test suite, with a few tokens changed.
//!
//! `MUTANTS=100000 cargo test -p differentiate-macros mutation` tries more of them.

use fastrand::Rng;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::mem::discriminant;
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};
use syn::visit::{self, Visit};

/// Far longer than any expansion takes, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// The stack of the thread on which rustc runs macros.
const STACK: usize = 8 << 20;

/// The items that carry the attribute, each with that first.
#[derive(Default)]
struct Corpus(Vec<TokenStream>);

impl Visit<'_> for Corpus {
    fn visit_item(&mut self, item: &syn::Item) {
        let tokens = item.to_token_stream();
        match split(tokens.clone()) {
            Some((arguments, item)) => self.0.push(quote!(#[differentiate(#arguments)] #item)),
            None => visit::visit_item(self, item),
        }
    }
}

/// What rustc would hand to the macro, if it would call it.
fn split(tokens: TokenStream) -> Option<(TokenStream, TokenStream)> {
    let parser = |input: syn::parse::ParseStream| Ok((syn::Attribute::parse_outer(input)?, input.parse()?));
    let (mut attrs, rest): (_, TokenStream) = syn::parse::Parser::parse2(parser, tokens).ok()?;
    let ours = attrs.remove(attrs.iter().position(|attr| attr.path().is_ident("differentiate"))?);
    syn::parse2::<syn::Item>(rest.clone()).ok()?;
    Some((
        ours.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default(),
        quote!(#(#attrs)* #rest),
    ))
}

fn corpus() -> Vec<TokenStream> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/suite")).unwrap();
    let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).filter(|path| path.is_file()).collect();
    paths.sort();
    let mut corpus = Corpus::default();
    for path in paths {
        corpus.visit_file(&syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap());
    }
    corpus.0
}

/// Every token and every group, at any depth.
fn trees(tokens: TokenStream) -> Vec<TokenTree> {
    let inside = |tree: &TokenTree| {
        if let TokenTree::Group(group) = tree { trees(group.stream()) } else { Vec::new() }
    };
    tokens.into_iter().flat_map(|tree| inside(&tree).into_iter().chain([tree])).collect()
}

/// Makes one change at the tree that comes `left` places on in the order of `trees`.
fn mutate(tokens: TokenStream, left: &mut Option<usize>, donors: &[TokenTree], rng: &mut Rng) -> TokenStream {
    let (mut row, mut target): (Vec<_>, _) = (tokens.into_iter().collect(), None);
    for (k, tree) in row.iter_mut().enumerate() {
        if let TokenTree::Group(group) = tree {
            *group = Group::new(group.delimiter(), mutate(group.stream(), left, donors, rng));
        }
        target = target.or((*left == Some(0)).then_some(k));
        *left = left.and_then(|left| left.checked_sub(1));
    }
    if let Some(k) = target {
        let (end, other) = ((k + rng.usize(1..5)).min(row.len()), rng.usize(..row.len()));
        let alike: Vec<_> =
            donors.iter().filter(|donor| discriminant(*donor) == discriminant(&row[k])).collect();
        match rng.u8(..8) {
            0 | 1 => drop(row.drain(k..end)),
            2 => drop(row.splice(k..k, row[k..end].to_vec())),
            3 => row.swap(k, other),
            4 => row.insert(k, donors[rng.usize(..donors.len())].clone()),
            _ => row[k] = rng.choice(alike).unwrap_or(&row[k]).clone(),
        }
    }
    row.into_iter().collect()
}

/// An item with up to three changes, each of which keeps to Rust's syntax, or rustc would not pass it on.
fn mutant(corpus: &[TokenStream], seed: u64) -> TokenStream {
    let rng = &mut Rng::with_seed(seed);
    let mut item = corpus[rng.usize(..corpus.len())].clone();
    let own = trees(item.clone());
    let donors = if rng.bool() { own } else { trees(corpus[rng.usize(..corpus.len())].clone()) };
    for _ in 0..rng.usize(1..=3) {
        let size = trees(item.clone()).len();
        let attempts =
            std::iter::repeat_with(|| mutate(item.clone(), &mut Some(rng.usize(..size)), &donors, rng));
        // Going through text joins and splits punctuation as a lexer would.
        item = attempts
            .filter_map(|tokens| tokens.to_string().parse().ok())
            .find(|tokens: &TokenStream| split(tokens.clone()).is_some())
            .unwrap();
    }
    item
}

/// The last step of an expansion, none of whose lookups is answered.
fn finished(output: TokenStream) -> TokenStream {
    let trees = trees(output.clone());
    let state = trees.windows(3).find_map(|call| match call {
        [TokenTree::Ident(name), TokenTree::Punct(_), TokenTree::Group(state)]
            if name.to_string().starts_with("__resume") =>
        {
            Some(state.stream())
        }
        _ => None,
    });
    state.map_or(output, |state| finished(crate::expand::resume(state).unwrap()))
}

/// What is wrong with the expansion of `source`.
fn fault(source: String) -> Option<String> {
    let (sender, receiver) = mpsc::channel();
    let expand = move || {
        let (arguments, item) = split(source.parse().unwrap()).unwrap();
        let output = syn::parse2::<syn::File>(finished(crate::expand::attribute(arguments, item, None)));
        sender.send(output.err().map(|error| format!("the output does not parse: {error}"))).unwrap();
    };
    thread::Builder::new().stack_size(STACK).spawn(expand).unwrap();
    receiver.recv_timeout(PATIENCE).unwrap_or_else(|error| match error {
        mpsc::RecvTimeoutError::Timeout => Some("the macro hangs".into()),
        mpsc::RecvTimeoutError::Disconnected => Some("the macro panics".into()),
    })
}

#[test]
fn mutants_expand_or_are_refused() {
    let count = std::env::var("MUTANTS").map_or(500, |count| count.parse().expect("a number"));
    let corpus = corpus();
    assert!(corpus.len() > 200, "the suite has only {} annotated items", corpus.len());
    let mut failed = Vec::new();
    for seed in 0..count {
        let source = mutant(&corpus, seed).to_string();
        if let Some(fault) = fault(source.clone()) {
            println!("mutant {seed}: {fault} on\n{source}\n");
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "mutants {failed:?}");
}
