//! The records of one kind in memory, ordered by key and by revision.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard};
use tokio::sync::watch;

use crate::batch::Head;
use crate::{Error, Key, Record, Revision, Stored};

/// A watcher that falls further behind than this many removals has to start again.
pub(crate) const REMOVALS_KEPT: usize = 16_384;

#[derive(Debug)]
pub enum Event<T> {
    Put(Arc<Stored<T>>),
    Removed(Key, Revision),
}

impl<T> Event<T> {
    pub fn key(&self) -> &Key {
        match self {
            Self::Put(stored) => &stored.key,
            Self::Removed(key, _) => key,
        }
    }

    pub fn revision(&self) -> Revision {
        match self {
            Self::Put(stored) => stored.revision,
            Self::Removed(_, revision) => *revision,
        }
    }
}

pub(crate) struct Mirror<T> {
    tables: RwLock<Tables<T>>,
    pub changed: watch::Sender<()>,
}

pub(crate) struct Tables<T> {
    pub by_key: BTreeMap<Key, Arc<Stored<T>>>,
    pub by_term: HashMap<String, BTreeSet<Key>>,
    /// Only the latest write of each record, so a watcher needs a revision and no queue.
    by_revision: BTreeMap<Revision, Arc<Stored<T>>>,
    removals: BTreeMap<Revision, Key>,
    /// Removals up to here are forgotten.
    floor: Revision,
    pub head: Revision,
}

impl<T: Record> Mirror<T> {
    pub fn new(records: Vec<Stored<T>>, head: Head) -> Self {
        let mut tables = Tables {
            by_key: BTreeMap::new(),
            by_term: HashMap::new(),
            by_revision: BTreeMap::new(),
            removals: BTreeMap::new(),
            floor: head.last_removal,
            head: head.revision,
        };
        for stored in records {
            tables.insert(Arc::new(stored));
        }
        Self { tables: RwLock::new(tables), changed: watch::Sender::new(()) }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Tables<T>> {
        self.tables.read()
    }

    pub fn apply(&self, event: Event<T>) {
        let mut tables = self.tables.write();
        tables.head = event.revision();
        tables.remove(event.key());
        match event {
            Event::Put(stored) => tables.insert(stored),
            Event::Removed(key, revision) => {
                tables.removals.insert(revision, key);
                if tables.removals.len() > REMOVALS_KEPT
                    && let Some((oldest, _)) = tables.removals.pop_first()
                {
                    tables.floor = oldest;
                }
            }
        }
        drop(tables);
        self.changed.send_replace(());
    }
}

impl<T: Record> Tables<T> {
    fn insert(&mut self, stored: Arc<Stored<T>>) {
        for term in stored.record.terms() {
            self.by_term.entry(term).or_default().insert(stored.key.clone());
        }
        self.by_revision.insert(stored.revision, stored.clone());
        self.by_key.insert(stored.key.clone(), stored);
    }

    fn remove(&mut self, key: &Key) {
        let Some(stored) = self.by_key.remove(key) else { return };
        self.by_revision.remove(&stored.revision);
        for term in stored.record.terms() {
            if self.by_term.get_mut(&term).is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                self.by_term.remove(&term);
            }
        }
    }

    /// The first change after `revision`.
    pub fn after(&self, revision: Revision) -> Result<Option<Event<T>>, Error> {
        if revision < self.floor || revision > self.head {
            return Err(Error::Expired);
        }
        let later = (Excluded(revision), Unbounded);
        let put =
            self.by_revision.range(later).next().map(|(_, stored)| Event::Put(stored.clone()));
        let removal =
            self.removals.range(later).next().map(|(at, key)| Event::Removed(key.clone(), *at));
        Ok(put.into_iter().chain(removal).min_by_key(Event::revision))
    }
}
