//! Gathers the facts of a subscription, and does its steps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use hyper::header::{HeaderName, HeaderValue};
use rackwright_bmc::{self as bmc, Bmc, Connector, ErrorKind, EventSubscription};
use rackwright_mesh::Tasks;
use rackwright_store::reconcile::{self, Controller, Plan};
use rackwright_store::{Backoff, Collection, Key, Record, Share, Stored};
use secrecy::SecretString;

use super::plan::{self, Facts, Outcome, Step};
use super::{Arrivals, SubscriptionRecord, host_term};
use crate::State;
use crate::reach::{BmcId, Obstacle};
use crate::record::HostRecord;
use crate::secrets::{self, SecretRecord};

const PARALLEL_STEPS: usize = 256;

#[derive(Clone)]
struct SubscriptionController {
    state: Arc<State>,
    records: Collection<SubscriptionRecord>,
    arrivals: Arc<Arrivals>,
    connector: Connector,
    backoff: Backoff,
}

pub fn start(
    records: Collection<SubscriptionRecord>,
    backoff: Backoff,
    state: &Arc<State>,
    connector: &Connector,
    tasks: &Tasks,
) -> Arc<Arrivals> {
    let (heard, waker, applied) = (state.heard.clone(), Default::default(), Default::default());
    let (arrivals, connector) = (Arc::new(Arrivals { heard, waker, applied }), connector.clone());
    let controller = SubscriptionController {
        state: state.clone(),
        records: records.clone(),
        arrivals: arrivals.clone(),
        connector,
        backoff,
    };
    let (waker, stop) = (arrivals.waker.clone(), tasks.stop_token());
    tasks.spawn_until_stopped("the subscription loop", async move {
        tokio::join!(
            controller.follow(&controller.state.hosts, host_term),
            controller.follow(&controller.state.secrets, secrets::term),
            reconcile::run(controller.clone(), records, waker, PARALLEL_STEPS, stop),
        );
    });
    arrivals
}

impl SubscriptionController {
    async fn follow<T: Record>(&self, inputs: &Collection<T>, term: fn(&Key) -> String) {
        loop {
            let (_, mut changes) = inputs.snapshot();
            self.arrivals.waker.wake_all();
            while let Ok(change) = changes.next().await {
                for subscription in self.records.find(&term(change.key())) {
                    self.arrivals.waker.wake(&subscription.key);
                }
            }
        }
    }

    /// Whoever may write to a namespace in Kubernetes has no say over hosts that were made directly.
    fn host(&self, subscription: &SubscriptionRecord) -> Option<Arc<Stored<HostRecord>>> {
        let host = self.state.hosts.get(&subscription.host())?;
        (host.record.is_from_kubernetes() || !subscription.is_from_kubernetes()).then_some(host)
    }

    fn secret(&self, subscription: &SubscriptionRecord) -> Option<Arc<Stored<SecretRecord>>> {
        let secret = self.state.secrets.get(&subscription.headers_secret()?)?;
        (secret.record.metadata.origin == subscription.metadata.origin).then_some(secret)
    }

    fn headers(
        &self,
        subscription: &SubscriptionRecord,
    ) -> Result<BTreeMap<String, SecretString>, String> {
        let Some(key) = subscription.headers_secret() else { return Ok(BTreeMap::new()) };
        let secret = self.secret(subscription);
        let secret =
            secret.ok_or_else(|| format!("the HTTP headers secret {key} does not exist"))?;
        let header = |(name, value): (&String, &Vec<u8>)| {
            let value = str::from_utf8(value).ok().map(str::trim).filter(|value| {
                HeaderName::try_from(name).is_ok() && HeaderValue::from_str(value).is_ok()
            });
            let value = value.ok_or_else(|| format!("{name:?} in secret {key} is no HTTP header"));
            Ok((name.clone(), value?.into()))
        };
        secret.record.content.data.iter().map(header).collect()
    }

