//! A service's database, and the one task that writes to it.

use std::any::Any;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use rackwright_mesh::TraceParent;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::batch::RowChange;
use crate::mirror::Mirror;
use crate::sqlite::Sqlite;
use crate::{Collection, Error, Record, Revision, StoreKey, Stored};

/// Transactions that wait at the same time share one sync, up to this many.
const BATCH: usize = 256;

#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    id: String,
    key: StoreKey,
    database: Arc<Mutex<Sqlite>>,
    queue: mpsc::Sender<Transaction>,
    mirrors: Mutex<HashMap<&'static str, Arc<dyn Any + Send + Sync>>>,
}

/// One change for [`Store::commit`], made by a [`Collection`].
pub struct Write {
    pub(crate) row: RowChange,
    pub(crate) publish: Publish,
}

type Publish = Box<dyn FnOnce(Revision) + Send>;

struct Transaction {
    rows: Vec<RowChange>,
    publishers: Vec<Publish>,
    reply: oneshot::Sender<Result<Revision, Error>>,
}

impl Store {
    /// Opens or creates the store in `directory`, which one process may use at a time.
    pub async fn open(directory: &Path, key_file: &Path) -> Result<Self, Error> {
        let database = Sqlite::open(directory).await?;
        let key = StoreKey::open(key_file)?;
        let id = database.id.clone();
        let database = Arc::new(Mutex::new(database));
        let (queue, waiting) = mpsc::channel(BATCH);
        tokio::spawn(write_batches(database.clone(), waiting));
        Ok(Self(Arc::new(Shared { id, key, database, queue, mirrors: Mutex::default() })))
    }

    /// Differs between a store and the one that replaces it after a loss.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The records of one kind, loaded on first use.
    pub async fn collection<T: Record>(&self) -> Result<Collection<T>, Error> {
        let mut mirrors = self.0.mirrors.lock().await;
        if let Some(Ok(mirror)) = mirrors.get(T::KIND).cloned().map(Arc::downcast) {
            return Ok(Collection::new(self.clone(), mirror));
        }
        let mut database = self.0.database.lock().await;
        let rows = database.load(T::KIND).await?.into_iter().map(|(key, revision, mut sealed)| {
            let record = self.0.key.unseal(&key, &mut sealed)?;
            Ok(Stored { key, revision, record, cause: TraceParent::default() })
        });
        let mirror = Arc::new(Mirror::<T>::new(rows.collect::<Result<_, Error>>()?, database.head));
        mirrors.insert(T::KIND, mirror.clone());
        Ok(Collection::new(self.clone(), mirror))
    }

    /// Makes all of the writes durable, or none, and returns the revision of the first.
    pub async fn commit(&self, writes: impl IntoIterator<Item = Write>) -> Result<Revision, Error> {
        let (rows, publishers) = writes.into_iter().map(|write| (write.row, write.publish)).unzip();
        let (reply, outcome) = oneshot::channel();
        self.0
            .queue
            .send(Transaction { rows, publishers, reply })
            .await
            .map_err(|_| Error::Closed)?;
        outcome.await.map_err(|_| Error::Closed)?
    }

    pub(crate) fn key(&self) -> &StoreKey {
        &self.0.key
    }
}

/// A task of its own, so that a caller who gives up cannot leave memory behind the disk.
async fn write_batches(database: Arc<Mutex<Sqlite>>, mut waiting: mpsc::Receiver<Transaction>) {
    let mut batch = Vec::new();
    while waiting.recv_many(&mut batch, BATCH).await > 0 {
        let rows: Vec<_> = batch.iter().map(|transaction| transaction.rows.as_slice()).collect();
        let outcomes = database.lock().await.commit(&rows).await.map_err(Arc::new);
        for (index, transaction) in batch.drain(..).enumerate() {
            let outcome = match &outcomes {
                Ok(revisions) => revisions[index].ok_or(Error::Conflict),
                Err(error) => Err(Error::Database(error.clone())),
            };
            if let Ok(first) = outcome {
                for (revision, publish) in (first.0..).zip(transaction.publishers) {
                    publish(Revision(revision));
                }
            }
            let _ = transaction.reply.send(outcome);
        }
    }
}
