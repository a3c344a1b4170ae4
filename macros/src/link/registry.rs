//! What the annotated items of one compilation know of each other.
//!
//! An `impl` has no name that a caller could look up, so each item files its source here, with the answers to its own
//! lookups. rustc keeps a macro's statics for the whole of a crate. Entries are text, since tokens die with the
//! expansion that they came from. An entry that is missing can only lead to a refusal.

use super::outline::Location;
use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

/// What a path or a `cfg(..)` has turned out to mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Nothing that is annotated, or a predicate that fails.
    Nothing,
    Item(u128),
    /// The declarations of a type alias. There are several if they are under `#[cfg]`.
    Alias(String),
    Holds,
}

/// Holds among the answers of a type whose `Clone` is written by hand.
pub const OWN_CLONE: &str = "impl Clone";

/// By spelling.
pub type Answers = BTreeMap<String, Answer>;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Stage {
    #[default]
    Registered,
    /// The types that it mentions have been looked up.
    Named,
    /// So have the functions that its derivatives call.
    Settled,
}

/// One annotated item.
#[derive(Clone, Default)]
pub struct Entry {
    pub options: String,
    pub text: String,
    /// See [`super::surroundings`].
    pub surroundings: String,
    /// Whether it is a type with the derive.
    pub is_type: bool,
    /// The keys of its traits, but for those of numbers.
    pub traits: Vec<u128>,
    /// The name of each method, with the path of the type that has it.
    pub methods: Vec<(String, String)>,
    pub answers: Answers,
    pub stage: Stage,
    /// Only for an item of this crate.
    pub location: Option<Location>,
    /// Equal for items in which every name means the same.
    pub scope: Option<Location>,
    pub is_imported: bool,
    /// Whether it is a part of the models of another crate.
    pub is_model: bool,
}

#[derive(Default)]
pub struct Registry {
    entries: BTreeMap<u128, Arc<Entry>>,
    /// Grows with every change.
    pub generation: u64,
    /// How many lookups are under way.
    pub outstanding: usize,
    /// The crates whose entries have been asked for.
    pub imported: HashSet<u64>,
    /// The entries that other crates may need and have not been given yet, and how many exports there have been.
    pub unexported: Vec<u128>,
    pub exports: usize,
    pub is_exporting: bool,
    /// The public names in the models of each crate.
    pub libraries: BTreeMap<String, Answers>,
    /// The models of the methods of each name, in the order in which they were written.
    pub models: BTreeMap<String, Vec<u128>>,
    /// What the functions of each entry call, once that has been needed.
    pub speakers: BTreeMap<u128, Arc<[super::talk::Speaker]>>,
}

pub fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Tells the crate that is being compiled from its dependencies.
pub fn crate_id() -> u64 {
    hash(
        ["CARGO_PKG_NAME", "CARGO_PKG_VERSION", "CARGO_CRATE_NAME", "CARGO_BIN_NAME"]
            .map(|name| std::env::var(name).ok()),
    )
}

/// The low bits of a key number the members of an item.
const MEMBER_BITS: u32 = 32;

/// The key of the item that has `key`, and its number there.
pub fn split_key(key: u128) -> (u128, usize) {
    (key >> MEMBER_BITS << MEMBER_BITS, key as u32 as usize)
}

/// The key of the item that comes `number` after `first`.
pub fn later_key(first: u128, number: u128) -> u128 {
    first + (number << MEMBER_BITS)
}

impl Registry {
    /// A key that no other item has. Items that one macro makes can agree in both text and position.
    pub fn fresh_key(&self, text: &str) -> u128 {
        self.next_key(u128::from(hash((crate_id(), text))) << 64)
    }

    /// The first free key among those that share the high half of `first`.
    pub fn next_key(&self, first: u128) -> u128 {
        let last = self.entries.range(first..=first | u128::from(u64::MAX)).next_back();
        last.map_or(first, |(&last, _)| later_key(last, 1))
    }

    pub fn insert(&mut self, key: u128, entry: Entry) {
        self.generation += 1;
        self.entries.insert(key, Arc::new(entry));
    }

    /// The entry that has `key`.
    pub fn get(&self, key: u128) -> Option<Arc<Entry>> {
        self.entries.get(&split_key(key).0).cloned()
    }

    pub fn entries(&self) -> Vec<(u128, Arc<Entry>)> {
        self.entries.iter().map(|(&key, entry)| (key, entry.clone())).collect()
    }

    pub fn update(&mut self, key: u128, change: impl FnOnce(&mut Entry)) {
        self.generation += 1;
        self.entries.get_mut(&key).map(Arc::make_mut).map(change);
    }

    pub fn advance(&mut self, key: u128, stage: Stage) {
        if self.get(key).is_some_and(|entry| entry.stage < stage) {
            self.update(key, |entry| entry.stage = stage);
        }
    }

    /// Whether every item knows the types that it mentions.
    pub fn is_named(&self) -> bool {
        self.outstanding == 0 && self.entries.values().all(|entry| entry.stage >= Stage::Named)
    }

    pub fn is_settled(&self) -> bool {
        self.outstanding == 0 && self.entries.values().all(|entry| entry.stage == Stage::Settled)
    }

    /// The entries with a method called `name`, but for those that only have it on derived types outside `types`.
    pub fn with_method(&self, name: &str, types: &[u128]) -> Vec<u128> {
        let has = |entry: &Entry| {
            entry.methods.iter().filter(|(method, _)| method == name).any(|(_, owner)| {
                match entry.answers.get(owner) {
                    Some(Answer::Item(key)) => types.is_empty() || types.contains(key),
                    _ => true,
                }
            })
        };
        self.entries.iter().filter(|(_, entry)| has(entry)).map(|(&key, _)| key).collect()
    }
}
