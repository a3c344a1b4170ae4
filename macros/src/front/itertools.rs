//! The adaptors of itertools that pick items by position.

use super::iter::{Indexed, Iter, Shape, indexed, stream};
use super::spelling::peel;
use super::val::Val;
use super::{Lower, Lowered};
use crate::ir::{Binary, Value};
use quote::quote;
use syn::{Expr, ExprMethodCall, GenericArgument, Pat, Type};

/// How many fields a pattern or a type shows that a tuple has.
fn arity(pattern: &Pat) -> Option<usize> {
    match pattern {
        Pat::Tuple(tuple) if !tuple.elems.iter().any(|field| matches!(field, Pat::Rest(_))) => {
            Some(tuple.elems.len())
        }
        Pat::Type(typed) if let Type::Tuple(tuple) = &*typed.ty => Some(tuple.elems.len()),
        _ => None,
    }
}

impl<'a> Lower<'a> {
    /// Notes the `pattern` that the items of `source` meet, from which rustc infers the size of itertools' tuples.
    pub(super) fn note_item_pattern(&mut self, source: &'a Expr, pattern: &Pat) {
        if let (Expr::MethodCall(call), Some(arity)) = (peel(source), arity(pattern)) {
            self.arities.insert(self.site(call), arity);
        }
    }

    /// The same for the closure that an adaptor or a consumer is given.
    pub(super) fn note_closure_pattern(&mut self, call: &'a ExprMethodCall) {
        if let Some(Expr::Closure(closure)) = call.args.last()
            && let Some(item) = closure.inputs.last()
        {
            self.note_item_pattern(&call.receiver, item);
        }
    }

    /// `None` if we do not know it, or if reading an item again could be told.
    pub(super) fn adapt_as_itertools(
        &mut self,
        call: &'a ExprMethodCall,
        shape: &Shape<'a>,
        args: &[Val<'a>],
    ) -> Lowered<Option<Shape<'a>>> {
        let (name, site) = (&*call.method.to_string(), self.site(call));
        let written = call.turbofish.iter().flat_map(|turbofish| &turbofish.args).find_map(|arg| match arg {
            GenericArgument::Type(Type::Tuple(tuple)) => Some(tuple.elems.len()),
            _ => None,
        });
        let arity = written.or(self.arities.get(&site).copied());
        if let ("cartesian_product", [other]) = (name, args) {
            let Shape::Indexed(inner @ Indexed { runs_code: false, .. }) =
                self.iterate(site, other.clone())?.shape
            else {
                return Ok(None);
            };
            return Ok(Some(pairs(shape.clone(), move |_, _| Shape::Indexed(inner.clone()))));
        }
        let Shape::Indexed(items @ Indexed { count: Some(count), runs_code: false, .. }) = shape.clone()
        else {
            return Ok(None);
        };
        Ok(Some(match (name, args, arity) {
            ("tuple_windows", [], Some(arity)) => {
                let size = self.b.usize(arity);
                tuples(items, self.b.distance(size, count, true), arity, |lower, k, field| {
                    lower.plus(k, field)
                })
            }
            ("circular_tuple_windows", [], Some(arity)) => {
                tuples(items, count, arity, move |lower, k, field| {
                    let position = lower.plus(k, field);
                    lower.b.binary(Binary::Rem, position, count)
                })
            }
            ("tuples", [], Some(arity)) => {
                let size = self.b.usize(arity);
                tuples(items, self.b.binary(Binary::Div, count, size), arity, move |lower, k, field| {
                    let first = lower.b.binary(Binary::Mul, k, size);
                    lower.plus(first, field)
                })
            }
            ("tuple_combinations", [], Some(2)) => pairs(shape.clone(), move |lower, position| {
                let next = lower.plus(position, 1);
                let later = lower.b.binary(Binary::Sub, count, next);
                items.clone().reindexed(Some(later), move |lower, k| lower.b.binary(Binary::Add, next, k))
            }),
            ("zip_eq", [other], _) => {
                let other = self.iterate(site, other.clone())?;
                let Iter { shape: Shape::Indexed(Indexed { count: Some(theirs), .. }), .. } = other else {
                    return Ok(None);
                };
                let shorter = self.b.method("min", &[count, theirs]);
                let Some(Shape::Indexed(both)) =
                    self.adapt(site, shape.clone(), "zip", &[Val::Iter(other)])?
                else {
                    unreachable!("both sides are indexed")
                };
                // It only panics once it is asked for an item that one side lacks.
                let (longer, inner) = (self.b.method("max", &[count, theirs]), both.item.clone());
                indexed(Some(longer), true, move |lower, k| {
                    let is_there = lower.b.binary(Binary::Lt, k, shorter);
                    let message = "itertools: .zip_eq() reached end of one iterator before the other";
                    lower.require(is_there, &quote!(::core::panic!(#message)))?;
                    inner(lower, k)
                })
            }
            _ => return Ok(None),
        }))
    }
}

/// `count` tuples of `items`. `position` takes a tuple's number and a field's.
fn tuples<'a>(
    items: Indexed<'a>,
    count: Value,
    arity: usize,
    position: impl Fn(&mut Lower<'a>, Value, usize) -> Value + 'a,
) -> Shape<'a> {
    indexed(Some(count), false, move |lower, k| {
        let field = |field| {
            let position = position(lower, k, field);
            (items.item)(lower, position).and_then(|item| lower.cloned(item))
        };
        (0..arity).map(field).collect::<Lowered<_>>().map(Val::Tuple)
    })
}

/// Each item of `outer` with each of its `partners`, which go by its position.
fn pairs<'a>(outer: Shape<'a>, partners: impl Fn(&mut Lower<'a>, Value) -> Shape<'a> + 'a) -> Shape<'a> {
    stream(move |lower, sink| {
        lower.drive_counting(&outer, &mut |lower, first, position| {
            let (first, partners) = (lower.read(first)?, partners(lower, position));
            lower.drive(&partners, &mut |lower, second| {
                lower.cloned(Val::Tuple(vec![first.clone(), second])).and_then(|pair| sink(lower, pair))
            })
        })
    })
}
