//! The operations of the `mpi` crate.
//!
//! Each becomes a [message](Reach::Message) between vectors of our own, with ordinary copies from and to the user's
//! buffers. One that cannot be followed is pasted, and any pasted code that talks is refused.

mod buffers;
mod scopes;

pub use scopes::Ledger;

use super::foreign::Pasted;
use super::spelling::last_name;
use super::val::Val;
use super::{Lower, Lowered, Site};
use crate::ir::{Place, Reach, Route, Step, Ty, Use, Value};
use crate::link;
use crate::link::talk::{self, Operation};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

const RANK: Ty = Ty::I32;

/// Why the call `name` is refused, as it talks and has been pasted.
fn complaint(name: &str, operation: Option<Operation>) -> String {
    let advice = match operation {
        _ if !cfg!(feature = "mpi") => "turn on the feature `mpi` of `differentiate`",
        None => {
            "it passes messages, so the macro has to follow it; call it in plain sight, on a receiver whose type is written out"
        }
        Some(Operation::Unsupported) => {
            "this MPI operation has no rule; use another, or move it out of the function"
        }
        Some(Operation::OtherCollective) => "this MPI operation has no rule for floats; use another",
        Some(_) => {
            "the macro cannot follow it here; write out the types of its buffers, derive `Differentiable` for their items, \
             and keep it out of code that the macro cannot see"
        }
    };
    format!("cannot differentiate through `{name}`: {advice}")
}

impl<'a> Lower<'a> {
    fn has_mpi(&self) -> bool {
        cfg!(feature = "mpi") && talk::uses_mpi(&self.frame.names.origin.answers)
    }

    /// Has `code`, which is about to be pasted, refused if it talks.
    pub(super) fn forbid_talk(&self, code: &TokenStream, pasted: &mut Pasted) {
        let answers = &self.frame.names.origin.answers;
        if pasted.reach == Reach::World
            && let Some(call) = self.unit.talkers().first_in(code.clone(), answers)
        {
            (pasted.reach, pasted.complaint) = (Reach::Forbidden, complaint(&call.name, call.operation()));
        }
    }

