//! How NICs differ from what they should be. The agent acts on this, and previews foretell by it.

use rackwright_proto::network::v1::{Bridge, Pf, PfLayout, Vf, VfGroup};

pub const VFIO: &str = "vfio-pci";
pub const IOMMU_ARGUMENTS: [&str; 2] = ["intel_iommu=on", "iommu=pt"];
const USERSPACE_DRIVERS: [&str; 3] = [VFIO, "igb_uio", "uio_pci_generic"];
pub const UNSET_GUID: &str = "0000:0000:0000:0000";

pub fn is_userspace(driver: &str) -> bool {
    USERSPACE_DRIVERS.contains(&driver)
}

/// The kernel arguments without which these cannot be had.
pub fn kernel_arguments_for(wanted: &[PfLayout]) -> &'static [&'static str] {
    let has_vfio = wanted.iter().flat_map(|pf| &pf.vf_groups).any(|it| it.device_type == VFIO);
    if has_vfio { &IOMMU_ARGUMENTS } else { &[] }
}

/// Whatever is not switchdev is legacy.
pub fn eswitch_mode(name: &str) -> &'static str {
    if name == "switchdev" { "switchdev" } else { "legacy" }
}

/// The first group that has this virtual function. A policy for none has the range "0--1".
pub fn group_of(wanted: &PfLayout, id: u32) -> Option<&VfGroup> {
    let range = |group: &VfGroup| {
        let (first, last) = group.vf_range.split_once('-')?;
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    wanted.vf_groups.iter().find(|group| range(group).is_some_and(|range| range.contains(&id)))
}

/// Why no drain would help.
pub fn obstacle(wanted: &PfLayout, found: &Pf) -> Option<String> {
    let is_known = |group: &&VfGroup| {
        matches!(&*group.device_type, "" | "netdevice" | VFIO)
            && matches!(&*group.vdpa_type, "" | "virtio" | "vhost")
    };
    if let Some(VfGroup { device_type, vdpa_type, .. }) =
        wanted.vf_groups.iter().find(|group| !is_known(group))
    {
        return Some(format!("cannot have device type {device_type:?} with vDPA {vdpa_type:?}"));
    }
    if wanted.externally_managed {
        let difference = shape_difference(wanted, found)?;
        return Some(format!("is externally managed, and {difference}"));
    }
    (wanted.num_vfs > found.total_vfs)
        .then(|| format!("can have {} virtual functions, not {}", found.total_vfs, wanted.num_vfs))
}

/// Why it needs an update, as the rest of a sentence that starts with its name.
pub fn difference(wanted: &PfLayout, found: &Pf) -> Option<String> {
    let of_vfs = || {
        found.vfs.iter().find_map(|vf| {
            let group = group_of(wanted, vf.id)?;
            driver_difference(group, vf).or_else(|| vf_difference(group, vf, found))
        })
    };
    shape_difference(wanted, found)
        .or_else(|| (found.link_admin_state == "down").then(|| "is down".into()))
        .or_else(of_vfs)
}

/// The same for a virtual NIC, of which only the driver is ours to change.
pub fn virtual_difference(wanted: &PfLayout, found: &Pf) -> Option<String> {
    driver_difference(group_of(wanted, 0)?, found.vfs.first()?)
}

/// Whether the two ask the same of every virtual function, whatever the policies are called.
pub fn ask_the_same(one: &PfLayout, other: &PfLayout, vfs: u32) -> bool {
    let demand = |layout, id| {
        group_of(layout, id).map(|it| (it.device_type == VFIO, it.mtu, it.is_rdma, &it.vdpa_type))
    };
    (0..vfs).all(|id| demand(one, id) == demand(other, id))
}

pub fn bridges_differ(wanted: &[Bridge], found: &[Bridge]) -> bool {
    let found: Vec<_> = found.iter().map(filled_in).collect();
    wanted.len() != found.len() || wanted.iter().any(|bridge| !found.contains(&filled_in(bridge)))
}

/// Unset options and empty ones are the same.
pub fn filled_in(bridge: &Bridge) -> Bridge {
    let mut bridge = bridge.clone();
    bridge.options.get_or_insert_default();
    for uplink in &mut bridge.uplinks {
        uplink.options.get_or_insert_default();
    }
    bridge
}

fn shape_difference(wanted: &PfLayout, found: &Pf) -> Option<String> {
    let (mode, wanted_mode) =
        (eswitch_mode(&found.eswitch_mode), eswitch_mode(&wanted.eswitch_mode));
    let has_spare_vfs = wanted.externally_managed && found.num_vfs > wanted.num_vfs;
    if found.num_vfs != wanted.num_vfs && !has_spare_vfs {
        Some(format!("has {} virtual functions, not {}", found.num_vfs, wanted.num_vfs))
    } else if mode != wanted_mode {
        Some(format!("is in {mode} mode, not {wanted_mode}"))
    } else {
        (found.mtu < wanted.mtu).then(|| format!("has the MTU {}, not {}", found.mtu, wanted.mtu))
    }
}

fn driver_difference(group: &VfGroup, Vf { id, driver, .. }: &Vf) -> Option<String> {
    if driver.is_empty() {
        Some(format!("has no driver for VF {id}"))
    } else if group.device_type == VFIO {
        (driver != VFIO).then(|| format!("has VF {id} on {driver}, not {VFIO}"))
    } else {
        is_userspace(driver).then(|| format!("has VF {id} on {driver}, not its kernel driver"))
    }
}

/// A virtual function in a pod shows neither its MTU nor its GUID.
fn vf_difference(group: &VfGroup, vf: &Vf, pf: &Pf) -> Option<String> {
    let id = vf.id;
    if vf.vdpa_type != group.vdpa_type {
        Some(format!("has VF {id} with vDPA {:?}, not {:?}", vf.vdpa_type, group.vdpa_type))
    } else if group.device_type == VFIO {
        None
    } else if vf.mtu != 0 && group.mtu != 0 && vf.mtu != group.mtu {
        Some(format!("has VF {id} with the MTU {}, not {}", vf.mtu, group.mtu))
    } else {
        let needs_guid = group.is_rdma || pf.link_type == "IB";
        (needs_guid && vf.guid == UNSET_GUID).then(|| format!("has no GUID for VF {id}"))
    }
}
