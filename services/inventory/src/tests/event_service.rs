//! A BMC's subscriptions, as the Redfish client lets a plan have them.

use rackwright_bmc::Subscribed;
use rackwright_faults::{Effect, Reply, Trial};

use super::BmcCache;

#[derive(Default)]
pub struct EventService {
    pub trial: Trial,
    pub held: Vec<Subscribed>,
    cache: BmcCache<Vec<Subscribed>>,
    /// Whether the trial is told of what happens to a destination. By default it is.
    pub is_counted: Option<fn(&str) -> bool>,
}

impl EventService {
    pub fn holding(held: Vec<Subscribed>) -> Self {
        Self { held, ..Self::default() }
    }

    pub fn list(&mut self) -> Reply<Vec<Subscribed>> {
        self.cache.read(&self.trial, "list", self.held.clone())
    }

    /// The client looks for an equal one first, and so does its retry. It takes a BMC that does not
    /// list a new one to be broken, so only removals are slow to show.
    pub fn subscribe(&mut self, destination: &str) -> Reply<String> {
        self.cache = BmcCache::default();
        self.trial.clone().call("subscribe", || {
            if let Some(equal) = self.held.iter().find(|it| it.destination == destination) {
                return equal.id.clone();
            }
            // As many BMCs do, it gives a free ID out again.
            let is_free = |id: &String| self.held.iter().all(|it| it.id != *id);
            let id = (0..).map(|id: u32| id.to_string()).find(is_free).unwrap();
            self.note(Effect::Creation, destination);
            let (destination, context) = (destination.into(), String::new());
            self.held.push(Subscribed { id: id.clone(), destination, context });
            id
        })
    }

    pub fn unsubscribe(&mut self, id: &str) -> Reply<()> {
        self.trial.clone().call("unsubscribe", || {
            if let Some(index) = self.held.iter().position(|it| it.id == id) {
                let gone = self.held.remove(index);
                self.note(Effect::Deletion, &gone.destination);
            }
        })
    }

    pub fn destinations(&self) -> Vec<String> {
        self.held.iter().map(|it| it.destination.clone()).collect()
    }

    fn note(&self, effect: Effect, destination: &str) {
        if self.is_counted.is_none_or(|is_counted| is_counted(destination)) {
            self.trial.effect(effect, destination);
        }
    }
}