    /// `receiver.name(args)`, if that is MPI's.
    pub(super) fn mpi_method(
        &mut self,
        call: &'a syn::ExprMethodCall,
        receiver: &Val<'a>,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        let (name, site) = (call.method.to_string(), self.site(call));
        if !self.has_mpi() || !self.is_foreign(receiver) || self.is_left_to_rustc(call) {
            return Ok(None);
        }
        let (args, tag) = match args {
            [rest @ .., tag] if name.ends_with("_with_tag") => (rest, Some(tag)),
            _ => (args, None),
        };
        let Some(operation) = Operation::named(&name) else { return self.rank_or_size(call, receiver) };
        Ok(Some(match (operation, args) {
            (Operation::Send { is_immediate: false }, [buffer])
                if name != "send" || matches!(self.type_of(buffer), Ty::Ref(..)) =>
            {
                self.send(site, buffer, receiver, tag).map(|()| Val::UNIT)?
            }
            (Operation::Send { is_immediate: true }, [_, buffer]) => {
                self.send(site, buffer, receiver, tag).map(|()| Val::Value(Value::ZERO))?
            }
            (Operation::ReceiveInto { is_immediate: false }, [buffer]) => {
                let ticket = self.post(receiver, tag)?;
                self.receive_into(site, ticket, buffer)?
            }
            (Operation::ReceiveInto { is_immediate: true }, [scope, buffer]) => {
                let ticket = self.post(receiver, tag)?;
                self.receive_later(site, ticket, scope, buffer).map(|()| Val::Value(ticket))?
            }
            (Operation::Receive { is_vector }, []) => {
                let written = call.turbofish.as_ref().and_then(|turbofish| turbofish.args.first());
                let ticket = self.post(receiver, tag)?;
                self.receive(site, ticket, written, is_vector)?
            }
            (Operation::Collective(route), [_, ..]) => self.collective(call, route, receiver, args)?,
            (Operation::OtherCollective, _) if args.iter().any(|arg| self.holds_no_floats(arg)) => {
                let (receiver, mut pasted) =
                    (self.quote_place(receiver.clone(), Use::Read)?, Pasted::local(""));
                let (method, args) = (
                    self.scoped(call.method.to_token_stream()),
                    self.pasted_arguments(args.to_vec(), &mut pasted)?,
                );
                self.runtime_value(quote!(#receiver.#method(#(#args),*)))
            }
            _ => return Ok(None),
        }))
    }

    /// Gives their type to the numbers that messages are addressed by.
    fn rank_or_size(&mut self, call: &syn::ExprMethodCall, receiver: &Val<'a>) -> Lowered<Option<Val<'a>>> {
        let is_communicator = || {
            let function = self.unit.source(self.inlining[self.inlining.len() - 1]).item;
            let (body, written) = (link::spelling(&function.block), link::spelling(&call.receiver));
            matches!(self.type_of(receiver), Ty::Opaque(Some(ty)) if ty.text().ends_with("Communicator"))
                || ["process_at_rank(", "all_reduce_into(", "all_gather_into("]
                    .iter()
                    .any(|method| body.contains(&format!("{written}.{method}")))
        };
        if call.method != "rank" && call.method != "size" || !is_communicator() {
            return Ok(None);
        }
        let (receiver, method) = (self.quote_place(receiver.clone(), Use::Read)?, &call.method);
        let code = quote!({ use __rt::mpi::Communicator as _; #receiver.#method() });
        Ok(Some(self.paste(code, RANK, Pasted::local(""))))
    }

    /// `path(args)`, if that is MPI's.
    pub(super) fn mpi_function(
        &mut self,
        path: &'a syn::ExprPath,
        args: &[Val<'a>],
    ) -> Lowered<Option<Val<'a>>> {
        if !self.has_mpi() || self.is_left_to_rustc(path) {
            return Ok(None);
        }
        let (name, site) = (last_name(&path.path), self.site(path));
        if Operation::named(&name) != Some(Operation::SendReceive) {
            return self.request_function(path, args);
        }
        let (has_tags, mut args) = (name.ends_with("_with_tags"), args.iter());
        let mut next = |is_there: bool| is_there.then(|| args.next()).flatten();
        let (sent, to, send_tag) = (next(true), next(true), next(has_tags));
        let buffer = if name.contains("replace") { sent } else { next(name.contains("into")) };
        let (Some(sent), Some(to), Some(from), tag) = (sent, to, next(true), next(has_tags)) else {
            return Ok(None);
        };
        self.send(site, sent, to, send_tag)?;
        let ticket = self.post(from, tag)?;
        match buffer {
            Some(buffer) => self.receive_into(site, ticket, buffer).map(Some),
            None => {
                let written =
                    super::call::explicit_generics(&path.path).get(if has_tags { 2 } else { 0 }).copied();
                self.receive(site, ticket, written, false).map(Some)
            }
        }
    }

    fn runtime_value(&mut self, code: TokenStream) -> Val<'a> {
        let ty = self.types.unseen();
        self.paste(code, ty, Pasted::local("a buffer of an MPI operation is out of sight; pass a slice"))
    }

    /// Code for the communicator and the rank that `owner` has in a `role`.
    fn peer(&mut self, owner: &Val<'a>, role: &str) -> Lowered<TokenStream> {
        let (owner, method) = (self.quote_place(owner.clone(), Use::Read)?, format_ident!("__{role}"));
        let code = quote!({ use __rt::mpi::peers::*; #owner.#method() });
        let peer = self.paste_values(code, &[Ty::USIZE, RANK], Pasted::local(""));
        self.quote(Val::Tuple(peer.into_iter().map(Val::Value).collect()))
    }

    fn tag(&mut self, tag: Option<&Val<'a>>, default: TokenStream) -> Lowered<TokenStream> {
        tag.map_or(Ok(default), |tag| {
            self.scalar(tag.clone(), &RANK).and_then(|tag| self.quote(Val::Value(tag)))
        })
    }

    fn lent(&mut self, vector: &Place, usage: Use) -> Lowered<TokenStream> {
        self.quote_place(Val::Place(vector.clone()).borrowed(true), usage)
    }

    fn pass_message(&mut self, route: Route, code: TokenStream) {
        self.paste_values(code, &[Ty::USIZE, RANK, Ty::I64], Pasted::new(Reach::Message(route), ""));
    }

    fn send(&mut self, site: Site, buffer: &Val<'a>, to: &Val<'a>, tag: Option<&Val<'a>>) -> Lowered<()> {
        let items = self.items_of(site, buffer, Some(Ty::U8))?;
        let (to, tag, items) =
            (self.peer(to, "destination")?, self.tag(tag, quote!(0))?, self.lent(&items, Use::Read)?);
        self.pass_message(Route::Give, quote!(__rt::mpi::send(#to, #tag, #items)));
        Ok(())
    }

    /// Starts a receive, and returns its ticket.
    fn post(&mut self, from: &Val<'a>, tag: Option<&Val<'a>>) -> Lowered<Value> {
        let (from, tag) = (self.peer(from, "source")?, self.tag(tag, quote!(__rt::mpi::ANY_TAG))?);
        Ok(self.paste_value(quote!(__rt::mpi::post(#from, #tag)), Ty::USIZE, Pasted::local("")))
    }

    /// Waits for a receive, and returns its status.
    fn wait(&mut self, ticket: Value) -> Lowered<Val<'a>> {
        let ticket = self.quote(Val::Value(ticket))?;
        Ok(self.runtime_value(quote!(__rt::mpi::Request::wait(#ticket))))
    }

    /// Ends a receive of up to `room` items, and returns those.
    fn land(&mut self, ticket: Value, item: Ty, room: Value) -> Lowered<Place> {
        let items = self.temporary(Ty::Vec(item.into()));
        let (ticket, room) = (self.quote(Val::Value(ticket))?, self.quote(Val::Value(room))?);
        let lent = self.lent(&items, Use::Write)?;
        self.pass_message(Route::Gain, quote!(__rt::mpi::land(#ticket, #room, #lent)));
        Ok(items)
    }

    fn land_in(&mut self, site: Site, ticket: Value, buffer: &Val<'a>) -> Lowered<()> {
        let target = self.destination(site, buffer)?;
        let items = self.land(ticket, target.item.clone(), target.room)?;
        self.fill_buffer(&target, &items)
    }

    fn receive_into(&mut self, site: Site, ticket: Value, buffer: &Val<'a>) -> Lowered<Val<'a>> {
        let status = self.wait(ticket)?;
        self.land_in(site, ticket, buffer).map(|()| status)
    }

    /// One item or a vector of them, whose type may be `written`, and the status.
    fn receive(
        &mut self,
        site: Site,
        ticket: Value,
        written: Option<&syn::GenericArgument>,
        is_vector: bool,
    ) -> Lowered<Val<'a>> {
        let item = self.learnt_at(site);
        if let Some(syn::GenericArgument::Type(written)) = written {
            let written = self.convert(written);
            self.unify(&item, &written)?;
        }
        self.expect_item(site, &item);
        let (status, room) = (self.wait(ticket)?, self.b.usize(if is_vector { usize::MAX } else { 1 }));
        let items = self.land(ticket, item, room)?;
        let first = Val::Place(items.then(Step::Index(self.b.usize(0))));
        Ok(Val::Tuple(vec![if is_vector { Val::Temp(items) } else { self.read(first)? }, status]))
    }

    fn collective(
        &mut self,
        call: &'a syn::ExprMethodCall,
        route: Route,
        receiver: &Val<'a>,
        args: &[Val<'a>],
    ) -> Lowered<Val<'a>> {
        let (site, reduces) =
            (self.site(call), matches!(route, Route::Reduce | Route::AllReduce | Route::ReduceScatter));
        let (sent, buffer) = match (route, &args[..args.len() - usize::from(reduces)]) {
            (_, [sent, buffer]) => (Some(sent), Some(buffer)),
            (Route::Broadcast, [both]) => (Some(both), Some(both)),
            (Route::Scatter, [buffer]) => (None, Some(buffer)),
            (_, buffers) => (buffers.first(), None),
        };
        let target = buffer.map(|buffer| self.destination(site, buffer)).transpose()?;
        let expected = target.as_ref().map(|target| target.item.clone());
        let sent = match sent {
            Some(sent) => self.items_of(site, sent, expected)?,
            None => self.temporary(Ty::Vec(expected.unwrap_or(Ty::UNKNOWN).into())),
        };
        let item = self.place_ty(&sent).element_or_unknown();
        target.iter().try_for_each(|target| self.unify(&target.item, &item))?;
        let is_rooted = matches!(route, Route::Broadcast | Route::Reduce | Route::Gather | Route::Scatter);
        let peer = self.peer(receiver, if is_rooted { "root" } else { "team" })?;
        let operation = match args.last().filter(|_| reduces) {
            Some(operation) => self.reduction(call, operation, &peer, &sent)?,
            None => quote!(&__rt::mpi::SystemOperation::sum()),
        };
        let received = self.temporary(Ty::Vec(item.into()));
        let room = target.as_ref().map_or(Value::ZERO, |target| target.room);
        let (sent, room, lent) =
            (self.lent(&sent, Use::Read)?, self.quote(Val::Value(room))?, self.lent(&received, Use::Write)?);
        self.pass_message(
            route,
            quote!(__rt::mpi::collective(#route, #peer, #sent, (#room, #lent), #operation)),
        );
        target.iter().try_for_each(|target| self.fill_buffer(target, &received)).map(|()| Val::UNIT)
    }

    /// Holds constant the items in `sent` that lose a `min` or a `max`, so that every derivative is a sum's. Returns
    /// the code for the operation.
    fn reduction(
        &mut self,
        call: &syn::ExprMethodCall,
        operation: &Val<'a>,
        peer: &TokenStream,
        sent: &Place,
    ) -> Lowered<TokenStream> {
        let has_floats = self.may_be_active(&Val::Place(sent.clone()));
        let is_written =
            |name: &&str| call.args.last().is_some_and(|arg| super::spelling::mentions(arg, name));
        if let Some(name) = ["product", "UserOperation"].into_iter().find(is_written).filter(|_| has_floats) {
            let complaint = format!(
                "cannot differentiate a reduction by `{name}`; use `sum`, `min` or `max`, or gather the values"
            );
            self.paste_values(TokenStream::new(), &[], Pasted::new(Reach::Forbidden, complaint));
        }
        let operation = self.quote_place(operation.clone().borrowed(false), Use::Read)?;
        let items = self.lent(sent, Use::Read)?;
        let code = quote!(__rt::mpi::losers(#peer, #operation, #items));
        let losers = self.paste(code, Ty::Vec(Ty::USIZE.into()), Pasted::local(""));
        let losers = self.view(losers)?;
        self.each_index(losers.len, |lower, index| {
            let position = lower.item(&losers, index);
            let loser = Val::Place(sent.then(Step::Index(lower.load(position))));
            let constant = lower.cloned(loser.clone()).and_then(|item| lower.detach(item))?;
            lower.assign(loser, constant)
        })?;
        Ok(operation)
    }
}
