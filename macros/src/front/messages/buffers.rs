//! The user's buffers, each of which is one item or a sequence of them.

use crate::front::foreign::Pasted;
use crate::front::val::Val;
use crate::front::{Lower, Lowered, Site};
use crate::ir::{Place, Reach, Ty, Use, Value};
use quote::quote;

/// A buffer to receive into.
pub(super) struct Destination<'a> {
    /// A view, or the one item.
    pub place: Val<'a>,
    pub item: Ty,
    pub room: Value,
}

impl<'a> Lower<'a> {
    /// Has the call at `site` pasted, and so refused, unless `item` turns out to be plain data.
    pub(super) fn expect_item(&mut self, site: Site, item: &Ty) {
        self.doubts.missed.push(self.types.shallow(item));
        self.doubts.containers.push((site, item.clone()));
    }

    /// Whether `arg` is a buffer of integers.
    pub(super) fn holds_no_floats(&self, arg: &Val<'a>) -> bool {
        let buffer = self.core_of(&self.type_of(arg));
        matches!(self.type_of(arg), Ty::Ref(..)) && self.types.is_int(buffer.element().unwrap_or(&buffer))
    }

    /// `buffer` without its references, and the type of its items.
    fn opened_buffer(&mut self, site: Site, buffer: Val<'a>) -> Lowered<(Val<'a>, Ty)> {
        let buffer = self.autoderef(buffer)?;
        let ty = self.type_of(&buffer);
        let item = ty.element().unwrap_or(&ty).clone();
        self.expect_item(site, &item);
        if self.is_foreign(&buffer) {
            return self.unsupported("the buffer is out of sight");
        }
        Ok((if ty.element().is_some() { Val::View(self.view(buffer)?) } else { buffer }, item))
    }

    /// A new vector of the items in `buffer`. If its type is not known, it has to be constant, and they are `assumed`.
    pub(super) fn items_of(&mut self, site: Site, buffer: &Val<'a>, assumed: Option<Ty>) -> Lowered<Place> {
        let buffer = self.autoderef(buffer.clone())?;
        if let Some(item) = assumed.filter(|_| self.is_foreign(&buffer)) {
            self.doubts.missed.push(self.type_of(&buffer));
            let buffer = self.quote_place(buffer, Use::Read)?;
            let complaint = "cannot differentiate a message of this type; send a number or a slice";
            let code = quote!({ use __rt::mpi::peers::*; #buffer.__items() });
            let items = self.paste(code, Ty::Vec(item.into()), Pasted::new(Reach::Bits, complaint));
            return self.in_memory(items);
        }
        let (buffer, item) = self.opened_buffer(site, buffer)?;
        let items = self.temporary(Ty::Vec(item.into()));
        match buffer {
            Val::View(view) => self.extend(&items, &view)?,
            one => self.cloned(one).and_then(|copy| self.push(&items, copy))?,
        }
        Ok(items)
    }

    pub(super) fn destination(&mut self, site: Site, buffer: &Val<'a>) -> Lowered<Destination<'a>> {
        let (place, item) = self.opened_buffer(site, buffer.clone())?;
        let room = if let Val::View(view) = &place { view.len } else { self.b.usize(1) };
        Ok(Destination { place, item, room })
    }

    /// Copies `items`, which are known to fit, to the start of `target`.
    pub(super) fn fill_buffer(&mut self, target: &Destination<'a>, items: &Place) -> Lowered<()> {
        let items = self.view(Val::Place(items.clone()))?;
        if let Val::View(view) = &target.place {
            return self.copy_items(view, &items);
        }
        self.each_index(items.len, |lower, index| {
            let item = Val::Place(lower.item(&items, index));
            lower.cloned(item).and_then(|item| lower.assign(target.place.clone(), item))
        })
    }
}
