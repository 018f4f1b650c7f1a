//! Which version of each object stands, when lists, events and replies come in any order.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use kube::runtime::watcher::Event;
use rackwright_store::Key;

use super::Cached;
use crate::cluster::Object;

pub struct Tables<K> {
    pub objects: HashMap<Key, Arc<K>>,
    pub referrers: HashMap<Key, BTreeSet<Key>>,
    listing: Option<Listing<K>>,
    pub lists_read: u64,
    /// The last version that the watch has shown.
    watched_version: Option<u128>,
}

/// A list that is being read, and the writes since it began, which it may lack.
struct Listing<K> {
    objects: HashMap<Key, Arc<K>>,
    written: Vec<Arc<K>>,
}

impl<K> Default for Tables<K> {
    fn default() -> Self {
        let (objects, referrers) = Default::default();
        Self { objects, referrers, listing: None, lists_read: 0, watched_version: None }
    }
}

impl<K: Cached> Tables<K> {
    /// Returns the versions that came and went.
    pub fn take(&mut self, event: Event<K>) -> Vec<Arc<K>> {
        if let Event::Apply(object) | Event::Delete(object) = &event {
            self.watched_version = version(object);
        }
        match event {
            Event::Init => {
                self.listing = Some(Listing { objects: HashMap::new(), written: Vec::new() });
                Vec::new()
            }
            Event::InitApply(object) => {
                if let Some(listing) = &mut self.listing {
                    listing.objects.insert(object.key(), trimmed(object));
                }
                Vec::new()
            }
            Event::InitDone => self.finish_listing(),
            Event::Apply(object) => {
                let object = trimmed(object);
                if self.objects.get(&object.key()).is_some_and(|kept| follows(&**kept, &*object)) {
                    return vec![object];
                }
                match self.insert(object.clone()) {
                    Some(earlier) if !object.is_news(&earlier) => Vec::new(),
                    earlier => earlier.into_iter().chain([object]).collect(),
                }
            }
            Event::Delete(object) => self.remove(&object.key()).into_iter().collect(),
        }
    }

    pub fn wrote(&mut self, object: K) {
        let object = trimmed(object);
        if let Some(listing) = &mut self.listing {
            listing.written.push(object.clone());
        }
        self.advance(object);
    }

    /// A watch or a list that is ahead of the reply knows better: the object may be gone again.
    pub fn made(&mut self, object: K, lists_read: u64) {
        if self.lists_read == lists_read && version(&object) > self.watched_version {
            self.insert(trimmed(object));
        }
    }

    fn insert(&mut self, object: Arc<K>) -> Option<Arc<K>> {
        let key = object.key();
        let replaced = self.remove(&key);
        for reference in object.references() {
            self.referrers.entry(reference).or_default().insert(key.clone());
        }
        self.objects.insert(key, object);
        replaced
    }

    fn remove(&mut self, key: &Key) -> Option<Arc<K>> {
        let object = self.objects.remove(key)?;
        for reference in object.references() {
            let referrers = self.referrers.get_mut(&reference);
            if referrers.is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                self.referrers.remove(&reference);
            }
        }
        Some(object)
    }

    fn advance(&mut self, object: Arc<K>) {
        if self.objects.get(&object.key()).is_some_and(|kept| follows(&*object, &**kept)) {
            self.insert(object);
        }
    }

    fn finish_listing(&mut self) -> Vec<Arc<K>> {
        let Some(listing) = self.listing.take() else { return Vec::new() };
        let mut touched: Vec<_> = self.objects.drain().map(|(_, object)| object).collect();
        self.referrers.clear();
        self.lists_read += 1;
        for object in listing.objects.into_values() {
            touched.push(object.clone());
            self.insert(object);
        }
        listing.written.into_iter().for_each(|object| self.advance(object));
        touched
    }
}

fn trimmed<K: Cached>(mut object: K) -> Arc<K> {
    object.trim();
    Arc::new(object)
}

/// Versions of one kind are growing integers.
pub fn version<K: Object>(object: &K) -> Option<u128> {
    object.meta().resource_version.as_ref()?.parse().ok()
}

/// Whether `later` is a later version of the same object.
fn follows<K: Cached>(later: &K, earlier: &K) -> bool {
    later.meta().uid == earlier.meta().uid && version(later) > version(earlier)
}
