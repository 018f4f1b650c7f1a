//! Hosts that come out of a backup.

use rackwright_proto::inventory::v1::HostState;

use crate::record::{HostRecord, Work};

/// The server may have been provisioned since the backup, and be in use. Kubernetes tells of that
/// for its own hosts. For any other only a user can, so no disk or volume is touched until a retry.
pub fn distrust(host: &mut HostRecord) {
    if host.is_from_kubernetes() {
        return;
    }
    host.inbox.restored = true;
    // As in an adoption: an order may have been carried out, and once too few is the safer side.
    host.inbox.reboots.clear();
    match host.status.state() {
        HostState::Provisioning | HostState::Deprovisioning => {
            host.work = Work { dirty: true, taken_over: true, ..host.work.afresh() };
        }
        // These go on to boot an agent or to power the server off, which no retry guards.
        HostState::Unspecified
        | HostState::Registering
        | HostState::Inspecting
        | HostState::Preparing => host.spec.paused = true,
        _ => {}
    }
}
