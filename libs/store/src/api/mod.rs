//! Apply, Get, List, Delete and Watch, written once for every kind of resource.

mod identity;
mod selector;
mod service;
mod watch;

use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::time::SystemTime;

use prost::Message;
use rackwright_mesh::{Caller, Role, status};
use rackwright_proto::meta::v1::{Effect, Metadata, Origin};
use rackwright_proto::{MAX_MESSAGE_BYTES, Named};
use tokio_util::sync::CancellationToken;
use tonic::Status;

pub use selector::Filter;
pub use watch::{Notice, NoticeStream};

use crate::{Collection, Edit, Error, Key, Record, Resource, Revision, Stored, Write};

const DEFAULT_PAGE: usize = 500;
/// Leaves room in a message for a status, and for the envelope of a reply.
const LARGEST_RESOURCE: usize = MAX_MESSAGE_BYTES - (512 << 10);

/// What it takes to read one kind of resource. A derived kind has only this.
pub trait View: Send + Sync + 'static {
    type Record: Resource;
    type Message: Named;

    /// The record as `reader` may see it. Its metadata is filled in afterwards.
    fn view(&self, record: &Self::Record, reader: Reader) -> Self::Message;

    /// Takes out of a view what admins and parts need, and a viewer must not see.
    fn conceal(_message: &mut Self::Message) {}
}

/// What it takes to apply and delete one kind of resource.
pub trait Kind: View {
    /// Fills in what a sender may leave out of the metadata.
    fn complete(_sent: &mut Self::Message) -> Result<(), Status> {
        Ok(())
    }

    /// Validates `sent` and makes the record that follows `current`. `metadata` is already settled,
    /// and `current` is `None` unless it has the same UID.
    fn admit(
        &self,
        metadata: Metadata,
        sent: &Self::Message,
        current: Option<&Self::Record>,
        now: SystemTime,
    ) -> Result<Self::Record, Status>;

    /// Refuses a caller who may apply and delete this kind, but not this record.
    fn check_caller(_caller: Caller, _record: &Self::Record) -> Result<(), Status> {
        Ok(())
    }

    /// Told of each Apply once it is stored, also if it changed nothing.
    fn applied(&self, _key: &Key) {}

    /// Whether two records ask for the same.
    fn same_spec(a: &Self::Record, b: &Self::Record) -> bool;

    /// Whether Delete only sets the delete time, and leaves the removal to a controller.
    const FINALIZED: bool = false;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// Whoever has just applied the resource.
    Author,
    Anyone,
}

/// The five verbs of one kind. [`crate::resource_service`] connects them to a generated server.
pub struct Verbs<K: View> {
    kind: Arc<K>,
    records: Collection<K::Record>,
    stop: CancellationToken,
}

impl<K: View> Verbs<K> {
    /// Watches end when `stop` is cancelled.
    pub fn new(kind: K, records: Collection<K::Record>, stop: CancellationToken) -> Self {
        Self { kind: Arc::new(kind), records, stop }
    }

    pub fn kind(&self) -> &K {
        &self.kind
    }

    pub fn records(&self) -> &Collection<K::Record> {
        &self.records
    }

    pub fn get(&self, key: &Key) -> Result<K::Message, Status> {
        self.records
            .get(key)
            .map(|stored| self.view(&stored))
            .ok_or_else(|| status::not_found(K::Record::KIND, key))
    }

    /// Turns what Get, List and Watch give into what `caller` may see.
    pub fn shown_to(&self, caller: Caller) -> fn(K::Message) -> K::Message {
        if caller != Caller::Certified(Role::Viewer) {
            return |message| message;
        }
        |mut message| {
            K::conceal(&mut message);
            message
        }
    }

    /// Changes a record that exists, for the methods beyond the five verbs.
    pub async fn edit(
        &self,
        key: &Key,
        mut change: impl FnMut(&mut K::Record) -> Result<(), Status>,
    ) -> Result<K::Message, Status> {
        self.edit_with(key, |record| change(record).map(|()| Vec::new())).await
    }

