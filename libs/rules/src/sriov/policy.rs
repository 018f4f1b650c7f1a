//! What makes a policy valid by itself.

use rackwright_proto::network::v1::{NicSelector, NodePolicySpec, SupportedNic};

use super::pf_name::PfName;
use super::select::Field;
use crate::violation::{Rule, Violation, Violations};

/// The field that counts them in PCI Express has 16 bits.
const MOST_VFS: u32 = 65_535;

/// The admission rules. With an empty `supported`, any NIC is.
pub fn check_policy(spec: &NodePolicySpec, supported: &[SupportedNic]) -> Vec<Violation> {
    let selector = spec.nic_selector.clone().unwrap_or_default();
    let mut found = Violations(unworkable(spec, true));
    let is_switchdev = spec.eswitch_mode == "switchdev";
    let is_vfio = spec.device_type == "vfio-pci";
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
    };
    let broken = [
        (!is_name(&spec.resource_name), "resource_name", "must be letters, digits and underscores"),
        (Field::given(&selector).next().is_none(), "nic_selector", "is empty, and selects no NIC"),
        (spec.priority() > 99, "priority", "must be from 0 to 99"),
        (
            is_vfio && spec.is_rdma,
            "is_rdma",
            "cannot be had with vfio-pci, and neither can InfiniBand",
        ),
        (is_switchdev && !is_ethernet(spec), "eswitch_mode", "switchdev needs an Ethernet link"),
        (!spec.vdpa_type.is_empty() && is_vfio, "vdpa_type", "needs the device type netdevice"),
        (!spec.vdpa_type.is_empty() && !is_switchdev, "vdpa_type", "needs the switchdev mode"),
    ];
    for (_, field, cause) in broken.into_iter().filter(|(is_broken, ..)| *is_broken) {
        found.add(Rule::InvalidValue, format!("spec.{field}"), cause);
    }
    for (index, item) in selector.pf_names.iter().enumerate() {
        if let Ok(PfName { range: Some(range), .. }) = PfName::parse(item)
            && range.last >= spec.num_vfs
        {
            let cause = format!(
                "{item:?} reaches beyond the policy's {} virtual functions, which count from 0",
                spec.num_vfs
            );
            found.add(Rule::InvalidValue, format!("spec.nic_selector.pf_names[{index}]"), cause);
        }
    }
    found.0.extend(unsupported(&selector, supported));
    found.0
}

/// Why a policy cannot be carried out at all. Others that admission would refuse still are, since
/// they may have been in effect for years.
pub fn obstacle(spec: &NodePolicySpec, manages_bridges: bool) -> Option<Violation> {
    unworkable(spec, manages_bridges).into_iter().next()
}

fn unworkable(spec: &NodePolicySpec, manages_bridges: bool) -> Vec<Violation> {
    let mut found = Violations::default();
    for (index, item) in spec.nic_selector.iter().flat_map(|it| &it.pf_names).enumerate() {
        if let Err(cause) = PfName::parse(item) {
            found.add(Rule::InvalidValue, format!("spec.nic_selector.pf_names[{index}]"), cause);
        }
    }
    let words: [(_, _, &[&str]); 4] = [
        ("device_type", &spec.device_type, &["netdevice", "vfio-pci"]),
        ("link_type", &spec.link_type, &["eth", "ETH", "ib", "IB"]),
        ("eswitch_mode", &spec.eswitch_mode, &["legacy", "switchdev"]),
        ("vdpa_type", &spec.vdpa_type, &["virtio", "vhost"]),
    ];
    for (field, word, allowed) in words {
        found.check_word(&format!("spec.{field}"), word, allowed);
    }
    if spec.num_vfs > MOST_VFS {
        found.add(Rule::InvalidValue, "spec.num_vfs", "must be at most 65,535");
    }
    let needs = [
        (spec.eswitch_mode != "switchdev", "needs the switchdev mode"),
        (!is_ethernet(spec), "needs an Ethernet link"),
        (spec.externally_managed, "cannot be had on a NIC that is externally managed"),
    ];
    for (_, cause) in needs
        .into_iter()
        .filter(|(is_unmet, _)| *is_unmet && manages_bridges && spec.bridge.is_some())
    {
        found.add(Rule::InvalidValue, "spec.bridge", cause);
    }
    found.0
}

fn is_ethernet(spec: &NodePolicySpec) -> bool {
    spec.link_type.is_empty() || spec.link_type.eq_ignore_ascii_case("eth")
}

fn unsupported(selector: &NicSelector, supported: &[SupportedNic]) -> Option<Violation> {
    let NicSelector { vendor, device_id, .. } = selector;
    let of_vendor = supported.iter().filter(|nic| vendor.is_empty() || nic.vendor == *vendor);
    let (field, value, mut known): (_, _, Vec<_>) = match of_vendor.clone().next() {
        _ if supported.is_empty() => return None,
        None => ("vendor", vendor, supported.iter().map(|nic| nic.vendor.as_str()).collect()),
        Some(_) => {
            ("device_id", device_id, of_vendor.map(|nic| nic.pf_device_id.as_str()).collect())
        }
    };
    if value.is_empty() || known.contains(&value.as_str()) {
        return None;
    }
    known.sort_unstable();
    known.dedup();
    let cause = format!("{value:?} is not supported; these are: {}", known.join(", "));
    Some(Violation::new(Rule::InvalidValue, format!("spec.nic_selector.{field}"), cause))
}

/// What admission fills in.
pub fn with_defaults(spec: NodePolicySpec) -> NodePolicySpec {
    let is_rdma = spec.is_rdma || spec.link_type.eq_ignore_ascii_case("ib");
    NodePolicySpec { priority: spec.priority.or(Some(99)), is_rdma, ..spec }
}
