//! What the agent must remember across its own restarts and the node's.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::devlink::Mode;
use super::host::Host;

const FILE: &str = "/var/lib/rackwright/node.json";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Journal {
    /// The last boot in which the agent ran. Empty if it never has.
    pub boot_id: String,
    pub change_id: String,
    /// The settings that count before the service has answered.
    pub systemd_mode: bool,
    pub virtual_nics: bool,
    pub course: Course,
    /// The addresses and names of the NICs in the last report.
    pub reported_nics: Option<Vec<String>>,
    /// The last restart that was ordered, and the last that is over.
    pub restart_id: String,
    pub restarted_id: String,
    /// The last that was ordered may not have begun. Asking again within the same boot does no harm.
    pub owes_restart: bool,
    /// How each physical function was before it was first configured.
    pub originals: BTreeMap<String, Original>,
    /// Physical functions whose configuration has begun and not ended.
    pub unfinished: BTreeSet<String>,
    /// The MACs of an OpenStack guest's NICs, by PCI address.
    pub virtual_macs: BTreeMap<String, String>,
}

/// What has been tried for one layout. The next layout starts afresh.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Course {
    pub layout_id: String,
    pub staged: Option<Staged>,
    pub failure: Option<Failure>,
    /// The kernel had no address space for the virtual functions.
    pub lacks_pci_space: bool,
    /// The argument that cures that has been staged.
    pub staged_pci_space: bool,
    /// It has had its reboot, even if that helped at first.
    pub has_rebooted: bool,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Staged {
    pub permit_id: String,
    pub reason: String,
    /// The node has booted since.
    pub rebooted: bool,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Failure {
    pub message: String,
    /// It cost a drain or a reboot, so this layout gets no other.
    pub disrupted: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Original {
    pub mtu: u32,
    pub mode: Mode,
}

impl Journal {
    pub fn load(host: &Host) -> Result<Self> {
        Ok(host.read_json(FILE)?.unwrap_or_default())
    }

    pub fn save(&self, host: &Host) -> Result<()> {
        host.write_json(FILE, self).map(drop)
    }

    /// Tells whether the node has booted since the agent last ran.
    pub fn note_boot(&mut self, boot_id: &str) -> bool {
        let has_rebooted = !self.boot_id.is_empty() && self.boot_id != boot_id;
        self.boot_id = boot_id.into();
        if has_rebooted {
            self.restarted_id.clone_from(&self.restart_id);
            self.owes_restart = false;
            if let Some(staged) = &mut self.course.staged {
                (staged.rebooted, self.course.has_rebooted) = (true, true);
            }
        }
        has_rebooted
    }

    pub fn note_layout(&mut self, layout_id: &str) {
        if self.course.layout_id != layout_id {
            self.course = Course { layout_id: layout_id.into(), ..Course::default() };
        }
    }

    pub fn note_change(&mut self) {
        self.change_id = uuid::Uuid::new_v4().to_string();
    }
}
