//! The macros of nalgebra and ndarray. Each is a call of the model of its name, with one argument.

use crate::front::spelling::{last_name, peel};
use crate::front::val::Val;
use crate::front::{Lower, Lowered};
use crate::link;
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, Token, parse_quote};

/// `a, b` up to a `;` or the end.
fn row(input: ParseStream) -> syn::Result<Expr> {
    let mut items = Vec::<Expr>::new();
    while !input.is_empty() && !input.peek(Token![;]) {
        items.push(input.parse()?);
        input.parse::<Option<Token![,]>>()?;
    }
    Ok(parse_quote!([#(#items),*]))
}

fn rows(input: ParseStream) -> syn::Result<Expr> {
    let rows = input.parse_terminated(row, Token![;])?.into_iter();
    Ok(parse_quote!([#(#rows),*]))
}

/// An index, or a range as its start, its end if it has one, whether that is included, and its step.
fn selection(input: ParseStream) -> syn::Result<Expr> {
    let selection: Expr = input.parse()?;
    let step: Expr =
        if input.parse::<Option<Token![;]>>()?.is_some() { input.parse()? } else { parse_quote!(1) };
    let Expr::Range(range) = peel(&selection) else { return Ok(parse_quote!((#selection) as isize)) };
    let [start, end] =
        [&range.start, &range.end].map(|bound| bound.as_ref().map_or(quote!(0), |bound| quote!((#bound))));
    let (has_end, is_closed) = (range.end.is_some(), matches!(range.limits, syn::RangeLimits::Closed(_)));
    Ok(parse_quote!((#start as isize, (#has_end, #end as isize, #is_closed), (#step) as isize)))
}

fn selections(input: ParseStream) -> syn::Result<Expr> {
    let selections = input.parse_terminated(selection, Token![,])?.into_iter();
    Ok(parse_quote!((#(#selections,)*)))
}

/// `(a in x, b in y) body`, as the sources and a closure.
fn lockstep(input: ParseStream) -> syn::Result<Expr> {
    let list;
    syn::parenthesized!(list in input);
    let one = |input: ParseStream| {
        Ok((syn::Pat::parse_single(input)?, input.parse::<Token![in]>().and(input.parse::<Expr>())?))
    };
    let (patterns, sources): (Vec<_>, Vec<_>) =
        Punctuated::<_, Token![,]>::parse_terminated_with(&list, one)?.into_iter().unzip();
    let body: Expr = input.parse()?;
    Ok(parse_quote!(((#(#sources,)*), |#(#patterns),*| #body)))
}

/// `axis, a, b`, as the axis and a tuple.
fn joined(input: ParseStream) -> syn::Result<Expr> {
    let axis: Expr = input.parse()?;
    input.parse::<Token![,]>()?;
    let parts = input.parse_terminated(<Expr as syn::parse::Parse>::parse, Token![,])?.into_iter();
    Ok(parse_quote!((#axis, (#(&(#parts),)*))))
}

/// The argument that the contents of `mac` stand for, if it is one of those macros.
pub fn macro_argument(mac: &syn::Macro) -> Option<Expr> {
    let parse = match &*last_name(&mac.path) {
        "vector" | "dvector" | "point" | "array" => row,
        "matrix" | "dmatrix" => rows,
        "s" => selections,
        "azip" => lockstep,
        "concatenate" | "stack" => joined,
        _ => return None,
    };
    parse.parse2(mac.tokens.clone()).ok()
}

impl<'a> Lower<'a> {
    pub(in crate::front) fn modelled_macro(&mut self, mac: &'a syn::Macro) -> Lowered<Option<Val<'a>>> {
        let key = self.frame.names.origin.key_of_spelling(&format!("{}!", link::spelling(&mac.path)));
        let (site, model) = (self.site(mac), key.and_then(|key| self.unit.function(key)));
        let Some((id, arguments)) =
            model.zip(self.unit.macro_arguments(mac)).filter(|_| !self.hints.called.contains(&site))
        else {
            return Ok(None);
        };
        let args = self.operands(arguments.expressions())?;
        match self.call_function_model(id, site, &[], &args)? {
            None => self.unsupported("cannot differentiate this macro with these arguments; write it out"),
            // Those that stand for a function unwrap its result.
            Some(Val::Fallible(result)) => self.fallible_method(&result, "unwrap", &[]),
            val => Ok(val),
        }
    }

    /// `concatenate(axis, &[a, b])` or `stack`. Their models take the views as a tuple, as no array can hold them.
    pub(in crate::front) fn modelled_join(&mut self, call: &'a syn::ExprCall) -> Lowered<Option<Val<'a>>> {
        let (site, mut args) = (self.site(call), call.args.iter());
        let (Expr::Path(path), Some(axis), Some(Expr::Reference(list))) =
            (&*call.func, args.next(), args.next())
        else {
            return Ok(None);
        };
        let is_join =
            matches!(&*last_name(&path.path), "concatenate" | "stack") && !self.hints.called.contains(&site);
        let (Expr::Array(parts), true) = (&*list.expr, is_join) else { return Ok(None) };
        let key = self.frame.names.origin.key_of_spelling(&link::spelling(path));
        let model = key.and_then(|key| self.unit.function(key));
        let Some(id) = model.filter(|&id| self.unit.source(id).names.origin.is_model) else {
            return Ok(None);
        };
        let argument = Val::Tuple(vec![self.operand(axis)?, Val::Tuple(self.operands(&parts.elems)?)]);
        match self.call_function_model(id, site, &[], &[argument])? {
            None => {
                self.unsupported("cannot differentiate this call with these arguments; write it as a loop")
            }
            val => Ok(val),
        }
    }
}
