//! Our attribute on a statement. The plain function loses it, and derivatives get a call that marks the place.

use super::subject::{PLACES, is_ours};
use crate::front::spelling::mentions;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Error, Expr, Stmt, parse_quote};

const USAGE: &str =
    "a statement takes `checkpoint`, and a loop also `checkpoint(snapshots = n)` or `fixed_point`";

/// Takes the directives out of a function's `body`, and returns the body that is to be differentiated.
pub fn take(body: &mut Block, errors: &mut Vec<Error>) -> Block {
    let mut marked = body.clone();
    if mentions(body, "differentiate") {
        Rewriter { marks: false, errors }.visit_block_mut(body);
        Rewriter { marks: true, errors: &mut Vec::new() }.visit_block_mut(&mut marked);
    }
    marked
}

/// Removes our attribute from wherever it is in `item`, with an error.
pub fn refuse(item: &mut syn::Item, errors: &mut Vec<Error>) {
    Rewriter { marks: false, errors }.visit_item_mut(item);
}

enum Directive {
    /// With the limit on snapshots.
    Checkpoint(Option<Box<Expr>>),
    FixedPoint,
}

fn directive(attr: &Attribute) -> syn::Result<Directive> {
    let mut found = None;
    attr.parse_nested_meta(|meta| {
        let is_fixed_point = meta.path.is_ident("fixed_point") && meta.input.is_empty();
        let bare = if is_fixed_point { Directive::FixedPoint } else { Directive::Checkpoint(None) };
        if !is_fixed_point && !meta.path.is_ident("checkpoint") || found.replace(bare).is_some() {
            return Err(meta.error(USAGE));
        }
        if meta.input.is_empty() {
            return Ok(());
        }
        meta.parse_nested_meta(|option| {
            found = Some(Directive::Checkpoint(Some(
                option
                    .path
                    .is_ident("snapshots")
                    .then(|| option.value())
                    .ok_or(option.error(USAGE))??
                    .parse()?,
            )));
            Ok(())
        })
    })?;
    found.ok_or_else(|| Error::new_spanned(attr, USAGE))
}

/// Our first attribute on `stmt`, and the statement without it. syn may have put it on any leading operand.
fn split(stmt: &Stmt) -> Option<(Attribute, Stmt)> {
    let parse =
        |input: ParseStream| Ok((Attribute::parse_outer(input)?, input.parse::<proc_macro2::TokenStream>()?));
    let (mut attrs, rest) = parse.parse2(stmt.to_token_stream()).ok()?;
    let ours = attrs.remove(attrs.iter().position(is_ours)?);
    Some((ours, Block::parse_within.parse2(quote!(#(#attrs)* #rest)).ok()?.pop()?))
}

fn loop_body(expr: &mut Expr) -> Option<(&mut Vec<Attribute>, &mut Block)> {
    match expr {
        Expr::ForLoop(syn::ExprForLoop { attrs, body, .. })
        | Expr::While(syn::ExprWhile { attrs, body, .. })
        | Expr::Loop(syn::ExprLoop { attrs, body, .. }) => Some((attrs, body)),
        _ => None,
    }
}

fn take_outer(attrs: &mut Vec<Attribute>) -> Vec<Attribute> {
    attrs.extract_if(.., |attr| matches!(attr.style, syn::AttrStyle::Outer)).collect()
}

struct Rewriter<'e> {
    marks: bool,
    errors: &'e mut Vec<Error>,
}

impl Rewriter<'_> {
    fn apply(&self, attr: &Attribute, stmt: &mut Stmt) -> syn::Result<()> {
        let (directive, misuse) = (directive(attr)?, Error::new_spanned(attr, USAGE));
        let expr = match stmt {
            Stmt::Expr(expr, _) => expr,
            Stmt::Local(syn::Local { init: Some(init), .. }) => &mut *init.expr,
            _ => return Err(misuse),
        };
        let Directive::Checkpoint(limit) = directive else {
            let (_, body) = loop_body(expr).ok_or(misuse)?;
            body.stmts.splice(..0, self.marks.then(|| parse_quote!(__rt::fixed_point();)));
            return Ok(());
        };
        match (loop_body(expr), limit) {
            (Some((attrs, body)), limit) if self.marks => {
                let (attrs, limit) = (take_outer(attrs), limit.unwrap_or_else(|| parse_quote!(usize::MAX)));
                body.stmts.insert(0, parse_quote!(__rt::checkpoint(__snapshots);));
                *expr = parse_quote!(#(#attrs)* { let __snapshots: usize = #limit; #expr });
            }
            // A variable that only the limit mentions is not unused.
            (Some((attrs, _)), Some(limit)) => {
                let attrs = take_outer(attrs);
                *expr = parse_quote!(#(#attrs)* { if false { let _: usize = #limit; } #expr });
            }
            (None, Some(_)) => return Err(misuse),
            (None, None) if self.marks => {
                *expr = parse_quote!({ __rt::checkpointed(#expr) });
            }
            (_, None) => {}
        }
        Ok(())
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        let ours = attrs.extract_if(.., |attr| is_ours(attr));
        self.errors.extend(ours.map(|attr| Error::new_spanned(attr, format!("{PLACES}, not here"))));
    }

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        // An item inside a function may have an attribute of its own.
        if matches!(stmt, Stmt::Item(_)) {
            return;
        }
        let directive = split(stmt).map(|(attr, bare)| (attr, *stmt = bare));
        visit_mut::visit_stmt_mut(self, stmt);
        let outcome = directive.map(|(attr, ())| self.apply(&attr, stmt));
        self.errors.extend(outcome.and_then(Result::err));
    }
}
