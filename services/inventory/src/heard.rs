//! Which records from Kubernetes are known to be current.
//!
//! The store alone cannot say, because it may be a stale backup. One process remembers what it was
//! sent. Replicas must know it of each other, and after each other's death, so they stamp the
//! records with their era, which lasts for as long as any of them runs.

use std::collections::HashSet;

use parking_lot::Mutex;
use rackwright_store::{Collection, Edit, Error, Key, Leases, Record, Share, Store, Synced};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::record::HostRecord;

/// The listener that a replica adds to its card once it has started, and so belongs to an era.
pub const AGENT_LISTENER: &str = "agent";

#[derive(Default)]
pub struct Heard {
    /// Applied since this process started.
    hosts: Mutex<HashSet<Key>>,
    /// Only for replicas.
    eras: Option<Collection<Era>>,
    pub synced: Synced,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Era {
    id: String,
}

impl Record for Era {
    const KIND: &'static str = "era";
}

impl Heard {
    /// A replica joins the era of those that run. If none does, the one with the lead begins one.
    pub async fn open(store: &Store) -> Result<Self, Error> {
        let Some(leases) = store.leases() else { return Ok(Self::default()) };
        let has_company = |leases: &Leases| {
            leases.others().iter().any(|card| card.addresses.contains_key(AGENT_LISTENER))
        };
        let mut is_first = false;
        let can_tell = |leases: &Leases| {
            is_first = !has_company(leases);
            !is_first || leases.holds(&Share::lead()) || !leases.is_live()
        };
        leases.until(can_tell).await;
        let eras = store.collection().await?;
        let begun = Era { id: Uuid::new_v4().simple().to_string() };
        let begin = |era: Option<&Era>| {
            Ok::<_, Error>(if is_first || era.is_none() {
                Edit::Put(begun.clone())
            } else {
                Edit::Keep
            })
        };
        eras.update(&era_key(), begin).await?;
        Ok(Self { eras: Some(eras), ..Self::default() })
    }

    /// What a replica stamps an applied record with.
    pub fn era(&self) -> Option<String> {
        Some(self.eras.as_ref()?.get(&era_key())?.record.id.clone())
    }

    /// Returns whether this is news that the record does not show.
    pub fn note(&self, host: &Key) -> bool {
        self.eras.is_none() && self.hosts.lock().insert(host.clone())
    }

    pub fn is_synced(&self) -> bool {
        self.synced.is_set()
    }

    /// A host must have been sent itself, and so must every other that might own its machine.
    pub fn is_current(&self, host: &HostRecord) -> bool {
        self.is_synced()
            && match self.era() {
                Some(era) => host.inbox.heard_in == Some(era),
                None => self.hosts.lock().contains(&host.key()),
            }
    }
}

fn era_key() -> Key {
    Key::new("", "current")
}
