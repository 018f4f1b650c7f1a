//! Which replica of a service does what.
//!
//! The database's clock decides when a lease has run out. Its holder stops a little earlier, by its
//! own monotonic clock, which goes on while the process is paused.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus::IntGaugeVec;
use rackwright_mesh::metrics;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until, timeout};

use crate::{Database, Error, LiveReplica, Share, StoreKey};

/// In one lease's time.
const RENEWALS: u32 = 10;
const MEMBER: &str = "replica/";

static SHARES: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauge("rackwright_replica_shares", "Shares of the hosts that it has.", &["service"])
});
static LEAD: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    metrics::gauge("rackwright_replica_lead", "1 if this replica has the lead.", &["service"])
});

/// What a replica tells the others of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Card {
    pub site: String,
    /// `HOST:PORT` of each of its listeners, by the listener's name.
    pub addresses: BTreeMap<String, String>,
    /// The gateway has sent it everything.
    pub synced: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Division {
    /// One replica leads, and the others stand by.
    None,
    /// All of them work, each on its shares of the hosts.
    ByHost,
}

#[derive(Clone)]
pub struct Leases(Arc<Shared>);

struct Shared {
    database: Database,
    service: &'static str,
    id: String,
    division: Division,
    duration: Duration,
    card: parking_lot::Mutex<Card>,
    keys: parking_lot::Mutex<Vec<String>>,
    valid_until: parking_lot::Mutex<Instant>,
    standing: watch::Sender<Standing>,
}

#[derive(Clone, Default, PartialEq)]
struct Standing {
    held: BTreeSet<Share>,
    /// The holder of each lease that has not run out.
    holders: BTreeMap<String, String>,
    replicas: BTreeMap<String, Card>,
    /// Why this replica must start afresh.
    lost: Option<String>,
}

impl Leases {
    /// Becomes one of the service's replicas. [`Self::keep`] must then run.
    pub async fn join(
        database: Database,
        service: &'static str,
        division: Division,
        duration: Duration,
        card: Card,
    ) -> Result<Self, Error> {
        let leases = Self(Arc::new(Shared {
            database,
            service,
            id: uuid::Uuid::new_v4().simple().to_string(),
            division,
            duration,
            card: card.into(),
            keys: Default::default(),
            valid_until: Instant::now().into(),
            standing: watch::Sender::default(),
        }));
        let old = "DELETE FROM rackwright_leases WHERE expires < now() - interval '1 day'";
        leases.0.database.fetch(sqlx::query_as::<_, ()>(old)).await?;
        // A first renewal can be so slow that it has run out when it ends.
        while !leases.is_live() {
            leases.0.standing.send_replace(Standing::default());
            leases.renew().await?;
        }
        Ok(leases)
    }

    /// Renews the leases until they are lost, and returns why. What this replica has in memory is
    /// then out of date, and nothing is held again.
    pub async fn keep(&self) -> Error {
        let renewing = async {
            let mut ticks = interval(self.0.duration / RENEWALS);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            while self.is_live() {
                match timeout(self.0.duration / 2, self.renew()).await {
                    Ok(Ok(())) => {}
                    Ok(Err(error)) => tracing::warn!(%error, "cannot renew the lease"),
                    Err(_) => tracing::warn!("the database is slow to renew the lease"),
                }
                ticks.tick().await;
            }
        };
        let running_out = async {
            while self.is_live() {
                let until = *self.0.valid_until.lock();
                sleep_until(until).await;
            }
        };
        tokio::select! {
            () = renewing => {}
            () = running_out => {}
        }
        self.give_up(&"it was not renewed in time");
        Error::LeaseLost(self.0.standing.borrow().lost.clone().unwrap_or_default())
    }

    /// Lets the others take over at once. Only for a replica whose work has stopped.
    pub async fn leave(&self) {
        self.give_up(&"the replica is stopping");
        let leaving = sqlx::query_as::<_, ()>(
            "DELETE FROM rackwright_leases WHERE service = $1 AND holder = $2",
        );
        let leaving = self.0.database.fetch(leaving.bind(self.0.service).bind(&self.0.id));
        // If this fails, they run out.
        let _ = timeout(self.0.duration / 2, leaving).await;
    }

    /// Whether this replica may act on the share at this moment.
    pub fn holds(&self, share: &Share) -> bool {
        self.is_live() && self.0.standing.borrow().held.contains(share)
    }

    /// The other replica that has the share, if one does.
    pub fn holder(&self, share: &Share) -> Option<Card> {
        let standing = self.0.standing.borrow();
        let holder = standing.holders.get(&share.0).filter(|id| **id != self.0.id)?;
        standing.replicas.get(holder).cloned()
    }

    pub fn others(&self) -> Vec<Card> {
        let standing = self.0.standing.borrow();
        let others = standing.replicas.iter().filter(|(id, _)| **id != self.0.id);
        others.map(|(_, card)| card.clone()).collect()
    }

