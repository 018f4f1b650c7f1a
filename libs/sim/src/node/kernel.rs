//! A kernel that keeps a sysfs tree, and refuses what a real one would.
//!
//! The agent's own tests compile this file too, so it takes all that it needs from its parent.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde_json::json;

use super::{Device, Host, Kernel, LinkChange, Output};

pub const VF_DRIVER: &str = "iavf";
pub const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
const NO_GUID: &str = "0000:0000:0000:0000";
const FUNCTIONS_PER_SLOT: u32 = 8;

/// A NIC is known by its PCI bus.
pub fn address(nic: u32) -> String {
    format!("0000:{nic:02x}:00.0")
}

pub fn vf_address(nic: u32, vf: u32) -> String {
    format!("0000:{nic:02x}:{:02x}.{}", 1 + vf / FUNCTIONS_PER_SLOT, vf % FUNCTIONS_PER_SLOT)
}

/// A product of Intel's.
#[derive(Clone, Copy)]
pub struct Card {
    pub pf_id: &'static str,
    pub vf_id: &'static str,
    pub driver: &'static str,
    /// Below 50, for each link to have an index of its own.
    pub total_vfs: u32,
}

pub struct Nic {
    pub card: Card,
    pub name: String,
    pub mac: String,
    pub is_infiniband: bool,
}

#[derive(Clone)]
pub struct FakeKernel {
    /// By bus.
    nics: Arc<BTreeMap<u32, Nic>>,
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
    pub fn new(nics: BTreeMap<u32, Nic>) -> Self {
        Self { nics: Arc::new(nics), host: Arc::default(), state: Arc::default() }
    }

    /// Comes second, because the host's programs ask this kernel.
    pub fn install(&self, host: &Host) {
        self.host.get_or_init(|| host.clone());
    }

    /// Loses all but the disk.
    pub fn boot(&self) {
        *self.state.lock() = State::default();
        self.remove("/sys");
        self.put(BOOT_ID, uuid::Uuid::new_v4());
        for (&bus, Nic { card, name, mac, .. }) in &*self.nics {
            let pf = self.add_device(&address(bus), card.pf_id);
            self.put(&pf.attribute("sriov_totalvfs"), card.total_vfs);
            self.put(&pf.attribute("sriov_numvfs"), 0);
            self.link(&pf.attribute("driver"), card.driver);
            self.add_link(&pf.attribute(&format!("net/{name}")), bus * 100);
            self.put(&pf.attribute(&format!("net/{name}/address")), mac);
        }
    }

    pub fn put(&self, path: &str, value: impl ToString) {
        let file = self.host().path(path);
        let made = file.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(file, value.to_string())).expect("room for sysfs");
    }

    pub fn remove(&self, path: &str) {
        let _absent = fs::remove_dir_all(self.host().path(path));
    }

    fn host(&self) -> &Host {
        self.host.get().expect("an installed kernel")
    }

    fn link(&self, path: &str, target: &str) {
        symlink(format!("../{target}"), self.host().path(path)).expect("room for sysfs");
    }

    fn add_device(&self, address: &str, id: &str) -> Device<'_> {
        let device = Device::pci(self.host(), address);
        let attributes =
            [("class", "0x020000"), ("vendor", "0x8086"), ("device", id), ("driver_override", "")];
        attributes.iter().for_each(|(name, value)| self.put(&device.attribute(name), value));
        device
    }

    /// A NIC's link has the index 100 n, and those of its virtual functions follow.
    fn add_link(&self, directory: &str, index: u32) {
        let is_infiniband = self.nics[&(index / 100)].is_infiniband;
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
        let (nic, _) = numbers(pf);
        let card = self.nics[&nic].card;
        ensure!(count <= card.total_vfs, "Numerical result out of range");
        for (id, vf) in pf.vfs() {
            self.remove(vf.attribute("").trim_end_matches('/'));
            self.remove(&pf.attribute(&format!("virtfn{id}")));
        }
        for id in 0..count {
            let vf = self.add_device(&vf_address(nic, id), card.vf_id);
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
            let directory = device.attribute(&format!("net/{}v{id}", self.nics[&nic].name));
            self.add_link(&directory, nic * 100 + id + 1);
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

    /// What a program does and prints.
    pub fn answer(&self, words: &[&str]) -> Option<Output> {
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
            let name = &self.nics[&nic].name;
            let port = |directory: &str, name: &str| {
                self.put(&format!("{directory}/phys_switch_id"), format!("5e{nic}"));
                self.put(&format!("{directory}/phys_port_name"), name);
            };
            port(&pf.attribute(&format!("net/{name}")), "p0");
            for id in 0..pf.num_vfs() {
                let directory = format!("/sys/class/net/{name}_{id}");
                self.add_link(&directory, nic * 100 + 50 + id);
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
            _ => bail!("no attribute {attribute}"),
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
        let link = device.link().context("No such device")?;
        let directory = device.attribute(&format!("net/{}", link.name));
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

pub fn prints(stdout: impl Into<String>) -> Option<Output> {
    Some(Output { stdout: stdout.into(), ..Output::default() })
}

pub fn fails(stderr: impl Into<String>) -> Option<Output> {
    Some(Output { status: 1, stderr: stderr.into(), ..Output::default() })
}

/// The bus, and which virtual function it is.
fn numbers(device: &Device<'_>) -> (u32, u32) {
    let hex = |digits| u32::from_str_radix(digits, 16).expect("a PCI address");
    let (slot, function) = (hex(&device.name[8..10]), hex(&device.name[11..]));
    (hex(&device.name[5..7]), slot.saturating_sub(1) * FUNCTIONS_PER_SLOT + function)
}
