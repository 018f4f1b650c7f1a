//! From an event to a read of the BMC's hosts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use rackwright_store::reconcile::Waker;
use rackwright_store::{Collection, Key, Stored};

use super::feed::{self, Feed};
use super::source::{Members, Source};
use crate::reach::BmcId;
use crate::record::HostRecord;

/// A boot sends events in bursts. A BMC that reports each of our own requests never stops.
const BURST: u32 = 16;
const PACE: Duration = Duration::from_secs(15);
/// Events that come together cause one read.
const GATHERING: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Events {
    hosts: Collection<HostRecord>,
    host_waker: Waker,
    pub(super) feeds: Collection<Feed>,
    pub(super) feed_waker: Waker,
    pub(super) members: Arc<Mutex<Members>>,
    lines: Arc<Mutex<HashMap<Source, Line>>>,
}

/// What this process knows of a feed.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    /// The BMC has listed its subscriptions.
    pub checked: bool,
    pub heard: bool,
    prompted: Option<SystemTime>,
    /// A prompt is on its way, and covers any event until then.
    is_due: bool,
    pace: Pace,
}

/// When the prompts so far will have been paid for.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace(Option<Instant>);

impl Pace {
    /// Books a prompt, and returns how long it must wait.
    pub fn book(&mut self, now: Instant) -> Duration {
        let paid = self.0.map_or(now, |paid| paid.max(now)) + PACE;
        self.0 = Some(paid);
        (paid - now).saturating_sub(BURST * PACE)
    }
}

impl Events {
    pub async fn open(
        hosts: Collection<HostRecord>,
        host_waker: Waker,
    ) -> Result<Self, rackwright_store::Error> {
        let feeds = hosts.store().collection().await?;
        Ok(Self {
            hosts,
            host_waker,
            feeds,
            feed_waker: Waker::default(),
            members: Arc::default(),
            lines: Arc::default(),
        })
    }

    /// When the host's BMC last said that something has changed.
    pub fn last_prompt(&self, host: &Key) -> Option<SystemTime> {
        self.line(&self.source_of(host)?).prompted
    }

    /// Whether the host's BMC can be relied on to say so.
    pub fn is_listening(&self, host: &Key) -> bool {
        let source = self.members.lock().own_source_of(host).cloned();
        let source = source.filter(|source| self.line(source).checked);
        let feed = source.and_then(|source| self.feeds.get(&Feed::key_of(&source)));
        feed.is_some_and(|feed| feed.record.is_flowing())
    }

    pub(super) fn source_of(&self, host: &Key) -> Option<Source> {
        self.members.lock().source_of(host).cloned()
    }

    pub(super) fn hosts_of(&self, source: &Source) -> Vec<Arc<Stored<HostRecord>>> {
        let keys: Vec<_> = self.members.lock().hosts_of(source).cloned().collect();
        let hosts = keys.iter().filter_map(|key| self.hosts.get(key));
        // A host's address changes a moment before its place does.
        hosts.filter(|host| BmcId::of(&host.record).is_some_and(|bmc| source.is_at(&bmc))).collect()
    }

    pub(super) fn line(&self, source: &Source) -> Line {
        self.lines.lock().get(source).copied().unwrap_or_default()
    }

    pub(super) fn note_check(&self, source: Source) {
        self.lines.lock().entry(source).or_default().checked = true;
    }

    pub(super) fn forget(&self, source: &Source) {
        self.lines.lock().remove(source);
    }

    pub(super) fn sender(&self, token: &str) -> Option<Source> {
        Some(self.feeds.find(&feed::token_term(token)).first()?.record.source())
    }

    pub(super) fn note_event(&self, source: Source) {
        let mut lines = self.lines.lock();
        let line = lines.entry(source.clone()).or_default();
        if !std::mem::replace(&mut line.heard, true) {
            self.feed_waker.wake(&Feed::key_of(&source));
        }
        if !std::mem::replace(&mut line.is_due, true) {
            let (events, wait) = (self.clone(), line.pace.book(Instant::now()));
            tokio::spawn(async move {
                tokio::time::sleep(wait.max(GATHERING)).await;
                events.lines.lock().entry(source.clone()).and_modify(|line| line.is_due = false);
                match events.feeds.store().leases() {
                    Some(_) => events.relay(&source).await,
                    None => events.prompt(&source),
                }
            });
        }
    }

    pub(super) fn note_relayed(&self, source: &Source) {
        self.lines.lock().entry(source.clone()).or_default().heard = true;
        self.feed_waker.wake(&Feed::key_of(source));
        self.prompt(source);
    }

    pub(super) fn prompt(&self, source: &Source) {
        if let Some(line) = self.lines.lock().get_mut(source) {
            line.prompted = Some(SystemTime::now());
        }
        self.wake_hosts(source);
    }

    pub(super) fn wake_hosts(&self, source: &Source) {
        self.hosts_of(source).iter().for_each(|host| self.host_waker.wake(&host.key));
    }
}
