//! MPI's operations, as derivatives make them, and the messages that carry those derivatives.
//!
//! Each operation returns a [`Link`]. That is plain data, so the tape and the log can hold it, and it is all that the
//! operation's tangent and adjoint need.

mod collective;
mod foreign;
mod mail;
mod requests;

pub use collective::{Route, collective, convey, losers};
pub use mail::{Call, gain, give, land, post, send};
pub use mpi::{collective::SystemOperation, traits::Communicator};
pub use requests::{Request, Requests, wait_any};

use crate::differentiable::{Differentiable, rebuilt_all};
use crate::floats::{Floats, Visitor};
use crate::real::{Real, cast};
use mpi::Rank;

/// The number of a communicator, and a rank in it.
pub type Peer = (usize, Rank);

/// A peer, and the label of the derivatives that go to it. Those that come from it have the opposite one.
pub type Link = (usize, Rank, i64);

/// The rank of a receive from any source.
const ANY_SOURCE: Rank = -1;

/// The tag of a receive that takes any.
pub const ANY_TAG: mpi::Tag = -1;

/// Methods, so that rustc finds their receivers behind any references.
pub mod peers {
    use super::{ANY_SOURCE, Peer, foreign, mail};
    use crate::tape::pool::Blank;
    use mpi::traits::{Buffer, Communicator, Destination, Equivalence, Root, Source};

    macro_rules! peers {
        ($($name:ident: $bound:ident, fn $method:ident($this:ident) = $communicator:expr, $rank:expr;)*) => {$(
            pub trait $name: $bound {
                fn $method(&$this) -> Peer {
                    (foreign::number($communicator), $rank)
                }
            }

            impl<T: $bound + ?Sized> $name for T {}
        )*};
    }

    peers! {
        AsTeam: Communicator, fn __team(self) = self, 0;
        AsRoot: Root, fn __root(self) = self.as_communicator(), self.root_rank();
        AsDestination: Destination, fn __destination(self) = self.as_communicator(), self.destination_rank();
        AsSource: Source, fn __source(self) = self.as_communicator(), self.source_rank().max(ANY_SOURCE);
    }

    pub trait AsItems: Buffer {
        /// What a receive of `T`s would make of it.
        fn __items<T: Equivalence + Blank>(&self) -> Vec<T> {
            foreign::unpack(&mail::packed(self))
        }
    }

    impl<T: Buffer + ?Sized> AsItems for T {}
}

struct EachFloat<F>(F);

impl<F: FnMut(f64) -> f64> Visitor for EachFloat<F> {
    fn float<T: Real>(&mut self, float: &mut T) {
        *float = cast(self.0(cast(*float)));
    }
}

/// Derivatives travel as `f64`s, whatever holds them.
fn floats_of<T: Differentiable>(items: &[T]) -> Vec<f64> {
    let mut floats = Vec::with_capacity(items.len() + 1);
    rebuilt_all::<false, _>(items).walk(&mut EachFloat(|float| *floats.push_mut(float)));
    floats
}

fn add_floats<T: Floats>(items: &mut [T], terms: &[f64]) {
    let mut terms = terms.iter();
    items.walk(&mut EachFloat(|float| float + terms.next().expect("both sides have the same type")));
}
