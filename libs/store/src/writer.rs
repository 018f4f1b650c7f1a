//! The one task that writes to a service's database, and keeps memory in step with it.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use prometheus::IntCounterVec;
use rackwright_mesh::metrics;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::batch::{Row, RowChange};
use crate::mirror::Mirror;
use crate::postgres::Postgres;
use crate::sqlite::Sqlite;
use crate::{Error, Event, Leases, Record, Revision, StoreKey, Stored};

/// Transactions that wait at the same time share one sync, up to this many.
pub const BATCH: usize = 256;

static ERRORS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    metrics::counter("rackwright_store_errors_total", "Failed reads and writes of a store.", &[])
});

pub type Publish = Box<dyn FnOnce(Revision) + Send>;

/// One without rows only brings memory up to date.
pub struct Transaction {
    pub rows: Vec<RowChange>,
    pub publishers: Vec<Publish>,
    pub reply: oneshot::Sender<Result<Revision, Error>>,
}

pub enum Backend {
    Sqlite(Sqlite),
    Postgres(Postgres, Leases),
}

pub struct Writer {
    backend: Backend,
    key: StoreKey,
    /// Memory may lack a write of this writer's own.
    pub is_in_doubt: Arc<AtomicBool>,
    mirrors: HashMap<&'static str, Arc<dyn AnyMirror>>,
}

trait AnyMirror: Any + Send + Sync {
    /// For a row that another replica wrote.
    fn take_in(&self, key: &StoreKey, row: Row) -> Result<(), Error>;
}

impl<T: Record> AnyMirror for Mirror<T> {
    fn take_in(&self, key: &StoreKey, row: Row) -> Result<(), Error> {
        let removal = Event::Removed(row.key.clone(), row.revision);
        self.apply(unseal(key, row)?.map_or(removal, |stored| Event::Put(Arc::new(stored))));
        Ok(())
    }
}

impl Writer {
    pub fn new(backend: Backend, key: StoreKey) -> Self {
        Self { backend, key, is_in_doubt: Arc::default(), mirrors: HashMap::new() }
    }

    /// Loads it on first use.
    pub async fn mirror<T: Record>(&mut self) -> Result<Arc<Mirror<T>>, Error> {
        let known = self.mirrors.get(T::KIND).map(|it| it.clone() as Arc<dyn Any + Send + Sync>);
        if let Some(Ok(mirror)) = known.map(Arc::downcast) {
            return Ok(mirror);
        }
        let (rows, head, restored) = match &mut self.backend {
            Backend::Sqlite(sqlite) => (sqlite.load(T::KIND).await?, sqlite.head, sqlite.restored),
            Backend::Postgres(postgres, _) => {
                let (news, rows) = postgres.catch_up(Some(T::KIND)).await?;
                let (head, restored) = (postgres.head, postgres.restored);
                self.take_in(news)?;
                (rows, head, restored)
            }
        };
        let records = rows.into_iter().filter_map(|row| unseal(&self.key, row).transpose());
        let mut records: Vec<Stored<T>> = records.collect::<Result<_, _>>()?;
        records.iter_mut().filter(|it| it.revision < restored).for_each(|it| it.record.distrust());
        let mirror = Arc::new(Mirror::new(records, head));
        self.mirrors.insert(T::KIND, mirror.clone());
        Ok(mirror)
    }

    /// A task of its own, so that a caller who gives up cannot leave memory behind the database.
    pub async fn run(writer: Arc<Mutex<Self>>, mut waiting: mpsc::Receiver<Transaction>) {
        let (mut batch, errors) = (Vec::new(), ERRORS.with_label_values::<&str>(&[]));
        while waiting.recv_many(&mut batch, BATCH).await > 0 {
            let rows: Vec<_> = batch.iter().map(|it| it.rows.as_slice()).collect();
            let mut writer = writer.lock().await;
            let outcomes = writer.commit(&rows).await;
            if let Backend::Postgres(postgres, _) = &writer.backend {
                writer.is_in_doubt.store(postgres.is_in_doubt, Ordering::SeqCst);
            }
            errors.inc_by(outcomes.is_err().into());
            for (index, transaction) in batch.drain(..).enumerate() {
                let outcome = match &outcomes {
                    Ok(revisions) => revisions[index].ok_or(Error::Conflict),
                    Err(error) => Err(error.clone()),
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

    async fn commit(&mut self, rows: &[&[RowChange]]) -> Result<Vec<Option<Revision>>, Error> {
        loop {
            let (postgres, is_alone) = match &mut self.backend {
                Backend::Sqlite(sqlite) => return Ok(sqlite.commit(rows).await?),
                Backend::Postgres(_, leases) if !leases.is_live() => return Err(Error::NoLease),
                Backend::Postgres(postgres, leases) => (postgres, !leases.is_divided()),
            };
            let is_refresh = postgres.is_in_doubt || rows.iter().any(|rows| rows.is_empty());
            if !is_refresh && let Some(outcomes) = postgres.commit(rows).await? {
                return Ok(outcomes);
            }
            let (news, _) = postgres.catch_up(None).await?;
            let is_surprise = is_alone && !news.is_empty();
            self.take_in(news)?;
            if is_surprise {
                // A leader decides on many records at once, and has just learnt of another write.
                let head = Revision::default();
                return Ok(rows.iter().map(|rows| rows.is_empty().then_some(head)).collect());
            }
            if let Backend::Postgres(postgres, _) = &mut self.backend
                && let Some(outcomes) = postgres.commit(rows).await?
            {
                return Ok(outcomes);
            }
        }
    }

    fn take_in(&self, news: Vec<Row>) -> Result<(), Error> {
        let taken =
            news.into_iter().try_for_each(|row| match self.mirrors.get(row.kind.as_str()) {
                Some(mirror) => mirror.take_in(&self.key, row),
                None => Ok(()),
            });
        if let (Err(error), Backend::Postgres(_, leases)) = (&taken, &self.backend) {
            // Memory would lack that record for good.
            leases.give_up(error);
        }
        taken
    }
}

fn unseal<T: Record>(key: &StoreKey, row: Row) -> Result<Option<Stored<T>>, Error> {
    let Some(sealed) = row.sealed else { return Ok(None) };
    let record = key.unseal(&row.key, &sealed)?;
    Ok(Some(Stored { key: row.key, revision: row.revision, record, cause: Default::default() }))
}
