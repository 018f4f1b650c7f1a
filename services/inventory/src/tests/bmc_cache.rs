//! How a BMC's answers lag, for the models of all four loops.

use std::fmt::Display;

use rackwright_faults::{Cached, Reply, Trial};

/// It may go on showing what it last showed, but does not go back on that.
#[derive(Clone, Default)]
pub struct BmcCache<T> {
    shown: Option<T>,
}

impl<T: Clone + Default + PartialEq> BmcCache<T> {
    pub fn read(&mut self, trial: &Trial, step: impl Display, truth: T) -> Reply<T> {
        let mut cache = Cached::default();
        if let Some(shown) = self.shown.clone().filter(|shown| *shown != truth) {
            cache.read(&Trial::default(), "", shown);
        }
        let reply = cache.read(trial, step, truth);
        if let Reply::Came(shown) = &reply {
            self.shown = Some(shown.clone());
        }
        reply
    }
}
