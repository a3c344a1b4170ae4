//! The macros of std: `vec!`, assertions, panics and formatting.

use super::foreign::{Pasted, captured_names};
use super::unit::MacroArguments;
use super::val::Val;
use super::{Lower, Lowered};
use crate::ir::{Reach, Ty, Use};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use std::rc::Rc;
use syn::Expr;
use syn::spanned::Spanned;

const PANICS: &[&str] = &["panic", "unreachable", "unimplemented", "todo"];
const FORMATS: &[&str] = &["print", "println", "eprint", "eprintln", "format", "write", "writeln"];
const ASSERTS: &[&str] =
    &["assert", "assert_eq", "assert_ne", "debug_assert", "debug_assert_eq", "debug_assert_ne"];

/// The name of a macro that we know.
pub fn std_name(mac: &syn::Macro) -> Option<&'static str> {
    let name = &mac.path.segments.last()?.ident;
    let known = [PANICS, FORMATS, ASSERTS, &["vec", "dbg"]]
        .into_iter()
        .flatten()
        .copied()
        .find(|known| name == known);
    known.filter(|_| super::spelling::is_bare_or_std(&mac.path))
}

/// The name of a macro whose arguments we lower.
pub fn known_name(mac: &syn::Macro) -> Option<&'static str> {
    std_name(mac).or_else(|| {
        ["izip", "matches"].into_iter().find(|name| super::spelling::last_name(&mac.path) == *name)
    })
}

