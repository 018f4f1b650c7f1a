//! Users' subscriptions, by which a BMC sends its events to a server of theirs.

mod controller;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use rackwright_proto::inventory::v1::{SubscriptionSpec, SubscriptionStatus};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::reconcile::Waker;
use rackwright_store::{Key, Proto, Record};
use serde::{Deserialize, Serialize};

pub use controller::start;

use crate::heard::Heard;
use crate::secrets;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SubscriptionRecord {
    pub metadata: Proto<Metadata>,
    pub spec: Proto<SubscriptionSpec>,
    /// The admission rules that it breaks. Kubernetes has stored it all the same.
    pub violations: Vec<String>,
    pub status: Proto<SubscriptionStatus>,
    /// Saved before the BMC is asked, which may then have it without our knowing its ID.
    pub attempted: bool,
    pub failure: Option<Failure>,
    /// Among replicas, the era in which the gateway last sent it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heard_in: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    message: String,
    count: u32,
    retry_at: SystemTime,
    /// Other inputs are tried at once.
    inputs: String,
}

/// What the gRPC side tells the loop.
pub struct Arrivals {
    pub heard: Arc<Heard>,
    waker: Waker,
    /// Applied since this process started. The others may come from a stale backup.
    applied: Mutex<HashSet<Key>>,
}

impl Arrivals {
    pub fn note(&self, key: &Key) {
        if self.heard.era().is_none() && self.applied.lock().insert(key.clone()) {
            self.waker.wake(key);
        }
    }

    fn is_current(&self, subscription: &SubscriptionRecord) -> bool {
        self.heard.is_synced()
            && match self.heard.era() {
                Some(era) => subscription.heard_in == Some(era),
                None => self.applied.lock().contains(&Key::of(&subscription.metadata)),
            }
    }
}

impl SubscriptionRecord {
    fn host(&self) -> Key {
        Key::new(&self.metadata.namespace, &self.spec.host_name)
    }

    fn headers_secret(&self) -> Option<Key> {
        let name = &self.spec.headers_secret_name;
        (!name.is_empty()).then(|| Key::new(&self.metadata.namespace, name))
    }

    pub fn is_from_kubernetes(&self) -> bool {
        self.metadata.origin() == Origin::Kubernetes
    }

    fn is_deleted(&self) -> bool {
        self.metadata.delete_time.is_some()
    }
}

fn host_term(host: &Key) -> String {
    format!("host:{host}")
}

impl Record for SubscriptionRecord {
    const KIND: &'static str = "subscription";

    fn terms(&self) -> Vec<String> {
        self.headers_secret().iter().map(secrets::term).chain([host_term(&self.host())]).collect()
    }
}

rackwright_store::resources!(SubscriptionRecord);
