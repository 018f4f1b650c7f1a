//! Which agents are connected, and waking them when their orders change.

use std::collections::HashMap;
use std::time::SystemTime;

use parking_lot::Mutex;
use rackwright_store::Key;
use tokio::sync::watch;

#[derive(Default)]
pub struct Agents(Mutex<HashMap<Key, Line>>);

struct Line {
    changed: watch::Sender<()>,
    last_left: Option<SystemTime>,
    has_reported: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    Connected,
    /// Since then, or since before this process started.
    Away(Option<SystemTime>),
}

impl Agents {
    /// The agent counts as connected while it holds the receiver.
    pub fn connect(&self, node: &Key) -> watch::Receiver<()> {
        let new = || Line { changed: watch::Sender::new(()), last_left: None, has_reported: false };
        let mut lines = self.0.lock();
        let line = lines.entry(node.clone()).or_insert_with(new);
        line.has_reported = false;
        line.changed.subscribe()
    }

    /// Returns whether it is the first since the agent connected.
    pub fn note_report(&self, node: &Key) -> bool {
        let mut lines = self.0.lock();
        lines.get_mut(node).is_some_and(|line| !std::mem::replace(&mut line.has_reported, true))
    }

    /// A report from before the present connection may be from before a reboot.
    pub fn has_reported(&self, node: &Key) -> bool {
        let lines = self.0.lock();
        lines.get(node).is_some_and(|line| line.has_reported && line.changed.receiver_count() > 0)
    }

    pub fn note_departure(&self, node: &Key) {
        if let Some(line) = self.0.lock().get_mut(node) {
            line.last_left = Some(SystemTime::now());
        }
    }

    pub fn presence(&self, node: &Key) -> Presence {
        match self.0.lock().get(node) {
            Some(line) if line.changed.receiver_count() > 0 => Presence::Connected,
            line => Presence::Away(line.and_then(|line| line.last_left)),
        }
    }

    pub fn orders_changed(&self, node: &Key) {
        if let Some(line) = self.0.lock().get(node) {
            line.changed.send_replace(());
        }
    }

    pub fn orders_changed_for_all(&self) {
        self.0.lock().values().for_each(|line| line.changed.send_replace(()));
    }

    /// Ends the node's streams.
    pub fn disconnect(&self, node: &Key) {
        self.0.lock().remove(node);
    }
}
