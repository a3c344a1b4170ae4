//! Messages between two processes.
//!
//! Derivatives share the user's communicator, since making another would need all of its ranks. A posted receive could
//! then catch one, so receives are matched here, by probing. Every send is buffered, so none waits for that. The
//! reverse sweep only waits where a send was, for a receive that came after it, so it cannot deadlock either.

use super::foreign::{self, RESERVED_TAG, Sending, communicator};
use super::{ANY_SOURCE, ANY_TAG, Link, Peer, add_floats, floats_of};
use crate::differentiable::Differentiable;
use crate::tape::pool::Blank;
use mpi::point_to_point::Status;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Buffer, Communicator, Equivalence, Source};
use mpi::{Rank, Tag};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};

/// Ends a message that has derivatives, after their label. Any other message is as the plain function sends it.
const MARK: [u8; 8] = *b"\xD1\xFF\xE2\xE4\x71\xA7\xF5\x7F";

/// The label of a message without derivatives.
const CONSTANT: i64 = 0;

/// What a receive takes.
#[derive(Clone, Copy)]
struct Pattern {
    team: usize,
    source: Rank,
    tag: Tag,
}

impl Pattern {
    fn takes(self, team: usize, message: Status) -> bool {
        self.team == team
            && [ANY_SOURCE, message.source_rank()].contains(&self.source)
            && [ANY_TAG, message.tag()].contains(&self.tag)
    }

    fn probe(self) -> Option<Status> {
        fn from(source: &impl Source, tag: Tag) -> Option<Status> {
            if tag == ANY_TAG { source.immediate_probe() } else { source.immediate_probe_with_tag(tag) }
        }
        let team = communicator(self.team);
        match self.source {
            ANY_SOURCE => from(&team.any_process(), self.tag),
            source => from(&team.process_at_rank(source), self.tag),
        }
    }
}

struct Arrival {
    bytes: Vec<u8>,
    status: Status,
    link: Link,
}

#[derive(Default)]
struct Mail {
    /// How many sweeps are under way.
    depth: usize,
    /// The last label or ticket.
    serial: usize,
    sending: VecDeque<Sending>,
    /// By ticket, which is the order in which they were posted.
    posted: BTreeMap<usize, Pattern>,
    arrived: HashMap<usize, Arrival>,
    /// The derivatives that have come, by the link that will take them.
    derivatives: HashMap<Link, VecDeque<Vec<f64>>>,
}

thread_local! {
    static MAIL: RefCell<Mail> = RefCell::default();
}

impl Mail {
    fn next_serial(&mut self) -> usize {
        self.serial += 1;
        self.serial
    }

    fn send(&mut self, (team, rank): Peer, tag: Tag, bytes: Vec<u8>) {
        self.sending.push_back(Sending::start(communicator(team).process_at_rank(rank), tag, bytes));
        self.retire_sends();
    }

    fn retire_sends(&mut self) {
        while let Some(oldest) = self.sending.pop_front() {
            if let Some(unfinished) = oldest.poll() {
                return self.sending.push_front(unfinished);
            }
        }
    }

    fn receive_derivative(&mut self, (team, rank): Peer) {
        let (mut floats, _) = communicator(team).process_at_rank(rank).receive_vec_with_tag(*RESERVED_TAG);
        let label: f64 = floats.pop().expect("a derivative ends in its label");
        self.derivatives.entry((team, rank, -label as i64)).or_default().push_back(floats);
    }

    /// Takes one message that the receive `ticket` would, if there is one. An earlier receive has the first claim.
    fn advance(&mut self, ticket: usize) {
        let pattern = self.posted[&ticket];
        let Some(found) = pattern.probe() else { return };
        let (team, source, tag) = (pattern.team, found.source_rank(), found.tag());
        if tag == *RESERVED_TAG {
            return self.receive_derivative((team, source));
        }
        if let Some((&earlier, _)) = self.posted.range(..ticket).find(|(_, it)| it.takes(team, found)) {
            return self.advance(earlier);
        }
        let (mut bytes, _) = communicator(team).process_at_rank(source).receive_vec_with_tag(tag);
        let label = take_label(&mut bytes);
        let status = foreign::status(source, tag, bytes.len());
        self.posted.remove(&ticket);
        self.arrived.insert(ticket, Arrival { bytes, status, link: (team, source, -label) });
    }
}

