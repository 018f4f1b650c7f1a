//! Configuring a virtual function.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rackwright_proto::network::v1::{PfLayout, VfGroup};

use super::{Executor, Occasion};
use crate::node::device::{Device, Link};
use crate::node::kernel::LinkChange;
use crate::node::plan::{VFIO, group_of, is_userspace};
use crate::node::programs::Call;

/// Some drivers register an interface only after they have heard from the physical function's.
const LINK_TIMEOUT: Duration = Duration::from_secs(10);
const LINK_POLL: Duration = Duration::from_millis(50);
const VDPA_QUEUE_PAIRS: &str = "32";

impl Executor<'_> {
    pub(super) fn configure_vf(
        &self,
        pf: &Link,
        wanted: &PfLayout,
        id: u32,
        vf: &Device<'_>,
        guid: Option<u64>,
    ) -> Result<()> {
        if vf.driver().is_none() {
            self.probe(vf)?;
        }
        let Some(group) = group_of(wanted, id) else { return Ok(()) };
        // One that no kernel driver takes can still serve vfio-pci.
        let is_in_kernel = vf.driver().is_some_and(|driver| !is_userspace(&driver));
        let may_be_in_use = self.occasion == Occasion::Restoring && wanted.externally_managed;
        if may_be_in_use && is_in_kernel && vf.link().is_none() {
            return Ok(());
        }
        if group.device_type != VFIO {
            self.bind_default(vf)?;
        }
        if is_in_kernel || group.device_type != VFIO {
            let change = match guid {
                Some(guid) => LinkChange::VfGuid { vf: id, guid },
                None => LinkChange::VfMac { vf: id, mac: self.own_mac(vf)? },
            };
            self.kernel.change_link(pf.index, &change).context("cannot set its address")?;
            // The driver reads the GUID, which on Ethernet follows the MAC, only when it binds.
            if guid.is_some() || group.is_rdma {
                self.unbind(vf)?;
            }
        }
        if group.vdpa_type.is_empty() && vf.vdpa().exists() {
            self.host.run(&Call::on_host(["vdpa", "dev", "del", &vf.vdpa().name]))?;
        }
        if group.device_type == VFIO { self.bind(vf, VFIO) } else { self.bind_netdevice(vf, group) }
    }

    pub(super) fn bind_virtual(&self, nic: &Device<'_>, wanted: &PfLayout) -> Result<()> {
        if group_of(wanted, 0).is_none_or(|group| group.device_type != VFIO) {
            return self.bind_default(nic);
        }
        // A guest seldom has an IOMMU; the hypervisor's confines the device.
        self.host.run(&Call::on_host(["modprobe", "vfio", "enable_unsafe_noiommu_mode=1"]))?;
        self.load_driver("pci", VFIO)?;
        self.bind(nic, VFIO)
    }

    fn own_mac(&self, vf: &Device<'_>) -> Result<Vec<u8>> {
        // Binding it anew brings back an interface that a dead pod has kept.
        let link = wait_for_link(vf).or_else(|_| {
            self.unbind(vf)?;
            self.bind_default(vf)?;
            wait_for_link(vf)
        })?;
        hex::decode(link.mac.replace(':', "")).with_context(|| format!("{} is no MAC", link.mac))
    }

    fn bind_netdevice(&self, vf: &Device<'_>, group: &VfGroup) -> Result<()> {
        self.bind_default(vf)?;
        if group.mtu > 0 {
            self.set_mtu(&wait_for_link(vf)?, group.mtu)?;
        }
        if group.vdpa_type.is_empty() {
            return Ok(());
        }
        let (vdpa, parent) = (vf.vdpa(), format!("pci/{vf}"));
        if !vdpa.exists() {
            let add = ["vdpa", "dev", "add", "name", &vdpa.name, "mgmtdev", &parent];
            let with_queues = Call::on_host(add.iter().chain(&["max_vqp", VDPA_QUEUE_PAIRS]));
            // Older drivers take no number of queues.
            self.host.run(&with_queues).or_else(|_| self.host.run(&Call::on_host(add)))?;
        }
        self.bind(&vdpa, &format!("{}_vdpa", group.vdpa_type))
    }
}

pub fn wait_for_link(device: &Device<'_>) -> Result<Link> {
    let deadline = Instant::now() + LINK_TIMEOUT;
    loop {
        if let Some(link) = device.link() {
            return Ok(link);
        }
        ensure!(Instant::now() < deadline, "{device} has no network interface");
        thread::sleep(LINK_POLL);
    }
}
