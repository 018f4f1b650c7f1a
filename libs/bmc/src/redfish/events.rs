//! Event subscriptions.

use std::collections::BTreeMap;
use std::fmt;

use reqwest::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use url::Url;

use super::resource::{Json, Resource, last_segment};
use super::system::System;
use super::transport::{Reply, Request};
use crate::error::{Error, ErrorKind};

/// What older BMCs file changes of power and health under.
const EVENT_TYPES: [&str; 2] = ["Alert", "StatusChange"];

/// Where a BMC is to send its events.
#[derive(Clone)]
pub struct EventSubscription {
    /// A URL that the BMC can reach.
    pub destination: String,
    /// Comes back with each event.
    pub context: String,
    /// The HTTP headers of each event.
    pub headers: BTreeMap<String, SecretString>,
}

/// A subscription that a BMC holds. No BMC shows its headers.
#[derive(Clone, PartialEq, Eq)]
pub struct Subscribed {
    pub id: String,
    pub destination: String,
    pub context: String,
}

// A destination or a context may be what makes a sender credible.
impl fmt::Debug for EventSubscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventSubscription").finish_non_exhaustive()
    }
}

impl fmt::Debug for Subscribed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscribed").field("id", &self.id).finish_non_exhaustive()
    }
}

impl Subscribed {
    fn of(resource: &Resource) -> Self {
        let text = |key: &str| resource[key].as_str().unwrap_or_default().to_owned();
        let id = resource.id().to_owned();
        Self { id, destination: text("Destination"), context: text("Context") }
    }

    /// Whether it has that destination and context. A BMC may spell out a default port.
    pub fn is(&self, wanted: &EventSubscription) -> bool {
        let same_url = Url::parse(&self.destination)
            .is_ok_and(|shown| Url::parse(&wanted.destination) == Ok(shown));
        self.context == wanted.context && (same_url || self.destination == wanted.destination)
    }
}

impl System {
    /// Returns the ID of a subscription with this destination and context, made if there is none.
    pub async fn subscribe(&self, wanted: &EventSubscription) -> Result<String, Error> {
        let unsupported = |why: &str| Error::new(ErrorKind::Unsupported, why);
        let service = self.event_service().await?;
        let list = service.as_ref().and_then(|it| Some((it, it["Subscriptions"].link()?)));
        let (service, list) = list.ok_or_else(|| unsupported("the BMC has no event service"))?;
        if service["ServiceEnabled"].flag() == Some(false) {
            return Err(unsupported("the BMC's event service is switched off"));
        }
        let existing = async || {
            let all = self.account().contents(list).await?;
            Ok::<_, Error>(all.iter().map(Subscribed::of).find(|it| it.is(wanted)).map(|it| it.id))
        };
        if let Some(id) = existing().await? {
            return Ok(id);
        }
        match self.create_subscription(service, list, wanted).await {
            Ok(Some(id)) => Ok(id),
            Ok(None) => existing().await?.ok_or_else(|| {
                let message = "the BMC accepted the subscription, but does not list it";
                Error::new(ErrorKind::Refused, message)
            }),
            Err(error) if error.outcome_unknown() => existing().await.ok().flatten().ok_or(error),
            Err(error) => Err(error),
        }
    }

    /// All the BMC's subscriptions, whoever made them. None without an event service.
    pub async fn subscriptions(&self) -> Result<Vec<Subscribed>, Error> {
        Ok(self.subscription_resources().await?.iter().map(Subscribed::of).collect())
    }

    /// Ends a subscription. Fine if there is none with this ID.
    pub async fn unsubscribe(&self, id: &str) -> Result<(), Error> {
        let all = self.subscription_resources().await?;
        let Some(found) = all.iter().find(|it| it.id() == id) else { return Ok(()) };
        match self.account().write(&Request::new(Method::DELETE, &found.path, None)).await {
            Err(error) if matches!(error.status(), Some(404 | 410)) => Ok(()),
            result => result.map(drop),
        }
    }

    async fn event_service(&self) -> Result<Option<Resource>, Error> {
        self.find(self.account().session().await?.event_service.as_deref()).await
    }

    async fn subscription_resources(&self) -> Result<Vec<Resource>, Error> {
        let service = self.event_service().await?;
        match service.as_ref().and_then(|service| service["Subscriptions"].link()) {
            Some(list) => self.account().contents(list).await,
            None => Ok(Vec::new()),
        }
    }

    /// None if the answer does not name what was created.
    async fn create_subscription(
        &self,
        service: &Resource,
        list: &str,
        wanted: &EventSubscription,
    ) -> Result<Option<String>, Error> {
        let account = self.account();
        let mut secrets = vec![wanted.destination.as_str(), wanted.context.as_str()];
        secrets.extend(wanted.headers.values().map(ExposeSecret::expose_secret));
        let [likely, other] = forms(service, wanted);
        let post = |body| Request { secrets: &secrets, ..Request::post(list, body) };
        let reply = match account.send(&post(&likely)).await {
            Err(error) if error.status() == Some(400) => {
                let again = account.send(&post(&other)).await;
                again.map_err(|second| if second.status() == Some(400) { error } else { second })?
            }
            reply => reply?,
        };
        let id = created_id(&reply);
        account.follow_task(&post(&likely), reply, account.settings().settle_timeout).await?;
        Ok(id)
    }
}

/// With and without `EventTypes`, which old BMCs require and new ones may refuse.
fn forms(service: &Resource, wanted: &EventSubscription) -> [Value; 2] {
    let mut plain = json!({
        "Destination": wanted.destination,
        "Protocol": "Redfish",
        "Context": wanted.context,
    });
    if !wanted.headers.is_empty() {
        let headers = wanted.headers.iter();
        plain["HttpHeaders"] =
            headers.map(|(name, value)| json!({name: value.expose_secret()})).collect();
    }
    let offered = service["EventTypesForSubscription"].texts();
    let types: Vec<_> = offered.filter(|kind| EVENT_TYPES.contains(kind)).collect();
    let mut typed = plain.clone();
    typed["EventTypes"] = if types.is_empty() { json!(["Alert"]) } else { json!(types) };
    if types.is_empty() { [plain, typed] } else { [typed, plain] }
}

fn created_id(reply: &Reply) -> Option<String> {
    if reply.status == StatusCode::ACCEPTED {
        return None;
    }
    let body = reply.json();
    body["Id"].text().or(reply.header("location").map(last_segment)).map(str::to_owned)
}
