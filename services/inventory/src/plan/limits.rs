//! The limits on how many hosts use the provisioning network, and on how often a deploy may fail.

use std::ops::ControlFlow::{Break, Continue};

use rackwright_bmc::BootMethod;
use rackwright_proto::inventory::v1::{ErrorType, OperationalStatus, Step as Shown};
use rackwright_store::reconcile::Next;

use super::Flow;
use super::draft::Draft;
use crate::record::{HostRecord, Purpose, Turn};

impl HostRecord {
    /// A host that is not in a position to use a turn must not be granted one.
    pub(super) fn leave_queue(&mut self) {
        if let Some(job) = &mut self.work.job
            && job.turn != Turn::Held
        {
            job.turn = Turn::Unneeded;
        }
    }
}

impl Draft<'_> {
    pub fn await_turn(&mut self) -> Flow {
        if self.host.boot_method() != BootMethod::Ipxe {
            return Continue(());
        }
        let wanted = Turn::Wanted { since: self.job().since };
        // The facts tell of what was saved, so an earlier job's turn is not taken for this one's.
        let has_asked = self.before.turn() == wanted;
        if has_asked && self.facts.has_turn {
            self.job().turn = Turn::Held;
            return Continue(());
        }
        self.job().turn = wanted;
        self.show(Shown::Waiting, "waiting for its turn to boot from the network");
        if !has_asked {
            return Break(Next::Wait(self.facts.now));
        }
        self.job().was_delayed = true;
        if self.host.status.operational_status() == OperationalStatus::Ok {
            self.host.status.set_operational_status(OperationalStatus::Delayed);
        }
        Break(Next::Rest(None))
    }

    /// Fails a job after it has cost a boot or a write. Only such failures of a deploy are limited.
    pub fn fail_attempt(&mut self, message: impl Into<String>) -> Flow {
        let is_deploy = self.is_running(Purpose::Deploy);
        let backing_off = self.fail_job(message);
        if is_deploy {
            let count = &mut self.host.status.provisioning_fail_count;
            *count = count.saturating_add(1);
            self.require_attempts_left()?;
        }
        backing_off
    }

    pub fn require_attempts_left(&mut self) -> Flow {
        let payload = self.host.payload();
        // An adopted count is taken to be of the image that came with it.
        if self.host.status.provisioning_fail_count > 0
            && **self.host.work.failed_payload.get_or_insert_with(|| payload.clone().into())
                != payload
        {
            self.forget_attempts();
        }
        let count = self.host.status.provisioning_fail_count;
        if self.facts.deploy_limit.is_none_or(|limit| count < limit.get()) {
            return Continue(());
        }
        let advice = format!(
            "gave up after {count} failed deploys; change the image, or run: {}",
            self.retry_command()
        );
        if !self.host.status.error_message.starts_with(&advice) {
            let message = match self.host.status.error_message.as_str() {
                "" => advice,
                cause => format!("{advice}; the last failure: {cause}"),
            };
            self.event("ProvisioningError", &message);
            self.set_error(ErrorType::Provisioning, message);
        }
        // There is no next attempt to back off for.
        if let Some(failure) = &mut self.host.work.failure {
            failure.inputs.clear();
        }
        self.show(Shown::AwaitingRetry, "waiting for another image or rackwright retry");
        Break(Next::Rest(None))
    }

    pub fn forget_attempts(&mut self) {
        (self.host.status.provisioning_fail_count, self.host.work.failed_payload) = (0, None);
    }
}
