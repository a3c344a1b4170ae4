//! The methods that run an iterator.

use super::adapt::mapped;
use super::control::Exit;
use super::foreign::{FOREIGN_PART, Pasted};
use super::infer::Kind;
use super::iter::{Indexed, Iter, Shape};
use super::parallel::consumer;
use super::resolve::Resolved;
use super::spelling::type_arguments;
use super::val::Val;
use super::{Lower, Lowered};
use crate::ir::{Binary, Const, Op, Place, Ty, Use, Value, ZoneKind};
use proc_macro2::TokenStream;
use quote::quote;

/// The consumers that mark a foreign receiver as an iterator.
pub const CONSUMERS: &[&str] =
    &["sum", "product", "fold", "try_fold", "for_each", "collect", "reduce", "max_by", "min_by", "unzip"];

const UNSEEN_TOTAL: &str =
    "cannot differentiate a sum or a product of this type; put `#[differentiate]` on its `impl`";

impl<'a> Lower<'a> {
    /// A method of ranges or iterators. `None` if we do not know it.
    pub(super) fn iterator_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: Val<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        match (name, args, &receiver) {
            ("clone", [], Val::Iter(iter)) if self.stateful.contains(&iter.origin) => return Ok(None),
            ("contains", [item], Val::Range(range)) => return self.range_contains(range, item).map(Some),
            ("clone", [], Val::Range(_) | Val::Iter(Iter { shape: Shape::Indexed(_), .. })) => {
                return Ok(Some(receiver));
            }
            ("clone", [], Val::Iter(Iter { shape: Shape::Cursor(items, cursor), origin })) => {
                let position = self.load(cursor.clone());
                return Ok(Some(Val::Iter(Iter {
                    shape: Shape::Cursor(items.clone(), self.spill(position)),
                    origin: *origin,
                })));
            }
            ("remainder" | "into_remainder", [], Val::Iter(iter)) => {
                return Ok(self.remainders.get(&iter.origin).cloned());
            }
            _ if self.is_left_to_rustc(call) => return Ok(None),
            _ => {}
        }
        let Iter { shape, origin } = self.iterate(self.site(call), receiver)?;
        let is_stateful = |arg: &Val| match arg {
            Val::Closure(closure) => closure.has_state(),
            Val::Iter(other) => self.stateful.contains(&other.origin),
            _ => false,
        };
        if args.iter().any(is_stateful) {
            self.stateful.insert(origin);
        }
        match (self.adapt(origin, shape.clone(), name, args)?, &shape) {
            (Some(shape), _) => Ok(Some(Val::Iter(Iter { shape, origin }))),
            (None, Shape::Parallel(parallel)) if name != "collect" => {
                consumer(name).map_or(Ok(None), |name| self.consume_parallel(call, parallel, name, args))
            }
            (None, _) if let Some(shape) = self.adapt_as_itertools(call, &shape, args)? => {
                Ok(Some(Val::Iter(Iter { shape, origin })))
            }
            (None, _) => self.consume(call, &shape, name, args),
        }
    }

    pub(super) fn consume(
        &mut self,
        call: &'a syn::ExprMethodCall,
        shape: &Shape<'a>,
        name: &str,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let written = call
            .turbofish
            .iter()
            .flat_map(|turbofish| {
                type_arguments(&syn::PathArguments::AngleBracketed(turbofish.clone()))
                    .first()
                    .copied()
                    .cloned()
            })
            .next();
        let is_retyped = name == "collect" && self.hints.collections.contains(&self.site(&call.method));
        let written =
            written.map(|ty| self.convert(&ty)).or_else(|| is_retyped.then(|| self.learnt(&call.method)));
        let val = match (name, args, shape) {
            ("len" | "count", [], &Shape::Indexed(Indexed { count: Some(count), runs_code, .. }))
                if name == "len" || !runs_code =>
            {
                Val::Value(count)
            }
            ("count", [], _) => {
                let zero = self.b.usize(0);
                self.fold(shape, Val::Value(zero), |lower, count, _| {
                    lower.index_value(count).map(|count| Val::Value(lower.plus(count, 1)))
                })?
            }
            ("sum" | "product", [], _) => {
                self.total(call, shape, written, if name == "sum" { Binary::Add } else { Binary::Mul })?
            }
            ("fold", [init, f], _) => self.fold(shape, init.clone(), |lower, so_far, item| {
                lower.apply_function(f, vec![so_far, item])
            })?,
            ("rfold", [_, _], _) | ("rfind", [_], _) if let Some(backward) = self.reversed(shape) => {
                return self.consume(call, &backward, &name[1..], args);
            }
            ("try_fold", [init, f], _) => self.try_fold(shape, init.clone(), |lower, so_far, item| {
                lower.apply_function(f, vec![so_far, item])
            })?,
            ("try_for_each", [f], _) => {
                self.try_fold(shape, Val::UNIT, |lower, _, item| lower.apply_function(f, vec![item]))?
            }
            ("for_each", [f], _) => self
                .drive(shape, &mut |lower, item| lower.apply_function(f, vec![item]).map(drop))
                .map(|()| Val::UNIT)?,
            ("reduce", [f], _) => {
                self.reduce(shape, |lower, so_far, item| lower.apply_function(f, vec![so_far, item]))?
            }
            ("last", [], _) => self.reduce(shape, |_, _, item| Ok(item))?,
            ("max_by" | "min_by", [compare], _) => self.extreme(shape, name, |lower, best, item| {
                let order =
                    lower.apply_function(compare, vec![best.borrowed(false), item.borrowed(false)])?;
                lower.quote(order)
            })?,
            ("max_by_key" | "min_by_key", [key], _) => {
                let key = key.clone();
                let keyed = mapped(shape.clone(), true, move |lower, item, _| {
                    let item = lower.read(item)?;
                    Ok(Val::Tuple(vec![
                        lower.apply_function(&key, vec![item.clone().borrowed(false)])?,
                        item,
                    ]))
                });
                let found = self.extreme(&keyed, name, |lower, best, item| {
                    let mut key = |pair| {
                        lower.tuple_parts(pair, 2).and_then(|it| lower.quote_place(it[0].clone(), Use::Read))
                    };
                    let (best, item) = (key(best)?, key(item)?);
                    Ok(quote!(::core::cmp::Ord::cmp(&#best, &#item)))
                })?;
                let found = self.fallible(found, false)?;
                let some = self.scalar(found.ok.clone(), &Ty::Bool)?;
                self.optional(some, |lower| Ok(lower.tuple_parts(found.payload()?, 2)?.remove(1)))?
            }
            ("next", [], Shape::Cursor(..) | Shape::Unseen(_)) => {
                self.first(|lower, found| lower.pull(shape, found).map(drop))?
            }
            ("peek", [], Shape::Cursor(items, cursor)) if !items.runs_code => {
                let position = self.load(cursor.clone());
                let ahead = Shape::Cursor(items.clone(), self.spill(position));
                let next = self.first(|lower, found| lower.pull(&ahead, found).map(drop))?;
                return self
                    .fallible(next, false)
                    .and_then(|next| self.fallible_method(&next, "as_ref", &[]));
            }
            ("find_map", [_], _)
                if let Some(found) = self.adapt(self.site(call), shape.clone(), "filter_map", args)? =>
            {
                return self.consume(call, &found, "next", &[]);
            }
            ("next", [], _) => self.first(|lower, found| lower.drive(shape, found))?,
            ("nth", [n], _) => {
                let n = self.index_value(n.clone())?;
                self.search(shape, |lower, item, position| {
                    Ok((lower.b.binary(Binary::Eq, position, n), item))
                })?
            }
            ("find", [test], _) => self.search(shape, |lower, item, _| {
                Ok((lower.holds(test, item.clone().borrowed(false))?, item))
            })?,
            ("position", [test], _) => self.search(shape, |lower, item, position| {
                Ok((lower.holds(test, item)?, Val::Value(position)))
            })?,
            ("any" | "all", [test], _) => {
                let flip = |lower: &mut Self, truth| {
                    if name == "all" { lower.b.op(Op::Not, &[truth]) } else { truth }
                };
                let found = self.search(shape, |lower, item, _| {
                    lower.holds(test, item).map(|holds| (flip(lower, holds), Val::UNIT))
                })?;
                let found = self.fallible(found, false).and_then(|found| self.scalar(found.ok, &Ty::Bool))?;
                Val::Value(flip(self, found))
            }
            _ => return self.gather_into(call, shape, written, args),
        };
        Ok(Some(val))
    }

    /// The last greatest item for a `max`, and the first least for a `min`. `compare` gives the code of an `Ordering`.
    fn extreme(
        &mut self,
        shape: &Shape<'a>,
        name: &str,
        compare: impl Fn(&mut Self, Val<'a>, Val<'a>) -> Lowered<TokenStream>,
    ) -> Lowered<Val<'a>> {
        self.reduce(shape, |lower, best, item| {
            let order = compare(lower, best.clone(), item.clone())?;
            let is_greater = lower.paste_value(
                quote!(::core::cmp::Ordering::is_gt(#order)),
                Ty::Bool,
                Pasted::local(FOREIGN_PART),
            );
            lower.branch(is_greater, |_, side| {
                Ok(if side == name.starts_with("max") { best.clone() } else { item.clone() })
            })
        })
    }

    pub(super) fn fold(
        &mut self,
        shape: &Shape<'a>,
        init: Val<'a>,
        mut step: impl FnMut(&mut Self, Val<'a>, Val<'a>) -> Lowered<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let state = self.mutable(init)?;
        self.drive(shape, &mut |lower, item| {
            let (item, so_far) = (lower.read(item)?, lower.read(state.clone())?);
            step(lower, so_far, item).and_then(|next| lower.assign(state.clone(), next))
        })?;
        self.drain(state)
    }

    /// Lowers `body`, but appends what `before` does ahead of it. Types that the body reveals are known by then.
    fn ahead_of<T>(
        &mut self,
        body: impl FnOnce(&mut Self) -> Lowered<()>,
        before: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let (region, _) = self.region(body)?;
        let result = before(self)?;
        self.b.insts().extend(region.insts);
        Ok(result)
    }

    fn total(
        &mut self,
        call: &'a syn::ExprMethodCall,
        shape: &Shape<'a>,
        written: Option<Ty>,
        binary: Binary,
    ) -> Lowered<Val<'a>> {
        let ty = written.unwrap_or_else(|| self.learnt(&call.method));
        if ty.is_opaque() || ty.record().is_some() {
            let method = if binary == Binary::Add { ("Sum", "sum") } else { ("Product", "product") };
            let items = Val::Iter(Iter { shape: shape.clone(), origin: self.site(call) });
            let Resolved::Called(total) =
                self.overloaded(self.site(&call.args), method, Some(ty), vec![items])?
            else {
                return self.unsupported(UNSEEN_TOTAL);
            };
            return Ok(total);
        }
        self.expect_plain(call, &ty)?;
        let total = Place::from(self.b.new_zone(ty.clone(), ZoneKind::Local, None));
        let add = &mut |lower: &mut Self, item: Val<'a>| {
            let target = lower.autoderef(item.clone())?;
            if lower.type_of(&target).record().is_some() {
                // The next attempt finds the type's own `impl`.
                lower.doubts.missed.push(ty.clone());
                lower.types.unify(&ty, &lower.type_of(&target));
                return lower.unsupported(UNSEEN_TOTAL);
            }
            let next = lower.arithmetic(binary, Val::Place(total.clone()), item)?;
            lower.assign(Val::Place(total.clone()), Val::Value(next))
        };
        self.ahead_of(
            |lower| lower.drive(shape, add),
            |lower| {
                lower.doubts.missed.push(lower.types.shallow(&ty));
                // std's sum of floats starts from minus zero.
                let neutral = match (lower.types.is_float(&ty), binary) {
                    (true, _) => Const::Digits(if binary == Binary::Add { "-0.0" } else { "1.0" }.into()),
                    // Any other type is learnt from later code, or else the call is pasted.
                    _ => Const::Int((binary == Binary::Mul).into()),
                };
                let neutral = lower.b.intern(neutral, ty.clone());
                lower.declare_slot(&Val::Place(total.clone()));
                lower.assign(Val::Place(total.clone()), Val::Value(neutral))
            },
        )?;
        self.drain(Val::Place(total))
    }

    /// Runs `body` with a slot for an `Option`, which starts as `None`. Its type is that of the first value to be put in.
    fn gather(
        &mut self,
        body: impl FnOnce(&mut Self, &mut dyn FnMut(&mut Self, &Val<'a>) -> Val<'a>) -> Lowered<()>,
    ) -> Lowered<Val<'a>> {
        let slot = std::cell::OnceCell::new();
        let slot_like = &mut |lower: &mut Self, val: &Val<'a>| {
            slot.get_or_init(|| lower.fallible_slot(&lower.type_of(val), false, &ZoneKind::Local)).clone()
        };
        let slot = self.ahead_of(
            |lower| body(lower, slot_like),
            |lower| {
                slot.get().into_iter().for_each(|slot| lower.declare_slot(slot));
                Ok(slot.get().cloned().unwrap_or_else(|| lower.failure(None)))
            },
        )?;
        self.expect_followed(&slot)?;
        self.drain(slot)
    }

    fn expect_followed(&mut self, option: &Val<'a>) -> Lowered<()> {
        let Ty::Fallible(payload, _) = self.types.deep(&self.type_of(option)) else { return Ok(()) };
        if payload.any(&|ty| ty.is_opaque()) {
            self.unsupported("cannot differentiate a search among values of this type; write it as a loop")
        } else {
            Ok(())
        }
    }

    /// The first item that `run` finds.
    fn first(
        &mut self,
        run: impl FnOnce(&mut Self, super::iter::Sink<'_, 'a>) -> Lowered<()>,
    ) -> Lowered<Val<'a>> {
        self.gather(|lower, slot_like| {
            lower.escapable(|lower, end| {
                run(lower, &mut |lower, item| {
                    let (slot, found) = (slot_like(lower, &item), lower.success(item, false)?);
                    lower.assign(slot, found).and_then(|()| lower.escape(end))
                })
            })
        })
    }

    /// The first value for which `test`, given an item and its position, also returns true.
    fn search(
        &mut self,
        shape: &Shape<'a>,
        mut test: impl FnMut(&mut Self, Val<'a>, Value) -> Lowered<(Value, Val<'a>)>,
    ) -> Lowered<Val<'a>> {
        self.first(|lower, found| {
            lower.drive_counting(shape, &mut |lower, item, position| {
                let (holds, val) = lower.read(item).and_then(|item| test(lower, item, position))?;
                lower.when(holds, true, |lower| found(lower, val.clone()))
            })
        })
    }

    fn reduce(
        &mut self,
        shape: &Shape<'a>,
        mut step: impl FnMut(&mut Self, Val<'a>, Val<'a>) -> Lowered<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        if let Shape::Indexed(items @ Indexed { count: Some(count), .. }) = shape {
            let zero = self.b.usize(0);
            let some = self.b.binary(Binary::Gt, *count, zero);
            return self.optional(some, |lower| {
                let (first, one) = ((items.item)(lower, zero)?, lower.b.usize(1));
                let rest = lower.adapt(
                    0,
                    Shape::Indexed(Indexed { runs_code: false, ..items.clone() }),
                    "skip",
                    &[Val::Value(one)],
                )?;
                lower.fold(&rest.expect("`skip` is known"), first, &mut step)
            });
        }
        self.gather(|lower, slot_like| {
            lower.drive(shape, &mut |lower, item| {
                let (item, slot) = lower.read(item).map(|item| (item.clone(), slot_like(lower, &item)))?;
                let state = lower.fallible(slot.clone(), false)?;
                let started = lower.scalar(state.ok.clone(), &Ty::Bool)?;
                let next = lower.branch(started, |lower, side| {
                    if side {
                        lower.read(state.payload()?).and_then(|so_far| step(lower, so_far, item.clone()))
                    } else {
                        Ok(item.clone())
                    }
                })?;
                lower.success(next, false).and_then(|next| lower.assign(slot, next))
            })
        })
    }

    pub(super) fn try_fold(
        &mut self,
        shape: &Shape<'a>,
        init: Val<'a>,
        step: impl Fn(&mut Self, Val<'a>, Val<'a>) -> Lowered<Val<'a>>,
    ) -> Lowered<Val<'a>> {
        let (state, ty, is_result) =
            (self.mutable(init)?, self.types.fresh(Kind::Any), std::cell::Cell::new(false));
        // The loop is the body of a function of its own, which returns the first failure.
        self.target(Exit::Return, None, ty.clone(), |lower| {
            lower.drive(shape, &mut |lower, item| {
                let so_far = lower.read(state.clone())?;
                let Val::Fallible(next) = step(lower, so_far, item)? else {
                    return lower
                        .unsupported("cannot differentiate this; return `Some`, `None`, `Ok` or `Err` here");
                };
                is_result.set(next.error.is_some());
                let ok = lower.scalar(next.ok.clone(), &Ty::Bool)?;
                let failure = Val::Fallible(next.clone());
                lower.when(ok, false, |lower| {
                    lower.exit(|exit| exit == Exit::Return, None, failure.clone()).map(drop)
                })?;
                lower.assign(state.clone(), next.payload()?)
            })?;
            lower.success(state.clone(), is_result.get())
        })
    }
}
