//! A BMC's event log, and the events that it sends to subscribers.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, SystemTime};

use hyper::StatusCode;
use prost_types::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Server;
use crate::redfish::Refusal;
use crate::server::State;

pub(crate) const DELIVERY_TRIES: u32 = 3;
const DELIVERY_PAUSE: Duration = Duration::from_millis(500);
const DELIVERY_LIMIT: Duration = Duration::from_secs(30);
const MAX_SUBSCRIPTIONS: usize = 20;
const MAX_RECORDS: usize = 512;

/// Redfish's `Health`, of a server or of an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Health {
    #[default]
    #[serde(rename = "OK")]
    Ok,
    Warning,
    Critical,
}

/// One entry of a BMC's event log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRecord {
    /// Counts from 1.
    pub id: u64,
    pub time: SystemTime,
    pub health: Health,
    pub message: String,
}

/// Where a BMC sends its events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    pub id: String,
    pub destination: String,
    pub context: String,
    pub headers: BTreeMap<String, String>,
}

/// It all outlasts a restart of the BMC.
#[derive(Default)]
pub(crate) struct Events {
    pub health: Health,
    /// Oldest first.
    pub log: VecDeque<LogRecord>,
    pub subscriptions: Vec<Subscription>,
    last_subscription: u64,
}

pub(crate) enum Event {
    PoweredOn,
    PoweredOff,
    HealthChanged(Health),
}

impl Event {
    /// Its severity, its key in DMTF's ResourceEvent registry, and its text.
    fn describe(&self) -> (Health, &'static str, &'static str) {
        match *self {
            Self::PoweredOn => (Health::Ok, "ResourcePoweredOn", "The server has powered on."),
            Self::PoweredOff => (Health::Ok, "ResourcePoweredOff", "The server has powered off."),
            Self::HealthChanged(health @ Health::Ok) => {
                (health, "ResourceStatusChangedOK", "The server is healthy.")
            }
            Self::HealthChanged(health @ Health::Warning) => {
                (health, "ResourceStatusChangedWarning", "The server needs attention.")
            }
            Self::HealthChanged(health @ Health::Critical) => {
                (health, "ResourceStatusChangedCritical", "The server has a critical fault.")
            }
        }
    }
}

impl Events {
    /// Returns the ID that it gets.
    pub fn subscribe(&mut self, wanted: Subscription) -> Result<String, Refusal> {
        if self.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            let (id, text) =
                ("EventSubscriptionLimitExceeded", "There are too many subscriptions.");
            return Err(Refusal::base(StatusCode::SERVICE_UNAVAILABLE, id, text));
        }
        self.last_subscription += 1;
        let id = self.last_subscription.to_string();
        self.subscriptions.push(Subscription { id: id.clone(), ..wanted });
        Ok(id)
    }
}

pub(crate) fn client() -> reqwest::Result<reqwest::Client> {
    // Out of the box a BMC knows no proxy and no certificate authority.
    let builder = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
    builder.timeout(DELIVERY_LIMIT).pool_max_idle_per_host(0).build()
}

impl Server {
    /// Changes its health. The BMC logs that, and tells its subscribers.
    pub fn set_health(&self, health: Health) {
        self.update(|state| {
            if std::mem::replace(&mut state.events.health, health) != health {
                self.announce(state, Event::HealthChanged(health));
            }
        });
    }

    /// Its BMC's event log, oldest first.
    pub fn log(&self) -> Vec<LogRecord> {
        self.state().events.log.iter().cloned().collect()
    }

    /// Its BMC's event subscriptions.
    pub fn subscriptions(&self) -> Vec<Subscription> {
        self.state().events.subscriptions.clone()
    }

    /// What happens while the BMC is away goes unnoticed.
    pub(crate) fn announce(&self, state: &mut State, event: Event) {
        if state.bmc.away {
            return;
        }
        let Events { log, subscriptions, .. } = &mut state.events;
        let (health, key, text) = event.describe();
        let (id, time) = (log.back().map_or(1, |last| last.id + 1), SystemTime::now());
        if log.len() == MAX_RECORDS {
            log.pop_front();
        }
        log.push_back(LogRecord { id, time, health, message: text.into() });
        for subscription in subscriptions.iter().cloned() {
            let body = json!({
                "@odata.type": "#Event.v1_7_0.Event",
                "Id": id.to_string(),
                "Name": "Event",
                "Context": subscription.context,
                "Events": [{
                    "MemberId": "0",
                    "EventType": "Alert",
                    "EventId": id.to_string(),
                    "EventTimestamp": Timestamp::from(time).to_string(),
                    "MessageId": format!("ResourceEvent.1.3.{key}"),
                    "Message": text,
                    "MessageSeverity": health,
                    "OriginOfCondition": {"@odata.id": self.system_path()},
                }],
            });
            self.site().spawn(self.clone().deliver(subscription, body));
        }
    }

    async fn deliver(self, subscription: Subscription, body: Value) {
        for _ in 0..DELIVERY_TRIES {
            let request = self.site().event_client.post(&subscription.destination).json(&body);
            let headers = subscription.headers.iter();
            let request =
                headers.fold(request, |request, (name, value)| request.header(name, value));
            if request.send().await.is_ok_and(|response| response.status().is_success()) {
                return self.update(|state| state.counts.events_delivered += 1);
            }
            tokio::time::sleep(DELIVERY_PAUSE).await;
        }
        self.update(|state| state.counts.events_lost += 1);
    }
}
