//! What a host's spec asks for, and what of that cannot be done.

use rackwright_bmc::{Address, BootMethod};
use rackwright_proto::hardware::v1::DiskHints;
use rackwright_proto::image::v1::ImageFormat;
use rackwright_proto::inventory::v1::{BootMode, CleaningMode, Image, InspectionMode};

use crate::record::HostRecord;

impl HostRecord {
    pub(super) fn has_bmc(&self) -> bool {
        self.spec
            .bmc
            .as_ref()
            .is_some_and(|bmc| !bmc.address.is_empty() || !bmc.credentials_name.is_empty())
    }

    pub(super) fn boot_mode(&self) -> BootMode {
        Some(self.spec.boot_mode())
            .filter(|mode| *mode != BootMode::Unspecified)
            .unwrap_or(BootMode::Uefi)
    }

    pub(super) fn wants_inspection(&self) -> bool {
        self.spec.inspection_mode() != InspectionMode::Disabled
    }

    pub(super) fn wants_cleaning(&self) -> bool {
        self.spec.cleaning_mode() != CleaningMode::Disabled
    }

    pub(super) fn wants_raid(&self) -> bool {
        self.spec.raid.as_ref().is_some_and(|raid| {
            raid.hardware.as_ref().is_some_and(|raid| !raid.volumes.is_empty())
                || raid.software.as_ref().is_some_and(|raid| !raid.volumes.is_empty())
        })
    }

    pub(super) fn image(&self) -> Option<&Image> {
        self.spec.image.as_ref().filter(|image| !image.url.is_empty())
    }

    pub(super) fn has_payload(&self) -> bool {
        self.image().is_some() || !self.spec.custom_deploy_method.is_empty()
    }

    pub(super) fn wants_provisioning(&self) -> bool {
        self.spec.online
            && self.has_payload()
            && !self.spec.externally_provisioned
            && !self.is_deleted()
    }

    /// A status that records no image is no reason to erase anything.
    pub(super) fn wants_deprovisioning(&self) -> bool {
        let installed = self.status.image.as_ref().filter(|image| !image.url.is_empty());
        let method = &self.status.custom_deploy_method;
        installed
            .is_some_and(|installed| self.image().is_none_or(|wanted| wanted.url != installed.url))
            || !method.is_empty() && *method != self.spec.custom_deploy_method
    }

    pub(super) fn runs_live_iso(&self) -> bool {
        self.status.image.as_ref().is_some_and(|image| image.format() == ImageFormat::LiveIso)
    }

    /// The name of the hardware profile, and its hints.
    pub(super) fn profile(&self) -> Result<(String, DiskHints), String> {
        let default = if self.address().to_lowercase().starts_with("libvirt:") {
            "libvirt"
        } else {
            "unknown"
        };
        let chosen = [&self.status.hardware_profile, &self.spec.hardware_profile]
            .into_iter()
            .find(|name| !name.is_empty());
        let name = chosen.map_or(default, String::as_str);
        let (device_name, hctl) = match name {
            "unknown" => ("/dev/sda", ""),
            "libvirt" => ("/dev/vda", ""),
            "openstack" => ("/dev/vdb", ""),
            "dell" => ("", "0:0:0:0"),
            "dell-raid" => ("", "0:2:0:0"),
            "empty" => ("", ""),
            _ => {
                return Err(format!(
                    "the hardware profile {name:?} is not one of unknown, libvirt, openstack, dell, dell-raid and empty"
                ));
            }
        };
        Ok((
            name.into(),
            DiskHints {
                device_name: device_name.into(),
                hctl: hctl.into(),
                ..DiskHints::default()
            },
        ))
    }

    pub(super) fn root_device_hints(&self) -> Option<DiskHints> {
        self.spec.root_device_hints.clone().or_else(|| Some(self.profile().ok()?.1))
    }

    pub(super) fn has_virtual_media(&self) -> bool {
        self.address()
            .parse::<Address>()
            .is_ok_and(|address| address.boot_method() == BootMethod::VirtualMedia)
    }

    /// Why nothing can be booted on this host from outside.
    pub(super) fn boot_obstacle(&self) -> Option<String> {
        let obstacle = if !self.has_virtual_media() {
            "network boot is not supported; the BMC address needs a virtual media scheme, such as redfish-virtualmedia://"
        } else if self.boot_mode() != BootMode::Uefi {
            "only bootMode UEFI is supported"
        } else if self.spec.disable_power_off {
            "booting from virtual media needs a power cycle, which disablePowerOff forbids"
        } else {
            return None;
        };
        Some(obstacle.into())
    }

    pub(super) fn agent_obstacle(&self) -> Option<String> {
        let foreign = !matches!(self.spec.architecture.as_str(), "" | "x86_64");
        self.boot_obstacle().or_else(|| {
            foreign.then(|| format!("there is no agent for {}", self.spec.architecture))
        })
    }

    /// Why no disk may be written or erased.
    pub(super) fn disk_obstacle(&self) -> Option<String> {
        if self.spec.externally_provisioned {
            return Some("no disk is touched while externallyProvisioned is set".into());
        }
        let unreadable = &self.spec.unreadable_settings;
        (!unreadable.is_empty()).then(|| {
            format!("no disk is touched until this is corrected: {}", unreadable.join("; "))
        })
    }

    pub(super) fn provisioning_obstacle(&self) -> Option<String> {
        if !self.inbox.violations.is_empty() {
            return Some(format!("the spec is invalid: {}", self.inbox.violations.join("; ")));
        }
        if !self.spec.custom_deploy_method.is_empty() {
            return Some("customDeploy is not supported".into());
        }
        self.wants_raid().then(|| RAID_UNSUPPORTED.into()).or_else(|| self.disk_obstacle())
    }
}

pub const RAID_UNSUPPORTED: &str =
    "building RAID volumes is not supported; remove them from spec.raid";
