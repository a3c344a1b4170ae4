//! Expands `grammar.txt`, whose first lines explain the notation, into a well-typed program.

use fastrand::Rng;
use std::collections::HashMap;
use std::sync::LazyLock;

/// A nonterminal.
#[derive(Default)]
struct Table {
    /// The table to expand instead, ever more often as this one nests up to the given depth.
    fallback: Option<(&'static str, usize)>,
    productions: Vec<(u32, &'static str)>,
}

static GRAMMAR: LazyLock<HashMap<&str, Table>> = LazyLock::new(|| {
    let text = include_str!("grammar.txt").lines().filter(|line| !line.starts_with('#'));
    let text: &str = text.collect::<Vec<_>>().join("\n").replace("\n    ", " ").leak();
    let (mut tables, mut current) = (HashMap::<_, Table>::new(), "");
    for line in text.lines().filter(|line| !line.is_empty()) {
        if let Some(header) = line.strip_prefix('[') {
            let words: Vec<_> = header.trim_end_matches(']').split(' ').collect();
            current = words[0];
            let fallback = words.get(1).map(|&name| (name, words[2].parse().expect("a depth")));
            tables.insert(current, Table { fallback, ..Table::default() });
        } else {
            let (weight, template) = line.split_once(' ').unwrap_or((line, ""));
            let production = (weight.parse().expect("a weight"), template);
            tables.get_mut(current).expect("a header").productions.push(production);
        }
    }
    tables
});

/// Something that is in scope, such as an array, a valid index or a way out of a loop.
#[derive(Clone)]
struct Fact {
    kind: String,
    text: String,
    /// For an array, an expression that is at most its length. For an index, one that it is below.
    len: String,
    is_writable: bool,
}

/// The variable that a place belongs to.
fn root(place: &str) -> &str {
    leading_word(place.trim_start_matches(['(', '*', '&']))
}

fn leading_word(text: &str) -> &str {
    &text[..text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len())]
}

#[derive(Clone, Default)]
struct Scope {
    facts: Vec<Fact>,
    /// Tables that stand in for others.
    swaps: Vec<(String, String)>,
}

/// What the letters of one production stand for.
#[derive(Default)]
struct Letters {
    fresh: HashMap<String, String>,
    picked: HashMap<String, (Fact, bool)>,
}

struct Generator {
    rng: Rng,
    scope: Scope,
    /// The tables that are being expanded.
    open: Vec<String>,
    /// Each program favours some productions and nearly does without others, so that rare ones meet each other.
    biases: HashMap<&'static str, u32>,
    names: usize,
}

/// The items of program number `seed`.
pub fn program(seed: u64) -> String {
    let (scope, open, biases) = Default::default();
    let mut generator = Generator { rng: Rng::with_seed(seed), scope, open, biases, names: 0 };
    if cfg!(feature = "rayon") {
        generator.declare("rayon", "", "");
    }
    generator.table("program").expect("the grammar always has a way to finish")
}

impl Generator {
    /// Expands a table, trying other productions when one needs something that is not in scope.
    fn table(&mut self, name: &str) -> Option<String> {
        let swap = self.scope.swaps.iter().rfind(|(from, _)| from == name);
        let name = swap.map_or(name, |(_, to)| to).to_string();
        let table = &GRAMMAR[&*name];
        if let Some((fallback, limit)) = table.fallback
            && self.rng.usize(..limit) < self.open.iter().filter(|open| **open == name).count()
        {
            return self.table(fallback);
        }
        let mut weighted: Vec<_> = (table.productions.iter())
            .map(|&(weight, template)| {
                let bias = self.biases.entry(template).or_insert_with(|| [1, 4, 4, 16][self.rng.usize(..4)]);
                (-self.rng.f64().ln() / f64::from(weight * *bias), template)
            })
            .collect();
        weighted.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.open.push(name);
        let text = weighted.into_iter().find_map(|(_, template)| {
            let before = self.scope.clone();
            self.expand(template, &mut Letters::default()).or_else(|| {
                self.scope = before;
                None
            })
        });
        self.open.pop();
        text
    }

    fn expand(&mut self, mut template: &str, letters: &mut Letters) -> Option<String> {
        let (mut text, mut outer) = (String::new(), Vec::new());
        while let Some(c) = template.chars().next() {
            template = &template[1..];
            match c {
                '$' => text += &self.hole(&mut template, letters)?,
                '@' => {
                    let (name, rest) = template.split_once('<').expect("a directive has arguments");
                    let (arguments, rest) = rest.split_once('>').expect("they end");
                    let arguments = self.expand(arguments, letters)?;
                    self.direct(name, &arguments.split("; ").collect::<Vec<_>>())?;
                    template = rest;
                }
                _ => text.push(c),
            }
            match c {
                '{' | '(' => outer.push(self.scope.clone()),
                '}' | ')' => self.scope = outer.pop().expect("brackets match"),
                _ => {}
            }
        }
        Some(text)
    }

