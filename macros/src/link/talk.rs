//! Which code *talks*: passes messages through MPI, itself or in a callee.
//!
//! What a function receives is active whatever it is given, so a call of one is always differentiated. That has to be
//! known before anything is lowered, so it goes by names. A namesake is only differentiated for nothing.

use super::outline::Location;
use super::provenance::Provenance;
use super::registry::{Answer, Answers, Entry, registry};
use crate::expand::subject::{Member, Subject};
use crate::front::spelling::mentions;
use crate::front::split_name;
use crate::ir::Route;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use std::collections::HashSet;
use std::sync::Arc;

/// Holds among the answers of an item that has MPI's traits in scope.
const USES_MPI: &str = "use mpi";

const TRAITS: [&str; 4] = ["Source", "Destination", "Root", "CommunicatorCollectives"];

/// One of the `mpi` crate's methods and functions that move data, without its `_with_tag`.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Send {
        is_immediate: bool,
    },
    ReceiveInto {
        is_immediate: bool,
    },
    Receive {
        is_vector: bool,
    },
    SendReceive,
    Collective(Route),
    /// It has no rule, but can stay as it is if it moves no floats.
    OtherCollective,
    Unsupported,
}

impl Operation {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim_end_matches("_with_tags").trim_end_matches("_with_tag");
        let stem = name.trim_start_matches("immediate_");
        let is_immediate = stem != name;
        let route = match stem.trim_end_matches("_root") {
            "send" | "buffered_send" => return Some(Self::Send { is_immediate }),
            "receive_into" => return Some(Self::ReceiveInto { is_immediate }),
            "receive" | "receive_vec" if !is_immediate => {
                return Some(Self::Receive { is_vector: stem != "receive" });
            }
            "send_receive" | "send_receive_into" | "send_receive_replace_into" => {
                return Some(Self::SendReceive);
            }
            "broadcast_into" => Route::Broadcast,
            "reduce_into" => Route::Reduce,
            "all_reduce_into" => Route::AllReduce,
            "reduce_scatter_block_into" => Route::ReduceScatter,
            "gather_into" => Route::Gather,
            "all_gather_into" => Route::AllGather,
            "scatter_into" => Route::Scatter,
            "all_to_all_into" => Route::AllToAll,
            "scan_into" | "exclusive_scan_into" => return Some(Self::OtherCollective),
            other if other.ends_with("_varcount_into") => return Some(Self::OtherCollective),
            "receive"
            | "synchronous_send"
            | "ready_send"
            | "probe"
            | "matched_probe"
            | "wait_for_data"
            | "test_with_data"
            | "split_by_color"
            | "split_by_color_with_key"
            | "split_shared"
            | "split_by_subgroup"
            | "split_by_subgroup_collective"
            | "create_cartesian_communicator" => {
                return Some(Self::Unsupported);
            }
            _ => return None,
        };
        Some(if is_immediate { Self::OtherCollective } else { Self::Collective(route) })
    }
}

/// A call, as it is written.
pub struct Mention {
    /// `name`, `.name` or `Type::name`.
    spelling: String,
    pub name: String,
    /// Whether its first argument starts with a borrow.
    borrows: bool,
}

impl Mention {
    pub fn operation(&self) -> Option<Operation> {
        let operation = Operation::named(&self.name)?;
        // A channel's `send` takes its value.
        let is_mpi = match operation {
            Operation::SendReceive => self.spelling == self.name,
            _ if self.spelling.split_once("::").is_some_and(|(owner, _)| TRAITS.contains(&owner)) => true,
            _ => self.spelling.starts_with('.') && (self.borrows || self.name != "send"),
        };
        is_mpi.then_some(operation)
    }
}

fn starts_with_borrow(tree: &TokenTree) -> bool {
    match tree {
        TokenTree::Group(group) => {
            group.stream().into_iter().next().is_some_and(|first| starts_with_borrow(&first))
        }
        other => other.to_string() == "&",
    }
}

/// The calls in `tokens`. `owner` is what `Self` is called there.
pub fn calls(tokens: TokenStream, owner: &str) -> Vec<Mention> {
    let trees: Vec<_> = tokens.into_iter().collect();
    let text = |at: Option<usize>| match at.and_then(|at| trees.get(at)) {
        Some(TokenTree::Group(_)) | None => String::new(),
        Some(tree) => tree.to_string(),
    };
    let mut found = Vec::new();
    for (at, tree) in trees.iter().enumerate() {
        let (name, arguments) = match (tree, trees.get(at + 1)) {
            (TokenTree::Group(group), _) => {
                found.extend(calls(group.stream(), owner));
                continue;
            }
            (TokenTree::Ident(name), Some(next @ TokenTree::Group(group)))
                if group.delimiter() == Delimiter::Parenthesis =>
            {
                (name, next)
            }
            (TokenTree::Ident(name), Some(next))
                if [1, 2, 3].map(|k| text(Some(at + k))) == [":", ":", "<"] =>
            {
                (name, next)
            }
            _ => continue,
        };
        let name = name.to_string();
        let stem = split_name(&name).map_or(&*name, |(stem, _)| stem);
        let spelling = match (&*text(at.checked_sub(3)), &*text(at.checked_sub(1))) {
            (_, ".") => format!(".{stem}"),
            ("Self", ":") => format!("{owner}::{stem}"),
            (ty, ":") if ty.starts_with(char::is_uppercase) => format!("{ty}::{stem}"),
            _ => stem.to_string(),
        };
        found.push(Mention { spelling, name, borrows: starts_with_borrow(arguments) });
    }
    found
}

