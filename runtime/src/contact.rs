//! The check, at compile time, that no active value leaves through one annotated function and comes back
//! through another.
//!
//! Functions may call each other in a cycle, which constants may not, so the calls are followed to a fixed depth.

use crate::link::{Key, Link};
use core::marker::PhantomData;

/// The function hands an active value to unseen code.
pub const LEAKS: u8 = 1;

/// The function's outputs depend on what unseen code returns.
pub const LISTENS: u8 = 2;

/// The function runs unseen code, and so must not run twice.
pub const ACTS: u8 = 4;

/// What a function and its callees do.
pub trait Contact {
    const BITS: u8;
}

/// Implemented by each handle.
pub trait Deals {
    type Within<D: Depth>: Contact;
}

/// A number of calls.
pub trait Depth {
    type Of<Handle: Deals>: Contact;
}

impl Contact for () {
    const BITS: u8 = 0;
}

impl Depth for () {
    type Of<Handle: Deals> = ();
}

pub struct Deeper<D>(PhantomData<D>);

impl<D: Depth> Depth for Deeper<D> {
    type Of<Handle: Deals> = Handle::Within<D>;
}

type Four<D> = Deeper<Deeper<Deeper<Deeper<D>>>>;

/// Sixteen calls.
pub type FullDepth = Four<Four<Four<Four<()>>>>;

/// What the function of `KEY` does, within `D` calls.
#[must_use]
pub const fn contact<const KEY: u128, D: Depth, Handle: Deals>() -> u8
where
    Key<KEY>: Link<Handle>,
{
    <D::Of<Handle>>::BITS
}

/// Fails if a call that does `now` comes after calls that did `before`.
#[track_caller]
pub const fn check_contact(before: u8, now: u8) {
    assert!(
        before & LEAKS == 0 || now & LISTENS == 0,
        "this call could return an active value that an earlier call handed to unseen code; wrap that value in `stop_gradient`"
    );
}
