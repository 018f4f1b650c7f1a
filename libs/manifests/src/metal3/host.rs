//! BareMetalHost and its spec.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use rackwright_proto::image::v1::{ChecksumType, ImageFormat};
use rackwright_proto::inventory::v1::{BootMode, CleaningMode, InspectionMode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hardware::MAC_PATTERN;
use super::{BareMetalHostStatus, Raid};
use crate::Word;
use crate::kubernetes::{ObjectReference, SecretReference};
use crate::schema::{Int, custom_resource, is_default};

custom_resource!(BareMetalHost, "A server behind a BMC.", BareMetalHostSpec, BareMetalHostStatus);

/// What is wanted of a host.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(group = "metal3.io", version = "v1alpha1", kind = "BareMetalHost", namespaced)]
#[kube(status = "BareMetalHostStatus", shortname = "bmh", shortname = "bmhost")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.operationalStatus",
        description = "How it is doing",
        priority = "1"
    ),
    printcolumn(
        name = "State",
        type_ = "string",
        json_path = ".status.provisioning.state",
        description = "Where it is in its life"
    ),
    printcolumn(
        name = "Consumer",
        type_ = "string",
        json_path = ".spec.consumerRef.name",
        description = "Who has claimed it"
    ),
    printcolumn(
        name = "BMC",
        type_ = "string",
        json_path = ".spec.bmc.address",
        description = "Where its BMC is",
        priority = "1"
    ),
    printcolumn(
        name = "Online",
        type_ = "string",
        json_path = ".spec.online",
        description = "Whether it should be powered on"
    ),
    printcolumn(
        name = "Error",
        type_ = "string",
        json_path = ".status.errorType",
        description = "What failed last"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp",
        description = "How long ago it was created"
    )
)]
#[allow(clippy::duplicated_attributes, reason = "columns share a type and a priority")]
pub struct BareMetalHostSpec {
    /// Whether it should be powered on. Provisioning starts only while this is true.
    pub online: bool,
    /// How to reach it. Without this the host is unmanaged.
    #[serde(skip_serializing_if = "is_default")]
    pub bmc: Bmc,
    /// A MAC that the machine must have. It cannot change once it is set.
    #[serde(rename = "bootMACAddress", skip_serializing_if = "is_default")]
    #[schemars(pattern(MAC_PATTERN))]
    pub boot_mac_address: String,
    /// How it boots; UEFI unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub boot_mode: Word<BootMode>,
    /// Its operating system. Removing it, or changing its URL, deprovisions the host.
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<Image>,
    /// A deployment step of the agent, in place of an image.
    #[serde(skip_serializing_if = "is_default")]
    pub custom_deploy: CustomDeploy,
    /// Selects the disk for the image. Without this, the hardware profile does.
    #[serde(skip_serializing_if = "is_default")]
    pub root_device_hints: Option<RootDeviceHints>,
    /// Names a set of default hints: unknown, libvirt, openstack, dell, dell-raid or empty.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware_profile: String,
    /// Whether partition tables and signatures are erased on all disks, before and after use.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-server-default" = "metadata"))]
    pub automated_cleaning_mode: Word<CleaningMode>,
    /// User data for the config drive, under the key "userData" or "value".
    #[serde(skip_serializing_if = "is_default")]
    pub user_data: Option<SecretReference>,
    /// Network data for the config drive, under the key "networkData" or "value".
    #[serde(skip_serializing_if = "is_default")]
    pub network_data: Option<SecretReference>,
    /// More metadata for the config drive, under the key "metaData" or "value".
    #[serde(skip_serializing_if = "is_default")]
    pub meta_data: Option<SecretReference>,
    /// A Secret with network data for the agent. Also the default for the config drive.
    #[serde(skip_serializing_if = "is_default")]
    pub preprovisioning_network_data_name: String,
    /// Whether it is inspected; it is unless this says "disabled".
    #[serde(skip_serializing_if = "is_default")]
    pub inspection_mode: Word<InspectionMode>,
    /// Somebody else installed it: only its power is managed.
    #[serde(skip_serializing_if = "is_default")]
    pub externally_provisioned: bool,
    /// It is never powered off; a restart takes the place of each power cycle.
    #[serde(skip_serializing_if = "is_default")]
    pub disable_power_off: bool,
    /// The RAID layout.
    #[serde(skip_serializing_if = "is_default")]
    pub raid: Option<Raid>,
    /// BIOS settings in a form that is no longer supported. Refused on a host with a BMC.
    #[serde(skip_serializing_if = "is_default")]
    pub firmware: Option<Firmware>,
    /// Its CPU architecture, such as "x86_64".
    #[serde(skip_serializing_if = "is_default")]
    pub architecture: String,
    /// Who has claimed it.
    #[serde(skip_serializing_if = "is_default")]
    pub consumer_ref: Option<ObjectReference>,
    /// Free text.
    #[serde(skip_serializing_if = "is_default")]
    pub description: String,
    /// For whoever makes a Node of the host. Rackwright does not read them.
    #[serde(skip_serializing_if = "is_default")]
    pub taints: Vec<Taint>,
}

