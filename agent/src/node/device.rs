//! Devices and their network interfaces, as sysfs shows them at this moment.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};

use super::host::Host;
use crate::init::sysfs;

const NETWORK_CLASS: &str = "0x02";
const IFF_UP: u32 = 1;

#[derive(Clone)]
pub struct Device<'a> {
    host: &'a Host,
    pub bus: &'static str,
    /// On the PCI bus, its address.
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub struct Link {
    pub name: String,
    pub index: u32,
    pub mac: String,
    pub mtu: u32,
    pub is_up: bool,
    /// "ETH", "IB", or empty.
    pub kind: &'static str,
    /// In Mb/s. Empty while the link is down.
    pub speed: String,
    /// Empty unless it is a port of an embedded switch.
    pub switch_id: String,
    /// Such as "p0" for an uplink, and "pf0vf3" for a representor.
    pub port_name: String,
}

impl<'a> Device<'a> {
    pub fn pci(host: &'a Host, address: &str) -> Self {
        Self { host, bus: "pci", name: address.into() }
    }

    /// By address.
    pub fn network_controllers(host: &'a Host) -> Result<Vec<Self>> {
        let names = sysfs::names(host.path("/sys/bus/pci/devices"));
        let names = names.context("cannot list /sys/bus/pci/devices")?;
        let devices = names.iter().map(|address| Self::pci(host, address));
        Ok(devices.filter(|device| device.text("class").starts_with(NETWORK_CLASS)).collect())
    }

    /// The vDPA device that a virtual function has, or would have.
    pub fn vdpa(&self) -> Self {
        Self { host: self.host, bus: "vdpa", name: format!("vdpa:{}", self.name) }
    }

    /// The host's path of an attribute.
    pub fn attribute(&self, name: &str) -> String {
        format!("/sys/bus/{}/devices/{}/{name}", self.bus, self.name)
    }

    pub fn has(&self, attribute: &str) -> bool {
        self.path(attribute).exists()
    }

    pub fn exists(&self) -> bool {
        self.has("")
    }

    /// The four hex digits of "vendor" or "device".
    pub fn id(&self, attribute: &str) -> String {
        self.text(attribute).trim_start_matches("0x").into()
    }

    pub fn driver(&self) -> Option<String> {
        self.target("driver")
    }

    pub fn total_vfs(&self) -> u32 {
        sysfs::number(self.path("sriov_totalvfs")).unwrap_or(0)
    }

    pub fn num_vfs(&self) -> u32 {
        sysfs::number(self.path("sriov_numvfs")).unwrap_or(0)
    }

    pub fn vfs(&self) -> Vec<(u32, Self)> {
        let vf = |id| Some((id, Self::pci(self.host, &self.target(&format!("virtfn{id}"))?)));
        (0..self.num_vfs()).filter_map(vf).collect()
    }

    /// Such as "0c42:a103:0016:054c". Empty without an RDMA device.
    pub fn guid(&self) -> String {
        match &self.children("infiniband")[..] {
            [device] => sysfs::text(device.join("node_guid")),
            _ => String::new(),
        }
    }

    /// Its own interface. `None` if it has none, or a pod has taken it.
    pub fn link(&self) -> Option<Link> {
        // udev may rename an interface between its being listed and its being read.
        let mut links = (0..3).find_map(|_| self.links())?;
        let uplink = links.iter().position(|link| link.port_number().is_some());
        (!links.is_empty()).then(|| links.swap_remove(uplink.unwrap_or(0)))
    }

    fn links(&self) -> Option<Vec<Link>> {
        let is_virtio = |path: &PathBuf| sysfs::base_name(path).starts_with("virtio");
        let virtio = self.children("").into_iter().find(is_virtio);
        let parent = virtio.map_or("net".into(), |it| format!("{}/net", sysfs::base_name(&it)));
        self.children(&parent).iter().map(|directory| Link::read(directory)).collect()
    }

    fn path(&self, attribute: &str) -> PathBuf {
        self.host.path(&self.attribute(attribute))
    }

    fn text(&self, attribute: &str) -> String {
        sysfs::text(self.path(attribute))
    }

    fn target(&self, link: &str) -> Option<String> {
        Some(sysfs::base_name(&fs::read_link(self.path(link)).ok()?).into())
    }

    fn children(&self, directory: &str) -> Vec<PathBuf> {
        let directory = self.path(directory);
        sysfs::names(&directory).unwrap_or_default().iter().map(|it| directory.join(it)).collect()
    }
}

impl fmt::Display for Device<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Link {
    /// The ports of the embedded switch that this link is a port of.
    pub fn switch_ports(&self, host: &Host) -> Vec<Self> {
        let all = host.path("/sys/class/net");
        let directories = sysfs::names(&all).unwrap_or_default().into_iter().map(|it| all.join(it));
        directories
            .filter(|it| sysfs::text(it.join("phys_switch_id")) == self.switch_id)
            .filter_map(|directory| Self::read(&directory))
            .collect()
    }

    /// The port name of the representor of one of an uplink's virtual functions.
    pub fn representor_port(&self, vf: u32) -> Option<String> {
        let port = self.port_number().filter(|_| !self.switch_id.is_empty())?;
        Some(format!("pf{port}vf{vf}"))
    }

    fn port_number(&self) -> Option<u32> {
        sysfs::numbered(&self.port_name, "p")
    }

    fn read(directory: &Path) -> Option<Self> {
        let text = |attribute| sysfs::text(directory.join(attribute));
        let flags = u32::from_str_radix(text("flags").trim_start_matches("0x"), 16).ok()?;
        Some(Self {
            name: sysfs::base_name(directory).into(),
            mac: text("address"),
            mtu: text("mtu").parse().ok()?,
            is_up: flags & IFF_UP != 0,
            kind: match &*text("type") {
                "1" => "ETH",
                "32" => "IB",
                _ => "",
            },
            speed: text("speed"),
            switch_id: text("phys_switch_id"),
            port_name: text("phys_port_name"),
            // Last, so that it shows whether the name held throughout.
            index: text("ifindex").parse().ok()?,
        })
    }
}
