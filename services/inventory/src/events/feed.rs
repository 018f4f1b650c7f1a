//! One BMC's flow of events, as it is stored.

use std::time::SystemTime;

use rackwright_proto::inventory::v1::Bmc;
use rackwright_proto::meta::v1::Metadata;
use rackwright_store::{Key, Proto, Record, Share};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::source::Source;
use crate::record::HostRecord;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Feed {
    /// Its name is its source.
    pub metadata: Proto<Metadata>,
    /// The end of its destination.
    pub token: String,
    /// Saved before the BMC is first called, so that it can still be reached when its hosts are gone.
    pub via: Option<Via>,
    /// The BMC's ID for the subscription, and the destination that it was given.
    pub made: Option<(String, String)>,
    /// The BMC had the subscription when last asked, and nothing has put that in doubt.
    pub confirmed: bool,
    /// An event has come, so nothing on the way stops them.
    pub proven: bool,
    /// Its hosts were last seen paused or detached.
    pub left_alone: bool,
    pub failed: Option<Failure>,
    /// The subscription is being removed.
    pub leaving: bool,
    /// Counts the events that replicas have passed on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relayed: Option<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub cause: String,
    pub count: u32,
    pub retry_at: SystemTime,
}

/// As much of a host as it takes to log in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Via {
    metadata: Proto<Metadata>,
    bmc: Proto<Bmc>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    site: String,
}

impl Feed {
    pub fn new(source: &Source) -> Self {
        let Key { namespace, name } = Self::key_of(source);
        let uid = Uuid::new_v4().to_string();
        let metadata = Proto(Metadata { namespace, name, uid, ..Metadata::default() });
        Self { metadata, token: Uuid::new_v4().simple().to_string(), ..Self::default() }
    }

    pub fn key_of(source: &Source) -> Key {
        Key::new("", &source.0)
    }

    pub fn source(&self) -> Source {
        Source(self.metadata.name.clone())
    }

    pub fn is_flowing(&self) -> bool {
        self.confirmed && self.proven
    }
}

impl Via {
    pub fn of(host: &HostRecord) -> Self {
        let (Key { namespace, name }, origin) = (host.key(), host.metadata.origin);
        Self {
            metadata: Proto(Metadata { namespace, name, origin, ..Metadata::default() }),
            bmc: Proto(host.spec.bmc.clone().unwrap_or_default()),
            site: host.site().into(),
        }
    }

    pub fn key(&self) -> Key {
        Key::of(&self.metadata)
    }

    /// The host's, when it was last seen.
    pub fn share(&self) -> Share {
        Share::of(&self.site, &self.key())
    }

    pub fn host(&self) -> HostRecord {
        let mut host = HostRecord { metadata: self.metadata.clone(), ..HostRecord::default() };
        host.spec.bmc = Some(self.bmc.0.clone());
        host
    }
}

pub fn token_term(token: &str) -> String {
    format!("token:{token}")
}

impl Record for Feed {
    const KIND: &'static str = "feed";

    fn terms(&self) -> Vec<String> {
        vec![token_term(&self.token)]
    }
}

rackwright_store::resources!(Feed);
