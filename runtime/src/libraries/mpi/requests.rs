//! Stand-ins for the requests of the `mpi` crate, with the same methods.
//!
//! A request is the ticket of a receive, so that any collection of them is plain data. A send is buffered, and has zero.

use super::{ANY_SOURCE, ANY_TAG, foreign, mail};
use mpi::point_to_point::Status;

fn status(request: usize) -> Option<Status> {
    if request == 0 { Some(foreign::status(ANY_SOURCE, ANY_TAG, 0)) } else { mail::test(request) }
}

pub trait Request: Sized {
    fn wait(self) -> Status;

    fn wait_without_status(self) {
        self.wait();
    }

    fn test(self) -> Result<Status, Self>;
}

impl Request for usize {
    fn wait(self) -> Status {
        mail::spin(|| status(self))
    }

    fn test(self) -> Result<Status, Self> {
        status(self).ok_or(self)
    }
}

pub fn wait_any(requests: &mut Vec<usize>) -> Option<(usize, Status)> {
    let first = || requests.iter().enumerate().find_map(|(index, &request)| Some((index, status(request)?)));
    let finished = (!requests.is_empty()).then(|| mail::spin(first))?;
    requests.remove(finished.0);
    Some(finished)
}

type Finished = (usize, Status, &'static ());

/// The collection of a `multiple_scope`.
#[derive(Default)]
pub struct Requests {
    added: usize,
    open: Vec<(usize, usize)>,
}

impl Requests {
    pub fn add(&mut self, request: usize) -> usize {
        self.open.push((self.added, request));
        self.added += 1;
        self.added - 1
    }

    #[must_use]
    pub fn incomplete(&self) -> usize {
        self.open.len()
    }

    pub fn test_any(&mut self) -> Option<Finished> {
        let mut open = self.open.iter().enumerate();
        let (position, status) =
            open.find_map(|(position, &(_, request))| Some((position, status(request)?)))?;
        Some((self.open.remove(position).0, status, &()))
    }

    pub fn wait_any(&mut self) -> Option<Finished> {
        (!self.open.is_empty()).then(|| mail::spin(|| self.test_any()))
    }

    pub fn wait_some(&mut self, finished: &mut Vec<Finished>) {
        *finished = std::iter::successors(self.wait_any(), |_| self.test_any()).collect();
    }

    pub fn wait_all(&mut self, finished: &mut Vec<Finished>) {
        *finished = self.open.drain(..).map(|(index, request)| (index, request.wait(), &())).collect();
    }
}
