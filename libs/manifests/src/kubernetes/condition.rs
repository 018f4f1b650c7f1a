//! Status conditions, of which each controller owns some.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema::is_default;
use crate::{Spelling, Word};

/// Whether Rackwright can read an object's spec.
pub const VALID_CONDITION: &str = "Valid";

const MAX_CONDITIONS: usize = 32;
const MAX_MESSAGE_BYTES: usize = 32_768;
const REASON_PATTERN: &str = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$";
const TYPE_PATTERN: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";

/// One aspect of how an object is doing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    /// Which aspect.
    #[serde(rename = "type")]
    #[schemars(length(max = 316), pattern(TYPE_PATTERN))]
    pub type_: String,
    /// Whether it holds.
    pub status: Word<Truth>,
    /// Why, in one CamelCase word.
    #[schemars(length(min = 1, max = 1024), pattern(REASON_PATTERN))]
    pub reason: String,
    /// Why, for people.
    #[schemars(length(max = MAX_MESSAGE_BYTES))]
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: Option<Time>,
    /// The generation of the object that this answers.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub observed_generation: i64,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Truth {
    True,
    False,
    #[default]
    Unknown,
}

impl Spelling for Truth {
    const WORDS: &[(&str, Self)] =
        &[("True", Self::True), ("False", Self::False), ("Unknown", Self::Unknown)];
}

/// What one of our conditions should say now.
pub(crate) struct Verdict {
    pub type_: &'static str,
    pub truth: Truth,
    pub reason: &'static str,
    pub message: String,
}

impl Verdict {
    /// `reason` is for when there is a `fault`.
    pub fn validity(reason: &'static str, fault: Option<String>) -> Self {
        let (truth, reason) =
            if fault.is_some() { (Truth::False, reason) } else { (Truth::True, "Valid") };
        Self { type_: VALID_CONDITION, truth, reason, message: fault.unwrap_or_default() }
    }
}

pub(crate) fn clip_message(message: &str) -> String {
    message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned()
}

/// Lays `verdicts` over `previous`. The other conditions stay, and so does the order.
pub(crate) fn merge_conditions(
    previous: &[Condition],
    verdicts: impl IntoIterator<Item = Verdict>,
    generation: i64,
    now: &Time,
) -> Vec<Condition> {
    let mut conditions = previous.to_vec();
    for verdict in verdicts {
        let mut new = Condition {
            type_: verdict.type_.into(),
            status: verdict.truth.into(),
            reason: verdict.reason.into(),
            message: clip_message(&verdict.message),
            last_transition_time: Some(now.clone()),
            observed_generation: generation.max(0),
        };
        if let Some(old) = conditions.iter_mut().find(|old| old.type_ == new.type_) {
            if old.status == new.status && old.last_transition_time.is_some() {
                new.last_transition_time = old.last_transition_time.take();
            }
            *old = new;
        } else if conditions.len() < MAX_CONDITIONS {
            conditions.push(new);
        }
    }
    conditions
}
