//! A service's records, in SQLite for one process or in PostgreSQL for replicas.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use rackwright_mesh::Api;
use tokio::sync::{Mutex, Notify, mpsc, oneshot};
use tokio::time::{sleep, timeout};

use crate::admin::reseal::Place;
use crate::batch::RowChange;
use crate::postgres::{self, Postgres};
use crate::sqlite::Sqlite;
use crate::writer::{BATCH, Backend, Publish, Transaction, Writer};
use crate::{Collection, Error, Leases, Record, Revision, Share, StoreKey};

/// Notifications can be lost, and a write whose reply was lost has to be found.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const TIDY_EVERY: Duration = Duration::from_mins(10);

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    id: String,
    key: StoreKey,
    is_in_doubt: Arc<AtomicBool>,
    leases: Option<Leases>,
    writer: Arc<Mutex<Writer>>,
    queue: mpsc::Sender<Transaction>,
}

/// One change for [`Store::commit`], made by a [`Collection`].
pub struct Write {
    pub(crate) row: RowChange,
    pub(crate) publish: Publish,
}

impl Store {
    /// Opens or creates the store in `directory`, which one process may use at a time.
    pub async fn open(directory: &Path, key_file: &Path) -> Result<Self, Error> {
        let sqlite = Sqlite::open(directory, key_file).await?;
        let (id, key) = (sqlite.id.clone(), StoreKey::open(key_file)?);
        let store = Self::start(id, Backend::Sqlite(sqlite), key, None);
        store.follow_key_file(Place::Directory(directory.into()));
        Ok(store)
    }

    /// Opens or creates the store that the replicas of a service share. Unless they divide its
    /// work, only the one with the lead may.
    pub async fn open_shared(leases: &Leases, key: StoreKey) -> Result<Self, Error> {
        leases.tell_keys(&key);
        let postgres = Postgres::open(leases).await?;
        let (id, backend) = (postgres.id.clone(), Backend::Postgres(postgres, leases.clone()));
        let store = Self::start(id, backend, key, Some(leases.clone()));
        tokio::spawn(follow(Arc::downgrade(&store.0), leases.clone()));
        store.follow_key_file(Place::Database(leases.database().clone(), leases.service().into()));
        Ok(store)
    }

    pub(crate) fn start(
        id: String,
        backend: Backend,
        key: StoreKey,
        leases: Option<Leases>,
    ) -> Self {
        let (writer, (queue, waiting)) = (Writer::new(backend, key.clone()), mpsc::channel(BATCH));
        let (is_in_doubt, writer) = (writer.is_in_doubt.clone(), Arc::new(Mutex::new(writer)));
        tokio::spawn(Writer::run(writer.clone(), waiting));
        Self(Arc::new(Shared { id, key, is_in_doubt, leases, writer, queue }))
    }

    fn follow_key_file(&self, place: Place) {
        let (store, leases) = (Arc::downgrade(&self.0), self.0.leases.clone());
        let is_open = move || {
            store.upgrade().is_some_and(|it| it.leases.as_ref().is_none_or(Leases::is_live))
        };
        tokio::spawn(place.follow(self.0.key.clone(), leases, is_open));
    }

    /// Differs between a store and the one that replaces it after a loss.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// `None` for a store that one process has to itself.
    pub fn leases(&self) -> Option<&Leases> {
        self.0.leases.as_ref()
    }

    /// Whether this process may act on the share at this moment.
    pub fn holds(&self, share: &Share) -> bool {
        self.leases().is_none_or(|leases| leases.holds(share))
    }

    /// The records of one kind, loaded on first use.
    pub async fn collection<T: Record>(&self) -> Result<Collection<T>, Error> {
        Ok(Collection::new(self.clone(), self.0.writer.lock().await.mirror().await?))
    }

    /// Makes all of the writes durable, or none, and returns the revision of the first.
    pub async fn commit(&self, writes: impl IntoIterator<Item = Write>) -> Result<Revision, Error> {
        let (rows, publishers) = writes.into_iter().map(|write| (write.row, write.publish)).unzip();
        let (reply, outcome) = oneshot::channel();
        let transaction = Transaction { rows, publishers, reply };
        self.0.queue.send(transaction).await.map_err(|_| Error::Closed)?;
        outcome.await.map_err(|_| Error::Closed)?
    }

    /// Brings memory up to date with all that any replica had written when it was called.
    pub async fn refresh(&self) -> Result<(), Error> {
        if self.leases().is_some() { self.commit([]).await.map(drop) } else { Ok(()) }
    }

    /// Finds out what became of a write that got no answer, if there was one.
    pub(crate) async fn settle(&self) -> Result<(), Error> {
        if self.0.is_in_doubt.load(Ordering::SeqCst) { self.refresh().await } else { Ok(()) }
    }

    /// Has each call see every write that was acknowledged before it, or else fail. From stale
    /// memory, an Apply could be taken for one that changes nothing.
    pub fn guard(&self, api: Api) -> Api {
        let Some(leases) = self.leases().cloned() else { return api };
        let store = self.clone();
        api.after(move || {
            let (store, leases) = (store.clone(), leases.clone());
            Box::pin(async move {
                match leases.is_divided() {
                    true => Ok(store.refresh().await?),
                    false if leases.holds(&Share::lead()) => Ok(store.settle().await?),
                    false => Err(Error::NoLease.into()),
                }
            })
        })
    }

    pub(crate) fn key(&self) -> &StoreKey {
        &self.0.key
    }
}

/// Takes in what others write, until the store is dropped.
async fn follow(store: Weak<Shared>, leases: Leases) {
    let written = Notify::new();
    let refreshing = async {
        while let Some(store) = store.upgrade().map(Store) {
            // The leases tell of a database that is away.
            let _ = store.refresh().await;
            drop(store);
            let _ = timeout(LOOK_EVERY, written.notified()).await;
        }
    };
    let listening = async {
        loop {
            if leases.is_divided() {
                let _ = postgres::listen(&leases, || written.notify_one()).await;
            }
            sleep(LOOK_EVERY).await;
        }
    };
    let tidying = async {
        loop {
            sleep(TIDY_EVERY).await;
            if let Err(error) = postgres::forget_old_removals(&leases).await {
                tracing::warn!(%error, "cannot remove the traces of removed records");
            }
        }
    };
    tokio::select! {
        () = refreshing => {}
        _ = listening => {}
        _ = tidying => {}
    }
}