/// How to reach a BMC.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Bmc {
    /// Such as "redfish-virtualmedia://192.0.2.10/redfish/v1/Systems/1".
    pub address: String,
    /// A Secret in the host's namespace, with the keys "username" and "password".
    pub credentials_name: String,
    /// Accepts any TLS certificate.
    #[serde(skip_serializing_if = "is_default")]
    pub disable_certificate_verification: bool,
}

/// An operating system image.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Image {
    /// Where it is.
    pub url: String,
    /// A digest in hex, or the URL of a file that lists it. Not used for a live ISO.
    #[serde(skip_serializing_if = "is_default")]
    pub checksum: String,
    /// The algorithm of the digest. Unless set, its length tells.
    #[serde(skip_serializing_if = "is_default")]
    pub checksum_type: Word<ChecksumType>,
    /// What the file holds. A live ISO is booted as it is, and never written to a disk.
    #[serde(skip_serializing_if = "is_default")]
    pub format: Word<ImageFormat>,
    /// A Secret with registry credentials, for an oci URL.
    #[serde(skip_serializing_if = "is_default")]
    pub oci_auth_secret_name: String,
}

/// A deployment step of the agent.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CustomDeploy {
    /// Its name.
    pub method: String,
}

/// Selects a disk. Every field that is set must match.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RootDeviceHints {
    /// Equals the device, or its link under /dev/disk/by-path.
    #[serde(skip_serializing_if = "is_default")]
    pub device_name: String,
    /// Equals the SCSI address, as host:channel:target:lun.
    #[serde(skip_serializing_if = "is_default")]
    pub hctl: String,
    /// Is part of the model.
    #[serde(skip_serializing_if = "is_default")]
    pub model: String,
    /// Is part of the vendor.
    #[serde(skip_serializing_if = "is_default")]
    pub vendor: String,
    /// Equals the serial number.
    #[serde(skip_serializing_if = "is_default")]
    pub serial_number: String,
    /// The least capacity, in GiB.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub min_size_gigabytes: Int,
    /// Equals the world wide name.
    #[serde(skip_serializing_if = "is_default")]
    pub wwn: String,
    /// Equals the world wide name with its extension.
    #[serde(skip_serializing_if = "is_default")]
    pub wwn_with_extension: String,
    /// Equals the extension of the world wide name.
    #[serde(skip_serializing_if = "is_default")]
    pub wwn_vendor_extension: String,
    /// Whether the disk must spin, or must not.
    #[serde(skip_serializing_if = "is_default")]
    pub rotational: Option<bool>,
}

/// BIOS settings in a form that is no longer supported.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Firmware {
    /// Whether a core runs several threads.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = [true, false]))]
    pub simultaneous_multithreading_enabled: Option<bool>,
    /// Whether devices may offer virtual functions.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = [true, false]))]
    pub sriov_enabled: Option<bool>,
    /// Whether the processors may run virtual machines.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("enum" = [true, false]))]
    pub virtualization_enabled: Option<bool>,
}

/// Keeps pods off a Node.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Taint {
    /// What a pod must tolerate.
    pub key: String,
    /// Goes with the key.
    #[serde(skip_serializing_if = "is_default")]
    pub value: String,
    /// What happens to other pods, such as "NoSchedule".
    pub effect: String,
    /// When it was added.
    #[serde(skip_serializing_if = "is_default")]
    pub time_added: Option<Time>,
}

impl BareMetalHostSpec {
    /// Why `firmware`, which the API has no field for, cannot be ignored.
    pub(super) fn firmware_objection(&self) -> Option<&'static str> {
        (self.firmware.is_some() && !self.bmc.address.is_empty())
            .then_some("is no longer supported by any type of BMC")
    }
}
