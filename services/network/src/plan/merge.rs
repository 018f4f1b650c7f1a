//! sriov-network-operator's merge rules, to the letter: any other result would reconfigure live
//! NICs at a migration. What is surprising in them is explained, and not mended.

use std::collections::BTreeMap;

use rackwright_proto::network::v1::*;
use rackwright_rules::sriov::{PfName, VfRange, selects_nic, why_no_nic};

use crate::rulebook::Policy;

/// `policies` are those that select the node, in merge order.
pub fn merge(
    policies: &[&Policy],
    nics: &[Pf],
    manages_bridges: bool,
) -> (NodeLayout, Vec<Finding>) {
    let mut merged = Merged::default();
    let mut previous = None;
    for policy in policies {
        if let Some(selector) = &policy.spec.nic_selector {
            let selected: Vec<_> = nics.iter().filter(|nic| selects_nic(selector, nic)).collect();
            if let Some(cause) = why_no_nic(selector, nics.iter()).filter(|_| selected.is_empty()) {
                merged.note(FindingKind::NoNicMatched, &policy.name, cause);
            }
            for nic in selected {
                if policy.spec.num_vfs > 0 {
                    merged.claim(policy, previous, selector, nic);
                }
                if manages_bridges {
                    merged.bridge(&policy.spec, nic);
                }
            }
        }
        previous = Some(*policy);
    }
    let interfaces = merged.interfaces.into_iter().map(|(layout, _)| layout).collect();
    (NodeLayout { interfaces, bridges: merged.bridges.into_values().collect() }, merged.findings)
}

#[derive(Default)]
struct Merged<'a> {
    /// Each with the last policy that claimed it.
    interfaces: Vec<(PfLayout, &'a Policy)>,
    bridges: BTreeMap<String, Bridge>,
    findings: Vec<Finding>,
}

impl<'a> Merged<'a> {
    fn claim(
        &mut self,
        policy: &'a Policy,
        previous: Option<&Policy>,
        selector: &NicSelector,
        nic: &Pf,
    ) {
        let spec = &policy.spec;
        let named = PfName::all(selector).find(|item| item.name == nic.name);
        let range = named
            .and_then(|item| item.range)
            .unwrap_or(VfRange { first: 0, last: spec.num_vfs - 1 });
        let mut layout = layout_of(policy, nic, range);
        let Some(index) =
            self.interfaces.iter().position(|(it, _)| it.pci_address == nic.pci_address)
        else {
            return self.interfaces.push((layout, policy));
        };

        let (old, weaker) = self.interfaces[index].clone();
        let Policy { name: winner, .. } = policy;
        for group in old.vf_groups {
            let loss = if group.vf_range.parse().is_ok_and(|theirs| range.overlaps(theirs)) {
                format!("whose range {range} overlaps")
            } else if group.resource_name == spec.resource_name {
                "which has the same resourceName".into()
            } else {
                layout.vf_groups.push(group);
                continue;
            };
            let message =
                format!("{}#{} is overridden by policy {winner}, {loss}", nic.name, group.vf_range);
            self.note(FindingKind::Overridden, &group.policy_name, message);
        }
        // The tie is with the policy just before on this node, whether or not that one has this NIC.
        let tied = previous.filter(|previous| previous.spec.priority() == spec.priority());
        let has_survivors = layout.vf_groups.len() > 1;
        if has_survivors || tied.is_some() {
            let own = (layout.num_vfs, layout.mtu);
            (layout.num_vfs, layout.mtu) = (own.0.max(old.num_vfs), own.1.max(old.mtu));
            let is_by_chance = !has_survivors && weaker.spec.priority() != spec.priority();
            if let Some(bystander) =
                tied.filter(|_| is_by_chance && own != (layout.num_vfs, layout.mtu))
            {
                let message = format!(
                    "{} keeps the numVfs {} and mtu {} of the overridden policy {}, only because policy {} has the priority of policy {winner} and comes just before it",
                    nic.name, layout.num_vfs, layout.mtu, weaker.name, bystander.name
                );
                self.note(FindingKind::Bystander, &bystander.name, message.clone());
                self.note(FindingKind::Bystander, winner, message);
            }
        }
        self.interfaces[index] = (layout, policy);
    }

    fn bridge(&mut self, spec: &NodePolicySpec, nic: &Pf) {
        let name = format!("br-{}", nic.pci_address.replace(':', "_"));
        let Some(PolicyBridge { bridge, uplink }) = spec.bridge.clone() else {
            self.bridges.remove(&name);
            return;
        };
        let (pci_address, options) = (nic.pci_address.clone(), Some(uplink.unwrap_or_default()));
        let uplinks = vec![Uplink { pci_address, name: nic.name.clone(), options }];
        self.bridges.insert(
            name.clone(),
            Bridge { name, options: Some(bridge.unwrap_or_default()), uplinks },
        );
    }

    fn note(&mut self, kind: FindingKind, policy: &str, message: String) {
        self.findings.push(Finding {
            kind: kind.into(),
            policy: policy.into(),
            message,
            ..Finding::default()
        });
    }
}

fn layout_of(Policy { name, spec }: &Policy, nic: &Pf, range: VfRange) -> PfLayout {
    let group = VfGroup {
        resource_name: spec.resource_name.clone(),
        policy_name: name.clone(),
        device_type: if spec.device_type.is_empty() { "netdevice" } else { &spec.device_type }
            .into(),
        vf_range: range.to_string(),
        mtu: spec.mtu,
        is_rdma: spec.is_rdma,
        vdpa_type: spec.vdpa_type.clone(),
    };
    PfLayout {
        pci_address: nic.pci_address.clone(),
        name: nic.name.clone(),
        num_vfs: spec.num_vfs,
        mtu: spec.mtu,
        link_type: spec.link_type.clone(),
        eswitch_mode: spec.eswitch_mode.clone(),
        externally_managed: spec.externally_managed,
        vf_groups: vec![group],
    }
}
