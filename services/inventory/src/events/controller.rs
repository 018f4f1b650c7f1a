//! Gives each BMC a feed, gathers its facts, and does its steps.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rackwright_bmc::{self as bmc, Bmc, Connector, EventSubscription};
use rackwright_proto::inventory::v1::ErrorType;
use rackwright_store::reconcile::{Controller, Plan};
use rackwright_store::{Backoff, Edit, Event, Key, Stored};

use super::feed::{self, Failure, Feed, Via};
use super::plan::{self, Audience, Facts, Outcome, Sight, Step};
use crate::reach::{BmcId, Login, Obstacle};
use crate::record::HostRecord;
use crate::secrets::Secrets;
use crate::{State, Timing};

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
        let events = &self.state.events;
        loop {
            let (hosts, mut changes) = self.state.hosts.snapshot();
            events.feed_waker.wake_all();
            for host in hosts {
                self.provide_feed(&host.record).await;
            }
            while let Ok(change) = changes.next().await {
                for feed in events.feeds.find(&feed::host_term(change.key())) {
                    events.feed_waker.wake(&feed.key);
                }
                if let Event::Put(host) = change {
                    self.provide_feed(&host.record).await;
                }
            }
        }
    }

    async fn provide_feed(&self, host: &HostRecord) {
        if self.prefix.is_none() || !host.may_call_bmc() || host.is_deleted() {
            return;
        }
        let Some(bmc) = BmcId::of(host).filter(|bmc| !bmc.is_ipmi()) else { return };
        let (events, key) = (&self.state.events, Feed::key_of(&bmc));
        let provide = |feed: Option<&Feed>| {
            Ok::<_, rackwright_store::Error>(
                feed.map_or_else(|| Edit::Put(Feed::new(&bmc)), |_| Edit::Keep),
            )
        };
        if let Err(error) = events.feeds.update(&key, provide).await {
            tracing::error!(%bmc, %error, "cannot save a feed");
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
        let bmc = memory.login.as_ref().ok_or("its secret is gone")?.open(&self.connector);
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
        let (bmc, events) = (feed.bmc(), &self.state.events);
        let hosts = bmc.hosts(&self.state.hosts);
        // Each BMC keeps its own place in time, so that they are not all asked at once.
        let mut hasher = DefaultHasher::new();
        bmc.hash(&mut hasher);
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
            heard: events.line(&bmc).heard,
            sight: memory.sight.as_ref(),
            is_live: &|token| events.sender(token).is_some(),
        };
        plan::plan(feed, &facts, outcome)
    }

    async fn execute(&self, feed: &Feed, step: &Step, memory: &mut Memory) -> Outcome {
        let outcome = self.step(feed, step, memory).await;
        if outcome.is_ok() {
            self.state.events.note_check(feed.bmc());
        }
        outcome.unwrap_or_else(Outcome::Failed)
    }

    fn name(step: &Step) -> &'static str {
        match step {
            Step::List => "list subscriptions",
            Step::Subscribe { .. } => "subscribe",
            Step::Unsubscribe { .. } => "unsubscribe",
        }
    }

    fn saved(&self, before: &Feed, after: &Feed) {
        if let (None, Some(Failure { cause, .. })) = (&before.failed, &after.failed) {
            tracing::warn!(bmc = %after.bmc(), cause, "cannot keep the subscription to events");
        }
        match (before.is_flowing(), after.is_flowing()) {
            (true, false) => self.state.events.wake_hosts(&after.bmc()),
            // Events may have been missed.
            (false, true) => self.state.events.prompt(&after.bmc()),
            _ => {}
        }
    }

    async fn retire(&self, key: &Key, _: Memory) {
        let bmc = BmcId(key.name.clone());
        self.state.events.forget(&bmc);
        // One may have come while the feed was being removed.
        for host in bmc.hosts(&self.state.hosts) {
            self.provide_feed(&host.record).await;
        }
    }
}
