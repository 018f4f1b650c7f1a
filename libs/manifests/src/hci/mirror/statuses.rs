//! The status of each kind, with only the fields that its version has.

use rackwright_proto::machine::v1::{
    ClusterStatus, LoadBalancerStatus, Phase, Progress, Reason, VirtualMachineStatus, VmState,
};
use serde_json::{Value, json};

use super::recall::{HAS_RUN, NETWORK_READY, has_run, is_provisioned};
use super::wording::{is_failure, obstacle, vm_reason};
use super::{Draft, LOAD_BALANCER_LABEL, Obstacle, Version, condition, text};

const READY: &str = "Ready";
const VM_RUNNING: &str = "VMRunning";

impl Draft {
    /// `wait` is what the cluster waits for besides the agent: its endpoint, or its members to go.
    pub fn cluster(mut self, status: &ClusterStatus, wait: Option<Obstacle>) -> Value {
        let progress = status.progress.clone().unwrap_or_default();
        let has_failed = is_failure(progress.reason());
        let own = match (self.is_going, progress.phase(), progress.reason()) {
            (true, ..) if has_failed => Some("DeletionFailed"),
            (true, ..) => Some("Deleting"),
            (_, Phase::Provisioned, _) => None,
            (.., Reason::Unreachable) => Some("MOCUnreachable"),
            _ if has_failed => Some("ClusterReconciliationFailed"),
            _ => Some("Provisioning"),
        };
        let own = own.map(|reason| obstacle(reason, &progress));
        let obstacle = if self.is_going && !has_failed { wait.or(own) } else { own.or(wait) };
        let provisioned = obstacle.is_none() || is_provisioned(&self.status);
        match self.version {
            Version::V1Beta2 => self.set("initialization", json!({"provisioned": provisioned})),
            _ => self.set("ready", provisioned),
        }
        if self.version != Version::V1Alpha3 {
            self.set("phase", self.phase(&progress, provisioned));
        }
        self.judge(NETWORK_READY, "InfrastructureReady", obstacle.as_ref());
        self.judge(READY, "InfrastructureReady", obstacle.as_ref());
        self.finish()
    }

    pub fn virtual_machine(mut self, status: &VirtualMachineStatus) -> Value {
        let progress = status.progress.clone().unwrap_or_default();
        let has_failed = is_failure(progress.reason());
        let reason = match (self.is_going && !has_failed, progress.phase()) {
            (true, _) => Some("Deleting"),
            (_, Phase::Provisioned) => None,
            _ => Some(vm_reason(progress.reason())),
        };
        let obstacle = reason.map(|reason| obstacle(reason, &progress));
        let has_run = status.provisioned || has_run(&self.status);
        // Without conditions, only `ready` can tell that it has run.
        let is_old = self.version == Version::V1Alpha3;
        self.set("ready", if is_old { has_run } else { status.state() == VmState::Succeeded });
        if let Some(state) = state_word(status.state()) {
            self.set("vmState", state);
        }
        let internal = status.addresses.iter().map(|address| ("InternalIP", address));
        let addresses = internal.chain([("Hostname", &status.computer_name)]);
        let addresses = addresses.filter(|(_, address)| !address.is_empty());
        let addresses = Vec::from_iter(addresses.map(|it| json!({"type": it.0, "address": it.1})));
        if !addresses.is_empty() {
            self.set("addresses", addresses);
        }
        let needs_user = has_failed || progress.reason() == Reason::WaitingForBootstrapData;
        self.set_failure("failure", obstacle.as_ref().filter(|_| needs_user));
        self.judge(VM_RUNNING, VM_RUNNING, obstacle.as_ref());
        self.judge(READY, VM_RUNNING, obstacle.as_ref());
        if has_run {
            self.judge(HAS_RUN, HAS_RUN, None);
        }
        self.finish()
    }

