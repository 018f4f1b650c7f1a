//! A kernel that keeps a sysfs tree, and refuses what a real one would.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde_json::json;

use crate::node::device::Device;
use crate::node::fake_host::{FakeHost, fails, prints};
use crate::node::host::Host;
use crate::node::kernel::{Kernel, LinkChange};
use crate::node::programs::Output;

pub const VF_DRIVER: &str = "iavf";
const NO_GUID: &str = "0000:0000:0000:0000";

/// The NIC on bus `n` has the address 0000:0n:00.0 and the name `ensN`.
pub fn address(nic: u32) -> String {
    format!("0000:{nic:02x}:00.0")
}

pub fn vf_address(nic: u32, vf: u32) -> String {
    format!("0000:{nic:02x}:01.{vf}")
}

#[derive(Clone, Default)]
pub struct FakeKernel {
    host: Arc<OnceLock<Host>>,
    pub state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Every change that was asked for.
    pub changes: Vec<String>,
    /// A change that contains the text fails.
    pub refusal: Option<(&'static str, io::ErrorKind)>,
    /// A change that contains the text succeeds and does nothing.
    pub ignored: Option<&'static str>,
    /// By NIC and virtual function.
    pub admin_macs: BTreeMap<(u32, u32), String>,
    guids: BTreeMap<(u32, u32), u64>,
    switchdev: Vec<String>,
}

impl FakeKernel {
    pub fn start() -> (Self, FakeHost) {
        let kernel = Self::default();
        let programs = kernel.clone();
        let fake = FakeHost::new(move |words| programs.answer(words));
        kernel.host.get_or_init(|| fake.host.clone());
        kernel.boot();
        (kernel, fake)
    }

    /// Loses all but the disk. The node has two Ethernet NICs, and InfiniBand as the third.
    pub fn boot(&self) {
        *self.state.lock() = State::default();
        self.remove("/sys");
        self.put("/proc/sys/kernel/random/boot_id", uuid::Uuid::new_v4());
        for nic in 1..=3 {
            let pf = self.add_device(&address(nic), "0x1572");
            self.put(&pf.attribute("sriov_totalvfs"), 8);
            self.put(&pf.attribute("sriov_numvfs"), 0);
            self.link(&pf.attribute("driver"), "i40e");
            self.add_link(&pf.attribute(&format!("net/ens{nic}")), nic * 100, nic == 3);
        }
    }

    pub fn put(&self, path: &str, value: impl ToString) {
        let file = self.host().path(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, value.to_string()).unwrap();
    }

    pub fn remove(&self, path: &str) {
        let _absent = fs::remove_dir_all(self.host().path(path));
    }

    fn host(&self) -> &Host {
        self.host.get().unwrap()
    }

    fn link(&self, path: &str, target: &str) {
        symlink(format!("../{target}"), self.host().path(path)).unwrap();
    }

    fn add_device(&self, address: &str, id: &str) -> Device<'_> {
        let device = Device::pci(self.host(), address);
        let attributes =
            [("class", "0x020000"), ("vendor", "0x8086"), ("device", id), ("driver_override", "")];
        attributes.iter().for_each(|(name, value)| self.put(&device.attribute(name), value));
        device
    }

    /// A NIC's link has the index 100 n, and those of its virtual functions follow.
    fn add_link(&self, directory: &str, index: u32, is_infiniband: bool) {
        let put = |name, value: &str| self.put(&format!("{directory}/{name}"), value);
        put("ifindex", &index.to_string());
        put("address", &format!("02:00:00:00:{:02x}:{:02x}", index / 100, index % 100));
        put("type", if is_infiniband { "32" } else { "1" });
        put("mtu", "1500");
        put("flags", "0x1002");
    }

    fn set_count(&self, pf: &Device<'_>, count: u32) -> Result<()> {
        ensure!(count == 0 || pf.num_vfs() == 0, "Device or resource busy");
        ensure!(!self.state.lock().switchdev.contains(&pf.name), "not in switchdev mode");
        for (id, vf) in pf.vfs() {
            self.remove(vf.attribute("").trim_end_matches('/'));
            self.remove(&pf.attribute(&format!("virtfn{id}")));
        }
        for id in 0..count {
            let vf = self.add_device(&vf_address(numbers(pf).0, id), "0x154c");
            self.link(&vf.attribute("physfn"), &pf.name);
            self.link(&pf.attribute(&format!("virtfn{id}")), &vf.name);
            self.bind(&vf, VF_DRIVER)?;
        }
        self.put(&pf.attribute("sriov_numvfs"), count);
        Ok(())
    }

    fn bind(&self, device: &Device<'_>, driver: &str) -> Result<()> {
        ensure!(device.driver().is_none(), "Device or resource busy");
        let is_loaded = self.host().path(&format!("/sys/bus/{}/drivers/{driver}", device.bus));
        ensure!(driver == VF_DRIVER || is_loaded.exists(), "no such driver");
        let preferred = self.host().read(&device.attribute("driver_override"))?.unwrap_or_default();
        let matches = if driver == VF_DRIVER { preferred.is_empty() } else { preferred == driver };
        ensure!(matches || device.bus == "vdpa", "No such device");
        self.link(&device.attribute("driver"), driver);
        if driver == VF_DRIVER {
            let (nic, id) = numbers(device);
            let directory = device.attribute(&format!("net/ens{nic}v{id}"));
            self.add_link(&directory, nic * 100 + id + 1, nic == 3);
            let guid = self.state.lock().guids.get(&(nic, id)).map(|it| format!("{it:016x}"));
            let file = device.attribute("infiniband/rdma0/node_guid");
            self.put(&file, guid.as_deref().unwrap_or(NO_GUID));
        }
        Ok(())
    }

