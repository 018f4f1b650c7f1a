//! What a service has been told of each object, where several reconciles may tell it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rackwright_store::Key;

/// Each entry has a lock, which is held while its object is sent.
#[derive(Default)]
pub struct Ledger<T>(Mutex<HashMap<Key, Arc<tokio::sync::Mutex<T>>>>);

impl<T: Default> Ledger<T> {
    pub fn knows(&self, key: &Key) -> bool {
        self.0.lock().contains_key(key)
    }

    pub fn entry(&self, key: &Key) -> Arc<tokio::sync::Mutex<T>> {
        self.0.lock().entry(key.clone()).or_default().clone()
    }

    pub fn remove_if(&self, key: &Key, unused: impl FnOnce() -> bool) {
        let mut entries = self.0.lock();
        if entries.get(key).is_some_and(|entry| Arc::strong_count(entry) == 1) && unused() {
            entries.remove(key);
        }
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
