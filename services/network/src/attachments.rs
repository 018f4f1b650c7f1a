//! Which network gets an attachment that several want: the oldest.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rackwright_store::{Backoff, Collection, Edit, Error, Key};

use crate::State;
use crate::record::NetworkRecord;

const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };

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

pub async fn keep_current(state: Arc<State>) {
    follow(&state.networks, |key| settle(&state.networks, key)).await
}

/// Looks again at all who want an attachment whenever one of them comes, goes or changes.
async fn follow<F: Future<Output = Result<(), Error>>>(
    networks: &Collection<NetworkRecord>,
    mut settle: impl FnMut(Key) -> F,
) {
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
                    let mut failures = 0;
                    while let Err(error) = settle(stored.key.clone()).await {
                        tracing::error!(network = %stored.key, %error, "cannot save");
                        failures += 1;
                        tokio::time::sleep(BACKOFF.pause(failures, u16::MAX)).await;
                    }
                }
            }
            let Ok(change) = changes.next().await else { break };
            pending.push(change.key().clone());
        }
    }
}

async fn settle(networks: &Collection<NetworkRecord>, key: Key) -> Result<(), Error> {
    let decide = |network: Option<&NetworkRecord>| {
        let rival = network.and_then(|it| it.find_rival(networks));
        Ok(match network {
            Some(network) if network.rival != rival => {
                Edit::Put(NetworkRecord { rival, ..network.clone() })
            }
            _ => Edit::Keep,
        })
    };
    networks.update(&key, decide).await.map(drop)
}

#[cfg(test)]
mod tests {
    use rackwright_store::{Proto, Store};

    use super::*;

    #[tokio::test]
    async fn a_failed_save_is_tried_again_without_another_change() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::open(directory.path(), &directory.path().join("key")).await.unwrap();
        let (networks, key) = (&store.collection().await.unwrap(), Key::new("", "heir"));
        let (rendered, rival) = (Some(Proto::default()), Some("gone".into()));
        let heir = NetworkRecord { rendered, rival, ..NetworkRecord::default() };
        store.commit([networks.put(key.clone(), None, heir).unwrap()]).await.unwrap();

        let (mut failure, (_, mut changes)) = (Some(Error::Closed), networks.snapshot());
        let following = follow(networks, |key| {
            let result = failure.take().map_or(Ok(()), Err);
            async move {
                result?;
                settle(networks, key).await
            }
        });
        tokio::select! {
            _ = changes.next() => {}
            _ = tokio::time::timeout(Duration::from_mins(1), following) => {}
        }
        assert_eq!(networks.get(&key).unwrap().record.rival, None);
    }
}
