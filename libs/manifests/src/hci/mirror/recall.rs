//! What the status of an object tells a service that has lost its store.

use rackwright_proto::machine::v1::{
    ClusterStatus, LoadBalancerStatus, Phase, Progress, VirtualMachineStatus,
};
use serde_json::Value;

use super::{holds, text};

/// The condition of a virtual machine that has run. It outlasts `ready`.
pub(super) const HAS_RUN: &str = "Provisioned";
pub(super) const NETWORK_READY: &str = "NetworkInfrastructureReady";

/// Whether the status of a cluster or a machine says so, in any version.
pub fn is_provisioned(status: &Value) -> bool {
    status["initialization"]["provisioned"] == true || status["ready"] == true
}

/// Whether the status of a virtual machine says that it has ever run.
pub fn has_run(status: &Value) -> bool {
    status["ready"] == true || holds(status, HAS_RUN)
}

pub fn recall_cluster(status: &Value) -> ClusterStatus {
    let provisioned = is_provisioned(status) || holds(status, NETWORK_READY);
    let progress = progress(provisioned, is_past_pending(status));
    ClusterStatus { progress, provisioned, ..ClusterStatus::default() }
}

pub fn recall_virtual_machine(status: &Value) -> VirtualMachineStatus {
    let provisioned = has_run(status);
    let has_begun = status["vmState"].is_string() || status["failureReason"] == "MOCUnreachable";
    let progress = progress(provisioned, has_begun);
    VirtualMachineStatus { progress, provisioned, ..VirtualMachineStatus::default() }
}

pub fn recall_load_balancer(status: &Value) -> LoadBalancerStatus {
    let provisioned = status["ready"] == true;
    let progress = progress(provisioned, is_past_pending(status) || status["vmState"].is_string());
    LoadBalancerStatus { progress, provisioned, ..LoadBalancerStatus::default() }
}

fn is_past_pending(status: &Value) -> bool {
    !matches!(text(&status["phase"]), "" | "pending")
}

fn progress(provisioned: bool, has_begun: bool) -> Option<Progress> {
    let phase = if provisioned { Phase::Provisioned } else { Phase::Provisioning };
    (provisioned || has_begun).then(|| Progress { phase: phase.into(), ..Progress::default() })
}
