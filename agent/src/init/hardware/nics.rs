//! The Ethernet ports.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rackwright_proto::hardware::v1::Nic;

use crate::init::sysfs;

pub struct Port {
    pub name: String,
    pub mac: String,
}

/// Only hardware counts. A bond or VLAN may take its MAC from the boot config, and so would
/// make any machine look like the expected one.
pub fn ports(root: &Path) -> io::Result<Vec<Port>> {
    let class = root.join("sys/class/net");
    let port = |name: String| {
        let link = class.join(&name);
        let is_ethernet = link.join("device").exists() && sysfs::text(link.join("type")) == "1";
        // A member of a bond answers to the bond's address.
        let own = link.join("bonding_slave/perm_hwaddr");
        let mac = sysfs::text(if own.exists() { own } else { link.join("address") });
        is_ethernet.then_some(Port { name, mac })
    };
    Ok(sysfs::names(&class)?.into_iter().filter_map(port).collect())
}

pub fn read(root: &Path, addresses: &[(u32, IpAddr)]) -> io::Result<Vec<Nic>> {
    let mut nics = Vec::new();
    for Port { name, mac } in ports(root)? {
        let link = root.join("sys/class/net").join(&name);
        let device = fs::canonicalize(link.join("device"))?;
        let ids = ["vendor", "device"].map(|name| sysfs::text(device.join(name)));
        let pci = device.ancestors().find(|device| sysfs::subsystem(device) == "pci");
        let nic = Nic {
            name,
            mac,
            model: ids.join(" ").trim().into(),
            speed_gbps: sysfs::number(link.join("speed"))
                .map_or(0, |megabits: u32| megabits / 1000),
            pci_address: pci.map(sysfs::base_name).unwrap_or_default().into(),
            ..Nic::default()
        };
        let indexes = indexes_from(link);
        let mut ips: Vec<_> =
            addresses.iter().filter(|(index, _)| indexes.contains(index)).collect();
        ips.sort_by_key(|(_, ip)| ip);
        nics.extend(ips.iter().map(|(_, ip)| Nic { ip: ip.to_string(), ..nic.clone() }));
        if ips.is_empty() {
            nics.push(nic);
        }
    }
    Ok(nics)
}

/// The interface indexes of a link and of the bonds and VLANs on top of it.
fn indexes_from(link: PathBuf) -> Vec<u32> {
    let names = sysfs::names(&link).unwrap_or_default();
    let uppers = names.iter().filter(|name| name.starts_with("upper_"));
    uppers
        .flat_map(|upper| indexes_from(link.join(upper)))
        .chain(sysfs::number(link.join("ifindex")))
        .collect()
}
