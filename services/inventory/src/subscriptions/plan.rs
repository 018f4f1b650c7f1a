//! What a subscription does next. [`plan`] is a pure function.

use std::time::{Duration, SystemTime};

use rackwright_bmc::Subscribed;
use rackwright_store::Backoff;
use rackwright_store::reconcile::{Next, Plan};
use url::Url;

use super::{Failure, SubscriptionRecord};
use crate::reach::Obstacle;

/// The gateway's sync wakes no subscription.
const SYNC_POLL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Facts {
    pub now: SystemTime,
    pub random: u16,
    pub backoff: Backoff,
    /// Whether the record, and the absence of its host, can be believed.
    pub synced: bool,
    /// None if there is no such host.
    pub host: Option<Result<(), Obstacle>>,
    /// Why the headers cannot be read, if they cannot.
    pub bad_headers: Option<String>,
    /// The IDs of the other records that ask the same BMC for the same. One that has none yet will
    /// be given ours.
    pub twins: Vec<String>,
    /// Changes whenever something changes that might mend a failure.
    pub inputs: String,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Subscribe,
    List,
    Unsubscribe { id: String },
}

pub enum Outcome {
    Subscribed { id: String },
    Listed(Vec<Subscribed>),
    Unsubscribed,
    Failed(String),
}

pub fn plan(
    subscription: &SubscriptionRecord,
    facts: &Facts,
    outcome: Option<&Outcome>,
) -> Plan<SubscriptionRecord, Step> {
    let mut record = subscription.clone();
    record.take_in(facts, outcome);
    let next = if !facts.synced || facts.host == Some(Err(Obstacle::Unsent)) {
        Next::Rest(Some(facts.now + SYNC_POLL))
    } else if record.is_deleted() {
        record.remove(facts, outcome)
    } else {
        record.create(facts)
    };
    Plan { record, next }
}

impl SubscriptionRecord {
    fn take_in(&mut self, facts: &Facts, outcome: Option<&Outcome>) {
        match outcome {
            Some(Outcome::Subscribed { id }) => {
                (self.status.subscription_id, self.failure) = (id.clone(), None);
            }
            Some(Outcome::Failed(message)) => {
                let count = self.failure.as_ref().map_or(0, |it| it.count).saturating_add(1);
                self.failure = Some(Failure {
                    message: message.clone(),
                    count,
                    retry_at: facts.now + facts.backoff.pause(count, facts.random),
                    inputs: facts.inputs.clone(),
                });
            }
            Some(Outcome::Listed(_) | Outcome::Unsubscribed) | None => {}
        }
    }

    fn create(&mut self, facts: &Facts) -> Next<Step> {
        if !self.violations.is_empty() || !self.status.subscription_id.is_empty() {
            return self.rest(self.violations.join("; "));
        }
        match (&facts.host, &facts.bad_headers) {
            (None, _) => self.rest(format!("waiting for the host {} to exist", self.host())),
            (Some(Err(obstacle)), _) => self.wait_for(obstacle),
            (Some(Ok(())), Some(cause)) => self.rest(cause.clone()),
            (Some(Ok(())), None) => {
                self.attempted = true;
                self.attempt(facts, Step::Subscribe)
            }
        }
    }

    fn remove(&mut self, facts: &Facts, outcome: Option<&Outcome>) -> Next<Step> {
        let may_exist = self.attempted || !self.status.subscription_id.is_empty();
        let is_shared =
            facts.twins.iter().any(|id| id.is_empty() || *id == self.status.subscription_id);
        match (&facts.host, outcome) {
            _ if self.status.released || is_shared => self.release(),
            (None | Some(Err(Obstacle::Detached)), _) => self.release(),
            (Some(Err(obstacle)), _) if may_exist => self.wait_for(obstacle),
            (Some(Err(_)), _) | (_, Some(Outcome::Unsubscribed)) => self.release(),
            (_, Some(Outcome::Listed(listed))) => match self.find_in(listed, &facts.twins) {
                Some(id) => Next::Do(Step::Unsubscribe { id }),
                None => self.release(),
            },
            _ => self.attempt(facts, Step::List),
        }
    }

    /// The ID alone will not do: a BMC that has lost its subscriptions gives it to another.
    fn find_in(&self, listed: &[Subscribed], twins: &[String]) -> Option<String> {
        let same_place = |each: &Subscribed| {
            // A BMC may spell out a default port.
            let (shown, wanted) = (&each.destination, &self.spec.destination);
            shown == wanted || Url::parse(shown).is_ok_and(|shown| Url::parse(wanted) == Ok(shown))
        };
        let same_context = |each: &Subscribed| each.context == self.spec.context;
        let by_id = listed.iter().find(|each| {
            each.id == self.status.subscription_id
                && (same_place(each) || each.destination.is_empty() && same_context(each))
        });
        let mut unclaimed = listed.iter().filter(|each| !twins.contains(&each.id));
        let by_spec = || unclaimed.find(|each| same_place(each) && same_context(each));
        by_id.or_else(by_spec).map(|each| each.id.clone())
    }

    fn attempt(&mut self, facts: &Facts, step: Step) -> Next<Step> {
        let failure = self.failure.as_ref().filter(|failure| failure.inputs == facts.inputs);
        self.status.error_message = failure.map(|it| it.message.clone()).unwrap_or_default();
        match failure {
            Some(failure) if facts.now < failure.retry_at => Next::Rest(Some(failure.retry_at)),
            _ => Next::Do(step),
        }
    }

    fn wait_for(&mut self, obstacle: &Obstacle) -> Next<Step> {
        self.rest(format!("waiting for {}: {obstacle}", self.host()))
    }

    fn rest(&mut self, reason: String) -> Next<Step> {
        self.status.error_message = reason;
        Next::Rest(None)
    }

    fn release(&mut self) -> Next<Step> {
        self.status.released = true;
        if self.is_from_kubernetes() { self.rest(String::new()) } else { Next::Remove }
    }
}
