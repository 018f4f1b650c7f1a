//! Who was granted what, when and why.

use std::ops::Bound::Unbounded;
use std::time::{Duration, SystemTime};

use rackwright_proto::DEFAULT_NAMESPACE;
use rackwright_proto::maintenance::v1::{Action, Entry, Target};
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_store::{Collection, Error, Key, Proto, Write};

use crate::record::EntryRecord;

const PRUNE_EVERY: Duration = Duration::from_mins(10);
/// The history is held in memory too, so its size is bounded as well as its age.
const MOST_ENTRIES: usize = 100_000;

pub fn entry(action: Action, target: Option<Target>, reason: &str, now: SystemTime) -> Entry {
    Entry {
        time: Some(now.into()),
        action: action.into(),
        target,
        reason: reason.into(),
        ..Entry::default()
    }
}

/// The write that adds `entry`, to be committed together with what it records.
pub fn add(history: &Collection<EntryRecord>, entry: Entry) -> Result<Write, Error> {
    let time = entry.time.unwrap_or_default();
    let uid = uuid::Uuid::now_v7().to_string();
    let target = entry.target.clone().unwrap_or_default();
    let action = entry.action().as_str_name().trim_start_matches("ACTION_").to_lowercase();
    let labels = [
        ("action", Some(action)),
        ("node", target.node.map(|node| node.name)),
        ("host", target.host.map(|host| host.name)),
    ];
    let metadata = Metadata {
        namespace: DEFAULT_NAMESPACE.into(),
        // These UUIDs sort by time.
        name: uid.clone(),
        uid,
        origin: Origin::Direct.into(),
        labels: labels
            .into_iter()
            .filter_map(|(label, value)| Some((label.into(), value?)))
            .collect(),
        create_time: Some(time),
        ..Metadata::default()
    };
    history.put(
        Key::of(&metadata),
        None,
        EntryRecord { metadata: Proto(metadata), entry: Proto(entry) },
    )
}

pub async fn prune(history: Collection<EntryRecord>, retention: Duration) {
    loop {
        let entries = history.scan(Unbounded, usize::MAX, |_| true);
        let surplus = entries.len().saturating_sub(MOST_ENTRIES);
        let is_old = |record: &EntryRecord| {
            crate::record::time(record.entry.time)
                .and_then(|time| time.elapsed().ok())
                .is_some_and(|age| age > retention)
        };
        let stale = entries
            .iter()
            .enumerate()
            .take_while(|(index, stored)| *index < surplus || is_old(&stored.record));
        let removals: Vec<_> =
            stale.map(|(_, stored)| history.remove(stored.key.clone(), stored.revision)).collect();
        drop(entries);
        if !removals.is_empty()
            && let Err(error) = history.store().commit(removals).await
        {
            tracing::warn!(%error, "cannot prune the history");
        }
        tokio::time::sleep(PRUNE_EVERY).await;
    }
}
