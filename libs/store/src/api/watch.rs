//! The Watch verb.

use std::collections::HashSet;
use std::iter;
use std::pin::Pin;
use std::sync::Arc;

use futures::Stream;
use rackwright_proto::Named;
use rackwright_proto::meta::v1::{Change, Cursor, Metadata};
use tonic::Status;

use super::{Filter, Reader, Verbs, View, view};
use crate::{Error, Event, Key, Resource, Revision};

/// One message of a watch, before it takes the type of its service.
pub struct Notice<M> {
    pub change: Change,
    pub resource: Option<M>,
    pub cursor: Option<Cursor>,
}

pub type NoticeStream<T> = Pin<Box<dyn Stream<Item = Result<T, Status>> + Send>>;

impl<K: View> Verbs<K> {
    pub fn watch<T: Send + 'static>(
        &self,
        filter: Filter,
        after: Option<Cursor>,
        wrap: impl Fn(Notice<K::Message>) -> T + Send + Sync + 'static,
    ) -> Result<NoticeStream<T>, Status> {
        let store_id = self.records.store().id().to_owned();
        let (existing, mut changes) = self.records.snapshot();
        let mut reader =
            Subscriber { kind: self.kind.clone(), filter, store_id, shown: HashSet::new() };
        let resuming = after.is_some();
        let backlog: Vec<_> = match after {
            None => existing.into_iter().map(Event::Put).collect(),
            Some(after) if after.store_id == reader.store_id => {
                let matching = existing
                    .iter()
                    .filter(|stored| reader.filter.matches(stored.record.metadata()));
                reader.shown = matching.map(|stored| stored.key.clone()).collect();
                changes = self.records.watch_after(Revision(after.revision));
                iter::from_fn(|| changes.try_next().transpose()).collect::<Result<_, _>>()?
            }
            Some(_) => return Err(Status::out_of_range("the cursor is from another store")),
        };
        let stop = self.stop.clone();

        Ok(Box::pin(async_stream::try_stream! {
            for event in backlog {
                if let Some(notice) = reader.notice(event, resuming) {
                    // A snapshot is in key order, so there is nowhere in it to resume from.
                    yield wrap(Notice { cursor: notice.cursor.filter(|_| resuming), ..notice });
                }
            }
            yield wrap(Notice { change: Change::Synced, resource: None, cursor: reader.cursor(changes.position()) });
            loop {
                let event = stop.run_until_cancelled(changes.next()).await.unwrap_or(Err(Error::Closed))?;
                if let Some(notice) = reader.notice(event, false) {
                    yield wrap(notice);
                }
            }
        }))
    }
}

struct Subscriber<K> {
    kind: Arc<K>,
    filter: Filter,
    store_id: String,
    /// What the reader holds, and so must be told about when it stops matching.
    shown: HashSet<Key>,
}

impl<K: View> Subscriber<K> {
    /// While `catching_up`, the reader may hold anything from its earlier watch.
    fn notice(&mut self, event: Event<K::Record>, catching_up: bool) -> Option<Notice<K::Message>> {
        let cursor = self.cursor(event.revision());
        if let Event::Put(stored) = &event
            && self.filter.matches(stored.record.metadata())
        {
            self.shown.insert(stored.key.clone());
            let resource = view(&*self.kind, &stored.record, stored.revision, Reader::Anyone);
            return Some(Notice { change: Change::Put, resource: Some(resource), cursor });
        }
        let Key { namespace, name } = event.key().clone();
        if !(self.shown.remove(event.key())
            || catching_up && self.filter.matches_key(&namespace, &name))
        {
            return None;
        }
        let mut resource = K::Message::default();
        *resource.metadata_mut() = Metadata { namespace, name, ..Metadata::default() };
        Some(Notice { change: Change::Removed, resource: Some(resource), cursor })
    }

    fn cursor(&self, revision: Revision) -> Option<Cursor> {
        Some(Cursor { store_id: self.store_id.clone(), revision: revision.0 })
    }
}
