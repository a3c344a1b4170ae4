//! The generated code as a reader wants it: with the user's names, under the user's lines, and laid out by rustfmt.

use super::{Listing, position};
use crate::emit;
use crate::front::substitute;
use crate::ir::{Function, Sweep, Value, Zone};
use crate::program::Program;
use proc_macro2::Ident;
use quote::{ToTokens, format_ident};
use std::io::Write;
use std::process::{Command, Stdio};
use syn::visit_mut::{self, VisitMut};

/// All the sweeps that `program` has made.
pub fn write(program: &Program, listing: &Listing) -> String {
    let mut text = String::new();
    for (position, (key, f)) in program.sweeps.iter().enumerate() {
        let code = substitute(emit::function::sweep(program, position), &mut |ident| {
            Some(own_name(f, ident)?.into_token_stream())
        });
        let Ok(mut file) = syn::parse2::<syn::File>(code) else { continue };
        let mut quotes = Quotes { listing, lines: Vec::new(), line: 0 };
        quotes.visit_file_mut(&mut file);
        let what = if key.sweep == Sweep::Joint { "adjoint" } else { emit::function::method_name(key.sweep) };
        text += &format!("// The {what} sweep of `{}`\n", program.unit.source(key.id).item.sig.ident);
        let code = file.into_token_stream().to_string();
        // rustfmt leaves an expression alone if a comment in it is too long, so the quotes go in afterwards.
        for line in formatted(&code).unwrap_or(code).lines() {
            let quote = line.split_once("__quote").and_then(|(indent, rest)| {
                Some(format!(
                    "{indent}// {}",
                    quotes.lines.get(rest.strip_suffix(';')?.parse::<usize>().ok()?)?
                ))
            });
            text += &(quote.unwrap_or(line.into()) + "\n");
        }
        text += "\n";
    }
    text
}

/// The user's name for the zone or the value that generated code calls `ident`, kept apart from its namesakes.
fn own_name(f: &Function, ident: &Ident) -> Option<Ident> {
    let spelling = ident.to_string();
    let (kind, number) = spelling.split_at_checked(1)?;
    let number: u32 = number.parse().ok()?;
    let (name, is_alone) = match kind {
        "v" if (number as usize) < f.values.len() => (f.name(Value(number))?, false),
        "z" if (number as usize) < f.zones.len() => {
            let name = f.zone(Zone(number)).name.as_deref()?;
            (name, f.zones.iter().filter(|zone| zone.name.as_deref() == Some(name)).count() == 1)
        }
        _ => return None,
    };
    let plain = syn::parse_str::<Ident>(name).ok().filter(|_| is_alone);
    let mut renamed = plain.or_else(|| syn::parse_str(&format!("{name}_{number}")).ok())?;
    renamed.set_span(ident.span());
    Some(renamed)
}

/// Puts a numbered mark before each statement that comes from another line than the one before.
struct Quotes<'l> {
    listing: &'l Listing<'l>,
    lines: Vec<String>,
    line: usize,
}

impl VisitMut for Quotes<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        for mut statement in std::mem::take(&mut block.stmts) {
            let span = statement.to_token_stream().into_iter().next().map(|token| token.span());
            if let Some(span) =
                span.filter(|&span| std::mem::replace(&mut self.line, position(span).0) != self.line)
            {
                let mark = format_ident!("__quote{}", self.lines.len());
                block.stmts.push(syn::parse_quote!(#mark;));
                self.lines.push(self.listing.quote(span));
            }
            visit_mut::visit_stmt_mut(self, &mut statement);
            block.stmts.push(statement);
        }
    }
}

/// Every toolchain has rustfmt, whereas a printer among our dependencies would cost every user's build.
fn formatted(code: &str) -> Option<String> {
    let mut rustfmt = Command::new("rustfmt");
    rustfmt.args(["--edition=2024", "--config=max_width=160,use_small_heuristics=Max"]);
    let mut child = rustfmt.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
    child.stdin.take()?.write_all(code.as_bytes()).ok()?;
    let output = child.wait_with_output().ok().filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()
}
