//! Configuring and resetting a physical function.

use anyhow::{Context, Result};
use rackwright_proto::network::v1::PfLayout;
use tracing::warn;

use super::guids::{self, Guids};
use super::vf::wait_for_link;
use super::{Executor, Occasion, udev};
use crate::node::device::{Device, Link};
use crate::node::devlink::{self, Mode};
use crate::node::journal::Original;
use crate::node::kernel::LinkChange;
use crate::node::plan::{VFIO, group_of};
use crate::node::programs::Call;
use crate::node::{ovs, saved};

impl Executor<'_> {
    /// Gets what the layout needs from the host, and changes no NIC.
    pub(super) fn prepare(&self, pf: &Device<'_>, wanted: &PfLayout) -> Result<Guids> {
        for group in &wanted.vf_groups {
            if group.device_type == VFIO {
                self.load_driver("pci", VFIO)?;
            }
            if !group.vdpa_type.is_empty() {
                self.load_driver("vdpa", &format!("{}_vdpa", group.vdpa_type))?;
            }
        }
        if Mode::named(&wanted.eswitch_mode) == Mode::Switchdev {
            devlink::require(self.host)?;
        }
        let link = wait_for_link(pf)?;
        if link.kind != "IB" {
            return Ok(Guids::new());
        }
        let ids = (0..wanted.num_vfs).filter(|id| group_of(wanted, *id).is_some());
        guids::choose(self.host, &pf.name, &link.mac, ids)
    }

    pub(super) fn configure(
        &self,
        pf: &Device<'_>,
        wanted: &PfLayout,
        guids: &Guids,
    ) -> Result<()> {
        if !wanted.externally_managed {
            self.shape(pf, wanted)?;
        }
        if self.occasion == Occasion::BeforeNetworking {
            return if wanted.externally_managed { Ok(()) } else { self.unbind_vfs(pf) };
        }
        let link = wait_for_link(pf)?;
        for (id, vf) in pf.vfs() {
            let configured = self.configure_vf(&link, wanted, id, &vf, guids.get(&id).copied());
            configured.with_context(|| format!("VF {id}"))?;
        }
        if !link.is_up {
            let up = self.kernel.change_link(link.index, &LinkChange::Up);
            up.with_context(|| format!("cannot bring {} up", link.name))?;
        }
        saved::save(self.host, wanted)
    }

    pub(super) fn reset(&self, pf: &Device<'_>, original: Original) -> Result<()> {
        udev::remove_rules(self.host, &pf.name)?;
        self.set_mode_and_count(pf, original.mode, 0)?;
        self.set_mtu(&wait_for_link(pf)?, original.mtu)
    }

    pub(super) fn set_mtu(&self, link: &Link, mtu: u32) -> Result<()> {
        if link.mtu == mtu {
            return Ok(());
        }
        let set = self.kernel.change_link(link.index, &LinkChange::Mtu(mtu));
        set.with_context(|| format!("cannot set the MTU of {} to {mtu}", link.name))
    }

    fn shape(&self, pf: &Device<'_>, wanted: &PfLayout) -> Result<()> {
        let (mode, name) = (Mode::named(&wanted.eswitch_mode), wait_for_link(pf)?.name);
        udev::remove_rules(self.host, &pf.name)?;
        udev::hide_vfs_from_network_manager(self.host, &pf.name)?;
        if mode == Mode::Switchdev {
            udev::pin_name(self.host, &pf.name, &name)?;
            self.prepare_offload(pf, &name)?;
        }
        self.set_mode_and_count(pf, mode, wanted.num_vfs)?;
        if mode == Mode::Switchdev {
            udev::name_representors(
                self.host,
                &pf.name,
                &name,
                &wait_for_link(pf)?,
                wanted.num_vfs,
            )?;
            udev::reload(self.host)?;
        }
        let link = wait_for_link(pf)?;
        self.set_mtu(&link, link.mtu.max(wanted.mtu))
    }

    fn prepare_offload(&self, pf: &Device<'_>, name: &str) -> Result<()> {
        let features = self.host.run(&Call::on_host(["ethtool", "-k", name]))?;
        // One that cannot be changed is followed by "[fixed]".
        if features.lines().any(|line| line.trim() == "hw-tc-offload: off") {
            self.host.run(&Call::on_host(["ethtool", "-K", name, "hw-tc-offload", "on"]))?;
        }
        if devlink::lacks_software_steering(self.host, &pf.name)? {
            self.set_mode_and_count(pf, Mode::Legacy, 0)?;
            if let Err(error) = devlink::set_software_steering(self.host, &pf.name) {
                warn!("{name} keeps steering flows in firmware: {error:#}");
            }
        }
        Ok(())
    }

    /// Drivers change the count only in legacy mode, and the mode only with no VF bound.
    fn set_mode_and_count(&self, pf: &Device<'_>, mode: Mode, count: u32) -> Result<()> {
        let present = devlink::mode(self.host, &pf.name)?;
        if present == mode && pf.num_vfs() == count {
            return Ok(());
        }
        if present == Mode::Switchdev {
            ovs::detach_uplink(self.host, &pf.name)?;
            self.unbind_vfs(pf)?;
            devlink::set_mode(self.host, &pf.name, Mode::Legacy)?;
        }
        let attribute = pf.attribute("sriov_numvfs");
        self.kernel.store(&attribute, "0")?;
        if count > 0 {
            self.kernel.store(&attribute, &count.to_string())?;
        }
        if mode == Mode::Switchdev {
            self.unbind_vfs(pf)?;
            devlink::set_mode(self.host, &pf.name, mode)?;
        }
        Ok(())
    }

    fn unbind_vfs(&self, pf: &Device<'_>) -> Result<()> {
        pf.vfs().iter().try_for_each(|(_, vf)| self.unbind(vf))
    }
}
