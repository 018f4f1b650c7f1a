//! How long windows have taken.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use rackwright_proto::WireDuration;
use rackwright_proto::maintenance::v1::{Action, Entry, WindowWish};
use rackwright_store::Collection;

use crate::record::{EntryRecord, duration};
use crate::scheduler::all;

/// Older entries tell of other hardware and other workloads.
const LATEST_ENTRIES: usize = 5000;

/// Whether a window reboots, and who works in it.
type Sort = (bool, BTreeSet<String>);

#[derive(Default)]
pub struct Durations {
    /// Shortest first.
    closed: Vec<(Duration, Sort)>,
    answers: HashMap<Sort, (Option<WireDuration>, u32)>,
}

impl Durations {
    pub fn of(history: &Collection<EntryRecord>) -> Self {
        let entries = all(history);
        let latest = &entries[entries.len().saturating_sub(LATEST_ENTRIES)..];
        Self::new(latest.iter().map(|stored| &*stored.record.entry))
    }

    pub fn new<'a>(entries: impl Iterator<Item = &'a Entry> + Clone) -> Self {
        let mut owners = HashMap::<&str, Vec<&String>>::new();
        for grant in entries.clone().filter(|entry| entry.action() == Action::Granted) {
            owners.entry(&grant.window).or_default().push(&grant.owner);
        }
        let closed = entries.filter_map(|entry| {
            let owners = owners.get(entry.window.as_str())?.iter().copied();
            Some((duration(entry.duration)?, sort(entry.reboots > 0, owners)))
        });
        let mut closed: Vec<_> = closed.collect();
        closed.sort();
        Self { closed, answers: HashMap::new() }
    }

    /// The median and number of windows with the same owners, or else of those that reboot alike.
    pub fn like(&mut self, wish: &WindowWish) -> (Option<WireDuration>, u32) {
        let entry = self.answers.entry(sort(wish.reboot, wish.owners.iter()));
        *entry.or_insert_with_key(|wanted| {
            let mut alike: Vec<_> = self.closed.iter().filter(|(_, it)| it.0 == wanted.0).collect();
            if alike.iter().any(|(_, it)| it == wanted) {
                alike.retain(|(_, it)| it == wanted);
            }
            let median = alike.get(alike.len() / 2).and_then(|(time, _)| (*time).try_into().ok());
            (median, alike.len() as u32)
        })
    }
}

/// "chart/nvidia" counts as "chart".
fn sort<'a>(reboots: bool, owners: impl Iterator<Item = &'a String>) -> Sort {
    (reboots, owners.filter_map(|owner| owner.split('/').next()).map(String::from).collect())
}
