//! How far a Rollout has come, which is also what the service goes on from after losing its store.

use std::time::SystemTime;

use rackwright_proto::rollout::v1::{self as api, Order, Phase};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{HostGroup, HostTrouble, roster};
use crate::kubernetes::{Condition, Truth, Verdict, merge_conditions, time};
use crate::rackwright::count;
use crate::schema::is_default;
use crate::{Spelling, Word};

const MOST_PROBLEMS: usize = 20;
const MAX_TEXT_BYTES: usize = 1024;

/// How far the rollout has come.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The generation that this answers.
    #[serde(skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// In one word.
    #[serde(skip_serializing_if = "is_default")]
    pub phase: Word<Phase>,
    /// What it is doing or waiting for, or why it has stopped.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// Names what it rolls out. When that changes it begins again with canaries.
    #[serde(skip_serializing_if = "is_default")]
    pub target: String,
    /// Grows with each change that must be stored here before it takes effect.
    #[serde(skip_serializing_if = "is_default")]
    pub checkpoint: i64,
    /// The wave under way. The canaries are wave 1.
    #[serde(skip_serializing_if = "is_default")]
    pub wave: i64,
    /// How many waves it expects in all.
    #[serde(skip_serializing_if = "is_default")]
    pub waves: i64,
    /// When the soak of that wave ends.
    #[serde(skip_serializing_if = "is_default")]
    pub soak_until: Option<String>,
    /// How many hosts are in each state.
    #[serde(skip_serializing_if = "is_default")]
    pub counts: Option<RolloutCounts>,
    /// Its hosts, but for those that are pending or skipped and have not restarted under it.
    #[serde(skip_serializing_if = "is_default")]
    pub hosts: Vec<HostGroup>,
    /// The causes for the first hundred hosts that have failed or are blocked.
    #[serde(skip_serializing_if = "is_default")]
    pub troubles: Vec<HostTrouble>,
    /// What is wrong with it as a whole, such as a model that no host has. The first twenty.
    #[serde(skip_serializing_if = "is_default")]
    pub problems: Vec<String>,
    /// The order of `rackwright rollout` that stands.
    #[serde(skip_serializing_if = "is_default")]
    pub order: Word<Order>,
    /// Who gave it, and why.
    #[serde(skip_serializing_if = "is_default")]
    pub order_reason: String,
    /// When its first host was released.
    #[serde(skip_serializing_if = "is_default")]
    pub start_time: Option<String>,
    /// When it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub end_time: Option<String>,
    /// Ready once it has completed, Stalled if it is halted or aborted, and otherwise Reconciling.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

/// How many hosts of a rollout are in each state.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct RolloutCounts {
    /// All that it selects.
    pub selected: i64,
    /// Their wave has not begun.
    pub pending: i64,
    /// They wait for their windows.
    pub released: i64,
    /// They are being changed.
    pub working: i64,
    /// They were changed, and are healthy.
    pub done: i64,
    /// They already were as wanted.
    pub skipped: i64,
    /// Their change or their health check failed.
    pub failed: i64,
    /// They cannot be changed as things stand.
    pub blocked: i64,
}

/// The status that follows `previous`, whose other conditions stay.
pub fn rollout_status(
    from: &api::RolloutStatus,
    previous: &RolloutStatus,
    now: SystemTime,
) -> RolloutStatus {
    let counts = from.counts.map(|from| RolloutCounts {
        selected: from.selected.into(),
        pending: from.pending.into(),
        released: from.released.into(),
        working: from.working.into(),
        done: from.done.into(),
        skipped: from.skipped.into(),
        failed: from.failed.into(),
        blocked: from.blocked.into(),
    });
    let (generation, now) = (from.observed_generation, time::at(now));
    RolloutStatus {
        observed_generation: generation,
        phase: from.phase().into(),
        message: clip(&from.message),
        target: from.target.clone(),
        checkpoint: from.checkpoint.cast_signed(),
        wave: from.wave.into(),
        waves: from.waves.into(),
        soak_until: from.soak_until.and_then(time::to_exact),
        counts,
        hosts: roster::groups(&from.hosts),
        troubles: roster::troubles(&from.hosts),
        problems: from.problems.iter().take(MOST_PROBLEMS).map(|it| clip(it)).collect(),
        order: from.order().into(),
        order_reason: clip(&from.order_reason),
        start_time: from.start_time.and_then(time::to_exact),
        end_time: from.end_time.and_then(time::to_exact),
        conditions: merge_conditions(&previous.conditions, verdicts(from), generation, &now),
    }
}

/// Reconciling and Stalled are the conditions that kstatus, and so Flux, goes by.
fn verdicts(status: &api::RolloutStatus) -> [Verdict; 3] {
    let phase = status.phase();
    let is_ready = phase == Phase::Completed;
    let is_stalled = matches!(phase, Phase::Halted | Phase::Aborted);
    let reason = if phase == Phase::Unspecified { "Pending" } else { phase.spelling() };
    [("Ready", is_ready), ("Reconciling", !is_ready && !is_stalled), ("Stalled", is_stalled)].map(
        |(type_, holds)| Verdict {
            type_,
            truth: if holds { Truth::True } else { Truth::False },
            reason,
            message: if holds || type_ == "Ready" { clip(&status.message) } else { String::new() },
        },
    )
}

pub(super) fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

/// An order from a newer version counts as a pause.
impl From<&RolloutStatus> for api::RolloutStatus {
    fn from(from: &RolloutStatus) -> Self {
        let counts = from.counts.as_ref().map(|from| api::Counts {
            selected: count(from.selected),
            pending: count(from.pending),
            released: count(from.released),
            working: count(from.working),
            done: count(from.done),
            skipped: count(from.skipped),
            failed: count(from.failed),
            blocked: count(from.blocked),
        });
        Self {
            observed_generation: from.observed_generation,
            phase: from.phase.number(),
            message: from.message.clone(),
            target: from.target.clone(),
            checkpoint: from.checkpoint.try_into().unwrap_or_default(),
            wave: count(from.wave),
            waves: count(from.waves),
            soak_until: from.soak_until.as_deref().and_then(time::from_exact),
            hosts: roster::hosts(&from.hosts, &from.troubles),
            counts,
            problems: from.problems.clone(),
            order: from.order.known().unwrap_or(Order::Pause).into(),
            order_reason: from.order_reason.clone(),
            start_time: from.start_time.as_deref().and_then(time::from_exact),
            end_time: from.end_time.as_deref().and_then(time::from_exact),
        }
    }
}
