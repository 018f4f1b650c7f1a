//! The records of one kind in memory, ordered by key and by revision.

use std::collections::{BTreeMap, HashMap};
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
    /// In key order. Most terms have one key, for which a set would take ten times the room.
    pub by_term: HashMap<String, Vec<Key>>,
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
        match event {
            Event::Put(stored) => tables.insert(stored),
            Event::Removed(key, revision) => {
                tables.remove(&key);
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
        let replaced = self.by_key.insert(stored.key.clone(), stored.clone());
        let before = replaced.map(|it| self.unlist(&it)).unwrap_or_default();
        self.index(&stored.key, &before, &stored.record.terms());
        self.by_revision.insert(stored.revision, stored);
    }

    fn remove(&mut self, key: &Key) {
        let before = self.by_key.remove(key).map(|it| self.unlist(&it)).unwrap_or_default();
        self.index(key, &before, &[]);
    }

    /// Returns the terms that it had.
    fn unlist(&mut self, stored: &Stored<T>) -> Vec<String> {
        self.by_revision.remove(&stored.revision);
        stored.record.terms()
    }

    fn index(&mut self, key: &Key, before: &[String], after: &[String]) {
        if before == after {
            return;
        }
        for term in before {
            let Some(keys) = self.by_term.get_mut(term) else { continue };
            if let Ok(place) = keys.binary_search(key) {
                keys.remove(place);
            }
            if keys.is_empty() {
                self.by_term.remove(term);
            }
        }
        for term in after {
            let keys = self.by_term.entry(term.clone()).or_insert_with(|| Vec::with_capacity(1));
            if let Err(place) = keys.binary_search(key) {
                keys.insert(place, key.clone());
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
