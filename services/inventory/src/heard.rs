//! Which records from Kubernetes are known to be current.
//!
//! None of this is stored, because a store may be a stale backup.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rackwright_store::Key;

#[derive(Default)]
pub struct Heard {
    /// Applied since this process started.
    hosts: Mutex<HashSet<Key>>,
    synced: AtomicBool,
}

impl Heard {
    /// Returns whether this is news.
    pub fn note(&self, host: &Key) -> bool {
        self.hosts.lock().insert(host.clone())
    }

    /// Returns whether this is news.
    pub fn note_sync(&self) -> bool {
        !self.synced.swap(true, Ordering::AcqRel)
    }

    pub fn is_synced(&self) -> bool {
        self.synced.load(Ordering::Acquire)
    }

    /// A host must have been sent itself, and so must every other that might own its machine.
    pub fn is_current(&self, host: &Key) -> bool {
        self.is_synced() && self.hosts.lock().contains(host)
    }
}
