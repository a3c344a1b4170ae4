//! Non-blocking receives.
//!
//! A request borrows its buffer until its scope ends, so nothing can tell if the data only lands there then. A request
//! thus holds nothing active, and is just an integer.

use crate::front::foreign::Pasted;
use crate::front::val::Val;
use crate::front::{Lower, Lowered, Site};
use crate::ir::{Op, Place, Snippet, Step, Ty, Value, ZoneKind};
use quote::quote;

/// The receives that one call has started in a scope.
pub struct Ledger {
    site: Site,
    span: proc_macro2::Span,
    tickets: Place,
    /// A vector of references.
    buffers: Place,
}

impl<'a> Lower<'a> {
    /// `path(args)`, if that is a function of `mpi::request`.
    pub(super) fn request_function(
        &mut self,
        path: &'a syn::ExprPath,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let names = self.resolve(&path.path);
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        Ok(Some(match (&names[..], args) {
            ([.., "request", "scope"], [body]) => self.request_scope(body, None)?,
            // Threads have a `scope` too.
            (["scope"], [body @ Val::Closure(closure)])
                if closure.has_word(|word| word.starts_with("immediate_")) =>
            {
                self.request_scope(body, None)?
            }
            ([.., "multiple_scope"], [_, body]) => {
                let ty = Ty::Opaque(Some(Snippet::new(quote!(__rt::mpi::Requests))));
                let requests = self.paste(quote!(<#ty>::default()), ty, Pasted::local(""));
                let requests = self.lendable(requests, true)?.borrowed(true);
                self.request_scope(body, Some(requests))?
            }
            // The end of its scope waits for it anyway.
            ([.., "WaitGuard", "from"], [request]) => request.clone(),
            ([.., "wait_any"], [requests]) => {
                let requests = self.quote(requests.clone())?;
                self.runtime_value(quote!(__rt::mpi::wait_any(#requests)))
            }
            _ => return Ok(None),
        }))
    }

    /// Calls `body` with a scope, which is its depth among those that are open.
    fn request_scope(&mut self, body: &Val<'a>, requests: Option<Val<'a>>) -> Lowered<Val<'a>> {
        let (scope, start) = (Val::Value(self.b.usize(self.scopes.len())), self.b.insts().len());
        self.scopes.push(Vec::new());
        let result = self.apply_function(body, [scope].into_iter().chain(requests).collect());
        let ledgers = self.scopes.pop().unwrap_or_default();
        let result = self.read(result?)?;
        for ledger in ledgers {
            for vector in [&ledger.tickets, &ledger.buffers] {
                let declaration = self.b.make(Op::Reset, &[], vec![vector.clone()]);
                self.b.insts().insert(start, declaration);
            }
            self.b.span = ledger.span;
            let count = self.len(&ledger.tickets);
            self.each_index(count, |lower, index| {
                let ticket = lower.load(ledger.tickets.then(Step::Index(index)));
                let buffer = lower.unpack(ledger.buffers.then(Step::Index(index)))?;
                lower.land_in(ledger.site, ticket, &buffer)
            })?;
        }
        Ok(result)
    }

    /// Leaves a receive for the end of `scope`.
    pub(super) fn receive_later(
        &mut self,
        site: Site,
        ticket: Value,
        scope: &Val<'a>,
        buffer: &Val<'a>,
    ) -> Lowered<()> {
        let depth = match self.autoderef(scope.clone())? {
            Val::Value(scope) => self.b.as_int(scope).filter(|&depth| (depth as usize) < self.scopes.len()),
            _ => None,
        };
        let Some(depth) = depth else { return self.unsupported("the scope is out of sight") };
        let reference = self.destination(site, buffer)?.place.borrowed(true);
        let [tickets, buffers] = [Ty::USIZE, self.type_of(&reference)]
            .map(|item| Place::from(self.b.new_zone(Ty::Vec(item.into()), ZoneKind::Local, None)));
        let last = self.len(&tickets);
        let count = self.plus(last, 1);
        self.push(&tickets, Val::Value(ticket))?;
        self.set_len(&buffers, count);
        self.pack(buffers.then(Step::Index(last)), reference)?;
        self.scopes[depth as usize].push(Ledger { site, span: self.b.span, tickets, buffers });
        Ok(())
    }
}
