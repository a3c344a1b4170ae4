//! What the `mpi` crate has no safe interface for.
//!
//! A reverse sweep holds no references, so it finds a communicator by a number. The number is an attribute of the
//! communicator, and MPI calls `forget` before it frees one. A handle in `LIVE` is therefore valid.

#![expect(unsafe_code, reason = "MPI is a C library")]

use crate::tape::pool::Blank;
use mpi::ffi::{self, MPI_Comm};
use mpi::point_to_point::Status;
use mpi::request::{Request, StaticScope};
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{AsRaw, Communicator, Destination, Equivalence, FromRaw};
use mpi::{Rank, Tag};
use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

struct Handle(MPI_Comm);

// SAFETY: a handle names an object of the whole process.
unsafe impl Send for Handle {}

/// How many numbers have been given out, and the communicators that still exist.
static LIVE: Mutex<(usize, BTreeMap<usize, Handle>)> = Mutex::new((0, BTreeMap::new()));

fn live() -> MutexGuard<'static, (usize, BTreeMap<usize, Handle>)> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn forget(_: MPI_Comm, _: c_int, number: *mut c_void, _: *mut c_void) -> c_int {
    live().1.remove(&number.addr());
    0
}

/// Keeps a duplicate of a communicator from inheriting its number.
unsafe extern "C" fn withhold(
    _: MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copies: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes the address of a flag to set.
    unsafe { copies.write(0) };
    0
}

static KEY: LazyLock<c_int> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: neither callback uses the extra state.
    unsafe { ffi::MPI_Comm_create_keyval(Some(withhold), Some(forget), &raw mut key, ptr::null_mut()) };
    key
});

fn attribute(communicator: &(impl Communicator + ?Sized), key: c_int) -> Option<NonNull<c_void>> {
    let (mut value, mut is_set) = (ptr::null_mut::<c_void>(), 0);
    // SAFETY: the communicator is borrowed, and MPI writes one pointer and one flag.
    unsafe { ffi::MPI_Comm_get_attr(communicator.as_raw(), key, (&raw mut value).cast(), &raw mut is_set) };
    NonNull::new(value).filter(|_| is_set != 0)
}

/// The largest tag, which derivatives travel under.
pub static RESERVED_TAG: LazyLock<Tag> = LazyLock::new(|| {
    let bound = attribute(&SimpleCommunicator::world(), ffi::MPI_TAG_UB as c_int).expect("MPI has set it");
    // SAFETY: the standard makes this attribute the address of an `int`.
    unsafe { bound.cast().read() }
});

pub fn number(communicator: &(impl Communicator + ?Sized)) -> usize {
    if let Some(number) = attribute(communicator, *KEY) {
        return number.addr().get();
    }
    assert!(!communicator.test_inter(), "cannot differentiate messages on an inter-communicator");
    let number = {
        let (count, handles) = &mut *live();
        *count += 1;
        handles.insert(*count, Handle(communicator.as_raw()));
        *count
    };
    // SAFETY: the communicator is borrowed, and nothing reads through the value.
    unsafe { ffi::MPI_Comm_set_attr(communicator.as_raw(), *KEY, ptr::without_provenance_mut(number)) };
    number
}

/// The communicator that has `number`, for one operation.
pub fn communicator(number: usize) -> ManuallyDrop<SimpleCommunicator> {
    let raw = live().1.get(&number).map(|handle| handle.0);
    let raw = raw.expect("a communicator was freed before the reverse sweep; make it outside the function");
    let system = [SimpleCommunicator::world(), SimpleCommunicator::self_comm()];
    let known = system.into_iter().find(|known| known.as_raw() == raw);
    // SAFETY: it is live, and is neither a system handle nor an inter-communicator. Its owner alone frees it.
    ManuallyDrop::new(known.unwrap_or_else(|| unsafe { SimpleCommunicator::from_raw(raw) }))
}

/// The status of a message of `bytes` bytes.
pub fn status(source: Rank, tag: Tag, bytes: usize) -> Status {
    let bytes = c_int::try_from(bytes).expect("MPI has counted them");
    // SAFETY: a status is a struct of integers.
    unsafe {
        let mut raw: ffi::MPI_Status = std::mem::zeroed();
        (raw.MPI_SOURCE, raw.MPI_TAG) = (source, tag);
        ffi::MPI_Status_set_elements(&raw mut raw, u8::equivalent_datatype().as_raw(), bytes);
        Status::from_raw(raw)
    }
}

/// The items in the `bytes` of a message.
pub fn unpack<T: Equivalence + Blank>(bytes: &[u8]) -> Vec<T> {
    let count = usize::try_from(status(0, 0, bytes.len()).count(T::equivalent_datatype()));
    let count = count.expect("a message holds items of another type than its receive takes");
    let mut items: Vec<_> = std::iter::repeat_with(T::blank).take(count).collect();
    if count > 0 {
        // SAFETY: the lengths agree, and the bytes go where a plain receive would put them.
        unsafe { SimpleCommunicator::self_comm().unpack_into(bytes, &mut items, 0) };
    }
    items
}

/// A send that owns its bytes. If it is dropped unfinished, they are leaked.
pub struct Sending(ManuallyDrop<Request<'static, [u8]>>, NonNull<[u8]>);

impl Sending {
    pub fn start(to: Process, tag: Tag, bytes: Vec<u8>) -> Self {
        let bytes = NonNull::from(Box::leak(bytes.into_boxed_slice()));
        // SAFETY: they stay allocated and unchanged until the request has finished.
        let request = to.immediate_send_with_tag(StaticScope, unsafe { bytes.as_ref() }, tag);
        Self(ManuallyDrop::new(request), bytes)
    }

    /// Gives the send back if it has not finished, and otherwise frees it.
    pub fn poll(self) -> Option<Self> {
        let unfinished = ManuallyDrop::into_inner(self.0).test().err();
        if unfinished.is_none() {
            // SAFETY: the bytes came from a box, and the request that borrowed them is gone.
            drop(unsafe { Box::from_raw(self.1.as_ptr()) });
        }
        unfinished.map(|request| Self(ManuallyDrop::new(request), self.1))
    }
}
