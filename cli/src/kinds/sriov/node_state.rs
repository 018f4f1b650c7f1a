//! What a node's NICs are and should be, shown as its SriovNetworkNodeState.

use anyhow::Result;
use rackwright_manifests::sriov::state_from_proto;
use rackwright_mesh::Role;
use rackwright_proto::meta::v1::Metadata;
use rackwright_proto::network::v1::{Bridge, Node, NodeStatus, Pf, PfLayout, SyncState};
use serde_json::Value;

use super::nodes::NodeStates;
use super::{GROUP, or, unless_zero};
use crate::kinds::Column::{Always, Wide};
use crate::kinds::words::with_detail;
use crate::kinds::{Kind, Object};
use crate::output::{Progress, Sheet};

pub static NODE_STATE: Kind = Kind {
    name: "sriovnetworknodestate.sriovnetwork.openshift.io",
    aliases: &["sriovnetworknodestate", "sriovnetworknodestates", "nodestate", "nodestates"],
    group: GROUP,
    service: Role::Network,
    columns: &[
        Always("NICS"),
        Always("VFS"),
        Wide("POLICIES"),
        Wide("AGENT"),
        Always("STATE"),
        Always("MESSAGE"),
    ],
    widest: |title| if title == "STATE" { "in progress".into() } else { String::new() },
    states: || vec!["unknown", "in progress", "succeeded", "failed"],
    conditions: &[],
    verbs: &NodeStates,
};

pub(super) struct NodeState {
    pub metadata: Metadata,
    pub status: NodeStatus,
}

impl NodeState {
    fn wanted(&self) -> &[PfLayout] {
        self.status.layout.as_ref().map_or(&[], |layout| &layout.interfaces)
    }

    fn actual(&self) -> &[Pf] {
        self.status.nics.as_ref().map_or(&[], |nics| &nics.interfaces)
    }

    fn failure(&self) -> &str {
        self.status.nics.as_ref().map_or("", |nics| &nics.sync_error)
    }

    fn message(&self) -> &str {
        or(self.failure(), &self.status.activity)
    }

    /// Such as "4/8": how many of the wanted virtual functions exist.
    fn tally(&self) -> String {
        let counts = self.wanted().iter().map(|layout| {
            let pf = self.actual().iter().find(|pf| pf.pci_address == layout.pci_address);
            [pf.map_or(0, |pf| pf.num_vfs), layout.num_vfs].map(u64::from)
        });
        let [actual, wanted] = counts.fold([0, 0], |sum, it| [sum[0] + it[0], sum[1] + it[1]]);
        format!("{actual}/{wanted}")
    }

    fn describe_nics(&self, sheet: &mut Sheet) {
        for pf in self.actual() {
            let layout = self.wanted().iter().find(|it| it.pci_address == pf.pci_address);
            let heading = format!("{} ({})", or(&pf.name, "unnamed"), pf.pci_address);
            sheet.section(&heading, |sheet| describe_nic(pf, layout, sheet));
        }
        for layout in self.wanted() {
            if self.actual().iter().all(|pf| pf.pci_address != layout.pci_address) {
                sheet.section(&format!("{} ({})", layout.name, layout.pci_address), |sheet| {
                    sheet.field("VFs", format!("{} wanted, but it is not there", layout.num_vfs));
                });
            }
        }
    }

    fn bridge_rows(&self) -> Vec<[String; 4]> {
        let wanted = self.status.layout.as_ref().map_or(&[][..], |layout| &layout.bridges);
        let actual = self.status.nics.as_ref().map_or(&[][..], |nics| &nics.bridges);
        let has = |all: &[Bridge], bridge: &Bridge| all.iter().any(|it| it.name == bridge.name);
        let all = wanted.iter().chain(actual.iter().filter(|bridge| !has(wanted, bridge)));
        let row = |bridge: &Bridge| {
            let uplinks: Vec<_> = bridge.uplinks.iter().map(|it| it.name.as_str()).collect();
            let [wanted, exists] = [wanted, actual].map(|all| has(all, bridge).to_string());
            [bridge.name.clone(), uplinks.join(","), wanted, exists]
        };
        all.map(row).collect()
    }
}

