//! An expansion that has paused.
//!
//! rustc expands a macro that is called by a fresh import only once it has expanded all that it could before. Such a
//! call therefore gives the lookups, and the other annotated items, a round in which to catch up.

use crate::link::registry::{Registry, registry};
use crate::link::{self, PAUSE_LIMIT, Question, group, number};
use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream};

/// What an expansion waits for.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    /// The answers to its lookups.
    Answers,
    /// Every item's knowing the types that it mentions.
    Names,
    /// An item that may not exist. Once nothing has happened for a few rounds, it does not.
    Stragglers,
}

impl Wait {
    const ALL: [Self; 3] = [Self::Answers, Self::Names, Self::Stragglers];

    /// `quiet` counts the rounds in which nothing has happened. A lookup that rustc rejects is never answered.
    fn is_over(self, registry: &Registry, quiet: u32) -> bool {
        match self {
            Self::Answers => registry.outstanding == 0 || quiet >= 8,
            Self::Names => registry.is_named() || quiet >= 10,
            Self::Stragglers => quiet >= 2,
        }
    }
}

pub struct Paused {
    pub key: u128,
    pub runtime: TokenStream,
    pub options: TokenStream,
    pub item: TokenStream,
    /// The last wait that is over.
    pub waited: Option<Wait>,
    pauses: u32,
    quiet: u32,
    generation: u64,
}

impl Paused {
    pub fn new(key: u128, runtime: TokenStream, options: TokenStream, item: TokenStream) -> Self {
        Self { key, runtime, options, item, waited: None, pauses: 0, quiet: 0, generation: 0 }
    }

    pub fn can_wait(&self) -> bool {
        self.pauses < PAUSE_LIMIT
    }

    /// Code that asks `questions`, where `imports` are in scope, and then resumes.
    pub fn ask(&self, questions: &[Question], imports: &TokenStream) -> TokenStream {
        let asked: Vec<_> =
            questions.iter().map(|question| link::ask(&self.runtime, self.key, question)).collect();
        let resume = self.wait(Wait::Answers);
        quote!(const _: () = { #imports #(#asked)* }; #resume)
    }

    pub fn wait(&self, wait: Wait) -> TokenStream {
        self.pause(wait, 0)
    }

    fn pause(&self, wait: Wait, quiet: u32) -> TokenStream {
        let Self { key, runtime, options, item, .. } = self;
        let (wait, pauses, generation) = (wait as usize, self.pauses + 1, registry().generation);
        let resume = quote::format_ident!("__resume{pauses}");
        quote! {
            const _: () = {
                use #runtime::__private::resume as #resume;
                #resume! { #key (#runtime) (#options) { #item } #wait #pauses #quiet #generation }
            };
        }
    }

    /// The code for another round, unless the wait is over.
    pub fn keep_waiting(&self) -> Option<TokenStream> {
        let (wait, registry) = (self.waited?, registry());
        let quiet = if registry.generation == self.generation { self.quiet + 1 } else { 0 };
        let is_over = wait.is_over(&registry, quiet) || !self.can_wait();
        drop(registry);
        (!is_over).then(|| self.pause(wait, quiet))
    }
}

impl Parse for Paused {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        Ok(Self {
            key: number(input)?,
            runtime: group(input)?,
            options: group(input)?,
            item: group(input)?,
            waited: Wait::ALL.get(number::<usize>(input)?).copied(),
            pauses: number(input)?,
            quiet: number(input)?,
            generation: number(input)?,
        })
    }
}