    /// Like [`Self::edit`], where `change` returns further writes for the same transaction.
    pub async fn edit_with(
        &self,
        key: &Key,
        mut change: impl FnMut(&mut K::Record) -> Result<Vec<Write>, Status>,
    ) -> Result<K::Message, Status> {
        loop {
            let current =
                self.records.get(key).ok_or_else(|| status::not_found(K::Record::KIND, key))?;
            let mut next = current.record.clone();
            let mut writes = change(&mut next)?;
            if next == current.record {
                return Ok(self.view(&current));
            }
            writes.insert(0, self.records.put(key.clone(), Some(current.revision), next.clone())?);
            match self.records.store().commit(writes).await {
                Ok(revision) => return Ok(view(&*self.kind, &next, revision, Reader::Anyone)),
                Err(Error::Conflict) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// One page, and the token of the next.
    pub fn list(
        &self,
        filter: &Filter,
        page_size: u32,
        page_token: &str,
    ) -> Result<(Vec<K::Message>, String), Status> {
        let after = match page_token.split_once('/') {
            Some((namespace, name)) => Some(Key::new(namespace, name)),
            None if page_token.is_empty() => None,
            None => return Err(status::invalid("page_token", "is not from a previous page")),
        };
        let page_size = if page_size == 0 { DEFAULT_PAGE } else { page_size as usize };
        let from = after.as_ref().map_or(Unbounded, Excluded);
        let found = self
            .records
            .scan(from, page_size + 1, |stored| filter.matches(stored.record.metadata()));

        let (mut page, mut bytes) = (Vec::new(), 0);
        for stored in found.iter().take(page_size) {
            let message = self.view(stored);
            bytes += message.encoded_len();
            if bytes > LARGEST_RESOURCE && !page.is_empty() {
                break;
            }
            page.push(message);
        }
        let token = if page.len() < found.len() {
            found[page.len() - 1].key.to_string()
        } else {
            String::new()
        };
        Ok((page, token))
    }

    fn view(&self, stored: &Stored<K::Record>) -> K::Message {
        view(&*self.kind, &stored.record, stored.revision, Reader::Anyone)
    }
}

impl<K: Kind> Verbs<K> {
    pub async fn apply(
        &self,
        caller: Caller,
        mut sent: K::Message,
        validate_only: bool,
    ) -> Result<(K::Message, Effect), Status> {
        K::complete(&mut sent)?;
        let claimed = sent.metadata().ok_or_else(|| status::invalid("metadata", "is required"))?;
        identity::check(claimed, caller)?;
        if sent.encoded_len() > LARGEST_RESOURCE {
            return Err(Status::invalid_argument("the resource is over the limit of 3.5 MiB"));
        }
        let (key, now) = (Key::of(claimed), SystemTime::now());
        let mut effect = Effect::Unspecified;
        let mut preview = None;
        let decide = |current: Option<&K::Record>| {
            let next;
            (next, effect) = self.admit(claimed, &sent, current, now)?;
            K::check_caller(caller, &next)?;
            if validate_only {
                preview = Some(next);
                return Ok(Edit::Keep);
            }
            Ok::<_, Status>(Edit::Put(next))
        };
        let stored = self.records.update(&key, decide).await?;
        let message = match (preview, stored) {
            (Some(record), _) => view(&*self.kind, &record, Revision::default(), Reader::Anyone),
            (None, Some(stored)) => {
                self.kind.applied(&key);
                view(&*self.kind, &stored.record, stored.revision, Reader::Author)
            }
            (None, None) => {
                return Err(Status::aborted(format!(
                    "{key} was deleted while it was being applied"
                )));
            }
        };
        Ok((message, effect))
    }

    fn admit(
        &self,
        claimed: &Metadata,
        sent: &K::Message,
        current: Option<&K::Record>,
        now: SystemTime,
    ) -> Result<(K::Record, Effect), Status> {
        let metadata = identity::settle(claimed, current.map(Resource::metadata), now)?;
        let current = current.filter(|current| current.metadata().uid == metadata.uid);
        let mut next = self.kind.admit(metadata, sent, current, now)?;
        let Some(current) = current else { return Ok((next, Effect::Created)) };

        let same_spec = K::same_spec(current, &next);
        if !same_spec && next.metadata().origin() == Origin::Direct {
            next.metadata_mut().generation += 1;
        }
        let unchanged = same_spec && current.metadata() == next.metadata();
        Ok((next, if unchanged { Effect::Unchanged } else { Effect::Updated }))
    }

    /// Returns whether the record is gone.
    pub async fn delete(
        &self,
        caller: Caller,
        key: &Key,
        uid: &str,
        origin: Origin,
        forget: bool,
    ) -> Result<bool, Status> {
        let decide = |current: Option<&K::Record>| {
            let current = current.ok_or_else(|| status::not_found(K::Record::KIND, key))?;
            K::check_caller(caller, current)?;
            identity::check_deletion(current.metadata(), uid, origin, caller)?;
            if forget || !K::FINALIZED {
                return Ok(Edit::Remove);
            }
            let mut next = current.clone();
            next.metadata_mut().delete_time.get_or_insert_with(|| SystemTime::now().into());
            Ok::<_, Status>(Edit::Put(next))
        };
        Ok(self.records.update(key, decide).await?.is_none())
    }
}

fn view<K: View>(kind: &K, record: &K::Record, revision: Revision, reader: Reader) -> K::Message {
    let mut message = kind.view(record, reader);
    *message.metadata_mut() = Metadata { revision: revision.0, ..record.metadata().clone() };
    message
}
