//! How two layouts differ, for people.

use std::collections::{BTreeMap, BTreeSet};

use rackwright_proto::change::v1::Difference;
use rackwright_proto::network::v1::{Bridge, VfGroup};
use serde_json::Value;

use crate::record::NodeRecord;

/// By subject.
type Aspects = BTreeMap<String, String>;

pub fn between(before: &NodeRecord, after: &NodeRecord) -> Vec<Difference> {
    let of_nics = differing(&of_layout(before), &of_layout(after));
    let files = [before, after].map(|node| &node.status.device_plugin_config);
    // An empty file is one that is not known. What follows from the NICs would only repeat them.
    if !of_nics.is_empty() || files.iter().any(|file| file.is_empty()) {
        return of_nics;
    }
    differing(&of_plugin_file(files[0]), &of_plugin_file(files[1]))
}

fn differing(before: &Aspects, after: &Aspects) -> Vec<Difference> {
    let subjects: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let difference = |subject: &String| {
        let [current, wanted] =
            [before, after].map(|it| it.get(subject).cloned().unwrap_or_default());
        (current != wanted).then(|| Difference { subject: subject.clone(), current, wanted })
    };
    subjects.into_iter().filter_map(difference).collect()
}

fn of_layout(node: &NodeRecord) -> Aspects {
    let mut aspects = Aspects::new();
    let Some(layout) = node.known_layout() else { return aspects };
    for pf in &layout.interfaces {
        let name = if pf.name.is_empty() { &pf.pci_address } else { &pf.name };
        let groups: Vec<_> = pf.vf_groups.iter().map(group).collect();
        let fields = [
            ("numVfs", pf.num_vfs.to_string()),
            ("mtu", if pf.mtu == 0 { String::new() } else { pf.mtu.to_string() }),
            ("linkType", pf.link_type.clone()),
            ("eSwitchMode", pf.eswitch_mode.clone()),
            ("externallyManaged", if pf.externally_managed { "true" } else { "" }.into()),
            ("VFs", groups.join(", ")),
        ];
        aspects.extend(fields.map(|(field, value)| (format!("{name} {field}"), value)));
    }
    aspects.extend(layout.bridges.iter().map(|it| (format!("bridge {}", it.name), bridge(it))));
    aspects
}

/// As in "0-7 fast (vfio-pci)".
fn group(group: &VfGroup) -> String {
    let VfGroup { resource_name, policy_name, device_type, vf_range, mtu, is_rdma, vdpa_type } =
        group;
    let traits = [
        Some(device_type.clone()),
        is_rdma.then(|| "RDMA".into()),
        (!vdpa_type.is_empty()).then(|| format!("vDPA {vdpa_type}")),
        (*mtu != 0).then(|| format!("MTU {mtu}")),
        (policy_name != resource_name).then(|| format!("policy {policy_name}")),
    ];
    let traits: Vec<_> = traits.into_iter().flatten().collect();
    format!("{vf_range} {resource_name} ({})", traits.join(", "))
}

fn bridge(bridge: &Bridge) -> String {
    let mut words = Vec::new();
    let mut add = |owner: &str, kind: &str, columns: &[(&str, &BTreeMap<String, String>)]| {
        words.push(if kind.is_empty() { owner.into() } else { format!("{owner} type={kind}") });
        for (column, values) in columns {
            words.extend(values.iter().map(|(key, value)| format!("{column}:{key}={value}")));
        }
    };
    let own = bridge.options.clone().unwrap_or_default();
    add(
        "OVS",
        &own.datapath_type,
        &[("external_ids", &own.external_ids), ("other_config", &own.other_config)],
    );
    for uplink in &bridge.uplinks {
        let port = uplink.options.clone().unwrap_or_default();
        let columns = [
            ("options", &port.options),
            ("external_ids", &port.external_ids),
            ("other_config", &port.other_config),
        ];
        add(&format!("uplink {}", uplink.name), &port.r#type, &columns);
    }
    words.join(" ")
}

fn of_plugin_file(file: &str) -> Aspects {
    let file: Value = serde_json::from_str(file).unwrap_or_default();
    let mut aspects = Aspects::new();
    for resource in file["resourceList"].as_array().into_iter().flatten() {
        let name = resource["resourceName"].as_str().unwrap_or_default();
        let selectors = resource["selectors"].as_object().into_iter().flatten();
        let fields = selectors.map(|(field, value)| (field.as_str(), value));
        for (field, value) in fields.chain([("excludeTopology", &resource["excludeTopology"])]) {
            if !matches!(value, Value::Null | Value::Bool(false)) {
                aspects.insert(format!("resource {name} {field}"), value.to_string());
            }
        }
    }
    aspects
}