    /// Consumes and fills the hole at the start of `template`.
    fn hole(&mut self, template: &mut &str, letters: &mut Letters) -> Option<String> {
        let sigil = template.chars().next().filter(|c| "#?!".contains(*c));
        let word = leading_word(&template[usize::from(sigil.is_some())..]);
        *template = &template[usize::from(sigil.is_some()) + word.len()..];
        if word.len() > 1 {
            return if GRAMMAR.contains_key(word) {
                self.table(word)
            } else {
                Some(self.pick(word, |_| true)?.text)
            };
        }
        if word.starts_with(char::is_lowercase) {
            self.names += usize::from(!letters.fresh.contains_key(word));
            return Some(letters.fresh.entry(word.into()).or_insert(format!("{word}{}", self.names)).clone());
        }
        if let Some(rest) = template.strip_prefix(':') {
            let kind = leading_word(rest);
            *template = &rest[kind.len()..];
            let writes = kind.starts_with("mut_");
            let is_free = |fact: &Fact| {
                let mut earlier = letters.picked.values();
                earlier.all(|(other, written)| !(writes || *written) || root(&other.text) != root(&fact.text))
            };
            let fact = self.pick(kind, is_free)?;
            letters.picked.insert(word.into(), (fact, writes));
        }
        let fact = &letters.picked[word].0;
        match sigil {
            Some('#') => Some(fact.len.clone()),
            Some('?') => self.index_below(&fact.len),
            Some(_) => self.index_below(&fact.len).filter(|index| !index.contains(root(&fact.text))),
            None => Some(fact.text.clone()),
        }
    }

    /// A fact of this kind. Recent ones are likelier, so that what is declared gets used.
    fn pick(&mut self, kind: &str, is_wanted: impl Fn(&Fact) -> bool) -> Option<Fact> {
        let (kind, writes) = kind.strip_prefix("mut_").map_or((kind, false), |kind| (kind, true));
        let facts = self.scope.facts.iter();
        let facts: Vec<_> = facts
            .filter(|fact| fact.kind == kind && (fact.is_writable || !writes) && is_wanted(fact))
            .collect();
        let last = facts.len().checked_sub(1)?;
        Some(facts[self.rng.usize(..=last).max(self.rng.usize(..=last))].clone())
    }

    fn index_below(&mut self, len: &str) -> Option<String> {
        let is_strict = self.scope.swaps.iter().any(|(from, _)| from == "any_index");
        if (is_strict || self.rng.u8(..8) > 0)
            && let Some(index) = self.pick("index", |fact| fact.len == len)
        {
            return Some(index.text);
        }
        let outer = self.scope.clone();
        self.declare("bound", len, "");
        self.scope.facts.retain(|fact| fact.kind != "bound" || fact.text == len);
        let index = self.table("any_index");
        self.scope = outer;
        index
    }

    fn declare(&mut self, kind: &str, text: &str, len: &str) {
        let (kind, is_writable) = kind.strip_prefix("mut_").map_or((kind, false), |kind| (kind, true));
        // Another array's length may change, or become unreadable under a borrow.
        let is_own = matches!(kind, "array" | "vec") && (len.is_empty() || len.contains(".len()"));
        let len = if is_own { format!("{text}.len()") } else { len.into() };
        self.scope.facts.push(Fact { kind: kind.into(), text: text.into(), len, is_writable });
    }

    fn direct(&mut self, name: &str, arguments: &[&str]) -> Option<()> {
        let facts = &mut self.scope.facts;
        let is_named = |fact: &Fact| arguments.iter().any(|place| root(place) == root(&fact.text));
        match name {
            "hide" => facts.retain(|fact| !is_named(fact)),
            "freeze" => facts.iter_mut().for_each(|fact| fact.is_writable &= !is_named(fact)),
            "freeze_all" => facts.iter_mut().for_each(|fact| fact.is_writable = false),
            "hide_writable" => facts.retain(|fact| !fact.is_writable || is_named(fact)),
            "forget" => facts.retain(|fact| !arguments.contains(&&*fact.kind)),
            "need" => return facts.iter().any(|fact| fact.kind == arguments[0]).then_some(()),
            "same" => return (arguments[0] == arguments[1]).then_some(()),
            "swap" => self.scope.swaps.push((arguments[0].into(), arguments[1].into())),
            "below" => arguments[1..].iter().for_each(|index| self.declare("index", index, arguments[0])),
            "pick" => {}
            kind => self.declare(kind, arguments[0], arguments.get(1).unwrap_or(&"")),
        }
        Some(())
    }
}
