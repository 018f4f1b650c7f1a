//! The way from a deletion to the end of the record.

use std::ops::ControlFlow::{Break, Continue};
use std::time::SystemTime;

use rackwright_proto::inventory::v1::HostState::{self, *};
use rackwright_proto::inventory::v1::Step as Shown;
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::Draft;

/// Cleaning and powering off are each given up after more failures than this.
const FAILURES_ALLOWED: u32 = 3;

impl Draft<'_> {
    pub fn follow_deletion(&mut self) -> Flow {
        if !self.host.is_deleted()
            || self.host.spec.detach.is_some_and(|detach| detach.delay_deletion)
        {
            return Continue(());
        }
        // A power cut in the middle of a flash can ruin a server.
        if self.host.held_for().is_some() && self.host.spec.detach.is_none() {
            return Continue(());
        }
        // What cannot be read may have been meant to protect the server.
        let at_stake = self.host.spec.detach.is_none()
            && !matches!(self.state(), Unspecified | Unmanaged | Registering | Deleting);
        if at_stake && !self.host.spec.unreadable_settings.is_empty() {
            self.abandon_job();
            let settings = self.host.spec.unreadable_settings.join("; ");
            self.show(
                Shown::Waiting,
                format!("deletion waits until this is corrected: {settings}"),
            );
            return Break(Next::Rest(None));
        }
        while let Some(state) = self.next_towards_deletion() {
            if state == Deprovisioning { self.start_deprovisioning() } else { self.enter(state) }
        }
        if self.state() != Deleting {
            return Continue(());
        }
        self.host.work.agent = None;
        self.host.status.released = true;
        Break(if self.host.is_from_kubernetes() { Next::Rest(None) } else { Next::Remove })
    }

    fn next_towards_deletion(&mut self) -> Option<HostState> {
        let state = self.state();
        match state {
            Deleting => return None,
            Unspecified | Unmanaged | Registering => return Some(Deleting),
            _ if self.host.spec.detach.is_some() => return Some(Deleting),
            _ => {}
        }
        let unreachable =
            self.facts.secrets.access(&self.host).err().map(|error| error.to_string());
        if let Some(cause) = unreachable.or_else(|| self.facts.rival.clone()) {
            self.event(
                "DeletedUntouched",
                format!("The server is neither cleaned nor powered off: {cause}"),
            );
            return Some(Deleting);
        }
        match state {
            Provisioning | Provisioned if !self.host.spec.externally_provisioned => {
                Some(Deprovisioning)
            }
            Deprovisioning => self.give_up("CleaningAbandoned").then_some(PoweringOffBeforeDelete),
            PoweringOffBeforeDelete => self.give_up("PowerOffAbandoned").then_some(Deleting),
            _ => Some(PoweringOffBeforeDelete),
        }
    }

    fn give_up(&mut self, reason: &str) -> bool {
        let deleted =
            self.host.metadata.delete_time.and_then(|time| SystemTime::try_from(time).ok());
        let waited = deleted
            .and_then(|deleted| self.facts.now.duration_since(deleted).ok())
            .unwrap_or_default();
        let hopeless = self.host.status.error_count > FAILURES_ALLOWED
            && waited >= self.facts.timing.deletion_patience
            && self.host.work.failure.is_some()
            && self.host.task().is_none();
        if hopeless {
            let (count, cause) =
                (self.host.status.error_count, self.host.status.error_message.clone());
            self.event(reason, format!("Gave up after {count} failures: {cause}"));
        }
        hopeless
    }
}
