//! Views of the outside that can fall behind.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use crate::{Fault, Point, Reply, Trial};

/// A watch that has lost an event is broken. It takes this long to notice that and list again.
const RELIST_AFTER: Duration = Duration::from_secs(30);

/// Something that is read on demand, through a cache that may answer with the value before.
#[derive(Clone, Debug, Default)]
pub struct Cached<T> {
    last: Option<T>,
    before: Option<T>,
}

impl<T: Clone + PartialEq> Cached<T> {
    /// A [`Point::Read`].
    pub fn read(&mut self, trial: &Trial, step: impl Display, truth: T) -> Reply<T> {
        if self.last.as_ref() != Some(&truth) {
            self.before = self.last.replace(truth.clone());
        }
        let fault = trial.at(Point::Read, step);
        let stale = self.before.clone().filter(|_| fault == Some(Fault::StaleRead));
        Reply::after(fault, stale.unwrap_or(truth))
    }
}

/// Something that is followed by a watch. After a dropped event it stays as it was, until the next
/// change or the next list.
#[derive(Clone, Debug, Default)]
pub struct Watched<T> {
    seen: T,
    sent: T,
    relist_at: Option<SystemTime>,
}

impl<T: Clone + PartialEq> Watched<T> {
    /// A [`Point::Event`] if `truth` has changed. Returns whether the view has.
    pub fn follow(
        &mut self,
        trial: &Trial,
        what: impl Display,
        truth: &T,
        now: SystemTime,
    ) -> bool {
        if *truth != self.sent {
            self.sent.clone_from(truth);
            self.relist_at = trial.at(Point::Event, what).map(|_| now + RELIST_AFTER);
        }
        self.relist_at.take_if(|at| *at <= now);
        let is_news = self.relist_at.is_none() && self.seen != self.sent;
        if is_news {
            self.seen.clone_from(&self.sent);
        }
        is_news
    }

    /// What a service that has just started sees.
    pub fn list(&mut self, truth: &T) {
        *self = Self { seen: truth.clone(), sent: truth.clone(), relist_at: None };
    }

    pub fn seen(&self) -> &T {
        &self.seen
    }

    /// A world whose clock leaps must stop here.
    pub fn relist_at(&self) -> Option<SystemTime> {
        self.relist_at
    }
}
