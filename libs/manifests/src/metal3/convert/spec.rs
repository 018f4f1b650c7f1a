//! The spec of a host, apart from what its annotations say.

use rackwright_proto::hardware::v1::{self as hardware, DiskHints};
use rackwright_proto::inventory::v1 as api;

use super::{each, fit, non_default, tidy_mac};
use crate::kubernetes::ObjectReference;
use crate::metal3::{
    BareMetalHostSpec, Bmc, CustomDeploy, HardwareRaidVolume, Image, Raid, RootDeviceHints,
    SoftwareRaidVolume,
};
use crate::schema::Int;
use crate::{Spelling, Word};

impl From<&BareMetalHostSpec> for api::HostSpec {
    fn from(spec: &BareMetalHostSpec) -> Self {
        Self {
            online: spec.online,
            hardware_profile: spec.hardware_profile.clone(),
            preprovisioning_network_data_name: spec.preprovisioning_network_data_name.clone(),
            externally_provisioned: spec.externally_provisioned,
            disable_power_off: spec.disable_power_off,
            architecture: spec.architecture.clone(),
            description: spec.description.clone(),
            bmc: non_default((&spec.bmc).into()),
            boot_mac_address: tidy_mac(&spec.boot_mac_address),
            boot_mode: spec.boot_mode.number(),
            cleaning_mode: spec.automated_cleaning_mode.number(),
            inspection_mode: spec.inspection_mode.number(),
            image: spec.image.as_ref().map(Into::into),
            root_device_hints: spec.root_device_hints.as_ref().map(Into::into),
            user_data: spec.user_data.as_ref().map(Into::into),
            network_data: spec.network_data.as_ref().map(Into::into),
            meta_data: spec.meta_data.as_ref().map(Into::into),
            raid: spec.raid.as_ref().map(Into::into),
            custom_deploy_method: spec.custom_deploy.method.clone(),
            consumer: spec.consumer_ref.as_ref().map(Into::into),
            unreadable_settings: unreadable(spec),
            ..Self::default()
        }
    }
}

impl From<&api::HostSpec> for BareMetalHostSpec {
    fn from(spec: &api::HostSpec) -> Self {
        Self {
            online: spec.online,
            hardware_profile: spec.hardware_profile.clone(),
            preprovisioning_network_data_name: spec.preprovisioning_network_data_name.clone(),
            externally_provisioned: spec.externally_provisioned,
            disable_power_off: spec.disable_power_off,
            architecture: spec.architecture.clone(),
            description: spec.description.clone(),
            bmc: spec.bmc.as_ref().map(Into::into).unwrap_or_default(),
            boot_mac_address: tidy_mac(&spec.boot_mac_address),
            boot_mode: spec.boot_mode().into(),
            automated_cleaning_mode: spec.cleaning_mode().into(),
            inspection_mode: spec.inspection_mode().into(),
            image: spec.image.as_ref().map(Into::into),
            root_device_hints: spec.root_device_hints.as_ref().map(Into::into),
            user_data: spec.user_data.as_ref().map(Into::into),
            network_data: spec.network_data.as_ref().map(Into::into),
            meta_data: spec.meta_data.as_ref().map(Into::into),
            raid: spec.raid.as_ref().map(Into::into),
            custom_deploy: CustomDeploy { method: spec.custom_deploy_method.clone() },
            consumer_ref: spec.consumer.as_ref().map(Into::into),
            firmware: None,
            taints: Vec::new(),
        }
    }
}

/// What the API cannot carry, such as a word from a newer CRD. Taking the default in its place could
/// clean a disk that was to be left alone.
fn unreadable(spec: &BareMetalHostSpec) -> Vec<String> {
    fn unknown<E: Spelling + Default>(field: &str, word: &Word<E>) -> Option<String> {
        word.known().is_none().then(|| format!("spec.{field}: {word:?} is not a known value"))
    }
    let image = spec.image.as_ref();
    let causes = [
        unknown("bootMode", &spec.boot_mode),
        unknown("automatedCleaningMode", &spec.automated_cleaning_mode),
        unknown("inspectionMode", &spec.inspection_mode),
        image.and_then(|image| unknown("image.checksumType", &image.checksum_type)),
        image.and_then(|image| unknown("image.format", &image.format)),
        spec.firmware_objection().map(|cause| format!("spec.firmware: {cause}")),
    ];
    causes.into_iter().flatten().collect()
}

/// In a spec, 0 means "any" or "all", so a number that is too large must not turn into it.
fn saturate(number: impl TryInto<Int>) -> Int {
    number.try_into().unwrap_or(Int::MAX)
}

impl From<&Bmc> for api::Bmc {
    fn from(bmc: &Bmc) -> Self {
        Self {
            address: bmc.address.clone(),
            credentials_name: bmc.credentials_name.clone(),
            disable_certificate_verification: bmc.disable_certificate_verification,
            ..Self::default()
        }
    }
}

impl From<&api::Bmc> for Bmc {
    fn from(bmc: &api::Bmc) -> Self {
        Self {
            address: bmc.address.clone(),
            credentials_name: bmc.credentials_name.clone(),
            disable_certificate_verification: bmc.disable_certificate_verification,
        }
    }
}

