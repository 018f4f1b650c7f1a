//! The plan, with the clock in the test's hands.

mod api;
mod faults;
mod holds;
mod layouts;
mod peers;
mod previews;
mod tokens;
mod windows;

use std::time::{Duration, SystemTime};

use rackwright_claims::ClaimSight;
use rackwright_proto::meta::v1::{Metadata, Origin};
use rackwright_proto::network::v1::*;
use rackwright_store::reconcile::{Next, Plan};
use rackwright_store::{Known, Proto};

use crate::agents::Presence;
use crate::maintenance::RestarterSight;
use crate::plan::{self, Call, Facts, Step};
use crate::record::{AssignmentRecord, NodeRecord, PolicyRecord};
use crate::rulebook::Rulebook;

const MINUTE: Duration = Duration::from_secs(60);

/// One worker with two NICs.
struct World {
    node: NodeRecord,
    policies: Vec<PolicyRecord>,
    config: Option<OperatorConfigSpec>,
    synced: bool,
    agent: Presence,
    has_reported: bool,
    assignment: Option<AssignmentRecord>,
    claim: Known<ClaimSight>,
    restarter: Known<RestarterSight>,
    calls: Vec<Call>,
    started: SystemTime,
    now: SystemTime,
}

fn nic(name: &str, device_id: &str) -> Pf {
    let pci_address = format!("0000:3b:00.{}", &name[name.len() - 1..]);
    Pf {
        name: name.into(),
        pci_address,
        vendor: "8086".into(),
        device_id: device_id.into(),
        total_vfs: 64,
        ..Pf::default()
    }
}

fn policy(name: &str, priority: u32, pf: &str, num_vfs: u32) -> PolicyRecord {
    let spec = NodePolicySpec {
        resource_name: name.into(),
        priority: Some(priority),
        num_vfs,
        nic_selector: Some(NicSelector { pf_names: vec![pf.into()], ..NicSelector::default() }),
        ..NodePolicySpec::default()
    };
    let metadata = Proto(Metadata { name: name.into(), ..Metadata::default() });
    PolicyRecord { metadata, spec: Proto(spec), ..PolicyRecord::default() }
}

impl World {
    fn new(policies: impl Into<Vec<PolicyRecord>>) -> Self {
        let labels = rackwright_rules::sriov::default_node_selector();
        let metadata = Metadata {
            name: "w0".into(),
            origin: Origin::Kubernetes.into(),
            labels,
            ..Default::default()
        };
        let interfaces = vec![nic("ens1f0", "158b"), nic("ens1f1", "1572")];
        let spec = NodeSpec {
            reported: Some(NodeNics { interfaces, ..Default::default() }),
            ..Default::default()
        };
        Self {
            node: NodeRecord { metadata: Proto(metadata), spec: Proto(spec), ..Default::default() },
            policies: policies.into(),
            config: Some(OperatorConfigSpec::default()),
            synced: true,
            agent: Presence::Connected,
            has_reported: true,
            assignment: None,
            claim: Known::Absent,
            restarter: Known::Unknown,
            calls: Vec::new(),
            started: SystemTime::UNIX_EPOCH,
            now: SystemTime::UNIX_EPOCH + 1000 * MINUTE,
        }
    }

    fn rulebook(&self) -> Rulebook {
        Rulebook { synced: self.synced, ..Rulebook::new(self.config.clone(), self.policies.iter()) }
    }

    fn plan_once(&self, rulebook: &Rulebook) -> Plan<NodeRecord, Step> {
        let facts = Facts {
            now: self.now,
            started: self.started,
            rulebook,
            resource_prefix: "openshift.io",
            agent: self.agent,
            has_reported: self.has_reported && self.agent == Presence::Connected,
            assignment: self.assignment.as_ref(),
            claim: self.claim.clone(),
            restarter: self.restarter.clone(),
            calls: &self.calls,
        };
        plan::plan(&self.node, &facts)
    }

    /// Plans until there is nothing to do just now, and returns the steps.
    fn plan(&mut self) -> Vec<Step> {
        let rulebook = self.rulebook();
        let mut steps = Vec::new();
        loop {
            let planned = self.plan_once(&rulebook);
            // As in the service, a record that has changed is planned again.
            let has_changed = std::mem::replace(&mut self.node, planned.record) != self.node;
            let step = match planned.next {
                Next::Do(step) => step,
                _ if has_changed => continue,
                _ => return steps,
            };
            Call::note(&mut self.calls, &step, None, self.now);
            steps.push(step);
            assert!(steps.len() < 5, "the plan spins: {steps:?}");
        }
    }

    /// As in "ens1f0 8: a 0-3, b 4-7".
    fn layout(&mut self) -> Option<Vec<String>> {
        self.plan();
        let describe = |pf: &PfLayout| {
            let groups: Vec<_> = pf
                .vf_groups
                .iter()
                .map(|it| format!("{} {}", it.policy_name, it.vf_range))
                .collect();
            format!("{} {}: {}", pf.name, pf.num_vfs, groups.join(", "))
        };
        Some(self.node.status.layout.as_ref()?.interfaces.iter().map(describe).collect())
    }

    fn findings(&self) -> Vec<String> {
        self.node
            .status
            .findings
            .iter()
            .map(|it| format!("{}: {}", it.policy, it.message))
            .collect()
    }
}
