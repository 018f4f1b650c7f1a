//! What the image service offers in a machine's name.
//!
//! A machine whose boot order starts with the network takes the offer at every boot, also at one
//! that nobody ordered here. So it has to be right whatever the host is waiting for. This touches
//! no hardware, is done in the pauses of the other work, and never fails the host.

use std::time::{Duration, SystemTime};

use rackwright_bmc::BootMethod;
use rackwright_proto::inventory::v1::HostState;
use rackwright_store::reconcile::Next;

use super::Facts;
use crate::record::{HostRecord, Purpose, Stage};
use crate::step::{ImageStep, Outcome, Step};

/// Well within the lifetime of a boot medium.
const OFFER_LIVE_ISO_EVERY: Duration = Duration::from_mins(10);
const RETRY_WITHDRAWAL_EVERY: Duration = Duration::from_mins(1);

/// `next`, unless that is a pause in which the offer is due to be renewed or withdrawn.
pub fn tend(host: &HostRecord, facts: &Facts, next: Next<Step>) -> Next<Step> {
    let Some((step, due)) = upkeep(host, facts) else { return next };
    match next {
        Next::Do(_) => next,
        _ if facts.now >= due => Next::Do(Step::Image(step)),
        Next::Wait(until) => Next::Wait(until.min(due)),
        Next::Rest(until) => Next::Rest(Some(until.map_or(due, |until| until.min(due)))),
        Next::Remove => next,
    }
}

fn upkeep(host: &HostRecord, facts: &Facts) -> Option<(ImageStep, SystemTime)> {
    let after = |last: Option<SystemTime>, pause| last.map_or(facts.now, |last| last + pause);
    if host.work.has_job_offer {
        let due = after(facts.withdrawal_failed, RETRY_WITHDRAWAL_EVERY);
        return (!host.needs_job_offer()).then_some((ImageStep::WithdrawOffer, due));
    }
    let is_ours = host.work.binding.is_some() && facts.rival.is_none();
    let boots_it = host.status.state() == HostState::Provisioned
        && host.runs_live_iso()
        && host.boot_method() == BootMethod::Ipxe;
    if !(is_ours && boots_it) {
        return None;
    }
    let step = host.live_iso_offer(host.network_identity()?);
    Some((step, after(facts.live_iso_offered, OFFER_LIVE_ISO_EVERY)))
}

impl HostRecord {
    pub(super) fn take_in_withdrawal(&mut self, outcome: Option<&Outcome>) {
        if matches!(outcome, Some(Outcome::OfferWithdrawn | Outcome::Withdrawn)) {
            self.work.has_job_offer = false;
        }
    }

    /// Once the agent has called, a second boot with its token would be given its task again.
    fn needs_job_offer(&self) -> bool {
        let is_booting = self.work.job.as_ref().is_some_and(|job| match job.purpose {
            Purpose::BootLiveIso => job.stage >= Stage::PublishLiveIso,
            _ => (Stage::PublishBootMedium..=Stage::AwaitAgent).contains(&job.stage),
        });
        // A third party's system may go on reading its CD.
        let is_in_use = self.boot_method() == BootMethod::VirtualMedia
            && self.work.agent.as_ref().is_some_and(|agent| agent.has_called);
        is_booting || is_in_use
    }
}
