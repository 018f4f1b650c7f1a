//! Who may use the provisioning network, under `--provisioning-limit`.
//!
//! A host saves that it wants a turn, is granted one here, and saves that it holds it before it
//! boots anything. So the records alone say who holds one after a restart. Among replicas the lead
//! keeps this queue, and saves each grant in the host's record.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroUsize;
use std::time::SystemTime;

use parking_lot::Mutex;
use rackwright_store::Key;

use crate::record::Turn;

pub struct Turns(Mutex<Queue>);

struct Queue {
    limit: usize,
    granted: HashSet<Key>,
    waiting: HashMap<Key, SystemTime>,
}

impl Turns {
    pub fn new(limit: NonZeroUsize, saved: impl Iterator<Item = (Key, Turn)>) -> Self {
        let mut queue =
            Queue { limit: limit.get(), granted: HashSet::new(), waiting: HashMap::new() };
        saved.for_each(|(host, turn)| queue.place(host, turn));
        queue.grant();
        Self(Mutex::new(queue))
    }

    pub fn is_granted(&self, host: &Key) -> bool {
        self.0.lock().granted.contains(host)
    }

    /// Takes note of what a host has saved, and returns the hosts whose turn has come.
    pub fn note(&self, host: &Key, turn: Turn) -> Vec<Key> {
        let mut queue = self.0.lock();
        queue.place(host.clone(), turn);
        queue.grant()
    }
}

impl Queue {
    fn place(&mut self, host: Key, turn: Turn) {
        self.granted.remove(&host);
        self.waiting.remove(&host);
        match turn {
            Turn::Unneeded => {}
            Turn::Wanted { since } => _ = self.waiting.insert(host, since),
            Turn::Held => _ = self.granted.insert(host),
        }
    }

    fn grant(&mut self) -> Vec<Key> {
        let mut newly = Vec::new();
        while self.granted.len() < self.limit
            && let Some((host, _)) = self.waiting.iter().min_by_key(|(host, since)| (*since, *host))
        {
            let host = host.clone();
            self.place(host.clone(), Turn::Held);
            newly.push(host);
        }
        newly
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key(name: &str) -> Key {
        Key::new("rack", name)
    }

    fn wanted(second: u64) -> Turn {
        Turn::Wanted { since: SystemTime::UNIX_EPOCH + Duration::from_secs(second) }
    }

    fn restored(limit: usize, saved: &[(&str, Turn)]) -> Turns {
        Turns::new(limit.try_into().unwrap(), saved.iter().map(|(name, turn)| (key(name), *turn)))
    }

    #[test]
    fn a_freed_turn_goes_to_the_longest_waiting() {
        let turns = restored(1, &[]);
        assert_eq!(turns.note(&key("a"), wanted(1)), [key("a")]);
        assert_eq!(turns.note(&key("b"), wanted(3)), []);
        assert_eq!(turns.note(&key("c"), wanted(2)), []);
        assert_eq!(turns.note(&key("a"), Turn::Held), []);
        assert_eq!(turns.note(&key("a"), Turn::Unneeded), [key("c")]);
        assert_eq!(["a", "b", "c"].map(|name| turns.is_granted(&key(name))), [false, false, true]);
    }

    #[test]
    fn holders_keep_their_turns_through_a_restart_even_over_a_lowered_limit() {
        let turns = restored(1, &[("a", wanted(1)), ("b", Turn::Held), ("c", Turn::Held)]);
        assert_eq!(["a", "b", "c"].map(|name| turns.is_granted(&key(name))), [false, true, true]);
        assert_eq!(turns.note(&key("b"), Turn::Unneeded), []);
        assert_eq!(turns.note(&key("c"), Turn::Unneeded), [key("a")]);
    }
}