fn take_label(bytes: &mut Vec<u8>) -> i64 {
    let Some((items, &label)) = bytes.strip_suffix(&MARK).and_then(<[u8]>::split_last_chunk) else {
        return CONSTANT;
    };
    bytes.truncate(items.len());
    i64::from_le_bytes(label)
}

/// A sweep that communicates. The outermost one ends once its messages have left.
pub struct Call(());

impl Call {
    #[must_use]
    pub fn enter() -> Self {
        MAIL.with_borrow_mut(|mail| mail.depth += 1);
        Self(())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        MAIL.with_borrow_mut(|mail| {
            mail.depth -= 1;
            if mail.depth == 0 && std::thread::panicking() {
                *mail = Mail { serial: mail.serial, ..Mail::default() };
            }
            while mail.depth == 0 && !mail.sending.is_empty() {
                mail.retire_sends();
            }
        });
    }
}

/// The bytes that would be sent for `buffer`.
pub(super) fn packed(buffer: &(impl Buffer + ?Sized)) -> Vec<u8> {
    if buffer.count() == 0 { Vec::new() } else { SimpleCommunicator::self_comm().pack(buffer) }
}

fn has_floats<T: Differentiable>(items: &[T]) -> bool {
    !floats_of(&items[..items.len().min(1)]).is_empty()
}

pub fn send<T: Equivalence + Differentiable>(to: Peer, tag: Tag, items: &[T]) -> Link {
    assert!(tag != *RESERVED_TAG, "derivatives travel under MPI's largest tag, {tag}; use another");
    MAIL.with_borrow_mut(|mail| {
        let (mut bytes, mut label) = (packed(items), CONSTANT);
        if has_floats(items) {
            label = mail.next_serial() as i64;
            bytes.extend([label.to_le_bytes(), MARK].as_flattened());
        }
        mail.send(to, tag, bytes);
        (to.0, to.1, label)
    })
}

/// Starts a receive, and returns its ticket.
#[must_use]
pub fn post((team, source): Peer, tag: Tag) -> usize {
    MAIL.with_borrow_mut(|mail| {
        let ticket = mail.next_serial();
        mail.posted.insert(ticket, Pattern { team, source, tag });
        ticket
    })
}

/// The status of a receive, if its message has come.
pub(super) fn test(ticket: usize) -> Option<Status> {
    MAIL.with_borrow_mut(|mail| {
        if mail.posted.contains_key(&ticket) {
            mail.advance(ticket);
        }
        mail.arrived.get(&ticket).map(|arrival| arrival.status)
    })
}

/// Calls `poll` until it has an answer. Each probe lets MPI make progress, as its own waits do.
pub(super) fn spin<T>(poll: impl FnMut() -> Option<T>) -> T {
    std::iter::repeat_with(poll).flatten().next().expect("it has no end")
}

/// Ends a receive into a buffer of `room` items, and gives those that came.
pub fn land<T: Equivalence + Differentiable + Blank>(ticket: usize, room: usize, items: &mut Vec<T>) -> Link {
    spin(|| test(ticket));
    let Arrival { bytes, link, .. } =
        MAIL.with_borrow_mut(|mail| mail.arrived.remove(&ticket)).expect("it has been waited for");
    *items = foreign::unpack(&bytes);
    assert!(items.len() <= room, "a message of {} items does not fit a buffer of {room}", items.len());
    assert!(link.2 == CONSTANT || has_floats(items), "a message of active floats was received as integers");
    link
}

/// Sends derivatives along a link, or back along it.
pub fn give<T: Differentiable>((team, rank, label): Link, derivatives: &[T]) {
    if label != CONSTANT {
        let mut floats = floats_of(derivatives);
        floats.push(label as f64);
        MAIL.with_borrow_mut(|mail| mail.send((team, rank), *RESERVED_TAG, packed(&floats)));
    }
}

/// Adds what the other end of a link gives.
pub fn gain<T: Differentiable>(link @ (team, rank, label): Link, derivatives: &mut [T]) {
    if label == CONSTANT {
        return;
    }
    MAIL.with_borrow_mut(|mail| {
        while !mail.derivatives.contains_key(&link) {
            mail.receive_derivative((team, rank));
        }
        let mut queue = mail.derivatives.remove(&link).unwrap_or_default();
        add_floats(derivatives, &queue.pop_front().unwrap_or_default());
        mail.derivatives.extend((!queue.is_empty()).then_some((link, queue)));
    });
}
