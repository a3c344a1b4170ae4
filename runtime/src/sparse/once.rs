//! Lets a function run several times, but the code in it that the macro cannot see only once.

use std::any::Any;
use std::cell::RefCell;

/// What that code returned in the first pass, by type.
#[derive(Default)]
struct Log {
    lists: Vec<(Box<dyn Any>, usize)>,
    is_replaying: bool,
}

thread_local!(static LOG: RefCell<Log> = RefCell::default());

impl Log {
    /// The results of one type, and how many of them this pass has read.
    fn list<R: 'static>(&mut self) -> (&mut Vec<R>, &mut usize) {
        let at = self.lists.iter().position(|(list, _)| list.is::<Vec<R>>()).unwrap_or_else(|| {
            self.lists.push((Box::new(Vec::<R>::new()), 0));
            self.lists.len() - 1
        });
        let (list, read) = &mut self.lists[at];
        (list.downcast_mut().expect("it was found by its type"), read)
    }

    fn replay<R: Copy + 'static>(&mut self) -> R {
        let (list, read) = self.list();
        *read += 1;
        list[*read - 1]
    }
}

/// Runs `code` in the first pass, and gives what that returned in the others.
#[inline]
pub fn once<R: Copy + 'static>(code: impl FnOnce() -> R) -> R {
    LOG.with_borrow_mut(|log| log.is_replaying.then(|| log.replay())).unwrap_or_else(|| {
        let result = code();
        LOG.with_borrow_mut(|log| log.list().0.push(result));
        result
    })
}

/// The passes of one call. It holds the log of any call that this one is inside.
pub struct Logging(Log);

impl Logging {
    #[must_use]
    pub fn begin() -> Self {
        Self(LOG.take())
    }

    /// Starts another pass.
    pub fn rewind(&self) {
        LOG.with_borrow_mut(|log| {
            log.is_replaying = true;
            log.lists.iter_mut().for_each(|(_, read)| *read = 0);
        });
    }
}

impl Drop for Logging {
    fn drop(&mut self) {
        LOG.set(std::mem::take(&mut self.0));
    }
}
