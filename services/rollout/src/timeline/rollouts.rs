//! What the rollouts that select a host tell of it.

use std::ops::Bound::Unbounded;

use rackwright_proto::rollout::v1::HostPhase;
use rackwright_store::Key;

use super::{Story, reason, sentence};
use crate::State;

pub(super) fn story(state: &State, host: &Key) -> Story {
    let mut story = Story::default();
    for stored in state.rollouts.scan(Unbounded, usize::MAX, |_| true) {
        let (rollout, status) = (&stored.record, &stored.record.status);
        let Some(member) = rollout.hosts.get(host) else { continue };
        let (name, progress) = (&format!("rollout {}", rollout.name()), &member.progress);
        let phase = reason(member.phase().as_str_name(), "HOST_PHASE_");
        story.happened(status.start_time, "RolloutBegan", name);
        let outcome = format!("{name} left it {}", phase.to_lowercase());
        story.happened(status.end_time, "RolloutEnded", sentence([&outcome, &progress.message]));
        let why = match member.phase() {
            _ if rollout.has_ended() => continue,
            HostPhase::Done | HostPhase::Skipped => continue,
            HostPhase::Pending => &sentence(["its wave has not begun", &status.message]),
            _ => &progress.message,
        };
        story.waits(None, &phase, sentence([name, why]));
    }
    story
}
