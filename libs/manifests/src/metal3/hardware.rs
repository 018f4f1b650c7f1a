//! HardwareData, and the inventory that it shares with a host's status.

use kube::CustomResource;
use rackwright_proto::hardware::v1::DiskType;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Word;
use crate::schema::{Int, checked, custom_resource, is_default};

pub(super) const MAC_PATTERN: &str = "[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}";
pub(super) const MAX_VLAN_ID: i32 = 4094;

custom_resource!(
    HardwareData,
    "The inventory of the BareMetalHost of the same name.",
    HardwareDataSpec
);
checked!(Hardware);

/// The inventory of a host.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, CustomResource, JsonSchema)]
#[serde(remote = "Self", default, rename_all = "camelCase")]
#[kube(group = "metal3.io", version = "v1alpha1", kind = "HardwareData", namespaced)]
#[kube(plural = "hardwaredata", shortname = "hd")]
#[kube(schema = "manual", derive = "Default", derive = "PartialEq")]
#[kube(printcolumn(
    name = "Age",
    type_ = "date",
    json_path = ".metadata.creationTimestamp",
    description = "How long ago it was created"
))]
pub struct HardwareDataSpec {
    /// What inspection found, or what is supplied in its place.
    #[serde(skip_serializing_if = "is_default")]
    pub hardware: Option<Hardware>,
}

/// What is in a host.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Hardware {
    /// Who made the system.
    #[serde(skip_serializing_if = "is_default")]
    pub system_vendor: SystemVendor,
    /// Its firmware.
    #[serde(skip_serializing_if = "is_default")]
    pub firmware: SystemFirmware,
    /// Installed memory.
    #[serde(skip_serializing_if = "is_default")]
    pub ram_mebibytes: Int,
    /// The processors, taken together.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu: Cpu,
    /// Network ports. A port with several addresses appears once for each.
    #[serde(skip_serializing_if = "is_default")]
    pub nics: Vec<Nic>,
    /// Disks.
    #[serde(skip_serializing_if = "is_default")]
    pub storage: Vec<Disk>,
    /// The name that the network gave the host.
    #[serde(skip_serializing_if = "is_default")]
    pub hostname: String,
}

/// The make of a system.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SystemVendor {
    /// Its maker.
    #[serde(skip_serializing_if = "is_default")]
    pub manufacturer: String,
    /// Its model.
    #[serde(skip_serializing_if = "is_default")]
    pub product_name: String,
    /// Its serial number.
    #[serde(skip_serializing_if = "is_default")]
    pub serial_number: String,
}

/// The firmware of a system.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SystemFirmware {
    /// The BIOS or UEFI firmware.
    #[serde(skip_serializing_if = "is_default")]
    pub bios: Bios,
}

/// BIOS or UEFI firmware.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Bios {
    /// Who wrote it.
    #[serde(skip_serializing_if = "is_default")]
    pub vendor: String,
    /// Its version, as the vendor spells it.
    #[serde(skip_serializing_if = "is_default")]
    pub version: String,
    /// Its release date, as the vendor spells it.
    #[serde(skip_serializing_if = "is_default")]
    pub date: String,
}

/// The processors of a host.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Cpu {
    /// Such as "x86_64" or "aarch64".
    #[serde(skip_serializing_if = "is_default")]
    pub arch: String,
    /// The model name of the first processor.
    #[serde(skip_serializing_if = "is_default")]
    pub model: String,
    /// The highest clock rate.
    #[serde(skip_serializing_if = "is_default")]
    pub clock_megahertz: f64,
    /// Feature flags.
    #[serde(skip_serializing_if = "is_default")]
    pub flags: Vec<String>,
    /// Hardware threads in all sockets.
    #[serde(skip_serializing_if = "is_default")]
    pub count: Int,
}

/// A network port.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Nic {
    /// The kernel's name for it, or the BMC's.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// PCI vendor and product IDs, joined by a space.
    #[serde(skip_serializing_if = "is_default")]
    pub model: String,
    /// Its hardware address.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(pattern(MAC_PATTERN))]
    pub mac: String,
    /// One IPv4 or IPv6 address.
    #[serde(skip_serializing_if = "is_default")]
    pub ip: String,
    /// Link speed.
    #[serde(skip_serializing_if = "is_default")]
    pub speed_gbps: Int,
    /// VLANs available on the port.
    #[serde(skip_serializing_if = "is_default")]
    pub vlans: Vec<Vlan>,
    /// The untagged VLAN.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = MAX_VLAN_ID))]
    pub vlan_id: i32,
    /// Whether the host boots from this port.
    #[serde(skip_serializing_if = "is_default")]
    pub pxe: bool,
    /// Such as "0000:3b:00.0".
    #[serde(skip_serializing_if = "is_default")]
    pub pci_address: String,
    /// The switch at the other end.
    #[serde(skip_serializing_if = "is_default")]
    pub lldp: Lldp,
}

/// A VLAN.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Vlan {
    /// Its number.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0, max = MAX_VLAN_ID))]
    pub id: i32,
    /// The switch's name for it.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
}

/// A switch port, as announced by LLDP.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Lldp {
    /// The switch's chassis ID.
    #[serde(rename = "switchID", skip_serializing_if = "is_default")]
    pub switch_id: String,
    /// The port on that switch.
    #[serde(rename = "portID", skip_serializing_if = "is_default")]
    pub port_id: String,
    /// The switch's name.
    #[serde(skip_serializing_if = "is_default")]
    pub switch_system_name: String,
}

/// A disk.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Disk {
    /// Its by-path link if it has one, else its device. From a BMC, the drive's name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    /// Its device and its by-path link.
    #[serde(skip_serializing_if = "is_default")]
    pub alternate_names: Vec<String>,
    /// Whether it spins.
    #[serde(skip_serializing_if = "is_default")]
    pub rotational: bool,
    /// Its technology.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub type_: Word<DiskType>,
    /// Its capacity.
    #[serde(skip_serializing_if = "is_default")]
    pub size_bytes: i64,
    /// Its maker.
    #[serde(skip_serializing_if = "is_default")]
    pub vendor: String,
    /// Its model.
    #[serde(skip_serializing_if = "is_default")]
    pub model: String,
    /// Its serial number.
    #[serde(skip_serializing_if = "is_default")]
    pub serial_number: String,
    /// Its world wide name.
    #[serde(skip_serializing_if = "is_default")]
    pub wwn: String,
    /// The vendor's extension of that name.
    #[serde(skip_serializing_if = "is_default")]
    pub wwn_vendor_extension: String,
    /// The name and its extension together.
    #[serde(skip_serializing_if = "is_default")]
    pub wwn_with_extension: String,
    /// Its SCSI address, as host:channel:target:lun.
    #[serde(skip_serializing_if = "is_default")]
    pub hctl: String,
}