fn owner_name(member: &Member) -> String {
    let head = member.owner.as_ref().map(|owner| owner.head()).unwrap_or_default();
    head.rsplit("::").next().unwrap_or_default().into()
}

/// Whether `tokens` name a communicator, or ask one for a rank.
pub fn mentions_processes(tokens: TokenStream) -> bool {
    let mut found = false;
    crate::front::each_word(tokens, &mut |word| {
        found |= word.ends_with("Communicator") || word.ends_with("_process") || word.ends_with("rank");
    });
    found
}

/// The answer that says that `item` uses MPI, if it does.
pub fn answer(item: &syn::Item, location: Option<&Location>) -> Option<(String, Answer)> {
    let tokens = item.to_token_stream();
    let may_use = mentions_processes(tokens.clone())
        || calls(tokens, "").iter().any(|call| Operation::named(&call.name).is_some());
    let uses = may_use && (mentions(item, "mpi") || Provenance::new(location, []).imports_from("mpi"));
    uses.then(|| (USES_MPI.into(), Answer::Holds))
}

pub fn uses_mpi(answers: &Answers) -> bool {
    answers.contains_key(USES_MPI)
}

/// One function of an entry.
pub struct Speaker {
    spellings: Vec<String>,
    has_operation: bool,
    calls: Vec<String>,
}

/// Whether `call` may be one of MPI's, given a variable that may be a reference.
fn may_be_operation(call: &Mention) -> bool {
    call.operation().is_some() || call.spelling == ".send"
}

fn speakers(entry: &Entry) -> Vec<Speaker> {
    let speaker = |member: &Member| {
        let (name, owner) = (&member.function.sig.ident, owner_name(member));
        let calls = calls(member.function.block.to_token_stream(), &owner);
        let mut spellings =
            vec![if owner.is_empty() { name.to_string() } else { format!("{owner}::{name}") }];
        spellings.extend(member.has_receiver().then(|| format!(".{name}")));
        Speaker {
            spellings,
            has_operation: uses_mpi(&entry.answers) && calls.iter().any(may_be_operation),
            calls: calls.into_iter().map(|call| call.spelling).collect(),
        }
    };
    Subject::of_entry(entry).iter().flat_map(|subject| &subject.members).map(speaker).collect()
}

/// The spellings by which the annotated functions that talk are called.
#[derive(Default)]
pub struct Talkers(HashSet<String>);

impl Talkers {
    pub fn find() -> Self {
        let entries = registry().entries();
        if !entries.iter().any(|(_, entry)| uses_mpi(&entry.answers)) {
            return Self::default();
        }
        let read = |(key, entry): (u128, Arc<Entry>)| {
            let known = registry().speakers.get(&key).cloned();
            let speakers = known.unwrap_or_else(|| speakers(&entry).into());
            registry().speakers.entry(key).or_insert(speakers).clone()
        };
        let all: Vec<_> = entries.into_iter().filter(|(_, entry)| !entry.is_model).map(read).collect();
        let (mut talkers, mut known) = (HashSet::new(), None);
        while known.replace(talkers.len()) != Some(talkers.len()) {
            for speaker in all.iter().flat_map(|speakers| &speakers[..]) {
                if speaker.has_operation || speaker.calls.iter().any(|call| talkers.contains(call)) {
                    talkers.extend(speaker.spellings.iter().cloned());
                }
            }
        }
        Self(talkers)
    }

    /// The first call in `code` that talks.
    pub fn first_in(&self, code: TokenStream, answers: &Answers) -> Option<Mention> {
        let talks = |call: &Mention| {
            uses_mpi(answers) && call.operation().is_some() || self.0.contains(&call.spelling)
        };
        (uses_mpi(answers) || !self.0.is_empty()).then(|| calls(code, "").into_iter().find(talks))?
    }

    /// Whether a function talks. One inside another is no `member`.
    pub fn has(&self, function: &syn::ItemFn, member: Option<&Member>, answers: &Answers) -> bool {
        let talks =
            |call: &Mention| uses_mpi(answers) && may_be_operation(call) || self.0.contains(&call.spelling);
        let owner = member.map(owner_name).unwrap_or_default();
        (uses_mpi(answers) || !self.0.is_empty())
            && calls(function.block.to_token_stream(), &owner).iter().any(talks)
    }
}