fn describe_nic(pf: &Pf, layout: Option<&PfLayout>, sheet: &mut Sheet) {
    let versus = |actual: String, wanted: Option<String>| match wanted {
        Some(wanted) if !wanted.is_empty() => {
            format!("{wanted} wanted, {} actual", or(&actual, "none"))
        }
        _ => actual,
    };
    sheet.field("Model", format!("{}:{}", pf.vendor, pf.device_id)).field("Driver", &pf.driver);
    let link = [&pf.link_type, &pf.link_speed, &pf.link_admin_state].map(String::as_str);
    sheet
        .field("Link", link.into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(", "));
    let vfs = versus(pf.num_vfs.to_string(), layout.map(|it| it.num_vfs.to_string()));
    sheet.field("VFs", format!("{vfs}, {} possible", pf.total_vfs));
    sheet.field("MTU", versus(unless_zero(pf.mtu), layout.map(|it| unless_zero(it.mtu))));
    sheet.field("Mode", versus(pf.eswitch_mode.clone(), layout.map(|it| it.eswitch_mode.clone())));
    if layout.is_some_and(|layout| layout.externally_managed) {
        sheet.field("Managed", "externally");
    }
    let groups = layout.iter().flat_map(|layout| &layout.vf_groups).map(|group| {
        [&group.vf_range, &group.resource_name, &group.device_type, &group.policy_name]
            .map(String::clone)
    });
    sheet.table("Wanted", ["VFS", "RESOURCE", "DEVICE-TYPE", "POLICY"], groups);
    let vfs = pf.vfs.iter().map(|vf| {
        let (id, mtu) = (vf.id.to_string(), unless_zero(vf.mtu));
        [&id, &vf.pci_address, &vf.driver, &vf.name, or(&vf.mac, &vf.guid), &mtu].map(String::from)
    });
    sheet.table("Actual", ["VF", "PCI-ADDRESS", "DRIVER", "NAME", "ADDRESS", "MTU"], vfs);
}

impl Object for NodeState {
    fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    fn manifest(&self) -> Result<Value> {
        let (metadata, status) = (Some(self.metadata.clone()), Some(self.status.clone()));
        let node = Node { metadata, spec: None, status };
        Ok(serde_json::to_value(state_from_proto(&node, &self.metadata.namespace))?)
    }

    fn cells(&self) -> Vec<String> {
        let groups = self.wanted().iter().flat_map(|layout| &layout.vf_groups);
        let mut policies: Vec<_> = groups.map(|group| group.policy_name.as_str()).collect();
        policies.sort_unstable();
        policies.dedup();
        vec![
            self.actual().len().to_string(),
            self.tally(),
            policies.join(","),
            self.status.has_agent.to_string(),
            self.state().into(),
            self.message().into(),
        ]
    }

    fn describe(&self, sheet: &mut Sheet) -> Result<()> {
        sheet.field("State", self.state()).field("Failure", self.failure());
        sheet.field("Activity", &self.status.activity);
        let source = match &self.status {
            NodeStatus { has_agent: true, .. } => "its agent",
            NodeStatus { nics: Some(_), .. } => "its SriovNetworkNodeState",
            _ => "nobody yet",
        };
        sheet.field("Reported by", source).section("NICs", |sheet| self.describe_nics(sheet));
        sheet.table("Bridges", ["NAME", "UPLINKS", "WANTED", "EXISTS"], self.bridge_rows());
        let findings =
            self.status.findings.iter().map(|it| [&it.policy, &it.message].map(String::clone));
        sheet.table("Findings", ["POLICY", "FINDING"], findings);
        Ok(())
    }

    fn state(&self) -> &'static str {
        match self.status.nics.as_ref().map(|nics| nics.sync_state()).unwrap_or_default() {
            SyncState::Unspecified => "unknown",
            SyncState::InProgress => "in progress",
            SyncState::Succeeded => "succeeded",
            SyncState::Failed => "failed",
        }
    }

    fn progress(&self) -> Progress {
        Progress { words: with_detail(self.state(), self.message()), percent: None }
    }
}