    fn twins(&self, subscription: &SubscriptionRecord, host: &HostRecord) -> Vec<String> {
        let hosts = BmcId::of(host).map(|bmc| bmc.hosts(&self.state.hosts)).unwrap_or_default();
        let others = hosts.iter().flat_map(|host| self.records.find(&host_term(&host.key)));
        let twins = others.filter(|other| {
            let (ours, other) = (&subscription.spec, &other.record);
            other.metadata.uid != subscription.metadata.uid
                && !other.is_deleted()
                && other.spec.destination == ours.destination
                && other.spec.context == ours.context
        });
        twins.map(|twin| twin.record.status.subscription_id.clone()).collect()
    }

    async fn step(
        &self,
        subscription: &SubscriptionRecord,
        step: &Step,
    ) -> Result<Outcome, String> {
        let host = self.host(subscription).ok_or("the host is gone")?;
        let headers = match step {
            Step::Subscribe => self.headers(subscription)?,
            Step::List | Step::Unsubscribe { .. } => BTreeMap::new(),
        };
        let spec = &subscription.spec;
        let (destination, context) = (spec.destination.clone(), spec.context.clone());
        let login = self.state.login(&host.record).map_err(|obstacle| obstacle.to_string())?;
        let bmc = login.open(&self.state.connector_for(&self.connector, &host.key));
        let done = on_bmc(&bmc, step, &EventSubscription { destination, context, headers }).await;
        bmc.close().await;
        match done {
            Err(error) if *step == Step::List && error.kind() == ErrorKind::Unsupported => {
                Ok(Outcome::Listed(Vec::new()))
            }
            done => done.map_err(|error| error.to_string()),
        }
    }
}

async fn on_bmc(bmc: &Bmc, step: &Step, wanted: &EventSubscription) -> Result<Outcome, bmc::Error> {
    let system = bmc.redfish()?;
    match step {
        Step::Subscribe => system.subscribe(wanted).await.map(|id| Outcome::Subscribed { id }),
        Step::List => system.subscriptions().await.map(Outcome::Listed),
        Step::Unsubscribe { id } => system.unsubscribe(id).await.map(|()| Outcome::Unsubscribed),
    }
}

impl Controller for SubscriptionController {
    type Record = SubscriptionRecord;
    type Step = Step;
    type Outcome = Outcome;
    type Memory = ();

    fn plan(
        &self,
        subscription: &SubscriptionRecord,
        (): &(),
        outcome: Option<&Outcome>,
        now: SystemTime,
    ) -> Plan<SubscriptionRecord, Step> {
        let synced = !subscription.is_from_kubernetes() || self.arrivals.is_current(subscription);
        let stored = self.host(subscription);
        let host = stored.as_ref().map(|host| &host.record);
        let access: Option<Result<(), Obstacle>> = host.map(|it| self.state.login(it).map(drop));
        let inputs = (
            host.map(|host| (host.inbox.edition, &host.work.verified)),
            self.secret(subscription).map(|secret| secret.revision),
            subscription.is_deleted(),
        );
        let facts = Facts {
            now,
            random: uuid::Uuid::new_v4().as_fields().1,
            backoff: self.backoff,
            synced,
            host: access,
            bad_headers: self.headers(subscription).err(),
            twins: host.map(|host| self.twins(subscription, host)).unwrap_or_default(),
            inputs: format!("{inputs:?}"),
        };
        plan::plan(subscription, &facts, outcome)
    }

    async fn execute(
        &self,
        subscription: &SubscriptionRecord,
        step: &Step,
        (): &mut (),
    ) -> Outcome {
        self.step(subscription, step).await.unwrap_or_else(Outcome::Failed)
    }

    fn share(&self, subscription: &SubscriptionRecord) -> Share {
        self.host(subscription).map_or_else(Share::lead, |host| host.record.share())
    }

    fn name(step: &Step) -> &'static str {
        match step {
            Step::Subscribe => "subscribe",
            Step::List => "list subscriptions",
            Step::Unsubscribe { .. } => "unsubscribe",
        }
    }

    async fn retire(&self, key: &Key, (): ()) {
        let mut applied = self.arrivals.applied.lock();
        if self.records.get(key).is_none() {
            applied.remove(key);
        }
    }
}
