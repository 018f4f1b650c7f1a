//! Describes the node's physical functions.

use std::collections::BTreeMap;

use anyhow::Result;
use rackwright_proto::network::v1::{Pf, SupportedNic, Vf};
use tracing::debug;

use super::device::{Device, Link};
use super::devlink::{self, Mode};
use super::host::Host;
use super::kernel::Kernel;

/// Every supported network controller that is no virtual function and has an interface.
pub fn physical(host: &Host, kernel: &dyn Kernel, supported: &[SupportedNic]) -> Result<Vec<Pf>> {
    let is_supported = |device: &Device<'_>| {
        let (vendor, id) = (device.id("vendor"), device.id("device"));
        supported.is_empty()
            || supported.iter().any(|nic| nic.vendor == vendor && nic.pf_device_id == id)
    };
    let mut pfs = Vec::new();
    for device in Device::network_controllers(host)? {
        if device.has("physfn") || !is_supported(&device) {
            continue;
        }
        let Some(link) = device.link() else { continue };
        let mut pf = describe_pf(&device, &link);
        if device.has("sriov_totalvfs") {
            let mode = devlink::mode(host, &device.name)?;
            pf.eswitch_mode = mode.name().into();
            (pf.total_vfs, pf.num_vfs) = (device.total_vfs(), device.num_vfs());
            let ports = if mode == Mode::Switchdev { link.switch_ports(host) } else { Vec::new() };
            let vlans = if pf.num_vfs > 0 { vlans(kernel, &link) } else { BTreeMap::new() };
            for (id, vf) in device.vfs() {
                let port = link.representor_port(id);
                let representor = ports.iter().find(|it| Some(&it.port_name) == port.as_ref());
                pf.vfs.push(Vf {
                    vlan: vlans.get(&id).copied().unwrap_or(0),
                    representor_name: representor.map(|it| it.name.clone()).unwrap_or_default(),
                    ..describe_vf(id, &vf)
                });
            }
        }
        pfs.push(pf);
    }
    Ok(pfs)
}

/// Nothing is decided by these, so their lack must not hide the NIC.
fn vlans(kernel: &dyn Kernel, link: &Link) -> BTreeMap<u32, u32> {
    let vlans = kernel.vf_vlans(link.index);
    vlans.inspect_err(|error| debug!("no VLANs of {}: {error:#}", link.name)).unwrap_or_default()
}

pub fn describe_pf(device: &Device<'_>, link: &Link) -> Pf {
    Pf {
        pci_address: device.name.clone(),
        name: link.name.clone(),
        vendor: device.id("vendor"),
        device_id: device.id("device"),
        driver: device.driver().unwrap_or_default(),
        mac: link.mac.clone(),
        mtu: link.mtu,
        link_type: link.kind.into(),
        link_speed: match &*link.speed {
            "" => String::new(),
            speed => format!("{speed} Mb/s"),
        },
        link_admin_state: if link.is_up { "up" } else { "down" }.into(),
        ..Pf::default()
    }
}

pub fn describe_vf(id: u32, device: &Device<'_>) -> Vf {
    let link = device.link().unwrap_or_default();
    let vdpa_driver = device.vdpa().driver().unwrap_or_default();
    Vf {
        id,
        pci_address: device.name.clone(),
        name: link.name,
        vendor: device.id("vendor"),
        device_id: device.id("device"),
        driver: device.driver().unwrap_or_default(),
        mac: link.mac,
        guid: device.guid(),
        mtu: link.mtu,
        vdpa_type: vdpa_driver.strip_suffix("_vdpa").unwrap_or_default().into(),
        ..Vf::default()
    }
}
