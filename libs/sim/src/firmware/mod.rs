//! A server's firmware: its versions, its BIOS settings, and how both change.

mod attributes;
mod controller;
mod flash;
mod image;
mod self_test;
mod settings;

use serde_json::Value;

pub use self::attributes::BIOS_PASSWORD_HASH;
pub(crate) use self::attributes::Catalog;
pub(crate) use self::controller::Controller;
pub(crate) use self::flash::{Source, Update};
pub(crate) use self::image::{Image, ImageReader};
pub(crate) use self::self_test::self_test;
pub(crate) use self::settings::Settings;
use crate::Server;
use crate::named::named_enum;

/// The `Id` of the one network adapter, which has all of a server's ports.
pub const NETWORK_ADAPTER: &str = "NIC.Slot.1";

named_enum! {
    /// A part that has firmware.
    Component as "component" {
        Bios = "bios",
        Bmc = "bmc",
        Nic = "nic",
    }
}

impl Component {
    /// What it runs until it is first updated.
    pub fn factory_version(self) -> &'static str {
        match self {
            Self::Bios => "1.0.0",
            Self::Bmc => "2.10.0",
            Self::Nic => "20.5.13",
        }
    }

    /// Its `Id` in the firmware inventory.
    pub(crate) fn inventory_id(self) -> &'static str {
        match self {
            Self::Bios => "BIOS",
            Self::Bmc => "BMC",
            Self::Nic => NETWORK_ADAPTER,
        }
    }
}

/// What is in a server's flash chips. Empty while all is as it left the factory.
#[derive(Default)]
pub(crate) struct Versions {
    running: Vec<(Component, String)>,
    /// Written, and waiting for the server or the BMC to start anew.
    staged: Vec<(Component, String)>,
}

impl Versions {
    pub fn running(&self, component: Component) -> &str {
        let updated = self.running.iter().find(|(own, _)| *own == component);
        updated.map_or(component.factory_version(), |(_, version)| version)
    }

    fn stage(&mut self, component: Component, version: String) {
        replace(&mut self.staged, component, version);
    }

    fn is_staged(&self, component: Component) -> bool {
        self.staged.iter().any(|(own, _)| *own == component)
    }

    fn activate(&mut self, component: Component) {
        for (_, version) in self.staged.extract_if(.., |(own, _)| *own == component) {
            replace(&mut self.running, component, version);
        }
    }
}

fn replace(versions: &mut Vec<(Component, String)>, component: Component, version: String) {
    versions.retain(|(own, _)| *own != component);
    versions.push((component, version));
}

impl Server {
    /// The version that a part runs, whatever is staged for it.
    pub fn firmware_version(&self, component: Component) -> String {
        self.state().versions.running(component).into()
    }

    /// Has a part run `version` at once. This counts as no flash.
    pub fn set_firmware_version(&self, component: Component, version: &str) {
        replace(&mut self.state().versions.running, component, version.into());
    }

    /// The value in effect of a BIOS setting, or null if there is no such setting.
    pub fn bios_setting(&self, name: &str) -> Value {
        let changed = self.state().settings.changed.get(name).cloned();
        changed.or_else(|| self.site().bios.defaults.get(name).cloned()).unwrap_or_default()
    }

    /// Changes a BIOS setting at once and unchecked, as somebody at the console would.
    pub fn set_bios_setting(&self, name: &str, value: impl Into<Value>) {
        self.state().settings.changed.insert(name.into(), value.into());
    }

    /// The bodies of the latest 16 PATCHes of its BIOS settings, refused ones too, oldest first.
    pub fn bios_patches(&self) -> Vec<Value> {
        self.state().settings.patches.iter().cloned().collect()
    }
}
