//! Gives each source a feed, gathers its facts, and does its steps.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_bmc::{self as bmc, Bmc, Connector, EventSubscription};
use rackwright_proto::inventory::v1::ErrorType;
use rackwright_store::reconcile::{Controller, Plan};
use rackwright_store::{Backoff, Edit, Key, Share, Stored};
use tokio::sync::Notify;

use super::feed::{Failure, Feed, Via};
use super::plan::{self, Audience, Facts, Outcome, Sight, Step};
use super::source::Source;
use crate::reach::{BmcId, Login, Obstacle};
use crate::record::HostRecord;
use crate::secrets::Secrets;
use crate::{State, Timing, shares};

/// Tells whoever reads a BMC's subscriptions whose this one is.
const CONTEXT: &str = "rackwright";
/// For a BMC that has no event service, or no free slot.
const LONGEST_BACKOFF: Duration = Duration::from_mins(60);

#[derive(Clone)]
pub struct FeedController {
    pub state: Arc<State>,
    pub connector: Connector,
    pub prefix: Option<String>,
    pub check_interval: Duration,
    pub timing: Timing,
    pub started: SystemTime,
}

#[derive(Default)]
pub struct Memory {
    sight: Option<Sight>,
    /// For the withdrawal, since a secret may leave together with its host.
    login: Option<Box<Login>>,
}

impl FeedController {
    pub async fn follow_hosts(self) {
        tokio::join!(self.follow_changes(), self.follow_shares());
    }

    /// A host that comes to this replica may have no feed yet.
    async fn follow_shares(&self) {
        if self.state.leases().is_none() {
            return;
        }
        let moved = Notify::new();
        let providing = async {
            loop {
                moved.notified().await;
                for host in self.state.hosts.snapshot().0 {
                    self.provide_feed(&host.record).await;
                }
            }
        };
        tokio::select! {
            () = self.state.hosts.store().follow_shares(|| moved.notify_one()) => {}
            _ = providing => {}
        }
    }

    async fn follow_changes(&self) {
        let events = &self.state.events;
        loop {
            let (hosts, mut changes) = self.state.hosts.snapshot();
            self.place_all(&hosts);
            events.feed_waker.wake_all();
            for host in hosts {
                self.provide_feed(&host.record).await;
            }
            while let Ok(change) = changes.next().await {
                let host = self.state.hosts.get(change.key());
                self.place(change.key(), host.as_ref().map(|host| &host.record));
                if let Some(host) = host {
                    self.provide_feed(&host.record).await;
                }
            }
        }
    }

    pub fn place_all(&self, hosts: &[Arc<Stored<HostRecord>>]) {
        let known = self.state.events.members.lock().hosts();
        for gone in known.iter().filter(|key| self.state.hosts.get(key).is_none()) {
            self.place(gone, None);
        }
        for host in hosts {
            self.place(&host.key, Some(&host.record));
        }
    }

    /// Notes a host's source, and wakes whatever its change concerns.
    fn place(&self, key: &Key, host: Option<&HostRecord>) {
        let events = &self.state.events;
        let before = events.source_of(key);
        let after = host.and_then(|host| self.source(host, before.as_ref()));
        let has_moved = before != after;
        if has_moved {
            events.members.lock().place(key, after.clone());
        }
        for source in before.iter().chain(&after) {
            events.feed_waker.wake(&Feed::key_of(source));
        }
        // Those that have just lost a source of their own must poll as usual.
        let is_listened_to = |source: &Source| {
            events.feeds.get(&Feed::key_of(source)).is_some_and(|feed| feed.record.is_flowing())
        };
        if has_moved
            && let Some(after) = &after
            && before.iter().chain([after]).any(is_listened_to)
        {
            events.wake_hosts(after);
        }
    }

    fn source(&self, host: &HostRecord, before: Option<&Source>) -> Option<Source> {
        let bmc = BmcId::of(host).filter(|_| !host.is_ipmi())?;
        let access = Secrets::of(host, &self.state.secrets).access(host).ok();
        let is_proven =
            access.as_ref().is_some_and(|it| host.work.verified.as_ref() == Some(&it.stamp));
        // A secret that is missing or mistyped ends no subscription.
        let kept = before.filter(|before| !is_proven && before.is_at(&bmc)).cloned();
        kept.or_else(|| Some(Source::new(&bmc, &access?.credentials.username)))
    }

    async fn provide_feed(&self, host: &HostRecord) {
        if self.prefix.is_none()
            || !host.may_call_bmc()
            || host.is_deleted()
            || !shares::is_ours(&self.state.hosts, host)
        {
            return;
        }
        let events = &self.state.events;
        let Some(source) = events.source_of(&host.key()) else { return };
        let key = Feed::key_of(&source);
        let provide = |feed: Option<&Feed>| {
            Ok::<_, rackwright_store::Error>(
                feed.map_or_else(|| Edit::Put(Feed::new(&source)), |_| Edit::Keep),
            )
        };
        if let Err(error) = events.feeds.update(&key, provide).await {
            tracing::error!(host = %host.key(), %error, "cannot save a feed");
        }
        events.feed_waker.wake(&key);
    }

