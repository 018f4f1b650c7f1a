//! The event service, and the log service.

use std::collections::BTreeMap;

use hyper::header::{HeaderName, HeaderValue};
use prost_types::Timestamp;
use serde_json::{Map, Value, json};

use super::Refusal;
use super::order::{Order, web_url};
use super::resources::{Tree, collection, link, resource};
use crate::events::DELIVERY_TRIES;
use crate::{LogRecord, Subscription, Vendor};

pub(super) const SUBSCRIPTIONS_PATH: &str = "/redfish/v1/EventService/Subscriptions";

impl Tree<'_> {
    /// What lies at `part` below `EventService`.
    pub fn event_part(&self, path: &str, part: &[&str]) -> Option<Value> {
        let all = &self.state.events.subscriptions;
        Some(match *part {
            [] => {
                let mut body = json!({
                    "ServiceEnabled": true,
                    "DeliveryRetryAttempts": DELIVERY_TRIES,
                    "Subscriptions": link(SUBSCRIPTIONS_PATH),
                });
                if needs_event_types(self.server.vendor()) {
                    body["EventTypesForSubscription"] = json!(["StatusChange", "Alert"]);
                }
                resource(path, "EventService.v1_7_0", body)
            }
            ["Subscriptions"] => collection(path, "EventDestination", all.iter().map(|it| &it.id)),
            ["Subscriptions", id] => {
                let found = all.iter().find(|it| it.id == id)?;
                let body = json!({
                    "Destination": found.destination,
                    "Context": found.context,
                    "Protocol": "Redfish",
                    "HttpHeaders": [],
                });
                resource(path, "EventDestination.v1_12_0", body)
            }
            _ => return None,
        })
    }

    /// What lies at `part` below the manager's `LogServices`.
    pub fn log_part(&self, path: &str, part: &[&str]) -> Option<Value> {
        let log = &self.state.events.log;
        Some(match *part {
            [] => collection(path, "LogService", ["SEL"]),
            ["SEL"] => {
                let body =
                    json!({"LogEntryType": "SEL", "Entries": link(format!("{path}/Entries"))});
                resource(path, "LogService.v1_3_0", body)
            }
            ["SEL", "Entries"] => {
                let whole = |record: &LogRecord| entry(&format!("{path}/{}", record.id), record);
                let mut body = collection(path, "LogEntry", log.iter().map(|record| record.id));
                body["Members"] = match self.server.vendor().is_dell() {
                    true => log.iter().rev().map(whole).collect(),
                    false => log.iter().map(whole).collect(),
                };
                body
            }
            ["SEL", "Entries", id] => entry(path, log.iter().find(|it| it.id.to_string() == id)?),
            _ => return None,
        })
    }
}

fn entry(path: &str, record: &LogRecord) -> Value {
    let body = json!({
        "EntryType": "SEL",
        "Created": Timestamp::from(record.time).to_string(),
        "Severity": record.health,
        "Message": record.message,
    });
    resource(path, "LogEntry.v1_13_0", body)
}

fn needs_event_types(vendor: Vendor) -> bool {
    matches!(vendor, Vendor::Dell | Vendor::Hpe | Vendor::Supermicro)
}

pub(super) fn subscribe(vendor: Vendor, body: &Map<String, Value>) -> Result<Order, Refusal> {
    let required = |name| body.get(name).ok_or_else(|| Refusal::missing_property(name));
    let protocol = required("Protocol")?;
    if protocol != "Redfish" {
        return Err(Refusal::bad_value("Protocol", protocol));
    }
    if needs_event_types(vendor) {
        required("EventTypes")?;
    }
    let headers = body.get("HttpHeaders").map_or(Some(BTreeMap::new()), headers);
    let malformed = "HttpHeaders must be a list of objects that hold HTTP headers.";
    Ok(Order::Subscribe(Subscription {
        id: String::new(),
        destination: web_url("Destination", required("Destination")?)?,
        context: body.get("Context").and_then(Value::as_str).unwrap_or_default().into(),
        headers: headers.ok_or_else(|| {
            Refusal::bad_request("PropertyValueFormatError", malformed).about("HttpHeaders")
        })?,
    }))
}

fn headers(list: &Value) -> Option<BTreeMap<String, String>> {
    let list: Vec<BTreeMap<String, String>> = serde_json::from_value(list.clone()).ok()?;
    let checked = |(name, value): (String, String)| {
        let is_valid = HeaderName::try_from(&name).is_ok() && HeaderValue::try_from(&value).is_ok();
        is_valid.then_some((name, value))
    };
    list.into_iter().flatten().map(checked).collect()
}
