//! Reading, writing and watching the records of one kind.

use std::ops::Bound::{self, Unbounded};
use std::sync::Arc;

use rackwright_mesh::TraceParent;
use tokio::sync::watch;

use crate::batch::RowChange;
use crate::mirror::Mirror;
use crate::{Error, Event, Key, Record, Revision, Store, Stored, Write};

#[derive(Clone)]
pub struct Collection<T> {
    store: Store,
    mirror: Arc<Mirror<T>>,
}

/// What [`Collection::update`] should do with a record.
pub enum Edit<T> {
    Keep,
    Put(T),
    Remove,
}

impl<T: Record> Collection<T> {
    pub(crate) fn new(store: Store, mirror: Arc<Mirror<T>>) -> Self {
        Self { store, mirror }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Stored<T>>> {
        self.mirror.read().by_key.get(key).cloned()
    }

    /// The records that have `term` among their [`Record::terms`].
    pub fn find(&self, term: &str) -> Vec<Arc<Stored<T>>> {
        let tables = self.mirror.read();
        let keys = tables.by_term.get(term).into_iter().flatten();
        keys.filter_map(|key| tables.by_key.get(key).cloned()).collect()
    }

    /// Up to `limit` of the records that `wanted` accepts, in key order.
    pub fn scan(
        &self,
        from: Bound<&Key>,
        limit: usize,
        wanted: impl Fn(&Stored<T>) -> bool,
    ) -> Vec<Arc<Stored<T>>> {
        let tables = self.mirror.read();
        let records = tables.by_key.range((from, Unbounded)).map(|(_, stored)| stored);
        records.filter(|stored| wanted(stored)).take(limit).cloned().collect()
    }

    /// Every record, and a watch that starts right after them.
    pub fn snapshot(&self) -> (Vec<Arc<Stored<T>>>, Watch<T>) {
        let tables = self.mirror.read();
        (tables.by_key.values().cloned().collect(), self.watch_after(tables.head))
    }

    /// Tells that something changed, and not what.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.mirror.changed.subscribe()
    }

    pub fn watch_after(&self, revision: Revision) -> Watch<T> {
        Watch { mirror: self.mirror.clone(), changed: self.changes(), position: revision }
    }

    /// A write that replaces revision `expected`, or with `None` creates the record.
    pub fn put(&self, key: Key, expected: Option<Revision>, record: T) -> Result<Write, Error> {
        let sealed = Some(self.store.key().seal(&key, &record)?);
        let cause = TraceParent::current();
        let row = RowChange { kind: T::KIND, key: key.clone(), expected, sealed };
        Ok(self
            .write(row, |revision| Event::Put(Arc::new(Stored { key, revision, record, cause }))))
    }

    /// A write that removes revision `expected`.
    pub fn remove(&self, key: Key, expected: Revision) -> Write {
        let row =
            RowChange { kind: T::KIND, key: key.clone(), expected: Some(expected), sealed: None };
        self.write(row, |revision| Event::Removed(key, revision))
    }

    fn write(
        &self,
        row: RowChange,
        event: impl FnOnce(Revision) -> Event<T> + Send + 'static,
    ) -> Write {
        let mirror = self.mirror.clone();
        Write { row, publish: Box::new(move |revision| mirror.apply(event(revision))) }
    }

    /// Reads, decides and writes, again after each conflict. Returns the record as it then stands.
    /// Putting an equal record writes nothing.
    pub async fn update<E: From<Error>>(
        &self,
        key: &Key,
        mut decide: impl FnMut(Option<&T>) -> Result<Edit<T>, E>,
    ) -> Result<Option<Arc<Stored<T>>>, E> {
        loop {
            self.store.settle().await?;
            let current = self.get(key);
            let record = current.as_ref().map(|stored| &stored.record);
            let revision = current.as_ref().map(|stored| stored.revision);
            let write = match (decide(record)?, revision) {
                (Edit::Put(next), _) if Some(&next) != record => {
                    self.put(key.clone(), revision, next)?
                }
                (Edit::Remove, Some(revision)) => self.remove(key.clone(), revision),
                _ => return Ok(current),
            };
            match self.store.commit([write]).await {
                Ok(_) => return Ok(self.get(key)),
                Err(Error::Conflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// Follows a collection. It skips the states of a record that were replaced before it looked.
pub struct Watch<T> {
    mirror: Arc<Mirror<T>>,
    changed: watch::Receiver<()>,
    position: Revision,
}

impl<T: Record> Watch<T> {
    pub fn position(&self) -> Revision {
        self.position
    }

    /// The next change, if there is one already.
    pub fn try_next(&mut self) -> Result<Option<Event<T>>, Error> {
        let event = self.mirror.read().after(self.position)?;
        self.position = event.as_ref().map_or(self.position, Event::revision);
        Ok(event)
    }

    /// Waits for the next change. Safe to cancel.
    pub async fn next(&mut self) -> Result<Event<T>, Error> {
        loop {
            if let Some(event) = self.try_next()? {
                return Ok(event);
            }
            self.changed.changed().await.map_err(|_| Error::Closed)?;
        }
    }
}
