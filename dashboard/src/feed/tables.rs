//! The services' watches, kept as the rows that the page needs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use parking_lot::Mutex;
use rackwright_mesh::{Channel, status};
use rackwright_proto::Named;
use rackwright_proto::inventory::v1::WatchHostsRequest;
use rackwright_proto::inventory::v1::host_service_client::HostServiceClient;
use rackwright_proto::maintenance::v1::claim_service_client::ClaimServiceClient;
use rackwright_proto::maintenance::v1::policy_service_client::PolicyServiceClient;
use rackwright_proto::maintenance::v1::window_service_client::WindowServiceClient;
use rackwright_proto::maintenance::v1::{
    WatchClaimsRequest, WatchPoliciesRequest, WatchWindowsRequest,
};
use rackwright_proto::rollout::v1::WatchRolloutsRequest;
use rackwright_proto::rollout::v1::rollout_service_client::RolloutServiceClient;
use rackwright_store::api::Notice;
use rackwright_store::{Key, Known, News, Replica};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::{Notify, broadcast};
use tonic::{Response, Status, Streaming};

use super::GATHER;
use super::queue::{self, Filed, Queue};
use super::rows::Row;
use crate::Peers;
use crate::wording::path;

/// With more changes than this in one batch, whole tables are hardly longer.
const NEWS_KEPT: usize = 4096;
/// No watch tells when a node is linked to a host.
const RELINK: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Name {
    Hosts,
    Windows,
    Budgets,
    Rollouts,
    Queue,
}

impl Name {
    pub const ALL: [Self; 5] =
        [Self::Hosts, Self::Windows, Self::Budgets, Self::Rollouts, Self::Queue];
}

/// What one line of the feed says of one table.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Update<'a> {
    Connecting(()),
    /// With the cause.
    Lost(&'a str),
    All(BTreeMap<String, Option<Row>>),
    /// A row that is gone is null.
    Changed(BTreeMap<String, Option<Row>>),
    Queue(&'a Queue),
}

struct Table<V> {
    replica: Replica<V>,
    /// Why the watch is down. Unset until it has failed or been up.
    failure: Mutex<Option<String>>,
}

impl<V> Default for Table<V> {
    fn default() -> Self {
        Self { replica: Replica::default(), failure: Mutex::default() }
    }
}

impl<V: Clone + PartialEq> Table<V> {
    /// Tells of each row that changes, and `None` when anything may have.
    async fn follow<T, M: Named, F: Future<Output = Result<Response<Streaming<T>>, Status>>>(
        &self,
        what: &str,
        open: impl Fn() -> F,
        unwrap: fn(T) -> Notice<M>,
        tell: impl Fn(Option<Key>),
    ) where
        V: From<M>,
    {
        let open = || async {
            open().await.inspect_err(|failure| {
                *self.failure.lock() = Some(status::describe(failure));
                tell(None);
            })
        };
        let tell = |news: News<V>| match news {
            News::Changed(key, _) => tell(Some(key)),
            News::All => {
                *self.failure.lock() = Some("the connection was lost".into());
                tell(None);
            }
        };
        self.replica.follow(what, open, unwrap, tell).await;
    }

    /// These rows, or all. `None` while the watch is down.
    fn read(&self, keys: Option<BTreeSet<Key>>) -> Option<Vec<(Key, Option<V>)>> {
        self.replica.store_id()?;
        let keys = keys.map_or_else(|| self.replica.keys(), Vec::from_iter);
        let rows = keys.into_iter().map(|key| match self.replica.get(&key) {
            Known::Unknown => None,
            Known::Absent => Some((key, None)),
            Known::Present(row) => Some((key, Some(row))),
        });
        rows.collect::<Option<_>>().filter(|_| self.replica.store_id().is_some())
    }
}

pub struct Tables {
    hosts: Table<Row>,
    windows: Table<Row>,
    budgets: Table<Row>,
    rollouts: Table<Row>,
    claims: Table<Filed>,
    /// Made from the claims. An error is the cause, as in [`Table::failure`].
    queue: Mutex<Result<Queue, Option<String>>>,
    news: broadcast::Sender<(Name, Option<Key>)>,
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            hosts: Table::default(),
            windows: Table::default(),
            budgets: Table::default(),
            rollouts: Table::default(),
            claims: Table::default(),
            queue: Mutex::new(Err(None)),
            news: broadcast::Sender::new(NEWS_KEPT),
        }
    }
}