impl From<&Image> for api::Image {
    fn from(image: &Image) -> Self {
        Self {
            url: image.url.clone(),
            checksum: image.checksum.clone(),
            oci_auth_secret_name: image.oci_auth_secret_name.clone(),
            checksum_type: image.checksum_type.number(),
            format: image.format.number(),
        }
    }
}

impl From<&api::Image> for Image {
    fn from(image: &api::Image) -> Self {
        Self {
            url: image.url.clone(),
            checksum: image.checksum.clone(),
            oci_auth_secret_name: image.oci_auth_secret_name.clone(),
            checksum_type: image.checksum_type().into(),
            format: image.format().into(),
        }
    }
}

impl From<&RootDeviceHints> for DiskHints {
    fn from(hints: &RootDeviceHints) -> Self {
        Self {
            device_name: hints.device_name.clone(),
            hctl: hints.hctl.clone(),
            model: hints.model.clone(),
            vendor: hints.vendor.clone(),
            serial_number: hints.serial_number.clone(),
            wwn: hints.wwn.clone(),
            wwn_with_extension: hints.wwn_with_extension.clone(),
            wwn_vendor_extension: hints.wwn_vendor_extension.clone(),
            rotational: hints.rotational,
            min_size_gibibytes: fit(hints.min_size_gigabytes),
        }
    }
}

impl From<&DiskHints> for RootDeviceHints {
    fn from(hints: &DiskHints) -> Self {
        Self {
            device_name: hints.device_name.clone(),
            hctl: hints.hctl.clone(),
            model: hints.model.clone(),
            vendor: hints.vendor.clone(),
            serial_number: hints.serial_number.clone(),
            wwn: hints.wwn.clone(),
            wwn_with_extension: hints.wwn_with_extension.clone(),
            wwn_vendor_extension: hints.wwn_vendor_extension.clone(),
            rotational: hints.rotational,
            min_size_gigabytes: saturate(hints.min_size_gibibytes),
        }
    }
}

impl From<&Raid> for hardware::Raid {
    fn from(raid: &Raid) -> Self {
        Self {
            hardware: raid
                .hardware_volumes
                .as_ref()
                .map(|volumes| hardware::HardwareRaid { volumes: each(volumes) }),
            software: raid
                .software_volumes
                .as_ref()
                .map(|volumes| hardware::SoftwareRaid { volumes: each(volumes) }),
        }
    }
}

impl From<&hardware::Raid> for Raid {
    fn from(raid: &hardware::Raid) -> Self {
        Self {
            hardware_volumes: raid.hardware.as_ref().map(|hardware| each(&hardware.volumes)),
            software_volumes: raid.software.as_ref().map(|software| each(&software.volumes)),
        }
    }
}

impl From<&HardwareRaidVolume> for hardware::HardwareRaidVolume {
    fn from(volume: &HardwareRaidVolume) -> Self {
        Self {
            name: volume.name.clone(),
            level: volume.level.clone(),
            rotational: volume.rotational,
            controller: volume.controller.clone(),
            physical_disks: volume.physical_disks.clone(),
            size_gibibytes: volume.size_gibibytes.map(fit),
            number_of_physical_disks: volume.number_of_physical_disks.map(fit),
        }
    }
}

impl From<&hardware::HardwareRaidVolume> for HardwareRaidVolume {
    fn from(volume: &hardware::HardwareRaidVolume) -> Self {
        Self {
            name: volume.name.clone(),
            level: volume.level.clone(),
            rotational: volume.rotational,
            controller: volume.controller.clone(),
            physical_disks: volume.physical_disks.clone(),
            size_gibibytes: volume.size_gibibytes.map(saturate),
            number_of_physical_disks: volume.number_of_physical_disks.map(saturate),
        }
    }
}

impl From<&SoftwareRaidVolume> for hardware::SoftwareRaidVolume {
    fn from(volume: &SoftwareRaidVolume) -> Self {
        Self {
            level: volume.level.clone(),
            size_gibibytes: volume.size_gibibytes.map(fit),
            physical_disks: each(&volume.physical_disks),
        }
    }
}

impl From<&hardware::SoftwareRaidVolume> for SoftwareRaidVolume {
    fn from(volume: &hardware::SoftwareRaidVolume) -> Self {
        Self {
            level: volume.level.clone(),
            size_gibibytes: volume.size_gibibytes.map(saturate),
            physical_disks: each(&volume.physical_disks),
        }
    }
}

impl From<&ObjectReference> for api::Consumer {
    fn from(consumer: &ObjectReference) -> Self {
        Self {
            api_version: consumer.api_version.clone(),
            kind: consumer.kind.clone(),
            namespace: consumer.namespace.clone(),
            name: consumer.name.clone(),
            uid: consumer.uid.clone(),
        }
    }
}

impl From<&api::Consumer> for ObjectReference {
    fn from(consumer: &api::Consumer) -> Self {
        Self {
            api_version: consumer.api_version.clone(),
            kind: consumer.kind.clone(),
            namespace: consumer.namespace.clone(),
            name: consumer.name.clone(),
            uid: consumer.uid.clone(),
            ..Self::default()
        }
    }
}
