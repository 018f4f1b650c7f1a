//! Whose events a feed carries, and which hosts they concern.

use std::collections::HashMap;

use rackwright_store::Key;
use ring::digest::{SHA256, digest};

use crate::reach::BmcId;

/// An account at an endpoint. Behind an aggregator or a proxy, each account may be another BMC.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source(pub String);

impl Source {
    pub fn new(bmc: &BmcId, username: &str) -> Self {
        // The name is part of a secret, and this is a key that gets logged.
        let account = digest(&SHA256, username.as_bytes());
        Self(format!("{bmc}#{}", hex::encode(&account.as_ref()[..8])))
    }

    pub fn is_at(&self, bmc: &BmcId) -> bool {
        self.0.rsplit_once('#').is_some_and(|(endpoint, _)| endpoint == bmc.0)
    }
}

/// The store cannot index hosts by source, since the account is in another record.
#[derive(Default)]
pub struct Members {
    sources: HashMap<Key, Source>,
    /// In order. Most have one host, for which a set would take ten times the room.
    hosts: HashMap<Source, Vec<Key>>,
}

impl Members {
    pub fn source_of(&self, host: &Key) -> Option<&Source> {
        self.sources.get(host)
    }

    /// None if the host shares it, since an event does not show which host it is about.
    pub fn own_source_of(&self, host: &Key) -> Option<&Source> {
        self.source_of(host).filter(|source| self.hosts_of(source).nth(1).is_none())
    }

    pub fn hosts_of(&self, source: &Source) -> impl Iterator<Item = &Key> {
        self.hosts.get(source).into_iter().flatten()
    }

    pub fn hosts(&self) -> Vec<Key> {
        self.sources.keys().cloned().collect()
    }

    pub fn place(&mut self, host: &Key, source: Option<Source>) {
        if let Some(former) = self.sources.remove(host)
            && let Some(hosts) = self.hosts.get_mut(&former)
        {
            hosts.retain(|other| other != host);
            if hosts.is_empty() {
                self.hosts.remove(&former);
            }
        }
        if let Some(source) = source {
            let hosts = self.hosts.entry(source.clone()).or_insert_with(|| Vec::with_capacity(1));
            hosts.insert(hosts.partition_point(|other| other < host), host.clone());
            self.sources.insert(host.clone(), source);
        }
    }
}