/// The only argument of a macro as the user wrote it. Tokens that have been through a macro print with other spaces.
fn source_text(mac: &syn::Macro, argument: &Expr) -> String {
    let written = mac.delimiter.span().join().source_text().filter(|text| !text.contains('$'));
    let inside = written.and_then(|text| {
        Some(text.get(1..text.len().checked_sub(1)?)?.trim().trim_end_matches(',').to_string())
    });
    inside
        .unwrap_or_else(|| argument.to_token_stream().to_string())
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

impl<'a> Lower<'a> {
    pub(super) fn macro_call(&mut self, mac: &'a syn::Macro) -> Lowered<Val<'a>> {
        self.locate(mac.path.span());
        if let Some(val) = self.modelled_macro(mac)? {
            return Ok(val);
        }
        let (Some(name), Some(arguments)) = (known_name(mac), self.unit.macro_arguments(mac)) else {
            return self.unseen_macro(mac);
        };
        match (name, arguments) {
            ("vec", MacroArguments::List(items)) => self.list(mac, items.iter(), true),
            ("vec", MacroArguments::Repeat(pair)) => {
                let (element, len) = (self.rvalue(&pair[0])?, self.scalar_expr(&pair[1], &Ty::USIZE)?);
                let ty = Ty::Vec(Rc::new(self.type_of(&element)));
                self.expect_plain(mac, &ty)?;
                self.repeated(ty, element, Some(len))
            }
            ("matches", MacroArguments::List(list)) => self.expr(&list[0]),
            ("izip", MacroArguments::List(list)) if !self.is_left_to_rustc(mac) => {
                let sources = self.operands(list)?;
                self.zip_all(self.site(mac), sources)
            }
            ("dbg", MacroArguments::List(list)) if list.len() == 1 => {
                let (val, text) = (self.rvalue(&list[0])?, &list[0]);
                let shown = self.quote_place(val.clone(), Use::Read)?;
                let code = quote!(
                    ::std::eprintln!("[{}:{}] {} = {:#?}", ::core::file!(), ::core::line!(), ::core::stringify!(#text), #shown)
                );
                self.paste_values(code, &[], Pasted::local(""));
                Ok(val)
            }
            (_, MacroArguments::List(list)) if name.starts_with("debug_") => {
                let enabled = self.paste_value(
                    quote!(::core::cfg!(debug_assertions)),
                    Ty::Bool,
                    Pasted::new(Reach::Pure, ""),
                );
                self.branch(enabled, |lower, side| {
                    if side { lower.assertion(mac, &name["debug_".len()..], list) } else { Ok(Val::UNIT) }
                })
            }
            (_, MacroArguments::List(list)) if ASSERTS.contains(&name) => self.assertion(mac, name, list),
            (_, MacroArguments::List(list)) if PANICS.contains(&name) => {
                let (path, message) = (&mac.path, self.message(list)?);
                self.diverge(quote!(#path!(#message)))
            }
            (_, MacroArguments::List(list)) if FORMATS.contains(&name) => self.formatting(mac, name, list),
            _ => self.unseen_macro(mac),
        }
    }

    fn unseen_macro(&mut self, mac: &'a syn::Macro) -> Lowered<Val<'a>> {
        let name = mac.path.to_token_stream().to_string().replace(' ', "");
        let complaint = format!(
            "cannot differentiate through `{name}!`; write its expansion here, or move it to an annotated function"
        );
        let Ok(super::verbatim::Rewritten { code, .. }) =
            self.rewrite(&Expr::Macro(syn::ExprMacro { attrs: Vec::new(), mac: mac.clone() }))
        else {
            return self.unsupported(complaint);
        };
        let ty = self.origin(mac);
        Ok(self.paste(code, ty, Pasted::new(Reach::World, complaint)))
    }

    fn formatting(&mut self, mac: &'a syn::Macro, name: &str, list: &'a [Expr]) -> Lowered<Val<'a>> {
        let (target, list) = match list.split_first() {
            Some((target, rest)) if name.starts_with("write") => {
                let target = self.expr(target)?;
                let target = self.quote_place(target, Use::Write)?;
                (quote!(#target,), rest)
            }
            _ => (TokenStream::new(), list),
        };
        let (path, message) = (&mac.path, self.message(list)?);
        let pasted =
            Pasted::local("cannot differentiate a number that goes through text; use `stop_gradient`");
        if name.contains("print") {
            self.paste_values(quote!(#path!(#message)), &[], pasted);
            return Ok(Val::UNIT);
        }
        Ok(self.paste(quote!(#path!(#target #message)), Ty::UNKNOWN, pasted))
    }

    fn assertion(&mut self, mac: &'a syn::Macro, name: &str, list: &'a [Expr]) -> Lowered<Val<'a>> {
        match (name, list) {
            ("assert", [condition, message @ ..]) => {
                self.conditional(condition, &mut |_| Ok(Val::UNIT), &mut |lower| {
                    let text = format!("assertion failed: {}", source_text(mac, condition))
                        .replace('{', "{{")
                        .replace('}', "}}")
                        .into_token_stream();
                    let message = if message.is_empty() { text } else { lower.message(message)? };
                    lower.diverge(quote!(::core::panic!(#message)))
                })
            }
            (_, [left, right, message @ ..]) => {
                let (left, right) = (self.operand_in_place(left)?, self.operand_in_place(right)?);
                let [left_ty, right_ty] = [&left, &right].map(|side| self.type_of(side));
                let macro_name = syn::Ident::new(name, mac.path.span());
                let assert = |lower: &mut Self| {
                    let (left, right) = (
                        lower.quote_place(left.clone(), Use::Read)?,
                        lower.quote_place(right.clone(), Use::Read)?,
                    );
                    let message = lower.message(message)?;
                    Ok(quote!(::core::#macro_name!(#left, #right, #message)))
                };
                if !(self.types.is_scalar(&left_ty) && self.types.is_scalar(&right_ty)) {
                    [left_ty, right_ty].iter().for_each(|ty| self.types.escape(ty));
                    let code = assert(self)?;
                    self.paste_values(code, &[], Pasted::local(""));
                    return Ok(Val::UNIT);
                }
                let relation =
                    if name == "assert_eq" { crate::ir::Binary::Eq } else { crate::ir::Binary::Ne };
                let holds = self.arithmetic(relation, left.clone(), right.clone())?;
                self.branch(holds, |lower, side| {
                    if side {
                        return Ok(Val::UNIT);
                    }
                    let code = assert(lower)?;
                    lower.diverge(quote!({ #code; ::core::unreachable!() }))
                })
            }
            _ => self.unseen_macro(mac),
        }
    }

    /// Lowers something that a macro only borrows.
    fn operand_in_place(&mut self, expr: &'a Expr) -> Lowered<Val<'a>> {
        let val = self.expr(expr)?;
        if self.types.is_scalar(&self.type_of(&val)) { self.read(val) } else { Ok(val) }
    }

    /// A format string and its arguments, with the variables that it captures passed by name.
    fn message(&mut self, list: &'a [Expr]) -> Lowered<TokenStream> {
        let Some((format, arguments)) = list.split_first() else { return Ok(TokenStream::new()) };
        let (mut code, mut named) = (format.to_token_stream(), Vec::new());
        let text =
            if let Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) = super::spelling::peel(format) {
                text.value()
            } else {
                String::new()
            };
        for argument in arguments {
            let (name, value) = match argument {
                Expr::Assign(assign) => (Some(assign.left.to_token_stream()), &*assign.right),
                value => (None, value),
            };
            named.extend(name.as_ref().map(ToString::to_string));
            let (name, value) = (name.into_iter(), self.operand_in_place(value)?);
            if text.contains('$') || text.contains(".*") {
                // It may be a width or a precision.
                self.types.escape(&self.type_of(&value));
            }
            let value = self.quote_place(value, Use::Read)?;
            code.extend(quote!(, #(#name =)* #value));
        }
        if text.is_empty()
            || captured_names(&text).any(|name| {
                name.starts_with(char::is_alphabetic)
                    && self.variable(name).is_none()
                    && !named.iter().any(|other| other == name)
            })
        {
            code = self.scoped(code);
        }
        for name in captured_names(&text) {
            if let Some(binding) =
                self.variable(name).filter(|_| !named.iter().any(|other| other == name)).cloned()
            {
                named.push(name.to_string());
                if text.contains(&format!("{name}$")) {
                    self.types.unify(&self.type_of(&binding.val), &Ty::USIZE);
                }
                let (name, value) = (&binding.ident, self.quote_place(binding.val, Use::Read)?);
                code.extend(quote!(, #name = #value));
            }
        }
        Ok(code)
    }
}
