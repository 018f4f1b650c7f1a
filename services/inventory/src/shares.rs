//! Which replica works on a host.
//!
//! A host whose site label changes stays with its former site until that lets it go, so that two
//! replicas never have it at once.

use rackwright_bmc::{Connector, Fence};
use rackwright_store::{Collection, Key, Leases, Share, site_of};

use crate::State;
use crate::record::HostRecord;

impl HostRecord {
    /// The site whose replicas work on it.
    pub fn site(&self) -> &str {
        self.inbox.former_site.as_deref().unwrap_or_else(|| site_of(&self.metadata))
    }

    pub fn share(&self) -> Share {
        Share::of(self.site(), &self.key())
    }

    /// Keeps a host that has just been applied at the site where `current` is.
    pub fn stay_with(&mut self, current: &Self) {
        let site = current.site();
        self.inbox.former_site = (site != site_of(&self.metadata)).then(|| site.into());
    }

    pub fn move_to_labelled_site(&mut self) {
        if self.inbox.former_site.take().is_some() {
            self.inbox.turn_granted = false;
        }
    }

    /// Says why nothing happens to it, if no replica can work on it.
    pub fn lack_of_replica(&self) -> Option<String> {
        self.inbox.unserved.then(|| lack_of_replica(self.site()))
    }
}

pub fn lack_of_replica(site: &str) -> String {
    match site {
        "" => "no inventory replica serves the hosts without a site".into(),
        site => format!("no inventory replica serves the site {site}"),
    }
}

/// Whether this process may act for the host at this moment.
pub fn is_ours(hosts: &Collection<HostRecord>, host: &HostRecord) -> bool {
    hosts.store().leases().is_none_or(|leases| leases.holds(&host.share()))
}

impl State {
    /// `None` unless this is a replica.
    pub fn leases(&self) -> Option<&Leases> {
        self.hosts.store().leases()
    }

    /// A connector that writes only while the host is this replica's.
    pub fn connector_for(&self, connector: &Connector, host: &Key) -> Connector {
        self.fenced(connector, || {
            let (hosts, host) = (self.hosts.clone(), host.clone());
            move || hosts.get(&host).is_some_and(|host| is_ours(&hosts, &host.record))
        })
    }

    /// A connector that writes only while this replica has the share.
    pub fn connector_within(
        &self,
        connector: &Connector,
        share: impl FnOnce() -> Share,
    ) -> Connector {
        self.fenced(connector, || {
            let (store, share) = (self.hosts.store().clone(), share());
            move || store.holds(&share)
        })
    }

    fn fenced<F>(&self, connector: &Connector, may_write: impl FnOnce() -> F) -> Connector
    where
        F: Fn() -> bool + Send + Sync + 'static,
    {
        match self.leases() {
            Some(_) => connector.fenced(Fence::new(may_write())),
            None => connector.clone(),
        }
    }
}
