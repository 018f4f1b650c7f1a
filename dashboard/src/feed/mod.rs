//! What an open page is sent: a line of JSON with every table, and then lines with what changed.

mod queue;
mod rows;
mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::response::IntoResponse;
use futures::{Stream, StreamExt};
use http::header::CONTENT_TYPE;
use parking_lot::Mutex;
use rackwright_mesh::Tasks;
use rackwright_store::Key;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::queue::linked;
use self::tables::{Name, Tables};
use crate::session::Session;
use crate::{App, Peers};

/// Changes that come this close together are sent as one.
const GATHER: Duration = Duration::from_millis(200);
/// An empty line this often lets the page tell a quiet fleet from a dead connection.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Runs the watches for as long as any page reads them.
pub struct Feed {
    current: Mutex<Weak<Watches>>,
    peers: Peers,
    tasks: Tasks,
}

struct Watches {
    tables: Arc<Tables>,
    _stop: DropGuard,
}

impl Feed {
    pub fn new(peers: Peers, tasks: Tasks) -> Self {
        Self { current: Mutex::default(), peers, tasks }
    }

    fn join(&self) -> Arc<Watches> {
        let mut current = self.current.lock();
        current.upgrade().unwrap_or_else(|| {
            let (tables, stop) = (Arc::new(Tables::default()), CancellationToken::new());
            let watches =
                Arc::new(Watches { tables: tables.clone(), _stop: stop.clone().drop_guard() });
            let peers = self.peers.clone();
            self.tasks.spawn_until_stopped("the dashboard's watches", async move {
                stop.run_until_cancelled(tables.follow(&peers)).await;
            });
            *current = Arc::downgrade(&watches);
            watches
        })
    }
}

pub async fn stream(State(app): State<Arc<App>>, session: Session) -> impl IntoResponse {
    let lines = lines(app.feed.join()).take_until(async move { session.ended().await });
    ([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines))
}

/// The rows to send of each table. `None` is all of them.
struct Due(BTreeMap<Name, Option<BTreeSet<Key>>>);

impl Due {
    fn everything() -> Self {
        Self(Name::ALL.into_iter().map(|name| (name, None)).collect())
    }

    fn note(&mut self, (name, key): (Name, Option<Key>)) {
        match (self.0.entry(name).or_insert(Some(BTreeSet::new())), key) {
            (Some(keys), Some(key)) => drop(keys.insert(key)),
            (keys, _) => *keys = None,
        }
    }

    fn line(self, tables: &Tables) -> serde_json::Result<Vec<u8>> {
        let updates = self.0.into_iter().map(|(name, keys)| Ok((name, tables.update(name, keys)?)));
        let updates = updates.collect::<serde_json::Result<BTreeMap<_, _>>>()?;
        let mut line = serde_json::to_vec(&updates)?;
        line.push(b'\n');
        Ok(line)
    }
}

/// A slow reader holds nobody up: once it has missed news, it gets everything anew.
fn lines(watches: Arc<Watches>) -> impl Stream<Item = serde_json::Result<Vec<u8>>> {
    async_stream::stream! {
        let mut news = watches.tables.subscribe();
        let mut due = Due::everything();
        loop {
            yield due.line(&watches.tables);
            due = Due(BTreeMap::new());
            match tokio::time::timeout(HEARTBEAT, news.recv()).await {
                Err(_) => continue,
                Ok(Ok(first)) => due.note(first),
                Ok(Err(RecvError::Lagged(_))) => due = Due::everything(),
                Ok(Err(RecvError::Closed)) => return,
            }
            tokio::time::sleep(GATHER).await;
            loop {
                match news.try_recv() {
                    Ok(next) => due.note(next),
                    Err(TryRecvError::Lagged(_)) => due = Due::everything(),
                    Err(_) => break,
                }
            }
        }
    }
}