macro_rules! follow {
    ($table:expr, $client:ident($channel:expr).$watch:ident($request:ident).$field:ident, $tell:expr) => {
        $table.follow(
            concat!("each ", stringify!($field), " for the dashboard"),
            || async { $client::new($channel.clone()).$watch($request::default()).await },
            |it| Notice { change: it.change(), resource: it.$field, cursor: it.cursor },
            $tell,
        )
    };
}

impl Tables {
    pub fn subscribe(&self) -> broadcast::Receiver<(Name, Option<Key>)> {
        self.news.subscribe()
    }

    pub async fn follow(&self, peers: &Peers) {
        let Peers { inventory, maintenance, rollout, .. } = peers;
        let tell = |name| move |key| drop(self.news.send((name, key)));
        let claims_changed = Notify::new();
        tokio::join!(
            follow!(
                self.hosts,
                HostServiceClient(inventory).watch_hosts(WatchHostsRequest).host,
                tell(Name::Hosts)
            ),
            follow!(
                self.windows,
                WindowServiceClient(maintenance).watch_windows(WatchWindowsRequest).window,
                tell(Name::Windows)
            ),
            follow!(
                self.budgets,
                PolicyServiceClient(maintenance).watch_policies(WatchPoliciesRequest).policy,
                tell(Name::Budgets)
            ),
            follow!(
                self.rollouts,
                RolloutServiceClient(rollout).watch_rollouts(WatchRolloutsRequest).rollout,
                tell(Name::Rollouts)
            ),
            follow!(
                self.claims,
                ClaimServiceClient(maintenance).watch_claims(WatchClaimsRequest).claim,
                |_| claims_changed.notify_one()
            ),
            self.keep_queue(maintenance, &claims_changed),
        );
    }

    async fn keep_queue(&self, maintenance: &Channel, claims_changed: &Notify) {
        loop {
            let _ = tokio::time::timeout(RELINK, claims_changed.notified()).await;
            tokio::time::sleep(GATHER).await;
            let queue = match self.claims.read(None) {
                None => Err(self.claims.failure.lock().clone()),
                Some(claims) => {
                    let queued = claims.into_iter().filter_map(|(_, claim)| claim?.0).collect();
                    let queue = queue::make(maintenance, queued).await;
                    queue.map_err(|failure| Some(status::describe(&failure)))
                }
            };
            let mut current = self.queue.lock();
            if *current != queue {
                *current = queue;
                drop(self.news.send((Name::Queue, None)));
            }
        }
    }

    /// Tells of these rows of a table, or of all.
    pub fn update(
        &self,
        name: Name,
        keys: Option<BTreeSet<Key>>,
    ) -> serde_json::Result<Box<RawValue>> {
        let down = |failure: &Option<String>| {
            to_raw_value(&failure.as_deref().map_or(Update::Connecting(()), Update::Lost))
        };
        let table = match name {
            Name::Hosts => &self.hosts,
            Name::Windows => &self.windows,
            Name::Budgets => &self.budgets,
            Name::Rollouts => &self.rollouts,
            Name::Queue => {
                return match &*self.queue.lock() {
                    Ok(queue) => to_raw_value(&Update::Queue(queue)),
                    Err(failure) => down(failure),
                };
            }
        };
        let wrap = if keys.is_some() { Update::Changed } else { Update::All };
        match table.read(keys) {
            Some(rows) => {
                to_raw_value(&wrap(rows.into_iter().map(|(key, row)| (path(&key), row)).collect()))
            }
            None => down(&table.failure.lock()),
        }
    }
}
