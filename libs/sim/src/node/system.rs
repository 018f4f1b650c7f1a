//! A node's operating system: its kernel, its boot loader, and its way to reboot.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rackwright_agent::node::{Call, Device, Host, Kernel, LinkChange, Output, Programs};

use super::VfChange;
use super::kernel::{BOOT_ID, Card, FakeKernel, Nic, address, prints};
use crate::identity::FIRST_NIC_BUS;
use crate::{Server, Uptime};

pub const COMMAND_LINE: &str = "/proc/cmdline";
const E810: Card = Card { pf_id: "0x159b", vf_id: "0x1889", driver: "ice", total_vfs: 32 };

pub struct System {
    pub server: Server,
    kernel: FakeKernel,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The one that sysfs shows.
    uptime: Option<Uptime>,
    /// The boot loader's, for the next boot.
    arguments: Vec<String>,
    vf_changes: Vec<VfChange>,
}

pub fn pf(host: &Host, port: usize) -> Device<'_> {
    Device::pci(host, &address(FIRST_NIC_BUS + port as u32))
}

impl System {
    pub fn install(server: Server, root: &Path) -> (Arc<Self>, Host) {
        let nics = server.hardware().nics.into_iter();
        let nics =
            nics.map(|it| Nic { card: E810, name: it.name, mac: it.mac, is_infiniband: false });
        let kernel = FakeKernel::new((FIRST_NIC_BUS..).zip(nics).collect());
        let state = Mutex::new(State { arguments: vec!["ro".into()], ..State::default() });
        let system = Arc::new(Self { server, kernel, state });
        let host = Host::new(root, Arc::new(Shell(Arc::downgrade(&system))));
        system.kernel.install(&host);
        system.kernel.put("/usr/sbin/grubby", "");
        (system, host)
    }

    pub fn boot(self: &Arc<Self>, uptime: Uptime) -> Box<dyn Kernel> {
        self.kernel.boot();
        self.kernel.put(BOOT_ID, &uptime.boot_id);
        let (boot, mut state) = (uptime.boot, self.state.lock());
        self.kernel.put(COMMAND_LINE, state.arguments.join(" "));
        state.uptime = Some(uptime);
        Box::new(Booted { system: self.clone(), boot })
    }

    pub fn is_up(&self) -> bool {
        self.state.lock().uptime.as_ref().is_some_and(|uptime| !uptime.over.is_cancelled())
    }

    pub fn vf_changes(&self) -> Vec<VfChange> {
        self.state.lock().vf_changes.clone()
    }

    fn answer(&self, words: &[&str]) -> Option<Output> {
        match *words {
            ["grubby", "--info=DEFAULT"] => {
                return prints(format!("args=\"{}\"\n", self.state.lock().arguments.join(" ")));
            }
            ["grubby", "--update-kernel=DEFAULT", option] => {
                let argument = option.trim_start_matches("--args=");
                let arguments = &mut self.state.lock().arguments;
                arguments.retain(|it| it.split('=').next() != argument.split('=').next());
                arguments.push(argument.into());
            }
            ["systemd-run", .., script] if script.ends_with("systemctl reboot") => {
                // The agent ends its round even after the power has gone.
                if self.is_up() {
                    self.server.restart();
                }
            }
            _ => return self.kernel.answer(words),
        }
        prints("")
    }
}

/// Weak, because the system's kernel holds the host, which holds this.
struct Shell(Weak<System>);

impl Programs for Shell {
    fn run(&self, call: &Call) -> Result<Option<Output>> {
        let system = self.0.upgrade().context("the node is gone")?;
        Ok(system.answer(&call.words.iter().map(String::as_str).collect::<Vec<_>>()))
    }
}

/// The kernel of one boot, with its changes counted.
struct Booted {
    system: Arc<System>,
    boot: u64,
}

impl Kernel for Booted {
    fn store(&self, attribute: &str, value: &str) -> Result<()> {
        self.system.kernel.store(attribute, value)?;
        let is_count_of = |port: &usize| {
            attribute.ends_with(&format!("{}/sriov_numvfs", address(FIRST_NIC_BUS + *port as u32)))
        };
        if let Some(port) = (0..self.system.server.macs().len()).find(is_count_of) {
            let change = VfChange { boot: self.boot, port, count: value.parse()? };
            let changes = &mut self.system.state.lock().vf_changes;
            let last = changes.iter().rfind(|it| (it.boot, it.port) == (self.boot, port));
            if last.map_or(0, |last| last.count) != change.count {
                changes.push(change);
            }
        }
        Ok(())
    }

    fn change_link(&self, index: u32, change: &LinkChange) -> Result<()> {
        self.system.kernel.change_link(index, change)
    }

    fn vf_vlans(&self, _: u32) -> Result<BTreeMap<u32, u32>> {
        Ok(BTreeMap::new())
    }
}
