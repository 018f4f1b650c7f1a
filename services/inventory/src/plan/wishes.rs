//! What a host's spec asks for, and what of that cannot be done.

use rackwright_bmc::BootMethod;
use rackwright_proto::hardware::v1::{CleaningRules, DiskHints, EraseMethod};
use rackwright_proto::image::v1::{ImageFormat, Ramdisk};
use rackwright_proto::inventory::v1::{BootMode, CleaningMode, Image, InspectionMode};
use rackwright_store::Proto;

use crate::record::{HostRecord, Payload};

const X86_64: &str = "x86_64";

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

    /// The mode that the host was installed in, or is being worked on in.
    pub(super) fn boot_mode_in_effect(&self) -> BootMode {
        Some(self.status.boot_mode())
            .filter(|mode| *mode != BootMode::Unspecified)
            .unwrap_or_else(|| self.boot_mode())
    }

    pub(super) fn boots_legacy(&self) -> bool {
        self.boot_mode_in_effect() == BootMode::Legacy
    }

    pub(super) fn wants_inspection(&self) -> bool {
        self.spec.inspection_mode() != InspectionMode::Disabled
    }

    pub(super) fn wants_cleaning(&self) -> bool {
        self.spec.cleaning_mode() != CleaningMode::Disabled
    }

    pub(super) fn erase_method(&self) -> EraseMethod {
        self.spec.cleaning.as_ref().map(CleaningRules::erase).unwrap_or_default()
    }

    /// A warning, if the spec both asks for an erase and forbids it.
    pub(super) fn ignored_erase(&self) -> Option<String> {
        (self.erase_method() != EraseMethod::Unspecified && !self.wants_cleaning()).then(|| {
            "rackwright.io/erase is ignored: no disk is erased while automatedCleaningMode is disabled".into()
        })
    }

    pub(super) fn spared_disks(&self) -> &[DiskHints] {
        self.spec.cleaning.as_ref().map_or(&[], |rules| &rules.spared_disks)
    }

    pub(super) fn payload(&self) -> Payload {
        Payload {
            image: Proto(self.image().cloned().unwrap_or_default()),
            custom_method: self.spec.custom_deploy_method.clone(),
        }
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

    pub(super) fn boot_method(&self) -> BootMethod {
        self.bound_address().map_or(BootMethod::VirtualMedia, |address| address.boot_method())
    }

    pub(super) fn ramdisk(&self) -> Option<&Ramdisk> {
        self.spec.agent_image.as_ref()?.ramdisk.as_ref()
    }

    /// As the spec has it, or else as the machine was found to be.
    pub(super) fn architecture(&self) -> &str {
        if !self.spec.architecture.is_empty() {
            return &self.spec.architecture;
        }
        let inspected = self.status.hardware.as_ref().and_then(|it| it.cpu.as_ref());
        let found = inspected.map(|cpu| cpu.arch.as_str()).into_iter();
        found.chain([self.work.architecture.as_str()]).find(|it| !it.is_empty()).unwrap_or(X86_64)
    }

    /// Why nothing can be booted on this host from outside.
    pub(super) fn boot_obstacle(&self) -> Option<String> {
        self.boot_obstacle_in(self.boot_mode_in_effect())
    }

    pub(super) fn boot_obstacle_in(&self, mode: BootMode) -> Option<String> {
        let obstacle = match mode {
            BootMode::Legacy if self.boot_method() == BootMethod::UefiHttp => {
                "bootMode legacy does not go with a redfish-uefihttp address"
            }
            BootMode::Legacy if self.architecture() != X86_64 => {
                "bootMode legacy is for x86_64 only"
            }
            _ => return None,
        };
        Some(obstacle.into())
    }

    pub(super) fn agent_obstacle(&self) -> Option<String> {
        let architecture = self.architecture();
        self.boot_obstacle().or_else(|| {
            (!matches!(architecture, X86_64 | "aarch64")).then(|| {
                format!("there is no agent for {architecture}, only for x86_64 and aarch64")
            })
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

    pub(super) fn invalidity(&self) -> Option<String> {
        let violations = &self.inbox.violations;
        (!violations.is_empty()).then(|| format!("the spec is invalid: {}", violations.join("; ")))
    }

    pub(super) fn provisioning_obstacle(&self) -> Option<String> {
        let is_live = self.image().is_some_and(|image| image.format() == ImageFormat::LiveIso);
        if is_live && !self.spec.custom_deploy_method.is_empty() {
            return Some("customDeploy cannot be given a live ISO".into());
        }
        self.invalidity().or_else(|| self.raid_obstacle()).or_else(|| self.disk_obstacle())
    }
}