    fn audience(&self, hosts: &[Arc<Stored<HostRecord>>]) -> Audience {
        let hosts = || hosts.iter().map(|host| &host.record);
        let standing = |host| self.state.check_managed(host);
        let staying = || hosts().filter(|host| standing(*host).is_ok() && !host.is_deleted());
        let is_steady = |host: &&HostRecord| {
            !host.holds_bmc()
                && host.status.error_type() != ErrorType::PowerManagement
                && self.state.login(host).is_ok()
        };
        if let Some(host) = staying().find(is_steady) {
            Audience::Ready(Box::new(Via::of(host)))
        } else if staying().next().is_some() {
            Audience::Unsteady
        } else if hosts().any(|host| standing(host) == Err(Obstacle::Unsent)) {
            Audience::Unsent
        } else if hosts().any(|host| standing(host).is_err()) {
            Audience::LeftAlone
        } else {
            Audience::Gone
        }
    }

    async fn step(&self, feed: &Feed, step: &Step, memory: &mut Memory) -> Result<Outcome, String> {
        if let Some(host) = feed.via.as_ref().map(Via::host)
            && let Ok(login) = Login::unproven(&host, &Secrets::of(&host, &self.state.secrets))
        {
            memory.login = Some(Box::new(login));
        }
        let connector = self.state.connector_within(&self.connector, || self.share(feed));
        let bmc = memory.login.as_ref().ok_or("its secret is gone")?.open(&connector);
        let done = on_bmc(&bmc, step, &mut memory.sight).await;
        bmc.close().await;
        done.map_err(|error| error.to_string().replace(&feed.token, "***"))
    }
}

async fn on_bmc(bmc: &Bmc, step: &Step, sight: &mut Option<Sight>) -> Result<Outcome, bmc::Error> {
    let system = bmc.redfish()?;
    match step {
        Step::List => {
            *sight = Some(Sight { listed: system.subscriptions().await?, at: SystemTime::now() })
        }
        Step::Unsubscribe { id } => {
            system.unsubscribe(id).await?;
            sight.iter_mut().for_each(|sight| sight.listed.retain(|each| each.id != *id));
        }
        Step::Subscribe { destination } => {
            let wanted = EventSubscription {
                destination: destination.clone(),
                context: CONTEXT.into(),
                headers: Default::default(),
            };
            let id = system.subscribe(&wanted).await?;
            return Ok(Outcome::Subscribed { id, destination: wanted.destination });
        }
    }
    Ok(Outcome::Done)
}

impl Controller for FeedController {
    type Record = Feed;
    type Step = Step;
    type Outcome = Outcome;
    type Memory = Memory;

    fn plan(
        &self,
        feed: &Feed,
        memory: &Memory,
        outcome: Option<&Outcome>,
        now: SystemTime,
    ) -> Plan<Feed, Step> {
        let (source, events) = (feed.source(), &self.state.events);
        let hosts = events.hosts_of(&source);
        // Each BMC keeps its own place in time, so that they are not all asked at once.
        let mut hasher = DefaultHasher::new();
        source.hash(&mut hasher);
        let random = hasher.finish() as u16;
        let spread = self.check_interval.mul_f64(f64::from(random) / f64::from(u16::MAX));
        let facts = Facts {
            now,
            first_check: self.started + spread,
            check_interval: self.check_interval,
            backoff: Backoff { first: self.timing.first_backoff, longest: LONGEST_BACKOFF },
            random,
            prefix: self.prefix.as_deref(),
            audience: self.audience(&hosts),
            restarted: hosts.iter().filter_map(|host| host.record.inbox.bmc_resets.last).max(),
            heard: events.line(&source).heard,
            sight: memory.sight.as_ref(),
            is_live: &|token| events.sender(token).is_some(),
        };
        plan::plan(feed, &facts, outcome)
    }

    async fn execute(&self, feed: &Feed, step: &Step, memory: &mut Memory) -> Outcome {
        let outcome = self.step(feed, step, memory).await;
        if outcome.is_ok() {
            self.state.events.note_check(feed.source());
        }
        outcome.unwrap_or_else(Outcome::Failed)
    }

    /// That of the host through which it reaches the BMC, which only the feed's own plan changes.
    fn share(&self, feed: &Feed) -> Share {
        let share = |host: &Arc<Stored<HostRecord>>| host.record.share();
        match &feed.via {
            Some(via) => {
                self.state.hosts.get(&via.key()).as_ref().map_or_else(|| via.share(), share)
            }
            None => {
                self.state.events.hosts_of(&feed.source()).first().map_or_else(Share::lead, share)
            }
        }
    }

    fn name(step: &Step) -> &'static str {
        match step {
            Step::List => "list subscriptions",
            Step::Subscribe { .. } => "subscribe",
            Step::Unsubscribe { .. } => "unsubscribe",
        }
    }

    fn saved(&self, before: &Feed, after: &Feed) {
        let host = || after.via.as_ref().map(|via| via.host().key().to_string());
        if after.made.is_some() && before.made != after.made {
            tracing::info!(host = host(), "subscribed to the BMC's events");
        }
        if let (None, Some(Failure { cause, .. })) = (&before.failed, &after.failed) {
            tracing::warn!(host = host(), cause, "cannot keep the subscription to events");
        }
        match (before.is_flowing(), after.is_flowing()) {
            (true, false) => self.state.events.wake_hosts(&after.source()),
            // Events may have been missed.
            (false, true) => self.state.events.prompt(&after.source()),
            _ => {}
        }
    }

    async fn retire(&self, key: &Key, _: Memory) {
        let source = Source(key.name.clone());
        self.state.events.forget(&source);
        // One may have come while the feed was being removed.
        for host in self.state.events.hosts_of(&source) {
            self.provide_feed(&host.record).await;
        }
    }
}
