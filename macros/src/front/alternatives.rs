//! Or-patterns under a guard. Rust tries the guard again on each alternative that matches.

use super::pattern::constructor_name;
use quote::ToTokens;
use std::collections::HashSet;
use syn::Pat;
use syn::visit_mut::{self, VisitMut};

/// Each is a copy of its arm.
pub const LIMIT: usize = 16;

/// Whether two of the cases could match one value.
fn may_overlap(or: &syn::PatOr) -> bool {
    let head = |case: &Pat| match case {
        Pat::Lit(literal) => Some(literal.to_token_stream().to_string()),
        _ => constructor_name(case).filter(|name| name.starts_with(char::is_uppercase)),
    };
    or.cases.iter().filter_map(head).collect::<HashSet<_>>().len() < or.cases.len()
}

/// Replaces the first or-pattern that may overlap by one of its cases.
struct Chooser {
    case: usize,
    has_chosen: bool,
    has_more: bool,
}

impl VisitMut for Chooser {
    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        match pattern {
            _ if self.has_chosen => {}
            Pat::Or(or) if may_overlap(or) => {
                (self.has_chosen, self.has_more) = (true, self.case + 1 < or.cases.len());
                *pattern = or.cases[self.case].clone();
            }
            _ => visit_mut::visit_pat_mut(self, pattern),
        }
    }
}

/// The patterns to try in turn, or more than [`LIMIT`] of them.
pub fn of(pattern: &Pat) -> Vec<Pat> {
    let mut all = Vec::new();
    for case in 0.. {
        let (mut chooser, mut chosen) =
            (Chooser { case, has_chosen: false, has_more: false }, pattern.clone());
        chooser.visit_pat_mut(&mut chosen);
        all.extend(if chooser.has_chosen { of(&chosen) } else { vec![chosen] });
        if !chooser.has_more || all.len() > LIMIT {
            break;
        }
    }
    all
}
