//! The RAID layout of a BareMetalHost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RootDeviceHints;
use crate::schema::{Int, is_default};

/// A RAID layout. Only one of its lists may have entries.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Raid {
    /// Absent or null keeps the controllers' volumes; an empty list deletes them.
    #[serde(rename = "hardwareRAIDVolumes", skip_serializing_if = "is_default")]
    #[schemars(extend("nullable" = true))]
    pub hardware_volumes: Option<Vec<HardwareRaidVolume>>,
    /// Volumes that the operating system assembles.
    #[serde(rename = "softwareRAIDVolumes", skip_serializing_if = "is_default")]
    #[schemars(length(max = 2), extend("nullable" = true))]
    pub software_volumes: Option<Vec<SoftwareRaidVolume>>,
}

/// One volume of a RAID controller.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HardwareRaidVolume {
    /// Unique within the host.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub name: String,
    /// Its RAID level.
    #[schemars(extend("enum" = ["0", "1", "2", "5", "6", "1+0", "5+0", "6+0"]))]
    pub level: String,
    /// Absent or 0 means all the space.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub size_gibibytes: Option<Int>,
    /// Whether its disks must spin, or must not.
    #[serde(skip_serializing_if = "is_default")]
    pub rotational: Option<bool>,
    /// How many disks it takes.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 1))]
    pub number_of_physical_disks: Option<Int>,
    /// The controller that holds it.
    #[serde(skip_serializing_if = "is_default")]
    pub controller: String,
    /// That controller's names for its disks.
    #[serde(skip_serializing_if = "is_default")]
    pub physical_disks: Vec<String>,
}

/// One software RAID volume.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SoftwareRaidVolume {
    /// Its RAID level.
    #[schemars(extend("enum" = ["0", "1", "1+0"]))]
    pub level: String,
    /// Absent or 0 means all the space.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub size_gibibytes: Option<Int>,
    /// Selects its disks.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(length(min = 2))]
    pub physical_disks: Vec<RootDeviceHints>,
}