    /// The others see it after the next renewal.
    pub fn tell(&self, change: impl FnOnce(&mut Card)) {
        change(&mut self.0.card.lock());
    }

    /// Waits until `is_met`, looking again whenever a share or a replica comes, goes or changes.
    pub async fn until(&self, mut is_met: impl FnMut(&Self) -> bool) {
        let mut changes = self.0.standing.subscribe();
        while !is_met(self) && changes.changed().await.is_ok() {}
    }

    pub fn is_live(&self) -> bool {
        Instant::now() < *self.0.valid_until.lock() && self.0.standing.borrow().lost.is_none()
    }

    pub(crate) fn tell_keys(&self, key: &StoreKey) {
        *self.0.keys.lock() = key.fingerprints();
    }

    pub(crate) fn give_up(&self, cause: &dyn ToString) {
        self.0.standing.send_modify(|it| _ = it.lost.get_or_insert_with(|| cause.to_string()));
    }

    pub(crate) fn database(&self) -> &Database {
        &self.0.database
    }

    pub(crate) fn service(&self) -> &'static str {
        self.0.service
    }

    pub(crate) fn id(&self) -> &str {
        &self.0.id
    }

    pub(crate) fn is_divided(&self) -> bool {
        self.0.division == Division::ByHost
    }

    /// The lease without which this replica may not write.
    pub(crate) fn fence(&self) -> String {
        if self.is_divided() { self.own_lease() } else { Share::lead().0 }
    }

    fn own_lease(&self) -> String {
        format!("{MEMBER}{}", self.0.id)
    }

    pub(crate) async fn renew(&self) -> sqlx::Result<()> {
        let (database, began) = (&self.0.database, Instant::now());
        let reading = sqlx::query_as(
            "SELECT name, holder, card FROM rackwright_leases WHERE service = $1 AND expires > now()",
        );
        let live: Vec<(String, String, Vec<u8>)> =
            database.fetch(reading.bind(self.0.service)).await?;
        let (card, mut next) = (self.0.card.lock().clone(), Standing::default());
        for (name, holder, card) in live {
            if name.starts_with(MEMBER) {
                next.replicas.insert(holder, rmp_serde::from_slice(&card).unwrap_or_default());
            } else {
                next.holders.insert(name, holder);
            }
        }
        next.replicas.insert(self.0.id.clone(), card.clone());

        // A share that is no longer wanted is left to run out, by when the steps on it are over.
        let mut names: Vec<_> = self.wanted(&card.site, &next).map(|share| share.0).collect();
        names.push(self.own_lease());
        // A renewal that was given up on can end after a later one, and must not shorten the lease.
        let taking = sqlx::query_as(
            "INSERT INTO rackwright_leases AS old
             SELECT $1, name, $2, $3, now() + $4 FROM unnest($5::text[]) AS name ORDER BY name
             ON CONFLICT (service, name) DO UPDATE
             SET holder = excluded.holder, card = excluded.card,
                 expires = greatest(old.expires, excluded.expires)
             WHERE old.holder = excluded.holder OR old.expires <= now()
             RETURNING name",
        );
        let card = LiveReplica { card, keys: self.0.keys.lock().clone() };
        let card = rmp_serde::to_vec_named(&card).map_err(|it| sqlx::Error::Encode(it.into()))?;
        let taking = taking.bind(self.0.service).bind(&self.0.id).bind(card).bind(self.0.duration);
        let taken: Vec<(String,)> = database.fetch(taking.bind(names)).await?;
        let taken = taken.into_iter().map(|(name,)| name);
        next.held = taken.filter(|name| !name.starts_with(MEMBER)).map(Share).collect();
        next.holders.extend(next.held.iter().map(|share| (share.0.clone(), self.0.id.clone())));

        let standing = self.0.standing.borrow().clone();
        let has_joined = !standing.replicas.is_empty();
        if has_joined && !self.is_live() {
            return Ok(());
        }
        if standing.held.contains(&Share::lead()) && !next.held.contains(&Share::lead()) {
            self.give_up(&"another replica has taken the lead");
            return Ok(());
        }
        let leads = i64::from(next.held.contains(&Share::lead()));
        LEAD.with_label_values(&[self.0.service]).set(leads);
        SHARES.with_label_values(&[self.0.service]).set(next.held.len() as i64 - leads);
        *self.0.valid_until.lock() = began + self.0.duration * 4 / 5;
        self.0.standing.send_if_modified(|standing| {
            next.lost = standing.lost.clone();
            std::mem::replace(standing, next) != *standing
        });
        Ok(())
    }

    /// The lead stays with whoever has it.
    fn wanted<'a>(&'a self, site: &'a str, seen: &'a Standing) -> impl Iterator<Item = Share> {
        let neighbours = move || seen.replicas.iter().filter(move |(_, card)| card.site == site);
        let is_ours = move |share: &Share| {
            self.is_divided()
                && share.preferred(neighbours().map(|(id, _)| &**id)) == Some(self.id())
        };
        Share::all_of(site).filter(is_ours).chain([Share::lead()])
    }
}
