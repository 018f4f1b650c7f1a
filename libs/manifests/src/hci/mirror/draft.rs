//! A status in the making, laid over the one that an object has.

use std::time::SystemTime;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde_json::{Map, Value, json};

use super::{Version, items};
use crate::kubernetes::time;

/// The limit of `v1beta1`, which a `v1beta2` status may be converted to.
const LONGEST_MESSAGE: usize = 10_240;

/// Why a condition does not hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub reason: String,
    pub message: String,
}

impl Obstacle {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into() }
    }
}

pub struct Draft {
    pub(super) version: Version,
    pub(super) status: Value,
    pub(super) is_going: bool,
    generation: i64,
    now: Time,
}

impl Draft {
    pub fn new(version: Version, meta: &ObjectMeta, previous: &Value, now: SystemTime) -> Self {
        Self {
            version,
            status: Value::Object(previous.as_object().cloned().unwrap_or_else(Map::new)),
            is_going: meta.deletion_timestamp.is_some(),
            generation: meta.generation.unwrap_or_default(),
            now: time::at(now),
        }
    }

    /// The status as it was, but for the `Paused` condition.
    pub fn paused(mut self) -> Value {
        self.set_condition("Paused", true, "Paused", "");
        self.status
    }

    pub(super) fn finish(mut self) -> Value {
        self.set_condition("Paused", false, "NotPaused", "");
        self.status
    }

    /// Null and the empty string remove the field.
    pub(super) fn set(&mut self, field: &str, value: impl Into<Value>) {
        let (value, Some(fields)) = (value.into(), self.status.as_object_mut()) else { return };
        if value.is_null() || value == "" {
            fields.remove(field);
        } else {
            fields.insert(field.into(), value);
        }
    }

    /// `success` is the reason for when there is no obstacle.
    pub(super) fn judge(&mut self, type_: &str, success: &str, obstacle: Option<&Obstacle>) {
        match obstacle {
            None => self.set_condition(type_, true, success, ""),
            Some(it) => self.set_condition(type_, false, &it.reason, &it.message),
        }
    }

    fn set_condition(&mut self, type_: &str, holds: bool, reason: &str, message: &str) {
        let message = &message[..message.floor_char_boundary(LONGEST_MESSAGE)];
        let truth = if holds { "True" } else { "False" };
        let mut new = json!({"type": type_, "status": truth, "reason": reason});
        match self.version {
            Version::V1Alpha3 => return,
            Version::V1Beta1 => {
                if !message.is_empty() {
                    new["message"] = message.into();
                }
                if !holds && type_ != "Paused" {
                    new["severity"] = severity(reason).into();
                }
            }
            Version::V1Beta2 => {
                new["message"] = message.into();
                new["observedGeneration"] = self.generation.into();
            }
        }
        let old = condition(&self.status, type_).filter(|old| old["status"] == truth);
        let since = old.and_then(|old| old.get("lastTransitionTime")).cloned();
        new["lastTransitionTime"] = since.unwrap_or_else(|| json!(self.now));
        let mut conditions = items(&self.status["conditions"]).to_vec();
        match conditions.iter_mut().find(|old| old["type"] == type_) {
            Some(old) => *old = new,
            None => conditions.push(new),
        }
        self.set("conditions", conditions);
    }
}

pub fn condition<'a>(status: &'a Value, type_: &str) -> Option<&'a Value> {
    items(&status["conditions"]).iter().find(|it| it["type"] == type_)
}

pub fn holds(status: &Value, type_: &str) -> bool {
    condition(status, type_).is_some_and(|it| it["status"] == "True")
}

fn severity(reason: &str) -> &'static str {
    let is_failure = ["Failed", "OutOf", "NotFound", "Unreachable"].map(|it| reason.contains(it));
    if is_failure.contains(&true) { "Error" } else { "Info" }
}
