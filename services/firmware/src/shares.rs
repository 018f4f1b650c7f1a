//! Which replica works on a host.
//!
//! Only a record's owner writes it, its labels included, so the former site is the one to let a
//! host go. This service reaches BMCs through inventory, so the lead can stand in for a site that
//! has no replica of it.

use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Key, Share, Store, site_of};

use crate::State;

pub fn share_of(store: &Store, host: &Metadata) -> Share {
    let (site, Some(leases)) = (site_of(host), store.leases()) else { return Share::lead() };
    let share = Share::of(site, &Key::of(host));
    let is_served =
        leases.holds(&share) || leases.holder(&share).is_some() || leases.sites().contains(site);
    if is_served { share } else { Share::lead() }
}

pub fn is_ours(store: &Store, host: &Metadata) -> bool {
    store.leases().is_none_or(|leases| leases.holds(&share_of(store, host)))
}

impl State {
    pub fn store(&self) -> &Store {
        self.firmware.store()
    }

    /// What is kept for a host that nobody knows is the lead's.
    pub fn has_host(&self, host: &Key) -> bool {
        let store = self.store();
        if store.leases().is_none() {
            return true;
        }
        match (self.firmware.get(host), self.hosts.get(host).present()) {
            (Some(stored), _) => is_ours(store, &stored.record.metadata),
            (None, Some(sight)) => is_ours(store, &sight.metadata),
            (None, None) => store.holds(&Share::lead()),
        }
    }
}