    /// Tells whether to carry it out.
    fn ask(&self, change: String) -> Result<bool> {
        let mut state = self.state.lock();
        state.changes.push(change.clone());
        match state.refusal {
            Some((text, kind)) if change.contains(text) => {
                Err(io::Error::from(kind)).context(change)
            }
            _ => Ok(!state.ignored.is_some_and(|text| change.contains(text))),
        }
    }

    fn answer(&self, words: &[&str]) -> Option<Output> {
        match *words {
            ["modprobe", "vfio_pci"] => self.put("/sys/bus/pci/drivers/vfio-pci/bind", ""),
            ["modprobe", module] => self.put(&format!("/sys/bus/vdpa/drivers/{module}/bind"), ""),
            ["devlink", "-j", "dev", "eswitch", "show", device] => {
                let is_on = self.state.lock().switchdev.iter().any(|it| device.ends_with(it));
                let mode = if is_on { "switchdev" } else { "legacy" };
                return prints(json!({"dev": {device: {"mode": mode}}}).to_string());
            }
            ["devlink", "-j", ..] => return fails("Invalid argument"),
            ["devlink", "dev", "eswitch", "set", device, "mode", mode] => {
                return self.set_mode(&Device::pci(self.host(), &device["pci/".len()..]), mode);
            }
            ["ethtool", "-k", _] => return prints("Features:\nhw-tc-offload: off\n"),
            ["grubby", "--info=DEFAULT"] => return prints("args=\"ro\"\n"),
            ["vdpa", "dev", "add", "name", name, ..] => {
                self.put(&format!("/sys/bus/vdpa/devices/{name}/uevent"), "");
            }
            ["vdpa", "dev", "del", name] => self.remove(&format!("/sys/bus/vdpa/devices/{name}")),
            _ => {}
        }
        prints("")
    }

    fn set_mode(&self, pf: &Device<'_>, mode: &str) -> Option<Output> {
        if pf.vfs().iter().any(|(_, vf)| vf.driver().is_some()) {
            return fails("the VFs must be unbound");
        }
        let (mut state, nic) = (self.state.lock(), numbers(pf).0);
        state.switchdev.retain(|it| *it != pf.name);
        if mode == "switchdev" {
            state.switchdev.push(pf.name.clone());
            let port = |directory: &str, name: &str| {
                self.put(&format!("{directory}/phys_switch_id"), format!("5e{nic}"));
                self.put(&format!("{directory}/phys_port_name"), name);
            };
            port(&pf.attribute(&format!("net/ens{nic}")), "p0");
            for id in 0..pf.num_vfs() {
                let directory = format!("/sys/class/net/ens{nic}_{id}");
                self.add_link(&directory, nic * 100 + 50 + id, false);
                port(&directory, &format!("pf0vf{id}"));
            }
        }
        prints("")
    }
}

impl Kernel for FakeKernel {
    fn store(&self, attribute: &str, value: &str) -> Result<()> {
        if !self.ask(format!("{attribute} = {value}"))? {
            return Ok(());
        }
        let device = |name: &str| match name.strip_prefix("vdpa:") {
            Some(address) => Device::pci(self.host(), address).vdpa(),
            None => Device::pci(self.host(), name),
        };
        match attribute.split('/').collect::<Vec<_>>()[..] {
            [.., pf, "sriov_numvfs"] => self.set_count(&device(pf), value.parse()?)?,
            [.., "driver_override"] => self.put(attribute, value),
            [.., driver, "bind"] => self.bind(&device(value), driver)?,
            [.., "drivers_probe"] => self.bind(&device(value), VF_DRIVER)?,
            [.., "unbind"] => {
                for part in ["driver", "net", "infiniband"] {
                    self.remove(&device(value).attribute(part));
                }
            }
            _ => panic!("no attribute {attribute}"),
        }
        Ok(())
    }

    fn change_link(&self, index: u32, change: &LinkChange) -> Result<()> {
        if !self.ask(format!("link {index} {change:?}"))? {
            return Ok(());
        }
        let nic = index / 100;
        let owner = (index % 100).checked_sub(1).map_or(address(nic), |vf| vf_address(nic, vf));
        let device = Device::pci(self.host(), &owner);
        let directory = device.attribute(&format!("net/{}", device.link().unwrap().name));
        match *change {
            LinkChange::Up => self.put(&format!("{directory}/flags"), "0x1003"),
            LinkChange::Mtu(mtu) => self.put(&format!("{directory}/mtu"), mtu),
            LinkChange::VfMac { vf, ref mac } => {
                let mut state = self.state.lock();
                state.admin_macs.insert((nic, vf), hex::encode(mac));
                state.guids.insert((nic, vf), u64::from(mac[5]));
            }
            LinkChange::VfGuid { vf, guid } => _ = self.state.lock().guids.insert((nic, vf), guid),
        }
        Ok(())
    }

    fn vf_vlans(&self, _: u32) -> Result<BTreeMap<u32, u32>> {
        Ok([(1, 42)].into())
    }
}

/// The bus and the function.
fn numbers(device: &Device<'_>) -> (u32, u32) {
    (device.name[5..7].parse().unwrap(), device.name[11..].parse().unwrap())
}
