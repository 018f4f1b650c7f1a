//! What makes a policy valid among the nodes and the other policies.

use std::collections::BTreeMap;

use rackwright_proto::network::v1::{NicSelector, NodePolicySpec, Pf, SupportedNic};

use super::nics::{INTEL, MELLANOX};
use super::pf_name::PfName;
use super::select::{has_labels, selects_nic, why_no_nic};
use crate::violation::{Rule, Violation};

const MOST_MELLANOX_VFS: u32 = 128;

#[derive(Clone, Copy)]
pub struct NodeFacts<'a> {
    pub name: &'a str,
    pub labels: &'a BTreeMap<String, String>,
    pub nics: &'a [Pf],
}

/// Reports the first trouble of each sort, since a fleet repeats it a thousand times. With an empty
/// `supported`, any NIC is.
pub fn check_policy_in_cluster(
    spec: &NodePolicySpec,
    supported: &[SupportedNic],
    nodes: &[NodeFacts<'_>],
    others: &[(&str, &NodePolicySpec)],
) -> Vec<Violation> {
    let refuse = |field: &str, cause: String| {
        Violation::new(Rule::InvalidValue, format!("spec.{field}"), cause)
    };
    let selector = spec.nic_selector.clone().unwrap_or_default();
    let nodes: Vec<_> =
        nodes.iter().filter(|node| has_labels(node.labels, &spec.node_selector)).collect();
    if nodes.is_empty() {
        return vec![refuse("node_selector", "selects no node".into())];
    }
    // A virtual machine's NIC is itself a virtual function.
    let is_supported = |nic: &Pf| {
        let is_model = |it: &SupportedNic| {
            it.vendor == nic.vendor
                && (it.pf_device_id == nic.device_id
                    || it.vf_device_id == nic.device_id && !nic.net_filter.is_empty())
        };
        supported.is_empty() || supported.iter().any(is_model)
    };
    let all = nodes.iter().flat_map(|node| node.nics.iter().map(|nic| (node.name, nic)));
    let nics: Vec<_> =
        all.filter(|(_, nic)| selects_nic(&selector, nic) && is_supported(nic)).collect();

    let mut found = Vec::new();
    if nics.is_empty() {
        let why = why_no_nic(&selector, nodes.iter().flat_map(|node| node.nics));
        let why = why.map(|why| format!(": {why}")).unwrap_or_default();
        found.push(refuse(
            "nic_selector",
            format!("selects no supported NIC on any of its nodes{why}"),
        ));
    }
    found.extend(nics.iter().find_map(|(node, nic)| {
        let (field, cause) = misfit(spec, nic)?;
        Some(refuse(field, format!("{} of node {node} {cause}", nic.name)))
    }));
    for (name, other) in others {
        let shared = nodes.iter().find(|node| has_labels(node.labels, &other.node_selector));
        if let Some((node, (field, cause))) = shared.zip(clash(spec, &selector, other)) {
            found.push(refuse(
                field,
                format!("policy {name} {cause}, and both select node {}", node.name),
            ));
        }
    }
    found
}

fn misfit(spec: &NodePolicySpec, nic: &Pf) -> Option<(&'static str, String)> {
    let is_external = spec.externally_managed;
    Some(if spec.num_vfs == 0 {
        ("num_vfs", "would get no virtual function".into())
    } else if nic.vendor == INTEL && spec.num_vfs > nic.total_vfs {
        ("num_vfs", format!("can have {} virtual functions at most", nic.total_vfs))
    } else if nic.vendor == MELLANOX && spec.num_vfs > MOST_MELLANOX_VFS {
        ("num_vfs", format!("can have {MOST_MELLANOX_VFS} virtual functions at most"))
    } else if !spec.vdpa_type.is_empty() && nic.vendor != MELLANOX {
        ("vdpa_type", "is not a Mellanox NIC".into())
    } else if is_external && spec.num_vfs > nic.num_vfs {
        ("num_vfs", format!("is externally managed, and has {} virtual functions", nic.num_vfs))
    } else if is_external && spec.mtu > nic.mtu {
        ("mtu", format!("is externally managed, and has the MTU {}", nic.mtu))
    } else if is_external
        && !spec.link_type.is_empty()
        && !spec.link_type.eq_ignore_ascii_case(&nic.link_type)
    {
        ("link_type", format!("is externally managed, and has the link type {}", nic.link_type))
    } else {
        return None;
    })
}

fn clash(
    spec: &NodePolicySpec,
    own: &NicSelector,
    other: &NodePolicySpec,
) -> Option<(&'static str, String)> {
    let theirs = other.nic_selector.as_ref()?;
    let shared_pf = PfName::all(own)
        .find_map(|own| Some((own, PfName::all(theirs).find(|it| it.name == own.name)?)));
    if let Some((PfName { name, range }, their)) = shared_pf {
        if spec.externally_managed != other.externally_managed {
            return Some(("externally_managed", format!("says otherwise of {name}")));
        }
        match (range, their.range) {
            (None, None) => {
                return Some(("nic_selector.pf_names", format!("also takes the whole of {name}")));
            }
            (Some(own), Some(theirs)) if own.overlaps(theirs) => {
                return Some((
                    "nic_selector.pf_names",
                    format!("has {name}#{theirs}, which overlaps {own}"),
                ));
            }
            _ => {}
        }
    }
    if let Some(device) = own.root_devices.iter().find(|it| theirs.root_devices.contains(it)) {
        return Some(("nic_selector.root_devices", format!("also lists {device}")));
    }
    (spec.resource_name == other.resource_name && spec.exclude_topology != other.exclude_topology)
        .then(|| {
            ("exclude_topology", format!("says otherwise of the resource {}", spec.resource_name))
        })
}