    /// `vm` is the status of its virtual machine, or null. `wait` overrides the conditions of that.
    pub fn machine(mut self, vm: &Value, wait: Option<Obstacle>) -> Value {
        let provisioned = has_run(vm) || is_provisioned(&self.status);
        self.set("ready", provisioned);
        if self.version == Version::V1Beta2 {
            self.set("initialization", json!({"provisioned": provisioned}));
        }
        for field in ["vmState", "addresses"] {
            if let Some(value) = vm.get(field) {
                self.set(field, value.clone());
            }
        }
        let has_vanished = wait.as_ref().map_or(text(&vm["failureReason"]), |it| &it.reason)
            == vm_reason(Reason::Vanished);
        if has_vanished {
            self.set("vmState", "Failed");
        }
        // Cluster API takes this as final, so it is kept for what cannot heal.
        if has_vanished && self.version == Version::V1Alpha3 {
            let failure = Obstacle::new("UpdateError", "its virtual machine no longer exists");
            self.set_failure("failure", Some(&failure));
        }
        let copied = || match condition(vm, VM_RUNNING) {
            Some(it) if it["status"] == "True" => None,
            Some(it) => {
                let reason = it["reason"].as_str().unwrap_or("VMUpdating");
                Some(Obstacle::new(reason, text(&it["message"])))
            }
            None => (vm["ready"] != true).then(|| Obstacle::new("VMUpdating", "")),
        };
        let obstacle = wait.or_else(copied);
        self.judge(VM_RUNNING, VM_RUNNING, obstacle.as_ref());
        self.judge(READY, VM_RUNNING, obstacle.as_ref());
        self.finish()
    }

    pub fn load_balancer(mut self, name: &str, status: &LoadBalancerStatus) -> Value {
        let progress = status.progress.clone().unwrap_or_default();
        let has_failed = is_failure(progress.reason());
        let unready = match (self.is_going, has_failed) {
            (true, true) => Some("DeletionFailed"),
            (true, false) => Some("Deleting"),
            (_, true) if status.failed_replicas == 0 => Some("ServiceReconciliationFailed"),
            _ if status.ready => None,
            (_, true) => Some("MachineReconciliationFailed"),
            _ if status.address.is_empty() => Some("AddressUnavailable"),
            _ => Some("NoReplicasReady"),
        };
        let unready = unready.map(|reason| obstacle(reason, &progress));
        self.set("ready", status.ready);
        if !status.address.is_empty() {
            self.set("address", status.address.as_str());
        }
        self.set_failure("error", unready.as_ref().filter(|_| has_failed));
        if self.version == Version::V1Alpha3 {
            let state = match (self.is_going, status.ready_replicas, status.failed_replicas) {
                (true, ..) => VmState::Deleting,
                (_, 1.., _) => VmState::Succeeded,
                (_, _, 1..) => VmState::Failed,
                _ => VmState::Creating,
            };
            self.set("vmState", state_word(state));
            return self.finish();
        }
        if status.port > 0 {
            self.set("port", status.port);
        }
        self.set("replicas", status.replicas);
        self.set("readyReplicas", status.ready_replicas);
        self.set("failedReplicas", status.failed_replicas);
        self.set("selector", format!("{LOAD_BALANCER_LABEL}={name}"));
        self.set("phase", self.phase(&progress, status.ready));
        let unsettled = match progress.reason() {
            _ if self.is_going => Some("Deleting"),
            _ if status.failed_replicas > 0 => Some("FailedReplicas"),
            Reason::ScalingUp => Some("ScalingUp"),
            Reason::ScalingDown => Some("ScalingDown"),
            Reason::Upgrading => Some("Upgrading"),
            Reason::Unspecified | Reason::NoAddress if status.ready_replicas >= status.replicas => {
                None
            }
            _ => Some("WaitingForReplicasToBeReady"),
        };
        let unsettled = unsettled.map(|reason| obstacle(reason, &progress));
        self.judge("LoadBalancerInfrastructureReady", "InfrastructureReady", unready.as_ref());
        self.judge("LoadBalancerReplicasReady", "ReplicasReady", unsettled.as_ref());
        self.judge(READY, "InfrastructureReady", unready.as_ref());
        self.finish()
    }

    fn set_failure(&mut self, prefix: &str, failure: Option<&Obstacle>) {
        self.set(&format!("{prefix}Reason"), failure.map(|it| it.reason.as_str()));
        self.set(&format!("{prefix}Message"), failure.map(|it| it.message.as_str()));
    }

    fn phase(&self, progress: &Progress, is_provisioned: bool) -> &'static str {
        match progress.phase() {
            _ if self.is_going => "deleting",
            Phase::Upgrading => "upgrading",
            _ if is_provisioned => "provisioned",
            Phase::Unspecified | Phase::Pending => "pending",
            _ => "provisioning",
        }
    }
}

fn state_word(state: VmState) -> Option<&'static str> {
    match state {
        VmState::Unspecified => None,
        VmState::Creating => Some("Creating"),
        VmState::Updating => Some("Updating"),
        VmState::Succeeded => Some("Succeeded"),
        VmState::Failed => Some("Failed"),
        VmState::Deleting => Some("Deleting"),
    }
}
