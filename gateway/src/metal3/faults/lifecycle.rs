//! What inventory does with a host, cut down to the rules that the gateway has to play by. It
//! believes all that it is sent, so each lie of the gateway's reaches a server.

use rackwright_faults::{Effect, Trial};
use rackwright_proto::Timestamp;
use rackwright_proto::hardware::v1::{Cpu, Hardware};
use rackwright_proto::inventory::v1::HostState::*;
use rackwright_proto::inventory::v1::{Host, HostSpec, HostState, HostStatus};
use rackwright_proto::meta::v1::Metadata;

#[derive(Default)]
pub struct Server {
    pub trial: Trial,
    pub name: String,
    pub has_image: bool,
    pub reboots: u32,
    /// What its object in Kubernetes really says.
    pub state_on_record: HostState,
}

#[derive(Clone, Default, PartialEq)]
pub struct Record {
    pub metadata: Metadata,
    pub spec: HostSpec,
    pub status: HostStatus,
    /// What the gateway says that Kubernetes has recorded.
    checkpoint: HostState,
    awaits_retry: bool,
    has_touched_disk: bool,
}

impl Record {
    /// `None` refuses an older generation.
    pub fn admit(sent: &Host, current: Option<&Self>) -> Option<Self> {
        let (mut metadata, spec) = (sent.metadata.clone().unwrap(), sent.spec.clone().unwrap());
        let recorded = sent.status.clone().unwrap_or_default();
        let mut record =
            current.filter(|it| it.metadata.uid == metadata.uid).cloned().unwrap_or_default();
        if metadata.generation < record.metadata.generation {
            return None;
        }
        metadata.delete_time = record.metadata.delete_time.or(metadata.delete_time);
        record.checkpoint = recorded.state();
        if record.status.state() == Unspecified && recorded.state() != Unspecified {
            record.awaits_retry = matches!(recorded.state(), Provisioning | Deprovisioning);
            let completed_reboots = spec.reboots.iter().map(|it| it.id.clone()).collect();
            record.status = HostStatus { completed_reboots, ..recorded };
        }
        // An ID is remembered only while its order stands, and the plan sees a withdrawal at once.
        record.status.completed_reboots.retain(|id| spec.reboots.iter().any(|it| it.id == *id));
        Some(Self { metadata, spec, ..record })
    }

    pub fn view(&self) -> Host {
        let Self { metadata, spec, status, .. } = self.clone();
        Host { metadata: Some(metadata), spec: Some(spec), status: Some(status) }
    }

    /// Returns whether the status has changed.
    pub fn step(&mut self, server: &mut Server, has_login: bool) -> bool {
        let before = self.status.clone();
        let is_deleted = self.metadata.delete_time.is_some();
        let wants_image = self.spec.image.is_some() && !is_deleted;
        let state = match before.state() {
            state if self.spec.paused => state,
            Unspecified | Available if is_deleted => Deleting,
            _ if is_deleted && !has_login => Deleting,
            state if !has_login => state,
            Unspecified => {
                let cpu = Some(Cpu { arch: "x86_64".into(), ..Cpu::default() });
                self.status.hardware = Some(Hardware { cpu, ..Hardware::default() });
                Available
            }
            Available if wants_image => Provisioning,
            Provisioning if self.work_on_disk(server, Effect::DiskWrite) => Provisioned,
            Provisioned if !wants_image => Deprovisioning,
            Deprovisioning if self.work_on_disk(server, Effect::Wipe) => {
                if is_deleted {
                    Deleting
                } else {
                    Available
                }
            }
            state => state,
        };
        self.status.set_state(state);
        self.status.released = state == Deleting;
        self.reboot(server);
        let has_changed = self.status != before;
        if has_changed {
            let seconds = before.update_time.map_or(1, |time| time.seconds + 1);
            self.status.update_time = Some(Timestamp { seconds, nanos: 0 });
        }
        has_changed
    }

    /// Returns true one step after the work, so that a store can be lost in between.
    fn work_on_disk(&mut self, server: &mut Server, effect: Effect) -> bool {
        let writes = effect == Effect::DiskWrite;
        if std::mem::take(&mut self.awaits_retry) {
            // An operator looks at the disk, and orders a retry only if the work is still to do.
            self.has_touched_disk = server.has_image == writes;
        }
        if std::mem::take(&mut self.has_touched_disk) {
            return true;
        }
        if self.checkpoint == self.status.state() {
            let is_unrecorded = server.state_on_record != self.checkpoint;
            server.trial.uses(
                "disk work that Kubernetes has no record of",
                is_unrecorded.into(),
                0,
            );
            server.trial.effect(effect, &server.name);
            (server.has_image, self.has_touched_disk) = (writes, true);
        }
        false
    }

    fn reboot(&mut self, server: &mut Server) {
        let orders = Vec::from_iter(self.spec.reboots.iter().map(|it| it.id.clone()));
        if orders.iter().any(|id| !self.status.completed_reboots.contains(id)) {
            server.trial.effect(Effect::Reboot, &server.name);
            server.reboots += 1;
        }
        self.status.completed_reboots = orders;
    }
}
