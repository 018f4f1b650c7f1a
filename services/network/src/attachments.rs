//! Which network gets an attachment that several want: the oldest.

use std::collections::HashMap;
use std::sync::Arc;

use rackwright_store::{Collection, Edit, Error, Key};

use crate::State;
use crate::records::NetworkRecord;

impl NetworkRecord {
    pub fn target(&self) -> Option<String> {
        self.rendered.as_ref().map(|it| format!("{}/{}", it.namespace, it.name))
    }

    /// The name of the network that has this one's attachment, if another has.
    pub fn find_rival(&self, networks: &Collection<Self>) -> Option<String> {
        let rank = |it: &Self| {
            (
                it.metadata.create_time.map(|time| (time.seconds, time.nanos)),
                it.metadata.name.clone(),
            )
        };
        let others = networks.find(&self.target()?);
        let others = others
            .iter()
            .map(|stored| &stored.record)
            .filter(|it| it.metadata.name != self.metadata.name);
        others.map(rank).min().filter(|oldest| *oldest < rank(self)).map(|(_, name)| name)
    }
}

/// Looks again at all who want an attachment whenever one of them comes, goes or changes.
pub async fn keep_current(state: Arc<State>) {
    let networks = &state.networks;
    loop {
        let (existing, mut changes) = networks.snapshot();
        let mut targets = HashMap::<Key, String>::new();
        let mut pending: Vec<_> = existing.iter().map(|stored| stored.key.clone()).collect();
        loop {
            for key in pending.drain(..) {
                let target = networks.get(&key).and_then(|stored| stored.record.target());
                let before = match target.clone() {
                    Some(target) => targets.insert(key, target),
                    None => targets.remove(&key),
                };
                for stored in before
                    .iter()
                    .chain(&target)
                    .flat_map(|it| networks.find(it))
                    .collect::<Vec<_>>()
                {
                    if let Err(error) = settle(networks, &stored.key).await {
                        tracing::error!(network = %stored.key, %error, "cannot save");
                    }
                }
            }
            let Ok(change) = changes.next().await else { break };
            pending.push(change.key().clone());
        }
    }
}

async fn settle(networks: &Collection<NetworkRecord>, key: &Key) -> Result<(), Error> {
    let decide = |network: Option<&NetworkRecord>| {
        let rival = network.and_then(|it| it.find_rival(networks));
        Ok(match network {
            Some(network) if network.rival != rival => {
                Edit::Put(NetworkRecord { rival, ..network.clone() })
            }
            _ => Edit::Keep,
        })
    };
    networks.update(key, decide).await.map(drop)
}
