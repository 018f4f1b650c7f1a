//! What one reconcile of an object leaves for the next.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use rackwright_proto::machine::v1::{Phase, Progress, Reason};

use super::raw::Raw;
use super::secret::SecretValue;
use crate::error::{Error, Result};
use crate::events::{Outbox, about};
use crate::sent::Sent;

/// How long a state that passes by itself must last to be worth a write.
const PATIENCE: Duration = Duration::from_secs(20);
const MOST_EVENTS_KEPT: usize = 64;

#[derive(Default)]
pub struct Memory {
    uid: Option<String>,
    pub sent: Sent,
    /// A virtual machine's bootstrap data, or a cluster's kubeconfig.
    pub secret: SecretValue,
    /// Its deletion is known not to come from that of a CRD.
    pub is_deleted: bool,
    /// A machine's virtual machine has been seen to have run.
    pub has_run: bool,
    /// When a virtual machine's deletion began to wait for its volumes.
    pub detaching_since: Option<Instant>,
    passing_since: Option<Instant>,
    events: HashSet<Option<String>>,
}

impl Memory {
    /// Starts afresh for a new object of the same name.
    pub fn turn_to(&mut self, object: &Raw) {
        if self.uid != object.metadata.uid {
            *self = Self { uid: object.metadata.uid.clone(), ..Self::default() };
        }
    }

    /// How much longer the status stays as it is.
    pub fn delay(&mut self, is_passing: bool) -> Option<Duration> {
        self.passing_since = is_passing.then(|| self.passing_since.unwrap_or_else(Instant::now));
        PATIENCE.checked_sub(self.passing_since?.elapsed())
    }

    /// A Warning event, once for each generation and message.
    pub fn warn(&mut self, outbox: &Outbox, object: &Raw, reason: &str, message: &str) {
        let occasion = format!("{:?} {message}", object.metadata.generation);
        let mut event =
            about::<Raw>(&object.metadata, reason, message, &occasion, SystemTime::now());
        event.type_ = Some("Warning".into());
        event.involved_object.api_version = Some(object.types.api_version.clone());
        event.involved_object.kind = Some(object.types.kind.clone());
        let name = event.metadata.name.clone();
        if !self.events.contains(&name) && outbox.offer(event) {
            tracing::warn!(?object, "{reason}: {message}");
            if self.events.len() == MOST_EVENTS_KEPT {
                self.events.clear();
            }
            self.events.insert(name);
        }
    }

    /// An object for which a call was refused gets a warning.
    pub fn refusal<T>(&mut self, outbox: &Outbox, object: &Raw, outcome: Result<T>) -> Result<T> {
        if let Err(Error::Refused(cause)) = &outcome {
            self.warn(outbox, object, "Refused", cause);
        }
        outcome
    }
}

/// Whether the service gets past this without anybody's help.
pub fn is_passing(progress: &Progress) -> bool {
    use Reason::{Paused, WaitingForAgent, WaitingForCluster, WaitingForSync};
    progress.phase() == Phase::Unspecified
        || matches!(
            progress.reason(),
            Paused | WaitingForAgent | WaitingForCluster | WaitingForSync
        )
}
