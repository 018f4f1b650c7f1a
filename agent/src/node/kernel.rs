//! What the agent asks of the kernel, other than reading sysfs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use rtnetlink::LinkUnspec;
use rtnetlink::packet_route::AddressFamily;
use rtnetlink::packet_route::link::{
    LinkAttribute, LinkExtentMask, LinkVfInfo, VfInfo, VfInfoGuid, VfInfoMac,
};
use tokio::runtime::Handle;

use super::host::Host;

/// Links are named by index, which stays when udev renames them. Every method blocks.
pub trait Kernel: Send + Sync {
    /// Writes an attribute, such as "/sys/bus/pci/drivers_probe".
    fn store(&self, attribute: &str, value: &str) -> Result<()>;

    fn change_link(&self, index: u32, change: &LinkChange) -> Result<()>;

    /// The VLAN of each virtual function of a link.
    fn vf_vlans(&self, index: u32) -> Result<BTreeMap<u32, u32>>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum LinkChange {
    Up,
    Mtu(u32),
    VfMac { vf: u32, mac: Vec<u8> },
    VfGuid { vf: u32, guid: u64 },
}

/// The running kernel. The agent must be in the host's network namespace.
pub struct Linux {
    host: Host,
    netlink: rtnetlink::Handle,
    runtime: Handle,
}

impl Linux {
    pub fn connect(host: Host, runtime: Handle) -> Result<Self> {
        let _context = runtime.enter();
        let (connection, netlink, _) =
            rtnetlink::new_connection().context("cannot open netlink")?;
        runtime.spawn(connection);
        Ok(Self { host, netlink, runtime: runtime.clone() })
    }
}

impl Kernel for Linux {
    fn store(&self, attribute: &str, value: &str) -> Result<()> {
        let file = File::options().write(true).open(self.host.path(attribute));
        file.and_then(|mut file| file.write_all(format!("{value}\n").as_bytes()))
            .with_context(|| format!("cannot write {value:?} to {attribute}"))
    }

    fn change_link(&self, index: u32, change: &LinkChange) -> Result<()> {
        let link = LinkUnspec::new_with_index(index);
        let of_vf = |info| LinkAttribute::VfInfoList(vec![LinkVfInfo(vec![info])]);
        let link = match *change {
            LinkChange::Up => link.up(),
            LinkChange::Mtu(mtu) => link.mtu(mtu),
            LinkChange::VfMac { vf, ref mac } => {
                link.append_extra_attribute(of_vf(VfInfo::Mac(VfInfoMac::new(vf, mac))))
            }
            // The kernel takes one GUID from each entry of the list.
            LinkChange::VfGuid { vf, guid } => {
                let entries = [VfInfo::IbNodeGuid, VfInfo::IbPortGuid]
                    .map(|kind| LinkVfInfo(vec![kind(VfInfoGuid::new(vf, guid))]));
                link.append_extra_attribute(LinkAttribute::VfInfoList(entries.into()))
            }
        };
        Ok(self.runtime.block_on(self.netlink.link().set(link.build()).execute())?)
    }

    fn vf_vlans(&self, index: u32) -> Result<BTreeMap<u32, u32>> {
        let parts = vec![LinkExtentMask::Vf, LinkExtentMask::SkipStats];
        let request = self.netlink.link().get().match_index(index);
        let request = request.set_filter_mask(AddressFamily::Unspec, parts);
        let links: Vec<_> = self.runtime.block_on(request.execute().try_collect())?;
        let mut vlans = BTreeMap::new();
        for attribute in links.into_iter().flat_map(|link| link.attributes) {
            let LinkAttribute::VfInfoList(vfs) = attribute else { continue };
            for info in vfs.into_iter().flat_map(|vf| vf.0) {
                if let VfInfo::Vlan(vlan) = info {
                    vlans.insert(vlan.vf_id, vlan.vlan_id);
                }
            }
        }
        Ok(vlans)
    }
}
