//! The windows and chunks of a slice, as slices or as arrays.

use super::adapt::mapped;
use super::iter::{Iter, indexed};
use super::val::{Val, View};
use super::{Lower, Lowered, Site};
use crate::ir::{Binary, Step, Ty, Value};
use quote::quote;
use std::rc::Rc;

/// The methods that take a size, and iterate over slices.
pub const METHODS: &[&str] =
    &["windows", "chunks", "chunks_mut", "chunks_exact", "chunks_exact_mut", "rchunks", "rchunks_mut"];

/// Those that hand out shared references to arrays. Here each is to a copy.
const ARRAY_METHODS: &[&str] =
    &["first_chunk", "last_chunk", "split_first_chunk", "array_windows", "as_chunks"];

impl<'a> Lower<'a> {
    /// `windows`, `chunks` and `chunks_exact`, mutable or not.
    pub(super) fn subslices(
        &mut self,
        origin: Site,
        view: View,
        name: &str,
        size: Value,
    ) -> Lowered<Val<'a>> {
        let (zero, is_windows, is_ragged, mutable) = (
            self.b.usize(0),
            name == "windows",
            name.contains("chunks") && !name.contains("exact"),
            name.ends_with("_mut"),
        );
        let (is_sized, message) = (
            self.b.binary(Binary::Ne, size, zero),
            format!("{} size must be non-zero", if is_windows { "window" } else { "chunk" }),
        );
        self.require(is_sized, &quote!(::core::panic!(#message)))?;
        let count = match () {
            () if is_windows => self.b.distance(size, view.len, true),
            () if is_ragged => self.b.method("div_ceil", &[view.len, size]),
            () => self.b.binary(Binary::Div, view.len, size),
        };
        if !is_windows && !is_ragged {
            let covered = self.b.binary(Binary::Mul, count, size);
            let remainder = Val::View(self.skip_items(&view, covered)).borrowed(mutable);
            self.remainders.insert(origin, remainder);
        }
        let is_backward = name.starts_with("rchunks");
        let shape = indexed(Some(count), false, move |lower, k| {
            let start = if is_windows { k } else { lower.b.binary(Binary::Mul, k, size) };
            let rest = lower.skip_items(&view, start);
            let len = if is_ragged { lower.b.method("min", &[rest.len, size]) } else { size };
            let part = if is_backward {
                let before = lower.b.binary(Binary::Sub, rest.len, len);
                lower.skip_items(&view, before)
            } else {
                rest
            };
            Ok(Val::View(View { len, ..part }).borrowed(mutable))
        });
        Ok(Val::Iter(Iter { shape, origin }))
    }

    /// `None` unless it is one of `ARRAY_METHODS`.
    pub(super) fn array_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: &Val<'a>,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let name = &*call.method.to_string();
        if !ARRAY_METHODS.contains(&name)
            || !args.is_empty()
            || !self.types.deep(&self.type_of(receiver)).has_floats()
        {
            return Ok(None);
        }
        let ty = Ty::Array(Rc::new(self.type_of(receiver).element_or_unknown()), self.types.fresh_length());
        if let Some(length) = call.turbofish.as_ref().and_then(|turbofish| turbofish.args.first()) {
            let written = self.convert(&syn::parse_quote!([_; #length]));
            self.unify(&ty, &written)?;
        }
        self.expect_plain(call, &ty)?;
        let (view, size) = (self.view(receiver.clone())?, self.length_of(&ty));
        let (fits, array) = (self.b.binary(Binary::Le, size, view.len), ty.clone());
        let copy = move |lower: &mut Self, from: View| {
            let copy = lower.temporary(array.clone());
            let target = lower.view(Val::Place(copy.clone()))?;
            lower.copy_items(&target, &View { len: size, ..from }).map(|()| Val::Place(copy).borrowed(false))
        };
        let rest = |lower: &mut Self, start| Val::View(lower.skip_items(&view, start)).borrowed(false);
        Ok(Some(match name {
            "first_chunk" => self.optional(fits, |lower| copy(lower, view.clone()))?,
            "last_chunk" => self.optional(fits, |lower| {
                let start = lower.b.binary(Binary::Sub, view.len, size);
                let last = lower.skip_items(&view, start);
                copy(lower, last)
            })?,
            "split_first_chunk" => self.optional(fits, |lower| {
                Ok(Val::Tuple(vec![copy(lower, view.clone())?, rest(lower, size)]))
            })?,
            "array_windows" => {
                let Val::Iter(Iter { shape, origin }) =
                    self.subslices(self.site(call), view.clone(), "windows", size)?
                else {
                    unreachable!("windows are an iterator")
                };
                let shape = mapped(shape, false, move |lower, part, _| {
                    lower.view(part).and_then(|it| copy(lower, it))
                });
                Val::Iter(Iter { shape, origin })
            }
            _ => {
                let (chunks, count) =
                    (self.temporary(Ty::Vec(Rc::new(ty))), self.b.binary(Binary::Div, view.len, size));
                self.set_len(&chunks, count);
                self.each_index(count, |lower, k| {
                    let (target, start) = (
                        lower.view(Val::Place(chunks.then(Step::Index(k))))?,
                        lower.b.binary(Binary::Mul, k, size),
                    );
                    let source = View { len: size, ..lower.skip_items(&view, start) };
                    lower.copy_items(&target, &source)
                })?;
                let (covered, whole) =
                    (self.b.binary(Binary::Mul, count, size), self.view(Val::Place(chunks))?);
                Val::Tuple(vec![Val::View(whole).borrowed(false), rest(self, covered)])
            }
        }))
    }
}
